/* The checker: from syntax trees to the checked tree, with a message for each mistake.
 *
 * A null expression, type or statement is one whose mistake has been reported. Functions here accept null and pass it
 * on in silence, so that one mistake gives one message.
 */
#ifndef STREAMC_FRONTEND_CHECK_CHECK_H
#define STREAMC_FRONTEND_CHECK_CHECK_H

#include "frontend/checked.h"
#include "frontend/limits.h"

typedef struct BuiltIn BuiltIn;
typedef struct VersionedFunction VersionedFunction;

typedef enum {
    SYMBOL_BROKEN,
    SYMBOL_VARIABLE,
    SYMBOL_RECORD,
    SYMBOL_SIZED_TYPE,
    SYMBOL_ROUTINE,
    SYMBOL_BUILT_IN
} SymbolKind;

/* What a name means in one scope. A broken symbol had a mistake in its declaration, and its uses are not reported. */
typedef struct ScopeSymbol {
    SymbolKind kind;
    Identifier *name;
    Place place;
    struct ScopeSymbol *hidden;
    uint32_t scope; /* how many scopes enclose it */
    Variable *variable;
    const Routine *routine;
    const BuiltIn *built_in;
    const Type *record; /* or a sized type */
    uint32_t record_nesting;
    bool has_bool;

    /* See own_lanes.c. */
    VersionedFunction *versions; /* of a function that uses `LANES` */
    bool follows_lanes;          /* a constant or record at file level that was worked out from `LANES` */
    uint32_t warned_in;          /* the last item that was told so */
} ScopeSymbol;

/* A message that waits to be sorted among those of its item. */
typedef struct {
    Severity severity;
    Place place, note_place;
    const char *text, *note;
} PendingMessage;

/* A value that must be fixed, and at most `greatest`. */
typedef struct {
    const Expr *value;
    uint32_t greatest;
    const char *what; /* null if it is only better so */
} FixedUse;

/* A float literal with no suffix. */
typedef struct FloatLiteral {
    Place place;
    double exact;
    bool is_widened;
} FloatLiteral;

typedef struct {
    const char *text; /* NAME=VALUE */
    Identifier *name;
    bool is_used;
} Define;

typedef struct {
    void *bytes;
    size_t size;
} EvaluationBuffer;

typedef struct Checker {
    Arena *arena;
    Diagnostics *diag;
    Checked *checked;
    IdentifierTable names;
    LIST(ScopeSymbol *) symbols; /* all that are in scope, outermost first */
    uint32_t scope;
    LIST(Define) defines;
    LIST(const char *) paths; /* of the files that have been read, after `realpath` */
    size_t source_bytes;
    uint32_t import_depth, errors;
    uint32_t visit; /* numbers the searches that mark variables as `visited` */
    uint32_t gaps;  /* things left out of the tree because of a mistake that was reported earlier */
    struct Checker *libraries[WORD_TYPE_COUNT]; /* by floating type, once one is needed */
    bool in_library;
    bool lacks_names; /* an import failed */

    /* Evaluation. What need not be constant has a limit of its own, so that it cannot use up the steps of the rest. */
    uint64_t steps, optional_steps;
    LIST(EvaluationBuffer) buffers;

    /* See own_lanes.c. */
    uint32_t lanes; /* what `LANES` is here */
    ScopeSymbol *lanes_symbol;
    LIST(VersionedFunction *) versioned;
    bool has_own_lanes; /* some kernel of the files parsed so far has `lanes(n)` */
    bool is_rechecking; /* a function, for another number of lanes */
    bool uses_lanes;    /* the declaration that is being checked depends on `LANES` */

    /* The item being checked. */
    uint32_t item;
    const Identifier *item_name;
    Routine *routine; /* null at file level */
    bool result_is_broken;
    Stmts loops; /* the enclosing ones */
    LIST(PendingMessage) problems;
    LIST(FixedUse) fixed_uses;
    LIST(FloatLiteral *) huge_literals; /* those that only a double can hold */
} Checker;

/* If this count is the same before and after some source, the tree that was made of it holds no null. */
static inline uint32_t mistakes(const Checker *checker) { return checker->errors + checker->gaps; }

/* problem.c. Messages wait until their item has been checked, and then come out in source order. */
void *check_error(Checker *checker, Place place, const char *format, ...) PRINTF_LIKE(3, 4); /* gives null */
void check_note(Checker *checker, Place place, const char *format, ...) PRINTF_LIKE(3, 4);   /* on the last error */
void check_warning(Checker *checker, Place place, const char *text);
/* Unlike other warnings, it is also given when a function is checked again for another number of lanes. */
void check_warning_for_lanes(Checker *checker, Place place, const char *text);
void problems_flush(Checker *checker);
const char *with_article(Checker *checker, const Type *type);
const char *describe(Checker *checker, const Expr *expr); /* "a float", "a stream of int" */
const char *describe_symbol(const ScopeSymbol *symbol);
bool check_argument_count(Checker *checker, const SyntaxExpr *call, const char *name, uint32_t least, uint32_t most);

/* file.c */
void check_source(Checker *checker, const Source *source);
void start_item(Checker *checker, const SyntaxItem *item);
bool note_file(Checker *checker, const char *path); /* true the first time; paths are compared as pointers */

/* library.c. `file` is a name in the type's folder, without its ending. */
const Routine *library_function(Checker *checker, WordType type, const char *file, const char *name);
void check_library_file(Checker *library, const char *path);

/* own_lanes.c */
void set_lanes(Checker *checker, uint32_t lanes);
void check_function(Checker *checker, const SyntaxItem *item);
void check_kernel(Checker *checker, const SyntaxItem *item);
/* What a symbol means under the current `LANES`, at a place that uses it. */
const ScopeSymbol *symbol_for_lanes(Checker *checker, ScopeSymbol *symbol, Place place);
/* After the last item: reports the functions that are wrong for every number of lanes. */
void check_uncalled_versions(Checker *checker);

/* scope.c */
void scope_open(Checker *checker);
void scope_close(Checker *checker);
void scope_declare(Checker *checker, ScopeSymbol symbol);
/* Null for a name that is undeclared or broken. */
const ScopeSymbol *scope_find(Checker *checker, Identifier *name, Place place, const char *what);

/* declare.c */
void declare_sized_types(Checker *checker);
const Type *check_type(Checker *checker, SyntaxType type);
const Type *check_stream_element(Checker *checker, SyntaxType type);
void check_record(Checker *checker, const SyntaxItem *item);
void check_constants(Checker *checker, const SyntaxDeclaration *declaration);
void check_locals(Checker *checker, const SyntaxDeclaration *declaration, Stmts *into);
void check_routine(Checker *checker, const SyntaxItem *item);

/* define.c: the option -D. */
void read_defines(Checker *checker, FrontendOptions options);
/* The initialiser that a constant at file level has in the end. */
const Expr *apply_define(Checker *checker, const Identifier *name, const Expr *initialiser);
void check_defines_used(Checker *checker);

/* node.c builds expressions. `expr_make` gives null if an argument is null; it sets the flags, and folds. */
#define EXPRS(...) ((Exprs){(Expr *[]){__VA_ARGS__}, COUNT_OF(((Expr *[]){__VA_ARGS__})), 0})
#define ARGS(...) .args = EXPRS(__VA_ARGS__)
Expr *expr_make(Checker *checker, Expr expr);
bool follows_from_arguments(const Expr *expr); /* so it is constant if they are */
Expr *expr_word(Checker *checker, Place place, WordType type, Bits bits);
Expr *expr_zero(Checker *checker, Place place, const Type *type);
Expr *expr_retype(Checker *checker, Expr *value, WordType type);
/* `b` is null for an operation with one operand. */
Expr *expr_arith(Checker *checker, Place place, Op op, WordType result, Expr *a, Expr *b);
/* One whose variant is not given by its first operand. */
Expr *expr_variant(Checker *checker, Place place, Op op, WordType variant, WordType result, Expr *a);
Expr *expr_shuffle(Checker *checker, Place place, WordType result, Expr *a, Expr *b, Word selector);
Expr *expr_host(Checker *checker, Place place, HostOp host, Sort sort, const Type *type, Exprs args);

static inline bool is_word(const Expr *expr) { return expr->sort == SORT_VALUE && expr->type->kind == TYPE_WORD; }
static inline bool is_packed(const Expr *expr) { return is_word(expr) && word_type_parts(expr->type->word) > 1; }
static inline bool is_scalar(const Expr *expr) { return is_word(expr) && !is_packed(expr); }
static inline bool is_table(const Expr *expr) {
    return expr->sort == SORT_STREAM && expr->variable && expr->variable->stream == STREAM_TABLE;
}
static inline bool is_array(const Expr *expr) { return expr->sort == SORT_VALUE && expr->type->kind == TYPE_ARRAY; }
static inline bool is_array_of(const Expr *expr, const Type *element) {
    return expr && is_array(expr) && type_equal(expr->type->element, element);
}
static inline bool is_integer(const Expr *expr) { return is_scalar(expr) && !word_type_is_floating(expr->type->word); }
static inline bool in_program(const Checker *checker) {
    return checker->routine && checker->routine->kind == ROUTINE_PROGRAM;
}

/* convert.c. `what` names the value's role in messages. */
Expr *convert(Checker *checker, Expr *value, const Type *type, const char *what);
Expr *cast(Checker *checker, Place place, Expr *value, WordType type);
Expr *as_value(Checker *checker, Expr *expr);
Expr *as_stream(Checker *checker, Expr *expr, const Type *element, const char *what); /* any element, if null */
/* An `int` or a `uint`. A 64-bit integer keeps its low bits. */
Expr *as_integer(Checker *checker, Expr *value, const char *what);
/* The same for an index, a bound or a distance. This saturates, so that a far one does not wrap into range. */
Expr *as_position(Checker *checker, Expr *value, const char *what);
/* The same for the length of a new stream. This keeps all 64 bits, which are checked when the stream is made. */
Expr *as_length(Checker *checker, Expr *value, const char *what);
Expr *as_condition(Checker *checker, Expr *value);
/* One of a set of TAKES_ types; a bool or a narrow type is promoted, and an integer becomes a float if nothing else
 * will do. */
Expr *as_operand(Checker *checker, Place place, Expr *value, uint32_t types, const char *name);
Expr *repeat_in_parts(Checker *checker, Expr *integer, WordType packed);
/* Brings two operands to one of `types`, as `+` does. */
bool balance(Checker *checker, Place place, Expr **a, Expr **b, uint32_t types, const char *name);
/* Brings the arms of `?:` or `select` to one type. */
bool balance_arms(Checker *checker, Place place, Expr **a, Expr **b, const char *name);

/* scalar.c: any scalar as any other scalar type. */
Expr *convert_scalar(Checker *checker, Place place, Expr *value, WordType to);
/* The word of a narrow type that has the low bits of a word. */
Expr *keep_low_bits(Checker *checker, Place place, Expr *word, WordType to);

/* widen.c */
Expr *check_float_literal(Checker *checker, const SyntaxExpr *syntax);
bool makes_flexible(const Expr *expr);
/* A float as a double. */
Expr *widen_float(Checker *checker, Place place, Expr *value);
void check_huge_literals(Checker *checker);

/* expr.c */
Expr *check_expr(Checker *checker, const SyntaxExpr *syntax);
Expr *check_value(Checker *checker, const SyntaxExpr *syntax);
Exprs check_arguments(Checker *checker, SyntaxExprs syntax);
Expr *check_initialiser(Checker *checker, const SyntaxExpr *syntax, const Type *type);
/* An integer constant expression from 1 to `most`. */
bool check_count(Checker *checker, const SyntaxExpr *syntax, const char *what, uint32_t most, uint32_t *count);
/* Notes that the place is changed. `action` completes "cannot ...". */
Expr *as_target(Checker *checker, Expr *expr, const char *action);

/* operator.c */
Expr *check_unary(Checker *checker, Place place, Operator op, Expr *operand);
Expr *check_binary(Checker *checker, Place place, Operator op, Expr *a, Expr *b);
Expr *check_choice(Checker *checker, Place place, Expr *condition, Expr *a, Expr *b);
Expr *check_cast(Checker *checker, const SyntaxExpr *syntax, Expr *operand);
Expr *check_construct(Checker *checker, const SyntaxExpr *syntax, WordType type);
Expr *check_bitcast(Checker *checker, const SyntaxExpr *syntax);

/* call.c */
Expr *check_call(Checker *checker, const SyntaxExpr *syntax);

/* built_in.c */
void declare_built_ins(Checker *checker);
void declare_hints(Checker *checker);
void declare_addresses(Checker *checker);
Expr *check_built_in(Checker *checker, const BuiltIn *built_in, const SyntaxExpr *syntax);

/* stream.c */
Expr *check_shift(Checker *checker, const SyntaxExpr *syntax);
Expr *check_slice(Checker *checker, const SyntaxExpr *syntax);
Expr *as_input(Checker *checker, Expr *expr, const char *what);
Expr *as_output(Checker *checker, Expr *expr, const char *what);
/* `as_stream` where a program only reads the stream, so that an array of such elements will do too. */
Expr *as_records(Checker *checker, Expr *expr, const Type *element, const char *what);
/* A program may pass any stream as a table. Elsewhere, only a table will do. */
Expr *as_table(Checker *checker, Expr *expr, const Type *element, const char *what);
/* The end of a message about a stream that stands where a kernel needs a value. It is empty in any other case. */
const char *stream_advice(Checker *checker, const Expr *expr);
/* `require_program`, with that advice. */
bool require_program_stream(Checker *checker, Place place, const Expr *stream, const char *what);
bool require_kernel(Checker *checker, Place place, const char *what);
bool require_program(Checker *checker, Place place, const char *what);

/* stmt.c */
Stmts check_statements(Checker *checker, SyntaxStmts syntax);

/* evaluate.c. Both give null at a limit, which only the first reports. `old` is the value of EXPR_OLD. */
const Word *evaluate(Checker *checker, Arena *arena, const Expr *expr, const Word *old);
const Word *evaluate_quietly(Checker *checker, const Expr *expr);

/* constant.c. These run the calls in a constant expression. The second leaves to run time what it cannot compute. */
const Expr *as_constant(Checker *checker, const Expr *expr, const char *what);
Expr *try_to_compute(Checker *checker, Expr *expr);
void refuse_call_in_constant(Checker *checker, Place place, const Routine *callee);

/* fixed.c */
void require_fixed(Checker *checker, const Expr *value, uint32_t greatest, const char *what);
/* If it is fixed and at most `greatest`, its loops are unrolled as for `require_fixed`. Otherwise nothing happens. */
void prefer_fixed(Checker *checker, const Expr *value, uint32_t greatest);
void check_fixed_uses(Checker *checker);

/* warning.c. `warn_about_routine` comes after the routine's last statement. */
void warn_of_dropped_value(Checker *checker, const Stmt *stmt);
void warn_of_empty_if(Checker *checker, const SyntaxStmt *syntax);
void warn_of_chained_comparison(Checker *checker, const SyntaxExpr *syntax);
void warn_of_wrapped_constant(Checker *checker, const Expr *value, WordType to);
void warn_of_truncated_constant(Checker *checker, const Expr *value, const Type *to);
void warn_of_long_shift(Checker *checker, const Expr *value, const Expr *count);
void warn_of_endless_while(Checker *checker, const Stmt *stmt);
void warn_about_routine(Checker *checker);

#endif
