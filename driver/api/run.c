/* `streamc_run`: lends the caller's buffers to an engine, and delivers what it gives.
 *
 * An engine reads inputs where they are, and gives outputs in memory from `malloc`, which is copied or handed over.
 * Native code writes straight into the caller's buffer instead, unless that overlaps something that it reads.
 */
#include "driver/api/bindings.h"
#include "driver/api/buffers.h"
#include "driver/api/compiler.h"

typedef struct {
    const StreamcEntry *entry;
    StreamcBuffer *buffers;
    size_t buffer_count;
    const StreamcRunOptions *options;
} RunRequest;

static bool check_buffers(StreamcCompiler *compiler, const Signature *signature, const RunRequest *request) {
    if (request->buffer_count != signature->params.count || (request->buffer_count && !request->buffers))
        return compiler_misuse(compiler, "%s has %u parameter%s, and needs a buffer for each", signature->name,
                               COUNTED(signature->params.count));

    StreamcFailure failure;
    bool takes_files = request->options->engine == STREAMC_ON_NATIVE;
    return buffers_check(signature, request->buffers, takes_files, &failure) ||
           compiler_misuse(compiler, "%s", failure.text);
}

static bool deliver_all(StreamcCompiler *compiler, const Signature *signature, Binding *bindings,
                        StreamcBuffer *buffers) {
    bool fits = true;
    for (uint32_t i = 0; i < signature->params.count; i++) {
        StreamcFailure failure;
        if (buffer_fits(&signature->params.items[i], &bindings[i], &buffers[i], &failure)) continue;

        fits = diag_error(&compiler->diag, NOWHERE, "%s", failure.text);
        compiler->failure = STREAMC_ERROR_SPACE;
    }

    if (fits)
        buffers_deliver(signature, bindings, buffers);
    else
        buffers_give_lengths(signature, bindings, buffers);
    return fits;
}

static bool run_entry(StreamcCompiler *compiler, void *context) {
    const RunRequest *request = context;
    const StreamcRunOptions *options = request->options;
    CompiledEntry *entry = compiler_entry(compiler, request->entry);
    if (!entry || !check_buffers(compiler, entry->signature, request)) return false;
    if (options->block && options->engine != STREAMC_ON_NATIVE && options->engine != STREAMC_ON_ALL)
        return compiler_misuse(compiler, "only native code runs in blocks");

    Arena *arena = &compiler->scratch;
    EngineRun run = {.compiler = compiler, .entry = entry, .options = options};
    run.bindings = ARENA_ARRAY(arena, Binding, request->buffer_count);
    NativeRoute *routes = ARENA_ARRAY(arena, NativeRoute, request->buffer_count);
    buffers_lend(entry->signature, request->buffers, run.bindings, routes);
    buffers_spare_inputs(entry->signature, run.bindings, NULL, routes);
    if (options->engine == STREAMC_ON_NATIVE) run.routes = routes;
    if (options->stats_json) run.json = json_object();

    HeldOutputs held;
    outputs_hold(&held, entry->signature, run.bindings);
    bool ran = engine_run(options->engine, &run);
    if (ran && options->stats) *options->stats = run.stats;
    if (ran && run.json) {
        json_dumpf(run.json, options->stats_json, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
        fputc('\n', options->stats_json);
    }
    json_decref(run.json);

    bool ok = ran && deliver_all(compiler, entry->signature, run.bindings, request->buffers);
    outputs_release(&held);
    return ok;
}

StreamcStatus streamc_run(StreamcCompiler *compiler, const StreamcEntry *entry, StreamcBuffer *buffers,
                          size_t buffer_count, const StreamcRunOptions *options) {
    static const StreamcRunOptions usual;
    return compiler_call(compiler, run_entry, &(RunRequest){entry, buffers, buffer_count, options ? options : &usual});
}

typedef struct {
    const StreamcEntry *entry;
    StreamcEngine engine;
} CompileRequest;

static bool compile_entry(StreamcCompiler *compiler, void *context) {
    const CompileRequest *request = context;
    CompiledEntry *entry = compiler_entry(compiler, request->entry);
    return entry && engine_prepare(compiler, entry, request->engine);
}

StreamcStatus streamc_compile(StreamcCompiler *compiler, const StreamcEntry *entry, StreamcEngine engine) {
    return compiler_call(compiler, compile_entry, &(CompileRequest){entry, engine});
}
