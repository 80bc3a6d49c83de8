/* Questions about instructions, and the walk over a function. */
#include "ir/ir.h"

#include <assert.h>

static const struct {
    const char *name;
    Effect effect;
} kinds[] = {
#define X(id, text, operands, effect) {text, EFFECT_##effect},
    INSTR_KINDS(X)
#undef X
};

const char *instr_kind_name(InstrKind kind) { return kinds[kind].name; }

const char *host_op_name(HostOp op) {
    static const char *const names[] = {
#define X(id, text, slots, first) text,
        HOST_OPS(X)
#undef X
    };
    return names[op];
}

SlotAccess ir_slot_access(const Module *module, const Instr *instr, uint32_t k) {
    static const SlotAccess of_first[] = {
#define X(id, text, slots, first) SLOT_##first,
        HOST_OPS(X)
#undef X
    };

    if (instr->host == HOST_CALL)
        return signature_writes(&module->functions.items[instr->index]->signature, k) ? SLOT_CHANGED : SLOT_READ;
    return k == 0 ? of_first[instr->host] : SLOT_READ;
}

const char *loop_role_name(LoopRole role) {
    static const char *const names[] = {[ROLE_MAIN] = "main", [ROLE_TAIL] = "tail", [ROLE_SETUP] = "setup"};
    return names[role];
}

bool instr_is_leaf(const Instr *instr) {
    return instr->kind == INSTR_CONST || instr->kind == INSTR_ARGUMENT || instr->kind == INSTR_CID;
}

Effect instr_effect(const Instr *instr) {
    if (instr->kind == INSTR_HOST && instr->host == HOST_LENGTH) return EFFECT_READS;
    if (instr->kind != INSTR_MICRO) return kinds[instr->kind].effect;
    if (instr->micro == MICRO_READ || !micro_has_result(instr->micro)) return EFFECT_WRITES;
    return instr->micro == MICRO_LEFT ? EFFECT_READS : EFFECT_NONE;
}

MicroOp instr_micro_op(const Instr *instr) {
    if (instr->kind == INSTR_CONST) return (MicroOp){.kind = MICRO_IMMEDIATE, .field = instr->word};
    if (instr->kind == INSTR_ARGUMENT) return (MicroOp){.kind = MICRO_ARGUMENT, .field = instr->index};
    if (instr->kind == INSTR_CID) return (MicroOp){.kind = MICRO_CID};
    if (instr->kind == INSTR_COMM) return (MicroOp){.kind = MICRO_COMM};
    if (instr->kind == INSTR_ARITH) return (MicroOp){.kind = MICRO_ARITH, .op = instr->op, .type = instr->type};
    assert(instr->kind == INSTR_MICRO);
    return (MicroOp){.kind = instr->micro, .op = instr->op, .type = instr->type, .field = instr->index};
}

bool instr_has_value(const Instr *instr) {
    if (instr->kind == INSTR_MICRO) return micro_has_result(instr->micro);
    return instr_effect(instr) != EFFECT_WRITES;
}

bool ir_gives_wide(const Function *function, const Instr *instr) {
    InstrKind kind = instr->kind;
    if (kind == INSTR_ARITH || kind == INSTR_REDUCE) return op_gives_wide(instr->op, instr->type);
    if (kind == INSTR_FETCH) return word_type_is_wide(instr->type);
    if (kind == INSTR_MICRO) return micro_gives_wide(instr_micro_op(instr));

    bool passes_on =
        kind == INSTR_COMM || kind == INSTR_SCAN || kind == INSTR_PHI || kind == INSTR_MERGE || kind == INSTR_EXIT;
    return passes_on && instr->operand_count && ir_at(function, instr->operands[0])->is_wide;
}

uint32_t ir_field_count(const Module *module, const Function *function, const Instr *instr) {
    if (instr->kind == INSTR_TAKE) return function->streams.items[instr->index].words;
    if (instr->kind != INSTR_HOST) return 0;
    if (instr->host == HOST_GET) return function->streams.items[instr->slots[0]].words;
    return instr->host == HOST_CALL ? module->functions.items[instr->index]->signature.result_count : 0;
}

bool ir_moves_padding(const Function *program, uint32_t slot) {
    const Signature *signature = &program->signature;
    if (slot >= signature->stream_count || signature_writes(signature, slot)) return false;
    if (!program->streams.items[slot].type->has_padding) return false;

    for (Value value = 1; value < program->instrs.count; value++) {
        const Instr *instr = ir_at(program, value);
        if (instr->kind != INSTR_HOST) continue;

        HostOp op = instr->host;
        bool moves_bytes = op != HOST_CALL && op != HOST_GET && op != HOST_LENGTH && op != HOST_DROP;
        for (uint32_t k = 0; moves_bytes && k < instr->slot_count; k++)
            if (instr->slots[k] == slot) return true;
    }
    return false;
}

bool ir_constant(const Function *function, Value value, Word *word) {
    if (value == NO_VALUE || ir_at(function, value)->kind != INSTR_CONST) return false;
    *word = ir_at(function, value)->word;
    return true;
}

bool ir_is_constant(const Function *function, Value value, Word word) {
    Word held = 0;
    return ir_constant(function, value, &held) && held == word;
}

static const Instr *arith_at(const Function *function, Value value, Op op) {
    const Instr *instr = ir_at(function, value);
    return instr->kind == INSTR_ARITH && instr->op == op ? instr : NULL;
}

bool ir_constant_bits(const Function *function, Value value, Bits *bits) {
    const Instr *join = arith_at(function, value, OP_JOIN);
    Word low = 0;
    Word high = 0;
    if (!ir_constant(function, join ? join->operands[0] : value, &low)) return false;
    if (join && !ir_constant(function, join->operands[1], &high)) return false;

    *bits = (Bits)high << 32 | low;
    return true;
}

bool ir_evaluate(const Function *function, const Instr *arith, Bits *bits) {
    Bits known[MAX_OPERANDS] = {0};
    for (uint32_t k = 0; k < arith->operand_count; k++)
        if (!ir_constant_bits(function, arith->operands[k], &known[k])) return false;

    *bits = op_eval_bits(arith->op, arith->type, known[0], known[1], known[2]);
    return true;
}

Value ir_rejoined(const Function *function, const Instr *arith) {
    if (arith->op == OP_JOIN) {
        const Instr *low = arith_at(function, arith->operands[0], OP_LOW);
        const Instr *high = arith_at(function, arith->operands[1], OP_HIGH);
        return low && high && low->operands[0] == high->operands[0] ? low->operands[0] : NO_VALUE;
    }
    if (arith->op != OP_LOW && arith->op != OP_HIGH) return NO_VALUE;

    const Instr *whole = arith_at(function, arith->operands[0], OP_JOIN);
    if (!whole && arith->op == OP_LOW) whole = arith_at(function, arith->operands[0], OP_EXTEND);
    return whole ? whole->operands[arith->op == OP_HIGH] : NO_VALUE;
}

const Instr *ir_find_lowered(const Function *function) {
    for (Value value = 1; value < function->instrs.count; value++)
        if (ir_at(function, value)->kind == INSTR_MICRO) return ir_at(function, value);
    return NULL;
}

const Function *module_find(const Module *module, const char *name) {
    for (uint32_t i = 0; i < module->functions.count; i++)
        if (strcmp(module->functions.items[i]->signature.name, name) == 0) return module->functions.items[i];
    return NULL;
}

void ir_walk(const Function *function, const Block *block, void (*visit)(void *context, Value value), void *context) {
    for (uint32_t i = 0; i < block->count; i++) {
        visit(context, block->items[i]);
        const Region *region = ir_at(function, block->items[i])->region;
        if (!region) continue;
        ir_walk(function, &region->phis, visit, context);
        ir_walk(function, &region->body, visit, context);
        ir_walk(function, &region->otherwise, visit, context);
        ir_walk(function, &region->results, visit, context);
    }
}
