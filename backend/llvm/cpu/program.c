/* A program as CPU code: scalar control flow that calls runtime/host for stream values. */
#include "backend/llvm/cpu/program.h"

enum { LEAST_RECORD_RUN = 16 };

Ref program_slot(ProgramCode *program, uint32_t slot) {
    return ll_member(program->frame.e, program->slots, slot * sizeof(ChainSlot));
}

static const Type *slot_type(const ProgramCode *program, uint32_t slot) {
    return program->frame.lowering.function->streams.items[slot].type;
}

static Ref fault_of(ProgramCode *program) {
    return ll_member(program->frame.e, program->frame.run, offsetof(NativeRun, fault));
}

Ref program_length(ProgramCode *program, uint32_t slot) {
    Emitter *e = program->frame.e;
    return ll_load(e, ll_int(e, 64), ll_member(e, program_slot(program, slot), offsetof(HostStream, length)));
}

void program_stop_unless(ProgramCode *program, Ref ok, Value site, bool by_assert) {
    Emitter *e = program->frame.e;
    LLVMBasicBlockRef here = ll_here(e);
    LLVMBasicBlockRef usual = ll_block(e, "ok");
    ll_branch_rarely(e, LLVMBuildNot(e->builder, ok, ""), program->stop, usual);
    LLVMAddIncoming(program->site, (Ref[]){ll_word(e, site)}, &here, 1);
    LLVMAddIncoming(program->by_assert, (Ref[]){ll_word(e, by_assert)}, &here, 1);
    ll_move_to(e, usual);
}

void program_call_checked(ProgramCode *program, Value site, const char *name, Ref *operands, uint32_t count) {
    Emitter *e = program->frame.e;
    program_stop_unless(program, ll_call(e, name, ll_int(e, 1), operands, count), site, false);
}

void program_check_length(ProgramCode *program, Ref records, Value site) {
    program_call_checked(program, site, "host_check_length", REFS(records, fault_of(program)));
}

static void copy_words(Emitter *e, Ref to, Ref from, uint32_t count) {
    LLVMBuildMemCpy(e->builder, to, sizeof(Word), from, sizeof(Word), ll_size(e, count * sizeof(Word)));
}

void program_save_run(ProgramCode *program, Value load) {
    Frame *frame = &program->frame;
    const Instr *instr = ir_at(frame->lowering.function, load);
    Ref address = ll_resize(frame->e, value_word(&frame->lowering, instr->operands[0]), 64);
    Ref from = ll_offset(frame->e, frame->arrays[instr->index].base, address);

    program->saved_runs[load] = frame_scratch(frame, program->bulk.saved_words[load]);
    copy_words(frame->e, program->saved_runs[load], from, program->bulk.saved_words[load]);
}

static Ref words_of_run(ProgramCode *program, const Value *values, uint32_t count) {
    Emitter *e = program->frame.e;
    const Function *function = program->frame.lowering.function;
    const Instr *first = ir_at(function, values[0]);
    if (first->kind == INSTR_LOAD) return program->saved_runs[values[0]];
    if (first->kind == INSTR_FIELD) return ll_at(e, program->saved_runs[first->operands[0]], first->word);
    if (first->kind == INSTR_ARGUMENT) return frame_argument(&program->frame, first->index);

    Word *constants = ARENA_ARRAY(&e->arena, Word, count);
    for (uint32_t i = 0; i < count; i++) constants[i] = ir_at(function, values[i])->word;
    return ll_table(e, constants, count);
}

/* How many of the values are consecutive words of a record that is in memory, or 0 if those are few. */
static uint32_t run_in_record(const ProgramCode *program, const Value *values, uint32_t count) {
    const Function *function = program->frame.lowering.function;
    const Instr *first = ir_at(function, values[0]);
    uint32_t length = 0;

    for (; length < count && program->saved_runs[first->operands[0]]; length++) {
        const Instr *next = ir_at(function, values[length]);
        if (next->kind != INSTR_FIELD || next->operands[0] != first->operands[0] || next->word != first->word + length)
            break;
    }
    return length >= LEAST_RECORD_RUN ? length : 0;
}

/* The words of two parameters may lie apart. */
static uint32_t run_length(const ProgramCode *program, const Value *values, uint32_t count) {
    const Signature *borrower = program->frame.e->borrower;
    const Instr *first = ir_at(program->frame.lowering.function, values[0]);
    if (first->kind == INSTR_FIELD) return run_in_record(program, values, count);

    if (borrower && first->kind == INSTR_ARGUMENT) {
        const Param *param = signature_argument(borrower, first->index);
        count = MIN(count, param->index + param->type->words - first->index);
    }
    return bulk_run_length(&program->bulk, values, count);
}

Ref program_words_in_place(ProgramCode *program, const Value *values, uint32_t count) {
    if (run_length(program, values, count) == count) return words_of_run(program, values, count);
    return program_store_words(program, NULL, values, count);
}

Ref program_store_words(ProgramCode *program, Ref words, const Value *values, uint32_t count) {
    Emitter *e = program->frame.e;
    if (!words) words = frame_scratch(&program->frame, count);

    for (uint32_t i = 0; i < count;) {
        uint32_t run = run_length(program, values + i, count - i);
        if (run)
            copy_words(e, ll_at(e, words, i), words_of_run(program, values + i, run), run);
        else
            ll_store(e, value_word(&program->frame.lowering, values[i]), ll_at(e, words, i));
        i += MAX(run, 1);
    }
    return words;
}

void program_define_fields(ProgramCode *program, Value value, Ref words, uint32_t count) {
    Frame *frame = &program->frame;
    frame->fields[value] = ARENA_ARRAY(&frame->e->arena, Row, count);
    for (uint32_t i = 0; i < count; i++) frame->fields[value][i] = lanes_load(frame, ll_at(frame->e, words, i), 1);
}

void program_define_record(ProgramCode *program, Value value, const Type *type, Ref record) {
    Ref words = type_is_plain(type) ? record : frame_scratch(&program->frame, type->words);
    if (words != record) layout_unpack(program->frame.e, type, record, words);
    program->saved_runs[value] = words;
    program_define_fields(program, value, words, type->words);
}

Ref program_record(ProgramCode *program, const Instr *instr, uint32_t first) {
    const Type *type = slot_type(program, instr->slots[0]);
    Ref words = program_store_words(program, NULL, instr->operands + first, instr->operand_count - first);
    if (type_is_plain(type)) return words;

    Ref bytes = frame_scratch(&program->frame, layout_chunks(type));
    layout_pack(program->frame.e, type, words, bytes);
    return bytes;
}

static void append(ProgramCode *program, Value value, const Instr *instr) {
    Frame *frame = &program->frame;
    uint32_t slot = instr->slots[0];
    bool pushes = instr->host == HOST_PUSH;
    Ref what = pushes ? program_record(program, instr, 0) : program_slot(program, instr->slots[1]);

    if (program->homes[slot] != HELD_IN_PORT)
        program_call_checked(program, value, pushes ? "host_push" : "host_append",
                             REFS(program_slot(program, slot), what, fault_of(program)));
    else if (pushes)
        program_call_checked(program, value, "port_put",
                             REFS(frame_port(frame, slot), what, ll_size(frame->e, slot_type(program, slot)->bytes)));
    else
        program_call_checked(program, value, "port_put_stream", REFS(frame_port(frame, slot), what));
}

static void get(ProgramCode *program, Value value, const Instr *instr) {
    Frame *frame = &program->frame;
    const Type *type = slot_type(program, instr->slots[0]);
    Ref record = frame_scratch(frame, layout_chunks(type));
    program_call_checked(program, value, "host_get",
                         REFS(program_slot(program, instr->slots[0]), value_word(&frame->lowering, instr->operands[0]),
                              record, fault_of(program)));
    program_define_record(program, value, type, record);
}

Ref program_field_offset(ProgramCode *program, const Instr *projection) {
    const Type *record = slot_type(program, projection->slots[1]);
    return ll_word(program->frame.e, type_locate(record, projection->word).byte_offset);
}

static Ref length_word(ProgramCode *program, uint32_t slot) {
    return ll_resize(program->frame.e, program_length(program, slot), 32);
}

/* Calls runtime/host's function for the instruction, with its slots, its first `scalars` operands, `extra` unless
 * that is null, and the fault. */
static void call_host(ProgramCode *program, Value value, const char *name, uint32_t scalars, Ref extra) {
    Lowering *l = &program->frame.lowering;
    const Instr *instr = ir_at(l->function, value);
    bool counts_slot = (instr->host == HOST_FILL || instr->host == HOST_RANGE) && instr->slot_count > 1;
    Ref *operands = ARENA_ARRAY(&l->e->arena, Ref, instr->slot_count + scalars + 2);
    uint32_t count = 0;

    for (uint32_t k = 0; k < instr->slot_count - counts_slot; k++)
        operands[count++] = program_slot(program, instr->slots[k]);
    for (uint32_t i = 0; i < scalars; i++) operands[count++] = value_word(l, instr->operands[i]);

    if (counts_slot) operands[1] = length_word(program, instr->slots[1]);
    if (instr->host == HOST_SLICE && instr->index == SLICE_FROM_END)
        operands[3] = LLVMBuildSub(l->e->builder, length_word(program, instr->slots[1]), operands[3], "");

    if (extra) operands[count++] = extra;
    operands[count++] = fault_of(program);
    program_call_checked(program, value, name, operands, count);
}

Ref program_field_runs(ProgramCode *program, uint32_t slot) {
    Emitter *e = program->frame.e;
    const char *text = record_runs_text(&e->arena, slot_type(program, slot));
    return ll_global(e, "", LLVMConstStringInContext2(e->context, text, strlen(text), false));
}

static void clear_padding(ProgramCode *program, Value site, uint32_t slot) {
    if (!slot_type(program, slot)->has_padding) return;
    program_call_checked(program, site, "host_clear_padding",
                         REFS(program_slot(program, slot), program_field_runs(program, slot), fault_of(program)));
}

static void drop_slot(ProgramCode *program, uint32_t slot) {
    Emitter *e = program->frame.e;
    ll_call(e, program->plan.may_be_pending[slot] ? "chain_drop" : "host_drop", ll_void(e),
            REFS(program_slot(program, slot)));
}

static void copy_slot(ProgramCode *program, uint32_t to, uint32_t from) {
    Emitter *e = program->frame.e;
    ll_call(e, program->plan.may_be_pending[to] ? "chain_copy" : "host_copy", ll_void(e),
            REFS(program_slot(program, to), program_slot(program, from)));
}

/* An operation that runs at once needs whole streams, and must not leave a flow in a slot that it replaces. */
static void settle_slots(ProgramCode *program, Value value, const Instr *instr) {
    const Module *module = &program->unit->catalog->module;
    bool is_read_too = false;

    for (uint32_t k = instr->slot_count; k-- > 0;) {
        if (!program->plan.may_be_pending[instr->slots[k]]) continue;

        if (ir_slot_access(module, instr, k) != SLOT_REPLACED)
            program_call_checked(program, value, "chain_need", REFS(program_slot(program, instr->slots[k])));
        else if (!is_read_too)
            drop_slot(program, instr->slots[k]);
        is_read_too |= instr->slots[k] == instr->slots[0];
    }
}

static void run_at_once(ProgramCode *program, Value value, const Instr *instr) {
    Lowering *l = &program->frame.lowering;
    HostOp op = instr_renames(l->function, instr) ? HOST_COPY : instr->host;
    if (op != HOST_COPY && op != HOST_DROP) settle_slots(program, value, instr);

    switch (op) {
    case HOST_DROP: drop_slot(program, instr->slots[0]); break;
    case HOST_COPY: copy_slot(program, instr->slots[0], instr->slots[1]); break;
    case HOST_APPEND:
    case HOST_PUSH: append(program, value, instr); break;
    case HOST_FILL:
    case HOST_SET:
        call_host(program, value, instr->host == HOST_FILL ? "host_fill" : "host_set", 1,
                  program_record(program, instr, 1));
        break;
    case HOST_RANGE: call_host(program, value, "host_range", 1, NULL); break;
    case HOST_SLICE: call_host(program, value, "host_slice", 2, NULL); break;
    case HOST_STRIDED: call_host(program, value, "host_strided", 2, NULL); break;
    case HOST_PROJECT: call_host(program, value, "host_project", 0, program_field_offset(program, instr)); break;
    case HOST_RECAST:
        call_host(program, value, "host_recast", 0, NULL);
        clear_padding(program, value, instr->slots[0]);
        break;
    case HOST_GATHER: call_host(program, value, "host_gather", 0, NULL); break;
    case HOST_SCATTER: call_host(program, value, "host_scatter", 0, NULL); break;
    case HOST_SCATTER_ADD:
        call_host(program, value, "host_scatter_add", 0, program_field_runs(program, instr->slots[0]));
        break;
    case HOST_SCATTER_STRIDED: call_host(program, value, "host_scatter_strided", 3, NULL); break;
    case HOST_LENGTH:
        program->frame.fields[value] = ARENA_NEW(&l->e->arena, Row);
        *program->frame.fields[value] = row_of(l, length_word(program, instr->slots[0]));
        break;
    case HOST_GET: get(program, value, instr); break;
    case HOST_CALL: program_call(program, value); break;
    case HOST_ASSERT: program_stop_unless(program, value_truth(l, instr->operands[0]), value, true); break;
    }
}

/* A flow that no slot holds when its chain runs is never whole. */
static void release_slots(ProgramCode *program, Value value) {
    FOR_EACH(slot, program->dead_after[value]) {
        if (program->plan.may_be_pending[slot] && program->homes[slot] != HELD_IN_PORT) drop_slot(program, slot);
    }
    FOR_EACH(slot, program->delivered_after[value]) {
        program_call_checked(program, NO_VALUE, "chain_deliver",
                             REFS(program_slot(program, slot), frame_port(&program->frame, slot)));
    }
}

static bool program_hook(Lowering *l, Value value) {
    ProgramCode *program = (ProgramCode *)l;
    const Instr *instr = ir_at(l->function, value);
    if (program->bulk.saved_words[value]) program_save_run(program, value);

    if (instr->kind == INSTR_FIELD && program->answers[instr->operands[0]])
        program_await(program, value);
    else if (instr->region)
        lower_region(l, instr);
    else if (instr->kind != INSTR_HOST)
        return frame_lower(l, value);
    else if (program->plan.chain_of[value] != NO_CHAIN)
        program_defer(program, value);
    else if (!program->has_views || !views_run(program, value, instr))
        run_at_once(program, value, instr);

    release_slots(program, value);
    return true;
}

typedef struct {
    const Function *program;
    Value *last_user; /* by stream of the signature: an instruction of the outermost block */
    Value outermost;
} LastUses;

static void note_uses(void *context, Value value) {
    LastUses *uses = context;
    const Instr *instr = ir_at(uses->program, value);
    for (uint32_t k = 0; k < instr->slot_count; k++)
        if (instr->slots[k] < uses->program->signature.stream_count) uses->last_user[instr->slots[k]] = uses->outermost;
}

static const IndexList *find_deliveries(Arena *arena, const ChainPlan *plan, const SlotHome *homes) {
    const Function *function = plan->program;
    LastUses uses = {function, ARENA_ARRAY(arena, Value, function->signature.stream_count), NO_VALUE};
    FOR_EACH(value, function->body) {
        uses.outermost = value;
        ir_walk(function, &(Block){&uses.outermost, 1, 1}, note_uses, &uses);
    }

    IndexList *delivered_after = ARENA_ARRAY(arena, IndexList, function->instrs.count);
    for (uint32_t s = 0; s < function->signature.stream_count; s++)
        if (signature_writes(&function->signature, s) && plan->may_be_pending[s] && homes[s] != HELD_IN_PORT)
            LIST_PUSH(arena, delivered_after[uses.last_user[s]], s);
    return delivered_after;
}

static void start_slots(ProgramCode *program) {
    Frame *frame = &program->frame;
    Emitter *e = frame->e;
    const Function *function = frame->lowering.function;
    uint64_t words = function->streams.count * sizeof(ChainSlot) / sizeof(Word);
    program->slots = frame_scratch(frame, words);
    ll_zero(e, program->slots, words);

    for (uint32_t s = 0; s < function->streams.count; s++) {
        Ref slot = program_slot(program, s);
        ll_store(e, ll_size(e, slot_type(program, s)->bytes), ll_member(e, slot, offsetof(HostStream, record_bytes)));
        if (program->homes[s] == HELD_IN_PORT && program->plan.may_be_pending[s])
            ll_store(e, frame_port(frame, s), ll_member(e, slot, offsetof(ChainSlot, port)));
    }

    uint32_t chains = program->plan.chain_count;
    program->chains = frame_scratch(frame, chains * sizeof(PendingChain) / sizeof(Word));
    if (chains)
        ll_call(
            e, "chains_start", ll_void(e),
            REFS(program->chains, ll_size(e, chains), frame->run, program->slots, ll_size(e, function->streams.count)));

    LLVMBasicBlockRef here = ll_here(e);
    program->stop = ll_block(e, "stop");
    ll_move_to(e, program->stop);
    program->site = LLVMBuildPhi(e->builder, ll_int(e, 32), "site");
    program->by_assert = LLVMBuildPhi(e->builder, ll_int(e, 32), "");
    ll_move_to(e, here);

    /* LLVM wants every phi to have a way in, even in a program that cannot fail. */
    program_stop_unless(program, LLVMConstAllOnes(ll_int(e, 1)), NO_VALUE, false);
}

static void take_inputs(ProgramCode *program) {
    const Function *function = program->plan.program;

    for (uint32_t s = 0; s < function->signature.stream_count; s++) {
        if (signature_writes(&function->signature, s) || program->homes[s] == HELD_IN_PORT) continue;

        Ref port = frame_port(&program->frame, s);
        uint32_t chain = program->plan.input_chain[s];
        if (chain == NO_CHAIN)
            program_call_checked(program, NO_VALUE, "port_take_stream", REFS(port, program_slot(program, s)));
        else
            program_call_checked(program, NO_VALUE, "chain_take_input",
                                 REFS(program_chain(program, chain), program_slot(program, s), port));
        if (ir_moves_padding(function, s)) clear_padding(program, NO_VALUE, s);
    }
}

static void give_outputs(ProgramCode *program) {
    const Signature *signature = &program->plan.program->signature;
    if (program->plan.chain_count)
        program_call_checked(program, NO_VALUE, "chains_finish",
                             REFS(program->chains, ll_size(program->frame.e, program->plan.chain_count)));

    for (uint32_t s = 0; s < signature->stream_count; s++)
        if (signature_writes(signature, s) && program->homes[s] != HELD_IN_PORT)
            program_call_checked(program, NO_VALUE, "port_put_stream",
                                 REFS(frame_port(&program->frame, s), program_slot(program, s)));
}

static void finish_slots(ProgramCode *program) {
    Frame *frame = &program->frame;
    Emitter *e = frame->e;
    Ref chains = ll_size(e, program->plan.chain_count);
    LLVMBasicBlockRef end = ll_block(e, "end");
    LLVMBuildBr(e->builder, end);

    ll_move_to(e, program->stop);
    if (program->plan.chain_count) ll_call(e, "chains_stop", ll_void(e), REFS(program->chains, chains));
    ll_call(e, "run_stop", ll_void(e), REFS(frame->run, program->site, program->by_assert));
    LLVMBuildBr(e->builder, end);

    ll_move_to(e, end);
    ll_call(e, "chain_drop_all", ll_void(e), REFS(program->slots, ll_size(e, frame->lowering.function->streams.count)));
    if (program->plan.chain_count) ll_call(e, "chains_free", ll_void(e), REFS(program->chains, chains));
}

ProgramCode program_code_of(CpuUnit *unit, const ChainPlan *plan) {
    Arena *arena = &unit->e.arena;
    const Function *function = plan->program;
    const SlotHome *homes = slot_homes(arena, unit->catalog, plan);
    return (ProgramCode){.unit = unit,
                         .plan = *plan,
                         .homes = homes,
                         .dead_after = slots_dead_after(arena, &unit->catalog->module, function),
                         .delivered_after = find_deliveries(arena, plan, homes),
                         .bulk = bulk_operands_of(arena, function),
                         .saved_runs = ARENA_ARRAY(arena, Ref, function->instrs.count),
                         .answers = ARENA_ARRAY(arena, Ref, function->instrs.count),
                         .stages = ARENA_ARRAY(arena, StageCode, unit->catalog->entries.count)};
}

static Ref emit_program(ProgramCode program, const Signature *borrower) {
    Emitter *e = &program.unit->e;
    const Function *function = program.plan.program;

    Ref code = ll_function(e, arena_format(&e->arena, "program.%s", function->signature.name), ll_void(e), "pppp");
    e->borrower = borrower;
    frame_start(&program.frame, e, function, facts_of(&e->arena, function), 1, program_hook);
    arrays_start(&program.frame);
    start_slots(&program);

    if (!program.has_views) take_inputs(&program);
    lower_block(&program.frame.lowering, &function->body);
    if (!program.has_views) give_outputs(&program);

    finish_slots(&program);
    frame_finish(&program.frame, NULL);
    e->borrower = NULL;
    return code;
}

Ref unit_program(CpuUnit *unit, const ChainPlan *plan, const Signature *borrower) {
    return emit_program(program_code_of(unit, plan), borrower);
}

Ref unit_pointer_program(CpuUnit *unit, const Function *function) {
    ChainPlan plan = views_plan(unit, function);
    ProgramCode program = program_code_of(unit, &plan);
    program.has_views = true;
    program.homes = ARENA_ARRAY(&unit->e.arena, SlotHome, plan.program->streams.count + 1);
    return emit_program(program, NULL);
}
