/* Names entries, records and parameters for C and C++, and writes the header. */
#include "backend/header.h"

#include <ctype.h>
#include <dlfcn.h>
#include <fnmatch.h>
#include <gnu/lib-names.h>

#include "runtime/host/host.h"

enum { LINE_LENGTH = 100 };

/* The keywords of C23 and C++23, and what the header, the SVM's headers, the C library or a compiler's usual mode
 * define as macros. No name of any kind may be one of these. */
static const char reserved[] =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class"
    " co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype"
    " default delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline int"
    " long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register"
    " reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast struct switch"
    " template this thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned using"
    " virtual void volatile wchar_t while xor xor_eq _Alignas _Alignof _Atomic _BitInt _Bool _Complex _Decimal32"
    " _Decimal64 _Decimal128 _Generic _Imaginary _Noreturn _Pragma _Static_assert _Thread_local"
    " NULL offsetof nullptr_t linux unix __asm__ __attribute__ __cplusplus __extension__ __func__ __inline __int128"
    " __restrict __thread __typeof__ __FILE__ __LINE__"
#include "libc_macros.inc"
#include "runtime/svm/svm_names.inc"
#define X(id, text) " STREAMC_" #id
    RUN_STATUSES(X) GPU_STATUSES(X)
#undef X
        " CUstream_st ";

/* The functions, types, tags and variables of the C library. A field or a parameter may have such a name. */
static const char library_globals[] = " main std"
#include "libc_globals.inc"
                                      " ";

typedef LIST(const char *) Names;

typedef struct {
    CInterface *interface;
    const char *prefix;
    Names globals, types;
} Namer;

static bool holds(const Names *names, const char *name) {
    for (uint32_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0) return true;
    return false;
}

/* `--emit svm` starts its own names with `streamc_`. */
static bool is_reserved(Arena *arena, const char *name) {
    return strstr(reserved, arena_format(arena, " %s ", name)) || fnmatch("streamc_*[!_]", name, 0) == 0;
}

/* Adds the name to `scope`, changed if need be so that it hides nothing of `outer` either. */
static const char *claim(Arena *arena, Names *scope, const Names *outer, const char *name) {
    while (is_reserved(arena, name) || holds(scope, name) || holds(outer, name))
        name = arena_format(arena, "%s_", name);
    LIST_PUSH(arena, *scope, name);
    return name;
}

/* The mathematical library depends on the rest, so one search covers both. */
static bool is_library_symbol(const char *name) {
    void *library = dlopen(LIBM_SO, RTLD_LAZY);
    bool found = library && dlsym(library, name);
    if (library) dlclose(library);
    return found;
}

/* An entry is a symbol too, so it must also avoid the library's functions that no usual header declares. The linker
 * would otherwise send the whole program's calls of such a function to the entry. */
static const char *claim_global(Namer *namer, const char *name, bool is_symbol) {
    Arena *arena = namer->interface->arena;
    name = arena_format(arena, "%s%s", namer->prefix, name);
    while (strstr(library_globals, arena_format(arena, " %s ", name)) || (is_symbol && is_library_symbol(name)))
        name = arena_format(arena, "%s_", name);
    return claim(arena, &namer->globals, &namer->globals, name);
}

static const Type *innermost(const Type *type) {
    while (type->kind == TYPE_ARRAY) type = type->element;
    return type;
}

static const CRecord *find_record(const CInterface *interface, const Type *type) {
    for (uint32_t i = 0; i < interface->records.count; i++)
        if (type_equal(interface->records.items[i].type, type)) return &interface->records.items[i];
    return NULL;
}

static void name_records(Namer *namer, const Type *type) {
    Arena *arena = namer->interface->arena;
    type = innermost(type);
    if (type->kind != TYPE_RECORD || find_record(namer->interface, type)) return;

    const char **fields = ARENA_ARRAY(arena, const char *, type->count);
    Names scope = {0};
    for (uint32_t i = 0; i < type->count; i++) {
        name_records(namer, type->fields[i].type);
        fields[i] = claim(arena, &scope, &scope, type->fields[i].name);
    }

    CRecord record = {type, claim_global(namer, type->name, false), fields};
    LIST_PUSH(arena, namer->types, record.name);
    LIST_PUSH(arena, namer->interface->records, record);
}

static void name_entry(Namer *namer, const Function *function) {
    Arena *arena = namer->interface->arena;
    const Signature *signature = &function->signature;
    CParam *params = ARENA_ARRAY(arena, CParam, signature->params.count);

    Names scope = {0};
    for (uint32_t i = 0; i < signature->params.count; i++) name_records(namer, signature->params.items[i].type);

    for (uint32_t i = 0; i < signature->params.count; i++)
        params[i].name = claim(arena, &scope, &namer->types, signature->params.items[i].name);

    for (uint32_t i = 0; i < signature->params.count; i++) {
        const Param *param = &signature->params.items[i];
        if (param->kind == PARAM_OUTPUT)
            params[i].capacity = claim(arena, &scope, &namer->types, arena_format(arena, "%s_cap", param->name));
        if (param->kind == PARAM_OUTPUT || param->kind == PARAM_INPUT)
            params[i].length = claim(arena, &scope, &namer->types, arena_format(arena, "%s_len", param->name));
    }

    CEntry entry = {function, claim_global(namer, signature->name, true), params,
                    .state = claim(arena, &scope, &namer->types, "state")};
    if (namer->interface->is_for_gpu) entry.cuda_stream = claim(arena, &scope, &namer->types, "stream");
    LIST_PUSH(arena, namer->interface->entries, entry);
    LIST_PUSH(arena, namer->interface->symbols, entry.name);
}

/* These come after all the entries, which so keep the names that they have without them. */
static void name_blocks(Namer *namer, CEntry *entry) {
    static const char *const endings[] = {
        [BLOCK_OPEN] = "open", [BLOCK_PUSH] = "push", [BLOCK_FINISH] = "finish", [BLOCK_CLOSE] = "close"};
    Arena *arena = namer->interface->arena;
    const char *name = entry->function->signature.name;

    entry->state_type = claim_global(namer, arena_format(arena, "%s_state", name), false);
    for (uint32_t f = 0; f < BLOCK_FUNCTION_COUNT; f++) {
        entry->block_names[f] = claim_global(namer, arena_format(arena, "%s_%s", name, endings[f]), true);
        LIST_PUSH(arena, namer->interface->symbols, entry->block_names[f]);
    }
}

/* Someone who looks the entry up by its own name, with no header, would find the C library's function. */
static void warn_of_renaming(const Namer *namer, Diagnostics *diag) {
    const CInterface *interface = namer->interface;
    for (uint32_t i = 0; i < interface->entries.count; i++) {
        const CEntry *entry = &interface->entries.items[i];
        const Signature *signature = &entry->function->signature;
        const char *wanted = arena_format(interface->arena, "%s%s", namer->prefix, signature->name);
        if (is_library_symbol(wanted))
            diag_warning(diag, signature->place, "the C library has a '%s', so in C this is '%s'; or use --prefix",
                         wanted, entry->name);
    }
}

static bool check_prefix(const char *prefix, Diagnostics *diag) {
    bool starts_a_name = !isdigit((unsigned char)*prefix);
    for (const char *c = prefix; *c; c++) starts_a_name &= isalnum((unsigned char)*c) || *c == '_';
    return starts_a_name || diag_error(diag, NOWHERE, "the prefix '%s' cannot start a name in C", prefix);
}

const CInterface *header_plan_for_pointers(Arena *arena, PointerEntries entries, const char *prefix,
                                           Diagnostics *diag) {
    if (prefix && !check_prefix(prefix, diag)) return NULL;

    CInterface interface = {.arena = arena, .pointer_entries = entries};
    for (uint32_t i = 0; i < entries.count; i++)
        LIST_PUSH(arena, interface.symbols, arena_format(arena, "%s%s", prefix ? prefix : "", entries.items[i].name));
    return ARENA_COPY(arena, CInterface, &interface, 1);
}

static const CInterface *plan(Arena *arena, const Module *module, const Function *entry, const char *prefix,
                              bool blocks, bool for_gpu, Diagnostics *diag) {
    Namer namer = {ARENA_NEW(arena, CInterface), prefix ? prefix : "", {0}, {0}};
    if (!check_prefix(namer.prefix, diag)) return NULL;

    *namer.interface =
        (CInterface){.arena = arena, .lanes = module->lanes, .has_blocks = blocks, .is_for_gpu = for_gpu};
    for (uint32_t i = 0; i < module->functions.count; i++)
        if (!entry || module->functions.items[i] == entry) name_entry(&namer, module->functions.items[i]);
    for (uint32_t i = 0; i < namer.interface->entries.count && blocks; i++)
        name_blocks(&namer, &namer.interface->entries.items[i]);
    warn_of_renaming(&namer, diag);
    return namer.interface;
}

const CInterface *header_plan(Arena *arena, const Module *module, const Function *entry, const char *prefix,
                              bool blocks, Diagnostics *diag) {
    return plan(arena, module, entry, prefix, blocks, false, diag);
}

const CInterface *header_plan_for_gpu(Arena *arena, const Module *module, const Function *entry, const char *prefix,
                                      Diagnostics *diag) {
    return plan(arena, module, entry, prefix, false, true, diag);
}

/* `alone` is for a word that is not part of an array or a record. */
static const char *c_type(const CInterface *interface, const Type *type, bool alone) {
    if (type->kind == TYPE_RECORD) return find_record(interface, type)->name;
    if (type->word == WORD_BOOL && alone) return "bool";
    if (type->word == WORD_FLOAT || type->word == WORD_DOUBLE) return word_type_name(type->word);

    /* C has no portable type for packed words or a `float16`, so those are their bits. */
    bool is_signed = word_type_is_signed(type->word) && word_type_parts(type->word) == 1;
    return arena_format(interface->arena, "%sint%u_t", is_signed ? "" : "u", 8 * type->bytes);
}

static const char *dimensions(Arena *arena, const Type *type) {
    return type->kind == TYPE_ARRAY ? arena_format(arena, "[%u]%s", type->count, dimensions(arena, type->element)) : "";
}

static const char *declare_param(const CInterface *interface, const Param *param, const CParam *names) {
    Arena *arena = interface->arena;
    const char *type = c_type(interface, innermost(param->type), param->type->kind == TYPE_WORD);
    const char *sizes = dimensions(arena, param->type);
    const char *pointer = arena_format(arena, *sizes ? "(*%s)%s" : "*%s%s", names->name, sizes);

    switch (param->kind) {
    case PARAM_VALUE:
        if (param->type->kind == TYPE_RECORD) return arena_format(arena, "const %s %s", type, pointer);
        return arena_format(arena, "%s%s %s%s", *sizes ? "const " : "", type, names->name, sizes);
    case PARAM_INPUT: return arena_format(arena, "const %s %s, size_t %s", type, pointer, names->length);
    case PARAM_OUTPUT:
        return arena_format(arena, "%s %s, size_t %s, size_t *%s", type, pointer, names->capacity, names->length);
    case PARAM_RESULT: break;
    }
    return arena_format(arena, "%s %s", type, pointer);
}

static void write_prototype(const CInterface *interface, const CEntry *entry, const char *name, bool takes_state,
                            FILE *out) {
    const Signature *signature = &entry->function->signature;
    int indent = fprintf(out, "int %s(", name);
    int column = indent + (takes_state ? fprintf(out, "%s *%s", entry->state_type, entry->state) : 0);

    for (uint32_t i = 0; i < signature->params.count + interface->is_for_gpu; i++) {
        const char *text = i < signature->params.count
                               ? declare_param(interface, &signature->params.items[i], &entry->params[i])
                               : arena_format(interface->arena, "struct CUstream_st *%s", entry->cuda_stream);
        if (column > indent && column + strlen(text) + strlen(", );") > LINE_LENGTH)
            column = fprintf(out, ",\n%*s", indent, "") - 2;
        else if (column > indent)
            column += fprintf(out, ", ");
        column += fprintf(out, "%s", text);
    }

    fputs(column > indent ? ")" : "void)", out);
}

void header_write_prototype(const CInterface *interface, const CEntry *entry, FILE *out) {
    write_prototype(interface, entry, entry->name, false, out);
}

void header_write_block_prototype(const CInterface *interface, const CEntry *entry, BlockFunction function, FILE *out) {
    const char *name = entry->block_names[function];
    if (function == BLOCK_OPEN)
        fprintf(out, "%s *%s(void)", entry->state_type, name);
    else if (function == BLOCK_CLOSE)
        fprintf(out, "void %s(%s *%s)", name, entry->state_type, entry->state);
    else
        write_prototype(interface, entry, name, true, out);
}

static void write_blocks(const CInterface *interface, const CEntry *entry, FILE *out) {
    fputs("/* The same, a block at a time. Opening gives null without memory. The finish takes the last block, gives "
          "the\n"
          " * results, and leaves the state as new. After STREAMC_FULL, what did not fit comes first in the next call. "
          "*/\n",
          out);
    fprintf(out, "typedef struct %s %s;\n", entry->state_type, entry->state_type);
    for (uint32_t f = 0; f < BLOCK_FUNCTION_COUNT; f++) {
        header_write_block_prototype(interface, entry, f, out);
        fputs(";\n", out);
    }
    fputc('\n', out);
}

static void write_source_form(Arena *arena, const Function *function, FILE *out) {
    static const char *const forms[][2] = {[PARAM_VALUE] = {"", ""},
                                           [PARAM_INPUT] = {"istream<", ">"},
                                           [PARAM_OUTPUT] = {"ostream<", ">"},
                                           [PARAM_RESULT] = {"", "&"}};
    fprintf(out, "/* %s %s(", function->is_program ? "program" : "kernel", function->signature.name);
    for (uint32_t i = 0; i < function->signature.params.count; i++) {
        const Param *param = &function->signature.params.items[i];
        if (param->is_table) {
            fprintf(out, "%sconst %s %s[]%s", i ? ", " : "", type_name(arena, innermost(param->type)), param->name,
                    dimensions(arena, param->type));
            continue;
        }
        fprintf(out, "%s%s%s%s %s%s", i ? ", " : "", forms[param->kind][0], type_name(arena, innermost(param->type)),
                forms[param->kind][1], param->name, dimensions(arena, param->type));
    }
    fputs(") */\n", out);
}

/* The guard holds a hash (FNV-1a) of the fields. Headers that agree on a record share it, and others do not compile
 * together. A field's type is spelled with `struct`, since in C++ another field may have hidden its name. */
static void write_record(const CInterface *interface, const CRecord *record, FILE *out) {
    Arena *arena = interface->arena;
    const char **lines = ARENA_ARRAY(arena, const char *, record->type->count);

    uint32_t hash = 2166136261U;
    for (uint32_t i = 0; i < record->type->count; i++) {
        const Type *type = record->type->fields[i].type;
        lines[i] = arena_format(arena, "    %s%s %s%s;\n", innermost(type)->kind == TYPE_RECORD ? "struct " : "",
                                c_type(interface, innermost(type), false), record->fields[i], dimensions(arena, type));
        for (const char *c = lines[i]; *c; c++) hash = (hash ^ (unsigned char)*c) * 16777619U;
    }

    const char *guard = arena_format(arena, "STREAMC_RECORD_%s_%08X", record->name, hash);
    fprintf(out, "#ifndef %s\n#define %s\ntypedef struct %s {\n", guard, guard, record->name);
    for (uint32_t i = 0; i < record->type->count; i++) fputs(lines[i], out);
    fprintf(out, "} %s;\n#endif\n\n", record->name);
}

/* The statuses have a guard of their own, since a CPU's header may have come first. */
static void write_gpu_part(FILE *out) {
    fputs("#ifndef STREAMC_NO_GPU\n", out);
#define X(id, text) fprintf(out, "#define STREAMC_%-6s %d /* %s */\n", #id, RUN_##id, text);
    GPU_STATUSES(X)
#undef X
    fputs(
        "#endif\n\n"
        "/* These entries run on a GPU. Streams and tables are in its memory; values, lengths and results are in the\n"
        " * host's, and are done with when a call returns. The records of the outputs are ready in the order of the "
        "last\n"
        " * parameter, which is a CUstream or a cudaStream_t. */\n"
        "struct CUstream_st;\n\n",
        out);
}

static void write_pointer_entries(const CInterface *interface, FILE *out) {
    fputs("/* Made by streamc. */\n#include <stdbool.h>\n\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n", out);
    for (uint32_t i = 0; i < interface->pointer_entries.count; i++) {
        const PointerEntry *entry = &interface->pointer_entries.items[i];
        for (uint32_t k = 0; k < entry->structs.count; k++) fprintf(out, "%s;\n", entry->structs.items[k]);
        fprintf(out, "%s %s(%s);\n\n", entry->result, interface->symbols.items[i], entry->parameters);
    }
    fputs("#ifdef __cplusplus\n}\n#endif\n", out);
}

void header_write(const CInterface *interface, FILE *out) {
    if (interface->pointer_entries.count) {
        write_pointer_entries(interface, out);
        return;
    }

    fprintf(out,
            "/* Made by streamc, for %u lane%s. Lengths and capacities count records. */\n"
            "#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>\n\n#ifndef STREAMC_OK\n",
            COUNTED(interface->lanes));
#define X(id, text) fprintf(out, "#define STREAMC_%-6s %d /* %s */\n", #id, RUN_##id, text);
    RUN_STATUSES(X)
#undef X
    fputs("#endif\n\n", out);
    if (interface->is_for_gpu) write_gpu_part(out);

    for (uint32_t i = 0; i < interface->records.count; i++) write_record(interface, &interface->records.items[i], out);

    fputs("#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n", out);
    for (uint32_t i = 0; i < interface->entries.count; i++) {
        write_source_form(interface->arena, interface->entries.items[i].function, out);
        header_write_prototype(interface, &interface->entries.items[i], out);
        fputs(";\n\n", out);
        if (interface->has_blocks) write_blocks(interface, &interface->entries.items[i], out);
    }
    fputs("#ifdef __cplusplus\n}\n#endif\n", out);
}
