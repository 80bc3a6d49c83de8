/* A library's use of its caller's device memory, by the rules of the CPU's entries.
 *
 * Inputs are read where they lie. An output is made in the caller's buffer if it fits there, and otherwise in memory of
 * its own, from which what fits is copied at the end. If any output overlaps another buffer, all go the second way.
 */
#include "runtime/gpu/library.h"

static bool is_output(const GpuLoan *loan, size_t stream) { return loan->entry->slots[stream].is_output; }

static HostExtent extent_of(const GpuLoan *loan, size_t stream, GpuAddress address, size_t records) {
    const void *start = (const void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr): it is only compared */
    return (HostExtent){start, records * loan->entry->slots[stream].record_bytes};
}

static HostExtent whole_buffer(const GpuLoan *loan, size_t stream) {
    return extent_of(loan, stream, loan->given[stream].address, loan->given[stream].records);
}

/* What an output fills of its buffer, once it is complete. Nothing, for an input. */
static HostExtent written_part(const GpuLoan *loan, size_t stream) {
    size_t records = MIN(slot_length(&loan->streams->slots[stream]), loan->given[stream].records);
    return extent_of(loan, stream, loan->given[stream].address, is_output(loan, stream) ? records : 0);
}

/* Whether some output's part overlaps that of another stream, or a length or a result. Those can be in managed memory.
 */
static bool outputs_overlap(const GpuLoan *loan, HostExtent (*part)(const GpuLoan *, size_t)) {
    for (size_t s = 0; s < loan->entry->stream_count; s++) {
        if (!is_output(loan, s)) continue;

        for (size_t t = 0; t < loan->entry->stream_count; t++)
            if (t != s && host_extents_overlap(part(loan, s), part(loan, t))) return true;
        for (size_t n = 0; n < loan->number_count; n++)
            if (host_extents_overlap(part(loan, s), loan->numbers[n])) return true;
    }
    return false;
}

/* The buffer counts its owner as a user, so nothing changes it or appends in it. Records whose fields are all narrow
 * may be less aligned in C than a kernel needs. */
static bool open_input(GpuLoan *loan, size_t stream) {
    GpuStreams *streams = loan->streams;
    GpuSlot *slot = &streams->slots[stream];
    const GpuSlotForm *form = &loan->entry->slots[stream];
    const GpuGiven *given = &loan->given[stream];
    if (given->records > INT32_MAX)
        return GPU_FAIL(streams->launcher.device, RUN_RANGE, "an input has 2^31 records or more");

    loan->buffers[stream].users = 2;
    slot_assign(streams, slot, (DeviceStream){&loan->buffers[stream], given->address, given->records});
    return slot_align(streams, slot, gpu_grain(form->record_bytes)) &&
           (!form->padded_fields || slot_clear_padding(streams, slot, form->padded_fields));
}

static void open_output(GpuLoan *loan, size_t stream, bool overlaps) {
    GpuSlot *slot = &loan->streams->slots[stream];
    const GpuGiven *given = &loan->given[stream];

    if (loan->entry->kernel) slot->enough = given->records + GPU_GROUP;
    if (!overlaps && given->records && given->address % gpu_grain(slot_bytes(slot, 1)) == 0)
        slot->lent = &loan->buffers[stream];
}

bool loan_open(GpuLoan *loan) {
    for (size_t s = 0; s < loan->entry->stream_count; s++) {
        GpuGiven *given = &loan->given[s];
        size_t bytes = loan->entry->slots[s].record_bytes;
        if (is_output(loan, s)) given->records = given->address ? MIN(given->records, SIZE_MAX / 4 / bytes) : 0;
        loan->buffers[s] = (DeviceBuffer){.start = given->address, .end = given->address + given->records * bytes};
    }

    bool overlaps = outputs_overlap(loan, whole_buffer);
    for (size_t s = 0; s < loan->entry->stream_count; s++) {
        if (is_output(loan, s))
            open_output(loan, s, overlaps);
        else if (!open_input(loan, s))
            return false;
    }
    return true;
}

static bool is_in_place(const GpuLoan *loan, size_t stream) {
    const DeviceStream *made = &loan->streams->slots[stream].device;
    return made->buffer && made->address == loan->given[stream].address;
}

/* An output may be a copy or a slice of what lies in the caller's memory, which delivering the outputs changes. */
static bool is_in_the_way(const GpuLoan *loan, size_t stream) {
    const DeviceStream *made = &loan->streams->slots[stream].device;
    if (!is_output(loan, stream) || !made->buffer || !buffer_is_lent(made->buffer) || is_in_place(loan, stream))
        return false;

    HostExtent source = extent_of(loan, stream, made->address, made->length);
    for (size_t t = 0; t < loan->entry->stream_count; t++)
        if (!is_in_place(loan, t) && host_extents_overlap(source, written_part(loan, t))) return true;
    return false;
}

static bool deliver(const GpuLoan *loan, size_t stream) {
    GpuDevice *device = loan->streams->launcher.device;
    const GpuSlot *slot = &loan->streams->slots[stream];
    GpuAddress to = loan->given[stream].address;
    size_t bytes = written_part(loan, stream).bytes;

    if (!bytes || is_in_place(loan, stream)) return true;
    return slot->device.buffer ? device->copy(device, to, slot->device.address, bytes)
                               : device->upload(device, to, slot->host->bytes, bytes);
}

RunStatus loan_deliver(GpuLoan *loan) {
    GpuStreams *streams = loan->streams;
    size_t count = loan->entry->stream_count;
    if (outputs_overlap(loan, written_part)) return RUN_OVERLAP;

    bool ok = true;
    for (size_t s = 0; s < count && ok; s++) {
        streams->slots[s].lent = NULL;
        if (is_in_the_way(loan, s)) ok = slot_move(streams, &streams->slots[s]);
    }
    for (size_t s = 0; s < count && ok; s++) ok = deliver(loan, s);
    if (!ok) return streams->launcher.device->failure;

    RunStatus status = RUN_OK;
    for (size_t s = 0; s < count; s++) {
        if (!is_output(loan, s)) continue;
        *loan->given[s].length = slot_length(&streams->slots[s]);
        if (slot_length(&streams->slots[s]) > loan->given[s].records) status = RUN_FULL;
    }
    return status;
}
