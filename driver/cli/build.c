/* `streamc build`: chooses the kind of output, and has it written with its depfile. */
#include <libgen.h>
#include <string.h>

#include "driver/cli/depfile.h"
#include "driver/cli/invocation.h"

enum {
    MICROCODE_USES = USES_SCHEDULER | USES_PASSES | USES_THREADS,
    LIBRARY_USES = USES_CPU | USES_FLOAT_CODE | USES_THREADS | USES_C_NAMES | USES_BLOCKS,
};

/* A header takes the options of the library that it declares, so that a Makefile can give both the same. */
static const struct {
    const char *endings; /* of an output that asks for this kind without --emit, each between spaces */
    uint32_t uses;       /* see `Facility` */
    bool is_text;
} kinds[] = {
    [STREAMC_EMIT_MICROCODE] = {" uc ", MICROCODE_USES, false},
    [STREAMC_EMIT_ASSEMBLY] = {" asm ", MICROCODE_USES, true},
    [STREAMC_EMIT_IR] = {" ir ", USES_PASSES | USES_PLAIN_IR | USES_LONE_PASSES, true},
    [STREAMC_EMIT_LLVM] = {" ll ", LIBRARY_USES | USES_PASSES, true},
    [STREAMC_EMIT_OBJECT] = {" o ", LIBRARY_USES | USES_PASSES, false},
    [STREAMC_EMIT_ARCHIVE] = {" a ", LIBRARY_USES | USES_PASSES, false},
    [STREAMC_EMIT_SHARED] = {" so ", LIBRARY_USES | USES_PASSES, false},
    [STREAMC_EMIT_HEADER] = {" h hh hpp hxx h++ ", LIBRARY_USES, true},
    [STREAMC_EMIT_SVM] = {" c ", USES_C_NAMES | USES_BLOCKS | USES_PASSES, true},
    [STREAMC_EMIT_PTX] = {" ptx ", USES_FLOAT_CODE | USES_PASSES, true},
    [STREAMC_EMIT_GRAPH] = {" dot gv ", 0, true},
    [STREAMC_EMIT_SOURCE] = {" kc ", 0, true},
};

/* The `1.2` of `libk.so.1.2`, or null. */
static const char *library_version(const char *name) {
    for (const char *so = strcasestr(name, ".so."); so; so = strcasestr(so + 1, ".so.")) {
        const char *version = so + strlen(".so.");
        if (strspn(version, ".0123456789") == strlen(version)) return version;
    }
    return NULL;
}

/* What follows the last dot of the file's own name, or null. A library's version is passed over. */
static const char *ending_of(Arena *arena, const char *path) {
    const char *name = basename(arena_format(arena, "%s", path));
    if (library_version(name)) return "so";

    const char *dot = strrchr(name, '.');
    return dot && dot != name ? dot + 1 : NULL;
}

/* By custom it is the file's name up to the major version. A file such as `k.so`, which is not named as a library, gets
 * none: a program that is linked with it by its path then finds it there. */
static const char *usual_soname(Arena *arena, const char *path) {
    const char *name = basename(arena_format(arena, "%s", path));
    const char *version = library_version(name);
    if (version) return arena_format(arena, "%.*s", (int)((size_t)(version - name) + strcspn(version, ".")), name);
    return strncmp(name, "lib", strlen("lib")) == 0 && path_has_ending(name, "so") ? name : NULL;
}

/* Leaves the kind in the options. A name with no ending gets microcode, and --pass alone means IR. */
static bool choose_kind(Invocation *invocation) {
    CommandLine *options = &invocation->options;
    if (options->emit.given) return true;
    const char *ending = options->output ? ending_of(&invocation->arena, options->output) : NULL;
    options->emit.index = options->passes.count ? STREAMC_EMIT_IR : STREAMC_EMIT_MICROCODE;
    if (!ending) return true;

    for (uint32_t i = 0; i < COUNT_OF(kinds); i++) {
        options->emit.index = i;
        if (strcasestr(kinds[i].endings, arena_format(&invocation->arena, " %s ", ending))) return true;
    }
    return invocation_misuse(
        invocation,
        "'.%s' does not say what to write; end the name in .uc, .asm, .ir, .ll, .o, .a, .so, .h, .c, "
        ".ptx, .dot or .kc, or add --emit KIND",
        ending);
}

/* Of a library for a GPU, --cpu gives the host's architecture. */
static bool check_library_options(Invocation *invocation, uint32_t uses, const char *user) {
    StreamcEngine engine = invocation_reported_engine(invocation);
    if (engine == STREAMC_ON_NATIVE) return invocation_check_options(invocation, uses, user);
    if (engine != STREAMC_ON_GPU)
        return invocation_misuse(invocation, "%s takes --on native or gpu, not %s", user, streamc_engine_name(engine));

    return invocation_check_options(invocation, uses & ~(uint32_t)(USES_THREADS | USES_BLOCKS),
                                    arena_format(&invocation->arena, "%s --on gpu", user));
}

/* A graph or a library takes the options of the engine that it is for. Every other kind has its engine fixed. */
static bool check_options(Invocation *invocation, StreamcEmitKind kind, const char *user) {
    if (kind == STREAMC_EMIT_GRAPH) {
        StreamcEngine engine = invocation_reported_engine(invocation);
        user = arena_format(&invocation->arena, "%s --on %s", user, streamc_engine_name(engine));
        return invocation_check_options(invocation, engine_uses(engine) & ~(uint32_t)(USES_PLAIN_IR | USES_BLOCKS),
                                        user);
    }

    bool is_implied = kind == STREAMC_EMIT_PTX && invocation_reported_engine(invocation) == STREAMC_ON_GPU;
    if (!invocation->options.engine.given || is_implied)
        return invocation_check_options(invocation, kinds[kind].uses, user);
    if (kinds[kind].uses & USES_CPU) return check_library_options(invocation, kinds[kind].uses, user);
    return invocation_misuse(invocation, "--on is for objects, libraries, headers and graphs, not %s", user);
}

static bool check_usage(Invocation *invocation, StreamcEmitKind kind) {
    const CommandLine *options = &invocation->options;
    const char *user = arena_format(&invocation->arena, "--emit %s", streamc_emit_name(kind));
    if (!options->output && !options->emit.given && options->engine.given)
        return invocation_misuse(invocation, "--on needs -o OUT or --emit KIND, to say what to write");
    if (!options->output && !kinds[kind].is_text) return invocation_misuse(invocation, "%s needs -o OUT", user);
    if (options->depfile && (!options->output || strcmp(options->output, "-") == 0))
        return invocation_misuse(invocation, "--depfile needs -o with a file, which is the rule's target");
    if (options->soname && kind != STREAMC_EMIT_SHARED)
        return invocation_misuse(invocation, "--soname is for --emit so, not %s", user);
    if (!check_options(invocation, kind, user)) return false;

    if (!invocation_has_microcode(invocation)) return true;
    if (options->entry)
        return invocation_misuse(invocation, "microcode is converted whole; leave out '%s'", options->entry);
    return kind == STREAMC_EMIT_MICROCODE || kind == STREAMC_EMIT_ASSEMBLY ||
           invocation_misuse(invocation, "%s needs source, not microcode", user);
}

static bool write_depfile(Invocation *invocation) {
    const CommandLine *options = &invocation->options;
    TextList files = {0};
    for (size_t i = 0; streamc_source_path(invocation->compiler, i); i++)
        LIST_PUSH(&invocation->arena, files, streamc_source_path(invocation->compiler, i));
    if (names_machine_file(options->machine)) LIST_PUSH(&invocation->arena, files, options->machine);

    FILE *out = invocation_output(invocation, options->depfile);
    return out && depfile_write(options->output, files, out, &invocation->diag);
}

bool command_build(Invocation *invocation) {
    const CommandLine *options = &invocation->options;
    if (!choose_kind(invocation)) return false;
    StreamcEmitKind kind = (StreamcEmitKind)options->emit.index;
    if (!check_usage(invocation, kind) || !invocation_load(invocation)) return false;

    StreamcEmitOptions emit = {.kind = kind,
                               .prefix = options->prefix,
                               .optimize =
                                   kind == STREAMC_EMIT_IR ? invocation_optimization(invocation) : STREAMC_UNOPTIMIZED,
                               .passes = invocation_list(invocation, options->passes),
                               .engine = invocation_reported_engine(invocation),
                               .blocks = options->blocks,
                               .soname = options->soname};
    if (kind == STREAMC_EMIT_SHARED && !emit.soname) emit.soname = usual_soname(&invocation->arena, options->output);

    FILE *out = invocation_output(invocation, options->output);
    if (!out || !invocation_take(invocation, streamc_emit(invocation->compiler, invocation->entry, &emit, out)))
        return false;

    return !options->depfile || write_depfile(invocation);
}
