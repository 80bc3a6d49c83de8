/* Whether two accesses can touch the same element.
 *
 * The question becomes a system of linear constraints over the integers, and isl says whether that has a solution. Its
 * unknowns are the counters of each access's loops, and the products of whatever does not change. A constraint that is
 * not linear is left out, which can only add solutions. A subscript such as `i * n + j` is taken apart into two where
 * `j` is proved to lie from 0 to `n - 1`, as in Maslov's delinearization.
 */
#include "frontend/c/loops/loops.h"

/* A larger system than the usual one, in constraints times unknowns, counts as several steps. Only the innermost
 * conditions around an access become constraints. */
enum { MOST_ISL_OPERATIONS = 20000, USUAL_SYSTEM = 200, MOST_GUARDS = 8 };

/* The two accesses are in different rounds, so each has its own value of a counter, unless it is shared. */
typedef enum { FIRST, SECOND, SHARED } Side;

typedef struct {
    CTerm product;
    Side side;
} Unknown;

typedef struct {
    uint32_t column; /* 0 for the constant, and otherwise one more than the unknown's index */
    int64_t factor;
} Coefficient;

typedef struct {
    LIST(Coefficient) sum;
    bool is_zero; /* and otherwise at least zero */
} Constraint;

typedef struct {
    CProver *prover;
    const CRegion *region;
    const CAccess *accesses[2];
    CVariables shared; /* the counters that are the same for both */
    LIST(Unknown) unknowns;
    LIST(Constraint) constraints;
} System;

/* Building */

static const CNest *loop_at(const CNest *nest, uint32_t depth) {
    while (c_depth(nest) > depth) nest = nest->outer;
    return nest;
}

static bool is_own_counter(const System *system, Side side, const CExpr *atom) {
    for (const CNest *nest = system->accesses[side]->nest; nest != system->region->around; nest = nest->outer)
        if (c_is_use(atom, nest->loop->variable)) return !c_listed(system->shared, atom->variable);
    return false;
}

static bool is_fixed(const System *system, const CExpr *atom) {
    if (atom->kind == C_VARIABLE && c_listed(system->shared, atom->variable)) return true;
    if (atom->variable && !c_is_invariant(c_use(system->prover->arena, atom->variable), system->region->block))
        return false;

    for (uint32_t i = 0; i < atom->count; i++)
        if (!is_fixed(system, atom->operands[i])) return false;
    return true;
}

static uint32_t column_of(System *system, CTerm product, Side side) {
    for (uint32_t i = 0; i < system->unknowns.count; i++)
        if (system->unknowns.items[i].side == side && c_same_atoms(&system->unknowns.items[i].product, &product))
            return i + 1;

    LIST_PUSH(system->prover->arena, system->unknowns, (Unknown){product, side});
    return system->unknowns.count;
}

/* Adds `sign * polynomial` to the constraint's sum. False if it is not linear. */
static bool add_terms(System *system, Constraint *constraint, Side side, int sign, CPolynomial polynomial) {
    for (uint32_t i = 0; i < polynomial.count; i++) {
        CTerm term = polynomial.items[i];
        bool is_counter = term.count == 1 && is_own_counter(system, side, term.atoms[0]);
        for (uint32_t k = 0; k < term.count && !is_counter; k++)
            if (!is_fixed(system, term.atoms[k])) return false;

        uint32_t column = term.count ? column_of(system, term, is_counter ? side : SHARED) : 0;
        LIST_PUSH(system->prover->arena, constraint->sum, (Coefficient){column, (int64_t)sign * term.factor});
    }
    return true;
}

/* Says that `a + gap <= b`, if that is linear. `x <= min(y, z)` and `max(y, z) <= x` give two more constraints. */
static bool require_order(System *system, Side side, const CExpr *a, int32_t gap, const CExpr *b) {
    Arena *arena = system->prover->arena;
    CPolynomial slack = c_difference(arena, b, a);

    for (uint32_t i = 0; i < slack.count; i++) {
        const CTerm *term = &slack.items[i];
        if (term->count != 1 || !c_is_call(term->atoms[0], term->factor > 0 ? "min" : "max")) continue;

        const CExpr *whole = c_polynomial_expr(arena, slack, C_INT);
        for (uint32_t k = 0; k < 2; k++)
            require_order(system, side, c_number(arena, 0), gap,
                          c_replace(arena, whole, term->atoms[0], term->atoms[0]->operands[k]));
        break;
    }

    Constraint constraint = {0};
    LIST_PUSH(arena, constraint.sum, (Coefficient){0, -gap});
    if (!add_terms(system, &constraint, side, 1, slack)) return false;
    LIST_PUSH(arena, system->constraints, constraint);
    return true;
}

static void require_guard(System *system, Side side, const CExpr *guard) {
    if (c_is_operation(guard, C_BOTH))
        for (uint32_t k = 0; k < 2; k++) require_guard(system, side, guard->operands[k]);
    if (guard->kind != C_OPERATION || !c_is_comparison(guard->op) || guard->operands[0]->type != C_INT ||
        c_any_expr(guard, c_may_wrap, NULL))
        return;

    const CExpr *a = guard->operands[0];
    const CExpr *b = guard->operands[1];
    if (guard->op == C_LT || guard->op == C_LE || guard->op == C_EQ)
        require_order(system, side, a, guard->op == C_LT, b);
    if (guard->op == C_GT || guard->op == C_GE || guard->op == C_EQ)
        require_order(system, side, b, guard->op == C_GT, a);
}

static void require_in_bounds(System *system, Side side, const CStmt *loop) {
    Arena *arena = system->prover->arena;
    const CExpr *counter = c_use(arena, loop->variable);
    require_order(system, side, loop->step > 0 ? loop->start : counter, 0, loop->step > 0 ? counter : loop->start);
    require_order(system, side, loop->step > 0 ? counter : loop->end, 1, loop->step > 0 ? loop->end : counter);
    if (loop->step == 1 || loop->step == -1) return;

    /* The counter is a whole number of steps from its start. That number is a new unknown. */
    CTerm steps = {1, 1, {c_use(arena, c_new_variable(arena, "steps", C_INT, NOWHERE))}};
    Constraint stepped = {.is_zero = true};
    LIST_PUSH(arena, stepped.sum, (Coefficient){column_of(system, steps, side), loop->step});
    if (add_terms(system, &stepped, side, 1, c_difference(arena, loop->start, counter)))
        LIST_PUSH(arena, system->constraints, stepped);
}

static void require_running(System *system, Side side) {
    const CAccess *access = system->accesses[side];
    for (const CNest *nest = access->nest; nest && (side == FIRST || nest != system->region->around);
         nest = nest->outer)
        if (nest->loop->kind == C_FOR) require_in_bounds(system, side, nest->loop);
    for (uint32_t i = access->guards.count - MIN(access->guards.count, MOST_GUARDS); i < access->guards.count; i++)
        require_guard(system, side, access->guards.items[i]);
}

static void require_direction(System *system, const CStmt *loop, CDirection direction) {
    if (loop->kind != C_FOR || direction == C_ANY_ROUND || direction == C_SAME_ROUND) return;

    Arena *arena = system->prover->arena;
    CPolynomial counter = c_polynomial(arena, c_use(arena, loop->variable));
    int sign = (direction == C_LATER_ROUND) == (loop->step > 0) ? 1 : -1;
    Constraint constraint = {0};
    LIST_PUSH(arena, constraint.sum, (Coefficient){0, -1});
    add_terms(system, &constraint, SECOND, sign, counter);
    add_terms(system, &constraint, FIRST, -sign, counter);
    LIST_PUSH(arena, system->constraints, constraint);
}

/* Solving */

/* A constraint with a number that is no `int` is left out, as all zeros. */
static isl_mat *matrix_of(const System *system, bool of_equalities, int64_t *row) {
    const IslLibrary *isl = system->prover->isl;
    uint32_t columns = system->unknowns.count + 1;
    uint32_t rows = 0;
    for (uint32_t i = 0; i < system->constraints.count; i++)
        rows += system->constraints.items[i].is_zero == of_equalities;

    isl_mat *matrix = isl->mat_alloc(system->prover->context, rows, columns);
    for (uint32_t i = 0, at = 0; i < system->constraints.count; i++) {
        const Constraint *constraint = &system->constraints.items[i];
        if (constraint->is_zero != of_equalities) continue;

        memset(row, 0, columns * sizeof *row);
        for (uint32_t k = 0; k < constraint->sum.count; k++)
            row[constraint->sum.items[k].column] += constraint->sum.items[k].factor;
        bool fits = true;
        for (uint32_t k = 0; k < columns; k++) fits &= row[k] == (int32_t)row[k];
        for (uint32_t k = 0; k < columns; k++)
            matrix = isl->mat_set_element_si(matrix, (int)at, (int)k, fits ? (int)row[k] : 0);
        at++;
    }
    return matrix;
}

/* If isl gives up, there may be one. */
static bool may_have_solution(const System *system) {
    CProver *prover = system->prover;
    const IslLibrary *isl = prover->isl;
    int64_t *row = ARENA_ARRAY(prover->arena, int64_t, system->unknowns.count + 1);
    prover->steps += 1 + system->constraints.count * system->unknowns.count / USUAL_SYSTEM;

    isl->ctx_set_max_operations(prover->context, MOST_ISL_OPERATIONS);
    isl->ctx_reset_operations(prover->context);
    isl_basic_set *set = isl->basic_set_from_constraint_matrices(
        isl->space_set_alloc(prover->context, 0, system->unknowns.count), matrix_of(system, true, row),
        matrix_of(system, false, row), isl_dim_cst, isl_dim_param, isl_dim_set, isl_dim_div);

    bool is_empty = isl->basic_set_is_empty(set) == isl_bool_true;
    isl->basic_set_free(set);
    return !is_empty;
}

static bool is_proved_less(System *system, Side side, const CExpr *a, const CExpr *b) {
    uint32_t count = system->constraints.count;
    bool is_proved = require_order(system, side, b, 0, a) && !may_have_solution(system);
    system->constraints.count = count;
    return is_proved;
}

/* Subscripts */

static bool require_equal(System *system, const CPolynomial subscripts[2]);

/* Tries `width` as the length of a row. */
static bool require_equal_in_rows(System *system, const CPolynomial subscripts[2], const CExpr *width) {
    Arena *arena = system->prover->arena;
    CPolynomial rows[2];
    CPolynomial columns[2];
    for (Side side = FIRST; side <= SECOND; side++) {
        c_polynomial_divide(arena, subscripts[side], width, &rows[side], &columns[side]);

        /* `a[i * n + n - 1]` is in row `i`, and not at -1 in the next. */
        const CExpr *column = c_polynomial_expr(arena, columns[side], C_INT);
        if (!is_proved_less(system, side, c_number(arena, -1), column)) {
            column = c_plus(arena, column, width);
            columns[side] = c_polynomial(arena, column);
            rows[side] = c_polynomial_sum(arena, rows[side], -1, c_polynomial(arena, c_number(arena, 1)));
            if (!is_proved_less(system, side, c_number(arena, -1), column)) return false;
        }
        if (!is_proved_less(system, side, column, width)) return false;
    }

    require_equal(system, rows);
    require_equal(system, columns);
    return true;
}

static bool require_equal(System *system, const CPolynomial subscripts[2]) {
    Constraint equal = {.is_zero = true};
    bool is_linear = add_terms(system, &equal, FIRST, 1, subscripts[FIRST]) &&
                     add_terms(system, &equal, SECOND, -1, subscripts[SECOND]);
    if (is_linear) LIST_PUSH(system->prover->arena, system->constraints, equal);

    /* Products that differ between the two are unknowns with no bounds, so it may still help to take them apart. Where
     * the subscripts gave no constraint, their terms are weighted so that those in common do not cancel. */
    CPolynomial terms =
        c_polynomial_sum(system->prover->arena, subscripts[FIRST], is_linear ? -1 : 3, subscripts[SECOND]);
    CExprs tried = {0};
    for (uint32_t i = 0; i < terms.count; i++) {
        for (uint32_t k = 0; k < terms.items[i].count; k++) {
            const CExpr *atom = terms.items[i].atoms[k];
            bool is_new = terms.items[i].count > 1 && c_is_invariant(atom, system->region->block);
            for (uint32_t t = 0; t < tried.count; t++) is_new &= !c_equal(tried.items[t], atom);
            if (!is_new) continue;

            LIST_PUSH(system->prover->arena, tried, atom);
            if (is_linear && !may_have_solution(system)) return true;
            if (require_equal_in_rows(system, subscripts, atom)) return true;
        }
    }
    return is_linear;
}

static void require_same_element(System *system) {
    Arena *arena = system->prover->arena;
    const CExpr *a = system->accesses[FIRST]->element;
    const CExpr *b = system->accesses[SECOND]->element;
    bool is_alike = a->count == b->count;

    for (uint32_t d = 0; d < (is_alike ? a->count : 1); d++)
        require_equal(system, (CPolynomial[]){c_polynomial(arena, is_alike ? a->operands[d] : c_offset(arena, a)),
                                              c_polynomial(arena, is_alike ? b->operands[d] : c_offset(arena, b))});
}

/* Questions */

static uint32_t common_loops(const CRegion *region, const CAccess *a, const CAccess *b) {
    uint32_t depth = MIN(c_depth(a->nest), c_depth(b->nest));
    while (loop_at(a->nest, depth) != loop_at(b->nest, depth)) depth--;
    return depth - c_depth(region->around);
}

/* The load and the store of an element that is kept in a register no longer stand where the C had them. */
static bool has_moved(const CAccess *access) {
    const CStmt *stmt = access->stmt;
    const CVariable *kept = stmt->kind == C_ASSIGN ? (access->is_write ? stmt->value : stmt->target)->variable : NULL;
    return kept && kept->stands_for;
}

/* Whether a dependence of `b` on `a` would be on something that stands after it in the C. */
static bool runs_backward(const CAccess *a, const CAccess *b) {
    return a->order > b->order && (c_same_element(a->element, b->element) || (!has_moved(a) && !has_moved(b)));
}

/* A pragma vouches for what cannot be proved. It does not overrule a distance that is plain to see, and a local array
 * may be private to each thread. */
static bool is_vouched_for(Arena *arena, const CStmt *loop, const CAccess *a, const CAccess *b) {
    int32_t distance = 0;
    const CExpr *stride = loop->pragma.is_parallel ? c_stride(arena, loop, a->element) : NULL;
    bool is_plain = stride && stride->kind == C_CONSTANT && c_distance(a->element, b->element, &distance);
    bool is_allowed = loop->pragma.is_only_simd && !runs_backward(a, b);
    return loop->pragma.is_parallel && !is_plain && !is_allowed && a->element->variable->is_pointer;
}

static bool moves_on(Arena *arena, const CStmt *loop, const CAccess *a, const CAccess *b) {
    const CExpr *stride = loop->nonzero_stride ? c_stride(arena, loop, a->element) : NULL;
    return stride && c_equal(stride, loop->nonzero_stride) && c_same_element(a->element, b->element);
}

/* Two accesses of one loop's own body, at a constant distance, need no solver: the distance must be so many strides. */
static bool is_plainly_apart(Arena *arena, const CRegion *region, const CAccess *a, const CAccess *b,
                             const CDirection *directions, uint32_t count) {
    int32_t distance = 0;
    int64_t stride = 0;
    if (a->nest != b->nest || c_depth(a->nest) != c_depth(region->around) + 1 ||
        !c_distance(b->element, a->element, &distance))
        return false;

    const CExpr *step = c_stride(arena, a->nest->loop, a->element);
    if (!step || !c_is_int_constant(step, &stride) || !stride) return false;
    if (distance % stride) return true;

    int64_t rounds = distance / stride;
    CDirection only = rounds > 0 ? C_LATER_ROUND : rounds < 0 ? C_EARLIER_ROUND : C_SAME_ROUND;
    return count && directions[0] != C_ANY_ROUND && directions[0] != only;
}

bool c_may_meet(CProver *prover, const CRegion *region, const CAccess *a, const CAccess *b,
                const CDirection *directions, uint32_t count) {
    enum { MOST_STEPS = 200000 };
    if (a->element->variable != b->element->variable) return false;
    if (prover->steps > MOST_STEPS) return true;

    /* Nothing that is made here is needed afterwards. */
    Arena *lasting = prover->arena;
    Arena arena = {0};
    prover->arena = &arena;

    System system = {prover, region, {a, b}, .shared = {0}};
    bool is_outermost = true;
    bool is_excluded = is_plainly_apart(&arena, region, a, b, directions, count);
    for (uint32_t k = 0; k < count && !is_excluded; k++) {
        const CStmt *loop = loop_at(a->nest, c_depth(region->around) + k + 1)->loop;
        if (directions[k] == C_SAME_ROUND && loop->kind == C_FOR) LIST_PUSH(&arena, system.shared, loop->variable);
        is_excluded |= is_outermost && directions[k] == C_LATER_ROUND &&
                       (is_vouched_for(&arena, loop, a, b) || moves_on(&arena, loop, a, b));
        is_outermost &= directions[k] == C_SAME_ROUND;
        require_direction(&system, loop, directions[k]);
    }

    if (!is_excluded) {
        require_running(&system, FIRST);
        require_running(&system, SECOND);
        require_same_element(&system);
        is_excluded = !may_have_solution(&system);
    }

    prover->arena = lasting;
    arena_free(&arena);
    return !is_excluded;
}

bool c_may_follow_in_later_round(CProver *prover, const CRegion *region, const CAccess *a, const CAccess *b) {
    uint32_t common = common_loops(region, a, b);
    CDirection directions[C_DEEPEST_NEST + 1] = {0};
    for (uint32_t k = 0; k < common; k++) {
        directions[k] = C_LATER_ROUND;
        if (c_may_meet(prover, region, a, b, directions, k + 1)) return true;
        directions[k] = C_SAME_ROUND;
    }
    return false;
}

bool c_may_follow(CProver *prover, const CRegion *region, const CAccess *a, const CAccess *b) {
    if (a->element->variable != b->element->variable) return false;
    if (c_may_follow_in_later_round(prover, region, a, b)) return true;

    CDirection directions[C_DEEPEST_NEST + 1];
    for (uint32_t k = 0; k < COUNT_OF(directions); k++) directions[k] = C_SAME_ROUND;
    return a->order < b->order && c_may_meet(prover, region, a, b, directions, common_loops(region, a, b));
}

bool c_may_follow_later(CProver *prover, const CRegion *region, const CAccess *a, const CAccess *b) {
    return c_may_meet(prover, region, a, b, &(CDirection){C_LATER_ROUND}, 1);
}
