/* Scopes, value numbering, hoisting and assumptions. The rules of folding are in the fold_*.c files.
 *
 * A read of an array or stream is numbered together with the time of the last write to it, so it is shared, and
 * hoisted, only where no write comes between.
 */
#include "ir/passes/emitter.h"

#include <assert.h>

enum { REFINE_DEPTH = 4 };

static uint32_t current(const IrEmitter *out) { return out->open.items[out->open.count - 1]; }

static EmitterScope *scope_of(const IrEmitter *out, Value value) {
    return &out->scopes.items[out->notes.items[value].scope];
}

static void open_scope(IrEmitter *out, bool is_loop) {
    EmitterScope scope = {out->builder.block, out->open.count, ++out->clock, 0, is_loop, true};
    if (out->open.count) scope.assumed_depth = out->scopes.items[current(out)].assumed_depth;
    LIST_PUSH(out->scratch, out->open, out->scopes.count);
    LIST_PUSH(out->scratch, out->scopes, scope);
}

static void close_scope(IrEmitter *out) {
    out->scopes.items[current(out)].is_open = false;
    out->open.count--;
}

/* Gives a value its entries in the side tables, if the builder has only just made it. */
static Value record(IrEmitter *out, Value value, uint32_t scope) {
    if (value < out->notes.count) return value;
    assert(value == out->notes.count);

    Fact fact = fact_of_instr(out->function, ir_at(out->function, value), out->facts.items);
    LIST_PUSH(out->scratch, out->facts, fact);
    LIST_PUSH(out->scratch, out->notes, (ValueNote){.scope = scope});
    return value;
}

void emitter_init(IrEmitter *out, Arena *arena, Arena *scratch, const Function *model) {
    *out = (IrEmitter){.scratch = scratch, .folds = true};
    build_start_like(&out->builder, arena, model);
    out->function = out->builder.function;
    out->states = ARENA_ARRAY(scratch, WriteState, out->function->arrays.count + out->function->streams.count + 1);

    open_scope(out, false);
    LIST_PUSH(scratch, out->facts, (Fact){false, 0, UINT32_MAX});
    LIST_PUSH(scratch, out->notes, (ValueNote){0});
}

void emitter_learn(IrEmitter *out, Value value, Fact fact) {
    Fact *known = &out->facts.items[value];
    if (fact.low > known->high || fact.high < known->low) return; /* only in code that never runs */
    *known = (Fact){known->uniform || fact.uniform, MAX(known->low, fact.low), MIN(known->high, fact.high)};
}

static WriteState *stream_state(const IrEmitter *out, uint32_t stream) {
    return &out->states[out->function->arrays.count + stream];
}

/* What an instruction reads or writes, if that is one array or stream. The caller's memory counts as a last stream. */
static WriteState *state_of(const IrEmitter *out, const Instr *instr) {
    InstrKind kind = instr->kind;
    if (instr->region || instr_effect(instr) == EFFECT_NONE || kind == INSTR_RESULT || kind == INSTR_PRINT) return NULL;
    if (kind == INSTR_LOAD || kind == INSTR_STORE || kind == INSTR_CLEAR) return &out->states[instr->index];
    if (instr_has_address(instr)) return stream_state(out, out->function->streams.count);
    if (kind == INSTR_HOST) return instr->slot_count ? stream_state(out, instr->slots[0]) : NULL;
    if (kind == INSTR_MICRO && micro_field(instr->micro) != FIELD_STREAM) return NULL;
    return stream_state(out, instr->index);
}

void emitter_announce(IrEmitter *out, const Instr *write) {
    WriteState *state = state_of(out, write);
    if (!state || (write->kind == INSTR_HOST && write->host == HOST_GET)) return;

    *state = (WriteState){.version = ++out->clock};
    if (write->kind != INSTR_HOST || write->host != HOST_CALL) return;
    for (uint32_t k = 1; k < write->slot_count; k++) *stream_state(out, write->slots[k]) = *state;
}

Value emitter_last_store(const IrEmitter *out, uint32_t array, Value address) {
    Value write = out->states[array].last_write;
    if (!is_kind(out->function, write, INSTR_STORE) || !scope_of(out, write)->is_open) return NO_VALUE;
    const Value *operands = ir_at(out->function, write)->operands;
    return operands[0] == address && ir_is_constant(out->function, operands[2], 1) ? write : NO_VALUE;
}

static uint64_t hash_of(const Instr *instr, uint32_t version) {
    uint32_t variant =
        (uint32_t)instr->kind << 24 ^ (uint32_t)instr->op << 16 ^ (uint32_t)instr->type << 8 ^ instr->micro;
    const uint32_t parts[] = {variant, instr->index, instr->word, instr->distance, version};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) hash = hash_mix(hash, parts[i]);
    for (uint32_t k = 0; k < instr->operand_count; k++) hash = hash_mix(hash, instr->operands[k]);
    return instr->slot_count ? hash_mix(hash, instr->slots[0]) : hash;
}

static bool same_instr(const Instr *a, const Instr *b) {
    return a->kind == b->kind && a->op == b->op && a->type == b->type && a->micro == b->micro && a->index == b->index &&
           a->word == b->word && a->distance == b->distance && a->operand_count == b->operand_count &&
           (!a->operand_count || memcmp(a->operands, b->operands, a->operand_count * sizeof(Value)) == 0) &&
           (!a->slot_count || a->slots[0] == b->slots[0]);
}

/* Where to hoist the instruction: to just outside the outermost loop that changes neither its operands nor the state
 * that it reads. If there is no such loop, it stays in the current scope. */
static uint32_t hoisted_scope(const IrEmitter *out, const Instr *instr, uint32_t version) {
    if (instr->kind == INSTR_HOST || instr->kind == INSTR_FETCH) return current(out);

    uint32_t depth = 0;
    for (uint32_t k = 0; k < instr->operand_count; k++) depth = MAX(depth, scope_of(out, instr->operands[k])->depth);

    for (depth++; depth < out->open.count; depth++) {
        const EmitterScope *scope = &out->scopes.items[out->open.items[depth]];
        if (scope->is_loop && scope->opened_at > version) return out->open.items[depth - 1];
    }
    return current(out);
}

static Value place(IrEmitter *out, Instr instr, uint32_t scope) {
    Block *here = out->builder.block;
    Block *block = out->scopes.items[scope].block;
    out->builder.block = block;
    Value value = record(out, build_instr(&out->builder, instr), scope);
    out->builder.block = here;

    /* The loop that is being built must stay last in its block, so a hoisted instruction goes before it. */
    if (block != here) {
        block->items[block->count - 1] = block->items[block->count - 2];
        block->items[block->count - 2] = value;
    }
    return value;
}

static Value emit_write(IrEmitter *out, Instr instr) {
    Value value = place(out, instr, current(out));
    emitter_announce(out, &instr);
    if (instr.kind == INSTR_STORE) state_of(out, &instr)->last_write = value;
    return value;
}

Value emitter_unfolded(IrEmitter *out, Instr instr) {
    if (instr_is_leaf(&instr)) return record(out, build_instr(&out->builder, instr), 0);
    if (instr_effect(&instr) == EFFECT_WRITES) return emit_write(out, instr);

    const WriteState *state = state_of(out, &instr);
    uint32_t version = state ? state->version : 0;
    HashSearch search = hash_search(out->scratch, &out->numbered, hash_of(&instr, version));
    Value value = hash_next(&search);
    while (value && (out->notes.items[value].version != version || !same_instr(ir_at(out->function, value), &instr)))
        value = hash_next(&search);

    /* A program also changes its caller's memory by host instructions. */
    bool may_be_stale = instr.kind == INSTR_FETCH && out->function->is_program;
    if (value && scope_of(out, value)->is_open && !may_be_stale) return value;

    value = place(out, instr, hoisted_scope(out, &instr, version));
    out->notes.items[value].version = version;
    hash_put(&search, value);
    return value;
}

static Value assumed(const IrEmitter *out, Value value) {
    const ValueNote *note = &out->notes.items[value];
    return note->equal && out->scopes.items[note->equal_scope].is_open ? note->equal : value;
}

/* A constant comes last, and otherwise the older value first. */
static void order_operands(const IrEmitter *out, Instr *instr) {
    Value a = instr->operands[0];
    Value b = instr->operands[1];
    Bits bits = 0;
    if (ir_constant_bits(out->function, b, &bits) || (a < b && !ir_constant_bits(out->function, a, &bits))) return;
    instr->operands[0] = b;
    instr->operands[1] = a;
}

Value emitter_instr(IrEmitter *out, Instr instr) {
    if (!out->folds || instr_is_leaf(&instr)) return emitter_unfolded(out, instr);
    if (instr.kind == INSTR_ARITH && op_commutes(instr.op, instr.type)) order_operands(out, &instr);

    Fact fact = fact_of_instr(out->function, &instr, out->facts.items);
    if (fact_is_constant(fact)) return emitter_const(out, fact.low);

    Value folded = instr.kind == INSTR_ARITH ? fold_arith(out, &instr) : fold_other(out, &instr);
    if (folded) return folded;

    Value left = instr.kind == INSTR_READY ? emitter_left(out, instr.index) : NO_VALUE;
    Value value = emitter_unfolded(out, instr);
    out->notes.items[value].left = left;
    return assumed(out, value);
}

Value emitter_const(IrEmitter *out, Word word) { return record(out, build_const(&out->builder, word), 0); }

Value emitter_bits(IrEmitter *out, WordType type, Bits bits) {
    Value low = emitter_const(out, (Word)bits);
    if (!word_type_is_wide(type)) return low;
    return emitter_binary(out, OP_JOIN, WORD_INT, low, emitter_const(out, (Word)(bits >> 32)));
}

Value emitter_arith(IrEmitter *out, Op op, WordType type, Value a, Value b, Value c) {
    if (op == OP_SELECT && ir_at(out->function, b)->is_wide) type = WORD_INT64;
    return emitter_instr(out, (Instr){.kind = INSTR_ARITH,
                                      .op = op,
                                      .type = op_canonical_type(op, type),
                                      .operands = (Value[]){a, b, c},
                                      .operand_count = op_operand_count(op)});
}

Value emitter_binary(IrEmitter *out, Op op, WordType type, Value a, Value b) {
    return emitter_arith(out, op, type, a, b, NO_VALUE);
}

Value emitter_with_const(IrEmitter *out, Op op, WordType type, Value a, Word b) {
    return emitter_binary(out, op, type, a, emitter_const(out, b));
}

Value emitter_select(IrEmitter *out, Value condition, Value then, Value otherwise) {
    return emitter_arith(out, OP_SELECT, WORD_INT, condition, then, otherwise);
}

Value emitter_and(IrEmitter *out, Value a, Value b) { return emitter_binary(out, OP_AND, WORD_INT, a, b); }

Value emitter_not(IrEmitter *out, Value mask) { return emitter_with_const(out, OP_XOR, WORD_INT, mask, 1); }

Value emitter_any(IrEmitter *out, Value mask) { return emitter_instr(out, (Instr){.kind = INSTR_ANY, OPERANDS(mask)}); }

Value emitter_left(IrEmitter *out, uint32_t stream) {
    return emitter_instr(out, (Instr){.kind = INSTR_LEFT, .index = stream});
}

void emitter_assume_equal(IrEmitter *out, Value value, Value equal) {
    if (value == equal || is_kind(out->function, value, INSTR_CONST) || assumed(out, value) != value) return;
    out->notes.items[value].equal = equal;
    out->notes.items[value].equal_scope = current(out);
    out->scopes.items[current(out)].assumed_depth = out->open.count - 1;
}

/* Assumes that `condition` is non-zero in every lane, or zero in every lane, and what follows for its operands. */
static void assume_everywhere(IrEmitter *out, Value condition, bool holds, uint32_t depth) {
    if (holds && !fact_is_mask(emitter_fact(out, condition))) return;
    emitter_assume_equal(out, condition, emitter_const(out, holds));
    if (depth == 0) return;

    const Instr *instr = ir_at(out->function, condition);
    Value negated = mask_negated(emitter_masks(out), condition);
    if (negated) assume_everywhere(out, negated, !holds, depth - 1);
    if (match_op(out->function, condition, holds ? OP_AND : OP_OR) || (instr->kind == INSTR_ANY && !holds)) {
        for (uint32_t k = 0; k < instr->operand_count; k++)
            assume_everywhere(out, instr->operands[k], holds, depth - 1);
    }
}

void emitter_assume(IrEmitter *out, Value condition, bool holds) {
    if (out->folds && (!holds || emitter_fact(out, condition).uniform))
        assume_everywhere(out, condition, holds, REFINE_DEPTH);
}

static Value refine(IrEmitter *out, Value value, uint32_t depth) {
    if (assumed(out, value) != value) return assumed(out, value);
    const Instr *instr = ir_at(out->function, value);
    if (instr->kind != INSTR_ARITH || depth == 0) return value;
    if (scope_of(out, value)->depth >= out->scopes.items[current(out)].assumed_depth) return value;

    Word word = 0;
    if (instr->op == OP_SELECT && ir_constant(out->function, assumed(out, instr->operands[0]), &word))
        return refine(out, instr->operands[word ? 1 : 2], depth - 1);

    bool is_logic = instr->op == OP_AND || instr->op == OP_OR || instr->op == OP_XOR;
    if (!is_logic || !fact_is_mask(emitter_fact(out, value))) return value;
    Value a = refine(out, instr->operands[0], depth - 1);
    Value b = refine(out, instr->operands[1], depth - 1);
    return a == instr->operands[0] && b == instr->operands[1] ? value : emitter_binary(out, instr->op, WORD_INT, a, b);
}

Value emitter_refine(IrEmitter *out, Value value) { return refine(out, value, REFINE_DEPTH); }

Value emitter_if(IrEmitter *out, Value condition) {
    Value branch = record(out, build_if(&out->builder, condition), current(out));
    open_scope(out, false);
    emitter_assume(out, condition, true);
    return branch;
}

void emitter_else(IrEmitter *out, Value branch) {
    close_scope(out);
    build_else(&out->builder, branch);
    open_scope(out, false);
    emitter_assume(out, operand_of(out->function, branch, 0), false);
}

void emitter_end(IrEmitter *out) {
    close_scope(out);
    build_end(&out->builder);
}

Value emitter_merge(IrEmitter *out, Value branch, Value then, Value otherwise) {
    Value condition = operand_of(out->function, branch, 0);
    /* A merge that is 1 if the condition held and 0 if not is the condition itself. */
    Fact fact = emitter_fact(out, condition);
    if (out->folds && fact.uniform && fact_is_mask(fact) && ir_is_constant(out->function, then, 1) &&
        ir_is_constant(out->function, otherwise, 0))
        return condition;
    return record(out, build_merge(&out->builder, branch, then, otherwise), current(out));
}

Value emitter_loop(IrEmitter *out, Value count, LoopRole role, uint32_t unroll) {
    Value loop = record(out, build_loop(&out->builder, count, role, unroll), current(out));
    open_scope(out, true);
    return loop;
}

Value emitter_phi(IrEmitter *out, Value loop, Value first, Fact fact) {
    LIST_PUSH(out->scratch, out->facts, fact);
    LIST_PUSH(out->scratch, out->notes, (ValueNote){.scope = current(out)});
    Value phi = build_phi(&out->builder, loop, first);
    build_phi_next(&out->builder, phi, NO_VALUE); /* until it is set, the phi must not look invariant */
    return phi;
}

Value emitter_exit(IrEmitter *out, Value loop, Value phi) {
    return record(out, build_exit(&out->builder, loop, phi), current(out));
}

void emitter_discard(IrEmitter *out) { out->builder.block->count--; }
