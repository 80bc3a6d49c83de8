/* A C function's stand-in: a program that works in its caller's memory, behind the function's own prototype.
 *
 * The program is ordinary IR, but its parameters are *views*, which have no length and are never copied:
 *
 * - Each pointer is an input, then an output if it is written, then an `int64` value with its address. The two streams
 *   are both the caller's array, and an index or a bound in them may be negative.
 * - Replacing records of the output changes the caller's memory at once.
 * - A slice is a view too. A call whose output is one writes over it, and fills it exactly.
 * - A `fetch` or a `poke`, in a kernel too, reaches one scalar by the address. In source they are `fetch_at`,
 * `store_at`, `store_in_turn` and `add_in_turn`. No pass moves any read past a later `poke`.
 * - A `range` only counts a kernel's rounds, and its records may be anything.
 *
 * A last result, or an output of one record, is what the function returns.
 */
#ifndef STREAMC_IR_POINTER_ENTRY_H
#define STREAMC_IR_POINTER_ENTRY_H

#include "ir/ir.h"

/* A pointer of the program that the C does not have. It points so far into the struct of the C's parameter `owner`. */
typedef struct {
    uint32_t owner, byte_offset;
} PointerMember;

typedef struct {
    const Function *program;
    const char *name;            /* in C */
    LIST(PointerMember) members; /* the last of its pointers */

    /* The prototype as C, on either side of the name, and the declarations of the structs that it mentions. */
    const char *result, *parameters;
    TextList structs;
} PointerEntry;

typedef LIST(PointerEntry) PointerEntries;

#endif
