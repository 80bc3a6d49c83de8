/* Compiled kernels: from the caller's data to a `run`, and from the clusters back to the caller's results.
 *
 * The host can serve a stall, or read a length or a result, only until the next kernel runs, and it waits while it
 * does. So a kernel that needs any of that is left *unsettled* for as long as can be, and other transfers are sent
 * meanwhile.
 */
#include <stdlib.h>

#include "driver/svm/model.h"
#include "ir/record.h"

/* A stream or table of the source. */
typedef struct {
    SvmStream *stream;
    const SvmBlock *block; /* the stream's ring, or the table; null for an empty table */
    StreamPart part;
    int64_t bound; /* of an output, or -1 */
    bool is_exact;
} CallPort;

struct CompiledCall {
    const KernelForm *form;
    CallPort *ports;
    uint64_t *lengths; /* by stream, of inputs and tables */
    Word *results;
    bool may_stall, lacks_lengths;
};

/* The caller's data */

static bool is_stream(const Param *param) { return param->kind == PARAM_INPUT || param->kind == PARAM_OUTPUT; }

static bool is_bool(const Param *param) { return param->type->kind == TYPE_WORD && param->type->word == WORD_BOOL; }

/* Gives the parameter's offset in the data. */
static size_t add_member(SvmStruct *laid_out, const Param *param) {
    if (is_stream(param)) return svm_add_member(laid_out, sizeof(svm_Stream), sizeof(void *));
    if (is_bool(param)) return svm_add_member(laid_out, sizeof(bool), sizeof(bool));
    return svm_add_member(laid_out, param->type->bytes, param->type->alignment);
}

#define FOR_EACH_PARAM(param, signature)                                                                               \
    for (const Param *param = (signature)->params.items;                                                               \
         param < (signature)->params.items + (signature)->params.count; param++)

svm_Error call_check(Model *model, const SvmKernel *kernel, const KernelInterface *interface) {
    const Signature *signature = interface->signature;
    if (kernel->processor != model->clusters)
        return model_fail(model, SVM_UNSUPPORTED, "a DMA engine cannot run kernel %s: give it to the stream processor",
                          signature->name);

    SvmStruct laid_out = {0};
    FOR_EACH_PARAM(param, signature) add_member(&laid_out, param);
    if (svm_struct_size(laid_out) == kernel->data_size) return SVM_OK;
    return model_fail(model, SVM_INVALID,
                      "the data of kernel %s has %zu bytes, and a struct of its %u parameters has %zu", signature->name,
                      kernel->data_size, signature->params.count, svm_struct_size(laid_out));
}

/* A table is not marked as one in a `.uc` file, but it is a measured stream that the microcode does not carry. */
static bool is_table(const KernelInterface *interface, const Param *param) {
    return param->kind == PARAM_INPUT && form_writer_of(interface->general, param->index) < 0;
}

/* A struct in the wrong order holds anything where a handle should be, so each is looked up before it is followed. */
static svm_Error find_port(Model *model, const ModelKernel *kernel, const Param *param, const void *member,
                           CallPort *port) {
    void *state = NULL;
    memcpy((void *)&state, member, sizeof state);
    bool takes_block = is_table(kernel->interface, param);
    if (takes_block && !state) return SVM_OK;

    if (!(takes_block ? svm_has_block(model->machine, state) : svm_has_stream(model->machine, state)))
        return model_fail(model, SVM_INVALID, "%s needs a %s of this machine for %s", kernel_phrase(kernel).text,
                          takes_block ? "block" : "stream", param->name);
    port->stream = takes_block ? NULL : state;
    port->block = takes_block ? state : &port->stream->ring;

    if (width_of(port->block) != param->type->words)
        return model_fail(model, SVM_INVALID, "%s needs elements of %zu bytes for %s, not %zu",
                          kernel_phrase(kernel).text, param->type->words * sizeof(Word), param->name,
                          port->block->element_size);
    if (param->kind == PARAM_OUTPUT && port->stream->flags & SVM_STREAM_READ_ONLY)
        return model_fail(model, SVM_INVALID, "%s writes %s, and its stream is read-only", kernel_phrase(kernel).text,
                          param->name);
    if (port->stream && !is_in_srf(port->block))
        return model_fail(model, SVM_UNSUPPORTED,
                          "%s has stream %s in DRAM, and the stream processor reaches only the SRF",
                          kernel_phrase(kernel).text, param->name);
    return SVM_OK;
}

/* One block holds the call and its arrays, since there is one for every strip until it is observed. */
static CompiledCall *new_call(const Signature *signature) {
    size_t streams = signature->stream_count;
    CompiledCall *call = memory_allocate(sizeof *call + streams * (sizeof(CallPort) + sizeof(uint64_t)) +
                                         signature->result_count * sizeof(Word));
    call->ports = (CallPort *)(call + 1);
    call->lengths = (uint64_t *)(call->ports + streams);
    call->results = (Word *)(call->lengths + streams);
    return call;
}

static svm_Error open_call(Model *model, ModelKernel *kernel, const unsigned char *data) {
    CompiledCall *call = kernel->call = new_call(kernel->interface->signature);
    SvmStruct laid_out = {0};

    FOR_EACH_PARAM(param, kernel->interface->signature) {
        size_t offset = add_member(&laid_out, param);
        if (!is_stream(param)) continue;

        CallPort *port = &call->ports[param->index];
        svm_Error error = find_port(model, kernel, param, data + offset, port);
        if (error) return error;
        if (port->block) call->lengths[param->index] = port->stream ? svm_held(port->stream) : port->block->capacity;
    }
    return SVM_OK;
}

void call_close(ModelKernel *kernel, bool has_results) {
    SvmStruct laid_out = {0};
    FOR_EACH_PARAM(param, kernel->interface->signature) {
        size_t offset = add_member(&laid_out, param);
        if (param->kind != PARAM_RESULT || !has_results) continue;

        void *member = (unsigned char *)kernel->kernel->data + offset;
        if (is_bool(param))
            *(bool *)member = kernel->call->results[param->index];
        else
            record_pack(param->type, kernel->call->results + param->index, member);
    }

    memory_free(kernel->call);
    kernel->call = NULL;
}

/* Tables and forms */

/* The kernel's tables as one. `only` is the port that is all of it, as it lies, or null if they must be joined. */
typedef struct {
    uint64_t words;
    const CallPort *only;
} JoinedTables;

static uint64_t width_of_source(const ModelKernel *kernel, uint32_t source) {
    return signature_stream(kernel->interface->signature, source)->type->words;
}

static JoinedTables joined_tables(const ModelKernel *kernel) {
    JoinedTables tables = {0};
    for (uint32_t i = 0; i < kernel->interface->measured.count; i++) {
        MeasuredStream measured = kernel->interface->measured.items[i];
        if (!measured.is_joined) continue;

        /* In the SRF, only records of one word lie as a table of words does. */
        const CallPort *port = &kernel->call->ports[measured.source];
        uint64_t length = kernel->call->lengths[measured.source], width = width_of_source(kernel, measured.source);
        tables.only = !tables.words && length && (width == 1 || !is_in_srf(port->block)) ? port : NULL;
        tables.words += MAX(length, 1) * width;
    }
    return tables;
}

static KernelForm *choose_form(const Model *model, const ModelKernel *kernel) {
    JoinedTables tables = joined_tables(kernel);
    bool can_be_on_chip = (tables.only && is_in_srf(tables.only->block)) || tables.words <= model->table_words;

    for (uint32_t i = 0; i < kernel->interface->on_chip.count && can_be_on_chip; i++)
        if (tables.words <= kernel->interface->on_chip.items[i]->table_words)
            return kernel->interface->on_chip.items[i];
    return kernel->interface->general;
}

/* The one whose microcode is needed first. */
static KernelForm *first_form(const KernelInterface *interface, KernelForm *chosen) {
    return chosen == interface->general && interface->indices ? interface->indices : chosen;
}

/* Whether it stalls for the words of each row of indices. */
static bool asks_for_words(const KernelInterface *interface, const KernelForm *form) {
    return form == interface->general && !interface->indices;
}

/* Gives the form's record in the host code. Each socket has a place in the library's room: for its tables, or for an
 * output its spare row. A kernel that asks for words has their indices in the first block, and the words in the second.
 */
static int64_t on_host(Model *model, const KernelInterface *interface, KernelForm *form) {
    if (form->on_host) return form->on_host;
    const Signature *signature = form->signature;
    form->on_host = HOST_CALL(model, NEW_KERNEL, form->number, signature->argument_words, signature->stream_count);

    uint64_t spare_row = model->table_words;
    for (uint32_t k = 0; k < signature->stream_count; k++) {
        KernelSocket socket = form->sockets[k];
        bool writes = signature_writes(signature, k);
        uint64_t address = socket.carries == CARRIES_WORDS && asks_for_words(interface, form) ? model->block : 0;
        uint64_t words = model->table_words;

        if (socket.carries == CARRIES_STREAM && writes) {
            address = spare_row;
            words = rounded_up(model->lanes * signature_stream(signature, k)->type->words, model->block);
            spare_row += words;
        }
        HOST_CALL(model, SOCKET, form->on_host, k, socket.carries, socket.source, writes, (int64_t)address,
                  (int64_t)words);
    }
    return form->on_host;
}

/* The form is chosen for the data as it is now. If that is not yet in order, the run will say so. */
svm_Error call_ready(Model *model, ModelKernel *kernel) {
    KernelInterface *interface = kernel->interface;
    KernelForm *form = open_call(model, kernel, kernel->kernel->data) ? interface->general : choose_form(model, kernel);
    call_close(kernel, false);
    model->explained = SVM_OK;

    int64_t code = on_host(model, interface, first_form(interface, form));
    if (HOST_CALL(model, IS_LOADED, code)) return model_check(model);

    /* A stalled kernel still needs its microcode, and the library's room. */
    if (model->unsettled && model->unsettled->call->may_stall) call_settle(model);
    host_begin(model, SITE_KERNEL);
    HOST_CALL(model, READY_KERNEL, code);
    return model_check(model);
}

/* Planning */

static svm_Error plan_input(Model *model, ModelKernel *kernel, CallPort *port) {
    if (port->stream) return stream_plan_taking(model, kernel, port->stream, SVM_HELD, &port->part);
    if (!port->block) return SVM_OK;

    port->part = (StreamPart){
        .address = address_of(port->block), .width = width_of(port->block), .records = port->block->capacity};
    if (port->part.records > INT32_MAX)
        return model_fail(model, SVM_RANGE, "%s has a table of 2^31 elements or more", kernel_phrase(kernel).text);

    WordPattern words = {.low = port->part.address, .high = port->part.address + port->part.records * port->part.width};
    return block_plan(model, kernel, port->block, words, false);
}

/* A kernel may write one row more than it keeps. With room for that too, it is sure not to stall. */
static svm_Error plan_output(Model *model, ModelKernel *kernel, uint32_t source) {
    CallPort *port = &kernel->call->ports[source];
    port->bound = interface_bound(kernel->interface, source, kernel->call->lengths);
    port->is_exact = port->bound >= 0 && kernel->interface->bounds[source].is_exact;
    kernel->call->lacks_lengths |= !port->is_exact;

    uint64_t least = port->is_exact ? (uint64_t)port->bound : 0;
    uint64_t most = port->bound < 0 ? UINT64_MAX : (uint64_t)port->bound + model->lanes;
    return stream_plan_giving(model, kernel, port->stream, least, most, &port->part);
}

static svm_Error plan_call(Model *model, ModelKernel *kernel) {
    const Signature *signature = kernel->interface->signature;
    svm_Error error = open_call(model, kernel, kernel->kernel->own_data);

    for (uint32_t s = 0; s < signature->stream_count && !error; s++)
        if (!signature_writes(signature, s)) error = plan_input(model, kernel, &kernel->call->ports[s]);
    for (uint32_t s = 0; s < signature->stream_count && !error; s++)
        if (signature_writes(signature, s)) error = plan_output(model, kernel, s);
    return error;
}

/* Sending */

static int64_t address_on_host(const Model *model, const CallPort *port) {
    return port->block ? host_address(model, port->block, port->part.address) : 0;
}

static int64_t store_of(const CallPort *port) { return port->block ? memory_of(port->block)->store : 0; }

static void send_tables(Model *model, const ModelKernel *kernel, const KernelForm *form) {
    JoinedTables tables = joined_tables(kernel);
    if (!tables.words) return;

    /* The general form gathers from memory. */
    if (tables.only && !(form == kernel->interface->general && is_in_srf(tables.only->block))) {
        HOST_CALL(model, USE_TABLE, store_of(tables.only), address_on_host(model, tables.only), (int64_t)tables.words);
        return;
    }

    HOST_CALL(model, START_JOINING, 0);
    for (uint32_t i = 0; i < kernel->interface->measured.count; i++) {
        MeasuredStream measured = kernel->interface->measured.items[i];
        const CallPort *port = &kernel->call->ports[measured.source];
        if (measured.is_joined)
            HOST_CALL(model, APPEND_TABLE, store_of(port), address_on_host(model, port),
                      (int64_t)width_of_source(kernel, measured.source), (int64_t)port->part.records);
    }
}

static Word value_word(const Param *param, const unsigned char *member, uint32_t offset) {
    if (is_bool(param)) return *member != 0;

    Word word = record_word(param->type, member, offset);
    return type_word_at(param->type, offset) == WORD_BOOL ? word != 0 : word;
}

/* The library sends only those that the loaded kernel does not have already. */
static void set_arguments(Model *model, const ModelKernel *kernel) {
    const KernelInterface *interface = kernel->interface;
    SvmStruct laid_out = {0};
    FOR_EACH_PARAM(param, interface->signature) {
        const unsigned char *member = (unsigned char *)kernel->kernel->own_data + add_member(&laid_out, param);
        for (uint32_t i = 0; param->kind == PARAM_VALUE && i < param->type->words; i++)
            HOST_CALL(model, SET_WORD, param->index + i, value_word(param, member, i));
    }

    for (uint32_t i = 0; i < interface->measured.count; i++)
        HOST_CALL(model, SET_WORD, interface->signature->argument_words + i,
                  (int64_t)kernel->call->lengths[interface->measured.items[i].source]);
}

static void place_streams(Model *model, ModelKernel *kernel) {
    const Signature *signature = kernel->interface->signature;
    for (uint32_t s = 0; s < signature->stream_count; s++) {
        const CallPort *port = &kernel->call->ports[s];
        if (!port->stream) continue;

        bool writes = signature_writes(signature, s);
        uint64_t records = writes ? rounded_up(port->part.records, model->lanes) : port->part.records;
        HOST_CALL(model, PLACE_STREAM, s, address_on_host(model, port), (int64_t)port->part.width, (int64_t)records,
                  port->bound, port->is_exact);

        if (writes)
            stream_start_giving(model, kernel, port->part);
        else
            stream_take(kernel, port->part);
        if (port->is_exact) stream_give(model, kernel, port->part, (uint64_t)port->bound, true);
    }
}

static int64_t expected_cycles(const Model *model, const ModelKernel *kernel) {
    const KernelInterface *interface = kernel->interface;
    uint64_t records = interface->signature->stream_count ? kernel->call->lengths[interface->pacing_stream] : 0;
    return (int64_t)(model->file->machine->controller.kernel_start + interface->start_cycles +
                     records / interface->round_records * interface->thousand_rounds_cycles / 1000);
}

/* Microcode does not wait for the kernel's dependences, so it loads while they run. */
static void send_run(Model *model, ModelKernel *kernel) {
    KernelInterface *interface = kernel->interface;
    KernelForm *form = choose_form(model, kernel), *first = first_form(interface, form);
    host_begin(model, SITE_KERNEL);
    HOST_CALL(model, READY_KERNEL, on_host(model, interface, first));

    host_depend(model, kernel);
    send_tables(model, kernel, form);
    set_arguments(model, kernel);
    place_streams(model, kernel);

    int64_t cycles = expected_cycles(model, kernel);
    if (first != form) {
        HOST_CALL(model, FIND_INDICES, first->on_host, cycles);
        HOST_CALL(model, READY_KERNEL, on_host(model, interface, form));
    }
    kernel->call->form = form;
    kernel->call->may_stall = HOST_CALL(model, START_CALL, form->on_host, asks_for_words(interface, form), cycles);
}

svm_Error call_send(Model *model, ModelKernel *kernel) {
    svm_Error error = call_settle(model);
    if (!error) error = plan_call(model, kernel);
    if (error) return error;

    kernel_commit(model, kernel);
    send_run(model, kernel);
    kernel->last_serial = sim_instructions_sent(model->session);
    if (call_holds_up_others(kernel) || kernel->interface->signature->result_count) model->unsettled = kernel;
    return model_check(model);
}

/* Settling */

bool call_holds_up_others(const ModelKernel *kernel) { return kernel->call->may_stall || kernel->call->lacks_lengths; }

/* On threads it would wait for room. Here it holds the clusters, or has lost records, so nothing can go on. */
static svm_Error overflow(Model *model, const ModelKernel *kernel, uint32_t source) {
    const CallPort *port = &kernel->call->ports[source];
    model_fail(model, SVM_RANGE,
               "%s has stopped the machine: it writes more to %s than the %" PRIu64
               " elements that stream %u has room for",
               kernel_phrase(kernel).text, signature_stream(kernel->interface->signature, source)->name,
               port->part.records, port->stream->number);
    return model_stop(model, SVM_RANGE);
}

static svm_Error read_lengths(Model *model, ModelKernel *kernel) {
    const Signature *signature = kernel->interface->signature;
    for (uint32_t s = 0; s < signature->stream_count; s++) {
        const CallPort *port = &kernel->call->ports[s];
        if (!signature_writes(signature, s) || port->is_exact) continue;

        uint64_t length = (uint64_t)HOST_CALL(model, OUTPUT_LENGTH, form_writer_of(kernel->call->form, s));
        if (length > port->part.records) return overflow(model, kernel, s);
        stream_give(model, kernel, port->part, length, true);
    }
    return model_check(model);
}

svm_Error call_settle(Model *model) {
    ModelKernel *kernel = model->unsettled;
    model->unsettled = NULL;
    if (!kernel || model_check(model)) return model_check(model);

    CompiledCall *call = kernel->call;
    host_begin(model, SITE_KERNEL);
    int64_t full = call->may_stall ? HOST_CALL(model, FINISH_CALL, call->form->on_host) : -1;
    svm_Error error = model_check(model);
    if (!error && full >= 0) error = overflow(model, kernel, call->form->sockets[full].source);
    if (!error) error = read_lengths(model, kernel);

    for (uint32_t i = 0; i < kernel->interface->signature->result_count; i++)
        call->results[i] = (Word)HOST_CALL(model, KERNEL_RESULT, i);
    kernel->last_serial = sim_instructions_sent(model->session);
    return error ? error : model_check(model);
}
