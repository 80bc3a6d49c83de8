/* Parses the command line with getopt_long, from the table in option_table.c. */
#include "driver/cli/options.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "driver/cli/option_table.h"

/* What getopt_long gives for a word that is no option, and for the first row of the table. */
enum { OPERAND = 1, FIRST_ROW = 256 };

typedef struct {
    Arena *arena;
    CommandLine *options;
    Diagnostics *diag;
    TextList operands; /* after the command */
} OptionParser;

static bool refuse_value(OptionParser *parser, const OptionRow *row, const char *expected, const char *value) {
    return diag_error(parser->diag, NOWHERE, "--%s takes %s, not '%s'", row->name, expected, value);
}

/* Gives what follows the digits, or null. */
static const char *scan_number(const char *text, uint64_t *number) {
    if (!isdigit((unsigned char)*text)) return NULL;

    char *end = NULL;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return errno ? NULL : end;
}

static bool take_number(OptionParser *parser, const OptionRow *row, const char *value, uint64_t *number) {
    const char *end = scan_number(value, number);
    if (end && !*end && *number >= 1 && *number <= row->most) return true;
    return refuse_value(parser, row, arena_format(parser->arena, "a whole number from 1 to %" PRIu64, row->most),
                        value);
}

static bool scan_pair(const char *text, char between, NumberPair *pair) {
    const char *end = scan_number(text, &pair->first);
    end = end && *end == between ? scan_number(end + 1, &pair->second) : NULL;
    pair->given = end && !*end && pair->first <= pair->second;
    return pair->given;
}

static bool take_choice(OptionParser *parser, const OptionRow *row, const char *value, OptionChoice *choice) {
    for (uint32_t i = 0; row->choice(i); i++) {
        if (strcmp(value, row->choice(i)) != 0) continue;
        *choice = (OptionChoice){true, i};
        return true;
    }
    return refuse_value(parser, row, option_choices(parser->arena, row), value);
}

static bool take_option(OptionParser *parser, const OptionRow *row, const char *value) {
    void *field = (char *)parser->options + row->offset;
    uint64_t lanes = 0;

    switch (row->kind) {
    case OPTION_FLAG: *(bool *)field = true; break;
    case OPTION_TEXT: *(const char **)field = value; return *value || refuse_value(parser, row, row->value, value);
    case OPTION_NUMBER: return take_number(parser, row, value, field);
    case OPTION_CHOICE: return take_choice(parser, row, value, field);
    case OPTION_CHOICES:
        LIST_PUSH(parser->arena, *(TextList *)field, value);
        return take_choice(parser, row, value, &(OptionChoice){0});
    case OPTION_TEXTS: LIST_PUSH(parser->arena, *(TextList *)field, value); break;
    case OPTION_ASSIGNMENT:
        if (*value == '=' || !strchr(value, '=')) return refuse_value(parser, row, row->value, value);
        LIST_PUSH(parser->arena, *(TextList *)field, value);
        break;
    case OPTION_LANES: {
        const char *end = scan_number(value, &lanes);
        if (!end || *end) return refuse_value(parser, row, "a power of two from 1 to 64", value);
        LIST_PUSH(parser->arena, *(TextList *)field, arena_format(parser->arena, "lanes=%" PRIu64, lanes));
        break;
    }
    case OPTION_RANGE:
        return scan_pair(value, ':', field) || refuse_value(parser, row, "FIRST:LAST, such as 100:120", value);
    case OPTION_SHARD:
        return (scan_pair(value, '/', field) && ((NumberPair *)field)->first >= 1) ||
               refuse_value(parser, row, "I/N with I from 1 to N", value);
    }
    return true;
}

static const OptionRow *row_of(int code) {
    if (code >= FIRST_ROW) return &option_table[code - FIRST_ROW];
    for (const OptionRow *row = option_table; code && row->name; row++)
        if (row->letter == code) return row;
    return NULL;
}

/* `word` is the argument at which getopt_long stopped. */
static bool refuse_option(OptionParser *parser, const char *word) {
    const OptionRow *row = row_of(optopt);
    if (row && row->value) return diag_error(parser->diag, NOWHERE, "--%s needs a value: %s", row->name, row->value);
    if (row) return diag_error(parser->diag, NOWHERE, "--%s takes no value", row->name);
    if (optopt) return diag_error(parser->diag, NOWHERE, "unknown option '-%c'", optopt);

    NearName near = {.wanted = arena_string(parser->arena, word + 2, strcspn(word + 2, "="))};
    for (row = option_table; row->name; row++) near_name_offer(&near, row->name);

    Command command = parser->options->command;
    bool may_bind = command != COMMAND_NONE && command_table[command].takes_bindings;
    const char *hint = may_bind ? "; a parameter is bound as NAME=VALUE, with no dashes" : "";
    if (near.best) hint = arena_format(parser->arena, "; did you mean '--%s'?", near.best);
    return diag_error(parser->diag, NOWHERE, "unknown option '--%s'%s", near.wanted, hint);
}

/* getopt_long would take `-on` for `-o n`. Word processors turn two hyphens into an en dash or an em dash. */
static bool check_dashes(OptionParser *parser, const char *word) {
    static const char *const dashes[] = {"-", "\u2013", "\u2014"};
    for (size_t i = 0; i < COUNT_OF(dashes); i++) {
        if (strncmp(word, dashes[i], strlen(dashes[i])) != 0) continue;

        const char *rest = word + strlen(dashes[i]);
        const char *name = arena_string(parser->arena, rest, strcspn(rest, "="));
        for (const OptionRow *row = option_table; row->name; row++)
            if (strcmp(name, row->name) == 0)
                return diag_error(parser->diag, NOWHERE, "'%s' needs two plain hyphens: --%s", word, rest);
    }
    return true;
}

/* The first word that is no option names the command, or is `help`. */
static bool take_word(OptionParser *parser, const char *word) {
    CommandLine *options = parser->options;
    if (options->command != COMMAND_NONE) {
        LIST_PUSH(parser->arena, parser->operands, word);
        return true;
    }
    if (strcmp(word, "help") == 0) return options->help = true;

    TextList names = {0};
    for (Command command = 0; command < COMMAND_NONE; command++) {
        LIST_PUSH(parser->arena, names, command_table[command].name);
        if (strcmp(word, command_table[command].name) == 0) options->command = command;
    }
    return options->command != COMMAND_NONE ||
           diag_error(parser->diag, NOWHERE, "unknown command '%s'%s", word, hint_among(parser->arena, word, names));
}

static bool take_code(OptionParser *parser, int code, const char *word) {
    const OptionRow *row = row_of(code);
    if (!row) return refuse_option(parser, word);
    LIST_PUSH(parser->arena, parser->options->given, (uint32_t)(row - option_table));
    return take_option(parser, row, optarg);
}

static bool scan_words(OptionParser *parser, int argc, char **argv) {
    LIST(struct option) names = {0};
    const char *letters = "-:";
    for (const OptionRow *row = option_table; row->name; row++) {
        int takes = row->value ? required_argument : no_argument;
        LIST_PUSH(parser->arena, names, (struct option){row->name, takes, NULL, FIRST_ROW + (int)names.count});
        if (row->letter) letters = arena_format(parser->arena, "%s%c%s", letters, row->letter, row->value ? ":" : "");
    }
    LIST_PUSH(parser->arena, names, (struct option){0});

    while (optind < argc) {
        if (!check_dashes(parser, argv[optind])) return false;
        int code = getopt_long(argc, argv, letters, names.items, NULL);
        if (code == -1) break;
        if (!(code == OPERAND ? take_word(parser, optarg) : take_code(parser, code, argv[optind - 1]))) return false;
    }

    for (int i = optind; i < argc; i++)
        if (!take_word(parser, argv[i])) return false;
    return true;
}

static bool may_name_entry(const char *word) {
    return (isalpha((unsigned char)*word) || *word == '_') && !strpbrk(word, "./=");
}

static const char *operand_hint(const CommandRow *command, const char *word) {
    if (path_names_machine(word)) return "; a machine comes after --machine";
    if (path_has_ending(word, "kc")) return "; a command takes one file, which may import others";
    if (!command->takes_bindings) return "";
    return "; a parameter is bound as NAME=VALUE, with no spaces";
}

static bool take_operand(OptionParser *parser, const char *word) {
    CommandLine *options = parser->options;
    const CommandRow *command = &command_table[options->command];
    bool is_binding = strchr(word, '=') && *word != '=' && command->takes_bindings;

    if (options->merge) {
        LIST_PUSH(parser->arena, options->files, word);
    } else if (!options->file && is_binding && access(word, F_OK) != 0) {
        return diag_error(parser->diag, NOWHERE, "expected a file before '%s' in: streamc %s %s", word, command->name,
                          command->operands);
    } else if (!options->file) {
        options->file = word;
    } else if (is_binding) {
        LIST_PUSH(parser->arena, options->bindings, word);
    } else if (command->takes_entry && !options->entry && may_name_entry(word)) {
        options->entry = word;
    } else {
        return diag_error(parser->diag, NOWHERE, "unexpected '%s' in: streamc %s %s%s", word, command->name,
                          command->operands, operand_hint(command, word));
    }
    return true;
}

static bool check_options_apply(OptionParser *parser) {
    Command command = parser->options->command;
    for (uint32_t i = 0; i < parser->options->given.count; i++) {
        const OptionRow *row = &option_table[parser->options->given.items[i]];
        if (parser->options->merge && command == COMMAND_EXPLORE && !row->suits_merging)
            return diag_error(parser->diag, NOWHERE, "--%s does not apply to --merge, which runs nothing", row->name);
        if (option_applies(row, command)) continue;

        const char *hint = command == COMMAND_RUN && row->letter == 'o' ? "; bind an output as NAME=FILE" : "";
        return diag_error(parser->diag, NOWHERE, "--%s does not apply to '%s'%s", row->name,
                          command_table[command].name, hint);
    }
    return true;
}

static const char *facility_name(Facility facility) {
    switch (facility) {
    case USES_SCHEDULER: return "the machine model (--on sim, or microcode)";
    case USES_SIMULATOR: return "the simulator";
    case USES_CPU: return "native code";
    case USES_THREADS: return "native code and microcode";
    case USES_FLOAT_CODE: return "native and GPU code";
    case USES_BLOCKS: return "native code and SVM C";
    case USES_C_NAMES: return "C names";
    case USES_PASSES: return "compiled code";
    case USES_LONE_PASSES: return "--emit ir";
    case USES_PLAIN_IR: return "--on interp and --emit ir";
    }
    abort();
}

bool options_change_model(const CommandLine *options) {
    for (uint32_t i = 0; i < options->settings.count; i++)
        if (strncmp(options->settings.items[i], "lanes=", strlen("lanes=")) != 0) return true;
    return false;
}

/* Every engine takes a machine for its lane count, so a command that names either may describe the machine in full. */
static bool settings_suit_any_engine(const CommandLine *options) {
    return options->machine || options->engine.given || !options_change_model(options);
}

bool options_check_facilities(const CommandLine *options, uint32_t uses, const char *user, Diagnostics *diag) {
    for (uint32_t i = 0; i < options->given.count; i++) {
        const OptionRow *row = &option_table[options->given.items[i]];
        if (!row->needs || row->needs & uses) continue;
        if (row->offset == offsetof(CommandLine, settings) && settings_suit_any_engine(options)) continue;
        return diag_error(diag, NOWHERE, "--%s is for %s, not %s", row->name, facility_name(row->needs), user);
    }
    return true;
}

/* Source is written only from C. Otherwise such a name is a slip that would destroy one. */
static bool check_sources_kept(OptionParser *parser) {
    const CommandLine *options = parser->options;
    bool builds_c =
        options->command == COMMAND_BUILD && parser->operands.count && path_has_ending(parser->operands.items[0], "c");
    const char *outputs[] = {builds_c ? NULL : options->output, options->depfile, options->stats, options->trace};
    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        if (outputs[i] && path_has_ending(outputs[i], "kc"))
            return diag_error(parser->diag, NOWHERE, "%s is named for an output, but a .kc file is source", outputs[i]);
    return true;
}

static void choose_format_by_ending(CommandLine *options) {
    if (options->format.given || !options->output) return;
    for (uint32_t i = 0; format_name(i); i++)
        if (path_has_ending(options->output, format_name(i))) options->format.index = i;
}

bool path_names_machine(const char *path) { return path_has_ending(path, "yaml") || path_has_ending(path, "yml"); }

bool options_parse(Arena *arena, int argc, char **argv, CommandLine *options, Diagnostics *diag) {
    *options = (CommandLine){.command = COMMAND_NONE};
    OptionParser parser = {.arena = arena, .options = options, .diag = diag};
    if (!scan_words(&parser, argc, argv)) return false;
    if (options->help || options->version) return true;

    if (options->command == COMMAND_NONE)
        return diag_error(diag, NOWHERE, "expected a command: check, run, build, report, explore or machine");

    if (!check_options_apply(&parser) || !check_sources_kept(&parser)) return false;
    for (uint32_t i = 0; i < parser.operands.count; i++)
        if (!take_operand(&parser, parser.operands.items[i])) return false;
    choose_format_by_ending(options);

    if (options->file || options->files.count || options->command == COMMAND_MACHINE) return true;
    const CommandRow *command = &command_table[options->command];
    return diag_error(diag, NOWHERE, "expected a file: streamc %s %s", command->name,
                      options->merge ? "--merge PART.json..." : command->operands);
}
