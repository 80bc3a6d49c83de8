/* Native code, through LLVM: run at once, written as a file, or explained.
 *
 * Everything here takes a module as the frontend gives it, and runs the passes itself. Where `entry` may be null, that
 * means every function of the module.
 */
#ifndef STREAMC_BACKEND_LLVM_LLVM_H
#define STREAMC_BACKEND_LLVM_LLVM_H

#include "ir/graph/graph.h"
#include "ir/pointer_entry.h"
#include "runtime/run.h"

typedef struct {
    const char *cpu;       /* as for --cpu: a name, `portable` or a list; null for this one */
    uint32_t threads;      /* 0 for STREAMC_THREADS, or else every core; in a file, STREAMC_THREADS overrides it */
    bool fast_math;        /* a multiply and an add may be fused */
    bool flush_subnormals; /* arithmetic takes and gives zero in their place */
    bool blocks;        /* a file also gets the functions that run in blocks; code that runs at once has only those */
    const char *prefix; /* in a file, goes before the names of entries and records; may be null */
    const char *soname; /* of a shared library; may be null */
    PointerEntries pointer_entries; /* if there are any, a file has just these */
} NativeOptions;

/* Whether C's `char` is unsigned on the CPUs that `NativeOptions.cpu` names, as it is on AArch64. */
bool native_has_unsigned_char(const char *cpu);

typedef struct NativeCode NativeCode;

/* Null after an error. The module must outlive the code. */
NativeCode *native_compile(const Module *module, const Function *entry, NativeOptions options, Diagnostics *diag);
void native_free(NativeCode *code);

/* Writes all that such code depends on, other than the module and streamc itself. */
bool native_describe_target(const Module *module, NativeOptions options, FILE *out, Diagnostics *diag);
void native_save(const NativeCode *code, FILE *out);
/* In place of `native_compile`, if the bytes were saved where all of that was the same. It trusts them. */
NativeCode *native_restore(const Module *module, const Function *entry, NativeOptions options, const char *saved,
                           size_t size, Diagnostics *diag);

/* Another way for a stream's bytes than its binding. Zeroed, it is none. */
typedef struct {
    FILE *file;      /* the bytes are read or written here as the run goes, and the binding is left alone */
    void *room;      /* an output is written here, as far as it fits; the binding gets only its whole size */
    size_t capacity; /* of the room, in bytes */
} NativeRoute;

/* `routes` is null, or has an item for each parameter. */
bool native_run(const NativeCode *code, Binding *bindings, const NativeRoute *routes, Diagnostics *diag);
/* The same for code that was compiled for blocks, which gets `block` records of each input at a time. */
bool native_run_blocks(const NativeCode *code, Binding *bindings, const NativeRoute *routes, size_t block,
                       Diagnostics *diag);

/* Why a call has stopped. */
typedef struct {
    bool lacked_memory, by_assert;
    uint32_t site; /* only `native_explain` knows where that is */
    char text[160];
} NativeFailure;

/* The same as `native_run` for routes without files. It needs no attempt, and any threads may call it at once. */
bool native_call(const NativeCode *code, Binding *bindings, const NativeRoute *routes, NativeFailure *failure);
void native_explain(const NativeCode *code, const NativeFailure *failure, Diagnostics *diag);
/* Whether an output may be written over an input that starts at the same address. Both are numbers of streams. */
bool native_may_replace(const NativeCode *code, uint32_t output, uint32_t input);

/* The state of code that was compiled for blocks. These need no attempt either. The first gives null without memory. */
typedef struct NativeBlocks NativeBlocks;
NativeBlocks *native_blocks_open(const NativeCode *code);
void native_blocks_close(NativeBlocks *blocks);
/* As `native_call`, but an output may overlap any input, and what does not fit its room comes first in the next push.
 * Only the last gives results. */
bool native_push(NativeBlocks *blocks, Binding *bindings, const NativeRoute *routes, bool is_last,
                 NativeFailure *failure);

/* Makes LLVM end the current attempt of ir/support/memory.h where it would abort for lack of memory. */
void llvm_catch_lack_of_memory(void);

typedef enum { NATIVE_LLVM, NATIVE_OBJECT, NATIVE_ARCHIVE, NATIVE_SHARED, NATIVE_HEADER } NativeOutput;

bool native_emit(const Module *module, const Function *entry, NativeOutput output, NativeOptions options, FILE *out,
                 Diagnostics *diag);

/* Why something was not done. The text is null if it was. */
typedef struct {
    const char *text;
    Place place;
} NativeObstacle;

typedef struct {
    Place place;
    uint32_t rows; /* that run at once */
    NativeObstacle not_widened, not_threaded;
    uint32_t inside; /* the line of the loop over streams that it runs as part of, or 0 */
} NativeLoop;

typedef enum { NATIVE_WHOLE, NATIVE_STRIPS, NATIVE_FUSED } NativeLink;

/* A program's call of a kernel, and how it gets its input from the call before. */
typedef struct {
    Place place;
    const char *kernel;
    NativeLink link;
    NativeObstacle not_fused;
} NativeCall;

typedef struct {
    const Function *function;
    LIST(NativeLoop) loops;
    LIST(NativeCall) calls;
    const StreamGraph *graph; /* of a program */
    Remarks remarks;          /* those of the passes, and then the code generator's own */
} NativeEntry;

typedef struct {
    const char *cpu, *instructions;
    uint32_t vector_lanes, lanes;
    LIST(NativeEntry) entries; /* each program is followed by the fused kernels that it runs */
} NativeReport;

bool native_report(Arena *arena, const Module *module, const Function *entry, NativeOptions options,
                   NativeReport *report, Diagnostics *diag);

#endif
