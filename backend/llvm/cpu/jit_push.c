/* Pushes blocks through code that is loaded in this process.
 *
 * An output with no room of the caller's gets memory for what the last push gave, in proportion to the blocks. If that
 * is too little, the state holds the rest back, and a push of empty blocks fetches it. No record is computed twice.
 */
#include "backend/llvm/cpu/jit.h"

enum { SPARE_BYTES = 512, LARGEST_GUESS = 1 << 28 };

/* Counts are of records. */
typedef struct {
    HostStream own;  /* its room, unless that is the caller's */
    size_t capacity; /* of either room */
    size_t given;    /* so far in this push */
    size_t due;      /* in all of it, whether they fit or not; at first a guess */
    size_t length;   /* where the runtime counts those after `given` */
    double gain;     /* its bytes for each byte of the inputs, in the last push that had any */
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
    size_t input_bytes;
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
    for (uint32_t i = 0; i < code->entry->signature.params.count; i++) blocks->outputs[i].gain = 1;
    if (open_state(blocks)) return blocks;
    free(blocks);
    return NULL;
}

void native_blocks_close(NativeBlocks *blocks) {
    if (blocks) host_blocks_close(blocks->state);
    free(blocks);
}

static void take_inputs(JitPush *push) {
    for (uint32_t i = 0; i < push->signature->params.count; i++) {
        const Param *param = &push->signature->params.items[i];
        const Binding *binding = &push->bindings[i];
        if (param->kind == PARAM_VALUE) record_unpack(param->type, binding->data, push->call->arguments + param->index);
        if (param->kind != PARAM_INPUT) continue;

        push->call->buffers[param->index] = (HostBlockBuffer){binding->data, binding->bytes / param->type->bytes, NULL};
        if (!param->is_table) push->input_bytes += binding->bytes;
    }
}

static void guess_outputs(const JitPush *push) {
    for (uint32_t i = 0; i < push->signature->params.count; i++) {
        const Param *param = &push->signature->params.items[i];
        PushedOutput *output = &push->blocks->outputs[i];
        if (param->kind != PARAM_OUTPUT) continue;

        output->own.record_bytes = param->type->bytes;
        output->given = 0;
        output->due = (size_t)MIN(output->gain * (double)push->input_bytes, LARGEST_GUESS) / param->type->bytes;
    }
}

/* Shows the runtime what is left of each output's room, which grows to what is due unless it is the caller's. */
static bool offer_rooms(const JitPush *push) {
    for (uint32_t i = 0; i < push->signature->params.count; i++) {
        const Param *param = &push->signature->params.items[i];
        PushedOutput *output = &push->blocks->outputs[i];
        size_t bytes = param->type->bytes;
        if (param->kind != PARAM_OUTPUT) continue;

        uint8_t *room = push->routes[i].room;
        HostFault fault;
        if (!room && !host_reserve(&output->own, output->due - output->given + SPARE_BYTES / bytes, &fault))
            return false;
        output->capacity = room ? push->routes[i].capacity / bytes : output->given + host_room(&output->own);

        uint8_t *rest = (room ? room : output->own.bytes) + output->given * bytes;
        push->call->buffers[param->index] = (HostBlockBuffer){rest, output->capacity - output->given, &output->length};
    }
    return true;
}

/* Gives whether a room that can grow was too small. The blocks have been used up in any case. */
static bool count_outputs(const JitPush *push) {
    bool lacks_room = false;
    for (uint32_t i = 0; i < push->signature->params.count; i++) {
        const Param *param = &push->signature->params.items[i];
        PushedOutput *output = &push->blocks->outputs[i];
        if (param->kind == PARAM_INPUT && !param->is_table) push->call->buffers[param->index].count = 0;
        if (param->kind != PARAM_OUTPUT) continue;

        output->due = output->given + output->length;
        output->given = MIN(output->due, output->capacity);
        if (push->routes[i].room) continue;

        host_grow(&output->own, output->given - output->own.length);
        lacks_room |= output->given < output->due;
    }
    return lacks_room;
}

static bool give_outputs(const JitPush *push, bool is_last) {
    for (uint32_t i = 0; i < push->signature->params.count; i++) {
        const Param *param = &push->signature->params.items[i];
        PushedOutput *output = &push->blocks->outputs[i];
        Binding *binding = &push->bindings[i];
        if (param->kind == PARAM_RESULT && is_last && !binding_of_result(param, push->call->results, binding))
            return false;
        if (param->kind != PARAM_OUTPUT) continue;

        HostFault fault;
        if (!push->routes[i].room && !host_release(&output->own, &binding->data, &fault)) return false;
        binding->bytes = output->due * param->type->bytes;
        if (push->input_bytes) output->gain = (double)binding->bytes / (double)push->input_bytes;
    }
    return true;
}

/* The state may hold records that can no longer be given in order, so it goes. */
static bool fail_for_memory(NativeBlocks *blocks, NativeFailure *failure) {
    host_blocks_close(blocks->state);
    blocks->state = NULL;
    return jit_describe_failure(&(NativeRun){0}, RUN_MEMORY, failure);
}

static bool push_until_all_fit(const JitPush *push, bool is_last, NativeFailure *failure) {
    NativeBlocks *blocks = push->blocks;
    NativeRun *run = (NativeRun *)blocks->state;

    do {
        if (!offer_rooms(push)) return fail_for_memory(blocks, failure);

        /* The status stays as it is if there is no memory for a stack. */
        uint32_t status = RUN_MEMORY;
        blocks->code->code(run, is_last ? &status : NULL, NULL, &status);
        if (status != RUN_OK && status != RUN_FULL) return jit_describe_failure(run, status, failure);
    } while (count_outputs(push));

    return give_outputs(push, is_last) || fail_for_memory(blocks, failure);
}

bool native_push(NativeBlocks *blocks, Binding *bindings, const NativeRoute *routes, bool is_last,
                 NativeFailure *failure) {
    if (!blocks->state && !open_state(blocks)) return fail_for_memory(blocks, failure);
    JitPush push = {blocks, &blocks->code->entry->signature, host_blocks_call(blocks->state), bindings, routes, 0};
    take_inputs(&push);
    guess_outputs(&push);
    if (push_until_all_fit(&push, is_last, failure)) return true;

    for (uint32_t i = 0; i < push.signature->params.count; i++) host_drop(&blocks->outputs[i].own);
    return false;
}
