/* A kernel as CPU code. Its main loops are handed to the runtime, and the rest is lowered in place. */
#include "backend/llvm/cpu/frame.h"
#include "ir/analysis/usage.h"

typedef struct {
    Frame frame; /* first, so that the hook can find the rest */
    /* By value. */
    const LoopPlan **plans;
    uint32_t *uses;
    bool has_threads;
} KernelFrame;

static void count_uses(void *context, Value value) {
    KernelFrame *kernel = context;
    const Instr *instr = ir_at(kernel->frame.lowering.function, value);
    for (uint32_t i = 0; i < instr->operand_count; i++) kernel->uses[instr->operands[i]]++;
}

static void forget_use(KernelFrame *kernel, Value value) {
    const Instr *instr = ir_at(kernel->frame.lowering.function, value);
    if (--kernel->uses[value] || instr->kind != INSTR_ARITH) return;
    for (uint32_t i = 0; i < instr->operand_count; i++) forget_use(kernel, instr->operands[i]);
}

/* The runtime counts a main loop's rounds itself. LLVM could not drop the `left`s of the unused count, since each may
 * refill its port. */
static void plan_main_loop(void *context, Value value) {
    KernelFrame *kernel = context;
    Emitter *e = kernel->frame.e;
    const Function *function = kernel->frame.lowering.function;
    LoopPlan plan;
    if (!plan_loop(&e->arena, function, value, e->vector_lanes, &plan)) return;
    kernel->plans[value] = ARENA_COPY(&e->arena, LoopPlan, &plan, 1);
    kernel->has_threads |= plan_has_threads(&plan);

    bool nested = false;
    for (Value outer = 0; outer < function->instrs.count; outer++)
        nested |= kernel->plans[outer] && kernel->plans[outer]->inside[value];
    kernel->uses[plan.rounds->limit]++;
    if (!nested) forget_use(kernel, ir_at(function, value)->operands[LOOP_COUNT]);
}

static bool kernel_hook(Lowering *l, Value value) {
    KernelFrame *kernel = (KernelFrame *)l;
    if (kernel->plans[value])
        batches_lower(&kernel->frame, kernel->plans[value]);
    else if (ir_at(l->function, value)->kind == INSTR_LEFT && !kernel->uses[value])
        value_define(l, value, row_of(l, ll_word(l->e, 0)));
    else
        return frame_lower(l, value);
    return true;
}

static bool compares_with_few(const Function *function, Value user) {
    const Instr *instr = ir_at(function, user);
    Word bound = 0;
    return instr->kind == INSTR_ARITH && (instr->op == OP_EQ || instr->op == OP_NE) &&
           ir_constant(function, instr->operands[1], &bound) && bound <= EXACT_LEFT;
}

/* The language can only ask whether an input is empty, but IR from a file may count its records. Such an input is read
 * whole before the kernel starts, even from a pipe or from another kernel. */
static void fill_counted_inputs(Frame *frame, const Function *original) {
    Emitter *e = frame->e;
    Arena scratch = {0};
    Usage usage = usage_of(&scratch, original);
    bool *counted = ARENA_ARRAY(&scratch, bool, original->streams.count);

    FOR_EACH(value, usage.order) {
        const Instr *instr = ir_at(original, value);
        if (instr->kind != INSTR_LEFT) continue;
        Block users = usage_users(&usage, value);
        FOR_EACH(user, users) counted[instr->index] |= !compares_with_few(original, user);
    }

    for (uint32_t s = 0; s < original->streams.count; s++)
        if (counted[s]) ll_call(e, "port_fill_all", ll_void(e), REFS(frame_port(frame, s)));
    arena_free(&scratch);
}

/* A chain does this itself, before the first step. Bare code has all of each input already. */
static void open_windows(Frame *frame, Ref opening) {
    LLVMBuildCall2(frame->e->builder, LLVMGlobalGetValueType(opening), opening,
                   REFS(frame->run, frame->arguments, frame->ports, frame->results), "");
    frame_abandon_unless(frame, frame_run_is_ok(frame));
}

KernelCode kernel_emit(Emitter *e, const Function *function, const Function *original, KernelForm form) {
    Ref opening = form == KERNEL_WHOLE ? windows_emit_opening(e, original, function) : NULL;
    Ref code = ll_function(e, arena_format(&e->arena, "kernel.%s", function->signature.name), ll_void(e), "pppp");
    KernelFrame kernel = {.plans = ARENA_ARRAY(&e->arena, const LoopPlan *, function->instrs.count),
                          .uses = ARENA_ARRAY(&e->arena, uint32_t, function->instrs.count)};
    Frame *frame = &kernel.frame;
    frame_start(frame, e, function, facts_of(&e->arena, function), function->lanes, kernel_hook);
    ir_walk(function, &function->body, count_uses, &kernel);
    ir_walk(function, &function->body, plan_main_loop, &kernel);

    frame->is_bare = form == KERNEL_BARE;
    if (frame->is_bare) ll_attribute(e, code, "alwaysinline");
    if (form == KERNEL_STEP) frame->state_words = function->signature.result_count;
    if (opening) open_windows(frame, opening);
    tables_start(frame);
    arrays_start(frame);
    if (!frame->is_bare) fill_counted_inputs(frame, original);
    cursors_start(frame, &function->body);
    runs_start(frame, &function->body);
    lower_block(&frame->lowering, &function->body);
    cursors_save(frame);
    frame_finish(frame, NULL);
    return (KernelCode){code, frame->state_words, kernel.has_threads};
}
