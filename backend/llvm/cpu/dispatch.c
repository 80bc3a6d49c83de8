/* Chooses at run time among copies of a function that were built for different CPUs.
 *
 * The first call asks the CPU for its level, which is then kept for good. Every call compares that with each copy's
 * and jumps. Unlike an `ifunc` this needs nothing of the loader, so static programs can have it too, and unlike a table
 * of functions it leaves no pointer in writable memory. All of an object's functions go by the one level, so a state
 * of blocks is always pushed by the copy that opened it.
 */
#include "backend/llvm/cpu/object.h"

#define LEVEL_VARIABLE "cpu.level"

Ref dispatch_level_variable(Emitter *e) {
    Ref known = LLVMGetNamedGlobal(e->module, LEVEL_VARIABLE);
    if (known) return known;

    known = LLVMAddGlobal(e->module, ll_int(e, 32), LEVEL_VARIABLE);
    LLVMSetInitializer(known, ll_word(e, CPU_UNKNOWN));
    LLVMSetLinkage(known, LLVMInternalLinkage);
    return known;
}

Ref dispatch_known_level(Emitter *e) {
    Ref level = ll_load(e, ll_int(e, 32), dispatch_level_variable(e));
    LLVMSetOrdering(level, LLVMAtomicOrderingMonotonic);
    return level;
}

void dispatch_name_variant(Emitter *e, Ref function, const char *name, const Cpu *cpu) {
    const char *whole = arena_format(&e->arena, "%s.%s", name, cpu->name);
    LLVMSetValueName2(function, whole, strlen(whole));
}

static Ref add_function_like(Emitter *e, const char *name, Ref model) {
    Ref function = LLVMAddFunction(e->module, name, LLVMGlobalGetValueType(model));
    LLVMSetFunctionCallConv(function, LLVMGetFunctionCallConv(model));
    ll_attribute(e, function, "nounwind");
    ll_attribute(e, function, "noinline");
    ll_move_to(e, LLVMAppendBasicBlockInContext(e->context, function, "entry"));
    return function;
}

/* Ends the block with a jump that hands on all the parameters, so it takes no stack. */
static void jump_with_parameters(Emitter *e, Ref target) {
    Ref function = LLVMGetBasicBlockParent(ll_here(e));
    uint32_t count = LLVMCountParams(function);
    Ref *given = ARENA_ARRAY(&e->arena, Ref, count + 1);
    LLVMGetParams(function, given);

    Ref result = LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(target), target, given, count, "");
    LLVMSetInstructionCallConv(result, LLVMGetFunctionCallConv(target));
    LLVMSetTailCallKind(result, LLVMTailCallKindMustTail);
    if (LLVMTypeOf(result) == ll_void(e))
        LLVMBuildRetVoid(e->builder);
    else
        LLVMBuildRet(e->builder, result);
}

/* Jumps to the newest variant that the level allows, or else to `otherwise`, which may be the oldest. */
static void jump_by_level(Emitter *e, CpuList cpus, const Ref *variants, Ref otherwise) {
    Ref level = dispatch_known_level(e);
    uint32_t oldest = otherwise == variants[0] ? 1 : 0;
    for (uint32_t i = cpus.count; i-- > oldest;) {
        LLVMBasicBlockRef fits = ll_block(e, "fits");
        LLVMBasicBlockRef older = ll_block(e, "older");
        CpuLevel least = i > 0 ? cpus.items[i].level : CPU_X86_64;
        LLVMBuildCondBr(e->builder, ll_compare(e, LLVMIntUGE, level, ll_word(e, least)), fits, older);

        ll_move_to(e, fits);
        jump_with_parameters(e, variants[i]);
        ll_move_to(e, older);
    }
    jump_with_parameters(e, otherwise);
}

/* Finding the level is a call, around which the parameters must be saved. In a function of its own, that costs the
 * later calls nothing. */
static Ref emit_first_call(Emitter *e, CpuList cpus, const Ref *variants, const char *name) {
    Ref function = add_function_like(e, arena_format(&e->arena, "first_call.%s", name), variants[0]);
    ll_attribute(e, function, "cold");
    ll_call(e, "cpu_supports", ll_int(e, 1), REFS(dispatch_level_variable(e), ll_word(e, CPU_X86_64)));
    jump_by_level(e, cpus, variants, variants[0]);
    return function;
}

Ref dispatch_emit(Emitter *e, CpuList cpus, const Ref *variants, const char *name) {
    for (uint32_t i = 0; i < cpus.count; i++) {
        dispatch_name_variant(e, variants[i], name, &cpus.items[i]);
        ll_attribute(e, variants[i], "noinline");
    }

    Ref first_call = emit_first_call(e, cpus, variants, name);
    Ref dispatcher = add_function_like(e, "", variants[0]);
    jump_by_level(e, cpus, variants, first_call);
    return dispatcher;
}
