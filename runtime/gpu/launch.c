/* Gives a kernel its frame or its parameters, launches it, and reads the frame back if something there is wanted. */
#include "runtime/gpu/launch.h"

#include <stdlib.h>
#include <string.h>

enum { RESIDENT_BLOCKS = 2048 / GPU_BLOCK }; /* the most that a multiprocessor holds */

void *gpu_scratch(GpuDevice *device, GpuScratch *scratch, size_t size) {
    if (scratch->bytes && size <= scratch->size) return scratch->bytes;

    free(scratch->bytes);
    *scratch = (GpuScratch){malloc(MAX(size, 1)), size};
    if (!scratch->bytes) gpu_lacks_memory(device);
    return scratch->bytes;
}

void gpu_unload(GpuDevice *device, GpuLoaded *loaded) {
    if (!loaded) return;
    device->unload(device, loaded->module);
    free(loaded);
}

static GpuLoaded *load(GpuDevice *device, const GpuCode *code) {
    GpuModule *module = NULL;
    if (!device->load(device, code->ptx, &module)) return NULL;

    GpuLoaded *loaded = malloc(sizeof *loaded + code->entry_count * sizeof(GpuEntry *));
    if (!loaded) {
        device->unload(device, module);
        gpu_lacks_memory(device);
        return NULL;
    }

    loaded->module = module;
    for (uint64_t i = 0; i < code->entry_count; i++) {
        if (device->find(device, module, code->entries[i], &loaded->entries[i])) continue;
        gpu_unload(device, loaded);
        return NULL;
    }
    return loaded;
}

/* There is no lock. If two threads load the same code at once, the slower one unloads its own. */
const GpuLoaded *launcher_load(GpuLauncher *launcher, const GpuCode *code) {
    GpuLoadedPlace *place = &launcher->loaded[code->number];
    GpuLoaded *known = atomic_load(place);
    if (known) return known;

    GpuLoaded *own = load(launcher->device, code);
    if (!own || atomic_compare_exchange_strong(place, &known, own)) return own;
    gpu_unload(launcher->device, own);
    return known;
}

static void release_frame(GpuLauncher *launcher) {
    if (launcher->frame) launcher->device->release(launcher->device, launcher->frame);
    launcher->frame = launcher->frame_size = 0;
}

bool launcher_reserve_frame(GpuLauncher *launcher, size_t size) {
    if (size <= launcher->frame_size) return true;

    release_frame(launcher);
    if (!launcher->device->allocate(launcher->device, size, &launcher->frame)) return false;
    launcher->frame_size = size;
    return true;
}

void launcher_close(GpuLauncher *launcher) {
    release_frame(launcher);
    free(launcher->front.bytes);
}

/* Any number of blocks gives the same bits. These are as many as the device holds at once, if there is work for them.
 */
static uint32_t resident_blocks(const GpuLauncher *launcher, const GpuJob *job) {
    uint64_t resident = (uint64_t)launcher->device->multiprocessors * RESIDENT_BLOCKS;
    return job->kernel->shape.loops ? (uint32_t)MIN(resident, job->most_records / job->kernel->shape.tile + 1) : 1;
}

/* With a block for each tile, the hardware evens out rounds of different lengths. Later grids mostly finish unequal
 * inputs and have nothing to do, and even a block that does nothing takes time to start. */
static uint32_t first_grid_blocks(const GpuLauncher *launcher, const GpuJob *job) {
    uint64_t spread = job->kernel->shape.spread;
    uint64_t tiles = spread ? job->records / spread + 1 : 0;
    return (uint32_t)MIN(MAX(tiles, resident_blocks(launcher, job)), (uint64_t)INT32_MAX);
}

static size_t status_bytes(const GpuShape *shape, uint64_t tiles) { return shape->scans * tiles * sizeof(uint64_t); }

static bool launch_parts(GpuLauncher *launcher, const GpuJob *job, const GpuLoaded *loaded, uint64_t tiles) {
    GpuDevice *device = launcher->device;
    const GpuShape *shape = &job->kernel->shape;
    unsigned char *front = gpu_scratch(device, &launcher->front, gpu_own_at(shape));
    if (!front) return false;

    memset(front, 0, gpu_own_at(shape));
    memcpy(front, &(GpuHead){.tile_room = tiles}, sizeof(GpuHead));
    if (shape->streams) memcpy(front + gpu_port_at(0), job->ports, shape->streams * sizeof(GpuPort));
    if (shape->arguments) memcpy(front + gpu_arguments_at(shape), job->arguments, shape->arguments * sizeof(uint32_t));

    size_t statuses = status_bytes(shape, tiles);
    if (!launcher_reserve_frame(launcher, shape->frame_bytes + statuses) ||
        !device->upload(device, launcher->frame, front, gpu_own_at(shape)) ||
        (statuses && !device->zero(device, launcher->frame + shape->frame_bytes, statuses)))
        return false;

    for (uint32_t i = 0; i <= 2 * shape->loops; i++) {
        uint32_t blocks = i == 1 ? first_grid_blocks(launcher, job) : resident_blocks(launcher, job);
        GpuLaunch step = {loaded->entries[i], 1, (uint32_t)shape->lanes, &launcher->frame, 1};
        GpuLaunch grid = {loaded->entries[i], blocks, GPU_BLOCK, &launcher->frame, 1};
        if (!device->launch(device, i % 2 ? grid : step)) return false;
    }
    return true;
}

static bool launch_joined(GpuLauncher *launcher, const GpuJob *job, const GpuLoaded *loaded, uint64_t tiles) {
    GpuDevice *device = launcher->device;
    const GpuShape *shape = &job->kernel->shape;
    size_t size = shape->frame_bytes + status_bytes(shape, tiles);
    bool has_frame = job->waits || job->kernel->form == GPU_JOINED_SHARING;
    if (has_frame && !(launcher_reserve_frame(launcher, size) && device->zero(device, launcher->frame, size)))
        return false;

    uint64_t parameters[GPU_MOST_PARAMETERS];
    size_t count = gpu_joined_parameters(shape);
    memset(parameters, 0, count * sizeof *parameters);
    parameters[JOINED_FRAME] = has_frame ? launcher->frame : 0;
    parameters[JOINED_TILE_ROOM] = tiles;
    parameters[JOINED_STAYING_BLOCKS] = resident_blocks(launcher, job);

    for (uint64_t s = 0; s < shape->streams; s++) {
        parameters[JOINED_PORTS + 2 * s] = job->ports[s].address;
        parameters[JOINED_PORTS + 2 * s + 1] = job->ports[s].length;
    }
    if (shape->arguments)
        memcpy(parameters + gpu_joined_arguments_at(shape), job->arguments, shape->arguments * sizeof(uint32_t));

    uint32_t blocks = first_grid_blocks(launcher, job);
    return device->launch(device, (GpuLaunch){loaded->entries[0], blocks, GPU_BLOCK, parameters, (uint32_t)count});
}

bool launcher_run(GpuLauncher *launcher, const GpuJob *job) {
    GpuDevice *device = launcher->device;
    const GpuShape *shape = &job->kernel->shape;
    const GpuLoaded *loaded = launcher_load(launcher, &job->kernel->code);
    if (!loaded) return false;

    /* A kernel whose scans have more tiles than there is room for stops, and says how many. */
    const unsigned char *front = NULL;
    GpuHead head = {.tiles_wanted = job->records / shape->tile + 1};
    do {
        bool is_joined = job->kernel->form != GPU_IN_PARTS;
        if (!(is_joined ? launch_joined : launch_parts)(launcher, job, loaded, head.tiles_wanted)) return false;
        if (!job->waits) return true;

        front = gpu_scratch(device, &launcher->front, gpu_own_at(shape));
        if (!front || !device->download(device, launcher->front.bytes, launcher->frame, gpu_own_at(shape)))
            return false;
        memcpy(&head, front, sizeof head);
    } while (head.tiles_wanted);

    for (uint64_t s = 0; s < shape->streams; s++)
        memcpy(&job->ports[s].end, front + gpu_port_at(s) + offsetof(GpuPort, end), sizeof(uint64_t));
    if (job->results) memcpy(job->results, front + gpu_results_at(shape), shape->results * sizeof(uint32_t));
    return true;
}
