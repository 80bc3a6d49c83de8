/* The emulated device's memory and modules. */
#include <stdlib.h>
#include <string.h>

#include "runtime/gpu/emulator/emulator.h"

/* Enough for a scan to have more tiles under way than one look back can see. */
enum { MULTIPROCESSORS = 5, JUNK = 0xa5 };

bool emulator_fail(Emulator *emulator, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(emulator->device.error, GPU_TEXT_SIZE, format, arguments);
    va_end(arguments);
    return gpu_set_failure(&emulator->device, RUN_CUDA);
}

unsigned char *emulator_memory(const Emulator *emulator, GpuAddress address, size_t size) {
    uint64_t index = (address >> WINDOW_SHIFT) - WINDOW_GLOBAL;
    uint64_t offset = address % (UINT64_C(1) << WINDOW_SHIFT);
    if (index >= emulator->allocations.count) return NULL;
    const EmulatedAllocation *allocation = &emulator->allocations.items[index];
    return size <= allocation->size && offset <= allocation->size - size ? allocation->bytes + offset : NULL;
}

/* The list of released allocations keeps room for them all, so that releasing one never needs memory. */
static void add_allocation(Emulator *emulator) {
    Arena *arena = &emulator->arena;
    uint32_t count = emulator->allocations.count;
    if (emulator->released.capacity <= count) {
        emulator->released.items = ARENA_ARRAY(arena, uint32_t, 2 * count + 1);
        emulator->released.capacity = 2 * count + 1;
    }

    LIST_PUSH(arena, emulator->allocations, (EmulatedAllocation){0});
    LIST_PUSH(arena, emulator->released, count);
}

static bool allocate(GpuDevice *device, size_t size, GpuAddress *address) {
    Emulator *emulator = (Emulator *)device;
    if (!emulator->released.count) add_allocation(emulator);

    unsigned char *bytes = size >> WINDOW_SHIFT ? NULL : malloc(size);
    if (!bytes) return emulator_fail(emulator, "out of memory for %zu bytes", size);
    memset(bytes, JUNK, size);
    device->allocated += size;

    uint64_t index = emulator->released.items[--emulator->released.count];
    emulator->allocations.items[index] = (EmulatedAllocation){.bytes = bytes, .size = size};
    *address = (WINDOW_GLOBAL + index) << WINDOW_SHIFT;
    return true;
}

static void release(GpuDevice *device, GpuAddress address) {
    Emulator *emulator = (Emulator *)device;
    uint32_t index = (uint32_t)(address >> WINDOW_SHIFT) - WINDOW_GLOBAL;
    free(emulator->allocations.items[index].bytes);
    free(emulator->allocations.items[index].uses);
    emulator->allocations.items[index] = (EmulatedAllocation){0};
    LIST_PUSH(&emulator->arena, emulator->released, index);
}

static void *reach(GpuDevice *device, GpuAddress address, size_t size) {
    void *bytes = emulator_memory((Emulator *)device, address, size);
    if (!bytes)
        emulator_fail((Emulator *)device, "%zu bytes at %#llx are not allocated", size, (unsigned long long)address);
    return bytes;
}

static bool upload(GpuDevice *device, GpuAddress to, const void *from, size_t size) {
    void *bytes = reach(device, to, size);
    device->uploaded += size;
    return bytes && memcpy(bytes, from, size);
}

static bool download(GpuDevice *device, void *to, GpuAddress from, size_t size) {
    const void *bytes = reach(device, from, size);
    device->downloaded += size;
    return bytes && memcpy(to, bytes, size);
}

static bool copy(GpuDevice *device, GpuAddress to, GpuAddress from, size_t size) {
    void *target = reach(device, to, size);
    const void *source = reach(device, from, size);
    device->copied += size;
    return target && source && memcpy(target, source, size);
}

static bool zero(GpuDevice *device, GpuAddress to, size_t size) {
    void *bytes = reach(device, to, size);
    return bytes && memset(bytes, 0, size);
}

static void unload(GpuDevice *device, GpuModule *module) {
    for (uint32_t i = 0; i < module->variables.count; i++) release(device, module->variables.items[i]);
    arena_free(&module->arena);
    memory_free(module);
}

static bool load(GpuDevice *device, const char *ptx, GpuModule **module) {
    GpuModule *loaded = memory_allocate(sizeof *loaded);
    bool ok = ptx_parse((Emulator *)device, ptx, loaded);
    if (!ok) unload(device, loaded);

    *module = ok ? loaded : NULL;
    return ok;
}

static bool find(GpuDevice *device, GpuModule *module, const char *name, const GpuEntry **entry) {
    for (uint32_t i = 0; i < module->entries.count; i++) {
        *entry = module->entries.items[i];
        if (strcmp((*entry)->name, name) == 0) return true;
    }
    return emulator_fail((Emulator *)device, "the PTX has no entry named '%s'", name);
}

/* Memory is left over only if lack of memory has cut an operation short. */
static void close_device(GpuDevice *device) {
    Emulator *emulator = (Emulator *)device;
    race_forget(emulator);
    for (uint32_t i = 0; i < emulator->allocations.count; i++) free(emulator->allocations.items[i].bytes);
    arena_free(&emulator->arena);
    free(device);
}

GpuDevice *gpu_open_emulator(void) {
    Emulator *emulator = calloc(1, sizeof *emulator);
    if (!emulator) memory_exhausted();

    emulator->device = (GpuDevice){.name = "emulated",
                                   .multiprocessors = MULTIPROCESSORS,
                                   .load = load,
                                   .find = find,
                                   .unload = unload,
                                   .allocate = allocate,
                                   .release = release,
                                   .upload = upload,
                                   .download = download,
                                   .copy = copy,
                                   .zero = zero,
                                   .launch = emulator_launch,
                                   .close = close_device};
    return &emulator->device;
}
