/* A kernel while it is being made, with the host's code around its call. */
#ifndef STREAMC_FRONTEND_C_WRITE_CALL_H
#define STREAMC_FRONTEND_C_WRITE_CALL_H

#include "frontend/c/write/write.h"

/* The most neighbouring elements that a round reads or writes as one record. */
enum { LARGEST_GROUP = 16 };

/* What a kernel has in place of a read of memory. */
typedef struct {
    const CExpr *element, *value;
    bool is_taken; /* from an input, in step with the rounds */
} CRead;

/* The round in which a lane last assigned a variable, or -1; and at the end, the lane whose value counts. */
typedef struct {
    const CScalar *scalar;
    const CExpr *round, *lane;
} CWinner;

typedef struct {
    CProgramWriter *writer;
    Arena *arena;
    const CStmt *loop;
    CRegion region;
    Place place;

    CFunction *kernel;
    CExprs arguments;
    LIST(CRead) reads;
    LIST(CWinner) winners;
    const CExpr *round; /* its number, if there are winners */
    CVariable *driver;  /* an input with one record for each round; or null */
    bool copies;        /* some of its streams are not the arrays themselves */

    CBlock opening, closing;        /* of the kernel, around its loop */
    CBlock round_start, round_end;  /* around the loop's own body */
    CBlock before_call, after_call; /* on the host */
} CCall;

/* bundles.c: the kernel's loop, with streams joined into records if it has more than machines allow. */
const CStmt *c_with_few_streams(CCall *call, const CStmt *rounds);

/* kernel.c */
void c_add_parameter(CCall *call, CVariable *variable, ParamKind kind, const CExpr *argument);

/* An expression of the loop, as it is in the first round. */
const CExpr *c_at_start(const CCall *call, const CExpr *expr);

/* A record of so many elements in a row. */
const Type *c_group_type(CProgramWriter *writer, const Type *element, uint32_t count);

/* inputs.c: chooses streams, windows and tables, and gives the block with those in place of its reads. */
CBlock c_with_inputs(CCall *call, CBlock body);
void c_choose_inputs(CCall *call);

/* outputs.c: gives the loop's body with writes of streams in place of its stores. */
CBlock c_with_outputs(CCall *call);
/* An output that is named after `array`. It is a view of `start`, unless that is null. */
CVariable *c_add_output(CCall *call, const CVariable *array, const char *suffix, const Type *type, const CExpr *start);

/* results.c. The second gives the body with what the first needs each round to note. */
void c_add_results(CCall *call);
CBlock c_noting_rounds(CCall *call, CBlock body);

#endif
