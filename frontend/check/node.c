/* Builds checked expressions: derives their flags from their arguments, and folds the constant ones. */
#include "frontend/check/check.h"

/* What evaluating a node can depend on or do, from least to most. */
typedef enum {
    PURITY_ARITHMETIC, /* may be part of a constant expression */
    PURITY_PLAIN,      /* reads state, but the same whichever lanes are active */
    PURITY_MASKED,     /* depends on the active lanes, or may fail */
    PURITY_EFFECT,     /* may change a variable or a stream */
} Purity;

static Purity purity_of(const Expr *expr) {
    switch (expr->kind) {
    case EXPR_LITERAL:
    case EXPR_FIELD:
    case EXPR_ELEMENT:
    case EXPR_JOIN:
    case EXPR_ARITH:
    case EXPR_SELECT:
    case EXPR_CHOICE:
    case EXPR_LIBRARY: return PURITY_ARITHMETIC;
    case EXPR_VARIABLE:
    case EXPR_OLD:
    case EXPR_EMPTY:
    case EXPR_PEEK:
    case EXPR_LOOKUP:
    case EXPR_LENGTH:
    case EXPR_RECORDS:
    case EXPR_CID:
    case EXPR_COMM: return PURITY_PLAIN;
    case EXPR_ANY:
    case EXPR_ALL:
    case EXPR_COUNT:
    case EXPR_REDUCE:
    case EXPR_FETCH:
    case EXPR_SCAN: return PURITY_MASKED;
    case EXPR_CALL: return expr->routine->has_effects ? PURITY_EFFECT : PURITY_MASKED;
    case EXPR_HOST: return expr->sort == SORT_NOTHING ? PURITY_EFFECT : PURITY_MASKED;
    case EXPR_PRINT:
    case EXPR_POKE:
    case EXPR_WRITE:
    case EXPR_READ:
    case EXPR_LAUNCH: break;
    }
    return PURITY_EFFECT;
}

bool follows_from_arguments(const Expr *expr) {
    return purity_of(expr) == PURITY_ARITHMETIC || (expr->kind == EXPR_CALL && routine_is_computable(expr->routine));
}

Expr *expr_make(Checker *checker, Expr expr) {
    Purity purity = purity_of(&expr);
    bool is_constant = purity == PURITY_ARITHMETIC;
    expr.is_fixed |= is_constant;
    expr.is_computable |= expr.constant || follows_from_arguments(&expr);
    expr.is_plain = purity <= PURITY_PLAIN;
    expr.has_effects = purity == PURITY_EFFECT;

    for (uint32_t i = 0; i < expr.args.count; i++) {
        const Expr *arg = expr.args.items[i];
        if (!arg) return NULL;
        is_constant &= arg->constant != NULL;
        expr.is_fixed &= arg->is_fixed;
        expr.is_computable &= arg->is_computable;
        expr.is_plain &= arg->is_plain;
        expr.has_effects |= arg->has_effects;
    }

    expr.is_flexible = makes_flexible(&expr);
    expr.args.items = ARENA_COPY(checker->arena, Expr *, expr.args.items, expr.args.count);
    expr.args.capacity = expr.args.count;

    if (is_constant) {
        expr.constant = evaluate(checker, checker->arena, &expr, NULL);
        if (!expr.constant) return NULL;
    }
    return ARENA_COPY(checker->arena, Expr, &expr, 1);
}

Expr *expr_word(Checker *checker, Place place, WordType type, Bits bits) {
    const Word words[] = {(Word)bits, (Word)(bits >> 32)};
    const Word *constant = ARENA_COPY(checker->arena, Word, words, COUNT_OF(words));
    return expr_make(checker,
                     (Expr){.kind = EXPR_LITERAL, .type = type_word(type), .place = place, .constant = constant});
}

Expr *expr_zero(Checker *checker, Place place, const Type *type) {
    return expr_make(checker, (Expr){.kind = EXPR_JOIN, .type = type, .place = place});
}

Expr *expr_retype(Checker *checker, Expr *value, WordType type) {
    return expr_make(checker, (Expr){.kind = EXPR_JOIN, .type = type_word(type), .place = value->place, ARGS(value)});
}

Expr *expr_arith(Checker *checker, Place place, Op op, WordType result, Expr *a, Expr *b) {
    if (!a) return NULL;
    Expr expr = {.kind = EXPR_ARITH, .type = type_word(result), .place = place, .op = op, ARGS(a, b)};
    expr.op_type = op_canonical_type(op, a->type->word);
    expr.args.count = op_operand_count(op);
    return expr_make(checker, expr);
}

Expr *expr_variant(Checker *checker, Place place, Op op, WordType variant, WordType result, Expr *a) {
    return expr_make(
        checker,
        (Expr){.kind = EXPR_ARITH, .type = type_word(result), .place = place, .op = op, .op_type = variant, ARGS(a)});
}

Expr *expr_shuffle(Checker *checker, Place place, WordType result, Expr *a, Expr *b, Word selector) {
    return expr_make(checker, (Expr){.kind = EXPR_ARITH,
                                     .type = type_word(result),
                                     .place = place,
                                     .op = OP_SHUFFLE,
                                     ARGS(a, b, expr_word(checker, place, WORD_INT, selector))});
}

Expr *expr_host(Checker *checker, Place place, HostOp host, Sort sort, const Type *type, Exprs args) {
    return expr_make(checker,
                     (Expr){.kind = EXPR_HOST, .host = host, .sort = sort, .type = type, .place = place, .args = args});
}
