/* Compiles one entry into this process with LLVM's ORC, or loads what an earlier process has compiled. */
#include "backend/llvm/cpu/jit.h"

#include <stdlib.h>

#include "backend/llvm/cpu/object.h"
#include "runtime/native/chain.h"

#define ENTRY_SYMBOL "entry"
#define BLOCKS_SYMBOL "blocks"

enum { HUGE_BLOCKS = 1200, HUGE_RECORD = 1024, LOADING_BYTES = 32 << 20 };

/* All that generated code calls, other than the C library. */
/* clang-format off */
#define RUNTIME_FUNCTIONS(X) \
    X(run_allocate) X(run_allocate_unaligned) X(run_stop) X(batches_run) X(batch_lock) X(batch_unlock) \
    X(records_to_rows) X(rows_to_records) X(records_copy_runs) \
    X(port_close) X(port_fill) X(port_fill_all) X(port_put) X(port_put_stream) X(port_read_stream) \
    X(port_take_stream) X(port_window) X(port_write_nowhere) X(port_write_stream) \
    X(port_open_table) X(port_open_window) X(port_fill_window) X(port_copy_around) \
    X(chains_start) X(chains_finish) X(chains_stop) X(chains_free) X(chain_take_input) X(chain_deliver) X(chain_need) \
    X(chain_await) X(chain_drop) X(chain_drop_all) X(chain_copy) X(chain_call) X(chain_length) X(chain_append) \
    X(chain_fill) X(chain_slice) X(chain_recast) X(chain_strided) X(chain_project) X(chain_gather) X(chain_scatter) \
    X(chain_scatter_strided) X(chain_run_at_once) \
    X(host_append) X(host_check_length) X(host_copy) X(host_drop) X(host_fill) X(host_gather) \
    X(host_get) X(host_project) X(host_push) X(host_range) X(host_recast) X(host_scatter) X(host_scatter_strided) \
    X(host_scatter_add) X(host_set) X(host_slice) X(host_strided) X(host_clear_padding) \
    X(host_blocks_do) X(host_blocks_advance) X(host_blocks_push) X(host_blocks_stack)
/* clang-format on */

static LLVMErrorRef define_runtime(LLVMOrcLLJITRef jit) {
    LLVMOrcCSymbolMapPair symbols[] = {
#define X(name) {LLVMOrcLLJITMangleAndIntern(jit, #name), {(uintptr_t)name, {LLVMJITSymbolGenericFlagsExported, 0}}},
        RUNTIME_FUNCTIONS(X)
#undef X
    };
    return LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(jit), LLVMOrcAbsoluteSymbols(symbols, COUNT_OF(symbols)));
}

static bool load(NativeCode *code, Diagnostics *diag) {
    LLVMOrcExecutorAddress address = 0;
    LLVMOrcExecutorAddress blocks = 0;
    LLVMErrorRef error = LLVMOrcCreateLLJIT(&code->jit, NULL);
    if (!error) error = define_runtime(code->jit);
    if (!error) {
        LLVMMemoryBufferRef object =
            LLVMCreateMemoryBufferWithMemoryRangeCopy(code->object, code->object_bytes, "entry");
        error = LLVMOrcLLJITAddObjectFile(code->jit, LLVMOrcLLJITGetMainJITDylib(code->jit), object);
    }
    if (!error) error = LLVMOrcLLJITLookup(code->jit, &address, ENTRY_SYMBOL);
    if (!error && code->options.blocks) error = LLVMOrcLLJITLookup(code->jit, &blocks, BLOCKS_SYMBOL);

    memcpy((void *)&code->blocks, &blocks, sizeof blocks);
    memcpy((void *)&code->code, &address, sizeof code->code);
    if (!error) return true;

    char *message = LLVMGetErrorMessage(error);
    diag_error(diag, NOWHERE, "cannot load native code: %s", message);
    LLVMDisposeErrorMessage(message);
    return false;
}

/* LLVM's register allocator takes time quadratic in the blocks of a function, and in the words of a record, which are
 * all live at once: seconds from here on, and soon minutes. */
static bool is_huge(const CpuUnit *unit) {
    if (unit->longest_record > HUGE_RECORD) return true;
    for (Ref function = LLVMGetFirstFunction(unit->e.module); function; function = LLVMGetNextFunction(function))
        if (LLVMCountBasicBlocks(function) > HUGE_BLOCKS) return true;
    return false;
}

static void unload(void *context) {
    const NativeCode *code = context;
    if (code->jit && !memory_ran_out_in_cxx()) LLVMConsumeError(LLVMOrcDisposeLLJIT(code->jit));
}

static void show_as(Ref value, const char *symbol) {
    LLVMSetValueName2(value, symbol, strlen(symbol));
    LLVMSetLinkage(value, LLVMExternalLinkage);
}

static Ref compile_entry(CpuUnit *unit, NativeCode *code, const BlockPlan *plan) {
    if (!plan && !code->entry->is_program) return unit_kernel(unit, code->entry, NULL);
    if (!plan) {
        ChainPlan chains = cpu_plan(&unit->cpu, unit->catalog, code->entry).chains;
        code->sites = chains.program;
        return unit_program(unit, &chains, NULL);
    }

    BlockCode blocks = unit_blocks(unit, plan);
    show_as(blocks.entry, BLOCKS_SYMBOL);
    code->sites = plan->wiring;
    return blocks.push;
}

static void dispose_object(void *object) { LLVMDisposeMemoryBuffer(object); }

/* Takes the object. */
static void keep_object(NativeCode *code, Arena *arena, LLVMMemoryBufferRef object) {
    Cleanup disposing;
    cleanup_push(&disposing, dispose_object, object);
    code->object_bytes = LLVMGetBufferSize(object);
    code->object = ARENA_COPY(arena, char, LLVMGetBufferStart(object), code->object_bytes);
    cleanup_pop(&disposing);
    dispose_object(object);
}

/* Moves the arena, in which the code lies, into the code. */
static NativeCode *kept_if(bool is_loaded, NativeCode *code, Arena *arena) {
    arena_keep(&code->arena, arena);
    if (is_loaded) return code;
    native_free(code);
    return NULL;
}

NativeCode *native_compile(const Module *module, const Function *entry, NativeOptions options, Diagnostics *diag) {
    CpuUnit unit;
    if (!unit_start(&unit, module, options, diag)) return NULL;

    bool ok = cpu_runs_here(&unit.cpu) ||
              diag_error(diag, NOWHERE, "code for '%s' needs instructions that this CPU lacks", unit.cpu.name);
    const BlockPlan *plan = ok && options.blocks ? unit_plan_blocks(&unit, entry, diag) : NULL;
    if (!ok || (options.blocks && !plan)) {
        unit_free(&unit);
        return NULL;
    }

    NativeCode *code = ARENA_NEW(&unit.arena, NativeCode);
    *code = (NativeCode){.module = module, .entry = entry, .options = options};
    Ref function = compile_entry(&unit, code, plan);
    const char *name = ll_name(&unit.e, function);
    const Function *kernel = plan || entry->is_program ? NULL : unit_optimized(&unit, entry);
    code->uses = in_place_uses(&unit.arena, &entry->signature, kernel);

    cpu_adopt(&unit.cpu, &unit.e, NULL);
    show_as((plan ? enclose_push : enclose_code)(&unit, function), ENTRY_SYMBOL);
    cpu_optimize(&unit.cpu, &unit.e, "globaldce");

    StackGauge gauge;
    keep_object(code, &unit.arena, stack_measured_object(&unit, is_huge(&unit), &gauge));
    code->stack_bytes = stack_to_allocate(&gauge, name, false);

    Cleanup unloading;
    cleanup_push(&unloading, unload, code);
    bool loaded = load(code, diag);
    emitter_free(&unit.e);
    cleanup_pop(&unloading);
    return kept_if(loaded, code, &unit.arena);
}

void native_free(NativeCode *code) {
    if (!code) return;
    Arena arena = code->arena;
    NativeCode outside = *code;
    arena_free(&arena);
    unload(&outside);
}

/* ---- Saved code ---- */

/* Saved code is this, then a `StreamUse` for each stream, and then the object. */
typedef struct {
    uint64_t stack_bytes, streams, object_bytes, in_blocks;
} SavedHead;

bool native_describe_target(const Module *module, NativeOptions options, FILE *out, Diagnostics *diag) {
    CpuUnit unit;
    if (!unit_start(&unit, module, options, diag)) return false;

    unsigned major = 0, minor = 0, patch = 0;
    LLVMGetVersion(&major, &minor, &patch);
    fprintf(out, "LLVM %u.%u.%u\ncpu %s, level %d, on level %d\n", major, minor, patch, unit.cpu.name, unit.cpu.level,
            cpu_level());
    fprintf(out, "fast math %d, flush %d, blocks %d\n", options.fast_math, options.flush_subnormals, options.blocks);
    unit_free(&unit);
    return true;
}

void native_save(const NativeCode *code, FILE *out) {
    SavedHead head = {code->stack_bytes, code->entry->signature.stream_count, code->object_bytes, code->options.blocks};
    fwrite(&head, sizeof head, 1, out);
    fwrite(code->uses, sizeof *code->uses, head.streams, out);
    fwrite(code->object, 1, code->object_bytes, out);
}

NativeCode *native_restore(const Module *module, const Function *entry, NativeOptions options, const char *saved,
                           size_t size, Diagnostics *diag) {
    uint32_t streams = entry->signature.stream_count;
    size_t object_at = sizeof(SavedHead) + streams * sizeof(StreamUse);
    SavedHead head = {0};
    if (size > object_at) memcpy(&head, saved, sizeof head);
    if (size <= object_at || head.streams != streams || head.object_bytes != size - object_at ||
        head.in_blocks != options.blocks) {
        diag_error(diag, NOWHERE, "these bytes are not the saved code of '%s'", entry->signature.name);
        return NULL;
    }

    memory_require(LOADING_BYTES);
    Arena arena = {0};
    NativeCode *code = ARENA_NEW(&arena, NativeCode);
    StreamUse *uses = ARENA_ARRAY(&arena, StreamUse, streams);
    memcpy(uses, saved + sizeof head, streams * sizeof *uses);
    *code = (NativeCode){.module = module,
                         .entry = entry,
                         .options = options,
                         .uses = uses,
                         .stack_bytes = head.stack_bytes,
                         .object = ARENA_COPY(&arena, char, saved + object_at, head.object_bytes),
                         .object_bytes = head.object_bytes};

    cpu_register_targets();
    Cleanup unloading;
    cleanup_push(&unloading, unload, code);
    bool loaded = load(code, diag);
    cleanup_pop(&unloading);
    return kept_if(loaded, code, &arena);
}

/* ---- Failures ---- */

static void report_at(const NativeCode *code, const Function *sites, const NativeFailure *failure, Diagnostics *diag) {
    const Instr *site =
        sites && failure->site && failure->site < sites->instrs.count ? ir_at(sites, failure->site) : NULL;
    Place place = site ? site->place : code->entry->signature.place;

    diag->lacked_memory |= failure->lacked_memory;
    if (site && site->text && failure->by_assert)
        diag_error(diag, place, ASSERT_FAILED "%s", site->text);
    else
        diag_error(diag, place, "%s", failure->text);
}

/* Restored code has never been planned in this process, so its first failure pays for that. */
void native_explain(const NativeCode *code, const NativeFailure *failure, Diagnostics *diag) {
    if (code->sites || !failure->site) {
        report_at(code, code->sites, failure, diag);
        return;
    }

    CpuUnit unit;
    if (!unit_start(&unit, code->module, code->options, diag)) return;
    const Function *sites = NULL;
    if (code->options.blocks) {
        const BlockPlan *plan = unit_plan_blocks(&unit, code->entry, diag);
        sites = plan ? plan->wiring : NULL;
    } else if (code->entry->is_program) {
        sites = cpu_plan(&unit.cpu, unit.catalog, code->entry).chains.program;
    }

    report_at(code, sites, failure, diag);
    unit_free(&unit);
}
