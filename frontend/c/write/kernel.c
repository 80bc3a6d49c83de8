/* Makes a planned loop into a kernel and its call. For `for (i = 0; i < n; i++) y[i] += a * x[i];` those are
 *
 *     kernel saxpy_y(float a, istream<float> x, istream<float> y, ostream<float> y_new)
 *
 *     stream<float> y_new;
 *     saxpy_y(a, x[:n], y[:n], y_new);
 *     scatter_strided(y, 0, 1, 1, y_new);
 */
#include "frontend/c/write/call.h"

/* On the caller's memory, a long loop whose streams are copies runs so many rounds at a time, to keep those in cache.
 */
enum { STRIP_ROUNDS = 1 << 13 };

void c_add_parameter(CCall *call, CVariable *variable, ParamKind kind, const CExpr *argument) {
    LIST_PUSH(call->arena, call->kernel->params, (CParameter){variable, .kind = kind});
    LIST_PUSH(call->arena, call->arguments, argument);
}

const CExpr *c_at_start(const CCall *call, const CExpr *expr) {
    expr = c_replace(call->arena, expr, c_use(call->arena, call->loop->variable), call->loop->start);
    return expr->kind == C_ELEMENT ? expr : c_tidy(call->arena, expr);
}

const Type *c_group_type(CProgramWriter *writer, const Type *element, uint32_t count) {
    Field part = {"at", .type = type_array(writer->arena, element, count)};
    const char *name = arena_format(writer->arena, "%s_x%u", type_name(writer->arena, element), count);
    for (uint32_t i = 0; i < writer->groups.count; i++)
        if (strcmp(writer->groups.items[i]->name, name) == 0) return writer->groups.items[i];

    LIST_PUSH(writer->arena, writer->groups, type_record(writer->arena, name, &part, 1));
    return writer->groups.items[writer->groups.count - 1];
}

/* The loop */

/* Each lane keeps the counter of its own round. */
static void add_counter(CCall *call) {
    Arena *arena = call->arena;
    const CStmt *loop = call->loop;
    const CExpr *counter = c_use(arena, loop->variable);
    const CExpr *start = loop->start;
    const CExpr *step = c_number(arena, loop->step);

    if (loop->kernel->is_parallel) {
        start = c_plus(arena, start, c_times(arena, c_call(arena, C_INT, "cid", NULL, 0), loop->step));
        step = c_times(arena, c_call(arena, C_INT, "LANES", NULL, 0), loop->step);
    }
    c_add_declare(arena, &call->opening, call->place, loop->variable, start);
    c_add_assign(arena, &call->round_end, call->place, counter, c_binary(arena, C_ADD, counter, step));
}

static void add_round_numbers(CCall *call) {
    Arena *arena = call->arena;
    call->driver = c_new_stream(arena, "rounds", C_INT, call->place);
    c_add_parameter(call, call->driver, PARAM_INPUT,
                    c_call(arena, C_INT, "range", C_EXPRS(c_rounds(arena, call->loop))));

    CVariable *round = c_new_variable(arena, "round", C_INT, call->place);
    c_add_declare(arena, &call->round_start, call->place, round, NULL);
    c_add(arena, &call->round_start, (CStmt){C_TAKE, call->place, call->driver, .target = c_use(arena, round)});
}

static bool count_node(const void *count, const CExpr *expr) {
    *(uint64_t *)count += expr->count > 0;
    return false;
}

/* The language unrolls a loop of constant length whose counter decides a `peek`, however large that makes the kernel.
 * `*size` gets what the block would come to. */
static CBlock within_size(Arena *arena, CBlock block, uint64_t *size) {
    enum { LARGEST_UNROLLED = 1024 };
    CBlock rewritten = {0};
    for (uint32_t i = 0; i < block.count; i++) {
        CStmt stmt = *block.items[i];
        uint64_t inside = 0;
        stmt.body = within_size(arena, stmt.body, &inside);
        stmt.otherwise = within_size(arena, stmt.otherwise, &inside);
        c_any_own_expr(&stmt, count_node, size);

        int64_t rounds = 1;
        if (stmt.kind == C_FOR) c_is_int_constant(c_rounds(arena, &stmt), &rounds);
        stmt.stays_rolled = rounds > 1 && inside * (uint64_t)rounds > LARGEST_UNROLLED;
        *size += stmt.stays_rolled ? inside : inside * (uint64_t)MAX(rounds, 1);
        c_add(arena, &rewritten, stmt);
    }
    return rewritten;
}

/* A loop of one lane that takes no stream stays the loop that it was. */
static const CStmt *kernel_loop(CCall *call) {
    Arena *arena = call->arena;
    CStmt loop = *call->loop;
    loop.body = within_size(arena, c_noting_rounds(call, c_with_outputs(call)), &(uint64_t){0});
    loop.fits = NULL;
    loop = *c_with_inputs(call, c_block_of(arena, c_stmt(arena, loop))).items[0];

    if (!call->driver && call->loop->kernel->is_parallel) add_round_numbers(call);
    if (call->driver && c_block_mentions(loop.body, loop.variable)) add_counter(call);

    CBlock body = call->round_start;
    c_add_all(arena, &body, loop.body);
    c_add_all(arena, &body, call->round_end);
    return call->driver ? c_stmt(arena, (CStmt){C_STREAM_LOOP, call->place, call->driver, .body = body})
                        : c_with_body(arena, &loop, body);
}

/* Parameters */

static bool is_parameter(const CFunction *kernel, const CVariable *variable) {
    for (uint32_t i = 0; i < kernel->params.count; i++)
        if (kernel->params.items[i].variable == variable) return true;
    return false;
}

static void add_values(CCall *call) {
    CVariables used = c_variables_in(call->arena, call->kernel->body);
    for (uint32_t i = 0; i < used.count; i++) {
        CVariable *variable = used.items[i];
        if (!variable->constant && !is_parameter(call->kernel, variable) && !c_declares(call->kernel->body, variable))
            c_add_parameter(call, variable, PARAM_VALUE, c_use(call->arena, variable));
    }
}

/* Values come first, then inputs, outputs and results. */
static void sort_parameters(CCall *call) {
    CFunction unsorted = *call->kernel;
    CExprs arguments = call->arguments;
    call->kernel->params.count = call->kernel->params.capacity = 0;
    call->kernel->params.items = NULL;
    call->arguments = (CExprs){0};

    static const ParamKind kinds[] = {PARAM_VALUE, PARAM_INPUT, PARAM_OUTPUT, PARAM_RESULT};
    for (uint32_t k = 0; k < COUNT_OF(kinds); k++) {
        for (uint32_t i = 0; i < arguments.count; i++) {
            if (unsorted.params.items[i].kind != kinds[k]) continue;
            LIST_PUSH(call->arena, call->kernel->params, unsorted.params.items[i]);
            LIST_PUSH(call->arena, call->arguments, arguments.items[i]);
        }
    }
}

/* A kernel is named for its function and the first thing that it writes. */
static CFunction *start_kernel(CProgramWriter *writer, const CStmt *loop) {
    Arena *arena = writer->arena;
    const CKernelPlan *plan = loop->kernel;
    const CVariable *written = plan->stores.count    ? plan->stores.items[0].stmt->target->variable
                               : plan->scalars.count ? plan->scalars.items[0].variable
                                                     : NULL;

    CFunction *kernel = ARENA_NEW(arena, CFunction);
    *kernel =
        (CFunction){C_KERNEL, arena_format(arena, "%s_%s", writer->source->name, written ? written->name : "loop"),
                    .place = loop->place};
    kernel->has_one_lane = !plan->is_parallel;
    kernel->comment = arena_format(arena, "The loop of line %u.", loop->place.line);
    if (kernel->has_one_lane)
        kernel->comment =
            arena_format(arena, "The loop of line %u. It has one lane, since %s.", loop->place.line, loop->why.reason);

    remark_add(
        arena, &kernel->remarks,
        (Remark){plan->is_parallel ? REMARK_C_LOOP_PARALLEL : REMARK_C_LOOP_SEQUENTIAL, loop->place, .why = loop->why});
    return kernel;
}

static CCall make_call(CProgramWriter *writer, const CStmt *loop) {
    Arena *arena = writer->arena;
    CCall call = {writer,      arena,
                  loop,        c_region(arena, c_block_of(arena, loop), NULL),
                  loop->place, .kernel = start_kernel(writer, loop)};
    if (loop->kind == C_FOR) c_choose_inputs(&call);
    c_add_results(&call);

    const CStmt *rounds = c_with_few_streams(&call, kernel_loop(&call));
    call.kernel->body = call.opening;
    LIST_PUSH(arena, call.kernel->body, rounds);
    c_add_all(arena, &call.kernel->body, call.closing);

    add_values(&call);
    sort_parameters(&call);
    return call;
}

static void add_call(const CCall *call, CBlock *out) {
    Arena *arena = call->arena;
    LIST_PUSH(arena, *call->writer->functions, call->kernel);

    const CExpr *value =
        c_expr(arena, (CExpr){C_CALL, C_INT, .function = call->kernel}, call->arguments.items, call->arguments.count);
    c_add_all(arena, out, call->before_call);
    c_add(arena, out, (CStmt){C_EVALUATE, call->place, .value = value});
    c_add_all(arena, out, call->after_call);
}

/* Strips */

/* A float sum that is spread over the lanes would get other bits than on the other engines. */
static bool may_strip(const CStmt *loop) {
    for (uint32_t i = 0; i < loop->kernel->scalars.count; i++) {
        const CScalar *scalar = &loop->kernel->scalars.items[i];
        if (scalar->role != C_CARRIED && c_is_floating(scalar->variable->type)) return false;
    }
    return loop->kind == C_FOR && loop->step == 1 && !c_jumps_out(loop->body, C_BREAK);
}

static void add_in_strips(CProgramWriter *writer, CBlock *out, const CStmt *loop) {
    Arena *arena = writer->arena;
    CStmt strip = *loop;
    CBlock body = {0};
    strip.start = c_add_temporary(arena, out, loop->place, "strip", loop->start);
    const CExpr *rounds = c_min(arena, c_minus(arena, loop->end, strip.start), c_number(arena, STRIP_ROUNDS));
    strip.end = c_add_temporary(arena, &body, loop->place, "strip_end", c_plus(arena, strip.start, rounds));

    CCall call = make_call(writer, c_stmt(arena, strip));
    add_call(&call, &body);
    c_add_assign(arena, &body, loop->place, strip.start, strip.end);
    c_add(arena, out,
          (CStmt){C_WHILE, loop->place, .value = c_binary(arena, C_LT, strip.start, loop->end), .body = body});
}

void c_write_call(CProgramWriter *writer, CBlock *out, const CStmt *loop) {
    CCall call = make_call(writer, loop);
    if (writer->form == C_FOR_POINTERS && call.copies && may_strip(loop))
        add_in_strips(writer, out, loop);
    else
        add_call(&call, out);
}
