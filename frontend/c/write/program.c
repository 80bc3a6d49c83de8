/* Makes the program of a function: its parameters, the host's code, and the checks in front of that. */
#include "frontend/c/write/write.h"

#define C_INT64 type_word(WORD_INT64)

CExtent *c_extent_of(CProgramWriter *writer, const CVariable *array) {
    for (uint32_t i = 0; i < writer->extents.count; i++)
        if (writer->extents.items[i].array == array) return &writer->extents.items[i];
    return NULL;
}

/* The host's code */

/* The host replaces whole records. */
static void add_partial_store(Arena *arena, CBlock *out, const CStmt *store) {
    const CExpr *element = c_root(store->target);
    const CExpr *record =
        c_add_temporary(arena, out, store->place, arena_format(arena, "%s_value", element->variable->name), element);
    c_add_assign(arena, out, store->place, c_replace(arena, store->target, element, record), store->value);
    c_add_assign(arena, out, store->place, element, record);
}

static CBlock on_host(CProgramWriter *writer, CBlock block) {
    Arena *arena = writer->arena;
    CBlock code = {0};
    for (uint32_t i = 0; i < block.count; i++) {
        CStmt stmt = *block.items[i];

        /* In the caller's memory a call for each row is quicker, since it writes in place. */
        if (!stmt.kernel && writer->form != C_FOR_POINTERS && c_write_rows(writer, &code, block.items[i])) continue;

        if (stmt.kernel) {
            c_write_call(writer, &code, block.items[i]);
        } else if (stmt.kind == C_ASSIGN && stmt.target->kind != C_ELEMENT && c_root(stmt.target)->kind == C_ELEMENT) {
            add_partial_store(arena, &code, &stmt);
        } else {
            if (stmt.why.reason)
                remark_add(arena, &writer->remarks, (Remark){REMARK_C_LOOP_ON_HOST, stmt.place, .why = stmt.why});
            stmt.fits = NULL;
            writer->host_loops += c_is_loop(&stmt);
            stmt.body = on_host(writer, stmt.body);
            writer->host_loops -= c_is_loop(&stmt);
            stmt.otherwise = on_host(writer, stmt.otherwise);
            c_add(arena, &code, stmt);
        }
    }
    return code;
}

/* Extents */

static CVariable *beside(CProgramWriter *writer, const CVariable *array, const char *suffix, const Type *type) {
    return c_new_variable(writer->arena, arena_format(writer->arena, "%s_%s", array->name, suffix), type, array->place);
}

/* An extent as `int64`s, which start empty and are then widened. */
static CExtent wide_extent(CProgramWriter *writer, CBlock *out, const CExtent *extent) {
    Arena *arena = writer->arena;
    CExtent wide = {extent->array, beside(writer, extent->array, "low", C_INT64),
                    beside(writer, extent->array, "high", C_INT64), extent->is_table};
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
static void check_lengths(CProgramWriter *writer, CBlock *out, CBlock body) {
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
    return a != b && !a->is_restrict && !b->is_restrict && (c_assigns(body, a) || c_assigns(body, b)) &&
           c_block_mentions(body, a) && c_block_mentions(body, b);
}

static const CExpr *byte_at(Arena *arena, CVariable *address, const CExtent *extent, CVariable *element) {
    const CExpr *bytes = c_integer(arena, C_INT64, extent->array->type->bytes);
    return c_binary(arena, C_ADD, c_use(arena, address),
                    c_binary(arena, C_MUL, c_convert(arena, C_INT64, c_use(arena, element)), bytes));
}

/* Finds the extents that are needed, and gives whether two of them overlap. Null if one cannot be found. */
static const CExpr *find_overlap(CProgramWriter *writer, CBlock *out, CBlock body, CVariables addresses,
                                 Obstacle *why) {
    Arena *arena = writer->arena;
    const CExpr *overlap = c_integer(arena, C_BOOL, false);

    for (uint32_t i = 0; i < writer->extents.count; i++) {
        const CExtent *extent = &writer->extents.items[i];
        bool is_needed = extent->is_table;
        for (uint32_t k = 0; k < writer->extents.count; k++)
            is_needed |= may_overlap(body, extent->array, writer->extents.items[k].array);

        CExtent wide = wide_extent(writer, out, extent);
        CBlock finding = {0};
        if (!c_find_extent(writer->prover, body, &wide, is_needed, &finding, why)) return NULL;
        c_add_all(arena, out, on_host(writer, c_extent_kernels(writer->prover, finding)));

        const CExpr *first = c_use(arena, wide.first);
        const CExpr *end = c_use(arena, wide.end);
        const CExpr *limit = c_integer(arena, C_INT64, INT32_MAX);
        const CExpr *fits = c_binary(
            arena, C_LE,
            c_max(arena, c_max(arena, end, c_unary(arena, C_NEGATE, first)), c_binary(arena, C_SUB, end, first)),
            limit);
        add_assert(writer, out, extent->array, fits, "reaches 2^31 elements or more of");

        /* An extent that is empty lies at the pointer itself, and overlaps nothing. */
        const CExpr *is_used = c_binary(arena, C_LT, first, end);
        c_add_declare(arena, out, extent->array->place, extent->first,
                      c_choice(arena, is_used, c_convert(arena, C_INT, first), c_number(arena, 0)));
        c_add_declare(arena, out, extent->array->place, extent->end,
                      c_choice(arena, is_used, c_convert(arena, C_INT, end), c_number(arena, 0)));

        for (const CExtent *other = writer->extents.items; other < extent; other++) {
            if (!may_overlap(body, extent->array, other->array)) continue;
            CVariable *here = addresses.items[i];
            CVariable *there = addresses.items[other - writer->extents.items];
            const CExpr *start =
                c_max(arena, byte_at(arena, here, extent, extent->first), byte_at(arena, there, other, other->first));
            const CExpr *stop =
                c_min(arena, byte_at(arena, here, extent, extent->end), byte_at(arena, there, other, other->end));
            overlap = c_binary(arena, C_EITHER, overlap, c_binary(arena, C_LT, start, stop));
        }
    }
    return overlap;
}

/* Where pointers overlap, the host runs the C as it was written, an access at a time. */
static CBlock for_pointers(CProgramWriter *writer, const CAnalysis *analysis, CBlock planned, CVariables addresses,
                           Obstacle *slow) {
    Arena *arena = writer->arena;
    CBlock as_written = on_host(writer, c_without_dead_code(arena, analysis->read->body));
    CBlock code = {0};
    const CExpr *overlap = find_overlap(writer, &code, analysis->simplified, addresses, slow);
    if (!overlap) return as_written;

    c_add_if(arena, &code, analysis->read->place, overlap, as_written, planned);
    return code;
}

/* Parameters */

/* An array that is written is the output `p_out`, which starts as a copy of the input `p`. */
static void add_pointer(CProgramWriter *writer, CFunction *program, CVariable *array) {
    Arena *arena = writer->arena;
    LIST_PUSH(arena, writer->extents,
              (CExtent){array, beside(writer, array, "first", C_INT), beside(writer, array, "end", C_INT), false});
    if (!c_assigns(writer->source->body, array)) {
        LIST_PUSH(arena, program->params, (CParameter){array, .kind = PARAM_INPUT});
        return;
    }

    CVariable *input = c_new_stream(arena, array->name, array->type, array->place);
    LIST_PUSH(arena, program->params, (CParameter){input, .kind = PARAM_INPUT});
    LIST_PUSH(arena, program->params,
              (CParameter){array, PARAM_OUTPUT, .name = arena_format(arena, "%s_out", array->name)});
    c_add_assign(arena, &program->body, array->place, c_use(arena, array), c_use(arena, input));
}

/* A struct is no result, so it leaves as a stream of one record. */
static void add_result(CProgramWriter *writer, CFunction *program, CBlock *closing) {
    Arena *arena = writer->arena;
    CVariable *result = writer->source->result;
    if (result->type->kind == TYPE_WORD) {
        LIST_PUSH(arena, program->params, (CParameter){result, .kind = PARAM_RESULT});
        return;
    }

    CVariable *stream = c_new_stream(arena, result->name, result->type, result->place);
    LIST_PUSH(arena, program->params, (CParameter){stream, .kind = PARAM_OUTPUT});
    c_add_declare(arena, &program->body, result->place, result, NULL);
    c_add(arena, closing, (CStmt){C_PUT, result->place, stream, .value = c_use(arena, result)});
}

void c_write_program(CProver *prover, const CAnalysis *analysis, CForm form, CFunctions *functions, Obstacle *slow) {
    Arena *arena = prover->arena;
    const CFunction *source = analysis->read;
    CProgramWriter writer = {prover, arena, source, form, .functions = functions, .planned = analysis->planned};
    CFunction *program = ARENA_NEW(arena, CFunction);
    *program = (CFunction){C_PROGRAM, source->name, .place = source->place};

    CVariables addresses = {0};
    for (uint32_t i = 0; i < source->params.count; i++) {
        CVariable *variable = source->params.items[i].variable;
        if (!variable->is_in_memory) {
            LIST_PUSH(arena, program->params, source->params.items[i]);
            continue;
        }

        add_pointer(&writer, program, variable);
        LIST_PUSH(arena, addresses, beside(&writer, variable, "address", C_INT64));
        if (form == C_FOR_POINTERS)
            LIST_PUSH(arena, program->params, (CParameter){addresses.items[addresses.count - 1], .kind = PARAM_VALUE});
    }
    CBlock closing = {0};
    if (source->result) add_result(&writer, program, &closing);

    CBlock code = on_host(&writer, analysis->planned);
    program->remarks = writer.remarks;
    if (form == C_FOR_RUNNING) check_lengths(&writer, &program->body, analysis->simplified);
    if (form == C_FOR_POINTERS) code = for_pointers(&writer, analysis, code, addresses, slow);

    c_add_all(arena, &program->body, code);
    c_add_all(arena, &program->body, closing);
    LIST_PUSH(arena, *functions, program);
}
