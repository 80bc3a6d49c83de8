/* Identities of operations across lanes, on streams and on arrays.
 *
 * Two of them rest on the fact that an input only gets shorter. The lanes that are ready now are among those that
 * were ready before. So `ready(ready(m))` is `ready(m)`, and `take(ready(m))` is `take(m)`.
 */
#include "ir/passes/emitter.h"

enum { CONJUNCT_DEPTH = 3 };

static Value emit_not_empty(IrEmitter *out, Value left) { return emitter_with_const(out, OP_NE, WORD_INT, left, 0); }

/* Takes the uniform conjuncts out of a mask, and joins them to `uniform`. */
static Value without_uniform(IrEmitter *out, Value mask, Value *uniform, uint32_t depth) {
    if (emitter_fact(out, mask).uniform) {
        *uniform = emitter_and(out, *uniform, mask);
        return emitter_const(out, 1);
    }

    const Instr *both = match_op(out->function, mask, OP_AND);
    if (!both || depth == 0) return mask;
    if (!fact_is_mask(emitter_fact(out, both->operands[0])) || !fact_is_mask(emitter_fact(out, both->operands[1])))
        return mask;

    Value a = without_uniform(out, both->operands[0], uniform, depth - 1);
    Value b = without_uniform(out, both->operands[1], uniform, depth - 1);
    return a == both->operands[0] && b == both->operands[1] ? mask : emitter_and(out, a, b);
}

static Value fold_any(IrEmitter *out, Value mask) {
    if (emitter_fact(out, mask).uniform) return mask;

    /* Some lane is ready exactly if some lane asks and the stream is not empty. */
    Value left = out->notes.items[mask].left;
    if (left) return emitter_and(out, emitter_any(out, operand_of(out->function, mask, 0)), emit_not_empty(out, left));

    Value uniform = emitter_const(out, 1);
    Value rest = without_uniform(out, mask, &uniform, CONJUNCT_DEPTH);
    return rest == mask ? NO_VALUE : emitter_and(out, uniform, emitter_any(out, rest));
}

static Value fold_count(IrEmitter *out, Value mask) {
    Word lanes = out->function->lanes;
    if (emitter_fact(out, mask).uniform) return emitter_with_const(out, OP_MUL, WORD_INT, mask, lanes);
    Value left = out->notes.items[mask].left;
    bool of_all = left && ir_is_constant(out->function, operand_of(out->function, mask, 0), 1);
    return of_all ? emitter_with_const(out, OP_MIN, WORD_UINT, left, lanes) : NO_VALUE;
}

static Value fold_reduce(IrEmitter *out, const Instr *instr) {
    Value x = instr->operands[0];
    Fact fact = emitter_fact(out, x);
    if (out->function->lanes == 1 || (fact.uniform && instr->op != OP_ADD)) return x;
    if (instr->op != OP_ADD || instr->type == WORD_FLOAT || !fact_is_mask(fact)) return NO_VALUE;
    return emitter_instr(out, (Instr){.kind = INSTR_COUNT, OPERANDS(x)});
}

static Value fold_scan(IrEmitter *out, Value x) {
    if (!emitter_fact(out, x).uniform) return NO_VALUE;
    WordType type = ir_at(out->function, x)->is_wide ? WORD_INT64 : WORD_INT;
    if (out->function->lanes == 1) return emitter_bits(out, type, 0);

    Value lane = emitter_instr(out, (Instr){.kind = INSTR_CID});
    if (type == WORD_INT64) lane = emitter_arith(out, OP_EXTEND, WORD_UINT, lane, NO_VALUE, NO_VALUE);
    return emitter_binary(out, OP_MUL, type, x, lane);
}

static Value fold_comm(const IrEmitter *out, Value x, Value lane) {
    return emitter_fact(out, x).uniform || is_kind(out->function, lane, INSTR_CID) ? x : NO_VALUE;
}

static Value fold_load(IrEmitter *out, const Instr *instr) {
    Value store = emitter_last_store(out, instr->index, instr->operands[0]);
    return store ? operand_of(out->function, store, 1) : NO_VALUE;
}

static void drop_earlier_ready(const IrEmitter *out, Instr *instr) {
    const Instr *mask = ir_at(out->function, instr->operands[0]);
    if (mask->kind == INSTR_READY && mask->index == instr->index) instr->operands[0] = mask->operands[0];
}

static Value fold_ready(IrEmitter *out, Instr *instr) {
    drop_earlier_ready(out, instr);
    if (out->function->lanes > 1) return NO_VALUE;
    return emitter_and(out, instr->operands[0], emit_not_empty(out, emitter_left(out, instr->index)));
}

/* A distance that has turned out to be near and fixed gets the form that every target does best. */
static Value fold_peek_at(IrEmitter *out, const Instr *instr) {
    Instr peek = {.kind = INSTR_PEEK, .index = instr->index, .word = instr->word, .place = instr->place};
    bool is_near = ir_constant(out->function, instr->operands[0], &peek.distance) && peek.distance <= FARTHEST_PEEK;
    return is_near ? emitter_instr(out, peek) : NO_VALUE;
}

static void fold_lookup_offset(IrEmitter *out, Instr *instr) {
    Word offset = 0;
    if (!ir_constant(out->function, instr->operands[1], &offset)) return;

    instr->word = lookup_word(instr, out->function->streams.items[instr->index].words, offset);
    instr->operands[1] = emitter_const(out, 0);
}

/* An access that no lane makes is dropped, and its mask of zero stands for it. */
static Value fold_access(const IrEmitter *out, Value mask) {
    return ir_is_constant(out->function, mask, 0) ? mask : NO_VALUE;
}

Value fold_other(IrEmitter *out, Instr *instr) {
    const Value *operands = instr->operands;
    InstrKind kind = instr->kind;
    if (kind == INSTR_ANY) return fold_any(out, operands[0]);
    if (kind == INSTR_COUNT) return fold_count(out, operands[0]);
    if (kind == INSTR_REDUCE) return fold_reduce(out, instr);
    if (kind == INSTR_SCAN) return fold_scan(out, operands[0]);
    if (kind == INSTR_COMM) return fold_comm(out, operands[0], operands[1]);
    if (kind == INSTR_LOAD) return fold_load(out, instr);
    if (kind == INSTR_STORE) return fold_access(out, operands[2]);
    if (kind == INSTR_PEEK_AT) return fold_peek_at(out, instr);
    if (kind == INSTR_LOOKUP) fold_lookup_offset(out, instr);
    if (kind == INSTR_READY) return fold_ready(out, instr);
    if (kind == INSTR_TAKE) drop_earlier_ready(out, instr);
    if (kind == INSTR_TAKE || kind == INSTR_PUT || kind == INSTR_POKE) return fold_access(out, operands[0]);
    if (kind == INSTR_FIELD && is_kind(out->function, operands[0], INSTR_CONST)) return emitter_const(out, 0);
    return NO_VALUE;
}
