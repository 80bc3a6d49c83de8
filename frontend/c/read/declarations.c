/* Variables, arrays and their initialisers. */
#include <stdlib.h>

#include "frontend/c/read/reader.h"

/* A local array is a value if it has at most so many bytes, and otherwise a stream. A value can be private to a lane,
 * and a stream can be filled by many lanes. */
enum { VALUE_BYTES = 256, VALUE_BYTES_IN_LOOP = 2048 };

CBinding *c_bind(CReader *r, CXCursor declaration) {
    CBinding *binding = ARENA_NEW(r->arena, CBinding);
    binding->declaration = declaration;
    LIST_PUSH(r->arena, r->scope.bindings, binding);
    return binding;
}

/* Whether the expression, or any in it, is of a kind that passes the test. */
static bool has_node(CReader *r, CXCursor expr, bool (*test)(CReader *r, CXCursor node)) {
    c_enter(r, expr);
    Cursors children = c_children(r, expr);
    bool found = test(r, expr);
    for (uint32_t i = 0; i < children.count && !found; i++) found = has_node(r, children.items[i], test);

    c_leave(r);
    return found;
}

/* Initialisers */

typedef struct {
    Cursors items;
    uint32_t next;
    bool has_effects; /* so each item is worked out before the next */
} InitializerItems;

static bool may_have_effect(CReader *r, CXCursor node) {
    enum CXUnaryOperatorKind unary = r->clang->getCursorUnaryOperatorKind(node);
    return node.kind == CXCursor_CallExpr || node.kind == CXCursor_CompoundAssignOperator ||
           r->clang->getCursorBinaryOperatorKind(node) == CXBinaryOperator_Assign ||
           (unary >= CXUnaryOperator_PostInc && unary <= CXUnaryOperator_PreDec);
}

static const CExpr *zero_of(CReader *r, const Type *type) {
    if (type->kind == TYPE_WORD) return c_convert(r->arena, type, c_number(r->arena, 0));
    const CExpr *first = zero_of(r, type->kind == TYPE_ARRAY ? type->element : type->fields[0].type);
    return c_expr(r->arena, (CExpr){C_LIST, .type = type}, &first, 1);
}

/* clang spells a string with C's simple and octal escapes, and as one literal. */
static const CExpr *string_initializer(CReader *r, CXCursor literal, const Type *type) {
    const char *text = c_spelling(r, literal);
    if (*text != '"') c_refuse(r, literal, "a wide string is outside the subset; list its numbers");

    CExprs bytes = {0};
    for (text++; *text != '"' && bytes.count < type->count; text++) {
        static const char letters[] = "abfnrtv";
        int64_t byte = (unsigned char)*text;
        text += byte == '\\';
        if (byte == '\\' && *text >= '0' && *text <= '7') {
            byte = (text[0] - '0') * 64 + (text[1] - '0') * 8 + (text[2] - '0');
            text += 2;
        } else if (byte == '\\') {
            byte = strchr(letters, *text) ? "\a\b\f\n\r\t\v"[strchr(letters, *text) - letters] : *text;
        }
        LIST_PUSH(r->arena, bytes, c_integer(r->arena, type->element, byte));
    }
    return bytes.count ? c_expr(r->arena, (CExpr){C_LIST, .type = type}, bytes.items, bytes.count) : zero_of(r, type);
}

static bool is_designated(CReader *r, CXCursor item) {
    return item.kind == CXCursor_UnexposedExpr && c_type_at(r, item).kind == CXType_Void;
}

/* The part that `.field =` or `[index] =` names. */
static uint32_t designated_part(CReader *r, CXCursor item, const Type *type) {
    Cursors children = c_children(r, item);
    if (children.count != 2) c_refuse(r, item, "a designator of several steps is outside the subset; nest the braces");

    int64_t part = 0;
    if (type->kind == TYPE_ARRAY) c_is_int_constant(c_read_value(r, children.items[0]), &part);
    while (type->kind == TYPE_RECORD && strcmp(type->fields[part].name, c_spelling(r, children.items[0])) != 0) part++;
    return (uint32_t)part;
}

static const CExpr *take_parts(CReader *r, CXCursor at, InitializerItems *list, CXType type, bool has_braces);

/* Where braces are left out, a part takes as many items as it needs. */
static const CExpr *take_part(CReader *r, InitializerItems *list, CXType type) {
    CXCursor item = list->items.items[list->next];
    const Type *wanted = c_type(r, item, type);
    bool is_whole = wanted->kind == TYPE_WORD || item.kind == CXCursor_InitListExpr ||
                    (c_bare(r, item).kind == CXCursor_StringLiteral && wanted->kind == TYPE_ARRAY &&
                     wanted->element->kind == TYPE_WORD) ||
                    (c_type_at(r, item).kind == CXType_Record && c_type(r, item, c_type_at(r, item)) == wanted);
    if (!is_whole) return take_parts(r, item, list, type, false);

    list->next++;
    const CExpr *part = c_read_initializer(r, item, type);
    if (!list->has_effects) return part;

    if (c_any_expr(part, c_is_not_literal, NULL))
        part = c_add_temporary(r->arena, r->block, c_place(r, item), "item", part);
    c_sequence_point(r);
    return part;
}

static const CExpr *take_parts(CReader *r, CXCursor at, InitializerItems *list, CXType type, bool has_braces) {
    const Type *whole = c_type(r, at, type);
    Cursors fields = whole->kind == TYPE_RECORD ? c_fields(r, type) : (Cursors){0};
    CExprs parts = {0};

    for (uint32_t part = 0; list->next < list->items.count; part++) {
        CXCursor *item = &list->items.items[list->next];
        if (is_designated(r, *item) && !has_braces) break;
        if (is_designated(r, *item)) {
            part = designated_part(r, *item, whole);
            *item = c_last_child(r, *item);
        }
        if (part >= whole->count) break;

        while (parts.count <= part)
            LIST_PUSH(r->arena, parts, zero_of(r, fields.count ? whole->fields[parts.count].type : whole->element));
        parts.items[part] = take_part(r, list, fields.count ? c_type_at(r, fields.items[part]) : c_pointee(r, type));
    }
    return parts.count ? c_expr(r->arena, (CExpr){C_LIST, .type = whole}, parts.items, parts.count) : zero_of(r, whole);
}

const CExpr *c_read_initializer(CReader *r, CXCursor initializer, CXType type) {
    if (c_is_array_type(type) && c_bare(r, initializer).kind == CXCursor_StringLiteral)
        return string_initializer(r, c_bare(r, initializer), c_type(r, initializer, type));
    if (initializer.kind != CXCursor_InitListExpr) return c_cast(r, initializer, type, c_read_value(r, initializer));

    InitializerItems list = {c_children(r, initializer), 0,
                             !r->reads_constant && has_node(r, initializer, may_have_effect)};
    if (c_type(r, initializer, type)->kind != TYPE_WORD) return take_parts(r, initializer, &list, type, true);
    return list.items.count ? take_part(r, &list, type) : zero_of(r, c_type(r, initializer, type));
}

/* Constants */

static bool is_const(CReader *r, CXType type) {
    return r->clang->isConstQualifiedType(type) || (c_is_array_type(type) && is_const(r, c_pointee(r, type)));
}

static CBinding *constant_binding(CReader *r, CXCursor use, CXCursor declaration) {
    const char *name = c_spelling(r, declaration);
    if (c_type_at(r, declaration).kind == CXType_Pointer)
        c_refuse(r, use, "the pointer '%s' outlives the call; pass it as a parameter, or make it a const array", name);
    if (!is_const(r, c_type_at(r, declaration)))
        c_refuse(r, use, "'%s' outlives the call; pass it as a parameter, or if it never changes declare it const",
                 name);

    CXCursor definition = r->clang->getCursorDefinition(declaration);
    if (r->clang->Cursor_isNull(definition) ||
        r->clang->Cursor_isNull(r->clang->Cursor_getVarDeclInitializer(definition)))
        c_refuse(r, use, "the value of '%s' is not in this file; define it here, or pass it as a parameter", name);
    for (uint32_t i = 0; i < r->constants.count; i++)
        if (r->clang->equalCursors(r->constants.items[i]->declaration, definition)) return r->constants.items[i];

    CXType type = c_type_at(r, definition);
    CBinding *binding = ARENA_NEW(r->arena, CBinding);
    binding->declaration = definition;
    binding->variable = c_new_variable(r->arena, name, c_type(r, use, type), c_place(r, definition));

    /* A table is not code, so it does not count toward the function's size. */
    bool reads_constant = r->reads_constant;
    r->reads_constant = true;
    binding->variable->constant = c_read_initializer(r, r->clang->Cursor_getVarDeclInitializer(definition), type);
    r->reads_constant = reads_constant;

    LIST_PUSH(r->arena, r->constants, binding);
    return binding;
}

CBinding *c_binding_of(CReader *r, CXCursor use) {
    CXCursor declaration = r->clang->getCursorReferenced(use);
    for (uint32_t i = r->scope.bindings.count; i-- > 0;)
        if (r->clang->equalCursors(r->scope.bindings.items[i]->declaration, declaration))
            return r->scope.bindings.items[i];

    if (declaration.kind != CXCursor_VarDecl)
        c_refuse(r, use, "a pointer to a function is outside the subset; call the function by its name");
    return constant_binding(r, use, declaration);
}

/* Arrays in memory */

/* To C, a `const` variable in a size makes that a variable one. */
static bool is_variable(CReader *r, CXCursor node) {
    return node.kind == CXCursor_DeclRefExpr && r->clang->getCursorReferenced(node).kind != CXCursor_EnumConstantDecl;
}

/* libclang gives the sizes that a declarator spells from the innermost out, and then its initialiser. */
static CExprs variable_sizes(CReader *r, CXCursor declaration) {
    Cursors children = c_children(r, declaration);
    CXCursor initializer = r->clang->Cursor_getVarDeclInitializer(declaration);
    CExprs sizes = {0};

    for (uint32_t i = 0; i < children.count; i++) {
        if (!r->clang->isExpression(children.items[i].kind) || r->clang->equalCursors(children.items[i], initializer))
            continue;
        if (c_bare(r, children.items[i]).kind != CXCursor_UnaryExpr && has_node(r, children.items[i], is_variable))
            LIST_PUSH(r->arena, sizes, c_convert(r->arena, C_INT, c_read_value(r, children.items[i])));
    }
    return sizes;
}

CVariable *c_array_of(CReader *r, CXCursor declaration) {
    LIST(CXType) levels = {0};
    CXType type = c_type_at(r, declaration);
    for (; !levels.count || c_is_array_type(type); type = c_pointee(r, type)) LIST_PUSH(r->arena, levels, type);

    Place place = c_place(r, declaration);
    CVariable *array = c_new_stream(r->arena, c_spelling(r, declaration), c_type(r, declaration, type), place);
    array->is_pointer = declaration.kind == CXCursor_ParmDecl;
    while (array->sizes.count < levels.count) LIST_PUSH(r->arena, array->sizes, NULL);

    bool varies = false;
    for (uint32_t d = array->is_pointer; d < levels.count; d++) varies |= levels.items[d].kind == CXType_VariableArray;
    CExprs spelled = varies ? variable_sizes(r, declaration) : (CExprs){0};

    for (uint32_t d = levels.count, next = 0; d-- > array->is_pointer;) {
        if (r->clang->getArraySize(levels.items[d]) >= 0)
            array->sizes.items[d] = c_number(r->arena, r->clang->getArraySize(levels.items[d]));
        else if (next < spelled.count && spelled.items[next]->kind == C_CONSTANT)
            array->sizes.items[d] = spelled.items[next++];
        else if (next < spelled.count)
            array->sizes.items[d] = c_add_temporary(
                r->arena, r->block, place, arena_format(r->arena, "%s_size", array->name), spelled.items[next++]);
        else
            c_refuse(r, declaration, "the size of '%s' is not spelled in its declaration; write it there", array->name);
    }
    return array;
}

static bool is_all_zero(CReader *r, CXCursor initializer) {
    if (initializer.kind != CXCursor_InitListExpr)
        return c_bare(r, initializer).kind == CXCursor_IntegerLiteral && !c_read_value(r, initializer)->bits;

    Cursors items = c_children(r, initializer);
    return items.count == 0 || (items.count == 1 && is_all_zero(r, items.items[0]));
}

static bool is_null(CReader *r, CXCursor pointer) {
    while (c_bare(r, pointer).kind == CXCursor_CStyleCastExpr) pointer = c_last_child(r, c_bare(r, pointer));
    return is_all_zero(r, pointer);
}

static bool belongs_in_memory(CReader *r, CXType type, CXCursor initializer) {
    if (!c_is_array_type(type)) return false;
    if (type.kind == CXType_VariableArray) return true;
    if (r->scope.in_helper || !(r->clang->Cursor_isNull(initializer) || is_all_zero(r, initializer))) return false;
    return r->clang->Type_getSizeOf(type) > (r->scope.loop_depth ? VALUE_BYTES_IN_LOOP : VALUE_BYTES);
}

static void declare_in_memory(CReader *r, CXCursor declaration) {
    if (r->scope.in_helper)
        c_refuse(r, declaration, "a function with no pointer parameter needs a constant size for this array");

    CVariable *array = c_array_of(r, declaration);
    const CExpr *elements = c_number(r->arena, 1);
    for (uint32_t d = 0; d < array->sizes.count; d++)
        elements = c_binary(r->arena, C_MUL, elements, array->sizes.items[d]);

    c_add(r->arena, r->block, (CStmt){C_DECLARE, array->place, array, .value = elements});
    c_bind(r, declaration)->variable = array;
}

void c_read_declaration(CReader *r, CXCursor declaration) {
    /* A static variable is read where it is first used. */
    if (declaration.kind != CXCursor_VarDecl || r->clang->Cursor_hasVarDeclGlobalStorage(declaration)) return;

    CXType type = c_type_at(r, declaration);
    CXCursor initializer = r->clang->Cursor_getVarDeclInitializer(declaration);
    bool has_value = !r->clang->Cursor_isNull(initializer);
    if (type.kind == CXType_Pointer) {
        /* Nothing can test a pointer, so a null one is as good as one with no value. */
        has_value = has_value && !is_null(r, initializer);
        CPointer value = has_value ? c_read_pointer(r, initializer) : (CPointer){0};
        c_declare_pointer(r, declaration, has_value ? &value : NULL);
    } else if (belongs_in_memory(r, type, initializer)) {
        declare_in_memory(r, declaration);
    } else {
        Place place = c_place(r, declaration);
        CVariable *variable = c_new_variable(r->arena, c_spelling(r, declaration), c_type(r, declaration, type), place);
        c_bind(r, declaration)->variable = variable;

        const CExpr *value = has_value ? c_read_initializer(r, initializer, type) : NULL;
        bool is_fixed = value && is_const(r, type) && !c_any_expr(value, c_is_not_literal, NULL);
        if (is_fixed && (value->kind == C_LIST || c_is_int_constant(value, NULL)))
            variable->constant = value;
        else
            c_add_declare(r->arena, r->block, place, variable, value);
    }
    c_sequence_point(r);
}
