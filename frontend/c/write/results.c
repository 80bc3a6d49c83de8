/* How the variables that a loop changes get into its kernel, and out again as results. */
#include "frontend/c/write/call.h"

static CVariable *add_value_before(CCall *call, CVariable *variable) {
    CVariable *before =
        c_new_variable(call->arena, arena_format(call->arena, "%s_in", variable->name), variable->type, call->place);
    c_add_parameter(call, before, PARAM_VALUE, c_use(call->arena, variable));
    return before;
}

/* A result is one number, so an array or a record leaves as a stream. */
static void add_parts(CCall *call, const CVariable *variable, const CExpr *part) {
    Arena *arena = call->arena;
    LIST(const Type *) levels = {0};
    const Type *leaf = part->type;
    for (; leaf->kind == TYPE_ARRAY; leaf = leaf->element) LIST_PUSH(arena, levels, leaf);

    CVariables counters = {0};
    const CExpr *position = c_number(arena, 0);
    for (uint32_t d = 0; d < levels.count; d++) {
        LIST_PUSH(arena, counters, c_new_variable(arena, "k", C_INT, call->place));
        part = c_index(arena, part, c_use(arena, counters.items[d]));
        position =
            c_plus(arena, c_times(arena, position, (int32_t)levels.items[d]->count), c_use(arena, counters.items[d]));
    }

    CVariable *stream = c_add_output(call, variable, "out", leaf, NULL);
    const CExpr *record = c_element(arena, stream, position, call->place);
    const CStmt *moves[] = {c_stmt(arena, (CStmt){C_PUT, call->place, stream, .value = part}),
                            c_stmt(arena, (CStmt){C_ASSIGN, call->place, .target = part, .value = record})};

    for (uint32_t d = levels.count; d-- > 0;)
        for (uint32_t k = 0; k < 2; k++)
            moves[k] = c_stmt(arena, (CStmt){C_FOR, call->place, counters.items[d], .body = c_block_of(arena, moves[k]),
                                             .start = c_number(arena, 0),
                                             .end = c_number(arena, levels.items[d]->count), .step = 1});
    LIST_PUSH(arena, call->closing, moves[0]);
    LIST_PUSH(arena, call->after_call, moves[1]);
}

/* `op` in the type that the language does it in. */
static const CExpr *combined(Arena *arena, COperator op, const CExpr *a, const CExpr *b) {
    const Type *type = a->type->has_narrow ? C_INT : a->type;
    return c_convert(arena, a->type, c_binary(arena, op, c_convert(arena, type, a), c_convert(arena, type, b)));
}

static const CExpr *across_lanes(Arena *arena, const char *name, const CExpr *value) {
    const CExpr *promoted = c_convert(arena, value->type->has_narrow ? C_INT : value->type, value);
    return c_convert(arena, value->type, c_call(arena, promoted->type, name, &promoted, 1));
}

/* The language has no reduction by these operators, so lanes exchange their values, over distances that double. */
static void add_butterfly(CCall *call, COperator op, const CExpr *value) {
    Arena *arena = call->arena;
    const CExpr *distance = c_add_temporary(arena, &call->closing, call->place, "distance", c_number(arena, 1));
    const CExpr *partner = c_binary(arena, C_XOR, c_call(arena, C_INT, "cid", NULL, 0), distance);

    CBlock body = {0};
    c_add_assign(arena, &body, call->place, value,
                 combined(arena, op, value, c_call(arena, value->type, "comm", C_EXPRS(value, partner))));
    c_add_assign(arena, &body, call->place, distance, c_binary(arena, C_MUL, distance, c_number(arena, 2)));
    c_add(arena, &call->closing,
          (CStmt){C_WHILE, call->place,
                  .value = c_binary(arena, C_LT, distance, c_call(arena, C_INT, "LANES", NULL, 0)), .body = body});

    /* Every lane has the total now, but the language cannot tell. */
    c_add_assign(arena, &call->closing, call->place, value,
                 c_call(arena, value->type, "comm", C_EXPRS(value, c_number(arena, 0))));
}

/* The lanes start from the operator's identity, and the host adds what there was before. */
static void add_reduction(CCall *call, const CScalar *scalar) {
    Arena *arena = call->arena;
    const CExpr *value = c_use(arena, scalar->variable);
    CVariable *share =
        c_new_variable(arena, arena_format(arena, "%s_part", scalar->variable->name), value->type, call->place);
    c_add_declare(arena, &call->before_call, call->place, share, NULL);
    c_add_parameter(call, scalar->variable, PARAM_RESULT, c_use(arena, share));
    c_add_assign(arena, &call->after_call, call->place, value, combined(arena, scalar->op, value, c_use(arena, share)));

    if (scalar->op == C_MUL || scalar->op == C_AND)
        c_add_assign(arena, &call->opening, call->place, value,
                     c_convert(arena, value->type, c_number(arena, scalar->op == C_MUL ? 1 : -1)));
    if (scalar->op == C_ADD)
        c_add_assign(arena, &call->closing, call->place, value, across_lanes(arena, "reduce_add", value));
    else
        add_butterfly(call, scalar->op, value);
}

static void add_result(CCall *call, const CScalar *scalar) {
    Arena *arena = call->arena;
    const CExpr *value = c_use(arena, scalar->variable);
    const CExpr *before = c_use(arena, add_value_before(call, scalar->variable));
    if (value->type->kind == TYPE_WORD) {
        c_add_parameter(call, scalar->variable, PARAM_RESULT, value);
    } else {
        c_add_declare(arena, &call->opening, call->place, scalar->variable, NULL);
        add_parts(call, scalar->variable, value);
    }
    c_add_assign(arena, &call->opening, call->place, value, before);

    if (scalar->role == C_EXTREME)
        c_add_assign(arena, &call->closing, call->place, value,
                     across_lanes(arena, arena_format(arena, "reduce_%s", scalar->name), value));
    if (scalar->role == C_FLAGGED) {
        const CExpr *is_set = c_call(arena, C_BOOL, "any", C_EXPRS(c_binary(arena, C_EQ, value, scalar->constant)));
        c_add_assign(arena, &call->closing, call->place, value, c_choice(arena, is_set, scalar->constant, before));
    }
}

/* Winners. Each lane runs its own rounds as the C would, and notes the last in which it assigned the variable. Round r
 * runs in lane r % LANES, so the number of the winning round also names its lane. */

static const CExpr *round_number(CCall *call) {
    Arena *arena = call->arena;
    if (call->round) return call->round;

    call->round = c_add_temporary(arena, &call->opening, call->place, "round", c_call(arena, C_INT, "cid", NULL, 0));
    c_add_assign(arena, &call->round_end, call->place, call->round,
                 c_binary(arena, C_ADD, call->round, c_call(arena, C_INT, "LANES", NULL, 0)));
    return call->round;
}

/* Of equal records, a strict test keeps the earliest. A NaN sets none, unless it is what all lanes started with. */
static const CExpr *winning_round(CCall *call, const CScalar *scalar, const CExpr *round) {
    Arena *arena = call->arena;
    if (scalar->role == C_LATEST) return across_lanes(arena, "reduce_max", round);

    bool rises = scalar->op == C_GT || scalar->op == C_GE;
    bool is_strict = scalar->op == C_GT || scalar->op == C_LT;
    const CExpr *own = c_use(arena, scalar->variable);
    own = c_convert(arena, own->type->has_narrow ? C_INT : own->type, own);
    const CExpr *best =
        c_add_temporary(arena, &call->closing, call->place, arena_format(arena, "%s_overall", scalar->variable->name),
                        across_lanes(arena, rises ? "reduce_max" : "reduce_min", own));

    const CExpr *is_beaten = c_binary(arena, rises ? C_LT : C_GT, own, best);
    return across_lanes(arena, is_strict ? "reduce_min" : "reduce_max",
                        c_choice(arena, is_beaten, c_number(arena, is_strict ? INT32_MAX : -1), round));
}

static void add_winner(CCall *call, const CScalar *scalar) {
    Arena *arena = call->arena;
    const char *name = scalar->variable->name;
    round_number(call);

    CWinner winner = {scalar, .round = c_add_temporary(arena, &call->opening, call->place,
                                                       arena_format(arena, "%s_round", name), c_number(arena, -1))};
    const CExpr *round = c_max(arena, winning_round(call, scalar, winner.round), c_number(arena, 0));
    winner.lane = c_add_temporary(arena, &call->closing, call->place, arena_format(arena, "%s_lane", name),
                                  c_binary(arena, C_REM, round, c_call(arena, C_INT, "LANES", NULL, 0)));
    LIST_PUSH(arena, call->winners, winner);
}

static const CWinner *winner_for(const CCall *call, const CVariable *variable) {
    for (uint32_t i = 0; i < call->winners.count; i++)
        if (call->winners.items[i].scalar->variable == variable) return &call->winners.items[i];
    return NULL;
}

CBlock c_noting_rounds(CCall *call, CBlock body) {
    Arena *arena = call->arena;
    CBlock noting = {0};
    for (uint32_t i = 0; i < body.count; i++) {
        CStmt stmt = *body.items[i];
        stmt.body = c_noting_rounds(call, stmt.body);
        stmt.otherwise = c_noting_rounds(call, stmt.otherwise);

        const CWinner *winner = stmt.kind == C_ASSIGN ? winner_for(call, stmt.target->variable) : NULL;
        bool is_extreme = winner && winner->scalar->name;
        if (is_extreme) stmt = *c_as_contest(arena, &stmt);
        if (winner) c_add_assign(arena, is_extreme ? &stmt.body : &noting, stmt.place, winner->round, call->round);
        c_add(arena, &noting, stmt);
    }
    return noting;
}

void c_add_results(CCall *call) {
    Arena *arena = call->arena;
    const CKernelPlan *plan = call->loop->kernel;
    for (uint32_t i = 0; i < plan->scalars.count; i++)
        if (plan->scalars.items[i].role == C_LATEST || plan->scalars.items[i].role == C_RECORD)
            add_winner(call, &plan->scalars.items[i]);

    for (uint32_t i = 0; i < plan->scalars.count; i++) {
        const CScalar *scalar = &plan->scalars.items[i];
        if (scalar->role == C_REDUCED)
            add_reduction(call, scalar);
        else if (scalar->role != C_APPENDING)
            add_result(call, scalar);

        const CExpr *value = c_use(arena, scalar->variable);
        const CWinner *winner = winner_for(call, scalar->role == C_WITNESS ? scalar->record : scalar->variable);
        if (winner)
            c_add_assign(arena, &call->closing, call->place, value,
                         c_call(arena, value->type, "comm", C_EXPRS(value, winner->lane)));
    }
}
