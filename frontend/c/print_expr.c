/* Expressions as text, with no more parentheses and conversions than the language and a reader need. */
#include <ctype.h>
#include <math.h>

#include "frontend/c/loops/polynomial.h"
#include "frontend/c/printer.h"

enum { CHOICE_PRECEDENCE = 1, UNARY_PRECEDENCE = 12, PRIMARY_PRECEDENCE = 13 };

static const struct {
    const char *text;
    int precedence;
} operators[] = {
#define X(id, text, precedence) {text, precedence},
    C_OPERATORS(X)
#undef X
};

const char *c_operator_text(COperator op) { return operators[op].text; }

const char *c_unreserved(Arena *arena, const char *name) {
    static const char reserved[] =
        " kernel program record import loop unroll true false bool uint half2 uhalf2 byte4 ubyte4 istream ostream "
        "stream"
        " bitcast int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64 LANES ";
    if (strstr(reserved, arena_format(arena, " %s ", name))) return arena_format(arena, "%s_", name);

    /* C allows `$`, and letters of any script. */
    const char *plain = "";
    for (; *name; name++)
        plain = arena_format(arena, isalnum((unsigned char)*name) || *name == '_' ? "%s%c" : "%s_%02x", plain,
                             (unsigned char)*name);
    return plain;
}

const char *c_name_of(const CPrinter *p, const void *thing) {
    for (uint32_t i = 0; i < p->named.count; i++)
        if (p->named.items[i].thing == thing) return p->named.items[i].name;
    return NULL;
}

const char *c_declarator(const CPrinter *p, const Type *type, const char *name) {
    for (; type->kind == TYPE_ARRAY; type = type->element) name = arena_format(p->arena, "%s[%u]", name, type->count);
    const char *base = type->kind == TYPE_WORD ? word_type_name(type->word) : c_name_of(p, type);
    return arena_format(p->arena, "%s%s%s", base, *name ? " " : "", name);
}

/* Constants. `is_bare` says that something beside one gives it its type. */

static bool is_negative(const CExpr *constant) {
    if (c_is_floating(constant->type)) return signbit(floating_value(constant->type->word, constant->bits));
    return word_type_is_signed(constant->type->word) && (int64_t)constant->bits < 0;
}

static const char *real_text(const CPrinter *p, WordType type, double magnitude, bool is_bare) {
    if (!isfinite(magnitude)) {
        const char *single = isnan(magnitude) ? "bitcast<float>(0x7fc00000)" : "bitcast<float>(0x7f800000)";
        return type == WORD_FLOAT ? single : arena_format(p->arena, "double(%s)", single);
    }

    char digits[FLOAT_TEXT_SIZE];
    floating_text(type, magnitude, digits);
    const char *text = arena_format(p->arena, "%s%s", digits, strpbrk(digits, ".e") ? "" : ".0");
    if (type == WORD_FLOAT) return arena_format(p->arena, "%sf", text);
    return is_bare ? text : arena_format(p->arena, "double(%s)", text);
}

static const char *constant_text(const CPrinter *p, const CExpr *constant, bool is_bare) {
    WordType type = constant->type->word;
    const char *sign = is_negative(constant) ? "-" : "";
    if (type == WORD_BOOL) return constant->bits ? "true" : "false";
    if (c_is_floating(constant->type))
        return arena_format(p->arena, "%s%s", sign,
                            real_text(p, type, fabs(floating_value(type, constant->bits)), is_bare));

    unsigned long long magnitude = *sign ? -constant->bits : constant->bits;
    if (type == WORD_INT || (is_bare && magnitude <= INT32_MAX))
        return arena_format(p->arena, "%s%llu", sign, magnitude);
    if (type == WORD_UINT) return arena_format(p->arena, magnitude > UINT16_MAX ? "0x%llxu" : "%lluu", magnitude);
    if (constant->type->has_narrow) return arena_format(p->arena, "%s(%s%llu)", word_type_name(type), sign, magnitude);
    return arena_format(p->arena, "%s%s(%llu)", sign, word_type_name(type), magnitude);
}

/* Operations */

static int precedence_of(const CExpr *expr) {
    if (expr->kind == C_OPERATION) return operators[expr->op].precedence;
    if (expr->kind == C_CONSTANT && is_negative(expr)) return UNARY_PRECEDENCE;
    return expr->kind == C_CHOICE ? CHOICE_PRECEDENCE : PRIMARY_PRECEDENCE;
}

static const CExpr *without_promotion(const CExpr *expr) {
    return expr->kind == C_CONVERT && expr->type == C_INT && expr->operands[0]->type->has_narrow ? expr->operands[0]
                                                                                                 : expr;
}

/* Readers are unsure how the bit operators and `&&` rank, so those get parentheses beside any other operator. */
static bool is_unclear(COperator outer, const CExpr *operand) {
    if (operand->kind != C_OPERATION || operand->count != 2 || operand->op == outer) return false;
    return outer == C_AND || outer == C_OR || outer == C_XOR || outer == C_SHL || outer == C_SHR ||
           (outer == C_EITHER && operand->op == C_BOTH) || (c_is_comparison(outer) && c_is_comparison(operand->op));
}

static const char *enclosed(const CPrinter *p, const CExpr *expr, bool needs_parentheses) {
    return needs_parentheses ? arena_format(p->arena, "(%s)", c_expr_text(p, expr)) : c_expr_text(p, expr);
}

static const char *operand_text(const CPrinter *p, const CExpr *operation, uint32_t k) {
    const CExpr *operand = without_promotion(operation->operands[k]);
    int least = operators[operation->op].precedence + (k == 1 || operation->count == 1);
    bool is_shifted = k == 0 && (operation->op == C_SHL || operation->op == C_SHR);

    if (operand->kind == C_CONSTANT && operation->count == 2 && !is_shifted &&
        c_any_expr(operation->operands[!k], c_is_not_literal, NULL))
        return constant_text(p, operand, true);
    return enclosed(p, operand, precedence_of(operand) < least || is_unclear(operation->op, operand));
}

static const char *list_text(const CPrinter *p, const CExpr *expr) {
    TextList items = {0};
    for (uint32_t i = 0; i < expr->count; i++) {
        const CExpr *item = expr->operands[i];
        bool is_typed_by_place = expr->kind == C_LIST || expr->function;
        LIST_PUSH(p->arena, items, is_typed_by_place ? c_value_text(p, item) : c_expr_text(p, item));
    }
    return text_join(p->arena, items, ", ");
}

static const char *variable_text(const CPrinter *p, const CVariable *variable) {
    if (!p->describes) return variable->printed;
    return variable->stands_for ? c_expr_text(p, variable->stands_for) : variable->name;
}

static const char *element_text(const CPrinter *p, const CExpr *element) {
    const char *text = variable_text(p, element->variable);
    if (!p->describes) return arena_format(p->arena, "%s[%s]", text, c_expr_text(p, c_offset(p->arena, element)));

    for (uint32_t d = 0; d < element->count; d++)
        text = arena_format(p->arena, "%s[%s]", text, c_expr_text(p, without_promotion(element->operands[d])));
    return text;
}

/* The language refuses a constant index that is out of range, even where the C never uses it. */
static const char *index_text(const CPrinter *p, const CExpr *array, const CExpr *index) {
    bool is_outside = index->kind == C_CONSTANT && index->bits >= array->type->count;
    return arena_format(p->arena, "%s[%s]", c_expr_text(p, array),
                        is_outside ? "0" : c_expr_text(p, without_promotion(index)));
}

static const char *bound_text(const CPrinter *p, const CExpr *bound) {
    return enclosed(p, bound, bound->kind == C_CHOICE);
}

static const char *call_text(const CPrinter *p, const CExpr *call) {
    const char *name = !call->function ? call->name
                       : p->describes  ? call->function->name
                                       : c_name_of(p, call->function);
    if (c_is_call(call, "bitcast"))
        return arena_format(p->arena, "bitcast<%s>(%s)", c_declarator(p, call->type, ""), list_text(p, call));
    return strcmp(name, "LANES") == 0 ? name : arena_format(p->arena, "%s(%s)", name, list_text(p, call));
}

const char *c_expr_text(const CPrinter *p, const CExpr *expr) {
    Arena *arena = p->arena;
    const CExpr *const *operands = expr->operands;

    switch (expr->kind) {
    case C_CONSTANT: return constant_text(p, expr, p->describes);
    case C_VARIABLE: return variable_text(p, expr->variable);
    case C_ELEMENT: return element_text(p, expr);
    case C_FIELD:
        return arena_format(arena, "%s.%s", enclosed(p, operands[0], operands[0]->kind == C_CHOICE),
                            c_unreserved(arena, operands[0]->type->fields[expr->bits].name));
    case C_INDEX: return index_text(p, operands[0], operands[1]);
    case C_OPERATION:
        if (expr->count == 1) return arena_format(arena, "%s%s", operators[expr->op].text, operand_text(p, expr, 0));
        return arena_format(arena, "%s %s %s", operand_text(p, expr, 0), operators[expr->op].text,
                            operand_text(p, expr, 1));
    case C_CONVERT:
        if (p->describes) return enclosed(p, operands[0], precedence_of(operands[0]) < UNARY_PRECEDENCE);
        return arena_format(arena, "%s(%s)", word_type_name(expr->type->word), c_expr_text(p, operands[0]));
    case C_CHOICE:
        return arena_format(arena, "%s ? %s : %s", bound_text(p, operands[0]), bound_text(p, operands[1]),
                            c_expr_text(p, operands[2]));
    case C_CALL: return call_text(p, expr);
    case C_LIST: return arena_format(arena, "{%s}", list_text(p, expr));
    case C_SLICE:
        return arena_format(arena, "%s[%s:%s]", c_expr_text(p, operands[0]),
                            operands[1]->kind == C_CONSTANT && !operands[1]->bits ? "" : bound_text(p, operands[1]),
                            expr->count > 2 ? bound_text(p, operands[2]) : "");
    }
    return NULL;
}

const CExpr *c_without_narrowing(const CExpr *value) {
    bool narrows = value->kind == C_CONVERT && c_is_integer(value->type) && value->type->has_narrow &&
                   value->operands[0]->type == C_INT;
    return narrows && c_any_expr(value, c_is_not_literal, NULL) ? value->operands[0] : value;
}

const char *c_value_text(const CPrinter *p, const CExpr *value) {
    return value->kind == C_CONSTANT ? constant_text(p, value, true) : c_expr_text(p, c_without_narrowing(value));
}

const char *c_describe(Arena *arena, const CExpr *expr) {
    return c_expr_text(&(CPrinter){arena, .describes = true}, expr);
}
