/* Keeps a kernel within the streams that a machine has, by making records of those that move in step.
 *
 * Outputs that every round writes become the fields of one, which the host takes apart. Inputs are joined by a kernel
 * that runs first, and that also does a window's peeks:
 *
 *     f(a, b, x[:n + 1], y, z);     ->     f_join(a, b, x[:n + 1], inputs);
 *                                          f(inputs, outputs);
 *                                          y = outputs.y; z = outputs.z;
 */
#include "frontend/c/write/call.h"

/* The stock machines give a kernel at least so many streams. Its tables may take two of them. */
enum { MOST_STREAMS = 8, TABLE_STREAMS = 2 };

static bool has_too_many(const CFunction *kernel) {
    uint32_t streams = 0;
    bool has_table = false;
    for (const CParameter *param = kernel->params.items; param < kernel->params.items + kernel->params.count; param++) {
        streams += (param->kind == PARAM_INPUT && !param->is_table) || param->kind == PARAM_OUTPUT;
        has_table |= param->is_table;
    }
    return streams + has_table * TABLE_STREAMS > MOST_STREAMS;
}

/* Takes a parameter from the kernel, and gives its argument. */
static const CExpr *remove_parameter(CCall *call, const CVariable *variable) {
    uint32_t at = 0;
    while (call->kernel->params.items[at].variable != variable) at++;

    const CExpr *argument = call->arguments.items[at];
    for (; at + 1 < call->arguments.count; at++) {
        call->kernel->params.items[at] = call->kernel->params.items[at + 1];
        call->arguments.items[at] = call->arguments.items[at + 1];
    }
    call->kernel->params.count = --call->arguments.count;
    return argument;
}

/* A stream of records with a field like each of the variables, and the kernel's variable for one record. */
static CVariable *add_bundle(CCall *call, CVariables parts, const char *name, CVariable **record) {
    Arena *arena = call->arena;
    Field *fields = ARENA_ARRAY(arena, Field, parts.count);
    for (uint32_t i = 0; i < parts.count; i++)
        fields[i] = (Field){arena_format(arena, "%s_%u", parts.items[i]->name, i), .type = parts.items[i]->type};

    const char *type_name = arena_format(arena, "%s_%s%u", call->kernel->name, name, call->writer->functions->count);
    const Type *type = type_record(arena, type_name, fields, parts.count);
    *record = c_new_variable(arena, arena_format(arena, "%s_now", name), type, call->place);

    CVariable *stream = c_new_stream(arena, name, type, call->place);
    c_add(arena, &call->before_call, (CStmt){C_DECLARE, call->place, .variable = stream});
    return stream;
}

/* Outputs */

static bool is_only_put(CBlock body, uint32_t at) {
    const CVariable *stream = body.items[at]->variable;
    return body.items[at]->kind == C_PUT && !c_block_mentions(c_part(body, 0, at), stream) &&
           !c_block_mentions(c_part(body, at + 1, body.count), stream);
}

static CBlock with_one_output(CCall *call, CBlock body) {
    Arena *arena = call->arena;
    CVariables streams = {0};
    for (uint32_t i = 0; i < body.count; i++)
        if (is_only_put(body, i)) LIST_PUSH(arena, streams, body.items[i]->variable);
    if (streams.count < 2) return body;

    CVariable *record = NULL;
    CVariable *bundle = add_bundle(call, streams, "outputs", &record);
    c_add_parameter(call, bundle, PARAM_OUTPUT, c_use(arena, bundle));

    CBlock rewritten = {0};
    CBlock parting = {0};
    c_add_declare(arena, &rewritten, call->place, record, NULL);
    for (uint32_t i = 0, field = 0; i < body.count; i++) {
        const CStmt *stmt = body.items[i];
        if (stmt->kind != C_PUT || !c_listed(streams, stmt->variable)) {
            LIST_PUSH(arena, rewritten, stmt);
            continue;
        }
        c_add_assign(arena, &rewritten, stmt->place, c_field(arena, c_use(arena, record), field), stmt->value);
        c_add_assign(arena, &parting, call->place, remove_parameter(call, stmt->variable),
                     c_field(arena, c_use(arena, bundle), field));
        field++;
    }
    c_add(arena, &rewritten, (CStmt){C_PUT, call->place, bundle, .value = c_use(arena, record)});

    c_add_all(arena, &parting, call->after_call);
    call->after_call = parting;
    return rewritten;
}

/* Inputs */

/* What the kernel gets from the inputs that are being joined: its peeks at windows, and the records of the others. */
typedef struct {
    Arena *arena;
    CBlock takes;
    CExprs values;
    CVariables sources; /* of each value */
    CVariable *driver;  /* one that is no window; or null */
    CVariable *record;  /* with a field for each value */
} Joining;

static bool peeks_at(const void *stream, const CExpr *expr) {
    return c_is_call(expr, "peek") && c_is_use(expr->operands[0], stream);
}

static bool peeks_at_varying_distance(const void *stream, const CExpr *expr) {
    return peeks_at(stream, expr) && expr->operands[1]->kind != C_CONSTANT;
}

static const CExpr *note_peek(void *context, const CExpr *expr) {
    Joining *joining = context;
    CVariable *stream = joining->takes.items[joining->takes.count - 1]->variable;
    if (!peeks_at(stream, expr)) return NULL;

    for (uint32_t i = 0; i < joining->values.count; i++)
        if (c_equal(joining->values.items[i], expr)) return expr;
    LIST_PUSH(joining->arena, joining->values, expr);
    LIST_PUSH(joining->arena, joining->sources, stream);
    return expr;
}

/* The kernel that joins them has an output too, and may need its rounds counted for it. */
static Joining choose_inputs(Arena *arena, CBlock body) {
    Joining joining = {.arena = arena};
    for (uint32_t i = body.count; i-- > 0 && joining.takes.count < MOST_STREAMS - 2;) {
        const CStmt *take = body.items[i];
        if (take->kind != C_TAKE || c_any_expr_in(body, peeks_at_varying_distance, take->variable)) continue;

        LIST_PUSH(arena, joining.takes, take);
        if (c_any_expr_in(body, peeks_at, take->variable)) {
            c_rewrite_block(arena, body, note_peek, &joining);
        } else {
            LIST_PUSH(arena, joining.values, take->target);
            LIST_PUSH(arena, joining.sources, take->variable);
            joining.driver = take->variable;
        }
    }
    return joining;
}

static void add_joining_call(CCall *call, Joining joining, CVariable *bundle, CVariable *record) {
    Arena *arena = call->arena;
    CCall join = {.arena = arena, .kernel = ARENA_NEW(arena, CFunction)};
    *join.kernel = (CFunction){C_KERNEL, arena_format(arena, "%s_join", call->kernel->name), call->place,
                               .comment = "Joins inputs of the next kernel, which has too many for a machine."};
    for (uint32_t i = 0; i < joining.takes.count; i++)
        c_add_parameter(&join, joining.takes.items[i]->variable, PARAM_INPUT,
                        remove_parameter(call, joining.takes.items[i]->variable));

    if (!joining.driver) {
        joining.driver = c_new_stream(arena, "rounds", C_INT, call->place);
        c_add_parameter(&join, joining.driver, PARAM_INPUT,
                        c_call(arena, C_INT, "range", C_EXPRS(c_rounds(arena, call->loop))));
        c_add(arena, &joining.takes,
              (CStmt){C_TAKE, call->place, joining.driver,
                      .target = c_use(arena, c_new_variable(arena, "round", C_INT, call->place))});
    }
    c_add_parameter(&join, bundle, PARAM_OUTPUT, c_use(arena, bundle));

    /* Peeks come before the windows move on, and records after they are taken. */
    CBlock body = {0};
    CBlock after = {0};
    c_add_declare(arena, &body, call->place, record, NULL);
    for (uint32_t i = 0; i < joining.values.count; i++)
        c_add_assign(arena, joining.values.items[i]->kind == C_CALL ? &body : &after, call->place,
                     c_field(arena, c_use(arena, record), i), joining.values.items[i]);
    for (uint32_t i = 0; i < joining.takes.count; i++) {
        c_add_declare(arena, &body, call->place, joining.takes.items[i]->target->variable, NULL);
        LIST_PUSH(arena, body, joining.takes.items[i]);
    }
    c_add_all(arena, &body, after);
    c_add(arena, &body, (CStmt){C_PUT, call->place, bundle, .value = c_use(arena, record)});
    c_add(arena, &join.kernel->body, (CStmt){C_STREAM_LOOP, call->place, joining.driver, .body = body});

    LIST_PUSH(arena, *call->writer->functions, join.kernel);
    c_add(arena, &call->before_call,
          (CStmt){C_EVALUATE, call->place,
                  .value = c_expr(arena, (CExpr){C_CALL, C_INT, .function = join.kernel}, join.arguments.items,
                                  join.arguments.count)});
}

static const CExpr *as_field(void *context, const CExpr *expr) {
    const Joining *joining = context;
    for (uint32_t i = 0; i < joining->values.count; i++)
        if (c_equal(joining->values.items[i], expr))
            return c_field(joining->arena, c_use(joining->arena, joining->record), i);
    return NULL;
}

/* False if there are no two inputs left that can be joined. */
static bool join_inputs(CCall *call, CStmt *loop) {
    Arena *arena = call->arena;
    Joining joining = choose_inputs(arena, loop->body);
    if (joining.takes.count < 2) return false;

    CVariable *record = NULL;
    CVariable *bundle = add_bundle(call, joining.sources, "inputs", &record);
    add_joining_call(call, joining, bundle, record);
    c_add_parameter(call, bundle, PARAM_INPUT, c_use(arena, bundle));
    loop->variable = bundle;

    CBlock body = {0};
    c_add_declare(arena, &body, call->place, record, NULL);
    c_add(arena, &body, (CStmt){C_TAKE, call->place, bundle, .target = c_use(arena, record)});
    for (uint32_t i = 0; i < loop->body.count; i++)
        if (!c_any_stmt(joining.takes, c_is_same_stmt, loop->body.items[i]))
            LIST_PUSH(arena, body, loop->body.items[i]);

    joining.record = record;
    loop->body = c_rewrite_block(arena, body, as_field, &joining);
    return true;
}

const CStmt *c_with_few_streams(CCall *call, const CStmt *rounds) {
    if (rounds->kind != C_STREAM_LOOP || call->writer->form == C_FOR_POINTERS || !has_too_many(call->kernel))
        return rounds;

    CStmt loop = *rounds;
    loop.body = with_one_output(call, loop.body);
    while (has_too_many(call->kernel) && join_inputs(call, &loop)) continue;
    return c_stmt(call->arena, loop);
}
