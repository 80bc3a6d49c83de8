/* Reads whole files, pipes included, and finds lines and characters in them. */
#include <errno.h>
#include <iconv.h>
#include <string.h>
#include <sys/stat.h>

#include "ir/support/diag.h"

enum { FIRST_READ = 1 << 14 };

/* Stops once it knows of more than `limit` bytes. */
static void read_all(Arena *arena, FILE *file, size_t limit, Source *source) {
    struct stat status;
    size_t expected = fstat(fileno(file), &status) == 0 ? (size_t)status.st_size : 0;
    if (expected > limit) {
        source->size = expected;
        return;
    }

    for (size_t room = MAX(expected + 1, (size_t)FIRST_READ);; room *= 4) {
        room = MIN(room, limit + 1);
        char *text = arena_alloc(arena, room + 1, 1);
        if (source->size) memcpy(text, source->text, source->size);
        source->text = text;
        source->size += fread(text + source->size, 1, room - source->size, file);
        if (source->size > limit || feof(file) || ferror(file)) return;
    }
}

static bool refuse_size(const char *path, size_t limit, Place wanted_at, Diagnostics *diag) {
    return diag_error(diag, wanted_at, "%s is larger than the limit of %zu bytes", path, limit);
}

Source *source_copy(Arena *arena, const char *path, const char *bytes, size_t size, size_t limit, Diagnostics *diag) {
    if (size > limit) {
        refuse_size(path, limit, NOWHERE, diag);
        return NULL;
    }

    Source source = {arena_format(arena, "%s", path), arena_string(arena, bytes, size), .size = size};
    return ARENA_COPY(arena, Source, &source, 1);
}

static void close_file(void *file) { fclose(file); }

Source *source_read_bytes(Arena *arena, const char *path, size_t limit, Place wanted_at, Diagnostics *diag) {
    FILE *file = fopen(path, "rbe");
    if (!file && errno == ENOMEM) memory_exhausted();
    if (!file) {
        diag_error(diag, wanted_at, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    Cleanup closing;
    cleanup_push(&closing, close_file, file);

    Source *source = ARENA_NEW(arena, Source);
    source->path = arena_format(arena, "%s", path);
    read_all(arena, file, limit, source);
    bool ok = true;
    if (ferror(file)) ok = diag_error(diag, wanted_at, "cannot read %s: %s", path, strerror(errno));
    if (source->size > limit) ok = refuse_size(path, limit, wanted_at, diag);

    cleanup_pop(&closing);
    fclose(file);
    return ok ? source : NULL;
}

static bool starts_with(const Source *source, const char *mark) {
    return strncmp(source->text, mark, strlen(mark)) == 0;
}

Source *source_as_text(Source *source, Place wanted_at, Diagnostics *diag) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (starts_with(source, "\xff\xfe") || starts_with(source, "\xfe\xff")) {
        diag_error(diag, wanted_at, "%s is saved as UTF-16; save it as UTF-8", source->path);
        return NULL;
    }

    if (starts_with(source, byte_order_mark)) {
        source->text += strlen(byte_order_mark);
        source->size -= strlen(byte_order_mark);
    }
    return source;
}

Source *source_read(Arena *arena, const char *path, size_t limit, Place wanted_at, Diagnostics *diag) {
    Source *source = source_read_bytes(arena, path, limit, wanted_at, diag);
    return source ? source_as_text(source, wanted_at, diag) : NULL;
}

const char *source_line(const Source *source, uint32_t line, size_t *length) {
    if (!source->text || line == 0) return NULL;

    const char *start = source->text;
    const char *end = start + source->size;
    for (; line > 1; line--) {
        start = memchr(start, '\n', (size_t)(end - start));
        if (!start) return NULL;
        start++;
    }

    const char *stop = memchr(start, '\n', (size_t)(end - start));
    if (!stop) stop = end;
    if (stop > start && stop[-1] == '\r') stop--;
    *length = (size_t)(stop - start);
    return start;
}

size_t utf8_decode(const char *text, size_t room, uint32_t *code) {
    enum { LAST_CODE_POINT = 0x10ffff };
    iconv_t decoder = iconv_open("WCHAR_T", "UTF-8");
    if ((intptr_t)decoder == -1) memory_exhausted();

    char *from = (char *)text;
    char *to = (char *)code;
    size_t code_room = sizeof *code;
    *code = 0;
    iconv(decoder, &from, &room, &to, &code_room);
    iconv_close(decoder);
    return *code <= LAST_CODE_POINT ? (size_t)(from - text) : 0;
}
