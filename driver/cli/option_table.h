/* Every command and option, for the parser and for --help. */
#ifndef STREAMC_DRIVER_CLI_OPTION_TABLE_H
#define STREAMC_DRIVER_CLI_OPTION_TABLE_H

#include "driver/cli/options.h"

typedef struct {
    const char *name, *operands, *summary;
    bool takes_entry, takes_bindings;
} CommandRow;

/* The comments give the type of the field of `CommandLine`. */
typedef enum {
    OPTION_FLAG,       /* bool */
    OPTION_TEXT,       /* const char * */
    OPTION_NUMBER,     /* uint64_t, from 1 to `most` */
    OPTION_CHOICE,     /* OptionChoice, among what `choice` gives */
    OPTION_CHOICES,    /* TextList, of the same */
    OPTION_TEXTS,      /* TextList */
    OPTION_ASSIGNMENT, /* TextList */
    OPTION_LANES,      /* TextList, which gets `lanes=N` */
    OPTION_RANGE,      /* NumberPair */
    OPTION_SHARD,      /* NumberPair */
} OptionKind;

typedef struct {
    const char *name;
    const char *value; /* as --help shows it; null for a flag */
    uint32_t commands; /* a bit for each */
    OptionKind kind;
    size_t offset; /* in `CommandLine` */
    const char *help;
    Facility needs;     /* zero if it suits every engine and kind of output */
    bool suits_merging; /* it may stand beside --merge */
    char letter;
    uint64_t most;
    const char *(*choice)(size_t index);
} OptionRow;

extern const CommandRow command_table[COMMAND_NONE];
/* Ends with a row that has no name. */
extern const OptionRow option_table[];

static inline bool option_applies(const OptionRow *row, Command command) { return row->commands >> command & 1; }

/* `a, b or c` */
const char *option_choices(Arena *arena, const OptionRow *row);
/* Null past the last one. */
const char *format_name(size_t index);

#endif
