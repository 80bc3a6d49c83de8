/* The operations that a program puts off, as calls of runtime/native/chain.h. */
#include <assert.h>

#include "backend/llvm/cpu/program.h"

_Static_assert((int)CHAIN_FUEL == STEP_FUEL && (int)CHAIN_POINT == STEP_POINT &&
                   (int)CHAIN_FINISHED == POINT_FINISHED && POINT_START == 0,
               "the runtime calls steps as the pass `resume` makes them");

/* A kernel that writes more rows than this in a round may make a long stream of a short one. */
enum { MOST_ROWS_OF_SHORT = 64 };

Ref program_chain(ProgramCode *program, uint32_t chain) {
    return ll_member(program->frame.e, program->chains, chain * sizeof(PendingChain));
}

/* Kernels */

static Ref stage_opening(ProgramCode *program, const KernelSummary *summary) {
    Emitter *e = program->frame.e;
    LLVMBasicBlockRef here = ll_here(e);
    const Signature *outer = e->borrower;
    e->borrower = NULL;
    Ref opening = windows_emit_opening(e, summary->kernel, summary->optimized);
    e->borrower = outer;
    ll_move_to(e, here);
    return opening ? opening : LLVMConstNull(ll_pointer(e));
}

static StageAccess access_to(const KernelSummary *summary, uint32_t stream) {
    const Signature *signature = &summary->kernel->signature;
    if (signature_writes(signature, stream)) return STAGE_WRITES;

    bool needs_whole = signature_is_table(signature, stream) || !window_is_bounded(&summary->streams[stream].window);
    return needs_whole ? STAGE_READS_WHOLE : STAGE_READS;
}

/* The `StageStream`s. */
static Ref describe_streams(Emitter *e, const KernelSummary *summary, const Resumable *resumable) {
    uint32_t count = summary->kernel->streams.count;
    Ref *rows = ARENA_ARRAY(&e->arena, Ref, count);

    for (uint32_t s = 0; s < count; s++) {
        uint64_t bytes = summary->kernel->streams.items[s].type->bytes;
        const LengthBound *length = &summary->streams[s].length;
        LengthTerm term = length->exact ? length->terms.items[0] : (LengthTerm){0};
        rows[s] = LLVMConstStructInContext(e->context,
                                           REFS(ll_size(e, access_to(summary, s)),
                                                ll_size(e, bytes * resumable->appetites[s].per_round),
                                                ll_size(e, bytes * resumable->appetites[s].besides),
                                                ll_size(e, term.input), ll_size(e, term.rows_out)),
                                           false);
    }
    return ll_global(e, "", LLVMConstArray2(LLVMTypeOf(rows[0]), rows, count));
}

static bool stays_short(const KernelSummary *summary) {
    for (uint32_t s = 0; s < summary->kernel->streams.count; s++) {
        const LengthBound *length = &summary->streams[s].length;
        uint64_t rows = length->extra_rows;
        for (uint32_t i = 0; i < length->terms.count; i++) rows += length->terms.items[i].rows_out;
        if (!length->bounded || rows > MOST_ROWS_OF_SHORT) return false;
    }
    return true;
}

static StageCode describe_kernel(ProgramCode *program, uint32_t kernel) {
    if (program->stages[kernel].shape) return program->stages[kernel];

    Emitter *e = program->frame.e;
    const KernelSummary *summary = catalog_summary(program->unit->catalog, kernel);
    const Resumable *resumable = catalog_resumable(program->unit->catalog, kernel);
    const Signature *own = &summary->kernel->signature;
    KernelCode step = unit_step(program->unit, resumable->step);

    Ref shape = LLVMConstStructInContext(e->context,
                                         REFS(step.code, stage_opening(program, summary),
                                              describe_streams(e, summary, resumable), ll_size(e, own->stream_count),
                                              ll_size(e, own->argument_words), ll_size(e, own->result_count),
                                              ll_size(e, step.state_words), ll_size(e, step.has_threads)),
                                         false);
    Ref state = stays_short(summary) ? frame_scratch(&program->frame, step.state_words) : NULL;
    return program->stages[kernel] = (StageCode){ll_global(e, "", shape), state, step.state_words};
}

/* Operations */

static Ref new_answer(ProgramCode *program, Value value, uint32_t words) {
    return program->answers[value] = frame_scratch(&program->frame, sizeof(ChainAnswer) / sizeof(Word) + words);
}

/* Calls the function with the instruction's chain and site, and then with the operands. */
static void add_stage(ProgramCode *program, Value value, const char *name, Ref *operands, uint32_t count) {
    Emitter *e = program->frame.e;
    Ref *all = ARENA_ARRAY(&e->arena, Ref, count + 2);
    all[0] = program_chain(program, program->plan.chain_of[value]);
    all[1] = ll_word(e, value);
    for (uint32_t i = 0; i < count; i++) all[i + 2] = operands[i];
    program_call_checked(program, value, name, all, count + 2);
}

/* An `i1`: no slot of the call holds a flow, and the inputs that decide how long its loops run are short. */
static Ref is_short_call(ProgramCode *program, const Instr *call) {
    Emitter *e = program->frame.e;
    const KernelSummary *summary = catalog_summary(program->unit->catalog, call->index);
    const Appetite *appetites = catalog_resumable(program->unit->catalog, call->index)->appetites;
    Ref is_short = LLVMConstAllOnes(ll_int(e, 1));

    for (uint32_t k = 0; k < call->slot_count; k++) {
        Ref slot = program_slot(program, call->slots[k]);
        Ref flow = ll_load(e, ll_pointer(e), ll_member(e, slot, offsetof(ChainSlot, flow)));
        is_short = ll_binary(e, LLVMAnd, is_short, LLVMBuildIsNull(e->builder, flow, ""));
        if (access_to(summary, k) == STAGE_WRITES || !appetites[k].per_round) continue;
        if (!summary->not_regular.reason && k != summary->driver) continue;

        Ref most = ll_size(e, CHAIN_SHORT_BYTES / summary->kernel->streams.items[k].type->bytes);
        Ref fits = ll_compare(e, LLVMIntULE, program_length(program, call->slots[k]), most);
        is_short = ll_binary(e, LLVMAnd, is_short, fits);
    }
    return is_short;
}

/* Runs the call now if it is short, and then goes on at `after`. Otherwise it goes on where it leaves the builder. */
static void run_if_short(ProgramCode *program, Value value, StageCode stage, Ref arguments, LLVMBasicBlockRef after) {
    Emitter *e = program->frame.e;
    const Instr *call = ir_at(program->plan.program, value);
    LLVMBasicBlockRef at_once = ll_block(e, "at_once");
    LLVMBasicBlockRef put_off = ll_block(e, "put_off");
    LLVMBuildCondBr(e->builder, is_short_call(program, call), at_once, put_off);

    ll_move_to(e, at_once);
    Ref *ports = ARENA_ARRAY(&e->arena, Ref, call->slot_count);
    Ref list = program_open_ports(program, value, ports);
    ll_zero(e, stage.state, stage.state_words);
    ll_call(e, "chain_run_at_once", ll_void(e),
            REFS(program->frame.run, stage.shape, arguments, list, stage.state, program->answers[value]));
    program_close_ports(program, value, ports);
    LLVMBuildBr(e->builder, after);

    ll_move_to(e, put_off);
}

static void defer_call(ProgramCode *program, Value value, const Instr *call) {
    Emitter *e = program->frame.e;
    StageCode stage = describe_kernel(program, call->index);
    Ref arguments = frame_scratch(&program->frame, call->operand_count + CHAIN_ADDED_ARGUMENTS);
    program_store_words(program, arguments, call->operands, call->operand_count);

    uint32_t results = catalog_kernel(program->unit->catalog, call->index)->signature.result_count;
    Ref answer = new_answer(program, value, results);
    LLVMBasicBlockRef after = ll_block(e, "called");
    if (stage.state) run_if_short(program, value, stage, arguments, after);

    Ref slots = frame_scratch(&program->frame, call->slot_count * sizeof(ChainSlot *) / sizeof(Word));
    for (uint32_t k = 0; k < call->slot_count; k++)
        ll_store(e, program_slot(program, call->slots[k]), ll_member(e, slots, k * sizeof(ChainSlot *)));
    add_stage(program, value, "chain_call", REFS(stage.shape, slots, arguments, answer));
    LLVMBuildBr(e->builder, after);
    ll_move_to(e, after);
}

void program_defer(ProgramCode *program, Value value) {
    Lowering *l = &program->frame.lowering;
    Emitter *e = l->e;
    const Instr *instr = ir_at(l->function, value);
    if (instr->host == HOST_CALL) {
        defer_call(program, value, instr);
        return;
    }

    Ref none = LLVMConstNull(ll_pointer(e));
    Ref slots[] = {none, none, none};
    Ref words[] = {NULL, NULL, NULL};
    uint32_t scalars = instr->host == HOST_FILL ? 1 : instr->operand_count;
    for (uint32_t k = 0; k < instr->slot_count; k++) slots[k] = program_slot(program, instr->slots[k]);
    for (uint32_t k = 0; k < scalars; k++) words[k] = value_word(l, instr->operands[k]);

    switch (instr->host) {
    case HOST_LENGTH: add_stage(program, value, "chain_length", REFS(slots[0], new_answer(program, value, 1))); break;
    case HOST_APPEND: add_stage(program, value, "chain_append", slots, 2); break;
    case HOST_RANGE: add_stage(program, value, "chain_fill", REFS(slots[0], slots[1], words[0], none)); break;
    case HOST_FILL:
        add_stage(program, value, "chain_fill", REFS(slots[0], slots[1], words[0], program_record(program, instr, 1)));
        break;
    case HOST_SLICE:
        add_stage(program, value, "chain_slice",
                  REFS(slots[0], slots[1], words[0], words[1], ll_word(e, instr->index)));
        break;
    case HOST_RECAST: add_stage(program, value, "chain_recast", slots, 2); break;
    case HOST_STRIDED: add_stage(program, value, "chain_strided", REFS(slots[0], slots[1], words[0], words[1])); break;
    case HOST_PROJECT:
        add_stage(program, value, "chain_project", REFS(slots[0], slots[1], program_field_offset(program, instr)));
        break;
    case HOST_GATHER: add_stage(program, value, "chain_gather", slots, 3); break;
    case HOST_SCATTER: add_stage(program, value, "chain_scatter", REFS(slots[0], slots[1], slots[2], none)); break;
    case HOST_SCATTER_ADD:
        add_stage(program, value, "chain_scatter",
                  REFS(slots[0], slots[1], slots[2], program_field_runs(program, instr->slots[0])));
        break;
    case HOST_SCATTER_STRIDED:
        add_stage(program, value, "chain_scatter_strided", REFS(slots[0], slots[1], words[0], words[1], words[2]));
        break;
    case HOST_CALL:
    case HOST_DROP:
    case HOST_COPY:
    case HOST_PUSH:
    case HOST_GET:
    case HOST_SET:
    case HOST_ASSERT: assert(!"it is never put off");
    }
}

void program_await(ProgramCode *program, Value field) {
    Frame *frame = &program->frame;
    const Instr *instr = ir_at(frame->lowering.function, field);
    Value asked = instr->operands[0];
    Ref answer = program->answers[asked];

    program_call_checked(program, asked, "chain_await",
                         REFS(program_chain(program, program->plan.chain_of[asked]), answer));
    Ref word = ll_at(frame->e, ll_member(frame->e, answer, offsetof(ChainAnswer, words)), instr->word);
    value_define(&frame->lowering, field, lanes_load(frame, word, 1));
}
