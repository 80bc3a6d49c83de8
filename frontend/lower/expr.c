/* Lowers an expression to its words. */
#include <assert.h>

#include "frontend/lower/lower.h"

/* The bit that, in each digit of a selector, chooses the second operand of a shuffle. */
enum { CHOOSES_SECOND = 0x4444 };

/* The words of a scalar. If it is wide, the second is NO_VALUE. */
static Value *one_word(Lowerer *lowerer, Value value) {
    Value *words = ARENA_ARRAY(&lowerer->scratch, Value, 2);
    words[0] = value;
    return words;
}

static Value *lower_constant(Lowerer *lowerer, const Expr *expr) {
    Value *words = new_words(lowerer, expr->type->words, NO_VALUE);
    for (uint32_t i = 0; i < expr->type->words; i++) words[i] = constant(lowerer, expr->constant[i]);
    return words;
}

static Value *read_place(Lowerer *lowerer, const Expr *expr) {
    Lvalue ref = lower_place(lowerer, expr);
    set_place(lowerer, expr->place);
    return ref_read(lowerer, ref);
}

static Value *read_target(Lowerer *lowerer, const Expr *old) {
    set_place(lowerer, old->place);
    return lowerer->target.ref ? ref_read(lowerer, *lowerer->target.ref) : read_target_record(lowerer);
}

/* Indexes an array that is not a variable, such as a field of a call's result. A chain of selects over its words costs
 * no more than storing them in memory would. */
static Value *lower_element(Lowerer *lowerer, const Expr *expr) {
    Builder *builder = &lowerer->builder;
    Value *array = lower_expr(lowerer, expr->args.items[0]);
    Value index = lower_word(lowerer, expr->args.items[1]);
    uint32_t words = expr->type->words;
    uint32_t last = expr->args.items[0]->type->count - 1;

    Word known = 0;
    if (ir_constant(builder->function, index, &known)) {
        note_index(lowerer, expr->args.items[1], MIN(known, last));
        return array + MIN(known, last) * words;
    }

    set_place(lowerer, expr->place);
    Value *chosen = array + last * words;
    for (uint32_t k = 0; k < last; k++) {
        Value is_k = build_binary(builder, OP_EQ, WORD_INT, index, constant(lowerer, k));
        for (uint32_t i = 0; i < words; i++) chosen[i] = build_select(builder, is_k, array[k * words + i], chosen[i]);
        check_budget(lowerer);
    }
    return chosen;
}

static Value *lower_join(Lowerer *lowerer, const Expr *expr) {
    Value *words = new_words(lowerer, expr->type->words, constant(lowerer, 0));
    Value *next = words;
    for (uint32_t i = 0; i < expr->args.count; i++) {
        const Expr *arg = expr->args.items[i];
        memcpy(next, lower_expr(lowerer, arg), arg->type->words * sizeof(Value));
        next += arg->type->words;
    }
    return words;
}

/* Gives the hint to an instruction that was just built, unless it has been folded away. */
static Value with_hint(Lowerer *lowerer, Value value, const Expr *expr, Value first_new) {
    if (expr->hint && value >= first_new && !instr_is_leaf(build_at(&lowerer->builder, value)))
        build_at(&lowerer->builder, value)->hint = expr->hint;
    return value;
}

static Value next_value(const Lowerer *lowerer) { return lowerer->builder.function->instrs.count; }

static Value lower_arith(Lowerer *lowerer, const Expr *expr) {
    Value operands[MAX_OPERANDS] = {NO_VALUE};
    for (uint32_t i = 0; i < expr->args.count; i++)
        operands[expr->is_reversed ? 1 - i : i] = lower_word(lowerer, expr->args.items[i]);

    Word selector = 0;
    if (expr->op == OP_SHUFFLE && ir_constant(lowerer->builder.function, operands[2], &selector) &&
        !(selector & CHOOSES_SECOND))
        operands[1] = operands[0]; /* saves a register */

    set_place(lowerer, expr->place);

    Value first_new = next_value(lowerer);
    Value value = build_arith(&lowerer->builder, expr->op, expr->op_type, operands[0], operands[1], operands[2]);
    lowerer->uncounted += expr->hint && !instr_is_leaf(build_at(&lowerer->builder, value));
    return with_hint(lowerer, value, expr, first_new);
}

static Value *choose(Lowerer *lowerer, const Expr *expr, Value condition, Value *then, const Value *otherwise) {
    Builder *builder = &lowerer->builder;
    set_place(lowerer, expr->place);

    bool is_bool = expr->type == type_word(WORD_BOOL);
    if (is_bool && is_constant(lowerer, *otherwise, 0))
        *then = build_mask_and(builder, condition, *then);
    else if (is_bool && is_constant(lowerer, *then, 1))
        *then = build_mask_or(builder, condition, *otherwise);
    else
        for (uint32_t i = 0; i < expr->type->words; i++)
            then[i] = build_select(builder, condition, then[i], otherwise[i]);
    return then;
}

/* The test and the rare arm are often dropped or skipped later, so they do not count against unrolling. */
static Value *lower_rare_choice(Lowerer *lowerer, const Expr *expr) {
    Value usual = lower_word(lowerer, expr->args.items[2]);
    uint32_t before = operation_count(lowerer);

    Value condition = lower_word(lowerer, expr->args.items[0]);
    Value rare = lower_word(lowerer, expr->args.items[1]);
    Value first_new = next_value(lowerer);
    Value chosen = build_select(&lowerer->builder, condition, rare, usual);

    lowerer->uncounted += operation_count(lowerer) - before;

    Value *words = new_words(lowerer, expr->type->words, NO_VALUE);
    words[0] = with_hint(lowerer, chosen, expr, first_new);
    return words;
}

static Value *lower_select(Lowerer *lowerer, const Expr *expr) {
    if (expr->hint == HINT_RARE) return lower_rare_choice(lowerer, expr);

    Value condition = lower_word(lowerer, expr->args.items[0]);
    Value *then = lower_expr(lowerer, expr->args.items[1]);
    return choose(lowerer, expr, condition, then, lower_expr(lowerer, expr->args.items[2]));
}

/* An inactive lane computes its arm's value too, so the arm is skipped only when no lane at all chooses it. */
static Value *lower_masked_arm(Lowerer *lowerer, const Expr *choice, Value condition, bool is_then) {
    const Expr *arm = choice->args.items[is_then ? 1 : 2];
    if (arm->is_plain) return lower_expr(lowerer, arm);

    set_place(lowerer, choice->place);
    Value outer = mask_of(lowerer);
    Value lanes = is_then ? condition : build_mask_not(&lowerer->builder, condition);
    cell_set(lowerer, MASK_CELL, build_mask_and(&lowerer->builder, outer, lanes));

    Checkpoint start = checkpoint_here(lowerer);
    Value *words = lower_expr(lowerer, arm);
    set_place(lowerer, choice->place);
    skip_when_idle(lowerer, start, lanes, words, arm->type->words);

    cell_set(lowerer, MASK_CELL, outer);
    return words;
}

static Value *lower_host_choice(Lowerer *lowerer, const Expr *expr, Value condition) {
    set_place(lowerer, expr->place);
    OpenBranch branch = branch_open(lowerer, condition);

    Value *then = lower_expr(lowerer, expr->args.items[1]);
    branch_else(lowerer, &branch);
    const Value *otherwise = lower_expr(lowerer, expr->args.items[2]);
    branch_close(lowerer, &branch);

    for (uint32_t i = 0; i < expr->type->words; i++)
        then[i] = build_merge(&lowerer->builder, branch.instr, then[i], otherwise[i]);
    return then;
}

static Value *lower_choice(Lowerer *lowerer, const Expr *expr) {
    Value condition = lower_word(lowerer, expr->args.items[0]);
    Word known = 0;
    if (ir_constant(lowerer->builder.function, condition, &known))
        return lower_expr(lowerer, expr->args.items[known ? 1 : 2]);

    if (lowerer->is_program) return lower_host_choice(lowerer, expr, condition);
    Value *then = lower_masked_arm(lowerer, expr, condition, true);
    return choose(lowerer, expr, condition, then, lower_masked_arm(lowerer, expr, condition, false));
}

static Value *lower_kind(Lowerer *lowerer, const Expr *expr) {
    if (is_in_array_table(lowerer, expr)) return read_place(lowerer, expr);
    if (!lowerer->is_program && is_part_of_lookup(expr)) return lower_lookup(lowerer, expr);

    switch (expr->kind) {
    case EXPR_LOOKUP: return lower_host_lookup(lowerer, expr);
    case EXPR_LENGTH: return one_word(lowerer, lower_table_length(lowerer, expr));
    case EXPR_LITERAL: return lower_constant(lowerer, expr);
    case EXPR_VARIABLE: return read_place(lowerer, expr);
    case EXPR_FIELD:
        return expr->variable ? read_place(lowerer, expr) : lower_expr(lowerer, expr->args.items[0]) + expr->offset;
    case EXPR_ELEMENT: return expr->variable ? read_place(lowerer, expr) : lower_element(lowerer, expr);
    case EXPR_JOIN: return lower_join(lowerer, expr);
    case EXPR_ARITH: return one_word(lowerer, lower_arith(lowerer, expr));
    case EXPR_SELECT: return lower_select(lowerer, expr);
    case EXPR_CHOICE: return lower_choice(lowerer, expr);
    case EXPR_OLD: return read_target(lowerer, expr);
    case EXPR_LIBRARY:
    case EXPR_CALL: return lower_call(lowerer, expr);
    case EXPR_READ: return lower_read(lowerer, expr);
    case EXPR_EMPTY: return one_word(lowerer, lower_empty(lowerer, expr));
    case EXPR_PEEK: return lower_peek(lowerer, expr);
    case EXPR_CID: return one_word(lowerer, build_cid(&lowerer->builder));
    case EXPR_COMM: return lower_comm(lowerer, expr);
    case EXPR_ANY:
    case EXPR_ALL:
    case EXPR_COUNT: return one_word(lowerer, lower_vote(lowerer, expr));
    case EXPR_REDUCE:
    case EXPR_SCAN: return one_word(lowerer, lower_reduction(lowerer, expr));
    case EXPR_HOST: return lower_host(lowerer, expr);
    case EXPR_FETCH: return one_word(lowerer, lower_at_address(lowerer, expr));
    case EXPR_POKE: lower_at_address(lowerer, expr); break;
    case EXPR_PRINT: lower_print(lowerer, expr); break;
    case EXPR_WRITE: (lowerer->is_program ? lower_append : lower_write)(lowerer, expr); break;
    case EXPR_LAUNCH: lower_launch(lowerer, expr); break;
    case EXPR_RECORDS: break; /* a stream */
    }
    return NULL;
}

Value *lower_expr(Lowerer *lowerer, const Expr *expr) {
    assert(expr->sort != SORT_STREAM);
    descend(lowerer);
    Value *words = expr->constant ? lower_constant(lowerer, expr) : lower_kind(lowerer, expr);
    if (expr->sort == SORT_VALUE) join_wide(lowerer, expr->type, words);
    ascend(lowerer);
    return words;
}

Value lower_word(Lowerer *lowerer, const Expr *expr) { return *lower_expr(lowerer, expr); }

void append_words(Lowerer *lowerer, Block *operands, const Expr *expr) {
    const Value *words = split_wide(lowerer, expr->type, lower_expr(lowerer, expr));
    for (uint32_t i = 0; i < expr->type->words; i++) LIST_PUSH(&lowerer->scratch, *operands, words[i]);
}

void lower_for_effect(Lowerer *lowerer, const Expr *expr) {
    if (expr->sort != SORT_STREAM)
        lower_expr(lowerer, expr);
    else if (expr->kind != EXPR_VARIABLE)
        release(lowerer, lower_stream(lowerer, expr));
}
