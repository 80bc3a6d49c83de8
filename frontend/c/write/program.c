/* Makes the program of a function: its parameters, and the host's code. */
#include "frontend/c/write/write.h"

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

/* On the caller's memory, one lane that lists its stores for a scatter is slower than the host, and may list any
 * number. */
static bool is_better_on_host(const CProgramWriter *writer, const CStmt *loop) {
    const CKernelPlan *plan = loop->kernel;
    bool scatters = false;
    for (const CStore *store = plan->stores.items; store && store < plan->stores.items + plan->stores.count; store++)
        scatters |= store->kind != C_STRIDED || (store->stmt->is_round_trip && !store->may_be_direct);
    return writer->form == C_FOR_POINTERS && !plan->is_parallel && scatters &&
           !c_any_expr_in(loop->body, c_is_speculative, NULL);
}

CBlock c_on_host(CProgramWriter *writer, CBlock block) {
    Arena *arena = writer->arena;
    CBlock code = {0};
    for (uint32_t i = 0; i < block.count; i++) {
        CStmt stmt = *block.items[i];

        /* In the caller's memory a call for each row is quicker, since it writes in place. */
        if (!stmt.kernel && writer->form != C_FOR_POINTERS && c_write_rows(writer, &code, block.items[i])) continue;

        if (writer->form == C_FOR_CLUSTERS && c_write_tiles(writer, &code, block.items[i])) continue;

        if (stmt.kernel && !is_better_on_host(writer, &stmt)) {
            c_write_call(writer, &code, block.items[i]);
        } else if (stmt.kind == C_ASSIGN && c_has_address(writer, stmt.target) &&
                   (stmt.target->kind != C_ELEMENT || stmt.is_round_trip)) {
            c_add_store(writer, &code, &stmt, "store_at", stmt.value);
        } else if (stmt.kind == C_ASSIGN && stmt.target->kind != C_ELEMENT && c_root(stmt.target)->kind == C_ELEMENT) {
            add_partial_store(arena, &code, &stmt);
        } else {
            if (stmt.why.reason)
                remark_add(arena, &writer->remarks, (Remark){REMARK_C_LOOP_ON_HOST, stmt.place, .why = stmt.why});
            stmt.fits = NULL;
            writer->host_loops += c_is_loop(&stmt);
            stmt.body = c_on_host(writer, stmt.body);
            writer->host_loops -= c_is_loop(&stmt);
            stmt.otherwise = c_on_host(writer, stmt.otherwise);
            c_add(arena, &code, stmt);
            c_note_old_value(writer, &code, &stmt);
        }
    }
    return code;
}

/* A struct may be far larger than the field that is wanted. */
static const CExpr *fetching_fields(void *context, const CExpr *expr) {
    CProgramWriter *writer = context;
    if (expr->kind == C_ELEMENT || expr->type->kind != TYPE_WORD || !c_has_address(writer, expr)) return NULL;
    return c_rewrite_operands(writer->arena, c_fetch(writer, expr), fetching_fields, writer);
}

/* Parameters */

static bool is_written(const CFunction *source, const CVariable *array) {
    for (uint32_t i = 0; i < source->members.count; i++)
        if (source->members.items[i]->owner == array && c_assigns(source->body, source->members.items[i])) return true;
    return c_assigns(source->body, array);
}

/* An array that is written is the output `p_out`, which starts as a copy of the input `p`. */
static void add_pointer(CProgramWriter *writer, CFunction *program, CVariable *array) {
    Arena *arena = writer->arena;
    CExtent extent = {array, c_variable_beside(writer, array, "first", C_INT),
                      c_variable_beside(writer, array, "end", C_INT),
                      .address = c_variable_beside(writer, array, "address", type_word(WORD_INT64))};
    LIST_PUSH(arena, writer->extents, extent);

    if (!is_written(writer->source, array)) {
        LIST_PUSH(arena, program->params, (CParameter){array, .kind = PARAM_INPUT});
        return;
    }

    CVariable *input = c_new_stream(arena, array->name, array->type, array->place);
    LIST_PUSH(arena, program->params, (CParameter){input, .kind = PARAM_INPUT});
    LIST_PUSH(arena, program->params,
              (CParameter){array, PARAM_OUTPUT, .name = arena_format(arena, "%s_out", array->name)});
    c_add_assign(arena, &program->body, array->place, c_use(arena, array), c_use(arena, input));
}

static void add_array(CProgramWriter *writer, CFunction *program, CVariable *array) {
    add_pointer(writer, program, array);
    if (writer->form == C_FOR_POINTERS)
        LIST_PUSH(writer->arena, program->params,
                  (CParameter){c_extent_of(writer, array)->address, .kind = PARAM_VALUE});
}

static const CExpr *recast(Arena *arena, const Type *type, const CExpr *stream) {
    return type_equal(type, stream->type) ? stream : c_call(arena, type, "bitcast", &stream, 1);
}

/* Where streams are values, a member is cut out of its struct at the start, and put back at the end. Both see the
 * struct as a stream of some unit that the member's place and size are multiples of. */
static void add_member(CProgramWriter *writer, CFunction *program, CVariable *member, CBlock *closing) {
    Arena *arena = writer->arena;
    Place place = member->place;
    uint32_t bytes = member->type->bytes;
    for (uint32_t d = 0; d < member->sizes.count; d++) bytes *= (uint32_t)member->sizes.items[d]->bits;

    bool is_in_words = (member->byte_offset | bytes | member->owner->type->bytes) % sizeof(Word) == 0;
    const Type *unit = member->type->kind == TYPE_WORD ? member->type : type_word(is_in_words ? WORD_UINT : WORD_UINT8);
    const CExpr *first = c_number(arena, member->byte_offset / unit->bytes);
    const CExpr *end = c_number(arena, (member->byte_offset + bytes) / unit->bytes);
    const CExpr *owner = c_use(arena, member->owner);
    const char *name = arena_format(arena, "%s_parts", member->owner->name);

    CVariable *parts = c_new_stream(arena, name, unit, place);
    c_add_declare(arena, &program->body, place, parts, recast(arena, unit, owner));
    c_add_declare(arena, &program->body, place, member, recast(arena, member->type, c_slice(arena, parts, first, end)));
    if (!c_assigns(writer->source->body, member)) return;

    const CExpr *one = c_number(arena, 1);
    parts = c_new_stream(arena, name, unit, place);
    c_add_declare(arena, closing, place, parts, recast(arena, unit, owner));
    c_add(arena, closing,
          (CStmt){C_EVALUATE, place,
                  .value = c_call(
                      arena, C_INT, "scatter_strided",
                      C_EXPRS(c_use(arena, parts), first, one, one, recast(arena, unit, c_use(arena, member))))});
    c_add_assign(arena, closing, place, owner, recast(arena, owner->type, c_use(arena, parts)));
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

void c_write_program(CProver *prover, const CFunction *source, const CAnalysis *analysis, CForm form,
                     CFunctions *functions, Obstacle *slow) {
    Arena *arena = prover->arena;
    CProgramWriter writer = {prover, arena, source, form, .functions = functions, .planned = analysis->planned};
    CFunction *program = ARENA_NEW(arena, CFunction);
    *program = (CFunction){C_PROGRAM, source->name, .place = source->place};

    for (uint32_t i = 0; i < source->params.count; i++) {
        CVariable *variable = source->params.items[i].variable;
        if (variable->is_in_memory)
            add_array(&writer, program, variable);
        else
            LIST_PUSH(arena, program->params, source->params.items[i]);
    }

    CBlock closing = {0};
    for (uint32_t i = 0; i < source->members.count; i++) {
        if (form == C_FOR_POINTERS)
            add_array(&writer, program, source->members.items[i]);
        else
            add_member(&writer, program, source->members.items[i], &closing);
    }
    if (source->result) add_result(&writer, program, &closing);

    CBlock code =
        form == C_FOR_POINTERS ? c_for_pointers(&writer, *analysis, slow) : c_on_host(&writer, analysis->planned);
    program->remarks = writer.remarks;
    if (form == C_FOR_RUNNING || form == C_FOR_CLUSTERS) c_check_lengths(&writer, &program->body, analysis->simplified);

    c_add_all(arena, &program->body, c_rewrite_block(arena, code, fetching_fields, &writer));
    c_add_all(arena, &program->body, closing);
    LIST_PUSH(arena, *functions, program);
}
