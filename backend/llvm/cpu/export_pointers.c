/* The function that stands in for a C function, with its prototype. See ir/pointer_entry.h.
 *
 * C has no way to return a failure, so the few that there can be end the process with a message.
 */
#include "backend/llvm/cpu/c_abi.h"
#include "backend/llvm/cpu/layout.h"
#include "backend/llvm/cpu/object.h"

typedef struct {
    const Param *param; /* a value, or the input of a pointer */
    AbiPassing passing;
} AbiArgument;

typedef struct {
    LIST(AbiArgument) arguments;
    const AbiArgument *members; /* which follow those */
    const Param *returned;      /* or null */
    AbiPassing result;
    bool has_hidden_pointer; /* to the place for the result, before the others */
} AbiPrototype;

static AbiPrototype prototype_of(Emitter *e, const PointerEntry *entry, bool is_aarch64) {
    const Signature *signature = &entry->program->signature;
    AbiPrototype prototype = {.result = {ll_void(e), NULL}};
    AbiRegisters used = {.is_aarch64 = is_aarch64};
    const Param *params = signature->params.items;
    uint32_t count = signature->params.count;

    if (count && (params[count - 1].kind == PARAM_RESULT || params[count - 1].kind == PARAM_OUTPUT)) {
        prototype.returned = &params[--count];
        prototype.result = abi_result(e, &used, prototype.returned->type);
        prototype.has_hidden_pointer = !prototype.result.direct;
    }

    for (uint32_t i = 0; i < count; i++) {
        bool is_pointer = params[i].kind == PARAM_INPUT;
        LIST_PUSH(&e->arena, prototype.arguments,
                  (AbiArgument){&params[i], abi_parameter(e, &used, is_pointer ? NULL : params[i].type)});
        if (is_pointer) i += params[i + 1].kind == PARAM_OUTPUT ? 2 : 1;
    }

    prototype.arguments.count -= entry->members.count;
    if (entry->members.count) prototype.members = prototype.arguments.items + prototype.arguments.count;
    return prototype;
}

static Ref declare(Emitter *e, const AbiPrototype *prototype) {
    LIST(LLVMTypeRef) types = {0};
    if (prototype->has_hidden_pointer) LIST_PUSH(&e->arena, types, ll_pointer(e));
    for (uint32_t i = 0; i < prototype->arguments.count; i++) {
        LLVMTypeRef direct = prototype->arguments.items[i].passing.direct;
        LIST_PUSH(&e->arena, types, direct ? direct : ll_pointer(e));
    }

    LLVMTypeRef result = prototype->has_hidden_pointer ? ll_void(e) : prototype->result.direct;
    Ref function = LLVMAddFunction(e->module, "", LLVMFunctionType(result, types.items, types.count, false));
    ll_attribute(e, function, "nounwind");
    if (prototype->returned)
        abi_mark(e, function, prototype->has_hidden_pointer, prototype->result, prototype->returned->type);
    for (uint32_t i = 0; i < prototype->arguments.count; i++)
        abi_mark(e, function, 1 + prototype->has_hidden_pointer + i, prototype->arguments.items[i].passing,
                 prototype->arguments.items[i].param->type);

    ll_move_to(e, LLVMAppendBasicBlockInContext(e->context, function, "entry"));
    return function;
}

static void take_argument(Emitter *e, const AbiArgument *argument, Ref given, Ref arguments, Ref arrays) {
    const Param *param = argument->param;
    if (param->kind == PARAM_INPUT) {
        for (; param->kind != PARAM_VALUE; param++)
            ll_store(e, given, ll_member(e, arrays, param->index * sizeof(void *)));
        given = LLVMBuildPtrToInt(e->builder, given, ll_int(e, 64), "");
    } else if (param->type->kind != TYPE_WORD && argument->passing.direct) {
        Ref bytes = ll_local(e, argument->passing.direct);
        ll_store(e, given, bytes);
        given = bytes;
    }
    export_take_value(e, param, given, ll_at(e, arguments, param->index));
}

static void give_up_unless(Emitter *e, Ref ok, const char *name, Ref status) {
    LLVMBasicBlockRef fails = ll_block(e, "fails");
    LLVMBasicBlockRef usual = ll_block(e, "ok");
    ll_branch_rarely(e, LLVMBuildNot(e->builder, ok, ""), fails, usual);

    ll_move_to(e, fails);
    ll_call(e, "view_give_up", ll_void(e),
            REFS(ll_global(e, "", LLVMConstStringInContext2(e->context, name, strlen(name), false)), status));
    LLVMBuildUnreachable(e->builder);
    ll_move_to(e, usual);
}

Ref export_pointer_code(CpuUnit *unit, const ExportedEntry *entry, const char *name) {
    Emitter *e = &unit->e;
    Ref enclosed = enclose_code(unit, entry->code);
    Ref function = ll_function(e, arena_format(&e->arena, "checked.%s", name), ll_void(e), "pppp");
    if (entry->checked_level != CPU_UNKNOWN)
        give_up_unless(e,
                       ll_call(e, "cpu_supports", ll_int(e, 1),
                               REFS(dispatch_level_variable(e), ll_word(e, entry->checked_level))),
                       name, ll_word(e, RUN_CPU));

    Ref given[4];
    LLVMGetParams(function, given);
    ll_store(e, export_late_constant(e, entry->stack_bytes), ll_member(e, given[0], offsetof(NativeRun, stack_bytes)));
    LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(enclosed), enclosed, given, COUNT_OF(given), "");
    LLVMBuildRetVoid(e->builder);
    return function;
}

Ref export_pointer_entry(CpuUnit *unit, const PointerEntry *entry, Ref code, uint32_t usual_threads) {
    Emitter *e = &unit->e;
    const Signature *signature = &entry->program->signature;
    AbiPrototype prototype = prototype_of(e, entry, unit->cpu.level == CPU_AARCH64);
    Ref function = declare(e, &prototype);

    Ref run = ll_local_bytes(e, sizeof(NativeRun));
    Ref arguments = ll_local_bytes(e, signature->argument_words * sizeof(Word));
    Ref arrays = ll_local_bytes(e, signature->stream_count * sizeof(void *));
    Ref results = ll_local_bytes(e, MAX(prototype.returned ? prototype.returned->type->bytes : 0, sizeof(uint64_t[2])));
    ll_zero(e, results, signature->result_count);
    for (uint32_t i = 0; i < prototype.arguments.count; i++)
        take_argument(e, &prototype.arguments.items[i], LLVMGetParam(function, prototype.has_hidden_pointer + i),
                      arguments, arrays);

    for (uint32_t i = 0; i < entry->members.count; i++) {
        Ref owner = LLVMGetParam(function, prototype.has_hidden_pointer + entry->members.items[i].owner);
        take_argument(e, &prototype.members[i], ll_member(e, owner, entry->members.items[i].byte_offset), arguments,
                      arrays);
    }

    /* The caller's place for a struct may be one that the function reads, so the result goes there last. */
    if (prototype.returned && prototype.returned->kind == PARAM_OUTPUT)
        ll_store(e, results, ll_member(e, arrays, prototype.returned->index * sizeof(void *)));

    ll_call(e, "run_start", ll_void(e), REFS(run, ll_word(e, usual_threads)));
    LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(code), code, REFS(run, arguments, arrays, results), "");
    Ref status = ll_call(e, "run_finish", ll_int(e, 32), REFS(run));
    give_up_unless(e, LLVMBuildIsNull(e->builder, status, ""), entry->name, status);

    if (prototype.has_hidden_pointer)
        LLVMBuildMemCpy(e->builder, LLVMGetParam(function, 0), 1, results, 1,
                        ll_size(e, prototype.returned->type->bytes));
    if (prototype.returned && !prototype.has_hidden_pointer)
        LLVMBuildRet(e->builder, ll_load(e, prototype.result.direct, results));
    else
        LLVMBuildRetVoid(e->builder);
    return function;
}
