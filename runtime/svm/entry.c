/* A call of an entry point, from the caller's values and buffers to streams and back.
 *
 * The entry runs on a thread of its own. So control code may keep any number of words on its stack, and the
 * floating-point mode that it sets, which its kernels inherit, is never the caller's. Outputs are streams until the
 * entry has ended, so they may overlap its inputs. A push may start no thread, and so runs on the caller's.
 */
#include <fenv.h>
#include <pthread.h>
#include <stdlib.h>

#include "runtime/svm/values.h"

enum { CONTROL_STACK_BYTES = 64 << 20 };

typedef struct {
    const svm_Entry *entry;
    const svm_Given *given;
    uint32_t *arguments, *results, *arrays;
    HostStream *streams;
    HostStream **ports;
    HostOutput *outputs;
    HostExtent *numbers; /* the caller's places for lengths and results */
    size_t output_count, number_count;
    RunStatus status;
} SvmEntryCall;

static void take_parameter(SvmEntryCall *call, const svm_Parameter *parameter, const svm_Given *given) {
    switch (parameter->kind) {
    case SVM_VALUE: value_take(call->entry, parameter, given->data, call->arguments); break;
    case SVM_INPUT:
        call->streams[parameter->index].bytes = (uint8_t *)given->data;
        call->streams[parameter->index].length = given->records;
        break;
    case SVM_OUTPUT:
        call->outputs[call->output_count++] =
            (HostOutput){&call->streams[parameter->index], (void *)given->data, given->records};
        call->numbers[call->number_count++] = (HostExtent){given->length, sizeof *given->length};
        break;
    case SVM_RESULT:
        call->numbers[call->number_count++] = (HostExtent){given->data, value_bytes(call->entry, parameter)};
        break;
    }
}

static void give_number(const SvmEntryCall *call, const svm_Parameter *parameter, const svm_Given *given) {
    bool delivered = call->status == RUN_OK || call->status == RUN_FULL;
    if (parameter->kind == SVM_OUTPUT)
        *given->length = delivered ? call->streams[parameter->index].length : 0;
    else if (parameter->kind == SVM_RESULT)
        value_give(call->entry, parameter, call->results, (void *)given->data);
}

static RunStatus run_code(SvmEntryCall *call) {
    const svm_Entry *entry = call->entry;
    if (entry->kernel) {
        svm_Error error = entry->kernel(call->arguments, call->ports, call->results);
        return error == SVM_OK ? RUN_OK : error == SVM_RANGE ? RUN_RANGE : RUN_MEMORY;
    }

    HostFault fault;
    for (size_t i = 0; i < entry->stream_count; i++)
        if (!host_check_length(call->streams[i].length, &fault)) return host_fault_status(&fault);
    return entry->program(call->arguments, call->streams, call->results, call->arrays, &fault);
}

static void *run_entry(void *context) {
    SvmEntryCall *call = context;
    const svm_Entry *entry = call->entry;
    fesetenv(FE_DFL_ENV);

    for (size_t i = 0; i < entry->stream_count; i++) {
        call->streams[i].record_bytes = entry->layouts[i].bytes;
        call->ports[i] = &call->streams[i];
    }
    for (size_t i = 0; i < entry->parameter_count; i++) take_parameter(call, &entry->parameters[i], &call->given[i]);
    values_settle_truths(entry, call->arguments);

    call->status = run_code(call);
    if (call->status == RUN_OK)
        call->status = host_deliver(call->outputs, call->output_count, call->numbers, call->number_count);

    for (size_t i = 0; i < entry->parameter_count && call->status != RUN_OVERLAP; i++)
        give_number(call, &entry->parameters[i], &call->given[i]);
    host_drop_all(call->streams, entry->stream_count);
    return NULL;
}

static void run_on_thread(SvmEntryCall *call) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return;
    pthread_attr_setstacksize(&attributes, CONTROL_STACK_BYTES);

    pthread_t thread;
    if (pthread_create(&thread, &attributes, run_entry, call) == 0) pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

RunStatus svm_enter(const svm_Entry *entry, const svm_Given *given) {
    SvmEntryCall call = {
        .entry = entry,
        .given = given,
        .arguments = calloc(entry->argument_words + 1, sizeof *call.arguments),
        .results = calloc(entry->result_count + 1, sizeof *call.results),
        .arrays = calloc(entry->array_words + 1, sizeof *call.arrays),
        .streams = calloc(entry->stream_count + 1, sizeof *call.streams),
        .ports = calloc(entry->stream_count + 1, sizeof *call.ports),
        .outputs = calloc(entry->parameter_count + 1, sizeof *call.outputs),
        .numbers = calloc(entry->parameter_count + 1, sizeof *call.numbers),
        .status = RUN_MEMORY,
    };
    if (call.arguments && call.results && call.arrays && call.streams && call.ports && call.outputs && call.numbers)
        run_on_thread(&call);

    free(call.arguments);
    free(call.results);
    free(call.arrays);
    free(call.streams);
    free(call.ports);
    free(call.outputs);
    free(call.numbers);
    return call.status;
}

RunStatus svm_push(const svm_Entry *entry, HostBlocks *blocks, const svm_Given *given, bool is_last) {
    const HostBlockCall *call = host_blocks_call(blocks);
    size_t next_place = 0;
    for (size_t i = 0; i < entry->parameter_count; i++)
        next_place += entry->parameters[i].kind == SVM_INPUT || entry->parameters[i].kind == SVM_OUTPUT;

    for (size_t i = 0; i < entry->parameter_count; i++) {
        const svm_Parameter *parameter = &entry->parameters[i];
        void *data = (void *)given[i].data;
        if (parameter->kind == SVM_VALUE)
            value_take(entry, parameter, data, call->arguments);
        else if (parameter->kind == SVM_RESULT)
            call->buffers[next_place++] = (HostBlockBuffer){data, value_bytes(entry, parameter), NULL};
        else
            call->buffers[parameter->index] = (HostBlockBuffer){data, given[i].records, given[i].length};
    }
    values_settle_truths(entry, call->arguments);

    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    RunStatus status = host_blocks_push(blocks, call->table, is_last);
    fesetenv(&callers);

    for (size_t i = 0; i < entry->parameter_count && is_last && status <= RUN_FULL; i++)
        if (entry->parameters[i].kind == SVM_RESULT)
            value_give(entry, &entry->parameters[i], call->results, (void *)given[i].data);
    return status;
}
