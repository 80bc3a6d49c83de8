/* The stand-in's rules for every call, its devices and its contexts. */
#include "tests/gpu/stand_in.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { BROKEN_RULE = 99, DEVICES = 2, DEEPEST_STACK = 8 };

/* Not zero, so that an ordinal cannot pass for a handle. */
enum { FIRST_HANDLE = 42 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    GpuDevice *emulator;
    Arena arena;
    long calls;
    unsigned long long last_id;
    struct CUctx_st primaries[DEVICES];
    LIST(CUcontext) created;
} driver;

static _Thread_local struct {
    CUcontext contexts[DEEPEST_STACK];
    int depth;
} stack;

void require(bool holds, const char *call, const char *rule) {
    if (holds) return;
    fprintf(stderr, "stand-in driver: %s: %s\n", call, rule);
    _exit(BROKEN_RULE);
}

long setting(const char *name, long usual) {
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : usual;
}

void record(const char *name, const char *mode, const char *text) {
    const char *path = getenv(name);
    if (!path) return;
    FILE *file = fopen(path, mode);
    require(file && fprintf(file, "%s\n", text) >= 0 && fclose(file) == 0, name, "cannot write the file");
}

CUcontext current_context(void) { return stack.depth ? stack.contexts[stack.depth - 1] : NULL; }

GpuDevice *emulator(void) { return driver.emulator; }

bool begin_call(const char *call, Needs needs) {
    pthread_mutex_lock(&lock);
    require(needs < NEEDS_INIT || driver.emulator, call, "cuInit has not succeeded");
    require(needs < NEEDS_CONTEXT || (current_context() && current_context()->id), call, "no context is current");
    record("STAND_IN_LOG", "a", call);

    long failing = setting("STAND_IN_FAIL", 0);
    driver.calls++;
    return failing && (driver.calls == failing || (driver.calls > failing && setting("STAND_IN_STICKY", 0)));
}

void end_call(const bool *fails) {
    (void)fails;
    pthread_mutex_unlock(&lock);
}

long stand_in_calls(void) { return driver.calls; }

static void require_tidiness(const char *when, bool is_strict) {
    require_nothing_held(when, is_strict);
    for (int i = 0; i < DEVICES && is_strict; i++)
        require(!driver.primaries[i].retained, when, "the context was not released");
    require(!is_strict || !stack.depth, when, "a context is still current");
}

__attribute__((destructor)) static void at_exit(void) {
    if (!driver.emulator) return;
    require_tidiness(__func__, setting("STAND_IN_TIDY", 0));
    for (int i = 0; i < DEVICES; i++) empty_context(&driver.primaries[i]);
    for (uint32_t i = 0; i < driver.created.count; i++) empty_context(driver.created.items[i]);
    driver.emulator->close(driver.emulator);
}

CUresult cuGetErrorString(CUresult error, const char **text) {
    *text = error == CUDA_ERROR_OUT_OF_MEMORY   ? "out of memory"
            : error == CUDA_ERROR_INVALID_PTX   ? "a PTX JIT compilation failed"
            : error == CUDA_ERROR_LAUNCH_FAILED ? "unspecified launch failure"
                                                : NULL;
    return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuInit(unsigned flags) {
    if (setting("STAND_IN_TIDY", 0)) {
        require_tidiness(__func__, true);
        driver.calls = 0;
    }

    ENTER(NEEDS_NOTHING, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(flags == 0, "the flags must be 0");
    if (!setting("STAND_IN_GENERATION", 9)) return CUDA_ERROR_NO_DEVICE;
    if (!driver.emulator) driver.emulator = gpu_open_emulator();
    return CUDA_SUCCESS;
}

/* Devices */

static bool is_device(CUdevice device) { return device >= FIRST_HANDLE && device < FIRST_HANDLE + DEVICES; }

CUresult cuDeviceGetCount(int *count) {
    ENTER(NEEDS_INIT, CUDA_ERROR_INVALID_VALUE);
    *count = DEVICES;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    ENTER(NEEDS_INIT, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(device && is_device(FIRST_HANDLE + ordinal), "no such device");
    *device = FIRST_HANDLE + ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    ENTER(NEEDS_INIT, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(name && size > 0 && is_device(device), "a bad argument");
    snprintf(name, (size_t)size, "Stand-in %d", device - FIRST_HANDLE);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    ENTER(NEEDS_INIT, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(value && is_device(device), "a bad argument");

    if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        *value = (int)setting("STAND_IN_GENERATION", 9);
    else if (attribute == CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)
        *value = (int)setting("STAND_IN_POOLS", 1);
    else if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
        *value = 1 + device - FIRST_HANDLE;
    else
        REQUIRE(false, "an attribute that is not known here");
    return CUDA_SUCCESS;
}

/* Contexts */

static void start_context(CUcontext context, CUdevice device) {
    *context = (struct CUctx_st){++driver.last_id, device, context->retained, {context, true}};
}

static void end_context(CUcontext context) {
    empty_context(context);
    context->id = 0;
}

static CUcontext primary_of(CUdevice device, const char *call) {
    require(is_device(device), call, "no such device");
    return &driver.primaries[device - FIRST_HANDLE];
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    ENTER(NEEDS_INIT, CUDA_ERROR_OUT_OF_MEMORY);
    *context = primary_of(device, __func__);
    if (!(*context)->id) start_context(*context, device);
    (*context)->retained++;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    BEGIN(NEEDS_INIT);
    CUcontext primary = primary_of(device, __func__);
    REQUIRE(primary->retained-- > 0, "the context was not retained");
    if (primary->retained) return OUTCOME;

    if (setting("STAND_IN_TIDY", 0)) require_tidiness(__func__, true);
    end_context(primary);
    return OUTCOME;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
    BEGIN(NEEDS_INIT);
    end_context(primary_of(device, __func__));
    return OUTCOME;
}

static void push(CUcontext context, const char *call) {
    require(context && context->id && stack.depth < DEEPEST_STACK, call, "no such context, or too many");
    stack.contexts[stack.depth++] = context;
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device) {
    ENTER(NEEDS_INIT, CUDA_ERROR_OUT_OF_MEMORY);
    REQUIRE(context && !flags && is_device(device), "a bad argument");

    uint32_t i = 0;
    while (i < driver.created.count && driver.created.items[i]->id) i++;
    if (i == driver.created.count) LIST_PUSH(&driver.arena, driver.created, ARENA_NEW(&driver.arena, struct CUctx_st));

    *context = driver.created.items[i];
    start_context(*context, device);
    push(*context, __func__);
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *parameters, unsigned flags, CUdevice device) {
    REQUIRE(!parameters, "a form that is not known here");
    return cuCtxCreate_v2(context, flags, device);
}

CUresult cuCtxDestroy_v2(CUcontext context) {
    BEGIN(NEEDS_INIT);
    REQUIRE(context && context->id && !context->retained, "no such context");
    end_context(context);
    if (current_context() == context) stack.depth--;
    return OUTCOME;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
    ENTER(NEEDS_INIT, CUDA_ERROR_INVALID_VALUE);
    push(context, __func__);
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
    BEGIN(NEEDS_INIT);
    REQUIRE(stack.depth, "no context is current");
    if (context) *context = current_context();
    stack.depth--;
    return OUTCOME;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    ENTER(NEEDS_INIT, CUDA_ERROR_INVALID_VALUE);
    if (stack.depth) stack.depth--;
    if (context) push(context, __func__);
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    ENTER(NEEDS_INIT, CUDA_ERROR_INVALID_VALUE);
    *context = current_context();
    return CUDA_SUCCESS;
}

/* A context that another thread has destroyed, or a primary one that has been reset, stays current. */
CUresult cuCtxGetDevice(CUdevice *device) {
    ENTER(NEEDS_INIT, CUDA_ERROR_INVALID_VALUE);
    if (!current_context() || !current_context()->id) return CUDA_ERROR_INVALID_CONTEXT;
    *device = current_context()->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
    ENTER(NEEDS_INIT, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(context && context->id, "no such context");
    *id = context->id;
    return CUDA_SUCCESS;
}
