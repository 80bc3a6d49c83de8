/* A real GPU, in the steps that `gpu_open_cuda` and a library's entries are made of. */
#ifndef STREAMC_RUNTIME_GPU_CUDA_DEVICE_H
#define STREAMC_RUNTIME_GPU_CUDA_DEVICE_H

#include "runtime/gpu/cuda_api.h"
#include "runtime/gpu/device.h"

/* The functions of libcuda.so.1. The newer ones may be null. */
typedef struct {
#define X(field, symbol, ...) CUresult (*field)(__VA_ARGS__);
    CUDA_FUNCTIONS(X)
    NEWER_CUDA_FUNCTIONS(X)
#undef X
} CudaDriver;

typedef struct {
    GpuDevice device;
    const CudaDriver *driver;
    CUstream stream; /* gets all the work */

    CUcontext context;
    CUdevice handle;
    bool has_pushed;    /* the thread had no context, and this one is current until `cuda_leave` */
    bool holds_primary; /* it is the device's primary context, and `cuda_leave` releases it */
    bool has_pools;     /* memory is allocated and freed in the stream's order, without waiting */
    bool busy;          /* work may still be under way */
} CudaDevice;

/* The steps come in this order. Those that give false have set the device's error. */
void cuda_start(CudaDevice *cuda, CUstream stream);
/* Loads and starts the driver, and fills in `driver`. Any later device can be given that in place of this step. */
bool cuda_load_driver(CudaDevice *cuda, CudaDriver *driver);
/* Takes the thread's context. If it has none, takes that of the stream, or for a default stream the primary context of
 * the first GPU, as the CUDA runtime does. */
bool cuda_enter(CudaDevice *cuda);
/* Leaves the thread's context as it was, after a failure too. It does not wait for the work. */
void cuda_leave(CudaDevice *cuda);

/* Gives whether a call of the driver succeeded. */
bool cuda_check(CudaDevice *cuda, CUresult result, const char *doing);

#endif
