/* The pragmas in front of a loop.
 *
 * They are taken from the file's text. With OpenMP on, clang would wrap the loop in a node that libclang cannot open,
 * and it does not know R-Stream's pragma at all.
 */
#include <ctype.h>

#include "frontend/c/read/reader.h"

/* Names and numbers, and each other character but a space or a backslash. */
static TextList words_of(Arena *arena, const char *text, const char *end) {
    TextList words = {0};
    while (text < end && !(text[0] == '/' && (text[1] == '/' || text[1] == '*'))) {
        size_t length = 0;
        while (text + length < end && (isalnum((unsigned char)text[length]) || text[length] == '_')) length++;
        length = MAX(length, 1U);

        if (!isspace((unsigned char)*text) && *text != '\\') LIST_PUSH(arena, words, arena_string(arena, text, length));
        text += length;
    }
    return words;
}

static bool is_word(TextList words, uint32_t i, const char *word) {
    return i < words.count && strcmp(words.items[i], word) == 0;
}

static bool has_word(TextList words, const char *word) {
    for (uint32_t i = 0; i < words.count; i++)
        if (is_word(words, i, word)) return true;
    return false;
}

/* The words between the parentheses of each such clause. */
static void add_clauses(Arena *arena, TextList words, const char *clause, TextList *names) {
    for (uint32_t i = 0; i < words.count; i++)
        if (is_word(words, i, clause))
            for (i += 2; i < words.count && !is_word(words, i, ")"); i++) LIST_PUSH(arena, *names, words.items[i]);
}

static void apply(Arena *arena, TextList words, CPragma *pragma) {
    if (is_word(words, 2, "res")) pragma->is_parallel |= is_word(words, 3, "parallel");
    bool is_omp = is_word(words, 2, "omp") && (has_word(words, "for") || has_word(words, "simd"));
    bool is_ivdep = is_word(words, 2, "ivdep") || (is_word(words, 2, "GCC") && is_word(words, 3, "ivdep")) ||
                    (is_word(words, 2, "clang") && has_word(words, "assume_safety"));
    if (!is_omp && !is_ivdep) return;

    pragma->is_only_simd |= !has_word(words, "for");
    add_clauses(arena, words, "reduction", &pragma->reductions);

    /* These say that rounds may depend on each other after all. The last is a reduction of an array. */
    pragma->is_parallel |= !has_word(words, "safelen") && !has_word(words, "ordered") && !has_word(words, "if") &&
                           !has_word(pragma->reductions, "[");
    add_clauses(arena, words, "private", &pragma->privates);
}

/* The start of the line that ends just before `line`, with those that it continues. */
static const char *line_before(const char *text, const char *line) {
    for (;;) {
        do line--;
        while (line > text && line[-1] != '\n' && (line[-1] != '\r' || *line == '\n'));

        const char *last = line - 1 - (line - text > 2 && line[-2] == '\r' && line[-1] == '\n');
        if (last <= text || last[-1] != '\\') return line;
    }
}

bool c_synchronizes(CReader *r, CXCursor code) {
    CXSourceRange extent = r->clang->getCursorExtent(code);
    CXFile file = NULL;
    unsigned start = 0;
    unsigned end = 0;
    r->clang->getExpansionLocation(r->clang->getRangeStart(extent), &file, NULL, NULL, &start);
    r->clang->getExpansionLocation(r->clang->getRangeEnd(extent), NULL, NULL, NULL, &end);

    const Source *source = c_source_of(r, file);
    for (size_t at = start; at < MIN(end, source->size); at++) {
        const char *text = source->text + at;
        TextList words = *text == '#' ? words_of(r->arena, text, text + strcspn(text, "\r\n")) : (TextList){0};
        if (is_word(words, 2, "omp") &&
            (is_word(words, 3, "atomic") || is_word(words, 3, "critical") || is_word(words, 3, "ordered")))
            return true;
    }
    return false;
}

static bool ends_comment(const char *text, const char *end) {
    for (; text + 1 < end && !(text[0] == '/' && (text[1] == '*' || text[1] == '/')); text++)
        if (text[0] == '*' && text[1] == '/') return true;
    return false;
}

CPragma c_read_pragma(CReader *r, CXCursor loop) {
    CXSourceRange extent = r->clang->getCursorExtent(loop);
    CXFile file = NULL;
    unsigned column = 0;
    unsigned start = 0;
    r->clang->getExpansionLocation(r->clang->getRangeStart(extent), &file, NULL, &column, &start);

    /* A loop that does not start its line, or that a macro makes, may be inside the one that a pragma means. */
    CPragma pragma = {0};
    const Source *source = c_source_of(r, file);
    const char *line = source->text + start - (column - 1);
    if (strspn(line, " \t") != column - 1 || strncmp(source->text + start, "for", 3) != 0) return pragma;

    while (line > source->text) {
        const char *before = line_before(source->text, line);
        TextList words = words_of(r->arena, before, line);
        if (ends_comment(before, line) || (words.count && !(is_word(words, 0, "#") && is_word(words, 1, "pragma"))))
            break;
        apply(r->arena, words, &pragma);
        line = before;
    }

    pragma.is_parallel = pragma.is_parallel && !c_synchronizes(r, loop);
    return pragma;
}
