/* The part of NVIDIA's driver API that is used, so that streamc builds without cuda.h. The tests compare the two. */
#ifndef STREAMC_RUNTIME_GPU_CUDA_API_H
#define STREAMC_RUNTIME_GPU_CUDA_API_H

#include <stddef.h>

#ifndef CUDA_VERSION
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;
typedef unsigned CUresult, CUdevice_attribute, CUjit_option;
#endif

#define CUDA_CONSTANTS(X)                                                                                              \
    X(CUDA_SUCCESS, 0)                                                                                                 \
    X(CUDA_ERROR_INVALID_VALUE, 1)                                                                                     \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                                     \
    X(CUDA_ERROR_NO_DEVICE, 100)                                                                                       \
    X(CUDA_ERROR_INVALID_CONTEXT, 201)                                                                                 \
    X(CUDA_ERROR_INVALID_PTX, 218)                                                                                     \
    X(CUDA_ERROR_NOT_FOUND, 500)                                                                                       \
    X(CUDA_ERROR_LAUNCH_FAILED, 719)                                                                                   \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                                                    \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                                                \
    X(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 115)                                                                 \
    X(CU_JIT_ERROR_LOG_BUFFER, 5)                                                                                      \
    X(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)

#ifdef CUDA_VERSION
#define X(name, value) _Static_assert(name == value, #name);
CUDA_CONSTANTS(X)
#else
#define X(name, value) name = value,
enum { CUDA_CONSTANTS(X) };
#endif
#undef X

/* Our name, the library's, and the parameters. Each gives a `CUresult`. */
#define CUDA_FUNCTIONS(X)                                                                                              \
    X(error_text, cuGetErrorString, CUresult error, const char **text)                                                 \
    X(start, cuInit, unsigned flags)                                                                                   \
    X(get_device, cuDeviceGet, CUdevice *device, int ordinal)                                                          \
    X(get_name, cuDeviceGetName, char *name, int size, CUdevice device)                                                \
    X(get_attribute, cuDeviceGetAttribute, int *value, CUdevice_attribute attribute, CUdevice device)                  \
    X(current_context, cuCtxGetCurrent, CUcontext *context)                                                            \
    X(current_device, cuCtxGetDevice, CUdevice *device)                                                                \
    X(stream_context, cuStreamGetCtx, CUstream stream, CUcontext *context)                                             \
    X(retain_context, cuDevicePrimaryCtxRetain, CUcontext *context, CUdevice device)                                   \
    X(release_context, cuDevicePrimaryCtxRelease_v2, CUdevice device)                                                  \
    X(push_context, cuCtxPushCurrent_v2, CUcontext context)                                                            \
    X(pop_context, cuCtxPopCurrent_v2, CUcontext *context)                                                             \
    X(synchronize, cuStreamSynchronize, CUstream stream)                                                               \
    X(load, cuModuleLoadDataEx, CUmodule *module, const void *image, unsigned count, CUjit_option *options,            \
      void **values)                                                                                                   \
    X(unload, cuModuleUnload, CUmodule module)                                                                         \
    X(find, cuModuleGetFunction, CUfunction *function, CUmodule module, const char *name)                              \
    X(allocate, cuMemAlloc_v2, CUdeviceptr *address, size_t size)                                                      \
    X(release, cuMemFree_v2, CUdeviceptr address)                                                                      \
    X(upload, cuMemcpyHtoDAsync_v2, CUdeviceptr to, const void *from, size_t size, CUstream stream)                    \
    X(download, cuMemcpyDtoHAsync_v2, void *to, CUdeviceptr from, size_t size, CUstream stream)                        \
    X(copy, cuMemcpyDtoDAsync_v2, CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)                      \
    X(fill, cuMemsetD32Async, CUdeviceptr to, unsigned word, size_t count, CUstream stream)                            \
    X(launch, cuLaunchKernel, CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,                  \
      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **parameters, \
      void **extra)

/* Those that an older driver lacks. The first two came with CUDA 11.2, and the third with 12.0. */
#define NEWER_CUDA_FUNCTIONS(X)                                                                                        \
    X(allocate_in_order, cuMemAllocAsync, CUdeviceptr *address, size_t size, CUstream stream)                          \
    X(release_in_order, cuMemFreeAsync, CUdeviceptr address, CUstream stream)                                          \
    X(context_id, cuCtxGetId, CUcontext context, unsigned long long *id)

#endif
