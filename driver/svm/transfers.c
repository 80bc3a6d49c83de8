/* DMA kernels as stream loads and stores. One end of each is a stream in the SRF. The other, its *far* end, is a stream
 * or a block in DRAM, or for an indexed one perhaps a block in the SRF. */
#include "driver/svm/model.h"

typedef struct {
    Model *model;
    ModelKernel *kernel;
    const SvmTransfer *given;
    const SvmBlock *far;
    bool loads;
    StreamPart source, target, indices; /* those that it has */
    uint64_t records;
    WordPattern far_words; /* of a block */
} TransferPlan;

static const SvmBlock *source_of(const SvmTransfer *transfer) {
    return transfer->source.state ? &transfer->source.state->ring : transfer->block.state;
}

static const SvmBlock *target_of(const SvmTransfer *transfer) {
    return transfer->target.state ? &transfer->target.state->ring : transfer->block.state;
}

svm_Error transfer_check(Model *model, const SvmKernel *kernel) {
    const SvmTransfer *transfer = kernel->data;
    bool from_srf = is_in_srf(source_of(transfer)), to_srf = is_in_srf(target_of(transfer));
    const Machine *machine = model->file->machine;
    const char *why = NULL;

    if (kernel->processor == model->clusters)
        why = "the stream processor runs only compiled kernels: give a DMA kernel to the DMA engines";
    else if (!from_srf && !to_srf)
        why = "the hardware cannot move data from DRAM to DRAM: load it into the SRF, and store it from there";
    else if (from_srf && to_srf && !transfer->indices.state)
        why = "the hardware cannot move data within the SRF: let a compiled kernel copy it";
    else if (from_srf && to_srf && (!machine->srf.indexed_words || machine->controller.stream_descriptors < 3))
        why = "a gather or scatter within the SRF needs srf.indexed_words and three stream descriptors: put the block "
              "in DRAM";
    else if (from_srf != to_srf && transfer->block.state && is_in_srf(transfer->block.state))
        why = "the hardware gathers and scatters between a block in DRAM and a stream in the SRF, and not the other "
              "way round";
    return why ? model_fail(model, SVM_UNSUPPORTED, "%s", why) : SVM_OK;
}

/* The elements of a strided gather that goes on to the end of its block, which may cut a run short. */
static uint64_t records_to_end_of_block(const SvmTransfer *transfer) {
    uint64_t capacity = transfer->block.state->capacity, stride = transfer->stride, run = transfer->run;
    uint64_t first_cut = capacity >= run ? (capacity - run) / stride + 1 : 0;
    uint64_t last = MIN(first_cut, (capacity - 1) / stride);
    return last * run + MIN(run, capacity - last * stride);
}

static svm_Error plan_streams(TransferPlan *plan) {
    const SvmTransfer *given = plan->given;
    int64_t length = given->length;
    svm_Error error = SVM_OK;

    if (given->indices.state) {
        error = stream_plan_taking(plan->model, plan->kernel, given->indices.state, length, &plan->indices);
        if (__builtin_mul_overflow(plan->indices.records, given->run, &length)) length = INT64_MAX;
    } else if (!given->source.state && length == SVM_TO_END) {
        length = (int64_t)records_to_end_of_block(given);
    }

    if (!error && given->source.state)
        error = stream_plan_taking(plan->model, plan->kernel, given->source.state, length, &plan->source);
    plan->records = given->source.state ? plan->source.records : (uint64_t)length;

    if (error || !given->target.state) return error;
    return stream_plan_giving(plan->model, plan->kernel, given->target.state, plan->records, plan->records,
                              &plan->target);
}

/* Runs may be longer than the stride, and then the last but one can reach furthest. */
static svm_Error plan_strided_block(TransferPlan *plan) {
    const SvmBlock *block = plan->far;
    uint64_t stride = plan->given->stride, run = plan->given->run, width = width_of(block);
    uint64_t last_run = (plan->records - 1) / run, end = plan->records;

    if (last_run && stride > block->capacity)
        end = UINT64_MAX;
    else if (last_run)
        end = MAX(last_run * stride + (plan->records - 1) % run + 1, (last_run - 1) * stride + run);
    if (end > block->capacity)
        return model_fail(plan->model, SVM_RANGE,
                          "%s moves %" PRIu64 " elements, %" PRIu64 " of every %" PRIu64
                          ", which goes past a block of %zu",
                          kernel_phrase(plan->kernel).text, plan->records, run, stride, block->capacity);

    plan->far_words = (WordPattern){.low = address_of(block), .high = address_of(block) + end * width};
    if (last_run && run < stride) {
        plan->far_words.stride = stride * width;
        plan->far_words.run = run * width;
    }
    return SVM_OK;
}

/* The indices are not known here, so an indexed kernel counts as using all of its block. */
static svm_Error plan_block(TransferPlan *plan) {
    const SvmBlock *block = plan->far;
    plan->far_words =
        (WordPattern){.low = address_of(block), .high = address_of(block) + block->capacity * width_of(block)};

    svm_Error error = plan->given->indices.state ? SVM_OK : plan_strided_block(plan);
    return error ? error : block_plan(plan->model, plan->kernel, block, plan->far_words, !plan->loads);
}

static int64_t address_on_host(const TransferPlan *plan, StreamPart part) {
    return host_address(plan->model, &part.stream->ring, part.address);
}

static void send_strided(const TransferPlan *plan, StreamPart near) {
    const SvmTransfer *given = plan->given;
    StreamPart far = plan->loads ? plan->source : plan->target;
    bool strides = given->block.state && given->stride != given->run && plan->records > given->run;

    HOST_CALL(plan->model, MOVE_STRIDED, memory_of(plan->far)->store,
              (int64_t)(far.stream ? far.address : address_of(plan->far)),
              strides ? (int64_t)(given->stride * near.width) : 0, strides ? (int64_t)(given->run * near.width) : 0,
              address_on_host(plan, near), (int64_t)near.width, (int64_t)plan->records, plan->loads);
}

static void send_indexed(const TransferPlan *plan, StreamPart near) {
    Model *model = plan->model;
    const SvmBlock *list = &plan->indices.stream->ring;
    HOST_CALL(model, SET_TABLE, memory_of(plan->far)->store, host_address(model, plan->far, address_of(plan->far)),
              (int64_t)near.width, (int64_t)plan->far->capacity);

    if (!plan->records)
        HOST_CALL(model, MOVE_INDEXED, 0, 0, 0, plan->loads);
    else if (is_in_srf(list) && plan->given->run == 1)
        HOST_CALL(model, MOVE_INDEXED, address_on_host(plan, near), address_on_host(plan, plan->indices),
                  (int64_t)plan->records, plan->loads);
    else
        HOST_CALL(model, MOVE_INDEXED_IN_PIECES, address_on_host(plan, near), memory_of(list)->store,
                  address_on_host(plan, plan->indices), (int64_t)plan->indices.records, (int64_t)plan->given->run,
                  plan->loads);
}

/* Even one that moves nothing is an instruction, through which its dependents wait for its dependences. */
static void send(const TransferPlan *plan) {
    const SvmTransfer *given = plan->given;
    StreamPart near = plan->loads ? plan->target : plan->source;
    host_begin(plan->model, given->indices.state ? SITE_INDEXED : given->block.state ? SITE_STRIDED : SITE_MOVE);
    host_depend(plan->model, plan->kernel);
    (given->indices.state ? send_indexed : send_strided)(plan, near);
}

/* Indices that go a piece at a time pass through the library's room, which a stalled kernel may be using. */
static bool needs_library_room(const SvmTransfer *given) {
    return given->indices.state && (given->run > 1 || !is_in_srf(&given->indices.state->ring));
}

svm_Error transfer_send(Model *model, ModelKernel *kernel) {
    const SvmTransfer *given = kernel->kernel->own_data;
    TransferPlan plan = {.model = model, .kernel = kernel, .given = given};
    plan.loads = given->block.state ? !given->source.state : is_in_srf(target_of(given));
    plan.far = plan.loads ? source_of(given) : target_of(given);

    svm_Error error = needs_library_room(given) ? call_settle(model) : SVM_OK;
    if (!error) error = plan_streams(&plan);
    if (!error && given->block.state && plan.records) error = plan_block(&plan);
    if (error) return error;

    kernel_commit(model, kernel);
    if (plan.indices.stream) stream_take(kernel, plan.indices);
    if (plan.source.stream) stream_take(kernel, plan.source);
    if (plan.target.stream) stream_start_giving(model, kernel, plan.target);
    if (plan.target.stream) stream_give(model, kernel, plan.target, plan.records, given->set_eos);

    send(&plan);
    kernel->last_serial = sim_instructions_sent(model->session);
    return model_check(model);
}
