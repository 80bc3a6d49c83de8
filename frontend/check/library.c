/* The built-ins that are written in the language, in frontend/library.
 *
 * A file is parsed and checked when one of its functions is first called, so a source pays only for what it uses. Each
 * floating type has a folder, and a checker of its own with its own names: sources cannot see the library's helpers,
 * and what a source declares cannot change the library.
 *
 * The functions there have no branch or loop, so that a kernel's loop stays one block that can be pipelined. They use
 * no `fma`, which some engines would have to imitate. tests/math/fit.py derives their coefficients.
 */
#include <assert.h>

#include "frontend/check/check.h"

static const struct {
    const char *path, *text;
} library_files[] = {
#include "library_files.inc"
};

/* The paths are unique strings, so a checker's list of the files that it has read can compare them as pointers. */
void check_library_file(Checker *library, const char *path) {
    size_t index = 0;
    while (strcmp(library_files[index].path, path) != 0) {
        index++;
        assert(index < COUNT_OF(library_files));
    }

    if (!note_file(library, library_files[index].path)) return;

    Source *source = ARENA_NEW(library->arena, Source);
    *source = (Source){library_files[index].path, library_files[index].text, .size = strlen(library_files[index].text)};
    check_source(library, source);
    assert(library->errors == 0);
}

static Checker *library_checker(Checker *checker, WordType type) {
    if (checker->libraries[type]) return checker->libraries[type];

    Checker *library = checker->libraries[type] = ARENA_NEW(checker->arena, Checker);
    *library =
        (Checker){.arena = checker->arena, .diag = checker->diag, .checked = checker->checked, .in_library = true};
    declare_built_ins(library);
    declare_sized_types(library);
    declare_hints(library);
    scope_open(library);
    return library;
}

const Routine *library_function(Checker *checker, WordType type, const char *file, const char *name) {
    assert(!checker->in_library);
    Checker *library = library_checker(checker, type);

    const Identifier *identifier = names_intern(library->arena, &library->names, name, strlen(name));
    if (identifier->symbol->kind != SYMBOL_ROUTINE)
        check_library_file(library, arena_format(checker->arena, "%s/%s.kc", word_type_name(type), file));
    return identifier->symbol->routine;
}
