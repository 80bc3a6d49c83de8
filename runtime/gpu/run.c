/* The interpreter runs a program's scalar code, and hands each stream operation and call to this file. Those go on to
 * operations.c, but for the calls of kernels that run on the CPU. */
#include <stdlib.h>

#include "runtime/gpu/gpu.h"
#include "runtime/gpu/streams.h"
#include "runtime/interp/frame.h"

typedef struct {
    Interpreter interpreter; /* first, so that its hooks can get from it to the whole */
    const GpuRun *run;
    uint32_t entry;
    GpuStreams streams;
    const uint32_t *entry_slots; /* 0, 1, 2 and so on */
    bool gave_up;
} GpuRunner;

typedef struct {
    GpuRunner *runner;
    Arena arena;
    uint32_t callee;
    const Signature *signature;
    const uint32_t *slots; /* by stream of the callee */
    const Word *arguments;
    Word *results;
    Place place;
} RunnerCall;

static bool on_device(GpuRunner *runner, bool ok) {
    runner->gave_up |= !ok;
    return ok;
}

/* The same for what may also fail by the program's own fault. */
static bool checked(GpuRunner *runner, bool ok, Place place) {
    if (ok || !runner->streams.broke_rule) return on_device(runner, ok);
    return interp_fault(&runner->interpreter, place, &runner->streams.fault);
}

static GpuSlot *slot_of(const RunnerCall *call, uint32_t stream) {
    return &call->runner->streams.slots[call->slots[stream]];
}

static bool append_on_device(GpuStreams *streams, GpuSlot *slot, Binding binding) {
    size_t records = binding.bytes / slot->host->record_bytes;
    if (!slot_reserve(streams, slot, records)) return false;

    GpuAddress end = slot->device.address + slot_bytes(slot, slot->device.length);
    slot_grow(slot, records);
    return streams->launcher.device->upload(streams->launcher.device, end, binding.data, slot_bytes(slot, records));
}

/* The new records go to where the old ones are, since those may be many more. */
static bool append_binding(RunnerCall *call, GpuSlot *slot, Binding binding) {
    if (!binding.bytes) return true;
    if (slot->only_on_device) return on_device(call->runner, append_on_device(&call->runner->streams, slot, binding));

    HostStream *stream = slot->host;
    HostFault fault;
    slot_leave_device(&call->runner->streams, slot);
    if (!host_reserve(stream, binding.bytes / stream->record_bytes, &fault))
        return interp_fault(&call->runner->interpreter, call->place, &fault);
    memcpy(stream->bytes + stream->length * stream->record_bytes, binding.data, binding.bytes);
    host_grow(stream, binding.bytes / stream->record_bytes);
    return true;
}

static bool call_on_cpu(RunnerCall *call) {
    GpuRunner *runner = call->runner;
    const Signature *signature = call->signature;
    for (uint32_t s = 0; s < signature->stream_count; s++)
        if (!signature_writes(signature, s) && !on_device(runner, slot_to_host(&runner->streams, slot_of(call, s))))
            return false;

    Binding *bindings = ARENA_ARRAY(&call->arena, Binding, signature->params.count);
    for (uint32_t i = 0; i < signature->params.count; i++) {
        const Param *param = &signature->params.items[i];
        if (param->kind == PARAM_VALUE) {
            bindings[i] = (Binding){param->type->bytes, ARENA_ARRAY(&call->arena, uint8_t, param->type->bytes)};
            record_pack(param->type, call->arguments + param->index, bindings[i].data);
        }
        if (param->kind != PARAM_INPUT) continue;
        const HostStream *input = slot_of(call, param->index)->host;
        bindings[i] = (Binding){input->length * input->record_bytes, input->bytes};
    }

    bool ok = runner->run->run_on_cpu(runner->run->context, call->callee, bindings, runner->interpreter.diag);

    for (uint32_t i = 0; i < signature->params.count; i++) {
        const Param *param = &signature->params.items[i];
        if (ok && param->kind == PARAM_RESULT)
            record_unpack(param->type, bindings[i].data, call->results + param->index);
        if (ok && param->kind == PARAM_OUTPUT) ok = append_binding(call, slot_of(call, param->index), bindings[i]);
        if (param->kind == PARAM_RESULT || param->kind == PARAM_OUTPUT) free(bindings[i].data);
    }
    return ok;
}

/* `instr` is null where the kernel is the entry itself. */
static bool call_kernel(GpuRunner *runner, const Instr *instr, const Word *arguments, Word *results) {
    uint32_t callee = instr ? instr->index : runner->entry;
    const Signature *signature = &runner->run->module->functions.items[callee]->signature;
    const uint32_t *slots = instr ? instr->slots : runner->entry_slots;
    Place place = instr ? instr->place : signature->place;
    RunnerCall call = {runner, {0}, callee, signature, slots, arguments, results, place};

    const GpuKernel *kernel = runner->run->kernels[callee];
    bool ok =
        kernel ? on_device(runner, gpu_call(&runner->streams, kernel, slots, arguments, results)) : call_on_cpu(&call);
    arena_free(&call.arena);
    return ok && (!instr || checked(runner, gpu_check_lengths(&runner->streams, slots, instr->slot_count), place));
}

static bool operate_on_streams(GpuRunner *runner, InterpFrame *frame, Value value, const Word *words) {
    const Instr *instr = ir_at(frame->function, value);
    const Type *type = frame->function->streams.items[instr->slots[0]].type;
    uint32_t first_word = gpu_record_operand(instr);
    if (first_word < instr->operand_count) record_pack(type, words + first_word, frame->record_bytes);

    int32_t numbers[3] = {0};
    for (uint32_t k = 0; k < first_word; k++) numbers[k] = (int32_t)words[k];

    Arena arena = {0};
    GpuOperation operation = gpu_describe_operation(&arena, frame->function, instr);
    bool ok = gpu_operate(&runner->streams, &operation, numbers, frame->record_bytes);
    arena_free(&arena);

    if (ok && instr->host == HOST_GET) record_unpack(type, frame->record_bytes, frame->fields[value]);
    return checked(runner, ok, instr->place);
}

static bool operate(InterpFrame *frame, Value value) {
    GpuRunner *runner = (GpuRunner *)frame->interpreter;
    GpuSlot *slots = runner->streams.slots;
    const Instr *instr = ir_at(frame->function, value);
    if (instr->host == HOST_ASSERT) return interp_host(frame, value);

    for (uint32_t k = 0; k < instr->slot_count; k++) slots[instr->slots[k]].host = frame->streams[instr->slots[k]];
    if (instr->host == HOST_LENGTH) {
        *frame_row(frame, value) = (Word)slot_length(&slots[instr->slots[0]]);
        return true;
    }

    Word *words = frame->scratch;
    for (uint32_t k = 0; k < instr->operand_count; k++) words[k] = *frame_operand(frame, instr, k);
    return instr->host == HOST_CALL ? call_kernel(runner, instr, words, frame->fields[value])
                                    : operate_on_streams(runner, frame, value, words);
}

static bool run_entry(const Interpreter *interpreter, const Function *entry, const Word *arguments,
                      HostStream *const *streams, Word *results) {
    GpuRunner *runner = (GpuRunner *)interpreter;
    GpuSlot *slots = runner->streams.slots;
    for (uint32_t s = 0; s < entry->signature.stream_count; s++) slots[s].host = streams[s];

    bool ok = entry->is_program ? interp_call(interpreter, entry, arguments, streams, results)
                                : call_kernel(runner, NULL, arguments, results);

    for (uint32_t s = 0; ok && s < entry->signature.stream_count; s++)
        if (signature_writes(&entry->signature, s)) ok = on_device(runner, slot_to_host(&runner->streams, &slots[s]));
    return ok;
}

static void leave_device(void *streams) { streams_close(streams); }

GpuOutcome gpu_run(const GpuRun *run, uint32_t entry, Binding *bindings, Diagnostics *diag) {
    Arena arena = {0};
    const Function *function = run->module->functions.items[entry];
    uint32_t *entry_slots = ARENA_ARRAY(&arena, uint32_t, function->signature.stream_count);
    for (uint32_t s = 0; s < function->signature.stream_count; s++) entry_slots[s] = s;

    GpuRunner runner = {.interpreter = {.module = run->module, .diag = diag, .entry = run_entry, .host = operate},
                        .run = run,
                        .entry = entry,
                        .streams = {.launcher = {.device = run->device, .loaded = run->loaded},
                                    .slots = ARENA_ARRAY(&arena, GpuSlot, function->streams.count)},
                        .entry_slots = entry_slots};

    Cleanup leaving;
    cleanup_push(&leaving, leave_device, &runner.streams);
    bool ok = interp_run_with(&runner.interpreter, function, bindings);
    cleanup_pop(&leaving);

    streams_close(&runner.streams);
    arena_free(&arena);
    return ok ? GPU_DONE : runner.gave_up ? GPU_GAVE_UP : GPU_FAULT;
}
