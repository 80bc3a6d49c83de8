/* A program's stream operations on the device. */
#include "runtime/gpu/streams.h"
#include "runtime/host/buffer.h"

/* After this many accesses to single records, and one more for each so many words that it has, a stream comes to the
 * host whole. The accesses have then cost about as much as that copy, so a loop cannot be made to copy it again and
 * again. */
enum { FEW_ACCESSES = 16, WORDS_FOR_AN_ACCESS = 1024 };

/* The host makes a `range` or a filled stream only if it is this short. The driver takes so much without waiting. */
enum { SHORT_BYTES = 64 << 10 };

enum { MOST_BLOCKS = 32 };

#define EACH_ITEM(loop)                                                                                                \
    "mov.u32 %a, %ctaid.x; mov.u32 %b, %ntid.x; mov.u32 %c, %tid.x;\n"                                                 \
    "mad.lo.u32 %c, %a, %b, %c; cvt.u64.u32 %i, %c;\n"                                                                 \
    "mov.u32 %a, %nctaid.x; mul.wide.u32 %step, %a, %b;\n" loop ": setp.ge.u64 %p, %i, %count; @%p ret;\n"

/* `check` sets the flag if an index is out of range. Given `winners`, it leaves there the last record that goes to each
 * place, so that of duplicates `move` stores only the one that a scatter in order would leave.
 *
 * `move` copies pieces of `piece` bytes between records that lie in order and records that are found by `indices`, or
 * else by `stride` and `run`. `width` and `pitch` count pieces, and `way` is a `MoveWay`. */
/* clang-format off */
static const char PTX[] =
    ".version 6.3\n.target sm_70\n.address_size 64\n"
    ".visible .entry check(.param .u64 check_count, .param .u64 check_indices, .param .u64 check_length,\n"
    "                      .param .u64 check_winners, .param .u64 check_flag) {\n"
    ".reg .pred %p; .reg .b32 %a, %b, %c; .reg .b64 %i, %step, %count, %indices, %length, %winners, %flag, %at;\n"
    "ld.param.u64 %count, [check_count]; ld.param.u64 %indices, [check_indices]; ld.param.u64 %flag, [check_flag];\n"
    "ld.param.u64 %length, [check_length]; ld.param.u64 %winners, [check_winners];\n"
    EACH_ITEM("CHECK")
    "mad.lo.u64 %at, %i, 4, %indices; ld.global.u32 %a, [%at]; cvt.u64.u32 %at, %a;\n"
    "setp.ge.u64 %p, %at, %length; @%p atom.global.max.u32 %a, [%flag], 1; @%p ret;\n"
    "mad.lo.u64 %at, %at, 4, %winners; cvt.u32.u64 %b, %i;\n"
    "setp.ne.u64 %p, %winners, 0; @%p atom.global.max.u32 %a, [%at], %b;\n"
    "add.u64 %i, %i, %step; bra CHECK;\n"
    "}\n"
    ".visible .entry move(.param .u64 move_count, .param .u64 move_way, .param .u64 move_plain, "
    ".param .u64 move_width,\n"
    "                     .param .u64 move_found, .param .u64 move_pitch, .param .u64 move_stride, "
    ".param .u64 move_run,\n"
    "                     .param .u64 move_indices, .param .u64 move_winners, .param .u64 move_piece) {\n"
    ".reg .pred %p; .reg .b32 %a, %b, %c; .reg .b64 %i, %step, %count, %way, %plain, %width, %found, %pitch, %stride;\n"
    ".reg .b64 %run, %indices, %winners, %record, %word, %place, %at, %piece, %from, %to, %long;\n"
    "ld.param.u64 %count, [move_count]; ld.param.u64 %way, [move_way]; ld.param.u64 %plain, [move_plain];\n"
    "ld.param.u64 %width, [move_width]; ld.param.u64 %found, [move_found]; ld.param.u64 %pitch, [move_pitch];\n"
    "ld.param.u64 %stride, [move_stride]; ld.param.u64 %run, [move_run]; ld.param.u64 %indices, [move_indices];\n"
    "ld.param.u64 %winners, [move_winners]; ld.param.u64 %piece, [move_piece];\n"
    EACH_ITEM("MOVE")
    "div.u64 %record, %i, %width; mul.lo.u64 %word, %record, %width; sub.u64 %word, %i, %word;\n"
    "setp.ne.u64 %p, %indices, 0; @%p bra INDEXED;\n"
    "div.u64 %at, %record, %run; sub.u64 %place, %stride, %run; mad.lo.u64 %place, %at, %place, %record; bra PLACED;\n"
    "INDEXED: mad.lo.u64 %at, %record, 4, %indices; ld.global.u32 %a, [%at]; cvt.u64.u32 %place, %a;\n"
    "setp.eq.u64 %p, %winners, 0; @%p bra PLACED;\n"
    "mad.lo.u64 %at, %place, 4, %winners; ld.global.u32 %a, [%at]; cvt.u32.u64 %b, %record;\n"
    "setp.ne.u32 %p, %a, %b; @%p bra NEXT;\n"
    "PLACED: mad.lo.u64 %place, %place, %pitch, %word; mad.lo.u64 %place, %place, %piece, %found;\n"
    "mad.lo.u64 %at, %i, %piece, %plain;\n"
    "setp.eq.u64 %p, %way, 2; @%p bra ADD;\n"
    "setp.eq.u64 %p, %way, 3; @%p cvt.u32.u64 %a, %record; @%p st.global.u32 [%at], %a; @%p bra NEXT;\n"
    "setp.eq.u64 %p, %way, 4; @%p mov.u32 %a, 0; @%p st.global.u8 [%place], %a; @%p bra NEXT;\n"
    "setp.eq.u64 %p, %way, 0; selp.b64 %from, %place, %at, %p; selp.b64 %to, %at, %place, %p;\n"
    "setp.eq.u64 %p, %piece, 4; @%p ld.global.u32 %a, [%from]; @%p st.global.u32 [%to], %a; @%p bra NEXT;\n"
    "setp.eq.u64 %p, %piece, 2; @%p ld.global.u16 %a, [%from]; @%p st.global.u16 [%to], %a; @%p bra NEXT;\n"
    "ld.global.u8 %a, [%from]; st.global.u8 [%to], %a; bra NEXT;\n"
    "ADD: setp.eq.u64 %p, %piece, 4; @%p ld.global.u32 %a, [%at]; @%p atom.global.add.u32 %b, [%place], %a;\n"
    "@!%p ld.global.u64 %long, [%at]; @!%p atom.global.add.u64 %long, [%place], %long;\n"
    "NEXT: add.u64 %i, %i, %step; bra MOVE;\n"
    "}\n";
/* clang-format on */

enum { ENTRY_CHECK, ENTRY_MOVE, ENTRY_COUNT };

static const char *const ENTRIES[] = {[ENTRY_CHECK] = "check", [ENTRY_MOVE] = "move"};
static const GpuCode CODE = {GPU_CODE_OF_MOVES, PTX, ENTRY_COUNT, ENTRIES};

/* The last two give each record in order its number, and zero the bytes that are found. */
typedef enum { WAY_GATHER, WAY_SCATTER, WAY_ADD, WAY_NUMBER, WAY_ZERO } MoveWay;

/* The parameters of `move`, in their order. */
typedef union {
    struct {
        uint64_t count, way, plain, width, found, pitch, stride, run, indices, winners, piece;
    };
    uint64_t all[11];
} MoveParameters;

/* One instruction: its slots as ir/ir.h names them, and its first operands. */
typedef struct {
    GpuStreams *streams;
    GpuDevice *device;
    GpuSlot *d, *s, *t;
    int64_t a, b, c;
    const char *fields;
} DeviceOperation;

static MoveOutcome outcome(bool ok) { return ok ? MOVE_DONE : MOVE_FAILED; }

/* The first parameter counts the items. */
static bool launch(GpuStreams *streams, uint32_t entry, const uint64_t *parameters, uint32_t count) {
    GpuDevice *device = streams->launcher.device;
    uint64_t blocks = MIN((parameters[0] + GPU_BLOCK - 1) / GPU_BLOCK, (uint64_t)device->multiprocessors * MOST_BLOCKS);
    if (!blocks) return true;

    const GpuLoaded *loaded = launcher_load(&streams->launcher, &CODE);
    return loaded &&
           device->launch(device, (GpuLaunch){loaded->entries[entry], (uint32_t)blocks, GPU_BLOCK, parameters, count});
}

static bool run_move(GpuStreams *streams, MoveParameters move) {
    return launch(streams, ENTRY_MOVE, move.all, COUNT_OF(move.all));
}

static MoveOutcome check_indices(const DeviceOperation *op, DeviceStream indices, size_t length, GpuAddress winners) {
    GpuLauncher *launcher = &op->streams->launcher;
    GpuDevice *device = op->device;
    Word flag = 0;
    if (!indices.length) return MOVE_DONE;
    if (!launcher_reserve_frame(launcher, sizeof flag) || !device->zero(device, launcher->frame, sizeof flag))
        return MOVE_FAILED;

    uint64_t parameters[] = {indices.length, indices.address, length, winners, launcher->frame};
    if (!launch(op->streams, ENTRY_CHECK, parameters, COUNT_OF(parameters)) ||
        !device->download(device, &flag, launcher->frame, sizeof flag))
        return MOVE_FAILED;
    return flag ? MOVE_DECLINED : MOVE_DONE;
}

static bool clear_between(GpuStreams *streams, GpuSlot *slot, size_t first, size_t end) {
    if (first == end || !slot_length(slot)) return true;
    return slot_own(streams, slot) && run_move(streams, (MoveParameters){.count = slot_length(slot) * (end - first),
                                                                         .way = WAY_ZERO,
                                                                         .width = end - first,
                                                                         .found = slot->device.address + first,
                                                                         .pitch = slot_bytes(slot, 1),
                                                                         .stride = 1,
                                                                         .run = 1,
                                                                         .piece = 1});
}

bool slot_clear_padding(GpuStreams *streams, GpuSlot *slot, const char *fields) {
    HostFieldRun run = {0};
    while (host_next_run(&fields, &run))
        if (run.letter == 'x' && !clear_between(streams, slot, run.first, run.end)) return false;
    return clear_between(streams, slot, run.end, slot_bytes(slot, 1));
}

static MoveOutcome range(const DeviceOperation *op) {
    DeviceStream made;
    if (!device_stream_new(op->streams, op->d, (size_t)op->a, &made)) return MOVE_FAILED;
    slot_assign(op->streams, op->d, made);
    return outcome(run_move(op->streams, (MoveParameters){.count = made.length,
                                                          .way = WAY_NUMBER,
                                                          .plain = made.address,
                                                          .width = 1,
                                                          .run = 1,
                                                          .piece = sizeof(Word)}));
}

/* The record goes to the first place, and with a stride of 0 every other place is gathered from there. */
static MoveOutcome fill(const DeviceOperation *op, const void *record) {
    size_t bytes = slot_bytes(op->d, 1);
    DeviceStream made;
    if (!device_stream_new(op->streams, op->d, (size_t)op->a, &made)) return MOVE_FAILED;
    slot_assign(op->streams, op->d, made);

    MoveParameters move = {.plain = made.address + bytes, .found = made.address, .run = 1, .piece = gpu_grain(bytes)};
    move.width = bytes / move.piece;
    move.count = (made.length - 1) * move.width;
    return outcome(op->device->upload(op->device, made.address, record, bytes) && run_move(op->streams, move));
}

/* d = `length` records of s, found as `move` says. Its `found` counts from the start of s. */
static MoveOutcome collect(const DeviceOperation *op, size_t length, MoveParameters move) {
    DeviceStream made;
    if (!slot_to_device(op->streams, op->s) || !device_stream_new(op->streams, op->d, length, &made))
        return MOVE_FAILED;

    move.piece = gpu_grain(slot_bytes(op->d, 1) | slot_bytes(op->s, 1) | move.found);
    move.width = slot_bytes(op->d, 1) / move.piece;
    move.pitch = slot_bytes(op->s, 1) / move.piece;
    move.count = length * move.width;
    move.plain = made.address;
    move.found += op->s->device.address;

    bool ok = run_move(op->streams, move);
    slot_assign(op->streams, op->d, made);
    return outcome(ok);
}

static bool is_stride(int64_t stride, int64_t run) { return run >= 1 && run <= stride; }

static MoveOutcome strided(const DeviceOperation *op) {
    int64_t length = (int64_t)slot_length(op->s);
    if (!is_stride(op->a, op->b)) return MOVE_DECLINED;
    return collect(op, (size_t)(length / op->a * op->b + MIN(length % op->a, op->b)),
                   (MoveParameters){.stride = (uint64_t)op->a, .run = (uint64_t)op->b});
}

static MoveOutcome gather(const DeviceOperation *op, bool only_checks) {
    if (!slot_to_device(op->streams, op->t)) return MOVE_FAILED;
    MoveOutcome checked = check_indices(op, op->t->device, slot_length(op->s), 0);
    return checked != MOVE_DONE || only_checks
               ? checked
               : collect(op, slot_length(op->t), (MoveParameters){.indices = op->t->device.address});
}

uint32_t gpu_addend_bytes(const char *fields) {
    HostFieldRun run = {0};
    char first = *fields;
    while (host_next_run(&fields, &run))
        if (run.letter != first) return 0;
    return first == 'i' ? sizeof(uint32_t) : first == 'q' ? sizeof(uint64_t) : 0;
}

/* Puts `records` into d. The caller holds references to its operands, so if d is one of them, d gets a copy to
 * change. */
static bool spread(const DeviceOperation *op, DeviceStream records, size_t start, MoveParameters move) {
    if (!slot_own(op->streams, op->d)) return false;

    move.piece = move.way == WAY_ADD ? gpu_addend_bytes(op->fields) : gpu_grain(slot_bytes(op->d, 1));
    move.width = move.pitch = slot_bytes(op->d, 1) / move.piece;
    move.count = records.length * move.width;
    move.plain = records.address;
    move.found = op->d->device.address + slot_bytes(op->d, start);
    return run_move(op->streams, move);
}

static MoveOutcome scatter(const DeviceOperation *op, MoveWay way) {
    GpuStreams *streams = op->streams;
    size_t length = slot_length(op->d);
    if (slot_length(op->s) != slot_length(op->t) || !length) return MOVE_DECLINED;
    if (!slot_to_device(streams, op->s) || !slot_to_device(streams, op->t)) return MOVE_FAILED;

    DeviceStream indices = device_stream_share(op->s->device);
    DeviceStream records = device_stream_share(op->t->device);
    DeviceStream winners = {0};

    MoveOutcome result =
        outcome(way == WAY_ADD || (device_stream_new(streams, op->s, length, &winners) &&
                                   op->device->zero(op->device, winners.address, length * sizeof(Word))));
    if (result == MOVE_DONE) result = check_indices(op, indices, length, winners.address);
    if (result == MOVE_DONE)
        result = outcome(spread(op, records, 0,
                                (MoveParameters){.way = way, .indices = indices.address, .winners = winners.address}));

    device_stream_drop(streams, &winners);
    device_stream_drop(streams, &records);
    device_stream_drop(streams, &indices);
    return result;
}

/* Sums of 64 bits need more alignment than a stream is sure to have. */
static MoveOutcome scatter_add(const DeviceOperation *op) {
    uint32_t bytes = gpu_addend_bytes(op->fields);
    if (!bytes) return MOVE_DECLINED;
    if (!slot_align(op->streams, op->d, bytes) || !slot_align(op->streams, op->t, bytes)) return MOVE_FAILED;
    return scatter(op, WAY_ADD);
}

static MoveOutcome scatter_strided(const DeviceOperation *op) {
    int64_t last = (int64_t)slot_length(op->s) - 1;
    if (!is_stride(op->b, op->c)) return MOVE_DECLINED;
    if (last < 0) return MOVE_DONE;
    if (op->a < 0 || op->a + last / op->c * op->b + last % op->c >= (int64_t)slot_length(op->d)) return MOVE_DECLINED;
    if (!slot_to_device(op->streams, op->s)) return MOVE_FAILED;

    DeviceStream records = device_stream_share(op->s->device);
    bool ok = spread(op, records, (size_t)op->a,
                     (MoveParameters){.way = WAY_SCATTER, .stride = (uint64_t)op->b, .run = (uint64_t)op->c});
    device_stream_drop(op->streams, &records);
    return outcome(ok);
}

/* d = some of the bytes of s, on each side that has them aligned for d. */
static MoveOutcome view(const DeviceOperation *op, size_t first, size_t length) {
    DeviceStream part = device_stream_share(op->s->device);
    part.address += slot_bytes(op->s, first);
    part.length = length;

    HostStream host = {.record_bytes = op->d->host->record_bytes};
    bool on_host = !op->s->only_on_device && (uintptr_t)op->s->host->bytes % gpu_grain(host.record_bytes) == 0;
    if (on_host && length) {
        host_copy(&host, op->s->host);
        host = (HostStream){host.bytes + first * host.record_bytes, length, op->d->host->record_bytes, host.buffer};
    }

    slot_assign(op->streams, op->d, part);
    *op->d->host = host;
    op->d->only_on_device = !on_host;
    return MOVE_DONE;
}

static MoveOutcome slice(const DeviceOperation *op) {
    if (op->a < 0 || op->a > op->b || (size_t)op->b > slot_length(op->s)) return MOVE_DECLINED;

    size_t length = (size_t)(op->b - op->a);
    DeviceBuffer *buffer = op->s->device.buffer;
    bool copies = buffer->credit && op->d != op->s && length <= slot_length(op->s) / 2;
    view(op, (size_t)op->a, length);
    if (!copies) return MOVE_DONE;

    buffer->credit -= MIN(buffer->credit, slot_bytes(op->d, length));
    return outcome(slot_own(op->streams, op->d));
}

static MoveOutcome recast(const DeviceOperation *op) {
    size_t bytes = slot_bytes(op->s, slot_length(op->s));
    size_t width = slot_bytes(op->d, 1);
    if (bytes % width || bytes / width > INT32_MAX) return MOVE_DECLINED;

    /* A slice of bytes may start anywhere, and the new records must be aligned. */
    view(op, 0, bytes / width);
    return outcome(slot_align(op->streams, op->d, gpu_grain(width)) &&
                   slot_clear_padding(op->streams, op->d, op->fields));
}

static MoveOutcome append(const DeviceOperation *op) {
    size_t length = slot_length(op->d);
    size_t more = slot_length(op->s);
    if (!more) return MOVE_DONE;
    if (length + more > INT32_MAX) return MOVE_DECLINED;
    if (!slot_to_device(op->streams, op->s)) return MOVE_FAILED;

    if (!length) return view(op, 0, more);
    if (!slot_reserve(op->streams, op->d, more)) return MOVE_FAILED;
    slot_grow(op->d, more);
    return outcome(op->device->copy(op->device, op->d->device.address + slot_bytes(op->d, length),
                                    op->s->device.address, slot_bytes(op->d, more)));
}

static bool may_access_record(GpuSlot *slot, int64_t index, size_t limit) {
    size_t most = FEW_ACCESSES + slot_bytes(slot, slot_length(slot)) / sizeof(Word) / WORDS_FOR_AN_ACCESS;
    return index >= 0 && (size_t)index < limit && slot->record_accesses++ < most;
}

static MoveOutcome get(const DeviceOperation *op, void *record) {
    GpuSlot *d = op->d;
    if (!may_access_record(d, op->a, d->device.length)) return MOVE_DECLINED;
    return outcome(
        op->device->download(op->device, record, d->device.address + slot_bytes(d, op->a), slot_bytes(d, 1)));
}

/* `more` is 1 for a record after the last. */
static MoveOutcome set(const DeviceOperation *op, int64_t index, size_t more, const void *record) {
    GpuSlot *d = op->d;
    if (!may_access_record(d, index, MIN(d->device.length + more, (size_t)INT32_MAX))) return MOVE_DECLINED;
    if (!(more ? slot_reserve(op->streams, d, more) : slot_own(op->streams, d))) return MOVE_FAILED;
    if (more) slot_grow(d, more);

    return outcome(op->device->upload(op->device, d->device.address + slot_bytes(d, index), record, slot_bytes(d, 1)));
}

/* Whether the host lacks something that the operation reads, or the device has what it would only share. */
static bool belongs_on_device(const GpuStreams *streams, const GpuOperation *operation, int64_t first_number) {
    const GpuSlot *slots = streams->slots;
    HostOp kind = (HostOp)operation->kind;
    if (kind == HOST_GATHER && operation->detail == GATHER_ONLY_CHECKS) return true;
    if (kind == HOST_COPY || kind == HOST_SLICE || kind == HOST_RECAST) return slots[operation->slots[1]].device.buffer;
    if (kind == HOST_FILL || kind == HOST_RANGE)
        return first_number > 0 && slot_bytes(&slots[operation->slots[0]], (size_t)first_number) > SHORT_BYTES;

    for (uint64_t k = operation->first_read; k < operation->slot_count; k++) {
        const GpuSlot *slot = &slots[operation->slots[k]];
        bool is_long = slot_bytes(slot, slot_length(slot)) > SHORT_BYTES;
        if (slot->only_on_device || (streams->prefers_device && operation->slot_count > 1 && is_long)) return true;
    }
    return false;
}

MoveOutcome streams_move(GpuStreams *streams, const GpuOperation *operation, const int32_t numbers[3], void *record) {
    if (!belongs_on_device(streams, operation, numbers[0])) return MOVE_DECLINED;

    const DeviceOperation op = {streams,
                                streams->launcher.device,
                                &streams->slots[operation->slots[0]],
                                &streams->slots[operation->slots[1]],
                                &streams->slots[operation->slots[2]],
                                numbers[0],
                                numbers[1],
                                numbers[2],
                                operation->fields};

    switch ((HostOp)operation->kind) {
    case HOST_COPY: return view(&op, 0, slot_length(op.s));
    case HOST_SLICE: return slice(&op);
    case HOST_RECAST: return recast(&op);
    case HOST_APPEND: return append(&op);
    case HOST_FILL: return fill(&op, record);
    case HOST_RANGE: return range(&op);
    case HOST_STRIDED: return strided(&op);
    case HOST_PROJECT:
        return collect(&op, slot_length(op.s), (MoveParameters){.found = operation->detail, .stride = 1, .run = 1});
    case HOST_GATHER: return gather(&op, operation->detail == GATHER_ONLY_CHECKS);
    case HOST_SCATTER: return scatter(&op, WAY_SCATTER);
    case HOST_SCATTER_ADD: return scatter_add(&op);
    case HOST_SCATTER_STRIDED: return scatter_strided(&op);
    case HOST_GET: return get(&op, record);
    case HOST_SET: return set(&op, op.a, 0, record);
    case HOST_PUSH: return set(&op, (int64_t)slot_length(op.d), 1, record);
    case HOST_DROP:
    case HOST_LENGTH:
    case HOST_CALL:
    case HOST_ASSERT: break;
    }
    return MOVE_DECLINED;
}
