/* Subscripts and bounds as sums of products, such as `i * n + j - 1`.
 *
 * The arithmetic is modulo 2^32, so conversions between types of 32 bits or more make no difference. What is no sum or
 * product, such as a variable, a load or a quotient, is an *atom* of type `int`.
 */
#ifndef STREAMC_FRONTEND_C_LOOPS_POLYNOMIAL_H
#define STREAMC_FRONTEND_C_LOOPS_POLYNOMIAL_H

#include "frontend/c/tree.h"

enum { C_MOST_ATOMS = 5 };

typedef struct {
    int32_t factor;
    uint32_t count;
    const CExpr *atoms[C_MOST_ATOMS];
} CTerm;

/* No two terms have the same atoms, and no factor is zero. */
typedef LIST(CTerm) CPolynomial;

CPolynomial c_polynomial(Arena *arena, const CExpr *expr);

/* `a + factor * b`. */
CPolynomial c_polynomial_sum(Arena *arena, CPolynomial a, int32_t factor, CPolynomial b);
CPolynomial c_difference(Arena *arena, const CExpr *a, const CExpr *b);
bool c_polynomial_is_constant(CPolynomial polynomial, int32_t *value);
bool c_same_atoms(const CTerm *a, const CTerm *b);

/* Writes the polynomial as `quotient * atom + rest`, where no term of `rest` has that atom. */
void c_polynomial_divide(Arena *arena, CPolynomial polynomial, const CExpr *atom, CPolynomial *quotient,
                         CPolynomial *rest);

/* As an expression of an integer type of 32 bits or more. */
const CExpr *c_polynomial_expr(Arena *arena, CPolynomial polynomial, const Type *type);

/* An `int` expression with its terms collected. */
const CExpr *c_tidy(Arena *arena, const CExpr *expr);
const CExpr *c_plus(Arena *arena, const CExpr *a, const CExpr *b);
const CExpr *c_minus(Arena *arena, const CExpr *a, const CExpr *b);
const CExpr *c_times(Arena *arena, const CExpr *a, int32_t factor);

/* The `int` by which `expr` rises when `variable` rises by one, or null if that depends on the variable. */
const CExpr *c_slope(Arena *arena, const CExpr *expr, CVariable *variable);

/* How many elements come before this one in its array. */
const CExpr *c_offset(Arena *arena, const CExpr *element);

/* Whether they are elements of one array, and `b` always lies `*distance` elements past `a`. Passes ask this of every
 * pair of accesses, so it keeps no memory. */
bool c_distance(const CExpr *a, const CExpr *b, int32_t *distance);
bool c_same_element(const CExpr *a, const CExpr *b);

#endif
