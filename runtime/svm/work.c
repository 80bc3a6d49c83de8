/* A compiled kernel as the work function of a kernel that control code has made, on streams and blocks of its own.
 *
 * The kernel's code needs the lengths of its inputs from the start. So the work function pops them whole, calls the
 * kernel as a program would, and pushes what that wrote.
 */
#include <fenv.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/svm/state.h"
#include "runtime/svm/values.h"

typedef struct {
    const svm_Entry *entry;
    SvmKernel *kernel;
    unsigned char *data;
    size_t *offsets; /* of the parameters in the data */
    uint32_t *arguments, *results;
    HostStream *streams, **ports;
} WorkCall;

/* Some processors align a 64-bit number to only 4 bytes. */
size_t svm_add_member(SvmStruct *laid_out, size_t size, size_t scalar_size) {
    typedef struct {
        char before;
        int64_t wide;
    } Probe;
    size_t alignment = scalar_size < offsetof(Probe, wide) ? scalar_size : offsetof(Probe, wide);
    size_t offset = (laid_out->end + alignment - 1) / alignment * alignment;

    laid_out->end = offset + size;
    if (alignment > laid_out->alignment) laid_out->alignment = alignment;
    return offset;
}

size_t svm_struct_size(SvmStruct laid_out) {
    return laid_out.end ? svm_add_member(&laid_out, 0, laid_out.alignment) : 0;
}

static bool is_value(const svm_Parameter *parameter) {
    return parameter->kind == SVM_VALUE || parameter->kind == SVM_RESULT;
}

static size_t largest_scalar(const svm_Entry *entry, const svm_Parameter *parameter) {
    const svm_Layout *layout = &entry->layouts[parameter->layout];
    size_t largest = 1;
    for (size_t i = 0; i < layout->span_count && !parameter->is_bool; i++)
        if (layout->spans[i].size > largest) largest = layout->spans[i].size;
    return largest;
}

/* Gives the size that the data must have. */
static size_t lay_out(WorkCall *call) {
    SvmStruct laid_out = {0};
    for (size_t i = 0; i < call->entry->parameter_count; i++) {
        const svm_Parameter *parameter = &call->entry->parameters[i];
        call->offsets[i] = is_value(parameter) ? svm_add_member(&laid_out, value_bytes(call->entry, parameter),
                                                                largest_scalar(call->entry, parameter))
                                               : svm_add_member(&laid_out, sizeof(svm_Stream), sizeof(void *));
    }
    return svm_struct_size(laid_out);
}

static svm_Stream *stream_at(const WorkCall *call, size_t i) { return (svm_Stream *)(call->data + call->offsets[i]); }

static svm_Block *block_at(const WorkCall *call, size_t i) { return (svm_Block *)(call->data + call->offsets[i]); }

static bool suits(const WorkCall *call, const svm_Parameter *parameter, const SvmBlock *block) {
    return block->element_size == call->entry->layouts[parameter->layout].words * sizeof(uint32_t);
}

/* A struct in the wrong order holds anything where a handle should be, so each is looked up before it is followed. */
static svm_Error check_parameter(const WorkCall *call, size_t i) {
    svm_Machine *machine = call->kernel->processor->machine;
    const svm_Parameter *parameters = call->entry->parameters;
    if (is_value(&parameters[i])) return SVM_OK;
    if (parameters[i].is_table) {
        const SvmBlock *table = block_at(call, i)->state;
        return !table || (svm_has_block(machine, table) && suits(call, &parameters[i], table)) ? SVM_OK : SVM_INVALID;
    }

    const SvmStream *stream = stream_at(call, i)->state;
    if (!svm_has_stream(machine, stream) || !suits(call, &parameters[i], &stream->ring)) return SVM_INVALID;
    if (parameters[i].kind == SVM_OUTPUT && stream->flags & SVM_STREAM_READ_ONLY) return SVM_INVALID;

    for (size_t k = 0; k < i; k++)
        if (!is_value(&parameters[k]) && !parameters[k].is_table && stream_at(call, k)->state == stream)
            return SVM_BUSY;
    return SVM_OK;
}

static svm_Error take_records(WorkCall *call, size_t i) {
    const svm_Parameter *parameter = &call->entry->parameters[i];
    const svm_Layout *layout = &call->entry->layouts[parameter->layout];
    HostStream *records = &call->streams[parameter->index];
    size_t count = !parameter->is_table       ? svm_held(stream_at(call, i)->state)
                   : block_at(call, i)->state ? block_at(call, i)->state->capacity
                                              : 0;
    if (!count) return SVM_OK;

    HostFault fault;
    uint32_t *element = calloc(layout->words, sizeof *element);
    svm_Error error = element && host_reserve(records, count, &fault) ? SVM_OK : SVM_MEMORY;
    for (size_t k = 0; k < count && !error; k++) {
        error = parameter->is_table ? svm_blockRead(block_at(call, i), k, element)
                                    : svm_streamPop(stream_at(call, i), element);
        svm_pack(layout, element, records->bytes + k * layout->bytes);
    }

    if (!error) host_grow(records, count);
    free(element);
    return error;
}

static svm_Error give_records(const WorkCall *call, size_t i) {
    const svm_Parameter *parameter = &call->entry->parameters[i];
    const svm_Layout *layout = &call->entry->layouts[parameter->layout];
    const HostStream *records = &call->streams[parameter->index];

    uint32_t *element = calloc(layout->words, sizeof *element);
    svm_Error error = element ? SVM_OK : SVM_MEMORY;
    for (size_t k = 0; k < records->length && !error; k++) {
        svm_unpack(layout, records->bytes + k * layout->bytes, element);
        error = (k + 1 == records->length ? svm_streamPushWithEOS : svm_streamPush)(stream_at(call, i), element);
    }

    free(element);
    return error;
}

/* The rest of the caller's data is left alone, since it may be the next kernel's by now. A size of 0 keeps the machine
 * from writing all of it back, and is also how the machine says that the data is gone. */
static void give_results(const WorkCall *call, bool has_results) {
    SvmKernel *kernel = call->kernel;
    pthread_mutex_lock(&kernel->processor->machine->lock);
    for (size_t i = 0; has_results && kernel->data_size && i < call->entry->parameter_count; i++)
        if (call->entry->parameters[i].kind == SVM_RESULT)
            value_give(call->entry, &call->entry->parameters[i], call->results,
                       (unsigned char *)kernel->data + call->offsets[i]);

    kernel->data_size = 0;
    pthread_mutex_unlock(&kernel->processor->machine->lock);
}

static size_t data_size_of(const SvmKernel *kernel) {
    pthread_mutex_lock(&kernel->processor->machine->lock);
    size_t size = kernel->data_size;
    pthread_mutex_unlock(&kernel->processor->machine->lock);
    return size;
}

static svm_Error run_call(WorkCall *call) {
    const svm_Entry *entry = call->entry;
    svm_Error error = lay_out(call) == data_size_of(call->kernel) ? SVM_OK : SVM_INVALID;
    for (size_t i = 0; i < entry->parameter_count && !error; i++) error = check_parameter(call, i);

    for (size_t i = 0; i < entry->stream_count; i++) {
        call->streams[i].record_bytes = entry->layouts[i].bytes;
        call->ports[i] = &call->streams[i];
    }
    for (size_t i = 0; i < entry->parameter_count && !error; i++) {
        const svm_Parameter *parameter = &entry->parameters[i];
        if (parameter->kind == SVM_VALUE) value_take(entry, parameter, call->data + call->offsets[i], call->arguments);
        if (parameter->kind == SVM_INPUT) error = take_records(call, i);
    }
    values_settle_truths(entry, call->arguments);

    /* The thread is the kernel's own, so its floating-point mode need not be put back. */
    fesetenv(FE_DFL_ENV);
    if (!error) error = entry->kernel(call->arguments, call->ports, call->results);

    for (size_t i = 0; i < entry->parameter_count && !error; i++)
        if (entry->parameters[i].kind == SVM_OUTPUT) error = give_records(call, i);
    host_drop_all(call->streams, entry->stream_count);
    return error;
}

svm_Error svm_work(const svm_Entry *entry, svm_Kernel *self, void *data) {
    if (!self || !self->state || data != self->state->own_data) return SVM_INVALID;

    WorkCall call = {
        .entry = entry,
        .kernel = self->state,
        .data = data,
        .offsets = calloc(entry->parameter_count + 1, sizeof *call.offsets),
        .arguments = calloc(entry->argument_words + 1, sizeof *call.arguments),
        .results = calloc(entry->result_count + 1, sizeof *call.results),
        .streams = calloc(entry->stream_count + 1, sizeof *call.streams),
        .ports = calloc(entry->stream_count + 1, sizeof *call.ports),
    };
    svm_Error error =
        call.offsets && call.arguments && call.results && call.streams && call.ports ? run_call(&call) : SVM_MEMORY;
    give_results(&call, !error);

    free(call.offsets);
    free(call.arguments);
    free(call.results);
    free(call.streams);
    free(call.ports);
    return error;
}
