/* Where a tile's conditional outputs start: a single-pass scan with decoupled look-back (Merrill and Garland, 2016).
 *
 * Each tile has a status for each output. It starts as zero. The tile posts its own count as soon as it knows it,
 * and later its prefix: the count of all tiles up to its end. To find where it starts, a tile adds up the statuses
 * before it, nearest first, until it meets a prefix:
 *
 *     tile      0           1           2         3         4
 *     status    prefix 7    prefix 9    own 4     own 1     own 6
 *
 * Tile 4 starts at 1 + 4 + 9 = 14 and posts prefix 20. It need not wait for tiles 2 and 3 to find their own
 * prefixes, but would wait for one whose status was still zero.
 *
 * Flag and count share one word of 64 bits, and nothing else passes between tiles. So relaxed atomic accesses are
 * enough, and no fence is needed.
 */
#include "backend/llvm/gpu/grid.h"

enum { HAS_OWN = 1, HAS_PREFIX = 2, FLAG_BITS = 2 };

static Ref status_at(Grid *g, uint32_t scan, Ref tile) {
    GpuThread *t = &g->t;
    Emitter *e = t->e;
    Ref first = ll_by(e, LLVMMul, frame_long(t, offsetof(GpuHead, tile_room)), g->plan->first_scan + scan);
    Ref index = ll_binary(e, LLVMAdd, first, ll_wide(e, tile));

    Ref statuses = t->joined ? ll_member(e, t->joined->common, t->plan->joined_shape.frame_bytes)
                             : ll_member(e, t->frame, t->plan->shape.frame_bytes);
    return ll_offset(e, statuses, ll_by(e, LLVMShl, index, 1));
}

static void post(Grid *g, uint32_t scan, Ref count, int64_t flag) {
    Emitter *e = g->t.e;
    Ref status = ll_by(e, LLVMOr, ll_by(e, LLVMShl, count, FLAG_BITS), flag);
    store_relaxed(e, status, status_at(g, scan, g->tile));
}

/* Before the first tile there is a prefix of zero. */
static Ref read_status(Grid *g, uint32_t scan, Ref tile) {
    Emitter *e = g->t.e;
    Detour detour = ll_when(e, ll_compare(e, LLVMIntSGE, tile, ll_word(e, 0)));
    Ref status = load_relaxed(e, ll_int(e, 64), status_at(g, scan, tile));
    ll_rejoin(e, &detour);
    return ll_phi(e, status, detour.last, ll_size(e, HAS_PREFIX), detour.before);
}

static Ref sum_over_warp(GpuThread *t, Ref sum) {
    Emitter *e = t->e;
    for (uint32_t distance = 1; distance < GPU_WARP; distance *= 2)
        sum = ll_binary(e, LLVMAdd, sum, warp_read(t, sum, ll_by(e, LLVMXor, warp_lane(t), distance)));
    return sum;
}

/* Gives the count of all earlier tiles. A warp reads 32 of them at a time, the nearest in its first thread. */
static Ref look_back(Grid *g, uint32_t scan) {
    GpuThread *t = &g->t;
    Emitter *e = t->e;
    Ref nearest = ll_binary(e, LLVMSub, ll_by(e, LLVMSub, g->tile, 1), warp_lane(t));

    LLVMBasicBlockRef before = ll_here(e);
    LLVMBasicBlockRef head = ll_block(e, "look_back");
    LLVMBasicBlockRef after = ll_block(e, "found");
    LLVMBuildBr(e->builder, head);
    ll_move_to(e, head);
    Ref tile = ll_phi(e, nearest, before, NULL, NULL);
    Ref sum = ll_phi(e, ll_size(e, 0), before, NULL, NULL);

    /* `needed` has a bit for each thread up to the first that sees a prefix, or for all if none does. Their statuses
     * count only when all of them have been posted; until then the same tiles are read again. */
    Ref status = read_status(g, scan, tile);
    Ref prefixes = warp_ballot(t, LLVMBuildIsNotNull(e->builder, ll_by(e, LLVMAnd, status, HAS_PREFIX), ""));
    Ref needed = ll_binary(e, LLVMXor, prefixes, ll_by(e, LLVMSub, prefixes, 1));
    Ref all_set = ll_equals(e, ll_binary(e, LLVMAnd, warp_ballot(t, ll_equals(e, status, 0)), needed), 0);
    Ref counts = ll_binary(e, LLVMAnd, all_set, ll_resize(e, ll_binary(e, LLVMLShr, needed, warp_lane(t)), 1));

    Ref next_sum = ll_select(e, counts, ll_binary(e, LLVMAdd, sum, ll_by(e, LLVMLShr, status, FLAG_BITS)), sum);
    Ref next_tile = ll_select(e, all_set, ll_by(e, LLVMSub, tile, GPU_WARP), tile);

    Detour early = ll_when(e, LLVMBuildNot(e->builder, all_set, ""));
    ll_call(e, "llvm.nvvm.nanosleep", ll_void(e), REFS(ll_word(e, PAUSE_NANOSECONDS)));
    ll_rejoin(e, &early);

    LLVMBasicBlockRef last = ll_here(e);
    LLVMAddIncoming(sum, &next_sum, &last, 1);
    LLVMAddIncoming(tile, &next_tile, &last, 1);
    Ref found = ll_binary(e, LLVMAnd, all_set, LLVMBuildIsNotNull(e->builder, prefixes, ""));
    LLVMBuildCondBr(e->builder, found, after, head);

    ll_move_to(e, after);
    return sum_over_warp(t, next_sum);
}

static Ref memory_of(Grid *g, uint32_t scan) { return ll_at(g->t.e, g->scan_memory, scan * SCAN_WORDS); }

static Ref count_of_warps(Grid *g, uint32_t scan, Ref warps) {
    Emitter *e = g->t.e;
    Ref sum = ll_word(e, 0);
    for (uint32_t w = 0; w < GPU_WARPS; w++) {
        Ref more = ll_binary(e, LLVMAdd, sum, ll_load(e, ll_int(e, 32), ll_at(e, memory_of(g, scan), w)));
        sum = ll_select(e, ll_compare(e, LLVMIntULT, ll_word(e, w), warps), more, sum);
    }
    return sum;
}

static void find_position(Grid *g, uint32_t scan, uint32_t stream) {
    GpuThread *t = &g->t;
    Emitter *e = t->e;
    Ref leads = ll_equals(e, warp_lane(t), 0);
    Ref count = ll_wide(e, count_of_warps(g, scan, ll_word(e, GPU_WARPS)));

    Detour first = ll_when(e, leads);
    post(g, scan, count, HAS_OWN);
    ll_rejoin(e, &first);

    Ref position = look_back(g, scan);
    Ref end = ll_binary(e, LLVMAdd, position, count);

    Detour second = ll_when(e, leads);
    post(g, scan, end, HAS_PREFIX);
    store_aligned(e, position, ll_at(e, memory_of(g, scan), SCAN_POSITION_AT));
    Detour last = ll_detour(e, ll_compare(e, LLVMIntEQ, ll_by(e, LLVMAdd, g->tile, 1), g->tiles));
    store_relaxed(e, end, grid_common(g, g->plan->totals_at + stream * sizeof(uint64_t)));
    ll_rejoin(e, &last);
    ll_rejoin(e, &second);
}

/* The barrier in `take_ticket` keeps the block's next tile from overwriting shared memory that this one still reads. */
void scan_tile(Grid *g, Ref *counts) {
    GpuThread *t = &g->t;
    Emitter *e = t->e;
    uint32_t streams = t->kernel->streams.count;
    Ref warp = ll_by(e, LLVMUDiv, t->tid, GPU_WARP);

    /* Each warp shares its counts with the block. */
    Detour leader = ll_when(e, ll_equals(e, warp_lane(t), 0));
    for (uint32_t s = 0, scan = 0; s < streams; s++)
        if (counts[s]) ll_store(e, counts[s], ll_offset(e, memory_of(g, scan++), warp));
    ll_rejoin(e, &leader);
    thread_barrier(e);

    /* One warp for each output finds where the tile starts. */
    for (uint32_t s = 0, scan = 0; s < streams; s++) {
        if (!counts[s]) continue;
        Detour detour = ll_when(e, ll_equals(e, warp, scan % GPU_WARPS));
        find_position(g, scan++, s);
        ll_rejoin(e, &detour);
    }
    thread_barrier(e);

    /* Each warp starts after the warps before it. */
    for (uint32_t s = 0, scan = 0; s < streams; s++) {
        if (!counts[s]) continue;
        tile_open_stream(g, s, load_aligned(e, ll_int(e, 64), ll_at(e, memory_of(g, scan), SCAN_POSITION_AT)));
        counts[s] = count_of_warps(g, scan++, warp);
    }
}
