/* A stand-in for libcuda.so.1. It checks each call against the rules in cuda.h, and has the emulator do the work.
 *
 * It has two devices, any number of contexts and streams, and a stack of contexts for each thread. Work is put off
 * until something waits for its stream, so work on the wrong stream, or a missing wait, gives the wrong bits. A new
 * context gets the handle of one that was destroyed, as it may on a real GPU.
 *
 * A broken rule, or memory still held at exit, ends the process with status 99. Built where there is a cuda.h, its
 * definitions are compiled against that header's declarations. It is steered by the environment:
 *
 *   STAND_IN_FAIL=N        the Nth call fails; with STAND_IN_TIDY, counting from the last `cuInit`
 *   STAND_IN_STICKY=1      so do all later ones, as after a fault in a kernel
 *   STAND_IN_TIDY=1        no module or primary context may be held either, at exit or at a `cuInit`
 *   STAND_IN_REFUSE=TEXT   PTX that holds the text does not load
 *   STAND_IN_GENERATION=N  the compute capability; 0 for no GPU
 *   STAND_IN_POOLS=0       the devices have no memory pools
 *   STAND_IN_LOG=FILE      gets the name of each call
 *   STAND_IN_PTX=FILE      gets the last PTX that was loaded
 */
#ifndef STREAMC_TESTS_GPU_STAND_IN_H
#define STREAMC_TESTS_GPU_STAND_IN_H

#ifdef HAVE_CUDA_H
#include <cuda.h>
#else
typedef struct CUctxCreateParams_st CUctxCreateParams;
#endif

#include "runtime/gpu/cuda_api.h"
#include "runtime/gpu/emulator/emulator.h"

/* What the callers of libraries use, beside streamc's own. */
#define CALLERS_FUNCTIONS(X)                                                                                           \
    X(, cuDeviceGetCount, int *count)                                                                                  \
    X(, cuDevicePrimaryCtxReset_v2, CUdevice device)                                                                   \
    X(, cuCtxCreate_v4, CUcontext *context, CUctxCreateParams *parameters, unsigned flags, CUdevice device)            \
    X(, cuCtxCreate_v2, CUcontext *context, unsigned flags, CUdevice device)                                           \
    X(, cuCtxDestroy_v2, CUcontext context)                                                                            \
    X(, cuCtxSetCurrent, CUcontext context)                                                                            \
    X(, cuCtxSynchronize, void)                                                                                        \
    X(, cuStreamCreate, CUstream *stream, unsigned flags)                                                              \
    X(, cuStreamDestroy_v2, CUstream stream)                                                                           \
    X(, cuMemcpyHtoD_v2, CUdeviceptr to, const void *from, size_t size)                                                \
    X(, cuMemcpyDtoH_v2, void *to, CUdeviceptr from, size_t size)

#define X(field, symbol, ...) CUresult symbol(__VA_ARGS__); /* NOLINT(readability-*): cuda.h has them too */
CUDA_FUNCTIONS(X)
NEWER_CUDA_FUNCTIONS(X)
CALLERS_FUNCTIONS(X)
#undef X

/* For tests: the calls so far, and the blocks of memory that are allocated. */
long stand_in_calls(void);
long stand_in_allocations(void);

struct CUstream_st {   /* NOLINT(readability-identifier-naming): CUDA's name */
    CUcontext context; /* null once it is destroyed */
    bool is_blocking;  /* its work is in order with that of the default stream */
};

struct CUctx_st {          /* NOLINT(readability-identifier-naming): likewise */
    unsigned long long id; /* 0 while it is destroyed */
    CUdevice device;
    int retained; /* of a primary context */
    struct CUstream_st default_stream;
};

/* stand_in.c: the rules of every call, devices and contexts. */

void require(bool holds, const char *call, const char *rule);
#define REQUIRE(holds, rule) require(holds, __func__, rule)

long setting(const char *name, long usual);
void record(const char *name, const char *mode, const char *text);

typedef enum { NEEDS_NOTHING, NEEDS_INIT, NEEDS_CONTEXT } Needs;

/* Takes the one lock, and gives whether the call is to fail. */
bool begin_call(const char *call, Needs needs);
void end_call(const bool *fails);

/* A call that gives something back does so even if it then reports a failure: its caller could do no more. */
#define BEGIN(needs) __attribute__((cleanup(end_call))) const bool fails = begin_call(__func__, needs)
#define OUTCOME (fails ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS)

#define ENTER(needs, error)                                                                                            \
    BEGIN(needs);                                                                                                      \
    if (fails) return error

CUcontext current_context(void);
/* One serves all the devices, from `cuInit` on. */
GpuDevice *emulator(void);

/* stand_in_work.c: streams, memory and modules. */

/* Finishes the context's work, and frees what it owns. */
void empty_context(CUcontext context);
void require_nothing_held(const char *when, bool nor_modules);

#endif
