/* A program's scalar code for the host. Its calls and stream operations go to runtime/gpu/operations.c. */
#include "backend/llvm/cpu/program.h"

#include "backend/llvm/cpu/gpu_library/host_code.h"

typedef struct {
    ProgramCode program; /* first, so that the hook can find the rest. It has no slots or chains */
    GpuLibraryBuild *build;
    bool *has_used_field; /* by value */
} GpuProgram;

/* A CPU's program has its ports there. */
static Ref streams_of(const GpuProgram *code) { return code->program.frame.ports; }

static void call_checked(GpuProgram *code, const char *name, Ref *operands, uint32_t count) {
    Frame *frame = &code->program.frame;
    frame_abandon_unless(frame, ll_call(frame->e, name, ll_int(frame->e, 1), operands, count));
}

/* The host need not wait for results that nothing uses. */
static void call_kernel(GpuProgram *code, Value value, const Instr *instr) {
    ProgramCode *program = &code->program;
    Emitter *e = program->frame.e;
    const Function *kernel = code->build->source->placed->module->functions.items[instr->index];
    uint32_t result_count = code->has_used_field[value] ? kernel->signature.result_count : 0;

    Ref slots = ll_table(e, instr->slots, instr->slot_count);
    Ref arguments = program_store_words(program, NULL, instr->operands, instr->operand_count);
    Ref results = result_count ? frame_scratch(&program->frame, result_count) : LLVMConstNull(ll_pointer(e));

    call_checked(code, "gpu_call",
                 REFS(streams_of(code), constant_kernel(code->build, instr->index), slots, arguments, results));
    call_checked(code, "gpu_check_lengths", REFS(streams_of(code), slots, ll_size(e, instr->slot_count)));
    program_define_fields(program, value, results, result_count);
}

static void operate(GpuProgram *code, Value value, const Instr *instr) {
    ProgramCode *program = &code->program;
    Frame *frame = &program->frame;
    Emitter *e = frame->e;
    const Function *function = frame->lowering.function;
    const Type *type = function->streams.items[instr->slots[0]].type;
    uint32_t first_word = gpu_record_operand(instr);

    Ref numbers = frame_scratch(frame, 3);
    ll_zero(e, numbers, 3);
    program_store_words(program, numbers, instr->operands, first_word);

    Ref record = LLVMConstNull(ll_pointer(e));
    if (first_word < instr->operand_count) record = program_record(program, instr, first_word);
    if (instr->host == HOST_GET) record = frame_scratch(frame, layout_chunks(type));

    Ref operation = constant_operation(e, gpu_describe_operation(&e->arena, function, instr));
    call_checked(code, "gpu_operate", REFS(streams_of(code), operation, numbers, record));
    if (instr->host == HOST_GET) program_define_record(program, value, type, record);
}

static void assert_truth(Frame *frame, Ref truth) {
    Emitter *e = frame->e;
    Detour detour = ll_detour(e, LLVMBuildNot(e->builder, truth, ""));
    ll_call(e, "run_fail", ll_void(e), REFS(frame->run, ll_word(e, RUN_ASSERT)));
    LLVMBuildBr(e->builder, frame->abandon);
    ll_move_to(e, detour.after);
}

static bool lower_on_host(Lowering *l, Value value) {
    GpuProgram *code = (GpuProgram *)l;
    Emitter *e = l->e;
    const Instr *instr = ir_at(l->function, value);
    if (code->program.bulk.saved_words[value]) program_save_run(&code->program, value);
    if (instr->kind != INSTR_HOST) return frame_lower(l, value);

    if (instr->host == HOST_LENGTH) {
        Ref length = ll_call(e, "gpu_slot_length", ll_int(e, 32), REFS(streams_of(code), ll_word(e, instr->slots[0])));
        value_define(l, value, row_of(l, length));
    } else if (instr->host == HOST_ASSERT) {
        assert_truth(&code->program.frame, value_truth(l, instr->operands[0]));
    } else if (instr->host == HOST_CALL) {
        call_kernel(code, value, instr);
    } else {
        operate(code, value, instr);
    }
    return true;
}

static void note_field(void *context, Value value) {
    GpuProgram *code = context;
    const Instr *instr = ir_at(code->program.frame.lowering.function, value);
    if (instr->kind == INSTR_FIELD) code->has_used_field[instr->operands[0]] = true;
}

Ref gpu_program_emit(GpuLibraryBuild *build, const Function *program) {
    Emitter *e = &build->unit.e;
    GpuProgram code = {.program = {.unit = &build->unit,
                                   .bulk = bulk_operands_of(&e->arena, program),
                                   .saved_runs = ARENA_ARRAY(&e->arena, Ref, program->instrs.count)},
                       .build = build,
                       .has_used_field = ARENA_ARRAY(&e->arena, bool, program->instrs.count)};
    Frame *frame = &code.program.frame;

    Ref function = ll_function(e, arena_format(&e->arena, "program.%s", program->signature.name), ll_void(e), "pppp");
    frame_start(frame, e, program, facts_of(&e->arena, program), 1, lower_on_host);
    ir_walk(program, &program->body, note_field, &code);

    arrays_start(frame);
    lower_block(&frame->lowering, &program->body);
    frame_finish(frame, NULL);
    return function;
}
