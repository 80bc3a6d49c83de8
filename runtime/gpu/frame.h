/* What the host and a kernel's PTX agree on.
 *
 * A kernel NAME with n parallel loops is the entries NAME_step0, NAME_grid0, NAME_step1, ... NAME_stepn, launched in
 * that order. A step is one block with a thread for each lane; a grid is any number of blocks of GPU_BLOCK threads.
 * Each takes one parameter, the address of the frame: a `GpuHead`, a `GpuPort` for each stream, the argument words, the
 * results, the kernel's own memory up to `frame_bytes`, and then `scans * tile_room` zeroed words of 64 bits.
 *
 * A *joined* kernel is the one entry NAME_joined, launched like a grid. What the host would have put in the frame comes
 * as parameters of 64 bits: those of `GpuJoinedParameter`, each port's address and length, and the argument words in
 * pairs. So its frame starts as all zeros, and gets only `tiles_wanted`, the ports' ends and the results. The frame's
 * address may be 0 if the host needs none of those and the blocks share nothing.
 */
#ifndef STREAMC_RUNTIME_GPU_FRAME_H
#define STREAMC_RUNTIME_GPU_FRAME_H

#include <stddef.h>
#include <stdint.h>

enum { GPU_WARP = 32, GPU_BLOCK = 256, GPU_WARPS = GPU_BLOCK / GPU_WARP };

/* A thread stores up to so many records at once, and only if all of them fit. */
enum { GPU_GROUP = 4 };

typedef enum { GPU_IN_PARTS, GPU_JOINED, GPU_JOINED_SHARING } GpuForm;

typedef enum {
    JOINED_FRAME,
    JOINED_TILE_ROOM,
    JOINED_STAYING_BLOCKS, /* those that go on after the first grid: at least one, and at most all */
    JOINED_PORTS,
} GpuJoinedParameter;

enum { GPU_MOST_PARAMETERS = 384 };

/* The `index` of a `host.gather` whose records a kernel looks up by itself. Only the check of its indices is needed. */
enum { GATHER_ONLY_CHECKS = 1 };

typedef struct {
    uint64_t tile_room;
    uint64_t tiles_wanted; /* starts at zero. If it ends above `tile_room`, the run is void */
} GpuHead;

/* The *grain* of records of this size: the greatest power of two, up to a word, that divides it. */
static inline uint32_t gpu_grain(uint64_t bytes) { return bytes % 4 == 0 ? 4 : bytes % 2 == 0 ? 2 : 1; }

typedef struct {
    uint64_t address; /* of records as C lays them out; a multiple of their grain */
    uint64_t length;  /* an input's records, or the records that an output has room for */
    uint64_t end;     /* the records that were taken or made. If that is above `length`, the run is void */
} GpuPort;

/* `tile` is the fewest lanes of work that a block takes at a time. The first grid is fastest with a block for each
 * `spread` records of the longest input; with 0, blocks have results to combine, and only as many should be launched as
 * the device holds at once. */
#define GPU_SHAPE_FIELDS(X)                                                                                            \
    X(lanes) X(loops) X(streams) X(arguments) X(results) X(frame_bytes) X(scans) X(tile) X(spread)

typedef struct {
#define X(field) uint64_t field;
    GPU_SHAPE_FIELDS(X)
#undef X
} GpuShape;

static inline size_t gpu_port_at(uint64_t stream) { return sizeof(GpuHead) + stream * sizeof(GpuPort); }

static inline size_t gpu_arguments_at(const GpuShape *shape) { return gpu_port_at(shape->streams); }

static inline size_t gpu_results_at(const GpuShape *shape) {
    return gpu_arguments_at(shape) + shape->arguments * sizeof(uint32_t);
}

static inline size_t gpu_joined_arguments_at(const GpuShape *shape) { return JOINED_PORTS + 2 * shape->streams; }

static inline size_t gpu_joined_parameters(const GpuShape *shape) {
    return gpu_joined_arguments_at(shape) + (shape->arguments + 1) / 2;
}

static inline size_t gpu_own_at(const GpuShape *shape) {
    return gpu_results_at(shape) + shape->results * sizeof(uint32_t);
}

#endif
