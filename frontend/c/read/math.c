/* The functions of `math.h` and `stdlib.h`, and GCC's built-ins, as the language's built-ins or as source. */
#include <math.h>

#include "frontend/c/print.h"
#include "frontend/c/read/reader.h"

/* Each also stands for its `float` form, which ends in `f`. */
static const struct {
    const char *name, *built_in;
} same_as[] = {{"sqrt", "sqrt"},
               {"fabs", "abs"},
               {"floor", "floor"},
               {"ceil", "ceil"},
               {"trunc", "trunc"},
               {"rint", "rint"},
               {"nearbyint", "rint"},
               {"fma", "fma"},
               {"exp", "exp"},
               {"exp2", "exp2"},
               {"copysign", "copysign"},
               {"log", "log"},
               {"log2", "log2"},
               {"log10", "log10"},
               {"pow", "pow"},
               {"sin", "sin"},
               {"cos", "cos"},
               {"tan", "tan"},
               {"atan", "atan"},
               {"atan2", "atan2"},
               {"tanh", "tanh"},
               {"erf", "erf"},
               {"lrint", "rint"},
               {"llrint", "rint"},
               {"abs", "abs"},
               {"labs", "abs"},
               {"llabs", "abs"},
               {"isnan", "isnan"},
               {"clz", "clz"},
               {"clzl", "clz"},
               {"clzll", "clz"},
               {"popcount", "popcount"},
               {"popcountl", "popcount"},
               {"popcountll", "popcount"}};

/* `T` stands for the type. The first five are exact. */
static const struct {
    const char *name, *rest;
} written_out[] = {
    {"fmin", "(T a, T b) { return a < b || isnan(b) ? a : b; }"},
    {"fmax", "(T a, T b) { return a > b || isnan(b) ? a : b; }"},
    {"fdim", "(T a, T b) { return a <= b ? T(0) : a - b; }"},
    {"round", "(T x) { return abs(x - trunc(x)) >= 0.5f ? trunc(x) + copysign(1, x) : trunc(x); }"},
    {"fmod", "(T x, T y) {\n"
             "    T rest = abs(x), part = abs(y);\n"
             "    bool is_defined = part > 0 && rest - rest == 0;\n"
             "    while (is_defined && part * 2 <= rest) part *= 2;\n"
             "    for (; is_defined && rest >= abs(y); part /= 2)\n"
             "        if (rest >= part) rest -= part;\n"
             "    return is_defined ? copysign(rest, x) : x * y / (x * y);\n"
             "}"},
    {"hypot", "(T x, T y) {\n"
              "    T large = max(abs(x), abs(y)), small = min(abs(x), abs(y));\n"
              "    T ratio = large == small ? T(1) : small / large;\n"
              "    T infinity = T(bitcast<float>(0x7f800000));\n"
              "    if (abs(x) == infinity || abs(y) == infinity) return infinity;\n"
              "    return isnan(x + y) ? x + y : large * sqrt(1 + ratio * ratio);\n"
              "}"},
    {"asin", "(T x) { return atan2(x, sqrt((1 - x) * (1 + x))); }"},
    {"acos", "(T x) { return atan2(sqrt((1 - x) * (1 + x)), x); }"},
    {"cosh", "(T x) { T root = exp(abs(x) / 2); return root / 2 * root + 1 / (2 * root) / root; }"},
    {"sinh", "(T x) { T root = exp(abs(x) / 2); return tanh(x) * (root / 2 * root + 1 / (2 * root) / root); }"},
    {"expm1", "(T x) { return abs(x) < 1 ? tanh(x / 2) * (exp(x) + 1) : exp(x) - 1; }"},
    {"log1p", "(T x) { T sum = 1 + x; return sum == 1 ? x : sum == x ? log(x) : log(sum) * (x / (sum - 1)); }"},
    {"cbrt", "(T x) {\n"
             "    T root = pow(abs(x), T(1) / 3);\n"
             "    return x + x == x ? x : copysign(root - (root - abs(x) / (root * root)) / 3, x);\n"
             "}"},
};

/* Whether the name is `base`, or its `float` form. */
static bool is_form_of(const char *name, const char *base) {
    size_t length = strlen(base);
    return strncmp(name, base, length) == 0 && (!name[length] || strcmp(name + length, "f") == 0);
}

const char *c_math_source(Arena *arena, const char *name) {
    for (uint32_t i = 0; i < COUNT_OF(written_out); i++) {
        if (!is_form_of(name, written_out[i].name)) continue;

        const char *type = strcmp(name, written_out[i].name) == 0 ? "double" : "float";
        const char *text = arena_format(arena, "%s %s", type, name);
        for (const char *at = written_out[i].rest; *at;) {
            int length = (int)strcspn(at, "T");
            text = arena_format(arena, "%s%.*s%s", text, length, at, at[length] ? type : "");
            at += length + (at[length] != '\0');
        }
        return text;
    }
    return NULL;
}

static const char *built_in_for(CReader *r, const char *name) {
    for (uint32_t i = 0; i < COUNT_OF(same_as); i++)
        if (is_form_of(name, same_as[i].name)) return same_as[i].built_in;

    if (is_form_of(name, "lround")) return name + 1;
    if (is_form_of(name, "llround")) return name + 2;
    return c_math_source(r->arena, name) ? name : NULL;
}

/* The built-ins behind the macros of `math.h` that class a number, and GCC's that count zeros from the right. */
static const CExpr *classify(Arena *arena, const char *name, const CExpr *x) {
    if (strncmp(name, "ctz", 3) == 0 && c_is_integer(x->type)) {
        const CExpr *below = c_binary(arena, C_SUB, x, c_integer(arena, x->type, 1));
        return c_call(arena, C_INT, "popcount",
                      C_EXPRS(c_binary(arena, C_AND, below, c_unary(arena, C_COMPLEMENT, x))));
    }
    if (!c_is_floating(x->type)) return NULL;

    const CExpr *infinity = c_real(arena, x->type, INFINITY);
    if (strcmp(name, "isfinite") == 0) return c_binary(arena, C_LT, c_call(arena, x->type, "abs", &x, 1), infinity);
    if (strcmp(name, "signbit") == 0)
        return c_binary(arena, C_LT, c_call(arena, x->type, "copysign", C_EXPRS(c_real(arena, x->type, 1), x)),
                        c_real(arena, x->type, 0));
    if (strcmp(name, "isinf_sign") != 0) return NULL;

    const CExpr *above = c_convert(arena, C_INT, c_binary(arena, C_EQ, x, infinity));
    return c_binary(arena, C_SUB, above,
                    c_convert(arena, C_INT, c_binary(arena, C_EQ, x, c_unary(arena, C_NEGATE, infinity))));
}

const CExpr *c_read_math(CReader *r, CXCursor call, const char *name) {
    static const char prefix[] = "__builtin_";
    bool is_gcc = strncmp(name, prefix, strlen(prefix)) == 0;
    if (is_gcc) name += strlen(prefix);

    if (is_form_of(name, "nan")) return c_real(r->arena, c_type(r, call, c_type_at(r, call)), NAN);
    if (is_gcc && (is_form_of(name, "inf") || is_form_of(name, "huge_val")))
        return c_real(r->arena, c_type(r, call, c_type_at(r, call)), INFINITY);

    bool counts = strncmp(name, "clz", strlen("clz")) == 0 || strncmp(name, "popcount", strlen("popcount")) == 0;
    const char *built_in = counts && !is_gcc ? NULL : built_in_for(r, name);
    CExprs arguments = {0};
    for (int i = 0; (built_in || is_gcc) && i < r->clang->Cursor_getNumArguments(call); i++)
        LIST_PUSH(r->arena, arguments, c_read_value(r, r->clang->Cursor_getArgument(call, (unsigned)i)));

    if (!arguments.count) return NULL;
    if (strcmp(name, "expect") == 0) return arguments.items[0];
    if (!built_in) return classify(r->arena, name, arguments.items[0]);

    const Type *type = counts ? C_INT : strcmp(built_in, "isnan") == 0 ? C_BOOL : arguments.items[0]->type;
    return c_call(r->arena, type, built_in, arguments.items, arguments.count);
}
