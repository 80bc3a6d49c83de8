/* Puts a file's host code together: the machine's constants, the library, the kernels, and a routine for each entry. */
#include <assert.h>
#include <stdlib.h>

#include "ir/build.h"
#include "sched/fit.h"
#include "sched/stream/library.h"
#include "sched/stream/planner.h"

/* The host copies a stream through the SRF in pieces of an eighth of it. */
enum { PIECES_IN_SRF = 8 };

typedef LIST(const Function *) Programs;

typedef struct {
    const Function *function;
    HostOp op;
    const Instr *found;
} HostOpSearch;

static void look_at(void *context, Value value) {
    HostOpSearch *search = context;
    const Instr *instr = ir_at(search->function, value);
    if (!search->found && instr->kind == INSTR_HOST && instr->host == search->op) search->found = instr;
}

static const Instr *find_host_op(const Module *module, HostOp op) {
    HostOpSearch search = {.op = op};
    for (uint32_t i = 0; i < module->functions.count; i++) {
        search.function = module->functions.items[i];
        if (search.function->is_program) ir_walk(search.function, &search.function->body, look_at, &search);
    }
    return search.found;
}

static StreamTarget target_of(Arena *arena, const Machine *machine, const Module *module) {
    uint32_t block = MAX(machine->srf.block, machine->lanes);
    return (StreamTarget){.arena = arena,
                          .machine = machine,
                          .block = block,
                          .srf_words = machine->srf.words / block * block,
                          .catalog = catalog_new(arena, module, TARGET_CLUSTER)};
}

static void write_library(const StreamTarget *target, const UcFile *file, const Programs *programs, FILE *out) {
    HostLibrarySizes sizes = {.srf_words = target->srf_words,
                              .piece_words = MAX(target->srf_words / PIECES_IN_SRF / target->block, 1) * target->block};
    for (uint32_t i = 0; i < programs->count; i++)
        for (uint32_t k = 0; k < programs->items[i]->streams.count; k++)
            sizes.record_words = MAX(sizes.record_words, programs->items[i]->streams.items[k].words);

    host_library_write_constants(file, sizes, out);
    emit_merges(target, out);
    host_library_write_for_programs(out);
    emit_recipes(target, out);
}

/* Makes an entry of each function of the module: a program, or a launcher for a kernel. */
static bool lay_out_entries(StreamTarget *target, Programs *programs, ProgramLayout *layouts, Diagnostics *diag) {
    const KernelCatalog *catalog = target->catalog;

    for (uint32_t i = 0; i < catalog->given; i++) {
        const Function *function = catalog_kernel(catalog, i);
        if (!function->is_program && !streams_fit(callee_signature(target->callees.items[i]), target->machine, diag))
            return false;

        if (function->is_program) function = lower_bitcasts(target, function, diag);
        if (!function) return false;

        layouts[i] =
            function->is_program
                ? layout_program(target, function)
                : layout_launcher(target, build_launcher(target->arena, &function->signature, i, function->lanes), i);
        LIST_PUSH(target->arena, *programs, layouts[i].function);
    }
    return true;
}

static bool link_programs(const StreamTarget *target, UcFile *file, const Programs *programs,
                          const ProgramLayout *layouts, Diagnostics *diag) {
    UcHost *host = ARENA_NEW(target->arena, UcHost);
    TextWriter writer;
    FILE *out = text_writer_open(&writer);
    write_library(target, file, programs, out);
    for (uint32_t i = 0; i < programs->count; i++) emit_program(&layouts[i], host, out);
    host->text = text_writer_close(&writer, target->arena);

    for (uint32_t i = 0; i < programs->count; i++) {
        UcProgram program = {programs->items[i]->signature, host};
        LIST_PUSH(target->arena, file->programs, ARENA_COPY(target->arena, UcProgram, &program, 1));
    }
    return uc_host_parse(target->arena, host, diag);
}

static void add_called_kernels(const StreamTarget *target, UcFile *file, KernelSchedules *kernels) {
    for (uint32_t i = 0; i < target->callees.count; i++) {
        const Callee *callee = target->callees.items[i];
        if (callee && callee->step && (callee->is_called || i < target->catalog->given)) callee->step->is_called = true;
    }

    for (uint32_t i = 0; i < target->derived.count; i++) {
        Callee *callee = target->derived.items[i];
        if (!callee->is_called) continue;

        callee->number = file->kernels.count;
        LIST_PUSH(target->arena, *kernels, callee->schedule);
        LIST_PUSH(target->arena, file->kernels, callee->schedule.code);
    }
}

static void add_callee(StreamTarget *target, Callee callee) {
    LIST_PUSH(target->arena, target->callees, ARENA_COPY(target->arena, Callee, &callee, 1));
}

bool stream_schedule(Arena *arena, const Module *module, SchedMethod method, uint32_t threads, UcFile *file,
                     KernelSchedules *kernels, ProgramPlans *described, Diagnostics *diag) {
    StreamTarget target = target_of(arena, file->machine, module);
    target.method = method;
    target.threads = threads;

    for (uint32_t i = 0, number = 0; i < module->functions.count; i++) {
        Callee callee = {0};
        if (!module->functions.items[i]->is_program) {
            callee = (Callee){kernels->items[number], number, .summary = catalog_summary(target.catalog, i)};
            number++;
        }
        add_callee(&target, callee);
    }

    if (!add_table_forms(&target, kernels, diag)) return false;

    const Instr *range = find_host_op(module, HOST_RANGE);
    if (range) target.range = range_callee(&target, range->place, diag);
    if (range && !target.range) return false;

    Programs programs = {0};
    ProgramLayout *layouts = ARENA_ARRAY(arena, ProgramLayout, module->functions.count);
    if (!lay_out_entries(&target, &programs, layouts, diag)) return false;
    add_called_kernels(&target, file, kernels);

    for (uint32_t i = 0; i < programs.count; i++)
        if (layouts[i].graph) LIST_PUSH(arena, *described, describe_program(&layouts[i]));
    return link_programs(&target, file, &programs, layouts, diag);
}

/* Only the kernels' signatures are known here, so they stand in a module of functions with no bodies. */
bool stream_add_launchers(Arena *arena, UcFile *file, Diagnostics *diag) {
    if (file->programs.count) return true;

    Module module = {.lanes = file->machine->lanes};
    for (uint32_t i = 0; i < file->kernels.count; i++) {
        Function declared = {.signature = file->kernels.items[i].signature, .lanes = module.lanes};
        LIST_PUSH(arena, module.functions, ARENA_COPY(arena, Function, &declared, 1));
    }

    StreamTarget target = target_of(arena, file->machine, &module);
    for (uint32_t i = 0; i < file->kernels.count; i++)
        add_callee(&target, (Callee){.schedule.code = file->kernels.items[i], .number = i});

    Programs programs = {0};
    ProgramLayout *layouts = ARENA_ARRAY(arena, ProgramLayout, module.functions.count);
    return lay_out_entries(&target, &programs, layouts, diag) && link_programs(&target, file, &programs, layouts, diag);
}
