/* Measures a sweep's points on all threads. Points that differ only in their data or technology share one schedule. */
#include <pthread.h>
#include <stdlib.h>

#include "driver/api/samples.h"
#include "driver/api/sweep.h"
#include "ir/support/parallel.h"

/* Points of one workload that have the same schedule. */
typedef struct {
    const Workload *workload;
    IndexList points;
} SweepTask;

/* What a task's points share. */
typedef struct {
    const Workload *workload;
    const Machine *machine; /* null if it is impossible */
    PointStatus status;
    ModuleSchedule schedule;
    Diagnostics refusal; /* why the status is not POINT_OK */
} TaskSchedule;

typedef struct {
    Exploration *exploration;
    LIST(SweepTask) tasks;

    /* The lock guards these, and the call's arena and diagnostics. */
    pthread_mutex_t lock;
    uint32_t done, total;
    bool found_bug;
} SweepProgress;

static const Machine *machine_at(Arena *arena, const Exploration *exploration, uint32_t point, Diagnostics *diag) {
    const Sweep *sweep = &exploration->sweep;
    const Machine *base = exploration->machines[0];
    TextList settings = {0};
    for (uint32_t k = 0; k < sweep->axes.count; k++) {
        const Axis *axis = &sweep->axes.items[k];
        if (axis->kind == AXIS_MACHINE) base = exploration->machines[sweep_digit(sweep, point, k)];
        if (axis->kind == AXIS_SETTING)
            LIST_PUSH(arena, settings, arena_format(arena, "%s=%s", axis->path, sweep_value(sweep, point, k)));
    }

    return machine_vary(arena, base, settings.items, settings.count, diag);
}

static const Technology *technology_at(const Exploration *exploration, uint32_t point) {
    const Sweep *sweep = &exploration->sweep;
    for (uint32_t k = 0; k < sweep->axes.count; k++)
        if (sweep->axes.items[k].kind == AXIS_TECHNOLOGY)
            return exploration->technologies[sweep_digit(sweep, point, k)];
    return exploration->base_technology;
}

/* Cuts the data short, or repeats it. */
static Binding resized(Arena *arena, Binding whole, size_t bytes) {
    if (bytes <= whole.bytes) return (Binding){bytes, whole.data};

    uint8_t *data = ARENA_ARRAY(arena, uint8_t, bytes);
    for (size_t at = 0; at < bytes; at += whole.bytes) memcpy(data + at, whole.data, MIN(whole.bytes, bytes - at));
    return (Binding){bytes, data};
}

/* A parameter's type may depend on LANES, and the data was read for the compiler's. */
static bool check_same_types(const Signature *bound, const Signature *built, Diagnostics *diag) {
    for (uint32_t i = 0; i < bound->params.count; i++)
        if (bound->params.items[i].type->bytes != built->params.items[i].type->bytes)
            return diag_error(diag, NOWHERE, "'%s' has another size with these lanes", bound->params.items[i].name);
    return true;
}

/* Gives each input the length that the point asks for. Returns the records that throughput is measured in: those of
 * the longest input that the last length axis applies to, or of the longest that is no table. */
static double size_inputs(Arena *arena, const Sweep *sweep, const Signature *signature, uint32_t point,
                          Binding *bindings) {
    uint32_t length_axis = sweep_length_axis(sweep);
    const Axis *axis = length_axis < sweep->axes.count ? &sweep->axes.items[length_axis] : NULL;

    size_t longest = 0;
    for (uint32_t i = 0; i < signature->params.count; i++) {
        const Param *param = &signature->params.items[i];
        Binding whole = bindings[i];
        for (uint32_t k = 0; k < sweep->axes.count; k++)
            if (axis_sizes(&sweep->axes.items[k], param))
                bindings[i] =
                    resized(arena, whole, strtoul(sweep_value(sweep, point, k), NULL, 10) * param->type->bytes);

        bool counts = axis ? axis_sizes(axis, param) || strcmp(axis->path, param->name) == 0 : !param->is_table;
        if (param->kind == PARAM_INPUT && counts) longest = MAX(longest, bindings[i].bytes / param->type->bytes);
    }
    return (double)longest;
}

static void simulate(Arena *arena, const Exploration *exploration, const TaskSchedule *task, uint32_t point,
                     Measured *measured, Diagnostics *diag) {
    const ModuleSchedule *schedule = &task->schedule;
    const BoundArguments *arguments = workload_data(task->workload, point);
    measured->status = POINT_FAILED;
    if (!arguments) {
        diag_error(diag, NOWHERE, "these constants are wrong with the %u lanes that the data is read for",
                   exploration->base->lanes);
        return;
    }

    const Signature *signature = arguments->signature;
    if (!check_same_types(signature, sim_find_entry(&schedule->file, signature->name), diag)) return;

    Binding *bindings = bindings_new(arena, arguments);
    measured->records = size_inputs(arena, &exploration->sweep, signature, point, bindings);

    SimOptions options = {.max_cycles = exploration->options->max_cycles};
    SimStats stats = {0};
    if (simulate_bindings_unkept(arena, &schedule->file, signature, bindings, options, &stats, NULL, diag))
        measure_run(arena, schedule, technology_at(exploration, point), &stats, measured);

    /* That would be a fault of this computer, and not of the point. */
    if (diag->lacked_memory) memory_exhausted();
}

static void unlock(void *lock) { pthread_mutex_unlock(lock); }

/* The other threads would wait for ever if this one ran out of memory while it held the lock. */
static void begin_turn(SweepProgress *measuring, Cleanup *unlocking) {
    pthread_mutex_lock(&measuring->lock);
    cleanup_push(unlocking, unlock, &measuring->lock);
}

static void end_turn(SweepProgress *measuring, Cleanup *unlocking) {
    cleanup_pop(unlocking);
    pthread_mutex_unlock(&measuring->lock);
}

static void record(SweepProgress *measuring, Sweep *sweep, uint32_t point, Measured measured, const Diagnostics *diag) {
    Exploration *exploration = measuring->exploration;
    Cleanup unlocking;
    begin_turn(measuring, &unlocking);

    measured.reason =
        arena_format(exploration->arena, "%s", measured.status == POINT_OK ? measured.reason : first_error(diag));
    if (measured.limit) measured.limit = arena_format(exploration->arena, "%s", measured.limit);
    sweep->points.items[point].own = measured;
    measuring->done++;
    FILE *progress = exploration->options->progress;
    if (progress) fprintf(progress, "\rexploring: %u of %u points", measuring->done, measuring->total);

    end_turn(measuring, &unlocking);
}

static void record_bug(SweepProgress *measuring, const Sweep *sweep, uint32_t point, Diagnostics *diag) {
    diag_note(diag, NOWHERE, "this was at point %u of the sweep of %s", point + 1, sweep->entry);

    Cleanup unlocking;
    begin_turn(measuring, &unlocking);
    if (!measuring->found_bug) diag_take(&measuring->exploration->compiler->diag, diag);
    measuring->found_bug = true;
    end_turn(measuring, &unlocking);
}

static const NestCost *measure_nests(Arena *arena, const ModuleSchedule *schedule) {
    NestCost *nests = ARENA_ARRAY(arena, NestCost, schedule->source_kernels);
    for (uint32_t i = 0; i < schedule->source_kernels; i++)
        nests[i] = measure_nest(arena, &schedule->file, &schedule->kernels.items[i]);
    return nests;
}

static void measure_point(SweepProgress *measuring, const TaskSchedule *task, uint32_t point) {
    const Exploration *exploration = measuring->exploration;
    const Technology *technology = technology_at(exploration, point);
    Arena arena = {0};
    Diagnostics diag = {0};

    Measured measured = {0};
    if (task->machine)
        measured = measure_machine(task->machine, technology, exploration->base, exploration->base_technology);
    measured.status = task->status;

    if (task->status == POINT_OK && exploration->sweep.simulated) {
        simulate(&arena, exploration, task, point, &measured, &diag);
    } else if (task->status == POINT_OK) {
        measure_schedule(&arena, &task->schedule, measure_nests(&arena, &task->schedule), technology, &measured);
    }
    record(measuring, task->workload->sweep, point, measured, task->status == POINT_OK ? &diag : &task->refusal);

    diag_free(&diag);
    arena_free(&arena);
}

/* Sets the task's machine, status and schedule. The compiler's own entry shares its IR between the machines. */
static StreamcStatus schedule_task(Arena *arena, const Exploration *exploration, uint32_t point, TaskSchedule *task) {
    const Workload *workload = task->workload;
    const Machine *machine = task->machine = machine_at(arena, exploration, point, &task->refusal);
    task->status = machine ? POINT_NO_FIT : POINT_IMPOSSIBLE;
    if (!machine) return STREAMC_ERROR_FAULT;

    if (workload->compiled && !sweep_has_defines(workload->sweep))
        return pipeline_schedule_on(exploration->compiler, workload->compiled, arena, machine, 1, &task->schedule,
                                    &task->refusal);

    const Checked *checked =
        workload_check(exploration->compiler, workload, arena, point, machine->lanes, &task->refusal);
    if (checked)
        return pipeline_schedule_checked(exploration->compiler, checked, workload->application.entry, arena, machine, 1,
                                         &task->schedule, &task->refusal);

    task->status = POINT_FAILED;
    return STREAMC_ERROR_FAULT;
}

static void measure_task(void *context, uint32_t index) {
    SweepProgress *measuring = context;
    IndexList points = measuring->tasks.items[index].points;
    Arena arena = {0};

    TaskSchedule task = {.workload = measuring->tasks.items[index].workload};
    StreamcStatus status = schedule_task(&arena, measuring->exploration, points.items[0], &task);
    if (status == STREAMC_SUCCESS) {
        task.status = POINT_OK;
        task.machine = task.schedule.file.machine; /* its custom operations have their meanings, and so their cost */
    }

    if (status == STREAMC_ERROR_BUG) record_bug(measuring, task.workload->sweep, points.items[0], &task.refusal);
    for (uint32_t i = 0; status != STREAMC_ERROR_BUG && i < points.count; i++)
        measure_point(measuring, &task, points.items[i]);

    diag_free(&task.refusal);
    arena_free(&arena);
}

/* With fewer schedules than threads, each schedule's points are dealt out to several tasks. */
static void plan_tasks(SweepProgress *measuring, const Workload *workload, uint32_t threads) {
    Arena *arena = measuring->exploration->arena;
    const Sweep *sweep = workload->sweep;
    uint32_t schedules = sweep_combination(sweep, sweep->points.count - 1, axis_changes_schedule) + 1;
    uint32_t of_all_workloads = schedules * measuring->exploration->workloads.count;
    uint32_t ways = MIN((threads + of_all_workloads - 1) / of_all_workloads, sweep->points.count / schedules);

    IndexList *lists = ARENA_ARRAY(arena, IndexList, (size_t)schedules * ways);
    uint32_t *dealt = ARENA_ARRAY(arena, uint32_t, schedules);
    for (uint32_t point = sweep->shard - 1; point < sweep->points.count; point += sweep->shard_count) {
        uint32_t schedule = sweep_combination(sweep, point, axis_changes_schedule);
        IndexList *list = &lists[schedule * ways + dealt[schedule]++ % ways];
        LIST_PUSH(arena, *list, point);
        measuring->total++;
    }

    for (uint32_t i = 0; i < schedules * ways; i++)
        if (lists[i].count) LIST_PUSH(arena, measuring->tasks, (SweepTask){workload, lists[i]});
}

bool explore_points(Exploration *exploration) {
    StreamcCompiler *compiler = exploration->compiler;
    SweepProgress measuring = {.exploration = exploration, .lock = PTHREAD_MUTEX_INITIALIZER};
    uint32_t threads = parallel_threads(compiler->options.threads);
    for (uint32_t i = 0; i < exploration->workloads.count; i++)
        plan_tasks(&measuring, &exploration->workloads.items[i], threads);

    FILE *progress = exploration->options->progress;
    if (progress) fprintf(progress, "exploring: 0 of %u points", measuring.total);
    parallel_for(measuring.tasks.count, threads, measure_task, &measuring);
    if (progress) fputs("\r\033[K", progress);

    if (measuring.found_bug) compiler->failure = STREAMC_ERROR_BUG;
    return !measuring.found_bug;
}
