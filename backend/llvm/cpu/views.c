/* The host instructions of a program whose parameters are views of its caller's memory (ir/pointer_entry.h). Its ports
 * are not ports at all, but the arrays' addresses. */
#include "backend/llvm/cpu/layout.h"
#include "backend/llvm/cpu/object.h"
#include "backend/llvm/cpu/program.h"
#include "ir/passes/passes.h"

static bool is_parameter(const ProgramCode *program, uint32_t slot) {
    return slot < program->plan.program->signature.stream_count;
}

static Ref fault_of(ProgramCode *program) {
    return ll_member(program->frame.e, program->frame.run, offsetof(NativeRun, fault));
}

static Ref element_address(ProgramCode *program, const Instr *instr) {
    Emitter *e = program->frame.e;
    uint32_t bytes = program->plan.program->streams.items[instr->slots[0]].type->bytes;
    Ref index = instr->host == HOST_PUSH ? ll_word(e, 0) : value_word(&program->frame.lowering, instr->operands[0]);
    return ll_member_at(e, frame_port(&program->frame, instr->slots[0]), index, bytes);
}

static void move_record(ProgramCode *program, Value value, const Instr *instr) {
    Emitter *e = program->frame.e;
    const Type *type = program->plan.program->streams.items[instr->slots[0]].type;
    Ref element = element_address(program, instr);
    if (instr->host != HOST_GET) {
        LLVMBuildMemCpy(e->builder, element, 1, program_record(program, instr, instr->host == HOST_SET), 1,
                        ll_size(e, type->bytes));
        return;
    }

    Ref record = frame_scratch(&program->frame, layout_chunks(type));
    LLVMBuildMemCpy(e->builder, record, 1, element, 1, ll_size(e, type->bytes));
    program_define_record(program, value, type, record);
}

/* Calls the map's own loop, where the rows are neither too short for it nor long enough for threads. All inputs have
 * one length, and an output that lies over an input is level with it. */
static bool call_map(ProgramCode *program, Value value, const Instr *call) {
    Frame *frame = &program->frame;
    Emitter *e = frame->e;
    const Function *kernel = catalog_kernel(program->unit->catalog, call->index);
    DirectCode map = arguments_borrower(kernel) ? (DirectCode){0} : direct_short_map(program->unit, kernel);
    if (!map.code || map.limit <= map.least) return false;

    LLVMBasicBlockRef direct = ll_block(e, "direct");
    LLVMBasicBlockRef general = ll_block(e, "general");
    LLVMBasicBlockRef after = ll_block(e, "called");
    Ref records = program_length(program, call->slots[map.driver]);
    Ref is_unfit =
        ll_compare(e, LLVMIntUGE, ll_by(e, LLVMSub, records, (int64_t)map.least), ll_size(e, map.limit - map.least));
    ll_branch_rarely(e, is_unfit, general, direct);

    ll_move_to(e, general);
    program_call(program, value);
    LLVMBuildBr(e->builder, after);

    ll_move_to(e, direct);
    Ref ports = ll_local_bytes(e, call->slot_count * sizeof(Port *));
    for (uint32_t k = 0; k < call->slot_count; k++) {
        Ref slot = program_slot(program, call->slots[k]);
        if (signature_writes(&kernel->signature, k))
            program_call_checked(program, value, "view_make_room", REFS(slot, records, fault_of(program)));

        Ref port = ll_local_bytes(e, sizeof(Port));
        Ref bytes = ll_load(e, ll_pointer(e), ll_member(e, slot, offsetof(HostStream, bytes)));
        ll_call(e, "span_open", ll_void(e),
                REFS(port, frame->run, bytes, ll_by(e, LLVMMul, records, kernel->streams.items[k].type->bytes)));
        ll_store(e, port, ll_member(e, ports, k * sizeof(Port *)));
    }

    Ref arguments = program_store_words(program, ll_local_bytes(e, call->operand_count * sizeof(Word)), call->operands,
                                        call->operand_count);
    LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(map.code), map.code,
                   REFS(frame->run, arguments, ports, LLVMConstNull(ll_pointer(e)), records), "");
    LLVMBuildBr(e->builder, after);

    ll_move_to(e, after);
    return true;
}

bool views_run(ProgramCode *program, Value value, const Instr *instr) {
    Emitter *e = program->frame.e;
    Ref fault = fault_of(program);
    Ref slots[3] = {0};
    Ref numbers[3] = {0};
    if (instr->host == HOST_CALL) return call_map(program, value, instr);
    if (instr->host == HOST_ASSERT || instr->host == HOST_FILL) return false;

    bool is_view = is_parameter(program, instr->slots[0]);
    if (instr->host == HOST_GET || instr->host == HOST_SET || instr->host == HOST_PUSH) {
        if (is_view) move_record(program, value, instr);
        return is_view;
    }

    for (uint32_t k = 0; k < instr->slot_count; k++)
        slots[k] = is_parameter(program, instr->slots[k]) ? frame_port(&program->frame, instr->slots[k])
                                                          : program_slot(program, instr->slots[k]);
    for (uint32_t i = 0; i < instr->operand_count; i++)
        numbers[i] = value_word(&program->frame.lowering, instr->operands[i]);

    if (instr->host == HOST_LENGTH)
        value_define(&program->frame.lowering, value,
                     row_of(&program->frame.lowering, ll_resize(e, program_length(program, instr->slots[0]), 32)));
    else if (instr->host == HOST_DROP && !is_view)
        ll_call(e, "view_clear", ll_void(e), slots, 1);
    else if (instr->host == HOST_SLICE && is_parameter(program, instr->slots[1]))
        ll_call(e, "view_slice", ll_void(e), REFS(slots[0], slots[1], numbers[0], numbers[1]));
    else if (instr->host == HOST_RECAST)
        ll_call(e, "view_recast", ll_void(e), slots, 2);
    else if (instr->host == HOST_RANGE)
        program_call_checked(program, value, "view_range", REFS(slots[0], numbers[0], fault));
    else if (instr->host == HOST_STRIDED)
        program_call_checked(program, value, "view_strided", REFS(slots[0], slots[1], numbers[0], numbers[1], fault));
    else if (instr->host == HOST_SCATTER_STRIDED && is_view)
        ll_call(e, "view_scatter_strided", ll_void(e), REFS(slots[0], slots[1], numbers[0], numbers[1], numbers[2]));
    else if ((instr->host == HOST_SCATTER || instr->host == HOST_SCATTER_ADD) && is_view)
        ll_call(e, "view_scatter", ll_void(e),
                REFS(slots[0], slots[1], slots[2],
                     instr->host == HOST_SCATTER ? LLVMConstNull(ll_pointer(e))
                                                 : program_field_runs(program, instr->slots[0])));
    else
        return is_view; /* `p_out = p`, which is so already */
    return true;
}

ChainPlan views_plan(CpuUnit *unit, const Function *program) {
    Arena *arena = &unit->arena;
    ChainPlan plan = {.program = passes_form(arena, program, FORM_VECTOR)};
    uint32_t *chain_of = ARENA_ARRAY(arena, uint32_t, plan.program->instrs.count);
    for (uint32_t i = 0; i < plan.program->instrs.count; i++) chain_of[i] = NO_CHAIN;

    plan.chain_of = chain_of;
    plan.may_be_pending = ARENA_ARRAY(arena, bool, plan.program->streams.count + 1);
    return plan;
}
