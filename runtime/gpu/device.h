/* A GPU as the host uses it: a real one through NVIDIA's driver, or an emulated one that runs the same PTX.
 *
 * Operations happen in the order in which they are asked for, but only a download waits until they are done. One that
 * gives false has set `failure` and `error`. Unloading and releasing are safe after any failure. One thread uses a
 * `GpuDevice`, though several may stand for the same GPU.
 *
 * All of this folder but run.c, describe.c and the emulator goes into users' libraries as bitcode. So it needs only the
 * C library, checks its allocations, and uses no type whose layout differs between x86-64 and AArch64.
 */
#ifndef STREAMC_RUNTIME_GPU_DEVICE_H
#define STREAMC_RUNTIME_GPU_DEVICE_H

#include <stdio.h>

#include "ir/support/arena.h"
#include "runtime/host/host.h"

enum { GPU_TEXT_SIZE = 512 };

typedef uint64_t GpuAddress;
typedef struct GpuModule GpuModule;
typedef struct GpuEntry GpuEntry;
typedef struct GpuDevice GpuDevice;

typedef struct {
    const GpuEntry *entry;
    uint32_t blocks, threads;
    const uint64_t *parameters;
    uint32_t parameter_count;
} GpuLaunch;

struct GpuDevice {
    const char *name;
    RunStatus failure;
    char error[GPU_TEXT_SIZE]; /* one line */
    uint32_t multiprocessors;
    uint64_t allocated, uploaded, downloaded, copied; /* bytes so far */

    bool (*load)(GpuDevice *device, const char *ptx, GpuModule **module);
    bool (*find)(GpuDevice *device, GpuModule *module, const char *name, const GpuEntry **entry);
    void (*unload)(GpuDevice *device, GpuModule *module);
    /* Sizes are in bytes, and are not zero. `zero` takes whole words. */
    bool (*allocate)(GpuDevice *device, size_t size, GpuAddress *address);
    void (*release)(GpuDevice *device, GpuAddress address);
    bool (*upload)(GpuDevice *device, GpuAddress to, const void *from, size_t size);
    bool (*download)(GpuDevice *device, void *to, GpuAddress from, size_t size);
    bool (*copy)(GpuDevice *device, GpuAddress to, GpuAddress from, size_t size);
    bool (*zero)(GpuDevice *device, GpuAddress to, size_t size);
    bool (*launch)(GpuDevice *device, GpuLaunch launch);
    /* Frees the device, whose modules and memory must have been given back. */
    void (*close)(GpuDevice *device);
};

/* Takes a status and then the arguments of `printf`, and is false. */
#define GPU_FAIL(device, status, ...)                                                                                  \
    (snprintf((device)->error, GPU_TEXT_SIZE, __VA_ARGS__), gpu_set_failure(device, status))

static inline bool gpu_set_failure(GpuDevice *device, RunStatus status) {
    device->failure = status;
    return false;
}

static inline bool gpu_lacks_memory(GpuDevice *device) { return GPU_FAIL(device, RUN_MEMORY, "out of memory"); }

/* The GPU of the thread's context, or else the first that the driver shows. Null if there is none to be had. */
GpuDevice *gpu_open_cuda(char reason[GPU_TEXT_SIZE]);
GpuDevice *gpu_open_emulator(void);

#endif
