/* Questions about trees, and the one way to rewrite their expressions. */
#include "frontend/c/tree.h"

bool c_is_integer(const Type *type) { return type->kind == TYPE_WORD && !word_type_is_floating(type->word); }

bool c_is_floating(const Type *type) { return type->kind == TYPE_WORD && word_type_is_floating(type->word); }

bool c_is_comparison(COperator op) {
    return op == C_LT || op == C_LE || op == C_GT || op == C_GE || op == C_EQ || op == C_NE;
}

COperator c_mirrored(COperator op) {
    return op == C_LT ? C_GT : op == C_GT ? C_LT : op == C_LE ? C_GE : op == C_GE ? C_LE : op;
}

bool c_is_int_constant(const CExpr *expr, int64_t *value) {
    if (expr->kind != C_CONSTANT || !c_is_integer(expr->type)) return false;
    if (value) *value = (int64_t)expr->bits;
    return true;
}

bool c_is_operation(const CExpr *expr, COperator op) { return expr->kind == C_OPERATION && expr->op == op; }

bool c_is_call(const CExpr *expr, const char *name) {
    return expr->kind == C_CALL && !expr->function && strcmp(expr->name, name) == 0;
}

bool c_is_use(const CExpr *expr, const CVariable *variable) {
    return expr->kind == C_VARIABLE && expr->variable == variable;
}

bool c_is_loop(const CStmt *stmt) {
    return stmt->kind == C_FOR || stmt->kind == C_WHILE || stmt->kind == C_STREAM_LOOP;
}

bool c_equal(const CExpr *a, const CExpr *b) {
    if (a == b) return true;
    if (a->kind != b->kind || a->op != b->op || a->bits != b->bits || a->variable != b->variable ||
        a->function != b->function || a->count != b->count || !type_equal(a->type, b->type))
        return false;
    if (a->name && strcmp(a->name, b->name) != 0) return false;

    for (uint32_t i = 0; i < a->count; i++)
        if (!c_equal(a->operands[i], b->operands[i])) return false;
    return true;
}

const CExpr *c_root(const CExpr *target) {
    while (target->kind == C_FIELD || target->kind == C_INDEX) target = target->operands[0];
    return target;
}

bool c_any_expr(const CExpr *expr, CExprTest *test, const void *context) {
    if (!expr) return false;
    if (test(context, expr)) return true;

    for (uint32_t i = 0; i < expr->count; i++)
        if (c_any_expr(expr->operands[i], test, context)) return true;
    return false;
}

bool c_any_stmt(CBlock block, CStmtTest *test, const void *context) {
    for (uint32_t i = 0; i < block.count; i++) {
        const CStmt *stmt = block.items[i];
        if (test(context, stmt) || c_any_stmt(stmt->body, test, context) || c_any_stmt(stmt->otherwise, test, context))
            return true;
    }
    return false;
}

bool c_any_own_expr(const CStmt *stmt, CExprTest *test, const void *context) {
    const CExpr *own[] = {stmt->start, stmt->end, stmt->fits, stmt->value, stmt->target};
    for (uint32_t i = 0; i < COUNT_OF(own); i++)
        if (c_any_expr(own[i], test, context)) return true;
    return false;
}

typedef struct {
    CExprTest *test;
    const void *context;
} ExprSearch;

static bool has_expr(const void *context, const CStmt *stmt) {
    const ExprSearch *search = context;
    return c_any_own_expr(stmt, search->test, search->context);
}

bool c_any_expr_in(CBlock block, CExprTest *test, const void *context) {
    return c_any_stmt(block, has_expr, &(ExprSearch){test, context});
}

bool c_is_not_literal(const void *unused, const CExpr *expr) {
    (void)unused;
    return expr->variable || expr->function;
}

bool c_is_helper_call(const void *unused, const CExpr *expr) {
    (void)unused;
    return expr->function;
}

/* What is cut down to an `int` may have wrapped, and huge constants may when they are collected. */
bool c_may_wrap(const void *unused, const CExpr *expr) {
    (void)unused;
    enum { HUGE_CONSTANT = 1 << 28 };
    int64_t value = 0;
    if (c_is_int_constant(expr, &value)) return value > HUGE_CONSTANT || value < -HUGE_CONSTANT;
    return expr->kind == C_CONVERT && expr->type == C_INT && !expr->operands[0]->type->has_narrow;
}

bool c_is_speculative(const void *unused, const CExpr *expr) {
    (void)unused;
    return expr->is_speculative;
}

bool c_is_mention(const void *variable, const CExpr *expr) { return expr->variable == variable; }

bool c_is_same_stmt(const void *wanted, const CStmt *stmt) { return stmt == wanted; }

bool c_has_loop(CBlock block) {
    for (uint32_t i = 0; i < block.count; i++)
        if (c_is_loop(block.items[i]) || c_has_loop(block.items[i]->body) || c_has_loop(block.items[i]->otherwise))
            return true;
    return false;
}

bool c_mentions(const CExpr *expr, const CVariable *variable) { return c_any_expr(expr, c_is_mention, variable); }

static bool stmt_mentions(const void *variable, const CStmt *stmt) {
    bool is_stream_access = stmt->kind == C_TAKE || stmt->kind == C_PUT;
    return (is_stream_access && stmt->variable == variable) || c_any_own_expr(stmt, c_is_mention, variable);
}

bool c_block_mentions(CBlock block, const CVariable *variable) { return c_any_stmt(block, stmt_mentions, variable); }

static bool is_element(const void *unused, const CExpr *expr) {
    (void)unused;
    return expr->kind == C_ELEMENT;
}

bool c_loads(const CExpr *expr) { return c_any_expr(expr, is_element, NULL); }

static bool stmt_declares(const void *variable, const CStmt *stmt) {
    return (stmt->kind == C_DECLARE || stmt->kind == C_FOR) && stmt->variable == variable;
}

bool c_declares(CBlock block, const CVariable *variable) { return c_any_stmt(block, stmt_declares, variable); }

static bool stmt_assigns(const void *variable, const CStmt *stmt) {
    return stmt->target && c_root(stmt->target)->variable == variable;
}

bool c_assigns(CBlock block, const CVariable *variable) { return c_any_stmt(block, stmt_assigns, variable); }

static bool stmt_changes(const void *variable, const CStmt *stmt) {
    return stmt_declares(variable, stmt) || stmt_assigns(variable, stmt);
}

static bool changes_in(const void *block, const CExpr *expr) {
    return expr->variable && c_any_stmt(*(const CBlock *)block, stmt_changes, expr->variable);
}

bool c_is_invariant(const CExpr *expr, CBlock block) { return !c_any_expr(expr, changes_in, &block); }

bool c_jumps_out(CBlock block, CStmtKind jump) {
    for (uint32_t i = 0; i < block.count; i++) {
        const CStmt *stmt = block.items[i];
        if (stmt->kind == jump) return true;
        if (c_is_loop(stmt) && jump != C_RETURN) continue;
        if (c_jumps_out(stmt->body, jump) || c_jumps_out(stmt->otherwise, jump)) return true;
    }
    return false;
}

bool c_listed(CVariables list, const CVariable *variable) {
    for (uint32_t i = 0; i < list.count; i++)
        if (list.items[i] == variable) return true;
    return false;
}

typedef struct {
    Arena *arena;
    CVariables *found;
} VariableSearch;

static bool note_variable(const void *context, const CExpr *expr) {
    const VariableSearch *search = context;
    if (expr->variable && !c_listed(*search->found, expr->variable))
        LIST_PUSH(search->arena, *search->found, expr->variable);
    return false;
}

CVariables c_variables_in(Arena *arena, CBlock block) {
    CVariables found = {0};
    c_any_expr_in(block, note_variable, &(VariableSearch){arena, &found});
    return found;
}

const CExpr *c_rebuilt(Arena *arena, const CExpr *old, const CExpr **operands) {
    if (old->kind == C_OPERATION && old->count == 1) return c_unary(arena, old->op, operands[0]);
    if (old->kind == C_OPERATION) return c_binary(arena, old->op, operands[0], operands[1]);
    if (old->kind == C_CONVERT) return c_convert(arena, old->type, operands[0]);
    if (old->kind == C_CHOICE) return c_choice(arena, operands[0], operands[1], operands[2]);
    if (old->kind == C_CALL && !old->function) return c_call(arena, old->type, old->name, operands, old->count);
    return c_expr(arena, *old, operands, old->count);
}

const CExpr *c_rewrite_operands(Arena *arena, const CExpr *expr, CRule *rule, void *context) {
    const CExpr **operands = NULL;
    for (uint32_t i = 0; i < expr->count; i++) {
        const CExpr *operand = c_rewrite(arena, expr->operands[i], rule, context);
        if (operand == expr->operands[i]) continue;

        if (!operands) operands = ARENA_COPY(arena, const CExpr *, expr->operands, expr->count);
        operands[i] = operand;
    }
    return operands ? c_rebuilt(arena, expr, operands) : expr;
}

const CExpr *c_rewrite(Arena *arena, const CExpr *expr, CRule *rule, void *context) {
    if (!expr) return NULL;
    const CExpr *replaced = rule(context, expr);
    return replaced ? replaced : c_rewrite_operands(arena, expr, rule, context);
}

CStmt c_rewrite_own(Arena *arena, const CStmt *stmt, CRule *rule, void *context) {
    CStmt copy = *stmt;
    const CExpr **own[] = {&copy.start, &copy.end, &copy.fits, &copy.value, &copy.target};
    for (uint32_t i = 0; i < COUNT_OF(own); i++) *own[i] = c_rewrite(arena, *own[i], rule, context);
    return copy;
}

CBlock c_rewrite_block(Arena *arena, CBlock block, CRule *rule, void *context) {
    CBlock rewritten = {0};
    for (uint32_t i = 0; i < block.count; i++) {
        CStmt copy = c_rewrite_own(arena, block.items[i], rule, context);
        copy.body = c_rewrite_block(arena, copy.body, rule, context);
        copy.otherwise = c_rewrite_block(arena, copy.otherwise, rule, context);
        c_add(arena, &rewritten, copy);
    }
    return rewritten;
}

typedef struct {
    const CExpr *old, *with;
} Replacement;

static const CExpr *replace_equal(void *context, const CExpr *expr) {
    const Replacement *replacement = context;
    return c_equal(expr, replacement->old) ? replacement->with : NULL;
}

const CExpr *c_replace(Arena *arena, const CExpr *expr, const CExpr *old, const CExpr *with) {
    return c_rewrite(arena, expr, replace_equal, &(Replacement){old, with});
}

CBlock c_replace_in(Arena *arena, CBlock block, const CExpr *old, const CExpr *with) {
    return c_rewrite_block(arena, block, replace_equal, &(Replacement){old, with});
}

CVariables c_changed_outside(Arena *arena, CBlock block) {
    CVariables variables = c_variables_in(arena, block);
    CVariables changed = {0};
    for (uint32_t i = 0; i < variables.count; i++) {
        CVariable *variable = variables.items[i];
        if (!variable->is_in_memory && c_assigns(block, variable) && !c_declares(block, variable))
            LIST_PUSH(arena, changed, variable);
    }
    return changed;
}

CBlock c_on_copies(Arena *arena, CBlock block, CVariables variables) {
    CBlock copies = {0};
    for (uint32_t i = 0; i < variables.count; i++) {
        CVariable *variable = variables.items[i];
        const CExpr *original = c_use(arena, variable);
        block = c_replace_in(arena, block, original,
                             c_add_temporary(arena, &copies, variable->place, variable->name, original));
    }
    c_add_all(arena, &copies, block);
    return copies;
}
