/* The start and end of a function of CPU code, and the instructions that kernels and programs share. */
#include "backend/llvm/cpu/frame.h"

#include <assert.h>

enum { MOST_ARGUMENTS_IN_REGISTERS = 24, MOST_ARGUMENTS_SPILLED = 128 };
enum { LINE_WORDS = 16, STACK_SCRATCH_WORDS = 1 << 13 };

/* LLVM would broadcast all of them before a loop, and spill what the registers cannot hold. A broadcast from memory
 * costs what reloading such a vector does, unless one instruction could have both loaded and used it. */
static bool has_many_arguments(const Lowering *l) {
    uint32_t count = 0;
    for (Value value = 1; value < l->function->instrs.count; value++)
        count += is_kind(l->function, value, INSTR_ARGUMENT);

    bool is_broadcast_free = l->vectors > 1 || l->e->isa == ISA_AVX512;
    return !l->function->is_program &&
           count > (is_broadcast_free ? MOST_ARGUMENTS_IN_REGISTERS : MOST_ARGUMENTS_SPILLED);
}

void frame_start(Frame *frame, Emitter *e, const Function *function, const Fact *facts, uint32_t width,
                 LoweringHook *hook) {
    Ref code = LLVMGetBasicBlockParent(ll_here(e));
    *frame = (Frame){.e = e,
                     .lanes = function->lanes,
                     .code = code,
                     .run = LLVMGetParam(code, 0),
                     .arguments = LLVMGetParam(code, 1),
                     .ports = LLVMGetParam(code, 2),
                     .results = LLVMGetParam(code, 3),
                     .cursors = ARENA_ARRAY(&e->arena, StreamCursor, function->streams.count),
                     .arrays = ARENA_ARRAY(&e->arena, ArrayStorage, function->arrays.count),
                     .fields = ARENA_ARRAY(&e->arena, Row *, function->instrs.count),
                     .runs = ARENA_ARRAY(&e->arena, GatherRun *, function->instrs.count),
                     .piece_ariths = ARENA_ARRAY(&e->arena, PieceArith *, function->instrs.count),
                     .scratch = ll_local_bytes(e, 0),
                     .start = ll_block(e, "start")};
    frame->abandon = ll_block(e, "abandon");

    lowering_start(&frame->lowering, e, function, facts, width, hook);
    frame->lowering.reloads_arguments = has_many_arguments(&frame->lowering);
    ll_move_to(e, frame->start);
}

void frame_follow(Frame *frame, const LoopPlan *plan) {
    Lowering *l = &frame->lowering;
    l->varies = plan->varies;
    l->narrow = plan->narrow.forms;
    l->vector_lanes = MIN(l->width, plan->vector_lanes);
    l->vectors = l->width / l->vector_lanes;

    frame->any_spans_rows = plan->any_spans_rows;
    frame->trees = plan->slp.trees;
    frame->main_loop = ir_at(l->function, plan->rounds->loop)->region;
    tables_start(frame);
    cursors_start(frame, &plan->slp.body);

    for (uint32_t s = 0; s < frame->lowering.function->streams.count; s++) {
        const Rate *rate = &plan->rounds->streams[s];
        frame->cursors[s].unchecked = plan->unchecked[s];
        frame->cursors[s].rows = rate->rows;
        frame->cursors[s].holds_puts = plan->rows > 1 && rate->accesses > 1;
    }
}

Ref frame_scratch(Frame *frame, uint64_t words) {
    Emitter *e = frame->e;

    /* LLVM keeps memory in registers only if no other part of it has its address taken. */
    if (frame->is_bare) return ll_local_bytes(e, words * sizeof(Word));

    LLVMBasicBlockRef here = ll_here(e);
    LLVMPositionBuilder(e->builder, frame->start, LLVMGetFirstInstruction(frame->start));
    Ref offset = ll_size(e, frame->scratch_words);
    Ref memory = LLVMBuildGEP2(e->builder, ll_int(e, 32), frame->scratch, &offset, 1, "scratch");

    ll_move_to(e, here);

    frame->scratch_words += (words + LINE_WORDS - 1) / LINE_WORDS * LINE_WORDS;
    return memory;
}

Ref frame_state(Frame *frame, uint64_t words) {
    uint64_t first = (frame->state_words + LINE_WORDS - 1) / LINE_WORDS * LINE_WORDS;
    frame->state_words = first + words;
    return ll_at(frame->e, frame->results, first);
}

static void leave(Frame *frame, LLVMBasicBlockRef block, Ref allocated, Ref result) {
    Emitter *e = frame->e;
    ll_move_to(e, block);
    if (allocated) ll_call(e, "free", ll_void(e), REFS(allocated));
    if (result)
        LLVMBuildRet(e->builder, result);
    else
        LLVMBuildRetVoid(e->builder);
}

void frame_finish(Frame *frame, Ref going) {
    Emitter *e = frame->e;
    LLVMBasicBlockRef last = ll_here(e);

    /* Only now is the size of the scratch memory known, so its placeholder is replaced. */
    ll_move_to(e, LLVMGetEntryBasicBlock(frame->code));

    Ref allocated = NULL;
    if (frame->scratch_words > STACK_SCRATCH_WORDS && !e->never_allocates) {
        allocated = ll_call(e, "run_allocate", ll_pointer(e),
                            REFS(frame->run, ll_size(e, frame->scratch_words * sizeof(Word))));
        ll_branch_rarely(e, LLVMBuildIsNull(e->builder, allocated, ""), frame->abandon, frame->start);
    } else {
        LLVMBuildBr(e->builder, frame->start);
    }

    LLVMReplaceAllUsesWith(frame->scratch,
                           allocated ? allocated : ll_local_bytes(e, frame->scratch_words * sizeof(Word)));
    LLVMInstructionEraseFromParent(frame->scratch);

    leave(frame, last, allocated, going);
    leave(frame, frame->abandon, allocated, going ? LLVMConstNull(ll_int(e, 1)) : NULL);
}

void frame_abandon_unless(Frame *frame, Ref ok) {
    LLVMBasicBlockRef usual = ll_block(frame->e, "ok");
    ll_branch_rarely(frame->e, LLVMBuildNot(frame->e->builder, ok, ""), frame->abandon, usual);
    ll_move_to(frame->e, usual);
}

Ref frame_run_is_ok(Frame *frame) {
    Emitter *e = frame->e;
    Ref status = ll_load(e, ll_int(e, 32), ll_member(e, frame->run, offsetof(NativeRun, status)));
    return ll_compare(e, LLVMIntEQ, status, ll_word(e, RUN_OK));
}

Ref frame_port(Frame *frame, uint32_t stream) {
    return ll_load(frame->e, ll_pointer(frame->e), ll_member(frame->e, frame->ports, stream * sizeof(Port *)));
}

static Row load_argument(Frame *frame, uint32_t index) {
    Emitter *e = frame->e;
    LLVMBasicBlockRef here = ll_here(e);
    if (!frame->lowering.reloads_arguments) ll_move_to_entry(e);
    Ref word = ll_load(e, ll_int(e, 32), frame_argument(frame, index));
    ll_move_to(e, here);
    return row_of(&frame->lowering, word);
}

static Row look_up(Frame *frame, Value value) {
    const Instr *instr = ir_at(frame->lowering.function, value);
    if (run_is_shared(frame->runs[value])) return run_load(frame, value);
    return (instr->kind == INSTR_LOAD ? array_load : table_look_up)(frame, instr);
}

bool frame_lower(Lowering *l, Value value) {
    Frame *frame = (Frame *)l;
    const Instr *instr = ir_at(l->function, value);
    Row row = {0};

    switch (instr->kind) {
    case INSTR_ARGUMENT: row = load_argument(frame, instr->index); break;
    case INSTR_CID: row = lanes_numbers(frame, 1, frame->lanes); break;
    case INSTR_COMM:
    case INSTR_ANY:
    case INSTR_COUNT:
    case INSTR_REDUCE:
    case INSTR_SCAN: row = lanes_lower(frame, instr); break;
    case INSTR_LOAD:
    case INSTR_LOOKUP: row = look_up(frame, value); break;
    case INSTR_STORE: array_store(frame, instr); break;
    case INSTR_CLEAR: array_clear(frame, instr->index); break;
    case INSTR_ARITH: row = run_arith(frame, value); break;
    case INSTR_LEFT: row = cursor_left(frame, instr); break;
    case INSTR_READY: row = cursor_ready(frame, instr); break;
    case INSTR_TAKE: frame->fields[value] = cursor_take(frame, instr); break;
    case INSTR_PEEK: row = cursor_peek(frame, instr); break;
    case INSTR_PEEK_AT: row = windows_peek(frame, instr); break;
    case INSTR_LENGTH: row = table_length(frame, instr); break;
    case INSTR_PUT:
        if (frame->trees && frame->trees[value].count)
            slp_put(frame, instr, &frame->trees[value]);
        else
            cursor_put(frame, instr);
        break;
    case INSTR_FIELD: row = frame->fields[instr->operands[0]][instr->word]; break;
    case INSTR_RESULT:
        ll_store(l->e, value_word(l, instr->operands[0]), ll_at(l->e, frame->results, instr->index));
        break;
    case INSTR_FETCH: row = address_fetch(frame, instr); break;
    case INSTR_POKE: address_poke(frame, instr); break;
    case INSTR_PRINT: break;
    case INSTR_IF:
    case INSTR_LOOP: return false;
    case INSTR_CONST:
    case INSTR_MERGE:
    case INSTR_PHI:
    case INSTR_EXIT:
    case INSTR_HOST:
    case INSTR_MICRO: assert(!"this is lowered elsewhere");
    }

    if (row.count) value_define(l, value, row);
    return true;
}
