/* The host's side of a GPU library while it is being built. */
#ifndef STREAMC_BACKEND_LLVM_CPU_GPU_LIBRARY_HOST_CODE_H
#define STREAMC_BACKEND_LLVM_CPU_GPU_LIBRARY_HOST_CODE_H

#include "backend/llvm/cpu/gpu_library/gpu_library.h"
#include "backend/llvm/cpu/object.h"
#include "runtime/gpu/library.h"

typedef struct {
    CpuUnit unit;
    const GpuLibrarySource *source;
    Ref state;    /* the `GpuLibrary` */
    Ref *kernels; /* by function of the placed module: its `GpuKernel`, once something has used it */
} GpuLibraryBuild;

/* constants.c: the addresses of constants that are laid out as the runtime's structures. */
Ref constant_kernel(GpuLibraryBuild *build, uint32_t function);
Ref constant_operation(Emitter *e, GpuOperation operation);
/* `program` is null for a kernel. */
Ref constant_export(GpuLibraryBuild *build, uint32_t function, const char *name, Ref program);

/* program.c: a `GpuProgramCode`. */
Ref gpu_program_emit(GpuLibraryBuild *build, const Function *program);

/* Generated: the part of runtime/gpu that libraries carry. */
extern const unsigned char gpu_runtime_bitcode[];
extern const size_t gpu_runtime_bitcode_size;

#endif
