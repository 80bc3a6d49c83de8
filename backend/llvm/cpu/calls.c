/* Where a program's slots are held, and its calls that run at once, as CPU code. */
#include "backend/llvm/cpu/program.h"

/* Where slots are held */

typedef struct {
    uint32_t reads;
    bool is_needed_whole, is_appended_to, is_dropped;
} SlotCensus;

typedef struct {
    const KernelCatalog *catalog;
    const ChainPlan *plan;
    SlotCensus *slots;
} ProgramCensus;

static void count_instr(const ProgramCensus *census, Value value, bool repeats) {
    const Instr *instr = ir_at(census->plan->program, value);
    bool is_deferred = census->plan->chain_of[value] != NO_CHAIN;

    for (uint32_t k = 0; k < instr->slot_count; k++) {
        SlotCensus *slot = &census->slots[instr->slots[k]];
        SlotAccess access = ir_slot_access(&census->catalog->module, instr, k);
        bool may_append = instr->host == HOST_CALL || instr->host == HOST_APPEND || instr->host == HOST_PUSH;

        if (instr->host == HOST_DROP)
            slot->is_dropped = true;
        else if (instr->host == HOST_CALL && access == SLOT_READ && !repeats && !is_deferred)
            slot->reads++;
        else if (may_append && access == SLOT_CHANGED)
            slot->is_appended_to = true;
        else
            slot->is_needed_whole = true;
    }
}

static void count_block(const ProgramCensus *census, const Block *block, bool repeats) {
    FOR_EACH(value, *block) {
        const Instr *instr = ir_at(census->plan->program, value);
        if (instr->region) {
            count_block(census, &instr->region->body, repeats || instr->kind == INSTR_LOOP);
            count_block(census, &instr->region->otherwise, repeats);
        } else {
            count_instr(census, value, repeats);
        }
    }
}

const SlotHome *slot_homes(Arena *arena, const KernelCatalog *catalog, const ChainPlan *plan) {
    const Function *program = plan->program;
    ProgramCensus census = {catalog, plan, ARENA_ARRAY(arena, SlotCensus, program->streams.count)};
    count_block(&census, &program->body, false);

    SlotHome *homes = ARENA_ARRAY(arena, SlotHome, program->streams.count);
    for (uint32_t s = 0; s < program->streams.count; s++) {
        SlotCensus slot = census.slots[s];
        if (slot.is_needed_whole) continue;

        if (s >= program->signature.stream_count)
            homes[s] = slot.reads ? HELD_WHOLE : HELD_NOWHERE;
        else if (signature_writes(&program->signature, s))
            homes[s] = slot.reads || slot.is_dropped ? HELD_WHOLE : HELD_IN_PORT;
        else
            homes[s] = slot.reads == 1 && !slot.is_dropped && !slot.is_appended_to ? HELD_IN_PORT : HELD_WHOLE;
    }
    return homes;
}

/* Ports */

static Ref open_port(ProgramCode *program, uint32_t slot, bool writes) {
    Frame *frame = &program->frame;
    Emitter *e = frame->e;
    if (program->homes[slot] == HELD_IN_PORT) return frame_port(frame, slot);

    Ref port = frame_scratch(frame, sizeof(Port) / sizeof(Word));
    if (program->homes[slot] == HELD_NOWHERE)
        ll_call(e, "port_write_nowhere", ll_void(e), REFS(port, frame->run));
    else
        ll_call(e,
                !writes              ? "port_read_stream"
                : program->has_views ? "port_write_view"
                                     : "port_write_stream",
                ll_void(e), REFS(port, frame->run, program_slot(program, slot)));
    return port;
}

static bool call_writes(const ProgramCode *program, const Instr *call, uint32_t k) {
    return signature_writes(&catalog_kernel(program->unit->catalog, call->index)->signature, k);
}

Ref program_open_ports(ProgramCode *program, Value call, Ref *ports) {
    Emitter *e = program->frame.e;
    const Instr *instr = ir_at(program->plan.program, call);
    Ref list = frame_scratch(&program->frame, instr->slot_count * sizeof(Port *) / sizeof(Word));

    for (uint32_t k = 0; k < instr->slot_count; k++) {
        ports[k] = open_port(program, instr->slots[k], call_writes(program, instr, k));
        ll_store(e, ports[k], ll_member(e, list, k * sizeof(Port *)));
    }
    return list;
}

/* A port that reads a stream value holds nothing, and needs no closing. */
void program_close_ports(ProgramCode *program, Value call, const Ref *ports) {
    Emitter *e = program->frame.e;
    const Instr *instr = ir_at(program->plan.program, call);
    for (uint32_t k = 0; k < instr->slot_count; k++)
        if (call_writes(program, instr, k) && program->homes[instr->slots[k]] != HELD_IN_PORT)
            ll_call(e, "port_close", ll_int(e, 1), REFS(ports[k]));

    program_stop_unless(program, frame_run_is_ok(&program->frame), call, false);
    for (uint32_t k = 0; k < instr->slot_count; k++)
        if (call_writes(program, instr, k) && program->homes[instr->slots[k]] == HELD_WHOLE)
            program_check_length(program, program_length(program, instr->slots[k]), call);
}

Ref program_arguments(ProgramCode *program, const Instr *call, const Signature *borrower) {
    Emitter *e = program->frame.e;
    if (!borrower) return program_store_words(program, NULL, call->operands, call->operand_count);

    Ref arguments = frame_scratch(&program->frame, arguments_words(borrower, borrower));
    for (uint32_t i = 0; i < borrower->params.count; i++) {
        const Param *param = &borrower->params.items[i];
        if (param->kind != PARAM_VALUE) continue;

        const Value *values = call->operands + param->index;
        Ref place = argument_place(e, borrower, arguments, param);
        if (argument_is_lent(borrower, param))
            ll_store(e, program_words_in_place(program, values, param->type->words), place);
        else
            program_store_words(program, place, values, param->type->words);
    }
    return arguments;
}

void program_call(ProgramCode *program, Value call) {
    Frame *frame = &program->frame;
    Emitter *e = frame->e;
    const Instr *instr = ir_at(program->plan.program, call);
    const Function *kernel = catalog_kernel(program->unit->catalog, instr->index);
    const Signature *borrower = arguments_borrower(kernel);
    Ref code = unit_kernel(program->unit, kernel, borrower);

    Ref arguments = program_arguments(program, instr, borrower);
    Ref results = frame_scratch(frame, kernel->signature.result_count);
    ll_zero(e, results, kernel->signature.result_count);

    Ref *ports = ARENA_ARRAY(&e->arena, Ref, instr->slot_count);
    Ref list = program_open_ports(program, call, ports);
    LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(code), code, REFS(frame->run, arguments, list, results), "");
    program_close_ports(program, call, ports);
    program_define_fields(program, call, results, kernel->signature.result_count);
}
