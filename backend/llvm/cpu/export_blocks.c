/* The four functions that a C caller sees of an entry that runs in blocks. */
#include "backend/llvm/cpu/object.h"

static Ref call_member(Emitter *e, Ref call, size_t offset) {
    return ll_load(e, ll_pointer(e), ll_member(e, call, offset));
}

static void set_buffer(Emitter *e, Ref buffers, uint32_t index, Ref data, Ref count, Ref length) {
    Ref buffer = ll_member(e, buffers, index * sizeof(HostBlockBuffer));
    ll_store(e, data, ll_member(e, buffer, offsetof(HostBlockBuffer, data)));
    ll_store(e, count, ll_member(e, buffer, offsetof(HostBlockBuffer, count)));
    if (length) ll_store(e, length, ll_member(e, buffer, offsetof(HostBlockBuffer, length)));
}

/* The state is the function's first parameter. */
static void take_parameters(Emitter *e, const Signature *signature, Ref function, Ref call) {
    Ref arguments = call_member(e, call, offsetof(HostBlockCall, arguments));
    Ref buffers = call_member(e, call, offsetof(HostBlockCall, buffers));
    uint32_t results = 0;

    for (uint32_t i = 0, position = 1; i < signature->params.count; i++) {
        const Param *param = &signature->params.items[i];
        Ref given = LLVMGetParam(function, position);

        if (param->kind == PARAM_VALUE)
            export_take_value(e, param, given, ll_at(e, arguments, param->index));
        else if (param->kind == PARAM_RESULT)
            set_buffer(e, buffers, signature->stream_count + results++, given, ll_size(e, export_result_bytes(param)),
                       NULL);
        else
            set_buffer(e, buffers, param->index, given, LLVMGetParam(function, position + 1),
                       param->kind == PARAM_OUTPUT ? LLVMGetParam(function, position + 2) : NULL);
        position += export_parameter_count(param);
    }
}

static void give_results(Emitter *e, const Signature *signature, Ref function, Ref call) {
    Ref results = call_member(e, call, offsetof(HostBlockCall, results));
    for (uint32_t i = 0, position = 1; i < signature->params.count; i++) {
        const Param *param = &signature->params.items[i];
        if (param->kind == PARAM_RESULT) export_give_result(e, param, results, LLVMGetParam(function, position));
        position += export_parameter_count(param);
    }
}

static Ref export_push(CpuUnit *unit, const ExportedEntry *entry, Ref enclosed, bool is_last) {
    Emitter *e = &unit->e;
    Ref function = export_declare(e, entry->signature, true);
    Ref state = LLVMGetParam(function, 0);
    export_check_cpu(e, entry->checked_level);

    Ref call = ll_call(e, "host_blocks_call", ll_pointer(e), REFS(state));
    take_parameters(e, entry->signature, function, call);
    ll_store(e, export_late_constant(e, entry->block_stack_bytes),
             ll_member(e, state, offsetof(NativeRun, stack_bytes)));

    /* The status stays as it is if there is no memory for a stack. */
    Ref none = LLVMConstNull(ll_pointer(e));
    Ref place = ll_local(e, ll_int(e, 32));
    ll_store(e, ll_word(e, RUN_MEMORY), place);
    LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(enclosed), enclosed,
                   REFS(state, is_last ? place : none, none, place), "");
    Ref status = ll_load(e, ll_int(e, 32), place);

    if (is_last) {
        Detour detour = ll_detour(e, ll_compare(e, LLVMIntULE, status, ll_word(e, RUN_FULL)));
        give_results(e, entry->signature, function, call);
        ll_rejoin(e, &detour);
    }
    LLVMBuildRet(e->builder, status);
    return function;
}

static Ref export_plain(Emitter *e, LLVMTypeRef result, const char *parameters) {
    Ref function = ll_function(e, "", result, parameters);
    LLVMSetLinkage(function, LLVMExternalLinkage);
    return function;
}

void export_blocks(CpuUnit *unit, const ExportedEntry *entry, Ref exports[BLOCK_FUNCTION_COUNT]) {
    Emitter *e = &unit->e;
    Ref enclosed = enclose_push(unit, entry->blocks.push);
    exports[BLOCK_PUSH] = export_push(unit, entry, enclosed, false);
    exports[BLOCK_FINISH] = export_push(unit, entry, enclosed, true);

    exports[BLOCK_OPEN] = export_plain(e, ll_pointer(e), "");
    LLVMBuildRet(e->builder, ll_call(e, "host_blocks_open", ll_pointer(e), REFS(entry->blocks.entry)));

    exports[BLOCK_CLOSE] = export_plain(e, ll_void(e), "p");
    ll_call(e, "host_blocks_close", ll_void(e), REFS(LLVMGetParam(exports[BLOCK_CLOSE], 0)));
    LLVMBuildRetVoid(e->builder);
}
