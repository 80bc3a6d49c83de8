/* Shortens the loops that are left in the code which finds an extent. See extents.c, whose notes these are. */
#include "frontend/c/write/write.h"

/* Searching from both ends. Where only a condition keeps a loop, as in `if (x[i] > 0) y[i] = 1`, the extent ends at the
 * first and the last round that make the access. */

typedef struct {
    Arena *arena;
    const CStmt *loop;
    const CExpr **offset; /* that all notes have */
} NoteSearch;

static bool is_unsteady(const void *context, const CStmt *stmt) {
    const NoteSearch *search = context;
    if (stmt->kind != C_EVALUATE) return false;

    const CExpr *offset = stmt->value->operands[0];
    const CExpr *slope = c_slope(search->arena, offset, search->loop->variable);
    if (!*search->offset) *search->offset = offset;
    return !slope || !c_is_invariant(slope, search->loop->body) || c_loads(offset) ||
           !c_equal(offset, *search->offset) || !c_is_invariant(offset, search->loop->body) ||
           stmt->value->operands[1]->kind != C_CONSTANT;
}

/* Raises the flag after each note, and leaves every loop once it is up. */
static CBlock until_found(Arena *arena, CBlock block, const CExpr *found) {
    CBlock rewritten = {0};
    for (uint32_t i = 0; i < block.count; i++) {
        CStmt stmt = *block.items[i];
        stmt.body = until_found(arena, stmt.body, found);
        stmt.otherwise = until_found(arena, stmt.otherwise, found);
        if (c_is_loop(&stmt))
            c_add_if(arena, &stmt.body, stmt.place, found,
                     c_block_of(arena, c_stmt(arena, (CStmt){C_BREAK, .place = stmt.place})), (CBlock){0});

        c_add(arena, &rewritten, stmt);
        if (stmt.kind == C_EVALUATE) c_add_assign(arena, &rewritten, stmt.place, found, c_integer(arena, C_BOOL, true));
    }
    return rewritten;
}

bool c_search_from_ends(Arena *arena, CBlock *out, const CStmt *loop) {
    const CExpr *offset = NULL;
    if (c_jumps_out(loop->body, C_BREAK) || c_any_stmt(loop->body, is_unsteady, &(NoteSearch){arena, loop, &offset}) ||
        !offset)
        return false;

    CStmt backward = *loop;
    backward.start = c_last_value(arena, loop);
    backward.end = c_plus(arena, loop->start, c_number(arena, loop->step > 0 ? -1 : 1));
    backward.step = -loop->step;

    CBlock search = {0};
    const CExpr *nothing = c_integer(arena, C_BOOL, false);
    const CExpr *first = c_add_temporary(arena, out, loop->place, "found_first", nothing);
    const CExpr *last = c_add_temporary(arena, &search, loop->place, "found_last", nothing);
    c_add_all(arena, &search, until_found(arena, c_block_of(arena, c_stmt(arena, backward)), last));

    c_add_all(arena, out, until_found(arena, c_block_of(arena, loop), first));
    c_add_if(arena, out, loop->place, first, search, (CBlock){0});
    return true;
}

/* Kernels. A pass over an array of indices is a minimum and a maximum. It cannot use a table, whose extent is not known
 * yet. */

static bool is_loop_or_assert(const void *unused, const CStmt *stmt) {
    (void)unused;
    return c_is_loop(stmt) || stmt->kind == C_ASSERT;
}

static bool takes_only_streams(Arena *arena, const CStmt *loop) {
    if (loop->kind != C_FOR || c_jumps_out(loop->body, C_BREAK) || c_any_stmt(loop->body, is_loop_or_assert, NULL))
        return false;

    CRegion region = c_region(arena, c_block_of(arena, loop), NULL);
    FOR_EACH_ACCESS(access, region) {
        const CExpr *stride = c_stride(arena, loop, access->element);
        if (!stride || stride->kind != C_CONSTANT || (int64_t)stride->bits < 0 ||
            !c_always_touches(arena, loop->body, access->element))
            return false;
    }
    return region.accesses.count;
}

/* The rows of a sparse matrix, whose bounds come from data, are too short to pay for a call. */
static CBlock with_kernels(CProver *prover, CBlock block, CBlock whole) {
    CBlock planned = {0};
    for (uint32_t i = 0; i < block.count; i++) {
        CStmt stmt = *block.items[i];
        if (takes_only_streams(prover->arena, &stmt) && c_is_invariant(stmt.end, whole)) {
            c_add_all(prover->arena, &planned, c_plan(prover, c_part(block, i, i + 1)));
            continue;
        }

        stmt.body = with_kernels(prover, stmt.body, c_is_loop(&stmt) && !whole.count ? stmt.body : whole);
        stmt.otherwise = with_kernels(prover, stmt.otherwise, whole);
        c_add(prover->arena, &planned, stmt);
    }
    return planned;
}

CBlock c_extent_kernels(CProver *prover, CBlock code) { return with_kernels(prover, code, (CBlock){0}); }
