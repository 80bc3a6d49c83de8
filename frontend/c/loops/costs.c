/* A rough time for planned code. It knows no machine: only that lanes share the work, that streams are cheaper than
 * gathers and scatters, that a call has a fixed cost, and that the host is slow. */
#include "frontend/c/loops/loops.h"

/* Times are in operations of one lane. */
static const double LANES = 16;
static const double USUAL_ROUNDS = 512, USUAL_WHILE_ROUNDS = 32;
static const double CALL = 100, HOST_SLOWDOWN = 8, HOST_ACCESS = 4;
static const double GATHER = 1.5, SCATTER = 5, STRIDED = 2, RECURRENCE = 4;

typedef struct {
    Arena *arena;
    const CStmt *kernel; /* null on the host */
} Costing;

static double rounds_of(Arena *arena, const CStmt *loop) {
    int64_t rounds = 0;
    if (loop->kind != C_FOR) return USUAL_WHILE_ROUNDS;
    return c_is_int_constant(c_rounds(arena, loop), &rounds) ? (double)MAX(rounds, 1) : USUAL_ROUNDS;
}

static double operation_cost(const Costing *costing) {
    if (!costing->kernel) return HOST_SLOWDOWN;
    return costing->kernel->kernel->is_parallel ? 1 / MIN(LANES, rounds_of(costing->arena, costing->kernel)) : 1;
}

/* Whether the lanes of a row, or the rounds of one lane, read the same element or neighbours. */
static bool is_dense(const Costing *costing, const CExpr *element) {
    const CStmt *loop = costing->kernel;
    const CExpr *offset = c_offset(costing->arena, element);
    const CExpr *slope = loop->kind == C_FOR ? c_slope(costing->arena, offset, loop->variable) : NULL;
    return slope && slope->kind == C_CONSTANT && (int64_t)slope->bits * loop->step >= 0 &&
           (int64_t)slope->bits * loop->step <= 1;
}

static double expr_cost(const Costing *costing, const CExpr *expr) {
    if (!expr || !expr->count) return 0;
    if (expr->kind == C_ELEMENT && !costing->kernel) return HOST_SLOWDOWN * HOST_ACCESS;
    if (expr->kind == C_ELEMENT) return operation_cost(costing) + (is_dense(costing, expr) ? 0 : GATHER);

    double cost = operation_cost(costing);
    for (uint32_t i = 0; i < expr->count; i++) cost += expr_cost(costing, expr->operands[i]);
    return cost;
}

static double store_cost(const Costing *costing, const CStmt *stmt) {
    for (uint32_t i = 0; costing->kernel && i < costing->kernel->kernel->stores.count; i++) {
        const CStore *store = &costing->kernel->kernel->stores.items[i];
        if (store->stmt != stmt) continue;
        if (store->kind == C_SCATTERED || store->kind == C_SCATTER_ADDED) return SCATTER;
        return store->stride > 1 ? STRIDED : 2 * operation_cost(costing);
    }
    return expr_cost(costing, stmt->target);
}

static double block_cost(Costing costing, CBlock block) {
    double total = 0;
    for (uint32_t i = 0; i < block.count; i++) {
        const CStmt *stmt = block.items[i];
        Costing inside = stmt->kernel ? (Costing){costing.arena, stmt} : costing;
        double cost = expr_cost(&inside, stmt->value) + block_cost(inside, stmt->body) +
                      (stmt->is_usual ? 0 : block_cost(inside, stmt->otherwise));
        if (stmt->kind == C_ASSIGN) cost += store_cost(&inside, stmt);

        if (c_is_loop(stmt)) {
            bool is_serial = inside.kernel && !inside.kernel->kernel->is_parallel;
            cost = (cost + operation_cost(&inside) + (is_serial ? RECURRENCE : 0)) * rounds_of(costing.arena, stmt);
        }
        total += cost + (stmt->kernel ? CALL : 0);
    }
    return total;
}

double c_cost(Arena *arena, CBlock planned) { return block_cost((Costing){arena, NULL}, planned); }
