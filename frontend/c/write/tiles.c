/* Takes a filter whose number of taps is only known at run time a few taps at a time, for a cluster.
 *
 * A cluster keeps a window in registers only if its distances are fixed. Otherwise each tap is a gather from memory. So
 * the loop over the taps moves to the host, and the sums pass from call to call as a stream. No sum changes its order.
 *
 *     for (i ...) {                           for (i ...) s[i] = 0;
 *         float s = 0;                        for (done = 0; done < taps; done += 8)
 *         for (k = 0; k < taps; k++)    ->        for (i ...) s[i] = s[i] + h[done] * x[i + done] + ...;
 *             s += h[k] * x[i + k];           for (i ...) y[i] = s[i];
 *         y[i] = s;
 *     }
 *
 * The last tile ends with the last tap, and skips those that it shares with the tile before.
 */
#include "frontend/c/write/write.h"

/* With fewer rounds the calls cost more than they save, and the whole input may fit the scratchpad. */
enum { TILE_TAPS = 8, FEWEST_ROUNDS = 128, MOST_WORDS = 4, MOST_STREAMS = 8 };

typedef struct {
    CProgramWriter *writer;
    Arena *arena;
    const CStmt *loop;
    CBlock before, after;       /* the parts of its body around the nest */
    const CStmt *nest, *taps;   /* the outermost and the innermost of the loops in it */
    CVariables passed, streams; /* the variables that go from one part to another, and an array for each */
    bool has_failed;            /* a part is no parallel kernel */
} Tiling;

/* Recognising */

/* False unless the loops hold nothing but each other, have the same bounds in every round, and not all are fixed. */
static bool find_taps(Tiling *tiling) {
    bool varies = false;
    for (const CStmt *inner = tiling->nest;; inner = inner->body.items[0]) {
        if (inner->kind != C_FOR || c_jumps_out(inner->body, C_BREAK) ||
            !c_is_invariant(inner->start, c_just(&tiling->loop)) || !c_is_invariant(inner->end, c_just(&tiling->loop)))
            return false;

        varies |= c_rounds(tiling->arena, inner)->kind != C_CONSTANT;
        tiling->taps = inner;
        if (!c_has_loop(inner->body)) return varies;
        if (inner->body.count > 1) return false;
    }
}

static bool is_unit(const CExpr *slope) {
    int64_t value = 0;
    return slope && c_is_int_constant(slope, &value) && (value == 1 || value == -1);
}

/* Each read must be the same for all rounds, or a window that slides by one with both the round and the tap. */
static bool reads_windows(const Tiling *tiling) {
    Arena *arena = tiling->arena;
    CRegion region = c_region(arena, tiling->taps->body, NULL);
    uint32_t windows = 0;

    FOR_EACH_ACCESS(access, region) {
        const CExpr *offset = c_offset(arena, access->element);
        const CExpr *by_round = c_slope(arena, offset, tiling->loop->variable);
        if (access->is_write || access->guards.count || access->element->is_speculative || !by_round ||
            c_loads(offset) || !c_is_invariant(offset, tiling->before) || !c_is_invariant(offset, tiling->taps->body))
            return false;
        if (c_equal(by_round, c_number(arena, 0))) continue;

        const CExpr *by_tap = c_slope(arena, offset, tiling->taps->variable);
        if (!c_equal(by_round, c_number(arena, 1)) || !by_tap || !is_unit(c_times(arena, by_tap, tiling->taps->step)))
            return false;
        windows++;
    }
    return windows && windows + 2 * tiling->passed.count <= MOST_STREAMS;
}

static bool changes_what_lasts(const void *body, const CStmt *stmt) {
    const CVariable *variable = stmt->kind == C_ASSIGN ? c_root(stmt->target)->variable : NULL;
    return variable && !c_declares(*(const CBlock *)body, variable);
}

static bool find_passed(Tiling *tiling) {
    CBlock rest = c_part(tiling->loop->body, tiling->before.count, tiling->loop->body.count);
    CVariables used = c_variables_in(tiling->arena, rest);
    bool are_small = true;
    for (uint32_t i = 0; i < used.count; i++) {
        if (!c_declares(tiling->before, used.items[i])) continue;
        LIST_PUSH(tiling->arena, tiling->passed, used.items[i]);
        are_small &= used.items[i]->type->kind != TYPE_ARRAY && used.items[i]->type->words <= MOST_WORDS;
    }
    return are_small && tiling->passed.count;
}

static bool match_filter(Tiling *tiling) {
    CBlock body = tiling->loop->body;
    uint32_t at = 0;
    while (at < body.count && !c_has_loop(c_part(body, at, at + 1))) at++;
    if (at == body.count || !tiling->loop->kernel || !tiling->loop->kernel->is_parallel || tiling->loop->step != 1)
        return false;

    tiling->before = c_part(body, 0, at);
    tiling->nest = body.items[at];
    tiling->after = c_part(body, at + 1, body.count);

    /* A tap that is skipped is still computed, on a sum that the C never has, and a helper might not end on that. */
    return find_taps(tiling) && !c_any_stmt(c_part(body, 0, at + 1), changes_what_lasts, &body) &&
           !c_any_expr_in(tiling->taps->body, c_is_helper_call, NULL) && find_passed(tiling) && reads_windows(tiling);
}

bool c_has_taps(const void *arena, const CStmt *stmt) {
    return match_filter(&(Tiling){.arena = (Arena *)arena, .loop = stmt});
}

/* Writing */

static const CExpr *element_for(const Tiling *tiling, uint32_t i) {
    Arena *arena = tiling->arena;
    CVariable *stream = tiling->streams.items[i];
    const CExpr *round = c_minus(arena, c_use(arena, tiling->loop->variable), tiling->loop->start);
    return c_element(arena, stream, round, stream->place);
}

/* Calls a kernel that runs `code` in each round, and takes the variables that it needs. Unless it is the last, it hands
 * on those that it changes. */
static void add_pass(Tiling *tiling, CBlock *out, CBlock code, bool is_last) {
    Arena *arena = tiling->arena;
    Place place = tiling->loop->place;
    CStmt pass = *tiling->loop;
    pass.body = (CBlock){0};
    pass.kernel = NULL;

    for (uint32_t i = 0; i < tiling->passed.count; i++)
        if (c_block_mentions(code, tiling->passed.items[i]) && !c_declares(code, tiling->passed.items[i]))
            c_add_declare(arena, &pass.body, place, tiling->passed.items[i], element_for(tiling, i));
    c_add_all(arena, &pass.body, code);

    for (uint32_t i = 0; i < tiling->passed.count && !is_last; i++)
        if (c_assigns(code, tiling->passed.items[i]))
            c_add_assign(arena, &pass.body, place, element_for(tiling, i), c_use(arena, tiling->passed.items[i]));

    const CStmt *planned = c_plan_kernel(tiling->writer->prover, c_stmt(arena, pass), NULL, (CBlock){0});
    tiling->has_failed |= !planned->kernel || !planned->kernel->is_parallel;
    if (!tiling->has_failed && (planned->kernel->stores.count || planned->kernel->scalars.count))
        c_write_call(tiling->writer, out, planned);
}

/* The body of the innermost loop, for the tap with this number. */
static CBlock one_tap(const Tiling *tiling, const CExpr *number) {
    Arena *arena = tiling->arena;
    const CStmt *taps = tiling->taps;
    return c_replace_in(arena, taps->body, c_use(arena, taps->variable),
                        c_plus(arena, taps->start, c_times(arena, number, taps->step)));
}

/* Loads stay outside the condition, so that they can be peeks and arguments. */
static void add_tap_unless(const Tiling *tiling, CBlock *out, const CExpr *number, const CExpr *is_skipped) {
    Arena *arena = tiling->arena;
    Place place = tiling->taps->place;
    CBlock undoing = {0};
    for (uint32_t i = 0; i < tiling->passed.count; i++) {
        const CExpr *variable = c_use(arena, tiling->passed.items[i]);
        if (c_assigns(tiling->taps->body, variable->variable))
            c_add_assign(arena, &undoing, place, variable, c_add_temporary(arena, out, place, "before", variable));
    }

    c_add_all(arena, out, one_tap(tiling, number));
    c_add_if(arena, out, place, is_skipped, undoing, (CBlock){0});
}

static CBlock in_tiles(Tiling *tiling, const CExpr *count, int32_t width) {
    Arena *arena = tiling->arena;
    Place place = tiling->taps->place;
    CStmt tiles = {C_FOR,        place,        c_new_variable(arena, "done", C_INT, place), .start = c_number(arena, 0),
                   .end = count, .step = width};
    const CExpr *done = c_use(arena, tiles.variable);
    const CExpr *first = c_add_temporary(arena, &tiles.body, place, "first",
                                         c_min(arena, done, c_minus(arena, count, c_number(arena, width))));
    const CExpr *skipped = c_add_temporary(arena, &tiles.body, place, "skipped", c_minus(arena, done, first));

    CBlock tile = {0};
    for (int32_t k = 0; k < width - 1; k++)
        add_tap_unless(tiling, &tile, c_plus(arena, first, c_number(arena, k)),
                       c_binary(arena, C_LT, c_number(arena, k), skipped));
    c_add_all(arena, &tile, one_tap(tiling, c_plus(arena, first, c_number(arena, width - 1))));

    add_pass(tiling, &tiles.body, tile, false);
    return c_block_of(arena, c_stmt(arena, tiles));
}

static CBlock nest_on_host(Tiling *tiling, const CStmt *inner) {
    Arena *arena = tiling->arena;
    if (inner != tiling->taps)
        return c_block_of(arena, c_with_body(arena, inner, nest_on_host(tiling, inner->body.items[0])));

    CBlock code = {0};
    const CExpr *count =
        c_add_temporary(arena, &code, inner->place, "taps",
                        c_choice(arena, c_has_rounds(arena, inner), c_rounds(arena, inner), c_number(arena, 0)));
    CBlock wide = in_tiles(tiling, count, TILE_TAPS);
    c_add_if(arena, &code, inner->place, c_binary(arena, C_GE, count, c_number(arena, TILE_TAPS)), wide,
             in_tiles(tiling, count, 1));
    return code;
}

/* The arrays start as zeros. */
static bool does_more_than_zero(const void *unused, const CStmt *stmt) {
    (void)unused;
    return stmt->kind == C_ASSIGN && (stmt->value->kind != C_CONSTANT || stmt->value->bits);
}

bool c_write_tiles(CProgramWriter *writer, CBlock *out, const CStmt *loop) {
    Arena *arena = writer->arena;
    Tiling tiling = {writer, arena, .loop = loop};
    if (!match_filter(&tiling)) return false;

    const CExpr *is_long = c_binary(arena, C_GE, c_rounds(arena, loop), c_number(arena, FEWEST_ROUNDS));
    if (is_long->kind == C_CONSTANT && !is_long->bits) return false;

    CBlock tiled = {0};
    for (uint32_t i = 0; i < tiling.passed.count; i++) {
        const CVariable *variable = tiling.passed.items[i];
        CVariable *stream =
            c_new_stream(arena, arena_format(arena, "%s_each", variable->name), variable->type, loop->place);
        stream->is_written_whole = true;
        c_add(arena, &tiled, (CStmt){C_DECLARE, loop->place, stream, .value = c_rounds(arena, loop)});
        LIST_PUSH(arena, tiling.streams, stream);
    }

    uint32_t kernels = writer->functions->count;
    if (c_any_stmt(tiling.before, does_more_than_zero, NULL)) add_pass(&tiling, &tiled, tiling.before, false);
    c_add_all(arena, &tiled, nest_on_host(&tiling, tiling.nest));
    add_pass(&tiling, &tiled, tiling.after, true);
    if (tiling.has_failed) {
        writer->functions->count = kernels;
        return false;
    }

    CBlock plain = {0};
    if (is_long->kind != C_CONSTANT) c_write_call(writer, &plain, loop);
    c_add_if(arena, out, loop->place, is_long, tiled, plain);
    return true;
}
