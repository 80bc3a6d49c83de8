/* Finds what `run --on gpu` would leave to the CPU. A library has no such way out. */
#include "backend/llvm/cpu/gpu_library/gpu_library.h"
#include "ir/record.h"

typedef struct {
    const Function *program;
    Diagnostics *diag;
    bool ok;
} ProgramCheck;

static void check_operation(void *context, Value value) {
    ProgramCheck *check = context;
    const Instr *instr = ir_at(check->program, value);
    if (instr->kind != INSTR_HOST || instr->host != HOST_SCATTER_ADD) return;

    Arena arena = {0};
    const Type *type = check->program->streams.items[instr->slots[0]].type;
    if (!gpu_addend_bytes(record_runs_text(&arena, type)))
        check->ok = diag_error(check->diag, instr->place,
                               "%s cannot run on a GPU: its `scatter_add` is of %s, and a GPU adds in any order, and "
                               "only integers that all have 32 bits or all 64",
                               check->program->signature.name, type_name(&arena, type));
    arena_free(&arena);
}

static bool check_kernel(const GpuLibrarySource *source, const KernelPlacement *placement, Diagnostics *diag) {
    const Signature *kernel = &placement->plan->kernel->signature;
    Obstacle obstacle = placement->obstacle;
    if (!obstacle.reason) return true;

    Place place = obstacle.place.line ? obstacle.place : kernel->place;
    if (!source->entry || !source->entry->is_program)
        return diag_error(diag, place, "%s cannot run on a GPU: %s", kernel->name, obstacle.reason);
    return diag_error(diag, place, "%s cannot run on a GPU, because it calls %s: %s", source->entry->signature.name,
                      kernel->name, obstacle.reason);
}

bool gpu_library_check(const GpuLibrarySource *source, Diagnostics *diag) {
    const ModulePlacement *placed = source->placed;
    bool ok = true;
    for (uint32_t i = 0; i < placed->kernels.count; i++)
        if (placed->kernels.items[i].is_launched) ok &= check_kernel(source, &placed->kernels.items[i], diag);

    for (uint32_t i = 0; i < source->module->functions.count; i++) {
        const Function *function = source->module->functions.items[i];
        if (!function->is_program || (source->entry && function != source->entry)) continue;

        ProgramCheck check = {placed->module->functions.items[i], diag, true};
        ir_walk(check.program, &check.program->body, check_operation, &check);
        ok &= check.ok;
    }

    if (!ok && !source->entry && source->module->functions.count > 1)
        diag_note(diag, NOWHERE, "to build one entry alone, give its name after the file's");
    return ok;
}
