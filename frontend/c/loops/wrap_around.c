/* Removes *wrap-around* variables, which only hand on something that the next round could work out for itself.
 *
 *     for (i = 0; i < n; i++) {             the round with i = 0, as it was;
 *         y[i] = x[i] - last;       ->      for (i = 1; i < n; i++) {
 *         last = x[i];                          last = x[i - 1];
 *     }                                         y[i] = x[i] - last;
 *                                               last = x[i];
 *                                           }
 *
 * A delay line of such variables takes one peeled round for each.
 */
#include "frontend/c/loops/loops.h"

enum { MOST_PEELED = 8, LARGEST_REPEATED = 32 };

static bool passes_size(const void *count, const CExpr *expr) {
    (void)expr;
    return ++*(uint32_t *)count > LARGEST_REPEATED;
}

/* What a round leaves in the variable, in terms of its counter and of what the loop does not change; or null. */
static const CExpr *value_at_end(Arena *arena, const CStmt *loop, CVariable *variable) {
    const CExpr *value = c_use(arena, variable);
    for (uint32_t i = loop->body.count; i-- > 0;) {
        const CStmt *stmt = loop->body.items[i];
        if (c_is_invariant(value, c_just(&stmt))) continue;
        if (stmt->kind != C_ASSIGN || stmt->target->kind != C_VARIABLE) return NULL;

        value = c_replace(arena, value, stmt->target, stmt->value);
        if (c_any_expr(value, passes_size, &(uint32_t){0})) return NULL;
    }
    return c_is_invariant(value, loop->body) ? value : NULL;
}

/* The loop from its second round on, if that carries fewer variables. */
static const CStmt *after_first_round(Arena *arena, const CStmt *loop) {
    const CExpr *counter = c_use(arena, loop->variable);
    const CExpr *step = c_number(arena, loop->step);
    CVariables changed = c_changed_outside(arena, loop->body);
    CStmt rest = *loop;
    rest.body = (CBlock){0};

    for (uint32_t i = 0; i < changed.count; i++) {
        CVariable *variable = changed.items[i];
        const CExpr *value = c_sets_afresh(loop->body, variable) ? NULL : value_at_end(arena, loop, variable);
        if (value)
            c_add_assign(arena, &rest.body, loop->place, c_use(arena, variable),
                         c_replace(arena, value, counter, c_minus(arena, counter, step)));
    }
    if (!rest.body.count) return NULL;

    c_add_all(arena, &rest.body, loop->body);
    rest.start = c_plus(arena, loop->start, step);
    rest.runs = false;
    return c_stmt(arena, rest);
}

/* What the last round leaves is worked out after the loop, so that each round can have variables of its own. */
static CBlock with_last_values(Arena *arena, const CStmt *loop) {
    CStmt running = *loop;
    CBlock code = {0};
    running.runs = true;
    c_add(arena, &code, running);

    CVariables changed = c_changed_outside(arena, loop->body);
    for (uint32_t i = 0; i < changed.count; i++) {
        const CExpr *value = value_at_end(arena, loop, changed.items[i]);
        if (value)
            c_add_assign(arena, &code, loop->place, c_use(arena, changed.items[i]),
                         c_replace(arena, value, c_use(arena, loop->variable), c_last_value(arena, loop)));
    }
    return c_simplify(arena, code);
}

/* In place, the next round would find the element overwritten. So a loop in front copies the elements that are read
 * before any write reaches them, and this gives the loop that reads the copies. */
static const CStmt *reading_copies(CProver *prover, CBlock *front, const CStmt *loop, const CNest *around) {
    Arena *arena = prover->arena;
    CRegion region = c_region(arena, c_just(&loop), around);
    CBlock body = loop->body;

    FOR_EACH_ACCESS(read, region) {
        const CExpr *element = read->element;
        bool is_copied = !read->is_write && !read->guards.count && read->stmt->kind == C_ASSIGN &&
                         read->stmt->target->kind == C_VARIABLE && c_assigns(loop->body, element->variable) &&
                         c_stride(arena, loop, element) && !read->stmt->is_round_trip && !front->count;
        FOR_EACH_ACCESS(write, region) {
            is_copied = is_copied && !(write->is_write && c_may_follow(prover, &region, write, read));
        }
        if (!is_copied) continue;

        CVariable *copy = c_new_stream(arena, arena_format(arena, "%s_before", element->variable->name), element->type,
                                       element->place);
        const CExpr *round = c_times(arena, c_minus(arena, c_use(arena, loop->variable), loop->start), loop->step);
        const CExpr *copied = c_element(arena, copy, round, copy->place);
        c_add(arena, front, (CStmt){C_DECLARE, copy->place, copy, .value = c_rounds(arena, loop)});

        CBlock copying = {0};
        c_add_assign(arena, &copying, copy->place, copied, element);
        LIST_PUSH(arena, *front, c_with_body(arena, loop, copying));

        body = c_part(loop->body, 0, 0);
        for (uint32_t i = 0; i < loop->body.count; i++) {
            CStmt stmt = *loop->body.items[i];
            if (loop->body.items[i] == read->stmt) stmt.value = c_replace(arena, stmt.value, element, copied);
            c_add(arena, &body, stmt);
        }
    }
    return c_with_body(arena, loop, body);
}

CBlock c_peel_wrap_around(CProver *prover, const CStmt *loop, const CNest *around) {
    Arena *arena = prover->arena;
    CBlock code = {0};
    if (loop->kind != C_FOR || (loop->step != 1 && loop->step != -1) || c_jumps_out(loop->body, C_BREAK) ||
        c_has_loop(loop->body))
        return code;

    if (!after_first_round(arena, loop) && c_changed_outside(arena, loop->body).count)
        loop = reading_copies(prover, &code, loop, around);

    const CStmt *rest = loop;
    uint32_t peeled = 0;
    for (const CStmt *next = NULL; peeled < MOST_PEELED && (next = after_first_round(arena, rest)); peeled++)
        rest = next;
    if (!peeled) return (CBlock){0};

    CStmt first = *loop;
    CBlock round = {0};
    first.end = rest->start;
    c_add_if(arena, &round, loop->place,
             c_binary(arena, loop->step > 0 ? C_LT : C_GT, c_use(arena, loop->variable), loop->end), loop->body,
             (CBlock){0});
    first.body = round;

    c_add(arena, &code, first);
    c_add_if(arena, &code, loop->place, c_has_rounds(arena, rest), with_last_values(arena, rest), (CBlock){0});
    return code;
}
