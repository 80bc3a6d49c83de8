/* Lets a caller work in place, by passing one array for an input and an output, as in `scale(n, x, x)`.
 *
 * Code was planned as if the two were apart, so that each read of the input gives what it held at the start. That stays
 * true if an element is only ever read just before the same round overwrites it.
 */
#include "frontend/c/write/write.h"

/* The CPU's code may write a record straight from the input's memory, which an earlier output may have replaced. */
static bool has_one_output(const CKernelPlan *plan) {
    const CStore *first = plan->stores.items;
    for (uint32_t i = 1; i < plan->stores.count; i++)
        if (first[i].stmt->target->variable != first->stmt->target->variable ||
            first[i].stride != (int32_t)plan->stores.count)
            return false;
    return true;
}

static bool suits_its_kernel(Arena *arena, const CAccess *read) {
    const CNest *nest = read->nest;
    while (nest && !nest->loop->kernel) nest = nest->outer;
    if (!nest) return true;

    const CExpr *stride = c_stride(arena, nest->loop, read->element);
    bool is_scalar = read->element->type->kind == TYPE_WORD && stride && c_equal(stride, c_number(arena, 1));
    return is_scalar || has_one_output(nest->loop->kernel);
}

/* `read` has been made one of the written array. */
static bool is_harmless(CProver *prover, const CRegion *region, const CAccess *read, const CAccess *write) {
    if (c_may_follow(prover, region, write, read)) return false;
    if (!c_may_follow(prover, region, read, write)) return true;
    if (!c_same_element(read->element, write->element) || !suits_its_kernel(prover->arena, read)) return false;

    return !c_may_follow_in_later_round(prover, region, read, write);
}

static bool reads_stay_ahead(CProver *prover, CBlock block, const CVariable *input, CVariable *output) {
    enum { MOST_ACCESSES = 64 };
    CRegion region = c_region(prover->arena, block, NULL);
    if (region.accesses.count > MOST_ACCESSES) return false;

    FOR_EACH_ACCESS(access, region) {
        if (access->element->variable != input) continue;

        CExpr element = *access->element;
        element.variable = output;
        CAccess read = *access;
        read.element = &element;
        FOR_EACH_ACCESS(write, region) {
            if (write->is_write && write->element->variable == output && !is_harmless(prover, &region, &read, write))
                return false;
        }
    }
    return true;
}

static bool have_one_shape(const CVariable *a, const CVariable *b) {
    bool is_alike = type_equal(a->type, b->type) && a->sizes.count == b->sizes.count;
    for (uint32_t d = 1; is_alike && d < a->sizes.count; d++) is_alike = c_equal(a->sizes.items[d], b->sizes.items[d]);
    return is_alike;
}

/* The bound of a loop is read once in the analysis, though the C reads it in every round. */
static bool may_bound_loop(const void *input, const CStmt *stmt) {
    bool ends_loop = stmt->kind == C_WHILE || (stmt->kind == C_IF && c_jumps_out(stmt->body, C_BREAK));
    return ends_loop && c_mentions(stmt->value, input);
}

bool c_may_coincide(CProgramWriter *writer, CAnalysis code, CVariable *a, CVariable *b) {
    CProver *prover = writer->prover;
    CVariable *input = c_assigns(code.simplified, a) ? b : a;
    CVariable *output = input == a ? b : a;
    return have_one_shape(a, b) && !c_assigns(code.simplified, input) &&
           !c_any_stmt(writer->source->body, may_bound_loop, input) &&
           reads_stay_ahead(prover, code.simplified, input, output) &&
           reads_stay_ahead(prover, code.planned, input, output);
}
