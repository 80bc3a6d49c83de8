/* Writes entries as a file that stands alone.
 *
 * The runtime is linked in as bitcode and made internal, so only the entries are visible, any number of objects can
 * go into one program, and what an entry does not use is left out. With several CPUs, the module has all the code of
 * the entries once for each, a *variant*, and what is visible only chooses among those.
 */
#include "backend/llvm/cpu/object.h"

#include <llvm-c/Object.h>
#include <stdlib.h>

/* Inlines the runtime's short paths, and folds the description of a main loop into them. */
#define RUNTIME_PASSES                                                                                                 \
    "globaldce,function(mem2reg),cgscc(inline),function(sccp,loop(loop-rotate,loop-unroll-full),sroa,instsimplify),"   \
    "globaldce"

/* Drops what direct code leaves of its ports and arguments. It is slow on long records, so it needs such code. */
#define DIRECT_PASSES ",function(sccp,simplifycfg,sroa,instsimplify,dse)"

#define STACK_SECTION ".rodata.streamc_stacks"

/* The stack that code needs is known only after it has been generated. So exports read it from a table, which is filled
 * in afterwards. */
typedef struct {
    Ref global;
    LIST(Ref) functions; /* whose need each item is; null where there is none */
    const char **names;  /* of those, which unlike them outlast the optimiser */
} StackTable;

/* The items of an entry. */
enum { STACK_OF_CODE, STACK_OF_DIRECT, STACK_OF_PUSH, STACKS_OF_ENTRY };

typedef struct {
    CpuUnit *unit;
    CpuList cpus;
    const CInterface *interface;
    const BlockPlan *const *blocks; /* by entry */
    uint32_t threads;
    StackTable stacks;
    bool has_direct_code;
} ObjectBuild;

/* The exports have no names yet. Unwind tables let debuggers and profilers see through every function, and
 * probes keep any frame from stepping over the stack's guard page. */
void object_hide_all_but_exports(Emitter *e) {
    LLVMAttributeRef unwinds = LLVMCreateEnumAttribute(e->context, LLVMGetEnumAttributeKindForName("uwtable", 7), 2);
    for (Ref function = LLVMGetFirstFunction(e->module); function; function = LLVMGetNextFunction(function)) {
        size_t length = 0;

        LLVMGetValueName2(function, &length);
        if (LLVMIsDeclaration(function)) continue;
        if (length) LLVMSetLinkage(function, LLVMInternalLinkage);
        LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, unwinds);
        ll_text_attribute(e, function, "probe-stack", "inline-asm");
    }
}

/* An internal function or table that has the name gives it up. */
static void name_export(Emitter *e, Ref function, const char *name) {
    Ref other = LLVMGetNamedFunction(e->module, name);
    if (!other) other = LLVMGetNamedGlobal(e->module, name);
    if (other) LLVMSetValueName2(other, "", 0);
    LLVMSetValueName2(function, name, strlen(name));
}

void object_name_exports(Emitter *e, const CInterface *interface, const Ref *exports) {
    for (uint32_t i = 0; i < interface->symbols.count; i++) name_export(e, exports[i], interface->symbols.items[i]);
}

void object_write_text(const Cpu *cpu, Emitter *e, FILE *out) {
    cpu_protect_branches(cpu, e);
    char *text = LLVMPrintModuleToString(e->module);
    fputs(text, out);
    LLVMDisposeMessage(text);
}

bool object_write(const Cpu *cpu, const CInterface *interface, LLVMMemoryBufferRef object, NativeOutput output,
                  const char *soname, FILE *out, Diagnostics *diag) {
    const char *bytes = LLVMGetBufferStart(object);
    size_t size = LLVMGetBufferSize(object);

    if (output == NATIVE_OBJECT) fwrite(bytes, 1, size, out);
    if (output == NATIVE_ARCHIVE) archive_write(interface, bytes, size, out);
    bool ok = output != NATIVE_SHARED || shared_link(cpu, bytes, size, soname, out, diag);

    LLVMDisposeMemoryBuffer(object);
    return ok;
}

static void start_stack_table(Emitter *e, StackTable *table, uint32_t count) {
    LLVMTypeRef type = LLVMArrayType2(ll_int(e, 64), count);
    table->global = LLVMAddGlobal(e->module, type, "stack.bytes");
    LLVMSetInitializer(table->global, LLVMConstNull(type));
    LLVMSetGlobalConstant(table->global, true);
    LLVMSetLinkage(table->global, LLVMInternalLinkage);
    LLVMSetSection(table->global, STACK_SECTION);
}

/* Gives the address of the item. */
static Ref add_stack_item(Emitter *e, StackTable *table, Ref function) {
    Ref index = ll_size(e, table->functions.count);
    LIST_PUSH(&e->arena, table->functions, function);
    return LLVMConstGEP2(ll_int(e, 64), table->global, &index, 1);
}

static void keep_stack_names(Emitter *e, StackTable *table) {
    table->names = ARENA_ARRAY(&e->arena, const char *, table->functions.count);
    for (uint32_t i = 0; i < table->functions.count; i++)
        if (table->functions.items[i]) table->names[i] = ll_name(e, table->functions.items[i]);
}

static ExportedEntry compile_entry(CpuUnit *unit, const Function *function, const BlockPlan *blocks,
                                   StackTable *stacks) {
    ExportedEntry entry = {.signature = &function->signature, .borrower = arguments_borrower(function)};
    ChainPlan plan = function->is_program ? cpu_plan(&unit->cpu, unit->catalog, function).chains : (ChainPlan){0};
    entry.code =
        function->is_program ? unit_program(unit, &plan, entry.borrower) : unit_kernel(unit, function, entry.borrower);

    const Function *kernel = function->is_program ? NULL : unit_optimized(unit, function);
    entry.uses = in_place_uses(&unit->arena, entry.signature, kernel);
    entry.direct = direct_emit(unit, function, kernel ? NULL : &plan, entry.borrower);
    if (entry.direct.code) entry.direct.code = export_direct(unit, &entry);

    entry.stack_bytes = add_stack_item(&unit->e, stacks, entry.code);
    entry.direct_stack_bytes = add_stack_item(&unit->e, stacks, entry.direct.code);

    if (blocks) entry.blocks = unit_blocks(unit, blocks);
    entry.block_stack_bytes = add_stack_item(&unit->e, stacks, entry.blocks.push);
    return entry;
}

/* The oldest CPU's exports get every call that no other variant takes, so only they have to check the CPU. */
static CpuLevel level_to_check(CpuList cpus, uint32_t variant) {
    return variant == 0 && cpus.items[0].level > CPU_X86_64 ? cpus.items[0].level : CPU_UNKNOWN;
}

/* So a profile or a backtrace says which variant ran. */
static void name_variant_functions(CpuUnit *unit, Ref after) {
    Emitter *e = &unit->e;
    Ref first = after ? LLVMGetNextFunction(after) : LLVMGetFirstFunction(e->module);
    for (Ref function = first; function; function = LLVMGetNextFunction(function)) {
        const char *name = ll_name(e, function);
        if (*name && !LLVMIsDeclaration(function)) dispatch_name_variant(e, function, name, &unit->cpu);
    }
}

/* Compiles every entry for one of the CPUs. Gives the exports, in the order of the interface's symbols. */
static Ref *build_variant(ObjectBuild *build, uint32_t variant) {
    CpuUnit *unit = build->unit;
    const CInterface *interface = build->interface;
    uint32_t count = interface->entries.count;
    Ref earlier = LLVMGetLastFunction(unit->e.module);
    unit_aim(unit, build->cpus.items[variant]);

    ExportedEntry *entries = ARENA_ARRAY(&unit->arena, ExportedEntry, count);
    for (uint32_t i = 0; i < count; i++) {
        entries[i] = compile_entry(unit, interface->entries.items[i].function, build->blocks[i], &build->stacks);
        entries[i].checked_level = level_to_check(build->cpus, variant);
        build->has_direct_code |= entries[i].direct.code != NULL;
    }
    cpu_adopt(&unit->cpu, &unit->e, earlier);

    Ref *exports = ARENA_ARRAY(&unit->arena, Ref, interface->symbols.count);
    for (uint32_t i = 0; i < count; i++) {
        exports[i] = export_entry(unit, &entries[i], build->threads);
        if (build->blocks[i]) export_blocks(unit, &entries[i], &exports[count + i * BLOCK_FUNCTION_COUNT]);
    }

    if (build->cpus.count > 1) name_variant_functions(unit, earlier);
    return exports;
}

/* The same for the stand-ins of C functions. Their prototypes are made once, in front of the choice of a variant. */
static Ref *build_pointer_variant(ObjectBuild *build, uint32_t variant) {
    CpuUnit *unit = build->unit;
    PointerEntries functions = build->interface->pointer_entries;
    Ref earlier = LLVMGetLastFunction(unit->e.module);
    unit_aim(unit, build->cpus.items[variant]);

    ExportedEntry *entries = ARENA_ARRAY(&unit->arena, ExportedEntry, functions.count);
    for (uint32_t i = 0; i < functions.count; i++) {
        entries[i].code = unit_pointer_program(unit, functions.items[i].program);
        entries[i].checked_level = level_to_check(build->cpus, variant);
        entries[i].stack_bytes = add_stack_item(&unit->e, &build->stacks, entries[i].code);
        for (uint32_t unused = 1; unused < STACKS_OF_ENTRY; unused++) add_stack_item(&unit->e, &build->stacks, NULL);
    }
    cpu_adopt(&unit->cpu, &unit->e, earlier);

    Ref *codes = ARENA_ARRAY(&unit->arena, Ref, functions.count);
    for (uint32_t i = 0; i < functions.count; i++)
        codes[i] = export_pointer_code(unit, &entries[i], functions.items[i].name);

    if (build->cpus.count > 1) name_variant_functions(unit, earlier);
    return codes;
}

/* Gives the functions that will be visible, in the same order. */
static Ref *build_exports(ObjectBuild *build) {
    Emitter *e = &build->unit->e;
    CpuList cpus = build->cpus;
    TextList symbols = build->interface->symbols;

    Ref **variants = ARENA_ARRAY(&e->arena, Ref *, cpus.count);
    PointerEntries functions = build->interface->pointer_entries;
    for (uint32_t v = 0; v < cpus.count; v++)
        variants[v] = functions.count ? build_pointer_variant(build, v) : build_variant(build, v);

    Ref *exports = ARENA_ARRAY(&e->arena, Ref, symbols.count);
    Ref *choices = ARENA_ARRAY(&e->arena, Ref, cpus.count);
    for (uint32_t i = 0; i < symbols.count; i++) {
        for (uint32_t v = 0; v < cpus.count; v++) choices[v] = variants[v][i];
        exports[i] = cpus.count == 1
                         ? choices[0]
                         : dispatch_emit(e, cpus, choices, arena_format(&e->arena, "entry.%s", symbols.items[i]));
        if (!functions.count) continue;

        if (cpus.count > 1) dispatch_name_variant(e, exports[i], symbols.items[i], &(Cpu){.name = "chosen"});
        exports[i] = export_pointer_entry(build->unit, &functions.items[i], exports[i], build->threads);
    }
    return exports;
}

static void build_module(ObjectBuild *build) {
    Emitter *e = &build->unit->e;
    const CInterface *interface = build->interface;
    start_stack_table(e, &build->stacks,
                      STACKS_OF_ENTRY * (interface->entries.count + interface->pointer_entries.count) *
                          build->cpus.count);
    Ref *exports = build_exports(build);

    runtime_link(e, build->cpus);
    object_hide_all_but_exports(e);
    keep_stack_names(e, &build->stacks);
    cpu_optimize(&build->unit->cpu, e, build->has_direct_code ? RUNTIME_PASSES DIRECT_PASSES : RUNTIME_PASSES);
    object_name_exports(e, interface, exports);
}

/* Makes the machine code, and `*items` what the table should hold. */
static LLVMMemoryBufferRef measured_object(CpuUnit *unit, const StackTable *stacks, uint64_t **items) {
    StackGauge gauge;
    LLVMMemoryBufferRef object = stack_measured_object(unit, false, &gauge);

    *items = ARENA_ARRAY(&unit->arena, uint64_t, stacks->functions.count);
    for (uint32_t i = 0; i < stacks->functions.count; i++)
        if (stacks->names[i])
            (*items)[i] = stack_to_allocate(&gauge, stacks->names[i], i % STACKS_OF_ENTRY == STACK_OF_DIRECT);
    return object;
}

/* Both architectures are little-endian, so the items go in as they are. */
static void fill_stack_section(Emitter *e, LLVMMemoryBufferRef object, const uint64_t *items) {
    char *message = NULL;
    LLVMBinaryRef binary = LLVMCreateBinary(object, e->context, &message);
    if (!binary) abort();

    LLVMSectionIteratorRef section = LLVMObjectFileCopySectionIterator(binary);
    for (; !LLVMObjectFileIsSectionIteratorAtEnd(binary, section); LLVMMoveToNextSection(section))
        if (LLVMGetSectionSize(section) && strcmp(LLVMGetSectionName(section), STACK_SECTION) == 0)
            memcpy((char *)LLVMGetSectionContents(section), items, LLVMGetSectionSize(section));
    LLVMDisposeSectionIterator(section);
    LLVMDisposeBinary(binary);
}

/* Generating code changes a module, so the frames are measured on a copy. */
static void write_text(CpuUnit *unit, const StackTable *stacks, FILE *out) {
    Emitter *e = &unit->e;
    LLVMModuleRef module = e->module;
    uint64_t *items = NULL;
    e->module = LLVMCloneModule(module);
    LLVMDisposeMemoryBuffer(measured_object(unit, stacks, &items));
    LLVMDisposeModule(e->module);
    e->module = module;

    uint32_t count = stacks->functions.count;
    Ref *constants = ARENA_ARRAY(&e->arena, Ref, count);
    for (uint32_t i = 0; i < count; i++) constants[i] = ll_size(e, items[i]);
    if (count) LLVMSetInitializer(stacks->global, LLVMConstArray2(ll_int(e, 64), constants, count));
    object_write_text(&unit->cpu, e, out);
}

static bool write_module(ObjectBuild *build, NativeOutput output, const char *soname, FILE *out, Diagnostics *diag) {
    CpuUnit *unit = build->unit;
    const Cpu *newest = &build->cpus.items[build->cpus.count - 1];
    if (newest->level > CPU_X86_64 && cpu_level() == CPU_AARCH64)
        return diag_error(diag, NOWHERE, "code for '%s' must be built on x86-64, for its check of the CPU",
                          newest->name);

    build_module(build);
    if (output == NATIVE_LLVM) {
        write_text(unit, &build->stacks, out);
        return true;
    }

    uint64_t *items = NULL;
    LLVMMemoryBufferRef object = measured_object(unit, &build->stacks, &items);
    fill_stack_section(&unit->e, object, items);
    return object_write(&unit->cpu, build->interface, object, output, soname, out, diag);
}

/* By entry, with nulls if the interface has no blocks. Null after an error. */
static const BlockPlan *const *plan_blocks(CpuUnit *unit, const CInterface *interface, Diagnostics *diag) {
    const BlockPlan **plans = ARENA_ARRAY(&unit->arena, const BlockPlan *, interface->entries.count + 1);
    bool ok = true;
    for (uint32_t i = 0; i < interface->entries.count && interface->has_blocks; i++) {
        plans[i] = unit_plan_blocks(unit, interface->entries.items[i].function, diag);
        ok &= plans[i] != NULL;
    }
    return ok ? plans : NULL;
}

bool native_emit(const Module *module, const Function *entry, NativeOutput output, NativeOptions options, FILE *out,
                 Diagnostics *diag) {
    CpuUnit unit;
    if (!unit_start(&unit, module, options, diag)) return false;

    ObjectBuild build = {.unit = &unit, .threads = MIN(options.threads, MOST_THREADS)};
    build.interface = options.pointer_entries.count
                          ? header_plan_for_pointers(&unit.arena, options.pointer_entries, options.prefix, diag)
                          : header_plan(&unit.arena, module, entry, options.prefix, options.blocks, diag);
    build.blocks = build.interface ? plan_blocks(&unit, build.interface, diag) : NULL;
    bool ok = build.blocks && cpu_find_list(&unit.arena, options.cpu, &build.cpus, diag);

    if (ok && output == NATIVE_HEADER)
        header_write(build.interface, out);
    else if (ok)
        ok = write_module(&build, output, options.soname, out, diag);
    unit_free(&unit);
    return ok;
}
