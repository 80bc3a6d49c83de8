/* The state of a grid's entry while it is built. */
#ifndef STREAMC_BACKEND_LLVM_GPU_GRID_H
#define STREAMC_BACKEND_LLVM_GPU_GRID_H

#include "backend/llvm/gpu/thread.h"

/* Between two looks at a word that is not ready, so that waiting warps leave it to the one that writes it. */
enum { PAUSE_NANOSECONDS = 100 };

/* One lane of one round. An item past the loop's end is not `live`, and has no effect. It repeats the tile's first
 * round, or gets zeros for its records if there is no inner loop that zeros could keep from ending. */
typedef struct {
    Ref cid, live;
    Ref round;         /* within the tile */
    uint32_t distance; /* in lanes, from the thread's first item; it can be or-ed with `slot` instead of added */
} TileItem;

/* A `take` or a `put` that waits in registers. */
typedef struct {
    uint32_t row; /* the accesses of its stream that come before it in a round */
    Ref *words;   /* by item, then by word; null for a take that is looped, or whose records are too long to hold */
    Ref record;   /* the address for such a take */
    Ref *truths;  /* by item, for a conditional put */
} HeldAccess;

/* A stream, as one tile sees it. Offsets count records from `start`, in 32 bits. */
typedef struct {
    Ref start;
    Ref position; /* of `start` in the stream, in 64 bits */
    Ref room;     /* the offset at which the input or the output's room ends */
    uint32_t row; /* accesses so far, in the item that is being lowered */
    Ref next; /* a variable: for a looped stream the offset of the lane's next record, for a replayed one the row's */
} TileStream;

typedef struct {
    GpuThread t;
    const GpuSegment *segment;
    const GridPlan *plan;
    const Region *region;
    Ref tile, tiles;
    Ref slot; /* the lane of a tile that is this thread's first item */
    TileItem *items;
    uint32_t item;
    bool replaying;
    HeldAccess *accesses; /* by value */
    bool *in_every_round; /* by value: it is in no inner branch or loop */
    TileStream *streams;  /* by stream */
    Ref *arrays;          /* by array: a thread's own words, or the rows that a summed one is added to */
    Ref *sums;            /* by phi, then by item: a variable with a reduction so far, which items of one lane share */
    Ref *block_sums;      /* by phi */
    Ref scan_memory;
} Grid;

/* grid.c: a place of the frame in which the blocks of the grid meet. A joined kernel has a copy for each grid. */
Ref grid_common(Grid *g, size_t at);

/* tiles.c: the streams of a tile. */
void tile_open_stream(Grid *g, uint32_t stream, Ref position);
void tile_load(Grid *g);
void tile_start_item(Grid *g);
/* Lowers `take`, `field`, `peek` and `put`, and returns false for anything else. */
bool tile_lower_access(Grid *g, Value value);
/* A `field` as it was some rounds before the item's. */
Ref tile_earlier_field(Grid *g, const Instr *instr, uint32_t back);
/* Writes the fixed outputs of the group of items that starts at `first`. */
void tile_store_group(Grid *g, uint32_t first);
/* Places the conditional outputs, writes those that were held, and leaves the others ready to be replayed. */
void tile_place_outputs(Grid *g);

/* scan.c. `counts` has, for each scanned stream, the records that this warp makes. They become the offsets at which
 * it puts them, and the tile's streams are opened. Every thread of the block must come here. */
void scan_tile(Grid *g, Ref *counts);

/* sums.c: reductions and summed arrays. */
void sums_start(Grid *g);
Ref sums_variable(Grid *g, uint32_t phi, uint32_t item);
void sums_add(Grid *g, Ref truth, Ref pointer, Ref word);
void sums_finish(Grid *g);
/* In a joined kernel, once all blocks have finished: adds what they made to the block's own frame. */
void sums_collect(Grid *g);

/* joined.c. A block says that it has done so many tiles, once all its threads have. */
void joined_post_tiles(Grid *g, Ref tiles);
/* Ends the blocks that have no more to do. The others wait for what the grid hands on. */
void joined_leave_grid(Grid *g);

#endif
