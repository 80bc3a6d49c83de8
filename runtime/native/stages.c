/* A program's operations as stages of a chain. Each checks at once what it can, and leaves the rest to its stage. */
#include <string.h>

#include "runtime/host/buffer.h"
#include "runtime/native/stage.h"

static HostFault *fault_of(const PendingChain *chain) { return &chain->run->fault; }

static size_t record_bytes(const ChainSlot *slot) { return slot->whole.record_bytes; }

static size_t known_length(const ChainSlot *slot) { return slot->flow ? slot->flow->length : slot->whole.length; }

static bool is_short(const ChainSlot *slot) {
    return !slot->flow && slot->whole.length * record_bytes(slot) <= CHAIN_SHORT_BYTES;
}

/* For an operation of runtime/host to replace. A slot that holds a flow is none of that operation's inputs. */
static HostStream *replaced(ChainSlot *d) {
    if (d->flow) chain_drop(d);
    return &d->whole;
}

/* Calls, lengths and appending */

void chain_run_at_once(NativeRun *run, const StageShape *shape, uint32_t *arguments, Port *const *ports,
                       uint32_t *state, ChainAnswer *answer) {
    arguments[shape->argument_words + CHAIN_POINT] = 0;
    if (shape->open) shape->open(run, arguments, ports, state);
    while (run->status == RUN_OK && !kernel_step(run, shape, arguments, ports, state, MOST_FUEL, answer)) continue;
}

OUT_OF_LINE bool chain_call(PendingChain *chain, uint32_t site, const StageShape *shape, ChainSlot *const *slots,
                            const uint32_t *arguments, ChainAnswer *answer) {
    const StageStream *streams = shape->by_stream;
    for (size_t s = 0; s < shape->streams; s++)
        if (!chain_prepare(chain, slots[s], streams[s].access)) return false;

    size_t argument_bytes = (shape->argument_words + CHAIN_ADDED_ARGUMENTS) * sizeof *arguments;
    size_t state_bytes = shape->state_words * sizeof(uint32_t);
    if (!chain_begin(chain, shape->streams, argument_bytes + state_bytes)) return false;

    /* This may add stages, which must come before the call's own. */
    for (size_t s = 0; s < shape->streams; s++)
        if (streams[s].access == STAGE_WRITES) flow_to_extend(chain, site, slots[s]);

    QueuedStage *stage = stage_new(chain, site, shape->streams);
    stage->kernel = shape;
    stage->state = chain_allocate(chain, state_bytes);
    stage->arguments = chain_allocate(chain, argument_bytes);
    memcpy(stage->arguments, arguments, shape->argument_words * sizeof *arguments);
    stage->answer = answer;
    answer->is_ready = false;

    for (size_t s = 0; s < shape->streams; s++) stage_connect(stage, s, flow_in(chain, slots[s]), streams[s]);
    for (size_t s = 0; s < shape->streams; s++) {
        if (streams[s].access != STAGE_WRITES) continue;

        size_t records = streams[s].length_factor ? known_length(slots[streams[s].length_input]) : UNKNOWN_LENGTH;
        flow_lengthen(slots[s]->flow, records <= INT32_MAX ? records * streams[s].length_factor : UNKNOWN_LENGTH);
    }
    return true;
}

/* False if the length is not known yet. */
static bool answer_length(const ChainSlot *s, ChainAnswer *answer) {
    answer->is_ready = known_length(s) != UNKNOWN_LENGTH;
    answer->words[0] = (uint32_t)known_length(s);
    return answer->is_ready;
}

OUT_OF_LINE static bool add_count(PendingChain *chain, uint32_t site, ChainSlot *s, ChainAnswer *answer) {
    if (!chain_prepare(chain, s, STAGE_READS) || !chain_begin(chain, 0, sizeof(FlowCount))) return false;
    if (answer_length(s, answer)) return true;

    FlowCount *count = chain_allocate(chain, sizeof *count);
    *count = (FlowCount){s->flow->counts, answer, site};
    s->flow->counts = count;
    s->flow->users++;
    return true;
}

bool chain_length(PendingChain *chain, uint32_t site, ChainSlot *s, ChainAnswer *answer) {
    return answer_length(s, answer) || add_count(chain, site, s, answer);
}

bool chain_append(PendingChain *chain, uint32_t site, ChainSlot *d, ChainSlot *s) {
    if (!d->flow && is_short(s))
        return d->port ? port_put_stream(d->port, &s->whole) : host_append(&d->whole, &s->whole, fault_of(chain));

    if (!chain_prepare(chain, d, STAGE_WRITES) || !chain_prepare(chain, s, STAGE_READS) || !chain_begin(chain, 2, 0))
        return false;
    if (!d->flow && !d->whole.length && !d->port) {
        chain_copy(d, s);
        return true;
    }

    /* The flow counts as used meanwhile, in case it is also the one that is extended. */
    QueuedFlow *added = flow_in(chain, s);
    added->users++;
    stage_copy(chain, site, flow_to_extend(chain, site, d), added);
    added->users--;
    return true;
}

/* Views */

bool view_fits(const QueuedFlow *view, size_t records, HostFault *fault) {
    if (view->kind == FLOW_RECAST)
        return host_check_division(records * flow_record_bytes(view->parent), flow_record_bytes(view), fault);
    return host_check_slice(view->from, view->is_from_end ? (long long)records - view->to : view->to, records, fault);
}

/* Gives null after a fault. The view's part is still all of its parent's. */
static QueuedFlow *add_view(PendingChain *chain, QueuedFlow model, ChainSlot *d, const ChainSlot *s) {
    QueuedFlow *parent = s->flow;
    QueuedFlow *view = flow_new(chain, model.kind, model.site, record_bytes(d));
    view->parent = parent;
    view->from = model.from;
    view->to = model.to;
    view->is_from_end = model.is_from_end;
    view->root = parent->root;
    view->part = parent->part;
    view->length = UNKNOWN_LENGTH;
    if (parent->length != UNKNOWN_LENGTH && !view_fits(view, parent->length, fault_of(chain))) return NULL;

    chain->may_fail |= parent->length == UNKNOWN_LENGTH;
    parent->users++;
    view->root->last_view->next_view = view;
    view->root->last_view = view;
    slot_hold(d, view);
    return view;
}

static void narrow_to_slice(QueuedFlow *view) {
    QueuePart *part = &view->part;
    size_t from = (size_t)view->from * flow_record_bytes(view);
    size_t to = (size_t)view->to * flow_record_bytes(view);

    if (view->is_from_end) {
        part->limit -= to < part->limit ? to : part->limit;
        part->trim += to;
    } else if (part->start + to < part->limit) {
        part->limit = part->start + to;
    }
    part->start += from;

    size_t records = view->parent->length;
    if (records != UNKNOWN_LENGTH)
        view->length = (view->is_from_end ? records - (size_t)view->to : (size_t)view->to) - (size_t)view->from;
}

static bool slice_whole(PendingChain *chain, ChainSlot *d, const ChainSlot *s, int32_t from, int32_t to,
                        uint32_t from_end) {
    int32_t end = from_end ? (int32_t)((uint32_t)s->whole.length - (uint32_t)to) : to;
    return host_slice(&d->whole, &s->whole, from, end, fault_of(chain));
}

/* If the bounds are wrong for any length, the stream is made whole, since the message gives its length. */
OUT_OF_LINE static bool slice_flow(PendingChain *chain, uint32_t site, ChainSlot *d, ChainSlot *s, int32_t from,
                                   int32_t to, uint32_t from_end) {
    bool may_fit = from >= 0 && to >= (from_end ? 0 : from);
    if (!chain_prepare(chain, s, may_fit ? STAGE_READS : STAGE_READS_WHOLE)) return false;
    if (s->flow && !chain_begin(chain, 1, 0)) return false;
    if (!s->flow) {
        replaced(d);
        return slice_whole(chain, d, s, from, to, from_end);
    }

    QueuedFlow model = {.kind = FLOW_SLICE, .site = site, .from = from, .to = to, .is_from_end = from_end};
    QueuedFlow *view = add_view(chain, model, d, s);
    if (view) narrow_to_slice(view);
    return view;
}

bool chain_slice(PendingChain *chain, uint32_t site, ChainSlot *d, ChainSlot *s, int32_t from, int32_t to,
                 uint32_t from_end) {
    return s->flow || d->flow ? slice_flow(chain, site, d, s, from, to, from_end)
                              : slice_whole(chain, d, s, from, to, from_end);
}

OUT_OF_LINE static bool recast_flow(PendingChain *chain, uint32_t site, ChainSlot *d, ChainSlot *s) {
    if (!chain_prepare(chain, s, STAGE_READS) || (s->flow && !chain_begin(chain, 1, 0))) return false;
    if (!s->flow) return host_recast(replaced(d), &s->whole, fault_of(chain));

    size_t records = known_length(s);
    size_t bytes = record_bytes(s);
    QueuedFlow *view = add_view(chain, (QueuedFlow){.kind = FLOW_RECAST, .site = site}, d, s);
    if (view && records != UNKNOWN_LENGTH && records * bytes / record_bytes(d) <= INT32_MAX)
        view->length = records * bytes / record_bytes(d);
    return view;
}

bool chain_recast(PendingChain *chain, uint32_t site, ChainSlot *d, ChainSlot *s) {
    return s->flow ? recast_flow(chain, site, d, s) : host_recast(replaced(d), &s->whole, fault_of(chain));
}

/* Transfers */

typedef struct {
    ChainSlot *slot;
    StageAccess access;
} TransferInput;

/* Adds a stage with these inputs, and with an output unless `d` is null. Gives null after a failure. */
static QueuedStage *add_transfer(PendingChain *chain, uint32_t site, TransferStep *step, ChainSlot *d,
                                 const TransferInput *inputs, size_t count) {
    for (size_t k = 0; k < count; k++)
        if (!chain_prepare(chain, inputs[k].slot, inputs[k].access)) return NULL;
    if (!chain_begin(chain, count + 1, d ? record_bytes(d) : 0)) return NULL;

    QueuedStage *stage = stage_new(chain, site, count + (d != NULL));
    stage->transfer = step;
    for (size_t k = 0; k < count; k++)
        stage_connect_records(stage, k, flow_in(chain, inputs[k].slot), inputs[k].access);
    if (!d) return stage;

    slot_hold(d, flow_new(chain, FLOW_WRITTEN, site, record_bytes(d)));
    stage_connect_records(stage, count, d->flow, STAGE_WRITES);
    return stage;
}

static size_t input_length(const QueuedStage *stage, size_t input) { return stage->taps[input].flow->length; }

bool chain_fill(PendingChain *chain, uint32_t site, ChainSlot *d, ChainSlot *like, int32_t n, const void *record) {
    bool follows = like && known_length(like) == UNKNOWN_LENGTH;
    long long count = like && !follows ? (long long)known_length(like) : n;
    if (!follows && count <= (long long)(CHAIN_SHORT_BYTES / record_bytes(d)))
        return record ? host_fill(replaced(d), (int32_t)count, record, fault_of(chain))
                      : host_range(replaced(d), (int32_t)count, fault_of(chain));

    QueuedStage *stage = add_transfer(chain, site, transfer_fill, d, &(TransferInput){like, STAGE_READS}, follows);
    if (!stage) return false;

    stage->moved.count = (size_t)count;
    if (record) stage->moved.record = memcpy(chain_allocate(chain, record_bytes(d)), record, record_bytes(d));
    d->flow->length = follows ? input_length(stage, 0) : (size_t)count;
    return true;
}

bool chain_strided(PendingChain *chain, uint32_t site, ChainSlot *d, ChainSlot *s, int32_t stride, int32_t run) {
    if (!host_check_stride(stride, run, fault_of(chain))) return false;
    if (!s->flow &&
        host_strided_length(s->whole.length, (size_t)stride, (size_t)run) * record_bytes(s) <= CHAIN_SHORT_BYTES)
        return host_strided(replaced(d), &s->whole, stride, run, fault_of(chain));

    QueuedStage *stage = add_transfer(chain, site, transfer_strided, d, &(TransferInput){s, STAGE_READS}, 1);
    if (!stage) return false;

    stage->moved = (TransferState){.stride = (size_t)stride, .run = (size_t)run};
    size_t records = input_length(stage, 0);
    d->flow->length = records == UNKNOWN_LENGTH ? records : host_strided_length(records, (size_t)stride, (size_t)run);
    return true;
}

bool chain_project(PendingChain *chain, uint32_t site, ChainSlot *d, ChainSlot *s, uint32_t first_byte) {
    if (is_short(s)) return host_project(replaced(d), &s->whole, first_byte, fault_of(chain));

    QueuedStage *stage = add_transfer(chain, site, transfer_project, d, &(TransferInput){s, STAGE_READS}, 1);
    if (!stage) return false;

    stage->moved.start = first_byte;
    d->flow->length = input_length(stage, 0);
    return true;
}

bool chain_gather(PendingChain *chain, uint32_t site, ChainSlot *d, ChainSlot *s, ChainSlot *indices) {
    if (!chain_need(s)) return false;
    if (!indices->flow && indices->whole.length * record_bytes(d) <= CHAIN_SHORT_BYTES)
        return host_gather(replaced(d), &s->whole, &indices->whole, fault_of(chain));

    TransferInput inputs[] = {{indices, STAGE_READS}, {s, STAGE_READS_WHOLE}};
    QueuedStage *stage = add_transfer(chain, site, transfer_gather, d, inputs, 2);
    if (!stage) return false;

    chain->may_fail = true;
    d->flow->length = input_length(stage, 0);
    return true;
}

/* The stream moves into a flow that no stage can read, so a later scatter into it starts only when this one has ended.
 */
static QueuedStage *add_scatter(PendingChain *chain, uint32_t site, TransferStep *step, ChainSlot *d,
                                const TransferInput *inputs, size_t count) {
    QueuedStage *stage = add_transfer(chain, site, step, NULL, inputs, count);
    if (!stage) return NULL;

    QueuedFlow *flow = flow_in(chain, d);
    flow->kind = FLOW_SCATTERED;
    slot_hold(d, flow);
    stage->moved.target = &flow->whole;
    chain->may_fail = true;
    return stage;
}

/* Makes the target whole. If what makes the records is still to read it, the scatter would copy all of it, and a loop
 * that changes a row at a time would do so for every row. So a few records are made first. */
static bool ready_to_scatter(ChainSlot *d, ChainSlot *indices, ChainSlot *e) {
    if (!chain_need(d)) return false;

    bool are_few = known_length(e) == UNKNOWN_LENGTH || known_length(e) < d->whole.length / 2;
    if (!are_few || !d->whole.buffer || !host_is_shared(&d->whole)) return true;
    return chain_need(e) && (!indices || chain_need(indices));
}

bool chain_scatter(PendingChain *chain, uint32_t site, ChainSlot *d, ChainSlot *indices, ChainSlot *e,
                   const char *fields) {
    if (!ready_to_scatter(d, indices, e)) return false;
    if (!indices->flow && !e->flow)
        return fields ? host_scatter_add(&d->whole, &indices->whole, &e->whole, fields, fault_of(chain))
                      : host_scatter(&d->whole, &indices->whole, &e->whole, fault_of(chain));

    TransferInput inputs[] = {{indices, STAGE_READS}, {e, STAGE_READS}};
    QueuedStage *stage = add_scatter(chain, site, transfer_scatter, d, inputs, 2);
    if (stage) stage->moved.fields = fields;
    return stage;
}

bool chain_scatter_strided(PendingChain *chain, uint32_t site, ChainSlot *d, ChainSlot *e, int32_t start,
                           int32_t stride, int32_t run) {
    if (!host_check_stride(stride, run, fault_of(chain)) || !ready_to_scatter(d, NULL, e)) return false;
    if (!e->flow) return host_scatter_strided(&d->whole, &e->whole, start, stride, run, fault_of(chain));

    QueuedStage *stage = add_scatter(chain, site, transfer_scatter_strided, d, &(TransferInput){e, STAGE_READS}, 1);
    if (!stage) return false;

    stage->moved.start = (size_t)(long long)start;
    stage->moved.stride = (size_t)stride;
    stage->moved.run = (size_t)run;
    return true;
}
