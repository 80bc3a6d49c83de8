/* Expressions that give numbers and structs.
 *
 * clang has made C's conversions explicit, and libclang shows each as an unexposed expression with one child.
 */
#include "frontend/c/read/reader.h"

CXCursor c_bare(CReader *r, CXCursor expr) {
    while (expr.kind == CXCursor_ParenExpr || expr.kind == CXCursor_UnexposedExpr) {
        Cursors children = c_children(r, expr);
        if (children.count != 1) break;
        expr = children.items[0];
    }
    return expr;
}

/* Sequence points */

void c_sequence_point(CReader *r) {
    c_add_all(r->arena, r->block, r->later);
    r->later = (CBlock){0};
}

const CExpr *c_settle(CReader *r, CXCursor at, const CExpr *value) {
    if (!c_is_invariant(value, r->later)) value = c_add_temporary(r->arena, r->block, c_place(r, at), "before", value);
    c_sequence_point(r);
    return value;
}

/* Reads an operand that has a sequence point after it. Its statements go to `block`. */
static const CExpr *read_apart(CReader *r, CXCursor expr, const Type *type, CBlock *block) {
    CBlock *outer = r->block;
    CBlock waiting = r->later;
    r->block = block;
    r->later = (CBlock){0};

    const CExpr *value = type == C_BOOL ? c_read_condition(r, expr) : c_read_value(r, expr);
    value = c_settle(r, expr, value);
    r->block = outer;
    r->later = waiting;
    return value;
}

/* Operators */

static bool operator_of(enum CXBinaryOperatorKind kind, COperator *op) {
    static const struct {
        enum CXBinaryOperatorKind plain, assigning;
        COperator op;
    } operators[] = {{CXBinaryOperator_Mul, CXBinaryOperator_MulAssign, C_MUL},
                     {CXBinaryOperator_Div, CXBinaryOperator_DivAssign, C_DIV},
                     {CXBinaryOperator_Rem, CXBinaryOperator_RemAssign, C_REM},
                     {CXBinaryOperator_Add, CXBinaryOperator_AddAssign, C_ADD},
                     {CXBinaryOperator_Sub, CXBinaryOperator_SubAssign, C_SUB},
                     {CXBinaryOperator_Shl, CXBinaryOperator_ShlAssign, C_SHL},
                     {CXBinaryOperator_Shr, CXBinaryOperator_ShrAssign, C_SHR},
                     {CXBinaryOperator_And, CXBinaryOperator_AndAssign, C_AND},
                     {CXBinaryOperator_Xor, CXBinaryOperator_XorAssign, C_XOR},
                     {CXBinaryOperator_Or, CXBinaryOperator_OrAssign, C_OR},
                     {CXBinaryOperator_LT, .op = C_LT},
                     {CXBinaryOperator_LE, .op = C_LE},
                     {CXBinaryOperator_GT, .op = C_GT},
                     {CXBinaryOperator_GE, .op = C_GE},
                     {CXBinaryOperator_EQ, .op = C_EQ},
                     {CXBinaryOperator_NE, .op = C_NE},
                     {CXBinaryOperator_LAnd, .op = C_BOTH},
                     {CXBinaryOperator_LOr, .op = C_EITHER}};

    for (uint32_t i = 0; i < COUNT_OF(operators); i++) {
        *op = operators[i].op;
        if (operators[i].plain == kind || operators[i].assigning == kind) return true;
    }
    return false;
}

static const CExpr *operation(CReader *r, COperator op, const CExpr *a, const CExpr *b) {
    if (op == C_SHL || op == C_SHR) b = c_convert(r->arena, C_INT, b);
    return c_binary(r->arena, op, a, b);
}

/* Gives the value of the assignment, if it is wanted. The target itself might have changed again before that is used.
 */
static const CExpr *assign(CReader *r, CXCursor at, const CExpr *target, const CExpr *value, bool is_wanted) {
    Place place = c_place(r, at);
    if (c_root(target)->variable->constant)
        c_refuse(r, at, "this changes the constant '%s'", c_root(target)->variable->name);

    if (is_wanted && value->kind != C_CONSTANT) value = c_add_temporary(r->arena, r->block, place, "assigned", value);
    c_add_assign(r->arena, r->block, place, target, value);
    return value;
}

/* A `_Bool` is 0 or 1, so `&=` and `|=` need not test their result. That lets them be seen as reductions. */
static const CExpr *combined_truths(CReader *r, COperator op, const CExpr *target, const CExpr *value) {
    if (op == C_OR) value = c_convert(r->arena, C_BOOL, value);
    return c_convert(r->arena, target->type,
                     c_binary(r->arena, op, c_promoted(r, target), c_convert(r->arena, C_INT, value)));
}

/* clang has converted the right side to the type that the operation is done in, except for a shift. */
static const CExpr *read_assignment(CReader *r, CXCursor expr, bool is_wanted) {
    Cursors operands = c_children(r, expr);
    const CExpr *value = c_read_value(r, operands.items[1]);
    const CExpr *target = c_read_place(r, operands.items[0]);

    COperator op = C_ADD;
    if (operator_of(r->clang->getCursorBinaryOperatorKind(expr), &op)) {
        const CExpr *old =
            op == C_SHL || op == C_SHR ? c_promoted(r, target) : c_convert(r->arena, value->type, target);
        value = c_type_at(r, expr).kind == CXType_Bool && (op == C_AND || op == C_OR)
                    ? combined_truths(r, op, target, value)
                    : c_cast(r, expr, c_type_at(r, expr), operation(r, op, old, value));
    }
    return assign(r, expr, target, value, is_wanted);
}

static bool is_step(enum CXUnaryOperatorKind kind) {
    return kind == CXUnaryOperator_PreInc || kind == CXUnaryOperator_PreDec || kind == CXUnaryOperator_PostInc ||
           kind == CXUnaryOperator_PostDec;
}

static const CExpr *read_step(CReader *r, CXCursor expr, bool is_wanted) {
    enum CXUnaryOperatorKind kind = r->clang->getCursorUnaryOperatorKind(expr);
    const CExpr *target = c_read_place(r, c_last_child(r, expr));
    const CExpr *old = c_promoted(r, target);
    COperator op = kind == CXUnaryOperator_PreInc || kind == CXUnaryOperator_PostInc ? C_ADD : C_SUB;
    const CExpr *one = c_convert(r->arena, old->type, c_number(r->arena, 1));
    const CExpr *next = c_cast(r, expr, c_type_at(r, expr), c_binary(r->arena, op, old, one));
    if (!is_wanted || kind == CXUnaryOperator_PreInc || kind == CXUnaryOperator_PreDec) {
        /* A counter stays in plain view, as in `while (--n)`. */
        const CExpr *value = assign(r, expr, target, next, is_wanted && target->kind != C_VARIABLE);
        return target->kind == C_VARIABLE ? target : value;
    }

    Place place = c_place(r, expr);
    if (target->kind == C_VARIABLE) {
        c_add_assign(r->arena, &r->later, place, target, next);
        return target;
    }
    const CExpr *before = c_add_temporary(r->arena, r->block, place, "before", target);
    assign(r, expr, target, next, false);
    return before;
}

/* `condition ? a : b`, where each arm may have statements that run only if it is chosen. */
static const CExpr *chosen(CReader *r, CXCursor at, const CExpr *condition, const CExpr *arms[2], CBlock blocks[2]) {
    Place place = c_place(r, at);
    CVariable *result = c_new_variable(r->arena, "chosen", arms[0]->type, place);
    c_add_declare(r->arena, r->block, place, result, NULL);

    for (uint32_t k = 0; k < 2; k++) c_add_assign(r->arena, &blocks[k], place, c_use(r->arena, result), arms[k]);
    c_add_if(r->arena, r->block, place, condition, blocks[0], blocks[1]);
    return c_use(r->arena, result);
}

static const CExpr *read_logical(CReader *r, CXCursor expr, COperator op) {
    Cursors operands = c_children(r, expr);
    const CExpr *left = read_apart(r, operands.items[0], C_BOOL, r->block);
    CBlock blocks[2] = {0};
    const CExpr *right = read_apart(r, operands.items[1], C_BOOL, &blocks[0]);
    if (!blocks[0].count) return c_binary(r->arena, op, left, right);

    const CExpr *arms[] = {right, c_integer(r->arena, C_BOOL, op == C_EITHER)};
    return chosen(r, expr, op == C_BOTH ? left : c_unary(r->arena, C_NOT, left), arms, blocks);
}

static const CExpr *read_choice(CReader *r, CXCursor expr) {
    Cursors operands = c_children(r, expr);
    const CExpr *condition = read_apart(r, operands.items[0], C_BOOL, r->block);

    CBlock blocks[2] = {0};
    const CExpr *arms[2];
    for (uint32_t k = 0; k < 2; k++) arms[k] = read_apart(r, operands.items[k + 1], NULL, &blocks[k]);
    if (blocks[0].count || blocks[1].count) return chosen(r, expr, condition, arms, blocks);
    return c_choice(r->arena, condition, arms[0], arms[1]);
}

static void read_effects_apart(CReader *r, CXCursor expr, CBlock *block) {
    CBlock *outer = r->block;
    CBlock waiting = r->later;
    r->block = block;
    r->later = (CBlock){0};

    c_read_effects(r, expr);
    r->block = outer;
    r->later = waiting;
}

static const CExpr *read_binary(CReader *r, CXCursor expr) {
    enum CXBinaryOperatorKind kind = r->clang->getCursorBinaryOperatorKind(expr);
    Cursors operands = c_children(r, expr);
    if (kind == CXBinaryOperator_Comma) {
        read_effects_apart(r, operands.items[0], r->block);
        return c_read_value(r, operands.items[1]);
    }

    COperator op = C_ADD;
    if (!operator_of(kind, &op)) return read_assignment(r, expr, true);
    if (op == C_BOTH || op == C_EITHER) return read_logical(r, expr, op);
    if (c_points(c_type_at(r, operands.items[0])))
        return c_pointer_operation(r, expr, op, operands.items[0], operands.items[1]);

    const CExpr *left = c_read_value(r, operands.items[0]);
    return operation(r, op, left, c_read_value(r, operands.items[1]));
}

static const CExpr *read_unary(CReader *r, CXCursor expr) {
    enum CXUnaryOperatorKind kind = r->clang->getCursorUnaryOperatorKind(expr);
    CXCursor operand = c_last_child(r, expr);
    if (is_step(kind)) return read_step(r, expr, true);

    switch (kind) {
    case CXUnaryOperator_Deref: return c_read_place(r, expr);
    case CXUnaryOperator_Minus: return c_unary(r->arena, C_NEGATE, c_read_value(r, operand));
    case CXUnaryOperator_Not: return c_unary(r->arena, C_COMPLEMENT, c_read_value(r, operand));
    case CXUnaryOperator_LNot: return c_unary(r->arena, C_NOT, c_read_condition(r, operand));
    case CXUnaryOperator_Plus:
    case CXUnaryOperator_Extension: return c_read_value(r, operand);
    default: c_refuse(r, expr, "complex numbers are outside the subset; use a struct of two numbers");
    }
}

/* Values */

/* Has clang work out a literal, a `sizeof` or the like. */
static const CExpr *evaluated(CReader *r, CXCursor expr, const Type *type) {
    CXEvalResult result = r->clang->Cursor_Evaluate(expr);
    CXEvalResultKind kind = result ? r->clang->EvalResult_getKind(result) : CXEval_UnExposed;
    int64_t integer = kind == CXEval_Int ? r->clang->EvalResult_getAsLongLong(result) : 0;
    double real = kind == CXEval_Float ? r->clang->EvalResult_getAsDouble(result) : 0;
    r->clang->EvalResult_dispose(result);

    if (kind == CXEval_Int) return c_integer(r->arena, type, integer);
    if (kind == CXEval_Float) return c_real(r->arena, type, real);
    if (expr.kind == CXCursor_UnaryExpr)
        c_refuse(r, expr,
                 "`sizeof` of an array of variable size is outside the subset; write its length times the `sizeof` of "
                 "an element");
    c_refuse(r, expr, "this is outside the subset unless it is a constant; write it with plain operators");
}

static const CExpr *read_name(CReader *r, CXCursor expr, const Type *type) {
    CXCursor declaration = r->clang->getCursorReferenced(expr);
    if (declaration.kind == CXCursor_EnumConstantDecl)
        return c_integer(r->arena, type, r->clang->getEnumConstantDeclValue(declaration));

    CVariable *variable = c_binding_of(r, expr)->variable;
    return variable->constant && c_is_integer(type) ? variable->constant : c_use(r->arena, variable);
}

static const CExpr *read_value(CReader *r, CXCursor expr) {
    if (c_points(c_type_at(r, expr)))
        c_refuse(r, expr, "this tests a pointer, or takes it as a number; pass a flag, or use an index");
    const Type *type = c_type(r, expr, c_type_at(r, expr));

    switch (expr.kind) {
    case CXCursor_IntegerLiteral:
    case CXCursor_FloatingLiteral:
    case CXCursor_CharacterLiteral:
    case CXCursor_UnaryExpr: return evaluated(r, expr, type);
    case CXCursor_UnexposedExpr:
        if (c_children(r, expr).count != 1) return evaluated(r, expr, type);
        return c_read_value(r, c_last_child(r, expr));
    case CXCursor_ParenExpr:
    case CXCursor_CStyleCastExpr: return c_read_value(r, c_last_child(r, expr));
    case CXCursor_DeclRefExpr: return read_name(r, expr, type);
    case CXCursor_ArraySubscriptExpr:
    case CXCursor_MemberRefExpr:
    case CXCursor_CompoundLiteralExpr: return c_read_place(r, expr);
    case CXCursor_UnaryOperator: return read_unary(r, expr);
    case CXCursor_BinaryOperator: return read_binary(r, expr);
    case CXCursor_CompoundAssignOperator: return read_assignment(r, expr, true);
    case CXCursor_ConditionalOperator: return read_choice(r, expr);
    case CXCursor_CallExpr: return c_read_call(r, expr);
    default:
        c_refuse(r, expr, "a %s is outside the subset; write it with plain operators or a static function",
                 c_string(r, r->clang->getCursorKindSpelling(expr.kind)));
    }
}

const CExpr *c_read_value(CReader *r, CXCursor expr) {
    c_enter(r, expr);
    const CExpr *value = read_value(r, expr);
    c_leave(r);
    return c_cast(r, expr, c_type_at(r, expr), value);
}

const CExpr *c_read_condition(CReader *r, CXCursor expr) { return c_convert(r->arena, C_BOOL, c_read_value(r, expr)); }

static void read_effects(CReader *r, CXCursor expr) {
    Cursors operands = c_children(r, expr);
    enum CXBinaryOperatorKind binary = r->clang->getCursorBinaryOperatorKind(expr);
    CXType type = c_type_at(r, expr);

    if (expr.kind == CXCursor_ParenExpr || expr.kind == CXCursor_CStyleCastExpr) {
        c_read_effects(r, c_last_child(r, expr));
    } else if (binary == CXBinaryOperator_Comma) {
        for (uint32_t k = 0; k < 2; k++) c_read_effects(r, operands.items[k]);
    } else if (expr.kind == CXCursor_ConditionalOperator) {
        const CExpr *condition = read_apart(r, operands.items[0], C_BOOL, r->block);
        CBlock blocks[2] = {0};
        for (uint32_t k = 0; k < 2; k++) read_effects_apart(r, operands.items[k + 1], &blocks[k]);
        c_add_if(r->arena, r->block, c_place(r, expr), condition, blocks[0], blocks[1]);
    } else if (expr.kind == CXCursor_CallExpr) {
        c_read_call(r, expr);
    } else if (c_points(type)) {
        c_read_pointer(r, expr);
    } else if (expr.kind == CXCursor_CompoundAssignOperator || binary == CXBinaryOperator_Assign) {
        read_assignment(r, expr, false);
    } else if (is_step(r->clang->getCursorUnaryOperatorKind(expr))) {
        read_step(r, expr, false);
    } else if (expr.kind == CXCursor_StmtExpr) {
        c_add_all(r->arena, r->block, c_read_block(r, operands.items[0]));
    } else if (type.kind == CXType_Void) {
        c_read_effects(r, c_last_child(r, expr));
    } else {
        c_read_value(r, expr);
    }
}

void c_read_effects(CReader *r, CXCursor expr) {
    c_enter(r, expr);
    read_effects(r, expr);
    c_sequence_point(r);
    c_leave(r);
}
