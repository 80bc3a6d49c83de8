/* What a sweep runs at each point: each workload's source with the point's constants, and its data.
 *
 * In a suite, a constant of the command line or of an axis is replaced in the applications that have it.
 */
#include <stdlib.h>

#include "driver/api/samples.h"
#include "driver/api/sweep.h"

static bool starts_with_name(const char *text, const char *name, char next) {
    return strncmp(text, name, strlen(name)) == 0 && text[strlen(name)] == next;
}

static bool has_constant(const Checked *checked, const char *define) {
    TextList constants = frontend_constants(checked);
    for (uint32_t i = 0; i < constants.count; i++)
        if (starts_with_name(define, constants.items[i], '=')) return true;
    return false;
}

static TextList copy_of(Arena *arena, TextList texts) {
    return (TextList){texts.count ? ARENA_COPY(arena, const char *, texts.items, texts.count) : NULL, texts.count,
                      texts.count};
}

/* ---- Sources ---- */

void workloads_add_entry(Exploration *exploration, const CompiledEntry *entry) {
    const StreamcCompiler *compiler = exploration->compiler;
    Application application = {.name = entry->public.name,
                               .source = compiler->file->source,
                               .entry = entry->public.name,
                               .defines = compiler->defines,
                               .bindings = texts_of(exploration->arena, exploration->options->bindings)};
    LIST_PUSH(exploration->arena, exploration->workloads,
              (Workload){application, compiler->file->checked, entry->signature, .compiled = entry});
}

/* A null name means the file's last entry; an imported one counts only if it has none of its own. */
static const Signature *find_signature(const Checked *checked, const char *name) {
    const SourceEntry *found = NULL;
    for (uint32_t i = 0; frontend_entry(checked, i); i++) {
        const SourceEntry *entry = frontend_entry(checked, i);
        if (name ? strcmp(entry->signature.name, name) == 0 : !entry->is_imported || !found || found->is_imported)
            found = entry;
    }
    return found ? &found->signature : NULL;
}

static const Checked *check_application(Exploration *exploration, const Application *application, Diagnostics *diag) {
    FrontendOptions options =
        compiler_frontend_options(exploration->compiler, application->defines, exploration->base->lanes);
    return frontend_check(exploration->arena, application->source, options, diag);
}

static bool blame_application(Diagnostics *diag, const Application *application) {
    if (application->place.source)
        diag_note(diag, application->place, "this is in the application %s", application->name);
    return false;
}

/* The source is checked a first time to learn its constants, and again if the compiler's defines replace some. */
static bool add_application(Exploration *exploration, Application application) {
    StreamcCompiler *compiler = exploration->compiler;
    const Checked *checked = check_application(exploration, &application, &compiler->diag);
    uint32_t own_defines = application.defines.count;

    application.defines = copy_of(exploration->arena, application.defines);
    for (uint32_t i = 0; checked && i < compiler->defines.count; i++)
        if (has_constant(checked, compiler->defines.items[i]))
            LIST_PUSH(exploration->arena, application.defines, compiler->defines.items[i]);
    if (application.defines.count > own_defines)
        checked = check_application(exploration, &application, &compiler->diag);
    if (!checked) return blame_application(&compiler->diag, &application);

    const Signature *signature = find_signature(checked, application.entry);
    if (!signature)
        return diag_error(&compiler->diag, application.place, "%s has no kernel or program%s", application.source->path,
                          application.entry ? arena_format(exploration->arena, " '%s'", application.entry) : "");

    application.entry = signature->name;
    LIST_PUSH(exploration->arena, exploration->workloads, (Workload){application, checked, .signature = signature});
    return true;
}

bool workloads_add_suite(Exploration *exploration) {
    StreamcCompiler *compiler = exploration->compiler;
    for (uint32_t i = 0; i < compiler->suite->applications.count; i++)
        if (!add_application(exploration, compiler->suite->applications.items[i])) return false;

    for (uint32_t i = 0; i < compiler->defines.count; i++) {
        bool is_used = false;
        for (uint32_t k = 0; k < exploration->workloads.count; k++)
            is_used |= has_constant(exploration->workloads.items[k].checked, compiler->defines.items[i]);
        if (!is_used)
            return diag_error(&compiler->diag, NOWHERE, "-D %s: no application of the suite has that constant",
                              compiler->defines.items[i]);
    }
    return true;
}

TextList workloads_constants(const Exploration *exploration) {
    TextList all = {0};
    for (uint32_t i = 0; i < exploration->workloads.count; i++) {
        const Checked *checked = exploration->workloads.items[i].checked;
        TextList constants = checked ? frontend_constants(checked) : (TextList){0};
        for (uint32_t k = 0; k < constants.count; k++) LIST_PUSH(exploration->arena, all, constants.items[k]);
    }
    return all;
}

const Checked *workload_check(const StreamcCompiler *compiler, const Workload *workload, Arena *arena, uint32_t point,
                              uint32_t lanes, Diagnostics *diag) {
    const Sweep *sweep = workload->sweep;
    TextList defines = copy_of(arena, workload->application.defines);
    for (uint32_t k = 0; k < sweep->axes.count; k++) {
        const Axis *axis = &sweep->axes.items[k];
        const char *define = arena_format(arena, "%s=%s", axis_constant(axis), sweep_value(sweep, point, k));
        if (axis->kind == AXIS_DEFINE && has_constant(workload->checked, define)) LIST_PUSH(arena, defines, define);
    }

    return frontend_check(arena, workload->application.source, compiler_frontend_options(compiler, defines, lanes),
                          diag);
}

/* ---- Data ---- */

static bool binds(const Axis *axis) { return axis->kind == AXIS_BINDING || axis->kind == AXIS_STREAM; }

/* A constant may change the type of a parameter. */
static bool changes_arguments(const Axis *axis) { return binds(axis) || axis->kind == AXIS_DEFINE; }

const BoundArguments *workload_data(const Workload *workload, uint32_t point) {
    return workload->data.items[sweep_combination(workload->sweep, point, changes_arguments)];
}

/* A longer table makes another computation, not more of the same, so only an axis that names it changes its length. */
bool axis_sizes(const Axis *axis, const Param *param) {
    if (axis->kind != AXIS_LENGTH || param->kind != PARAM_INPUT) return false;
    return strcmp(axis->path, "length") == 0 ? !param->is_table : starts_with_name(axis->path, param->name, '.');
}

/* The most records that a length axis asks of the parameter; 0 if none applies to it. */
static unsigned long longest_length(const Sweep *sweep, const Param *param) {
    unsigned long longest = 0;
    for (uint32_t k = 0; k < sweep->axes.count; k++) {
        const Axis *axis = &sweep->axes.items[k];
        for (uint32_t i = 0; axis_sizes(axis, param) && i < axis->values.count; i++)
            longest = MAX(longest, MAX(strtoul(axis->values.items[i], NULL, 10), 1UL));
    }
    return longest;
}

static bool is_bound(TextList bindings, const Param *param) {
    for (uint32_t i = 0; i < bindings.count; i++)
        if (starts_with_name(bindings.items[i], param->name, '=')) return true;
    return false;
}

/* An input whose length varies, and that has no data, gets random data. */
static TextList bindings_at(Arena *arena, const Workload *workload, uint32_t point) {
    const Sweep *sweep = workload->sweep;
    TextList bindings = copy_of(arena, workload->application.bindings);
    for (uint32_t k = 0; k < sweep->axes.count; k++)
        if (binds(&sweep->axes.items[k]))
            LIST_PUSH(arena, bindings,
                      arena_format(arena, "%s=%s", sweep->axes.items[k].path, sweep_value(sweep, point, k)));

    const Signature *signature = workload->signature;
    for (uint32_t i = 0; i < signature->params.count; i++) {
        const Param *param = &signature->params.items[i];
        unsigned long longest = longest_length(sweep, param);
        if (longest && !is_bound(bindings, param))
            LIST_PUSH(arena, bindings, arena_format(arena, "%s=random:%lu", param->name, longest));
    }
    return bindings;
}

static bool check_arguments(StreamcCompiler *compiler, const Sweep *sweep, const BoundArguments *arguments) {
    if (!check_no_outputs_bound(compiler, arguments, "explore")) return false;

    for (uint32_t i = 0; i < arguments->signature->params.count; i++) {
        const Param *param = &arguments->signature->params.items[i];
        if (longest_length(sweep, param) && arguments->data[i].bytes == 0)
            return diag_error(&compiler->diag, NOWHERE, "'%s' is empty, so its length cannot be varied", param->name);
    }
    return true;
}

/* Null if the source has an error with the point's constants, which is then that point's failure. */
static const Signature *signature_at(Exploration *exploration, const Workload *workload, uint32_t point) {
    if (!sweep_has_defines(workload->sweep)) return workload->signature;

    Diagnostics unshown = {0};
    const Checked *checked =
        workload_check(exploration->compiler, workload, exploration->arena, point, exploration->base->lanes, &unshown);
    diag_free(&unshown);
    return checked ? find_signature(checked, workload->application.entry) : NULL;
}

static bool blame_constants(Diagnostics *diag, const Sweep *sweep, uint32_t point) {
    for (uint32_t k = 0; k < sweep->axes.count; k++)
        if (sweep->axes.items[k].kind == AXIS_DEFINE)
            diag_note(diag, NOWHERE, "this is with %s=%s", sweep->axes.items[k].path, sweep_value(sweep, point, k));
    return false;
}

/* The first point that uses each combination comes in the combinations' order. */
static bool read_data(Exploration *exploration, Workload *workload) {
    StreamcCompiler *compiler = exploration->compiler;
    Arena *arena = exploration->arena;
    const Sweep *sweep = workload->sweep;

    for (uint32_t point = 0; sweep->simulated && point < sweep->points.count; point++) {
        if (sweep_combination(sweep, point, changes_arguments) < workload->data.count) continue;

        const Signature *signature = signature_at(exploration, workload, point);
        BoundArguments *arguments = signature ? ARENA_NEW(arena, BoundArguments) : NULL;
        LIST_PUSH(arena, workload->data, arguments);
        if (!arguments) continue;

        if (!arguments_read(arena, signature, bindings_at(arena, workload, point), arguments, &compiler->diag) ||
            !check_arguments(compiler, sweep, arguments))
            return blame_constants(&compiler->diag, sweep, point);
    }
    return true;
}

bool workloads_read_data(Exploration *exploration) {
    for (uint32_t i = 0; i < exploration->workloads.count; i++) {
        Workload *workload = &exploration->workloads.items[i];
        if (!read_data(exploration, workload))
            return blame_application(&exploration->compiler->diag, &workload->application);
    }
    return true;
}

void workloads_free_data(Exploration *exploration) {
    for (uint32_t i = exploration->workloads.count; i-- > 0;) {
        const Workload *workload = &exploration->workloads.items[i];
        for (uint32_t k = workload->data.count; k-- > 0;)
            if (workload->data.items[k]) arguments_free(workload->data.items[k]);
    }
}
