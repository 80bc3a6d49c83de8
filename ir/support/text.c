/* A text writer is a stdio stream over a growing buffer. Names are near if their Damerau-Levenshtein distance is at
 * most a third of the longer one's length. */
#include "ir/support/text.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_NEAR_NAME = 64, MOST_EXPECTED = 24 };

/* A failure is only noted, since it is not safe to jump out of stdio. */
static ssize_t append_bytes(void *cookie, const char *bytes, size_t size) {
    TextWriter *writer = cookie;
    if (writer->capacity - writer->size < size) {
        size_t capacity = 2 * (writer->size + size);
        char *larger = realloc(writer->bytes, capacity);
        writer->lacked_memory |= !larger;
        if (!larger) return 0;
        writer->bytes = larger;
        writer->capacity = capacity;
    }

    memcpy(writer->bytes + writer->size, bytes, size);
    writer->size += size;
    return (ssize_t)size;
}

static void discard(void *context) {
    TextWriter *writer = context;
    fclose(writer->out);
    free(writer->bytes);
}

/* `open_memstream` would lose text without a sign when memory runs out. */
FILE *text_writer_open(TextWriter *writer) {
    *writer = (TextWriter){.out = fopencookie(writer, "w", (cookie_io_functions_t){.write = append_bytes})};
    if (!writer->out) memory_exhausted();

    cleanup_push(&writer->cleanup, discard, writer);
    return writer->out;
}

char *text_writer_take(TextWriter *writer, Arena *arena) {
    if (fflush(writer->out) != 0 || writer->lacked_memory) memory_exhausted();

    char *text = arena_string(arena, writer->bytes, writer->size);
    writer->size = 0;
    return text;
}

char *text_writer_close(TextWriter *writer, Arena *arena) {
    char *text = text_writer_take(writer, arena);
    cleanup_pop(&writer->cleanup);
    discard(writer);
    return text;
}

bool text_is_listed(TextList items, const char *text) {
    for (uint32_t i = 0; i < items.count; i++)
        if (strcmp(items.items[i], text) == 0) return true;
    return false;
}

const char *text_join(Arena *arena, TextList items, const char *last) {
    TextWriter writer;
    FILE *out = text_writer_open(&writer);
    for (uint32_t i = 0; i < items.count; i++) {
        if (i) fputs(i + 1 < items.count ? ", " : last, out);
        fputs(items.items[i], out);
    }
    return text_writer_close(&writer, arena);
}

bool path_has_ending(const char *path, const char *ending) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot + 1, ending) == 0;
}

/* Edits that turn one name into the other, ignoring case; swapping two neighbours is one edit. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    uint8_t cost[LONGEST_NEAR_NAME + 1][LONGEST_NEAR_NAME + 1];

    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            int best = (int)(i + j);
            if (i && j) {
                bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
                best = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differ);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a_length][b_length];
}

void near_name_offer(NearName *search, const char *candidate) {
    size_t wanted = strlen(search->wanted);
    size_t offered = strlen(candidate);
    if (wanted > LONGEST_NEAR_NAME || offered > LONGEST_NEAR_NAME) return;

    size_t distance = edit_distance(search->wanted, wanted, candidate, offered);
    if (3 * distance > MAX(wanted, offered) || (search->best && distance >= search->distance)) return;
    search->best = candidate;
    search->distance = distance;
}

const char *near_name_hint(Arena *arena, NearName search) {
    return search.best ? arena_format(arena, "; did you mean '%s'?", search.best) : "";
}

const char *hint_among(Arena *arena, const char *wanted, TextList names) {
    NearName search = {.wanted = wanted};
    for (uint32_t i = 0; i < names.count; i++) near_name_offer(&search, names.items[i]);
    if (search.best || !names.count) return near_name_hint(arena, search);

    uint32_t others = names.count > MOST_EXPECTED ? names.count - MOST_EXPECTED : 0;
    names.count -= others;
    if (!others) return arena_format(arena, "; expected %s", text_join(arena, names, " or "));
    return arena_format(arena, "; expected %s or %u other%s", text_join(arena, names, ", "), COUNTED(others));
}
