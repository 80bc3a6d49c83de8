/* What the files of the reader share.
 *
 * Reading an expression gives a tree with no side effects, and adds those to the current block as statements. What
 * the subset lacks ends the reading of that function at once, through `c_refuse`.
 */
#ifndef STREAMC_FRONTEND_C_READ_READER_H
#define STREAMC_FRONTEND_C_READ_READER_H

#include <setjmp.h>

#include "frontend/c/read/read.h"

typedef LIST(CXCursor) Cursors;

/* Where a pointer points. Which array that is must be known without running the function. */
typedef struct {
    CVariable *array;  /* in memory; or null */
    uint32_t depth;    /* the dimension of `array` that it steps along */
    CExprs subscripts; /* one for each dimension down to `depth`; or only one, which counts elements */

    const CExpr *value; /* in place of `array`: an array that is a value, with one subscript; or any other, with none */
    bool may_leave_row; /* of such a value, as a pointer variable may */
} CPointer;

/* What a declared name stands for. */
typedef struct {
    CXCursor declaration;
    CVariable *variable; /* for a pointer, its subscript */
    bool is_pointer, has_target;
    CPointer target;
} CBinding;

typedef struct {
    CXFile file;
    const Source *source;
} CSourceFile;

typedef struct {
    CXCursor declaration;
    const Type *type;
} CKnownRecord;

typedef struct {
    CXCursor definition;
    const CFunction *function;
} CKnownHelper;

typedef struct {
    Arena *arena;
    const ClangLibrary *clang;
    CXTranslationUnit unit;
    LIST(CSourceFile) files;
    LIST(CKnownRecord) records;
    LIST(CKnownHelper) helpers;
    LIST(CBinding *) constants;

    /* Of the function that is being read. */
    jmp_buf refused;
    Obstacle refusal;
    Cursors callers;
    uint32_t synchronized_calls; /* so far */
    uint32_t nodes, depth, jumps;

    /* Of the body that is being read, which may be a callee's. */
    struct CScope {
        LIST(CBinding *) bindings;
        CVariable *result;
        bool in_helper;
        uint32_t loop_depth;
    } scope;
    bool reads_constant; /* whose initialiser has no effects, and is in no block */
    CBlock *block;       /* gets the statements */
    CBlock later;        /* the `++`s that wait for the next sequence point */
} CReader;

/* ---- cursors.c ---- */

_Noreturn void c_refuse(CReader *r, CXCursor at, const char *format, ...) PRINTF_LIKE(3, 4);

/* Each construct is read between these two, which refuse a function that is too large or too deep. */
void c_enter(CReader *r, CXCursor cursor);
void c_leave(CReader *r);

const char *c_string(CReader *r, CXString string);
const char *c_spelling(CReader *r, CXCursor cursor);
Cursors c_children(CReader *r, CXCursor cursor);
Cursors c_fields(CReader *r, CXType record);
CXCursor c_last_child(CReader *r, CXCursor cursor);
const Source *c_source_of(CReader *r, CXFile file);
Place c_place_at(CReader *r, CXSourceLocation location);
Place c_place(CReader *r, CXCursor cursor);

/* ---- types.c ---- */

CXType c_type_at(CReader *r, CXCursor cursor);
bool c_is_array_type(CXType type);

/* Whether it is a pointer, or an array, which decays to one. */
bool c_points(CXType type);
CXType c_pointee(CReader *r, CXType type);
const Type *c_type(CReader *r, CXCursor at, CXType type);

/* As C converts: to `_Bool`, by comparing with zero. */
const CExpr *c_cast(CReader *r, CXCursor at, CXType type, const CExpr *value);
const CExpr *c_promoted(CReader *r, const CExpr *value);

/* ---- declarations.c ---- */

CBinding *c_bind(CReader *r, CXCursor declaration);
CBinding *c_binding_of(CReader *r, CXCursor use);
void c_read_declaration(CReader *r, CXCursor declaration);

/* The array in memory that a parameter points to, or that a local declaration makes. */
CVariable *c_array_of(CReader *r, CXCursor declaration);
const CExpr *c_read_initializer(CReader *r, CXCursor initializer, CXType type);

/* ---- pointers.c ---- */

CPointer c_read_pointer(CReader *r, CXCursor expr);
CPointer c_pointer_to_array(CReader *r, CVariable *array);
CPointer c_pointer_plus(CReader *r, CXCursor at, CPointer pointer, const CExpr *distance);

/* The same address, as a pointer to the array's elements. */
CPointer c_pointer_flat(CReader *r, CPointer pointer);
const CExpr *c_pointed_to(CReader *r, CXCursor at, CPointer pointer);
const CExpr *c_pointer_operation(CReader *r, CXCursor expr, COperator op, CXCursor left, CXCursor right);

/* Declares a pointer variable, with `value` unless that is null. */
void c_declare_pointer(CReader *r, CXCursor declaration, const CPointer *value);

/* An expression that can be assigned to. */
const CExpr *c_read_place(CReader *r, CXCursor expr);

/* ---- expressions.c ---- */

const CExpr *c_read_value(CReader *r, CXCursor expr);
const CExpr *c_read_condition(CReader *r, CXCursor expr);

/* For its side effects alone, up to and with the sequence point at its end. */
void c_read_effects(CReader *r, CXCursor expr);

/* A value as it is before the `++`s that wait, which are then done. */
const CExpr *c_settle(CReader *r, CXCursor at, const CExpr *value);
void c_sequence_point(CReader *r);

/* Without its parentheses and implicit conversions. */
CXCursor c_bare(CReader *r, CXCursor expr);

/* ---- calls.c and math.c ---- */

/* Null for a function with no result. */
const CExpr *c_read_call(CReader *r, CXCursor call);

/* Null if the name is not one of `math.h`'s, or of the built-ins that the language has too. */
const CExpr *c_read_math(CReader *r, CXCursor call, const char *name);
const CFunction *c_read_function(CReader *r, CXCursor definition, CRole role);

/* ---- prototypes.c ---- */

PointerEntry c_read_prototype(CReader *r, CXCursor definition);

/* ---- statements.c, pragmas.c and jumps.c ---- */

CBlock c_read_block(CReader *r, CXCursor stmt);
CPragma c_read_pragma(CReader *r, CXCursor loop);

/* Whether its text has a section that OpenMP runs in one thread at a time, so that rounds do depend on each other. */
bool c_synchronizes(CReader *r, CXCursor code);

/* Rewrites the block so that what went to its end by such a jump gets there through `if`s. */
CBlock c_without_jumps(Arena *arena, CBlock block, CStmtKind jump, Place place);

#endif
