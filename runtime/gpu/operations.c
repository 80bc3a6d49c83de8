/* A program's calls and stream operations. `run --on gpu` comes here from the interpreter, and a library from compiled
 * code. */
#include "runtime/gpu/streams.h"

/* An output's bound may be far above its length. It gets room for at most this many times the longest input, and the
 * kernel runs again if that was too little. */
enum { MOST_GROWTH = 16 };

static bool break_rule(GpuStreams *streams) {
    char text[HOST_FAULT_TEXT_SIZE];
    host_fault_text(&streams->fault, text);
    streams->broke_rule = true;
    return GPU_FAIL(streams->launcher.device, host_fault_status(&streams->fault), "%s", text);
}

/* Stream operations */

static bool do_on_host(GpuStreams *streams, const GpuOperation *operation, const int32_t numbers[3], void *record) {
    HostStream *d = streams->slots[operation->slots[0]].host;
    const HostStream *s = streams->slots[operation->slots[1]].host;
    const HostStream *t = streams->slots[operation->slots[2]].host;
    HostFault *fault = &streams->fault;

    switch ((HostOp)operation->kind) {
    case HOST_DROP: host_drop(d); break;
    case HOST_COPY: host_copy(d, s); break;
    case HOST_APPEND: return host_append(d, s, fault);
    case HOST_PUSH: return host_push(d, record, fault);
    case HOST_FILL: return host_fill(d, numbers[0], record, fault);
    case HOST_RANGE: return host_range(d, numbers[0], fault);
    case HOST_SLICE: return host_slice(d, s, numbers[0], numbers[1], fault);
    case HOST_STRIDED: return host_strided(d, s, numbers[0], numbers[1], fault);
    case HOST_PROJECT: return host_project(d, s, (uint32_t)operation->detail, fault);
    case HOST_RECAST: return host_recast(d, s, fault) && host_clear_padding(d, operation->fields, fault);
    case HOST_GATHER: return host_gather(d, s, t, fault);
    case HOST_SCATTER: return host_scatter(d, s, t, fault);
    case HOST_SCATTER_ADD: return host_scatter_add(d, s, t, operation->fields, fault);
    case HOST_SCATTER_STRIDED: return host_scatter_strided(d, s, numbers[0], numbers[1], numbers[2], fault);
    case HOST_GET: return host_get(d, numbers[0], record, fault);
    case HOST_SET: return host_set(d, numbers[0], record, fault);
    case HOST_LENGTH:
    case HOST_CALL:
    case HOST_ASSERT: break;
    }
    return true;
}

bool gpu_operate(GpuStreams *streams, const GpuOperation *operation, const int32_t numbers[3], void *record) {
    MoveOutcome outcome = streams_move(streams, operation, numbers, record);
    if (outcome != MOVE_DECLINED) return outcome == MOVE_DONE;

    for (uint64_t k = operation->first_read; k < operation->slot_count; k++)
        if (!slot_to_host(streams, &streams->slots[operation->slots[k]])) return false;
    if (operation->kind != HOST_GET) slot_leave_device(streams, &streams->slots[operation->slots[0]]);
    return do_on_host(streams, operation, numbers, record) || break_rule(streams);
}

bool gpu_check_lengths(GpuStreams *streams, const uint32_t *slots, size_t count) {
    for (size_t k = 0; k < count; k++)
        if (!host_check_length(slot_length(&streams->slots[slots[k]]), &streams->fault)) return break_rule(streams);
    return true;
}

/* Calls */

typedef struct {
    GpuStreams *streams;
    const uint32_t *slots;
    GpuJob job;
} GpuCall;

static GpuSlot *slot_of(const GpuCall *call, uint64_t stream) { return &call->streams->slots[call->slots[stream]]; }

static bool is_output(const GpuCall *call, uint64_t stream) {
    return call->job.kernel->streams[stream].role == GPU_OUTPUT;
}

static bool open_inputs(GpuCall *call) {
    GpuJob *job = &call->job;
    for (uint64_t s = 0; s < job->kernel->shape.streams; s++) {
        GpuSlot *slot = slot_of(call, s);
        if (is_output(call, s)) continue;

        if (slot_length(slot) > INT32_MAX)
            return GPU_FAIL(call->streams->launcher.device, RUN_RANGE, "an input has 2^31 records or more");
        if (!slot_to_device(call->streams, slot)) return false;

        job->ports[s] = (GpuPort){slot->device.address, slot->device.length, 0};
        if (job->kernel->streams[s].role == GPU_INPUT) job->records = MAX(job->records, slot->device.length);
    }
    return true;
}

/* The most records that an output can get, or UINT64_MAX. */
static uint64_t length_bound(const GpuCall *call, const GpuStreamUse *use) {
    if (use->length_kind == GPU_LENGTH_UNBOUNDED) return UINT64_MAX;

    uint64_t rows = use->extra_rows;
    for (uint64_t i = 0; i < use->term_count; i++) {
        const GpuLengthTerm *term = &use->terms[i];
        uint64_t round = term->rows_in * use->row;
        rows += term->rows_out * ((call->job.ports[term->input].length + round - 1) / round);
        if (rows > UINT64_MAX / 2 / MAX_LANES) return UINT64_MAX;
    }
    return rows * use->row;
}

/* Leaves in each output's `end` the room to try first, and finds whether the host must wait to learn any length. */
static void size_outputs(GpuCall *call) {
    GpuJob *job = &call->job;
    job->most_records = job->records;

    for (uint64_t s = 0; s < job->kernel->shape.streams; s++) {
        const GpuStreamUse *use = &job->kernel->streams[s];
        if (!is_output(call, s)) continue;

        uint64_t bound = job->ports[s].end = length_bound(call, use);
        job->most_records = MAX(job->most_records, bound);
        if (use->length_kind == GPU_LENGTH_EXACT) continue;

        /* A caller's buffer is likely to be enough, even if it is less than the bound. */
        uint64_t guess = use->length_kind == GPU_LENGTH_BOUNDED ? MOST_GROWTH * (job->records + GPU_BLOCK)
                                                                : job->records + job->kernel->shape.lanes;
        size_t lent = slot_lent_room(slot_of(call, s));
        job->ports[s].end = MIN(bound, lent ? lent : guess);
        job->waits = true;
    }
}

static uint64_t room_needed(const GpuSlot *slot, uint64_t records) {
    return slot->enough ? MIN(records, slot->enough) : records;
}

/* Gives the outputs the room that their ports' `end` asks for. */
static bool open_outputs(GpuCall *call) {
    for (uint64_t s = 0; s < call->job.kernel->shape.streams; s++) {
        GpuSlot *slot = slot_of(call, s);
        GpuPort *port = &call->job.ports[s];
        if (!is_output(call, s)) continue;
        if (!slot_reserve(call->streams, slot, room_needed(slot, port->end))) return false;

        port->address = slot->device.address + slot_bytes(slot, slot->device.length);
        port->length = (slot->device.buffer->end - port->address) / slot_bytes(slot, 1);
    }
    return true;
}

/* Takes back the room, and gives whether some output lacked any. */
static bool close_outputs(GpuCall *call) {
    GpuJob *job = &call->job;
    bool overflowed = false;
    for (uint64_t s = 0; s < job->kernel->shape.streams; s++) {
        if (!is_output(call, s)) continue;
        overflowed |= room_needed(slot_of(call, s), job->ports[s].end) > job->ports[s].length;
        job->records = MAX(job->records, job->ports[s].end);
        slot_grow(slot_of(call, s), 0);
    }
    return overflowed;
}

bool gpu_call(GpuStreams *streams, const GpuKernel *kernel, const uint32_t *slots, const Word *arguments,
              Word *results) {
    const GpuShape *shape = &kernel->shape;
    GpuPort *ports = gpu_scratch(streams->launcher.device, &streams->ports, shape->streams * sizeof *ports);
    GpuCall call = {streams, slots, {kernel, arguments, ports, results, .waits = results && shape->results}};
    if (!ports || !open_inputs(&call)) return false;

    size_outputs(&call);
    call.job.waits |= shape->scans > 0;
    do {
        if (!open_outputs(&call) || !launcher_run(&streams->launcher, &call.job)) return false;
    } while (close_outputs(&call));

    /* A stream that kernels keep adding to is better left on the device, so its count of accesses starts again. */
    for (uint64_t s = 0; s < shape->streams; s++) {
        if (!is_output(&call, s)) continue;
        slot_grow(slot_of(&call, s), ports[s].end);
        slot_of(&call, s)->record_accesses = 0;
    }
    return true;
}
