/* Describes a file's kernels and programs in the terms of streamc.h, and finds them. */
#include "driver/api/compiler.h"
#include "ir/microcode/program.h"
#include "ir/support/hash.h"
#include "runtime/sim/sim.h"

typedef struct {
    const Type *type;
    const StreamcType *public;
} DescribedType;

/* Each type is described once, however many records and parameters have it. */
typedef struct {
    Arena *arena;
    LIST(DescribedType) types;
    HashTable table; /* of places in `types`, from 1 */
} TypeDescriber;

static const StreamcType *describe_type(TypeDescriber *describer, const Type *type);

static StreamcTypeKind word_kind(WordType word) {
    if (word_type_is_floating(word)) return STREAMC_TYPE_FLOAT;
    if (word == WORD_BOOL) return STREAMC_TYPE_BOOL;
    return word_type_is_signed(word) ? STREAMC_TYPE_SIGNED : STREAMC_TYPE_UNSIGNED;
}

static const StreamcField *describe_fields(TypeDescriber *describer, const Type *record) {
    StreamcField *fields = ARENA_ARRAY(describer->arena, StreamcField, record->count);
    for (uint32_t i = 0; i < record->count; i++) {
        const Field *field = &record->fields[i];
        fields[i] = (StreamcField){field->name, describe_type(describer, field->type), field->byte_offset};
    }
    return fields;
}

static const StreamcType *describe_new_type(TypeDescriber *describer, const Type *type) {
    StreamcType *public = ARENA_NEW(describer->arena, StreamcType);
    public->name = type_name(describer->arena, type);
    public->size = type->bytes;
    public->count = type->count;

    switch (type->kind) {
    case TYPE_WORD:
        public
        ->kind = word_kind(type->word);
        public->count = word_type_parts(type->word);
        break;
    case TYPE_ARRAY:
        public
        ->kind = STREAMC_TYPE_ARRAY;
        public->element = describe_type(describer, type->element);
        break;
    case TYPE_RECORD:
        public
        ->kind = STREAMC_TYPE_RECORD;
        public->fields = describe_fields(describer, type);
        break;
    }
    return public;
}

/* Gives the type's place in `types`, or 0. */
static uint32_t find_type(TypeDescriber *describer, const Type *type, HashSearch *search) {
    *search = hash_search(describer->arena, &describer->table, hash_mix(0, (uintptr_t)type));
    uint32_t place = hash_next(search);
    while (place && describer->types.items[place - 1].type != type) place = hash_next(search);
    return place;
}

static const StreamcType *describe_type(TypeDescriber *describer, const Type *type) {
    HashSearch search;
    uint32_t place = find_type(describer, type, &search);
    if (place) return describer->types.items[place - 1].public;

    /* Describing the type's parts searches the table too, so this search has to be made again. */
    const StreamcType *public = describe_new_type(describer, type);
    find_type(describer, type, &search);
    LIST_PUSH(describer->arena, describer->types, (DescribedType){type, public});
    hash_put(&search, describer->types.count);
    return public;
}

static void add_entry(TypeDescriber *describer, LoadedFile *file, const Signature *signature, bool is_program,
                      bool is_imported) {
    static const StreamcParamKind kinds[] = {[PARAM_VALUE] = STREAMC_PARAM_VALUE,
                                             [PARAM_INPUT] = STREAMC_PARAM_INPUT,
                                             [PARAM_OUTPUT] = STREAMC_PARAM_OUTPUT,
                                             [PARAM_RESULT] = STREAMC_PARAM_RESULT};
    uint32_t count = signature->params.count;
    StreamcParam *params = ARENA_ARRAY(describer->arena, StreamcParam, count);
    for (uint32_t i = 0; i < count; i++) {
        const Param *param = &signature->params.items[i];
        params[i] =
            (StreamcParam){param->name, kinds[param->kind], describe_type(describer, param->type), param->is_table};
    }

    StreamcEntry public = {signature->name, is_program, is_imported, params, count};
    LIST_PUSH(describer->arena, file->entries, (CompiledEntry){.public = public, .signature = signature});
}

static CompiledEntry *entry_named(const LoadedFile *file, const char *name) {
    for (uint32_t i = 0; i < file->entries.count; i++)
        if (strcmp(file->entries.items[i].public.name, name) == 0) return &file->entries.items[i];
    return NULL;
}

/* A kernel's microcode may have more streams than its source, for tables and far peeks. Its launcher supplies those. */
static const Signature *launch_signature(const UcFile *microcode, const Signature *kernel) {
    for (uint32_t i = 0; i < microcode->programs.count; i++)
        if (strcmp(microcode->programs.items[i]->signature.name, kernel->name) == 0)
            return &microcode->programs.items[i]->signature;
    return kernel;
}

void entries_describe(Arena *arena, LoadedFile *file) {
    TypeDescriber describer = {.arena = arena};

    for (uint32_t i = 0; file->checked && frontend_entry(file->checked, i); i++) {
        const SourceEntry *entry = frontend_entry(file->checked, i);
        add_entry(&describer, file, &entry->signature, entry->is_program, entry->is_imported);
    }
    for (uint32_t i = 0; file->ir && i < file->ir->functions.count; i++) {
        const Function *function = file->ir->functions.items[i];
        add_entry(&describer, file, &function->signature, function->is_program, false);
    }

    /* In microcode, a program with a kernel's name is only that kernel's launcher. */
    const UcFile *microcode = file->microcode;
    for (uint32_t i = 0; microcode && i < microcode->kernels.count; i++)
        add_entry(&describer, file, launch_signature(microcode, &microcode->kernels.items[i].signature), false, false);
    for (uint32_t i = 0; microcode && i < microcode->programs.count; i++) {
        const Signature *signature = &microcode->programs.items[i]->signature;
        if (!entry_named(file, signature->name)) add_entry(&describer, file, signature, true, false);
    }
}

const StreamcEntry *streamc_entry(const StreamcCompiler *compiler, size_t index) {
    const LoadedFile *file = compiler ? compiler->file : NULL;
    return file && index < file->entries.count ? &file->entries.items[index].public : NULL;
}

const char *streamc_c_function(const StreamcCompiler *compiler, size_t index) {
    const LoadedFile *file = compiler ? compiler->file : NULL;
    return file && file->checked ? frontend_c_function(file->checked, index) : NULL;
}

static bool check_has_entries(StreamcCompiler *compiler) {
    const LoadedFile *file = compiler->file;
    if (!file) return compiler_misuse(compiler, "no file has been loaded");
    return file->entries.count ||
           diag_error(&compiler->diag, NOWHERE, "%s has no kernel or program", file->source->path);
}

/* An imported entry counts only if the file has none of its own. */
static CompiledEntry *last_entry(const LoadedFile *file) {
    if (file->microcode) return entry_named(file, sim_find_entry(file->microcode, NULL)->name);

    for (uint32_t i = file->entries.count; i-- > 0;)
        if (!file->entries.items[i].public.is_imported) return &file->entries.items[i];
    return &file->entries.items[file->entries.count - 1];
}

typedef struct {
    const char *name;
    const CompiledEntry *found;
} EntrySearch;

static bool find_entry(StreamcCompiler *compiler, void *context) {
    EntrySearch *search = context;
    const LoadedFile *file = compiler->file;
    bool is_refused = false;
    if (file && file->checked)
        search->name = frontend_entry_for(file->checked, search->name, &is_refused, &compiler->diag);
    if (is_refused || !check_has_entries(compiler)) return false;

    search->found = search->name ? entry_named(file, search->name) : last_entry(file);
    if (search->found) return true;

    TextList names = {0};
    for (size_t i = 0; file->checked && frontend_c_function(file->checked, i); i++)
        LIST_PUSH(&compiler->scratch, names, frontend_c_function(file->checked, i));

    bool is_c = names.count > 0;
    for (uint32_t i = 0; i < file->entries.count && !is_c; i++)
        LIST_PUSH(&compiler->scratch, names, file->entries.items[i].public.name);
    return diag_error(&compiler->diag, NOWHERE, "%s has no %s '%s'%s", file->source->path,
                      is_c ? "function" : "kernel or program", search->name,
                      hint_among(&compiler->scratch, search->name, names));
}

const StreamcEntry *streamc_find_entry(StreamcCompiler *compiler, const char *name) {
    EntrySearch search = {.name = name};
    return compiler_call(compiler, find_entry, &search) == STREAMC_SUCCESS ? &search.found->public : NULL;
}

CompiledEntry *compiler_entry(StreamcCompiler *compiler, const StreamcEntry *entry) {
    if (!check_has_entries(compiler)) return NULL;

    CompiledEntry *entries = compiler->file->entries.items;
    size_t index = ((uintptr_t)entry - (uintptr_t)entries) / sizeof *entries;
    if (index < compiler->file->entries.count && entry == &entries[index].public) return &entries[index];

    compiler_misuse(compiler, "the entry is %s", entry ? "not one of this compiler's" : "null");
    return NULL;
}

CompiledEntry *compiler_entry_or_all(StreamcCompiler *compiler, const StreamcEntry *entry) {
    if (entry) return compiler_entry(compiler, entry);
    if (compiler->file && compiler->file->checked && !frontend_is_whole(compiler->file->checked, &compiler->diag))
        return NULL;
    return check_has_entries(compiler) ? &compiler->file->whole : NULL;
}
