/* Lowers the expressions that depend on the mask or look across lanes: a kernel's reads and writes, `peek`, `comm`,
 * votes, reductions and `print`. */

#include "frontend/lower/lower.h"

enum { DEEPEST_DISTANCE = 6 };

static uint32_t stream_of(Lowerer *lowerer, const Expr *expr) {
    return binding_of(lowerer, expr->args.items[0]->variable)->stream;
}

static Value narrowed(Lowerer *lowerer, const Expr *user, const Expr *condition) {
    Value lanes = lower_word(lowerer, condition);
    set_place(lowerer, user->place);
    return build_mask_and(&lowerer->builder, mask_of(lowerer), lanes);
}

Value *lower_read(Lowerer *lowerer, const Expr *expr) {
    Builder *builder = &lowerer->builder;
    uint32_t stream = stream_of(lowerer, expr);
    Value mask = narrowed(lowerer, expr, expr->args.items[1]);
    Value got = mask;

    for (uint32_t i = 2; i < expr->args.count; i++) {
        Lvalue target = lower_place(lowerer, expr->args.items[i]);
        if (is_constant(lowerer, mask, 0)) continue;

        set_place(lowerer, expr->place);
        got = build_instr(builder, (Instr){.kind = INSTR_READY, .index = stream, OPERANDS(mask)});
        Value record = build_instr(builder, (Instr){.kind = INSTR_TAKE, .index = stream, OPERANDS(mask)});
        if (lowerer->loop_depth && lowerer->is_final) LIST_PUSH(builder->arena, lowerer->looped_takes, record);

        Value *words = new_words(lowerer, target.type->words, NO_VALUE);
        for (uint32_t j = 0; j < target.type->words; j++) words[j] = build_field(builder, record, j);
        ref_write(lowerer, target, words, got);
    }
    return new_words(lowerer, 1, got);
}

void lower_write(Lowerer *lowerer, const Expr *expr) {
    Value mask = narrowed(lowerer, expr, expr->args.items[1]);
    for (uint32_t i = 2; i < expr->args.count; i++) {
        Block operands = {0};
        LIST_PUSH(&lowerer->scratch, operands, mask);
        append_words(lowerer, &operands, expr->args.items[i]);

        if (is_constant(lowerer, mask, 0)) continue;
        set_place(lowerer, expr->place);
        build_instr(&lowerer->builder,
                    (Instr){.kind = INSTR_PUT, .index = stream_of(lowerer, expr), OPERAND_LIST(operands)});
    }
}

void lower_print(Lowerer *lowerer, const Expr *expr) {
    Block operands = {0};
    LIST(WordType) types = {0};
    LIST_PUSH(&lowerer->scratch, operands, mask_of(lowerer));

    for (uint32_t i = 0; i < expr->args.count; i++) {
        const Type *type = expr->args.items[i]->type;
        append_words(lowerer, &operands, expr->args.items[i]);
        for (uint32_t j = 0; j < type->words; j++) LIST_PUSH(lowerer->builder.arena, types, type_word_at(type, j));
    }

    set_place(lowerer, expr->place);
    build_instr(&lowerer->builder,
                (Instr){.kind = INSTR_PRINT, .text = expr->text, .printed = types.items, OPERAND_LIST(operands)});
}

Value lower_at_address(Lowerer *lowerer, const Expr *expr) {
    Expr *const *args = expr->args.items;
    bool pokes = expr->kind == EXPR_POKE;
    Block operands = {0};
    LIST_PUSH(&lowerer->scratch, operands, mask_of(lowerer));
    for (uint32_t i = 0; i < 4U + pokes; i++)
        if (i != 2) LIST_PUSH(&lowerer->scratch, operands, lower_word(lowerer, args[i]));

    set_place(lowerer, expr->place);
    return build_instr(&lowerer->builder, (Instr){.kind = pokes ? INSTR_POKE : INSTR_FETCH,
                                                  .op = expr->op,
                                                  .type = args[4]->type->word,
                                                  .distance = *args[2]->constant,
                                                  .word = expr->offset,
                                                  OPERAND_LIST(operands)});
}

/* A hash of a value that follows from constants, arguments and tables' lengths in a few steps. Zero for any other. */
static uint64_t hash_if_invariant(const Function *function, Value value, uint32_t depth) {
    const Instr *instr = ir_at(function, value);
    if (instr_is_leaf(instr)) return value;
    if (instr->kind == INSTR_LENGTH) return hash_mix(INSTR_LENGTH, instr->index) | 1;
    if (instr->kind != INSTR_ARITH || depth == 0) return 0;

    uint64_t hash = instr->op;
    for (uint32_t k = 0; k < instr->operand_count; k++) {
        uint64_t operand = hash_if_invariant(function, instr->operands[k], depth - 1);
        if (!operand) return 0;
        hash = hash_mix(hash, operand);
    }
    return hash | 1;
}

Value *lower_peek(Lowerer *lowerer, const Expr *expr) {
    const Function *function = lowerer->builder.function;
    Value distance = lower_word(lowerer, expr->args.items[1]);
    Instr peek = {.kind = INSTR_PEEK, .index = stream_of(lowerer, expr), .place = expr->place};

    if (!ir_constant(function, distance, &peek.distance) || peek.distance > FARTHEST_PEEK) {
        peek.kind = INSTR_PEEK_AT;
        peek.distance = 0;
        peek.operands = &distance;
        peek.operand_count = 1;
    }

    /* Unrolling a loop that steps through distances such as `dy * width + dx` makes each of them invariant. That is
     * worth as much as keeping an array in registers, so the distance counts as an index does. */
    bool is_needed_anyway = peek.kind == INSTR_PEEK && expr->args.items[1]->is_fixed;
    if (!is_needed_anyway && !expr->args.items[1]->constant)
        lowerer->indices = mix_index(lowerer->indices, hash_if_invariant(function, distance, DEEPEST_DISTANCE));

    Value *words = new_words(lowerer, expr->type->words, NO_VALUE);
    for (; peek.word < expr->type->words; peek.word++) words[peek.word] = build_instr(&lowerer->builder, peek);
    return words;
}

Value lower_empty(Lowerer *lowerer, const Expr *expr) {
    set_place(lowerer, expr->place);
    Value left = build_instr(&lowerer->builder, (Instr){.kind = INSTR_LEFT, .index = stream_of(lowerer, expr)});
    return build_binary(&lowerer->builder, OP_EQ, WORD_INT, left, constant(lowerer, 0));
}

/* The IR takes a lane's number as a `uint`. Modulo a power of two, that is right for a negative `int` too. */
static Value lane_number(Lowerer *lowerer, Value lane, WordType type) {
    Builder *builder = &lowerer->builder;
    uint32_t lanes = builder->function->lanes;
    if (type != WORD_INT || is_power_of_two(lanes)) return lane;

    /* A negative remainder is huge as a `uint`, so the lesser of the two is the one in range. */
    Value rest = build_binary(builder, OP_REM, WORD_INT, lane, constant(lowerer, lanes));
    Value raised = build_binary(builder, OP_ADD, WORD_INT, rest, constant(lowerer, lanes));
    Value number = build_binary(builder, OP_MIN, WORD_UINT, rest, raised);

    /* This changes nothing, but shows the range to the passes. */
    return build_binary(builder, OP_MIN, WORD_UINT, number, constant(lowerer, lanes - 1));
}

Value *lower_comm(Lowerer *lowerer, const Expr *expr) {
    Value *words = lower_expr(lowerer, expr->args.items[0]);
    Value lane = lower_word(lowerer, expr->args.items[1]);
    set_place(lowerer, expr->place);
    lane = lane_number(lowerer, lane, expr->args.items[1]->type->word);

    for (uint32_t i = 0; i < expr->type->words; i++)
        if (words[i]) words[i] = build_instr(&lowerer->builder, (Instr){.kind = INSTR_COMM, OPERANDS(words[i], lane)});
    return words;
}

Value lower_vote(Lowerer *lowerer, const Expr *expr) {
    Builder *builder = &lowerer->builder;
    if (expr->kind == EXPR_ALL) {
        Value holds = lower_word(lowerer, expr->args.items[0]);
        set_place(lowerer, expr->place);
        return build_mask_not(builder, build_any(builder, mask_without(lowerer, mask_of(lowerer), holds)));
    }

    Value lanes = narrowed(lowerer, expr, expr->args.items[0]);
    if (expr->kind == EXPR_ANY) return build_any(builder, lanes);
    return build_instr(builder, (Instr){.kind = INSTR_COUNT, OPERANDS(lanes)});
}

Value lower_reduction(Lowerer *lowerer, const Expr *expr) {
    Builder *builder = &lowerer->builder;
    WordType type = expr->type->word;
    Value value = lower_word(lowerer, expr->args.items[0]);
    set_place(lowerer, expr->place);

    /* `min` and `max` give their second operand for a NaN, so this makes such a lane count as inactive. */
    Value identity = build_bits(builder, type, op_identity(expr->op, type));
    if (word_type_is_floating(type) && expr->op != OP_ADD)
        value = build_binary(builder, expr->op, type, value, identity);
    value = build_select(builder, mask_of(lowerer), value, identity);

    if (expr->kind == EXPR_SCAN) return build_instr(builder, (Instr){.kind = INSTR_SCAN, OPERANDS(value)});
    return build_instr(
        builder,
        (Instr){.kind = INSTR_REDUCE, .op = expr->op, .type = op_canonical_type(expr->op, type), OPERANDS(value)});
}
