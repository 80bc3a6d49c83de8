/* `streamc run`: chooses the engine, has the data read, opens the outputs, runs, and writes them. */
#include <string.h>

#include "driver/cli/invocation.h"

/* The GPU engines run natively what they cannot take. To a run, --threads is a limit, which every engine keeps. */
uint32_t engine_uses(StreamcEngine engine) {
    uint32_t native = USES_THREADS | USES_PASSES | USES_CPU | USES_FLOAT_CODE;
    uint32_t sim = USES_THREADS | USES_PASSES | USES_SCHEDULER | USES_SIMULATOR;

    switch (engine) {
    case STREAMC_ON_NATIVE: return native | USES_BLOCKS;
    case STREAMC_ON_GPU:
    case STREAMC_ON_GPU_EMULATED: return native;
    case STREAMC_ON_SIM: return sim;
    case STREAMC_ON_INTERP: return USES_THREADS | USES_PASSES | USES_PLAIN_IR;
    case STREAMC_ON_ALL: return native | sim | USES_BLOCKS;
    }
    return 0;
}

static StreamcEngine choose_engine(const Invocation *invocation) {
    const CommandLine *options = &invocation->options;
    if (options->engine.given) return (StreamcEngine)options->engine.index;

    bool schedules = options->machine || options->sched.given || options_change_model(options);
    bool simulates = options->trace || options->breakdown || options->list_cycles.given || options->max_cycles ||
                     options->technology;
    return schedules || simulates || invocation_has_microcode(invocation) ? STREAMC_ON_SIM : STREAMC_ON_NATIVE;
}

static bool check_usage(Invocation *invocation, StreamcEngine engine) {
    if (engine != STREAMC_ON_SIM && invocation_has_microcode(invocation))
        return invocation_misuse(invocation, "%s is microcode, which runs only on the simulator",
                                 invocation->options.file);

    const char *user = arena_format(&invocation->arena, "--on %s", streamc_engine_name(engine));
    return invocation_check_options(invocation, engine_uses(engine), user);
}

/* The data of a run, and the files that its outputs go to. */
typedef struct {
    Invocation *invocation;
    StreamcData *data;
    FILE **files;      /* by parameter; null for an input, and for an output that is not bound */
    const char *stats; /* as JSON, once the run is over */
} RunFiles;

/* Opening comes before the run, so that a wrong path is found early. */
static bool open_bound_outputs(RunFiles *run) {
    const StreamcEntry *entry = run->invocation->entry;
    for (size_t i = 0; i < entry->param_count; i++) {
        const char *path = streamc_data_out_path(run->data, i);
        if (!path) continue;

        run->files[i] = invocation_output(run->invocation, path);
        if (!run->files[i]) return false;
        if (streamc_data_streams(run->data, i)) streamc_data_buffers(run->data)[i].file = run->files[i];
    }
    return true;
}

static bool run_engine(RunFiles *run, StreamcEngine engine) {
    Invocation *invocation = run->invocation;
    const CommandLine *options = &invocation->options;
    StreamcRunOptions asked = {.engine = engine,
                               .optimize = engine == STREAMC_ON_INTERP ? invocation_optimization(invocation)
                                                                       : STREAMC_UNOPTIMIZED,
                               .printed = stderr,
                               .max_cycles = options->max_cycles,
                               .breakdown = options->breakdown ? stderr : NULL,
                               .listing = options->list_cycles.given ? stderr : NULL,
                               .list_first = options->list_cycles.first,
                               .list_last = options->list_cycles.second,
                               .progress = progress_stream(),
                               .block = options->block};
    asked.trace = options->trace ? invocation_output(invocation, options->trace) : NULL;
    if (options->trace && !asked.trace) return false;

    /* The statistics are held back, since they may be bound for a pipe, and the outputs may yet fail. */
    TextWriter stats;
    if (options->stats) asked.stats_json = text_writer_open(&stats);
    const StreamcEntry *entry = invocation->entry;
    StreamcStatus status =
        streamc_run(invocation->compiler, entry, streamc_data_buffers(run->data), entry->param_count, &asked);
    if (options->stats) run->stats = text_writer_close(&stats, &invocation->arena);
    return invocation_take(invocation, status);
}

static bool write_output(const RunFiles *run, size_t param, FILE *out) {
    return invocation_take(run->invocation, streamc_data_write(run->invocation->compiler, run->data, param, out));
}

static bool write_bound_outputs(const RunFiles *run, bool direct) {
    Invocation *invocation = run->invocation;
    for (size_t i = 0; i < invocation->entry->param_count; i++) {
        FILE *out = run->files[i];
        if (!out || streamc_data_streams(run->data, i) || outputs_is_direct(&invocation->outputs, out) != direct)
            continue;
        if (!write_output(run, i, out)) return false;
    }
    return outputs_flush(&invocation->outputs, &invocation->diag);
}

/* Prints the outputs that are not bound, with their names if there are several. They go to standard error if another
 * output has standard output. */
static bool print_unbound_outputs(const RunFiles *run) {
    const StreamcEntry *entry = run->invocation->entry;
    size_t unbound = 0;
    bool is_taken = false;
    for (size_t i = 0; i < entry->param_count; i++) {
        unbound += is_written(&entry->params[i]) && !run->files[i];
        is_taken |= run->files[i] && strcmp(streamc_data_out_path(run->data, i), "-") == 0;
    }
    if (!unbound) return true;

    FILE *out = is_taken ? stderr : invocation_output(run->invocation, NULL);
    for (size_t i = 0; out && i < entry->param_count; i++) {
        const StreamcParam *param = &entry->params[i];
        if (!is_written(param) || run->files[i]) continue;
        if (unbound > 1 || is_taken)
            fprintf(out, "%s:%c", param->name, param->kind == STREAMC_PARAM_RESULT ? ' ' : '\n');
        if (!write_output(run, i, out)) return false;
    }
    return out;
}

/* Files come before pipes and devices, because a failure can still take a file back. */
static bool run_and_write(RunFiles *run, StreamcEngine engine) {
    const char *stats_path = run->invocation->options.stats;
    if (!open_bound_outputs(run)) return false;
    FILE *stats = stats_path ? invocation_output(run->invocation, stats_path) : NULL;
    if (stats_path && !stats) return false;

    if (!run_engine(run, engine)) return false;

    if (!write_bound_outputs(run, false) || !write_bound_outputs(run, true) || !print_unbound_outputs(run))
        return false;
    if (stats) fputs(run->stats, stats);
    return true;
}

bool command_run(Invocation *invocation) {
    const CommandLine *options = &invocation->options;
    StreamcEngine engine = choose_engine(invocation);
    if (!check_usage(invocation, engine) || !invocation_load(invocation)) return false;

    RunFiles run = {invocation, .files = ARENA_ARRAY(&invocation->arena, FILE *, invocation->entry->param_count)};
    StreamcDataOptions data = {.bindings = invocation_list(invocation, options->bindings),
                               .rate = (uint32_t)options->rate,
                               .channels = (uint32_t)options->channels,
                               .may_stream = engine == STREAMC_ON_NATIVE};
    if (!invocation_take(invocation, streamc_data_read(invocation->compiler, invocation->entry, &data, &run.data)))
        return false;

    bool ok = run_and_write(&run, engine);
    streamc_data_free(run.data);
    return ok;
}
