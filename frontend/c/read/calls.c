/* Functions and their calls.
 *
 * A function that takes only values and gives one stays a function, a *helper*. One that takes a pointer is read again
 * at each call, since only there is its array known. A helper that is only a small formula of integers, as `max` or
 * `index_of(row, column, width)` is, gives way to that formula, so that subscripts, bounds and reductions are seen.
 */
#include "frontend/c/read/reader.h"

static CXCursor argument_of(CReader *r, CXCursor cursor, uint32_t i) { return r->clang->Cursor_getArgument(cursor, i); }

static uint32_t argument_count(CReader *r, CXCursor cursor) {
    return (uint32_t)r->clang->Cursor_getNumArguments(cursor);
}

static CXType result_type(CReader *r, CXCursor definition) {
    return r->clang->getCanonicalType(r->clang->getCursorResultType(definition));
}

/* Starts on a function's body, and gives the caller's scope. */
static struct CScope enter_function(CReader *r, CXCursor at, CXCursor definition, const char *result_name) {
    const char *name = c_spelling(r, definition);
    for (uint32_t i = 0; i < r->callers.count; i++)
        if (r->clang->equalCursors(r->callers.items[i], definition))
            c_refuse(r, at, "'%s' is recursive; write it as a loop", name);
    if (r->clang->Cursor_isVariadic(definition) && argument_count(r, definition))
        c_refuse(r, at, "'%s' takes any number of arguments; give it fixed ones", name);
    LIST_PUSH(r->arena, r->callers, definition);

    struct CScope caller = r->scope;
    r->scope = (struct CScope){.in_helper = caller.in_helper, .loop_depth = caller.loop_depth};

    CXType type = result_type(r, definition);
    if (type.kind == CXType_Pointer) c_refuse(r, at, "'%s' returns a pointer; return an index, or nothing", name);
    if (type.kind != CXType_Void)
        r->scope.result = c_new_variable(r->arena, result_name, c_type(r, definition, type), c_place(r, definition));
    return caller;
}

static void read_body(CReader *r, CXCursor definition, struct CScope caller) {
    CBlock body = c_read_block(r, c_last_child(r, definition));
    c_add_all(r->arena, r->block, c_without_jumps(r->arena, body, C_RETURN, c_place(r, definition)));
    r->callers.count--;
    r->scope = caller;
}

/* libclang shows a qualifier between an array parameter's brackets only in its text. */
static bool is_restrict(CReader *r, CXCursor parameter) {
    const char *text = c_string(r, r->clang->getTypeSpelling(c_type_at(r, parameter)));
    return strstr(text, "*restrict") || strstr(text, "[restrict") || strstr(text, "const restrict");
}

static CParameter read_parameter(CReader *r, CXCursor declaration) {
    if (!c_points(c_type_at(r, declaration))) {
        const Type *type = c_type(r, declaration, c_type_at(r, declaration));
        CVariable *variable = c_new_variable(r->arena, c_spelling(r, declaration), type, c_place(r, declaration));
        c_bind(r, declaration)->variable = variable;
        return (CParameter){variable, .kind = PARAM_VALUE};
    }

    CVariable *array = c_array_of(r, declaration);
    array->is_restrict = is_restrict(r, declaration);
    CPointer start = c_pointer_to_array(r, array);
    c_declare_pointer(r, declaration, &start);
    return (CParameter){array, .kind = PARAM_INPUT};
}

const CFunction *c_read_function(CReader *r, CXCursor definition, CRole role) {
    CFunction *function = ARENA_NEW(r->arena, CFunction);
    *function = (CFunction){role, c_spelling(r, definition), .place = c_place(r, definition)};

    CBlock *outer = r->block;
    r->block = &function->body;
    struct CScope caller = enter_function(r, definition, definition, "result");
    r->scope.in_helper = role == C_HELPER;
    function->result = r->scope.result;

    for (uint32_t i = 0; i < argument_count(r, definition); i++) {
        CXCursor parameter = argument_of(r, definition, i);
        CXType passed = r->clang->getCanonicalType(r->clang->getArgType(r->clang->getCursorType(definition), i));
        if (c_type_at(r, parameter).kind == CXType_Float && passed.kind != CXType_Float)
            c_refuse(r, parameter,
                     "an old-style definition gets this `float` as a `double`; declare it between the parentheses");
        LIST_PUSH(r->arena, function->params, read_parameter(r, parameter));
    }
    read_body(r, definition, caller);
    r->block = outer;
    return function;
}

/* Calls of the file's own functions */

static bool takes_only_values(CReader *r, CXCursor definition) {
    for (uint32_t i = 0; i < argument_count(r, definition); i++)
        if (c_points(c_type_at(r, argument_of(r, definition, i)))) return false;
    return result_type(r, definition).kind != CXType_Void;
}

static const CFunction *helper_for(CReader *r, CXCursor call, CXCursor definition) {
    for (uint32_t i = 0; i < r->helpers.count; i++)
        if (r->clang->equalCursors(r->helpers.items[i].definition, definition)) return r->helpers.items[i].function;
    for (uint32_t i = 0; i < r->callers.count; i++)
        if (r->clang->equalCursors(r->callers.items[i], definition))
            c_refuse(r, call, "'%s' is recursive; write it as a loop", c_spelling(r, definition));

    const CFunction *helper = c_read_function(r, definition, C_HELPER);
    LIST_PUSH(r->arena, r->helpers, (CKnownHelper){definition, helper});
    return helper;
}

static const CExpr *read_argument(CReader *r, CXCursor call, CXCursor definition, uint32_t i) {
    return c_cast(r, call, c_type_at(r, argument_of(r, definition, i)), c_read_value(r, argument_of(r, call, i)));
}

/* What the block leaves in `result`, if it does no more than choose among expressions of the parameters. */
static const CExpr *formula_of(Arena *arena, CBlock block, const CVariable *result) {
    const CExpr *formula = NULL;
    for (uint32_t i = 0; i < block.count; i++) {
        const CStmt *stmt = block.items[i];
        bool sets_flag = stmt->kind == C_ASSIGN && stmt->target->type == C_BOOL;
        if (stmt->kind == C_DECLARE || sets_flag) continue;
        if (formula) return NULL;

        const CExpr *arms[] = {formula_of(arena, stmt->body, result), formula_of(arena, stmt->otherwise, result)};
        if (stmt->kind == C_IF && arms[0] && arms[1])
            formula = c_choice(arena, stmt->value, arms[0], arms[1]);
        else if (stmt->kind == C_ASSIGN && c_is_use(stmt->target, result))
            formula = stmt->value;
        else
            return NULL;
    }
    return formula;
}

/* Gives the formula with the arguments in it, or null if it is more than sums, products and extremes, or has a
 * parameter twice. Calls inside calls would multiply that. */
static const CExpr *applied(Arena *arena, const CFunction *helper, const CExpr *formula, CExprs arguments,
                            bool *is_used) {
    for (uint32_t i = 0; i < arguments.count; i++) {
        if (!c_is_use(formula, helper->params.items[i].variable)) continue;
        if (is_used[i]) return NULL;
        is_used[i] = true;
        return arguments.items[i];
    }

    bool is_plain = formula->kind == C_CONSTANT || formula->kind == C_CONVERT || c_is_call(formula, "min") ||
                    c_is_call(formula, "max") || c_is_operation(formula, C_ADD) || c_is_operation(formula, C_SUB) ||
                    c_is_operation(formula, C_MUL);
    if (!is_plain || !c_is_integer(formula->type)) return NULL;

    const CExpr *operands[2] = {0};
    for (uint32_t k = 0; k < formula->count; k++) {
        operands[k] = applied(arena, helper, formula->operands[k], arguments, is_used);
        if (!operands[k]) return NULL;
    }
    return c_rebuilt(arena, formula, operands);
}

static const CExpr *call_helper(CReader *r, CXCursor call, CXCursor definition) {
    CExprs arguments = {0};
    for (uint32_t i = 0; i < argument_count(r, call); i++)
        LIST_PUSH(r->arena, arguments, read_argument(r, call, definition, i));

    const CFunction *helper = helper_for(r, call, definition);

    const CExpr *formula =
        c_is_integer(helper->result->type) ? formula_of(r->arena, helper->body, helper->result) : NULL;
    if (formula)
        formula = applied(r->arena, helper, formula, arguments, ARENA_ARRAY(r->arena, bool, arguments.count + 1));
    return formula ? formula
                   : c_expr(r->arena, (CExpr){C_CALL, helper->result->type, .function = helper}, arguments.items,
                            arguments.count);
}

static const CExpr *inline_call(CReader *r, CXCursor call, CXCursor definition) {
    uint32_t count = argument_count(r, call);
    CBlock waiting = r->later;
    r->later = (CBlock){0};

    const CExpr **values = ARENA_ARRAY(r->arena, const CExpr *, count + 1);
    CPointer *pointers = ARENA_ARRAY(r->arena, CPointer, count + 1);
    for (uint32_t i = 0; i < count; i++) {
        if (c_points(c_type_at(r, argument_of(r, definition, i))))
            pointers[i] = c_read_pointer(r, argument_of(r, call, i));
        else
            values[i] = read_argument(r, call, definition, i);
    }

    struct CScope caller =
        enter_function(r, call, definition, arena_format(r->arena, "%s_result", c_spelling(r, call)));
    CVariable *result = r->scope.result;
    if (result) c_add_declare(r->arena, r->block, c_place(r, call), result, NULL);

    for (uint32_t i = 0; i < count; i++) {
        CXCursor parameter = argument_of(r, definition, i);
        if (values[i])
            c_bind(r, parameter)->variable =
                c_add_temporary(r->arena, r->block, c_place(r, call), c_spelling(r, parameter), values[i])->variable;
        else
            c_declare_pointer(r, parameter, &pointers[i]);
    }
    c_sequence_point(r);

    r->synchronized_calls += c_synchronizes(r, definition);
    read_body(r, definition, caller);
    r->later = waiting;
    return result ? c_use(r->arena, result) : NULL;
}

/* `memset`, `memcpy` and `memmove`, as loops over elements */

static CPointer read_bytes_pointer(CReader *r, CXCursor argument) {
    while (c_points(c_type_at(r, argument)) && c_pointee(r, c_type_at(r, argument)).kind == CXType_Void &&
           c_bare(r, argument).kind != CXCursor_CallExpr)
        argument = c_last_child(r, argument);

    CPointer pointer = c_pointer_flat(r, c_read_pointer(r, argument));
    if (!pointer.subscripts.count) return pointer;

    /* The loop may change what the subscript is computed from. */
    const CExpr *start =
        c_add_temporary(r->arena, r->block, c_place(r, argument), "start", pointer.subscripts.items[0]);
    pointer.subscripts = (CExprs){0};
    LIST_PUSH(r->arena, pointer.subscripts, start);
    return pointer;
}

/* `bytes / size`, if it is plain that this divides evenly. Otherwise null. */
static const CExpr *divided(Arena *arena, const CExpr *bytes, uint32_t size) {
    if (size == 1) return bytes;
    if (bytes->kind == C_CONSTANT)
        return bytes->bits % size ? NULL : c_integer(arena, bytes->type, (int64_t)(bytes->bits / size));

    const CExpr *inner = bytes->kind == C_CONVERT ? divided(arena, bytes->operands[0], size) : NULL;
    if (inner) return c_convert(arena, bytes->type, inner);
    for (uint32_t k = 0; k < 2 && c_is_operation(bytes, C_MUL); k++) {
        const CExpr *part = divided(arena, bytes->operands[k], size);
        if (part) return c_binary(arena, C_MUL, bytes->operands[!k], part);
    }
    return NULL;
}

static const CExpr *element_at(CReader *r, CXCursor call, CPointer pointer, const CExpr *index) {
    return c_pointed_to(r, call, pointer.subscripts.count ? c_pointer_plus(r, call, pointer, index) : pointer);
}

static const CExpr *bits_as(Arena *arena, const Type *type, const CExpr *value) {
    if (c_is_floating(type) == c_is_floating(value->type)) return c_convert(arena, type, value);
    return c_call(arena, type, "bitcast", &value, 1);
}

/* Copies from `from`, or if that is null sets each element to `value`. */
static void add_copy(CReader *r, CXCursor call, CPointer to, const CPointer *from, const CExpr *value,
                     const CExpr *count) {
    Place place = c_place(r, call);
    bool is_single = count->kind == C_CONSTANT && count->bits == 1;
    const CExpr *i = c_integer(r->arena, count->type, 0);
    if (!is_single) i = c_add_temporary(r->arena, r->block, place, "i", i);

    const CExpr *target = element_at(r, call, to, i);
    if (from) value = bits_as(r->arena, target->type, element_at(r, call, *from, i));
    if (is_single) {
        c_add_assign(r->arena, r->block, place, target, value);
        return;
    }

    CBlock body = {0};
    c_add_assign(r->arena, &body, place, target, value);
    c_add_assign(r->arena, &body, place, i, c_binary(r->arena, C_ADD, i, c_integer(r->arena, count->type, 1)));
    c_add(r->arena, r->block, (CStmt){C_WHILE, place, .value = c_binary(r->arena, C_LT, i, count), .body = body});
}

static const CExpr *filler(CReader *r, CXCursor call, const Type *type) {
    const CExpr *byte = c_convert(r->arena, type_word(WORD_UINT8), c_read_value(r, argument_of(r, call, 1)));
    bool is_constant = byte->kind == C_CONSTANT;
    if (c_is_integer(type) && is_constant)
        return c_integer(r->arena, type, (int64_t)(byte->bits * (UINT64_MAX / UINT8_MAX)));
    if (type->kind == TYPE_WORD && type->bytes == 1)
        return c_add_temporary(r->arena, r->block, c_place(r, call), "byte", c_convert(r->arena, type, byte));
    if (!is_constant || byte->bits)
        c_refuse(r, call, "this sets the bytes of larger elements; assign the elements in a loop");
    if (type->kind == TYPE_WORD) return c_real(r->arena, type, 0);

    CVariable *zero = c_new_variable(r->arena, "zero", type, c_place(r, call));
    c_add_declare(r->arena, r->block, zero->place, zero, NULL);
    return c_use(r->arena, zero);
}

static void read_memory_call(CReader *r, CXCursor call, const char *name) {
    CPointer to = read_bytes_pointer(r, argument_of(r, call, 0));
    const Type *type = c_pointed_to(r, call, to)->type;
    const CExpr *count = divided(r->arena, c_read_value(r, argument_of(r, call, 2)), type->bytes);
    if (!count || (!to.subscripts.count && !(count->kind == C_CONSTANT && count->bits == 1)))
        c_refuse(r, call, "%s must take whole elements; write its size as a count times `sizeof`", name);
    if (count->kind != C_CONSTANT) count = c_add_temporary(r->arena, r->block, c_place(r, call), "elements", count);

    if (strcmp(name, "memset") == 0) {
        add_copy(r, call, to, NULL, filler(r, call, type), count);
        return;
    }

    CPointer from = read_bytes_pointer(r, argument_of(r, call, 1));
    const Type *given = c_pointed_to(r, call, from)->type;
    bool takes_bits = type->kind == TYPE_WORD && given->kind == TYPE_WORD && type->bytes == given->bytes &&
                      strcmp(name, "memcpy") == 0;
    if (!type_equal(given, type) && !takes_bits)
        c_refuse(r, call, "this takes memory as another type; copy between numbers of one size");
    if (strcmp(name, "memmove") == 0) {
        if (r->scope.in_helper)
            c_refuse(r, call, "a function with no pointer parameter cannot use memmove; write a loop");
        CVariable *moved = c_new_stream(r->arena, "moved", type, c_place(r, call));
        c_add(r->arena, r->block, (CStmt){C_DECLARE, moved->place, moved, .value = c_convert(r->arena, C_INT, count)});
        add_copy(r, call, c_pointer_to_array(r, moved), &from, NULL, count);
        from = c_pointer_to_array(r, moved);
    }
    add_copy(r, call, to, &from, NULL, count);
}

static bool is_among(const char *name, const char *names) {
    const char *found = strstr(names, name);
    while (found && !(found[-1] == ' ' && found[strlen(name)] == ' ')) found = strstr(found + 1, name);
    return found;
}

static _Noreturn void refuse_call(CReader *r, CXCursor call, const char *name) {
    if (is_among(name, " malloc calloc realloc free aligned_alloc posix_memalign alloca __builtin_alloca "))
        c_refuse(r, call, "'%s' is outside the subset; pass the memory as a parameter, or declare a local array", name);
    if (strcmp(name, "__assert_fail") == 0)
        c_refuse(r, call, "`assert` calls the C library; compile with -D NDEBUG, or assert in the caller");
    if (r->clang->Location_isInSystemHeader(r->clang->getCursorLocation(r->clang->getCursorReferenced(call))))
        c_refuse(
            r, call,
            "the C library's '%s' is outside the subset; define a function of your own, or call it from the caller",
            name);
    c_refuse(r, call, "'%s' is not defined in this file; define it here, or call it from the caller", name);
}

const CExpr *c_read_call(CReader *r, CXCursor call) {
    CXCursor callee = r->clang->getCursorReferenced(call);
    if (callee.kind != CXCursor_FunctionDecl)
        c_refuse(r, call, "a pointer to a function is outside the subset; call the function by its name");

    const char *name = c_spelling(r, callee);
    CXCursor definition = r->clang->getCursorDefinition(callee);
    if (!r->clang->Cursor_isNull(definition)) {
        if (argument_count(r, call) != argument_count(r, definition))
            c_refuse(r, call, "'%s' is given other arguments than it declares; make them agree", name);
        return takes_only_values(r, definition) ? call_helper(r, call, definition) : inline_call(r, call, definition);
    }

    if (strcmp(name, "__builtin_prefetch") == 0) return NULL;
    if (is_among(name, " memset memcpy memmove ")) {
        read_memory_call(r, call, name);
        return NULL;
    }

    const CExpr *value = c_read_math(r, call, name);
    if (!value) refuse_call(r, call, name);
    return value;
}
