/* Runs a kernel or a program with a GPU: each kernel there or on the CPU, and streams left where they were made. */
#ifndef STREAMC_RUNTIME_GPU_GPU_H
#define STREAMC_RUNTIME_GPU_GPU_H

#include "runtime/gpu/launch.h"
#include "runtime/run.h"

typedef struct {
    GpuDevice *device;
    const Module *module;
    const GpuKernel *const *kernels; /* by function of the module; null for one that runs on the CPU */
    GpuLoadedPlace *loaded;          /* by the code's number. What the run loads is the caller's to unload */
    bool (*run_on_cpu)(void *context, uint32_t function, Binding *bindings, Diagnostics *diag);
    void *context;
} GpuRun;

typedef enum {
    GPU_DONE,
    GPU_FAULT,   /* of the program, with a message */
    GPU_GAVE_UP, /* the device's error says why. No binding has changed, so another engine can start afresh */
} GpuOutcome;

GpuOutcome gpu_run(const GpuRun *run, uint32_t entry, Binding *bindings, Diagnostics *diag);

#endif
