/* Makes an entry's report for an engine, and hands it to a renderer or, as remarks, to the caller. */
#include "driver/api/report.h"
#include "backend/report/json/json.h"
#include "backend/report/text/text.h"
#include "driver/api/bindings.h"

static Report *make_native_report(StreamcCompiler *compiler, const PipelineProducts *made) {
    Arena *arena = &compiler->scratch;
    NativeReport *native = ARENA_NEW(arena, NativeReport);
    NativeOptions options = {.cpu = compiler->options.cpu};
    if (!native_report(arena, made->module, made->function, options, native, &compiler->diag)) return NULL;

    return report_of_native(arena, compiler->file->source, native);
}

Report *compiler_report(StreamcCompiler *compiler, CompiledEntry *entry, StreamcEngine engine) {
    const char *name = streamc_engine_name(engine);
    if (!name || engine == STREAMC_ON_INTERP || engine == STREAMC_ON_ALL) {
        compiler_misuse(compiler, "there is no report for --on %s", name ? name : "that engine");
        return NULL;
    }

    const PipelineProducts *made = &entry->made;
    if (!pipeline_reach(compiler, entry, STAGE_IR)) return NULL;
    if (engine == STREAMC_ON_NATIVE) return make_native_report(compiler, made);
    if (engine != STREAMC_ON_SIM)
        return pipeline_reach(compiler, entry, STAGE_GPU_PLANS)
                   ? report_of_gpu(&compiler->scratch, compiler->file->source, &made->gpu)
                   : NULL;

    if (!pipeline_reach(compiler, entry, STAGE_MICROCODE)) return NULL;
    return report_of_model(&compiler->scratch, compiler->file->source, made->schedule);
}

/* ---- streamc_report ---- */

bool report_check_no_bugs(StreamcCompiler *compiler, Diagnostics *bugs, uint32_t count) {
    bool ok = true;
    for (uint32_t i = 0; i < count; i++) {
        if (ok && bugs[i].errors) {
            diag_take(&compiler->diag, &bugs[i]);
            compiler->failure = STREAMC_ERROR_BUG;
            ok = false;
        }
        diag_free(&bugs[i]);
    }
    return ok;
}

typedef struct {
    const StreamcEntry *entry;
    StreamcReportOptions options;
    FILE *out;
} ReportRequest;

static bool check_request(StreamcCompiler *compiler, const StreamcReportOptions *options) {
    if (options->format > STREAMC_FORMAT_HTML)
        return compiler_misuse(compiler, "a report is text, json or html; csv is for explore");

    if (options->bindings && *options->bindings && options->engine != STREAMC_ON_SIM)
        return compiler_misuse(compiler, "only a report on the model takes NAME=VALUE, to simulate a run");
    return true;
}

/* Such a program has only one run, for which there is no data to give. */
static bool takes_no_data(const Function *entry) {
    bool takes_none = entry && entry->is_program;
    for (uint32_t i = 0; takes_none && i < entry->signature.params.count; i++)
        takes_none = param_is_written(&entry->signature.params.items[i]);
    return takes_none;
}

/* Scripts read JSON for its schedules, so that has advice only with data, and no run on a sample. */
static bool measure_model(StreamcCompiler *compiler, const CompiledEntry *entry, const StreamcReportOptions *options,
                          ModelReport *model) {
    Arena *arena = &compiler->scratch;

    /* The solver takes seconds, which the many trials would multiply. */
    SchedMethod method = pipeline_method(compiler) == SCHED_EXACT ? SCHED_MODULO : pipeline_method(compiler);
    ReportRuns runs = {.bindings = texts_of(arena, options->bindings),
                       .max_cycles = options->max_cycles,
                       .has_samples = options->format != STREAMC_FORMAT_JSON || takes_no_data(entry->made.function),
                       .has_timelines = options->format == STREAMC_FORMAT_HTML,
                       .method = method,
                       .threads = pipeline_threads(compiler)};

    const Technology *technology = compiler_technology(compiler);
    if (!technology) return false;
    model_add_costs(model, technology);

    if (runs.has_samples || runs.bindings.count) {
        model_advise(arena, model, method, runs.threads);
        if (!report_run_entries(compiler, entry, model, &runs)) return false;
        if (!report_simulate_splits(compiler, model, method, runs.threads)) return false;
    }

    report_measure_nests(arena, &entry->made.schedule->file, model);
    return true;
}

static bool write_report(StreamcCompiler *compiler, void *context) {
    const ReportRequest *request = context;
    const StreamcReportOptions *options = &request->options;
    CompiledEntry *entry = check_request(compiler, options) ? compiler_entry_or_all(compiler, request->entry) : NULL;
    const Report *report = entry ? compiler_report(compiler, entry, options->engine) : NULL;
    if (!report || (report->model && !measure_model(compiler, entry, options, report->model))) return false;

    if (options->format == STREAMC_FORMAT_JSON)
        report_json(report, request->out);
    else if (options->format == STREAMC_FORMAT_HTML)
        report_html(report, request->out);
    else
        report_text(report, request->out);
    return true;
}

StreamcStatus streamc_report(StreamcCompiler *compiler, const StreamcEntry *entry, const StreamcReportOptions *options,
                             FILE *out) {
    return compiler_call(compiler, write_report,
                         &(ReportRequest){entry, options ? *options : (StreamcReportOptions){0}, out});
}

/* ---- streamc_remarks ---- */

typedef struct {
    const StreamcEntry *entry;
    StreamcEngine engine;
    LIST(StreamcRemark) remarks;
} RemarksRequest;

static const char *path_of(Place place) { return place.source ? place.source->path : NULL; }

/* The remark's texts must be in the arena already. */
static StreamcRemark public_remark(Arena *arena, const Remark *remark) {
    static const StreamcOutcome outcomes[] = {[REMARKED_DONE] = STREAMC_OUTCOME_DONE,
                                              [REMARKED_MISSED] = STREAMC_OUTCOME_MISSED,
                                              [REMARKED_NOTED] = STREAMC_OUTCOME_NOTED};

    uint32_t count = remark_figure_count(remark);
    StreamcFigure *figures = ARENA_ARRAY(arena, StreamcFigure, count);
    for (uint32_t i = 0; i < count; i++)
        figures[i] = (StreamcFigure){remark->figures[i].name, remark->figures[i].number, remark->figures[i].text};

    return (StreamcRemark){.kind = remark_key(remark->kind),
                           .outcome = outcomes[remark_outcome(remark->kind)],
                           .entry = remark->entry,
                           .text = remark_sentence(arena, remark),
                           .path = path_of(remark->place),
                           .position = {remark->place.line, remark->place.column},
                           .figures = figures,
                           .figure_count = count,
                           .reason = remark->why.reason,
                           .reason_path = path_of(remark->why.place),
                           .reason_position = {remark->why.place.line, remark->why.place.column}};
}

static bool list_remarks(StreamcCompiler *compiler, void *context) {
    RemarksRequest *request = context;
    CompiledEntry *entry = compiler_entry_or_all(compiler, request->entry);
    const Report *report = entry ? compiler_report(compiler, entry, request->engine) : NULL;
    if (!report) return false;

    /* They are to last as long as the call's messages do. */
    Arena *arena = &compiler->diag.arena;
    Remarks kept = {0};
    for (uint32_t i = 0; i < report->entries.count; i++)
        remarks_add_all(arena, &kept, report->entries.items[i].remarks);
    for (uint32_t i = 0; i < kept.count; i++) LIST_PUSH(arena, request->remarks, public_remark(arena, &kept.items[i]));
    return true;
}

StreamcStatus streamc_remarks(StreamcCompiler *compiler, const StreamcEntry *entry, StreamcEngine engine,
                              const StreamcRemark **remarks, size_t *count) {
    RemarksRequest request = {.entry = entry, .engine = engine};
    StreamcStatus status = compiler_call(compiler, list_remarks, &request);

    *remarks = status == STREAMC_SUCCESS ? request.remarks.items : NULL;
    *count = status == STREAMC_SUCCESS ? request.remarks.count : 0;
    return status;
}
