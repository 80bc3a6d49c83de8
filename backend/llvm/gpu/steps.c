/* The steps of a kernel: all that is not in a grid, on one row of threads, with no assumption about streams.
 *
 * A thread reads back only what it wrote itself or what an earlier step or grid left, so a step needs no fence.
 */
#include "backend/llvm/gpu/records.h"

typedef struct {
    GpuThread t;
    Ref *positions;     /* by stream: a variable with the position, in 64 bits */
    Ref *records, *got; /* by `take`: the address of this lane's record, and whether there is one */
    Detour first_row;   /* in a joined kernel, the block's other threads go round the step */
} GpuStep;

static Ref position_of(GpuStep *step, uint32_t stream) {
    return load_aligned(step->t.e, ll_int(step->t.e, 64), step->positions[stream]);
}

/* Where this lane's record lies, if the lanes of the mask take or put one each. */
static Ref place_in_stream(GpuStep *step, const Instr *instr, Ref *exists) {
    GpuThread *t = &step->t;
    Emitter *e = t->e;
    Ref truth = value_truth(&t->lowering, instr->operands[0]);
    Ref ballot = ir_is_constant(t->kernel, instr->operands[0], 1) ? ll_size(e, UINT64_MAX >> (MAX_LANES - t->lanes))
                                                                  : row_ballot(t, truth);

    Ref start = position_of(step, instr->index);
    Ref length = port_length(t, instr->index);
    Ref position = ll_binary(e, LLVMAdd, start, ll_wide(e, bits_below(t, ballot, t->cid)));
    Ref end = ll_binary(e, LLVMAdd, start, ll_wide(e, bits_set(t, ballot)));

    if (instr->kind != INSTR_READY)
        store_aligned(e, instr->kind == INSTR_TAKE ? ll_least(e, end, length) : end, step->positions[instr->index]);
    *exists = ll_binary(e, LLVMAnd, truth, ll_compare(e, LLVMIntULT, position, length));
    return port_record(t, instr->index, position);
}

static void put(GpuStep *step, const Instr *instr) {
    Emitter *e = step->t.e;
    Ref fits = NULL;
    Ref record = place_in_stream(step, instr, &fits);

    const Type *type = step->t.kernel->streams.items[instr->index].type;
    Ref *words = ARENA_ARRAY(&e->arena, Ref, type->words);
    for (uint32_t k = 0; k < type->words; k++) words[k] = value_word(&step->t.lowering, instr->operands[k + 1]);

    Detour detour = ll_when(e, step->t.joined ? ll_binary(e, LLVMAnd, fits, step->t.joined->leads) : fits);
    record_run_store(e, (RecordRun){type, 1, record, words}, gpu_grain(type->bytes));
    ll_rejoin(e, &detour);
}

static Ref left(GpuStep *step, uint32_t stream) {
    Emitter *e = step->t.e;
    Ref records = ll_binary(e, LLVMSub, port_length(&step->t, stream), position_of(step, stream));
    return ll_resize(e, ll_least(e, records, ll_size(e, INT32_MAX)), 32);
}

static Ref word_in_frame(GpuThread *t, uint32_t array, Ref address) {
    return array_word_at(t, ll_member(t->e, t->frame, t->plan->arrays[array]), address);
}

static void fill_array(GpuThread *t, uint32_t array, bool with_zeros) {
    Ref index = ll_repeat(t->e);
    Ref address = ll_resize(t->e, index, 32);
    ll_store(t->e, with_zeros ? ll_word(t->e, 0) : table_word(t, array, address), word_in_frame(t, array, address));
    ll_until(t->e, index, ll_size(t->e, t->kernel->arrays.items[array].words));
}

static void store_if(Emitter *e, Ref truth, Ref value, Ref pointer) {
    Detour detour = ll_when(e, truth);
    store_aligned(e, value, pointer);
    ll_rejoin(e, &detour);
}

/* Sets something that the frame has once for all lanes. */
static void publish(GpuThread *t, size_t at, Ref value) {
    store_if(t->e, ll_equals(t->e, t->cid, 0), value, ll_member(t->e, t->frame, at));
}

/* The same for something that the host reads. */
static void report(GpuThread *t, size_t at, Ref value) {
    Emitter *e = t->e;
    Ref frame = t->joined ? t->joined->common : t->frame;
    Ref truth = ll_equals(e, t->cid, 0);
    if (t->joined)
        truth = ll_binary(e, LLVMAnd, truth,
                          ll_binary(e, LLVMAnd, t->joined->leads, LLVMBuildIsNotNull(e->builder, frame, "")));
    store_if(e, truth, value, ll_member(e, frame, at));
}

static bool lower_in_step(Lowering *l, Value value) {
    GpuStep *step = (GpuStep *)l;
    GpuThread *t = &step->t;
    Emitter *e = t->e;
    const Instr *instr = ir_at(t->kernel, value);
    const Value *operands = instr->operands;
    Ref result = NULL;

    if (instr->kind == INSTR_LOAD) {
        Ref address = value_word(l, operands[0]);
        result = t->plan->arrays[instr->index] ? ll_load(e, ll_int(e, 32), word_in_frame(t, instr->index, address))
                                               : table_word(t, instr->index, address);
    } else if (instr->kind == INSTR_STORE) {
        store_if(e, value_truth(l, operands[2]), value_word(l, operands[1]),
                 word_in_frame(t, instr->index, value_word(l, operands[0])));
    } else if (instr->kind == INSTR_CLEAR) {
        fill_array(t, instr->index, true);
    } else if (instr->kind == INSTR_LEFT) {
        result = left(step, instr->index);
    } else if (instr->kind == INSTR_READY) {
        place_in_stream(step, instr, &result);
    } else if (instr->kind == INSTR_TAKE) {
        step->records[value] = place_in_stream(step, instr, &step->got[value]);
    } else if (instr->kind == INSTR_FIELD) {
        uint32_t stream = ir_at(t->kernel, operands[0])->index;
        result = load_field_if(t, step->got[operands[0]], stream, step->records[operands[0]], instr->word);
    } else if (instr_peeks(instr)) {
        result = port_peek(t, instr, ll_binary(e, LLVMAdd, position_of(step, instr->index), ll_wide(e, t->cid)));
    } else if (instr->kind == INSTR_PUT) {
        put(step, instr);
    } else if (instr->kind == INSTR_RESULT) {
        report(t, gpu_results_at(&t->plan->shape) + instr->index * sizeof(Word), value_word(l, operands[0]));
    } else {
        return table_lower(t, value) || row_lower(t, value);
    }

    if (result) define_word(t, value, result);
    return true;
}

static Ref guard_holds(GpuThread *t, const SegmentGuard *guard) {
    if (!guard) return LLVMConstAllOnes(ll_int(t->e, 1));
    Ref test = ll_compare(t->e, guard->holds ? LLVMIntNE : LLVMIntEQ, fetch_value(t, guard->condition, false),
                          ll_word(t->e, 0));
    return ll_binary(t->e, LLVMAnd, guard_holds(t, guard->outer), test);
}

static Detour enter_segment(GpuThread *t, const GpuSegment *segment) {
    Detour detour = ll_when(t->e, guard_holds(t, segment->guard));
    define_imports(t, segment, false);
    return detour;
}

static void leave_segment(GpuThread *t, const GpuSegment *segment, Detour *detour) {
    for (uint32_t i = 0; i < segment->exports.count; i++)
        store_aligned(t->e, value_word(&t->lowering, segment->exports.items[i]), home_of(t, segment->exports.items[i]));
    ll_rejoin(t->e, detour);
}

static void lower_segment(GpuThread *t, const GpuSegment *segment) {
    Lowering *l = &t->lowering;
    Detour detour = enter_segment(t, segment);

    if (!segment->merged) lower_block(l, &segment->instrs);
    for (uint32_t i = 0; segment->merged && i < segment->instrs.count; i++) {
        const Value *arms = ir_at(t->kernel, segment->instrs.items[i])->operands;
        define_word(t, segment->instrs.items[i],
                    ll_select(t->e, value_truth(l, segment->merged), value_word(l, arms[0]), value_word(l, arms[1])));
    }

    leave_segment(t, segment, &detour);
}

/* If there is no room for the statuses of the grid's tiles, tells the host, which runs the kernel again with more. */
static void check_room(GpuThread *t, const GridPlan *grid, Ref count) {
    Emitter *e = t->e;
    uint32_t rounds = grid_tile(grid) / t->lanes;
    Ref tiles = ll_by(e, LLVMUDiv, ll_by(e, LLVMAdd, count, rounds - 1), rounds);
    Ref lacks_room = ll_compare(e, LLVMIntUGT, tiles, frame_long(t, offsetof(GpuHead, tile_room)));
    if (t->joined) publish(t, offsetof(GpuHead, tiles_wanted), ll_select(e, lacks_room, tiles, ll_size(e, 0)));

    Detour detour = ll_detour(e, lacks_room);
    report(t, offsetof(GpuHead, tiles_wanted), tiles);
    ll_rejoin(e, &detour);
}

/* Runs some rounds of a grid's loop here, with its phis in their homes. */
static void run_rounds(GpuThread *t, const Region *region, Ref count) {
    Emitter *e = t->e;
    const Block *phis = &region->phis;

    Detour detour = ll_when(e, LLVMBuildIsNotNull(e->builder, count, ""));
    Ref round = ll_repeat(e);

    for (uint32_t i = 0; i < phis->count; i++) define_word(t, phis->items[i], fetch_value(t, phis->items[i], false));
    lower_block(&t->lowering, &region->body);
    for (uint32_t i = 0; i < phis->count; i++) {
        Value next = ir_at(t->kernel, phis->items[i])->operands[PHI_NEXT];
        store_aligned(e, value_word(&t->lowering, next), home_of(t, phis->items[i]));
    }

    ll_until(e, round, count);
    ll_rejoin(e, &detour);
}

static void prepare_grid(GpuStep *step, const GpuSegment *segment) {
    GpuThread *t = &step->t;
    Emitter *e = t->e;
    const GridPlan *grid = segment->grid;
    const Instr *loop = ir_at(t->kernel, grid->loop);

    Detour detour = enter_segment(t, segment);
    Ref count = ll_wide(e, value_word(&t->lowering, loop->operands[LOOP_COUNT]));
    for (uint32_t i = 0; i < loop->region->phis.count; i++) {
        Value phi = loop->region->phis.items[i];
        store_aligned(e, value_word(&t->lowering, ir_at(t->kernel, phi)->operands[PHI_FIRST]), home_of(t, phi));
    }

    if (grid->history.depth) {
        Ref ahead = ll_least(e, count, ll_size(e, grid->history.depth));
        run_rounds(t, loop->region, ahead);
        count = ll_binary(e, LLVMSub, count, ahead);
    }
    ll_rejoin(e, &detour);
    count = ll_phi(e, count, detour.last, ll_size(e, 0), detour.before);

    publish(t, grid->count_at, count);
    if (grid->scans) check_room(t, grid, count);
    if (grid->scans) publish(t, grid->ticket_at, ll_word(e, 0));

    for (uint32_t s = 0; s < t->kernel->streams.count; s++) {
        publish(t, grid->positions_at + s * sizeof(uint64_t), position_of(step, s));
        if (is_scanned(grid->addressing[s])) publish(t, grid->totals_at + s * sizeof(uint64_t), ll_size(e, 0));
    }
}

static void follow_grid(GpuStep *step, const GpuSegment *segment) {
    GpuThread *t = &step->t;
    Emitter *e = t->e;
    const GridPlan *grid = segment->grid;
    if (!t->joined) thread_return_if_aborted(t);
    Ref count = frame_long(t, grid->count_at);

    for (uint32_t s = 0; s < t->kernel->streams.count; s++) {
        Ref passed = is_scanned(grid->addressing[s])
                         ? frame_long(t, grid->totals_at + s * sizeof(uint64_t))
                         : ll_by(e, LLVMMul, count, (int64_t)grid->rounds->streams[s].rows * t->lanes);
        Ref end = ll_binary(e, LLVMAdd, frame_long(t, grid->positions_at + s * sizeof(uint64_t)), passed);
        store_aligned(e, stream_is_read(t->kernel, s) ? ll_least(e, end, port_length(t, s)) : end, step->positions[s]);
    }

    const Region *region = ir_at(t->kernel, grid->loop)->region;
    Detour detour = enter_segment(t, segment);

    Ref rounds = value_word(&t->lowering, ir_at(t->kernel, grid->loop)->operands[LOOP_COUNT]);
    Row *last = ARENA_ARRAY(&e->arena, Row, region->phis.count);
    for (uint32_t i = 0; i < region->phis.count; i++) {
        const Carry *carry = &grid->rounds->carries[i];
        Value phi = region->phis.items[i];
        last[i] = row_of(&t->lowering, carry->kind == CARRY_INDUCTION ? induction_at(t, phi, carry, rounds)
                                                                      : fetch_value(t, phi, false));
    }

    lower_exits(&t->lowering, region, last);
    leave_segment(t, segment, &detour);
}

static void start_step(GpuStep *step, Emitter *e, const GpuPlan *plan, const JoinedEntry *joined, uint32_t number) {
    const Function *kernel = plan->kernel;
    if (joined)
        step->first_row = ll_when(e, ll_compare(e, LLVMIntULT, thread_special(e, "tid.x"), ll_word(e, kernel->lanes)));

    thread_start(&step->t, e, plan, joined, "step", number, kernel->lanes, lower_in_step);
    for (uint32_t s = 0; s < kernel->streams.count; s++) {
        step->positions[s] = ll_local(e, ll_int(e, 64));
        store_aligned(e, ll_size(e, 0), step->positions[s]);
    }
}

static void end_step(GpuStep *step, bool is_last) {
    Emitter *e = step->t.e;
    if (step->t.joined) ll_rejoin(e, &step->first_row);

    if (step->t.joined && !is_last)
        thread_barrier(e);
    else
        LLVMBuildRetVoid(e->builder);
}

void steps_emit(Emitter *e, const GpuPlan *plan, const JoinedEntry *joined) {
    const Function *kernel = plan->kernel;
    GpuStep step = {.positions = ARENA_ARRAY(&e->arena, Ref, kernel->streams.count),
                    .records = ARENA_ARRAY(&e->arena, Ref, kernel->instrs.count),
                    .got = ARENA_ARRAY(&e->arena, Ref, kernel->instrs.count)};

    start_step(&step, e, plan, joined, 0);
    for (uint32_t a = 0; a < kernel->arrays.count; a++)
        if (plan->arrays[a] && kernel->arrays.items[a].start != ARRAY_UNSET) fill_array(&step.t, a, false);

    for (uint32_t i = 0; i < plan->segments.count; i++) {
        const GpuSegment *segment = &plan->segments.items[i];
        if (!segment->grid) {
            lower_segment(&step.t, segment);
            continue;
        }

        prepare_grid(&step, segment);
        end_step(&step, false);
        grid_emit(e, plan, joined, segment);
        start_step(&step, e, plan, joined, segment->grid->number + 1);
        follow_grid(&step, segment);
    }

    for (uint32_t s = 0; s < kernel->streams.count; s++)
        report(&step.t, gpu_port_at(s) + offsetof(GpuPort, end), position_of(&step, s));
    end_step(&step, true);
}
