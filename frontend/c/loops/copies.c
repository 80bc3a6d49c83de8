/* Two ways to spend memory on a better nest: scalar expansion, and a transposed copy. */
#include "frontend/c/loops/loops.h"

/* Scalar expansion. A variable of each round becomes an element, so that it no longer ties statements together:
 *
 *     for (j ...) {                               for (j ...) {
 *         float s = 0;                                s[j] = 0;
 *         for (i ...) y[i][j] = s += x[i][j];  ->     for (i ...) y[i][j] = s[j] += x[i][j];
 *     }                                           }
 */

/* An integer may be a subscript or a bound, which must stay a variable. */
static bool is_worth_expanding(const CStmt *loop, uint32_t declared_at) {
    const CStmt *stmt = loop->body.items[declared_at];
    if (stmt->kind != C_DECLARE || stmt->variable->is_in_memory || !c_is_floating(stmt->variable->type)) return false;

    for (uint32_t i = declared_at; i < loop->body.count; i++)
        if (loop->body.items[i]->kind == C_FOR && c_block_mentions(c_part(loop->body, i, i + 1), stmt->variable))
            return true;
    return false;
}

CBlock c_expand_scalars(Arena *arena, const CStmt *loop) {
    CBlock code = {0};
    if (loop->kind != C_FOR || loop->step != 1 || c_jumps_out(loop->body, C_BREAK)) return code;

    CBlock body = {0};
    CExprs variables = {0};
    CExprs elements = {0};
    const CExpr *round = c_minus(arena, c_use(arena, loop->variable), loop->start);
    for (uint32_t i = 0; i < loop->body.count; i++) {
        const CStmt *stmt = loop->body.items[i];
        if (!is_worth_expanding(loop, i)) {
            LIST_PUSH(arena, body, stmt);
            continue;
        }

        CVariable *array = c_new_stream(arena, stmt->variable->name, stmt->variable->type, stmt->place);
        c_add(arena, &code, (CStmt){C_DECLARE, stmt->place, array, .value = c_rounds(arena, loop)});
        LIST_PUSH(arena, variables, c_use(arena, stmt->variable));
        LIST_PUSH(arena, elements, c_element(arena, array, round, stmt->place));
    }
    if (!code.count) return code;

    for (uint32_t i = 0; i < variables.count; i++)
        body = c_replace_in(arena, body, variables.items[i], elements.items[i]);
    CStmt expanded = *c_with_body(arena, loop, body);
    expanded.runs = true;
    expanded.fits = NULL;
    c_add(arena, &code, expanded);

    CBlock guarded = {0};
    c_add_if(arena, &guarded, loop->place, c_has_rounds(arena, loop), code, (CBlock){0});
    return guarded;
}

/* Transposition. In `c[i][j] += a[i][k] * b[j][k]` the lanes would each walk along a row of `b`, and do so again for
 * every `i`. With a transposed copy they read neighbours. */

/* A matrix that each round of a loop reads again. */
typedef struct {
    const CAccess *access;
    CStmt rows, columns; /* with the bounds of all rounds together */
} Reread;

/* The rows of all rounds make one range if one end stays put and the other moves steadily. */
static bool cover_all_rounds(Arena *arena, const CStmt *outer, CStmt *rows) {
    CBlock whole = c_just(&outer);
    bool is_end_moving = c_is_invariant(rows->start, whole);
    const CExpr **moving = is_end_moving ? &rows->end : &rows->start;
    const CExpr *slope = c_slope(arena, *moving, outer->variable);
    if (!slope || slope->kind != C_CONSTANT || !c_is_invariant(is_end_moving ? rows->start : rows->end, whole))
        return false;

    bool is_widest_last = ((int64_t)slope->bits * outer->step > 0) == is_end_moving;
    *moving = c_tidy(arena, c_replace(arena, *moving, c_use(arena, outer->variable),
                                      is_widest_last ? c_last_value(arena, outer) : outer->start));
    rows->runs = false;
    rows->fits = NULL;
    return c_is_invariant(*moving, whole);
}

static bool is_plain_loop(const CStmt *loop) {
    return loop->kind == C_FOR && loop->step == 1 && !c_jumps_out(loop->body, C_BREAK);
}

static bool is_reread(Arena *arena, const CStmt *outer, const CAccess *access, Reread *reread) {
    const CExpr *element = access->element;
    if (access->is_write || access->guards.count || c_depth(access->nest) != 3 ||
        c_assigns(outer->body, element->variable))
        return false;

    const CStmt *inner[] = {access->nest->loop, access->nest->outer->loop};
    if (!is_plain_loop(inner[0]) || !is_plain_loop(inner[1])) return false;

    const CExpr *offset = c_offset(arena, element);
    const CExpr *slopes[] = {c_slope(arena, offset, inner[0]->variable), c_slope(arena, offset, inner[1]->variable)};
    if (!slopes[0] || !slopes[1]) return false;

    uint32_t along = c_equal(slopes[1], c_number(arena, 1));
    *reread = (Reread){access, *inner[!along], *inner[along]};
    const CExpr *corner = c_replace(arena, offset, c_use(arena, inner[0]->variable), c_number(arena, 0));
    corner = c_tidy(arena, c_replace(arena, corner, c_use(arena, inner[1]->variable), c_number(arena, 0)));

    /* Rows that overlap would make the copy larger than the array. */
    int32_t gap = 0;
    bool are_apart =
        (element->count > 1 && c_mentions(element->operands[element->count - 1], reread->columns.variable) &&
         !c_mentions(element->operands[element->count - 1], reread->rows.variable) &&
         c_mentions(offset, reread->rows.variable)) ||
        (c_polynomial_is_constant(c_difference(arena, slopes[!along], c_rounds(arena, &reread->columns)), &gap) &&
         gap >= 0);

    CBlock whole = c_just(&outer);
    return are_apart && c_equal(slopes[along], c_number(arena, 1)) && c_is_invariant(corner, whole) &&
           !c_loads(corner) && c_is_invariant(slopes[!along], whole) && c_is_invariant(reread->columns.start, whole) &&
           c_is_invariant(reread->columns.end, whole) && cover_all_rounds(arena, outer, &reread->rows);
}

/* Adds the copying to `out`, and gives the element of the copy. */
static const CExpr *add_transposed(Arena *arena, CBlock *out, Reread reread) {
    const CExpr *element = reread.access->element;
    CVariable *copy = c_new_stream(arena, arena_format(arena, "%s_transposed", element->variable->name), element->type,
                                   element->place);
    const CExpr *height = c_rounds(arena, &reread.rows);
    const CExpr *size = c_tidy(arena, c_binary(arena, C_MUL, height, c_rounds(arena, &reread.columns)));
    const CExpr *is_read =
        c_binary(arena, C_BOTH, c_has_rounds(arena, &reread.rows), c_has_rounds(arena, &reread.columns));
    c_add(arena, out,
          (CStmt){C_DECLARE, element->place, copy, .value = c_choice(arena, is_read, size, c_number(arena, 0))});

    const CExpr *column = c_minus(arena, c_use(arena, reread.columns.variable), reread.columns.start);
    const CExpr *row = c_minus(arena, c_use(arena, reread.rows.variable), reread.rows.start);
    const CExpr *copied =
        c_element(arena, copy, c_plus(arena, c_binary(arena, C_MUL, column, height), row), element->place);

    reread.rows.body = (CBlock){0};
    reread.rows.pragma = reread.columns.pragma = (CPragma){0};
    c_add_assign(arena, &reread.rows.body, element->place, copied, element);
    reread.columns.body = c_block_of(arena, c_stmt(arena, reread.rows));
    c_add(arena, out, reread.columns);
    return copied;
}

static bool is_same_expr(const void *wanted, const CExpr *expr) { return c_equal(expr, wanted); }

CBlock c_transpose_reads(Arena *arena, const CStmt *loop) {
    CBlock code = {0};
    if (loop->kind != C_FOR || c_jumps_out(loop->body, C_BREAK)) return code;

    CStmt reading = *loop;
    CRegion region = c_region(arena, c_block_of(arena, loop), NULL);
    FOR_EACH_ACCESS(access, region) {
        Reread reread;
        bool is_left = c_any_expr_in(reading.body, is_same_expr, access->element);
        if (is_left && is_reread(arena, loop, access, &reread))
            reading.body = c_replace_in(arena, reading.body, access->element, add_transposed(arena, &code, reread));
    }
    if (!code.count) return code;

    reading.runs = true;
    reading.fits = NULL;
    c_add(arena, &code, reading);

    CBlock guarded = {0};
    c_add_if(arena, &guarded, loop->place, c_has_rounds(arena, loop), code, (CBlock){0});
    return guarded;
}
