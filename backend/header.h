/* The C interface of compiled entries: their names in C and C++, and the header that declares them.
 *
 * A word is passed by value. An array or a record is passed by a pointer to const, and a `bool` inside one is a
 * `uint32_t`. A name that C, C++, the C library or the header itself has a use for gets `_` appended until it is free.
 */
#ifndef STREAMC_BACKEND_HEADER_H
#define STREAMC_BACKEND_HEADER_H

#include "ir/pointer_entry.h"

typedef struct {
    const char *name;
    const char *length;   /* of a stream */
    const char *capacity; /* of an output */
} CParam;

/* What an entry that runs in blocks has besides its own function. */
typedef enum { BLOCK_OPEN, BLOCK_PUSH, BLOCK_FINISH, BLOCK_CLOSE } BlockFunction;

enum { BLOCK_FUNCTION_COUNT = BLOCK_CLOSE + 1 };

typedef struct {
    const Function *function;
    const char *name;
    const CParam *params;

    const char *cuda_stream; /* the last parameter, only for a GPU */

    /* Only with blocks. */
    const char *state_type, *state; /* the second is a parameter */
    const char *block_names[BLOCK_FUNCTION_COUNT];
} CEntry;

typedef struct {
    const Type *type;
    const char *name;
    const char *const *fields;
} CRecord;

typedef struct {
    Arena *arena;
    uint32_t lanes;
    LIST(CRecord) records; /* each after those that it holds */
    LIST(CEntry) entries;
    bool has_blocks, is_for_gpu;
    PointerEntries pointer_entries; /* in place of `entries` */
    TextList symbols;               /* the entries, and then the `block_names` of each */
} CInterface;

/* A null `entry` means all, and `prefix` may be null. Warns of an entry that makes way for a function of the C
 * library, and gives null if the prefix cannot start a name. */
const CInterface *header_plan(Arena *arena, const Module *module, const Function *entry, const char *prefix,
                              bool blocks, Diagnostics *diag);
/* The same for entries whose streams are in a GPU's memory. */
const CInterface *header_plan_for_gpu(Arena *arena, const Module *module, const Function *entry, const char *prefix,
                                      Diagnostics *diag);

/* The same for functions that keep the names and prototypes of C's. */
const CInterface *header_plan_for_pointers(Arena *arena, PointerEntries entries, const char *prefix, Diagnostics *diag);

void header_write(const CInterface *interface, FILE *out);
/* `int name(...)`, with no semicolon. */
void header_write_prototype(const CInterface *interface, const CEntry *entry, FILE *out);
void header_write_block_prototype(const CInterface *interface, const CEntry *entry, BlockFunction function, FILE *out);

#endif
