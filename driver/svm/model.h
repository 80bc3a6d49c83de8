/* What lies behind a simulated machine: the SVM's device (runtime/svm/state.h), whose files share this.
 *
 * A kernel is *sent* once it has been run and all that it depends on has been sent. First it is *planned*: its streams'
 * lengths and addresses are worked out and checked, which changes nothing. Then routines of the host library turn it
 * into stream instructions. It counts as finished only when control code has *observed* that, by a wait or a status, so
 * no check depends on the timing.
 *
 * Addresses here count words, from the start of the caller's memory. A function that gives an error has explained it.
 */
#ifndef STREAMC_DRIVER_SVM_MODEL_H
#define STREAMC_DRIVER_SVM_MODEL_H

#include <inttypes.h>

#include "driver/svm/accesses.h"
#include "driver/svm/interfaces.h"
#include "driver/svm/svm_model.h"
#include "runtime/sim/sim.h"
#include "runtime/svm/state.h"

/* The routines of the host library that are called from C: id, name. Most are in sched/stream/host/control.host. */
#define CONTROL_ROUTINES(X)                                                                                            \
    X(NEW_STORE, "new_store")                                                                                          \
    X(NEW_KERNEL, "new_kernel")                                                                                        \
    X(SOCKET, "socket")                                                                                                \
    X(BEGIN_SENDING, "begin_sending")                                                                                  \
    X(DEPEND_ON, "depend_on")                                                                                          \
    X(MOVE_STRIDED, "move_strided")                                                                                    \
    X(SET_TABLE, "set_table")                                                                                          \
    X(MOVE_INDEXED, "move_indexed")                                                                                    \
    X(MOVE_INDEXED_IN_PIECES, "move_indexed_in_pieces")                                                                \
    X(SET_WORD, "set_word")                                                                                            \
    X(PLACE_STREAM, "place_stream")                                                                                    \
    X(USE_TABLE, "use_table")                                                                                          \
    X(START_JOINING, "start_joining")                                                                                  \
    X(APPEND_TABLE, "append_table")                                                                                    \
    X(IS_LOADED, "is_loaded")                                                                                          \
    X(READY_KERNEL, "ready_kernel")                                                                                    \
    X(FIND_INDICES, "find_indices")                                                                                    \
    X(START_CALL, "start_call")                                                                                        \
    X(FINISH_CALL, "finish_call")                                                                                      \
    X(OUTPUT_LENGTH, "output_length")                                                                                  \
    X(KERNEL_RESULT, "kernel_result")

typedef enum {
#define X(id, name) ROUTINE_##id,
    CONTROL_ROUTINES(X)
#undef X
} ControlRoutine;

/* What instructions work for, as traces and breakdowns say it: id, text. */
#define CONTROL_SITES(X)                                                                                               \
    X(KERNEL, "a compiled kernel")                                                                                     \
    X(MOVE, "a move")                                                                                                  \
    X(STRIDED, "a strided gather or scatter")                                                                          \
    X(INDEXED, "an indexed gather or scatter")

typedef enum {
#define X(id, text) SITE_##id,
    CONTROL_SITES(X)
#undef X
} ControlSite;

typedef struct {
    const char *name;
    int64_t store; /* its record in the host code; 0 for the SRF */
    AccessTree reads, writes;
} ModelMemory;

typedef struct {
    ModelKernel *producer, *consumer; /* the last that were sent */
    ModelKernel *counter;             /* the last that took all that it held */
    ModelKernel *starved;             /* one that waits for elements which no kernel before it gives */
    const ModelKernel *planner;       /* the last that was planned with it */

    size_t initial_length;
    size_t origin;      /* in the SRF: the count of elements at which it last went back to its start */
    LIST(size_t) ends;  /* the count of elements at each end of stream */
    uint32_t first_end; /* the first of those that has not been popped */
} ModelStream;

/* The consecutive elements of a stream that one kernel takes, or the room that it is given. */
typedef struct {
    SvmStream *stream;
    uint64_t address, width, records;
    bool takes_all;
} StreamPart;

typedef struct CompiledCall CompiledCall;

struct ModelKernel {
    SvmKernel *kernel;
    KernelInterface *interface; /* null for a DMA kernel */
    CompiledCall *call;         /* of a compiled kernel that has been sent, until it is observed */
    const char *failure;
    const SvmStream *starved_of;

    uint64_t order;                     /* counts the kernels that were sent, from 1; 0 if this one has not been */
    uint64_t first_serial, last_serial; /* of its stream instructions */
    LIST(ModelKernel *) ancestors;      /* some that it was found to wait for through others */
    uint64_t searched_in;
};

/* What a kernel left in some words of the SRF. */
typedef struct {
    const ModelKernel *kernel;
    const SvmStream *stream;
    uint64_t address;
    bool is_junk;      /* the rest of a row, a block or an output's room */
    bool is_displaced; /* on threads, its stream's ring would have put it at other addresses */
} SrfContents;

typedef struct {
    ModelMemory *memory;
    Access access;
} PlannedAccess;

typedef struct {
    Arena arena;
    svm_Machine *machine;
    svm_Processor *clusters;
    svm_Memory *srf;
    unsigned rams;
    const UcFile *file;
    KernelInterface *interfaces;

    SimSession *session;
    Diagnostics diag;
    const UcRoutine *routines[ROWS_OF(CONTROL_ROUTINES)];
    uint64_t lanes, block;
    uint64_t table_words, library_words; /* of the SRF, below the caller's; the second includes the first */
    const SrfContents **srf_contents;    /* by word */

    LIST(ModelKernel *) sent, waiting, search;
    LIST(PlannedAccess) planned;
    uint64_t searches;
    ModelKernel *unsettled; /* the last compiled kernel, if the host has yet to serve it or read from it */

    svm_Error explained, stopped; /* the errors that the next two are about */
    char explanation[SVM_MESSAGE_SIZE], why_stopped[SVM_MESSAGE_SIZE];
} Model;

static inline Model *model_of(const svm_Machine *machine) { return machine->on_device; }
static inline ModelMemory *memory_of(const SvmBlock *block) { return block->memory->on_device; }
static inline bool is_in_srf(const SvmBlock *block) { return block->memory == model_of(block->machine)->srf; }
static inline uint64_t address_of(const SvmBlock *block) { return block->address / sizeof(Word); }
static inline uint64_t width_of(const SvmBlock *block) { return block->element_size / sizeof(Word); }
static inline uint64_t rounded_up(uint64_t count, uint64_t step) { return (count + step - 1) / step * step; }

/* The address that the host library takes. */
static inline int64_t host_address(const Model *model, const SvmBlock *block, uint64_t address) {
    return (int64_t)(address + (is_in_srf(block) ? model->library_words : 0));
}

/* errors.c */
svm_Error model_fail(Model *model, svm_Error error, const char *format, ...) PRINTF_LIKE(3, 4);
/* Makes the error that was just explained final. */
svm_Error model_stop(Model *model, svm_Error error);
/* Gives the error that has stopped the machine, if any has. */
svm_Error model_check(Model *model);
/* Does work that may allocate or simulate, in the default floating-point mode. Running out of memory stops the machine.
 */
svm_Error model_guard(Model *model, svm_Error (*work)(Model *model, void *subject), void *subject);

/* These are returned by value, so that a message can name several. */
typedef struct {
    char text[128];
} Phrase;

Phrase kernel_phrase(const ModelKernel *kernel);                             /* "kernel 3 (fir)", or "control code" */
Phrase range_phrase(const ModelMemory *memory, uint64_t low, uint64_t high); /* "bytes 0 to 63 of the SRF" */

/* host.c. A call does nothing once the machine has stopped, so a series of them needs one `model_check`. */
svm_Error host_open(Model *model, const svm_ModelOptions *options);
int64_t host_call(Model *model, ControlRoutine routine, const int64_t *operands);
#define HOST_CALL(model, id, ...) host_call(model, ROUTINE_##id, (const int64_t[UC_MAX_OPERANDS]){__VA_ARGS__})
/* Starts a kernel's instructions; makes those that follow wait for its dependences. */
void host_begin(Model *model, ControlSite site);
void host_depend(Model *model, const ModelKernel *kernel);

/* hazards.c */
/* Whether the first has finished, or is sure to before the second begins. Null stands for no kernel; as the second, for
 * control code. */
bool comes_before(Model *model, ModelKernel *first, ModelKernel *second);
svm_Error hazards_check_access(Model *model, ModelMemory *memory, Access access);
/* The same, for the kernel that is being planned. `hazards_commit` records all its accesses. */
svm_Error hazards_plan(Model *model, ModelMemory *memory, Access access);
void hazards_commit(Model *model);

/* srf.c */
/* The words that so many records take from an address on, in whole rows. */
WordPattern srf_rows(const Model *model, uint64_t address, uint64_t width, uint64_t records);
void srf_note(Model *model, SrfContents contents, uint64_t words);
/* Checks that a kernel would find those words as they are on threads. With a `stream`, that must have written them. */
svm_Error srf_check(Model *model, const ModelKernel *reader, const SvmStream *stream, StreamPart part);

/* streams.c. A length is a count, SVM_TO_END or SVM_HELD. With too few elements the kernel is `starved_of` the stream,
 * and the error is SVM_DEADLOCK. */
svm_Error stream_plan_taking(Model *model, ModelKernel *kernel, SvmStream *stream, int64_t length, StreamPart *part);
/* Plans room for at least `least` records, and for `most` if there is that much. */
svm_Error stream_plan_giving(Model *model, ModelKernel *kernel, SvmStream *stream, uint64_t least, uint64_t most,
                             StreamPart *part);
/* A block's elements, as a pattern of words. */
svm_Error block_plan(Model *model, ModelKernel *kernel, const SvmBlock *block, WordPattern words, bool writes);
/* Checks that control code has seen the end of every kernel that changes the stream's length. */
svm_Error stream_check_idle(Model *model, const SvmStream *stream);
void stream_take(ModelKernel *kernel, StreamPart part);
/* The first is for when the kernel is sent, and the second for when its length is known. */
void stream_start_giving(Model *model, ModelKernel *kernel, StreamPart room);
void stream_give(Model *model, const ModelKernel *kernel, StreamPart room, uint64_t records, bool ends);

/* transfers.c */
svm_Error transfer_check(Model *model, const SvmKernel *kernel);
svm_Error transfer_send(Model *model, ModelKernel *kernel);

/* works.c: the kernel of the file that a work function stands for, or -1; and the reverse, or null. */
enum { MOST_WORKS = 1024 };
int64_t work_number(svm_Work work);
svm_Work work_of_number(uint32_t number);

/* calls.c */
svm_Error call_check(Model *model, const SvmKernel *kernel, const KernelInterface *interface);
svm_Error call_ready(Model *model, ModelKernel *kernel);
svm_Error call_send(Model *model, ModelKernel *kernel);
/* Whether what depends on the kernel must wait until it is settled. */
bool call_holds_up_others(const ModelKernel *kernel);
/* Serves the stalls of the `unsettled` kernel, if there is one, and reads its lengths and results. */
svm_Error call_settle(Model *model);
/* Frees the call, having written its results to the caller's data if it has any. */
void call_close(ModelKernel *kernel, bool has_results);

/* kernels.c: these stand behind the device's functions, and need `model_guard`. Each takes an SvmKernel. */
svm_Error kernel_init(Model *model, void *subject);
svm_Error kernel_ready(Model *model, void *subject);
svm_Error kernel_run(Model *model, void *subject);
svm_Error kernel_end(Model *model, void *subject);
svm_Error kernel_wait(Model *model, void *subject);
svm_Error kernel_poll(Model *model, void *subject);

/* For a kernel whose plan holds: gives it its place in the order, just before its first instruction. */
void kernel_commit(Model *model, ModelKernel *kernel);
/* Finishes it with the error that was just explained. */
void kernel_fail(Model *model, ModelKernel *kernel, svm_Error error);

/* device.c */
extern const SvmDevice model_device;

#endif
