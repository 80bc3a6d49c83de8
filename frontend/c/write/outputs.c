/* How the elements that a loop writes get out of its kernel: as streams that the host puts in place, or by direct
 * stores. */
#include "frontend/c/write/call.h"

/* A stream of the kernel, and the host's variable for it. */
typedef struct {
    const CStmt *stmt;
    CVariable *records, *places; /* the second only for a scatter */
    const CExpr *part;           /* in place of those: its part of a record that the end of the round writes */
    const CExpr *addend;
    const char *built_in; /* in place of all those: it stores straight to the caller's memory */
} Output;

typedef LIST(Output) Outputs;

CVariable *c_add_output(CCall *call, const CVariable *array, const char *suffix, const Type *type, const CExpr *start) {
    Arena *arena = call->arena;
    CVariable *stream = c_new_stream(arena, arena_format(arena, "%s_%s", array->name, suffix), type, call->place);
    c_add_declare(arena, &call->before_call, call->place, stream, start);
    c_add_parameter(call, stream, PARAM_OUTPUT, c_use(arena, stream));
    return stream;
}

static void add_transfer(CCall *call, const char *name, const CExpr *const *operands, uint32_t count) {
    call->copies = true;
    c_add(call->arena, &call->after_call,
          (CStmt){C_EVALUATE, call->place, .value = c_call(call->arena, C_INT, name, operands, count)});
}

/* Elements */

/* The CPU's code may write over an input only if it is one that is taken level with the output. */
static bool writes_in_place(const CCall *call, const CStore *store) {
    const CExpr *target = store->stmt->target;
    if (!c_has_address(call->writer, target) || !store->is_in_place) return false;

    FOR_EACH_ACCESS(read, call->region) {
        if (read->is_write || !c_same_element(read->element, target)) continue;

        bool is_taken = false;
        for (uint32_t i = 0; i < call->reads.count; i++)
            is_taken |= call->reads.items[i].is_taken && c_same_element(call->reads.items[i].element, target);
        if (!is_taken ||
            (target->type->words > 1 && target->type->kind != TYPE_WORD && call->loop->kernel->stores.count > 1))
            return false;
    }
    return true;
}

/* Direct stores spare the streams and the host's pass over them. But those that take turns keep a loop from threads,
 * and a large struct is better copied whole. */
static bool prefers_direct(const CCall *call, const CStore *store) {
    enum { MOST_WORDS = 8 };
    bool needs_threads = store->takes_turns && c_has_loop(call->loop->body);
    return store->stmt->is_round_trip || (!needs_threads && store->stmt->target->type->words <= MOST_WORDS);
}

/* Scatters to one array keep their order only if they all go the same way. */
static bool goes_direct(const CCall *call, const CStore *store) {
    const CKernelPlan *plan = call->loop->kernel;
    bool may = c_has_address(call->writer, store->stmt->target);
    bool prefers = false;
    for (const CStore *other = plan->stores.items; other < plan->stores.items + plan->stores.count; other++) {
        if (other != store &&
            (store->kind == C_STRIDED || other->stmt->target->variable != store->stmt->target->variable))
            continue;
        may &= other->may_be_direct;
        prefers |= prefers_direct(call, other);
    }

    bool is_stream = store->stride == 1 && !store->stmt->is_round_trip && writes_in_place(call, store);
    return may && prefers && !is_stream;
}

static const char *built_in_for(const CStore *store) {
    return store->addend ? "add_in_turn" : store->takes_turns ? "store_in_turn" : "store_at";
}

/* Whether this call is all that the function does to one of its caller's arrays. */
static bool is_written_once(const CCall *call, const CVariable *array) {
    CProgramWriter *writer = call->writer;
    if (writer->form == C_FOR_POINTERS || writer->host_loops || !array->is_pointer) return false;

    uint32_t writes = 0;
    CRegion function = c_region(call->arena, writer->planned, NULL);
    FOR_EACH_ACCESS(access, function) writes += access->is_write && access->element->variable == array;
    return writes == 1;
}

/* A scatter would first copy the whole array. This puts the new one together from its parts. */
static void add_splice(CCall *call, CVariable *array, const CExpr *start, const CExpr *count, const CExpr *records) {
    Arena *arena = call->arena;
    CBlock *code = &call->after_call;
    CVariable *whole = records->variable;
    if (!whole || !c_equal(start, c_number(arena, 0))) {
        whole = c_new_stream(arena, arena_format(arena, "%s_whole", array->name), array->type, call->place);
        c_add_declare(arena, code, call->place, whole, c_slice(arena, array, c_number(arena, 0), start));
        c_add(arena, code, (CStmt){C_PUT, call->place, whole, .value = records});
    }

    c_add(arena, code,
          (CStmt){C_PUT, call->place, whole, .value = c_slice(arena, array, c_plus(arena, start, count), NULL)});
    c_add_assign(arena, code, call->place, c_use(arena, array), c_use(arena, whole));
}

/* A stream of records of `type`, each of which replaces `run` elements, `stride` apart. */
static CVariable *add_strided(CCall *call, const CStore *store, const Type *type, int32_t run, bool is_in_place) {
    Arena *arena = call->arena;
    CVariable *array = store->stmt->target->variable;
    const CExpr *start = c_at_start(call, c_offset(arena, store->stmt->target));

    if (is_in_place && store->stride == run) {
        const CExpr *room =
            c_slice(arena, array, start, c_plus(arena, start, c_times(arena, c_rounds(arena, call->loop), run)));
        return c_add_output(call, array, "new", type, run > 1 ? c_call(arena, type, "bitcast", &room, 1) : room);
    }

    CVariable *stream = c_add_output(call, array, "new", type, NULL);
    const CExpr *records = c_use(arena, stream);
    if (run > 1) records = c_call(arena, array->type, "bitcast", &records, 1);

    const CKernelPlan *plan = call->loop->kernel;
    const CExpr *stride = plan->pitch ? plan->pitch : c_number(arena, store->stride / run);
    const CExpr *length = plan->pitch ? plan->row_length : c_number(arena, 1);
    if (plan->pitch) records = c_call(arena, array->type, "strided", C_EXPRS(records, stride, length));

    if (array->is_written_whole)
        c_add_assign(arena, &call->after_call, call->place, c_use(arena, array), records);
    else if (c_equal(stride, length) && is_written_once(call, array))
        add_splice(call, array, start, c_times(arena, c_rounds(arena, call->loop), run), records);
    else
        add_transfer(call, "scatter_strided", C_EXPRS(c_use(arena, array), start, stride, length, records));
    return stream;
}

/* If `first` and the stores after it in memory fill their stride, they are written as one record. */
static bool add_group(CCall *call, Outputs *outputs, const CStore *first) {
    Arena *arena = call->arena;
    const CKernelPlan *plan = call->loop->kernel;

    if (first->stride == 1 || first->stride > LARGEST_GROUP) return false;

    const CStore *members[LARGEST_GROUP] = {0};
    for (const CStore *store = plan->stores.items; store < plan->stores.items + plan->stores.count; store++) {
        int32_t distance = 0;
        if (store->stride == first->stride && c_distance(first->stmt->target, store->stmt->target, &distance) &&
            distance >= 0 && distance < first->stride)
            members[distance] = store;
    }

    bool is_in_place = true;
    for (int32_t k = 0; k < first->stride; k++) {
        if (!members[k] || (members[k]->stmt->is_round_trip && c_has_address(call->writer, first->stmt->target)))
            return false;
        is_in_place &= writes_in_place(call, members[k]);
    }

    const CVariable *array = first->stmt->target->variable;
    const Type *group = c_group_type(call->writer, array->type, (uint32_t)first->stride);
    CVariable *record = c_new_variable(arena, arena_format(arena, "%s_next", array->name), group, call->place);
    c_add_declare(arena, &call->round_start, call->place, record, NULL);
    c_add(arena, &call->round_end,
          (CStmt){C_PUT, call->place, add_strided(call, first, group, first->stride, is_in_place),
                  .value = c_use(arena, record)});

    for (int32_t k = 0; k < first->stride; k++)
        LIST_PUSH(arena, *outputs,
                  (Output){members[k]->stmt,
                           .part = c_index(arena, c_field(arena, c_use(arena, record), 0), c_number(arena, k))});
    return true;
}

static const Output *output_of(Outputs outputs, const CStmt *stmt) {
    for (uint32_t i = 0; i < outputs.count; i++)
        if (outputs.items[i].stmt == stmt) return &outputs.items[i];
    return NULL;
}

static Output add_scattered(CCall *call, Outputs outputs, const CStore *store) {
    Arena *arena = call->arena;
    CVariable *array = store->stmt->target->variable;
    for (uint32_t i = 0; i < outputs.count; i++)
        if (outputs.items[i].stmt->target->variable == array)
            return (Output){store->stmt, outputs.items[i].records, outputs.items[i].places, .addend = store->addend};

    Output output = {store->stmt, .places = c_add_output(call, array, "at", C_INT, NULL), .addend = store->addend};
    output.records = c_add_output(call, array, store->addend ? "more" : "new", array->type, NULL);
    add_transfer(call, store->addend ? "scatter_add" : "scatter",
                 C_EXPRS(c_use(arena, array), c_use(arena, output.places), c_use(arena, output.records)));
    return output;
}

static Output add_appended(CCall *call, const CStore *store) {
    Arena *arena = call->arena;
    CVariable *array = store->stmt->target->variable;
    const CExpr *start = store->start;

    /* A kernel of one lane carries the counter, so the call changes it. */
    if (!call->loop->kernel->is_parallel)
        start = c_add_temporary(arena, &call->before_call, call->place, arena_format(arena, "%s_start", array->name),
                                start);

    CVariable *kept = c_add_output(call, array, "kept", array->type, NULL);
    add_transfer(call, "scatter_strided",
                 C_EXPRS(c_use(arena, array), start, c_number(arena, 1), c_number(arena, 1), c_use(arena, kept)));
    return (Output){store->stmt, .records = kept};
}

static bool is_append_counter(const CCall *call, const CVariable *variable) {
    const CKernelPlan *plan = call->loop->kernel;
    for (uint32_t i = 0; i < plan->scalars.count; i++)
        if (plan->scalars.items[i].variable == variable) return plan->scalars.items[i].role == C_APPENDING;
    return false;
}

static CBlock putting(CCall *call, Outputs outputs, CBlock block) {
    Arena *arena = call->arena;
    CBlock rewritten = {0};
    for (uint32_t i = 0; i < block.count; i++) {
        CStmt stmt = *block.items[i];
        const Output *output = output_of(outputs, block.items[i]);
        if (stmt.kind == C_ASSIGN && is_append_counter(call, stmt.target->variable)) continue;

        if (output && output->built_in) {
            c_add_store(call->writer, &rewritten, &stmt, output->built_in,
                        output->addend ? output->addend : stmt.value);
            continue;
        }

        if (output && stmt.is_round_trip && c_has_address(call->writer, stmt.target))
            call->writer->stores_back =
                (Obstacle){arena_format(arena, "its lanes would store back what the C leaves of `%s`",
                                        c_describe(arena, stmt.target)),
                           stmt.place};
        if (output && output->places)
            c_add(arena, &rewritten, (CStmt){C_PUT, stmt.place, output->places, .value = c_offset(arena, stmt.target)});
        if (output && output->part)
            stmt.target = output->part;
        else if (output)
            stmt = (CStmt){C_PUT, stmt.place, output->records, .value = output->addend ? output->addend : stmt.value};

        stmt.body = putting(call, outputs, stmt.body);
        stmt.otherwise = putting(call, outputs, stmt.otherwise);
        c_add(arena, &rewritten, stmt);
        if (!output) c_note_old_value(call->writer, &rewritten, &stmt);
    }
    return rewritten;
}

/* The host moves the counter of an append on by what was kept. */
static void advance_counters(CCall *call, Outputs outputs) {
    Arena *arena = call->arena;
    const CKernelPlan *plan = call->loop->kernel;
    CVariables advanced = {0};

    for (const CStore *store = plan->stores.items; store && store < plan->stores.items + plan->stores.count; store++) {
        if (store->kind != C_APPENDED || !is_append_counter(call, store->counter) || c_listed(advanced, store->counter))
            continue;
        LIST_PUSH(arena, advanced, store->counter);

        const CExpr *counter = c_use(arena, store->counter);
        const CExpr *kept =
            c_call(arena, C_INT, "len", C_EXPRS(c_use(arena, output_of(outputs, store->stmt)->records)));
        c_add_assign(arena, &call->after_call, call->place, counter,
                     c_binary(arena, C_ADD, counter, c_convert(arena, counter->type, kept)));
    }
}

CBlock c_with_outputs(CCall *call) {
    const CKernelPlan *plan = call->loop->kernel;
    Outputs outputs = {0};
    for (uint32_t i = 0; i < plan->stores.count; i++)
        if (plan->stores.items[i].kind == C_STRIDED && !output_of(outputs, plan->stores.items[i].stmt))
            add_group(call, &outputs, &plan->stores.items[i]);

    for (const CStore *store = plan->stores.items; store && store < plan->stores.items + plan->stores.count; store++) {
        if (output_of(outputs, store->stmt)) continue;

        Output output = {.stmt = store->stmt};
        if (goes_direct(call, store))
            output = (Output){store->stmt, .addend = store->addend, .built_in = built_in_for(store)};
        else if (store->kind == C_STRIDED)
            output.records = add_strided(call, store, store->stmt->target->type, 1, writes_in_place(call, store));
        else
            output = store->kind == C_APPENDED ? add_appended(call, store) : add_scattered(call, outputs, store);
        LIST_PUSH(call->arena, outputs, output);
    }

    advance_counters(call, outputs);
    return putting(call, outputs, call->loop->body);
}
