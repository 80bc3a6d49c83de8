/* The stream controller. It holds the instructions that the host has sent, and starts each, oldest first, when its
 * waits are met and its unit is free. Time jumps from one event to the next. */
#include "runtime/sim/processor.h"

typedef enum {
    RESOURCE_NONE,
    RESOURCE_TRANSFER,
    RESOURCE_INDEXED_PORT,
    RESOURCE_LOADER,
    RESOURCE_CLUSTERS
} ControllerResource;

typedef struct {
    bool (*start)(Processor *processor, ScoreboardEntry *entry); /* null if decoding has done its work */
    ControllerResource resource;
    bool awaited; /* the host waits until it is complete */
} StreamOpBehaviour;

static const StreamOpBehaviour behaviours[STREAM_OP_COUNT] = {
    [STREAM_SET_ARGUMENT] = {argument_set_start, RESOURCE_NONE, false},
    [STREAM_LOAD] = {transfer_start, RESOURCE_TRANSFER, false},
    [STREAM_STORE] = {transfer_start, RESOURCE_TRANSFER, false},
    [STREAM_LOAD_INDEXED] = {transfer_start, RESOURCE_TRANSFER, false},
    [STREAM_STORE_INDEXED] = {transfer_start, RESOURCE_TRANSFER, false},
    [STREAM_STORE_ADD] = {transfer_start, RESOURCE_TRANSFER, false},
    [STREAM_STORE_ADD_PART] = {transfer_start, RESOURCE_TRANSFER, false},
    [STREAM_GATHER_SRF] = {indexed_start, RESOURCE_INDEXED_PORT, false},
    [STREAM_SCATTER_SRF] = {indexed_start, RESOURCE_INDEXED_PORT, false},
    [STREAM_ADD_SRF] = {indexed_start, RESOURCE_INDEXED_PORT, false},
    [STREAM_LOAD_MICROCODE] = {microcode_load_start, RESOURCE_LOADER, false},
    [STREAM_RUN] = {kernel_start, RESOURCE_CLUSTERS, false},
    [STREAM_RESUME] = {kernel_start, RESOURCE_CLUSTERS, false},
    [STREAM_WRITE_WORD] = {word_access_start, RESOURCE_NONE, false},
    [STREAM_READ_WORD] = {word_access_start, RESOURCE_NONE, true},
    [STREAM_READ_STALL] = {kernel_read_start, RESOURCE_NONE, true},
    [STREAM_READ_LENGTH] = {kernel_read_start, RESOURCE_NONE, true},
    [STREAM_READ_RESULT] = {kernel_read_start, RESOURCE_NONE, true},
    [STREAM_BARRIER] = {NULL, RESOURCE_NONE, true},
};

const char *entry_name(Processor *processor, const ScoreboardEntry *entry) {
    return arena_format(&processor->arena, "`%s` in slot %" PRIu64, stream_op_name(entry->op), entry->operands[0]);
}

/* Also drops the waits that are met, so that they are not looked at again. */
static bool waits_are_met(const Processor *processor, ScoreboardEntry *entry) {
    for (; entry->waits.count; entry->waits.count--) {
        EntryWait wait = entry->waits.items[entry->waits.count - 1];
        const ScoreboardEntry *other = &processor->slots[wait.slot];
        if (other->serial == wait.serial && other->progress < wait.until) return false;
    }
    return true;
}

static bool resource_is_free(const Processor *processor, const ScoreboardEntry *entry) {
    const Clusters *clusters = &processor->clusters;
    switch (behaviours[entry->op].resource) {
    case RESOURCE_NONE: break;
    case RESOURCE_TRANSFER: return processor->transfers < processor->machine->memory.transfers;
    case RESOURCE_INDEXED_PORT: return !processor->indexed_port_busy;
    case RESOURCE_LOADER: return !processor->loader_busy;
    case RESOURCE_CLUSTERS:
        if (processor->kernels[entry->kernel].has_lookup && processor->indexed_port_busy) return false;
        return !clusters->busy && (entry->op == STREAM_RESUME || !clusters->stalled);
    }
    return true;
}

static void hold_transfer_unit(Processor *processor, ScoreboardEntry *entry, bool held) {
    if (held)
        for (entry->transfer_unit = 0; processor->transfer_busy[entry->transfer_unit];) entry->transfer_unit++;
    processor->transfer_busy[entry->transfer_unit] = held;

    uint32_t change = held ? 1 : UINT32_MAX;
    processor->transfers += change;
    if (processor->segments.items[entry->memory.segment].kind == SEGMENT_MICROCODE)
        processor->microcode_transfers += change;
}

static void hold_resource(Processor *processor, ScoreboardEntry *entry, bool held) {
    switch (behaviours[entry->op].resource) {
    case RESOURCE_NONE: break;
    case RESOURCE_TRANSFER: hold_transfer_unit(processor, entry, held); break;
    case RESOURCE_INDEXED_PORT: processor->indexed_port_busy = held; break;
    case RESOURCE_LOADER: processor->loader_busy = held; break;
    case RESOURCE_CLUSTERS:
        processor->clusters.busy = held;
        if (processor->kernels[entry->kernel].has_lookup) processor->indexed_port_busy = held;
        break;
    }
}

static bool start_ready(Processor *processor) {
    for (uint32_t i = 0; i < processor->in_flight.count; i++) {
        ScoreboardEntry *entry = &processor->slots[processor->in_flight.items[i]];
        if (entry->progress != PROGRESS_WAITING || !waits_are_met(processor, entry) ||
            !resource_is_free(processor, entry))
            continue;

        entry->progress = PROGRESS_STARTED;
        entry->start = processor->now;
        entry->finish = processor->now + 1;
        hold_resource(processor, entry, true);

        const StreamOpBehaviour *behaviour = &behaviours[entry->op];
        if (!hazards_check_stalled(processor, entry) || (behaviour->start && !behaviour->start(processor, entry))) {
            processor->fault.serial = entry->serial;
            return false;
        }
    }
    return true;
}

static void complete_finished(Processor *processor) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < processor->in_flight.count; i++) {
        uint32_t slot = processor->in_flight.items[i];
        ScoreboardEntry *entry = &processor->slots[slot];
        if (entry->finish > processor->now) {
            processor->in_flight.items[kept++] = slot;
            continue;
        }

        entry->progress = PROGRESS_COMPLETE;
        hold_resource(processor, entry, false);
        trace_complete(processor, entry);
    }
    processor->in_flight.count = kept;
}

/* Nothing is running, so every instruction left must be waiting, directly or through older ones, for the clusters.
 * Those are held by a kernel that has stalled. */
static bool report_deadlock(Processor *processor, const ScoreboardEntry *awaited) {
    const Signature *kernel = kernel_signature(processor, processor->clusters.kernel);
    sim_fault(processor, processor->origin, "deadlock: the host waits for %s", entry_name(processor, awaited));

    for (uint32_t i = processor->in_flight.count; i-- > 0;) {
        const ScoreboardEntry *entry = &processor->slots[processor->in_flight.items[i]];
        const char *what = "the clusters";
        if (entry->waits.count)
            what = entry_name(processor, &processor->slots[entry->waits.items[entry->waits.count - 1].slot]);
        diag_note(processor->diag, NOWHERE, "%s waits for %s", entry_name(processor, entry), what);
    }

    diag_note(processor->diag, NOWHERE, "kernel %s holds the clusters, and waits for a buffer of stream %s",
              kernel->name, signature_stream(kernel, processor->clusters.call->stalled_stream)->name);
    return false;
}

/* Charges cycles in which no kernel runs to what the clusters are waiting for. A kernel counts its own cycles. */
static void count_idle(Processor *processor, uint64_t cycles) {
    bool kernel_indexes = processor->clusters.busy && processor->kernels[processor->clusters.kernel].has_lookup;
    bool moves_data =
        processor->transfers > processor->microcode_transfers || (processor->indexed_port_busy && !kernel_indexes);
    if (moves_data) processor->stats.transfer_cycles += cycles;
    if (processor->clusters.busy) return;

    TimeKind kind = TIME_HOST;
    if (processor->loader_busy || processor->microcode_transfers) kind = TIME_MICROCODE;
    if (moves_data) kind = TIME_MEMORY;
    processor->stats.time[kind] += cycles;
}

/* Runs until `cycle` has come and `awaited` is complete. */
static bool advance(Processor *processor, uint64_t cycle, const ScoreboardEntry *awaited) {
    while (start_ready(processor)) {
        if (processor->now >= cycle && awaited->progress == PROGRESS_COMPLETE) return true;

        uint64_t next = processor->now < cycle ? cycle : NEVER;
        for (uint32_t i = 0; i < processor->in_flight.count; i++)
            next = MIN(next, processor->slots[processor->in_flight.items[i]].finish);
        next = dram_run(processor->dram, next);
        if (next == NEVER) return report_deadlock(processor, awaited);

        if (!sim_reach(processor, next)) return false;
        count_idle(processor, next - processor->now);
        processor->now = next;
        complete_finished(processor);
    }
    return false;
}

bool scoreboard_drain(Processor *processor) {
    while (processor->in_flight.count)
        if (!advance(processor, 0, &processor->slots[processor->in_flight.items[0]])) return false;
    return true;
}

bool sim_read_progress(SimSession *session, uint64_t serial, bool waits, EntryProgress *progress) {
    static const ScoreboardEntry gone = {.progress = PROGRESS_COMPLETE};
    const ScoreboardEntry *entry = &gone;
    for (uint32_t i = 0; i < session->in_flight.count; i++)
        if (session->slots[session->in_flight.items[i]].serial == serial)
            entry = &session->slots[session->in_flight.items[i]];

    if (session->failed || !advance(session, session->host_free, waits ? entry : &gone)) return false;

    /* Even on a host with no interval, a loop that polls lets time pass. */
    session->host_free = session->now + MAX(session->machine->controller.host_interval, 1);
    *progress = entry->progress;
    return true;
}

void scoreboard_after(Processor *processor, uint32_t slot, EntryProgress until) {
    const ScoreboardEntry *entry = &processor->slots[slot];
    if (entry->progress >= until) return;

    for (uint32_t i = 0; i < processor->next_waits.count; i++) {
        EntryWait *wait = &processor->next_waits.items[i];
        if (wait->slot != slot) continue;
        wait->until = MAX(wait->until, until);
        return;
    }
    LIST_PUSH(&processor->arena, processor->next_waits, (EntryWait){slot, entry->serial, until});
}

/* Puts an instruction in its slot, with the waits that were asked for. A barrier waits for everything. The slot's
 * lists keep their memory from one instruction to the next. */
static void fill_slot(Processor *processor, ScoreboardEntry *entry, StreamOp op, const int64_t *operands) {
    for (uint32_t i = 0; op == STREAM_BARRIER && i < processor->in_flight.count; i++)
        scoreboard_after(processor, processor->in_flight.items[i], PROGRESS_COMPLETE);

    *entry = (ScoreboardEntry){.op = op,
                               .origin = processor->origin,
                               .serial = ++processor->stats.stream_instructions,
                               .waits = {entry->waits.items, 0, entry->waits.capacity},
                               .uses = {entry->uses.items, 0, entry->uses.capacity},
                               .buffers = {entry->buffers.items, 0, entry->buffers.capacity},
                               .finish = NEVER};

    for (uint32_t i = 0; i < UC_MAX_OPERANDS; i++) entry->operands[i] = (uint64_t)operands[i];
    for (uint32_t i = 0; i < processor->next_waits.count; i++)
        LIST_PUSH(&processor->arena, entry->waits, processor->next_waits.items[i]);
    processor->next_waits.count = 0;
}

int64_t scoreboard_send(Processor *processor, StreamOp op, const int64_t *operands, const int64_t *descriptors,
                        size_t descriptor_count) {
    ScoreboardEntry *entry = &processor->slots[operands[0]];
    if (!advance(processor, processor->host_free, entry)) return 0;

    fill_slot(processor, entry, op, operands);
    if (!decode_entry(processor, entry, descriptors, descriptor_count) || !hazards_check(processor, entry)) return 0;

    LIST_PUSH(&processor->arena, processor->in_flight, (uint32_t)operands[0]);
    trace_sent(processor, entry);

    uint64_t sent = processor->now;
    if (behaviours[op].awaited) {
        if (!advance(processor, 0, entry)) return 0;
        sent = entry->start;
    }
    processor->host_free = sent + processor->machine->controller.host_interval;
    return entry->answer;
}
