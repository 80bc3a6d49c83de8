/* One call of a library's entry: finds the driver, the context and what is loaded there, and then runs the entry. */
#include "runtime/gpu/library.h"

#include <stdlib.h>
#include <unistd.h>

/* The driver unloads a context's modules when it is destroyed, and may give the next context the same handle. So a
 * context is known by its id, which is never used again. The record of one that is gone is just not found any more. */
struct KnownContext {
    KnownContext *older;
    unsigned long long id;
    GpuLoadedPlace loaded[];
};

/* A failure is not remembered, so the next call tries again. */
static bool find_driver(GpuLibrary *library, CudaDevice *cuda) {
    CudaDriver *known = atomic_load(&library->driver);
    cuda->driver = known;
    if (known) return true;

    CudaDriver *own = malloc(sizeof *own);
    if (!own) return gpu_lacks_memory(&cuda->device);

    bool ok = cuda_load_driver(cuda, own) &&
              (own->context_id || GPU_FAIL(&cuda->device, RUN_NO_GPU, "the CUDA driver is older than 12.0"));
    if (ok && atomic_compare_exchange_strong(&library->driver, &known, own)) return true;

    free(own);
    cuda->driver = known;
    return ok;
}

/* Like the CUDA runtime, a library keeps the primary context alive once it has used it: the work may still be running.
 * It is retained in each such call even so, since that is what revives it after a reset. */
static bool enter_context(GpuLibrary *library, CudaDevice *cuda) {
    if (!cuda_enter(cuda)) return false;
    if (cuda->holds_primary && !atomic_exchange(&library->keeps_primary, true)) cuda->holds_primary = false;
    return true;
}

static GpuLoadedPlace *find_loaded(const GpuExport *entry, CudaDevice *cuda) {
    unsigned long long id = 0;
    if (!cuda_check(cuda, cuda->driver->context_id(cuda->context, &id), "asking about the context")) return NULL;

    for (;;) {
        KnownContext *newest = atomic_load(&entry->library->contexts);
        for (KnownContext *known = newest; known; known = known->older)
            if (known->id == id) return known->loaded;

        KnownContext *own = calloc(1, sizeof *own + entry->code_count * sizeof(GpuLoadedPlace));
        if (!own) {
            gpu_lacks_memory(&cuda->device);
            return NULL;
        }

        own->older = newest;
        own->id = id;
        if (atomic_compare_exchange_strong(&entry->library->contexts, &newest, own)) return own->loaded;
        free(own);
    }
}

uint32_t gpu_slot_length(const GpuStreams *streams, uint32_t slot) {
    return (uint32_t)slot_length(&streams->slots[slot]);
}

static bool run_code(const GpuExport *entry, GpuStreams *streams, const uint32_t *slots, const uint32_t *arguments,
                     uint32_t *results) {
    if (entry->kernel) return gpu_call(streams, entry->kernel, slots, arguments, results);

    NativeRun run;
    run_start(&run, 1);
    entry->program(&run, arguments, streams, results);

    GpuDevice *device = streams->launcher.device;
    if (run.status == RUN_ASSERT) return GPU_FAIL(device, RUN_ASSERT, "an assert failed");
    return run.status == RUN_OK ? device->failure == RUN_OK : gpu_lacks_memory(device);
}

static RunStatus run_entry(GpuLoan *loan, const uint32_t *arguments, uint32_t *results) {
    const GpuExport *entry = loan->entry;
    GpuStreams *streams = loan->streams;
    GpuDevice *device = streams->launcher.device;

    /* One block holds four arrays, with an item for each slot. */
    size_t count = entry->slot_count;
    GpuSlot *slots = calloc(count + 1, sizeof(GpuSlot) + sizeof(HostStream) + sizeof(DeviceBuffer) + sizeof(uint32_t));
    if (!slots) {
        gpu_lacks_memory(device);
        return RUN_MEMORY;
    }

    HostStream *on_host = (HostStream *)(slots + count);
    loan->buffers = (DeviceBuffer *)(on_host + count);
    uint32_t *in_order = (uint32_t *)(loan->buffers + count);
    for (uint32_t s = 0; s < count; s++) {
        on_host[s].record_bytes = entry->slots[s].record_bytes;
        slots[s].host = &on_host[s];
        in_order[s] = s;
    }

    streams->slots = slots;
    bool ok = loan_open(loan) && run_code(entry, streams, in_order, arguments, results);
    RunStatus status = ok ? loan_deliver(loan) : device->failure;

    streams_close(streams);
    host_drop_all(on_host, count);
    free(slots);
    return status;
}

RunStatus gpu_library_call(const GpuExport *entry, CUstream stream, const uint32_t *arguments, GpuGiven *given,
                           uint32_t *results, const HostExtent *numbers, size_t number_count) {
    CudaDevice cuda;
    cuda_start(&cuda, stream);
    GpuStreams streams = {.launcher.device = &cuda.device, .prefers_device = true};
    GpuLoan loan = {entry, &streams, given, NULL, numbers, number_count};

    if (find_driver(entry->library, &cuda) && enter_context(entry->library, &cuda))
        streams.launcher.loaded = find_loaded(entry, &cuda);
    RunStatus status = streams.launcher.loaded ? run_entry(&loan, arguments, results) : cuda.device.failure;
    cuda_leave(&cuda);

    if (cuda.device.failure && getenv("STREAMC_GPU_LOG"))
        dprintf(STDERR_FILENO, "%s: %s\n", entry->name, cuda.device.error);
    return status;
}
