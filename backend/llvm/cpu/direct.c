/* A map as one loop over a caller's buffers. A call on a few thousand records would otherwise spend a fifth of its time
 * on ports, on the runtime and on the tail.
 *
 * A map's records have nothing to do with each other, so the last step may overlap the one before it. It writes the
 * same words again, and no tail is needed. In place, those words have replaced its input by then, so it reads a copy
 * that was made at the start.
 */
#include "backend/llvm/cpu/frame.h"
#include "backend/llvm/cpu/object.h"

enum { PARAMETER_RECORDS = 4, LARGEST_WORK = 1 << 11, MOST_ARGUMENT_WORDS = 1 << 10 };

/* From so many on, a program's general call of a map is as quick, with its longer steps. */
enum { SHORT_RECORDS = 1024 };

/* The export compares each output with every other buffer. */
enum { MOST_STREAMS = 16 };

static bool has_plain_streams(const Function *kernel, const LoopPlan *plan) {
    for (uint32_t s = 0; s < kernel->streams.count; s++)
        if (plan->rounds->streams[s].kind != RATE_FIXED || !vector_shuffles_records(kernel->streams.items[s].type))
            return false;
    return true;
}

static bool has_only_tables(const Function *kernel, const LoopPlan *plan) {
    for (uint32_t a = 0; a < kernel->arrays.count; a++)
        if (plan->rounds->arrays[a] > SHARING_READ_ONLY || kernel->arrays.items[a].start == ARRAY_UNSET) return false;
    return true;
}

/* Finds the instructions before the loop. False unless they are computed from the arguments alone, or count the
 * loop's rounds. */
static bool find_preamble(const Function *kernel, Value loop, Block *preamble) {
    *preamble = (Block){.items = kernel->body.items};
    for (; preamble->items[preamble->count] != loop; preamble->count++) {
        InstrKind kind = ir_at(kernel, preamble->items[preamble->count])->kind;
        if (kind != INSTR_ARITH && kind != INSTR_LOAD && kind != INSTR_LEFT) return false;
    }
    return true;
}

static bool direct_hook(Lowering *l, Value value) {
    if (ir_at(l->function, value)->kind != INSTR_LEFT) return frame_lower(l, value);
    value_define(l, value, row_of(l, ll_word(l->e, 0)));
    return true;
}

/* A copy of the step of an input that starts at `records`. */
static Ref copy_step(Frame *frame, const StreamCursor *cursor, Ref records) {
    Emitter *e = frame->e;
    uint32_t bytes = frame->lowering.width * cursor->form.bytes;
    uint32_t vector_bytes = frame->lowering.vector_lanes * sizeof(Word);
    Ref copy = ll_local_bytes(e, bytes);

    for (uint32_t at = 0; at < bytes; at += vector_bytes) {
        LLVMTypeRef part = LLVMVectorType(ll_int(e, 8), MIN(vector_bytes, bytes - at));
        ll_store(e, ll_load(e, part, ll_member(e, records, at)), ll_member(e, copy, at));
    }
    return copy;
}

static bool is_input(const Function *kernel, uint32_t stream) {
    return signature_stream(&kernel->signature, stream)->kind == PARAM_INPUT;
}

/* Where the last step is to read an input: at `last`, or in a copy if that step is `needed` and an output has the
 * input's buffer. */
static Ref keep_last_step(Frame *frame, uint32_t input, const Ref *starts, Ref last, Ref needed) {
    Emitter *e = frame->e;
    const Function *kernel = frame->lowering.function;
    Ref replaced = LLVMConstNull(ll_int(e, 1));
    for (uint32_t s = 0; s < kernel->streams.count; s++)
        if (!is_input(kernel, s))
            replaced = ll_binary(e, LLVMOr, replaced, ll_compare(e, LLVMIntEQ, starts[s], starts[input]));

    Detour detour = ll_detour(e, ll_binary(e, LLVMAnd, replaced, needed));
    Ref copy = copy_step(frame, &frame->cursors[input], last);
    ll_rejoin(e, &detour);
    return ll_phi(e, last, detour.before, copy, detour.last);
}

/* Runs the steps that make up `records` records, from a pointer for each stream. */
static void run_steps(Frame *frame, const LoopPlan *plan, const Ref *starts, Ref records) {
    Lowering *l = &frame->lowering;
    Emitter *e = frame->e;
    Ref first = ll_repeat(e);
    for (uint32_t s = 0; s < l->function->streams.count; s++)
        ll_store(e, ll_past(e, starts[s], ll_by(e, LLVMMul, first, frame->cursors[s].form.bytes)),
                 frame->cursors[s].at);
    lower_block(l, &plan->slp.body);

    Ref next = ll_by(e, LLVMAdd, first, l->width);
    LLVMBasicBlockRef here = ll_here(e);
    LLVMBasicBlockRef after = ll_block(e, "stepped");
    LLVMAddIncoming(first, &next, &here, 1);
    LLVMBuildCondBr(e->builder, ll_compare(e, LLVMIntNE, next, records), LLVMGetInstructionParent(first), after);
    ll_move_to(e, after);
}

/* One copy of the loop runs twice: over the whole steps, and then for the last step if records are left over. */
static void run_map(Frame *frame, const LoopPlan *plan) {
    Emitter *e = frame->e;
    const Function *kernel = frame->lowering.function;
    uint32_t width = frame->lowering.width;
    Ref records = LLVMGetParam(frame->code, PARAMETER_RECORDS);
    Ref whole = ll_by(e, LLVMMul, ll_by(e, LLVMUDiv, records, width), width);
    Ref uneven = ll_compare(e, LLVMIntNE, whole, records);

    Ref *starts = ARENA_ARRAY(&e->arena, Ref, kernel->streams.count);
    Ref *lasts = ARENA_ARRAY(&e->arena, Ref, kernel->streams.count);
    for (uint32_t s = 0; s < kernel->streams.count; s++) {
        starts[s] = ll_load(e, ll_pointer(e), frame->cursors[s].at);
        Ref bytes = ll_by(e, LLVMMul, ll_by(e, LLVMSub, records, width), frame->cursors[s].form.bytes);
        lasts[s] = ll_past(e, starts[s], bytes);
    }

    for (uint32_t s = 0; s < kernel->streams.count; s++)
        if (is_input(kernel, s)) lasts[s] = keep_last_step(frame, s, starts, lasts[s], uneven);

    LLVMBasicBlockRef before = ll_here(e);
    LLVMBasicBlockRef pass = ll_block(e, "pass");
    LLVMBuildBr(e->builder, pass);
    ll_move_to(e, pass);
    for (uint32_t s = 0; s < kernel->streams.count; s++) starts[s] = ll_phi(e, starts[s], before, NULL, NULL);
    Ref count = ll_phi(e, whole, before, NULL, NULL);
    Ref again = ll_phi(e, uneven, before, NULL, NULL);
    run_steps(frame, plan, starts, count);

    LLVMBasicBlockRef here = ll_here(e);
    LLVMBasicBlockRef after = ll_block(e, "mapped");
    for (uint32_t s = 0; s < kernel->streams.count; s++) LLVMAddIncoming(starts[s], &lasts[s], &here, 1);
    LLVMAddIncoming(count, (Ref[]){ll_size(e, width)}, &here, 1);
    LLVMAddIncoming(again, (Ref[]){LLVMConstNull(ll_int(e, 1))}, &here, 1);
    LLVMBuildCondBr(e->builder, again, pass, after);
    ll_move_to(e, after);
}

/* Integer division is done with floats too, so this looks at the generated code and not at the kernel. */
static bool uses_floats(Ref code) {
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(code); block; block = LLVMGetNextBasicBlock(block)) {
        for (Ref instr = LLVMGetFirstInstruction(block); instr; instr = LLVMGetNextInstruction(instr)) {
            LLVMTypeKind kind = LLVMGetTypeKind(ll_element(instr));
            if (kind == LLVMHalfTypeKind || kind == LLVMFloatTypeKind || kind == LLVMDoubleTypeKind) return true;
        }
    }
    return false;
}

/* With `is_short`, a step is as few records as fill a vector of words. */
static DirectCode map_emit(CpuUnit *unit, const Function *function, const Function *kernel, bool is_short) {
    Emitter *e = &unit->e;
    if (kernel->lanes != function->lanes) return (DirectCode){0};

    const KernelSummary *summary = passes_summarize(&unit->arena, function);
    if (function->signature.result_count || summary->not_by_record.reason) return (DirectCode){0};

    Value loop = rounds_main_loop(kernel);
    LoopPlan plan;
    Block preamble;
    if (!plan_loop(&e->arena, kernel, loop, e->vector_lanes, &plan) || plan.work > LARGEST_WORK ||
        !has_plain_streams(kernel, &plan) || !has_only_tables(kernel, &plan) || !find_preamble(kernel, loop, &preamble))
        return (DirectCode){0};

    uint64_t limit = 2 * WORK_FOR_A_THREAD / plan.work * plan.rows * kernel->lanes;
    if (is_short) {
        plan.rows = MIN(plan.rows, MAX(plan.vector_lanes / kernel->lanes, 2));
        limit = MIN(limit, SHORT_RECORDS);
    }

    Ref code = ll_function(e, arena_format(&e->arena, "map.%s", kernel->signature.name), ll_void(e), "pppps");
    ll_attribute(e, code, "alwaysinline");
    Frame frame;
    frame_start(&frame, e, kernel, facts_of(&e->arena, kernel), plan.rows * kernel->lanes, direct_hook);
    arrays_start(&frame);
    frame_follow(&frame, &plan);
    runs_start(&frame, &plan.slp.body);

    lower_block(&frame.lowering, &preamble);
    run_map(&frame, &plan);
    frame_finish(&frame, NULL);

    return (DirectCode){
        .code = code, .is_map = true, .driver = summary->driver, .least = frame.lowering.width, .limit = limit};
}

DirectCode direct_short_map(CpuUnit *unit, const Function *kernel) {
    Emitter *e = &unit->e;
    LLVMBasicBlockRef here = ll_here(e);
    DirectCode map = kernel->signature.stream_count <= MOST_STREAMS
                         ? map_emit(unit, kernel, unit_optimized(unit, kernel), true)
                         : (DirectCode){0};
    ll_move_to(e, here);
    return map;
}

static DirectCode kernel_direct(CpuUnit *unit, const Function *function, const Signature *borrower) {
    unit->e.borrower = borrower;
    DirectCode map = map_emit(unit, function, unit_optimized(unit, function), false);
    unit->e.borrower = NULL;
    if (map.code) return map;

    BareKernel kernel = bare_survey(unit, function);
    if (!kernel.is_possible || !kernel.limit) return (DirectCode){0};
    return (DirectCode){
        .code = bare_kernel(&unit->e, &kernel, borrower), .driver = kernel.driver, .limit = kernel.limit};
}

DirectCode direct_emit(CpuUnit *unit, const Function *function, const ChainPlan *plan, const Signature *borrower) {
    if (arguments_words(borrower, &function->signature) > MOST_ARGUMENT_WORDS ||
        function->signature.stream_count > MOST_STREAMS)
        return (DirectCode){0};

    DirectCode direct = plan ? (DirectCode){.code = bare_program(unit, plan, borrower), .driver = NO_DRIVER}
                             : kernel_direct(unit, function, borrower);

    /* What it calls has been added after it. */
    for (Ref code = direct.code; code; code = LLVMGetNextFunction(code)) direct.uses_floats |= uses_floats(code);
    return direct;
}
