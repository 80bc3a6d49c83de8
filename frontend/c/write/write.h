/* Makes a program and its kernels of a planned function. */
#ifndef STREAMC_FRONTEND_C_WRITE_WRITE_H
#define STREAMC_FRONTEND_C_WRITE_WRITE_H

#include "frontend/c/loops/loops.h"
#include "frontend/c/print.h"

typedef enum {
    C_FOR_READING,  /* the plain program */
    C_FOR_RUNNING,  /* the same, after a check that its tables are long enough */
    C_FOR_CLUSTERS, /* that again, with filters in tiles */
    C_FOR_POINTERS  /* for the caller's own memory; see ir/pointer_entry.h */
} CForm;

/* Adds the kernels, and then the program. `slow` says why a parallel loop must be scalar code in a program for
 * pointers. */
void c_write_program(CProver *prover, const CFunction *source, const CAnalysis *analysis, CForm form,
                     CFunctions *functions, Obstacle *slow);

/* ---- Between the files of this folder ---- */

/* The elements of a pointer's array that a call touches lie from `first` up to `end`. */
typedef struct {
    CVariable *array, *first, *end;
    bool is_table; /* a kernel may load any element between the two, so they must be exact */
    bool is_loose; /* it may take in more than is touched */
    CVariable *address;
} CExtent;

/* What a variable held when it had just been loaded. */
typedef struct {
    const CVariable *variable;
    const CExpr *value;
} COldValue;

typedef struct {
    CProver *prover;
    Arena *arena;
    const CFunction *source;
    CForm form;
    CFunctions *functions;
    CBlock planned;
    uint32_t host_loops;   /* around the code that is being written */
    LIST(CExtent) extents; /* one for each pointer */
    LIST(const Type *) groups;
    LIST(COldValue) old_values;
    Obstacle stores_back; /* a kernel would store values that the C does not write */
    Remarks remarks;
} CProgramWriter;

/* program.c. Null for a local array. */
CExtent *c_extent_of(CProgramWriter *writer, const CVariable *array);

/* Also program.c: the host's code for a block, with calls in place of its kernels. */
CBlock c_on_host(CProgramWriter *writer, CBlock block);

/* checks.c. The first makes a variable that is named after an array. The last gives the whole body. */
CVariable *c_variable_beside(CProgramWriter *writer, const CVariable *array, const char *suffix, const Type *type);
void c_check_lengths(CProgramWriter *writer, CBlock *out, CBlock body);
CBlock c_for_pointers(CProgramWriter *writer, CAnalysis whole, Obstacle *slow);

/* coincide.c: whether the planned code is still right where two pointers are equal. */
bool c_may_coincide(CProgramWriter *writer, CAnalysis code, CVariable *a, CVariable *b);

/* addresses.c. The first says whether the others apply to an element, or to a part of one. */
bool c_has_address(CProgramWriter *writer, const CExpr *part);
const CExpr *c_fetch(CProgramWriter *writer, const CExpr *scalar);
/* It follows any statement, and adds code only after the load of a round trip. */
void c_note_old_value(CProgramWriter *writer, CBlock *out, const CStmt *stmt);
/* Puts `value` in the assignment's target. */
void c_add_store(CProgramWriter *writer, CBlock *out, const CStmt *stmt, const char *built_in, const CExpr *value);

/* kernel.c: adds the kernel of a loop to the functions, and its call to `out`. */
void c_write_call(CProgramWriter *writer, CBlock *out, const CStmt *loop);

/* rows.c: the same for a loop on the host, if it and the kernel inside it can be one. Otherwise it adds nothing. */
bool c_write_rows(CProgramWriter *writer, CBlock *out, const CStmt *rows);

/* tiles.c: the same for a kernel that is a filter with any number of taps. The first is a test for `c_any_stmt`, and
 * takes an arena. */
CStmtTest c_has_taps;
bool c_write_tiles(CProgramWriter *writer, CBlock *out, const CStmt *loop);

/* extents.c: adds code that finds an extent, as `int64`s. False if it cannot, and then `why` says so. Without
 * `may_load` the code reads no array, and what it finds may be too little. */
bool c_find_extent(CProver *prover, CBlock body, CExtent *extent, bool may_load, CBlock *out, Obstacle *why);

/* extent_loops.c. The first takes a `for` that carries no value, and adds nothing if it gives false. */
bool c_search_from_ends(Arena *arena, CBlock *out, const CStmt *loop);
CBlock c_extent_kernels(CProver *prover, CBlock code);

#endif
