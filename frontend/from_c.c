/* What the frontend does otherwise for a C file: it checks the source that frontend/c makes of it. */
#include "frontend/c/c.h"
#include "frontend/checked.h"

/* `.C` means C++. */
bool frontend_is_c(const char *path) { return path_has_ending(path, "c") && path[strlen(path) - 1] == 'c'; }

/* Its warnings would be about code that the user did not write. */
static Checked *check_made(Arena *arena, const Source *source, uint32_t lanes, Diagnostics *diag) {
    Diagnostics messages = {0};
    Checked *checked =
        check_stream_source(arena, source, (FrontendOptions){.lanes = lanes, .has_addresses = true}, &messages);
    if (!checked) diag_take(diag, &messages);
    diag_free(&messages);
    return checked;
}

typedef struct {
    Arena *arena;
    uint32_t lanes;
} TrialCheck;

static Obstacle first_fault(void *context, const Source *source) {
    const TrialCheck *trial = context;
    Diagnostics messages = {0};
    Obstacle fault = {0};
    check_made(trial->arena, source, trial->lanes, &messages);

    for (uint32_t i = messages.messages.count; i-- > 0;)
        if (messages.messages.items[i].severity == SEVERITY_ERROR)
            fault.reason = arena_format(trial->arena, "%s", messages.messages.items[i].text);
    diag_free(&messages);
    return fault;
}

/* A fault in one function's source must not stop the others. */
static Checked *check_translation(Arena *arena, CTranslation *translation, uint32_t lanes, Diagnostics *diag) {
    Diagnostics ignored = {0};
    Checked *checked = check_made(arena, c_source(translation), lanes, &ignored);
    diag_free(&ignored);
    if (checked) return checked;

    c_refuse_failing(arena, translation, first_fault, &(TrialCheck){arena, lanes});
    return check_made(arena, c_source(translation), lanes, diag);
}

Checked *frontend_check(Arena *arena, const Source *source, FrontendOptions options, Diagnostics *diag) {
    if (!frontend_is_c(source->path)) return check_stream_source(arena, source, options, diag);

    CTranslation *translation = c_translate(arena, source, options, diag);
    Checked *checked = translation ? check_translation(arena, translation, options.lanes, diag) : NULL;
    if (!checked) return NULL;

    CTranslation *tiled = c_for_clusters(arena, translation);
    Diagnostics ignored = {0};
    Checked *for_clusters = tiled ? check_made(arena, c_source(tiled), options.lanes, &ignored) : NULL;
    diag_free(&ignored);
    if (for_clusters) for_clusters->from_c = tiled;

    checked->from_c = translation;
    checked->for_clusters = for_clusters;
    checked->sources.count = checked->constants.count = 0;
    for (uint32_t i = 0; c_file(translation, i); i++) LIST_PUSH(arena, checked->sources, c_file(translation, i));

    /* A sweep may vary any macro that has been defined for it. */
    for (uint32_t i = 0; i < options.define_count; i++)
        LIST_PUSH(arena, checked->constants, arena_string(arena, options.defines[i], strcspn(options.defines[i], "=")));
    return checked;
}

const Checked *frontend_for_clusters(const Checked *checked, const char *entry) {
    const Checked *other = checked->for_clusters;
    for (uint32_t i = 0; other && i < other->entries.count; i++) {
        const Routine *routine = other->entries.items[i];
        if (routine->kind == ROUTINE_PROGRAM && (!entry || strcmp(routine->name, entry) == 0)) return other;
    }
    return checked;
}

const char *frontend_c_function(const Checked *checked, size_t index) {
    return checked->from_c ? c_function_name(checked->from_c, index) : NULL;
}

const char *frontend_entry_for(const Checked *checked, const char *name, bool *is_refused, Diagnostics *diag) {
    *is_refused = false;
    return checked->from_c ? c_entry_for(checked->from_c, name, is_refused, diag) : name;
}

bool frontend_is_whole(const Checked *checked, Diagnostics *diag) {
    return !checked->from_c || c_is_whole(checked->from_c, diag);
}

const Source *frontend_source_from_c(Arena *arena, const Checked *checked, const char *entry, Diagnostics *diag) {
    return c_plain_source(arena, checked->from_c, entry, diag);
}

Module *frontend_lower_for_pointers(Arena *arena, const Checked *checked, const char *entry, PointerEntries *entries,
                                    Diagnostics *diag) {
    TextList names = {0};
    const Source *source = c_pointer_source(arena, checked->from_c, entry, entries, &names, diag);
    const Checked *made = source ? check_made(arena, source, checked->lanes, diag) : NULL;
    Module *module = made ? frontend_lower(arena, made, NULL, false, diag) : NULL;

    for (uint32_t i = 0; module && i < names.count; i++)
        entries->items[i].program = module_find(module, names.items[i]);
    return module;
}
