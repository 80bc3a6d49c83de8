/* Runs code that is loaded in this process, on bindings and files.
 *
 * A call takes no arena, and reads nothing but the code and its entry's signature. So any number may run at once.
 */
#include "backend/llvm/cpu/jit.h"

/* A call's ports, arguments and results go on the heap if they take more than this. */
enum { STACK_BLOCK_BYTES = 2048 };

_Static_assert(sizeof((NativeFailure *)0)->text >= HOST_FAULT_TEXT_SIZE, "a failure has room for a fault's text");

typedef struct {
    NativeRun run;
    const Signature *signature;
    Binding *bindings;
    const NativeRoute *routes;
    Word *arguments, *results;
    bool has_input_file;

    /* The first stream whose file failed, or ended inside a record, and its port. */
    const Param *bad_file;
    Port bad_port;

    /* By stream. */
    Port *ports;
    Port **port_list;
    HostStream *outputs;
} JitCall;

static FILE *file_of(const JitCall *call, uint32_t param) { return call->routes ? call->routes[param].file : NULL; }

static void *room_of(const JitCall *call, uint32_t param) { return call->routes ? call->routes[param].room : NULL; }

static void open_param(JitCall *call, uint32_t i) {
    const Param *param = &call->signature->params.items[i];
    const Binding *binding = &call->bindings[i];
    if (param->kind == PARAM_VALUE) record_unpack(param->type, binding->data, call->arguments + param->index);
    if (param->kind != PARAM_INPUT && param->kind != PARAM_OUTPUT) return;

    Port *port = call->port_list[param->index] = &call->ports[param->index];
    call->outputs[param->index] = (HostStream){.record_bytes = param->type->bytes};
    call->has_input_file |= param->kind == PARAM_INPUT && file_of(call, i);
    if (file_of(call, i))
        (param->kind == PARAM_INPUT ? port_read_file : port_write_file)(port, &call->run, file_of(call, i));
    else if (param->kind == PARAM_INPUT)
        port_read_bytes(port, &call->run, binding->data, binding->bytes);
    else if (room_of(call, i))
        port_write_bytes(port, &call->run, room_of(call, i), call->routes[i].capacity);
    else
        port_write_stream(port, &call->run, &call->outputs[param->index]);
}

static void close_param(JitCall *call, uint32_t i) {
    const Param *param = &call->signature->params.items[i];
    if (param->kind == PARAM_RESULT && !binding_of_result(param, call->results, &call->bindings[i]))
        run_fail(&call->run, RUN_MEMORY);
    if (param->kind != PARAM_INPUT && param->kind != PARAM_OUTPUT) return;

    Port *port = &call->ports[param->index];
    HostStream *output = &call->outputs[param->index];
    size_t record = param->type->bytes;
    bool cut_short = file_of(call, i) && param->kind == PARAM_INPUT && !port->more && port->passed % record;
    bool ok = port_close(port);
    if (ok && cut_short) run_fail(&call->run, RUN_FILE);
    if (!call->bad_file && (port->error || (ok && cut_short))) {
        call->bad_file = param;
        call->bad_port = *port;
    }

    if (ok && room_of(call, i)) {
        call->bindings[i].bytes = port->passed;
    } else if (ok && param->kind == PARAM_OUTPUT && !file_of(call, i)) {
        size_t bytes = output->length * output->record_bytes;
        HostFault fault;
        if (host_release(output, &call->bindings[i].data, &fault))
            call->bindings[i].bytes = bytes;
        else
            run_fail_with(&call->run, &fault);
    }
    if (output->buffer) host_drop(output);
}

static size_t block_bytes(const Signature *signature) {
    return signature->stream_count * (sizeof(Port) + sizeof(HostStream) + sizeof(Port *)) +
           ((size_t)signature->argument_words + signature->result_count) * sizeof(Word);
}

static void lay_out(JitCall *call, void *block) {
    const Signature *signature = call->signature;
    call->ports = block;
    call->outputs = (HostStream *)(call->ports + signature->stream_count);
    call->port_list = (Port **)(call->outputs + signature->stream_count);
    call->arguments = (Word *)(call->port_list + signature->stream_count);
    call->results = call->arguments + signature->argument_words;
    for (uint32_t i = 0; i < signature->result_count; i++) call->results[i] = 0;
}

static void run_between_ports(const NativeCode *code, JitCall *call, size_t block) {
    const Signature *signature = call->signature;
    const Param *params = signature->params.items;
    for (uint32_t i = 0; i < signature->params.count; i++) open_param(call, i);

    if (code->blocks)
        feed_blocks((LoadedBlocks){code->blocks, code->code}, signature, block, &call->run, call->arguments,
                    call->port_list, call->results);
    else
        code->code(&call->run, call->arguments, call->port_list, call->results);

    /* An output may still share its words with a file's buffer. An input in memory has nothing to close. */
    for (uint32_t i = 0; i < signature->params.count; i++)
        if (params[i].kind == PARAM_OUTPUT || params[i].kind == PARAM_RESULT) close_param(call, i);
    for (uint32_t i = 0; call->has_input_file && i < signature->params.count; i++)
        if (params[i].kind == PARAM_INPUT) close_param(call, i);
}

/* An output that did not fit its room is no failure here. It is for the caller to judge, from its count. */
static RunStatus make_call(const NativeCode *code, Binding *bindings, const NativeRoute *routes, size_t block,
                           JitCall *call) {
    call->signature = &code->entry->signature;
    call->bindings = bindings;
    call->routes = routes;
    call->has_input_file = false;
    call->bad_file = NULL;
    run_start(&call->run, 0);
    call->run.stack_bytes = code->stack_bytes;
    call->run.threads = MIN(code->options.threads, MOST_THREADS);

    _Alignas(Port) char on_stack[STACK_BLOCK_BYTES];
    size_t bytes = block_bytes(call->signature);
    void *on_heap = bytes > sizeof on_stack ? malloc(bytes) : NULL;
    if (bytes > sizeof on_stack && !on_heap) return RUN_MEMORY;

    lay_out(call, on_heap ? on_heap : on_stack);
    run_between_ports(code, call, block);
    if (on_heap) free(on_heap);
    return call->run.status;
}

bool jit_describe_failure(const NativeRun *run, RunStatus status, NativeFailure *failure) {
    *failure =
        (NativeFailure){.lacked_memory = status == RUN_MEMORY, .by_assert = status == RUN_ASSERT, .site = run->site};
    if (status == RUN_ASSERT)
        strcpy(failure->text, "an assertion failed");
    else if (status == RUN_MEMORY && run->fault.kind != FAULT_MEMORY)
        strcpy(failure->text, "out of memory");
    else
        host_fault_text(&run->fault, failure->text);
    return false;
}

bool native_call(const NativeCode *code, Binding *bindings, const NativeRoute *routes, NativeFailure *failure) {
    JitCall call;
    RunStatus status = make_call(code, bindings, routes, 0, &call);
    return status == RUN_OK || status == RUN_FULL || jit_describe_failure(&call.run, status, failure);
}

bool native_may_replace(const NativeCode *code, uint32_t output, uint32_t input) {
    return input < REPLACEABLE_STREAMS && code->uses[output].replaceable >> input & 1;
}

static void report_bad_file(const JitCall *call, Diagnostics *diag) {
    const Param *param = call->bad_file;
    const Port *port = &call->bad_port;
    if (port->error) {
        diag_error(diag, NOWHERE, "cannot %s '%s': %s", param->kind == PARAM_INPUT ? "read" : "write", param->name,
                   strerror(port->error));
    } else {
        diag_error(diag, NOWHERE, "'%s' ends after %zu byte%s, which is not a whole number of %u-byte records",
                   param->name, COUNTED(port->passed), param->type->bytes);
    }
}

bool native_run_blocks(const NativeCode *code, Binding *bindings, const NativeRoute *routes, size_t block,
                       Diagnostics *diag) {
    JitCall call;
    RunStatus status = make_call(code, bindings, routes, block, &call);
    if (call.bad_file) report_bad_file(&call, diag);
    if (status == RUN_OK || status == RUN_FULL || status == RUN_FILE) return status != RUN_FILE;

    NativeFailure failure;
    jit_describe_failure(&call.run, status, &failure);
    native_explain(code, &failure, diag);
    return false;
}

bool native_run(const NativeCode *code, Binding *bindings, const NativeRoute *routes, Diagnostics *diag) {
    return native_run_blocks(code, bindings, routes, 0, diag);
}
