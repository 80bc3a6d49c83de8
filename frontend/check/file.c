/* Checks a file with its imports, after the built-ins. */
#include <errno.h>
#include <stdlib.h>

#include "frontend/check/check.h"

bool note_file(Checker *checker, const char *path) {
    for (uint32_t i = 0; i < checker->paths.count; i++)
        if (checker->paths.items[i] == path) return false;
    LIST_PUSH(checker->arena, checker->paths, path);
    return true;
}

/* True the first time that a file is met, under whatever name. */
static bool is_new_file(Checker *checker, const char *path) {
    char *real = realpath(path, NULL);
    if (!real && errno == ENOMEM) memory_exhausted();
    if (!real) return true;

    const char *text = names_intern(checker->arena, &checker->names, real, strlen(real))->text;
    free(real);
    return note_file(checker, text);
}

static const char *imported_path(Checker *checker, const SyntaxItem *item) {
    const char *importer = item->place.source->path;
    const char *slash = strrchr(importer, '/');
    if (!slash || item->name->text[0] == '/') return item->name->text;
    return arena_format(checker->arena, "%.*s/%s", (int)(slash - importer), importer, item->name->text);
}

static const Source *read_import(Checker *checker, const SyntaxItem *item, const char *path) {
    if (checker->import_depth == MAX_IMPORT_DEPTH)
        return check_error(checker, item->place, "imports nest deeper than the limit of %d", MAX_IMPORT_DEPTH);

    const Source *source = source_read(checker->arena, path, MAX_SOURCE_BYTES, item->place, checker->diag);
    if (!source) checker->errors++;
    if (!source || checker->source_bytes + source->size <= MAX_SOURCE_BYTES) return source;
    return check_error(checker, item->place, "with this import the source is larger than the limit of %d bytes",
                       MAX_SOURCE_BYTES);
}

static void check_import(Checker *checker, const SyntaxItem *item) {
    const char *path = imported_path(checker, item);
    if (checker->in_library) {
        check_library_file(checker, path);
        return;
    }

    if (!is_new_file(checker, path)) return;

    const Source *source = read_import(checker, item, path);
    checker->lacks_names |= !source;
    if (!source) return;

    checker->import_depth++;
    check_source(checker, source);
    checker->import_depth--;
}

void start_item(Checker *checker, const SyntaxItem *item) {
    checker->item++;
    checker->item_name = item->name;
    checker->routine = NULL;
    checker->uses_lanes = false;
}

static void check_item(Checker *checker, const SyntaxItem *item) {
    start_item(checker, item);
    switch (item->kind) {
    case ITEM_IMPORT: check_import(checker, item); break;
    case ITEM_RECORD: check_record(checker, item); break;
    case ITEM_CONSTANTS: check_constants(checker, item->constants); break;
    case ITEM_FUNCTION: check_function(checker, item); break;
    case ITEM_KERNEL: check_kernel(checker, item); break;
    case ITEM_PROGRAM: check_routine(checker, item); break;
    }

    check_huge_literals(checker);
    check_fixed_uses(checker);
    problems_flush(checker);
}

/* Notes where each item is declared, so that a use which comes too early can be told from a misspelt name. */
static void note_item_places(const SyntaxItems *items) {
    for (const SyntaxItem *item = items->items; item < items->items + items->count; item++)
        if (item->kind != ITEM_IMPORT && item->kind != ITEM_CONSTANTS) item->name->item_place = item->place;
}

void check_source(Checker *checker, const Source *source) {
    if (!checker->in_library) {
        LIST_PUSH(checker->arena, checker->checked->sources, source);
        checker->source_bytes += source->size;
    }

    const SyntaxItems *items = parse_file(checker->arena, &checker->names, source, checker->diag);
    checker->lacks_names |= !items;
    checker->errors += !items;
    if (items && items->count && !checker->in_library) note_item_places(items);
    for (uint32_t i = 0; items && i < items->count; i++) checker->has_own_lanes |= items->items[i].lanes != NULL;

    for (uint32_t i = 0; items && i < items->count && checker->errors <= MAX_ERRORS; i++) {
        uint32_t hidden_types = checker->names.hidden_types;
        check_item(checker, &items->items[i]);

        /* An import has declared a name such as `double`, which changes what `(double) - 1` means here. */
        if (checker->names.hidden_types != hidden_types)
            items = parse_file(checker->arena, &checker->names, source, checker->diag);
    }
}

static Identifier *name_of(Checker *checker, const char *text) {
    return names_intern(checker->arena, &checker->names, text, strlen(text));
}

static void declare_lanes(Checker *checker) {
    Identifier *name = name_of(checker, "LANES");
    scope_declare(checker, (ScopeSymbol){.kind = SYMBOL_VARIABLE, .name = name});

    checker->lanes_symbol = name->symbol;
    set_lanes(checker, checker->checked->lanes);
}

Checked *check_stream_source(Arena *arena, const Source *source, FrontendOptions options, Diagnostics *diag) {
    uint32_t errors = diag->errors;
    Checker checker = {.arena = arena, .diag = diag, .checked = ARENA_NEW(arena, Checked)};
    checker.checked->lanes = options.lanes;

    declare_built_ins(&checker);
    if (options.has_addresses) declare_addresses(&checker);
    declare_sized_types(&checker);
    declare_lanes(&checker);

    read_defines(&checker, options);
    scope_open(&checker);
    is_new_file(&checker, source->path);
    check_source(&checker, source);

    check_uncalled_versions(&checker);
    check_defines_used(&checker);
    problems_flush(&checker);

    if (checker.errors > MAX_ERRORS) diag_note(diag, NOWHERE, "stopping after %d errors", MAX_ERRORS);
    return diag->errors == errors ? checker.checked : NULL;
}

Checked *frontend_load(Arena *arena, const char *path, FrontendOptions options, Diagnostics *diag) {
    const Source *source = source_read(arena, path, MAX_SOURCE_BYTES, NOWHERE, diag);
    return source ? frontend_check(arena, source, options, diag) : NULL;
}

size_t frontend_largest_source(void) { return MAX_SOURCE_BYTES; }

const SourceEntry *frontend_entry(const Checked *checked, uint32_t index) {
    return index < checked->entries.count ? &checked->entries.items[index]->entry : NULL;
}

TextList frontend_constants(const Checked *checked) { return checked->constants; }

const Source *frontend_source(const Checked *checked, uint32_t index) {
    return index < checked->sources.count ? checked->sources.items[index] : NULL;
}
