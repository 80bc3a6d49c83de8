/* Hands a run to the GPU, kernel by kernel, and to native code what the GPU cannot take. */
#include "runtime/gpu/gpu.h"
#include "backend/report/json/json.h"
#include "driver/api/compiler.h"

static bool is_for_device(const KernelPlacement *placement) {
    return placement->is_launched && !placement->obstacle.reason;
}

const GpuKernel **gpu_compile_kernels(Arena *arena, KernelPlacements placements, PtxOptions options) {
    const GpuKernel **kernels = ARENA_ARRAY(arena, const GpuKernel *, placements.count);
    for (uint32_t i = 0; i < placements.count; i++) {
        const KernelPlacement *placement = &placements.items[i];
        if (is_for_device(placement))
            kernels[i] = ptx_compile(arena, placement->plan, placement->summary, GPU_FIRST_KERNEL_CODE + i, options);
    }
    return kernels;
}

/* The note is one line: a place would bring the source and a caret with it. */
static void note_placement(Arena *arena, const KernelPlacement *placement, const char *how, Diagnostics *diag) {
    const char *name = placement->plan->kernel->signature.name;
    Place place = placement->obstacle.place;
    const char *where =
        place.source && place.line ? arena_format(arena, " (%s:%u)", place.source->path, place.line) : "";
    diag_note(diag, NOWHERE, "%s runs %s: %s%s", name, how, placement->obstacle.reason, where);
}

void gpu_write_ptx(Arena *arena, KernelPlacements placements, PtxOptions options, FILE *out, Diagnostics *diag) {
    LIST(const GpuPlan *) plans = {0};
    for (uint32_t i = 0; i < placements.count; i++) {
        const KernelPlacement *placement = &placements.items[i];
        if (placement->is_fused) continue;

        LIST_PUSH(arena, plans, placement->plan);
        if (placement->obstacle.reason) note_placement(arena, placement, "on one row of threads in this PTX", diag);
    }

    fputs(ptx_emit(arena, plans.items, plans.count, options), out);
}

/* One run's use of a device. */
typedef struct {
    StreamcCompiler *compiler;
    EngineRun *run;
    KernelPlacements placements; /* a copy, which gets the reasons that only this run finds */
    GpuDevice *device;           /* null if there is none, or no kernel has a use for it */
    GpuLoadedPlace *loaded;      /* by the code's number */
    const GpuKernel **kernels;   /* by function of the module */
    const NativeCode **native;   /* likewise */
} DeviceSession;

static bool any_on_gpu(const DeviceSession *session) {
    for (uint32_t i = 0; i < session->placements.count; i++)
        if (is_for_device(&session->placements.items[i])) return true;
    return false;
}

/* One note serves for all the kernels that had no reason of their own. */
static void leave_gpu(DeviceSession *session, const char *reason) {
    StreamcCompiler *compiler = session->compiler;
    reason = arena_format(&compiler->scratch, "%s", reason);
    diag_note(&compiler->diag, NOWHERE, "%s runs on the CPU: %s", session->run->entry->public.name, reason);

    for (uint32_t i = 0; i < session->placements.count; i++) {
        Obstacle *obstacle = &session->placements.items[i].obstacle;
        if (!obstacle->reason) obstacle->reason = reason;
    }
}

/* A fused kernel that the driver refuses runs natively, and so do the members that have no other use. */
static void refuse_kernel(DeviceSession *session, KernelPlacement *placement) {
    StreamcCompiler *compiler = session->compiler;
    placement->obstacle.reason = arena_format(&compiler->scratch, "%s", session->device->error);
    note_placement(&compiler->scratch, placement, "on the CPU", &compiler->diag);

    FOR_EACH(number, placement->members) {
        KernelPlacement *member = &session->placements.items[number];
        if (!member->is_launched) member->obstacle = placement->obstacle;
    }
}

static void load_kernels(DeviceSession *session) {
    const PipelineProducts *made = &session->run->entry->made;
    GpuLauncher launcher = {.device = session->device, .loaded = session->loaded};

    for (uint32_t i = 0; i < session->placements.count; i++) {
        KernelPlacement *placement = &session->placements.items[i];
        if (!is_for_device(placement)) continue;

        if (launcher_load(&launcher, &made->ptx[i]->code))
            session->kernels[placement->function] = made->ptx[i];
        else
            refuse_kernel(session, placement);
    }
}

static bool compile_fallbacks(DeviceSession *session) {
    StreamcCompiler *compiler = session->compiler;
    const PipelineProducts *made = &session->run->entry->made;

    for (uint32_t i = 0; i < session->placements.count; i++) {
        const KernelPlacement *placement = &session->placements.items[i];
        if (!placement->is_launched || !placement->obstacle.reason) continue;

        NativeCode **code = &made->cpu_fallbacks[i];
        const Function *kernel = made->gpu.module->functions.items[placement->function];
        if (!*code) *code = native_compile(made->module, kernel, pipeline_native_options(compiler), &compiler->diag);
        if (!*code) return false;
        session->native[placement->function] = *code;
    }
    return true;
}

static bool run_on_cpu(void *context, uint32_t function, Binding *bindings, Diagnostics *diag) {
    const DeviceSession *session = context;
    return native_run(session->native[function], bindings, NULL, diag);
}

static GpuOutcome run_on_device(DeviceSession *session) {
    EngineRun *run = session->run;
    const PipelineProducts *made = &run->entry->made;
    GpuDevice *device = session->device;
    uint32_t entry = 0;
    while (made->module->functions.items[entry] != made->function) entry++;

    GpuRun launch = {device, made->gpu.module, session->kernels, session->loaded, run_on_cpu, session};
    double start = seconds_now();
    GpuOutcome outcome = gpu_run(&launch, entry, run->bindings, &session->compiler->diag);
    run->stats.seconds = seconds_now() - start;

    if (outcome == GPU_GAVE_UP) leave_gpu(session, device->error);
    if (outcome == GPU_DONE && run->json) {
        json_object_set_new(run->json, "device", json_string(device->name));
        json_object_set_new(run->json, "bytes_allocated_on_device", json_integer((json_int_t)device->allocated));
        json_object_set_new(run->json, "bytes_to_device", json_integer((json_int_t)device->uploaded));
        json_object_set_new(run->json, "bytes_from_device", json_integer((json_int_t)device->downloaded));
        json_object_set_new(run->json, "bytes_within_device", json_integer((json_int_t)device->copied));
    }
    return outcome;
}

static void close_device(void *context) {
    DeviceSession *session = context;
    for (uint32_t i = 0; i < GPU_FIRST_KERNEL_CODE + session->placements.count; i++)
        gpu_unload(session->device, session->loaded[i]);
    session->device->close(session->device);
}

/* The driver compiles the PTX as it loads it, so that counts as compiling. */
static GpuOutcome use_device(DeviceSession *session) {
    StreamcCompiler *compiler = session->compiler;
    if (!pipeline_reach(compiler, session->run->entry, STAGE_PTX)) return GPU_FAULT;

    double start = seconds_now();
    load_kernels(session);
    if (!any_on_gpu(session)) return GPU_GAVE_UP;
    if (!compile_fallbacks(session)) return GPU_FAULT;
    compiler->compile_seconds += seconds_now() - start;

    return run_on_device(session);
}

static GpuOutcome try_device(DeviceSession *session, bool emulated) {
    Arena *arena = &session->compiler->scratch;
    uint32_t functions = session->run->entry->made.gpu.module->functions.count;
    session->loaded = ARENA_ARRAY(arena, GpuLoadedPlace, GPU_FIRST_KERNEL_CODE + session->placements.count);
    session->kernels = ARENA_ARRAY(arena, const GpuKernel *, functions);
    session->native = ARENA_ARRAY(arena, const NativeCode *, functions);

    char reason[GPU_TEXT_SIZE];
    session->device = emulated ? gpu_open_emulator() : gpu_open_cuda(reason);
    if (!session->device) {
        leave_gpu(session, reason);
        return GPU_GAVE_UP;
    }

    Cleanup closing;
    cleanup_push(&closing, close_device, session);
    GpuOutcome outcome = use_device(session);
    cleanup_pop(&closing);
    close_device(session);
    return outcome;
}

static bool run_with_gpu(EngineRun *run, bool emulated) {
    StreamcCompiler *compiler = run->compiler;
    DeviceSession session = {compiler, run, .placements = run->entry->made.gpu.kernels};
    KernelPlacements *placements = &session.placements;
    placements->items = ARENA_COPY(&compiler->scratch, KernelPlacement, placements->items, placements->count);
    for (uint32_t i = 0; i < placements->count; i++)
        if (placements->items[i].obstacle.reason)
            note_placement(&compiler->scratch, &placements->items[i], "on the CPU", &compiler->diag);

    GpuOutcome outcome = any_on_gpu(&session) ? try_device(&session, emulated) : GPU_GAVE_UP;
    if (run->json) {
        json_object_set_new(run->json, "kernels", gpu_placements_json(placements, false));
        json_object_set_new(run->json, "fused_kernels", gpu_placements_json(placements, true));
    }

    if (outcome != GPU_GAVE_UP) return outcome == GPU_DONE;
    return pipeline_reach(compiler, run->entry, STAGE_NATIVE) && run_on_native(run);
}

bool run_on_gpu(EngineRun *run) { return run_with_gpu(run, false); }

bool run_on_emulated_gpu(EngineRun *run) { return run_with_gpu(run, true); }
