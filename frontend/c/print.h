/* Trees as the text of the stream language. */
#ifndef STREAMC_FRONTEND_C_PRINT_H
#define STREAMC_FRONTEND_C_PRINT_H

#include "frontend/c/tree.h"

typedef LIST(const CFunction *) CFunctions;

/* Kernels and programs, each after those that it calls. The text also has the records, constants and helpers that they
 * use. Its `origins` are the places in the C. `names` gets what each function is called there. */
const Source *c_print(Arena *arena, const char *path, const char *heading, CFunctions functions, TextList *names);

/* An expression for a message, with the C's names and subscripts. */
const char *c_describe(Arena *arena, const CExpr *expr);

/* For a function of `math.h` that the language lacks, its source. Otherwise null. */
const char *c_math_source(Arena *arena, const char *name);

#endif
