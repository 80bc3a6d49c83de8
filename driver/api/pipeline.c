/* The pipeline from a loaded file to each kind of code, and the cache of its results.
 *
 *     source, .ir --> IR --+--> microcode --> launchers      the simulator
 *                          +--> native, whole or in blocks   the CPU
 *                          +--> GPU plans --> PTX            a GPU
 *
 * `run_stage` is all of it. The passes are not a stage: each backend asks `passes_form` for the form that it needs of
 * each function, and the function's own cache sees to it that the form is made once.
 */
#include "backend/microcode/microcode.h"
#include "driver/api/compiler.h"

/* A program keeps every kernel before it, because calls name kernels by their places in the module. */
static const Module *part_for_entry(Arena *arena, const Module *whole, const char *name) {
    const Function *entry = module_find(whole, name);
    Module *module = ARENA_NEW(arena, Module);
    module->lanes = whole->lanes;

    for (uint32_t i = 0; i < whole->functions.count; i++) {
        Function *function = whole->functions.items[i];
        if (function == entry || entry->is_program) LIST_PUSH(arena, module->functions, function);
        if (function == entry) break;
    }
    return module;
}

/* The text form also holds IR that is on its way into the scheduler, which no engine starts from. */
static bool check_not_lowered(const Module *module, Diagnostics *diag) {
    for (uint32_t i = 0; i < module->functions.count; i++) {
        const Instr *lowered = ir_find_lowered(module->functions.items[i]);
        if (lowered)
            return diag_error(diag, lowered->place, "IR that is lowered for a cluster cannot be compiled or run");
    }
    return true;
}

/* A null name means every entry. */
static const Module *make_ir(StreamcCompiler *compiler, Arena *arena, const char *name) {
    const LoadedFile *file = compiler->file;
    if (file->microcode) {
        compiler_misuse(compiler, "%s is microcode already; this needs its source", file->source->path);
        return NULL;
    }
    if (file->ir) {
        const Module *module = name ? part_for_entry(arena, file->ir, name) : file->ir;
        return check_not_lowered(module, &compiler->diag) ? module : NULL;
    }

    Module *module = frontend_lower(arena, file->checked, name, false, &compiler->diag);
    for (uint32_t i = 0; module && i < module->functions.count; i++)
        passes_add_cache(arena, module->functions.items[i], (PassWatch){.dump = compiler->options.dump_passes});
    return module;
}

typedef struct {
    const Checked *checked;
    const Module *module;
    TextList customs;
} CompactSource;

static const Function *lower_compactly(Arena *arena, const void *context, const char *name, Diagnostics *diag) {
    const CompactSource *source = context;
    Module *module = frontend_lower_with_customs(arena, source->checked, name, true, source->customs, diag);
    if (!module) return NULL;

    Function *kernel = module->functions.items[module->functions.count - 1];
    kernel->cache = module_find(source->module, name)->cache;
    return module_find(passes_release_lanes(arena, module), name);
}

StreamcStatus pipeline_verify_schedule(const ModuleSchedule *schedule, Diagnostics *diag) {
    if (microcode_verify(&schedule->file, diag)) return STREAMC_SUCCESS;
    diag_error(diag, NOWHERE, "the microcode that was made breaks the machine's rules; this is a bug in streamc");
    return STREAMC_ERROR_BUG;
}

static StreamcStatus schedule_source(const StreamcCompiler *compiler, CompactSource source, Arena *arena,
                                     const Machine *machine, uint32_t threads, ModuleSchedule *schedule,
                                     Diagnostics *diag) {
    Compactor compactor = {lower_compactly, &source};
    if (!schedule_module(arena, source.module, source.checked ? &compactor : NULL, machine, pipeline_method(compiler),
                         threads, schedule, diag))
        return STREAMC_ERROR_FAULT;
    return pipeline_verify_schedule(schedule, diag);
}

StreamcStatus pipeline_schedule_checked(const StreamcCompiler *compiler, const Checked *checked, const char *entry,
                                        Arena *arena, const Machine *machine, uint32_t threads,
                                        ModuleSchedule *schedule, Diagnostics *diag) {
    TextList customs;
    checked = frontend_for_clusters(checked, entry);
    machine = customs_defined_by(arena, checked, machine, &customs, diag);
    const Module *module = frontend_lower_with_customs(arena, checked, entry, false, customs, diag);
    if (!module) return STREAMC_ERROR_FAULT;

    CompactSource source = {checked, passes_release_lanes(arena, module), customs};
    return schedule_source(compiler, source, arena, machine, threads, schedule, diag);
}

StreamcStatus pipeline_schedule_on(const StreamcCompiler *compiler, const CompiledEntry *entry, Arena *arena,
                                   const Machine *machine, uint32_t threads, ModuleSchedule *schedule,
                                   Diagnostics *diag) {
    CompactSource source = {compiler->file->checked, entry->made.module, {0}};
    bool has_same_lanes = machine->lanes == compiler->file->lanes;
    bool has_own_ir = source.checked && (machine->custom_count ||
                                         frontend_for_clusters(source.checked, entry->public.name) != source.checked);
    if (has_same_lanes && !has_own_ir)
        return schedule_source(compiler, source, arena, machine, threads, schedule, diag);

    const Checked *checked =
        has_same_lanes ? source.checked : compiler_check_for_lanes(compiler, arena, machine->lanes, diag);
    if (!checked) return STREAMC_ERROR_FAULT;
    return pipeline_schedule_checked(compiler, checked, entry->public.name, arena, machine, threads, schedule, diag);
}

static const ModuleSchedule *make_schedule(StreamcCompiler *compiler, const CompiledEntry *entry, Arena *arena) {
    const Machine *machine = compiler_machine(compiler);
    if (!machine) return NULL;

    ModuleSchedule *schedule = ARENA_NEW(arena, ModuleSchedule);
    StreamcStatus status =
        pipeline_schedule_on(compiler, entry, arena, machine, pipeline_threads(compiler), schedule, &compiler->diag);
    if (status != STREAMC_SUCCESS) compiler->failure = status;
    return status == STREAMC_SUCCESS ? schedule : NULL;
}

/* The copy's lists claim to be full, so that adding to them leaves the original's alone. */
static const UcFile *add_launchers(Arena *arena, const UcFile *microcode, Diagnostics *diag) {
    UcFile *file = ARENA_COPY(arena, UcFile, microcode, 1);
    file->kernels.capacity = file->kernels.count;
    file->programs.capacity = file->programs.count;
    return stream_add_launchers(arena, file, diag) ? file : NULL;
}

/* The stage before this one is done. */
static bool run_stage(StreamcCompiler *compiler, const CompiledEntry *entry, PipelineStage stage, Arena *arena,
                      PipelineProducts *made) {
    switch (stage) {
    case STAGE_IR:
        made->as_written = make_ir(compiler, arena, entry->public.name);
        made->module = made->as_written ? passes_release_lanes(arena, made->as_written) : NULL;
        made->function = made->module && entry->signature ? module_find(made->module, entry->public.name) : NULL;
        return made->module;

    case STAGE_MICROCODE:
        made->schedule = compiler->file->microcode ? NULL : make_schedule(compiler, entry, arena);
        made->microcode = made->schedule ? &made->schedule->file : compiler->file->microcode;
        return made->microcode;

    case STAGE_LAUNCHERS:
        made->runnable = add_launchers(arena, made->microcode, &compiler->diag);
        return made->runnable;

    case STAGE_NATIVE:
        made->native = native_compile(made->module, made->function, pipeline_native_options(compiler), &compiler->diag);
        return made->native;

    case STAGE_NATIVE_BLOCKS: {
        NativeOptions options = pipeline_native_options(compiler);
        options.blocks = true;
        const Module *module = pipeline_module_for(made, true);
        made->native_blocks = native_compile(module, module_find(module, entry->public.name), options, &compiler->diag);
        return made->native_blocks;
    }

    case STAGE_GPU_PLANS:
        made->gpu = gpu_place(arena, made->module, made->function);
        made->cpu_fallbacks = ARENA_ARRAY(arena, NativeCode *, made->gpu.kernels.count);
        return true;

    case STAGE_PTX:
        made->ptx = gpu_compile_kernels(arena, made->gpu.kernels, pipeline_ptx_options(compiler));
        return true;
    }
    return false;
}

static bool reach_stage_before(StreamcCompiler *compiler, CompiledEntry *entry, PipelineStage stage) {
    switch (stage) {
    case STAGE_IR: return true;
    case STAGE_MICROCODE: return compiler->file->microcode || pipeline_reach(compiler, entry, STAGE_IR);
    case STAGE_LAUNCHERS: return pipeline_reach(compiler, entry, STAGE_MICROCODE);
    case STAGE_NATIVE:
    case STAGE_NATIVE_BLOCKS:
    case STAGE_GPU_PLANS: return pipeline_reach(compiler, entry, STAGE_IR);
    case STAGE_PTX: return pipeline_reach(compiler, entry, STAGE_GPU_PLANS);
    }
    return false;
}

/* A stage works on a copy of the products, so that a failure at any point leaves the entry as it was. */
bool pipeline_reach(StreamcCompiler *compiler, CompiledEntry *entry, PipelineStage stage) {
    if (entry->made.stages >> stage & 1) return true;
    if (!reach_stage_before(compiler, entry, stage)) return false;

    double start = seconds_now();
    Arena arena = {0};
    PipelineProducts made = entry->made;
    if (!run_stage(compiler, entry, stage, &arena, &made)) {
        arena_free(&arena);
        return false;
    }

    arena_keep(&compiler->kept, &arena);
    made.stages |= 1U << stage;
    entry->made = made;
    compiler->compile_seconds += seconds_now() - start;
    return true;
}

bool pipeline_restore_native(StreamcCompiler *compiler, CompiledEntry *entry, bool blocks, const char *saved,
                             size_t size) {
    NativeCode **code = blocks ? &entry->made.native_blocks : &entry->made.native;
    if (*code) return true;
    if (!pipeline_reach(compiler, entry, STAGE_IR)) return false;

    NativeOptions options = pipeline_native_options(compiler);
    options.blocks = blocks;
    const Module *module = pipeline_module_for(&entry->made, blocks);
    *code = native_restore(module, module_find(module, entry->public.name), options, saved, size, &compiler->diag);
    if (*code) entry->made.stages |= 1U << (blocks ? STAGE_NATIVE_BLOCKS : STAGE_NATIVE);
    return *code;
}

void pipeline_free(PipelineProducts *made) {
    for (uint32_t i = 0; made->module && i < made->module->functions.count; i++)
        passes_free_cache(made->module->functions.items[i]);

    for (uint32_t i = 0; i < made->gpu.kernels.count; i++) native_free(made->cpu_fallbacks[i]);
    native_free(made->native);
    native_free(made->native_blocks);
}

const Module *pipeline_optimized(StreamcCompiler *compiler, const Module *module, StreamcOptimization optimization) {
    if (optimization == STREAMC_UNOPTIMIZED) return module;
    PassForm form = optimization == STREAMC_FOR_CLUSTER ? FORM_CLUSTER : FORM_VECTOR;

    Arena *arena = &compiler->scratch;
    Module *optimized = ARENA_NEW(arena, Module);
    optimized->lanes = module->lanes;
    for (uint32_t i = 0; i < module->functions.count; i++)
        LIST_PUSH(arena, optimized->functions, (Function *)passes_form(arena, module->functions.items[i], form));
    return optimized;
}

uint32_t pipeline_threads(const StreamcCompiler *compiler) {
    return compiler->options.dump_passes ? 1 : compiler->options.threads;
}

SchedMethod pipeline_method(const StreamcCompiler *compiler) {
    static const SchedMethod methods[] = {
        [STREAMC_SCHED_MODULO] = SCHED_MODULO, [STREAMC_SCHED_LIST] = SCHED_LIST, [STREAMC_SCHED_EXACT] = SCHED_EXACT};
    return methods[compiler->options.scheduler];
}

const Module *pipeline_module_for(const PipelineProducts *made, bool blocks) {
    return blocks ? made->as_written : made->module;
}

NativeOptions pipeline_native_options(const StreamcCompiler *compiler) {
    const StreamcOptions *options = &compiler->options;
    return (NativeOptions){.cpu = options->cpu,
                           .threads = options->threads,
                           .fast_math = options->fast_math,
                           .flush_subnormals = options->flush_subnormals};
}

PtxOptions pipeline_ptx_options(const StreamcCompiler *compiler) {
    return (PtxOptions){compiler->options.fast_math, compiler->options.flush_subnormals};
}
