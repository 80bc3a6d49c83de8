/* Notes which bytes of its arrays a C function touches. The function is compiled with `-fsanitize=thread`, which puts a
 * call before each access, and is linked with this in place of that sanitizer's library. calls.py lays the arrays out,
 * one to a slot. */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { SLOTS = 8, SLOT_BITS = 26, MOST_ACCESSES = 2000000 };

struct Trace {
    uintptr_t base, accesses;
    uintptr_t low[SLOTS], high[SLOTS];
    bool is_written[SLOTS];
} trace;

static void note(const void *address, size_t bytes, bool writes) {
    uintptr_t at = (uintptr_t)address;
    uintptr_t slot = (at - trace.base) >> SLOT_BITS;
    if (++trace.accesses > MOST_ACCESSES) abort();
    if (slot >= SLOTS || !bytes) return;

    trace.is_written[slot] |= writes;
    if (!trace.high[slot] || at < trace.low[slot]) trace.low[slot] = at;
    if (at + bytes > trace.high[slot]) trace.high[slot] = at + bytes;
}

/* The sanitizer fixes these names, which C reserves. */
#define HOOK(result, name, ...)                                                                                        \
    result hook_##name(__VA_ARGS__) __asm__("__tsan_" #name);                                                          \
    result hook_##name(__VA_ARGS__)

#define ACCESS(name, bytes, writes)                                                                                    \
    HOOK(void, name##bytes, const void *address) { note(address, bytes, writes); }                                     \
    HOOK(void, unaligned_##name##bytes, const void *address) { note(address, bytes, writes); }

ACCESS(read, 1, false)
ACCESS(read, 2, false)
ACCESS(read, 4, false)
ACCESS(read, 8, false)
ACCESS(write, 1, true)
ACCESS(write, 2, true)
ACCESS(write, 4, true)
ACCESS(write, 8, true)

HOOK(void, init, void) {}
HOOK(void, func_entry, const void *caller) { (void)caller; }
HOOK(void, func_exit, void) {}

HOOK(void *, memset, void *to, int byte, size_t bytes) {
    note(to, bytes, true);
    return memset(to, byte, bytes);
}

HOOK(void *, memmove, void *to, const void *from, size_t bytes) {
    note(from, bytes, false);
    note(to, bytes, true);
    return memmove(to, from, bytes);
}

/* Assigning a struct to itself comes here too, and is allowed. */
HOOK(void *, memcpy, char *to, const char *from, size_t bytes) {
    if (to != from && to < from + bytes && from < to + bytes) abort();
    return hook_memmove(to, from, bytes);
}
