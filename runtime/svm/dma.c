/* The DMA kernels. Each is one transfer from a stream or a block to a stream or a block, in runs of elements. */
#include "runtime/svm/state.h"

typedef struct {
    size_t done;      /* elements */
    size_t run_start; /* in the block */
    bool last_index;
} DmaProgress;

/* Pops an element, and says whether it ended its stream. */
static svm_Error pop_tagged(svm_Stream *stream, void *element, bool *ended) {
    svm_Error error = svm_streamPeekEOS(stream, 0, ended);
    return error ? error : svm_streamPop(stream, element);
}

static svm_Error start_run(SvmTransfer *transfer, DmaProgress *progress) {
    if (!transfer->indices.state) {
        progress->run_start = progress->done / transfer->run * transfer->stride;
        return SVM_OK;
    }

    int32_t index = 0;
    svm_Error error = pop_tagged(&transfer->indices, &index, &progress->last_index);
    progress->run_start = (size_t)index;
    return !error && index < 0 ? SVM_RANGE : error;
}

static bool is_last(const SvmTransfer *transfer, const DmaProgress *progress, bool source_ended) {
    size_t next = progress->done + 1;
    bool ends_run = next % transfer->run == 0;

    if (transfer->indices.state)
        return ends_run && (transfer->length == SVM_TO_END ? progress->last_index
                                                           : next / transfer->run == (size_t)transfer->length);

    if (transfer->length != SVM_TO_END) return next == (size_t)transfer->length;
    if (transfer->source.state) return source_ended;

    size_t offset = ends_run ? transfer->stride : next % transfer->run;
    return offset >= transfer->block.state->capacity - progress->run_start;
}

static svm_Error deliver(SvmTransfer *transfer, size_t place, bool last) {
    if (!transfer->target.state) return svm_blockWrite(&transfer->block, place, transfer->element);
    return (last && transfer->set_eos ? svm_streamPushWithEOS : svm_streamPush)(&transfer->target, transfer->element);
}

svm_Error svm_run_transfer(svm_Kernel *self, svm_Block *scratch, void *data) {
    (void)self;
    (void)scratch;
    SvmTransfer *transfer = data;
    if (transfer->length == SVM_HELD)
        transfer->length =
            (int64_t)svm_held(transfer->indices.state ? transfer->indices.state : transfer->source.state);

    DmaProgress progress = {0};
    for (bool last = transfer->length == 0; !last; progress.done++) {
        svm_Error error = progress.done % transfer->run ? SVM_OK : start_run(transfer, &progress);
        if (error) return error;

        size_t place = progress.run_start + progress.done % transfer->run;
        bool source_ended = false;
        error = transfer->source.state ? pop_tagged(&transfer->source, transfer->element, &source_ended)
                                       : svm_blockRead(&transfer->block, place, transfer->element);
        if (error) return error;

        last = is_last(transfer, &progress, source_ended);
        error = deliver(transfer, place, last);
        if (error) return error;
    }
    return SVM_OK;
}

static svm_Stream stream_of(const svm_Stream *s) { return s ? *s : (svm_Stream){0}; }

static svm_Block block_of(const svm_Block *b) { return b ? *b : (svm_Block){0}; }

static const SvmBlock *ring_of(svm_Stream stream) { return stream.state ? &stream.state->ring : NULL; }

static bool is_beside(const SvmBlock *block, const svm_Processor *proc) {
    return block && block->machine == proc->machine;
}

static svm_Error refuse(const svm_Processor *proc, const char *why) {
    return proc ? svm_fail(proc->machine, SVM_INVALID, "%s", why) : SVM_INVALID;
}

static svm_Error check_indices(const SvmBlock *indices, const svm_Processor *proc) {
    if (proc && is_beside(indices, proc) && indices->element_size == sizeof(int32_t)) return SVM_OK;
    return refuse(proc, "the indices must be a stream of this machine, with elements of 4 bytes");
}

/* `from` and `to` are the rings or blocks at its two ends. */
static svm_Error init_transfer(svm_Kernel *k, svm_Processor *proc, const SvmBlock *from, const SvmBlock *to,
                               SvmTransfer transfer) {
    if (!proc || !is_beside(from, proc) || !is_beside(to, proc))
        return refuse(proc, "a DMA kernel needs a stream or block of this machine at each end");
    if (from->element_size != to->element_size)
        return svm_fail(proc->machine, SVM_INVALID,
                        "a DMA kernel cannot move elements of %zu bytes into elements of %zu", from->element_size,
                        to->element_size);
    if (transfer.length < SVM_HELD) return refuse(proc, "a length is a count, SVM_TO_END or SVM_HELD");
    if (transfer.run == 0) return refuse(proc, "each stride or index must move at least one element");
    if (transfer.target.state && transfer.target.state->flags & SVM_STREAM_READ_ONLY)
        return refuse(proc, "a DMA kernel cannot push to a stream that is read-only");

    transfer.element = svm_allocate(proc->machine, 1, from->element_size);
    SvmTransfer *kept = transfer.element ? svm_allocate(proc->machine, 1, sizeof *kept) : NULL;
    if (!kept) return SVM_MEMORY;
    *kept = transfer;

    svm_Error error = svm_kernelInit(k, proc, NULL, kept, sizeof *kept, svm_run_transfer);
    return error ? error : svm_kernelSetName(k, "DMA");
}

svm_Error svm_moveInit(svm_Kernel *m, svm_Processor *proc, svm_Stream *src, svm_Stream *dst, int64_t length,
                       bool setEOS) {
    SvmTransfer t = {.source = stream_of(src), .target = stream_of(dst), .length = length, .run = 1, .set_eos = setEOS};
    return init_transfer(m, proc, ring_of(t.source), ring_of(t.target), t);
}

svm_Error svm_stridedGatherInit(svm_Kernel *g, svm_Processor *proc, svm_Block *block, svm_Stream *dst, int64_t length,
                                size_t stride, size_t elementsPerStride, bool setEOS) {
    if (stride == 0) return refuse(proc, "a stride must be at least 1");
    if (length == SVM_HELD) return refuse(proc, "a strided gather reads no stream, so its length cannot be SVM_HELD");

    SvmTransfer t = {.target = stream_of(dst),
                     .block = block_of(block),
                     .length = length,
                     .stride = stride,
                     .run = elementsPerStride,
                     .set_eos = setEOS};
    return init_transfer(g, proc, t.block.state, ring_of(t.target), t);
}

svm_Error svm_stridedScatterInit(svm_Kernel *s, svm_Processor *proc, svm_Stream *src, svm_Block *block, int64_t length,
                                 size_t stride, size_t elementsPerStride) {
    if (stride == 0) return refuse(proc, "a stride must be at least 1");

    SvmTransfer t = {.source = stream_of(src),
                     .block = block_of(block),
                     .length = length,
                     .stride = stride,
                     .run = elementsPerStride};
    return init_transfer(s, proc, ring_of(t.source), t.block.state, t);
}

svm_Error svm_indexedGatherInit(svm_Kernel *g, svm_Processor *proc, svm_Block *block, svm_Stream *indices,
                                svm_Stream *dst, int64_t length, size_t elementsPerIndex, bool setEOS) {
    SvmTransfer t = {.target = stream_of(dst),
                     .indices = stream_of(indices),
                     .block = block_of(block),
                     .length = length,
                     .run = elementsPerIndex,
                     .set_eos = setEOS};
    svm_Error error = check_indices(ring_of(t.indices), proc);
    return error ? error : init_transfer(g, proc, t.block.state, ring_of(t.target), t);
}

svm_Error svm_indexedScatterInit(svm_Kernel *s, svm_Processor *proc, svm_Stream *src, svm_Stream *indices,
                                 svm_Block *block, int64_t length, size_t elementsPerIndex) {
    SvmTransfer t = {.source = stream_of(src),
                     .indices = stream_of(indices),
                     .block = block_of(block),
                     .length = length,
                     .run = elementsPerIndex};
    svm_Error error = check_indices(ring_of(t.indices), proc);
    return error ? error : init_transfer(s, proc, ring_of(t.source), t.block.state, t);
}
