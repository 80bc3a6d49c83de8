/* Sorts the variables that a loop changes: reductions, flags, last values, contests and the counters of appends let its
 * rounds run side by side, and any other is carried from round to round. */
#include "frontend/c/loops/loops.h"

/* A reduction in a type at least as wide as its variable has the same low bits. */
static const CExpr *through_conversions(const CExpr *expr, const CVariable *variable) {
    while (expr->kind == C_CONVERT && c_is_integer(variable->type) && c_is_integer(expr->operands[0]->type) &&
           expr->operands[0]->type != C_BOOL && expr->operands[0]->type->bytes >= variable->type->bytes)
        expr = expr->operands[0];
    return expr;
}

/* Whether `expr` is the variable joined by `op` with things that do not mention it. */
static bool is_chain(const CExpr *expr, const CVariable *variable, COperator op) {
    expr = through_conversions(expr, variable);
    if (c_is_use(expr, variable)) return true;

    bool subtracts = op == C_ADD && c_is_operation(expr, C_SUB);
    for (uint32_t k = 0; k <= !subtracts && (subtracts || c_is_operation(expr, op)); k++)
        if (!c_mentions(expr->operands[!k], variable)) return is_chain(expr->operands[k], variable, op);
    return false;
}

/* Whether the expression's value is always one of `type`. */
static bool is_within(const CExpr *expr, const Type *type) {
    return expr->type == type || (expr->kind == C_CONVERT && expr->type == C_INT && expr->operands[0]->type == type);
}

static const char *extreme_name(const CExpr *value, const CVariable *variable) {
    if (value->kind == C_CONVERT && variable->type->has_narrow) value = value->operands[0];
    if (value->kind != C_CALL || value->function) return NULL;

    const char *name = value->name + (value->name[0] == 'f');
    if (strncmp(name, "min", 3) != 0 && strncmp(name, "max", 3) != 0) return NULL;
    if (!is_within(value->operands[0], variable->type) || !is_within(value->operands[1], variable->type)) return NULL;

    for (uint32_t k = 0; k < 2; k++)
        if (c_is_use(through_conversions(value->operands[k], variable), variable) &&
            !c_mentions(value->operands[!k], variable))
            return name[1] == 'i' ? "min" : "max";
    return NULL;
}

static CScalar role_in(const CStmt *assignment, CVariable *variable) {
    static const COperator associative[] = {C_ADD, C_MUL, C_AND, C_OR, C_XOR};
    const CExpr *value = assignment->value;
    CScalar scalar = {variable, C_CARRIED, .place = assignment->place};
    if (variable->type->kind != TYPE_WORD) return scalar;

    if (c_is_int_constant(value, NULL)) {
        scalar.role = C_FLAGGED;
        scalar.constant = value;
    } else if (extreme_name(value, variable)) {
        scalar.name = extreme_name(value, variable);
        scalar.role = C_EXTREME;
    }

    for (uint32_t i = 0; i < COUNT_OF(associative) && scalar.role == C_CARRIED; i++) {
        scalar.op = associative[i];
        if (is_chain(value, variable, scalar.op)) scalar.role = C_REDUCED;
    }
    return scalar;
}

static bool is_same_role(const CScalar *a, const CScalar *b) {
    if (a->role != b->role || a->op != b->op) return false;
    return a->role == C_FLAGGED ? c_equal(a->constant, b->constant) : !a->name || strcmp(a->name, b->name) == 0;
}

typedef struct {
    CScalar *scalar;
    bool *is_first;
} RoleSearch;

/* Stops at the first statement that makes the variable a carried one. */
static bool spoils_role(const void *context, const CStmt *stmt) {
    const RoleSearch *search = context;
    CVariable *variable = search->scalar->variable;
    if (stmt->kind != C_ASSIGN || c_root(stmt->target)->variable != variable)
        return c_any_own_expr(stmt, c_is_mention, variable);

    CScalar here = role_in(stmt, variable);
    if (*search->is_first) *search->scalar = here;
    *search->is_first = false;
    return here.role == C_CARRIED || !is_same_role(&here, search->scalar);
}

/* Whether the block is where the variable is stepped, once and by one, and its only other use there is as the
 * subscript of elements that are written. */
static bool appends_in(Arena *arena, const CStmt *loop, CBlock block, CVariable *counter) {
    uint32_t steps = 0;
    for (uint32_t i = 0; i < block.count; i++) {
        const CStmt *stmt = block.items[i];
        if (!c_block_mentions(c_just(&stmt), counter)) continue;
        if (stmt->kind != C_ASSIGN) return false;

        const CExpr *step = c_is_use(stmt->target, counter) ? c_increment(arena, stmt) : NULL;
        if (step && step->kind == C_CONSTANT && step->bits == 1) {
            steps++;
            continue;
        }

        if (stmt->target->kind != C_ELEMENT || c_mentions(stmt->value, counter)) return false;
        const CExpr *base =
            c_minus(arena, c_offset(arena, stmt->target), c_convert(arena, C_INT, c_use(arena, counter)));
        if (!c_is_invariant(base, c_just(&loop)) || c_loads(base)) return false;
    }
    return steps == 1;
}

static bool counts_appends(Arena *arena, const CStmt *loop, CBlock block, CVariable *counter) {
    const CStmt *user = NULL;
    for (uint32_t i = 0; i < block.count; i++) {
        if (!c_block_mentions(c_part(block, i, i + 1), counter)) continue;
        if (user || block.items[i]->kind != C_IF) return appends_in(arena, loop, block, counter);
        user = block.items[i];
    }

    bool is_in_body = c_block_mentions(user->body, counter);
    if (c_mentions(user->value, counter) || is_in_body == c_block_mentions(user->otherwise, counter)) return false;
    return counts_appends(arena, loop, is_in_body ? user->body : user->otherwise, counter);
}

static bool reads_variable(const void *variable, const CStmt *stmt) {
    bool sets_it = stmt->kind == C_ASSIGN && c_is_use(stmt->target, variable);
    return sets_it ? c_mentions(stmt->value, variable) : c_any_own_expr(stmt, c_is_mention, variable);
}

static bool is_last_value(const CStmt *loop, const CVariable *variable) {
    return variable->type->kind == TYPE_WORD && !c_any_own_expr(loop, c_is_mention, variable) &&
           (c_sets_afresh(loop->body, variable) || !c_any_stmt(loop->body, reads_variable, variable));
}

static bool may_reorder(const CStmt *loop, const CVariable *variable) {
    const char *name = variable->stands_for ? variable->stands_for->variable->name : variable->name;
    return !c_is_floating(variable->type) || text_is_listed(loop->pragma.reductions, name);
}

typedef struct {
    const CVariable *variable;
    Place *place;
} AssignmentSearch;

static bool note_assignment(const void *context, const CStmt *stmt) {
    const AssignmentSearch *search = context;
    *search->place = stmt->place;
    return stmt->kind == C_ASSIGN && c_root(stmt->target)->variable == search->variable;
}

void c_classify_scalars(Arena *arena, const CStmt *loop, CKernelPlan *plan) {
    CVariables variables = c_variables_in(arena, loop->body);
    for (uint32_t i = 0; i < variables.count; i++) {
        CVariable *variable = variables.items[i];
        if (variable->is_in_memory || !c_assigns(loop->body, variable) || c_declares(loop->body, variable)) continue;

        CScalar scalar = {.variable = variable};
        if (c_any_stmt(c_just(&loop), spoils_role, &(RoleSearch){&scalar, &(bool){true}}))
            scalar =
                (CScalar){.variable = variable,
                          .role = loop->kind == C_FOR && counts_appends(arena, loop, loop->body, variable) ? C_APPENDING
                                                                                                           : C_CARRIED};
        else if (!may_reorder(loop, variable))
            scalar = (CScalar){variable, C_CARRIED, .lacks_pragma = true};

        if (scalar.role == C_CARRIED) c_find_contest(arena, loop, &scalar);
        if (scalar.role == C_CARRIED && is_last_value(loop, variable)) scalar.role = C_LATEST;

        c_any_stmt(loop->body, note_assignment, &(AssignmentSearch){variable, &scalar.place});
        LIST_PUSH(arena, plan->scalars, scalar);
    }
}
