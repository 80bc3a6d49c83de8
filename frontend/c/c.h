/* From C to the stream language. docs/c.md is the manual.
 *
 *     read/    libclang's syntax tree becomes a far simpler one (tree.h), with no pointers
 *     loops/   subscripts become polynomials, and each loop a kernel or a loop on the host
 *     write/   the kernels and the program around them are made, still as such trees
 *     print.c  those become source, which the rest of the frontend checks and lowers as it does any other
 */
#ifndef STREAMC_FRONTEND_C_C_H
#define STREAMC_FRONTEND_C_C_H

#include "frontend/frontend.h"

/* A file whose functions have been read and planned. */
typedef struct CTranslation CTranslation;

/* These give null after an error. */
CTranslation *c_translate(Arena *arena, const Source *source, FrontendOptions options, Diagnostics *diag);

/* Refuses each function whose source by itself has a fault, such as passing one of the language's limits. */
typedef Obstacle CSourceCheck(void *context, const Source *source);
void c_refuse_failing(Arena *arena, CTranslation *translation, CSourceCheck *check, void *context);

/* The same functions as a cluster should run them. Null if that makes no difference. */
CTranslation *c_for_clusters(Arena *arena, const CTranslation *translation);

/* The source of all functions that are not refused, as the engines run it. */
const Source *c_source(const CTranslation *translation);

/* The C file, and then its headers. Null past the last. */
const Source *c_file(const CTranslation *translation, uint32_t index);

/* Adds to a kernel or program of that source what became of its loops. */
void c_add_remarks(Arena *arena, const CTranslation *translation, Function *function);

/* As `frontend_c_function`. */
const char *c_function_name(const CTranslation *translation, size_t index);

/* As `frontend_entry_for`. */
const char *c_entry_for(const CTranslation *translation, const char *name, bool *is_refused, Diagnostics *diag);

/* False, with the reasons, if a function that is not static is refused. */
bool c_is_whole(const CTranslation *translation, Diagnostics *diag);

/* The source of one program, or with a null `entry` of all that are not static, in a form for people. */
const Source *c_plain_source(Arena *arena, const CTranslation *translation, const char *entry, Diagnostics *diag);

/* The same for the caller's memory. The entries lack their programs, which are called `names` in the source. */
const Source *c_pointer_source(Arena *arena, const CTranslation *translation, const char *entry,
                               PointerEntries *entries, TextList *names, Diagnostics *diag);

#endif
