/* Pushes blocks through code that is loaded in this process.
 *
 * An output with no room of the caller's gets memory for a little more than the last push gave. If that is too little,
 * the state holds the rest back, and a push of empty blocks fetches it. No record is computed twice.
 */
#include "backend/llvm/cpu/jit.h"

enum { SPARE_BYTES = 512 };

/* Counts are of records. */
typedef struct {
    uint8_t *room;
    size_t capacity, given;
    size_t due;    /* in the whole of the latest push, whether they fit or not */
    size_t length; /* where the runtime counts those after `given` */
} PushedOutput;

struct NativeBlocks {
    const NativeCode *code;
    HostBlocks *state;      /* null after records were lost, until the next push starts afresh */
    PushedOutput outputs[]; /* by parameter */
};

typedef struct {
    NativeBlocks *blocks;
    const Signature *signature;
    const HostBlockCall *call;
    Binding *bindings;
    const NativeRoute *routes;
} JitPush;

static bool open_state(NativeBlocks *blocks) {
    blocks->state = host_blocks_open(blocks->code->blocks);
    if (blocks->state) ((NativeRun *)blocks->state)->stack_bytes = blocks->code->stack_bytes;
    return blocks->state;
}

NativeBlocks *native_blocks_open(const NativeCode *code) {
    NativeBlocks *blocks = calloc(1, sizeof *blocks + code->entry->signature.params.count * sizeof(PushedOutput));
    if (!blocks) return NULL;

    blocks->code = code;
    if (open_state(blocks)) return blocks;
    free(blocks);
    return NULL;
}

void native_blocks_close(NativeBlocks *blocks) {
    if (blocks) host_blocks_close(blocks->state);
    free(blocks);
}

static void take_parameters(const JitPush *push) {
    for (uint32_t i = 0; i < push->signature->params.count; i++) {
        const Param *param = &push->signature->params.items[i];
        const Binding *binding = &push->bindings[i];
        PushedOutput *output = &push->blocks->outputs[i];

        if (param->kind == PARAM_VALUE)
            record_unpack(param->type, binding->data, push->call->arguments + param->index);
        else if (param->kind == PARAM_INPUT)
            push->call->buffers[param->index] =
                (HostBlockBuffer){binding->data, binding->bytes / param->type->bytes, NULL};
        else if (param->kind == PARAM_OUTPUT)
            *output =
                (PushedOutput){push->routes[i].room, push->routes[i].capacity / param->type->bytes, .due = output->due};
    }
}

/* Shows the runtime what is left of each output's room, which grows to what is due unless it is the caller's. */
static bool offer_rooms(const JitPush *push) {
    for (uint32_t i = 0; i < push->signature->params.count; i++) {
        const Param *param = &push->signature->params.items[i];
        PushedOutput *output = &push->blocks->outputs[i];
        size_t bytes = param->type->bytes;
        if (param->kind != PARAM_OUTPUT) continue;

        if (!push->routes[i].room && (!output->room || output->due > output->capacity)) {
            output->capacity = output->due + SPARE_BYTES / bytes + 1;
            output->room = reallocarray(output->room, output->capacity, bytes);
            if (!output->room) return false;
            push->bindings[i].data = output->room;
        }
        push->call->buffers[param->index] =
            (HostBlockBuffer){output->room + output->given * bytes, output->capacity - output->given, &output->length};
    }
    return true;
}

/* Gives whether a room that can grow was too small. */
static bool count_outputs(const JitPush *push) {
    bool lacks_room = false;
    for (uint32_t i = 0; i < push->signature->params.count; i++) {
        const Param *param = &push->signature->params.items[i];
        PushedOutput *output = &push->blocks->outputs[i];
        if (param->kind == PARAM_INPUT && !param->is_table) push->call->buffers[param->index].count = 0;
        if (param->kind != PARAM_OUTPUT) continue;

        output->due = output->given + output->length;
        output->given = MIN(output->due, output->capacity);
        push->bindings[i].bytes = output->due * param->type->bytes;
        lacks_room |= !push->routes[i].room && output->given < output->due;
    }
    return lacks_room;
}

static bool give_results(const JitPush *push) {
    for (uint32_t i = 0; i < push->signature->params.count; i++) {
        const Param *param = &push->signature->params.items[i];
        if (param->kind == PARAM_RESULT && !binding_of_result(param, push->call->results, &push->bindings[i]))
            return false;
    }
    return true;
}

/* The state may hold records that can no longer be given in order, so it goes. */
static bool fail_for_memory(NativeBlocks *blocks, NativeFailure *failure) {
    host_blocks_close(blocks->state);
    blocks->state = NULL;
    for (uint32_t i = 0; i < blocks->code->entry->signature.params.count; i++) blocks->outputs[i].due = 0;
    return jit_describe_failure(&(NativeRun){0}, RUN_MEMORY, failure);
}

bool native_push(NativeBlocks *blocks, Binding *bindings, const NativeRoute *routes, bool is_last,
                 NativeFailure *failure) {
    if (!blocks->state && !open_state(blocks)) return fail_for_memory(blocks, failure);
    NativeRun *run = (NativeRun *)blocks->state;
    JitPush push = {blocks, &blocks->code->entry->signature, host_blocks_call(blocks->state), bindings, routes};
    take_parameters(&push);

    do {
        if (!offer_rooms(&push)) return fail_for_memory(blocks, failure);

        /* The status stays as it is if there is no memory for a stack. */
        uint32_t status = RUN_MEMORY;
        blocks->code->code(run, is_last ? &status : NULL, NULL, &status);
        if (status != RUN_OK && status != RUN_FULL) {
            jit_describe_failure(run, status, failure);
            run->site = 0;
            return false;
        }
    } while (count_outputs(&push));

    return !is_last || give_results(&push) || fail_for_memory(blocks, failure);
}
