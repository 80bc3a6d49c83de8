/* Cuts the edges off a kernel, where tests of its counter keep reads inside an array. In between the tests always go
 * one way, so they can be dropped, and the reads become streams and windows.
 *
 *     for (i = 0; i < n; i++)                        for (i = 0; i < taps - 1; i++) as it was;
 *         for (k = 0; k < taps; k++)        ->       for (; i < n; i++)
 *             if (i >= k) s += x[i - k];                 for (k = 0; k < taps; k++) s += x[i - k];
 */
#include "frontend/c/loops/loops.h"

typedef struct {
    Arena *arena;
    const CStmt *loop;
    const CNest *inner; /* the loops inside it around the code at hand */
    const CExpr *first,
        *end; /* of the rounds in which all the dropped tests go their usual way, as `int64`s; or null */
} Interior;

/* One test */

/* The `int` that a side of a comparison is, if no arithmetic in it can have wrapped. Otherwise null. */
static const CExpr *as_int(const CExpr *side) {
    const CExpr *inside = side->kind == C_CONVERT ? side->operands[0] : NULL;
    if (inside && inside->kind == C_VARIABLE && inside->variable->is_natural && c_is_integer(side->type) &&
        side->type->bytes >= C_INT->bytes)
        return inside;
    return side->type == C_INT && !c_any_expr(side, c_may_wrap, NULL) && !c_loads(side) ? side : NULL;
}

/* The least that `gap` comes to in a round whose counter is zero, as an `int64`; or null if that is not known. The host
 * works it out even where the C does not, so it must not call a helper, which might never end. */
static const CExpr *least_gap(const Interior *interior, const CExpr *gap) {
    Arena *arena = interior->arena;
    const CExpr *zero = c_number(arena, 0);
    const CExpr *least = c_integer(arena, C_INT64, 0);
    for (const CNest *nest = interior->inner; nest; nest = nest->outer) {
        const CStmt *inner = nest->loop;
        if (inner->kind != C_FOR || !c_mentions(gap, inner->variable)) continue;

        const CExpr *slope = c_slope(arena, gap, inner->variable);
        if (!slope || slope->kind != C_CONSTANT) return NULL;

        /* A bound is right only as a whole `int`, since its terms may wrap. */
        const CExpr *worst = (int64_t)slope->bits * inner->step > 0 ? inner->start : c_last_value(arena, inner);
        least = c_binary(arena, C_ADD, least,
                         c_binary(arena, C_MUL, c_convert(arena, C_INT64, worst), c_convert(arena, C_INT64, slope)));
        gap = c_replace(arena, gap, c_use(arena, inner->variable), zero);
    }

    gap = c_replace(arena, gap, c_use(arena, interior->loop->variable), zero);
    least = c_binary(arena, C_ADD, least, c_polynomial_expr(arena, c_polynomial(arena, gap), C_INT64));
    return c_is_invariant(least, c_just(&interior->loop)) && !c_any_expr(least, c_is_helper_call, NULL) ? least : NULL;
}

static bool is_also_in(const void *other, const CExpr *expr) {
    return expr->kind == C_VARIABLE && c_mentions(other, expr->variable);
}

/* A test that has to do with the loop's end guards that edge, and any other guards its start. */
static bool guards_end(const Interior *interior, const CExpr *gap) {
    const CExpr *end = interior->loop->end;
    if (end->kind != C_CONSTANT) return c_any_expr(gap, is_also_in, end);

    CPolynomial terms = c_polynomial(interior->arena, gap);
    int64_t constant = 0;
    for (uint32_t i = 0; i < terms.count; i++)
        if (!terms.items[i].count) constant = terms.items[i].factor;
    return 2 * MAX(constant, -constant) > (int64_t)end->bits;
}

static bool holds_at(COperator op, int sign) {
    return op == C_LT   ? sign < 0
           : op == C_LE ? sign <= 0
           : op == C_GT ? sign > 0
           : op == C_GE ? sign >= 0
                        : (op == C_EQ) == !sign;
}

/* Narrows the interior to where `a - b` has one sign, or is zero too if the test treats that alike. Gives the sign, or
 * 0 if it cannot. */
static int settle(Interior *interior, const CExpr *test) {
    Arena *arena = interior->arena;
    const CExpr *a = as_int(test->operands[0]);
    const CExpr *b = as_int(test->operands[1]);
    const CExpr *slope = a && b ? c_slope(arena, c_minus(arena, a, b), interior->loop->variable) : NULL;
    int64_t rise = 0;
    if (!slope || !c_is_int_constant(slope, &rise) || (rise != 1 && rise != -1)) return 0;

    bool is_at_end = guards_end(interior, c_minus(arena, a, b));
    int sign = is_at_end ? (int)-rise : (int)rise;
    const CExpr *rest = least_gap(interior, c_times(arena, c_minus(arena, a, b), sign));
    if (!rest) return 0;

    /* The gap is `rest - i` or `rest + i`, and must be at least the margin. */
    int64_t margin = test->kind == C_OPERATION && holds_at(test->op, 0) != holds_at(test->op, sign);
    const CExpr **edge = is_at_end ? &interior->end : &interior->first;
    const CExpr *own = is_at_end ? c_binary(arena, C_ADD, rest, c_integer(arena, C_INT64, 1 - margin))
                                 : c_binary(arena, C_SUB, c_integer(arena, C_INT64, margin), rest);
    *edge = *edge ? (is_at_end ? c_min : c_max)(arena, *edge, own) : own;
    return sign;
}

static const CExpr *settled(void *context, const CExpr *expr) {
    Interior *interior = context;
    bool is_min = c_is_call(expr, "min");
    bool is_extreme = is_min || c_is_call(expr, "max");
    if (!is_extreme && !(expr->kind == C_OPERATION && c_is_comparison(expr->op))) return NULL;

    const CExpr *test = c_rewrite_operands(interior->arena, expr, settled, interior);
    int sign = test->kind == expr->kind ? settle(interior, test) : 0;
    if (!sign) return test;
    return is_extreme ? test->operands[(sign > 0) == is_min]
                      : c_integer(interior->arena, C_BOOL, holds_at(test->op, sign));
}

static CBlock without_tests(Interior *interior, CBlock block) {
    Arena *arena = interior->arena;
    CBlock code = {0};
    for (uint32_t i = 0; i < block.count; i++) {
        CStmt stmt = c_rewrite_own(arena, block.items[i], settled, interior);
        const CNest *outer = interior->inner;
        if (c_is_loop(&stmt)) interior->inner = c_nest_in(arena, outer, &stmt);
        stmt.body = without_tests(interior, stmt.body);
        stmt.otherwise = without_tests(interior, stmt.otherwise);
        interior->inner = outer;

        if (stmt.kind == C_IF)
            c_add_if(arena, &code, stmt.place, stmt.value, stmt.body, stmt.otherwise);
        else
            c_add(arena, &code, stmt);
    }
    return code;
}

/* The loop */

/* Whether every round makes the same reads, each at a place that moves steadily with the counter. */
static bool reads_evenly(Arena *arena, const CStmt *loop) {
    CRegion region = c_region(arena, c_just(&loop), NULL);
    FOR_EACH_ACCESS(access, region) {
        if (access->is_write) continue;
        if ((access->guards.count && !c_always_touches(arena, loop->body, access->element)) ||
            !c_slope(arena, c_offset(arena, access->element), loop->variable))
            return false;

        for (const CNest *nest = access->nest; nest->loop != loop; nest = nest->outer)
            if (nest->loop->kind != C_FOR || c_jumps_out(nest->loop->body, C_BREAK) ||
                !c_is_invariant(nest->loop->start, region.block) || !c_is_invariant(nest->loop->end, region.block))
                return false;
    }
    return true;
}

/* Adds the loop's rounds from `start` to `end`. False if they are no parallel kernel. */
static bool add_rounds(CProver *prover, CBlock *out, CStmt part, const CExpr *start, const CExpr *end,
                       const CNest *around) {
    Arena *arena = prover->arena;
    part.start = start;
    part.end = end;
    part.runs = false;
    const CExpr *runs = c_has_rounds(arena, &part);

    part.runs = true;
    part.kernel = NULL;
    const CStmt *planned = c_plan_kernel(prover, c_stmt(arena, part), around, (CBlock){0});
    c_add_if(arena, out, part.place, runs, c_block_of(arena, planned), (CBlock){0});
    return planned->kernel && planned->kernel->is_parallel;
}

/* An edge as an `int` from `low` to `high`. */
static const CExpr *held_edge(Arena *arena, CBlock *out, Place place, const CExpr *edge, const CExpr *low,
                              const CExpr *high) {
    edge = c_min(arena, c_max(arena, edge, c_convert(arena, C_INT64, low)), c_convert(arena, C_INT64, high));
    return c_add_temporary(arena, out, place, "edge", c_convert(arena, C_INT, edge));
}

/* Gives the loop itself if there is no gain. */
static CBlock in_three_parts(CProver *prover, const CStmt *loop, const CNest *around) {
    Arena *arena = prover->arena;
    CBlock whole = c_block_of(arena, loop);
    if (!loop->kernel->is_parallel || loop->step != 1 || reads_evenly(arena, loop)) return whole;

    Interior interior = {arena, .loop = loop};
    CBlock middle = c_block_of(arena, c_with_body(arena, loop, without_tests(&interior, loop->body)));
    if (!interior.first && !interior.end) return whole;
    middle = c_simplify(arena, middle);
    if (middle.count != 1 || middle.items[0]->kind != C_FOR || !reads_evenly(arena, middle.items[0])) return whole;

    CBlock code = {0};
    const CExpr *first =
        interior.first ? held_edge(arena, &code, loop->place, interior.first, loop->start, loop->end) : loop->start;
    const CExpr *end = interior.end ? held_edge(arena, &code, loop->place, interior.end, first, loop->end) : loop->end;
    bool are_parallel = !interior.first || add_rounds(prover, &code, *loop, loop->start, first, around);
    are_parallel &= add_rounds(prover, &code, *middle.items[0], first, end, around);
    are_parallel &= !interior.end || add_rounds(prover, &code, *loop, end, loop->end, around);
    return are_parallel ? code : whole;
}

CBlock c_cut_edges(CProver *prover, CBlock planned, const CNest *around) {
    Arena *arena = prover->arena;
    CBlock code = {0};
    for (uint32_t i = 0; i < planned.count; i++) {
        CStmt stmt = *planned.items[i];
        if (stmt.kernel) {
            c_add_all(arena, &code, in_three_parts(prover, planned.items[i], around));
        } else if (stmt.body.count || stmt.otherwise.count) {
            const CNest *inside = c_is_loop(&stmt) ? c_nest_in(arena, around, planned.items[i]) : around;
            stmt.body = c_cut_edges(prover, stmt.body, inside);
            stmt.otherwise = c_cut_edges(prover, stmt.otherwise, inside);
            c_add(arena, &code, stmt);
        } else {
            LIST_PUSH(arena, code, planned.items[i]);
        }
    }
    return code;
}
