/* The stand-in's streams, memory and modules. */
#include <stdlib.h>
#include <string.h>

#include "tests/gpu/stand_in.h"

enum { MOST_THREADS = 1024, MOST_PARAMETER_BYTES = 4096, NON_BLOCKING = 1, LAST_DEFAULT_STREAM = 2 };

typedef enum { WORK_UPLOAD, WORK_DOWNLOAD, WORK_COPY, WORK_ZERO, WORK_LAUNCH, WORK_FREE } WorkKind;

typedef struct {
    WorkKind kind;
    CUstream stream;
    GpuAddress to, from;
    size_t size;
    void *bytes; /* a download's place; or a copy of an upload or of a launch's parameters */
    GpuLaunch launch;
} QueuedWork;

typedef struct {
    GpuAddress address;
    CUcontext context;
    bool is_pooled; /* it outlasts its context */
    bool is_freed;  /* by work that is queued */
} Allocation;

typedef struct {
    GpuModule *module;
    CUcontext context;
} LoadedModule;

static struct {
    Arena arena;
    LIST(QueuedWork) queue;
    LIST(Allocation) allocations;
    LIST(LoadedModule) modules;
} held;

/* Streams */

static bool is_default(CUstream stream) { return (uintptr_t)stream <= LAST_DEFAULT_STREAM; }

static CUstream own_stream(CUstream stream, const char *call) {
    if (is_default(stream)) return &current_context()->default_stream;
    require(stream->context == current_context(), call, "the stream is not one of the current context");
    return stream;
}

static Allocation *allocation_at(GpuAddress address) {
    for (uint32_t i = 0; i < held.allocations.count; i++)
        if (held.allocations.items[i].address >> WINDOW_SHIFT == address >> WINDOW_SHIFT)
            return &held.allocations.items[i];
    return NULL;
}

static void free_now(Allocation *allocation) {
    emulator()->release(emulator(), allocation->address);
    *allocation = held.allocations.items[--held.allocations.count];
}

static bool do_work(const QueuedWork *work) {
    GpuDevice *device = emulator();
    switch (work->kind) {
    case WORK_UPLOAD: return device->upload(device, work->to, work->bytes, work->size);
    case WORK_DOWNLOAD: return device->download(device, work->bytes, work->from, work->size);
    case WORK_COPY: return device->copy(device, work->to, work->from, work->size);
    case WORK_ZERO: return device->zero(device, work->to, work->size);
    case WORK_LAUNCH: return device->launch(device, work->launch);
    case WORK_FREE: free_now(allocation_at(work->to)); break;
    }
    return true;
}

/* Does the work of a stream, or with a null one all of the context's. */
static void wait_for(CUcontext context, CUstream stream) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < held.queue.count; i++) {
        QueuedWork work = held.queue.items[i];
        bool is_due = work.stream->context == context &&
                      (!stream || work.stream == stream || (stream->is_blocking && work.stream->is_blocking));
        if (!is_due) {
            held.queue.items[kept++] = work;
            continue;
        }

        require(do_work(&work), "on the device", emulator()->error);
        if (work.kind != WORK_DOWNLOAD) free(work.bytes);
    }
    held.queue.count = kept;
}

/* In the emulator, all the addresses of one allocation have the same high bits. */
static void require_own_memory(GpuAddress address, const char *call) {
    const Allocation *allocation = allocation_at(address);
    require(allocation && !allocation->is_freed, call, "the memory is not allocated");
    require(allocation->context->device == current_context()->device, call, "the memory is another device's");
}

static CUresult enqueue(QueuedWork work, const char *call) {
    if (work.to) require_own_memory(work.to, call);
    if (work.from) require_own_memory(work.from, call);
    work.stream = own_stream(work.stream, call);
    LIST_PUSH(&held.arena, held.queue, work);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    ENTER(NEEDS_CONTEXT, CUDA_ERROR_OUT_OF_MEMORY);
    *stream = ARENA_NEW(&held.arena, struct CUstream_st);
    **stream = (struct CUstream_st){current_context(), flags != NON_BLOCKING};
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream stream) {
    BEGIN(NEEDS_INIT);
    REQUIRE(!is_default(stream) && stream->context, "no such stream");
    wait_for(stream->context, stream);
    stream->context = NULL;
    return OUTCOME;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
    ENTER(NEEDS_INIT, CUDA_ERROR_INVALID_VALUE);
    *context = is_default(stream) ? current_context() : stream->context;
    REQUIRE(*context || is_default(stream), "no such stream");
    return *context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuStreamSynchronize(CUstream stream) {
    BEGIN(NEEDS_CONTEXT);
    wait_for(current_context(), own_stream(stream, __func__));
    return OUTCOME;
}

CUresult cuCtxSynchronize(void) {
    BEGIN(NEEDS_CONTEXT);
    wait_for(current_context(), NULL);
    return OUTCOME;
}

/* Modules */

static void write_log(unsigned count, const CUjit_option *options, void **values, const char *text) {
    char *log = NULL;
    size_t size = 0;
    for (unsigned i = 0; i < count; i++) {
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER) log = values[i];
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) size = (size_t)values[i];
    }
    REQUIRE(!log == !size && count == 2U * (log != NULL), "a log needs its size, and there are no other options");
    if (log) snprintf(log, size, "%s\nand a second line", text);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values) {
    ENTER(NEEDS_CONTEXT, CUDA_ERROR_OUT_OF_MEMORY);
    REQUIRE(module && image && (!count || (options && values)), "a bad argument");
    const char *refused = getenv("STAND_IN_REFUSE");
    if (refused && strstr(image, refused)) {
        write_log(count, options, values, "ptxas fatal: refused");
        return CUDA_ERROR_INVALID_PTX;
    }

    record("STAND_IN_PTX", "w", image);
    GpuModule *loaded = NULL;
    REQUIRE(emulator()->load(emulator(), image, &loaded), emulator()->error);
    LIST_PUSH(&held.arena, held.modules, (LoadedModule){loaded, current_context()});
    *module = (CUmodule)loaded;
    return CUDA_SUCCESS;
}

static LoadedModule *own_module(CUmodule module, const char *call) {
    LoadedModule *found = NULL;
    for (uint32_t i = 0; i < held.modules.count; i++)
        if (held.modules.items[i].module == (GpuModule *)module) found = &held.modules.items[i];
    require(found && found->context == current_context(), call, "the current context has no such module");
    return found;
}

static bool has_entry(const GpuModule *module, const GpuEntry *entry) {
    for (uint32_t k = 0; k < module->entries.count; k++)
        if (module->entries.items[k] == entry) return true;
    return false;
}

static void unload_now(LoadedModule *loaded) {
    emulator()->unload(emulator(), loaded->module);
    *loaded = held.modules.items[--held.modules.count];
}

CUresult cuModuleUnload(CUmodule module) {
    BEGIN(NEEDS_CONTEXT);
    LoadedModule *loaded = own_module(module, __func__);
    for (uint32_t i = 0; i < held.queue.count; i++)
        REQUIRE(!has_entry(loaded->module, held.queue.items[i].launch.entry), "work is still under way");
    unload_now(loaded);
    return OUTCOME;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    ENTER(NEEDS_CONTEXT, CUDA_ERROR_NOT_FOUND);
    REQUIRE(function && name, "a bad argument");
    const GpuEntry *entry = NULL;
    if (!emulator()->find(emulator(), own_module(module, __func__)->module, name, &entry)) return CUDA_ERROR_NOT_FOUND;
    *function = (CUfunction)entry;
    return CUDA_SUCCESS;
}

static bool is_loaded_here(const GpuEntry *entry) {
    for (uint32_t i = 0; i < held.modules.count; i++)
        if (held.modules.items[i].context == current_context() && has_entry(held.modules.items[i].module, entry))
            return true;
    return false;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **parameters,
                        void **extra) {
    ENTER(NEEDS_CONTEXT, CUDA_ERROR_LAUNCH_FAILED);
    const GpuEntry *entry = (const GpuEntry *)function;
    REQUIRE(is_loaded_here(entry), "the current context has no such function");
    REQUIRE(grid_x >= 1 && grid_x <= INT32_MAX && block_x >= 1 && block_x <= MOST_THREADS, "a size is out of range");
    REQUIRE(grid_y * grid_z * block_y * block_z == 1 && !shared_bytes, "a form that is not known here");
    REQUIRE(parameters && !extra, "parameters go in one of `kernelParams` and `extra`");
    REQUIRE(entry->parameters * sizeof(uint64_t) <= MOST_PARAMETER_BYTES, "too many parameters");

    uint64_t *values = calloc(entry->parameters, sizeof *values);
    for (uint32_t i = 0; i < entry->parameters; i++) memcpy(&values[i], parameters[i], sizeof *values);
    GpuLaunch launch = {entry, grid_x, block_x, values, entry->parameters};
    return enqueue((QueuedWork){WORK_LAUNCH, stream, .bytes = values, .launch = launch}, __func__);
}

/* Memory */

static CUresult allocate(CUdeviceptr *address, size_t size, bool is_pooled, const char *call) {
    require(address && size, call, "a size of 0 is invalid");
    GpuAddress made = 0;
    if (!emulator()->allocate(emulator(), size, &made)) return CUDA_ERROR_OUT_OF_MEMORY;

    LIST_PUSH(&held.arena, held.allocations, (Allocation){made, current_context(), is_pooled, false});
    *address = made;
    return CUDA_SUCCESS;
}

static Allocation *to_be_freed(CUdeviceptr address, bool is_pooled, const char *call) {
    Allocation *allocation = allocation_at(address);
    require(allocation && allocation->address == address && !allocation->is_freed && allocation->is_pooled == is_pooled,
            call, "the address is not one that was allocated in this way");
    return allocation;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size) {
    ENTER(NEEDS_CONTEXT, CUDA_ERROR_OUT_OF_MEMORY);
    return allocate(address, size, false, __func__);
}

/* It does not wait, so queued work that still uses the memory will stop at a stray access. */
CUresult cuMemFree_v2(CUdeviceptr address) {
    BEGIN(NEEDS_CONTEXT);
    free_now(to_be_freed(address, false, __func__));
    return OUTCOME;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream) {
    ENTER(NEEDS_CONTEXT, CUDA_ERROR_OUT_OF_MEMORY);
    REQUIRE(setting("STAND_IN_POOLS", 1), "the device has no memory pools");
    own_stream(stream, __func__);
    return allocate(address, size, true, __func__);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
    BEGIN(NEEDS_CONTEXT);
    Allocation *allocation = to_be_freed(address, true, __func__);
    enqueue((QueuedWork){WORK_FREE, stream, .to = address}, __func__);
    allocation->is_freed = true;
    return OUTCOME;
}

/* Pageable memory is staged before the call returns. */
CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
    ENTER(NEEDS_CONTEXT, CUDA_ERROR_LAUNCH_FAILED);
    void *staged = memcpy(malloc(size), from, size);
    return enqueue((QueuedWork){WORK_UPLOAD, stream, .to = to, .size = size, .bytes = staged}, __func__);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTER(NEEDS_CONTEXT, CUDA_ERROR_LAUNCH_FAILED);
    return enqueue((QueuedWork){WORK_DOWNLOAD, stream, .from = from, .size = size, .bytes = to}, __func__);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTER(NEEDS_CONTEXT, CUDA_ERROR_LAUNCH_FAILED);
    REQUIRE(to + size <= from || from + size <= to, "the ranges overlap");
    return enqueue((QueuedWork){WORK_COPY, stream, .to = to, .from = from, .size = size}, __func__);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned word, size_t count, CUstream stream) {
    ENTER(NEEDS_CONTEXT, CUDA_ERROR_LAUNCH_FAILED);
    REQUIRE(to % sizeof word == 0 && word == 0, "the address must be four-byte aligned, and only zeros are known here");
    return enqueue((QueuedWork){WORK_ZERO, stream, .to = to, .size = count * sizeof word}, __func__);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size) {
    CUresult result = cuMemcpyHtoDAsync_v2(to, from, size, NULL);
    return result ? result : cuStreamSynchronize(NULL);
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size) {
    CUresult result = cuMemcpyDtoHAsync_v2(to, from, size, NULL);
    return result ? result : cuStreamSynchronize(NULL);
}

void empty_context(CUcontext context) {
    wait_for(context, NULL);
    for (uint32_t i = held.modules.count; i-- > 0;)
        if (held.modules.items[i].context == context) unload_now(&held.modules.items[i]);
    for (uint32_t i = held.allocations.count; i-- > 0;)
        if (held.allocations.items[i].context == context && !held.allocations.items[i].is_pooled)
            free_now(&held.allocations.items[i]);
}

long stand_in_allocations(void) {
    long count = 0;
    for (uint32_t i = 0; i < held.allocations.count; i++) count += !held.allocations.items[i].is_freed;
    return count;
}

void require_nothing_held(const char *when, bool nor_modules) {
    require(!stand_in_allocations(), when, "memory was not freed");
    require(!nor_modules || !held.modules.count, when, "a module was not unloaded");
}
