/* The Streaming Virtual Machine. A machine runs on threads, unless svm_model.h has opened it on the simulator.
 *
 * Control code sets up streams, blocks and kernels, states their dependences, and runs them without waiting. The calls
 * are those of the DARPA PCA programme's draft of February 2004, with a machine object added to own the memories,
 * FIFOs and processors that the draft takes as given. One thread controls a machine; machines share nothing.
 *
 * Streams, blocks and kernels are handles. They may be copied, and last until their machine is destroyed.
 */
#ifndef STREAMC_SVM_H
#define STREAMC_SVM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    SVM_OK,
    SVM_INVALID,  /* a null or zeroed handle, a size of zero, sizes that differ, or parts of two machines */
    SVM_RANGE,    /* an address, index or peek outside its memory, block or stream */
    SVM_STATE,    /* not allowed in the kernel's present state */
    SVM_BUSY,     /* a second producer or consumer at once */
    SVM_ENDED,    /* the calling kernel has been ended, and should return */
    SVM_DEADLOCK, /* everything on the machine waits; see `svm_machineDeadlock` */
    SVM_MEMORY,   /* no memory, or no thread */

    /* Only a simulated machine gives these. */
    SVM_UNSUPPORTED, /* its hardware cannot do that */
    SVM_HAZARD,      /* a missing dependence, or streams that overlap */
    SVM_FILE,        /* the microcode cannot be read, or is damaged */
    SVM_STOPPED,     /* the simulator has met a fault in the microcode, or its limit of cycles */
} svm_Error;

const char *svm_errorText(svm_Error error);

typedef struct svm_Machine svm_Machine;
typedef struct svm_Memory svm_Memory;
typedef struct svm_Processor svm_Processor;

/* These give null on failure. */
svm_Machine *svm_machineCreate(void);
/* With null `bytes`, the machine allocates them, zeroed. */
svm_Memory *svm_machineAddRAM(svm_Machine *machine, void *bytes, size_t size);
/* Each stream through it has `size` bytes to itself. */
svm_Memory *svm_machineAddFIFO(svm_Machine *machine, size_t size);
/* It holds at most `places` running or paused kernels; others wait, and of those whose dependences have finished, the
 * one started first goes next. */
svm_Processor *svm_machineAddProcessor(svm_Machine *machine, unsigned places);

/* Who waits for what, a line each, once there has been a deadlock; until then null. A deadlock is final. */
const char *svm_machineDeadlock(svm_Machine *machine);
/* All that the machine can say of an error that it has just given. Never null; it lasts until the machine's next call.
 */
const char *svm_machineExplain(svm_Machine *machine, svm_Error error);
/* Ends the kernels, waits for them, and frees everything. Called by one of those kernels, it does nothing. */
void svm_machineDestroy(svm_Machine *machine);

/* Streams. Addresses and element sizes count bytes; capacities and lengths count elements.
 *
 * A side that waits may be left asleep until `maxBuffering` elements or places have gathered for it, or an end of
 * stream, or until anything else on the machine waits or finishes. With 0 or 1 it is woken at once. */
typedef struct {
    struct svm_StreamState *state;
} svm_Stream;

enum { SVM_STREAM_READ_ONLY = 1 }; /* a flag: a push is an error, so the memory is never written */

svm_Error svm_streamInitRAM(svm_Stream *s, svm_Memory *ram, size_t address, size_t capacity, size_t elementSize,
                            size_t maxBuffering, unsigned flags);
svm_Error svm_streamInitWithDataRAM(svm_Stream *s, svm_Memory *ram, size_t address, size_t capacity, size_t elementSize,
                                    size_t initLength, bool initEOS, size_t maxBuffering, unsigned flags);
svm_Error svm_streamInitFIFO(svm_Stream *s, svm_Memory *fifo, size_t elementSize, size_t maxBuffering, unsigned flags);

/* These wait for room, or for element `n` of those not yet popped. A pop with a null `element` drops it. */
svm_Error svm_streamPush(svm_Stream *s, const void *element);
svm_Error svm_streamPushWithEOS(svm_Stream *s, const void *element);
svm_Error svm_streamPop(svm_Stream *s, void *element);
svm_Error svm_streamPeek(svm_Stream *s, size_t n, void *element);
svm_Error svm_streamPeekEOS(svm_Stream *s, size_t n, bool *eos);
/* The elements that have been pushed and not yet popped. Wait for the kernels that use the stream first. */
svm_Error svm_streamGetLength(svm_Stream *s, size_t *length);

/* Blocks. Kernels that share one order their accesses by dependences. */
typedef struct {
    struct svm_BlockState *state;
} svm_Block;

svm_Error svm_blockInit(svm_Block *b, svm_Memory *ram, size_t address, size_t capacity, size_t elementSize);
svm_Error svm_blockRead(svm_Block *b, size_t index, void *element);
svm_Error svm_blockWrite(svm_Block *b, size_t index, const void *element);

/* Kernels. */
typedef struct {
    struct svm_KernelState *state;
} svm_Kernel;

typedef enum { SVM_UNSTARTED, SVM_WAITING, SVM_RUNNING, SVM_PAUSED, SVM_FINISHED } svm_Status;

/* `data` is the kernel's own copy. It is read from the caller's at each `svm_kernelRun`, and written back there when
 * the kernel pauses or finishes. `scratch` may be null. The result is what `svm_kernelWait` gives. */
typedef svm_Error svm_WorkFunction(svm_Kernel *self, svm_Block *scratch, void *data);
typedef svm_WorkFunction *svm_Work;

/* The work function that `streamc build --emit svm` writes for a *compiled kernel*, by its name in `--emit header`.
 * Declare it as `svm_WorkFunction SVM_WORK(fir);`.
 *
 * Its data is a struct with a member for each parameter, in order: an `svm_Stream` for a stream, an `svm_Block` for a
 * table (zeroed if the table is empty), and the C type of a value or a result. Only results are written back. An
 * element has 4 bytes for each scalar of up to 32 bits, which is extended by its sign, and 8 for a wider one, with no
 * padding.
 *
 * It takes all that each input holds when it begins. It appends to each output, and its last element ends the stream.
 */
#define SVM_WORK(name) streamc_svm_##name##_work

svm_Error svm_kernelInit(svm_Kernel *k, svm_Processor *proc, svm_Block *scratch, void *data, size_t dataSize,
                         svm_Work work);
/* For deadlock reports. The text must outlive the machine. */
svm_Error svm_kernelSetName(svm_Kernel *k, const char *name);
/* `k` begins when `on` has finished. If `on` fails, `k` never begins, and fails in the same way. */
svm_Error svm_kernelAddDependence(svm_Kernel *k, svm_Kernel *on);
/* Makes the kernel's thread ahead of its run. */
svm_Error svm_kernelReady(svm_Kernel *k);
/* Starts or resumes it, and does not wait. */
svm_Error svm_kernelRun(svm_Kernel *k);
/* A kernel that pauses itself stops in this call. One paused by another stops in its next stream call, and keeps that
 * side of the stream meanwhile. */
svm_Error svm_kernelPause(svm_Kernel *k);
/* A kernel that has not begun never does. In one that has, stream calls give SVM_ENDED from now on. */
svm_Error svm_kernelEnd(svm_Kernel *k);
/* Until it is paused or finished; until one is paused or all are finished. They give the first kernel's failure. */
svm_Error svm_kernelWait(svm_Kernel *k);
svm_Error svm_kernelWaitMultiple(svm_Kernel *const *kernels, size_t count);
svm_Error svm_kernelGetStatus(svm_Kernel *k, svm_Status *status);

/* The DMA kernels. With `setEOS`, the last element that one pushes ends its stream.
 *
 * `length` counts elements, or for the indexed ones indices, which are `int32_t` and count elements of the block.
 * SVM_TO_END goes on through the first end of stream, or for a strided gather to the end of the block. SVM_HELD
 * takes what the source, or the stream of indices, holds when the kernel begins, which may be nothing. */
enum { SVM_TO_END = -1, SVM_HELD = -2 };

svm_Error svm_moveInit(svm_Kernel *m, svm_Processor *proc, svm_Stream *src, svm_Stream *dst, int64_t length,
                       bool setEOS);
svm_Error svm_stridedGatherInit(svm_Kernel *g, svm_Processor *proc, svm_Block *block, svm_Stream *dst, int64_t length,
                                size_t stride, size_t elementsPerStride, bool setEOS);
svm_Error svm_stridedScatterInit(svm_Kernel *s, svm_Processor *proc, svm_Stream *src, svm_Block *block, int64_t length,
                                 size_t stride, size_t elementsPerStride);
svm_Error svm_indexedGatherInit(svm_Kernel *g, svm_Processor *proc, svm_Block *block, svm_Stream *indices,
                                svm_Stream *dst, int64_t length, size_t elementsPerIndex, bool setEOS);
svm_Error svm_indexedScatterInit(svm_Kernel *s, svm_Processor *proc, svm_Stream *src, svm_Stream *indices,
                                 svm_Block *block, int64_t length, size_t elementsPerIndex);

#ifdef __cplusplus
}
#endif

#endif
