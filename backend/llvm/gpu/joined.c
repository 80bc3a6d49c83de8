/* A kernel's steps and grids as one entry, so that a call is one launch.
 *
 * Each block has a frame of its own in shared memory, and runs the steps for itself on its first row of threads. They
 * read only inputs, so all blocks get the same values, and only the first block writes what they put out. A map thus
 * needs no word of global memory beside its streams, and its blocks never wait for each other:
 *
 *     block 0:  step 0   tiles 0, 3, ...   step 1
 *     block 1:  step 0   tiles 1, 4, ...
 *     block 2:  step 0   tiles 2, 5, ...
 *
 * A grid may also *hand on* the totals of its scans, its sums and the last values of its variables. Its blocks put
 * those in the *common* frame, and count the tiles that they have done there. A block that goes on waits until the
 * count is full, and copies them to its own frame. That is a barrier over the grid, with the usual fences. It cannot
 * deadlock, since such a grid gives tiles only to blocks that are running.
 */
#include "backend/llvm/gpu/grid.h"

Ref joined_parameter(Emitter *e, const JoinedEntry *joined, const GpuShape *shape, uint32_t bits, size_t at) {
    if (at == offsetof(GpuHead, tile_room)) return LLVMGetParam(joined->function, JOINED_TILE_ROOM);

    if (at < gpu_arguments_at(shape)) {
        size_t stream = (at - gpu_port_at(0)) / sizeof(GpuPort);
        bool is_length = at - gpu_port_at(stream) == offsetof(GpuPort, length);
        return LLVMGetParam(joined->function, (unsigned)(JOINED_PORTS + 2 * stream + is_length));
    }

    size_t word = (at - gpu_arguments_at(shape)) / sizeof(Word);
    Ref pair = LLVMGetParam(joined->function, (unsigned)(gpu_joined_arguments_at(shape) + word / 2));
    return ll_resize(e, ll_by(e, LLVMLShr, pair, word % 2 ? 32 : 0), bits);
}

/* Parameters cannot be indexed, so the arrays among the arguments go into the frame. */
static void store_argument_arrays(Emitter *e, const GpuPlan *plan, const JoinedEntry *joined) {
    const Function *kernel = plan->kernel;
    bool has_any = false;
    for (uint32_t a = 0; a < kernel->arrays.count; a++) has_any |= kernel->arrays.items[a].start == ARRAY_ARGUMENTS;
    if (!has_any) return;

    Detour detour = ll_when(e, ll_equals(e, thread_special(e, "tid.x"), 0));
    for (uint32_t word = 0; word < plan->shape.arguments; word++) {
        size_t at = gpu_arguments_at(&plan->shape) + word * sizeof(Word);
        store_aligned(e, joined_parameter(e, joined, &plan->shape, 32, at), ll_member(e, joined->frame, at));
    }
    ll_rejoin(e, &detour);
    thread_barrier(e);
}

void joined_emit(Emitter *e, const GpuPlan *plan) {
    uint32_t count = (uint32_t)gpu_joined_parameters(&plan->shape);
    LLVMTypeRef *parameters = ARENA_ARRAY(&e->arena, LLVMTypeRef, count);
    for (uint32_t i = 0; i < count; i++) parameters[i] = ll_int(e, 64);
    parameters[JOINED_FRAME] = LLVMPointerTypeInContext(e->context, SPACE_GLOBAL);

    const char *name = arena_format(&e->arena, "%s_joined", plan->symbol);
    JoinedEntry joined = {.function = entry_start(e, name, parameters, count, GPU_BLOCK)};
    joined.frame = shared_words(e, arena_format(&e->arena, "%s_frame", name), plan->shape.frame_bytes / sizeof(Word));
    joined.common = LLVMGetParam(joined.function, JOINED_FRAME);
    joined.leads = ll_equals(e, thread_special(e, "ctaid.x"), 0);

    store_argument_arrays(e, plan, &joined);
    steps_emit(e, plan, &joined);
}

/* What a grid hands on */

static Ref tiles_done(Grid *g) { return grid_common(g, g->plan->ticket_at + sizeof(Word)); }

static void fence(Emitter *e) { assemble(e, "membar.gl;", "~{memory}", ll_void(e), NULL, 0); }

void joined_post_tiles(Grid *g, Ref tiles) {
    Emitter *e = g->t.e;
    thread_barrier(e);

    Detour detour = ll_when(e, ll_equals(e, g->t.tid, 0));
    fence(e);
    LLVMBuildAtomicRMW(e->builder, LLVMAtomicRMWBinOpAdd, tiles_done(g), tiles, LLVMAtomicOrderingMonotonic, false);
    ll_rejoin(e, &detour);
}

static void await_tiles(Grid *g) {
    Emitter *e = g->t.e;
    Detour detour = ll_when(e, ll_equals(e, g->t.tid, 0));

    LLVMBasicBlockRef look = ll_block(e, "look");
    LLVMBasicBlockRef pause = ll_block(e, "pause");
    LLVMBasicBlockRef all_done = ll_block(e, "all_done");
    LLVMBuildBr(e->builder, look);
    ll_move_to(e, look);
    Ref done = load_relaxed(e, ll_int(e, 32), tiles_done(g));
    LLVMBuildCondBr(e->builder, ll_compare(e, LLVMIntEQ, done, g->tiles), all_done, pause);

    ll_move_to(e, pause);
    ll_call(e, "llvm.nvvm.nanosleep", ll_void(e), REFS(ll_word(e, PAUSE_NANOSECONDS)));
    LLVMBuildBr(e->builder, look);

    ll_move_to(e, all_done);
    fence(e);
    ll_rejoin(e, &detour);
    thread_barrier(e);
}

/* Thread i copies item i of the `count` that lie at `at`. */
static void collect(Grid *g, LLVMTypeRef type, size_t at, uint32_t count) {
    GpuThread *t = &g->t;
    Emitter *e = t->e;
    Detour detour = ll_when(e, ll_compare(e, LLVMIntULT, t->tid, ll_word(e, count)));
    Ref item = load_relaxed(e, type, ll_item(e, type, grid_common(g, at), t->tid));
    store_aligned(e, item, ll_item(e, type, ll_member(e, t->frame, at), t->tid));
    ll_rejoin(e, &detour);
}

static void collect_all(Grid *g) {
    GpuThread *t = &g->t;
    if (g->plan->sums) sums_collect(g);

    for (uint32_t s = 0; s < t->kernel->streams.count; s++)
        if (is_scanned(g->plan->addressing[s]))
            collect(g, ll_int(t->e, 64), g->plan->totals_at + s * sizeof(uint64_t), 1);

    for (uint32_t i = 0; i < g->region->phis.count; i++) {
        CarryKind kind = g->plan->rounds->carries[i].kind;
        Value phi = g->region->phis.items[i];
        if (kind == CARRY_LAST || kind == CARRY_STATE) collect(g, type_of_value(t, phi), t->plan->homes[phi], t->lanes);
    }
}

void joined_leave_grid(Grid *g) {
    GpuThread *t = &g->t;
    Emitter *e = t->e;
    bool is_last = g->plan->number + 1 == t->plan->shape.loops;
    Ref staying = is_last ? ll_size(e, 1) : LLVMGetParam(t->joined->function, JOINED_STAYING_BLOCKS);
    thread_return_if(e, ll_compare(e, LLVMIntUGE, ll_wide(e, thread_special(e, "ctaid.x")), staying));

    /* A grid with no tile leaves the frame as the step before it did. */
    if (g->plan->hands_on) {
        Detour detour = ll_when(e, LLVMBuildIsNotNull(e->builder, g->tiles, ""));
        await_tiles(g);
        collect_all(g);
        ll_rejoin(e, &detour);
    }
    thread_barrier(e);
}
