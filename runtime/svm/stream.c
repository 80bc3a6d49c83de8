/* Blocks, and streams as ring buffers over them.
 *
 * Each side of a stream advances its own counter and reads the other's, so an access that need not wait takes no
 * lock. No wake-up is lost: a side sets `asleep` before it reads the other's counter for the last time, and the
 * other reads `asleep` after it has advanced that counter.
 */
#include <string.h>

#include "runtime/svm/state.h"

/* The link that points at the state, or else the null one where it belongs. This is a digital search tree: each bit of
 * a hash of the pointer picks a branch, so it needs no balancing and no memory of its own. */
static SvmBlock **link_to(SvmBlock **link, const void *state) {
    for (uint64_t path = (uintptr_t)state * UINT64_C(0x9e3779b97f4a7c15); *link && *link != state; path <<= 1)
        link = &(*link)->branches[path >> 63];
    return link;
}

static void add_to_tree(SvmBlock **root, SvmBlock *block) {
    pthread_mutex_lock(&block->machine->lock);
    *link_to(root, block) = block;
    pthread_mutex_unlock(&block->machine->lock);
}

static bool is_in_tree(svm_Machine *machine, SvmBlock **root, const void *state) {
    pthread_mutex_lock(&machine->lock);
    bool is_found = *link_to(root, state);
    pthread_mutex_unlock(&machine->lock);
    return is_found;
}

_Static_assert(offsetof(SvmStream, ring) == 0, "a stream is found by its ring");

bool svm_has_stream(svm_Machine *machine, const void *state) { return is_in_tree(machine, &machine->rings, state); }

bool svm_has_block(svm_Machine *machine, const void *state) { return is_in_tree(machine, &machine->blocks, state); }

static svm_Error place_block(SvmBlock *block, const svm_Memory *memory, size_t address, size_t capacity, size_t size) {
    if (!memory) return SVM_INVALID;
    if (memory->is_fifo || capacity == 0 || size == 0)
        return svm_fail(memory->machine, SVM_INVALID,
                        "a stream or block lies in a RAM, and has at least one element of at least one byte");
    if (address > memory->size || capacity > (memory->size - address) / size)
        return svm_fail(memory->machine, SVM_RANGE,
                        "%zu elements of %zu bytes from byte %zu go past a memory of %zu bytes", capacity, size,
                        address, memory->size);

    *block = (SvmBlock){.machine = memory->machine,
                        .bytes = memory->bytes ? memory->bytes + address : NULL,
                        .capacity = capacity,
                        .element_size = size,
                        .memory = memory,
                        .address = address};
    return SVM_OK;
}

svm_Error svm_blockInit(svm_Block *b, svm_Memory *ram, size_t address, size_t capacity, size_t elementSize) {
    SvmBlock block;
    if (!b) return SVM_INVALID;
    svm_Error error = place_block(&block, ram, address, capacity, elementSize);
    if (error) return error;

    b->state = svm_allocate(block.machine, 1, sizeof block);
    if (!b->state) return SVM_MEMORY;
    *b->state = block;

    if (block.machine->device) error = block.machine->device->check_block(b->state);
    if (error)
        b->state = NULL;
    else
        add_to_tree(&block.machine->blocks, b->state);
    return error;
}

static svm_Error check_block_access(const svm_Block *b, size_t index, const void *element, bool writes) {
    if (!b || !b->state || !element) return SVM_INVALID;
    if (index >= b->state->capacity)
        return svm_fail(b->state->machine, SVM_RANGE, "index %zu is out of range for a block of %zu", index,
                        b->state->capacity);

    const SvmDevice *device = b->state->machine->device;
    return device ? device->check_block_access(b->state, index, writes) : SVM_OK;
}

static unsigned char *element_at(const SvmBlock *block, size_t index) {
    return block->bytes + index * block->element_size;
}

svm_Error svm_blockRead(svm_Block *b, size_t index, void *element) {
    svm_Error error = check_block_access(b, index, element, false);
    if (!error) memcpy(element, element_at(b->state, index), b->state->element_size);
    return error;
}

svm_Error svm_blockWrite(svm_Block *b, size_t index, const void *element) {
    svm_Error error = check_block_access(b, index, element, true);
    if (!error) memcpy(element_at(b->state, index), element, b->state->element_size);
    return error;
}

static svm_Error open_stream(svm_Stream *s, const svm_Memory *memory, size_t address, size_t capacity, size_t size,
                             size_t max_buffering, unsigned flags) {
    SvmBlock ring;
    if (!s || flags & ~(unsigned)SVM_STREAM_READ_ONLY) return SVM_INVALID;
    svm_Error error = place_block(&ring, memory, address, capacity, size);
    if (error) return error;

    svm_Machine *machine = ring.machine;
    bool *ends = machine->device ? NULL : svm_allocate(machine, capacity, sizeof *ends);
    s->state = ends || machine->device ? svm_allocate(machine, 1, sizeof *s->state) : NULL;
    if (!s->state) return SVM_MEMORY;

    pthread_mutex_lock(&machine->lock);
    *s->state = (SvmStream){.ring = ring,
                            .ends = ends,
                            .max_buffering = max_buffering < capacity ? max_buffering : capacity,
                            .flags = flags,
                            .number = ++machine->streams_made};
    pthread_mutex_unlock(&machine->lock);
    return SVM_OK;
}

svm_Error svm_streamInitWithDataRAM(svm_Stream *s, svm_Memory *ram, size_t address, size_t capacity, size_t elementSize,
                                    size_t initLength, bool initEOS, size_t maxBuffering, unsigned flags) {
    if (!ram) return SVM_INVALID;
    if (initEOS && initLength == 0)
        return svm_fail(ram->machine, SVM_INVALID, "an empty stream has no element to carry an end of stream");
    if (initLength > capacity)
        return svm_fail(ram->machine, SVM_RANGE, "a stream with room for %zu elements cannot start with %zu", capacity,
                        initLength);

    svm_Error error = open_stream(s, ram, address, capacity, elementSize, maxBuffering, flags);
    if (error) return error;
    s->state->producer.moved = initLength;

    const SvmDevice *device = ram->machine->device;
    if (device) error = device->init_stream(s->state, initEOS);
    if (!device && initEOS) s->state->ends[initLength - 1] = true;
    if (error)
        s->state = NULL;
    else
        add_to_tree(&ram->machine->rings, &s->state->ring);
    return error;
}

svm_Error svm_streamInitRAM(svm_Stream *s, svm_Memory *ram, size_t address, size_t capacity, size_t elementSize,
                            size_t maxBuffering, unsigned flags) {
    return svm_streamInitWithDataRAM(s, ram, address, capacity, elementSize, 0, false, maxBuffering, flags);
}

svm_Error svm_streamInitFIFO(svm_Stream *s, svm_Memory *fifo, size_t elementSize, size_t maxBuffering, unsigned flags) {
    if (!fifo) return SVM_INVALID;
    if (fifo->machine->device)
        return svm_fail(fifo->machine, SVM_UNSUPPORTED,
                        "a simulated machine has no FIFOs: put the stream in the SRF, "
                        "and let its consumer depend on its producer");
    if (!fifo->is_fifo || elementSize == 0) return SVM_INVALID;
    if (elementSize > fifo->size) return SVM_RANGE;

    svm_Memory *ram = svm_machineAddRAM(fifo->machine, NULL, fifo->size);
    return ram ? svm_streamInitRAM(s, ram, 0, fifo->size / elementSize, elementSize, maxBuffering, flags) : SVM_MEMORY;
}

typedef struct {
    SvmStream *stream;
    SvmSide *side;
    size_t count; /* of elements for the consumer, or places for the producer */
} SvmNeed;

static size_t available(const SvmStream *stream, const SvmSide *side) {
    size_t held = svm_held(stream);
    return side == &stream->consumer ? held : stream->ring.capacity - held;
}

static bool is_met(const void *subject) {
    const SvmNeed *need = subject;
    return available(need->stream, need->side) >= need->count;
}

/* Claims a side and waits for what it needs. Unless it fails, `release` follows. */
static svm_Error acquire(SvmNeed need) {
    svm_Machine *machine = need.stream->ring.machine;
    if (atomic_exchange(&need.side->in_use, true)) return SVM_BUSY;
    if (is_met(&need) && !machine->interrupted) return SVM_OK;

    const char *what = need.side == &need.stream->consumer ? "an element of stream" : "room in stream";
    pthread_mutex_lock(&machine->lock);
    need.side->asleep = true;
    svm_Error error = svm_await(
        machine, (SvmWaiter){.is_over = is_met, .subject = &need, .what = what, .number = need.stream->number});
    need.side->asleep = false;
    if (error) need.side->in_use = false;
    pthread_mutex_unlock(&machine->lock);
    return error;
}

static void release(SvmStream *stream, SvmSide *side, size_t moved, bool urgent) {
    const SvmSide *other = side == &stream->consumer ? &stream->producer : &stream->consumer;
    side->moved += moved;
    atomic_store_explicit(&side->in_use, false, memory_order_release);
    if (!moved || !other->asleep || (!urgent && available(stream, other) < stream->max_buffering)) return;

    pthread_mutex_lock(&stream->ring.machine->lock);
    svm_announce(stream->ring.machine);
    pthread_mutex_unlock(&stream->ring.machine->lock);
}

static svm_Error refuse_access(svm_Machine *machine) {
    return svm_fail(machine, SVM_UNSUPPORTED,
                    "control code cannot push, pop or peek on a simulated machine: "
                    "read or write a block of the DRAM, and move the data with a DMA kernel");
}

static svm_Error push(svm_Stream *s, const void *element, bool ends) {
    if (!s || !s->state || !element || s->state->flags & SVM_STREAM_READ_ONLY) return SVM_INVALID;
    SvmStream *stream = s->state;
    if (stream->ring.machine->device) return refuse_access(stream->ring.machine);

    svm_Error error = acquire((SvmNeed){stream, &stream->producer, 1});
    if (error) return error;

    size_t at = stream->producer.moved % stream->ring.capacity;
    memcpy(element_at(&stream->ring, at), element, stream->ring.element_size);
    stream->ends[at] = ends;
    release(stream, &stream->producer, 1, ends);
    return SVM_OK;
}

svm_Error svm_streamPush(svm_Stream *s, const void *element) { return push(s, element, false); }

svm_Error svm_streamPushWithEOS(svm_Stream *s, const void *element) { return push(s, element, true); }

static svm_Error look(svm_Stream *s, size_t n, void *element, bool *ends, size_t popped) {
    if (!s || !s->state) return SVM_INVALID;
    SvmStream *stream = s->state;
    if (stream->ring.machine->device) return refuse_access(stream->ring.machine);
    if (n >= stream->ring.capacity) return SVM_RANGE;

    svm_Error error = acquire((SvmNeed){stream, &stream->consumer, n + 1});
    if (error) return error;

    size_t at = (stream->consumer.moved + n) % stream->ring.capacity;
    if (element) memcpy(element, element_at(&stream->ring, at), stream->ring.element_size);
    if (ends) *ends = stream->ends[at];
    release(stream, &stream->consumer, popped, false);
    return SVM_OK;
}

svm_Error svm_streamPop(svm_Stream *s, void *element) { return look(s, 0, element, NULL, 1); }

svm_Error svm_streamPeek(svm_Stream *s, size_t n, void *element) {
    return element ? look(s, n, element, NULL, 0) : SVM_INVALID;
}

svm_Error svm_streamPeekEOS(svm_Stream *s, size_t n, bool *eos) { return eos ? look(s, n, NULL, eos, 0) : SVM_INVALID; }

svm_Error svm_streamGetLength(svm_Stream *s, size_t *length) {
    if (!s || !s->state || !length) return SVM_INVALID;

    const SvmDevice *device = s->state->ring.machine->device;
    svm_Error error = device ? device->check_stream_length(s->state) : SVM_OK;
    if (!error) *length = svm_held(s->state);
    return error;
}
