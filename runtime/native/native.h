/* What compiled kernels and programs call while they run.
 *
 * Code sees a stream through a port: a span of bytes to read, or of room to write. It works inside the span, and comes
 * here when that is used up. Behind a port may be memory, a caller's buffer, a file, or a queue, so one copy of
 * a kernel's code serves them all.
 *
 * This part and runtime/host need only the C library. They are linked into streamc for code that runs at once, and as
 * bitcode into each object file. That bitcode is made once and serves x86-64 and AArch64, so it uses no type whose
 * layout differs between them, such as `va_list` or a mutex.
 */
#ifndef STREAMC_RUNTIME_NATIVE_NATIVE_H
#define STREAMC_RUNTIME_NATIVE_NATIVE_H

#include <stdatomic.h>
#include <stdio.h>

#include "runtime/host/host.h"

/* The x86 levels are those of the psABI, and then Ice Lake's additions to AVX-512. */
typedef enum {
    CPU_UNKNOWN,
    CPU_AARCH64,
    CPU_X86_64,
    CPU_X86_64_V2,
    CPU_X86_64_V3,
    CPU_X86_64_V4,
    CPU_X86_64_ICE_LAKE,
} CpuLevel;

static inline bool cpu_level_includes(CpuLevel level, CpuLevel needed) {
    return level >= needed && (level == CPU_AARCH64) == (needed == CPU_AARCH64);
}

CpuLevel cpu_level(void);
/* Asking is slow, so the answer is kept in `known`, which starts as zero. */
bool cpu_supports(_Atomic CpuLevel *known, CpuLevel needed);

enum { MOST_THREADS = 1024 };

#define INLINED __attribute__((always_inline)) inline

/* Goes before a loop that is inlined into objects, where its count is a constant. */
#ifdef RUNTIME_AS_BITCODE
#define UNROLLED_IN_OBJECTS _Pragma("clang loop unroll(full)")
#else
#define UNROLLED_IN_OBJECTS
#endif

/* One call of an entry. */
typedef struct {
    _Atomic RunStatus status; /* of the first failure */
    uint32_t site;            /* the instruction of the program that was running then, or 0 */
    HostFault fault;
    bool full;
    uint32_t threads; /* 0 until it is needed */
    uint32_t usual_threads;
    size_t stack_bytes; /* that the code needs, if that is too much to ask of the caller's stack; otherwise 0 */
} NativeRun;

typedef struct Port Port;

struct Port {
    uint8_t *at, *end;
    /* Tries to make the span at least `least` bytes long, and at best `wanted`. Null for an input that has no more. */
    void (*more)(Port *port, size_t least, size_t wanted);
    void (*close)(Port *port);
    NativeRun *run;
    void *behind;
    uint8_t *buffer; /* the port's own, or null */
    size_t buffered; /* the bytes that it can hold */
    size_t passed;   /* bytes that have gone through it */
    size_t capacity; /* of a caller's buffer, in bytes */
    int error;       /* a file's `errno`, or 0 */

    /* An input also holds what lies from `oldest` to `at`. That is all that was read, or else at least `history` bytes.
     */
    uint8_t *oldest;
    size_t history, lookahead; /* in bytes: the reader's window, if it is far */
};

/* A compiled kernel or program. It has a port for each stream of its signature. */
typedef void NativeEntryCode(NativeRun *run, const uint32_t *arguments, Port *const *ports, uint32_t *results);

/* `usual_threads` applies if STREAMC_THREADS is not set; 0 means every core. */
void run_start(NativeRun *run, uint32_t usual_threads);
/* After its ports are closed. */
RunStatus run_finish(NativeRun *run);
uint32_t run_threads(NativeRun *run);
/* These keep the first failure. */
void run_fail(NativeRun *run, RunStatus status);
void run_fail_with(NativeRun *run, const HostFault *fault);
/* A program stops at `site`, by an `assert`, by `run->fault`, or by a failure already noted. */
void run_stop(NativeRun *run, uint32_t site, uint32_t by_assert);
/* Memory for `free`, or null after a failure. The first is aligned to a cache line, and the second is quicker. */
void *run_allocate(NativeRun *run, size_t bytes);
void *run_allocate_unaligned(NativeRun *run, size_t bytes);

static inline size_t port_span(const Port *port) { return (size_t)(port->end - port->at); }

void port_read_bytes(Port *port, NativeRun *run, const uint8_t *bytes, size_t count);
void port_read_stream(Port *port, NativeRun *run, const HostStream *stream);
/* Appends. The stream's length is right once the port is closed. */
void port_write_stream(Port *port, NativeRun *run, HostStream *stream);
/* What does not fit is counted, and makes the run RUN_FULL. Once the port is closed, `passed` counts all bytes. */
void port_write_bytes(Port *port, NativeRun *run, uint8_t *bytes, size_t capacity);
/* For a stream that nothing will read. */
void port_write_nowhere(Port *port, NativeRun *run);
/* Only streamc itself has these two. */
void port_read_file(Port *port, NativeRun *run, FILE *file);
void port_write_file(Port *port, NativeRun *run, FILE *file);

/* Each of those that give a `bool` gives false if the run has failed. */
bool port_close(Port *port);
/* Makes the span at least `bytes` long, if the input has that many. */
void port_fill(Port *port, size_t bytes);
/* Makes the span all that the input has left. */
void port_fill_all(Port *port);
/* The next `bytes` bytes of an input: in place, or in `spare` with zeros past the input's end. */
const uint8_t *port_window(Port *port, size_t bytes, uint8_t *spare);
bool port_put(Port *port, const uint8_t *bytes, size_t count);
bool port_put_stream(Port *port, const HostStream *stream);
/* All that an input has left, as the value of an empty stream. */
bool port_take_stream(Port *port, HostStream *stream);
/* For the kinds of port: moves an input's span and history to the front of its buffer, and makes room for `more` bytes
 * after it. */
bool port_make_room(Port *port, size_t more);

/* span.c: for code whose ports never get more, in place of the functions above. An output that lacks room gives up,
 * which fails the run with RUN_FULL. */
void span_open(Port *port, NativeRun *run, uint8_t *bytes, size_t count);
void span_fill(Port *port, size_t bytes);
const uint8_t *span_window(Port *port, size_t bytes, uint8_t *spare);
bool span_put(Port *port, const uint8_t *bytes, size_t count);
void span_give_up(NativeRun *run);

/* views.c: for a program that works in its caller's memory, in place of runtime/host's functions. An `array` is the
 * caller's, and is not checked. */
void view_clear(HostStream *d);
void view_slice(HostStream *d, uint8_t *array, int32_t from, int32_t to);
/* Gives an output so many records to write over, unless it is a slice that has them. */
bool view_make_room(HostStream *d, size_t records, HostFault *fault);
void view_recast(HostStream *d, const HostStream *s);
bool view_range(HostStream *d, int32_t n, HostFault *fault);
bool view_strided(HostStream *d, const HostStream *s, int32_t stride, int32_t run, HostFault *fault);
/* With `fields` it adds. */
void view_scatter(uint8_t *array, const HostStream *indices, const HostStream *e, const char *fields);
void view_scatter_strided(uint8_t *array, const HostStream *e, int32_t start, int32_t stride, int32_t run);
/* Writes over a slice of the caller's memory, and appends to any other stream. */
void port_write_view(Port *port, NativeRun *run, HostStream *stream);
/* Says why the function has failed, and aborts. */
_Noreturn void view_give_up(const char *function, uint32_t status);

/* window.c. The first two come before anything is read. */
/* Makes an input whole, from `oldest` to `end`, and checks its length. */
void port_open_table(Port *port, size_t record_bytes);
/* Takes the two reaches of ir/analysis/window.h. */
void port_open_window(Port *port, uint32_t behind, uint32_t ahead, size_t record_bytes);
/* Makes the span `bytes` longer than the lookahead, if the input has that much. */
void port_fill_window(Port *port, size_t bytes);
/* Fills `spare` with the bytes from `offset` on, which counts from `oldest`. Those outside the input are zeros. */
void port_copy_around(const Port *port, ptrdiff_t offset, uint8_t *spare, size_t bytes);

enum { REPLACEABLE_STREAMS = 64 };

/* What an entry does with one of its streams. */
typedef struct {
    uint64_t is_output;
    uint64_t bytes;       /* of a record */
    uint64_t replaceable; /* of an output: a bit for each input whose buffer it may take, from the same start */
} StreamUse;

/* Whether an output's room overlaps another buffer in a way that the code cannot be trusted with. The ports have just
 * been opened on a caller's buffers, and `numbers` are the places for its lengths and results. */
bool buffers_overlap(const StreamUse *uses, Port *const *ports, size_t streams, const HostExtent *numbers,
                     size_t number_count);
/* Runs the code in such a case, and writes its outputs afterwards. It changes the list `ports`. */
void run_held_back(NativeRun *run, NativeEntryCode *code, const uint32_t *arguments, Port **ports, uint32_t *results,
                   const StreamUse *uses, size_t streams, const HostExtent *numbers, size_t number_count);

/* The lanes of `mask` get or give consecutive records. Row k of `rows` is the 4-byte chunk k of each, and the first
 * function sets `count` of them. A record's last chunk may be cut short. */
void records_to_rows(uint32_t *rows, const uint8_t *records, uint32_t bytes, uint32_t first, uint32_t count,
                     uint32_t lanes, uint32_t mask);
void rows_to_records(uint8_t *records, const uint32_t *rows, uint32_t bytes, uint32_t lanes, uint32_t mask);
/* For each lane, copies `count` records of a table from its first on, with indices clamped to `last`. Then `firsts`
 * says where those copies are in `runs`. */
void records_copy_runs(uint32_t *runs, const uint32_t *table, uint32_t last, uint32_t *firsts, uint32_t lanes,
                       uint32_t count, uint32_t record_words);

typedef enum {
    BATCH_NONE,     /* the loop does not touch the stream, or it is an input that the code watches for itself */
    BATCH_INPUT,    /* a step takes `bytes`, and looks at `beyond` more */
    BATCH_EXACT,    /* a step puts `bytes` */
    BATCH_BOUNDED,  /* a step puts, and spoils, at most `bytes` */
    BATCH_UNBOUNDED /* an output that the loop's code watches for itself */
} BatchStreamKind;

typedef struct {
    uint64_t kind, bytes, beyond;
} BatchStream;

/* Runs steps `first` to `first + count - 1` of a loop, each of some rounds. False if the loop is to go no further. */
typedef bool BatchCode(NativeRun *run, const uint32_t *arguments, Port *const *ports, uint32_t *shared, size_t first,
                       size_t count);

typedef struct {
    BatchCode *code;
    const BatchStream *by_stream; /* by stream */
    uint64_t streams;
    uint64_t work; /* of a step, in vector operations; 0 if the steps must run in order */
} BatchLoop;

/* What makes a thread worth starting, in vector operations: about 50 microseconds. */
enum { WORK_FOR_A_THREAD = 1 << 18 };

/* The threads that so many steps are worth just now; 0 is as 1. */
uint32_t crowding_threads(NativeRun *run, size_t steps, size_t step_work);
/* In nanoseconds. */
uint64_t crowding_clock(void);
/* Threads made a batch take this much longer than one thread would have. */
void crowding_note_loss(uint64_t nanoseconds);

/* Runs up to `most_steps` steps, for as long as the inputs have whole ones, in batches that their ports can serve
 * without a check, on several threads where that pays. Gives the number of steps begun. */
size_t batches_run(NativeRun *run, const BatchLoop *loop, const uint32_t *arguments, Port *const *ports,
                   uint32_t *shared, size_t most_steps);
/* Shares `count` steps among `threads` threads. The ports must have the span for all of them, but for
 * unbounded outputs. Any of the threads may ask those for more, one at a time. */
void batch_share(NativeRun *run, const BatchLoop *loop, const uint32_t *arguments, Port *const *ports, uint32_t *shared,
                 size_t first, size_t count, uint32_t threads);

/* `shared` starts with a pointer to one of these, which is null unless there are threads. A loop's code holds it while
 * it changes the rest of `shared`. */
typedef union BatchMutex BatchMutex;

void batch_lock(BatchMutex *const *mutex);
void batch_unlock(BatchMutex *const *mutex);

#endif
