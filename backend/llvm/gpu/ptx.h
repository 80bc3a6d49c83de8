/* Kernels as PTX, through LLVM's NVPTX target. runtime/gpu/frame.h says how to launch them. */
#ifndef STREAMC_BACKEND_LLVM_GPU_PTX_H
#define STREAMC_BACKEND_LLVM_GPU_PTX_H

#include "backend/llvm/gpu/mapping.h"
#include "runtime/gpu/code.h"

typedef struct {
    bool fast_math;        /* multiplications and additions may be fused */
    bool flush_subnormals; /* arithmetic on floats takes and gives zero in their place */
} PtxOptions;

/* One PTX module with the steps and grids of all these kernels, as entries of their own. */
const char *ptx_emit(Arena *arena, const GpuPlan *const *plans, uint32_t count, PtxOptions options);

/* One kernel to be run, joined if its plan says so. It is a module of its own, so that a driver can refuse just one,
 * and compiles only those that are used. `number` is that of the `GpuCode`. */
const GpuKernel *ptx_compile(Arena *arena, const GpuPlan *plan, const KernelSummary *summary, uint32_t number,
                             PtxOptions options);

#endif
