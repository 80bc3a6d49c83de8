/* Interprets a function by walking its tree. Each value is a row, with a word for each lane. */
#include <stdlib.h>

#include "runtime/interp/frame.h"

static bool run_block(InterpFrame *frame, const Block *block);

static void fill_row(const InterpFrame *frame, Word *row, Word word) {
    for (uint32_t lane = 0; lane < frame->lanes; lane++) row[lane] = word;
}

static void copy_row(const InterpFrame *frame, Word *to, const Word *from) {
    memmove(to, from, frame->row_words * sizeof *to);
}

static uint32_t count_true(const InterpFrame *frame, const Word *row) {
    uint32_t count = 0;
    for (uint32_t lane = 0; lane < frame->lanes; lane++) count += row[lane] != 0;
    return count;
}

static void scan_row(const InterpFrame *frame, Word *result, const Word *row) {
    Word sum = 0;
    for (uint32_t lane = 0; lane < frame->lanes; lane++) {
        result[lane] = sum;
        sum += row[lane];
    }
}

/* Gives each phi, merge or exit of the list the value of its operand `k`. They may read each other, so all are read
 * before any is written. */
static void assign_all(const InterpFrame *frame, const Block *list, uint32_t k) {
    for (uint32_t i = 0; i < list->count; i++)
        copy_row(frame, frame->scratch + (size_t)i * frame->row_words,
                 frame_operand(frame, ir_at(frame->function, list->items[i]), k));
    for (uint32_t i = 0; i < list->count; i++)
        copy_row(frame, frame_row(frame, list->items[i]), frame->scratch + (size_t)i * frame->row_words);
}

static bool run_if(InterpFrame *frame, const Instr *branch) {
    bool holds = *frame_operand(frame, branch, 0) != 0;
    if (!run_block(frame, holds ? &branch->region->body : &branch->region->otherwise)) return false;
    assign_all(frame, &branch->region->results, holds ? 0 : 1);
    return true;
}

static bool run_loop(InterpFrame *frame, const Instr *loop) {
    const Region *region = loop->region;
    uint64_t rounds = loop->operands[LOOP_COUNT] ? *frame_operand(frame, loop, LOOP_COUNT) : UINT64_MAX;

    assign_all(frame, &region->phis, PHI_FIRST);
    for (bool again = true; again && rounds > 0; rounds--) {
        if (!run_block(frame, &region->body)) return false;
        again = !loop->operands[LOOP_AGAIN] || *frame_operand(frame, loop, LOOP_AGAIN);
        assign_all(frame, &region->phis, PHI_NEXT);
    }

    assign_all(frame, &region->results, 0);
    return true;
}

static bool access_array(const InterpFrame *frame, const Instr *instr, Word *result) {
    const Array *array = &frame->function->arrays.items[instr->index];
    const Word *addresses = frame_operand(frame, instr, 0);
    for (uint32_t lane = 0; lane < frame->lanes; lane++) {
        if (addresses[lane] >= array->words)
            return diag_error(frame->interpreter->diag, instr->place, "address %u is outside an array of %u words",
                              addresses[lane], array->words);

        Word *cell = &frame->arrays[instr->index][(size_t)addresses[lane] * frame->lanes + lane];
        if (instr->kind == INSTR_LOAD)
            result[lane] = *cell;
        else if (frame_operand(frame, instr, 2)[lane])
            *cell = frame_operand(frame, instr, 1)[lane];
    }
    return true;
}

static void clear_array(const InterpFrame *frame, uint32_t index) {
    memset(frame->arrays[index], 0, (size_t)frame->function->arrays.items[index].words * frame->lanes * sizeof(Word));
}

static bool is_on_wide_values(const InterpFrame *frame, const Instr *instr) {
    return instr->is_wide || (instr->operand_count && ir_at(frame->function, instr->operands[0])->is_wide);
}

static bool run_instr(InterpFrame *frame, Value value) {
    const Instr *instr = ir_at(frame->function, value);
    Word *result = frame_row(frame, value);
    const Word *a = frame_operand(frame, instr, 0);
    if (frame->row_words > frame->lanes && is_on_wide_values(frame, instr)) {
        interp_wide(frame, instr, result);
        return true;
    }

    switch (instr->kind) {
    case INSTR_ARITH:
    case INSTR_COMM:
        micro_eval_row(instr_micro_op(instr), frame->lanes, result, a, frame_operand(frame, instr, 1),
                       frame_operand(frame, instr, 2));
        break;
    case INSTR_ANY: fill_row(frame, result, count_true(frame, a) > 0); break;
    case INSTR_COUNT: fill_row(frame, result, count_true(frame, a)); break;
    case INSTR_REDUCE: fill_row(frame, result, op_reduce_row(instr->op, instr->type, frame->lanes, a)); break;
    case INSTR_SCAN: scan_row(frame, result, a); break;
    case INSTR_LOAD:
    case INSTR_STORE: return access_array(frame, instr, result);
    case INSTR_CLEAR: clear_array(frame, instr->index); break;
    case INSTR_LEFT: fill_row(frame, result, (Word)MIN(interp_left(frame, instr->index), (size_t)INT32_MAX)); break;
    case INSTR_READY: interp_ready(frame, instr, result); break;
    case INSTR_TAKE: interp_take(frame, instr, frame->fields[value]); break;
    case INSTR_PEEK:
    case INSTR_PEEK_AT: interp_peek(frame, instr, result); break;
    case INSTR_LENGTH: fill_row(frame, result, (Word)frame->streams[instr->index]->length); break;
    case INSTR_LOOKUP: interp_lookup(frame, instr, result); break;
    case INSTR_PUT: return interp_put(frame, instr);
    case INSTR_FIELD:
        memcpy(result, frame->fields[instr->operands[0]] + (size_t)instr->word * frame->lanes,
               frame->lanes * sizeof(Word));
        break;
    case INSTR_RESULT: frame->results[instr->index] = a[0]; break;
    case INSTR_PRINT: interp_print(frame, instr); break;
    case INSTR_IF: return run_if(frame, instr);
    case INSTR_LOOP: return run_loop(frame, instr);
    case INSTR_HOST: return frame->interpreter->host(frame, value);
    case INSTR_MICRO:
        return diag_error(frame->interpreter->diag, instr->place,
                          "IR that is lowered for a cluster cannot be interpreted");
    case INSTR_FETCH:
    case INSTR_POKE:
    case INSTR_CONST:
    case INSTR_ARGUMENT:
    case INSTR_CID:
    case INSTR_MERGE:
    case INSTR_PHI:
    case INSTR_EXIT: break; /* they stand in no block */
    }
    return true;
}

static bool run_block(InterpFrame *frame, const Block *block) {
    for (uint32_t i = 0; i < block->count; i++)
        if (!run_instr(frame, block->items[i])) return false;
    return true;
}

/* Sets the leaves, and makes room for what other instructions need beside their row. */
static void prepare_values(Arena *arena, InterpFrame *frame, const Word *arguments) {
    const Function *function = frame->function;
    size_t scratch = 0;
    frame->row_words = frame->lanes;
    for (Value value = 1; value < function->instrs.count; value++)
        if (ir_at(function, value)->is_wide) frame->row_words = 2 * frame->lanes;

    frame->rows = ARENA_ARRAY(arena, Word, (size_t)function->instrs.count * frame->row_words);
    frame->fields = ARENA_ARRAY(arena, Word *, function->instrs.count);

    for (Value value = 1; value < function->instrs.count; value++) {
        const Instr *instr = ir_at(function, value);
        Word *row = frame_row(frame, value);
        if (instr->kind == INSTR_CONST) fill_row(frame, row, instr->word);
        if (instr->kind == INSTR_ARGUMENT) fill_row(frame, row, arguments[instr->index]);
        for (uint32_t lane = 0; instr->kind == INSTR_CID && lane < frame->lanes; lane++) row[lane] = lane;

        size_t fields = ir_field_count(frame->interpreter->module, function, instr);
        if (fields) frame->fields[value] = ARENA_ARRAY(arena, Word, fields * frame->lanes);
        scratch = MAX(scratch, instr->operand_count);
        if (instr->region) scratch = MAX(scratch, MAX(instr->region->phis.count, instr->region->results.count));
    }
    frame->scratch = ARENA_ARRAY(arena, Word, scratch * frame->row_words);
}

static void prepare_records(Arena *arena, InterpFrame *frame) {
    uint32_t words = 0;
    uint32_t bytes = 0;
    for (uint32_t s = 0; s < frame->function->streams.count; s++) {
        words = MAX(words, frame->function->streams.items[s].words);
        bytes = MAX(bytes, frame->function->streams.items[s].type->bytes);
    }

    frame->record = ARENA_ARRAY(arena, Word, words);
    frame->record_bytes = ARENA_ARRAY(arena, uint8_t, bytes);
}

static void prepare_arrays(Arena *arena, InterpFrame *frame, const Word *arguments) {
    frame->arrays = ARENA_ARRAY(arena, Word *, frame->function->arrays.count);
    for (uint32_t i = 0; i < frame->function->arrays.count; i++) {
        const Array *array = &frame->function->arrays.items[i];
        frame->arrays[i] = ARENA_ARRAY(arena, Word, (size_t)array->words * frame->lanes);
        if (array->start == ARRAY_UNSET) continue;
        const Word *words = array->start == ARRAY_CONSTANTS ? array->constants : arguments + array->first_argument;
        for (size_t k = 0; k < array->words; k++) fill_row(frame, frame->arrays[i] + k * frame->lanes, words[k]);
    }
}

/* Streams whose words a call must give back, even if memory runs out. Those not yet made are null. */
typedef struct {
    HostStream *const *streams;
    uint32_t count;
    Cleanup dropping;
} OwnedStreams;

static void drop_streams(void *context) {
    const OwnedStreams *owned = context;
    for (uint32_t i = 0; i < owned->count; i++)
        if (owned->streams[i]) host_drop(owned->streams[i]);
}

static void own_streams(OwnedStreams *owned, HostStream *const *streams, uint32_t count) {
    *owned = (OwnedStreams){.streams = streams, .count = count};
    cleanup_push(&owned->dropping, drop_streams, owned);
}

static void release_streams(OwnedStreams *owned) {
    cleanup_pop(&owned->dropping);
    drop_streams(owned);
}

bool interp_call(const Interpreter *interpreter, const Function *function, const Word *arguments,
                 HostStream *const *streams, Word *results) {
    Arena arena = {0};
    uint32_t given = function->signature.stream_count;
    InterpFrame frame = {.interpreter = interpreter,
                         .function = function,
                         .lanes = function->lanes,
                         .streams = ARENA_ARRAY(&arena, HostStream *, function->streams.count),
                         .taken = ARENA_ARRAY(&arena, size_t, function->streams.count),
                         .results = results};

    for (uint32_t i = 0; i < function->streams.count; i++) {
        HostStream empty = {.record_bytes = function->streams.items[i].type->bytes};
        frame.streams[i] = i < given ? streams[i] : ARENA_COPY(&arena, HostStream, &empty, 1);
    }

    for (uint32_t i = 0; i < function->signature.result_count; i++) results[i] = 0;
    prepare_values(&arena, &frame, arguments);
    prepare_arrays(&arena, &frame, arguments);
    prepare_records(&arena, &frame);

    OwnedStreams owned;
    own_streams(&owned, frame.streams + given, function->streams.count - given);
    bool ok = run_block(&frame, &function->body);

    release_streams(&owned);
    arena_free(&arena);
    return ok;
}

bool interp_fault(const Interpreter *interpreter, Place place, const HostFault *fault) {
    char text[HOST_FAULT_TEXT_SIZE];
    host_fault_text(fault, text);
    interpreter->diag->lacked_memory |= fault->kind == FAULT_MEMORY;
    return diag_error(interpreter->diag, place, "%s", text);
}

/* Gives the outputs and results to the caller's bindings. */
static bool hand_over(const Interpreter *interpreter, const Signature *signature, HostStream *const *streams,
                      const Word *results, Binding *bindings) {
    for (uint32_t i = 0; i < signature->params.count; i++) {
        const Param *param = &signature->params.items[i];
        if (param->kind == PARAM_RESULT && !binding_of_result(param, results, &bindings[i]))
            return interp_fault(interpreter, signature->place, &(HostFault){FAULT_MEMORY, {1}});
        if (param->kind != PARAM_OUTPUT) continue;

        HostStream *stream = streams[param->index];
        HostFault fault;
        bindings[i].bytes = stream->length * stream->record_bytes;
        if (!host_release(stream, &bindings[i].data, &fault))
            return interp_fault(interpreter, signature->place, &fault);
    }
    return true;
}

bool interp_run_with(const Interpreter *interpreter, const Function *entry, Binding *bindings) {
    Arena arena = {0};
    const Signature *signature = &entry->signature;
    Word *arguments = ARENA_ARRAY(&arena, Word, signature->argument_words);
    Word *results = ARENA_ARRAY(&arena, Word, signature->result_count + signature->stream_count);
    HostStream **streams = ARENA_ARRAY(&arena, HostStream *, signature->stream_count);

    OwnedStreams owned;
    own_streams(&owned, streams, signature->stream_count);

    HostFault fault;
    bool ok = true;
    for (uint32_t i = 0; i < signature->params.count; i++) {
        const Param *param = &signature->params.items[i];
        HostStream stream = {.record_bytes = param->type->bytes};
        if (param->kind == PARAM_VALUE) record_unpack(param->type, bindings[i].data, arguments + param->index);
        if (param->kind == PARAM_VALUE || param->kind == PARAM_RESULT) continue;

        if (param->kind == PARAM_INPUT) {
            stream.bytes = bindings[i].data;
            stream.length = bindings[i].bytes / stream.record_bytes;
        }

        if (ok && (entry->is_program || param->is_table) && !host_check_length(stream.length, &fault))
            ok = interp_fault(interpreter, signature->place, &fault);
        streams[param->index] = ARENA_COPY(&arena, HostStream, &stream, 1);

        if (ok && ir_moves_padding(entry, param->index) &&
            !interp_clear_padding(streams[param->index], param->type, &fault))
            ok = interp_fault(interpreter, signature->place, &fault);
    }

    ok = ok && interpreter->entry(interpreter, entry, arguments, streams, results) &&
         hand_over(interpreter, signature, streams, results, bindings);

    release_streams(&owned);
    arena_free(&arena);
    return ok;
}

bool interp_run(const Module *module, const Function *entry, Binding *bindings, FILE *printed, Diagnostics *diag) {
    return interp_run_with(&(Interpreter){module, printed, diag, interp_call, interp_host}, entry, bindings);
}
