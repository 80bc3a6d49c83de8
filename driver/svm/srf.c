/* Who last wrote each word of the SRF, in the order in which kernels were sent.
 *
 * On threads an SRF is only bytes. The hardware deals records to lanes and writes whole rows, so reading words as other
 * than what they were written as would give other data. That is refused here, with the kernels' names.
 */
#include "driver/svm/model.h"

WordPattern srf_rows(const Model *model, uint64_t address, uint64_t width, uint64_t records) {
    return (WordPattern){.low = address, .high = address + rounded_up(records, model->lanes) * width};
}

void srf_note(Model *model, SrfContents contents, uint64_t words) {
    const SrfContents *kept = ARENA_COPY(&model->arena, SrfContents, &contents, 1);
    for (uint64_t i = 0; i < words; i++) model->srf_contents[contents.address + i] = kept;
}

/* `found` is in the words from `low` up to `high`. */
static svm_Error check_contents(Model *model, const ModelKernel *reader, const SvmStream *stream, StreamPart part,
                                uint64_t low, uint64_t high) {
    const SrfContents *found = model->srf_contents[low];
    if (found && stream && found->stream == stream && !found->is_junk) return SVM_OK;

    Phrase who = kernel_phrase(reader), where = range_phrase(model->srf->on_device, low, high);
    if (!found)
        return model_fail(model, SVM_HAZARD, "%s reads %s, which no kernel before it has written", who.text,
                          where.text);

    Phrase writer = kernel_phrase(found->kernel);
    if (stream)
        return model_fail(model, SVM_HAZARD, "overlap: %s reads %s in stream %u, which %s has overwritten in stream %u",
                          who.text, where.text, stream->number, writer.text, found->stream->number);
    if (found->is_junk)
        return model_fail(model, SVM_HAZARD, "%s reads %s, where %s has left junk after the elements of stream %u",
                          who.text, where.text, writer.text, found->stream->number);
    if (found->is_displaced)
        return model_fail(model, SVM_UNSUPPORTED,
                          "%s reads %s, which %s wrote when stream %u was part of the way round its ring; "
                          "initialise that stream again before it is filled",
                          who.text, where.text, writer.text, found->stream->number);

    uint64_t width = width_of(&found->stream->ring), row = model->lanes * width;
    if (width == part.width && found->address % row == part.address % row) return SVM_OK;
    return model_fail(
        model, SVM_UNSUPPORTED,
        "%s reads %s in other rows than %s wrote them in: the elements must have the same size, and start "
        "a multiple of %" PRIu64 " elements apart",
        who.text, where.text, writer.text, model->lanes);
}

svm_Error srf_check(Model *model, const ModelKernel *reader, const SvmStream *stream, StreamPart part) {
    uint64_t end = part.address + part.records * part.width;
    svm_Error error = SVM_OK;

    for (uint64_t low = part.address, high = low; low < end && !error; low = high) {
        while (high < end && model->srf_contents[high] == model->srf_contents[low]) high++;
        error = check_contents(model, reader, stream, part, low, high);
    }
    return error;
}
