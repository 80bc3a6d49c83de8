/* `streamc_emit`: the table of what can be written. */
#include "backend/llvm/cpu/gpu_library/gpu_library.h"
#include "backend/microcode/microcode.h"
#include "backend/report/text/text.h"
#include "backend/svm/svm.h"
#include "driver/api/report.h"

typedef struct {
    const StreamcEntry *asked;
    const StreamcEmitOptions *options;
    FILE *out;
    CompiledEntry *entry;
} EmitRequest;

static bool emit_microcode(StreamcCompiler *compiler, const EmitRequest *request) {
    if (compiler->file->microcode && request->asked)
        return compiler_misuse(compiler, "microcode is converted whole; leave out '%s'", request->asked->name);

    bool is_text = request->options->kind == STREAMC_EMIT_ASSEMBLY;
    (is_text ? microcode_print : microcode_write)(request->entry->made.microcode, request->out);
    return true;
}

static bool emit_ir(StreamcCompiler *compiler, const EmitRequest *request) {
    ir_print(pipeline_optimized(compiler, request->entry->made.as_written, request->options->optimize), request->out);
    return true;
}

/* A header is refused where its library would be, but needs no PTX. */
static bool emit_for_gpu(StreamcCompiler *compiler, const EmitRequest *request, NativeOutput output,
                         NativeOptions options) {
    const PipelineProducts *made = &request->entry->made;
    if (options.blocks) return compiler_misuse(compiler, "blocks are for native code and SVM C, not for a GPU");
    if (!pipeline_reach(compiler, request->entry, STAGE_GPU_PLANS)) return false;

    GpuLibrarySource source = {made->module, made->function, &made->gpu, NULL};
    if (!gpu_library_check(&source, &compiler->diag)) return false;
    if (output != NATIVE_HEADER && !pipeline_reach(compiler, request->entry, STAGE_PTX)) return false;

    source.kernels = made->ptx;
    return gpu_library_emit(&source, output, options, request->out, &compiler->diag);
}

static bool emit_native(StreamcCompiler *compiler, const EmitRequest *request) {
    static const NativeOutput outputs[] = {[STREAMC_EMIT_LLVM] = NATIVE_LLVM,
                                           [STREAMC_EMIT_OBJECT] = NATIVE_OBJECT,
                                           [STREAMC_EMIT_ARCHIVE] = NATIVE_ARCHIVE,
                                           [STREAMC_EMIT_SHARED] = NATIVE_SHARED,
                                           [STREAMC_EMIT_HEADER] = NATIVE_HEADER};
    const Module *module = pipeline_module_for(&request->entry->made, request->options->blocks);
    const Function *entry = request->asked ? module_find(module, request->asked->name) : NULL;
    NativeOptions options = pipeline_native_options(compiler);
    options.prefix = request->options->prefix;
    options.blocks = request->options->blocks;
    options.soname = request->options->soname;

    NativeOutput output = outputs[request->options->kind];
    if (request->options->engine == STREAMC_ON_GPU) return emit_for_gpu(compiler, request, output, options);

    /* A C function keeps its prototype. */
    if (frontend_is_c(compiler->file->source->path) && !options.blocks) {
        module = frontend_lower_for_pointers(&compiler->scratch, compiler->file->checked, request->entry->public.name,
                                             &options.pointer_entries, &compiler->diag);
        if (!module) return false;
    }
    return native_emit(module, entry, output, options, request->out, &compiler->diag);
}

static bool emit_svm(StreamcCompiler *compiler, const EmitRequest *request) {
    const Module *given = pipeline_module_for(&request->entry->made, request->options->blocks);
    const Module *module = pipeline_optimized(compiler, given, STREAMC_FOR_VECTOR);
    const Function *entry = request->asked ? module_find(module, request->asked->name) : NULL;

    const CInterface *interface = header_plan(&compiler->scratch, module, entry, request->options->prefix,
                                              request->options->blocks, &compiler->diag);
    return interface && svm_write(module, given, interface, request->out, &compiler->diag);
}

static bool emit_ptx(StreamcCompiler *compiler, const EmitRequest *request) {
    gpu_write_ptx(&compiler->scratch, request->entry->made.gpu.kernels, pipeline_ptx_options(compiler), request->out,
                  &compiler->diag);
    return true;
}

static bool emit_graph(StreamcCompiler *compiler, const EmitRequest *request) {
    StreamcEngine engine = request->options->engine;
    if (engine == STREAMC_ON_INTERP || engine == STREAMC_ON_ALL)
        return compiler_misuse(compiler, "there is no graph for --on %s; expected sim, native or gpu",
                               streamc_engine_name(engine));

    const Report *report = compiler_report(compiler, request->entry, engine);
    if (report) report_dot(report, request->entry->public.name, request->out);
    return report;
}

static bool emit_source(StreamcCompiler *compiler, const EmitRequest *request) {
    const LoadedFile *file = compiler->file;
    if (!frontend_is_c(file->source->path))
        return compiler_misuse(compiler, "kc is made from C, and %s is not a .c file", file->source->path);

    const Source *source =
        frontend_source_from_c(&compiler->scratch, file->checked, request->entry->public.name, &compiler->diag);
    if (source) fputs(source->text, request->out);
    return source;
}

static const struct {
    const char *name;
    PipelineStage starts_from;
    bool (*write)(StreamcCompiler *compiler, const EmitRequest *request);
} kinds[] = {
    [STREAMC_EMIT_MICROCODE] = {"ucode", STAGE_MICROCODE, emit_microcode},
    [STREAMC_EMIT_ASSEMBLY] = {"asm", STAGE_MICROCODE, emit_microcode},
    [STREAMC_EMIT_IR] = {"ir", STAGE_IR, emit_ir},
    [STREAMC_EMIT_LLVM] = {"llvm", STAGE_IR, emit_native},
    [STREAMC_EMIT_OBJECT] = {"obj", STAGE_IR, emit_native},
    [STREAMC_EMIT_ARCHIVE] = {"archive", STAGE_IR, emit_native},
    [STREAMC_EMIT_SHARED] = {"so", STAGE_IR, emit_native},
    [STREAMC_EMIT_HEADER] = {"header", STAGE_IR, emit_native},
    [STREAMC_EMIT_SVM] = {"svm", STAGE_IR, emit_svm},
    [STREAMC_EMIT_PTX] = {"ptx", STAGE_GPU_PLANS, emit_ptx},
    [STREAMC_EMIT_GRAPH] = {"graph", STAGE_IR, emit_graph},
    [STREAMC_EMIT_SOURCE] = {"kc", STAGE_IR, emit_source},
};

const char *streamc_emit_name(size_t kind) { return kind < COUNT_OF(kinds) ? kinds[kind].name : NULL; }

const char *streamc_pass_name(size_t index) { return pass_name((uint32_t)MIN(index, UINT32_MAX)); }

static bool run_pass(StreamcCompiler *compiler, Module *module, const char *name, Target target) {
    for (uint32_t i = 0; i < module->functions.count; i++) {
        const Function *result =
            passes_run_one(&compiler->scratch, module->functions.items[i], name, target, &compiler->diag);
        if (!result) return false;
        module->functions.items[i] = (Function *)result;
        if (ir_verify(module, result, &compiler->diag)) continue;

        compiler->failure = STREAMC_ERROR_BUG;
        return diag_error(&compiler->diag, NOWHERE, "the pass '%s' broke the IR; this is a bug in streamc", name);
    }
    return true;
}

/* A whole `.ir` file is taken as it stands, since some passes take the lowered IR that the pipeline refuses. */
static bool emit_after_passes(StreamcCompiler *compiler, const EmitRequest *request) {
    const Module *given = request->asked ? NULL : compiler->file->ir;
    if (!given && !pipeline_reach(compiler, request->entry, STAGE_IR)) return false;
    if (!given) given = request->entry->made.module;

    Module module = {.lanes = given->lanes};
    for (uint32_t i = 0; i < given->functions.count; i++)
        LIST_PUSH(&compiler->scratch, module.functions, given->functions.items[i]);

    Target target = request->options->optimize == STREAMC_FOR_CLUSTER ? TARGET_CLUSTER : TARGET_VECTOR;
    for (const char *const *pass = request->options->passes; *pass; pass++)
        if (!run_pass(compiler, &module, *pass, target)) return false;

    ir_print(&module, request->out);
    return true;
}

static bool emit(StreamcCompiler *compiler, void *context) {
    EmitRequest *request = context;
    const StreamcEmitOptions *options = request->options;
    bool has_passes = options->passes && *options->passes;
    if (!streamc_emit_name(options->kind)) return compiler_misuse(compiler, "there is no such kind of output");
    if ((has_passes || options->optimize) && options->kind != STREAMC_EMIT_IR)
        return compiler_misuse(compiler, "passes can be chosen only for IR, not for %s", kinds[options->kind].name);
    if (options->blocks && kinds[options->kind].write != emit_native && options->kind != STREAMC_EMIT_SVM)
        return compiler_misuse(compiler, "blocks are for native code and SVM C, not for %s", kinds[options->kind].name);
    if (options->soname && options->kind != STREAMC_EMIT_SHARED)
        return compiler_misuse(compiler, "a SONAME is for a shared library, not for %s", kinds[options->kind].name);
    if (options->soname && !*options->soname) return compiler_misuse(compiler, "a SONAME cannot be empty");

    request->entry = compiler_entry_or_all(compiler, request->asked);
    if (!request->entry) return false;
    if (has_passes) return emit_after_passes(compiler, request);
    return pipeline_reach(compiler, request->entry, kinds[options->kind].starts_from) &&
           kinds[options->kind].write(compiler, request);
}

StreamcStatus streamc_emit(StreamcCompiler *compiler, const StreamcEntry *entry, const StreamcEmitOptions *options,
                           FILE *out) {
    static const StreamcEmitOptions usual;
    return compiler_call(compiler, emit,
                         &(EmitRequest){.asked = entry, .options = options ? options : &usual, .out = out});
}
