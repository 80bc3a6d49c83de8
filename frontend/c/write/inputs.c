/* How a kernel gets each element that its loop reads.
 *
 *     a[k], where k does not change       an argument, which the host reads
 *     a[i], a[3 * i]                      a stream: a slice, perhaps with a stride
 *     a[2 * i] and a[2 * i + 1]           a stream of records of two
 *     a[i - 1] and a[i + 1]; a[i + k]     a window, which the kernel peeks into
 *     anything else                       a table
 *
 * An element that some rounds do not read may lie outside the array. It needs a table or, in the caller's memory, a
 * fetch.
 */
#include "frontend/c/write/call.h"

/* How many elements apart the reads of one window may be. */
enum { NEAR = 16 };

/* An element that every round reads, `stride` further on than the round before. */
typedef struct {
    const CExpr *element;
    int32_t stride;
    bool is_bound;
} RegularRead;

typedef LIST(RegularRead) RegularReads;

static const CRead *read_of(const CCall *call, const CExpr *element) {
    for (uint32_t i = 0; i < call->reads.count; i++)
        if (c_same_element(call->reads.items[i].element, element)) return &call->reads.items[i];
    return NULL;
}

static void bind(CCall *call, const CExpr *element, const CExpr *value, bool is_taken) {
    LIST_PUSH(call->arena, call->reads, (CRead){element, value, is_taken});
}

static CVariable *variable_for(CCall *call, const CVariable *array, const char *suffix, const Type *type) {
    return c_new_variable(call->arena, arena_format(call->arena, "%s_%s", array->name, suffix), type, call->place);
}

/* Streams */

static const CExpr *take_from(CCall *call, const CVariable *array, const Type *type, const CExpr *argument) {
    Arena *arena = call->arena;
    CVariable *stream = c_new_stream(arena, array->name, type, call->place);
    c_add_parameter(call, stream, PARAM_INPUT, argument);
    if (!call->driver) call->driver = stream;

    CVariable *record = variable_for(call, array, call->loop->variable->name, type);
    c_add_declare(arena, &call->round_start, call->place, record, NULL);
    c_add(arena, &call->round_start, (CStmt){C_TAKE, call->place, stream, .target = c_use(arena, record)});
    return c_use(arena, record);
}

/* From the element in the first round, to `more` past it in the last. */
static const CExpr *slice_from(CCall *call, const RegularRead *read, int32_t more) {
    Arena *arena = call->arena;
    const CExpr *first = c_at_start(call, c_offset(arena, read->element));
    const CExpr *span = c_times(arena, c_minus(arena, c_rounds(arena, call->loop), c_number(arena, 1)), read->stride);
    return c_slice(arena, read->element->variable, first,
                   c_plus(arena, c_plus(arena, first, span), c_number(arena, more + 1)));
}

static void bind_stream(CCall *call, RegularRead *read) {
    Arena *arena = call->arena;
    const CExpr *records = slice_from(call, read, 0);
    if (read->stride > 1)
        records = c_call(arena, records->type, "strided",
                         C_EXPRS(records, c_number(arena, read->stride), c_number(arena, 1)));

    call->copies |= read->stride > 1;
    bind(call, read->element, take_from(call, read->element->variable, records->type, records), true);
    read->is_bound = true;
}

/* A loop that may be left early can have an array that ends there. So it gets all the rest of that, and keeps its own
 * count of the rounds. */
static void bind_open_stream(CCall *call, const CExpr *element) {
    Arena *arena = call->arena;
    const CExpr *rest = c_slice(arena, element->variable, c_at_start(call, c_offset(arena, element)), NULL);
    bind(call, element, take_from(call, element->variable, element->type, rest), true);
    call->driver = NULL;
}

/* How many elements `other` lies past `read` in every round; -1 if that varies or is negative. */
static int32_t distance_to(const RegularRead *read, const RegularRead *other) {
    int32_t distance = 0;
    if (other->is_bound || other->stride != read->stride || !c_distance(read->element, other->element, &distance))
        return -1;
    return MAX(distance, -1);
}

/* The reads from `first` on fill a record if they are half of one, and its last element is among them. */
static bool bind_group(CCall *call, RegularReads reads, RegularRead *first) {
    Arena *arena = call->arena;
    bool reaches_end = false;
    int32_t members = 0;
    for (uint32_t i = 0; i < reads.count; i++) {
        int32_t distance = distance_to(first, &reads.items[i]);
        reaches_end |= distance == first->stride - 1;
        members += distance >= 0 && distance < first->stride;
    }
    if (first->stride == 1 || first->stride > LARGEST_GROUP || !reaches_end || 2 * members < first->stride)
        return false;

    const Type *group = c_group_type(call->writer, first->element->type, (uint32_t)first->stride);
    const CExpr *records = c_call(arena, group, "bitcast", C_EXPRS(slice_from(call, first, first->stride - 1)));
    const CExpr *parts = c_field(arena, take_from(call, first->element->variable, group, records), 0);

    for (RegularRead *read = reads.items; read < reads.items + reads.count; read++) {
        int32_t distance = distance_to(first, read);
        if (distance < 0 || distance >= first->stride) continue;
        bind(call, read->element, c_index(arena, parts, c_number(arena, distance)), false);
        read->is_bound = true;
    }
    return true;
}

/* Windows */

/* A window moves on at the end of the round, after its peeks. */
static const CExpr *open_window(CCall *call, const CVariable *array, const CExpr *argument) {
    Arena *arena = call->arena;
    CVariable *window = c_new_stream(arena, arena_format(arena, "%s_window", array->name), array->type, call->place);
    c_add_parameter(call, window, PARAM_INPUT, argument);

    CVariable *passed = variable_for(call, array, "passed", array->type);
    c_add_declare(arena, &call->round_end, call->place, passed, NULL);
    c_add(arena, &call->round_end, (CStmt){C_TAKE, call->place, window, .target = c_use(arena, passed)});
    return c_use(arena, window);
}

static bool bind_near_window(CCall *call, RegularReads reads, RegularRead *first) {
    Arena *arena = call->arena;
    int32_t reach = 0;
    for (uint32_t i = 0; i < reads.count; i++) {
        int32_t distance = distance_to(first, &reads.items[i]);
        if (distance <= NEAR) reach = MAX(reach, distance);
    }

    /* A CPU loads each of them anyway, and has quicker calls for a kernel with no window and few streams. */
    enum { MOST_STREAMS = 32 };
    if (first->stride != 1 || !reach || (call->writer->form == C_FOR_POINTERS && reads.count <= MOST_STREAMS))
        return false;

    const CExpr *window = open_window(call, first->element->variable, slice_from(call, first, reach));
    for (RegularRead *read = reads.items; read < reads.items + reads.count; read++) {
        int32_t distance = distance_to(first, read);
        if (distance < 0 || distance > reach || (!distance && !call->driver)) continue;
        bind(call, read->element, c_call(arena, window->type, "peek", C_EXPRS(window, c_number(arena, distance))),
             false);
        read->is_bound = true;
    }

    /* A window is longer than the loop, so something else must count the rounds. */
    if (!first->is_bound) bind_stream(call, first);
    return true;
}

/* The lowest and highest offsets of an access in one round of the loop, as its inner loops run. False unless the next
 * round's are one higher. */
static bool inner_range(const CCall *call, const CAccess *access, const CExpr *ends[2]) {
    Arena *arena = call->arena;
    const CExpr *offset = c_offset(arena, access->element);
    const CExpr *zero = c_number(arena, 0);
    ends[0] = ends[1] = offset;

    for (const CNest *nest = access->nest; nest->loop != call->loop; nest = nest->outer) {
        const CStmt *inner = nest->loop;
        const CExpr *slope = inner->kind == C_FOR ? c_slope(arena, offset, inner->variable) : NULL;
        if (!slope || c_jumps_out(inner->body, C_BREAK) || !c_is_invariant(slope, call->region.block) ||
            !c_is_invariant(inner->start, call->region.block) || !c_is_invariant(inner->end, call->region.block))
            return false;

        const CExpr *travel =
            c_tidy(arena, c_binary(arena, C_MUL, slope, c_minus(arena, c_last_value(arena, inner), inner->start)));
        for (uint32_t k = 0; k < 2; k++) {
            const CExpr *more = (k ? c_max : c_min)(arena, travel, zero);
            if (slope->kind == C_CONSTANT) more = ((int64_t)slope->bits * inner->step > 0) == k ? travel : zero;
            ends[k] = c_plus(arena, c_replace(arena, ends[k], c_use(arena, inner->variable), inner->start), more);
        }
    }

    const CExpr *slope = c_slope(arena, ends[0], call->loop->variable);
    return slope && c_equal(c_times(arena, slope, call->loop->step), c_number(arena, 1)) &&
           c_is_invariant(ends[0], call->loop->body) && !c_loads(ends[0]);
}

static const CExpr *first_of(CCall *call, const CVariable *array) {
    CExtent *extent = call->writer->form == C_FOR_POINTERS ? c_extent_of(call->writer, array) : NULL;
    return extent ? c_use(call->arena, extent->first) : c_number(call->arena, 0);
}

static const CExpr *end_of(CCall *call, CVariable *array) {
    CExtent *extent = c_extent_of(call->writer, array);
    if (extent) extent->is_table = true;
    if (extent && call->writer->form == C_FOR_POINTERS) return c_use(call->arena, extent->end);
    return c_call(call->arena, C_INT, "len", C_EXPRS(c_use(call->arena, array)));
}

/* Whether `other` is in the same inner loops as `access`, and always reads `*distance` elements past it. */
static bool moves_along(const CAccess *access, const CAccess *other, int32_t *distance) {
    return !other->is_write && !other->guards.count && !other->element->is_speculative && other->nest == access->nest &&
           c_distance(access->element, other->element, distance);
}

/* As in a FIR's `x[i + k]`, or a matrix product's `b[k][j]`. If an inner loop has no round, the window may lie
 * anywhere, so it is then empty. */
static void bind_inner_window(CCall *call, const CAccess *access) {
    Arena *arena = call->arena;
    CVariable *array = access->element->variable;
    const CExpr *ends[2];
    if (access->guards.count || access->element->is_speculative || access->nest->loop == call->loop ||
        !inner_range(call, access, ends))
        return;

    int32_t distance = 0;
    int32_t reach[2] = {0};
    FOR_EACH_ACCESS(other, call->region) {
        if (!moves_along(access, other, &distance)) continue;
        reach[0] = MIN(reach[0], distance);
        reach[1] = MAX(reach[1], distance);
    }
    for (uint32_t k = 0; k < 2; k++) ends[k] = c_plus(arena, ends[k], c_number(arena, reach[k]));

    const CExpr *from = c_at_start(call, ends[0]);
    const CExpr *to = c_plus(arena, c_at_start(call, ends[1]), c_rounds(arena, call->loop));
    const CExpr *runs = c_integer(arena, C_BOOL, true);
    for (const CNest *nest = access->nest; nest->loop != call->loop; nest = nest->outer)
        runs = c_binary(arena, C_BOTH, runs, c_has_rounds(arena, nest->loop));

    const CExpr *zero = c_number(arena, 0);
    const CExpr *window = open_window(
        call, array, c_slice(arena, array, c_choice(arena, runs, from, zero), c_choice(arena, runs, to, zero)));
    FOR_EACH_ACCESS(other, call->region) {
        const CExpr *ahead = c_minus(arena, c_offset(arena, other->element), ends[0]);
        if (moves_along(access, other, &distance))
            bind(call, other->element, c_call(arena, window->type, "peek", C_EXPRS(window, ahead)), false);
    }
}

/* Choosing */

static bool is_added_to(const CCall *call, const CVariable *array) {
    const CKernelPlan *plan = call->loop->kernel;
    for (uint32_t i = 0; i < plan->stores.count; i++)
        if (plan->stores.items[i].kind == C_SCATTER_ADDED && plan->stores.items[i].stmt->target->variable == array)
            return true;
    return false;
}

static RegularReads regular_reads(CCall *call) {
    Arena *arena = call->arena;
    RegularReads reads = {0};
    FOR_EACH_ACCESS(access, call->region) {
        const CExpr *element = access->element;
        const CExpr *stride =
            access->is_write || is_added_to(call, element->variable) ? NULL : c_stride(arena, call->loop, element);
        if (!stride || stride->kind != C_CONSTANT || read_of(call, element) ||
            !c_always_touches(arena, call->loop->body, element))
            continue;

        bool may_stop = c_jumps_out(call->loop->body, C_BREAK);
        if (may_stop && stride->bits == 1 && call->writer->form != C_FOR_POINTERS) bind_open_stream(call, element);

        bool is_new = (int64_t)stride->bits > 0 && !may_stop;
        for (uint32_t i = 0; i < reads.count; i++) is_new &= !c_same_element(reads.items[i].element, element);
        if (is_new) LIST_PUSH(arena, reads, (RegularRead){element, (int32_t)stride->bits, false});

        if (!stride->bits) {
            const CExpr *last = element->operands[element->count - 1];
            CVariable *value = variable_for(call, element->variable,
                                            last->kind == C_VARIABLE ? last->variable->name : "value", element->type);
            c_add_parameter(call, value, PARAM_VALUE, c_at_start(call, element));
            bind(call, element, c_use(arena, value), false);
        }
    }
    return reads;
}

/* The first read that is not bound, or one that lies below it. */
static RegularRead *lowest_left(RegularReads reads) {
    RegularRead *lowest = NULL;
    for (RegularRead *read = reads.items; read && read < reads.items + reads.count; read++)
        if (!read->is_bound && (!lowest || distance_to(read, lowest) > 0)) lowest = read;
    return lowest;
}

void c_choose_inputs(CCall *call) {
    RegularReads reads = regular_reads(call);

    /* Those with no neighbour come first, so that one of them can count the rounds. */
    for (uint32_t i = 0; i < reads.count; i++) {
        bool is_alone = true;
        for (uint32_t k = 0; k < reads.count; k++) {
            int32_t distance =
                MAX(distance_to(&reads.items[i], &reads.items[k]), distance_to(&reads.items[k], &reads.items[i]));
            is_alone &= k == i || reads.items[k].is_bound || distance < 0 || distance > NEAR;
        }
        if (is_alone) bind_stream(call, &reads.items[i]);
    }

    for (RegularRead *read = lowest_left(reads); read; read = lowest_left(reads))
        if (!bind_group(call, reads, read) && !bind_near_window(call, reads, read)) bind_stream(call, read);

    FOR_EACH_ACCESS(access, call->region) {
        if (call->loop->kernel->is_parallel && !access->is_write && !read_of(call, access->element) &&
            !is_added_to(call, access->element->variable))
            bind_inner_window(call, access);
    }
}

/* Tables */

static const CExpr *looked_up(CCall *call, const CExpr *element) {
    Arena *arena = call->arena;
    CVariable *array = element->variable;
    bool is_passed = false;
    for (uint32_t i = 0; i < call->kernel->params.count; i++)
        is_passed |= call->kernel->params.items[i].variable == array;

    const CExpr *first = first_of(call, array);
    if (!is_passed) {
        const CExpr *end = end_of(call, array);
        c_add_parameter(call, array, PARAM_INPUT,
                        first->kind == C_CONSTANT ? c_use(arena, array) : c_slice(arena, array, first, end));
        call->kernel->params.items[call->kernel->params.count - 1].is_table = true;
    }
    return c_expr(arena, *element, C_EXPRS(c_minus(arena, c_offset(arena, element), first)));
}

/* A fetch needs no clamp, and no exact extent. Tables are quicker for reads that come in runs, or in inner loops. */
static bool is_fetched(const CCall *call, const CExpr *scalar) {
    const CExpr *element = c_root(scalar);
    if (scalar->type->kind != TYPE_WORD || !c_has_address(call->writer, scalar) || element->is_speculative ||
        read_of(call, element) || c_has_loop(call->loop->body))
        return false;

    uint32_t reads = 0;
    FOR_EACH_ACCESS(access, call->region) reads += !access->is_write && access->element->variable == element->variable;
    const CExpr *stride = c_stride(call->arena, call->loop, element);
    return reads == 1 || (stride && stride->kind == C_CONSTANT);
}

static const CExpr *input_for(void *context, const CExpr *expr) {
    CCall *call = context;
    if (is_fetched(call, expr)) return c_rewrite_operands(call->arena, c_fetch(call->writer, expr), input_for, call);
    if (expr->kind != C_ELEMENT) return NULL;

    const CRead *read = read_of(call, expr);
    return read ? read->value : looked_up(call, c_rewrite_operands(call->arena, expr, input_for, call));
}

CBlock c_with_inputs(CCall *call, CBlock body) { return c_rewrite_block(call->arena, body, input_for, call); }
