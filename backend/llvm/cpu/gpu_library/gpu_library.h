/* Entries that run on a GPU, as a file for a C program to link: their PTX, and the host's code that launches it. */
#ifndef STREAMC_BACKEND_LLVM_CPU_GPU_LIBRARY_GPU_LIBRARY_H
#define STREAMC_BACKEND_LLVM_CPU_GPU_LIBRARY_GPU_LIBRARY_H

#include "backend/llvm/gpu/placement.h"
#include "backend/llvm/llvm.h"
#include "runtime/gpu/code.h"

typedef struct {
    const Module *module;
    const Function *entry; /* null for all */
    const ModulePlacement *placed;
    const GpuKernel *const *kernels; /* by placement. A header needs none */
} GpuLibrarySource;

/* False, with an error for each, if some part would have to run on the CPU. */
bool gpu_library_check(const GpuLibrarySource *source, Diagnostics *diag);

/* Takes what has passed that check. Of the options' CPU only the architecture counts. */
bool gpu_library_emit(const GpuLibrarySource *source, NativeOutput output, NativeOptions options, FILE *out,
                      Diagnostics *diag);

#endif
