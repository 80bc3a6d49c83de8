/* Starts a unit, and compiles each of its kernels once. */
#include "backend/llvm/cpu/unit.h"

#include "backend/llvm/cpu/direct_streams.h"
#include "ir/graph/recompute.h"

/* Loops that have more gain nothing by being one, and LLVM's time grows faster than the code. */
enum { MOST_FUSED_ACCESSES = 48 };

/* So many words pass through a queue in the second-level cache in the time of so many instructions. */
enum { QUEUE_INSTRUCTIONS = 24, QUEUED_WORDS = 16 };

void unit_aim(CpuUnit *unit, Cpu cpu) {
    unit->cpu = cpu;
    unit->e.isa = cpu.isa;
    unit->e.vector_lanes = cpu.vector_lanes;
    unit->e.gathers_fast = cpu_gathers_fast(&cpu);
    unit->kernels.count = 0;
}

bool unit_start(CpuUnit *unit, const Module *module, NativeOptions options, Diagnostics *diag) {
    *unit = (CpuUnit){.module = module, .flushes_subnormals = options.flush_subnormals};
    if (!cpu_find(&unit->arena, options.cpu, &unit->cpu, diag)) {
        arena_free(&unit->arena);
        return false;
    }

    emitter_start(&unit->e, "streamc", unit->cpu.isa, unit->cpu.vector_lanes, options.fast_math);
    unit_aim(unit, unit->cpu);
    unit->catalog = catalog_new(&unit->arena, module, TARGET_VECTOR);
    return true;
}

void unit_free(CpuUnit *unit) {
    emitter_free(&unit->e);
    arena_free(&unit->arena);
}

const Function *unit_optimized(CpuUnit *unit, const Function *kernel) {
    for (uint32_t i = 0; i < unit->kernels.count; i++)
        if (unit->kernels.items[i].kernel == kernel) return unit->kernels.items[i].optimized;
    return passes_form_for_vectors(&unit->arena, kernel, NULL);
}

static KernelCode compiled(CpuUnit *unit, const Function *kernel, KernelForm form, const Signature *borrower) {
    for (uint32_t i = 0; i < unit->kernels.count; i++) {
        const UnitKernel *known = &unit->kernels.items[i];
        if (known->kernel == kernel && known->borrower == borrower) return known->code;
    }

    LLVMBasicBlockRef here = ll_here(&unit->e);
    const Signature *outer = unit->e.borrower;
    UnitKernel made = {.kernel = kernel, .optimized = unit_optimized(unit, kernel), .borrower = borrower};
    unit->e.borrower = borrower;
    made.code = kernel_emit(&unit->e, made.optimized, kernel, form);
    unit->e.borrower = outer;
    if (here) ll_move_to(&unit->e, here);

    for (uint32_t s = 0; s < kernel->streams.count; s++)
        unit->longest_record = MAX(unit->longest_record, kernel->streams.items[s].words);
    LIST_PUSH(&unit->arena, unit->kernels, made);
    return made.code;
}

Ref unit_kernel(CpuUnit *unit, const Function *kernel, const Signature *borrower) {
    return compiled(unit, kernel, KERNEL_WHOLE, borrower).code;
}

KernelCode unit_step(CpuUnit *unit, const Function *step) { return compiled(unit, step, KERNEL_STEP, NULL); }

static Obstacle refuses_strips(void *context, const StreamGraph *graph, const GraphNode *node) {
    (void)context;
    (void)graph;
    if (node->kind == GRAPH_BITCAST && node->outputs.items[0]->type->has_padding)
        return (Obstacle){"the padding of a `bitcast`'s records is cleared", node->place};
    return node->summary ? node->summary->not_resumable : (Obstacle){0};
}

PartitionTarget cpu_fusion(void) {
    return (PartitionTarget){.runs_rounds_at_once = true, .most_fused_accesses = MOST_FUSED_ACCESSES};
}

Partition cpu_plan(const Cpu *cpu, KernelCatalog *catalog, const Function *program) {
    ChainTarget queues = {.refuses = refuses_strips, .has_pipes = true, .copies_prefixes = true};
    PartitionTarget target = cpu_fusion();
    target.chains = &queues;

    const Function *optimized = passes_form(catalog->arena, program, FORM_VECTOR);
    const Function *recomputed =
        with_slices_recomputed(catalog, optimized, QUEUE_INSTRUCTIONS * cpu->vector_lanes / QUEUED_WORDS);
    return partition_of(catalog, with_direct_streams(catalog->arena, &catalog->module, recomputed), &target);
}

/* A name that is wrong is reported where code is made. */
bool native_has_unsigned_char(const char *cpu) {
    Arena arena = {0};
    Diagnostics ignored = {0};
    Cpu found;
    bool is_aarch64 = cpu && cpu_find(&arena, cpu, &found, &ignored) && found.level == CPU_AARCH64;

    diag_free(&ignored);
    arena_free(&arena);
    return is_aarch64;
}
