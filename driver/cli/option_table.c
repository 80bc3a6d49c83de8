/* The commands and options, and the --help that is made from them.
 *
 * A new option also goes in docs/commands.md and the man page; a test looks for it there.
 */
#include "driver/cli/option_table.h"

#include <string.h>

#include "driver/api/streamc.h"

const CommandRow command_table[COMMAND_NONE] = {
    [COMMAND_CHECK] = {"check", "FILE [ENTRY]", "Look for errors in a file", true, false},
    [COMMAND_RUN] = {"run", "FILE [ENTRY] NAME=VALUE...", "Run a kernel or program on data", true, true},
    [COMMAND_BUILD] = {"build", "FILE [ENTRY] [--emit KIND] -o OUT",
                       "Write microcode, native code, a C header or a graph", true, false},
    [COMMAND_REPORT] = {"report", "FILE [ENTRY] [NAME=VALUE...]", "Explain what the compiler did, and what limits it",
                        true, true},
    [COMMAND_EXPLORE] = {"explore", "FILE [ENTRY] --vary PATH=V1,V2,... [NAME=VALUE...]",
                         "Compare variants of a machine", true, true},
    [COMMAND_MACHINE] = {"machine", "[NAME|FILE.yaml]", "List the stock machines, or check and print one", false,
                         false},
};

const char *format_name(size_t index) {
    static const char *const names[] = {[STREAMC_FORMAT_TEXT] = "text",
                                        [STREAMC_FORMAT_JSON] = "json",
                                        [STREAMC_FORMAT_HTML] = "html",
                                        [STREAMC_FORMAT_CSV] = "csv"};
    return index < COUNT_OF(names) ? names[index] : NULL;
}

static const char *method_name(size_t index) {
    static const char *const names[] = {
        [STREAMC_SCHED_MODULO] = "modulo", [STREAMC_SCHED_LIST] = "list", [STREAMC_SCHED_EXACT] = "exact"};
    return index < COUNT_OF(names) ? names[index] : NULL;
}

static const char *target_name(size_t index) {
    static const char *const names[] = {"vector", "cluster"};
    return index < COUNT_OF(names) ? names[index] : NULL;
}

enum {
    CHECK = 1 << COMMAND_CHECK,
    RUN = 1 << COMMAND_RUN,
    BUILD = 1 << COMMAND_BUILD,
    REPORT = 1 << COMMAND_REPORT,
    EXPLORE = 1 << COMMAND_EXPLORE,
    MACHINE = 1 << COMMAND_MACHINE,
    COMPILING = RUN | BUILD | REPORT | EXPLORE,
    ANY = CHECK | COMPILING | MACHINE | 1 << COMMAND_NONE,
};

#define INTO(option_kind, field) .kind = OPTION_##option_kind, .offset = offsetof(CommandLine, field)

const OptionRow option_table[] = {
    {"on", "ENGINE", RUN | BUILD | REPORT, INTO(CHOICE, engine), "where the code runs", .choice = streamc_engine_name},
    {"emit", "KIND", BUILD, INTO(CHOICE, emit), "what to write", .choice = streamc_emit_name},
    {"format", "FORMAT", REPORT | EXPLORE, INTO(CHOICE, format), "how to write it (csv is for explore)",
     .choice = format_name, .suits_merging = true},
    {"output", "OUT", BUILD | REPORT | EXPLORE | MACHINE, INTO(TEXT, output), "where to write; - is standard output",
     .letter = 'o', .suits_merging = true},
    {"depfile", "OUT.d", BUILD, INTO(TEXT, depfile), "also write a make rule that names the files read"},

    {"machine", "NAME|FILE.yaml", CHECK | COMPILING, INTO(TEXT, machine), "the machine (default imagine)"},
    {"set", "PATH=VALUE", CHECK | COMPILING | MACHINE, INTO(ASSIGNMENT, settings),
     "change one key of the machine, such as cluster.units.add.count=4", .needs = USES_SCHEDULER},
    {"lanes", "N", CHECK | COMPILING | MACHINE, INTO(LANES, settings), "short for --set lanes=N, on every engine"},
    {"technology", "NAME|FILE.yaml", RUN | REPORT | EXPLORE, INTO(TEXT, technology),
     "the constants of area and energy (default 45nm)", .needs = USES_SIMULATOR},
    {"define", "NAME=VALUE", CHECK | COMPILING, INTO(TEXTS, defines),
     "replace a constant of the source, or define a macro of C", .letter = 'D'},
    {"include", "FOLDER", CHECK | COMPILING, INTO(TEXTS, includes), "look there for the headers of C", .letter = 'I'},
    {"sched", "METHOD", COMPILING, INTO(CHOICE, sched), "how loops are scheduled", .choice = method_name,
     .needs = USES_SCHEDULER},

    {"vary", "PATH=V1,V2,...", EXPLORE, INTO(ASSIGNMENT, vary),
     "try each value of a machine's key, a constant or a parameter"},
    {"suite", NULL, EXPLORE, INTO(FLAG, suite), "FILE is a YAML list of applications; take their geometric mean"},
    {"front", "A,B", EXPLORE, INTO(TEXT, front), "the Pareto front: two of time, area and energy (default area,time)",
     .suits_merging = true},
    {"shard", "I/N", EXPLORE, INTO(SHARD, shard), "do only part I of N of the sweep, counting from 1"},
    {"merge", NULL, EXPLORE, INTO(FLAG, merge), "join the parts' JSON files, which are named in place of FILE",
     .suits_merging = true},

    {"threads", "N", COMPILING, INTO(NUMBER, threads), "threads to use (default: STREAMC_THREADS, or all cores)",
     .most = 1024, .needs = USES_THREADS},
    {"cpu", "NAME,...", RUN | BUILD | REPORT, INTO(TEXT, cpu),
     "make native code for these CPUs: haswell, portable, ...", .needs = USES_CPU},
    {"fast-math", NULL, RUN | BUILD | REPORT, INTO(FLAG, fast_math),
     "let native and GPU code fuse a multiply and an add", .needs = USES_FLOAT_CODE},
    {"flush-subnormals", NULL, RUN | BUILD | REPORT, INTO(FLAG, flush_subnormals),
     "let native and GPU code treat subnormal numbers as zero", .needs = USES_FLOAT_CODE},
    {"prefix", "P", BUILD, INTO(TEXT, prefix), "put P before the C names of entries and records",
     .needs = USES_C_NAMES},
    {"soname", "NAME", BUILD, INTO(TEXT, soname), "the SONAME of a shared library (libk.so.1 for -o libk.so.1.2)"},
    {"blocks", NULL, BUILD, INTO(FLAG, blocks), "add functions that run each entry a block at a time",
     .needs = USES_BLOCKS},
    {"block", "N", RUN, INTO(NUMBER, block), "run natively in blocks, of N records of each input", .most = INT32_MAX,
     .needs = USES_BLOCKS},

    {"rate", "HZ", RUN, INTO(NUMBER, rate), "sample rate of sound outputs (default: the inputs', or 48000)",
     .most = 100000000},
    {"channels", "N", RUN, INTO(NUMBER, channels), "channels of sound outputs (default: as their records say)",
     .most = 1024},
    {"stats", "OUT.json", RUN, INTO(TEXT, stats), "write the run's times and counts"},
    {"trace", "OUT.json", RUN, INTO(TEXT, trace), "write the simulator's events, for Perfetto",
     .needs = USES_SIMULATOR},
    {"breakdown", NULL, RUN, INTO(FLAG, breakdown),
     "print where the simulated time and energy went, and the words moved", .needs = USES_SIMULATOR},
    {"list-cycles", "FIRST:LAST", RUN, INTO(RANGE, list_cycles), "list the operations and values of these cycles",
     .needs = USES_SIMULATOR},
    {"max-cycles", "N", RUN | REPORT | EXPLORE, INTO(NUMBER, max_cycles), "stop a simulation that takes longer",
     .most = INT64_MAX, .needs = USES_SIMULATOR},

    {"optimize", "TARGET", RUN | BUILD, INTO(CHOICE, optimize), "optimise the IR of --on interp or --emit ir",
     .choice = target_name, .needs = USES_PLAIN_IR},
    {"pass", "NAME", BUILD, INTO(CHOICES, passes), "run only this pass on the IR; may be repeated",
     .choice = streamc_pass_name, .needs = USES_LONE_PASSES},
    {"dump-passes", NULL, RUN | BUILD | REPORT, INTO(FLAG, dump_passes), "print the IR after each pass that runs",
     .needs = USES_PASSES},
    {"help", NULL, ANY, INTO(FLAG, help), "print this help", .letter = 'h'},
    {"version", NULL, ANY, INTO(FLAG, version), "print the version"},
    {0},
};

const char *option_choices(Arena *arena, const OptionRow *row) {
    TextList words = {0};
    for (uint32_t i = 0; row->choice(i); i++) LIST_PUSH(arena, words, row->choice(i));
    return text_join(arena, words, " or ");
}

static void print_option(const OptionRow *row, FILE *out) {
    enum { HELP_COLUMN = 32 };
    Arena arena = {0};
    const char *letter = row->letter ? arena_format(&arena, "-%c,", row->letter) : "";
    const char *form = arena_format(&arena, "  %-3s --%s %s", letter, row->name, row->value ? row->value : "");

    if (strlen(form) < HELP_COLUMN)
        fprintf(out, "%-*s%s", HELP_COLUMN, form, row->help);
    else
        fprintf(out, "%s\n%*s%s", form, HELP_COLUMN, "", row->help);
    if (row->choice) fprintf(out, ":\n%*s  %s", HELP_COLUMN, "", option_choices(&arena, row));
    fputc('\n', out);
    arena_free(&arena);
}

static void print_commands(FILE *out) {
    fputs("Usage: streamc COMMAND ...\n\n"
          "Compiles stream kernels to VLIW microcode and to native code, and runs them.\n\nCommands:\n",
          out);
    for (Command command = 0; command < COMMAND_NONE; command++)
        fprintf(out, "  %-9s%s\n", command_table[command].name, command_table[command].summary);
    fputs("\n'streamc COMMAND --help' shows a command's operands, and the options that apply to it.\n", out);
}

void options_print_help(Command command, FILE *out) {
    const CommandRow *row = command == COMMAND_NONE ? NULL : &command_table[command];
    if (row) {
        fprintf(out, "Usage: streamc %s %s [OPTION...]\n\n%s.\n", row->name, row->operands, row->summary);
    } else {
        print_commands(out);
    }

    if (!row || row->takes_bindings)
        fputs("\nNAME=VALUE binds a parameter to a literal, a list (1,2,3), random:N, range:N, a file (.bin, .npy,\n"
              ".txt, .csv, .png, .wav, .flac and other sound), or - for standard input or output. FILE.csv:COLUMN\n"
              "reads one column. An unbound output is printed.\n",
              out);

    fputs("\nOptions:\n", out);
    for (const OptionRow *option = option_table; option->name; option++)
        if (!row || option_applies(option, command)) print_option(option, out);
}
