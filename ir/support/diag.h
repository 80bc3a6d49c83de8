/* Files that users wrote, places in them, and messages about those places.
 *
 * Messages are collected, not printed: the caller decides whether one ends a run or becomes a row of a table.
 */
#ifndef STREAMC_IR_SUPPORT_DIAG_H
#define STREAMC_IR_SUPPORT_DIAG_H

#include <stdbool.h>

#include "ir/support/text.h"

typedef struct Source Source;

/* Lines and columns count from 1, columns in characters. Zero, or a null source, means unknown. */
typedef struct {
    const Source *source;
    uint32_t line, column;
} Place;

struct Source {
    const char *path;
    const char *text; /* ends in a NUL; null where only the name is known */
    size_t size;
    const Place *origins; /* of text that was made from another file: by line, the place there that it stands for */
};

#define NOWHERE ((Place){0})

static inline bool same_line(Place a, Place b) { return a.source == b.source && a.line == b.line; }

typedef enum { SEVERITY_ERROR, SEVERITY_WARNING, SEVERITY_NOTE } Severity;

/* It holds copies of all its texts, so it outlives the source. */
typedef struct {
    Severity severity;
    const char *text;
    const char *full;      /* with the place, the source line and a caret */
    const char *path;      /* null if it is about no file */
    uint32_t line, column; /* as in a `Place`, but a whole line starts at column 1 */
    uint32_t end_column;   /* just past the token that it points at, or past the whole line */
} Message;

/* Zeroed, it holds no messages. */
typedef struct {
    Arena arena;
    LIST(Message) messages;
    uint32_t errors;
    bool lacked_memory; /* one of the errors is that a run had too little memory for its data */
} Diagnostics;

/* Returns false, so that a function can fail with `return diag_error(...)`. */
bool diag_error(Diagnostics *diag, Place place, const char *format, ...) PRINTF_LIKE(3, 4);
void diag_warning(Diagnostics *diag, Place place, const char *format, ...) PRINTF_LIKE(3, 4);
void diag_note(Diagnostics *diag, Place place, const char *format, ...) PRINTF_LIKE(3, 4);
void diag_add(Diagnostics *diag, Severity severity, Place place, const char *format, va_list arguments)
    PRINTF_LIKE(4, 0);

/* Moves every message of `from` to the end of `to`. */
void diag_take(Diagnostics *to, Diagnostics *from);
void diag_print(const Diagnostics *diag, FILE *out);
void diag_free(Diagnostics *diag);

/* Reads a whole file of at most `limit` bytes, unchanged. A failure is reported at `wanted_at`. */
Source *source_read_bytes(Arena *arena, const char *path, size_t limit, Place wanted_at, Diagnostics *diag);

/* The same for bytes that are in memory already. */
Source *source_copy(Arena *arena, const char *path, const char *bytes, size_t size, size_t limit, Diagnostics *diag);

/* Makes bytes into UTF-8 text: drops a byte order mark, and refuses UTF-16 by name. */
Source *source_as_text(Source *source, Place wanted_at, Diagnostics *diag);

/* Reads a file as text. */
Source *source_read(Arena *arena, const char *path, size_t limit, Place wanted_at, Diagnostics *diag);

/* The text of a line, without its end. Null if there is no such line. */
const char *source_line(const Source *source, uint32_t line, size_t *length);

/* The bytes of the character that starts `text`, and its code point; or 0, if they are not UTF-8. */
size_t utf8_decode(const char *text, size_t room, uint32_t *code);

/* Whether a byte takes a column of its own. */
static inline bool utf8_starts_character(char byte) { return (byte & 0xc0) != 0x80; }

#endif
