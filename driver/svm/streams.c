/* Which elements of its streams each kernel takes and gives, and where those lie.
 *
 * The counts move when a kernel is sent, not when it runs. A stream in DRAM is a ring, as on threads. One in the SRF
 * goes back to its start whenever it is empty, since a kernel can enter it only on a row and a block.
 */
#include "driver/svm/model.h"

static ModelStream *state_of(const SvmStream *stream) { return stream->on_device; }

static WordPattern whole_of(const SvmStream *stream) {
    const SvmBlock *ring = &stream->ring;
    return (WordPattern){.low = address_of(ring), .high = address_of(ring) + ring->capacity * width_of(ring)};
}

static Phrase place_phrase(const SvmStream *stream) {
    return range_phrase(memory_of(&stream->ring), whole_of(stream).low, whole_of(stream).high);
}

/* Where the element with this count lies in the stream, in elements. */
static size_t position_of(const SvmStream *stream, size_t count) {
    return is_in_srf(&stream->ring) ? count - state_of(stream)->origin : count % stream->ring.capacity;
}

static bool restarts(const SvmStream *stream) { return is_in_srf(&stream->ring) && !svm_held(stream); }

/* Whether the next elements that it is given would be elsewhere on threads. */
static bool is_displaced(const SvmStream *stream) {
    return (restarts(stream) ? stream->producer.moved : state_of(stream)->origin) % stream->ring.capacity != 0;
}

static svm_Error claim(Model *model, const ModelKernel *kernel, const SvmStream *stream) {
    if (state_of(stream)->planner == kernel)
        return model_fail(model, SVM_BUSY, "%s has stream %u twice", kernel_phrase(kernel).text, stream->number);
    state_of(stream)->planner = kernel;
    return SVM_OK;
}

/* Kernels that move a stream's counts must take turns, even if their addresses differ. */
static svm_Error check_turn(Model *model, ModelKernel *kernel, const char *does, const SvmStream *stream,
                            ModelKernel *other, const char *other_does) {
    if (comes_before(model, other, kernel)) return SVM_OK;
    return model_fail(model, SVM_HAZARD,
                      "missing dependence: %s %s stream %u, at %s, and does not wait for %s, which %s it",
                      kernel_phrase(kernel).text, does, stream->number, place_phrase(stream).text,
                      kernel_phrase(other).text, other_does);
}

svm_Error stream_check_idle(Model *model, const SvmStream *stream) {
    svm_Error error = check_turn(model, NULL, "counts", stream, state_of(stream)->producer, "pushes to");
    return error ? error : check_turn(model, NULL, "counts", stream, state_of(stream)->consumer, "pops from");
}

static svm_Error locate(Model *model, const ModelKernel *kernel, size_t position, StreamPart *part) {
    const SvmStream *stream = part->stream;
    part->width = width_of(&stream->ring);
    part->address = address_of(&stream->ring) + (part->records ? position * part->width : 0);
    if (!part->records) return SVM_OK;

    if (part->records > stream->ring.capacity - position)
        return model_fail(model, SVM_UNSUPPORTED,
                          "%s needs %" PRIu64 " elements from element %zu of stream %u, which has room for %zu; "
                          "the hardware cannot wrap round a stream's end",
                          kernel_phrase(kernel).text, part->records, position, stream->number, stream->ring.capacity);
    if (is_in_srf(&stream->ring) && (part->address % model->block || position % model->lanes))
        return model_fail(
            model, SVM_UNSUPPORTED,
            "%s would start at element %zu of stream %u; in the SRF the hardware can start only on a multiple "
            "of both %" PRIu64 " elements and %" PRIu64 " bytes",
            kernel_phrase(kernel).text, position, stream->number, model->lanes, model->block * sizeof(Word));
    return SVM_OK;
}

static WordPattern words_of(const Model *model, StreamPart part) {
    if (is_in_srf(&part.stream->ring)) return srf_rows(model, part.address, part.width, part.records);
    return (WordPattern){.low = part.address, .high = part.address + part.records * part.width};
}

/* Taking */

/* More than it holds, if it has no end. */
static size_t records_to_end(const SvmStream *stream) {
    const ModelStream *state = state_of(stream);
    return state->first_end < state->ends.count ? state->ends.items[state->first_end] - stream->consumer.moved
                                                : SIZE_MAX;
}

/* On threads it would wait. Here either a producer will be run later, which is a missing dependence, or none will. */
static svm_Error starve(Model *model, ModelKernel *kernel, SvmStream *stream) {
    svm_Error error = check_turn(model, kernel, "pops from", stream, state_of(stream)->producer, "pushes to");
    if (error) return error;

    kernel->starved_of = stream;
    state_of(stream)->starved = kernel;
    return SVM_DEADLOCK;
}

/* What it held from the start was written through some other stream, and the rest through this one. */
static svm_Error check_srf_contents(Model *model, const ModelKernel *kernel, StreamPart part) {
    size_t taken = part.stream->consumer.moved, initial = state_of(part.stream)->initial_length;
    StreamPart first = part, rest = part;
    first.records = taken < initial ? MIN(part.records, initial - taken) : 0;
    rest.records -= first.records;
    rest.address += first.records * part.width;

    svm_Error error = srf_check(model, kernel, NULL, first);
    return error ? error : srf_check(model, kernel, part.stream, rest);
}

svm_Error stream_plan_taking(Model *model, ModelKernel *kernel, SvmStream *stream, int64_t length, StreamPart *part) {
    const ModelStream *state = state_of(stream);
    *part = (StreamPart){.stream = stream, .records = (uint64_t)length, .takes_all = length == SVM_HELD};
    if (length == SVM_HELD) part->records = svm_held(stream);
    if (length == SVM_TO_END) part->records = records_to_end(stream);

    svm_Error error = claim(model, kernel, stream);
    if (!error && part->records > svm_held(stream)) error = starve(model, kernel, stream);
    if (!error) error = locate(model, kernel, position_of(stream, stream->consumer.moved), part);
    if (!error)
        error = hazards_plan(model, memory_of(&stream->ring),
                             (Access){words_of(model, *part), kernel, stream->number, false});

    if (!error) error = check_turn(model, kernel, "pops from", stream, state->consumer, "pops from");
    if (!error && part->takes_all)
        error = check_turn(model, kernel, "takes all of", stream, state->producer, "pushes to");
    if (!error && is_in_srf(&stream->ring)) error = check_srf_contents(model, kernel, *part);
    return error;
}

void stream_take(ModelKernel *kernel, StreamPart part) {
    ModelStream *state = state_of(part.stream);
    part.stream->consumer.moved += part.records;
    state->consumer = kernel;
    if (part.takes_all) state->counter = kernel;

    while (state->first_end < state->ends.count && state->ends.items[state->first_end] <= part.stream->consumer.moved)
        state->first_end++;
    if (state->first_end == state->ends.count) state->first_end = state->ends.count = 0;
}

/* Giving */

static svm_Error check_starved(Model *model, const ModelKernel *kernel, const SvmStream *stream) {
    ModelKernel *starved = state_of(stream)->starved;
    if (!starved || starved->kernel->status == SVM_FINISHED) return SVM_OK;

    model_fail(model, SVM_HAZARD,
               "missing dependence: %s pops from stream %u, at %s, and does not wait for %s, which pushes to it",
               kernel_phrase(starved).text, stream->number, place_phrase(stream).text, kernel_phrase(kernel).text);
    kernel_fail(model, starved, SVM_HAZARD);
    return SVM_HAZARD;
}

/* All the words that it may change, on either kind of machine. */
static WordPattern words_changed(const Model *model, StreamPart room) {
    if (room.records && restarts(room.stream) && is_displaced(room.stream)) room.records = room.stream->ring.capacity;
    return words_of(model, room);
}

svm_Error stream_plan_giving(Model *model, ModelKernel *kernel, SvmStream *stream, uint64_t least, uint64_t most,
                             StreamPart *part) {
    const ModelStream *state = state_of(stream);
    size_t capacity = stream->ring.capacity,
           position = restarts(stream) ? 0 : position_of(stream, stream->producer.moved);
    *part = (StreamPart){.stream = stream, .records = MAX(least, MIN(most, capacity - position))};

    svm_Error error = claim(model, kernel, stream);
    if (!error) error = check_starved(model, kernel, stream);
    if (!error) error = check_turn(model, kernel, "pushes to", stream, state->producer, "pushes to");
    if (!error && least > capacity - svm_held(stream))
        error =
            model_fail(model, SVM_UNSUPPORTED,
                       "%s gives %" PRIu64 " elements to stream %u, which has room for %zu; the hardware cannot use a "
                       "stream as a FIFO, so its consumer must empty it first",
                       kernel_phrase(kernel).text, least, stream->number, capacity - svm_held(stream));

    if (!error) error = locate(model, kernel, position, part);
    if (!error)
        error = hazards_plan(model, memory_of(&stream->ring),
                             (Access){words_changed(model, *part), kernel, stream->number, true});
    return error ? error : check_turn(model, kernel, "pushes to", stream, state->counter, "takes all of");
}

void stream_start_giving(Model *model, ModelKernel *kernel, StreamPart room) {
    ModelStream *state = state_of(room.stream);
    state->producer = kernel;
    if (!is_in_srf(&room.stream->ring)) return;

    WordPattern words = words_changed(model, room);
    srf_note(model, (SrfContents){kernel, room.stream, words.low, .is_junk = true},
             rounded_up(words.high, model->block) - words.low);
    if (restarts(room.stream)) state->origin = room.stream->producer.moved;
}

void stream_give(Model *model, const ModelKernel *kernel, StreamPart room, uint64_t records, bool ends) {
    SvmStream *stream = room.stream;
    ModelStream *state = state_of(stream);
    stream->producer.moved += records;
    if (ends && records) LIST_PUSH(&model->arena, state->ends, stream->producer.moved);

    if (records && is_in_srf(&stream->ring))
        srf_note(model, (SrfContents){kernel, stream, room.address, .is_displaced = is_displaced(stream)},
                 records * room.width);
}

/* Blocks */

/* A block in the SRF is a table, which must hold all its elements even if a scatter is to replace some. */
svm_Error block_plan(Model *model, ModelKernel *kernel, const SvmBlock *block, WordPattern words, bool writes) {
    StreamPart whole = {.address = address_of(block), .width = width_of(block), .records = block->capacity};
    if (is_in_srf(block)) words = srf_rows(model, whole.address, whole.width, whole.records);

    svm_Error error = hazards_plan(model, memory_of(block), (Access){words, kernel, 0, writes});
    return error || !is_in_srf(block) ? error : srf_check(model, kernel, NULL, whole);
}
