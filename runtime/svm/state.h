/* What lies behind the SVM's handles.
 *
 * One lock guards a machine, and every thread that waits does so in `svm_await`, where it says what for. So the last to
 * fall asleep can see whether anything will ever wake. Only a stream's counters are used without the lock.
 *
 * A machine with a *device* has no threads. Its calls check their arguments as usual, and then pass to the device.
 */
#ifndef STREAMC_RUNTIME_SVM_STATE_H
#define STREAMC_RUNTIME_SVM_STATE_H

#include <pthread.h>
#include <stdatomic.h>

#include "ir/support/arena.h"
#include "runtime/svm/svm.h"

typedef struct svm_StreamState SvmStream;
typedef struct svm_BlockState SvmBlock;
typedef struct svm_KernelState SvmKernel;
typedef struct SvmAllocation SvmAllocation;
typedef struct SvmWaiter SvmWaiter;

/* What runs a machine's kernels in place of threads. Each function stands behind the call of a like name. */
typedef struct {
    void (*note_error)(svm_Machine *machine, svm_Error error, const char *why); /* for `explain` */
    const char *(*explain)(svm_Machine *machine, svm_Error error);
    void (*destroy)(svm_Machine *machine);

    svm_Error (*add_ram)(svm_Memory *ram);
    svm_Error (*check_block)(const SvmBlock *block);
    svm_Error (*init_stream)(SvmStream *stream, bool is_ended);
    svm_Error (*check_block_access)(const SvmBlock *block, size_t index, bool writes);
    svm_Error (*check_stream_length)(SvmStream *stream);

    svm_Error (*init_kernel)(SvmKernel *kernel);
    svm_Error (*ready)(SvmKernel *kernel);
    svm_Error (*run)(SvmKernel *kernel);
    svm_Error (*end)(SvmKernel *kernel);
    svm_Error (*wait)(SvmKernel *kernel);
    svm_Error (*get_status)(SvmKernel *kernel); /* brings its `status` up to date */
} SvmDevice;

struct svm_Machine {
    const SvmDevice *device; /* null on threads */
    void *on_device;         /* here and below: what the device keeps about it */
    pthread_mutex_t lock;
    pthread_cond_t thread_ended;
    SvmAllocation *allocations;
    SvmBlock *blocks, *rings; /* search trees of the blocks and of the streams' rings, by where their states lie */
    SvmKernel
        *kernels; /* those that are ready or started, and not finished; the started ones in the order of their starts */
    const SvmKernel *first_failed;
    SvmWaiter *waiters;
    unsigned threads, streams_made, kernels_made;
    atomic_uint interrupted; /* kernels that have been asked to pause or end, and have not yet */
    bool deadlocked;
    char *deadlock_text;
};

struct svm_Memory {
    svm_Machine *machine;
    unsigned char *bytes; /* null in a FIFO, and in a memory that only a device can reach */
    size_t size;
    bool is_fifo;
    void *on_device;
};

struct svm_Processor {
    svm_Machine *machine;
    unsigned free_places;
};

struct svm_BlockState {
    svm_Machine *machine;
    unsigned char *bytes;
    size_t capacity, element_size;
    const svm_Memory *memory;
    size_t address;
    SvmBlock *branches[2]; /* in its machine's tree */
};

/* The producer's or the consumer's end of a stream. */
typedef struct {
    atomic_size_t moved;
    atomic_bool in_use, asleep;
} SvmSide;

struct svm_StreamState {
    SvmBlock ring;
    bool *ends; /* the tag of each element; null on a device */
    size_t max_buffering;
    unsigned flags, number;
    SvmSide producer, consumer;
    void *on_device;
};

typedef struct SvmDependence {
    SvmKernel *on;
    struct SvmDependence *next;
} SvmDependence;

struct svm_KernelState {
    svm_Processor *processor;
    svm_Block scratch;
    void *data, *own_data;
    size_t data_size;
    svm_Work work;
    const char *name;
    unsigned number;
    SvmDependence *dependences;
    svm_Status status;
    svm_Error result;
    bool has_thread, has_place, pause_asked, end_asked;
    pthread_t thread;
    SvmKernel *next;
    void *on_device;
};

/* The data of a DMA kernel, whose work function is `svm_run_transfer`. */
typedef struct {
    svm_Stream source, target, indices; /* those that it has */
    svm_Block block;
    int64_t length;
    size_t stride, run;
    bool set_eos;
    void *element;
} SvmTransfer;

svm_WorkFunction svm_run_transfer;

static inline size_t svm_held(const SvmStream *stream) { return stream->producer.moved - stream->consumer.moved; }

/* A struct that is laid out a member at a time, as the C compiler lays out the data of a compiled kernel. */
typedef struct {
    size_t end, alignment;
} SvmStruct;

/* Gives the offset of the next member, whose largest scalar or pointer has `scalar_size` bytes. */
size_t svm_add_member(SvmStruct *laid_out, size_t size, size_t scalar_size);
size_t svm_struct_size(SvmStruct laid_out);

struct SvmWaiter {
    bool (*is_over)(const void *subject);
    const void *subject;
    const char *what; /* "an element of stream", which `number` completes unless it is 0; null for a kernel's turn */
    unsigned number;
    SvmKernel *kernel; /* null for control code */
    bool ignores_pausing;
    bool caught; /* in a deadlock: it fails even if what the others then do would end its wait */
    pthread_cond_t *woken;
    SvmWaiter *next;
};

/* Zeroed memory that lasts as long as the machine, or null. Takes the lock. */
void *svm_allocate(svm_Machine *machine, size_t count, size_t size);

/* Gives the error. A device keeps the words for `svm_machineExplain`. On threads they are dropped, since any number of
 * kernels may fail at once. */
svm_Error svm_fail(svm_Machine *machine, svm_Error error, const char *format, ...) PRINTF_LIKE(3, 4);

/* Whether a pointer, which may be any bits, is the state of one of the machine's streams or blocks. They take the lock.
 */
bool svm_has_stream(svm_Machine *machine, const void *state);
bool svm_has_block(svm_Machine *machine, const void *state);

/* The rest need the lock to be held. */

/* Sleeps until the wait is over. A kernel pauses and ends in here. */
svm_Error svm_await(svm_Machine *machine, SvmWaiter waiter);
/* Wakes whoever can go on, or if all wait and none can, declares a deadlock. */
void svm_announce(svm_Machine *machine);
/* Null in control code. */
SvmKernel *svm_calling_kernel(const svm_Machine *machine);
/* Does what has been asked of the calling kernel, which may be null. */
svm_Error svm_obey(SvmKernel *kernel);
void svm_ask_to_end(SvmKernel *kernel);
/* One that the kernel depends on, or null. */
const SvmKernel *svm_unfinished_dependence(const SvmKernel *kernel);

#endif
