/* Putting text together: in memory, from lists, with plurals, and with the name that a misspelt one may mean. */
#ifndef STREAMC_IR_SUPPORT_TEXT_H
#define STREAMC_IR_SUPPORT_TEXT_H

#include <stdio.h>

#include "ir/support/arena.h"

/* A stream whose text ends up in an arena. It must stay where it is while it is open. */
typedef struct {
    FILE *out;
    char *bytes;
    size_t size, capacity;
    bool lacked_memory;
    Cleanup cleanup;
} TextWriter;

FILE *text_writer_open(TextWriter *writer);
/* These give what has been written since it was last taken. */
char *text_writer_take(TextWriter *writer, Arena *arena);
char *text_writer_close(TextWriter *writer, Arena *arena);

typedef LIST(const char *) TextList;

bool text_is_listed(TextList items, const char *text);

/* With commas between the items, but `last` before the last: " or " gives "a, b or c". */
const char *text_join(Arena *arena, TextList items, const char *last);

/* Whether the path ends in `.` and that ending, in any letter case. */
bool path_has_ending(const char *path, const char *ending);

/* A noun's ending, and both arguments of a format such as "%u lane%s". */
#define PLURAL(count) ((count) == 1 ? "" : "s")
#define COUNTED(count) (count), PLURAL(count)

/* Start from `{.wanted = name}`, offer each candidate, and read `best`, which stays null if none is near. */
typedef struct {
    const char *wanted, *best;
    size_t distance;
} NearName;

void near_name_offer(NearName *search, const char *candidate);

/* "; did you mean 'best'?", or nothing. */
const char *near_name_hint(Arena *arena, NearName search);

/* For a name that is none of a few `names`: the hint of a near one, or else "; expected a, b or c". */
const char *hint_among(Arena *arena, const char *wanted, TextList names);

#endif
