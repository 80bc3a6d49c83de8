/* Decides what becomes of each loop: a kernel across the lanes, a kernel of one lane, or a loop on the host.
 *
 * A kernel cannot read what it writes. It reads its arrays as they were before the call, and what it writes is put in
 * place after it. So a loop can be a kernel if no value passes through memory within it, and it can be spread over
 * the lanes if none passes through a variable either.
 */
#ifndef STREAMC_FRONTEND_C_LOOPS_LOOPS_H
#define STREAMC_FRONTEND_C_LOOPS_LOOPS_H

#include "frontend/c/libraries.h"
#include "frontend/c/loops/polynomial.h"

/* ---- counted.c ---- */

#define C_TOO_MANY_ROUNDS "a loop over an array has 2^31 rounds or more"

/* Makes a `for` of each `while` that counts. */
CBlock c_count_loops(Arena *arena, CBlock block);

/* Of a `for`: whether it has a round; how many, if it has; and its counter in the last. */
const CExpr *c_has_rounds(Arena *arena, const CStmt *loop);
const CExpr *c_rounds(Arena *arena, const CStmt *loop);
const CExpr *c_last_value(Arena *arena, const CStmt *loop);

/* What the block leaves in the variable, if that is an expression that still has the value. Otherwise null. */
const CExpr *c_known_value(Arena *arena, CBlock block, const CVariable *variable);

/* If the statement is `v += e` or `v -= e` on an integer of 32 bits or more, what it adds. Otherwise null. */
const CExpr *c_increment(Arena *arena, const CStmt *stmt);

/* ---- simplify.c and liveness.c ---- */

/* Writes subscripts in terms of loop counters, declares each variable in the innermost loop that can hold it, and drops
 * dead code. The variables that the block does not declare are live after it. */
CBlock c_simplify(Arena *arena, CBlock block);
CBlock c_without_dead_code(Arena *arena, CBlock block);
CBlock c_privatize(Arena *arena, CBlock block);

/* Whether the first thing that the block does with the variable is to give all of it a new value. */
bool c_sets_afresh(CBlock block, const CVariable *variable);

/* ---- members.c ---- */

/* Splits each struct of at least that size that can be. Gives the same function if there is none. */
const CFunction *c_split_structs(Arena *arena, const CFunction *function, uint32_t least_bytes);

/* ---- accesses.c ---- */

/* A loop, and those around it. */
typedef struct CNest {
    const CStmt *loop;
    const struct CNest *outer;
    uint32_t depth; /* 1 for the outermost */
} CNest;

static inline uint32_t c_depth(const CNest *nest) { return nest ? nest->depth : 0; }

const CNest *c_nest_in(Arena *arena, const CNest *outer, const CStmt *loop);

/* Writing part of a record is two accesses: a read of it and a write. */
typedef struct {
    const CExpr *element;
    const CStmt *stmt;
    bool is_write;
    uint64_t spared; /* a bit for each 64th of a struct that it does not read, or does not change */
    const CNest *nest;
    CExprs guards;     /* that hold when it happens; those of its own statement come last */
    uint32_t own_from; /* the first of those */
    uint32_t order;    /* in the text */
    uint32_t top;      /* the statement of the region that it is in */
} CAccess;

typedef LIST(CAccess) CAccesses;

/* A piece of code, with the loops around it. */
typedef struct {
    CBlock block;
    const CNest *around;
    CAccesses accesses;
} CRegion;

CRegion c_region(Arena *arena, CBlock block, const CNest *around);

/* The parts of a struct in memory that lie outside a field of it. An array in it counts as one field. */
uint64_t c_spared_by(const CExpr *part);

/* Whether they are to different fields, so that neither sees the other even in one struct. */
bool c_fields_differ(const CAccess *a, const CAccess *b);

#define FOR_EACH_ACCESS(access, region)                                                                                \
    for (const CAccess *access = (region).accesses.items;                                                              \
         access && access < (region).accesses.items + (region).accesses.count; access++)

/* Whether every run of the block reads or writes the element, whose subscripts it does not change. */
bool c_always_touches(Arena *arena, CBlock block, const CExpr *element);

/* ---- dependence.c ---- */

typedef struct {
    Arena *arena;
    const IslLibrary *isl;
    isl_ctx *context;
    uint64_t steps; /* spent on this function */
} CProver;

/* Of the second access's round, against the first's. */
typedef enum { C_ANY_ROUND, C_SAME_ROUND, C_LATER_ROUND, C_EARLIER_ROUND } CDirection;

/* False only if it is proved that the two never touch one element. `directions` are for the first `count` loops of
 * the region that hold both. */
bool c_may_meet(CProver *prover, const CRegion *region, const CAccess *a, const CAccess *b,
                const CDirection *directions, uint32_t count);

/* Whether `b` may touch an element after `a` has: at any time; in a later round of any loop that holds both; or of the
 * region's outermost loop. */
bool c_may_follow(CProver *prover, const CRegion *region, const CAccess *a, const CAccess *b);
bool c_may_follow_in_later_round(CProver *prover, const CRegion *region, const CAccess *a, const CAccess *b);
bool c_may_follow_later(CProver *prover, const CRegion *region, const CAccess *a, const CAccess *b);

/* ---- registers.c ---- */

/* Keeps in variables the elements that a loop writes and reads again. It gives the loop, with what must come before
 * and after it. `before` is the code that has run. */
CBlock c_keep_in_registers(CProver *prover, const CStmt *loop, const CNest *around, CBlock before);

/* ---- reorder.c: each gives code that does what the loop does, or an empty block. ---- */

/* The groups of statements that can have loops of their own, in an order that keeps every dependence. */
typedef struct {
    const CStmt *loop;
    CBlock statements;
    LIST(uint64_t) groups; /* a bit for each statement */
} CDistribution;

CDistribution c_distribute(CProver *prover, const CStmt *loop, const CNest *around);
const CStmt *c_loop_of_group(Arena *arena, const CDistribution *distribution, uint64_t group);

/* With the loop that is `depth` levels inside it moved to the outside. */
CBlock c_interchange(CProver *prover, const CStmt *loop, const CNest *around, uint32_t depth);

/* As two loops, cut after the one round that writes an element which all rounds read. */
CBlock c_split_at_write(CProver *prover, const CStmt *loop, const CNest *around);

/* ---- wrap_around.c: likewise. ---- */

/* Of a loop that runs: with its first rounds peeled off, and the rest working out afresh what the round before would
 * have handed on. */
CBlock c_peel_wrap_around(CProver *prover, const CStmt *loop, const CNest *around);

/* ---- copies.c: likewise. ---- */

/* With an array in place of each variable that a round of the loop hands to its inner loops. */
CBlock c_expand_scalars(Arena *arena, const CStmt *loop);

/* With a transposed copy of each matrix that every round reads along its rows. */
CBlock c_transpose_reads(Arena *arena, const CStmt *loop);

/* ---- kernels.c ---- */

typedef enum {
    C_CARRIED,  /* each round needs the one before */
    C_REDUCED,  /* by `op` */
    C_EXTREME,  /* by `name`: min or max */
    C_FLAGGED,  /* some rounds may set it to `constant` */
    C_LATEST,   /* no round reads what an earlier one left in it */
    C_RECORD,   /* it is `best` in `if (x op best) { best = x; at = i; }`, or with a `name` in `best = max(x, best)` */
    C_WITNESS,  /* it is `at` there, and `record` is `best` */
    C_APPENDING /* it counts the records of a conditional stream */
} CScalarRole;

/* A variable that a loop changes, and that is not private to a round. */
typedef struct {
    CVariable *variable;
    CScalarRole role;
    COperator op;
    const char *name;
    const CExpr *constant;
    const CVariable *record;
    bool lacks_pragma; /* it is carried only because floats may not be reordered */
    Place place;
} CScalar;

typedef enum {
    C_STRIDED,  /* each round writes one element, `stride` after the last */
    C_APPENDED, /* at `counter` plus something that does not change */
    C_SCATTERED,
    C_SCATTER_ADDED, /* `a[e] += x`, where the loop has no other use for `a` */
} CStoreKind;

typedef struct {
    const CStmt *stmt;
    CStoreKind kind;
    int32_t stride;
    bool is_in_place;   /* no round would miss a value if it were written at once */
    bool may_be_direct; /* nor if each lane wrote it as it got there */
    bool takes_turns;   /* for that, no round may get ahead of an earlier one */
    CVariable *counter;
    const CExpr *start;  /* of what is appended, before the loop */
    const CExpr *addend; /* of a scatter-add */
} CStore;

struct CKernelPlan {
    bool is_parallel;
    LIST(CScalar) scalars;
    LIST(CStore) stores;
    const CExpr *pitch, *row_length; /* if not null, only so many rounds of every `pitch` count; see write/rows.c */
};

/* Each write is compared with every other access, so there is a limit to both. No reason if the loop is within it. */
Obstacle c_too_large(Arena *arena, const CStmt *loop);

/* The loop with its `kernel`. If it cannot be one, it has only `why`. */
const CStmt *c_plan_kernel(CProver *prover, const CStmt *loop, const CNest *around, CBlock before);

/* By how many elements an access moves in each round of a `for`; null if that varies, or other variables of the loop
 * move it. */
const CExpr *c_stride(Arena *arena, const CStmt *loop, const CExpr *element);

/* ---- scalars.c ---- */

void c_classify_scalars(Arena *arena, const CStmt *loop, CKernelPlan *plan);

/* ---- contests.c ---- */

/* Gives a record or a witness its role, if the carried variable is one. */
void c_find_contest(Arena *arena, const CStmt *loop, CScalar *scalar);

/* The loop with a variable for `x[at]`, if it has `if (x[i] < x[at]) at = i`. Otherwise an empty block. */
CBlock c_with_record_kept(Arena *arena, const CStmt *loop);

/* `best = max(x, best)` as `if (x > best) best = x`, which is the same for a NaN too; null for any other statement. */
const CStmt *c_as_contest(Arena *arena, const CStmt *stmt);

/* ---- edges.c ---- */

/* Planned code in which a kernel's first and last rounds have calls of their own, where that spares the rest their
 * tests. */
CBlock c_cut_edges(CProver *prover, CBlock planned, const CNest *around);

/* ---- costs.c and plan.c ---- */

/* A rough time, which serves only to compare the ways to run a nest. */
double c_cost(Arena *arena, CBlock planned);

/* The function's simplified body, with its loops rearranged and their kernels chosen. */
CBlock c_plan(CProver *prover, CBlock body);

typedef struct {
    CBlock simplified, planned;
} CAnalysis;

/* All of the above, for code as the reader gives it. */
CAnalysis c_analyze(CProver *prover, CBlock code);

#endif
