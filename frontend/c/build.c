/* Makes the nodes of the tree. Integer constants are folded here, so that sizes and bounds are seen to be constant. */
#include "frontend/c/tree.h"

CVariable *c_new_variable(Arena *arena, const char *name, const Type *type, Place place) {
    CVariable variable = {.name = name, .type = type, .place = place};
    return ARENA_COPY(arena, CVariable, &variable, 1);
}

CVariable *c_new_stream(Arena *arena, const char *name, const Type *type, Place place) {
    CVariable *stream = c_new_variable(arena, name, type, place);
    stream->is_in_memory = true;
    LIST_PUSH(arena, stream->sizes, NULL);
    return stream;
}

const CExpr *c_expr(Arena *arena, CExpr model, const CExpr *const *operands, uint32_t count) {
    model.operands = count ? ARENA_COPY(arena, const CExpr *, operands, count) : NULL;
    model.count = count;
    return ARENA_COPY(arena, CExpr, &model, 1);
}

const CExpr *c_integer(Arena *arena, const Type *type, int64_t value) {
    uint32_t unused = 64 - 8 * type->bytes;
    Bits high = (Bits)value << unused;
    Bits bits = word_type_is_signed(type->word) ? (Bits)((int64_t)high >> unused) : high >> unused;
    if (type->word == WORD_BOOL) bits = value != 0;
    return c_expr(arena, (CExpr){C_CONSTANT, type, .bits = bits}, NULL, 0);
}

const CExpr *c_number(Arena *arena, int64_t value) { return c_integer(arena, C_INT, value); }

const CExpr *c_real(Arena *arena, const Type *type, double value) {
    return c_expr(arena, (CExpr){C_CONSTANT, type, .bits = floating_bits(type->word, value)}, NULL, 0);
}

const CExpr *c_use(Arena *arena, CVariable *variable) {
    return c_expr(arena, (CExpr){C_VARIABLE, variable->type, .variable = variable}, NULL, 0);
}

/* The comparison of integers that holds just where this one does not. */
static COperator opposite(COperator op) {
    static const COperator opposites[] = {
        [C_LT] = C_GE, [C_LE] = C_GT, [C_GT] = C_LE, [C_GE] = C_LT, [C_EQ] = C_NE, [C_NE] = C_EQ};
    return opposites[op];
}

const CExpr *c_unary(Arena *arena, COperator op, const CExpr *a) {
    int64_t value = 0;
    if (c_is_int_constant(a, &value))
        return c_integer(arena, a->type, op == C_NOT ? !value : op == C_NEGATE ? (int64_t)-a->bits : ~value);
    if (a->kind == C_CONSTANT) return c_real(arena, a->type, -floating_value(a->type->word, a->bits));

    if (op == C_NOT && c_is_operation(a, C_NOT)) return a->operands[0];
    if (op == C_NOT && a->kind == C_OPERATION && c_is_comparison(a->op) && c_is_integer(a->operands[0]->type))
        return c_binary(arena, opposite(a->op), a->operands[0], a->operands[1]);
    return c_expr(arena, (CExpr){C_OPERATION, a->type, .op = op}, &a, 1);
}

static bool is_less(const CExpr *a, const CExpr *b) {
    return word_type_is_signed(a->type->word) ? (int64_t)a->bits < (int64_t)b->bits : a->bits < b->bits;
}

/* False where C leaves the result undefined. */
static bool fold(COperator op, const CExpr *a, const CExpr *b, Bits *result) {
    bool is_signed = word_type_is_signed(a->type->word);
    Bits x = a->bits;
    Bits y = b->bits;
    if ((op == C_DIV || op == C_REM) && (y == 0 || (int64_t)y == -1)) return false;
    if ((op == C_SHL || op == C_SHR) && y >= 8 * a->type->bytes) return false;

    switch (op) {
    case C_MUL: *result = x * y; break;
    case C_DIV: *result = is_signed ? (Bits)((int64_t)x / (int64_t)y) : x / y; break;
    case C_REM: *result = is_signed ? (Bits)((int64_t)x % (int64_t)y) : x % y; break;
    case C_ADD: *result = x + y; break;
    case C_SUB: *result = x - y; break;
    case C_SHL: *result = x << y; break;
    case C_SHR: *result = is_signed ? (Bits)((int64_t)x >> y) : x >> y; break;
    case C_LT: *result = is_less(a, b); break;
    case C_LE: *result = !is_less(b, a); break;
    case C_GT: *result = is_less(b, a); break;
    case C_GE: *result = !is_less(a, b); break;
    case C_EQ: *result = x == y; break;
    case C_NE: *result = x != y; break;
    case C_BOTH:
    case C_AND: *result = x & y; break;
    case C_XOR: *result = x ^ y; break;
    case C_EITHER:
    case C_OR: *result = x | y; break;
    case C_NEGATE:
    case C_COMPLEMENT:
    case C_NOT: return false;
    }
    return true;
}

/* Whether `operand` leaves the other operand as it is. */
static bool is_neutral(COperator op, const CExpr *operand, bool is_right) {
    int64_t value = 0;
    if (!c_is_int_constant(operand, &value)) return false;
    if (value == 0) return op == C_ADD || op == C_EITHER || (is_right && op == C_SUB);
    return value == 1 && (op == C_MUL || op == C_BOTH || (is_right && op == C_DIV));
}

const CExpr *c_binary(Arena *arena, COperator op, const CExpr *a, const CExpr *b) {
    const Type *type = c_is_comparison(op) ? C_BOOL : a->type;
    Bits result = 0;
    if (c_is_int_constant(a, NULL) && c_is_int_constant(b, NULL) && fold(op, a, b, &result))
        return c_integer(arena, type, (int64_t)result);

    if (is_neutral(op, b, true)) return a;
    if (is_neutral(op, a, false)) return b;
    if ((op == C_BOTH || op == C_EITHER) && a->kind == C_CONSTANT) return a;
    return c_expr(arena, (CExpr){C_OPERATION, type, .op = op}, C_EXPRS(a, b));
}

static const CExpr *converted_constant(Arena *arena, const Type *type, const CExpr *a) {
    enum { EXACT_IN_FLOAT = 1 << 24 };
    int64_t value = 0;
    if (!c_is_int_constant(a, &value))
        return c_is_floating(type) ? c_real(arena, type, floating_value(a->type->word, a->bits)) : NULL;
    if (c_is_integer(type)) return c_integer(arena, type, value);

    bool is_small = a->bits <= EXACT_IN_FLOAT || (word_type_is_signed(a->type->word) && -a->bits <= EXACT_IN_FLOAT);
    return is_small ? c_real(arena, type, (double)value) : NULL;
}

/* Whether every value of the integer type `from` is one of `to`. */
static bool holds(const Type *to, const Type *from) {
    bool to_signed = word_type_is_signed(to->word);
    if (from->word == WORD_BOOL) return true;
    return word_type_is_signed(from->word) == to_signed ? to->bytes >= from->bytes
                                                        : to_signed && to->bytes > from->bytes;
}

const CExpr *c_convert(Arena *arena, const Type *type, const CExpr *a) {
    if (type->kind != TYPE_WORD || a->type->word == type->word) return a;

    /* An integer on the way matters only if it loses bits that the result has. */
    const CExpr *inner = a->kind == C_CONVERT ? a->operands[0] : NULL;
    if (inner && c_is_integer(inner->type) && c_is_integer(a->type) && c_is_integer(type) &&
        (holds(a->type, inner->type) || (type->word != WORD_BOOL && type->bytes <= a->type->bytes)))
        return c_convert(arena, type, inner);

    if (type->word == WORD_BOOL) {
        const CExpr *wide = word_type_is_narrow(a->type->word) && c_is_integer(a->type)
                                ? c_expr(arena, (CExpr){C_CONVERT, .type = C_INT}, &a, 1)
                                : a;
        return c_binary(arena, C_NE, a->kind == C_CONSTANT ? a : wide,
                        c_convert(arena, wide->type, c_number(arena, 0)));
    }

    const CExpr *constant = a->kind == C_CONSTANT ? converted_constant(arena, type, a) : NULL;
    return constant ? constant : c_expr(arena, (CExpr){C_CONVERT, .type = type}, &a, 1);
}

/* The built-in that `x op y ? a : b` is, if it is one. For floats only the strict forms have the same bits. */
static const char *extreme_of(const CExpr *condition, const CExpr *a, const CExpr *b) {
    if (condition->kind != C_OPERATION || !c_is_comparison(condition->op)) return NULL;

    COperator op = condition->op;
    bool is_straight = c_equal(condition->operands[0], a) && c_equal(condition->operands[1], b);
    bool is_crossed = c_equal(condition->operands[0], b) && c_equal(condition->operands[1], a);
    if (op == C_EQ || op == C_NE || !(is_straight || is_crossed)) return NULL;
    if (!c_is_integer(a->type) && (op == C_LE || op == C_GE)) return NULL;
    return (op == C_LT || op == C_LE) == is_straight ? "min" : "max";
}

const CExpr *c_choice(Arena *arena, const CExpr *condition, const CExpr *a, const CExpr *b) {
    if (condition->kind == C_CONSTANT) return condition->bits ? a : b;
    if (a->kind == C_CONSTANT && c_equal(a, b)) return a;

    const char *extreme = extreme_of(condition, a, b);
    if (extreme) return c_call(arena, a->type, extreme, C_EXPRS(a, b));
    return c_expr(arena, (CExpr){C_CHOICE, .type = a->type}, C_EXPRS(condition, a, b));
}

const CExpr *c_call(Arena *arena, const Type *type, const char *name, const CExpr *const *operands, uint32_t count) {
    bool is_min = strcmp(name, "min") == 0;
    if ((is_min || strcmp(name, "max") == 0) && c_is_int_constant(operands[0], NULL) &&
        c_is_int_constant(operands[1], NULL))
        return operands[is_less(operands[0], operands[1]) != is_min];
    return c_expr(arena, (CExpr){C_CALL, type, .name = name}, operands, count);
}

const CExpr *c_min(Arena *arena, const CExpr *a, const CExpr *b) {
    return c_call(arena, a->type, "min", C_EXPRS(a, b));
}

const CExpr *c_max(Arena *arena, const CExpr *a, const CExpr *b) {
    return c_call(arena, a->type, "max", C_EXPRS(a, b));
}

const CExpr *c_element(Arena *arena, CVariable *array, const CExpr *offset, Place place) {
    return c_expr(arena, (CExpr){C_ELEMENT, array->type, place, .variable = array}, &offset, 1);
}

const CExpr *c_field(Arena *arena, const CExpr *record, uint32_t field) {
    return c_expr(arena, (CExpr){C_FIELD, record->type->fields[field].type, .bits = field}, &record, 1);
}

const CExpr *c_slice(Arena *arena, CVariable *stream, const CExpr *from, const CExpr *to) {
    return c_expr(arena, (CExpr){C_SLICE, .type = stream->type}, (const CExpr *[]){c_use(arena, stream), from, to},
                  to ? 3 : 2);
}

const CExpr *c_index(Arena *arena, const CExpr *array, const CExpr *index) {
    return c_expr(arena, (CExpr){C_INDEX, .type = array->type->element}, C_EXPRS(array, index));
}

const CStmt *c_stmt(Arena *arena, CStmt model) {
    /* The lists claim to be full, so that a copy of one can be added to. */
    model.body.capacity = model.body.count;
    model.otherwise.capacity = model.otherwise.count;
    return ARENA_COPY(arena, CStmt, &model, 1);
}

void c_add(Arena *arena, CBlock *block, CStmt model) { LIST_PUSH(arena, *block, c_stmt(arena, model)); }

void c_add_all(Arena *arena, CBlock *block, CBlock more) {
    for (uint32_t i = 0; i < more.count; i++) LIST_PUSH(arena, *block, more.items[i]);
}

void c_add_assign(Arena *arena, CBlock *block, Place place, const CExpr *target, const CExpr *value) {
    c_add(arena, block, (CStmt){C_ASSIGN, place, .target = target, .value = value});
}

void c_add_declare(Arena *arena, CBlock *block, Place place, CVariable *variable, const CExpr *value) {
    c_add(arena, block, (CStmt){C_DECLARE, place, .variable = variable});
    if (value) c_add_assign(arena, block, place, c_use(arena, variable), value);
}

const CExpr *c_add_temporary(Arena *arena, CBlock *block, Place place, const char *name, const CExpr *value) {
    CVariable *variable = c_new_variable(arena, name, value->type, place);
    c_add_declare(arena, block, place, variable, value);
    return c_use(arena, variable);
}

void c_add_if(Arena *arena, CBlock *block, Place place, const CExpr *condition, CBlock body, CBlock otherwise) {
    if (condition->kind == C_CONSTANT)
        c_add_all(arena, block, condition->bits ? body : otherwise);
    else if (body.count)
        c_add(arena, block, (CStmt){C_IF, place, .value = condition, .body = body, .otherwise = otherwise});
    else if (otherwise.count)
        c_add(arena, block, (CStmt){C_IF, place, .value = c_unary(arena, C_NOT, condition), .body = otherwise});
}

CBlock c_block_of(Arena *arena, const CStmt *stmt) {
    CBlock block = {0};
    LIST_PUSH(arena, block, stmt);
    return block;
}

const CStmt *c_with_body(Arena *arena, const CStmt *stmt, CBlock body) {
    CStmt copy = *stmt;
    copy.body = body;
    return c_stmt(arena, copy);
}
