/* The simulator: runs an entry of a `.uc` file on the machine that the file holds. */
#ifndef STREAMC_RUNTIME_SIM_SIM_H
#define STREAMC_RUNTIME_SIM_SIM_H

#include "ir/cost/cost.h"
#include "ir/microcode/program.h"
#include "runtime/run.h"

typedef struct {
    uint32_t address, words;
    bool written;
} SimBuffer;

/* A stream instruction that used the SRF. */
typedef struct {
    StreamOp op;
    const char *kernel; /* that it runs or loads; null for a transfer, or a gather or scatter within the SRF */
    uint32_t transfer_unit;
    Place place;
    uint64_t start, end;
    LIST(SimBuffer) buffers; /* a kernel's by stream */
} SimEvent;

/* Receives the first `most` events to complete. */
typedef struct {
    Arena *arena;
    uint32_t most;
    LIST(SimEvent) events;
} SimTimeline;

/* All zeros asks for no limit and no output. */
typedef struct {
    uint64_t max_cycles;
    FILE *progress; /* a terminal */
    FILE *trace;    /* gets Chrome trace events */
    FILE *listing;  /* gets the operations of cycles `list_first` to `list_last` */
    uint64_t list_first, list_last;
    SimTimeline *timeline;
} SimOptions;

typedef struct {
    const char *name;
    uint32_t number, instructions; /* its place in the file, and its length */
    uint64_t calls, cycles, stall_cycles;
    const uint64_t *cycles_at; /* by the address of an instruction */
    uint64_t *records_given;   /* by stream, to its inputs */
} KernelStats;

/* Those of its instructions from `first` up to `end`. */
uint64_t kernel_cycles_between(const KernelStats *kernel, uint32_t first, uint32_t end);

/* The stream data that moved to and from DRAM: for one place in the source, or of one stream. */
typedef struct {
    Place place;
    const char *text;
    uint64_t loaded, stored;
} SiteTraffic;

typedef LIST(SiteTraffic) SiteTraffics;

/* id, key, text. Each cycle of a run is of one kind. */
#define TIME_KINDS(X)                                                                                                  \
    X(LOOPS, "kernel_loops", "kernel loops")                /* innermost ones, pipelined or not */                     \
    X(OVERHEAD, "kernel_overhead", "kernel overhead")       /* starts, and all other code */                           \
    X(MEMORY, "memory_wait", "waiting for memory")          /* no kernel runs, and stream data moves */                \
    X(MICROCODE, "microcode_wait", "waiting for microcode") /* only microcode moves */                                 \
    X(HOST, "host_wait", "waiting for the host")

typedef enum {
#define X(id, key, text) TIME_##id,
    TIME_KINDS(X)
#undef X
} TimeKind;

enum { TIME_KIND_COUNT = ROWS_OF(TIME_KINDS) };

typedef struct {
    uint64_t cycles, memory_words;
    LIST(KernelStats) kernels; /* those that ran, in the file's order */
    uint64_t time[TIME_KIND_COUNT];
    uint64_t transfer_cycles;  /* in which stream data moves, whether or not a kernel runs */
    uint64_t pipelined_cycles; /* those of TIME_LOOPS in loops whose rounds overlap */
    uint64_t register_words, srf_words, microcode_words;
    uint64_t arithmetic_operations; /* that add, multiply or divide, over all lanes */
    double arithmetic_share;        /* of the most that the units could issue in the whole run */
    uint64_t stream_instructions, row_activations;
    Activity activity; /* all that takes energy */

    /* Most first. A stream's words count for the variable that first held them, which `text` names. */
    SiteTraffics traffic, stream_traffic;

    bool is_over_limit; /* it was stopped by `max_cycles`; the only field that a failed run sets */
} SimStats;

/* The most arithmetic operations that all clusters together can issue in a cycle, and the most words that DRAM moves.
 */
double sim_peak_arithmetic(const Machine *machine);
static inline double sim_peak_memory(const Machine *machine) {
    return (double)machine->memory.channels / machine->memory.cycles_per_word;
}

/* The signature of the kernel or program with this name, or of the last one if the name is null. Null if there is
 * none. */
const Signature *sim_find_entry(const UcFile *file, const char *name);

/* The file must have been verified. A kernel is run by its launcher, the program of the same name. */
bool sim_run(Arena *arena, const UcFile *file, const char *entry, Binding *bindings, SimOptions options,
             SimStats *stats, Diagnostics *diag);

/* A run that C code drives, by calling routines of the host code one at a time. A fault is in its diagnostics, and
 * nothing runs after it. */
typedef struct Processor SimSession;

/* Gives the outermost variables of the file's host code their values. The session must be closed even if that fails,
 * or memory runs out. */
bool sim_open(SimSession **session, const UcFile *file, SimOptions options, Diagnostics *diag);
void sim_close(SimSession *session);

/* Makes the caller's words a segment of DRAM, of a fixed size, and gives its number. */
uint32_t sim_share_memory(SimSession *session, Word *words, uint64_t size);

/* Gives what the routine returns. */
int64_t sim_call(SimSession *session, const UcRoutine *routine, const int64_t *operands);

/* Stream instructions have serial numbers from 1. This is the latest. */
uint64_t sim_instructions_sent(const SimSession *session);
uint64_t sim_cycle(const SimSession *session);

typedef enum { PROGRESS_WAITING, PROGRESS_STARTED, PROGRESS_COMPLETE } EntryProgress;

/* The host reads from the scoreboard how far an instruction has got, which costs what any word does. It may first wait
 * until that is complete. */
bool sim_read_progress(SimSession *session, uint64_t serial, bool waits, EntryProgress *progress);

/* Runs all that has been sent, and gives the counts so far. */
bool sim_take_stats(Arena *arena, SimSession *session, SimStats *stats);

/* What a session's diagnostics do not say of its fault. */
typedef struct {
    uint64_t serial; /* of the instruction that met it as it started, or 0 */
    bool is_bad_index, is_over_limit;
} SimFault;

SimFault sim_fault_of(const SimSession *session);

/* Where the time went, the words moved at each level, and each part's area and energy. */
void sim_print_breakdown(const SimStats *stats, const Machine *machine, const Technology *technology, FILE *out);

#endif
