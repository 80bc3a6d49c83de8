/* The report on the machine model: counts what each loop's schedule uses, and makes remarks of schedules and plans. */
#include <stdlib.h>

#include "backend/report/analysis.h"
#include "backend/report/report.h"

static const double LARGE_SHARE = 0.1; /* of a run, from which a tail or setup loop gets a verdict */

const char *resource_name(Arena *arena, const Signature *signature, const ResourceBound *resource) {
    if (resource->stream == NO_STREAM) return resource->name;
    return arena_format(arena, "stream %s", signature_stream(signature, (uint32_t)resource->stream)->name);
}

const char *loop_limit_name(Arena *arena, const Signature *signature, const LoopSchedule *loop) {
    return loop->bound_by_recurrence ? "recurrence" : resource_name(arena, signature, &loop->resources.items[0]);
}

bool loop_switches(const LoopSchedule *loop) {
    for (uint32_t i = 0; i < loop->ops.count; i++)
        if (loop->ops.items[i].code.op.kind == MICRO_TURN) return true;
    return false;
}

const LoopSchedule *loop_at(const KernelSchedule *schedule, LoopRole role, Place place, uint32_t ordinal) {
    for (const LoopSchedule *loop = schedule->loops.items; loop < schedule->loops.items + schedule->loops.count; loop++)
        if (loop->role == role && same_place(loop->place, place) && ordinal-- == 0) return loop;
    return NULL;
}

const LoopSchedule *loop_counterpart(const KernelSchedule *schedule, uint32_t index, const KernelSchedule *other) {
    const LoopSchedule *loop = &schedule->loops.items[index];
    uint32_t ordinal = 0;
    while (loop_at(schedule, loop->role, loop->place, ordinal) != loop) ordinal++;
    return loop_at(other, loop->role, loop->place, ordinal);
}

const WholeRun *model_run_of(const ModelReport *report, const char *entry) {
    for (const WholeRun *run = report->runs.items; run < report->runs.items + report->runs.count; run++)
        if (!run->refusal && strcmp(run->entry->signature.name, entry) == 0) return run;
    return NULL;
}

static bool is_copy(const ScheduledOp *op) { return micro_class(op->code.op) == CLASS_COPY; }

/* Names the value that an added operation carries, by following copies and spills back to where it was computed. */
static const char *value_of(Arena *arena, const LoopSchedule *loop, const ScheduledOp *op) {
    for (uint32_t steps = 0; !op->name && op->added && steps < loop->ops.count; steps++) {
        if (!is_copy(op) && op->code.op.kind != MICRO_STORE) break;
        if (op->code.reads[0].is_immediate) return "a constant";
        if (op->arguments[0].from == NO_OP) return "a value from before the loop";
        op = &loop->ops.items[op->arguments[0].from];
    }

    if (op->name) return op->name;
    if (op->code.op.kind == MICRO_IMMEDIATE) return "a constant";
    if (op->added && op->code.op.kind == MICRO_LOAD) return "an unnamed value";

    const char *name = micro_name(arena, op->code.op);
    return op->code.place.line ? arena_format(arena, "%s of line %u", name, op->code.place.line) : name;
}

static void count_added(Overhead *overhead, const ScheduledOp *op) {
    bool spills = op->code.op.kind == MICRO_LOAD || op->code.op.kind == MICRO_STORE;
    if (is_copy(op)) {
        overhead->copies++;
    } else if (spills) {
        overhead->spills++;
    } else {
        overhead->recomputations++;
    }
}

static int most_added_first(const void *left, const void *right) {
    const Overhead *a = left;
    const Overhead *b = right;
    uint32_t in_a = a->copies + a->spills + a->recomputations;
    uint32_t in_b = b->copies + b->spills + b->recomputations;
    return in_a != in_b ? (in_a < in_b) - (in_a > in_b) : strcmp(a->value, b->value);
}

static void note_added(Arena *arena, ResourceUsage *usage, const LoopSchedule *loop, const ScheduledOp *op) {
    const char *value = value_of(arena, loop, op);
    uint32_t at = 0;
    while (at < usage->overheads.count && strcmp(usage->overheads.items[at].value, value) != 0) at++;
    if (at == usage->overheads.count) LIST_PUSH(arena, usage->overheads, (Overhead){.value = value});

    count_added(&usage->overheads.items[at], op);
    count_added(&usage->total, op);
    usage->unit_added[op->code.unit]++;
}

static ResourceUsage loop_usage(Arena *arena, const Machine *machine, const LoopSchedule *loop) {
    ResourceUsage usage = {.unit_cycles = ARENA_ARRAY(arena, uint32_t, machine->units.count),
                           .unit_added = ARENA_ARRAY(arena, uint32_t, machine->units.count),
                           .bus_cycles = ARENA_ARRAY(arena, uint32_t, machine->buses.count),
                           .file_reads = ARENA_ARRAY(arena, uint32_t, machine->files.count),
                           .file_writes = ARENA_ARRAY(arena, uint32_t, machine->files.count),
                           .slots = ARENA_ARRAY(arena, uint32_t, machine->slot_groups.count)};

    for (const ScheduledOp *op = loop->ops.items; op < loop->ops.items + loop->ops.count; op++) {
        const UcOp *code = &op->code;
        const Unit *unit = &machine->units.items[code->unit];
        usage.unit_cycles[code->unit] += unit->timing[micro_class(code->op)].interval;
        for (uint32_t g = 0; g < machine->slot_groups.count; g++)
            usage.slots[g] += machine->slot_groups.items[g].units[code->unit];
        if (code->bus != NO_BUS) usage.bus_cycles[code->bus]++;
        for (uint32_t k = 0; k < code->read_count; k++)
            usage.file_reads[unit->inputs[code->reads[k].input]] += !code->reads[k].is_immediate;
        for (uint32_t k = 0; k < code->writes.count; k++) usage.file_writes[code->writes.items[k].file]++;
        if (op->added) note_added(arena, &usage, loop, op);
    }

    if (usage.overheads.count) qsort(usage.overheads.items, usage.overheads.count, sizeof(Overhead), most_added_first);
    return usage;
}

const char *buffer_role_name(BufferRole role) {
    static const char *const names[] = {
        [BUFFER_INPUT] = "input", [BUFFER_INNER] = "inner", [BUFFER_OUTPUT] = "output", [BUFFER_STATE] = "state"};
    return names[role];
}

static Remark loop_remark(Arena *arena, const Signature *signature, const LoopSchedule *loop) {
    return (Remark){REMARK_LOOP_SCHEDULED, loop->place,
                    .figures = {FIGURE("ii", loop->ii), FIGURE("unroll", loop->unroll), FIGURE("stages", loop->stages),
                                FIGURE("cycles", loop_cycles(loop)), FIGURE("bound", loop_bound(loop)),
                                FIGURE_TEXT("bound_by", loop_limit_name(arena, signature, loop))}};
}

static Remark mapping_remark(const Machine *machine, const Function *kernel, const LoopSchedule *loop) {
    return (Remark){REMARK_LANES_MAPPED, loop->place,
                    .figures = {FIGURE("lanes", kernel->lanes), FIGURE("onto", machine->lanes),
                                FIGURE("cycles", loop_cycles_per_source_round(loop)),
                                FIGURE("busy_percent", 100 * busy_lanes(kernel, machine, loop)),
                                FIGURE("moves", loop->mapped->moves), FIGURE("rounds", loop->mapped->rounds)}};
}

static bool have_equal_limits(const LoopSchedule *a, const LoopSchedule *b) {
    if (a->res_mii != b->res_mii || a->rec_mii != b->rec_mii || a->bound_by_recurrence != b->bound_by_recurrence)
        return false;
    if (!a->resources.count || !b->resources.count) return a->resources.count == b->resources.count;

    const ResourceBound *in_a = a->resources.items, *in_b = b->resources.items;
    return in_a->stream == in_b->stream && strcmp(in_a->name, in_b->name) == 0 && strcmp(in_a->load, in_b->load) == 0;
}

static bool are_copies(const LoopSchedule *a, const LoopSchedule *b) {
    return same_place(a->place, b->place) && a->role == b->role && a->pipelined == b->pipelined && a->ii == b->ii &&
           a->unroll == b->unroll && a->stages == b->stages && have_equal_limits(a, b);
}

static void find_copies(KernelReport *kernel) {
    LoopReport *loops = kernel->loops.items;
    for (uint32_t i = 0; i < kernel->loops.count; i++) {
        uint32_t first = 0;
        while (!are_copies(loops[first].schedule, loops[i].schedule)) first++;
        loops[i].first_copy = first;
        loops[first].copies++;
    }
}

/* `operation` is a name such as `div.uint`. The passes may have changed its type, so any type counts. */
static bool has_operation(const Function *kernel, const char *operation) {
    size_t length = strcspn(operation, ".");
    for (Value value = 1; value < kernel->instrs.count; value++) {
        if (!is_kind(kernel, value, INSTR_ARITH)) continue;

        const char *name = op_name(ir_at(kernel, value)->op);
        if (strlen(name) == length && strncmp(name, operation, length) == 0) return true;
    }
    return false;
}

/* The schedule's remarks, with a reason for each on an operation that the reader would look for in vain. */
static Remarks explained_remarks(Arena *arena, const KernelSchedule *schedule) {
    Remarks remarks = {0};
    for (uint32_t i = 0; i < schedule->remarks.count; i++) {
        Remark remark = schedule->remarks.items[i];
        bool is_on_operation = remark.kind == REMARK_SUBSTITUTED || remark.kind == REMARK_EMULATED;
        if (is_on_operation && !has_operation(schedule->source, remark_figure(&remark, "operation").text))
            remark.why.reason = "the source has none, but the compiler added it";
        LIST_PUSH(arena, remarks, remark);
    }
    return remarks;
}

static void add_kernel(Arena *arena, Report *report, const ModuleSchedule *module, uint32_t number) {
    const KernelSchedule *schedule = &module->kernels.items[number];
    const Signature *signature = &schedule->code.signature;
    KernelReport kernel = {.schedule = schedule, .number = number, .is_added = number >= module->source_kernels};

    Remarks verdicts = {0};
    for (uint32_t i = 0; i < schedule->loops.count; i++) {
        const LoopSchedule *loop = &schedule->loops.items[i];
        LIST_PUSH(arena, kernel.loops,
                  (LoopReport){.schedule = loop,
                               .usage = loop_usage(arena, report->model->machine, loop),
                               .has_verdict = loop->role == ROLE_MAIN});
        if (loop->role == ROLE_MAIN) remark_add(arena, &verdicts, loop_remark(arena, signature, loop));
        if (loop->mapped) remark_add(arena, &verdicts, mapping_remark(report->model->machine, schedule->source, loop));
    }

    if (schedule->spill_words)
        remark_add(arena, &verdicts,
                   (Remark){REMARK_KERNEL_SPILLS, .figures = {FIGURE("words", schedule->spill_words)}});

    find_copies(&kernel);
    claim_bounds(arena, report->model->machine, &kernel);
    LIST_PUSH(arena, report->model->kernels, kernel);
    report_add_entry(arena, report, schedule->source, NULL, verdicts, explained_remarks(arena, schedule));
}

/* The pass that makes a step says how much state it has. */
static void find_kernel_of_step(ModelReport *model, KernelReport *step) {
    Remarks remarks = step->schedule->remarks;
    for (uint32_t i = 0; i < remarks.count; i++) {
        if (remarks.items[i].kind != REMARK_RESUMABLE) continue;

        for (KernelReport *kernel = model->kernels.items; kernel < step; kernel++) {
            if (kernel->schedule->source != step->schedule->step_of) continue;
            kernel->step = step;
            step->step_of = kernel;
            step->state_words = (uint32_t)remark_figure(&remarks.items[i], "state_words").number;
        }
    }
}

static void add_program(Arena *arena, Report *report, const ProgramPlan *plan) {
    Remarks verdicts = {0};
    for (const PlannedStep *step = plan->steps.items; step < plan->steps.items + plan->steps.count; step++) {
        Remark chain = {REMARK_CHAIN_PLANNED, step->calls.items[0].place,
                        .figures = {FIGURE("calls", step->calls.count), FIGURE("strip_records", step->strip_records)}};
        if (step->strip_records) remark_add(arena, &verdicts, chain);
    }

    /* The first streams are the parameters, which are always in memory. */
    Remarks others = {0};
    for (uint32_t i = plan->signature->stream_count; i < plan->streams.count; i++) {
        const StreamFate *stream = &plan->streams.items[i];
        for (uint32_t k = 0; stream->residence == RESIDES_IN_MEMORY && k < stream->reasons.count; k++)
            remark_add(arena, &others,
                       (Remark){REMARK_STREAM_IN_MEMORY, stream->reasons.items[k].place,
                                .figures = {FIGURE_TEXT("stream", stream->name)}, .why = stream->reasons.items[k]});
    }
    remarks_add_all(arena, &others, plan->remarks);

    report_add_entry(arena, report, plan->graph->program, plan->graph, verdicts, others);
}

Report *report_of_model(Arena *arena, const Source *source, const ModuleSchedule *schedule) {
    const Machine *machine = schedule->file.machine;
    ModelReport *model = ARENA_NEW(arena, ModelReport);
    *model = (ModelReport){.machine = machine, .programs = schedule->programs};
    Report *report = ARENA_NEW(arena, Report);
    *report = (Report){.source = source, .target = machine->name, .lanes = machine->lanes, .model = model};

    for (uint32_t i = 0; i < schedule->kernels.count; i++)
        if (!schedule->kernels.items[i].is_mover) add_kernel(arena, report, schedule, i);
    for (uint32_t i = 0; i < model->kernels.count; i++) find_kernel_of_step(model, &model->kernels.items[i]);
    for (uint32_t i = 0; i < schedule->programs.count; i++) add_program(arena, report, &schedule->programs.items[i]);
    return report;
}

static Analysis analysis_of(Arena *arena, const ModelReport *report, const KernelReport *kernel, SchedMethod method,
                            uint32_t threads) {
    return (Analysis){arena,  report->machine, kernel->schedule->source,
                      method, threads,         kernel->schedule->reach->choice};
}

void model_advise(Arena *arena, ModelReport *report, SchedMethod method, uint32_t threads) {
    /* A step has the loop of its kernel, and that has the advice. */
    for (KernelReport *kernel = report->kernels.items; kernel < report->kernels.items + report->kernels.count;
         kernel++) {
        if (kernel->step_of) continue;

        Analysis analysis = analysis_of(arena, report, kernel, method, threads);
        advise(&analysis, kernel);
        if (!kernel->is_added) find_splits(&analysis, kernel);
    }
}

void model_advise_for_run(Arena *arena, ModelReport *report, const WholeRun *run, SchedMethod method,
                          uint32_t threads) {
    for (KernelReport *kernel = report->kernels.items; kernel < report->kernels.items + report->kernels.count;
         kernel++) {
        if (kernel->step_of) continue;

        for (uint32_t i = 0; i < kernel->loops.count; i++)
            kernel->loops.items[i].has_verdict |= run_share(run, run_loop_cycles(run, kernel, i)) >= LARGE_SHARE;

        Analysis analysis = analysis_of(arena, report, kernel, method, threads);
        advise(&analysis, kernel);
    }
}
