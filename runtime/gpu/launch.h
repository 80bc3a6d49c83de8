/* Loads PTX, and runs one kernel on streams that are on the device. */
#ifndef STREAMC_RUNTIME_GPU_LAUNCH_H
#define STREAMC_RUNTIME_GPU_LAUNCH_H

#include <stdatomic.h>

#include "runtime/gpu/code.h"
#include "runtime/gpu/device.h"

/* A `GpuCode` that a device has loaded. */
typedef struct {
    GpuModule *module;
    const GpuEntry *entries[];
} GpuLoaded;

/* Null until the code is first needed. Threads that use one context share these. */
typedef _Atomic(GpuLoaded *) GpuLoadedPlace;

/* Memory of the host's that grows as it is needed. */
typedef struct {
    void *bytes;
    size_t size;
} GpuScratch;

/* Its old contents are lost. Null after a failure. */
void *gpu_scratch(GpuDevice *device, GpuScratch *scratch, size_t size);

typedef struct {
    GpuDevice *device;
    GpuLoadedPlace *loaded; /* by the code's number */
    GpuAddress frame;       /* work runs in order, so one frame serves it all */
    size_t frame_size;
    GpuScratch front; /* the host's copy of the frame, up to the kernel's own memory */
} GpuLauncher;

/* Null after a failure. */
const GpuLoaded *launcher_load(GpuLauncher *launcher, const GpuCode *code);
void gpu_unload(GpuDevice *device, GpuLoaded *loaded);

bool launcher_reserve_frame(GpuLauncher *launcher, size_t size);
/* Leaves the code loaded. */
void launcher_close(GpuLauncher *launcher);

typedef struct {
    const GpuKernel *kernel;
    const uint32_t *arguments;
    GpuPort *ports;
    uint32_t *results; /* may be null */
    bool waits;        /* the results or the ports' ends are wanted */

    /* These change only the speed. */
    uint64_t records;      /* of the longest stream, as far as is known */
    uint64_t most_records; /* that any stream can have */
} GpuJob;

/* If the job waits, it returns when the work is done, and sets the results and each port's `end`. An output whose `end`
 * is above its `length` then needs another run with that much room. A kernel with scans must be waited for. */
bool launcher_run(GpuLauncher *launcher, const GpuJob *job);

#endif
