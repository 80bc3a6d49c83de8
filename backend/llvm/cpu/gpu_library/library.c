/* The functions that a C caller sees, and the module that holds them.
 *
 * The host's code only decides what to launch, so it is built for the architecture's oldest CPU, and needs no check.
 */
#include "backend/llvm/cpu/gpu_library/host_code.h"

/* A call's streams, arguments and results go on the heap if they take more than this. */
enum { STACK_BLOCK_BYTES = 4096 };

/* What an export hands to `gpu_library_call`. */
typedef struct {
    Emitter *e;
    Ref function;
    Ref given, numbers, results, arguments;
    uint32_t number_count;
} GpuExportCode;

/* Gives the block that holds them if it is on the heap. Each output and result has a number. */
static Ref allocate_block(GpuExportCode *export, const Signature *signature) {
    Emitter *e = export->e;
    size_t numbers_at = signature->stream_count * sizeof(GpuGiven);
    size_t results_at = numbers_at + signature->params.count * sizeof(HostExtent);
    size_t arguments_at = results_at + signature->result_count * sizeof(Word);
    size_t bytes = arguments_at + signature->argument_words * sizeof(Word);

    bool on_heap = bytes > STACK_BLOCK_BYTES;
    Ref block = on_heap ? ll_call(e, "malloc", ll_pointer(e), REFS(ll_size(e, bytes))) : ll_local_bytes(e, bytes);
    if (on_heap) {
        Detour lacking = ll_detour(e, LLVMBuildIsNull(e->builder, block, ""));
        LLVMBuildRet(e->builder, ll_word(e, RUN_MEMORY));
        ll_move_to(e, lacking.after);
    }

    export->given = block;
    export->numbers = ll_member(e, block, numbers_at);
    export->results = ll_member(e, block, results_at);
    export->arguments = ll_member(e, block, arguments_at);
    return on_heap ? block : NULL;
}

static void add_number(GpuExportCode *export, Ref place, size_t bytes) {
    Emitter *e = export->e;
    Ref extent = ll_member(e, export->numbers, export->number_count++ * sizeof(HostExtent));
    ll_store(e, place, ll_member(e, extent, offsetof(HostExtent, start)));
    ll_store(e, ll_size(e, bytes), ll_member(e, extent, offsetof(HostExtent, bytes)));
}

static void open_param(GpuExportCode *export, const Param *param, uint32_t position) {
    Emitter *e = export->e;
    Ref first = LLVMGetParam(export->function, position);
    if (param->kind == PARAM_VALUE) export_take_value(e, param, first, ll_at(e, export->arguments, param->index));
    if (param->kind == PARAM_RESULT) add_number(export, first, export_result_bytes(param));
    if (param->kind == PARAM_VALUE || param->kind == PARAM_RESULT) return;

    Ref given = ll_member(e, export->given, param->index * sizeof(GpuGiven));
    ll_store(e, first, ll_member(e, given, offsetof(GpuGiven, address)));
    ll_store(e, LLVMGetParam(export->function, position + 1), ll_member(e, given, offsetof(GpuGiven, records)));
    if (param->kind == PARAM_INPUT) return;

    Ref length = LLVMGetParam(export->function, position + 2);
    ll_store(e, length, ll_member(e, given, offsetof(GpuGiven, length)));
    add_number(export, length, sizeof(size_t));
}

static void close_param(GpuExportCode *export, const Param *param, uint32_t position) {
    if (param->kind == PARAM_RESULT)
        export_give_result(export->e, param, export->results, LLVMGetParam(export->function, position));
}

static void for_each_param(GpuExportCode *export, const Signature *signature,
                           void (*visit)(GpuExportCode *, const Param *, uint32_t)) {
    for (uint32_t i = 0, position = 0; i < signature->params.count; i++) {
        visit(export, &signature->params.items[i], position);
        position += export_parameter_count(&signature->params.items[i]);
    }
}

/* The CUDA stream comes last. It is one pointer, as a result is. */
static Ref declare(Emitter *e, const Signature *signature) {
    Signature longer = {0};
    for (uint32_t i = 0; i < signature->params.count; i++)
        LIST_PUSH(&e->arena, longer.params, signature->params.items[i]);
    LIST_PUSH(&e->arena, longer.params, (Param){.kind = PARAM_RESULT});
    return export_declare(e, &longer, false);
}

static Ref export_gpu_entry(Emitter *e, const Signature *signature, Ref description) {
    GpuExportCode export = {.e = e, .function = declare(e, signature)};
    Ref allocated = allocate_block(&export, signature);
    ll_zero(e, export.results, signature->result_count);
    for_each_param(&export, signature, open_param);

    Ref status = ll_call(e, "gpu_library_call", ll_int(e, 32),
                         REFS(description, LLVMGetLastParam(export.function), export.arguments, export.given,
                              export.results, export.numbers, ll_size(e, export.number_count)));

    Detour finished = ll_detour(e, ll_compare(e, LLVMIntULE, status, ll_word(e, RUN_FULL)));
    for_each_param(&export, signature, close_param);
    ll_rejoin(e, &finished);

    if (allocated) ll_call(e, "free", ll_void(e), REFS(allocated));
    LLVMBuildRet(e->builder, status);
    return export.function;
}

static Ref add_state(Emitter *e) {
    LLVMTypeRef type = LLVMArrayType2(ll_int(e, 64), sizeof(GpuLibrary) / sizeof(uint64_t));
    Ref state = LLVMAddGlobal(e->module, type, "gpu.library");
    LLVMSetInitializer(state, LLVMConstNull(type));
    LLVMSetLinkage(state, LLVMInternalLinkage);
    return state;
}

static uint32_t number_of(const Module *module, const Function *function) {
    uint32_t number = 0;
    while (module->functions.items[number] != function) number++;
    return number;
}

/* Gives the exports, which have no names yet. A program's scalar code runs in the default floating-point mode. */
static Ref *build_exports(GpuLibraryBuild *build, const CInterface *interface) {
    CpuUnit *unit = &build->unit;
    const GpuLibrarySource *source = build->source;
    const Module *placed = source->placed->module;
    uint32_t count = interface->entries.count;
    build->state = add_state(&unit->e);
    build->kernels = ARENA_ARRAY(&unit->arena, Ref, placed->functions.count);

    Ref *programs = ARENA_ARRAY(&unit->arena, Ref, count);
    for (uint32_t i = 0; i < count; i++) {
        const Function *entry =
            placed->functions.items[number_of(source->module, interface->entries.items[i].function)];
        if (entry->is_program) programs[i] = gpu_program_emit(build, entry);
    }
    cpu_adopt(&unit->cpu, &unit->e, NULL);

    Ref *exports = ARENA_ARRAY(&unit->arena, Ref, count);
    for (uint32_t i = 0; i < count; i++) {
        const CEntry *entry = &interface->entries.items[i];
        Ref program = programs[i] ? enclose_code(unit, programs[i]) : NULL;
        Ref description = constant_export(build, number_of(source->module, entry->function), entry->name, program);
        exports[i] = export_gpu_entry(&unit->e, &entry->function->signature, description);
    }
    return exports;
}

static bool write_library(GpuLibraryBuild *build, const CInterface *interface, NativeOutput output, const char *soname,
                          FILE *out, Diagnostics *diag) {
    Cpu *cpu = &build->unit.cpu;
    Emitter *e = &build->unit.e;
    Ref *exports = build_exports(build, interface);

    runtime_link_more(e, gpu_runtime_bitcode, gpu_runtime_bitcode_size);
    runtime_link(e, (CpuList){cpu, 1, 1});
    object_hide_all_but_exports(e);
    cpu_optimize(cpu, e, "globaldce");
    object_name_exports(e, interface, exports);

    if (output != NATIVE_LLVM)
        return object_write(cpu, interface, cpu_object(cpu, e, false), output, soname, out, diag);
    object_write_text(cpu, e, out);
    return true;
}

bool gpu_library_emit(const GpuLibrarySource *source, NativeOutput output, NativeOptions options, FILE *out,
                      Diagnostics *diag) {
    GpuLibraryBuild build = {.source = source};
    CpuUnit *unit = &build.unit;
    if (!unit_start(unit, source->module, options, diag)) return false;

    Cpu oldest;
    cpu_named(&unit->arena, unit->cpu.level == CPU_AARCH64 ? "aarch64" : "x86-64", &oldest, diag);
    unit_aim(unit, oldest);

    const CInterface *interface =
        header_plan_for_gpu(&unit->arena, source->module, source->entry, options.prefix, diag);
    if (interface && output == NATIVE_HEADER) header_write(interface, out);
    bool ok =
        interface && (output == NATIVE_HEADER || write_library(&build, interface, output, options.soname, out, diag));
    unit_free(unit);
    return ok;
}
