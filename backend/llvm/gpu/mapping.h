/* Decides whether and how a kernel runs on a GPU. Nothing here uses LLVM.
 *
 * The kernel is cut at each loop whose rounds are independent. Such a loop is a *grid*; what lies between two of them
 * is a *step*, which one row of threads runs. A value that crosses a cut has a *home* in the frame, with room for each
 * lane.
 *
 * A block of a grid takes a *tile* of rounds at a time, in which each thread has several *items*: one lane of one
 * round.
 *
 * Where the frame is small, the steps and grids can be *joined* into one entry: see joined.c.
 */
#ifndef STREAMC_BACKEND_LLVM_GPU_MAPPING_H
#define STREAMC_BACKEND_LLVM_GPU_MAPPING_H

#include "ir/analysis/history.h"
#include "ir/passes/passes.h"
#include "runtime/gpu/frame.h"

/* How the rounds of a grid find their places in a stream. */
typedef enum {
    ADDRESSING_NONE,
    ADDRESSING_FIXED,    /* from the round's number */
    ADDRESSING_LOOPED,   /* the same, and from a count of the rows that inner loops of constant length have passed */
    ADDRESSING_HELD,     /* the one conditional put waits in registers for a scan */
    ADDRESSING_REPLAYED, /* the round runs once to count its records, and again after the scan to write them */
} GridAddressing;

/* The shared memory of one scanned output: each warp's count, then the tile's position in 64 bits. */
enum { SCAN_POSITION_AT = GPU_WARPS, SCAN_WORDS = GPU_WARPS + 4 };

typedef struct {
    Value loop;
    uint32_t number;
    const Rounds *rounds;
    History history;            /* the step before the grid runs the first `depth` rounds */
    GridAddressing *addressing; /* by stream */
    uint32_t items;             /* of a thread, in a tile */
    uint32_t group;             /* of those, how many lie side by side in memory */
    uint32_t blocks;            /* if not 0, how many must fit a multiprocessor's registers */
    bool alone;                 /* no lane needs another, so each thread takes its own way through branches and loops */
    bool replays, sums;
    bool hands_on; /* its blocks make something that the next step needs: a total, a sum or a last value */
    uint32_t first_scan, scans;
    /* Places in the frame, in bytes. After the ticket's word comes one that counts the tiles that are done, in a joined
     * kernel. The last two have 64 bits for each stream. */
    size_t count_at, ticket_at, positions_at, totals_at;
} GridPlan;

/* An `if` that holds a grid is taken apart, and each of its segments tests the condition again. */
typedef struct SegmentGuard SegmentGuard;

struct SegmentGuard {
    Value condition;
    bool holds;
    const SegmentGuard *outer;
};

/* A run of instructions that no launch interrupts: a grid's loop, or part of a step. */
typedef struct {
    const SegmentGuard *guard;
    Block instrs;
    const GridPlan *grid; /* if not null, `instrs` is its loop */
    Value merged;         /* if not NO_VALUE, the condition that chooses for `instrs`, which are merges */
    Block imports;        /* arguments, `cid` and values of other segments */
    Block exports;
} GpuSegment;

typedef struct {
    const Function *kernel; /* optimised */
    const char *symbol;     /* its name in PTX */
    const Fact *facts;
    /* Why the kernel had better run on the CPU. It can be compiled even so: one row then runs the loop at fault. */
    Obstacle obstacle;
    LIST(GpuSegment) segments;
    size_t *homes;  /* by value: bytes into the frame, or 0 */
    size_t *arrays; /* by array: the same for one that changes, which has a row for each word */
    GpuShape shape;
    GpuForm form;           /* of the code that is run */
    GpuShape joined_shape;  /* unless that is in parts */
    const char *not_joined; /* why it is, or null */
    Remarks remarks;        /* the planner's own; those of the passes are the kernel's */
} GpuPlan;

const GpuPlan *gpu_plan(Arena *arena, const KernelSummary *summary);

static inline uint32_t plan_launches(const GpuPlan *plan) {
    return plan->form == GPU_IN_PARTS ? (uint32_t)(2 * plan->shape.loops + 1) : 1;
}

static inline uint32_t grid_tile(const GridPlan *grid) { return grid->items * GPU_BLOCK; }

static inline bool is_scanned(GridAddressing addressing) {
    return addressing == ADDRESSING_HELD || addressing == ADDRESSING_REPLAYED;
}

static inline bool stream_is_read(const Function *kernel, uint32_t stream) {
    return signature_stream(&kernel->signature, stream)->kind == PARAM_INPUT;
}

#endif
