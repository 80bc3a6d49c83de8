/* The PTX of the kernels that have been placed. */
#ifndef STREAMC_DRIVER_API_GPU_H
#define STREAMC_DRIVER_API_GPU_H

#include "backend/llvm/gpu/placement.h"
#include "backend/llvm/gpu/ptx.h"

/* By placement, the PTX of each kernel that a GPU is to run. */
const GpuKernel **gpu_compile_kernels(Arena *arena, KernelPlacements placements, PtxOptions options);

/* Writes all the kernels of the source as one module. */
void gpu_write_ptx(Arena *arena, KernelPlacements placements, PtxOptions options, FILE *out, Diagnostics *diag);

#endif
