/* The command line, parsed. option_table.c says what each option takes and which commands it applies to. */
#ifndef STREAMC_DRIVER_CLI_OPTIONS_H
#define STREAMC_DRIVER_CLI_OPTIONS_H

#include "ir/support/diag.h"

typedef enum {
    COMMAND_CHECK,
    COMMAND_RUN,
    COMMAND_BUILD,
    COMMAND_REPORT,
    COMMAND_EXPLORE,
    COMMAND_MACHINE,
    COMMAND_NONE, /* only --help or --version */
} Command;

/* What an option steers, as bits. An engine or a kind of output lists those that it uses, and refuses the options of
 * the others, which it would silently ignore. */
typedef enum {
    USES_SCHEDULER = 1 << 0,
    USES_SIMULATOR = 1 << 1,
    USES_CPU = 1 << 2,
    USES_FLOAT_CODE = 1 << 3,
    USES_THREADS = 1 << 4,
    USES_C_NAMES = 1 << 5,
    USES_PASSES = 1 << 6,
    USES_PLAIN_IR = 1 << 7,
    USES_LONE_PASSES = 1 << 8,
    USES_BLOCKS = 1 << 9,
} Facility;

/* One word of a fixed set. Without the option it is the first. */
typedef struct {
    bool given;
    uint32_t index;
} OptionChoice;

typedef struct {
    bool given;
    uint64_t first, second;
} NumberPair;

/* Text that was not given is null, and a number zero. */
typedef struct {
    Command command;
    bool help, version;
    const char *file, *entry;
    TextList bindings; /* each `NAME=VALUE` */
    TextList files;    /* with --merge, in place of the three above */

    const char *machine, *technology;
    TextList settings; /* each `PATH=VALUE`, from --set and --lanes in order */
    TextList defines;  /* each `NAME=VALUE`, or for C just a name */
    TextList includes;
    OptionChoice sched; /* a `StreamcScheduler` */

    OptionChoice engine;   /* a `StreamcEngine` */
    OptionChoice emit;     /* a `StreamcEmitKind` */
    OptionChoice format;   /* a `StreamcFormat`; without the option, the one that the output's ending names */
    OptionChoice optimize; /* vector or cluster */
    TextList passes;
    const char *output, *stats, *trace, *depfile;
    bool dump_passes;
    uint64_t rate, channels;

    uint64_t threads;
    const char *cpu, *prefix, *soname;
    bool fast_math, flush_subnormals, blocks;
    uint64_t block;

    uint64_t max_cycles;
    NumberPair list_cycles; /* the first and the last */
    bool breakdown;

    TextList vary;    /* each `PATH=V1,V2,...` */
    NumberPair shard; /* I of N, with 1 <= I <= N */
    const char *front;
    bool suite, merge;

    IndexList given; /* rows of the table */
} CommandLine;

/* False after an error, which is one of usage. */
bool options_parse(Arena *arena, int argc, char **argv, CommandLine *options, Diagnostics *diag);
/* Refuses an option that needs a `Facility` which `user`, such as "--on native", does not use. */
bool options_check_facilities(const CommandLine *options, uint32_t uses, const char *user, Diagnostics *diag);
/* Whether --set changes a key that only the machine model has, which is any but `lanes`. */
bool options_change_model(const CommandLine *options);
void options_print_help(Command command, FILE *out);

bool path_names_machine(const char *path);

#endif
