/* What the entries of a GPU library call. docs/gpu_libraries.md says what they promise. */
#ifndef STREAMC_RUNTIME_GPU_LIBRARY_H
#define STREAMC_RUNTIME_GPU_LIBRARY_H

#include "runtime/gpu/cuda_device.h"
#include "runtime/gpu/streams.h"
#include "runtime/native/native.h"

typedef struct KnownContext KnownContext;

/* All that a library keeps from one call to the next. It starts as zeros, and only grows, so it needs no lock. */
typedef struct {
    _Atomic(CudaDriver *) driver;
    _Atomic(KnownContext *) contexts;
    atomic_bool keeps_primary;
} GpuLibrary;

/* A program's scalar code. It calls operations.c, and returns at the first failure. */
typedef void GpuProgramCode(NativeRun *run, const uint32_t *arguments, GpuStreams *streams, uint32_t *results);

/* These two are constants, like those of code.h. */
typedef struct {
    uint64_t record_bytes, is_output;
    const char *padded_fields; /* of an input whose records are moved whole and have padding; otherwise null */
} GpuSlotForm;

typedef struct {
    GpuLibrary *library;
    uint64_t code_count; /* of the whole library */
    const char *name;
    uint64_t stream_count, slot_count; /* the first slots are the signature's streams */
    const GpuSlotForm *slots;
    const GpuKernel *kernel; /* one of these two is null */
    GpuProgramCode *program;
} GpuExport;

/* A caller's stream. */
typedef struct {
    GpuAddress address;
    size_t records; /* an input's length, or an output's capacity */
    size_t *length; /* of an output */
} GpuGiven;

/* `numbers` are the caller's places for lengths and results. After RUN_OK or RUN_FULL the lengths are set, and
 * `results` has the words of the results. */
RunStatus gpu_library_call(const GpuExport *entry, CUstream stream, const uint32_t *arguments, GpuGiven *given,
                           uint32_t *results, const HostExtent *numbers, size_t number_count);

/* For a program's code. */
uint32_t gpu_slot_length(const GpuStreams *streams, uint32_t slot);

/* buffers.c: a call's use of its caller's memory. */
typedef struct {
    const GpuExport *entry;
    GpuStreams *streams;
    GpuGiven *given;
    DeviceBuffer *buffers; /* by stream */
    const HostExtent *numbers;
    size_t number_count;
} GpuLoan;

/* Puts the inputs in their slots, and lets the outputs be made in place where that is safe. */
bool loan_open(GpuLoan *loan);
/* Copies the outputs that lie elsewhere, and sets their lengths. Gives the status of the call. */
RunStatus loan_deliver(GpuLoan *loan);

#endif
