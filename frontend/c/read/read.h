/* Reads a C file through libclang, and gives each function that it defines as a tree, or the reason why it cannot. */
#ifndef STREAMC_FRONTEND_C_READ_READ_H
#define STREAMC_FRONTEND_C_READ_READ_H

#include "frontend/c/libraries.h"
#include "frontend/c/tree.h"
#include "ir/pointer_entry.h"

typedef struct {
    const char *name;
    bool is_static;
    const CFunction *function; /* null if it is refused */
    Obstacle refusal;
    PointerEntry prototype; /* with no program */
} CDefinition;

typedef struct {
    LIST(CDefinition) definitions;
    CVariables variables;         /* that it defines for other files to use; they have no type */
    LIST(const Source *) sources; /* the file, and the headers that it includes, but for the system's */
} CFile;

/* `arguments` are a C compiler's. Null, with clang's messages, if the file is not valid C. */
const CFile *c_read_file(Arena *arena, const ClangLibrary *clang, const Source *source, TextList arguments,
                         Diagnostics *diag);

#endif
