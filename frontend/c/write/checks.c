/* The checks that a program makes before its kernels run: that its arrays are long enough, or on the caller's memory
 * that they do not overlap. */
#include "frontend/c/write/write.h"

CVariable *c_variable_beside(CProgramWriter *writer, const CVariable *array, const char *suffix, const Type *type) {
    return c_new_variable(writer->arena, arena_format(writer->arena, "%s_%s", array->name, suffix), type, array->place);
}

/* An extent as `int64`s, which start empty and are then widened. */
static CExtent wide_extent(CProgramWriter *writer, CBlock *out, const CExtent *extent) {
    Arena *arena = writer->arena;
    CExtent wide = {extent->array, c_variable_beside(writer, extent->array, "low", C_INT64),
                    c_variable_beside(writer, extent->array, "high", C_INT64), .is_table = extent->is_table};
    c_add_declare(arena, out, extent->array->place, wide.first, c_integer(arena, C_INT64, INT32_MAX));
    c_add_declare(arena, out, extent->array->place, wide.end, c_integer(arena, C_INT64, -INT32_MAX));
    return wide;
}

static void add_assert(CProgramWriter *writer, CBlock *out, const CVariable *array, const CExpr *holds,
                       const char *complaint) {
    const char *message = arena_format(writer->arena, "the function %s '%s'", complaint, array->name);
    c_add(writer->arena, out, (CStmt){C_ASSERT, array->place, .value = holds, .message = message});
}

/* A table gives its last record for an index that is out of range, which would hide an array that is too short. */
void c_check_lengths(CProgramWriter *writer, CBlock *out, CBlock body) {
    Arena *arena = writer->arena;
    for (uint32_t i = 0; i < writer->extents.count; i++) {
        if (!writer->extents.items[i].is_table) continue;

        CExtent wide = wide_extent(writer, out, &writer->extents.items[i]);
        c_find_extent(writer->prover, body, &wide, false, out, &(Obstacle){0});
        const CExpr *length = c_convert(arena, C_INT64, c_call(arena, C_INT, "len", C_EXPRS(c_use(arena, wide.array))));
        add_assert(writer, out, wide.array,
                   c_binary(arena, C_GE, c_use(arena, wide.first), c_integer(arena, C_INT64, 0)),
                   "reaches before the start of");
        add_assert(writer, out, wide.array, c_binary(arena, C_LE, c_use(arena, wide.end), length),
                   "reaches past the end of");
    }
}

static bool may_overlap(CBlock body, const CVariable *a, const CVariable *b) {
    bool are_members = a->owner && a->owner == b->owner;
    return a != b && !are_members && !a->is_restrict && !b->is_restrict && (c_assigns(body, a) || c_assigns(body, b)) &&
           c_block_mentions(body, a) && c_block_mentions(body, b);
}

static const CExpr *byte_at(Arena *arena, const CExtent *extent, CVariable *element) {
    const CExpr *bytes = c_integer(arena, C_INT64, extent->array->type->bytes);
    return c_binary(arena, C_ADD, c_use(arena, extent->address),
                    c_binary(arena, C_MUL, c_convert(arena, C_INT64, c_use(arena, element)), bytes));
}

/* Finds the extents that are needed, and gives whether two of them overlap. Null if one cannot be found. */
static const CExpr *find_overlap(CProgramWriter *writer, CBlock *out, CAnalysis code, bool may_load, Obstacle *why) {
    Arena *arena = writer->arena;
    CBlock body = code.simplified;
    const CExpr *overlap = c_integer(arena, C_BOOL, false);

    for (uint32_t i = 0; i < writer->extents.count; i++) {
        const CExtent *extent = &writer->extents.items[i];
        if (!c_block_mentions(body, extent->array)) continue;

        bool is_needed = extent->is_table;
        for (uint32_t k = 0; k < writer->extents.count; k++)
            is_needed |= may_overlap(body, extent->array, writer->extents.items[k].array);

        CExtent wide = wide_extent(writer, out, extent);
        CBlock finding = {0};
        if (!c_find_extent(writer->prover, body, &wide, is_needed && may_load, &finding, why)) return NULL;
        c_add_all(arena, out, c_on_host(writer, c_extent_kernels(writer->prover, finding)));

        const CExpr *first = c_use(arena, wide.first);
        const CExpr *end = c_use(arena, wide.end);
        const CExpr *limit = c_integer(arena, C_INT64, INT32_MAX);
        const CExpr *fits = c_binary(
            arena, C_LE,
            c_max(arena, c_max(arena, end, c_unary(arena, C_NEGATE, first)), c_binary(arena, C_SUB, end, first)),
            limit);
        if (wide.is_loose)
            overlap = c_binary(arena, C_EITHER, overlap, c_unary(arena, C_NOT, fits));
        else
            add_assert(writer, out, extent->array, fits, "reaches 2^31 elements or more of");

        /* An extent that is empty lies at the pointer itself, and overlaps nothing. */
        const CExpr *is_used = c_binary(arena, C_LT, first, end);
        c_add_declare(arena, out, extent->array->place, extent->first,
                      c_choice(arena, is_used, c_convert(arena, C_INT, first), c_number(arena, 0)));
        c_add_declare(arena, out, extent->array->place, extent->end,
                      c_choice(arena, is_used, c_convert(arena, C_INT, end), c_number(arena, 0)));

        for (const CExtent *other = writer->extents.items; other < extent; other++) {
            if (!may_overlap(body, extent->array, other->array)) continue;
            const CExpr *start =
                c_max(arena, byte_at(arena, extent, extent->first), byte_at(arena, other, other->first));
            const CExpr *stop = c_min(arena, byte_at(arena, extent, extent->end), byte_at(arena, other, other->end));
            const CExpr *meets = c_binary(arena, C_LT, start, stop);
            if (c_may_coincide(writer, code, extent->array, other->array))
                meets = c_binary(arena, C_BOTH, meets,
                                 c_binary(arena, C_NE, c_use(arena, extent->address), c_use(arena, other->address)));
            overlap = c_binary(arena, C_EITHER, overlap, meets);
        }

        /* One expression for all pairs could be too deep. */
        if (overlap->count) overlap = c_add_temporary(arena, out, extent->array->place, "overlap", overlap);
    }
    return overlap;
}

/* Regions. A region has its pointers tested once, and then runs either as planned or as it was written, an access at a
 * time. The whole function is tried first. Where its extents depend on what it writes, its loops are tried one by one,
 * and then those inside them. */

static bool has_parallel_kernel(const void *unused, const CStmt *stmt) {
    (void)unused;
    return stmt->kernel && stmt->kernel->is_parallel;
}

static bool is_load(const void *unused, const CExpr *expr) {
    (void)unused;
    return expr->kind == C_ELEMENT || expr->kind == C_SLICE;
}

/* Adds a test, and `then` for where the pointers pass it. */
static void add_tested(Arena *arena, CBlock *out, CBlock test, const CExpr *overlap, CBlock then, Place place) {
    c_add_all(arena, out, test);
    c_add_if(arena, out, place, c_unary(arena, C_NOT, overlap), then, (CBlock){0});
}

/* False, with `why`, if a parallel kernel would be lost. */
static bool add_region(CProgramWriter *writer, CBlock *out, CBlock written, CAnalysis analysis, Obstacle *why) {
    Arena *arena = writer->arena;
    Place place = written.items[0]->place;
    bool is_parallel = c_any_stmt(analysis.planned, has_parallel_kernel, NULL);
    uint32_t kernels = writer->functions->count;
    for (uint32_t i = 0; i < writer->extents.count; i++) writer->extents.items[i].is_table = false;

    CBlock test = {0};
    writer->stores_back = (Obstacle){0};
    CBlock planned = c_on_host(writer, analysis.planned);
    bool has_kernels = writer->functions->count > kernels;
    const CExpr *overlap = find_overlap(writer, &test, analysis, has_kernels, why);
    bool test_loads = c_any_expr_in(test, is_load, NULL);
    if (writer->stores_back.reason) *why = writer->stores_back;

    /* One lane is little quicker than the host, so it is not worth a pass over the data. */
    if (!overlap || !has_kernels || writer->stores_back.reason || (test_loads && !is_parallel)) {
        writer->functions->count = kernels;
        if (is_parallel) return false;
        if (overlap && !test_loads) c_add_all(arena, out, test);
        c_add_all(arena, out, c_on_host(writer, written));
        return true;
    }

    const CExpr *is_done = c_add_temporary(arena, out, place, "is_done", c_integer(arena, C_BOOL, false));
    c_add_assign(arena, &planned, place, is_done, c_integer(arena, C_BOOL, true));
    CBlock tested = {0};
    add_tested(arena, &tested, test, overlap, planned, place);

    /* A test that follows indices must not get stale ones, so what can be known without them is tested first. */
    CBlock first_test = {0};
    const CExpr *first_overlap =
        test_loads ? find_overlap(writer, &first_test, analysis, false, why) : c_integer(arena, C_BOOL, false);
    add_tested(arena, out, first_test, first_overlap, tested, place);
    c_add_if(arena, out, place, c_unary(arena, C_NOT, is_done), c_on_host(writer, written), (CBlock){0});
    return true;
}

/* A loop's region starts with the assignments in front of it, which give its counter a start. */
static CBlock in_regions(CProgramWriter *writer, CBlock block, Obstacle *slow) {
    Arena *arena = writer->arena;
    CBlock code = {0};
    CBlock front = {0};

    for (uint32_t i = 0; i < block.count; i++) {
        CStmt stmt = *block.items[i];
        if (stmt.kind == C_ASSIGN && stmt.target->kind == C_VARIABLE) {
            LIST_PUSH(arena, front, block.items[i]);
            continue;
        }

        Obstacle why = {0};
        CBlock region = c_part(front, 0, front.count);
        LIST_PUSH(arena, region, block.items[i]);
        if (!c_is_loop(&stmt) || !add_region(writer, &code, region, c_analyze(writer->prover, region), &why)) {
            if (why.reason && !c_has_loop(stmt.body)) *slow = why;
            stmt.body = in_regions(writer, stmt.body, slow);
            stmt.otherwise = in_regions(writer, stmt.otherwise, slow);
            c_add_all(arena, &code, front);
            c_add_all(arena, &code,
                      stmt.kind == C_ASSIGN ? c_on_host(writer, c_part(block, i, i + 1))
                                            : c_block_of(arena, c_stmt(arena, stmt)));
        }
        front = (CBlock){0};
    }

    c_add_all(arena, &code, front);
    return code;
}

CBlock c_for_pointers(CProgramWriter *writer, CAnalysis whole, Obstacle *slow) {
    CBlock written = c_simplify(writer->arena, writer->source->body);
    CBlock code = {0};
    return !written.count || add_region(writer, &code, written, whole, &(Obstacle){0})
               ? code
               : in_regions(writer, written, slow);
}
