/* `StreamcData`: the buffers of a run, read from `NAME=VALUE` bindings, and its outputs in the formats that they name.
 */
#include <stdlib.h>

#include "driver/api/bindings.h"
#include "driver/api/compiler.h"

/* It lies in its own arena. */
struct StreamcData {
    Arena arena;
    BoundArguments arguments;
    StreamcBuffer *buffers;
};

static void fill_buffers(StreamcData *data) {
    const BoundArguments *arguments = &data->arguments;
    for (uint32_t i = 0; i < arguments->signature->params.count; i++) {
        const Param *param = &arguments->signature->params.items[i];
        if (param_is_written(param)) continue;

        const Data *read = &arguments->data[i];
        data->buffers[i] = (StreamcBuffer){.data = read->records, .length = read->bytes / param->type->bytes};
        if (arguments->streamed && arguments->streamed[i]) data->buffers[i].file = stdin;
    }
}

typedef struct {
    const StreamcEntry *entry;
    StreamcDataOptions options;
    StreamcData *made;
} DataRequest;

static bool read_arguments(StreamcCompiler *compiler, const CompiledEntry *entry, const StreamcDataOptions *options,
                           Arena *arena, BoundArguments *arguments) {
    TextList bindings = texts_of(arena, options->bindings);
    if (!compiler_check_assignments(compiler, bindings)) return false;
    if (!arguments_match(arena, entry->signature, bindings, arguments, &compiler->diag)) return false;

    if (options->may_stream) arguments_plan_streaming(arena, arguments);
    arguments->media.output_rate = options->rate;
    arguments->media.output_channels = options->channels;
    if (!arguments_read_inputs(arguments, &compiler->diag)) return false;

    if (entry->made.module) arguments_check_lengths(&compiler->scratch, arguments, entry->made.module, &compiler->diag);
    return arguments_check_outputs(arguments, &compiler->diag);
}

static bool read_data(StreamcCompiler *compiler, void *context) {
    DataRequest *request = context;
    CompiledEntry *entry = compiler_entry(compiler, request->entry);
    if (!entry || (!compiler->file->microcode && !pipeline_reach(compiler, entry, STAGE_IR))) return false;

    Arena arena = {0};
    StreamcData *data = ARENA_NEW(&arena, StreamcData);
    data->buffers = ARENA_ARRAY(&arena, StreamcBuffer, entry->signature->params.count);
    if (!read_arguments(compiler, entry, &request->options, &arena, &data->arguments)) {
        arguments_free(&data->arguments);
        arena_free(&arena);
        return false;
    }
    fill_buffers(data);

    arguments_keep(&data->arguments);
    arena_keep(&data->arena, &arena);
    request->made = data;
    return true;
}

/* Memory may still run out after the data is made, while the messages are put together. */
StreamcStatus streamc_data_read(StreamcCompiler *compiler, const StreamcEntry *entry, const StreamcDataOptions *options,
                                StreamcData **data) {
    DataRequest request = {.entry = entry, .options = options ? *options : (StreamcDataOptions){0}};
    StreamcStatus status = compiler_call(compiler, read_data, &request);

    if (status != STREAMC_SUCCESS) streamc_data_free(request.made);
    *data = status == STREAMC_SUCCESS ? request.made : NULL;
    return status;
}

StreamcBuffer *streamc_data_buffers(StreamcData *data) { return data->buffers; }

const char *streamc_data_path(const StreamcData *data, size_t param) {
    return param < data->arguments.signature->params.count ? data->arguments.named[param].path : NULL;
}

static DataFile out_file(const BoundArguments *arguments, size_t param) {
    return param_is_written(&arguments->signature->params.items[param]) ? arguments->named[param]
                                                                        : arguments->afterwards[param];
}

const char *streamc_data_out_path(const StreamcData *data, size_t param) {
    return param < data->arguments.signature->params.count ? out_file(&data->arguments, param).path : NULL;
}

bool streamc_data_streams(const StreamcData *data, size_t param) {
    const BoundArguments *arguments = &data->arguments;
    if (param >= arguments->signature->params.count) return false;
    return arguments->signature->params.items[param].kind == PARAM_OUTPUT && arguments->streamed &&
           arguments->streamed[param];
}

typedef struct {
    const StreamcData *data;
    size_t param;
    FILE *out;
} DataWriteRequest;

static bool write_data(StreamcCompiler *compiler, void *context) {
    const DataWriteRequest *request = context;
    const BoundArguments *arguments = &request->data->arguments;
    const Signature *signature = arguments->signature;
    if (request->param >= signature->params.count ||
        !(param_is_written(&signature->params.items[request->param]) || arguments->afterwards[request->param].path))
        return compiler_misuse(compiler, "parameter %zu of %s is no output or result", request->param, signature->name);

    const Param *param = &signature->params.items[request->param];
    const StreamcBuffer *buffer = &request->data->buffers[request->param];
    DataFile file = out_file(arguments, request->param);
    if (file.path)
        return data_write(param, file, &arguments->media, buffer->data, buffer->length, request->out, &compiler->diag);

    data_print(param, buffer->data, buffer->length, request->out);
    return true;
}

StreamcStatus streamc_data_write(StreamcCompiler *compiler, const StreamcData *data, size_t param, FILE *out) {
    return compiler_call(compiler, write_data, &(DataWriteRequest){data, param, out});
}

void streamc_data_free(StreamcData *data) {
    if (!data) return;

    const Signature *signature = data->arguments.signature;
    for (uint32_t i = 0; i < signature->params.count; i++)
        if (param_is_written(&signature->params.items[i])) free(data->buffers[i].data);
    arguments_free(&data->arguments);

    Arena arena = data->arena;
    arena_free(&arena);
}

typedef struct {
    const char *value;
    StreamcDataFile *file;
} DataFileRequest;

static bool name_file(StreamcCompiler *compiler, void *context) {
    const DataFileRequest *request = context;
    DataFile file = data_file_named(&compiler->diag.arena, request->value);
    *request->file = (StreamcDataFile){file.path, file.path ? data_format_name(file.format) : NULL};
    return true;
}

StreamcStatus streamc_data_file(StreamcCompiler *compiler, const char *value, StreamcDataFile *file) {
    return compiler_call(compiler, name_file, &(DataFileRequest){value, file});
}
