/* A C function as a small tree. The reader makes it, the loop passes rewrite it, and the printer turns it into source.
 *
 * It is far simpler than C. Expressions have no side effects, every conversion is explicit, and there are no pointers:
 * each access names the array that it goes to. The only jump is `break`. Nodes never change once they are made, so
 * trees share their parts, and a rewrite that is tried and not chosen leaves nothing to undo.
 */
#ifndef STREAMC_FRONTEND_C_TREE_H
#define STREAMC_FRONTEND_C_TREE_H

#include "ir/support/remark.h"
#include "ir/type.h"

/* The reader refuses more loops inside one another than this. */
enum { C_DEEPEST_NEST = 16 };

typedef struct CExpr CExpr;
typedef struct CStmt CStmt;
typedef struct CFunction CFunction;
typedef struct CVariable CVariable;

typedef LIST(const CExpr *) CExprs;
typedef LIST(const CStmt *) CBlock;
typedef LIST(CVariable *) CVariables;

/* Either a value, which may be a record or a small array, or an array in memory, which becomes a stream. */
struct CVariable {
    const char *name;
    const Type *type; /* of one element, for an array in memory */
    Place place;

    bool is_in_memory;
    CExprs sizes;          /* of each dimension. A parameter's first is null */
    bool is_pointer;       /* it is the caller's memory */
    bool is_written_whole; /* by each kernel that writes it */
    bool is_restrict;      /* no other pointer reaches what it does */

    CVariable *owner;     /* the pointer to the struct that it is a member of, or null; see loops/members.c */
    uint32_t byte_offset; /* in that struct */

    bool is_natural;         /* it counts a loop, and is never negative */
    const CExpr *constant;   /* the value of a constant table, which is declared at file level */
    const CExpr *stands_for; /* the element that it keeps in a register */
    const char *printed;     /* its name in the text that is being printed */
};

/* id, text, precedence. */
#define C_OPERATORS(X)                                                                                                 \
    X(NEGATE, "-", 12)                                                                                                 \
    X(COMPLEMENT, "~", 12)                                                                                             \
    X(NOT, "!", 12)                                                                                                    \
    X(MUL, "*", 11)                                                                                                    \
    X(DIV, "/", 11)                                                                                                    \
    X(REM, "%", 11)                                                                                                    \
    X(ADD, "+", 10)                                                                                                    \
    X(SUB, "-", 10)                                                                                                    \
    X(SHL, "<<", 9)                                                                                                    \
    X(SHR, ">>", 9)                                                                                                    \
    X(LT, "<", 8)                                                                                                      \
    X(LE, "<=", 8)                                                                                                     \
    X(GT, ">", 8)                                                                                                      \
    X(GE, ">=", 8)                                                                                                     \
    X(EQ, "==", 7)                                                                                                     \
    X(NE, "!=", 7)                                                                                                     \
    X(AND, "&", 6)                                                                                                     \
    X(XOR, "^", 5)                                                                                                     \
    X(OR, "|", 4)                                                                                                      \
    X(BOTH, "&&", 3)                                                                                                   \
    X(EITHER, "||", 2)

typedef enum {
#define X(id, text, precedence) C_##id,
    C_OPERATORS(X)
#undef X
} COperator;

typedef enum {
    C_CONSTANT,  /* `bits`, extended by the type's sign */
    C_VARIABLE,  /* `variable`; for an array in memory, the whole stream */
    C_ELEMENT,   /* of `variable`, in memory: an `int` subscript for each dimension, or one that counts through all */
    C_FIELD,     /* field number `bits` of a record */
    C_INDEX,     /* an array that is a value, and an index */
    C_OPERATION, /* `op` on one operand or two */
    C_CONVERT,
    C_CHOICE, /* a ? b : c */
    C_CALL,   /* of `function`, or else of the built-in `name` */
    C_LIST,   /* the parts of a constant table */
    C_SLICE,  /* a stream, from, to */
} CExprKind;

struct CExpr {
    CExprKind kind;
    const Type *type;
    Place place; /* of an element */
    COperator op;
    Bits bits;
    CVariable *variable;
    const char *name;
    const CFunction *function;
    const CExpr *const *operands;
    uint32_t count;
    bool is_speculative; /* an element that the C may never read, so that it may not exist */
};

typedef enum {
    C_DECLARE, /* `variable`, which is zero. An array in memory has `value` elements */
    C_ASSIGN,  /* `target` = `value` */
    C_IF,      /* `value`, `body`, `otherwise` */
    C_WHILE,   /* `value`, `body` */
    C_FOR, /* the `int` `variable` goes from `start` by `step`, and stops short of `end`. Nothing else changes those */
    C_BREAK,

    /* Only while a function is being read. */
    C_CONTINUE,
    C_RETURN,

    /* Only once kernels are made. */
    C_EVALUATE,    /* `value` */
    C_ASSERT,      /* `value`, `message` */
    C_TAKE,        /* `variable` >> `target` */
    C_PUT,         /* `variable` << `value` */
    C_STREAM_LOOP, /* loop (`variable`) `body` */
} CStmtKind;

/* What a pragma says of a loop. */
typedef struct {
    bool is_parallel;
    bool is_only_simd;   /* then a dependence may still run forward in the text */
    TextList reductions; /* the variables whose sums may be reordered */
    TextList privates;
} CPragma;

/* How a loop becomes a kernel. See loops/loops.h. */
typedef struct CKernelPlan CKernelPlan;

struct CStmt {
    CStmtKind kind;
    Place place;
    CVariable *variable;
    const CExpr *target, *value;
    CBlock body, otherwise;
    const char *message;
    uint64_t spared;    /* the parts of a struct that an assignment only stores back. See CAccess */
    bool is_round_trip; /* it loads an element into a variable, or stores that back, and the C may not write it all */

    bool is_usual; /* an `if` whose other arm seldom runs */

    /* Of a loop. */
    const CExpr *start, *end;
    int32_t step;
    bool runs;                   /* it is known to have a round */
    bool stays_rolled;           /* it must not be unrolled */
    const CExpr *fits;           /* that bounds which C has in a wider type are `int`s; or null */
    const CExpr *nonzero_stride; /* one that is known not to be zero; or null */
    CPragma pragma;
    const CKernelPlan *kernel; /* null unless it becomes one */
    Obstacle why;              /* it is not spread over the lanes */
};

typedef enum { C_HELPER, C_KERNEL, C_PROGRAM } CRole;

typedef struct {
    CVariable *variable;
    ParamKind kind;
    bool is_table;
    const char *name; /* if it is not the variable's */
} CParameter;

struct CFunction {
    CRole role;
    const char *name;
    Place place;
    LIST(CParameter) params;
    CVariables members; /* of the structs that its pointers name, if those have been split */
    CVariable *result;  /* or null */
    CBlock body;
    bool has_one_lane;
    const char *comment; /* goes above it */
    Remarks remarks;
};

/* ---- build.c: making nodes. Operations on integer constants are folded. ---- */

#define C_INT type_word(WORD_INT)
#define C_INT64 type_word(WORD_INT64)
#define C_BOOL type_word(WORD_BOOL)

/* An array of expressions, and their count. */
#define C_EXPRS(...) (const CExpr *[]){__VA_ARGS__}, COUNT_OF(((const CExpr *[]){__VA_ARGS__}))

CVariable *c_new_variable(Arena *arena, const char *name, const Type *type, Place place);
CVariable *c_new_stream(Arena *arena, const char *name, const Type *type, Place place);

/* A copy of `model` with these operands. */
const CExpr *c_expr(Arena *arena, CExpr model, const CExpr *const *operands, uint32_t count);
const CExpr *c_integer(Arena *arena, const Type *type, int64_t value);
const CExpr *c_number(Arena *arena, int64_t value);
const CExpr *c_real(Arena *arena, const Type *type, double value);
const CExpr *c_use(Arena *arena, CVariable *variable);
const CExpr *c_unary(Arena *arena, COperator op, const CExpr *a);
const CExpr *c_binary(Arena *arena, COperator op, const CExpr *a, const CExpr *b);
const CExpr *c_convert(Arena *arena, const Type *type, const CExpr *a);
const CExpr *c_choice(Arena *arena, const CExpr *condition, const CExpr *a, const CExpr *b);
const CExpr *c_call(Arena *arena, const Type *type, const char *name, const CExpr *const *operands, uint32_t count);
const CExpr *c_min(Arena *arena, const CExpr *a, const CExpr *b);
const CExpr *c_max(Arena *arena, const CExpr *a, const CExpr *b);
const CExpr *c_element(Arena *arena, CVariable *array, const CExpr *offset, Place place);
const CExpr *c_field(Arena *arena, const CExpr *record, uint32_t field);
const CExpr *c_index(Arena *arena, const CExpr *array, const CExpr *index);
const CExpr *c_slice(Arena *arena, CVariable *stream, const CExpr *from, const CExpr *to); /* `to` may be null */

const CStmt *c_stmt(Arena *arena, CStmt model);
void c_add(Arena *arena, CBlock *block, CStmt model);
void c_add_all(Arena *arena, CBlock *block, CBlock more);
void c_add_assign(Arena *arena, CBlock *block, Place place, const CExpr *target, const CExpr *value);

/* Declares a variable, and gives it `value` unless that is null. */
void c_add_declare(Arena *arena, CBlock *block, Place place, CVariable *variable, const CExpr *value);

/* Declares a new variable with that value, and gives a use of it. */
const CExpr *c_add_temporary(Arena *arena, CBlock *block, Place place, const char *name, const CExpr *value);

/* With a constant condition it adds just the arm. */
void c_add_if(Arena *arena, CBlock *block, Place place, const CExpr *condition, CBlock body, CBlock otherwise);
CBlock c_block_of(Arena *arena, const CStmt *stmt);
const CStmt *c_with_body(Arena *arena, const CStmt *stmt, CBlock body);

/* ---- query.c: looking at trees, and rewriting them. ---- */

bool c_is_integer(const Type *type);
bool c_is_floating(const Type *type);
bool c_is_comparison(COperator op);
COperator c_mirrored(COperator op); /* the same comparison with its operands swapped */
bool c_is_int_constant(const CExpr *expr, int64_t *value);
bool c_is_operation(const CExpr *expr, COperator op);
bool c_is_call(const CExpr *expr, const char *name);
bool c_is_use(const CExpr *expr, const CVariable *variable);
bool c_is_loop(const CStmt *stmt);
bool c_equal(const CExpr *a, const CExpr *b);

/* The variable or the element that a target is a part of. */
const CExpr *c_root(const CExpr *target);

/* These say whether `test` holds of any node, and stop at the first. */
typedef bool CExprTest(const void *context, const CExpr *expr);
typedef bool CStmtTest(const void *context, const CStmt *stmt);
bool c_any_expr(const CExpr *expr, CExprTest *test, const void *context);
bool c_any_stmt(CBlock block, CStmtTest *test, const void *context);

/* Over the expressions of one statement, not those of the blocks in it. */
bool c_any_own_expr(const CStmt *stmt, CExprTest *test, const void *context);
bool c_any_expr_in(CBlock block, CExprTest *test, const void *context);

/* Tests for those. A mention is of a variable, and the last takes a statement. */
CExprTest c_is_not_literal, c_is_helper_call, c_may_wrap, c_is_speculative, c_is_mention;
CStmtTest c_is_same_stmt;

bool c_has_loop(CBlock block);
bool c_mentions(const CExpr *expr, const CVariable *variable);
bool c_block_mentions(CBlock block, const CVariable *variable);
bool c_loads(const CExpr *expr);

/* Whether the block declares it, or counts with it. */
bool c_declares(CBlock block, const CVariable *variable);
bool c_assigns(CBlock block, const CVariable *variable);

/* The variables that the block assigns but does not declare, other than arrays in memory. */
CVariables c_changed_outside(Arena *arena, CBlock block);

/* The block as it works on copies of those variables, which it makes first. */
CBlock c_on_copies(Arena *arena, CBlock block, CVariables variables);

/* Whether the expression has the same value all through the block. */
bool c_is_invariant(const CExpr *expr, CBlock block);

/* Whether the block has such a jump that leaves it. */
bool c_jumps_out(CBlock block, CStmtKind jump);

bool c_listed(CVariables list, const CVariable *variable);

/* Each variable once, in the order of their first mention. */
CVariables c_variables_in(Arena *arena, CBlock block);

/* A block that lives as long as `*stmt` does, for the queries above. */
static inline CBlock c_just(const CStmt *const *stmt) { return (CBlock){(const CStmt **)stmt, 1, 1}; }

/* The statements of a block from `from` up to `to`. */
static inline CBlock c_part(CBlock block, uint32_t from, uint32_t to) {
    return (CBlock){from < to ? block.items + from : NULL, to - from, to - from};
}

/* The node with other operands. It goes through the builders again, since those may fold. */
const CExpr *c_rebuilt(Arena *arena, const CExpr *old, const CExpr **operands);

/* `rule` gives what replaces a node, or null to have its operands rewritten. */
typedef const CExpr *CRule(void *context, const CExpr *expr);
const CExpr *c_rewrite(Arena *arena, const CExpr *expr, CRule *rule, void *context);
const CExpr *c_rewrite_operands(Arena *arena, const CExpr *expr, CRule *rule, void *context);
CStmt c_rewrite_own(Arena *arena, const CStmt *stmt, CRule *rule, void *context);
CBlock c_rewrite_block(Arena *arena, CBlock block, CRule *rule, void *context);

/* Puts `with` wherever an expression equals `old`. */
const CExpr *c_replace(Arena *arena, const CExpr *expr, const CExpr *old, const CExpr *with);
CBlock c_replace_in(Arena *arena, CBlock block, const CExpr *old, const CExpr *with);

#endif
