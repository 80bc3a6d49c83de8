/* libclang's cursors, strings and locations, as lists, arena strings and places. */
#include "frontend/c/read/reader.h"

enum { MOST_NODES = 50000, DEEPEST = 400 };

void c_refuse(CReader *r, CXCursor at, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *reason = arena_vformat(r->arena, format, arguments);
    va_end(arguments);

    r->refusal = (Obstacle){reason, c_place(r, at)};
    longjmp(r->refused, 1);
}

void c_enter(CReader *r, CXCursor cursor) {
    if (!r->reads_constant && ++r->nodes > MOST_NODES)
        c_refuse(r, cursor, "with its calls inlined, it passes the limit of %d statements and expressions", MOST_NODES);
    if (++r->depth > DEEPEST) c_refuse(r, cursor, "this nests deeper than the limit of %d", DEEPEST);
}

void c_leave(CReader *r) { r->depth--; }

const char *c_string(CReader *r, CXString string) {
    const char *text = r->clang->getCString(string);
    const char *copy = arena_format(r->arena, "%s", text ? text : "");
    r->clang->disposeString(string);
    return copy;
}

const char *c_spelling(CReader *r, CXCursor cursor) { return c_string(r, r->clang->getCursorSpelling(cursor)); }

/* Running out of memory must not unwind through libclang. So a first visit counts, and a second fills the list. */
static void collect(Cursors *list, CXCursor cursor) {
    if (list->count < list->capacity) list->items[list->count] = cursor;
    list->count++;
}

static Cursors room_for(CReader *r, Cursors counted) {
    return (Cursors){ARENA_ARRAY(r->arena, CXCursor, counted.count + 1), 0, counted.count};
}

static enum CXChildVisitResult collect_child(CXCursor child, CXCursor parent, CXClientData list) {
    (void)parent;
    collect(list, child);
    return CXChildVisit_Continue;
}

Cursors c_children(CReader *r, CXCursor cursor) {
    Cursors list = {0};
    r->clang->visitChildren(cursor, collect_child, &list);
    list = room_for(r, list);
    r->clang->visitChildren(cursor, collect_child, &list);
    return list;
}

static enum CXVisitorResult collect_field(CXCursor field, CXClientData list) {
    collect(list, field);
    return CXVisit_Continue;
}

Cursors c_fields(CReader *r, CXType record) {
    Cursors list = {0};
    r->clang->Type_visitFields(record, collect_field, &list);
    list = room_for(r, list);
    r->clang->Type_visitFields(record, collect_field, &list);
    return list;
}

CXCursor c_last_child(CReader *r, CXCursor cursor) {
    Cursors children = c_children(r, cursor);
    if (!children.count) c_refuse(r, cursor, "this construct is outside the subset; write it with plain operators");
    return children.items[children.count - 1];
}

const Source *c_source_of(CReader *r, CXFile file) {
    for (uint32_t i = 0; i < r->files.count; i++)
        if (r->clang->File_isEqual(r->files.items[i].file, file)) return r->files.items[i].source;

    size_t size = 0;
    const char *text = r->clang->getFileContents(r->unit, file, &size);
    Source *source = ARENA_NEW(r->arena, Source);
    source->path = c_string(r, r->clang->getFileName(file));
    source->text = text ? arena_string(r->arena, text, size) : NULL;
    source->size = size;

    LIST_PUSH(r->arena, r->files, (CSourceFile){file, source});
    return source;
}

/* What a macro makes is placed where the macro is used. clang's columns count bytes, and ours count characters. */
Place c_place_at(CReader *r, CXSourceLocation location) {
    CXFile file = NULL;
    unsigned line = 0;
    unsigned bytes = 0;
    unsigned offset = 0;
    r->clang->getExpansionLocation(location, &file, &line, &bytes, &offset);
    if (!file) return NOWHERE;

    Place place = {c_source_of(r, file), line, 1};
    for (unsigned back = 1; back < bytes && place.source->text; back++)
        place.column += utf8_starts_character(place.source->text[offset - back]);
    return place;
}

Place c_place(CReader *r, CXCursor cursor) { return c_place_at(r, r->clang->getCursorLocation(cursor)); }
