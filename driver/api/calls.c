/* `streamc_call` and the functions of blocks: native code on a caller's buffers, with no part for the compiler. */
#include "driver/api/bindings.h"
#include "driver/api/buffers.h"
#include "driver/api/compiler.h"

/* The bindings and routes of more parameters than this go on the heap. */
enum { STACK_PARAMS = 16 };

struct StreamcBlocks {
    const StreamcCode *code;
    NativeBlocks *native;
};

typedef struct {
    const StreamcCode *code;
    NativeBlocks *blocks; /* null, unless it is a push */
    bool is_last;
    StreamcBuffer *buffers;
    StreamcFailure *failure;
} DirectCall;

static StreamcStatus publish_failure(const NativeFailure *native, StreamcFailure *failure) {
    failure_of_call(failure, "%s", native->text);
    failure->site = native->site;
    failure->by_assert = native->by_assert;
    return native->lacked_memory ? STREAMC_ERROR_MEMORY : STREAMC_ERROR_FAULT;
}

static void free_outputs(const Signature *signature, const Binding *bindings) {
    for (uint32_t i = 0; i < signature->params.count; i++)
        if (param_is_written(&signature->params.items[i])) free(bindings[i].data);
}

static StreamcStatus call_with(const DirectCall *call, Binding *bindings, NativeRoute *routes) {
    const Signature *signature = call->code->signature;
    bool has_rooms = buffers_lend(signature, call->buffers, bindings, routes);
    if (has_rooms && !call->blocks) buffers_spare_inputs(signature, bindings, call->code->native, routes);

    NativeFailure failure;
    bool ran = call->blocks ? native_push(call->blocks, bindings, routes, call->is_last, &failure)
                            : native_call(call->code->native, bindings, routes, &failure);
    if (!ran) {
        free_outputs(signature, bindings);
        return publish_failure(&failure, call->failure);
    }

    bool fits = true;
    for (uint32_t i = 0; has_rooms && fits && i < signature->params.count; i++)
        fits = buffer_fits(&signature->params.items[i], &bindings[i], &call->buffers[i], call->failure);

    /* A call can be made again, but a push has used its blocks up. */
    if (fits || call->blocks) {
        buffers_deliver(signature, bindings, call->buffers);
    } else {
        buffers_give_lengths(signature, bindings, call->buffers);
        free_outputs(signature, bindings);
    }
    return fits ? STREAMC_SUCCESS : STREAMC_ERROR_SPACE;
}

static StreamcStatus make_call(const DirectCall *call) {
    const Signature *signature = call->code->signature;
    if (!buffers_check(signature, call->buffers, false, call->failure)) return STREAMC_ERROR_USAGE;

    if (signature->params.count <= STACK_PARAMS) {
        Binding bindings[STACK_PARAMS];
        NativeRoute routes[STACK_PARAMS];
        return call_with(call, bindings, routes);
    }

    Binding *bindings = calloc(signature->params.count, sizeof *bindings);
    NativeRoute *routes = calloc(signature->params.count, sizeof *routes);
    StreamcStatus status = STREAMC_ERROR_MEMORY;
    if (bindings && routes)
        status = call_with(call, bindings, routes);
    else
        failure_of_call(call->failure, "out of memory");

    free(bindings);
    free(routes);
    return status;
}

StreamcStatus streamc_call(const StreamcCode *code, StreamcBuffer *buffers, StreamcFailure *failure) {
    if (!code->in_blocks) return make_call(&(DirectCall){.code = code, .buffers = buffers, .failure = failure});

    failure_of_call(failure, "this code of '%s' runs only in blocks", code->signature->name);
    return STREAMC_ERROR_USAGE;
}

StreamcBlocks *streamc_blocks_open(const StreamcCode *code) {
    StreamcBlocks *blocks = code && code->in_blocks ? malloc(sizeof *blocks) : NULL;
    if (!blocks) return NULL;

    *blocks = (StreamcBlocks){code, native_blocks_open(code->native)};
    if (blocks->native) return blocks;
    free(blocks);
    return NULL;
}

void streamc_blocks_close(StreamcBlocks *blocks) {
    if (blocks) native_blocks_close(blocks->native);
    free(blocks);
}

StreamcStatus streamc_blocks_push(StreamcBlocks *blocks, StreamcBuffer *buffers, StreamcFailure *failure) {
    return make_call(&(DirectCall){blocks->code, blocks->native, false, buffers, failure});
}

StreamcStatus streamc_blocks_finish(StreamcBlocks *blocks, StreamcBuffer *buffers, StreamcFailure *failure) {
    return make_call(&(DirectCall){blocks->code, blocks->native, true, buffers, failure});
}
