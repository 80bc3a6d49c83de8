/* Takes each function of a C file through its steps, and makes the source of those that are asked for. */
#include "frontend/c/c.h"
#include "frontend/c/read/read.h"
#include "frontend/c/write/write.h"

typedef struct {
    const CDefinition *definition;
    const CFunction *split; /* its function, perhaps with structs split */
    CAnalysis analysis;
    CFunctions written;
    const char *program; /* its name in the source; null if it is refused */
} Translated;

struct CTranslation {
    IslLibrary isl;
    const CFile *file;
    LIST(Translated) functions;

    const Source *source;
    CFunctions written; /* what that has, and their names */
    TextList names;
};

/* The prover */

typedef struct {
    CProver prover;
    Cleanup cleanup;
} Proving;

static void free_context(void *prover) { ((CProver *)prover)->isl->ctx_free(((CProver *)prover)->context); }

static void start_proving(Proving *proving, Arena *arena, const IslLibrary *isl) {
    proving->prover = (CProver){arena, isl, isl->ctx_alloc(), 0};
    if (!proving->prover.context) memory_exhausted();
    isl->options_set_on_error(proving->prover.context, ISL_ON_ERROR_CONTINUE);
    cleanup_push(&proving->cleanup, free_context, &proving->prover);
}

static void end_proving(Proving *proving) {
    cleanup_pop(&proving->cleanup);
    free_context(&proving->prover);
}

/* Translating */

static TextList clang_arguments(Arena *arena, FrontendOptions options) {
    TextList arguments = {0};
    if (options.char_is_unsigned) LIST_PUSH(arena, arguments, "-funsigned-char");
    for (uint32_t i = 0; i < options.define_count; i++)
        LIST_PUSH(arena, arguments, arena_format(arena, "-D%s", options.defines[i]));

    for (uint32_t i = 0; i < options.includes.count; i++) {
        LIST_PUSH(arena, arguments, "-I");
        LIST_PUSH(arena, arguments, options.includes.items[i]);
    }
    return arguments;
}

/* A parameter is the function's own variable, so nothing reads what is left in it. */
static CBlock with_own_parameters(Arena *arena, const CFunction *function) {
    CVariables assigned = {0};
    for (uint32_t i = 0; i < function->params.count; i++) {
        CVariable *parameter = function->params.items[i].variable;
        if (!parameter->is_in_memory && c_assigns(function->body, parameter)) LIST_PUSH(arena, assigned, parameter);
    }
    return c_on_copies(arena, function->body, assigned);
}

/* Those that are neither spread over the lanes nor inside a kernel, and are not known to be short. */
static uint32_t count_serial_loops(Arena *arena, CBlock planned) {
    enum { SHORT_ROUNDS = 8 };
    uint32_t count = 0;
    for (uint32_t i = 0; i < planned.count; i++) {
        const CStmt *stmt = planned.items[i];
        int64_t rounds = INT64_MAX;
        if (stmt->kind == C_FOR) c_is_int_constant(c_rounds(arena, stmt), &rounds);

        count += c_is_loop(stmt) && rounds > SHORT_ROUNDS && !(stmt->kernel && stmt->kernel->is_parallel);
        if (!stmt->kernel) count += count_serial_loops(arena, stmt->body);
        if (!stmt->is_usual) count += count_serial_loops(arena, stmt->otherwise);
    }
    return count;
}

/* A large struct is split if it can be. A small one is split only if that makes more loops parallel, since as one
 * value it can be carried by a kernel of one lane. */
static void analyze(CProver *prover, Translated *function) {
    enum { LARGE_BYTES = 2048 };
    Arena *arena = prover->arena;
    prover->steps = 0;
    function->split = c_split_structs(arena, function->definition->function, LARGE_BYTES);
    function->analysis = c_analyze(prover, with_own_parameters(arena, function->split));

    uint32_t serial_loops = count_serial_loops(arena, function->analysis.planned);
    const CFunction *finer = serial_loops ? c_split_structs(arena, function->split, 0) : function->split;
    if (finer == function->split) return;

    prover->steps = 0;
    CAnalysis other = c_analyze(prover, with_own_parameters(arena, finer));
    if (count_serial_loops(arena, other.planned) >= serial_loops) return;
    function->split = finer;
    function->analysis = other;
}

static const Source *print(Arena *arena, const CTranslation *translation, CFunctions functions, TextList *names) {
    const char *path = translation->file->sources.items[0]->path;
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    const char *heading = arena_format(arena, "Made by streamc from %.*s.", (int)strcspn(name, "\r\n"), name);
    return c_print(arena, path, heading, functions, names);
}

/* Makes the source of all functions that are not refused. */
static void print_taken(Arena *arena, CTranslation *translation) {
    translation->written = (CFunctions){0};
    translation->names = (TextList){0};
    for (uint32_t i = 0; i < translation->functions.count; i++) {
        CFunctions own = translation->functions.items[i].written;
        for (uint32_t k = 0; k < own.count; k++) LIST_PUSH(arena, translation->written, own.items[k]);
    }
    translation->source = print(arena, translation, translation->written, &translation->names);

    /* Each function's program comes after its kernels. */
    for (uint32_t i = 0, next = 0; i < translation->functions.count; i++) {
        Translated *function = &translation->functions.items[i];
        next += function->written.count;
        function->program = function->written.count ? translation->names.items[next - 1] : NULL;
    }
}

CTranslation *c_translate(Arena *arena, const Source *source, FrontendOptions options, Diagnostics *diag) {
    CTranslation *translation = ARENA_NEW(arena, CTranslation);
    ClangLibrary clang;
    if (!c_load_libraries(&clang, &translation->isl, diag)) return NULL;
    translation->file = c_read_file(arena, &clang, source, clang_arguments(arena, options), diag);
    if (!translation->file) return NULL;

    Proving proving;
    start_proving(&proving, arena, &translation->isl);
    for (uint32_t i = 0; i < translation->file->definitions.count; i++) {
        Translated function = {.definition = &translation->file->definitions.items[i]};
        if (function.definition->function) {
            analyze(&proving.prover, &function);
            c_write_program(&proving.prover, function.split, &function.analysis, C_FOR_RUNNING, &function.written,
                            NULL);
        }
        LIST_PUSH(arena, translation->functions, function);
    }
    end_proving(&proving);

    print_taken(arena, translation);
    return translation;
}

void c_refuse_failing(Arena *arena, CTranslation *translation, CSourceCheck *check, void *context) {
    for (uint32_t i = 0; i < translation->functions.count; i++) {
        Translated *function = &translation->functions.items[i];
        Obstacle fault = function->program
                             ? check(context, print(arena, translation, function->written, &(TextList){0}))
                             : (Obstacle){0};
        if (!fault.reason) continue;

        CDefinition *refused = ARENA_COPY(arena, CDefinition, function->definition, 1);
        refused->refusal = (Obstacle){arena_format(arena, "as a program, %s", fault.reason), refused->function->place};
        refused->function = NULL;
        *function = (Translated){.definition = refused};
    }
    print_taken(arena, translation);
}

static bool may_reorder_floats(const void *unused, const CStmt *stmt) {
    (void)unused;
    return stmt->pragma.reductions.count;
}

/* A cluster holds each narrow member in a word, so it would have to repack all of such a struct to split it. It must do
 * that where another plan could give a sum other bits. */
static bool is_better_whole(const CFunction *function) {
    if (c_any_stmt(function->body, may_reorder_floats, NULL)) return false;

    for (uint32_t i = 0; i < function->members.count; i++) {
        const Type *type = function->members.items[i]->owner->type;
        if (type->has_narrow || type->has_padding) return true;
    }
    return false;
}

CTranslation *c_for_clusters(Arena *arena, const CTranslation *translation) {
    CTranslation *twin = ARENA_COPY(arena, CTranslation, translation, 1);
    twin->functions.items = ARENA_COPY(arena, Translated, translation->functions.items, translation->functions.count);
    bool differs = false;

    for (uint32_t i = 0; i < twin->functions.count; i++) {
        Translated *function = &twin->functions.items[i];
        bool stays_whole = function->program && is_better_whole(function->split);
        if (!function->program || !(stays_whole || c_any_stmt(function->analysis.planned, c_has_taps, arena))) continue;

        Proving proving;
        start_proving(&proving, arena, &twin->isl);
        if (stays_whole) {
            function->split = function->definition->function;
            function->analysis = c_analyze(&proving.prover, with_own_parameters(arena, function->split));
        }

        function->written = (CFunctions){0};
        c_write_program(&proving.prover, function->split, &function->analysis, C_FOR_CLUSTERS, &function->written,
                        NULL);
        end_proving(&proving);
        differs = true;
    }

    if (differs) print_taken(arena, twin);
    return differs ? twin : NULL;
}

const Source *c_source(const CTranslation *translation) { return translation->source; }

const Source *c_file(const CTranslation *translation, uint32_t index) {
    return index < translation->file->sources.count ? translation->file->sources.items[index] : NULL;
}

void c_add_remarks(Arena *arena, const CTranslation *translation, Function *function) {
    for (uint32_t i = 0; i < translation->names.count; i++)
        if (strcmp(translation->names.items[i], function->signature.name) == 0)
            remarks_add_all(arena, &function->remarks, translation->written.items[i]->remarks);
}

/* Choosing functions */

static bool refuse(const CDefinition *definition, Diagnostics *diag) {
    return diag_error(diag, definition->refusal.place, "cannot take '%s': %s", definition->name,
                      definition->refusal.reason);
}

static bool lacks_functions(const CTranslation *translation, const char *kind, Diagnostics *diag) {
    return diag_error(diag, NOWHERE, "%s defines no function%s", c_file(translation, 0)->path, kind);
}

const char *c_function_name(const CTranslation *translation, size_t index) {
    return index < translation->functions.count ? translation->functions.items[index].definition->name : NULL;
}

const char *c_entry_for(const CTranslation *translation, const char *name, bool *is_refused, Diagnostics *diag) {
    const Translated *functions = translation->functions.items;
    for (uint32_t i = translation->functions.count; i-- > 0;) {
        if (name ? strcmp(functions[i].definition->name, name) != 0 : !functions[i].program) continue;
        *is_refused = !functions[i].program && !refuse(functions[i].definition, diag);
        return functions[i].program;
    }

    *is_refused = !name;
    for (uint32_t i = 0; i < translation->functions.count && !name; i++) refuse(functions[i].definition, diag);
    if (!name && !translation->functions.count) lacks_functions(translation, "", diag);
    return name;
}

bool c_is_whole(const CTranslation *translation, Diagnostics *diag) {
    Arena *arena = &diag->arena;
    TextList taken = {0};
    bool is_whole = translation->functions.count || lacks_functions(translation, "", diag);
    for (uint32_t i = 0; i < translation->functions.count; i++)
        if (translation->functions.items[i].program)
            LIST_PUSH(arena, taken, translation->functions.items[i].definition->name);

    for (uint32_t i = 0; i < translation->functions.count; i++) {
        const Translated *function = &translation->functions.items[i];
        if (!function->program && (!function->definition->is_static || !taken.count))
            is_whole = refuse(function->definition, diag);
    }
    if (!is_whole && taken.count)
        diag_note(diag, NOWHERE, "to take one function alone, name it after the file: %s",
                  text_join(arena, taken, " or "));
    return is_whole;
}

static bool is_chosen(const Translated *function, const char *entry) {
    return function->program && (entry ? strcmp(function->program, entry) == 0 : !function->definition->is_static);
}

/* Other forms */

static const Source *source_in_form(Arena *arena, const CTranslation *translation, const char *entry, CForm form,
                                    TextList *programs, Diagnostics *diag) {
    Proving proving;
    CFunctions functions = {0};
    start_proving(&proving, arena, &translation->isl);
    for (uint32_t i = 0; i < translation->functions.count; i++) {
        const Translated *function = &translation->functions.items[i];
        if (!is_chosen(function, entry)) continue;

        Obstacle slow = {0};
        proving.prover.steps = 0;
        c_write_program(&proving.prover, function->split, &function->analysis, form, &functions, &slow);
        if (slow.reason) diag_warning(diag, slow.place, "this loop is built as scalar code, since %s", slow.reason);
    }
    end_proving(&proving);

    if (!functions.count) {
        if (entry)
            diag_error(diag, NOWHERE, "'%s' is a kernel that was made from a loop; name its C function", entry);
        else
            lacks_functions(translation, " that is not static; name the one that you want after the file", diag);
        return NULL;
    }

    TextList names = {0};
    const Source *source = print(arena, translation, functions, &names);
    for (uint32_t i = 0; i < functions.count; i++)
        if (functions.items[i]->role == C_PROGRAM) LIST_PUSH(arena, *programs, names.items[i]);
    return source;
}

const Source *c_plain_source(Arena *arena, const CTranslation *translation, const char *entry, Diagnostics *diag) {
    return source_in_form(arena, translation, entry, C_FOR_READING, &(TextList){0}, diag);
}

static PointerEntry pointer_entry_of(Arena *arena, const Translated *function) {
    PointerEntry entry = function->definition->prototype;
    const CFunction *split = function->split;
    for (uint32_t i = 0; i < split->members.count; i++) {
        uint32_t owner = 0;
        while (split->params.items[owner].variable != split->members.items[i]->owner) owner++;
        LIST_PUSH(arena, entry.members, (PointerMember){owner, split->members.items[i]->byte_offset});
    }
    return entry;
}

const Source *c_pointer_source(Arena *arena, const CTranslation *translation, const char *entry,
                               PointerEntries *entries, TextList *names, Diagnostics *diag) {
    for (uint32_t i = 0; i < translation->functions.count; i++)
        if (is_chosen(&translation->functions.items[i], entry))
            LIST_PUSH(arena, *entries, pointer_entry_of(arena, &translation->functions.items[i]));

    CVariables variables = translation->file->variables;
    for (uint32_t i = 0; i < variables.count && !entry; i++)
        diag_warning(diag, variables.items[i]->place,
                     "an object has only functions, so '%s' must be defined elsewhere if other files use it",
                     variables.items[i]->name);
    return source_in_form(arena, translation, entry, C_FOR_POINTERS, names, diag);
}
