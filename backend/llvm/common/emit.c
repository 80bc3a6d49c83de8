/* Short forms of LLVM's calls. */
#include "backend/llvm/common/emit.h"

#include <assert.h>

enum { WORD_ALIGNMENT = sizeof(Word), LINE_ALIGNMENT = 64, RARITY = 1000 };

/* LLVM cannot recover from lack of memory. This much is enough for it to start, and to compile a usual entry. */
enum { LLVM_WORKING_BYTES = 32 << 20 };

static void dispose(void *context) {
    Emitter *e = context;
    if (memory_ran_out_in_cxx()) return;
    LLVMDisposeBuilder(e->builder);
    LLVMDisposeModule(e->module);
    LLVMContextDispose(e->context);
}

void emitter_start(Emitter *e, const char *name, Isa isa, uint32_t vector_lanes, bool fast_math) {
    memory_require(LLVM_WORKING_BYTES);

    *e = (Emitter){.context = LLVMContextCreate(), .isa = isa, .vector_lanes = vector_lanes, .fast_math = fast_math};
    e->module = LLVMModuleCreateWithNameInContext(name, e->context);
    e->builder = LLVMCreateBuilderInContext(e->context);
    cleanup_push(&e->disposing, dispose, e);
}

void emitter_free(Emitter *e) {
    cleanup_pop(&e->disposing);
    dispose(e);
    arena_free(&e->arena);
}

LLVMTypeRef ll_int(const Emitter *e, uint32_t bits) { return LLVMIntTypeInContext(e->context, bits); }

LLVMTypeRef ll_float(const Emitter *e) { return LLVMFloatTypeInContext(e->context); }

LLVMTypeRef ll_double(const Emitter *e) { return LLVMDoubleTypeInContext(e->context); }

LLVMTypeRef ll_pointer(const Emitter *e) { return LLVMPointerTypeInContext(e->context, 0); }

LLVMTypeRef ll_void(const Emitter *e) { return LLVMVoidTypeInContext(e->context); }

LLVMTypeRef ll_shaped(LLVMTypeRef element, uint32_t lanes) { return lanes ? LLVMVectorType(element, lanes) : element; }

uint32_t ll_lanes(Ref value) {
    LLVMTypeRef type = LLVMTypeOf(value);
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetVectorSize(type) : 0;
}

LLVMTypeRef ll_element(Ref value) {
    return ll_lanes(value) ? LLVMGetElementType(LLVMTypeOf(value)) : LLVMTypeOf(value);
}

bool ll_is_float(Ref value) {
    LLVMTypeKind kind = LLVMGetTypeKind(ll_element(value));
    return kind == LLVMFloatTypeKind || kind == LLVMDoubleTypeKind;
}

uint32_t ll_bits(Ref value) {
    if (!ll_is_float(value)) return LLVMGetIntTypeWidth(ll_element(value));
    return LLVMGetTypeKind(ll_element(value)) == LLVMFloatTypeKind ? 32 : 64;
}

bool ll_is_truth(Ref value) { return !ll_is_float(value) && LLVMGetIntTypeWidth(ll_element(value)) == 1; }

Ref ll_word(const Emitter *e, Word word) { return LLVMConstInt(ll_int(e, 32), word, false); }

Ref ll_size(const Emitter *e, uint64_t size) { return LLVMConstInt(ll_int(e, 64), size, false); }

Ref ll_words(Emitter *e, const Word *words, uint32_t count) {
    Ref *items = ARENA_ARRAY(&e->arena, Ref, count);
    for (uint32_t i = 0; i < count; i++) items[i] = ll_word(e, words[i]);
    return LLVMConstVector(items, count);
}

Ref ll_like(Emitter *e, Ref model, int64_t number) {
    LLVMTypeRef element = ll_element(model);
    Ref scalar = ll_is_float(model) ? LLVMConstReal(element, (double)number)
                                    : LLVMConstInt(element, (uint64_t)number, number < 0);
    return ll_splat(e, scalar, ll_lanes(model));
}

bool ll_constant(Ref value, Word *word) {
    if (!LLVMIsConstant(value)) return false;
    Ref first = ll_lanes(value) ? LLVMGetAggregateElement(value, 0) : value;
    if (!first || !LLVMIsAConstantInt(first) || LLVMConstIntGetZExtValue(first) > UINT32_MAX) return false;
    for (uint32_t lane = 1; lane < ll_lanes(value); lane++)
        if (LLVMGetAggregateElement(value, lane) != first) return false;
    *word = (Word)LLVMConstIntGetZExtValue(first);
    return true;
}

Ref ll_global(Emitter *e, const char *name, Ref contents) {
    Ref global = *name ? LLVMGetNamedGlobal(e->module, name) : NULL;
    if (global) return global;

    global = LLVMAddGlobal(e->module, LLVMTypeOf(contents), name);
    LLVMSetInitializer(global, contents);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    LLVMSetUnnamedAddress(global, LLVMGlobalUnnamedAddr);
    LLVMSetAlignment(global, sizeof(void *));
    return global;
}

Ref ll_zeros(Emitter *e, uint64_t bytes) {
    const char *name = arena_format(&e->arena, "zeros.%zu", (size_t)bytes);
    return ll_global(e, name, LLVMConstNull(LLVMArrayType2(ll_int(e, 8), bytes)));
}

Ref ll_table(Emitter *e, const Word *words, uint32_t count) {
    return ll_global(e, "", LLVMConstStringInContext2(e->context, (const char *)words, count * sizeof *words, true));
}

Ref ll_as_int(Emitter *e, Ref word) {
    if (!ll_is_float(word)) return word;
    return LLVMBuildBitCast(e->builder, word, ll_shaped(ll_int(e, ll_bits(word)), ll_lanes(word)), "");
}

Ref ll_as_float(Emitter *e, Ref word) {
    return LLVMBuildBitCast(e->builder, word,
                            ll_shaped(ll_bits(word) == 64 ? ll_double(e) : ll_float(e), ll_lanes(word)), "");
}

Ref ll_resize(Emitter *e, Ref integer, uint32_t bits) {
    return LLVMBuildIntCast2(e->builder, integer, ll_shaped(ll_int(e, bits), ll_lanes(integer)), false, "");
}

Ref ll_splat(Emitter *e, Ref scalar, uint32_t lanes) {
    if (!lanes) return scalar;
    Ref nothing = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(scalar), lanes));
    Ref first = LLVMBuildInsertElement(e->builder, nothing, scalar, ll_word(e, 0), "");
    return LLVMBuildShuffleVector(e->builder, first, nothing, LLVMConstNull(LLVMVectorType(ll_int(e, 32), lanes)), "");
}

Ref ll_lane(Emitter *e, Ref vector, uint32_t lane) {
    return ll_lanes(vector) ? LLVMBuildExtractElement(e->builder, vector, ll_word(e, lane), "") : vector;
}

Ref ll_shuffle(Emitter *e, Ref a, Ref b, const uint32_t *from, uint32_t count) {
    bool identity = count == ll_lanes(a);
    for (uint32_t i = 0; i < count; i++) identity = identity && (from[i] == i || from[i] == ANY_LANE);
    if (identity) return a;

    Ref second = b ? LLVMBuildBitCast(e->builder, b, LLVMTypeOf(a), "") : LLVMGetPoison(LLVMTypeOf(a));
    Ref *lanes = ARENA_ARRAY(&e->arena, Ref, count);
    for (uint32_t i = 0; i < count; i++)
        lanes[i] = from[i] == ANY_LANE ? LLVMGetPoison(ll_int(e, 32)) : ll_word(e, from[i]);

    return LLVMBuildShuffleVector(e->builder, a, second, LLVMConstVector(lanes, count), "");
}

Ref ll_concat(Emitter *e, const Ref *vectors, uint32_t count) {
    if (count == 1) return vectors[0];
    Ref low = ll_concat(e, vectors, count / 2);
    Ref high = ll_concat(e, vectors + count / 2, count / 2);

    uint32_t lanes = 2 * ll_lanes(low);
    uint32_t *from = ARENA_ARRAY(&e->arena, uint32_t, lanes);
    for (uint32_t i = 0; i < lanes; i++) from[i] = i;
    return ll_shuffle(e, low, high, from, lanes);
}

Ref ll_binary(Emitter *e, LLVMOpcode opcode, Ref a, Ref b) { return LLVMBuildBinOp(e->builder, opcode, a, b, ""); }

Ref ll_by(Emitter *e, LLVMOpcode opcode, Ref a, int64_t b) { return ll_binary(e, opcode, a, ll_like(e, a, b)); }

Ref ll_compare(Emitter *e, LLVMIntPredicate predicate, Ref a, Ref b) {
    return LLVMBuildICmp(e->builder, predicate, a, b, "");
}

Ref ll_compare_floats(Emitter *e, LLVMRealPredicate predicate, Ref a, Ref b) {
    return LLVMBuildFCmp(e->builder, predicate, a, b, "");
}

Ref ll_select(Emitter *e, Ref truth, Ref then, Ref otherwise) {
    return LLVMBuildSelect(e->builder, truth, then, otherwise, "");
}

Ref ll_intrinsic(Emitter *e, const char *name, Ref *operands, uint32_t count) {
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    assert(id);

    LLVMTypeRef type = LLVMTypeOf(operands[0]);
    Ref function = LLVMGetIntrinsicDeclaration(e->module, id, &type, 1);
    return LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(function), function, operands, count, "");
}

Ref ll_call(Emitter *e, const char *name, LLVMTypeRef result, Ref *operands, uint32_t count) {
    LLVMTypeRef *types = ARENA_ARRAY(&e->arena, LLVMTypeRef, count);
    for (uint32_t i = 0; i < count; i++) types[i] = LLVMTypeOf(operands[i]);

    LLVMTypeRef type = LLVMFunctionType(result, types, count, false);

    Ref function = LLVMGetNamedFunction(e->module, name);
    if (!function) function = LLVMAddFunction(e->module, name, type);
    assert(LLVMGlobalGetValueType(function) == type);
    return LLVMBuildCall2(e->builder, type, function, operands, count, "");
}

Ref ll_offset(Emitter *e, Ref pointer, Ref words) {
    Ref index = ll_lanes(words) ? words : ll_resize(e, words, 64);
    return LLVMBuildGEP2(e->builder, ll_int(e, 32), pointer, &index, 1, "");
}

Ref ll_past(Emitter *e, Ref pointer, Ref bytes) {
    Ref index = ll_resize(e, bytes, 64);
    return LLVMBuildGEP2(e->builder, ll_int(e, 8), pointer, &index, 1, "");
}

Ref ll_at(Emitter *e, Ref pointer, uint64_t words) { return ll_member(e, pointer, words * sizeof(Word)); }

Ref ll_member(Emitter *e, Ref pointer, size_t bytes) {
    Ref index = ll_size(e, bytes);
    return bytes ? LLVMBuildGEP2(e->builder, ll_int(e, 8), pointer, &index, 1, "") : pointer;
}

Ref ll_member_at(Emitter *e, Ref pointer, Ref count, uint32_t bytes) {
    Ref offset = ll_by(e, LLVMMul, LLVMBuildIntCast2(e->builder, count, ll_int(e, 64), true, ""), bytes);
    return LLVMBuildGEP2(e->builder, ll_int(e, 8), pointer, &offset, 1, "");
}

Ref ll_load(Emitter *e, LLVMTypeRef type, Ref pointer) {
    Ref load = LLVMBuildLoad2(e->builder, type, pointer, "");
    LLVMSetAlignment(load, WORD_ALIGNMENT);
    return load;
}

void ll_store(Emitter *e, Ref value, Ref pointer) {
    LLVMSetAlignment(LLVMBuildStore(e->builder, value, pointer), WORD_ALIGNMENT);
}

Ref ll_load_unaligned(Emitter *e, LLVMTypeRef type, Ref pointer) {
    Ref load = ll_load(e, type, pointer);
    LLVMSetAlignment(load, 1);
    return load;
}

void ll_store_unaligned(Emitter *e, Ref value, Ref pointer) {
    LLVMSetAlignment(LLVMBuildStore(e->builder, value, pointer), 1);
}

void ll_zero(Emitter *e, Ref pointer, uint64_t words) {
    LLVMBuildMemSet(e->builder, pointer, LLVMConstNull(ll_int(e, 8)), ll_size(e, words * sizeof(Word)), WORD_ALIGNMENT);
}

Ref ll_local(Emitter *e, LLVMTypeRef type) {
    LLVMBasicBlockRef here = ll_here(e);
    ll_move_to_entry(e);
    Ref local = LLVMBuildAlloca(e->builder, type, "");
    ll_move_to(e, here);
    return local;
}

Ref ll_local_bytes(Emitter *e, size_t bytes) {
    Ref local = ll_local(e, LLVMArrayType2(ll_int(e, 8), bytes));
    LLVMSetAlignment(local, bytes >= 4 * LINE_ALIGNMENT ? LINE_ALIGNMENT : sizeof(void *));
    return local;
}

Ref ll_function(Emitter *e, const char *name, LLVMTypeRef result, const char *parameters) {
    uint32_t count = (uint32_t)strlen(parameters);
    LLVMTypeRef *types = ARENA_ARRAY(&e->arena, LLVMTypeRef, count);
    for (uint32_t i = 0; i < count; i++)
        types[i] = parameters[i] == 'p' ? ll_pointer(e) : ll_int(e, parameters[i] == 's' ? 64 : 32);

    Ref function = LLVMAddFunction(e->module, name, LLVMFunctionType(result, types, count, false));
    LLVMSetLinkage(function, LLVMInternalLinkage);
    ll_attribute(e, function, "nounwind");

    ll_move_to(e, LLVMAppendBasicBlockInContext(e->context, function, "entry"));
    return function;
}

void ll_attribute(Emitter *e, Ref function, const char *name) {
    unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, LLVMCreateEnumAttribute(e->context, kind, 0));
}

void ll_text_attribute(Emitter *e, Ref function, const char *key, const char *value) {
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                            LLVMCreateStringAttribute(e->context, key, strlen(key), value, strlen(value)));
}

const char *ll_name(Emitter *e, Ref value) {
    size_t length = 0;
    const char *name = LLVMGetValueName2(value, &length);
    return arena_format(&e->arena, "%.*s", (int)length, name);
}

LLVMBasicBlockRef ll_here(const Emitter *e) { return LLVMGetInsertBlock(e->builder); }

LLVMBasicBlockRef ll_block(Emitter *e, const char *name) {
    return LLVMAppendBasicBlockInContext(e->context, LLVMGetBasicBlockParent(ll_here(e)), name);
}

void ll_move_to(Emitter *e, LLVMBasicBlockRef block) { LLVMPositionBuilderAtEnd(e->builder, block); }

void ll_move_to_entry(Emitter *e) {
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(LLVMGetBasicBlockParent(ll_here(e)));
    LLVMPositionBuilder(e->builder, entry, LLVMGetFirstInstruction(entry));
}

/* The choice may have been folded to a constant. */
static Ref mark_rare(Emitter *e, Ref choice) {
    static const char weights[] = "branch_weights";
    LLVMMetadataRef items[] = {LLVMMDStringInContext2(e->context, weights, sizeof weights - 1),
                               LLVMValueAsMetadata(ll_word(e, 1)), LLVMValueAsMetadata(ll_word(e, RARITY))};
    Ref node = LLVMMetadataAsValue(e->context, LLVMMDNodeInContext2(e->context, items, COUNT_OF(items)));

    if (LLVMIsAInstruction(choice)) LLVMSetMetadata(choice, LLVMGetMDKindIDInContext(e->context, "prof", 4), node);
    return choice;
}

void ll_branch_rarely(Emitter *e, Ref truth, LLVMBasicBlockRef rare, LLVMBasicBlockRef usual) {
    mark_rare(e, LLVMBuildCondBr(e->builder, truth, rare, usual));
}

Ref ll_select_rarely(Emitter *e, Ref truth, Ref rare, Ref usual) {
    return mark_rare(e, ll_select(e, truth, rare, usual));
}

Ref ll_phi(Emitter *e, Ref a, LLVMBasicBlockRef from_a, Ref b, LLVMBasicBlockRef from_b) {
    Ref phi = LLVMBuildPhi(e->builder, LLVMTypeOf(a), "");
    LLVMAddIncoming(phi, (Ref[]){a, b}, (LLVMBasicBlockRef[]){from_a, from_b}, b ? 2 : 1);
    return phi;
}

Detour ll_detour(Emitter *e, Ref truth) {
    LLVMBasicBlockRef rare = ll_block(e, "rare");
    Detour detour = {.before = ll_here(e), .after = ll_block(e, "usual")};
    ll_branch_rarely(e, truth, rare, detour.after);
    ll_move_to(e, rare);
    return detour;
}

void ll_rejoin(Emitter *e, Detour *detour) {
    detour->last = ll_here(e);
    LLVMBuildBr(e->builder, detour->after);
    ll_move_to(e, detour->after);
}

Ref ll_repeat(Emitter *e) {
    LLVMBasicBlockRef before = ll_here(e);
    LLVMBasicBlockRef head = ll_block(e, "repeat");
    LLVMBuildBr(e->builder, head);
    ll_move_to(e, head);
    return ll_phi(e, ll_size(e, 0), before, NULL, NULL);
}

void ll_until(Emitter *e, Ref index, Ref count) {
    Ref next = ll_by(e, LLVMAdd, index, 1);
    LLVMBasicBlockRef last = ll_here(e);
    LLVMBasicBlockRef after = ll_block(e, "repeated");

    LLVMAddIncoming(index, &next, &last, 1);
    LLVMBuildCondBr(e->builder, ll_compare(e, LLVMIntNE, next, count), LLVMGetInstructionParent(index), after);
    ll_move_to(e, after);
}

void ll_replace(Ref instr, Ref with) {
    LLVMReplaceAllUsesWith(instr, with);
    LLVMInstructionEraseFromParent(instr);
}

void ll_rewrite_all(Emitter *e, void (*rewrite)(Emitter *e, Ref instr)) {
    for (Ref function = LLVMGetFirstFunction(e->module); function; function = LLVMGetNextFunction(function)) {
        for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block; block = LLVMGetNextBasicBlock(block)) {
            for (Ref instr = LLVMGetFirstInstruction(block), next = NULL; instr; instr = next) {
                next = LLVMGetNextInstruction(instr);
                LLVMPositionBuilderBefore(e->builder, instr);
                rewrite(e, instr);
            }
        }
    }
}

void ll_choose_bits(Emitter *e, Ref instr) {
    if (!LLVMIsASelectInst(instr) || !ll_is_float(instr)) return;
    Ref then = ll_as_int(e, LLVMGetOperand(instr, 1));
    Ref otherwise = ll_as_int(e, LLVMGetOperand(instr, 2));
    ll_replace(instr, ll_as_float(e, ll_select(e, LLVMGetOperand(instr, 0), then, otherwise)));
}
