/* The CPUs that code can be built for, and LLVM's optimiser and code generator for each.
 *
 * Code uses the instructions of a CPU's level and no others, and is only tuned for the CPU itself. So the check that
 * an object makes of its level (runtime/native/cpu.c) covers all that it may run.
 */
#ifndef STREAMC_BACKEND_LLVM_CPU_CPU_H
#define STREAMC_BACKEND_LLVM_CPU_CPU_H

#include "backend/llvm/common/emit.h"
#include "runtime/native/native.h"

typedef struct {
    const char *name;
    CpuLevel level;
    const char *triple;
    const char *model, *features; /* LLVM's words for the level */
    const char *instructions;     /* ours */
    Isa isa;
    uint32_t vector_lanes;
} Cpu;

/* Whether its gather instruction beats a load for each lane, which AMD's do not. */
bool cpu_gathers_fast(const Cpu *cpu);

/* Takes one CPU's name, or `native`. */
bool cpu_named(Arena *arena, const char *name, Cpu *cpu, Diagnostics *diag);
bool cpu_runs_here(const Cpu *cpu);

/* From the oldest to the newest. They have one architecture, and no two have one level. */
typedef LIST(Cpu) CpuList;

/* cpu_list.c. Both take what --cpu does, or null for this machine's CPU. The second gives the newest of the list that
 * runs here, or else its oldest. */
bool cpu_find_list(Arena *arena, const char *names, CpuList *list, Diagnostics *diag);
bool cpu_find(Arena *arena, const char *names, Cpu *cpu, Diagnostics *diag);

/* Tells LLVM of the architectures, once. The functions below see to it themselves. */
void cpu_register_targets(void);

/* Gives the module the CPU's data layout, and the CPU's instructions to every function that has a body by now and comes
 * after `after`, which may be null. Other functions use only those that every CPU of the architecture has. */
void cpu_adopt(const Cpu *cpu, Emitter *e, Ref after);
void cpu_adopt_function(const Cpu *cpu, Emitter *e, Ref function);
bool cpu_has_adopted(Ref function);
/* `passes` is in the syntax of LLVM's `opt`, and runs before the usual ones. */
void cpu_optimize(const Cpu *cpu, Emitter *e, const char *passes);
/* Makes the module fit for CET, or for BTI and signed return addresses. `cpu_object` does so itself. */
void cpu_protect_branches(const Cpu *cpu, Emitter *e);
/* With `hurried`, the code is several times slower, and is made in linear time. */
LLVMMemoryBufferRef cpu_object(const Cpu *cpu, Emitter *e, bool hurried);

#endif
