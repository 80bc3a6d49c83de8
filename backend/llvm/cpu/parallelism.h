/* Decides how a kernel's main loops run on a CPU: how many rows at once, and whether on several threads. */
#ifndef STREAMC_BACKEND_LLVM_CPU_PARALLELISM_H
#define STREAMC_BACKEND_LLVM_CPU_PARALLELISM_H

#include "backend/llvm/cpu/narrowing.h"
#include "backend/llvm/cpu/slp.h"
#include "ir/passes/passes.h"

typedef struct {
    const Rounds *rounds;
    Obstacle not_widened, not_threaded;
    bool takes_turns;    /* a `poke` needs the steps to run in order, though they carry nothing */
    uint32_t rows;       /* rounds that run side by side, which make one step */
    bool any_spans_rows; /* an `any` may be taken over all of them */
    uint64_t work;       /* of a step, roughly, in vector operations */
    bool *unchecked;     /* by stream: the runtime makes sure of its span before a batch */
    SlpPlan slp;
    NarrowPlan narrow;
    uint32_t vector_lanes; /* that fill a register: with words, or else with the narrow values */
    /* By value. */
    bool *inside;
    bool *varies; /* between the rows of a step; null if there is only one */
} LoopPlan;

static inline bool plan_has_threads(const LoopPlan *plan) { return !plan->not_threaded.reason && !plan->takes_turns; }

/* In cycles, roughly. */
uint32_t plan_latency(const Instr *instr);

/* False unless the value is the main loop of a loop over streams. The kernel is optimised. */
bool plan_loop(Arena *arena, const Function *kernel, Value loop, uint32_t vector_lanes, LoopPlan *plan);

#endif
