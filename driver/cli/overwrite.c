/* Keeps a command from replacing one of its inputs with another kind of file.
 *
 * A file may be replaced by its own kind, as when a sound is filtered in place or a machine is changed by --set.
 * Files are compared by identity and not by name, so links and other spellings of a path make no difference.
 */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "driver/cli/invocation.h"

typedef struct {
    const char *path;
    const char *kind; /* for messages; two files are of one kind if these are equal */
} NamedFile;

typedef LIST(NamedFile) NamedFiles;

static void add(Invocation *invocation, NamedFiles *files, const char *path, const char *kind) {
    if (path && strcmp(path, "-") != 0) LIST_PUSH(&invocation->arena, *files, (NamedFile){path, kind});
}

static void add_machine(Invocation *invocation, NamedFiles *files, const char *name) {
    if (names_machine_file(name)) add(invocation, files, name, "a machine");
}

static void add_data(Invocation *invocation, NamedFiles *files, const char *value) {
    StreamcDataFile file;
    if (streamc_data_file(invocation->compiler, value, &file) != STREAMC_SUCCESS) memory_exhausted();

    Arena *arena = &invocation->arena;
    if (file.path)
        add(invocation, files, arena_format(arena, "%s", file.path), arena_format(arena, "%s data", file.format));
}

static bool assigns(const char *assignment, const char *name) {
    return strncmp(assignment, name, strlen(name)) == 0 && assignment[strlen(name)] == '=';
}

static void add_bindings(Invocation *invocation, NamedFiles *files, bool written) {
    const StreamcEntry *entry = invocation->entry;
    TextList bindings = invocation->options.bindings;
    for (uint32_t i = 0; i < bindings.count; i++) {
        bool is_output = assigns(bindings.items[i] + strcspn(bindings.items[i], ".="), ".out");
        for (size_t k = 0; entry && k < entry->param_count; k++)
            is_output |= is_written(&entry->params[k]) && assigns(bindings.items[i], entry->params[k].name);
        if (is_output == written) add_data(invocation, files, strchr(bindings.items[i], '=') + 1);
    }
}

static void add_varied(Invocation *invocation, NamedFiles *files, const char *axis) {
    char *values = arena_format(&invocation->arena, "%s", strchr(axis, '=') + 1);
    for (const char *value = strsep(&values, ","); value; value = strsep(&values, ",")) {
        if (assigns(axis, "machine")) {
            add_machine(invocation, files, value);
        } else if (assigns(axis, "technology")) {
            add(invocation, files, value, "a technology");
        } else {
            add_data(invocation, files, value);
        }
    }
}

static NamedFiles list_inputs(Invocation *invocation) {
    static const char *const kinds[] = {[STREAMC_FILE_SOURCE] = "source",
                                        [STREAMC_FILE_IR] = "ir",
                                        [STREAMC_FILE_MICROCODE] = "ucode",
                                        [STREAMC_FILE_ASSEMBLY] = "asm"};
    const CommandLine *options = &invocation->options;
    NamedFiles files = {0};

    for (size_t i = 0; streamc_source_path(invocation->compiler, i); i++) {
        const char *path = streamc_source_path(invocation->compiler, i);
        const char *kind =
            options->suite ? "part of a suite" : kinds[i ? STREAMC_FILE_SOURCE : streamc_file_kind(path)];
        add(invocation, &files, path, kind);
    }
    add_machine(invocation, &files, options->machine);
    add(invocation, &files, options->technology, "a technology");

    add_bindings(invocation, &files, false);
    for (uint32_t i = 0; i < options->vary.count; i++) add_varied(invocation, &files, options->vary.items[i]);
    for (uint32_t i = 0; i < options->files.count; i++)
        add(invocation, &files, options->files.items[i], "a sweep's JSON");
    return files;
}

static NamedFiles list_outputs(Invocation *invocation) {
    const CommandLine *options = &invocation->options;
    NamedFiles files = {0};

    const char *kind = options->command == COMMAND_BUILD ? streamc_emit_name(options->emit.index) : "a report";
    if (options->command == COMMAND_MACHINE) kind = "a machine";
    if (options->merge && options->format.index == STREAMC_FORMAT_JSON) kind = "a sweep's JSON";
    add(invocation, &files, options->output, kind);

    add(invocation, &files, options->depfile, "a make rule");
    add(invocation, &files, options->stats, "statistics");
    add(invocation, &files, options->trace, "a trace");
    add_bindings(invocation, &files, true);
    return files;
}

static bool is_same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* Only `--emit kc` writes source. For any other output such a name is a slip, even if the file is not read. */
static bool names_source(const char *path) {
    char target[PATH_MAX];
    return path_has_ending(path, "kc") || (realpath(path, target) && path_has_ending(target, "kc"));
}

bool invocation_check_overwriting(Invocation *invocation) {
    NamedFiles inputs = list_inputs(invocation);
    NamedFiles outputs = list_outputs(invocation);

    for (uint32_t i = 0; i < outputs.count; i++) {
        NamedFile output = outputs.items[i];
        if (names_source(output.path) && strcmp(output.kind, streamc_emit_name(STREAMC_EMIT_SOURCE)) != 0)
            return invocation_misuse(invocation, "%s is named for an output, but a .kc file is source", output.path);

        for (uint32_t k = 0; k < inputs.count; k++) {
            NamedFile input = inputs.items[k];
            if (strcmp(input.kind, output.kind) != 0 && is_same_file(input.path, output.path))
                return invocation_misuse(invocation,
                                         "%s is read as %s, and would be replaced by %s; name another output",
                                         input.path, input.kind, output.kind);
        }
    }
    return true;
}
