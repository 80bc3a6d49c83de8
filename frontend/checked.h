/* The checked tree: what the checker hands to lowering.
 *
 * Names are resolved, every conversion is an operation, and operators and built-ins have become operations of
 * ir/op.h. A value is a row of words; streams appear only where they may.
 */
#ifndef STREAMC_FRONTEND_CHECKED_H
#define STREAMC_FRONTEND_CHECKED_H

#include "frontend/frontend.h"
#include "frontend/syntax/syntax.h"

typedef struct Expr Expr;
typedef struct Stmt Stmt;
typedef struct Routine Routine;
typedef LIST(Expr *) Exprs;
typedef LIST(Stmt *) Stmts;

typedef struct Variable {
    const char *name;
    Place place;
    const Type *type; /* of one record, for a stream */
    uint32_t id;      /* counts declarations, across all files */
    StreamKind stream;
    bool is_const, is_parameter, is_reference;
    const Expr *initialiser;           /* may be null */
    const Word *constant;              /* its value, if it may stand in a constant expression */
    uint32_t writes;                   /* the number of places in the source that may change it */
    uint32_t mentions, appends, reads; /* of a stream: all uses, those that only add to it, and those that take */
    struct Variable *table; /* of a parameter that holds an array for one call: the function's table that reads it */

    /* For the checker alone. */
    bool is_fixed;        /* it is a fixed value, provided that the loops that it depends on turn out to be counted */
    bool has_broken_loop; /* a counter whose loop has a mistake in its head */
    Stmt *counts;         /* the `for` that it may be the counter of */
    const Word *value;    /* while an expression is evaluated */
    uint32_t length;      /* of a table, at that time */
    uint32_t loop_depth;  /* the loops around its declaration */
    uint32_t visited;     /* the last of the checker's `visit`s that met it */
} Variable;

typedef LIST(Variable *) Variables;

typedef enum {
    EXPR_LITERAL,
    EXPR_VARIABLE,
    EXPR_FIELD,   /* of (record), from word `offset` */
    EXPR_ELEMENT, /* (array, index) */
    EXPR_JOIN,    /* the words of its arguments, then zeros: lists, constructors, and casts that keep the bits */
    EXPR_ARITH,   /* `op` of `op_type` */
    EXPR_SELECT,  /* (condition, a, b), all evaluated */
    EXPR_CHOICE,  /* (condition, a, b), each arm in its own lanes: `?:`, `&&` and `||` */
    EXPR_OLD,     /* what the target of the enclosing assignment holds */
    EXPR_LIBRARY, /* `routine`, from the library */
    EXPR_CALL,    /* `routine`, a function */
    EXPR_PRINT,   /* `text` */
    EXPR_WRITE,   /* (stream, condition, values or streams...) */
    EXPR_LOOKUP,  /* (table, index) */
    EXPR_LENGTH,  /* (table) */
    EXPR_FETCH,   /* (array, index, record's bytes, offset, a value of its type) */
    EXPR_POKE,    /* (the same four, value), by `op`, and with `offset` for the instruction's `word` */
    /* Only in kernels. */
    EXPR_READ,  /* (stream, condition, targets...) */
    EXPR_EMPTY, /* (stream) */
    EXPR_PEEK,  /* (stream, distance) */
    EXPR_CID,
    EXPR_COMM, /* (value, lane) */
    EXPR_ANY,
    EXPR_ALL,
    EXPR_COUNT,
    EXPR_REDUCE, /* by `op` */
    EXPR_SCAN,
    /* Only in programs. */
    EXPR_HOST,    /* `host`, with the slots and operands that it lists; a stream result is its first slot */
    EXPR_RECORDS, /* (array): the stream of its elements */
    EXPR_LAUNCH,  /* `routine`, a kernel or program */
} ExprKind;

/* What an expression gives. */
typedef enum { SORT_VALUE, SORT_STREAM, SORT_NOTHING } Sort;

struct Expr {
    ExprKind kind;
    Sort sort;
    const Type *type; /* of one record, for a stream */
    Place place;
    Exprs args;           /* in the order of evaluation */
    const Word *constant; /* its value, if it is a constant expression */
    Variable *variable;   /* the variable that it is, or is a field or element of */
    const Routine *routine;
    const char *text; /* also the file of the library that has a function for doubles too */
    Op op;
    WordType op_type;
    ArithHint hint;
    HostOp host;
    uint32_t offset;
    struct FloatLiteral *literal; /* of a flexible literal */
    bool is_promoted;             /* a float that an integer became only because of the other operand */
    bool is_reversed;             /* `op` takes its two operands in the other order */
    bool is_fixed;                /* it is a fixed value, on the same terms as a variable is */
    bool is_computable;  /* it is a constant expression, though one that calls a function has no `constant` yet */
    bool is_plain;       /* it has no effect, cannot fail, and does not depend on which lanes are active */
    bool has_effects;    /* it may change a variable or a stream */
    bool is_flexible;    /* a float that is worked out as a double if a double is wanted; see check/widen.c */
    bool is_still_empty; /* an output stream that nothing can have been put in yet */
};

typedef enum { LOOP_WHILE, LOOP_DO, LOOP_STREAM } LoopKind;

typedef struct {
    LoopKind kind;
    Stmts steps;
    uint32_t unroll;
    uint32_t first_write, end_write; /* the range of its routine's `written` that the loop holds */
    uint32_t first_inner_variable;   /* the first id that is declared in its body */
    bool has_break, has_continue, has_return;
    bool must_unroll; /* a part or a near `peek` depends on its counter */
} Loop;

typedef enum {
    STMT_BLOCK,    /* `list`, in a scope */
    STMT_DECLARE,  /* `variable` */
    STMT_EVALUATE, /* `value` */
    STMT_ASSIGN,   /* `target` = `value` */
    STMT_IF,       /* `value`, `body`, perhaps `otherwise` */
    STMT_LOOP,     /* `loop` and `body`; `value` is its condition or its stream */
    STMT_BREAK,
    STMT_CONTINUE,
    STMT_RETURN, /* perhaps `value` */
} StmtKind;

struct Stmt {
    StmtKind kind;
    Place place, last; /* of its keyword or operator, and of its last token */
    Place body_first;  /* of an `if` */
    Stmts list;
    Variable *variable;
    Expr *target, *value;
    Stmt *body, *otherwise;
    Loop *loop;
    bool in_every_lane; /* the last clause of a `for` assigns what the first declares */
};

typedef enum { ROUTINE_FUNCTION, ROUTINE_KERNEL, ROUTINE_PROGRAM } RoutineKind;

struct Routine {
    RoutineKind kind;
    const char *name;
    Place place;
    const Type *result; /* null for none */
    Variables params;
    Stmts body;
    Variables written;  /* once for each place that may change one, in source order */
    IndexList launches; /* the entries that it calls */
    uint32_t index;     /* among the entries */
    uint32_t lanes;     /* what `LANES` is in it */
    SourceEntry entry;
    bool is_library; /* of the library */
    bool has_effects, has_loop, has_return, returns_from_loop;
    bool has_print, has_stream; /* `print`, also in what it calls; an input or output among its parameters */
    bool has_mistakes;          /* so its body may hold nulls */
    bool has_comm;              /* it uses `comm`, which can see what an inactive lane holds */
    const char *kernel_only;    /* the first thing in it that a program may not use, or null */
    Place kernel_only_at;
};

/* Whether a constant expression may call it. */
static inline bool routine_is_computable(const Routine *routine) {
    return routine->kind == ROUTINE_FUNCTION && !routine->kernel_only && !routine->has_stream;
}

struct Checked {
    uint32_t lanes, variable_count;
    LIST(Routine *) entries, functions; /* but not the library's */
    LIST(const Source *) sources;
    TextList constants;                /* the names that a define may replace */
    const struct CTranslation *from_c; /* or null */
    const Checked *for_clusters;       /* or null; see `frontend_for_clusters` */
};

/* `frontend_check`, for source in the stream language. */
Checked *check_stream_source(Arena *arena, const Source *source, FrontendOptions options, Diagnostics *diag);

#endif
