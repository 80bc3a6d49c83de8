/* The state of the stream processor around the clusters, which the simulator's files share.
 *
 * The host drives a run: it executes host code, and time passes only while it sends or waits. A stream instruction
 * is decoded as it is sent, with the descriptors that were set before it, and must wait for every instruction in the
 * scoreboard that it conflicts with. Since that is checked, the simulator can do an instruction's whole work in the
 * cycle in which it starts, and then only count it as running for as long as the work takes.
 *
 * A function that gives false or null has reported a fault. Only the first fault of a run is reported.
 */
#ifndef STREAMC_RUNTIME_SIM_PROCESSOR_H
#define STREAMC_RUNTIME_SIM_PROCESSOR_H

#include <inttypes.h>

#include "ir/microcode/program.h"
#include "runtime/host/host.h"
#include "runtime/sim/cluster.h"
#include "runtime/sim/dram.h"
#include "runtime/sim/sim.h"

typedef enum { SEGMENT_FREE, SEGMENT_DATA, SEGMENT_INPUT, SEGMENT_MICROCODE, SEGMENT_SHARED } SegmentKind;

/* A range of DRAM addresses, which grows as it is written. Only a SEGMENT_DATA does that, and owns its words. A
 * SEGMENT_SHARED can be written too, within the size that it has. */
typedef struct {
    SegmentKind kind;
    Word *words;
    uint64_t size, capacity;
    SiteTraffic *stream; /* the counts of the stream that host code says it holds, or null */
} Segment;

/* A buffer of whole rows in the SRF. A width of zero means that the register has not been set. */
typedef struct {
    uint32_t address, words, width;
    uint64_t records, more; /* in this buffer, and in the later buffers of the same input */
} StreamDescriptor;

typedef enum { MEMORY_UNSET, MEMORY_STRIDED, MEMORY_INDEXED } MemoryMode;

typedef struct {
    MemoryMode mode;
    uint64_t segment, start, stride, run, skip, records;
} MemoryDescriptor;

/* The kinds of storage over which two stream instructions can conflict. */
typedef enum {
    SPACE_SRF,
    SPACE_SEGMENT,
    SPACE_STREAM_DESCRIPTORS,
    SPACE_MEMORY_DESCRIPTORS,
    SPACE_STORE,
    SPACE_ARGUMENTS,
    SPACE_CLUSTERS,
} StorageSpace;

/* To latch is to read once, at the start. That is how descriptors are read, so they are free as soon as it has
 * started. */
typedef enum { USE_LATCH, USE_READ, USE_WRITE } StorageUseKind;

/* A range of one space that an instruction uses, from `low` up to but not including `high`. */
typedef struct {
    StorageUseKind kind;
    StorageSpace space;
    uint64_t which; /* the segment, or the kernel of the arguments */
    uint64_t low, high;
} StorageUse;

/* A dependence: on the instruction with this serial number in this slot, until it has got so far. */
typedef struct {
    uint32_t slot;
    uint64_t serial;
    EntryProgress until;
} EntryWait;

/* Where a piece of host code stands: its own line, and the site that it last named, if any. */
typedef struct {
    uint32_t line;
    const UcSite *site;
} HostCodePlace;

/* The buffers of a gather or a scatter within the SRF. */
enum { INDEXED_DATA, INDEXED_TABLE, INDEXED_INDICES };

/* A slot of the scoreboard, and the stream instruction in it. */
typedef struct {
    StreamOp op;
    uint64_t operands[UC_MAX_OPERANDS]; /* the slot first */
    HostCodePlace origin;
    uint64_t serial; /* numbers the instructions of a run from 1; 0 if the slot has never held one */
    EntryProgress progress;
    LIST(EntryWait) waits; /* those not yet met */
    LIST(StorageUse) uses;
    LIST(StreamDescriptor) buffers; /* in the order of the operands that describe them */
    MemoryDescriptor memory;
    uint32_t kernel, transfer_unit;
    uint64_t start, finish;
    int64_t answer; /* for an instruction that the host reads */
} ScoreboardEntry;

typedef struct {
    Cluster *cluster; /* null until it first runs */
    Word *arguments;
    bool *has_argument;
    uint64_t address, loaded_words; /* in the microcode store, and how much of it has been loaded there */
    uint32_t segment;               /* 0 until the host asks for it */
    bool has_lookup;                /* so it needs the indexed port while it runs */
    KernelStats stats;
} KernelState;

/* The length that host code has assumed for an output of a call, without reading it. */
typedef struct {
    uint64_t call; /* counts the `run` instructions, from 1 */
    uint64_t stream, records;
    HostCodePlace origin;
} ExpectedLength;

/* The call that the clusters hold, or last held. */
typedef struct {
    uint64_t calls_sent, calls_begun;
    LIST(ExpectedLength) expected; /* of calls that have not ended */
    ClusterCall *call;
    uint32_t kernel;
    bool busy, stalled;
    uint64_t stalled_at;
    LIST(StreamDescriptor) buffers;
} Clusters;

/* The call that a `resume` sent now would continue. */
typedef struct {
    uint32_t kernel;
    uint64_t address;
    LIST(StreamDescriptor) buffers;
} SentCall;

/* Where the host code says that an output of the program lies. */
typedef struct {
    uint64_t segment, start, words;
} OutputRange;

typedef struct HostInterpreter HostInterpreter;

typedef struct Processor {
    Arena arena;
    const UcFile *file;
    const Machine *machine;
    const UcProgram *program;
    const Binding *bindings;
    SimOptions options;
    Diagnostics *diag;
    bool failed;
    SimFault fault;
    HostInterpreter *host;
    SimStats stats;
    SiteTraffic *traffic, *stream_traffic; /* by site */

    uint64_t now, host_free;    /* `host_free` is the first cycle in which the host can send again */
    HostCodePlace origin;       /* the host's */
    LIST(EntryWait) next_waits; /* for the next instruction that is sent */
    ScoreboardEntry *slots;
    IndexList in_flight;    /* slots, oldest first */
    EntryProgress *implied; /* by slot: scratch for `hazards_check` */
    StreamDescriptor *stream_descriptors;
    MemoryDescriptor *memory_descriptors;
    SentCall sent_call;

    Word *srf;
    uint32_t block;         /* the words of an SRF block */
    uint32_t *block_widths; /* by block: the width of the records last written there; 0 if none were */
    LIST(Segment) segments; /* number 0 is never used */
    IndexList free_segments;
    Dram *dram;
    bool *transfer_busy, loader_busy, indexed_port_busy;
    uint32_t transfers, microcode_transfers; /* running */
    KernelState *kernels;
    Clusters clusters;

    OutputRange *outputs; /* by stream */
    Word *results;
    uint64_t next_progress, trace_events, first_kernel_cycle;
    bool has_listed;
    double started_seconds, shown_seconds;
} Processor;

/* sim.c */
bool sim_fault(Processor *processor, HostCodePlace origin, const char *format, ...) PRINTF_LIKE(3, 4);

/* A fault of the user's program, as every engine words it. */
bool sim_program_fault(Processor *processor, HostCodePlace origin, HostFault fault);

/* Called as time passes: shows progress, and faults if the cycle is past the limit of the run. */
bool sim_reach(Processor *processor, uint64_t cycle);

/* host.c. Starting gives the outermost variables their values, and stopping frees the arrays. */
bool host_start(Processor *processor);
int64_t host_run_routine(Processor *processor, const UcRoutine *routine, const int64_t *operands);
void host_stop(Processor *processor);

/* scoreboard.c */
/* Makes the next instruction that is sent wait for the one in `slot`. */
void scoreboard_after(Processor *processor, uint32_t slot, EntryProgress until);

/* Sends an instruction; `descriptors` is a `run`'s array. Gives the answer, if the instruction has one. */
int64_t scoreboard_send(Processor *processor, StreamOp op, const int64_t *operands, const int64_t *descriptors,
                        size_t descriptor_count);

/* Runs all that has been sent. */
bool scoreboard_drain(Processor *processor);

/* As messages name it: "`load` in slot 3". */
const char *entry_name(Processor *processor, const ScoreboardEntry *entry);

/* decode.c: checks the operands, sets or reads descriptors, and lists what the instruction uses. */
bool decode_entry(Processor *processor, ScoreboardEntry *entry, const int64_t *descriptors, size_t descriptor_count);

/* hazards.c */
bool hazards_check(Processor *processor, const ScoreboardEntry *entry);

/* For an instruction that starts while a kernel is stalled: it must leave that kernel's other buffers alone, though
 * it may read an input's, or an output's that is full. */
bool hazards_check_stalled(Processor *processor, const ScoreboardEntry *entry);

/* memory.c. `segment_read` gives the segment's words, and faults unless the first `end` of them exist. */
uint32_t segment_add(Processor *processor, Segment segment);
Segment *segment_find(Processor *processor, HostCodePlace origin, uint64_t number);
const Word *segment_read(Processor *processor, HostCodePlace origin, uint64_t number, uint64_t end);
void segment_label(Processor *processor, uint64_t number, uint64_t site);
bool segment_free(Processor *processor, uint64_t number);
bool srf_check_read(Processor *processor, const ScoreboardEntry *entry, StreamDescriptor buffer);
void srf_note_write(Processor *processor, StreamDescriptor buffer);

/* Stops the run at an index that is outside a table of so many records. It counts the indices as read. */
bool indices_check(Processor *processor, const ScoreboardEntry *entry, StreamDescriptor indices, uint64_t records);

/* For an instruction that adds: faults unless these words of a record exist, and hold whole numbers of its type. */
bool addition_check(Processor *processor, const ScoreboardEntry *entry, uint64_t first, uint64_t words);
void add_words(WordType type, Word *target, const Word *added, uint64_t count);

/* The end of the addresses that a transfer may touch. */
uint64_t transfer_end(const ScoreboardEntry *entry);

/* Each of these does an instruction's work, and sets its `finish` if that takes more than a cycle. */
bool transfer_start(Processor *processor, ScoreboardEntry *entry);
bool word_access_start(Processor *processor, ScoreboardEntry *entry);

/* indexed.c: the same for `gather_srf`, `scatter_srf` and `add_srf`. */
bool indexed_start(Processor *processor, ScoreboardEntry *entry);

/* kernels.c. The functions that end in `_start` are like those of memory.c. */
uint32_t microcode_segment(Processor *processor, uint32_t kernel);
bool microcode_load_start(Processor *processor, ScoreboardEntry *entry);
bool argument_set_start(Processor *processor, ScoreboardEntry *entry);
bool kernel_start(Processor *processor, ScoreboardEntry *entry);

/* Faults if the call that was sent last ends with another length, as a kernel that was edited by hand may. */
void kernel_expect_length(Processor *processor, uint64_t stream, uint64_t records);
bool kernel_read_start(Processor *processor, ScoreboardEntry *entry);

/* profile.c: moves the cycles of a kernel's loops from TIME_OVERHEAD to TIME_LOOPS. */
void profile_count_loops(const Machine *machine, const UcKernel *code, const KernelStats *kernel, SimStats *stats);

/* trace.c: these do nothing without `options.trace` or `options.timeline`. */
void trace_begin(Processor *processor);
void trace_sent(Processor *processor, const ScoreboardEntry *entry);
void trace_complete(Processor *processor, const ScoreboardEntry *entry);
void trace_stall(Processor *processor, const char *stream, uint64_t from, uint64_t to);
void trace_end(Processor *processor);

static inline const Signature *kernel_signature(const Processor *processor, uint64_t kernel) {
    return &processor->file->kernels.items[kernel].signature;
}

#endif
