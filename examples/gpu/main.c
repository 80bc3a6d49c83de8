/* Calls a GPU library from C, in a context and on a stream of the caller's own.
 *
 *     streamc build loud.kc --on gpu -o loud.h
 *     streamc build loud.kc --on gpu -o loud.o
 *     cc -I/usr/local/cuda/include main.c loud.o -l:libcuda.so.1 -o loud && ./loud
 *
 * This uses CUDA's driver API. With the runtime API, pass what `cudaMalloc` and `cudaStreamCreate` give.
 */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

#include "loud.h"

/* Success is 0 for both CUDA and streamc. */
#define CHECK(call) check((int)(call), #call)

static void check(int status, const char *call) {
    if (status == 0) return;
    fprintf(stderr, "%s failed with status %d\n", call, status);
    exit(1);
}

static float *floats_at(CUdeviceptr address) {
    return (float *)address; /* NOLINT(performance-no-int-to-ptr): the driver API has integers for pointers */
}

int main(void) {
    const float samples[] = {0, 0.5F, -1, 0.25F, 2, -0.125F, -1.5F, 0, 0.75F, 3};
    enum { COUNT = sizeof samples / sizeof *samples };

    CUdevice device = 0;
    CUcontext context = NULL;
    CUstream stream = NULL;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));

    CUdeviceptr x = 0, y = 0, z = 0;
    CHECK(cuMemAlloc(&x, sizeof samples));
    CHECK(cuMemAlloc(&y, sizeof samples));
    CHECK(cuMemAlloc(&z, sizeof samples));

    /* The stream keeps all of this in order. */
    size_t powers = 0, kept = 0;
    float loud[COUNT];
    CHECK(cuMemcpyHtoDAsync(x, samples, sizeof samples, stream));
    CHECK(power(2.0F, floats_at(x), COUNT, floats_at(y), COUNT, &powers, stream));
    CHECK(above(3.0F, floats_at(y), powers, floats_at(z), COUNT, &kept, stream));
    CHECK(cuMemcpyDtoHAsync(loud, z, kept * sizeof *loud, stream));
    CHECK(cuStreamSynchronize(stream));

    printf("%zu of %zu are loud:", kept, powers);
    for (size_t i = 0; i < kept; i++) printf(" %g", loud[i]);
    putchar('\n');

    CHECK(cuMemFree(x));
    CHECK(cuMemFree(y));
    CHECK(cuMemFree(z));
    CHECK(cuStreamDestroy(stream));
    CHECK(cuDevicePrimaryCtxRelease(device));
    return 0;
}
