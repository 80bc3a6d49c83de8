/* The built-in functions: a table, and a function for each shape of call. */
#include "frontend/check/check.h"

typedef struct {
    Checker *checker;
    const BuiltIn *built_in;
    const char *name;
    Place place;
    Exprs args;       /* none of them null */
    const char *text; /* the string among the arguments, which is not in `args` */
} BuiltInCall;

typedef enum { ANYWHERE, IN_KERNELS, IN_PROGRAMS } BuiltInContext;

enum { ANY_COUNT = INT32_MAX };

struct BuiltIn {
    const char *name;
    uint32_t arguments;
    BuiltInContext context;
    Expr *(*check)(BuiltInCall *call);
    Op op;
    uint32_t types;    /* of the operands */
    bool changes_type; /* to `result` */
    WordType result;
    ArithHint hint;
    ExprKind kind;
    HostOp host;
    Word order;           /* of a `poke` */
    const char *file;     /* of the library */
    uint32_t text_number; /* which argument is a string, from 1 */
};

static const char *role(const BuiltInCall *call, const char *part) {
    return arena_format(call->checker->arena, "the %s of '%s'", part, call->name);
}

static Expr *make(const BuiltInCall *call, ExprKind kind, const Type *type) {
    return expr_make(call->checker, (Expr){.kind = kind,
                                           .sort = type ? SORT_VALUE : SORT_NOTHING,
                                           .type = type,
                                           .place = call->place,
                                           .op = call->built_in->op,
                                           .op_type = type && type->has_wide ? WORD_INT64 : WORD_INT,
                                           .hint = call->built_in->hint,
                                           .text = call->text,
                                           .args = call->args});
}

/* Arithmetic */

static Expr *apply(const BuiltInCall *call, Op op, Expr *a, Expr *b) {
    const BuiltIn *built_in = call->built_in;
    if (op_operand_count(op) == 1)
        a = as_operand(call->checker, call->place, a, built_in->types, call->name);
    else if (!balance(call->checker, call->place, &a, &b, built_in->types, call->name))
        return NULL;

    if (!a) return NULL;
    return expr_arith(call->checker, call->place, op, built_in->changes_type ? built_in->result : a->type->word, a, b);
}

static Expr *check_arithmetic(BuiltInCall *call) {
    return apply(call, call->built_in->op, call->args.items[0], call->args.items[call->args.count - 1]);
}

static Expr *check_library(BuiltInCall *call) {
    Checker *checker = call->checker;
    Expr **args = call->args.items;
    if (call->args.count == 1)
        args[0] = as_operand(checker, call->place, args[0], call->built_in->types, call->name);
    else if (!balance(checker, call->place, &args[0], &args[1], call->built_in->types, call->name))
        return NULL;
    if (!args[0]) return NULL;

    const Routine *routine = library_function(checker, args[0]->type->word, call->built_in->file, call->name);
    return expr_make(checker, (Expr){.kind = EXPR_LIBRARY,
                                     .type = routine->result,
                                     .place = call->place,
                                     .routine = routine,
                                     .text = call->built_in->file,
                                     .args = call->args});
}

/* An integer goes straight to the widest type, so a double among the operands is the one that the others follow. */
static Expr *check_fma(BuiltInCall *call) {
    Expr **args = call->args.items;
    uint32_t leader = 0;
    for (uint32_t i = 0; i < call->args.count; i++)
        if (args[i]->type == type_word(WORD_DOUBLE)) leader = i;

    for (uint32_t i = 0; i < call->args.count; i++)
        if (i != leader && !balance(call->checker, call->place, &args[leader], &args[i], TAKES_REAL, call->name))
            return NULL;

    return expr_make(call->checker, (Expr){.kind = EXPR_ARITH,
                                           .type = args[0]->type,
                                           .place = call->place,
                                           .op = OP_FMA,
                                           .op_type = args[0]->type->word,
                                           .args = call->args});
}

static Expr *check_clamp(BuiltInCall *call) {
    Expr **args = call->args.items;
    if (is_integer(args[0]) && is_packed(args[2]))
        args[0] = repeat_in_parts(call->checker, args[0], args[2]->type->word);

    /* The bounds of `clamp(f, 0.1, d)` are both doubles, as they would be in C. */
    if (args[2]->type == type_word(WORD_DOUBLE) && is_scalar(args[1]) && args[2]->sort == SORT_VALUE)
        args[1] = convert_scalar(call->checker, call->place, args[1], WORD_DOUBLE);
    return apply(call, OP_MIN, apply(call, OP_MAX, args[0], args[1]), args[2]);
}

static Expr *check_select(BuiltInCall *call) {
    Expr **args = call->args.items;
    if (!balance_arms(call->checker, call->place, &args[1], &args[2], call->name)) return NULL;

    if (!is_packed(args[0])) {
        args[0] = as_condition(call->checker, args[0]);
        return make(call, EXPR_SELECT, args[1]->type);
    }

    if (type_equal(args[0]->type, args[1]->type)) return make(call, EXPR_ARITH, args[1]->type);
    return check_error(call->checker, call->place, "with %s as its condition, 'select' takes two of that type, saw %s",
                       describe(call->checker, args[0]), describe(call->checker, args[1]));
}

static Expr *check_copy(BuiltInCall *call) { return make(call, EXPR_ARITH, call->args.items[0]->type); }

static Expr *check_shuffle(BuiltInCall *call) {
    Expr **args = call->args.items;
    args[2] = as_integer(call->checker, args[2], role(call, "selector"));
    if (!balance_arms(call->checker, call->place, &args[0], &args[1], call->name) ||
        !balance(call->checker, call->place, &args[0], &args[1], TAKES_WHOLE_WORD | TAKES_PACKED, call->name))
        return NULL;
    return make(call, EXPR_ARITH, args[0]->type);
}

static Expr *check_print(BuiltInCall *call) {
    for (uint32_t i = 0; i < call->args.count; i++) call->args.items[i] = as_value(call->checker, call->args.items[i]);

    Routine *routine = call->checker->routine;
    if (routine) routine->has_effects = routine->has_print = true;
    return make(call, EXPR_PRINT, NULL);
}

/* The caller's memory. Only frontend/c writes these calls, so their arguments have the right types. */

static Expr *check_fetch(BuiltInCall *call) {
    return make(call, EXPR_FETCH, call->args.items[call->args.count - 1]->type);
}

static Expr *check_poke(BuiltInCall *call) {
    call->checker->routine->has_effects = true;
    Expr *poke = make(call, EXPR_POKE, NULL);
    if (poke) poke->offset = call->built_in->order;
    return poke;
}

/* Lanes and a kernel's streams */

static Expr *check_cid(BuiltInCall *call) { return make(call, EXPR_CID, type_word(WORD_INT)); }

static Expr *check_comm(BuiltInCall *call) {
    Expr **args = call->args.items;
    args[1] = as_integer(call->checker, args[1], role(call, "lane"));
    call->checker->routine->has_comm = true;
    return as_value(call->checker, args[0]) ? make(call, EXPR_COMM, args[0]->type) : NULL;
}

static Expr *check_vote(BuiltInCall *call) {
    call->args.items[0] = as_condition(call->checker, call->args.items[0]);
    return make(call, call->built_in->kind, type_word(call->built_in->result));
}

static Expr *check_reduction(BuiltInCall *call) {
    Expr **args = call->args.items;
    args[0] = as_operand(call->checker, call->place, args[0], call->built_in->types, call->name);
    return args[0] ? make(call, call->built_in->kind, args[0]->type) : NULL;
}

static Expr *check_empty(BuiltInCall *call) {
    return as_input(call->checker, call->args.items[0], "'empty'") ? make(call, EXPR_EMPTY, type_word(WORD_BOOL))
                                                                   : NULL;
}

static Expr *check_peek(BuiltInCall *call) {
    Checker *checker = call->checker;
    Expr **args = call->args.items;
    args[1] = as_position(checker, args[1], role(call, "distance"));
    if (!as_input(checker, args[0], "'peek'") || !args[1]) return NULL;

    prefer_fixed(checker, args[1], FARTHEST_PEEK);
    return make(call, EXPR_PEEK, args[0]->type);
}

/* A program's streams */

static Expr *make_host(const BuiltInCall *call, Sort sort, const Type *type) {
    Expr *expr = expr_host(call->checker, call->place, call->built_in->host, sort, type, call->args);
    if (expr) expr->text = call->text;
    return expr;
}

static void take_integer(BuiltInCall *call, uint32_t i, const char *part) {
    call->args.items[i] = as_position(call->checker, call->args.items[i], role(call, part));
}

static Expr *take_stream(BuiltInCall *call, uint32_t i, const Type *element, const char *part) {
    return call->args.items[i] = as_records(call->checker, call->args.items[i], element, role(call, part));
}

/* `gather` and the scatters take only `int`s, and a program has no way of its own to convert a stream. */
static void take_indices(BuiltInCall *call) {
    const Expr *indices = call->args.items[1];
    const Type *wanted = type_word(WORD_INT);
    if (indices->sort == SORT_STREAM && indices->type->kind == TYPE_WORD && indices->type != wanted)
        call->args.items[1] = check_error(call->checker, indices->place,
                                          "expected a stream of int for %s, saw %s; a kernel can write them as ints",
                                          role(call, "indices"), describe(call->checker, indices));
    else
        take_stream(call, 1, wanted, "indices");
}

/* An array is not evaluated for its length, so it must have no effect to lose. */
static Expr *array_length(const BuiltInCall *call) {
    const Expr *array = call->args.items[0];
    if (!array->has_effects) return expr_word(call->checker, call->place, WORD_INT, array->type->count);
    return check_error(call->checker, array->place, "'len' does not evaluate an array, and this one has an effect");
}

static Expr *check_len(BuiltInCall *call) {
    if (is_array(call->args.items[0])) return array_length(call);
    if (!in_program(call->checker))
        return as_table(call->checker, call->args.items[0], NULL, "'len'")
                   ? make(call, EXPR_LENGTH, type_word(WORD_INT))
                   : NULL;

    take_stream(call, 0, NULL, "argument");
    return make_host(call, SORT_VALUE, type_word(WORD_INT));
}

static Expr *check_range(BuiltInCall *call) {
    call->args.items[0] = as_length(call->checker, call->args.items[0], role(call, "length"));
    return make_host(call, SORT_STREAM, type_word(WORD_INT));
}

static Expr *check_strided(BuiltInCall *call) {
    const Expr *source = take_stream(call, 0, NULL, "source");
    take_integer(call, 1, "stride");
    take_integer(call, 2, "run");
    return source ? make_host(call, SORT_STREAM, source->type) : NULL;
}

static Expr *check_gather(BuiltInCall *call) {
    const Expr *source = take_stream(call, 0, NULL, "source");
    take_indices(call);
    return source ? make_host(call, SORT_STREAM, source->type) : NULL;
}

static Expr *check_scatter(BuiltInCall *call) {
    HostOp host = call->built_in->host;
    const Expr *target = as_output(call->checker, call->args.items[0], role(call, "target"));

    if (host == HOST_SCATTER_STRIDED) {
        take_integer(call, 1, "start");
        take_integer(call, 2, "stride");
        take_integer(call, 3, "run");
    } else {
        take_indices(call);
    }

    if (!target) return NULL;

    const Expr *records = call->args.items[call->args.count - 1];
    if (records->sort == SORT_VALUE && !is_array(records)) {
        const char *name = type_name(call->checker->arena, target->type);
        return check_error(call->checker, records->place,
                           "expected a stream of %s for %s, saw %s; stream<%s> e(n, r) repeats a record n times", name,
                           role(call, "records"), describe(call->checker, records), name);
    }

    take_stream(call, call->args.count - 1, target->type, "records");
    return make_host(call, SORT_NOTHING, NULL);
}

static Expr *check_assert(BuiltInCall *call) {
    call->args.items[0] = as_condition(call->checker, call->args.items[0]);
    return make_host(call, SORT_NOTHING, NULL);
}

#define ARITHMETIC(count, op_, types_) count, ANYWHERE, check_arithmetic, .op = OP_##op_, .types = (types_)
#define LIBRARY(count, file_) count, ANYWHERE, check_library, .types = TAKES_REAL, .file = (file_)
#define GIVES(type) .changes_type = true, .result = WORD_##type
#define VOTE(kind_, type) 1, IN_KERNELS, check_vote, .kind = EXPR_##kind_, GIVES(type)
#define REDUCTION(op_) 1, IN_KERNELS, check_reduction, OP_##op_, TAKES_WHOLE | TAKES_REAL, .kind = EXPR_REDUCE

static const BuiltIn built_ins[] = {
    {"min", ARITHMETIC(2, MIN, TAKES_NUMBER)},
    {"max", ARITHMETIC(2, MAX, TAKES_NUMBER)},
    {"abs", ARITHMETIC(1, ABS, TAKES_NUMBER)},
    {"sqrt", ARITHMETIC(1, SQRT, TAKES_REAL)},
    {"floor", ARITHMETIC(1, FLOOR, TAKES_REAL)},
    {"ceil", ARITHMETIC(1, CEIL, TAKES_REAL)},
    {"rint", ARITHMETIC(1, RINT, TAKES_REAL)},
    {"addsat", ARITHMETIC(2, ADDSAT, TAKES_INTEGER)},
    {"subsat", ARITHMETIC(2, SUBSAT, TAKES_INTEGER)},
    {"absdiff", ARITHMETIC(2, ABSDIFF, TAKES_INTEGER)},
    {"avg", ARITHMETIC(2, AVG, TAKES_INTEGER)},
    {"mulhi", ARITHMETIC(2, MULHI, TAKES_INTEGER)},
    {"mulrnd", ARITHMETIC(2, MULRND, TAKES_HALF2)},
    {"dot", ARITHMETIC(2, DOT, TAKES_PACKED), GIVES(INT)},
    {"hsum", ARITHMETIC(1, HSUM, TAKES_PACKED), GIVES(INT)},
    {"popcount", ARITHMETIC(1, POPCOUNT, TAKES_WHOLE), GIVES(INT)},
    {"clz", ARITHMETIC(1, CLZ, TAKES_WHOLE), GIVES(INT)},
    {"widen_lo", ARITHMETIC(1, WIDEN_LO, TAKES_BYTES), GIVES(HALF2)},
    {"widen_hi", ARITHMETIC(1, WIDEN_HI, TAKES_BYTES), GIVES(HALF2)},
    {"narrow", ARITHMETIC(2, NARROW, TAKES_HALF2), GIVES(UBYTE4)},
    {"fma", 3, ANYWHERE, .check = check_fma},
    {"clamp", 3, ANYWHERE, check_clamp, .types = TAKES_NUMBER},
    {"select", 3, ANYWHERE, check_select, .op = OP_BITSELECT},
    {"shuffle", 3, ANYWHERE, check_shuffle, .op = OP_SHUFFLE},
    {"print", ANY_COUNT, ANYWHERE, check_print, .text_number = 1},

    {"copysign", LIBRARY(2, "basics")},
    {"isnan", LIBRARY(1, "basics")},
    {"trunc", LIBRARY(1, "basics")},
    {"exp", LIBRARY(1, "exp")},
    {"exp2", LIBRARY(1, "exp")},
    {"tanh", LIBRARY(1, "exp")},
    {"log", LIBRARY(1, "log")},
    {"log2", LIBRARY(1, "log")},
    {"log10", LIBRARY(1, "log")},
    {"pow", LIBRARY(2, "pow")},
    {"sin", LIBRARY(1, "sin")},
    {"cos", LIBRARY(1, "sin")},
    {"tan", LIBRARY(1, "tan")},
    {"atan", LIBRARY(1, "atan")},
    {"atan2", LIBRARY(2, "atan")},
    {"erf", LIBRARY(1, "erf")},

    {"cid", 0, IN_KERNELS, .check = check_cid},
    {"comm", 2, IN_KERNELS, .check = check_comm},
    {"any", VOTE(ANY, BOOL)},
    {"all", VOTE(ALL, BOOL)},
    {"count", VOTE(COUNT, INT)},
    {"reduce_add", REDUCTION(ADD)},
    {"reduce_min", REDUCTION(MIN)},
    {"reduce_max", REDUCTION(MAX)},
    {"scan_add", 1, IN_KERNELS, check_reduction, OP_ADD, TAKES_WHOLE, .kind = EXPR_SCAN},
    {"empty", 1, IN_KERNELS, .check = check_empty},
    {"peek", 2, IN_KERNELS, .check = check_peek},

    {"len", 1, ANYWHERE, check_len, .host = HOST_LENGTH},
    {"range", 1, IN_PROGRAMS, check_range, .host = HOST_RANGE},
    {"strided", 3, IN_PROGRAMS, check_strided, .host = HOST_STRIDED},
    {"gather", 2, IN_PROGRAMS, check_gather, .host = HOST_GATHER},
    {"scatter", 3, IN_PROGRAMS, check_scatter, .host = HOST_SCATTER},
    {"scatter_add", 3, IN_PROGRAMS, check_scatter, .host = HOST_SCATTER_ADD},
    {"scatter_strided", 5, IN_PROGRAMS, check_scatter, .host = HOST_SCATTER_STRIDED},
    {"assert", 2, IN_PROGRAMS, check_assert, .host = HOST_ASSERT, .text_number = 2},
};

/* These give the library the hints of ir/ir.h. A program cannot name them. */
static const BuiltIn hints[] = {
    {"select_rarely", 3, ANYWHERE, check_select, .hint = HINT_RARE},
    {"known_within_one", 1, ANYWHERE, check_copy, .op = OP_COPY, .hint = HINT_UNIT},
};

static const BuiltIn addresses[] = {
    {"fetch_at", 5, ANYWHERE, .check = check_fetch},
    {"store_at", 5, ANYWHERE, check_poke, .op = OP_COPY},
    {"store_in_turn", 5, ANYWHERE, check_poke, OP_COPY, .order = POKE_IN_TURN},
    {"add_in_turn", 5, ANYWHERE, check_poke, OP_ADD, .order = POKE_IN_TURN},
};

static void declare_table(Checker *checker, const BuiltIn *table, size_t count) {
    for (size_t i = 0; i < count; i++) {
        Identifier *name = names_intern(checker->arena, &checker->names, table[i].name, strlen(table[i].name));
        scope_declare(checker, (ScopeSymbol){.kind = SYMBOL_BUILT_IN, .name = name, .built_in = &table[i]});
    }
}

void declare_built_ins(Checker *checker) { declare_table(checker, built_ins, COUNT_OF(built_ins)); }

void declare_hints(Checker *checker) { declare_table(checker, hints, COUNT_OF(hints)); }

void declare_addresses(Checker *checker) { declare_table(checker, addresses, COUNT_OF(addresses)); }

static bool is_allowed_here(const BuiltInCall *call) {
    if (call->built_in->context == ANYWHERE) return true;
    const char *what = arena_format(call->checker->arena, "'%s'", call->name);
    return (call->built_in->context == IN_KERNELS ? require_kernel : require_program)(call->checker, call->place, what);
}

static bool take_argument(BuiltInCall *call, const SyntaxExpr *syntax, bool is_text) {
    if (!is_text) {
        LIST_PUSH(call->checker->arena, call->args, check_expr(call->checker, syntax));
        return call->args.items[call->args.count - 1] != NULL;
    }

    if (syntax->kind == SYNTAX_STRING)
        call->text = syntax->name->text;
    else
        check_error(call->checker, syntax->place, "expected a string in quotes for %s", role(call, "message"));
    return call->text != NULL;
}

Expr *check_built_in(Checker *checker, const BuiltIn *built_in, const SyntaxExpr *syntax) {
    BuiltInCall call = {.checker = checker, .built_in = built_in, .name = built_in->name, .place = syntax->place};
    uint32_t least = built_in->arguments == ANY_COUNT ? 1 : built_in->arguments;
    if (!is_allowed_here(&call) || !check_argument_count(checker, syntax, call.name, least, built_in->arguments))
        return NULL;

    bool ok = true;
    for (uint32_t i = 0; i < syntax->args.count; i++)
        ok &= take_argument(&call, syntax->args.items[i], i + 1 == built_in->text_number);
    return ok ? built_in->check(&call) : NULL;
}
