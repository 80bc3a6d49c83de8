/* What print.c, which writes statements and declarations, needs of print_expr.c. */
#ifndef STREAMC_FRONTEND_C_PRINTER_H
#define STREAMC_FRONTEND_C_PRINTER_H

#include "frontend/c/print.h"

/* A record or a helper, and its name in the text. */
typedef struct {
    const void *thing;
    const char *name;
} CNamed;

typedef struct {
    Arena *arena;
    bool describes; /* the text is for a message */
    LIST(CNamed) named;
    TextList visible; /* the names that a declaration must not hide */

    FILE *out;
    LIST(Place) origins;
    uint32_t indent;
    TextList programs;
} CPrinter;

const char *c_expr_text(const CPrinter *p, const CExpr *expr);

/* For a value that goes to a variable or a stream of its own type, which does the last conversion itself. */
const char *c_value_text(const CPrinter *p, const CExpr *value);
const CExpr *c_without_narrowing(const CExpr *value);
const char *c_operator_text(COperator op);

/* `float taps[4]`, or just the type if `name` is empty. */
const char *c_declarator(const CPrinter *p, const Type *type, const char *name);

/* Null if it has not been printed. */
const char *c_name_of(const CPrinter *p, const void *thing);

/* With `_` after it, if the language has a use for it. */
const char *c_unreserved(Arena *arena, const char *name);

#endif
