/* The simulated machine as the SVM's device: its memories, streams and blocks, and the way in to its kernels. */
#include <stdlib.h>

#include "driver/svm/model.h"

static void note_error(svm_Machine *machine, svm_Error error, const char *why) {
    model_fail(model_of(machine), error, "%s", why);
}

static const char *explain(svm_Machine *machine, svm_Error error) {
    return error && model_of(machine)->explained == error ? model_of(machine)->explanation : NULL;
}

/* What is still in the scoreboard is dropped, since the caller's memories may be gone. */
static void destroy(svm_Machine *machine) {
    Model *model = model_of(machine);
    for (uint32_t i = 0; i < model->sent.count; i++) memory_free(model->sent.items[i]->call);

    sim_close(model->session);
    diag_free(&model->diag);
    arena_free(&model->arena);
}

/* Memories, blocks and streams */

static svm_Error share_ram(Model *model, void *subject) {
    svm_Memory *ram = subject;
    if ((uintptr_t)ram->bytes % sizeof(Word))
        return model_fail(model, SVM_UNSUPPORTED, "the bytes of a simulated DRAM must be aligned to 4");

    ModelMemory *memory = ram->on_device = ARENA_NEW(&model->arena, ModelMemory);
    memory->name = model->rams++ ? arena_format(&model->arena, "added RAM %u", model->rams - 1) : "the DRAM";
    memory->store =
        HOST_CALL(model, NEW_STORE, sim_share_memory(model->session, (Word *)ram->bytes, ram->size / sizeof(Word)));
    return model_check(model);
}

static svm_Error check_block(const SvmBlock *block) {
    Model *model = model_of(block->machine);
    if (block->element_size % sizeof(Word) || block->address % sizeof(Word))
        return model_fail(
            model, SVM_UNSUPPORTED,
            "the hardware moves words, so an element's size and address are multiples of 4, not %zu and %zu",
            block->element_size, block->address);
    if (!is_in_srf(block)) return SVM_OK;

    if (address_of(block) % model->block)
        return model_fail(model, SVM_UNSUPPORTED,
                          "a stream or block in the SRF starts on a multiple of %" PRIu64 " bytes, not at %zu",
                          model->block * sizeof(Word), block->address);
    if (srf_rows(model, address_of(block), width_of(block), block->capacity).high * sizeof(Word) > model->srf->size)
        return model_fail(model, SVM_RANGE,
                          "in whole rows of %" PRIu64 ", %zu elements from byte %zu go past the SRF's %zu bytes",
                          model->lanes, block->capacity, block->address, model->srf->size);
    return SVM_OK;
}

typedef struct {
    SvmStream *stream;
    bool is_ended;
} NewStream;

static svm_Error open_stream(Model *model, void *subject) {
    const NewStream *made = subject;
    svm_Error error = check_block(&made->stream->ring);
    if (error) return error;

    ModelStream *state = made->stream->on_device = ARENA_NEW(&model->arena, ModelStream);
    state->initial_length = svm_held(made->stream);
    if (made->is_ended) LIST_PUSH(&model->arena, state->ends, state->initial_length);
    return SVM_OK;
}

/* The host shares the DRAM, as it does when a compiled program starts and ends, so this takes no simulated time. */
static svm_Error check_block_access(const SvmBlock *block, size_t index, bool writes) {
    Model *model = model_of(block->machine);
    if (is_in_srf(block))
        return model_fail(model, SVM_UNSUPPORTED,
                          "control code cannot read or write the SRF: move the data to or from the DRAM");

    uint64_t low = address_of(block) + index * width_of(block);
    return hazards_check_access(model, memory_of(block),
                                (Access){.words = {.low = low, .high = low + width_of(block)}, .writes = writes});
}

static svm_Error check_stream_length(SvmStream *stream) {
    return stream_check_idle(model_of(stream->ring.machine), stream);
}

/* The rest only enter the guard. */

static svm_Error add_ram(svm_Memory *ram) { return model_guard(model_of(ram->machine), share_ram, ram); }

static svm_Error init_stream(SvmStream *stream, bool is_ended) {
    return model_guard(model_of(stream->ring.machine), open_stream, &(NewStream){stream, is_ended});
}

static svm_Error on_kernel(svm_Error (*work)(Model *model, void *subject), SvmKernel *kernel) {
    return model_guard(model_of(kernel->processor->machine), work, kernel);
}

static svm_Error init_kernel(SvmKernel *kernel) { return on_kernel(kernel_init, kernel); }
static svm_Error ready(SvmKernel *kernel) { return on_kernel(kernel_ready, kernel); }
static svm_Error run(SvmKernel *kernel) { return on_kernel(kernel_run, kernel); }
static svm_Error end(SvmKernel *kernel) { return on_kernel(kernel_end, kernel); }
static svm_Error await(SvmKernel *kernel) { return on_kernel(kernel_wait, kernel); }
static svm_Error get_status(SvmKernel *kernel) { return on_kernel(kernel_poll, kernel); }

const SvmDevice model_device = {
    .note_error = note_error,
    .explain = explain,
    .destroy = destroy,
    .add_ram = add_ram,
    .check_block = check_block,
    .init_stream = init_stream,
    .check_block_access = check_block_access,
    .check_stream_length = check_stream_length,
    .init_kernel = init_kernel,
    .ready = ready,
    .run = run,
    .end = end,
    .wait = await,
    .get_status = get_status,
};
