/* Makes one call of a nest that goes over the rows of an image, where the planner has a call for each row.
 *
 *     for (i = 1; i < n - 1; i++)                     for (at = 0; at < (n - 2) * n - 2; at++)
 *         for (j = 1; j < n - 1; j++)           ->        b[n + 1 + at] = a[1 + at] + a[2 * n + 1 + at];
 *             b[i][j] = a[i - 1][j] + a[i + 1][j];
 *
 * The kernel runs on through the gaps between the rows, so each array is one slice. What it makes of the gaps is
 * dropped as the rest is put in place.
 */
#include "frontend/c/write/write.h"

typedef struct {
    Arena *arena;
    const CStmt *rows, *columns;
    const CExpr *pitch; /* the elements from one row to the next, in every array */
    CVariable *at;
} Image;

static bool is_extreme(const void *unused, const CExpr *expr) {
    (void)unused;
    return c_is_call(expr, "min") || c_is_call(expr, "max");
}

/* Rows must not overlap, and should be most of the pitch, which those of a tile are not. */
static bool fills_pitch(const Image *image, const CExpr *element) {
    Arena *arena = image->arena;
    const CExpr *length = c_rounds(arena, image->columns);
    int32_t gap = 0;
    int64_t known = 0;
    if (c_polynomial_is_constant(c_difference(arena, image->pitch, length), &gap))
        return gap >= 0 && !(c_is_int_constant(length, &known) && known < gap);

    /* C itself keeps a subscript within a row of constant size. */
    const CExpr *width = element->variable->sizes.items[element->variable->sizes.count - 1];
    return element->count > 1 && c_equal(width, image->pitch) && !c_any_expr(length, is_extreme, NULL) &&
           c_mentions(element->operands[element->count - 1], image->columns->variable);
}

static const CExpr *along_all_rows(void *context, const CExpr *expr) {
    Image *image = context;
    Arena *arena = image->arena;
    if (expr->kind != C_ELEMENT) return NULL;

    const CExpr *offset = c_offset(arena, expr);
    const CExpr *across = c_slope(arena, offset, image->columns->variable);
    const CExpr *down = c_slope(arena, offset, image->rows->variable);
    if (!across || !down || !c_equal(across, c_number(arena, 1)) || !c_is_invariant(offset, image->columns->body))
        return expr;

    if (!image->pitch) image->pitch = down;
    if (c_difference(arena, down, image->pitch).count || !fills_pitch(image, expr)) return expr;

    offset = c_replace(arena, offset, c_use(arena, image->columns->variable), image->columns->start);
    offset = c_replace(arena, offset, c_use(arena, image->rows->variable), image->rows->start);
    return c_expr(arena, *expr, C_EXPRS(c_plus(arena, offset, c_use(arena, image->at))));
}

static bool writes_plain_streams(const CKernelPlan *plan) {
    bool is_plain = plan && plan->is_parallel && !plan->scalars.count;
    for (uint32_t i = 0; is_plain && i < plan->stores.count; i++)
        is_plain = plan->stores.items[i].kind == C_STRIDED && plan->stores.items[i].stride == 1;
    return is_plain;
}

bool c_write_rows(CProgramWriter *writer, CBlock *out, const CStmt *rows) {
    Arena *arena = writer->arena;
    if (rows->kind != C_FOR || rows->step != 1 || !rows->body.count || rows->body.count > 2) return false;

    /* The columns may have an `assert` of their bounds in front, and an `if` around them. */
    const CStmt *check = rows->body.count == 2 ? rows->body.items[0] : NULL;
    if (check && (check->kind != C_ASSERT || !c_is_invariant(check->value, c_just(&rows)))) return false;

    /* Only a plain computation, with no helper, is sure to end whatever the gaps hold. */
    const CStmt *guard = rows->body.items[rows->body.count - 1];
    bool is_guarded = guard->kind == C_IF && guard->body.count == 1 && !guard->otherwise.count;
    const CStmt *columns = is_guarded ? guard->body.items[0] : guard;
    CBlock nest = c_just(&rows);
    if (!writes_plain_streams(columns->kernel) || columns->step != 1 || c_has_loop(columns->body) ||
        c_any_expr_in(columns->body, c_is_helper_call, NULL) || !c_is_invariant(columns->start, nest) ||
        !c_is_invariant(columns->end, nest) || (is_guarded && !c_is_invariant(guard->value, nest)))
        return false;

    Image image = {arena, rows, columns, .at = c_new_variable(arena, columns->variable->name, C_INT, rows->place)};
    CStmt all = {C_FOR, rows->place, image.at, .start = c_number(arena, 0), .step = 1, .runs = true};
    all.body = c_rewrite_block(arena, columns->body, along_all_rows, &image);
    if (!image.pitch || c_block_mentions(all.body, rows->variable) || c_block_mentions(all.body, columns->variable))
        return false;

    const CExpr *length = c_rounds(arena, columns);
    const CExpr *but_last = c_minus(arena, c_rounds(arena, rows), c_number(arena, 1));
    all.end = c_plus(arena, c_binary(arena, C_MUL, but_last, image.pitch), length);
    CStmt planned = *c_plan_kernel(writer->prover, c_stmt(arena, all), NULL, (CBlock){0});
    if (!writes_plain_streams(planned.kernel)) return false;

    CKernelPlan *plan = ARENA_COPY(arena, CKernelPlan, planned.kernel, 1);
    if (c_difference(arena, image.pitch, length).count) {
        plan->pitch = image.pitch;
        plan->row_length = length;
    }
    planned.kernel = plan;

    CBlock call = {0};
    const CExpr *runs = c_has_rounds(arena, rows);
    if (check) c_add_if(arena, out, check->place, runs, c_block_of(arena, check), (CBlock){0});
    if (is_guarded && !c_equal(runs, guard->value)) runs = c_binary(arena, C_BOTH, runs, guard->value);
    c_write_call(writer, &call, c_stmt(arena, planned));
    c_add_if(arena, out, rows->place, runs, call, (CBlock){0});
    return true;
}
