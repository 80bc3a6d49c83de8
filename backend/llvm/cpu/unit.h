/* The CPU code of a module's entries, in one LLVM module. */
#ifndef STREAMC_BACKEND_LLVM_CPU_UNIT_H
#define STREAMC_BACKEND_LLVM_CPU_UNIT_H

#include "backend/llvm/cpu/cpu.h"
#include "backend/llvm/cpu/frame.h"
#include "backend/llvm/llvm.h"
#include "ir/graph/partition.h"

typedef struct {
    const Function *kernel, *optimized;
    const Signature *borrower;
    KernelCode code;
} UnitKernel;

typedef struct {
    Emitter e;
    Arena arena; /* of optimised functions, which code that fails refers to */
    const Module *module;
    Cpu cpu;
    bool flushes_subnormals;
    KernelCatalog *catalog;
    LIST(UnitKernel) kernels; /* that have been compiled for that CPU */
    uint32_t longest_record;  /* that their streams have, in words */
} CpuUnit;

/* After an error there is nothing to free. */
bool unit_start(CpuUnit *unit, const Module *module, NativeOptions options, Diagnostics *diag);
void unit_free(CpuUnit *unit);
/* What is compiled from now on is for this CPU, of the same architecture, and shares no code with what came before. */
void unit_aim(CpuUnit *unit, Cpu cpu);

/* The `NativeEntryCode` of a kernel, which need not be the module's. It leaves the builder where it was. */
Ref unit_kernel(CpuUnit *unit, const Function *kernel, const Signature *borrower);
/* The same for the step of a resumable kernel. */
KernelCode unit_step(CpuUnit *unit, const Function *step);
/* What a kernel's code is made from. */
const Function *unit_optimized(CpuUnit *unit, const Function *kernel);
/* The `NativeEntryCode` of a program. `NativeRun.site` names values of the plan's `program`. */
Ref unit_program(CpuUnit *unit, const ChainPlan *plan, const Signature *borrower);
/* The same for the program of a `PointerEntry`, which is given the arrays' addresses in place of ports. */
Ref unit_pointer_program(CpuUnit *unit, const Function *function);

/* What a CPU fuses. It has no chains. */
PartitionTarget cpu_fusion(void);
/* How a CPU runs a program: it fuses what it can, and passes strips through queues between the rest. */
Partition cpu_plan(const Cpu *cpu, KernelCatalog *catalog, const Function *program);

#endif
