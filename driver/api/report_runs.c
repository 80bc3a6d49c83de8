/* The whole runs that a report opens with: one on the user's data, and one on a sample for each other program. Each is
 * repeated with the changes that backend/report/whole_run.c proposes. */
#include "driver/api/report.h"
#include "driver/api/samples.h"
#include "ir/support/parallel.h"

enum {
    MOST_EVENTS = 2000,      /* stream instructions that a page draws */
    SAMPLE_CYCLES = 2000000, /* after which a sample is given up */
    SLOWEST_TRIAL = 3        /* times the run's own cycles, likewise */
};

/* The samples to try in turn: how many eighths of the SRF the widest input fills, and the value of each integer. In C
 * the integers are mostly the arrays' sizes, so the arrays are taken to have one dimension, and then two. */
typedef struct {
    uint32_t eighths, integer;
    uint32_t records; /* of each array, in C */
} Sample;

enum { MOST_SAMPLES = 4 };
static const Sample SAMPLES[][MOST_SAMPLES + 1] = {
    {{16, SAMPLE_INTEGER, 0}, {16, 1, 0}, {1, 1, 0}},
    {{0, 16384, 16384}, {0, 64, 64 * 64}, {0, 16, 16 * 16 * 16}, {0, 1, 64 * 64}}};

typedef struct {
    StreamcCompiler *compiler;
    ModelReport *report;
    const UcFile *file;
    const ReportRuns *request;

    /* Of the run at hand. */
    WholeRun run;
    CompiledEntry *entry;
    BoundArguments arguments;
    uint64_t digest;
    Diagnostics *bugs; /* by trial */
} RunMaker;

static StreamcStatus schedule_trial(Arena *arena, const RunMaker *maker, const RunTrial *trial,
                                    ModuleSchedule *schedule, Diagnostics *diag) {
    const Machine *machine = maker->report->machine;
    if (!trial->cut) {
        machine = machine_vary(arena, machine, trial->settings.items, trial->settings.count, diag);
        if (!machine) return STREAMC_ERROR_FAULT;
        return pipeline_schedule_on(maker->compiler, maker->entry, arena, machine, 1, schedule, diag);
    }

    const PipelineProducts *made = &maker->entry->made;
    if (!module_find(made->module, trial->cut->kernel->signature.name)) return STREAMC_ERROR_FAULT;
    return report_schedule_split(arena, made->module, made->function, trial->cut, machine,
                                 pipeline_method(maker->compiler), schedule, diag);
}

static StreamcStatus measure_trial(Arena *arena, const RunMaker *maker, const UcFile *file, RunTrial *trial,
                                   Diagnostics *diag) {
    SimOptions options = {.max_cycles = SLOWEST_TRIAL * maker->run.stats.cycles + 1};
    SimStats stats = {0};
    uint64_t digest = 0;
    if (!simulate_unkept(arena, file, &maker->arguments, options, &stats, &digest, diag)) return STREAMC_ERROR_FAULT;

    if (trial->cut && digest != maker->digest) {
        diag_error(diag, trial->cut->place, "splitting this if changed the outputs; this is a bug in streamc");
        return STREAMC_ERROR_BUG;
    }

    CostBreakdown area = cost_area(file->machine, maker->report->technology);
    CostBreakdown energy = cost_energy(file->machine, maker->report->technology, &stats.activity);
    trial->cycles = stats.cycles;
    trial->area_mm2 = cost_total(&area);
    trial->energy = cost_total(&energy);
    return STREAMC_SUCCESS;
}

static void run_trial(void *context, uint32_t index) {
    const RunMaker *maker = context;
    RunTrial *trial = &maker->run.trials.items[index];
    Arena arena = {0};
    Diagnostics diag = {0};

    ModuleSchedule schedule;
    StreamcStatus status = schedule_trial(&arena, maker, trial, &schedule, &diag);
    if (status == STREAMC_SUCCESS) status = measure_trial(&arena, maker, &schedule.file, trial, &diag);

    if (status == STREAMC_ERROR_BUG) {
        diag_note(&diag, NOWHERE, "this was when the report tried %s", trial->text);
        diag_take(&maker->bugs[index], &diag);
    }
    forget_failure(&diag);
    arena_free(&arena);
}

/* Makes the run and its trials, or gives false with the reason in `diag`. */
static bool run_on(RunMaker *maker, TextList bindings, uint64_t max_cycles, Diagnostics *diag) {
    Arena *arena = &maker->compiler->scratch;
    WholeRun *run = &maker->run;
    run->timeline = (SimTimeline){.arena = arena, .most = MOST_EVENTS};
    run->data = "";
    for (uint32_t i = 0; i < bindings.count; i++)
        run->data = arena_format(arena, "%s%s%s", run->data, i ? " " : "", bindings.items[i]);

    SimOptions options = {.max_cycles = max_cycles, .timeline = maker->request->has_timelines ? &run->timeline : NULL};
    bool ok = arguments_read(arena, &run->entry->signature, bindings, &maker->arguments, diag) &&
              check_no_outputs_bound(maker->compiler, &maker->arguments, "a report") &&
              simulate_unkept(arena, maker->file, &maker->arguments, options, &run->stats, &maker->digest, diag);
    if (ok) {
        run->energy = cost_energy(maker->report->machine, maker->report->technology, &run->stats.activity);
        model_advise_for_run(arena, maker->report, run, maker->request->method, maker->request->threads);
        run_propose(arena, maker->report, run);
        maker->bugs = ARENA_ARRAY(arena, Diagnostics, run->trials.count);
        parallel_for(run->trials.count, maker->request->threads, run_trial, maker);
    }

    arguments_free(&maker->arguments);
    return ok;
}

static void run_on_sample(RunMaker *maker) {
    Arena *arena = &maker->compiler->scratch;
    const Signature *signature = &maker->run.entry->signature;
    const char *first_refusal = NULL;

    bool is_c = frontend_c_function(maker->compiler->file->checked, 0);

    for (const Sample *sample = SAMPLES[is_c]; sample->integer; sample++) {
        uint64_t words =
            MIN((uint64_t)sample->eighths * maker->report->machine->srf.words / 8, (uint64_t)SAMPLE_CYCLES);
        uint32_t records = is_c ? sample->records : (uint32_t)MAX(words / MAX(widest_input(signature), 1), 1);

        Diagnostics diag = {0};
        bool ok = run_on(maker, sample_bindings(arena, signature, records, sample->integer), SAMPLE_CYCLES, &diag);
        maker->run.is_sample = *maker->run.data != '\0';
        if (!ok && !first_refusal)
            first_refusal = arena_format(arena, "it %s", run_refusal(arena, &maker->run.stats, SAMPLE_CYCLES, &diag));
        forget_failure(&diag);
        if (ok) return;
    }
    maker->run.refusal = first_refusal;
}

/* A trial compiles only its own entry, though the report may be on the whole file. */
static bool add_run(RunMaker *maker, const Function *function, TextList given) {
    StreamcCompiler *compiler = maker->compiler;
    maker->run = (WholeRun){.entry = function};
    maker->entry = compiler->file->entries.items;
    while (strcmp(maker->entry->public.name, function->signature.name) != 0) maker->entry++;
    if (!pipeline_reach(compiler, maker->entry, STAGE_IR)) return false;

    if (!given.count)
        run_on_sample(maker);
    else if (!run_on(maker, given, maker->request->max_cycles, &compiler->diag))
        return false;

    LIST_PUSH(&compiler->scratch, maker->report->runs, maker->run);
    return report_check_no_bugs(compiler, maker->bugs, maker->run.trials.count);
}

bool report_run_entries(StreamcCompiler *compiler, const CompiledEntry *entry, ModelReport *report,
                        const ReportRuns *request) {
    const Module *module = entry->made.module;
    RunMaker maker = {.compiler = compiler, .report = report, .file = &entry->made.schedule->file, .request = request};
    if (!compiler_check_assignments(compiler, request->bindings)) return false;

    const Function *given =
        entry->made.function ? entry->made.function : module->functions.items[module->functions.count - 1];
    if (request->bindings.count && !add_run(&maker, given, request->bindings)) return false;

    for (uint32_t i = 0; request->has_samples && i < report->programs.count; i++) {
        const Function *program = module_find(module, report->programs.items[i].signature->name);
        bool is_asked_for = !entry->made.function || program == given;
        bool is_done = request->bindings.count && program == given;
        if (is_asked_for && !is_done && !add_run(&maker, program, (TextList){0})) return false;
    }
    return true;
}

/* From the run on the user's data, if the kernel ran in that: as itself, as its step, or in a form for its tables. The
 * form that only makes indices goes over the same records as the one that follows it. */
static void take_nest_from_run(const ModelReport *report, const WholeRun *run, KernelReport *kernel) {
    uint64_t cycles = 0, calls = 0, records = 0;

    for (const KernelReport *form = report->kernels.items; form < report->kernels.items + report->kernels.count;
         form++) {
        const KernelStats *stats = run_kernel_stats(run, form);
        if (!stats || (form != kernel->step && form->schedule->source != kernel->schedule->source)) continue;

        const Signature *signature = &form->schedule->code.signature;
        cycles += stats->cycles;
        if (form->schedule->reach->choice.access == TABLES_INDICES_ONLY) continue;

        calls += stats->calls;
        for (uint32_t k = 0; kernel->nest.stream && k < signature->stream_count; k++)
            if (strcmp(signature_stream(signature, k)->name, kernel->nest.stream) == 0)
                records += stats->records_given[k];
    }

    double rounds = kernel->nest.stream ? (double)records / kernel->schedule->lowered->lanes : (double)calls;
    if (rounds == 0) return;
    kernel->nest.cycles = (double)cycles / rounds;
    kernel->nest.assumed = NULL;
}

void report_measure_nests(Arena *arena, const UcFile *file, ModelReport *report) {
    for (KernelReport *kernel = report->kernels.items; kernel < report->kernels.items + report->kernels.count;
         kernel++) {
        if (kernel->is_added) continue;

        kernel->nest = measure_nest(arena, file, kernel->schedule);
        bool has_data = report->runs.count && !report->runs.items[0].is_sample;
        if (kernel->nest.place.line && has_data) take_nest_from_run(report, &report->runs.items[0], kernel);
    }
}
