/* A real GPU, through the driver's library, which is loaded at run time. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/gpu/cuda_device.h"
#include "runtime/gpu/frame.h"

#define LIBRARY "libcuda.so.1"

enum { OLDEST_GENERATION = 7, TEXT_SIZE = 256 };

bool cuda_check(CudaDevice *cuda, CUresult result, const char *doing) {
    if (result == CUDA_SUCCESS) return true;

    const char *text = NULL;
    cuda->driver->error_text(result, &text);
    return GPU_FAIL(&cuda->device, result == CUDA_ERROR_OUT_OF_MEMORY ? RUN_MEMORY : RUN_CUDA,
                    "CUDA error %u while %s: %s", result, doing, text ? text : "the driver has no name for it");
}

/* The operations of a device */

static bool start_work(CudaDevice *cuda, CUresult result, const char *doing) {
    cuda->busy = true;
    return cuda_check(cuda, result, doing);
}

/* A failure of the work itself stays with the context, and the next call reports it. */
static void finish_work(CudaDevice *cuda) {
    if (cuda->busy) cuda->driver->synchronize(cuda->stream);
    cuda->busy = false;
}

static bool load(GpuDevice *device, const char *ptx, GpuModule **module) {
    CudaDevice *cuda = (CudaDevice *)device;
    char log[TEXT_SIZE] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)(uintptr_t)(sizeof log - 1)}; /* NOLINT(performance-no-int-to-ptr): as CUDA asks */
    CUmodule loaded = NULL;

    bool ok = cuda_check(cuda, cuda->driver->load(&loaded, ptx, COUNT_OF(options), options, values), "loading its PTX");
    if (!ok && *log) {
        size_t used = strlen(device->error);
        snprintf(device->error + used, GPU_TEXT_SIZE - used, " (%.*s)", (int)strcspn(log, "\n"), log);
    }
    *module = ok ? (GpuModule *)loaded : NULL;
    return ok;
}

static bool find(GpuDevice *device, GpuModule *module, const char *name, const GpuEntry **entry) {
    CudaDevice *cuda = (CudaDevice *)device;
    CUfunction function = NULL;
    bool ok = cuda_check(cuda, cuda->driver->find(&function, (CUmodule)module, name), "finding an entry");
    *entry = (const GpuEntry *)function;
    return ok;
}

static void unload(GpuDevice *device, GpuModule *module) {
    CudaDevice *cuda = (CudaDevice *)device;
    finish_work(cuda);
    cuda->driver->unload((CUmodule)module);
}

static bool allocate(GpuDevice *device, size_t size, GpuAddress *address) {
    CudaDevice *cuda = (CudaDevice *)device;
    CUdeviceptr made = 0;
    CUresult result = cuda->has_pools ? cuda->driver->allocate_in_order(&made, size, cuda->stream)
                                      : cuda->driver->allocate(&made, size);

    bool ok = cuda_check(cuda, result, "allocating memory");
    *address = ok ? made : 0;
    device->allocated += ok ? size : 0;
    return ok;
}

static void release(GpuDevice *device, GpuAddress address) {
    CudaDevice *cuda = (CudaDevice *)device;
    if (cuda->has_pools) {
        cuda->driver->release_in_order(address, cuda->stream);
        return;
    }

    finish_work(cuda);
    cuda->driver->release(address);
}

/* The host's memory is pageable, so the driver has taken a copy of it when this returns. */
static bool upload(GpuDevice *device, GpuAddress to, const void *from, size_t size) {
    CudaDevice *cuda = (CudaDevice *)device;
    device->uploaded += size;
    return start_work(cuda, cuda->driver->upload(to, from, size, cuda->stream), "copying to the GPU");
}

static bool download(GpuDevice *device, void *to, GpuAddress from, size_t size) {
    CudaDevice *cuda = (CudaDevice *)device;
    device->downloaded += size;
    if (!start_work(cuda, cuda->driver->download(to, from, size, cuda->stream), "copying from the GPU")) return false;

    cuda->busy = false;
    return cuda_check(cuda, cuda->driver->synchronize(cuda->stream), "waiting for results");
}

static bool copy(GpuDevice *device, GpuAddress to, GpuAddress from, size_t size) {
    CudaDevice *cuda = (CudaDevice *)device;
    device->copied += size;
    return start_work(cuda, cuda->driver->copy(to, from, size, cuda->stream), "copying on the GPU");
}

static bool zero(GpuDevice *device, GpuAddress to, size_t size) {
    CudaDevice *cuda = (CudaDevice *)device;
    return start_work(cuda, cuda->driver->fill(to, 0, size / sizeof(uint32_t), cuda->stream), "clearing memory");
}

static bool launch(GpuDevice *device, GpuLaunch what) {
    CudaDevice *cuda = (CudaDevice *)device;
    void *pointers[GPU_MOST_PARAMETERS];
    for (uint32_t i = 0; i < what.parameter_count; i++) pointers[i] = (void *)&what.parameters[i];

    CUresult result = cuda->driver->launch((CUfunction)what.entry, what.blocks, 1, 1, what.threads, 1, 1, 0,
                                           cuda->stream, pointers, NULL);
    return start_work(cuda, result, "launching a kernel");
}

void cuda_start(CudaDevice *cuda, CUstream stream) {
    *cuda = (CudaDevice){.device = {.load = load,
                                    .find = find,
                                    .unload = unload,
                                    .allocate = allocate,
                                    .release = release,
                                    .upload = upload,
                                    .download = download,
                                    .copy = copy,
                                    .zero = zero,
                                    .launch = launch},
                         .stream = stream};
}

/* The driver and the context */

static bool find_symbol(void *library, const char *name, void *field) {
    void *symbol = dlsym(library, name);
    memcpy(field, (const void *)&symbol, sizeof symbol);
    return symbol;
}

/* The library stays loaded: once started, it has threads of its own. */
bool cuda_load_driver(CudaDevice *cuda, CudaDriver *driver) {
    GpuDevice *device = &cuda->device;
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library) return GPU_FAIL(device, RUN_NO_GPU, "there is no CUDA driver (%s)", dlerror());

    const char *missing = NULL;
#define X(field, symbol, ...) missing = find_symbol(library, #symbol, (void *)&driver->field) ? missing : #symbol;
    CUDA_FUNCTIONS(X)
#undef X
#define X(field, symbol, ...) find_symbol(library, #symbol, (void *)&driver->field);
    NEWER_CUDA_FUNCTIONS(X)
#undef X
    if (missing) return GPU_FAIL(device, RUN_NO_GPU, "the CUDA driver is too old: it lacks %s", missing);

    cuda->driver = driver;
    CUresult started = driver->start(0);
    if (started == CUDA_ERROR_NO_DEVICE) return GPU_FAIL(device, RUN_NO_GPU, "the CUDA driver finds no GPU");
    return cuda_check(cuda, started, "starting the driver") || gpu_set_failure(device, RUN_NO_GPU);
}

/* With no context current, the driver knows a stream's context unless it is one of the default streams. */
static bool push_context(CudaDevice *cuda) {
    const CudaDriver *driver = cuda->driver;
    CUresult result = driver->stream_context(cuda->stream, &cuda->context);
    if (result == CUDA_ERROR_INVALID_CONTEXT) {
        if (!cuda_check(cuda, driver->get_device(&cuda->handle, 0), "choosing a GPU")) return false;
        result = driver->retain_context(&cuda->context, cuda->handle);
        cuda->holds_primary = result == CUDA_SUCCESS;
    }

    cuda->has_pushed = cuda_check(cuda, result, "finding a context") &&
                       cuda_check(cuda, driver->push_context(cuda->context), "entering a context");
    return cuda->has_pushed;
}

static bool get_attribute(CudaDevice *cuda, CUdevice_attribute attribute, int *value) {
    return cuda_check(cuda, cuda->driver->get_attribute(value, attribute, cuda->handle), "asking about the GPU");
}

bool cuda_enter(CudaDevice *cuda) {
    const CudaDriver *driver = cuda->driver;
    if (!cuda_check(cuda, driver->current_context(&cuda->context), "finding a context") ||
        (!cuda->context && !push_context(cuda)) ||
        !cuda_check(cuda, driver->current_device(&cuda->handle), "finding the context's GPU"))
        return false;

    int generation = 0;
    int multiprocessors = 0;
    int has_pools = 0;
    if (!get_attribute(cuda, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &generation) ||
        !get_attribute(cuda, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &multiprocessors) ||
        (driver->allocate_in_order && !get_attribute(cuda, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, &has_pools)))
        return false;

    cuda->device.multiprocessors = (uint32_t)multiprocessors;
    cuda->has_pools = has_pools;
    return generation >= OLDEST_GENERATION ||
           GPU_FAIL(&cuda->device, RUN_NO_GPU, "the GPU has compute capability %d, and %d is needed", generation,
                    OLDEST_GENERATION);
}

void cuda_leave(CudaDevice *cuda) {
    CUcontext popped = NULL;
    if (cuda->has_pushed) cuda->driver->pop_context(&popped);
    if (cuda->holds_primary) cuda->driver->release_context(cuda->handle);
}

/* A device for one run, on the default stream */

typedef struct {
    CudaDevice cuda;
    CudaDriver driver;
    char name[TEXT_SIZE];
} OpenedDevice;

static void close_device(GpuDevice *device) {
    finish_work((CudaDevice *)device);
    cuda_leave((CudaDevice *)device);
    free(device);
}

GpuDevice *gpu_open_cuda(char reason[GPU_TEXT_SIZE]) {
    OpenedDevice *opened = calloc(1, sizeof *opened);
    if (!opened) {
        snprintf(reason, GPU_TEXT_SIZE, "out of memory");
        return NULL;
    }

    CudaDevice *cuda = &opened->cuda;
    cuda_start(cuda, NULL);
    cuda->device.name = opened->name;
    cuda->device.close = close_device;
    if (cuda_load_driver(cuda, &opened->driver) && cuda_enter(cuda) &&
        cuda_check(cuda, opened->driver.get_name(opened->name, TEXT_SIZE - 1, cuda->handle), "asking about the GPU"))
        return &cuda->device;

    memcpy(reason, cuda->device.error, GPU_TEXT_SIZE);
    close_device(&cuda->device);
    return NULL;
}
