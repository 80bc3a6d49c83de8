/* Starts an entry, and reaches the frame, the streams and the tables from it. */
#include "backend/llvm/gpu/thread.h"

#include <llvm-c/Target.h>

#include "backend/llvm/gpu/records.h"

static void annotate(Emitter *e, Ref function, const char *key, Word value) {
    LLVMMetadataRef items[] = {LLVMValueAsMetadata(function), LLVMMDStringInContext2(e->context, key, strlen(key)),
                               LLVMValueAsMetadata(ll_word(e, value))};
    LLVMMetadataRef node = LLVMMDNodeInContext2(e->context, items, COUNT_OF(items));
    LLVMAddNamedMetadataOperand(e->module, "nvvm.annotations", LLVMMetadataAsValue(e->context, node));
}

static LLVMTypeRef global_pointer(const Emitter *e) { return LLVMPointerTypeInContext(e->context, SPACE_GLOBAL); }

Ref entry_start(Emitter *e, const char *name, LLVMTypeRef *parameters, uint32_t count, uint32_t threads) {
    Ref function = LLVMAddFunction(e->module, name, LLVMFunctionType(ll_void(e), parameters, count, false));
    ll_attribute(e, function, "nounwind");
    ll_attribute(e, function, "convergent");
    /* Else LLVM makes `neg.f32` and `abs.f32` of logic on a float's sign bit, and those do not keep a NaN's bits. */
    ll_attribute(e, function, "noimplicitfloat");
    annotate(e, function, "kernel", 1);
    annotate(e, function, "maxntidx", threads);

    ll_move_to(e, LLVMAppendBasicBlockInContext(e->context, function, "entry"));
    return function;
}

void thread_start(GpuThread *t, Emitter *e, const GpuPlan *plan, const JoinedEntry *joined, const char *role,
                  uint32_t number, uint32_t threads, LoweringHook *hook) {
    const Function *kernel = plan->kernel;
    *t = (GpuThread){
        .e = e, .plan = plan, .kernel = kernel, .joined = joined, .lanes = kernel->lanes, .threads = threads};
    t->name = arena_format(&e->arena, "%s_%s%u", plan->symbol, role, number);

    if (joined) {
        t->frame = joined->frame;
        t->start = ll_block(e, role);
        LLVMBuildBr(e->builder, t->start);
        ll_move_to(e, t->start);
    } else {
        t->frame = LLVMGetParam(entry_start(e, t->name, (LLVMTypeRef[]){global_pointer(e)}, 1, threads), 0);
        t->start = ll_here(e);
    }

    lowering_start(&t->lowering, e, kernel, plan->facts, kernel->lanes, hook);
    t->tid = ll_by(e, LLVMAnd, thread_special(e, "tid.x"), threads - 1);
    t->cid = ll_by(e, LLVMAnd, t->tid, t->lanes - 1);
    if (t->lanes > GPU_WARP) t->exchange = thread_shared(t, "exchange", threads);
}

void thread_share_multiprocessor(GpuThread *t, uint32_t blocks) {
    annotate(t->e, LLVMGetBasicBlockParent(ll_here(t->e)), "minctasm", blocks);
}

Ref thread_special(Emitter *e, const char *name) {
    return ll_call(e, arena_format(&e->arena, "llvm.nvvm.read.ptx.sreg.%s", name), ll_int(e, 32), NULL, 0);
}

static Ref add_variable(Emitter *e, const char *name, Ref contents, unsigned space) {
    Ref variable = LLVMAddGlobalInAddressSpace(e->module, LLVMTypeOf(contents), name, space);
    LLVMSetInitializer(variable, contents);
    LLVMSetLinkage(variable, LLVMInternalLinkage);
    LLVMSetAlignment(variable, 4 * sizeof(Word));
    return variable;
}

Ref shared_words(Emitter *e, const char *name, uint64_t words) {
    return add_variable(e, name, LLVMGetUndef(LLVMArrayType2(ll_int(e, 32), words)), SPACE_SHARED);
}

Ref thread_shared(GpuThread *t, const char *name, uint64_t words) {
    return shared_words(t->e, arena_format(&t->e->arena, "%s_%s", t->name, name), words);
}

void thread_barrier(Emitter *e) { ll_call(e, "llvm.nvvm.barrier0", ll_void(e), NULL, 0); }

void thread_return_if(Emitter *e, Ref truth) {
    Detour detour = ll_detour(e, truth);
    LLVMBuildRetVoid(e->builder);
    ll_move_to(e, detour.after);
}

void thread_return_if_aborted(GpuThread *t) {
    Emitter *e = t->e;
    if (!t->plan->shape.scans) return;

    Ref wanted = load_aligned(e, ll_int(e, 64), ll_member(e, t->frame, offsetof(GpuHead, tiles_wanted)));
    thread_return_if(e, LLVMBuildIsNotNull(e->builder, wanted, ""));
}

Detour ll_when(Emitter *e, Ref truth) {
    LLVMBasicBlockRef then = ll_block(e, "when");
    Detour detour = {.before = ll_here(e), .after = ll_block(e, "after")};
    LLVMBuildCondBr(e->builder, truth, then, detour.after);
    ll_move_to(e, then);
    return detour;
}

static unsigned size_of(const Emitter *e, LLVMTypeRef type) {
    return (unsigned)LLVMStoreSizeOfType(LLVMGetModuleDataLayout(e->module), type);
}

Ref load_aligned(Emitter *e, LLVMTypeRef type, Ref pointer) {
    Ref load = LLVMBuildLoad2(e->builder, type, pointer, "");
    LLVMSetAlignment(load, size_of(e, type));
    return load;
}

/* A joined kernel's frame is in shared memory, where its steps change it. */
Ref load_invariant(Emitter *e, LLVMTypeRef type, Ref pointer) {
    static const char kind[] = "invariant.load";
    Ref load = load_aligned(e, type, pointer);
    if (LLVMGetPointerAddressSpace(LLVMTypeOf(pointer)) == SPACE_SHARED) return load;

    LLVMSetMetadata(load, LLVMGetMDKindIDInContext(e->context, kind, sizeof kind - 1),
                    LLVMMetadataAsValue(e->context, LLVMMDNodeInContext2(e->context, NULL, 0)));
    return load;
}

Ref store_aligned(Emitter *e, Ref value, Ref pointer) {
    Ref store = LLVMBuildStore(e->builder, value, pointer);
    LLVMSetAlignment(store, size_of(e, LLVMTypeOf(value)));
    return store;
}

Ref assemble(Emitter *e, const char *text, const char *constraints, LLVMTypeRef result, Ref *operands, uint32_t count) {
    static const char convergent[] = "convergent";
    LLVMTypeRef *types = ARENA_ARRAY(&e->arena, LLVMTypeRef, count);
    for (uint32_t i = 0; i < count; i++) types[i] = LLVMTypeOf(operands[i]);

    LLVMTypeRef type = LLVMFunctionType(result, types, count, false);
    Ref code = LLVMGetInlineAsm(type, text, strlen(text), constraints, strlen(constraints), true, false,
                                LLVMInlineAsmDialectATT, false);
    Ref call = LLVMBuildCall2(e->builder, type, code, operands, count, "");

    unsigned kind = LLVMGetEnumAttributeKindForName(convergent, sizeof convergent - 1);
    LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex, LLVMCreateEnumAttribute(e->context, kind, 0));
    return call;
}

/* These are atomic within one GPU. LLVM 19 can only ask for the scope of the whole system, which takes in the host and
 * other GPUs. */
Ref load_relaxed(Emitter *e, LLVMTypeRef type, Ref pointer) {
    if (type == ll_int(e, 64)) return assemble(e, "ld.relaxed.gpu.global.u64 $0, [$1];", "=l,l", type, REFS(pointer));
    return assemble(e, "ld.relaxed.gpu.global.u32 $0, [$1];", "=r,l", type, REFS(pointer));
}

void store_relaxed(Emitter *e, Ref value, Ref pointer) {
    if (ll_bits(value) == 64)
        assemble(e, "st.relaxed.gpu.global.u64 [$0], $1;", "l,l", ll_void(e), REFS(pointer, value));
    else
        assemble(e, "st.relaxed.gpu.global.u32 [$0], $1;", "l,r", ll_void(e), REFS(pointer, value));
}

/* At the start of the step or grid, so that it is loaded once however many loops and branches ask for it. */
static Ref load_once(GpuThread *t, uint32_t bits, size_t at) {
    const GpuShape *shape = &t->plan->shape;
    if (t->joined && at < gpu_results_at(shape)) return joined_parameter(t->e, t->joined, shape, bits, at);

    LLVMBasicBlockRef here = ll_here(t->e);
    LLVMPositionBuilder(t->e->builder, t->start, LLVMGetFirstInstruction(t->start));
    Ref value = load_invariant(t->e, ll_int(t->e, bits), ll_member(t->e, t->frame, at));
    ll_move_to(t->e, here);
    return value;
}

Ref frame_long(GpuThread *t, size_t at) { return load_once(t, 64, at); }

Ref port_length(GpuThread *t, uint32_t stream) {
    return frame_long(t, gpu_port_at(stream) + offsetof(GpuPort, length));
}

Ref port_record(GpuThread *t, uint32_t stream, Ref position) {
    Emitter *e = t->e;
    Ref address = frame_long(t, gpu_port_at(stream) + offsetof(GpuPort, address));
    Ref start = LLVMBuildIntToPtr(e->builder, address, global_pointer(e), "");
    return ll_past(e, start, ll_by(e, LLVMMul, position, t->kernel->streams.items[stream].type->bytes));
}

/* As an unsigned number, a position before the start is past the end too. */
Ref port_peek(GpuThread *t, const Instr *peek, Ref position) {
    Emitter *e = t->e;
    Ref distance = peek->kind == INSTR_PEEK ? ll_word(e, peek->distance) : value_word(&t->lowering, peek->operands[0]);
    position = ll_binary(e, LLVMAdd, position, LLVMBuildSExt(e->builder, distance, ll_int(e, 64), ""));

    return load_field_if(t, ll_compare(e, LLVMIntULT, position, port_length(t, peek->index)), peek->index,
                         port_record(t, peek->index, position), peek->word);
}

static Ref look_up(GpuThread *t, const Instr *lookup, Ref length) {
    Emitter *e = t->e;
    uint32_t last_offset = t->kernel->streams.items[lookup->index].words - 1 - lookup->word;
    Ref index = ll_least(e, value_word(&t->lowering, lookup->operands[0]), ll_by(e, LLVMSub, length, 1));
    Ref offset = value_word(&t->lowering, lookup->operands[1]);
    offset = ll_select(e, ll_compare(e, LLVMIntULT, offset, ll_word(e, last_offset)), offset, ll_word(e, last_offset));

    Ref record = port_record(t, lookup->index, ll_wide(e, index));
    return load_indexed_field_if(t, LLVMBuildIsNotNull(e->builder, length, ""), lookup->index, record, lookup->word,
                                 offset);
}

bool table_lower(GpuThread *t, Value value) {
    const Instr *instr = ir_at(t->kernel, value);
    if (!instr_reads_table(instr)) return false;

    Ref length = ll_resize(t->e, port_length(t, instr->index), 32);
    define_word(t, value, instr->kind == INSTR_LENGTH ? length : look_up(t, instr, length));
    return true;
}

LLVMTypeRef type_of_value(const GpuThread *t, Value value) {
    return ll_int(t->e, ir_at(t->kernel, value)->is_wide ? 64 : 32);
}

Ref ll_item(Emitter *e, LLVMTypeRef type, Ref pointer, Ref index) {
    index = ll_wide(e, index);
    return LLVMBuildGEP2(e->builder, type, pointer, &index, 1, "");
}

Ref home_of(GpuThread *t, Value value) {
    return ll_item(t->e, type_of_value(t, value), ll_member(t->e, t->frame, t->plan->homes[value]), t->cid);
}

Ref array_word_at(GpuThread *t, Ref rows, Ref address) {
    return ll_offset(t->e, rows, ll_binary(t->e, LLVMAdd, ll_by(t->e, LLVMMul, address, t->lanes), t->cid));
}

Ref thread_constants(GpuThread *t, const char *role, uint32_t number, const Word *words, uint32_t count) {
    Emitter *e = t->e;
    const char *name = arena_format(&e->arena, "%s_%s%u", t->plan->symbol, role, number);
    Ref table = LLVMGetNamedGlobal(e->module, name);
    if (table) return table;

    Ref bytes = LLVMConstStringInContext2(e->context, (const char *)words, count * sizeof *words, true);
    table = add_variable(e, name, bytes, SPACE_GLOBAL);
    LLVMSetGlobalConstant(table, true);
    return table;
}

static Ref table_of(GpuThread *t, uint32_t index) {
    const Array *array = &t->kernel->arrays.items[index];
    if (array->start != ARRAY_ARGUMENTS) return thread_constants(t, "table", index, array->constants, array->words);
    return ll_at(t->e, ll_member(t->e, t->frame, gpu_arguments_at(&t->plan->shape)), array->first_argument);
}

Ref table_word(GpuThread *t, uint32_t array, Ref address) {
    if (t->kernel->arrays.items[array].start == ARRAY_UNSET) return ll_word(t->e, 0);
    return load_invariant(t->e, ll_int(t->e, 32), ll_offset(t->e, table_of(t, array), address));
}

void define_word(GpuThread *t, Value value, Ref word) { value_define(&t->lowering, value, row_of(&t->lowering, word)); }

Ref fetch_value(GpuThread *t, Value value, bool invariant) {
    const Instr *instr = ir_at(t->kernel, value);
    LLVMTypeRef type = type_of_value(t, value);
    Bits bits = 0;
    if (ir_constant_bits(t->kernel, value, &bits)) return LLVMConstInt(type, bits, false);
    if (instr->kind == INSTR_CID) return t->cid;

    if (instr->kind == INSTR_ARGUMENT)
        return load_once(t, 32, gpu_arguments_at(&t->plan->shape) + instr->index * sizeof(Word));
    if (invariant && t->plan->facts[value].uniform)
        return load_once(t, LLVMGetIntTypeWidth(type), t->plan->homes[value]);
    return (invariant ? load_invariant : load_aligned)(t->e, type, home_of(t, value));
}

void define_imports(GpuThread *t, const GpuSegment *segment, bool invariant) {
    for (uint32_t i = 0; i < segment->imports.count; i++)
        define_word(t, segment->imports.items[i], fetch_value(t, segment->imports.items[i], invariant));
}

Ref combine_words(GpuThread *t, Op op, WordType type, Ref a, Ref b) {
    return ll_as_int(t->e, arith_emit(t->e, op, type, a, b, NULL));
}

Ref induction_at(GpuThread *t, Value phi, const Carry *carry, Ref round) {
    Ref first = value_word(&t->lowering, ir_at(t->kernel, phi)->operands[PHI_FIRST]);
    return ll_binary(t->e, LLVMAdd, first, ll_binary(t->e, LLVMMul, round, value_word(&t->lowering, carry->step)));
}
