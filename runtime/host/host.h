/* Streams as programs see them: values, in the host's memory.
 *
 * Copies and slices share their bytes, and a stream whose records change takes its own first. This part needs only the
 * C library, so that compiled programs can carry it. A stream and its copies belong to one thread at a time.
 */
#ifndef STREAMC_RUNTIME_HOST_HOST_H
#define STREAMC_RUNTIME_HOST_HOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct HostBuffer HostBuffer;

/* With all but `record_bytes` zero it is empty. Records are laid out as in C, and aligned to 4 bytes if their size is a
 * multiple of that. With no buffer, `bytes` belongs to someone else and is only read. */
typedef struct {
    uint8_t *bytes;
    size_t length; /* in records */
    size_t record_bytes;
    HostBuffer *buffer;
} HostStream;

/* id, message. It takes up to three of `HostFault`'s values. */
#define HOST_FAULTS(X)                                                                                                 \
    X(INDEX, "index %lld is out of range for a stream of %lld records")                                                \
    X(SLICE, "slice [%lld:%lld] is out of range for a stream of %lld records")                                         \
    X(NEGATIVE, "a stream cannot have %lld records")                                                                   \
    X(TOO_LONG, "a stream of %lld records is too long: tables and a program's streams have fewer than 2^31")           \
    X(STRIDE, "stride %lld and run %lld do not satisfy 1 <= run <= stride")                                            \
    X(UNEVEN, "%lld bytes do not divide into records of %lld")                                                         \
    X(UNEQUAL, "there are %lld indices for %lld records")                                                              \
    X(MEMORY, "out of memory for a stream of %lld records")

typedef enum {
#define X(id, message) FAULT_##id,
    HOST_FAULTS(X)
#undef X
} HostFaultKind;

typedef struct {
    HostFaultKind kind;
    long long values[3];
} HostFault;

/* id, what the header says of it. The order gives the numbers of the C interface. */
#define RUN_STATUSES(X)                                                                                                \
    X(OK, "success")                                                                                                   \
    X(FULL, "an output needs more room; its length is the capacity needed")                                            \
    X(RANGE, "an index, bound or length in a program is out of range")                                                 \
    X(ASSERT, "an assert failed")                                                                                      \
    X(MEMORY, "out of memory")                                                                                         \
    X(CPU, "the code was built for a newer CPU")                                                                       \
    X(OVERLAP, "an output's records would overwrite another output, a length or a result")

/* Those that only a GPU's entries give. */
#define GPU_STATUSES(X)                                                                                                \
    X(NO_GPU, "there is no CUDA driver or no GPU, or one of them is too old")                                          \
    X(CUDA, "a call of the CUDA driver failed")

typedef enum {
#define X(id, text) RUN_##id,
    RUN_STATUSES(X) GPU_STATUSES(X)
#undef X
        RUN_FILE, /* a file that a stream was piped through failed; never from the C interface */
} RunStatus;

static inline RunStatus host_fault_status(const HostFault *fault) {
    return fault->kind == FAULT_MEMORY ? RUN_MEMORY : RUN_RANGE;
}

/* Goes before the message of an `assert`. */
#define ASSERT_FAILED "assertion failed: "

enum { HOST_FAULT_TEXT_SIZE = 160 };

void host_fault_text(const HostFault *fault, char text[HOST_FAULT_TEXT_SIZE]);

/* Each of these gives `d` a new value, and `s` may be `d`. One that returns false has filled in `fault`. */
void host_drop(HostStream *d);
void host_drop_all(HostStream *streams, size_t count);
void host_copy(HostStream *d, const HostStream *s);
bool host_fill(HostStream *d, int32_t n, const void *record, HostFault *fault);
bool host_range(HostStream *d, int32_t n, HostFault *fault);
bool host_slice(HostStream *d, const HostStream *s, int32_t from, int32_t to, HostFault *fault);
bool host_strided(HostStream *d, const HostStream *s, int32_t stride, int32_t run, HostFault *fault);
bool host_project(HostStream *d, const HostStream *s, uint32_t first_byte, HostFault *fault);
bool host_recast(HostStream *d, const HostStream *s, HostFault *fault);
bool host_gather(HostStream *d, const HostStream *s, const HostStream *indices, HostFault *fault);

/* These change `d`, which may also be one of their other streams. */
bool host_append(HostStream *d, const HostStream *s, HostFault *fault);
bool host_push(HostStream *d, const void *record, HostFault *fault);
bool host_set(HostStream *d, int32_t index, const void *record, HostFault *fault);
bool host_scatter(HostStream *d, const HostStream *indices, const HostStream *e, HostFault *fault);
bool host_scatter_strided(HostStream *d, const HostStream *e, int32_t start, int32_t stride, int32_t run,
                          HostFault *fault);

/* `fields` describes a record as runs, each a letter and its length in bytes: `b`, `h`, `i` and `q` for integers of 8
 * to 64 bits; `e`, `f` and `d` for floats of 16 to 64 bits; `x` for padding. So an int and three floats are "i4f12". */
bool host_scatter_add(HostStream *d, const HostStream *indices, const HostStream *e, const char *fields,
                      HostFault *fault);

/* Zeroes the padding that `fields` names, and any after its last run. The other operations move whole records, so a
 * program does this to the inputs that they use, and after `host_recast`. */
bool host_clear_padding(HostStream *d, const char *fields, HostFault *fault);

bool host_get(const HostStream *s, int32_t index, void *record, HostFault *fault);

/* Makes `d` the only user of its bytes, so that they can be changed. */
bool host_own(HostStream *d, HostFault *fault);

/* For kernels: keeps room for at least `more` records after the last of `d`. The caller writes some, or none, and gives
 * their number to `host_grow`; in a program, it then calls `host_check_length`. */
bool host_reserve(HostStream *d, size_t more, HostFault *fault);
void host_grow(HostStream *d, size_t records);
/* The records that fit after the last, just after `host_reserve`. */
size_t host_room(const HostStream *d);
bool host_check_length(size_t length, HostFault *fault);

/* Empties `s` and hands over its bytes, for the caller to `free`. */
bool host_release(HostStream *s, void **bytes, HostFault *fault);

/* Some of a caller's memory. */
typedef struct {
    const void *start;
    size_t bytes;
} HostExtent;

static inline bool host_extents_overlap(HostExtent a, HostExtent b) {
    uintptr_t distance = (uintptr_t)b.start - (uintptr_t)a.start;
    return (distance < a.bytes || -distance < b.bytes) && a.bytes && b.bytes;
}

/* A stream, and the caller's buffer for it. A null buffer has no room. */
typedef struct {
    HostStream *stream;
    void *records;
    size_t capacity;
} HostOutput;

/* Copies what fits of each stream, and gives RUN_OK or RUN_FULL. `numbers` are the places for the caller's lengths and
 * results. Records that would overlap those, or each other, give RUN_OVERLAP. After a failure nothing is written. */
RunStatus host_deliver(const HostOutput *outputs, size_t count, const HostExtent *numbers, size_t number_count);

#endif
