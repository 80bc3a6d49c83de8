/* From `.kc` source, or from C, to IR. */
#ifndef STREAMC_FRONTEND_FRONTEND_H
#define STREAMC_FRONTEND_FRONTEND_H

#include "ir/pointer_entry.h"

typedef struct {
    uint32_t lanes;
    const char *const *defines; /* each `NAME=VALUE` */
    uint32_t define_count;

    /* For C. Its defines are macros, and need no value. */
    TextList includes;
    bool char_is_unsigned;

    bool has_addresses; /* the source is made from C, and may use the built-ins of ir/pointer_entry.h */
} FrontendOptions;

/* A file and its imports, parsed and checked. */
typedef struct Checked Checked;

typedef struct {
    Signature signature;
    bool is_program;
    bool is_imported;
} SourceEntry;

/* These give null after an error. */
Checked *frontend_load(Arena *arena, const char *path, FrontendOptions options, Diagnostics *diag);
Checked *frontend_check(Arena *arena, const Source *source, FrontendOptions options, Diagnostics *diag);

/* In bytes, with the imports. */
size_t frontend_largest_source(void);

/* Kernels and programs, and the files that were read, each in order. Null past the last one. */
const SourceEntry *frontend_entry(const Checked *checked, uint32_t index);
const Source *frontend_source(const Checked *checked, uint32_t index);

/* The names of the constants at file level, which a define may replace. */
TextList frontend_constants(const Checked *checked);

/* Unoptimised IR for `entry`, which comes last, and the kernels that it calls; with a null `entry`, for all of them.
 * With `compact`, only the loops that a part or a `peek` depends on are unrolled. */
Module *frontend_lower(Arena *arena, const Checked *checked, const char *entry, bool compact, Diagnostics *diag);

/* The same for one machine. In kernels, a call of the function that is named `customs.items[k]` becomes custom
 * operation k. A name may be null. */
Module *frontend_lower_with_customs(Arena *arena, const Checked *checked, const char *entry, bool compact,
                                    TextList customs, Diagnostics *diag);

/* A function as a kernel of one lane, with its parameters as arguments and one result. Null if the source has no
 * function of that name, or if that could not be a custom operation, and then `obstacle` says why. */
Function *frontend_lower_function(Arena *arena, const Checked *checked, const char *name, Obstacle *obstacle);

/* ---- C ---- */

bool frontend_is_c(const char *path);

/* What a cluster should run for an entry, or with a null one for all. It is `checked`, unless C gets other kernels
 * there. */
const Checked *frontend_for_clusters(const Checked *checked, const char *entry);

/* The name of each function that a C file defines, even if it is refused. Null past the last, and if it is not C. */
const char *frontend_c_function(const Checked *checked, size_t index);

/* The entry that a user means by `name`. In C that is the program of the function, and for a null name that of the last
 * one which is taken. A function that is refused has none, and gets an error. */
const char *frontend_entry_for(const Checked *checked, const char *name, bool *is_refused, Diagnostics *diag);

/* False, with errors, if a C function that is not static is refused. */
bool frontend_is_whole(const Checked *checked, Diagnostics *diag);

/* A C function's program and kernels: as source, or as IR that works in the caller's memory. A null `entry` means every
 * function that is not static. */
const Source *frontend_source_from_c(Arena *arena, const Checked *checked, const char *entry, Diagnostics *diag);
Module *frontend_lower_for_pointers(Arena *arena, const Checked *checked, const char *entry, PointerEntries *entries,
                                    Diagnostics *diag);

#endif
