/* A loop with independent rounds as a grid: each block takes tiles until none is left.
 *
 * A warp has `32 * items` neighbouring lanes of the tile. Its threads take `group` each in turn, so that together they
 * read and write whole lines of memory.
 */
#include "backend/llvm/gpu/grid.h"

Ref grid_common(Grid *g, size_t at) {
    GpuThread *t = &g->t;
    if (!t->joined) return ll_member(t->e, t->frame, at);
    return ll_member(t->e, t->joined->common, g->plan->number * t->plan->shape.frame_bytes + at);
}

static Sharing sharing_of(const Grid *g, uint32_t array) { return g->plan->rounds->arrays[array]; }

static Ref load_array_word(Grid *g, uint32_t array, Ref address) {
    GpuThread *t = &g->t;
    Emitter *e = t->e;
    if (sharing_of(g, array) == SHARING_PRIVATE)
        return ll_load(e, ll_int(e, 32), ll_offset(e, g->arrays[array], address));
    if (sharing_of(g, array) == SHARING_SUMMED)
        return ll_word(e, 0); /* the store that follows then holds only what it adds */

    if (!t->plan->arrays[array]) return table_word(t, array, address);
    return load_invariant(e, ll_int(e, 32), array_word_at(t, ll_member(e, t->frame, t->plan->arrays[array]), address));
}

static void store_array_word(Grid *g, const Instr *instr) {
    Lowering *l = &g->t.lowering;
    Emitter *e = l->e;
    Ref address = value_word(l, instr->operands[0]);
    Ref word = value_word(l, instr->operands[1]);
    Ref truth = value_truth(l, instr->operands[2]);

    if (sharing_of(g, instr->index) == SHARING_PRIVATE) {
        Detour detour = ll_when(e, truth);
        ll_store(e, word, ll_offset(e, g->arrays[instr->index], address));
        ll_rejoin(e, &detour);
    } else if (!g->replaying) {
        sums_add(g, ll_binary(e, LLVMAnd, truth, g->items[g->item].live),
                 array_word_at(&g->t, g->arrays[instr->index], address), word);
    }
}

static void clear_array(Grid *g, uint32_t array) {
    Emitter *e = g->t.e;
    Ref index = ll_repeat(e);
    ll_store(e, ll_word(e, 0), ll_offset(e, g->arrays[array], index));
    ll_until(e, index, ll_size(e, g->t.kernel->arrays.items[array].words));
}

static bool lower_in_grid(Lowering *l, Value value) {
    Grid *g = (Grid *)l;
    const Instr *instr = ir_at(l->function, value);
    g->t.warp_is_whole = g->in_every_round[value];
    if (instr->kind == INSTR_LOAD)
        define_word(&g->t, value, load_array_word(g, instr->index, value_word(l, instr->operands[0])));
    else if (instr->kind == INSTR_STORE)
        store_array_word(g, instr);
    else if (instr->kind == INSTR_CLEAR)
        clear_array(g, instr->index);
    else if (instr->kind == INSTR_ANY && g->plan->alone)
        define_word(&g->t, value, value_truth(l, instr->operands[0]));
    else
        return tile_lower_access(g, value) || table_lower(&g->t, value) || row_lower(&g->t, value);
    return true;
}

static uint32_t rounds_in_tile(const Grid *g) { return grid_tile(g->plan) / g->t.lanes; }

static void start_items(Grid *g) {
    Emitter *e = g->t.e;
    uint32_t group = g->plan->group;
    Ref warp_start = ll_by(e, LLVMMul, ll_by(e, LLVMAnd, g->t.tid, GPU_BLOCK - GPU_WARP), g->plan->items);
    g->slot = ll_binary(e, LLVMOr, warp_start, ll_by(e, LLVMMul, warp_lane(&g->t), group));

    for (uint32_t k = 0; k < g->plan->items; k++) {
        g->items[k].distance = k / group * group * GPU_WARP + k % group;
        g->items[k].cid = ll_by(e, LLVMAnd, ll_by(e, LLVMOr, g->slot, g->items[k].distance), g->t.lanes - 1);
    }
}

static void place_items(Grid *g, Ref count) {
    Emitter *e = g->t.e;

    Ref first_round = ll_by(e, LLVMMul, ll_wide(e, g->tile), rounds_in_tile(g));
    Ref rounds = ll_least(e, ll_binary(e, LLVMSub, count, first_round), ll_size(e, rounds_in_tile(g)));
    Ref own_round = ll_by(e, LLVMUDiv, g->slot, g->t.lanes);
    Ref ahead = ll_binary(e, LLVMSub, ll_resize(e, rounds, 32), own_round);

    for (uint32_t k = 0; k < g->plan->items; k++) {
        uint32_t later = g->items[k].distance / g->t.lanes;
        g->items[k].live = ll_compare(e, LLVMIntSGT, ahead, ll_word(e, later));
        g->items[k].round = ll_select(e, g->items[k].live, ll_by(e, LLVMAdd, own_round, later), ll_word(e, 0));
    }

    for (uint32_t s = 0; s < g->t.kernel->streams.count; s++) {
        int64_t records = (int64_t)g->plan->rounds->streams[s].rows * g->t.lanes;
        if (!is_scanned(g->plan->addressing[s])) tile_open_stream(g, s, ll_by(e, LLVMMul, first_round, records));
    }
}

/* After an item's round: adds to a reduction, or saves any other phi's value if the round is the last. */
static void carry_on(Grid *g, uint32_t i, Ref round) {
    GpuThread *t = &g->t;
    Emitter *e = t->e;
    Value phi = g->region->phis.items[i];
    CarryKind kind = g->plan->rounds->carries[i].kind;
    Ref live = g->items[g->item].live;
    Ref next = value_word(&t->lowering, ir_at(t->kernel, phi)->operands[PHI_NEXT]);

    if (kind == CARRY_REDUCTION) {
        store_aligned(e, ll_select(e, live, next, value_word(&t->lowering, phi)), sums_variable(g, i, g->item));
    } else if (kind != CARRY_INDUCTION) {
        Ref last = ll_by(e, LLVMSub, ll_resize(e, frame_long(t, g->plan->count_at), 32), 1);
        Detour detour = ll_detour(e, ll_binary(e, LLVMAnd, live, ll_compare(e, LLVMIntEQ, round, last)));
        store_relaxed(e, next, ll_item(e, type_of_value(t, phi), grid_common(g, t->plan->homes[phi]), t->cid));
        ll_rejoin(e, &detour);
    }
}

static Ref induction_in(Grid *g, uint32_t place, Ref round, uint32_t back) {
    Ref in_loop = ll_by(g->t.e, LLVMAdd, round, g->plan->history.depth - back);
    return induction_at(&g->t, g->region->phis.items[place], &g->plan->rounds->carries[place], in_loop);
}

static Ref remat_word(Grid *g, const Remat *remat, const Ref *earlier, Ref round) {
    GpuThread *t = &g->t;
    const Instr *instr = ir_at(t->kernel, remat->value);
    if (remat->is_outside) return value_word(&t->lowering, remat->value);
    if (instr->kind == INSTR_PHI) return induction_in(g, remat->operands[0], round, remat->back);
    if (instr->kind == INSTR_FIELD) return tile_earlier_field(g, instr, remat->back);

    Ref operands[MAX_OPERANDS] = {0};
    for (uint32_t k = 0; k < instr->operand_count; k++) operands[k] = earlier[remat->operands[k]];
    if (instr->kind == INSTR_COMM) return row_read(t, operands[0], operands[1]);
    Ref result = arith_emit(t->e, instr->op, instr->type, operands[0], operands[1], operands[2]);
    return ll_resize(t->e, ll_as_int(t->e, result), instr->is_wide ? 64 : 32);
}

static void define_phis(Grid *g, Ref round) {
    GpuThread *t = &g->t;
    const History *history = &g->plan->history;
    Ref *rematerialized = ARENA_ARRAY(&t->e->arena, Ref, history->remats.count);

    t->warp_is_whole = true;
    for (uint32_t i = 0; i < history->remats.count; i++)
        rematerialized[i] = remat_word(g, &history->remats.items[i], rematerialized, round);

    for (uint32_t i = 0; i < g->region->phis.count; i++) {
        Value phi = g->region->phis.items[i];
        switch (g->plan->rounds->carries[i].kind) {
        case CARRY_INDUCTION: define_word(t, phi, induction_in(g, i, round, 0)); break;
        case CARRY_REDUCTION:
            define_word(t, phi, load_aligned(t->e, type_of_value(t, phi), sums_variable(g, i, g->item)));
            break;
        case CARRY_STATE: define_word(t, phi, rematerialized[history->of_phi[i]]); break;
        case CARRY_LAST: break;
        }
    }
}

static void lower_item(Grid *g, uint32_t item) {
    GpuThread *t = &g->t;
    Emitter *e = t->e;
    const Block *phis = &g->region->phis;

    g->item = item;
    t->cid = g->items[item].cid;
    define_imports(t, g->segment, true);
    tile_start_item(g);

    Ref round = ll_binary(e, LLVMAdd, ll_by(e, LLVMMul, g->tile, rounds_in_tile(g)), g->items[item].round);
    define_phis(g, round);
    lower_block(&t->lowering, &g->region->body);

    for (uint32_t i = 0; !g->replaying && i < phis->count; i++) carry_on(g, i, round);
}

static void lower_tile(Grid *g, Ref count) {
    place_items(g, count);
    tile_load(g);

    for (uint32_t first = 0; first < g->plan->items; first += g->plan->group) {
        for (uint32_t k = 0; k < g->plan->group; k++) lower_item(g, first + k);
        tile_store_group(g, first);
    }

    g->t.warp_is_whole = true;
    if (g->plan->scans) tile_place_outputs(g);
    g->replaying = true;
    if (g->plan->replays) lower_item(g, 0);
}

/* A scan waits for earlier tiles, which would deadlock if their blocks had not started. So tiles are handed out in
 * order, by an atomic counter, and each earlier one is with a block that is running. */
static Ref take_ticket(Grid *g) {
    GpuThread *t = &g->t;
    Emitter *e = t->e;
    Ref told = thread_shared(t, "ticket", 1);

    Detour detour = ll_when(e, ll_equals(e, t->tid, 0));
    Ref ticket = LLVMBuildAtomicRMW(e->builder, LLVMAtomicRMWBinOpAdd, grid_common(g, g->plan->ticket_at),
                                    ll_word(e, 1), LLVMAtomicOrderingMonotonic, false);
    ll_store(e, ticket, told);
    ll_rejoin(e, &detour);

    thread_barrier(e);
    return ll_load(e, ll_int(e, 32), told);
}

/* The blocks of a joined kernel may wait for all tiles to be done, so none may be left to a block that has not started.
 * A block therefore takes a ticket for the tiles that would otherwise follow from its own number, and when it has done
 * those, another. */
static Ref take_share(Grid *g, Ref in_turn, Ref blocks) {
    Emitter *e = g->t.e;
    Detour detour = ll_when(e, ll_compare(e, LLVMIntUGE, in_turn, g->tiles));
    Ref ticket = take_ticket(g);
    thread_barrier(e);
    Ref first = ll_select(e, ll_compare(e, LLVMIntULT, ticket, blocks), ticket, g->tiles);
    ll_rejoin(e, &detour);
    return ll_phi(e, first, detour.last, in_turn, detour.before);
}

static void start_grid(Grid *g, Emitter *e, const GpuPlan *plan, const JoinedEntry *joined, const GpuSegment *segment) {
    const Function *kernel = plan->kernel;
    *g = (Grid){.segment = segment,
                .plan = segment->grid,
                .region = ir_at(kernel, segment->grid->loop)->region,
                .items = ARENA_ARRAY(&e->arena, TileItem, segment->grid->items),
                .accesses = ARENA_ARRAY(&e->arena, HeldAccess, kernel->instrs.count),
                .in_every_round = ARENA_ARRAY(&e->arena, bool, kernel->instrs.count),
                .streams = ARENA_ARRAY(&e->arena, TileStream, kernel->streams.count),
                .arrays = ARENA_ARRAY(&e->arena, Ref, kernel->arrays.count)};

    thread_start(&g->t, e, plan, joined, "grid", g->plan->number, GPU_BLOCK, lower_in_grid);
    if (g->plan->blocks && !(joined && g->plan->number)) thread_share_multiprocessor(&g->t, g->plan->blocks);
    for (uint32_t i = 0; i < g->region->body.count; i++) g->in_every_round[g->region->body.items[i]] = true;

    start_items(g);
    for (uint32_t a = 0; a < kernel->arrays.count; a++)
        if (sharing_of(g, a) == SHARING_PRIVATE)
            g->arrays[a] = ll_local(e, LLVMArrayType2(ll_int(e, 32), kernel->arrays.items[a].words));
    if (g->plan->scans) g->scan_memory = thread_shared(&g->t, "scan", (uint64_t)g->plan->scans * SCAN_WORDS);
}

/* Gives the number of tiles that the block took. */
static Ref lower_tiles(Grid *g, Ref count, Ref block) {
    Emitter *e = g->t.e;
    const JoinedEntry *joined = g->t.joined;
    bool takes_shares = joined && g->plan->hands_on && !g->plan->scans;
    Ref blocks = joined && g->plan->number ? ll_resize(e, LLVMGetParam(joined->function, JOINED_STAYING_BLOCKS), 32)
                                           : thread_special(e, "nctaid.x");

    LLVMBasicBlockRef before = ll_here(e);
    LLVMBasicBlockRef head = ll_block(e, "next_tile");
    LLVMBasicBlockRef body = ll_block(e, "tile");
    LLVMBasicBlockRef done = ll_block(e, "done");
    LLVMBuildBr(e->builder, head);
    ll_move_to(e, head);
    Ref in_turn = ll_phi(e, takes_shares ? g->tiles : block, before, NULL, NULL);
    Ref taken = ll_phi(e, ll_word(e, 0), before, NULL, NULL);
    g->tile = g->plan->scans ? take_ticket(g) : takes_shares ? take_share(g, in_turn, blocks) : in_turn;
    LLVMBuildCondBr(e->builder, ll_compare(e, LLVMIntULT, g->tile, g->tiles), body, done);

    ll_move_to(e, body);
    lower_tile(g, count);
    Ref next = ll_binary(e, LLVMAdd, g->tile, blocks);
    Ref more = ll_by(e, LLVMAdd, taken, 1);
    LLVMBasicBlockRef last = ll_here(e);
    LLVMAddIncoming(in_turn, &next, &last, 1);
    LLVMAddIncoming(taken, &more, &last, 1);
    LLVMBuildBr(e->builder, head);

    ll_move_to(e, done);
    return taken;
}

void grid_emit(Emitter *e, const GpuPlan *plan, const JoinedEntry *joined, const GpuSegment *segment) {
    Grid g;
    start_grid(&g, e, plan, joined, segment);
    if (!joined || g.plan->scans) thread_return_if_aborted(&g.t);

    Ref count = frame_long(&g.t, g.plan->count_at);
    Ref block = thread_special(e, "ctaid.x");
    g.tiles =
        ll_resize(e, ll_by(e, LLVMUDiv, ll_by(e, LLVMAdd, count, rounds_in_tile(&g) - 1), rounds_in_tile(&g)), 32);

    /* A block that will wait for all tiles must first have tried to take them, whatever its number. */
    bool may_wait = joined && g.plan->hands_on;
    Detour has_work = ll_when(e, ll_compare(e, LLVMIntULT, may_wait ? ll_word(e, 0) : block, g.tiles));
    if (g.plan->sums) sums_start(&g);
    Ref taken = lower_tiles(&g, count, block);
    if (g.plan->sums) sums_finish(&g);
    if (may_wait) joined_post_tiles(&g, taken);
    ll_rejoin(e, &has_work);

    if (joined)
        joined_leave_grid(&g);
    else
        LLVMBuildRetVoid(e->builder);
}
