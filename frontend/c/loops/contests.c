/* Finds the search for a greatest or least value and for where it is:
 *
 *     if (x[i] > best) { best = x[i]; at = i; }
 *
 * Each lane can hold such a *contest* among its own rounds. The best of their *records* is then the C's, with the same
 * bits and the same *witnesses*, even for floats. But a lane breaks its own record more often than the C breaks the
 * only one, so nothing else may depend on that.
 */
#include "frontend/c/loops/loops.h"

const CStmt *c_as_contest(Arena *arena, const CStmt *stmt) {
    bool is_max = stmt->kind == C_ASSIGN && c_is_call(stmt->value, "max");
    if (!is_max && !(stmt->kind == C_ASSIGN && c_is_call(stmt->value, "min"))) return NULL;
    if (stmt->target->kind != C_VARIABLE || !c_equal(stmt->value->operands[1], stmt->target)) return NULL;

    const CExpr *entrant = stmt->value->operands[0];
    CStmt contest = {C_IF, stmt->place, .value = c_binary(arena, is_max ? C_GT : C_LT, entrant, stmt->target)};
    c_add_assign(arena, &contest.body, stmt->place, stmt->target, entrant);
    return c_stmt(arena, contest);
}

typedef struct {
    Arena *arena;
    const CStmt *loop;
    const CStmt *written; /* the one statement of the loop that mentions its variables */
    const CStmt *test;    /* the same as an `if` */
    CVariable *record;
    COperator op; /* with the record on its right */
} Contest;

/* What the C may never come to must not fault, or fail to end. */
static bool is_risky(const void *context, const CExpr *expr) {
    const Contest *contest = context;
    return expr->function || (expr->kind == C_ELEMENT && !c_always_touches(contest->arena, contest->loop->body, expr));
}

/* Whether the condition compares a variable with what the body gives it. */
static bool match_comparison(Contest *contest, const CExpr *condition) {
    if (condition->kind != C_OPERATION || !c_is_comparison(condition->op) || condition->op == C_EQ ||
        condition->op == C_NE)
        return false;

    CBlock body = contest->test->body;
    for (uint32_t i = 0; i < body.count; i++) {
        const CStmt *stmt = body.items[i];
        const Type *type = stmt->target->type->has_narrow ? C_INT : stmt->target->type;
        for (uint32_t k = 0; k < 2; k++) {
            const CExpr *entrant = condition->operands[!k];
            if (!c_equal(condition->operands[k], c_convert(contest->arena, type, stmt->target)) ||
                !c_equal(entrant, c_convert(contest->arena, type, stmt->value)))
                continue;

            contest->record = stmt->target->variable;
            contest->op = k ? condition->op : c_mirrored(condition->op);
            return c_is_invariant(entrant, body);
        }
    }
    return false;
}

/* The comparison may have other conditions beside it. */
static bool match_condition(Contest *contest, const CExpr *condition) {
    if (!c_is_operation(condition, C_BOTH)) return match_comparison(contest, condition);

    const CExpr *first = condition->operands[0];
    const CExpr *second = condition->operands[1];
    if (c_is_invariant(first, contest->test->body)) return match_condition(contest, second);
    return c_is_invariant(second, contest->test->body) && !c_any_expr(second, is_risky, contest) &&
           match_condition(contest, first);
}

static bool is_mentioned_outside(CBlock block, const CStmt *inside, const CVariable *variable) {
    for (uint32_t i = 0; i < block.count; i++) {
        const CStmt *stmt = block.items[i];
        if (stmt != inside &&
            (c_any_own_expr(stmt, c_is_mention, variable) || is_mentioned_outside(stmt->body, inside, variable) ||
             is_mentioned_outside(stmt->otherwise, inside, variable)))
            return true;
    }
    return false;
}

static bool match_contest(Contest *contest) {
    CBlock body = contest->test->body;
    for (uint32_t i = 0; i < body.count; i++) {
        const CStmt *stmt = body.items[i];
        if (stmt->kind != C_ASSIGN || stmt->target->kind != C_VARIABLE || stmt->target->type->kind != TYPE_WORD ||
            !c_is_invariant(stmt->value, body))
            return false;

        const CVariable *variable = stmt->target->variable;
        if (c_assigns(c_part(body, 0, i), variable) || c_declares(contest->loop->body, variable) ||
            is_mentioned_outside(c_just(&contest->loop), contest->written, variable))
            return false;
    }
    if (contest->test->otherwise.count || !match_condition(contest, contest->test->value)) return false;

    for (uint32_t i = 0; i < body.count; i++)
        if (body.items[i]->target->variable != contest->record && c_any_expr(body.items[i]->value, is_risky, contest))
            return false;
    return contest->record->type != C_BOOL;
}

typedef struct {
    Contest *contest;
    const CVariable *variable;
} ContestSearch;

static bool holds_contest(const void *context, const CStmt *stmt) {
    const ContestSearch *search = context;
    Contest *contest = search->contest;
    contest->written = stmt;
    contest->test = stmt->kind == C_IF ? stmt : c_as_contest(contest->arena, stmt);
    return contest->test && c_assigns(contest->test->body, search->variable) && match_contest(contest);
}

void c_find_contest(Arena *arena, const CStmt *loop, CScalar *scalar) {
    Contest contest = {arena, .loop = loop};
    if (!c_any_stmt(loop->body, holds_contest, &(ContestSearch){&contest, scalar->variable})) return;

    scalar->role = contest.record == scalar->variable ? C_RECORD : C_WITNESS;
    scalar->record = contest.record;
    scalar->op = contest.op;
    scalar->name = contest.written->kind == C_ASSIGN ? contest.written->value->name : NULL;
}

/* A record that is only known by its place */

/* Whether the `if` gives a variable the counter's value, and so turns one side of its test into the other. */
static bool moves_to_entrant(Arena *arena, const CStmt *loop, const CStmt *test, const CExpr *record,
                             const CExpr *entrant) {
    const CStmt *move = test->body.items[0];
    if (record->kind != C_ELEMENT || entrant->kind != C_ELEMENT || move->kind != C_ASSIGN ||
        move->target->kind != C_VARIABLE || c_assigns(loop->body, record->variable) || c_loads(move->value))
        return false;

    const CExpr *moved = c_replace(arena, record, move->target, move->value);
    return c_mentions(record, move->target->variable) && !c_mentions(record, loop->variable) &&
           c_is_invariant(entrant, loop->body) && c_same_element(moved, entrant);
}

CBlock c_with_record_kept(Arena *arena, const CStmt *loop) {
    const CStmt *test = loop->body.count == 1 ? loop->body.items[0] : NULL;
    CBlock code = {0};
    if (!test || test->kind != C_IF || test->body.count != 1 || test->otherwise.count ||
        test->value->kind != C_OPERATION || !c_is_comparison(test->value->op))
        return code;

    /* Both sides may have the same conversion, or `fabs`, around them. */
    const CExpr *sides[] = {test->value->operands[0], test->value->operands[1]};
    while (sides[0]->kind != C_ELEMENT && sides[0]->count == 1 && sides[1]->count == 1)
        for (uint32_t k = 0; k < 2; k++) sides[k] = sides[k]->operands[0];

    for (uint32_t k = 0; k < 2; k++) {
        const CExpr *record = test->value->operands[k];
        const CExpr *entrant = test->value->operands[!k];
        if (!moves_to_entrant(arena, loop, test, sides[k], sides[!k]) ||
            !c_equal(c_replace(arena, record, sides[k], sides[!k]), entrant))
            continue;

        CBlock running = {0};
        const CExpr *kept = c_add_temporary(arena, &running, test->place, "record", record);
        CStmt contest = *test;
        contest.value = c_replace(arena, test->value, record, kept);
        contest.body = c_part(test->body, 0, 1);
        c_add_assign(arena, &contest.body, test->place, kept, entrant);

        LIST_PUSH(arena, running, c_with_body(arena, loop, c_block_of(arena, c_stmt(arena, contest))));
        c_add_if(arena, &code, loop->place, c_has_rounds(arena, loop), running, (CBlock){0});
        break;
    }
    return code;
}
