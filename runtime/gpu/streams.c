/* Tracks whether the host or the device has each stream, and copies between them. */
#include "runtime/gpu/streams.h"

#include <stdlib.h>

static void free_buffer(GpuStreams *streams, DeviceBuffer *buffer) {
    *buffer->link = buffer->next;
    if (buffer->next) buffer->next->link = buffer->link;
    streams->launcher.device->release(streams->launcher.device, buffer->start);
    free(buffer);
}

void streams_close(GpuStreams *streams) {
    for (DeviceBuffer *buffer = streams->buffers, *next = NULL; buffer; buffer = next) {
        next = buffer->next;
        free_buffer(streams, buffer);
    }
    free(streams->ports.bytes);
    launcher_close(&streams->launcher);
}

static bool out_of_memory(GpuStreams *streams) {
    return GPU_FAIL(streams->launcher.device, RUN_MEMORY, "a stream is too long for the memory");
}

static DeviceBuffer *new_buffer(GpuStreams *streams, size_t size) {
    GpuDevice *device = streams->launcher.device;
    GpuAddress address = 0;
    if (!device->allocate(device, size, &address)) return NULL;

    DeviceBuffer *buffer = malloc(sizeof *buffer);
    if (!buffer) {
        device->release(device, address);
        gpu_lacks_memory(device);
        return NULL;
    }

    *buffer = (DeviceBuffer){address, address + size, .next = streams->buffers, .link = &streams->buffers};
    if (buffer->next) buffer->next->link = &buffer->next;
    return streams->buffers = buffer;
}

bool device_stream_new(GpuStreams *streams, const GpuSlot *like, size_t length, DeviceStream *made) {
    if (length > SIZE_MAX / 2 / slot_bytes(like, 1)) return out_of_memory(streams);

    size_t size = slot_bytes(like, length);
    DeviceBuffer *buffer = like->lent;
    if (!buffer || buffer->users || size > buffer->end - buffer->start)
        buffer = new_buffer(streams, MAX(size, sizeof(Word)));
    if (!buffer) return false;

    buffer->users = 1;
    buffer->used = buffer->start + size;
    *made = (DeviceStream){buffer, buffer->start, length};
    return true;
}

DeviceStream device_stream_share(DeviceStream stream) {
    stream.buffer->users++;
    return stream;
}

void device_stream_drop(GpuStreams *streams, DeviceStream *stream) {
    DeviceBuffer *buffer = stream->buffer;
    if (buffer && --buffer->users == 0 && !buffer_is_lent(buffer)) free_buffer(streams, buffer);
    *stream = (DeviceStream){0};
}

void slot_leave_device(GpuStreams *streams, GpuSlot *slot) {
    device_stream_drop(streams, &slot->device);
    slot->only_on_device = false;
    slot->record_accesses = 0;
}

void slot_assign(GpuStreams *streams, GpuSlot *slot, DeviceStream stream) {
    device_stream_drop(streams, &slot->device);
    host_drop(slot->host);
    slot->device = stream;
    slot->only_on_device = true;
    slot->record_accesses = 0;
}

/* Puts the slot's records at the start of new memory. */
static bool fill_from(GpuStreams *streams, const GpuSlot *slot, size_t room, DeviceStream *made) {
    GpuDevice *device = streams->launcher.device;
    size_t size = slot_bytes(slot, slot_length(slot));

    if (!device_stream_new(streams, slot, room, made)) return false;
    made->length = slot_length(slot);
    made->buffer->used = made->address + size;

    if (!size || (slot->device.buffer ? device->copy(device, made->address, slot->device.address, size)
                                      : device->upload(device, made->address, slot->host->bytes, size)))
        return true;
    device_stream_drop(streams, made);
    return false;
}

bool slot_to_device(GpuStreams *streams, GpuSlot *slot) {
    DeviceStream made;
    if (slot->device.buffer) return true;
    if (!fill_from(streams, slot, slot_length(slot), &made)) return false;
    slot->device = made;
    return true;
}

bool slot_to_host(GpuStreams *streams, GpuSlot *slot) {
    if (!slot->only_on_device) return true;

    size_t length = slot->device.length;
    HostFault fault;
    if (!host_reserve(slot->host, length, &fault)) return out_of_memory(streams);

    GpuDevice *device = streams->launcher.device;
    if (length && !device->download(device, slot->host->bytes, slot->device.address, slot_bytes(slot, length)))
        return false;

    host_grow(slot->host, length);
    slot->only_on_device = false;
    slot->record_accesses = 0;
    return true;
}

static GpuAddress end_of(const GpuSlot *slot) { return slot->device.address + slot_bytes(slot, slot->device.length); }

static bool owns_words(const GpuSlot *slot) { return slot->device.buffer && slot->device.buffer->users == 1; }

static bool may_append(const GpuSlot *slot) {
    const DeviceBuffer *buffer = slot->device.buffer;
    if (owns_words(slot)) return true;
    return buffer && end_of(slot) == buffer->used &&
           slot_bytes(slot, slot->device.length) >= (buffer->used - buffer->start) / 2;
}

static void leave_host(GpuSlot *slot) {
    host_drop(slot->host);
    slot->only_on_device = true;
}

/* `for_sharers` is true if it is other users of its words that force the move. */
static bool move_to_new_buffer(GpuStreams *streams, GpuSlot *slot, size_t room, bool for_sharers) {
    DeviceStream made;
    if (!fill_from(streams, slot, room, &made)) return false;
    if (for_sharers) made.buffer->credit = slot_bytes(slot, made.length);
    slot_assign(streams, slot, made);
    return true;
}

bool slot_own(GpuStreams *streams, GpuSlot *slot) {
    if (!owns_words(slot)) return move_to_new_buffer(streams, slot, slot_length(slot), slot->device.buffer);
    leave_host(slot);
    return true;
}

bool slot_move(GpuStreams *streams, GpuSlot *slot) {
    return move_to_new_buffer(streams, slot, slot_length(slot), false);
}

/* Lent memory may be what is not aligned, and is then of no more use. */
bool slot_align(GpuStreams *streams, GpuSlot *slot, size_t bytes) {
    if (slot->lent && slot->lent->start % bytes) slot->lent = NULL;
    return slot->device.address % bytes == 0 || slot_move(streams, slot);
}

size_t slot_lent_room(const GpuSlot *slot) {
    const DeviceBuffer *lent = slot->lent;
    if (!lent) return 0;
    if (!lent->users && !slot_length(slot)) return (lent->end - lent->start) / slot_bytes(slot, 1);
    return slot->device.buffer == lent && may_append(slot) ? (lent->end - end_of(slot)) / slot_bytes(slot, 1) : 0;
}

bool slot_reserve(GpuStreams *streams, GpuSlot *slot, size_t more) {
    size_t length = slot_length(slot);
    bool appends = may_append(slot);
    if (appends && (slot->device.buffer->end - end_of(slot)) / slot_bytes(slot, 1) >= more)
        leave_host(slot);
    else if (!move_to_new_buffer(streams, slot, length + MAX(more, length), slot->device.buffer && !appends))
        return false;

    slot->device.buffer->used = 0;
    return true;
}

void slot_grow(GpuSlot *slot, size_t records) {
    slot->device.length += records;
    slot->device.buffer->used = end_of(slot);
}
