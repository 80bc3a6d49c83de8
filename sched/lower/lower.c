/* Copies a kernel, replacing what a cluster cannot do in one operation.
 *
 * Each stream has variables, such as its position or the rows read ahead, which this file carries through `if`s and
 * loops by merges and phis. It carries all of them, and leaves dead code removal to drop those that nothing needs.
 */
#include <assert.h>

#include "ir/machine/topology.h"
#include "sched/lower/lowering.h"

static void lower_block(ClusterLowering *lowering, const Block *block);

Value lowered(ClusterLowering *lowering, Value value) {
    if (value == NO_VALUE) return NO_VALUE;
    const Instr *instr = ir_at(lowering->kernel, value);
    return instr_is_leaf(instr) ? build_instr(&lowering->builder, *instr) : lowering->lowered[value];
}

Value emit_const(ClusterLowering *lowering, Word word) { return build_const(&lowering->builder, word); }

Value emit_uint(ClusterLowering *lowering, Op op, Value a, Value b) {
    return build_binary(&lowering->builder, op, WORD_UINT, a, b);
}

Value emit_comm(ClusterLowering *lowering, Value value, Value lane) {
    return build_instr(&lowering->builder, (Instr){.kind = INSTR_COMM, OPERANDS(value, lane)});
}

Value emit_rows_of(ClusterLowering *lowering, Value records) {
    uint32_t lanes = lowering->kernel->lanes;
    Value rounded = emit_uint(lowering, OP_ADD, records, emit_const(lowering, lanes - 1));
    return emit_uint(lowering, OP_SHR, rounded, emit_const(lowering, (Word)__builtin_ctz(lanes)));
}

Value emit_micro(ClusterLowering *lowering, MicroKind kind, uint32_t index, Value a, Value b) {
    Instr instr = {.kind = INSTR_MICRO, .micro = kind, .index = index, OPERANDS(a, b)};
    instr.operand_count = (a != NO_VALUE) + (b != NO_VALUE);
    return build_instr(&lowering->builder, instr);
}

static Value copy_instr(ClusterLowering *lowering, const Instr *instr) {
    Value operands[MAX_OPERANDS] = {NO_VALUE};
    for (uint32_t k = 0; k < instr->operand_count; k++) operands[k] = lowered(lowering, instr->operands[k]);
    if (instr->kind == INSTR_ARITH && instr->op == OP_SELECT) operands[0] = stream_choice(lowering, instr);
    Instr copy = *instr;
    copy.operands = operands;
    return build_instr(&lowering->builder, copy);
}

/* Records what stands for a value of the kernel, and passes its name on for reports. */
static void define(ClusterLowering *lowering, Value value, Value made) {
    lowering->lowered[value] = made;
    Instr *instr = build_at(&lowering->builder, made);
    if (made && !instr->name && !instr_is_leaf(instr)) instr->name = ir_at(lowering->kernel, value)->name;
}

/* Every stream's variables, one after the other. */
static Block save_state(const ClusterLowering *lowering) {
    Block saved = {0};
    for (uint32_t s = 0; s < lowering->stream_count; s++)
        for (uint32_t i = 0; i < lowering->streams[s].state.count; i++)
            LIST_PUSH(lowering->scratch, saved, lowering->streams[s].state.items[i]);
    return saved;
}

static void restore_state(const ClusterLowering *lowering, const Block *saved) {
    for (uint32_t s = 0, at = 0; s < lowering->stream_count; s++)
        for (uint32_t i = 0; i < lowering->streams[s].state.count; i++)
            lowering->streams[s].state.items[i] = saved->items[at++];
}

static void lower_if(ClusterLowering *lowering, const Instr *instr) {
    Builder *builder = &lowering->builder;
    const Region *region = instr->region;
    Block before = save_state(lowering);

    Value branch = build_if(builder, lower_condition(lowering, instr->operands[0]));
    lower_block(lowering, &region->body);
    Block after_body = save_state(lowering);

    restore_state(lowering, &before);
    build_else(builder, branch);
    lower_block(lowering, &region->otherwise);
    build_end(builder);
    builder->place = instr->place;

    Block merged = save_state(lowering);
    for (uint32_t i = 0; i < merged.count; i++)
        merged.items[i] = build_merge(builder, branch, after_body.items[i], merged.items[i]);
    restore_state(lowering, &merged);

    for (uint32_t i = 0; i < region->results.count; i++) {
        const Value *arms = ir_at(lowering->kernel, region->results.items[i])->operands;
        define(lowering, region->results.items[i],
               build_merge(builder, branch, lowered(lowering, arms[0]), lowered(lowering, arms[1])));
    }
}

typedef struct {
    const Function *kernel;
    uint32_t stream, moves;
} MoveCount;

static void count_move(void *context, Value value) {
    MoveCount *count = context;
    const Instr *instr = ir_at(count->kernel, value);
    count->moves += moves_stream(instr) && instr->index == count->stream;
}

static uint32_t count_moves(const Function *kernel, const Block *block, uint32_t stream) {
    MoveCount count = {kernel, stream, 0};
    ir_walk(kernel, block, count_move, &count);
    return count.moves;
}

/* Values are made in order, so one from before the loop has a lower number. */
static bool is_invariant(ClusterLowering *lowering, Value value, Value loop) {
    return instr_is_leaf(ir_at(lowering->kernel, value)) || lowered(lowering, value) < loop;
}

/* The records that each round of a counted loop moves, or NO_VALUE if that varies. */
static Value records_each_round(ClusterLowering *lowering, const Instr *instr, Value loop,
                                const LoweredStream *stream) {
    const Block *body = &instr->region->body;
    if (instr->operands[LOOP_AGAIN] || stream->mode != ACCESS_ROWS) return NO_VALUE;

    Value records = emit_const(lowering, 0);
    uint32_t moves = 0;
    for (uint32_t i = 0; i < body->count; i++) {
        const Instr *move = ir_at(lowering->kernel, body->items[i]);
        if (!moves_stream(move) || move->index != stream->source) continue;
        Value mask = move->operands[0];
        if (!lowering->facts[mask].uniform || !is_invariant(lowering, mask, loop)) return NO_VALUE;
        records = emit_uint(lowering, OP_ADD, records, stream_row_records(lowering, lowered(lowering, mask)));
        moves++;
    }

    return moves == count_moves(lowering->kernel, body, stream->source) ? records : NO_VALUE;
}

/* Gives the variables of a stream that moves in the loop a phi each. */
static Block carry_state(ClusterLowering *lowering, const Instr *instr, Value loop, LoweredStream *stream) {
    Block phis = {0};
    if (!count_moves(lowering->kernel, &instr->region->body, stream->source)) return phis;

    for (uint32_t i = 0; i < stream->state.count; i++) {
        stream->state.items[i] = build_phi(&lowering->builder, loop, stream->state.items[i]);
        build_at(&lowering->builder, stream->state.items[i])->name =
            lowering->kernel->streams.items[stream->source].name;
        LIST_PUSH(lowering->scratch, phis, stream->state.items[i]);
    }
    return phis;
}

/* Closes the phis of a stream's variables. If every round moves the same number of records, the total is a product,
 * and the loop needs no counter for it. */
static void leave_loop(ClusterLowering *lowering, const Instr *instr, Value loop, LoweredStream *stream,
                       const Block *phis) {
    Builder *builder = &lowering->builder;
    for (uint32_t i = 0; i < phis->count; i++) {
        build_phi_next(builder, phis->items[i], stream->state.items[i]);
        stream->state.items[i] = build_exit(builder, loop, phis->items[i]);
    }

    Value each = phis->count ? records_each_round(lowering, instr, loop, stream) : NO_VALUE;
    if (!each) return;

    Value before = build_at(builder, phis->items[STATE_PASSED])->operands[PHI_FIRST];
    Value moved = emit_uint(lowering, OP_MUL, lowered(lowering, instr->operands[LOOP_COUNT]), each);
    stream->state.items[STATE_PASSED] = emit_uint(lowering, OP_ADD, before, moved);
}

static void lower_loop(ClusterLowering *lowering, const Instr *instr) {
    Builder *builder = &lowering->builder;
    const Function *kernel = lowering->kernel;
    const Region *region = instr->region;
    Value loop = build_loop(builder, lowered(lowering, instr->operands[LOOP_COUNT]), region->role, region->unroll);
    for (uint32_t i = 0; i < region->phis.count; i++) {
        const Instr *phi = ir_at(kernel, region->phis.items[i]);
        define(lowering, region->phis.items[i], build_phi(builder, loop, lowered(lowering, phi->operands[PHI_FIRST])));
    }

    Block *carried = ARENA_ARRAY(lowering->scratch, Block, lowering->stream_count);
    for (uint32_t s = 0; s < lowering->stream_count; s++)
        carried[s] = carry_state(lowering, instr, loop, &lowering->streams[s]);

    lowering->loop_depth++;
    lower_block(lowering, &region->body);
    lowering->loop_depth--;
    builder->place = instr->place;
    if (instr->operands[LOOP_AGAIN]) build_again(builder, loop, lower_condition(lowering, instr->operands[LOOP_AGAIN]));
    build_end(builder);

    for (uint32_t i = 0; i < region->phis.count; i++) {
        Value phi = region->phis.items[i];
        build_phi_next(builder, lowered(lowering, phi), lowered(lowering, ir_at(kernel, phi)->operands[PHI_NEXT]));
    }

    for (uint32_t i = 0; i < region->results.count; i++) {
        Value exit = region->results.items[i];
        define(lowering, exit, build_exit(builder, loop, lowered(lowering, ir_at(kernel, exit)->operands[0])));
    }

    for (uint32_t s = 0; s < lowering->stream_count; s++)
        leave_loop(lowering, instr, loop, &lowering->streams[s], &carried[s]);
}

static Value lower_peek(ClusterLowering *lowering, Value value) {
    const Instr *instr = ir_at(lowering->kernel, value);
    PeekRoute route = lowering->reach->peeks[value];
    if (!route.is_near) return table_peek(lowering, instr);
    return window_peek(lowering, &lowering->streams[route.stream], route.distance, instr->word);
}

static Value lower_instr(ClusterLowering *lowering, Value value) {
    const Instr *instr = ir_at(lowering->kernel, value);
    LoweredStream *stream = touches_stream(instr) ? &lowering->streams[instr->index] : NULL;
    switch (instr->kind) {
    case INSTR_ARITH:
    case INSTR_MICRO: /* a custom operation */
    case INSTR_COMM:
    case INSTR_STORE: return copy_instr(lowering, instr);
    case INSTR_LOAD:
        return lowering->reach->sharers[instr->index] > 1 ? spread_load(lowering, instr) : copy_instr(lowering, instr);
    case INSTR_ANY:
    case INSTR_COUNT:
    case INSTR_REDUCE:
    case INSTR_SCAN: return lower_across_lanes(lowering, instr);
    case INSTR_CLEAR: lower_clear(lowering, instr->index); break;
    case INSTR_LEFT: return stream_left(lowering, stream);
    case INSTR_READY: return stream_ready(lowering, stream, instr->operands[0]);
    case INSTR_PEEK:
    case INSTR_PEEK_AT: return lower_peek(lowering, value);
    case INSTR_LENGTH: return lowering->streams[instr->index].table.length;
    case INSTR_LOOKUP: return table_lookup(lowering, instr);
    case INSTR_TAKE:
        lowering->fields[value] = ARENA_ARRAY(lowering->scratch, Value, stream->words);
        stream_take(lowering, stream, instr->operands[0], lowering->fields[value]);
        break;
    case INSTR_FIELD: return lowering->fields[instr->operands[0]][instr->word];
    case INSTR_PUT:
        if (stream->has_port) stream_put(lowering, stream, instr);
        break;
    case INSTR_RESULT:
        if (lowering->reach->choice.access == TABLES_INDICES_ONLY) break;
        emit_micro(lowering, MICRO_SET_RESULT, instr->index, lowered(lowering, instr->operands[0]), NO_VALUE);
        break;
    case INSTR_IF: lower_if(lowering, instr); break;
    case INSTR_LOOP: lower_loop(lowering, instr); break;
    case INSTR_PRINT: break;
    case INSTR_CONST:
    case INSTR_ARGUMENT:
    case INSTR_CID:
    case INSTR_MERGE:
    case INSTR_PHI:
    case INSTR_EXIT:
    case INSTR_FETCH:
    case INSTR_POKE:
    case INSTR_HOST: assert(!"not in a block of a kernel");
    }
    return NO_VALUE;
}

static bool is_in_span(const LoweredStream *stream, const AccessSpan *span) {
    return stream->has_port && stream->source == span->stream;
}

static void lower_block(ClusterLowering *lowering, const Block *block) {
    const AccessSpans *spans = &lowering->spans;
    for (uint32_t i = 0; i < block->count; i++) {
        Value value = block->items[i];
        lowering->builder.place = ir_at(lowering->kernel, value)->place;

        for (const AccessSpan *span = spans->items; span < spans->items + spans->count; span++)
            for (uint32_t s = 0; span->first == value && s < lowering->stream_count; s++)
                if (is_in_span(&lowering->streams[s], span))
                    stream_begin_span(lowering, &lowering->streams[s], span->mode);

        define(lowering, value, lower_instr(lowering, value));

        for (const AccessSpan *span = spans->items; span < spans->items + spans->count; span++)
            for (uint32_t s = 0; span->last == value && s < lowering->stream_count; s++)
                if (is_in_span(&lowering->streams[s], span)) stream_end_span(lowering, &lowering->streams[s]);
    }
}

/* The lowered kernel has a stream for each port. */
static void declare_ports(ClusterLowering *lowering) {
    Function *function = lowering->builder.function;
    function->signature = lowering->reach->signature;
    function->streams.count = 0;

    for (uint32_t k = 0; k < function->signature.stream_count; k++) {
        const Param *param = signature_stream(&function->signature, k);
        build_stream(&lowering->builder, stream_of_type(param->name, param->type));
    }
}

static void open_streams(ClusterLowering *lowering) {
    const Function *kernel = lowering->kernel;
    const KernelReach *reach = lowering->reach;
    uint32_t own = kernel->streams.count;
    lowering->stream_count = own + reach->copies.count;
    lowering->streams = ARENA_ARRAY(lowering->scratch, LoweredStream, lowering->stream_count);

    for (uint32_t s = 0; s < lowering->stream_count; s++) {
        uint32_t source = s < own ? s : reach->copies.items[s - own].source;
        lowering->streams[s] = (LoweredStream){.source = source,
                                               .port = (uint32_t)reach->port_of[s],
                                               .words = kernel->streams.items[source].words,
                                               .has_port = reach->port_of[s] != NO_PORT,
                                               .is_input = !signature_writes(&kernel->signature, source),
                                               .looks_back = reach->looks_back[source]};
        stream_add_variables(lowering, &lowering->streams[s], STATE_COMMON);
    }

    tables_open(lowering);
    for (uint32_t s = 0; s < lowering->stream_count; s++) {
        if (s >= own) shift_open(lowering, &lowering->streams[s], &reach->copies.items[s - own].shift);
        window_open(lowering, &lowering->streams[s]);
    }
}

ClusterUnits cluster_units(const Machine *machine) {
    ClusterUnits units = {0};
    for (uint32_t i = 0; i < machine->files.count; i++) units.registers += machine->files.items[i].registers;

    const IndexList *having = machine->topology->units;
    for (uint32_t chosen = 0; chosen < CLASS_COUNT; chosen++) {
        ClassUnits *found = &units.of[chosen];
        FOR_EACH(unit, having[chosen]) {
            Timing timing = machine->units.items[unit].timing[chosen];
            found->latency = found->units ? MIN(found->latency, timing.latency) : timing.latency;
            found->interval = found->units ? MIN(found->interval, timing.interval) : timing.interval;
            found->units++;
        }

        for (uint32_t other = 0; other < CLASS_COUNT; other++) {
            bool is_confined = having[other].count > 0;
            FOR_EACH(unit, having[other]) is_confined &= machine->units.items[unit].timing[chosen].latency > 0;
            if (is_confined) found->confined |= class_set_of(other);
        }
    }
    return units;
}

const Function *arithmetic_for_cluster(Arena *arena, const Function *kernel, const Machine *machine) {
    uint32_t fused = (machine_has_class(machine, CLASS_FMA) ? TAKES_FLOAT : 0) |
                     (machine_has_class(machine, CLASS_FMA64) ? TAKES_DOUBLE : 0);
    kernel = passes_expand_fma(arena, kernel, fused);
    return machine_is_wide(machine) ? kernel : passes_emulate(arena, kernel);
}

Function *lower_for_cluster(Arena *arena, const Function *kernel, const KernelReach *reach, const Machine *machine) {
    Arena scratch = {0};
    ClusterLowering lowering = {.scratch = &scratch,
                                .kernel = kernel,
                                .reach = reach,
                                .machine = machine,
                                .facts = facts_of(&scratch, kernel),
                                .lowered = ARENA_ARRAY(&scratch, Value, kernel->instrs.count),
                                .fields = ARENA_ARRAY(&scratch, Value *, kernel->instrs.count)};
    lowering.spans = find_access_spans(&scratch, kernel, lowering.facts, reach->looks_back);

    build_start_like(&lowering.builder, arena, kernel);
    declare_ports(&lowering);
    lower_array_starts(&lowering);
    open_streams(&lowering);
    lower_block(&lowering, &kernel->body);

    arena_free(&scratch);
    ClusterUnits units = cluster_units(machine);
    return passes_choose_operations(arena, lowering.builder.function, &units, machine_lacking(machine));
}
