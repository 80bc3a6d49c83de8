/* Which elements of a pointer's array a call will touch, found before it touches any.
 *
 * C passes no lengths. But two pointers can be tested for overlap only if their extents are known, and a table needs
 * its extent because idle lanes load too. So for each access the function is cut down to what decides it: its *slice*.
 * A loop of the slice that only moves the subscript is replaced by its two ends, so most slices come to a few
 * multiplications. One such as that of `x[index[i]]` keeps its loop.
 */
#include "frontend/c/write/write.h"

/* What becomes of the `if`s. A slice that ignores them finds too much, which only a table cannot bear. */
typedef enum { KEEP_CONDITIONS, TAKE_BOTH_ARMS, TAKE_NO_STEPS } Conditions;

typedef struct {
    Arena *arena;
    const CAccess *access;
    Conditions conditions;
    CVariables needed;
    CVariables stepped;  /* those of them that are assigned under a condition */
    bool is_loose_wrong; /* the subscript depends on a condition, other than by counting up */
} Slicer;

/* Slicing */

static CBlock slice(Slicer *slicer, CBlock block, bool is_conditional, bool keeps_breaks);

static void add_note(const Slicer *slicer, CBlock *out) {
    Arena *arena = slicer->arena;
    const CAccess *access = slicer->access;
    const CExpr *happens = c_integer(arena, C_BOOL, true);
    for (uint32_t i = access->own_from; i < access->guards.count && slicer->conditions == KEEP_CONDITIONS; i++)
        happens = c_binary(arena, C_BOTH, happens, access->guards.items[i]);

    const CStmt *note = c_stmt(arena, (CStmt){C_EVALUATE, access->stmt->place, .value = access->element});
    c_add_if(arena, out, note->place, happens, c_block_of(arena, note), (CBlock){0});
}

/* Whether the slice keeps the statement for its own sake. */
static bool is_kept(const void *context, const CStmt *stmt) {
    const Slicer *slicer = context;
    const CVariable *variable = stmt->kind == C_ASSIGN ? c_root(stmt->target)->variable : NULL;
    return stmt == slicer->access->stmt || c_listed(slicer->needed, variable);
}

static void slice_loop(Slicer *slicer, CBlock *out, const CStmt *loop, bool is_conditional) {
    Arena *arena = slicer->arena;

    bool tests_access = loop == slicer->access->stmt;
    if (!c_any_stmt(c_just(&loop), is_kept, slicer)) return;

    slicer->is_loose_wrong |= loop->kind == C_WHILE || c_jumps_out(loop->body, C_BREAK);
    CStmt kept = *loop;
    kept.body = slice(slicer, loop->body, is_conditional, true);
    if (tests_access) {
        add_note(slicer, out);
        add_note(slicer, &kept.body);
    }

    if (kept.fits && slicer->conditions == KEEP_CONDITIONS)
        c_add(arena, out, (CStmt){C_ASSERT, kept.place, .value = kept.fits, .message = C_TOO_MANY_ROUNDS});
    kept.fits = NULL;
    c_add(arena, out, kept);
}

static CBlock slice(Slicer *slicer, CBlock block, bool is_conditional, bool keeps_breaks) {
    Arena *arena = slicer->arena;
    CBlock kept = {0};
    for (uint32_t i = 0; i < block.count; i++) {
        const CStmt *stmt = block.items[i];
        if (c_is_loop(stmt)) {
            slice_loop(slicer, &kept, stmt, is_conditional);
            continue;
        }
        if (stmt == slicer->access->stmt) add_note(slicer, &kept);

        if (stmt->kind == C_IF) {
            CBlock body = slice(slicer, stmt->body, true, keeps_breaks);
            CBlock otherwise = slice(slicer, stmt->otherwise, true, keeps_breaks);
            if (slicer->conditions != KEEP_CONDITIONS) c_add_all(arena, &body, otherwise);
            c_add_if(arena, &kept, stmt->place,
                     slicer->conditions == KEEP_CONDITIONS ? stmt->value : c_integer(arena, C_BOOL, true), body,
                     otherwise);
        } else if (stmt->kind == C_ASSIGN && c_listed(slicer->needed, c_root(stmt->target)->variable)) {
            const CExpr *step = c_increment(arena, stmt);
            slicer->is_loose_wrong |= is_conditional && !(step && step->kind == C_CONSTANT && step->bits <= INT16_MAX);
            if (is_conditional && step && !c_listed(slicer->stepped, stmt->target->variable))
                LIST_PUSH(arena, slicer->stepped, stmt->target->variable);
            if (!is_conditional || slicer->conditions != TAKE_NO_STEPS) LIST_PUSH(arena, kept, stmt);
        } else if (stmt->kind == C_BREAK ? keeps_breaks
                                         : stmt->kind == C_DECLARE && c_listed(slicer->needed, stmt->variable)) {
            LIST_PUSH(arena, kept, stmt);
        }
    }
    return kept;
}

/* Nothing after the last statement that has the access matters. */
static CBlock slice_of(Slicer *slicer, CBlock body) {
    while (!c_any_stmt(c_part(body, body.count - 1, body.count), c_is_same_stmt, slicer->access->stmt)) body.count--;

    for (;;) {
        CBlock kept = slice(slicer, body, false, false);
        CVariables used = c_variables_in(slicer->arena, kept);
        uint32_t known = slicer->needed.count;
        for (uint32_t i = 0; i < used.count; i++)
            if (!used.items[i]->is_in_memory && !c_listed(slicer->needed, used.items[i]))
                LIST_PUSH(slicer->arena, slicer->needed, used.items[i]);
        if (slicer->needed.count > known) continue;

        /* The function's own parameters may be assigned in the slice, so it works on copies. */
        kept = c_on_copies(slicer->arena, kept, c_changed_outside(slicer->arena, kept));
        return c_without_dead_code(slicer->arena, kept);
    }
}

/* The loads of a slice */

typedef struct {
    Arena *arena;
    CExprs *loads;
} LoadSearch;

static bool note_load(const void *context, const CExpr *expr) {
    const LoadSearch *search = context;
    if (expr->kind == C_ELEMENT) LIST_PUSH(search->arena, *search->loads, expr);
    return false;
}

/* A note names its element, and does not load it. */
static bool note_loads(const void *context, const CStmt *stmt) {
    if (stmt->kind != C_EVALUATE) return c_any_own_expr(stmt, note_load, context);
    for (uint32_t d = 0; d < stmt->value->count; d++) c_any_expr(stmt->value->operands[d], note_load, context);
    return false;
}

static CExprs loads_of(Arena *arena, CBlock block) {
    CExprs loads = {0};
    c_any_stmt(block, note_loads, &(LoadSearch){arena, &loads});
    return loads;
}

/* The slice runs first, so it must load nothing that the function writes earlier. */
static Obstacle find_stale_load(CProver *prover, const CRegion *region, CExprs loads) {
    for (uint32_t i = 0; i < loads.count; i++) {
        FOR_EACH_ACCESS(read, *region) {
            if (read->is_write || read->element->variable != loads.items[i]->variable ||
                read->element->place.line != loads.items[i]->place.line)
                continue;

            bool is_stale = c_declares(region->block, read->element->variable);
            FOR_EACH_ACCESS(write, *region) {
                is_stale = is_stale || (write->is_write && c_may_follow(prover, region, write, read));
            }
            if (is_stale)
                return (Obstacle){arena_format(prover->arena, "depends on `%s`, which the loop itself writes",
                                               c_describe(prover->arena, read->element)),
                                  read->element->place};
        }
    }
    return (Obstacle){0};
}

/* Closed forms. A note is now `low(offset, more)` or `high(offset, more)`, where `more` is an `int64` to be added. */

static const CStmt *end_note(Arena *arena, Place place, const char *end, const CExpr *offset, const CExpr *more) {
    return c_stmt(arena, (CStmt){C_EVALUATE, place, .value = c_call(arena, C_INT64, end, C_EXPRS(offset, more))});
}

static bool only_moves_notes(Arena *arena, CBlock block, CVariable *counter) {
    for (uint32_t i = 0; i < block.count; i++) {
        const CStmt *stmt = block.items[i];
        if (stmt->kind == C_EVALUATE) {
            if (!c_slope(arena, stmt->value->operands[0], counter) || c_mentions(stmt->value->operands[1], counter))
                return false;
        } else if (stmt->kind == C_BREAK || stmt->kind == C_WHILE ||
                   (stmt->value && c_mentions(stmt->value, counter)) ||
                   (stmt->target && c_mentions(stmt->target, counter)) || c_mentions(stmt->start, counter) ||
                   c_mentions(stmt->end, counter) || !only_moves_notes(arena, stmt->body, counter) ||
                   !only_moves_notes(arena, stmt->otherwise, counter)) {
            return false;
        }
    }
    return true;
}

static const CStmt *note_over_loop(Arena *arena, const CStmt *note, const CStmt *loop) {
    bool is_high = c_is_call(note->value, "high");
    const CExpr *offset = note->value->operands[0];
    const CExpr *more = note->value->operands[1];
    const CExpr *slope = c_slope(arena, offset, loop->variable);
    const CExpr *counter = loop->start;

    if (slope->kind == C_CONSTANT && ((int64_t)slope->bits * loop->step > 0) == is_high) {
        counter = c_last_value(arena, loop);
    } else if (slope->kind != C_CONSTANT) {
        const CExpr *span = c_convert(arena, C_INT64, c_minus(arena, c_last_value(arena, loop), loop->start));
        const CExpr *travel =
            c_binary(arena, C_MUL, c_polynomial_expr(arena, c_polynomial(arena, slope), C_INT64), span);
        more = c_binary(arena, C_ADD, more, (is_high ? c_max : c_min)(arena, travel, c_integer(arena, C_INT64, 0)));
    }
    return end_note(arena, note->place, note->value->name,
                    c_tidy(arena, c_replace(arena, offset, c_use(arena, loop->variable), counter)), more);
}

static CBlock over_loop(Arena *arena, CBlock block, const CStmt *loop) {
    CBlock rewritten = {0};
    for (uint32_t i = 0; i < block.count; i++) {
        CStmt stmt =
            block.items[i]->kind == C_EVALUATE ? *note_over_loop(arena, block.items[i], loop) : *block.items[i];
        stmt.body = over_loop(arena, stmt.body, loop);
        stmt.otherwise = over_loop(arena, stmt.otherwise, loop);
        c_add(arena, &rewritten, stmt);
    }
    return rewritten;
}

static CBlock in_closed_form(Arena *arena, CBlock block) {
    CBlock rewritten = {0};
    for (uint32_t i = 0; i < block.count; i++) {
        CStmt stmt = *block.items[i];
        stmt.body = in_closed_form(arena, stmt.body);
        stmt.otherwise = in_closed_form(arena, stmt.otherwise);

        if (stmt.kind == C_EVALUATE) {
            const CExpr *nothing = c_integer(arena, C_INT64, 0);
            LIST_PUSH(arena, rewritten, end_note(arena, stmt.place, "low", c_offset(arena, stmt.value), nothing));
            LIST_PUSH(arena, rewritten, end_note(arena, stmt.place, "high", c_offset(arena, stmt.value), nothing));
        } else if (stmt.kind == C_FOR && !c_changed_outside(arena, stmt.body).count &&
                   only_moves_notes(arena, stmt.body, stmt.variable)) {
            c_add_if(arena, &rewritten, stmt.place, c_has_rounds(arena, &stmt), over_loop(arena, stmt.body, &stmt),
                     (CBlock){0});
        } else if (stmt.kind != C_FOR || c_changed_outside(arena, stmt.body).count ||
                   !c_search_from_ends(arena, &rewritten, c_stmt(arena, stmt))) {
            c_add(arena, &rewritten, stmt);
        }
    }
    return rewritten;
}

/* Unsigned variables that are subtracted, or have a huge constant taken from them, may have wrapped, so only the low
 * bits of such an offset are right. */
static const CExpr *as_int64(Arena *arena, const CExpr *offset) {
    CPolynomial terms = c_polynomial(arena, offset);
    const CExpr *wide = c_polynomial_expr(arena, terms, C_INT64);

    for (uint32_t i = 0; i < terms.count; i++) {
        int32_t factor = terms.items[i].factor;
        if (!terms.items[i].count && (factor < INT32_MIN / 2 || factor > INT32_MAX / 2))
            return c_convert(arena, C_INT64, offset);

        for (uint32_t k = 0; k < terms.items[i].count && factor < 0; k++) {
            const CExpr *atom = terms.items[i].atoms[k];
            if (atom->kind == C_CONVERT && atom->operands[0]->type->word == WORD_UINT)
                return c_convert(arena, C_INT64, offset);
        }
    }
    return wide;
}

static CBlock widening(Arena *arena, CBlock block, const CExtent *extent) {
    CBlock rewritten = {0};
    for (uint32_t i = 0; i < block.count; i++) {
        CStmt stmt = *block.items[i];
        stmt.body = widening(arena, stmt.body, extent);
        stmt.otherwise = widening(arena, stmt.otherwise, extent);

        if (stmt.kind == C_EVALUATE) {
            bool is_high = c_is_call(stmt.value, "high");
            const CExpr *end = c_use(arena, is_high ? extent->end : extent->first);
            const CExpr *offset = as_int64(arena, stmt.value->operands[0]);
            offset = c_binary(arena, C_ADD, c_binary(arena, C_ADD, offset, stmt.value->operands[1]),
                              c_integer(arena, C_INT64, is_high));
            stmt = (CStmt){C_ASSIGN, stmt.place, .target = end, .value = (is_high ? c_max : c_min)(arena, end, offset)};
        }
        c_add(arena, &rewritten, stmt);
    }
    return rewritten;
}

/* The whole */

static bool is_load_free(Arena *arena, CBlock block) { return !loads_of(arena, block).count; }

static bool passes_on(const void *counter, const CStmt *stmt) {
    bool is_own = stmt->kind == C_EVALUATE || (stmt->kind == C_ASSIGN && c_is_use(stmt->target, counter));
    return !is_own &&
           (c_mentions(stmt->value, counter) || c_mentions(stmt->start, counter) || c_mentions(stmt->end, counter));
}

/* Between no steps and all of them lie the values that a counter of appends can have. */
static bool add_loose(Arena *arena, CBlock body, const CAccess *access, CBlock *slices) {
    Slicer most = {arena, access, .conditions = TAKE_BOTH_ARMS};
    Slicer least = {arena, access, .conditions = TAKE_NO_STEPS};
    CBlock upper = slice_of(&most, body);
    CBlock lower = slice_of(&least, body);
    if (most.is_loose_wrong || !is_load_free(arena, upper)) return false;

    /* That holds if the counter does nothing but move the subscript up. */
    const CExpr *offset = c_offset(arena, access->element);
    for (uint32_t i = 0; i < most.stepped.count; i++) {
        const CExpr *slope = c_slope(arena, offset, most.stepped.items[i]);
        if (!slope || slope->kind != C_CONSTANT || (int64_t)slope->bits <= 0 ||
            c_any_stmt(upper, passes_on, most.stepped.items[i]))
            return false;
    }

    c_add_all(arena, slices, upper);
    if (most.stepped.count) c_add_all(arena, slices, lower);
    return true;
}

/* Whether an earlier access of the same rounds finds all that this one would. */
static bool is_covered(Arena *arena, const CRegion *region, const CAccess *access) {
    FOR_EACH_ACCESS(other, *region) {
        if (other == access || !c_same_element(other->element, access->element) || !access->nest ||
            !c_is_invariant(c_offset(arena, access->element), access->nest->loop->body))
            continue;
        bool is_plain = other->nest == access->nest && other->guards.count <= access->guards.count &&
                        (access->stmt->kind != C_WHILE || other->stmt == access->stmt) &&
                        !c_jumps_out(access->nest->loop->body, C_BREAK);
        for (uint32_t i = 0; i < other->guards.count && is_plain; i++)
            is_plain = other->guards.items[i] == access->guards.items[i];
        if (is_plain && (other->guards.count < access->guards.count || other->order < access->order)) return true;
    }
    return false;
}

bool c_find_extent(CProver *prover, CBlock body, CExtent *extent, bool may_load, CBlock *out, Obstacle *why) {
    Arena *arena = prover->arena;
    CRegion region = c_region(arena, body, NULL);
    enum { MOST_LOADS = 128 };
    uint32_t all_loads = 0;

    FOR_EACH_ACCESS(access, region) {
        if (access->element->variable != extent->array || is_covered(arena, &region, access)) continue;

        CBlock kept = slice_of(&(Slicer){arena, access, .conditions = KEEP_CONDITIONS}, body);
        CExprs loads = loads_of(arena, kept);
        if (loads.count && !may_load) continue;

        all_loads += loads.count;
        if (all_loads > MOST_LOADS) {
            *why = (Obstacle){arena_format(arena, "the range of `%s` takes more than the limit of %d loads to find",
                                           extent->array->name, MOST_LOADS),
                              access->element->place};
            return false;
        }

        CBlock loose = {0};
        bool is_loose = loads.count && !extent->is_table && add_loose(arena, body, access, &loose);
        *why = is_loose ? (Obstacle){0} : find_stale_load(prover, &region, loads);
        if (why->reason) {
            why->reason = arena_format(arena, "the range of `%s` %s", c_describe(arena, access->element), why->reason);
            return false;
        }

        if (is_loose) kept = loose;
        extent->is_loose |= is_loose;
        c_add_all(arena, out, widening(arena, in_closed_form(arena, c_simplify(arena, kept)), extent));
    }
    return true;
}
