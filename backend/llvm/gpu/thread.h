/* The code of one GPU thread, which is one lane: what steps and grids both build with.
 *
 * A row is `lanes` neighbouring threads. Rows that share a warp may take different branches, so there an operation
 * across lanes names only the threads of its own row. A row of 64 is two warps, with a barrier of its own.
 */
#ifndef STREAMC_BACKEND_LLVM_GPU_THREAD_H
#define STREAMC_BACKEND_LLVM_GPU_THREAD_H

#include "backend/llvm/common/lower.h"
#include "backend/llvm/gpu/mapping.h"

enum { SPACE_GLOBAL = 1, SPACE_SHARED = 3 };

/* The one entry of a joined kernel. */
typedef struct {
    Ref function;
    Ref frame;  /* the block's own, in shared memory */
    Ref common; /* the one that the host gave */
    Ref leads;  /* a truth: this is the first block, which alone writes what the steps put out */
} JoinedEntry;

typedef struct {
    Lowering lowering; /* first, so that a hook can get from it to the whole */
    Emitter *e;
    const GpuPlan *plan;
    const Function *kernel;
    const JoinedEntry *joined; /* null if this step or grid is an entry of its own */
    uint32_t lanes, threads;
    const char *name;
    LLVMBasicBlockRef start;
    Ref frame, tid;
    Ref cid;            /* of the item that is being lowered */
    bool warp_is_whole; /* all its rows come to the operation that is being lowered */
    Ref exchange;       /* shared memory for rows of two warps */
} GpuThread;

/* Adds an entry, and moves to its first block. */
Ref entry_start(Emitter *e, const char *name, LLVMTypeRef *parameters, uint32_t count, uint32_t threads);
/* Starts KERNEL_`role``number`: as an entry, or where the builder is in a joined one. */
void thread_start(GpuThread *t, Emitter *e, const GpuPlan *plan, const JoinedEntry *joined, const char *role,
                  uint32_t number, uint32_t threads, LoweringHook *hook);
/* Asks ptxas to use so few registers that this many blocks fit on one multiprocessor. */
void thread_share_multiprocessor(GpuThread *t, uint32_t blocks);
/* A register such as "ctaid.x". */
Ref thread_special(Emitter *e, const char *name);
Ref shared_words(Emitter *e, const char *name, uint64_t words);
/* The same, named after the step or grid. */
Ref thread_shared(GpuThread *t, const char *name, uint64_t words);
/* A table in global memory, which all entries of the kernel share. `role` and `number` name it. */
Ref thread_constants(GpuThread *t, const char *role, uint32_t number, const Word *words, uint32_t count);
void thread_barrier(Emitter *e);
void thread_return_if(Emitter *e, Ref truth);
/* Ends the thread if an earlier step found too little room for a scan. The host then runs the kernel again. */
void thread_return_if_aborted(GpuThread *t);

static inline Ref ll_wide(Emitter *e, Ref word) { return ll_resize(e, word, 64); }

static inline Ref ll_equals(Emitter *e, Ref a, int64_t b) { return ll_compare(e, LLVMIntEQ, a, ll_like(e, a, b)); }

static inline Ref ll_least(Emitter *e, Ref a, Ref b) { return ll_intrinsic(e, "llvm.umin", REFS(a, b)); }

/* Like `ll_detour`, for a truth that is not rare. `ll_rejoin` ends it. */
Detour ll_when(Emitter *e, Ref truth);

/* Aligned to their size. Nothing may change what `load_invariant` reads while the entry runs. */
Ref load_aligned(Emitter *e, LLVMTypeRef type, Ref pointer);
Ref load_invariant(Emitter *e, LLVMTypeRef type, Ref pointer);
Ref store_aligned(Emitter *e, Ref value, Ref pointer);
/* Atomic accesses to global memory, of 32 or 64 bits, which order nothing else. */
Ref load_relaxed(Emitter *e, LLVMTypeRef type, Ref pointer);
void store_relaxed(Emitter *e, Ref value, Ref pointer);
/* Inline assembly that LLVM must leave where it is. */
Ref assemble(Emitter *e, const char *text, const char *constraints, LLVMTypeRef result, Ref *operands, uint32_t count);

/* 64 bits of the frame that an earlier step or grid wrote, or the host. */
Ref frame_long(GpuThread *t, size_t at);
Ref port_length(GpuThread *t, uint32_t stream);
/* The address of a record; `position` has 64 bits. */
Ref port_record(GpuThread *t, uint32_t stream, Ref position);
/* What a `peek` or `peek_at` gives, if this lane's next record is at `position`. */
Ref port_peek(GpuThread *t, const Instr *peek, Ref position);
/* Lowers `length` and `lookup`, and returns false for anything else. */
bool table_lower(GpuThread *t, Value value);
/* `i32`, or `i64` for a wide value. */
LLVMTypeRef type_of_value(const GpuThread *t, Value value);
/* The address of item `index` in an array of such integers. */
Ref ll_item(Emitter *e, LLVMTypeRef type, Ref pointer, Ref index);
/* This lane's part of a value's home, and of word `address` of an array that has a row for each word at `rows`. */
Ref home_of(GpuThread *t, Value value);
Ref array_word_at(GpuThread *t, Ref rows, Ref address);
/* The first contents of an array, one word for all lanes. */
Ref table_word(GpuThread *t, uint32_t array, Ref address);

void define_word(GpuThread *t, Value value, Ref word);
/* Of a leaf, or of a value that has a home. */
Ref fetch_value(GpuThread *t, Value value, bool invariant);
void define_imports(GpuThread *t, const GpuSegment *segment, bool invariant);
Ref combine_words(GpuThread *t, Op op, WordType type, Ref a, Ref b);
/* What an induction is in a round. */
Ref induction_at(GpuThread *t, Value phi, const Carry *carry, Ref round);

/* lanes.c. These take in the whole warp; `from` is a thread of it. What is read may have 32 or 64 bits. */
Ref warp_read(GpuThread *t, Ref word, Ref from);
Ref warp_ballot(GpuThread *t, Ref truth);
Ref warp_lane(GpuThread *t);
/* How many bits of a ballot are below bit `lane`, or in all. */
Ref bits_below(GpuThread *t, Ref ballot, Ref lane);
Ref bits_set(GpuThread *t, Ref ballot);

Ref row_read(GpuThread *t, Ref word, Ref lane);
/* A bit for each lane of the row. */
Ref row_ballot(GpuThread *t, Ref truth);
/* Lowers `comm`, `any`, `count`, `reduce` and `scan`, and returns false for anything else. */
bool row_lower(GpuThread *t, Value value);

/* steps.c and grid.c: all the steps and grids of the kernel. `joined` may be null. */
void steps_emit(Emitter *e, const GpuPlan *plan, const JoinedEntry *joined);
void grid_emit(Emitter *e, const GpuPlan *plan, const JoinedEntry *joined, const GpuSegment *segment);

/* joined.c */
void joined_emit(Emitter *e, const GpuPlan *plan);
/* What the host would have put at this place of the frame, of 32 or 64 bits. */
Ref joined_parameter(Emitter *e, const JoinedEntry *joined, const GpuShape *shape, uint32_t bits, size_t at);

#endif
