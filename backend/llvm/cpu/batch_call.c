/* Calls the code of a main loop.
 *
 * Usually the inputs are in memory, the outputs have room, and the work is too little for threads. The kernel then
 * counts the steps itself, and runs them as one batch. Any other case is left to `batches_run`.
 */
#include "backend/llvm/cpu/frame.h"

/* More than this could overflow when it is turned into bytes. */
enum { MOST_USUAL_STEPS = 1 << 24 };

static BatchStream batch_stream_of(const Function *kernel, const LoopPlan *plan, uint32_t stream) {
    const Rate *rate = &plan->rounds->streams[stream];
    uint64_t bytes = kernel->streams.items[stream].type->bytes;
    uint64_t step = (uint64_t)plan->rows * bytes;
    uint32_t needs = plan->rounds->needs[stream];

    if (signature_stream(&kernel->signature, stream)->kind == PARAM_INPUT) {
        if (!needs) return (BatchStream){BATCH_NONE, 0, 0};
        /* A `peek` after the read looks from the next row on. */
        return (BatchStream){BATCH_INPUT, step * needs,
                             rate->peeked ? bytes * (rate->peek_reach + kernel->lanes + PEEK_GROUP) : 0};
    }

    if (rate->kind == RATE_NONE) return (BatchStream){BATCH_NONE, 0, 0};
    if (!plan->unchecked[stream]) return (BatchStream){BATCH_UNBOUNDED, 0, 0};
    return (BatchStream){rate->kind == RATE_FIXED ? BATCH_EXACT : BATCH_BOUNDED, step * rate->rows * kernel->lanes, 0};
}

/* Makes the constant `BatchLoop` that tells the runtime of this loop. */
static Ref describe(const Frame *frame, const LoopPlan *plan, Ref code) {
    Emitter *e = frame->e;
    uint32_t streams = frame->lowering.function->streams.count;

    Ref *by_stream = ARENA_ARRAY(&e->arena, Ref, streams);
    for (uint32_t s = 0; s < streams; s++) {
        BatchStream stream = batch_stream_of(frame->lowering.function, plan, s);
        by_stream[s] = LLVMConstStructInContext(
            e->context, REFS(ll_size(e, stream.kind), ll_size(e, stream.bytes), ll_size(e, stream.beyond)), false);
    }

    Ref table = ll_global(e, "", LLVMConstArray2(LLVMTypeOf(by_stream[0]), by_stream, streams));
    Ref work = ll_size(e, plan_has_threads(plan) ? plan->work : 0);
    return ll_global(e, "", LLVMConstStructInContext(e->context, REFS(code, table, ll_size(e, streams), work), false));
}

bool batches_are_foreseen(const Function *kernel, const LoopPlan *plan) {
    for (uint32_t s = 0; s < kernel->streams.count; s++)
        if (batch_stream_of(kernel, plan, s).kind == BATCH_INPUT && !plan->unchecked[s]) return false;
    return true;
}

static Ref port_member(Frame *frame, uint32_t stream, size_t offset) {
    return ll_load(frame->e, ll_pointer(frame->e), ll_member(frame->e, frame->cursors[stream].port, offset));
}

static Ref span_of(Frame *frame, uint32_t stream) {
    Emitter *e = frame->e;
    const StreamCursor *cursor = &frame->cursors[stream];
    return LLVMBuildPtrDiff2(e->builder, ll_int(e, 8), ll_load(e, ll_pointer(e), cursor->end),
                             ll_load(e, ll_pointer(e), cursor->at), "");
}

/* Lowers `steps` to what the inputs hold. Gives an `i1`: this is the usual case. */
static Ref count_steps(Frame *frame, const LoopPlan *plan, Ref *steps) {
    Emitter *e = frame->e;
    const Function *kernel = frame->lowering.function;
    Ref is_usual = LLVMConstAllOnes(ll_int(e, 1));

    for (uint32_t s = 0; s < kernel->streams.count; s++) {
        BatchStream stream = batch_stream_of(kernel, plan, s);
        if (stream.kind != BATCH_INPUT) continue;

        Ref span = span_of(frame, s);
        if (stream.beyond) span = ll_intrinsic(e, "llvm.usub.sat", REFS(span, ll_size(e, stream.beyond)));
        *steps = ll_intrinsic(e, "llvm.umin", REFS(*steps, ll_by(e, LLVMUDiv, span, (int64_t)stream.bytes)));
        Ref has_all = LLVMBuildIsNull(e->builder, port_member(frame, s, offsetof(Port, more)), "");
        is_usual = ll_binary(e, LLVMAnd, is_usual, has_all);
    }

    for (uint32_t s = 0; s < kernel->streams.count; s++) {
        BatchStream stream = batch_stream_of(kernel, plan, s);
        if (stream.kind != BATCH_EXACT && stream.kind != BATCH_BOUNDED) continue;

        Ref fits = ll_compare(e, LLVMIntULE, ll_by(e, LLVMMul, *steps, (int64_t)stream.bytes), span_of(frame, s));
        is_usual = ll_binary(e, LLVMAnd, is_usual, fits);
    }

    /* Bare code is called only on short streams. */
    if (frame->is_bare) return is_usual;
    uint64_t limit = plan_has_threads(plan) ? 2 * WORK_FOR_A_THREAD / plan->work + 1 : MOST_USUAL_STEPS;
    return ll_binary(e, LLVMAnd, is_usual, ll_compare(e, LLVMIntULT, *steps, ll_size(e, limit)));
}

static Ref call_runtime(Frame *frame, const LoopPlan *plan, Ref code, Ref shared, Ref most) {
    Emitter *e = frame->e;
    if (!frame->is_bare)
        return ll_call(e, "batches_run", ll_int(e, 64),
                       REFS(frame->run, describe(frame, plan, code), frame->arguments, frame->ports, shared, most));

    ll_call(e, "span_give_up", ll_void(e), REFS(frame->run));
    return ll_size(e, 0);
}

Ref batches_call(Frame *frame, const LoopPlan *plan, Ref code, Ref shared, Ref most) {
    Emitter *e = frame->e;
    if (!batches_are_foreseen(frame->lowering.function, plan)) return call_runtime(frame, plan, code, shared, most);

    Ref steps = most;
    Ref is_usual = count_steps(frame, plan, &steps);
    LLVMBasicBlockRef usual = ll_block(e, "usual");
    LLVMBasicBlockRef batch = ll_block(e, "batch");
    LLVMBasicBlockRef unusual = ll_block(e, "unusual");
    LLVMBasicBlockRef after = ll_block(e, "batches_run");
    ll_branch_rarely(e, LLVMBuildNot(e->builder, is_usual, ""), unusual, usual);

    ll_move_to(e, usual);
    LLVMBuildCondBr(e->builder, LLVMBuildIsNotNull(e->builder, steps, ""), batch, after);

    ll_move_to(e, batch);
    LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(code), code,
                   REFS(frame->run, frame->arguments, frame->ports, shared, ll_size(e, 0), steps), "");
    LLVMBuildBr(e->builder, after);

    ll_move_to(e, unusual);
    Ref begun = call_runtime(frame, plan, code, shared, most);
    LLVMBuildBr(e->builder, after);

    ll_move_to(e, after);
    Ref result = ll_phi(e, steps, batch, begun, unusual);
    LLVMAddIncoming(result, &steps, &usual, 1);
    return result;
}
