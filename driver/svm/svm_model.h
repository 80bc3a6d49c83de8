/* The Streaming Virtual Machine on the simulator. docs/svm_model.md describes it.
 *
 * Opening a `.uc` file gives a machine for the calls of svm.h, which become stream instructions. Control code runs in
 * no simulated time: cycles pass only while it sends an instruction, waits, or asks for a status. `svm_machineDestroy`
 * closes the machine, and `svm_machineExplain` has the particulars of each error.
 */
#ifndef STREAMC_SVM_MODEL_H
#define STREAMC_SVM_MODEL_H

#include <stdio.h>

#include "runtime/svm/svm.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { SVM_DEFAULT_DRAM_SIZE = 64 << 20, SVM_MESSAGE_SIZE = 512 };

/* All zeros asks for the defaults. */
typedef struct {
    void *dram;         /* the caller's bytes, aligned to 4; with null, the machine allocates them, zeroed */
    size_t dramSize;    /* with 0 and no bytes, SVM_DEFAULT_DRAM_SIZE */
    FILE *trace;        /* gets what `--trace` writes; it is complete when the machine has been destroyed */
    uint64_t maxCycles; /* the simulator stops after so many; 0 for no limit */
} svm_ModelOptions;

typedef struct {
    svm_Machine *machine;
    svm_Memory *dram, *srf;  /* `svm_machineAddRAM` adds more DRAM */
    svm_Processor *clusters; /* the stream processor, for compiled kernels */
    svm_Processor *dma;      /* for DMA kernels; each takes whichever of the engines is free */
    unsigned lanes, dmaEngines;

    size_t dramSize, srfSize; /* in bytes; the second leaves out the part that the library keeps */
    size_t srfAlignment;      /* a stream or block in the SRF starts on a multiple of so many bytes */

    char message[SVM_MESSAGE_SIZE]; /* why the file could not be opened */
} svm_Model;

/* Takes a `.uc` file or its text form. `options` may be null. After an error all but `message` is zero. */
svm_Error svm_modelOpen(svm_Model *model, const char *path, const svm_ModelOptions *options);

/* The work function of a kernel of the file, by its name in the source. It takes the data that `SVM_WORK` describes.
 * It stands for the kernel's place in that source, which must be among the first 1,024. So give it only to a machine of
 * the same source: another would run its own kernel of that place. */
svm_Error svm_modelFindWork(svm_Machine *machine, const char *name, svm_Work *work);

/* As `--stats` has them. The five kinds of cycle add up to `cycles`. */
typedef struct {
    uint64_t cycles;
    uint64_t kernelLoops, kernelOverhead, memoryWait, microcodeWait, hostWait;
    uint64_t memoryWords, microcodeWords, srfWords, registerWords;
    uint64_t arithmeticOperations, rowActivations, streamInstructions;
} svm_ModelStats;

/* Both first let all that has been sent complete, and count from the opening. The second writes what `--breakdown`
 * does. */
svm_Error svm_modelGetStats(svm_Machine *machine, svm_ModelStats *stats);
svm_Error svm_modelPrintBreakdown(svm_Machine *machine, FILE *out);

#ifdef __cplusplus
}
#endif

#endif
