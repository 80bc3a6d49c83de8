/* Has clang parse a file, passes its errors on, and reads each function that the file defines. */
#include "frontend/c/read/reader.h"

/* The pragmas need no header, but files include this one for them, and clang may lack it. */
#define SPARE_HEADERS "/streamc-headers"

typedef struct {
    const ClangLibrary *clang;
    CXIndex index;
    CXTranslationUnit unit;
} Parse;

static void dispose(void *context) {
    const Parse *parse = context;
    if (parse->unit) parse->clang->disposeTranslationUnit(parse->unit);
    parse->clang->disposeIndex(parse->index);
}

static void start_parse(Arena *arena, Parse *parse, const Source *source, TextList given) {
    /* `-w` also lets through what older C allowed, and GCC still does. */
    static const char *const usual[] = {"-x", "c", "-std=gnu17", "-w", "-Wno-everything", "-idirafter", SPARE_HEADERS};
    TextList arguments = {0};
    for (uint32_t i = 0; i < COUNT_OF(usual); i++) LIST_PUSH(arena, arguments, usual[i]);
    for (uint32_t i = 0; i < given.count; i++) LIST_PUSH(arena, arguments, given.items[i]);

    const char *path = *source->path == '-' ? arena_format(arena, "./%s", source->path) : source->path;
    struct CXUnsavedFile files[] = {{path, source->text, source->size}, {SPARE_HEADERS "/omp.h", "", 0}};
    parse->clang->parseTranslationUnit2(parse->index, path, arguments.items, (int)arguments.count, files,
                                        COUNT_OF(files), CXTranslationUnit_None, &parse->unit);
}

static bool report_errors(CReader *r, Diagnostics *diag) {
    bool is_valid = true;
    for (unsigned i = 0; i < r->clang->getNumDiagnostics(r->unit); i++) {
        CXDiagnostic message = r->clang->getDiagnostic(r->unit, i);
        if (r->clang->getDiagnosticSeverity(message) >= CXDiagnostic_Error) {
            const char *text = c_string(r, r->clang->getDiagnosticSpelling(message));
            is_valid = diag_error(diag, c_place_at(r, r->clang->getDiagnosticLocation(message)), "%s%s", text,
                                  strstr(text, "file not found") ? "; give its folder with -I" : "");
        }
        r->clang->disposeDiagnostic(message);
    }
    return is_valid;
}

typedef LIST(CXFile) IncludedFiles;

static void collect_file(CXFile file, CXSourceLocation *stack, unsigned depth, CXClientData context) {
    (void)stack;
    IncludedFiles *files = context;
    if (depth && files->count < files->capacity) files->items[files->count] = file;
    files->count += depth > 0;
}

static void list_headers(CReader *r, CFile *file) {
    IncludedFiles included = {0};
    r->clang->getInclusions(r->unit, collect_file, &included);
    included = (IncludedFiles){ARENA_ARRAY(r->arena, CXFile, included.count + 1), 0, included.count};
    r->clang->getInclusions(r->unit, collect_file, &included);

    for (uint32_t i = 0; i < included.count; i++) {
        if (r->clang->Location_isInSystemHeader(r->clang->getLocationForOffset(r->unit, included.items[i], 0)))
            continue;

        const Source *header = c_source_of(r, included.items[i]);
        bool is_listed = false;
        for (uint32_t k = 0; k < file->sources.count; k++) is_listed |= file->sources.items[k] == header;
        if (!is_listed) LIST_PUSH(r->arena, file->sources, header);
    }
}

static const CFunction *try_reading(CReader *r, CXCursor definition) {
    r->callers.count = r->nodes = r->depth = r->jumps = 0;
    r->scope = (struct CScope){0};
    r->later = (CBlock){0};
    r->reads_constant = false;
    if (setjmp(r->refused)) return NULL;
    return c_read_function(r, definition, C_PROGRAM);
}

static CDefinition read_definition(CReader *r, CXCursor cursor) {
    CDefinition definition = {c_spelling(r, cursor),
                              .is_static = r->clang->getCursorLinkage(cursor) == CXLinkage_Internal};
    definition.function = try_reading(r, cursor);
    if (definition.function)
        definition.prototype = c_read_prototype(r, cursor);
    else
        definition.refusal = r->refusal;
    return definition;
}

const CFile *c_read_file(Arena *arena, const ClangLibrary *clang, const Source *source, TextList arguments,
                         Diagnostics *diag) {
    /* An index installs signal handlers, which a library must not leave in its caller's process. */
    Parse parse = {clang, clang->createIndex(0, 0), NULL};
    clang->toggleCrashRecovery(false);
    Cleanup cleanup;
    cleanup_push(&cleanup, dispose, &parse);
    start_parse(arena, &parse, source, arguments);

    CReader *r = ARENA_COPY(arena, CReader, (&(CReader){arena, clang, .unit = parse.unit}), 1);
    CFile *file = NULL;
    if (!parse.unit) diag_error(diag, NOWHERE, "clang could not start on %s; check -I and -D", source->path);
    if (parse.unit && report_errors(r, diag)) file = ARENA_NEW(arena, CFile);

    if (file) {
        LIST_PUSH(arena, file->sources, source);
        list_headers(r, file);

        /* A header's static functions are only there to be called. */
        Cursors items = c_children(r, clang->getTranslationUnitCursor(parse.unit));
        for (const CXCursor *item = items.items; item < items.items + items.count; item++) {
            if (item->kind == CXCursor_VarDecl && clang->getCursorLinkage(*item) == CXLinkage_External &&
                (clang->isCursorDefinition(*item) || !clang->Cursor_hasVarDeclExternalStorage(*item)))
                LIST_PUSH(arena, file->variables, c_new_variable(arena, c_spelling(r, *item), NULL, c_place(r, *item)));

            if (item->kind != CXCursor_FunctionDecl || !clang->isCursorDefinition(*item)) continue;
            bool is_here = !path_has_ending(c_place(r, *item).source->path, "h");
            if (is_here ||
                (clang->getCursorLinkage(*item) != CXLinkage_Internal && !clang->Cursor_isFunctionInlined(*item)))
                LIST_PUSH(arena, file->definitions, read_definition(r, *item));
        }
    }

    cleanup_pop(&cleanup);
    dispose(&parse);
    return file;
}
