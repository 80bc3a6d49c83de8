/* Pointers and places.
 *
 * A pointer is an array that is known while reading, and a subscript that is not. So a pointer variable becomes an
 * `int`, and `*p++ = x` becomes `y[p_at] = x; p_at += 1;`.
 */
#include "frontend/c/read/reader.h"

static CExprs just(CReader *r, const CExpr *subscript) {
    CExprs list = {0};
    LIST_PUSH(r->arena, list, subscript);
    return list;
}

static CExprs copy_of(CReader *r, CExprs list) {
    return (CExprs){ARENA_COPY(r->arena, const CExpr *, list.items, list.count), list.count, list.count};
}

/* The elements in one step along a dimension. */
static const CExpr *stride_of(CReader *r, const CVariable *array, uint32_t depth) {
    const CExpr *stride = c_number(r->arena, 1);
    for (uint32_t d = depth + 1; d < array->sizes.count; d++)
        stride = c_binary(r->arena, C_MUL, stride, array->sizes.items[d]);
    return stride;
}

static bool counts_elements(CPointer pointer) { return pointer.array && pointer.subscripts.count <= pointer.depth; }

static const CExpr *element_offset(CReader *r, CPointer pointer) {
    if (!pointer.subscripts.count) return c_number(r->arena, 0);
    if (!pointer.array || counts_elements(pointer)) return pointer.subscripts.items[0];

    const CExpr *offset = c_number(r->arena, 0);
    for (uint32_t d = 0; d <= pointer.depth; d++)
        offset = c_binary(r->arena, C_ADD, offset,
                          c_binary(r->arena, C_MUL, pointer.subscripts.items[d], stride_of(r, pointer.array, d)));
    return offset;
}

CPointer c_pointer_flat(CReader *r, CPointer pointer) {
    if (pointer.array)
        return (CPointer){pointer.array, pointer.array->sizes.count - 1,
                          .subscripts = just(r, element_offset(r, pointer))};

    while (pointer.subscripts.count && pointer.value->type->element->kind == TYPE_ARRAY)
        pointer = (CPointer){.value = c_index(r->arena, pointer.value, pointer.subscripts.items[0]),
                             .subscripts = just(r, c_number(r->arena, 0))};
    pointer.may_leave_row = true;
    return pointer;
}

CPointer c_pointer_to_array(CReader *r, CVariable *array) {
    return (CPointer){array, .subscripts = just(r, c_number(r->arena, 0))};
}

CPointer c_pointer_plus(CReader *r, CXCursor at, CPointer pointer, const CExpr *distance) {
    distance = c_convert(r->arena, C_INT, distance);
    if (distance->kind == C_CONSTANT && !distance->bits) return pointer;
    if (!pointer.subscripts.count)
        c_refuse(r, at, "this steps from a single variable or field to another; use an array");

    if (counts_elements(pointer))
        distance = c_binary(r->arena, C_MUL, distance, stride_of(r, pointer.array, pointer.depth));
    pointer.subscripts = copy_of(r, pointer.subscripts);
    const CExpr **last = &pointer.subscripts.items[pointer.subscripts.count - 1];
    *last = c_binary(r->arena, C_ADD, *last, distance);
    return pointer;
}

/* Subscripts are kept apart only where sizes are constant. The others are variables, which the tree must show. */
static bool has_constant_rows(const CVariable *array) {
    for (uint32_t d = 1; d < array->sizes.count; d++)
        if (array->sizes.items[d]->kind != C_CONSTANT) return false;
    return true;
}

/* Element `k` of a row, where `k` may run on into the rows after it. */
static const CExpr *across_rows(Arena *arena, const CExpr *row, const CExpr *k) {
    if (row->kind != C_INDEX) return c_index(arena, row, k);

    const CExpr *width = c_number(arena, row->type->count);
    const CExpr *flat = c_binary(arena, C_ADD, c_binary(arena, C_MUL, row->operands[1], width), k);
    return c_index(arena, across_rows(arena, row->operands[0], c_binary(arena, C_DIV, flat, width)),
                   c_binary(arena, C_REM, flat, width));
}

const CExpr *c_pointed_to(CReader *r, CXCursor at, CPointer pointer) {
    if (pointer.may_leave_row && pointer.subscripts.count)
        return across_rows(r->arena, pointer.value, pointer.subscripts.items[0]);
    if (!pointer.array)
        return pointer.subscripts.count ? c_index(r->arena, pointer.value, pointer.subscripts.items[0]) : pointer.value;

    if (!has_constant_rows(pointer.array)) pointer = c_pointer_flat(r, pointer);
    CExpr element = {C_ELEMENT, pointer.array->type, c_place(r, at), .variable = pointer.array};
    return c_expr(r->arena, element, pointer.subscripts.items, pointer.subscripts.count);
}

static bool is_unary(CReader *r, CXCursor expr, enum CXUnaryOperatorKind kind) {
    return expr.kind == CXCursor_UnaryOperator && r->clang->getCursorUnaryOperatorKind(expr) == kind;
}

static bool is_dereference(CReader *r, CXCursor expr) {
    return expr.kind == CXCursor_ArraySubscriptExpr || is_unary(r, expr, CXUnaryOperator_Deref);
}

/* Of `p + i`, `p - i` or `p[i]`. The pointer may be either operand. */
static CPointer read_sum(CReader *r, CXCursor expr, bool subtracts) {
    Cursors operands = c_children(r, expr);
    uint32_t which = !c_points(c_type_at(r, operands.items[0]));
    CPointer pointer = c_read_pointer(r, operands.items[which]);

    const CExpr *given = c_read_value(r, operands.items[!which]);
    const CExpr *distance = c_convert(r->arena, C_INT, given);

    /* An end pointer stands for a length. Subscripts, and steps in loops, are checked with the arrays' extents. */
    const CExpr *is_whole =
        c_binary(r->arena, C_EQ, c_convert(r->arena, C_INT64, given), c_convert(r->arena, C_INT64, distance));
    if (expr.kind != CXCursor_ArraySubscriptExpr && !r->scope.loop_depth && !r->scope.in_helper &&
        is_whole->kind != C_CONSTANT && !c_equal(is_whole->operands[0], is_whole->operands[1]))
        c_add(r->arena, r->block,
              (CStmt){C_ASSERT, c_place(r, expr), .value = is_whole,
                      .message = "a pointer moves by 2^31 elements or more"});
    return c_pointer_plus(r, expr, pointer, subtracts ? c_unary(r->arena, C_NEGATE, distance) : distance);
}

static CPointer dereferenced(CReader *r, CXCursor expr) {
    return expr.kind == CXCursor_ArraySubscriptExpr ? read_sum(r, expr, false)
                                                    : c_read_pointer(r, c_last_child(r, expr));
}

static CPointer pointer_to_value(CReader *r, const CExpr *array) {
    return (CPointer){.value = array, .subscripts = just(r, c_number(r->arena, 0))};
}

/* From a pointer to a row, to one to the row's first part. */
static CPointer descend(CReader *r, CXCursor at, CPointer pointer) {
    if (!pointer.array) return pointer_to_value(r, c_pointed_to(r, at, pointer));

    if (!counts_elements(pointer)) {
        pointer.subscripts = copy_of(r, pointer.subscripts);
        LIST_PUSH(r->arena, pointer.subscripts, c_number(r->arena, 0));
    }
    pointer.depth++;
    return pointer;
}

static const CExpr *read_member(CReader *r, CXCursor expr) {
    CXCursor base = c_last_child(r, expr);
    const CExpr *record =
        c_points(c_type_at(r, base)) ? c_pointed_to(r, expr, c_read_pointer(r, base)) : c_read_value(r, base);

    uint32_t field = 0;
    while (strcmp(record->type->fields[field].name, c_spelling(r, expr)) != 0) field++;
    return c_field(r->arena, record, field);
}

const CExpr *c_read_place(CReader *r, CXCursor expr) {
    expr = c_bare(r, expr);
    if (is_dereference(r, expr)) return c_pointed_to(r, expr, dereferenced(r, expr));
    if (expr.kind == CXCursor_MemberRefExpr) return read_member(r, expr);
    if (expr.kind == CXCursor_DeclRefExpr) return c_use(r->arena, c_binding_of(r, expr)->variable);

    if (expr.kind != CXCursor_CompoundLiteralExpr && expr.kind != CXCursor_StringLiteral)
        c_refuse(r, expr, "this is outside the subset; write it with plain variables and subscripts");
    CXCursor initializer = expr.kind == CXCursor_StringLiteral ? expr : c_last_child(r, expr);
    const CExpr *literal = c_read_initializer(r, initializer, c_type_at(r, expr));
    return r->reads_constant ? literal : c_add_temporary(r->arena, r->block, c_place(r, expr), "literal", literal);
}

/* Pointer variables */

/* Gives the subscripts inside a place variables of their own, so that it stays the same place. */
static const CExpr *pinned(CReader *r, Place place, const CExpr *value) {
    const CExpr **operands = ARENA_ARRAY(r->arena, const CExpr *, value->count + 1);
    for (uint32_t i = 0; i < value->count; i++) {
        const CExpr *operand = value->operands[i];
        if (i == 0 && value->kind != C_ELEMENT)
            operands[i] = pinned(r, place, operand);
        else
            operands[i] =
                operand->kind == C_CONSTANT ? operand : c_add_temporary(r->arena, r->block, place, "at", operand);
    }
    return c_expr(r->arena, *value, operands, value->count);
}

static bool varies(const void *unused, const CExpr *expr) {
    (void)unused;
    for (uint32_t i = expr->kind != C_ELEMENT; i < expr->count; i++)
        if (expr->operands[i]->kind != C_CONSTANT) return true;
    return false;
}

static void assign_pointer(CReader *r, CXCursor at, CBinding *binding, CPointer value) {
    if (value.depth) value.subscripts = just(r, element_offset(r, value));
    value.may_leave_row = value.value;
    if (!binding->has_target) binding->target = value;
    binding->has_target = true;

    CPointer target = binding->target;
    if (target.array != value.array || target.depth != value.depth ||
        (value.value && !c_equal(target.value, value.value)))
        c_refuse(r, at, "'%s' points into one array here and another elsewhere; give each array its own pointer",
                 c_spelling(r, binding->declaration));
    if (value.subscripts.count)
        c_add_assign(r->arena, r->block, c_place(r, at), c_use(r->arena, binding->variable), value.subscripts.items[0]);
}

void c_declare_pointer(CReader *r, CXCursor declaration, const CPointer *value) {
    Place place = c_place(r, declaration);
    CBinding *binding = c_bind(r, declaration);
    binding->is_pointer = true;
    binding->variable =
        c_new_variable(r->arena, arena_format(r->arena, "%s_at", c_spelling(r, declaration)), C_INT, place);
    c_add_declare(r->arena, r->block, place, binding->variable, NULL);
    if (!value) return;

    CPointer first = *value;
    if (first.value) first.value = pinned(r, place, first.value);
    assign_pointer(r, declaration, binding, first);
}

static CBinding *pointer_variable(CReader *r, CXCursor expr) {
    expr = c_bare(r, expr);
    if (expr.kind != CXCursor_DeclRefExpr)
        c_refuse(r, expr, "a pointer is kept in memory here; pass one flat array, and compute the subscripts");
    return c_binding_of(r, expr);
}

static CPointer value_of(CReader *r, CXCursor use, const CBinding *binding) {
    if (!binding->has_target)
        c_refuse(r, use, "'%s' has no value above this line; initialise it", c_spelling(r, binding->declaration));

    CPointer pointer = binding->target;
    if (pointer.subscripts.count) pointer.subscripts = just(r, c_use(r->arena, binding->variable));
    return pointer;
}

static CPointer read_step(CReader *r, CXCursor expr, enum CXUnaryOperatorKind kind) {
    CBinding *binding = pointer_variable(r, c_last_child(r, expr));
    bool rises = kind == CXUnaryOperator_PreInc || kind == CXUnaryOperator_PostInc;
    CPointer next = c_pointer_plus(r, expr, value_of(r, expr, binding), c_number(r->arena, rises ? 1 : -1));

    bool waits = kind == CXUnaryOperator_PostInc || kind == CXUnaryOperator_PostDec;
    c_add_assign(r->arena, waits ? &r->later : r->block, c_place(r, expr), c_use(r->arena, binding->variable),
                 next.subscripts.items[0]);
    return value_of(r, expr, binding);
}

static CPointer read_address(CReader *r, CXCursor operand) {
    operand = c_bare(r, operand);
    if (is_dereference(r, operand)) return dereferenced(r, operand);

    const CBinding *binding = operand.kind == CXCursor_DeclRefExpr ? c_binding_of(r, operand) : NULL;
    if (binding && (binding->is_pointer || binding->variable->is_in_memory))
        c_refuse(r, operand, "the address of a pointer or of a whole array is outside the subset; pass it without `&`");
    return (CPointer){.value = c_read_place(r, operand)};
}

static CPointer read_binary(CReader *r, CXCursor expr) {
    enum CXBinaryOperatorKind kind = r->clang->getCursorBinaryOperatorKind(expr);
    Cursors operands = c_children(r, expr);
    if (kind == CXBinaryOperator_Add || kind == CXBinaryOperator_Sub)
        return read_sum(r, expr, kind == CXBinaryOperator_Sub);
    if (kind == CXBinaryOperator_Comma) {
        c_read_effects(r, operands.items[0]);
        return c_read_pointer(r, operands.items[1]);
    }

    CBinding *binding = pointer_variable(r, operands.items[0]);
    CPointer value = kind == CXBinaryOperator_Assign ? c_read_pointer(r, operands.items[1])
                                                     : read_sum(r, expr, kind == CXBinaryOperator_SubAssign);
    if (kind == CXBinaryOperator_Assign && c_any_expr(value.value, varies, NULL))
        c_refuse(r, expr, "a pointer into a struct or a small array must get its value where it is declared");
    assign_pointer(r, expr, binding, value);
    return value_of(r, expr, binding);
}

static CPointer read_choice(CReader *r, CXCursor expr) {
    Cursors operands = c_children(r, expr);
    uint32_t before = r->block->count + r->later.count;
    const CExpr *condition = c_read_condition(r, operands.items[0]);
    CPointer a = c_read_pointer(r, operands.items[1]);
    CPointer b = c_read_pointer(r, operands.items[2]);
    if (!a.array || a.array != b.array || r->block->count + r->later.count != before)
        c_refuse(r, expr, "this chooses between arrays; choose between their elements, or use `if`");

    if (a.depth) a.subscripts = just(r, element_offset(r, a));
    if (b.depth) b.subscripts = just(r, element_offset(r, b));
    a.subscripts = just(r, c_choice(r->arena, condition, a.subscripts.items[0], b.subscripts.items[0]));
    return a;
}

/* Only a conversion that C makes itself keeps a size that is not constant. */
static bool has_same_pointee(CReader *r, CXCursor cast, CXType a, CXType b) {
    for (;;) {
        a = c_pointee(r, a);
        b = c_pointee(r, b);
        if (!c_is_array_type(a) || !c_is_array_type(b)) break;

        bool varies = a.kind != CXType_ConstantArray || b.kind != CXType_ConstantArray;
        if (varies ? cast.kind == CXCursor_CStyleCastExpr : r->clang->getArraySize(a) != r->clang->getArraySize(b))
            return false;
    }
    return !c_is_array_type(a) && !c_is_array_type(b) && type_equal(c_type(r, cast, a), c_type(r, cast, b));
}

/* A cast may change qualifiers, or take an array of rows as one of their elements. */
static CPointer read_cast(CReader *r, CXCursor expr) {
    CXCursor operand = c_last_child(r, expr);
    if (c_bare(r, operand).kind == CXCursor_CallExpr &&
        strcmp(c_spelling(r, c_bare(r, operand)), "__builtin_assume_aligned") == 0)
        operand = c_bare(r, r->clang->Cursor_getArgument(c_bare(r, operand), 0));
    if (r->clang->getCursorReferenced(c_bare(r, operand)).kind == CXCursor_FunctionDecl &&
        c_bare(r, operand).kind == CXCursor_DeclRefExpr)
        c_refuse(r, expr, "a pointer to a function is outside the subset; call the function by its name");
    if (!c_points(c_type_at(r, operand)) || c_bare(r, operand).kind == CXCursor_IntegerLiteral)
        c_refuse(r, expr, "a null pointer, or one made from a number, is outside the subset; use an index or a flag");

    CPointer pointer = c_read_pointer(r, operand);
    CXType type = c_type_at(r, expr);
    CXType pointee = c_pointee(r, type);
    if (pointee.kind == CXType_Void)
        c_refuse(r, expr, "a `void *` is outside the subset; give the pointer its real type");
    bool was_void = c_pointee(r, c_type_at(r, operand)).kind == CXType_Void; /* from `__builtin_assume_aligned` */
    if (!was_void && has_same_pointee(r, expr, type, c_type_at(r, operand))) return pointer;

    pointer = c_pointer_flat(r, pointer);
    if (c_is_array_type(pointee) || !type_equal(c_type(r, expr, pointee), c_pointed_to(r, expr, pointer)->type))
        c_refuse(r, expr,
                 "this takes memory as another type; pass a pointer of the type that is used, and count any pitch in "
                 "elements");
    return pointer;
}

static CPointer read_pointer(CReader *r, CXCursor expr) {
    if (is_dereference(r, expr) && c_is_array_type(c_type_at(r, expr))) return descend(r, expr, dereferenced(r, expr));

    switch (expr.kind) {
    case CXCursor_ParenExpr: return c_read_pointer(r, c_last_child(r, expr));
    case CXCursor_UnexposedExpr:
    case CXCursor_CStyleCastExpr: return read_cast(r, expr);
    case CXCursor_BinaryOperator:
    case CXCursor_CompoundAssignOperator: return read_binary(r, expr);
    case CXCursor_ConditionalOperator: return read_choice(r, expr);
    case CXCursor_MemberRefExpr:
    case CXCursor_StringLiteral:
    case CXCursor_CompoundLiteralExpr: return pointer_to_value(r, c_read_place(r, expr));

    case CXCursor_DeclRefExpr: {
        const CBinding *binding = c_binding_of(r, expr);
        if (binding->is_pointer) return value_of(r, expr, binding);
        if (binding->variable->is_in_memory) return c_pointer_to_array(r, binding->variable);
        return pointer_to_value(r, c_use(r->arena, binding->variable));
    }
    case CXCursor_UnaryOperator:
        if (is_unary(r, expr, CXUnaryOperator_AddrOf)) return read_address(r, c_last_child(r, expr));
        if (is_unary(r, expr, CXUnaryOperator_Deref)) break;
        return read_step(r, expr, r->clang->getCursorUnaryOperatorKind(expr));

    case CXCursor_CallExpr:

        c_read_call(r, expr);
        c_refuse(r, expr, "the pointer that this call gives is outside the subset; return an index");
    default: break;
    }
    c_refuse(r, expr, "this pointer does not come from a parameter or an array; use a subscript of one");
}

CPointer c_read_pointer(CReader *r, CXCursor expr) {
    c_enter(r, expr);
    CPointer pointer = read_pointer(r, expr);
    c_leave(r);
    return pointer;
}

const CExpr *c_pointer_operation(CReader *r, CXCursor expr, COperator op, CXCursor left, CXCursor right) {
    CPointer a = c_read_pointer(r, left);
    CPointer b = c_read_pointer(r, right);
    if (a.array != b.array || (a.value && !c_equal(a.value, b.value)))
        c_refuse(r, expr,
                 "this compares pointers into different arrays; pass a length in place of an end pointer, and leave "
                 "tests for overlap to streamc");

    const CExpr *result = c_binary(r->arena, op, element_offset(r, a), element_offset(r, b));
    return op == C_SUB && a.array ? c_binary(r->arena, C_DIV, result, stride_of(r, a.array, a.depth)) : result;
}
