/* Sums of products. One that would grow large is left as an atom. */
#include "frontend/c/loops/polynomial.h"

enum { MOST_TERMS = 32, LARGEST_UNSIGNED_FACTOR = 1 << 24 };

bool c_same_atoms(const CTerm *a, const CTerm *b) {
    uint32_t matched = 0;
    for (uint32_t i = 0; i < a->count && a->count == b->count; i++) {
        uint32_t k = 0;
        while (k < b->count && (matched >> k & 1 || !c_equal(a->atoms[i], b->atoms[k]))) k++;
        if (k == b->count) return false;
        matched |= 1U << k;
    }
    return a->count == b->count;
}

static int32_t wrapped_product(int32_t a, int32_t b) { return (int32_t)((uint32_t)a * (uint32_t)b); }

static void add_term(Arena *arena, CPolynomial *sum, CTerm term) {
    for (CTerm *other = sum->items; other && other < sum->items + sum->count; other++) {
        if (!c_same_atoms(other, &term)) continue;

        other->factor = (int32_t)((uint32_t)other->factor + (uint32_t)term.factor);
        if (!other->factor) memmove(other, other + 1, (size_t)(sum->items + --sum->count - other) * sizeof *other);
        return;
    }
    if (term.factor) LIST_PUSH(arena, *sum, term);
}

CPolynomial c_polynomial_sum(Arena *arena, CPolynomial a, int32_t factor, CPolynomial b) {
    CPolynomial sum = {0};
    for (uint32_t i = 0; i < a.count; i++) LIST_PUSH(arena, sum, a.items[i]);

    for (uint32_t i = 0; i < b.count; i++) {
        CTerm term = b.items[i];
        term.factor = wrapped_product(term.factor, factor);
        add_term(arena, &sum, term);
    }
    return sum;
}

/* Unsigned arithmetic may wrap on purpose, as a hash does. Then it must not be taken for that of whole numbers. */
static bool multiply(Arena *arena, CPolynomial a, CPolynomial b, bool may_wrap, CPolynomial *product) {
    if (a.count * b.count > MOST_TERMS) return false;

    for (uint32_t i = 0; i < a.count * b.count; i++) {
        CTerm term = a.items[i / b.count];
        const CTerm *other = &b.items[i % b.count];
        int64_t factor = (int64_t)term.factor * other->factor;
        if (term.count + other->count > C_MOST_ATOMS || factor != (int32_t)factor) return false;
        if (may_wrap && MAX(factor, -factor) > LARGEST_UNSIGNED_FACTOR) return false;

        term.factor = (int32_t)factor;
        for (uint32_t k = 0; k < other->count; k++) term.atoms[term.count++] = other->atoms[k];
        add_term(arena, product, term);
    }
    return true;
}

static bool is_full_width(const Type *type) {
    return c_is_integer(type) && type->word != WORD_BOOL && !word_type_is_narrow(type->word);
}

static bool expand_operation(Arena *arena, const CExpr *expr, CPolynomial *result) {
    const CExpr *last = expr->operands[expr->count - 1];
    if (expr->op == C_SHL && last->kind == C_CONSTANT && last->bits < 31)
        last = c_number(arena, INT64_C(1) << last->bits);
    else if (expr->op != C_ADD && expr->op != C_SUB && expr->op != C_NEGATE && expr->op != C_MUL)
        return false;

    CPolynomial a = expr->count == 2 ? c_polynomial(arena, expr->operands[0]) : (CPolynomial){0};
    CPolynomial b = c_polynomial(arena, last);
    if (expr->op == C_MUL || expr->op == C_SHL)
        return multiply(arena, a, b, !word_type_is_signed(expr->type->word), result);

    *result = c_polynomial_sum(arena, a, expr->op == C_ADD ? 1 : -1, b);
    return result->count <= MOST_TERMS;
}

CPolynomial c_polynomial(Arena *arena, const CExpr *expr) {
    bool is_transparent = is_full_width(expr->type);
    if (is_transparent && expr->kind == C_CONVERT && c_is_integer(expr->operands[0]->type))
        return c_polynomial(arena, expr->operands[0]);

    CPolynomial result = {0};
    if (is_transparent && expr->kind == C_OPERATION && expand_operation(arena, expr, &result)) return result;

    result = (CPolynomial){0};
    if (expr->kind == C_CONSTANT)
        add_term(arena, &result, (CTerm){.factor = (int32_t)expr->bits});
    else
        add_term(arena, &result, (CTerm){1, 1, {c_convert(arena, C_INT, expr)}});
    return result;
}

CPolynomial c_difference(Arena *arena, const CExpr *a, const CExpr *b) {
    return c_polynomial_sum(arena, c_polynomial(arena, a), -1, c_polynomial(arena, b));
}

bool c_polynomial_is_constant(CPolynomial polynomial, int32_t *value) {
    *value = polynomial.count ? polynomial.items[0].factor : 0;
    return !polynomial.count || (polynomial.count == 1 && !polynomial.items[0].count);
}

void c_polynomial_divide(Arena *arena, CPolynomial polynomial, const CExpr *atom, CPolynomial *quotient,
                         CPolynomial *rest) {
    *quotient = *rest = (CPolynomial){0};
    for (uint32_t i = 0; i < polynomial.count; i++) {
        CTerm term = polynomial.items[i];
        uint32_t k = 0;
        while (k < term.count && !c_equal(term.atoms[k], atom)) k++;

        bool has_atom = k < term.count;
        if (has_atom) term.atoms[k] = term.atoms[--term.count];
        add_term(arena, has_atom ? quotient : rest, term);
    }
}

/* An atom that was made an `int` has its own value again in a type that can hold it. The result never holds that
 * conversion itself, so it may outlive the polynomial. */
static const CExpr *atom_as(Arena *arena, const CExpr *atom, const Type *type) {
    if (atom->kind != C_CONVERT) return c_convert(arena, type, atom);

    const CExpr *own = atom->operands[0];
    return c_convert(arena, type, c_is_integer(own->type) ? own : c_convert(arena, C_INT, own));
}

static const CExpr *term_expr(Arena *arena, const CTerm *term, int64_t factor, const Type *type) {
    const CExpr *product = atom_as(arena, term->atoms[0], type);
    for (uint32_t k = 1; k < term->count; k++)
        product = c_binary(arena, C_MUL, product, atom_as(arena, term->atoms[k], type));
    return factor == 1 ? product : c_binary(arena, C_MUL, product, c_integer(arena, type, factor));
}

/* What is added comes first, and then what is subtracted. A constant comes last, unless nothing else is added. */
const CExpr *c_polynomial_expr(Arena *arena, CPolynomial polynomial, const Type *type) {
    const CExpr *sum = c_integer(arena, type, 0);
    int64_t constant = 0;
    for (uint32_t i = 0; i < polynomial.count; i++) {
        const CTerm *term = &polynomial.items[i];
        if (!term->count) constant = term->factor;
        if (term->count && term->factor > 0)
            sum = c_binary(arena, C_ADD, sum, term_expr(arena, term, term->factor, type));
    }
    if (sum->kind == C_CONSTANT && !sum->bits && constant > 0) {
        sum = c_integer(arena, type, constant);
        constant = 0;
    }

    for (uint32_t i = 0; i < polynomial.count; i++) {
        const CTerm *term = &polynomial.items[i];
        if (!term->count || term->factor > 0) continue;

        const CExpr *part = term_expr(arena, term, -(int64_t)term->factor, type);
        sum =
            sum->kind == C_CONSTANT && !sum->bits ? c_unary(arena, C_NEGATE, part) : c_binary(arena, C_SUB, sum, part);
    }
    return c_binary(arena, constant < 0 ? C_SUB : C_ADD, sum, c_integer(arena, type, MAX(constant, -constant)));
}

/* This and `c_slope` are called so often that their polynomials would be most of the compiler's memory. */
const CExpr *c_tidy(Arena *arena, const CExpr *expr) {
    if (expr->type == C_INT && !expr->count) return expr;

    Arena scratch = {0};
    const CExpr *tidy = c_polynomial_expr(arena, c_polynomial(&scratch, expr), C_INT);
    arena_free(&scratch);
    return tidy;
}

const CExpr *c_plus(Arena *arena, const CExpr *a, const CExpr *b) {
    return c_tidy(arena, c_binary(arena, C_ADD, a, b));
}

const CExpr *c_minus(Arena *arena, const CExpr *a, const CExpr *b) {
    return c_tidy(arena, c_binary(arena, C_SUB, a, b));
}

const CExpr *c_times(Arena *arena, const CExpr *a, int32_t factor) {
    return c_tidy(arena, c_binary(arena, C_MUL, a, c_number(arena, factor)));
}

const CExpr *c_slope(Arena *arena, const CExpr *expr, CVariable *variable) {
    Arena scratch = {0};
    CPolynomial quotient;
    CPolynomial rest;
    c_polynomial_divide(&scratch, c_polynomial(&scratch, expr), c_convert(&scratch, C_INT, c_use(&scratch, variable)),
                        &quotient, &rest);

    const CExpr *slope = c_polynomial_expr(arena, quotient, C_INT);
    bool varies = c_mentions(slope, variable) || c_mentions(c_polynomial_expr(&scratch, rest, C_INT), variable);
    arena_free(&scratch);
    return varies ? NULL : slope;
}

static const CExpr *flattened(Arena *arena, const CExpr *element) {
    const CExpr *offset = element->operands[0];
    for (uint32_t d = 1; d < element->count; d++)
        offset = c_binary(arena, C_ADD, c_binary(arena, C_MUL, offset, element->variable->sizes.items[d]),
                          element->operands[d]);
    return offset;
}

const CExpr *c_offset(Arena *arena, const CExpr *element) { return c_tidy(arena, flattened(arena, element)); }

/* Takes a constant off the end of a subscript, and adds it to `*constant`. Null if nothing is left. */
static const CExpr *without_constant(const CExpr *subscript, uint32_t *constant) {
    bool is_sum = c_is_operation(subscript, C_ADD) || c_is_operation(subscript, C_SUB);
    const CExpr *last = is_sum ? subscript->operands[1] : subscript;
    if (last->kind != C_CONSTANT) return subscript;

    *constant += (uint32_t)(c_is_operation(subscript, C_SUB) ? -last->bits : last->bits);
    return is_sum ? subscript->operands[0] : NULL;
}

/* Most subscripts of one array differ only in a constant at their end. */
static bool has_plain_distance(const CExpr *a, const CExpr *b, int32_t *distance) {
    uint32_t total = 0;
    for (uint32_t d = 0; d < a->count && a->count == b->count; d++) {
        uint32_t constants[2] = {0};
        const CExpr *first = without_constant(a->operands[d], &constants[0]);
        const CExpr *second = without_constant(b->operands[d], &constants[1]);
        if (first && second ? !c_equal(first, second) : first != second) return false;
        total = (d ? total * (uint32_t)a->variable->sizes.items[d]->bits : 0) + constants[1] - constants[0];
    }

    *distance = (int32_t)total;
    return a->count == b->count;
}

/* The value of a sum of products, if each atom is `seed` times a number of its own. */
static uint32_t sample(const CExpr *expr, uint32_t seed) {
    if (expr->kind == C_CONSTANT) return (uint32_t)expr->bits;
    if (expr->kind == C_CONVERT) return sample(expr->operands[0], seed);
    if (expr->kind != C_OPERATION) return seed * (uint32_t)((uintptr_t)expr->variable / sizeof(CVariable));

    uint32_t a = expr->count == 2 ? sample(expr->operands[0], seed) : 0;
    uint32_t b = sample(expr->operands[expr->count - 1], seed);
    if (expr->op == C_SHL) return a << b % 32;
    return expr->op == C_ADD ? a + b : expr->op == C_MUL ? a * b : a - b;
}

static uint32_t sample_offset(const CExpr *element, uint32_t seed) {
    uint32_t offset = sample(element->operands[0], seed);
    for (uint32_t d = 1; d < element->count; d++)
        offset = offset * (uint32_t)element->variable->sizes.items[d]->bits + sample(element->operands[d], seed);
    return offset;
}

bool c_distance(const CExpr *a, const CExpr *b, int32_t *distance) {
    if (a->kind != C_ELEMENT || b->kind != C_ELEMENT || a->variable != b->variable) return false;
    if (has_plain_distance(a, b, distance)) return true;

    /* Two samples show at once that most distances vary. */
    if (sample_offset(a, 0) - sample_offset(b, 0) != sample_offset(a, 1) - sample_offset(b, 1)) return false;

    Arena arena = {0};
    bool is_constant =
        c_polynomial_is_constant(c_difference(&arena, flattened(&arena, b), flattened(&arena, a)), distance);
    arena_free(&arena);
    return is_constant;
}

bool c_same_element(const CExpr *a, const CExpr *b) {
    int32_t distance = 0;
    return c_distance(a, b, &distance) && !distance;
}
