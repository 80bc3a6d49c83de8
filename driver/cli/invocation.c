/* The steps that several commands take. */
#include "driver/cli/invocation.h"

#include <string.h>
#include <unistd.h>

bool invocation_take(Invocation *invocation, StreamcStatus status) {
    for (size_t i = 0; streamc_message(invocation->compiler, i); i++)
        fputs(streamc_message(invocation->compiler, i)->printed, stderr);

    if (status == STREAMC_ERROR_USAGE) invocation->status = EXIT_USAGE;
    if (status == STREAMC_ERROR_BUG) invocation->status = EXIT_BUG;
    return status == STREAMC_SUCCESS;
}

bool invocation_misuse(Invocation *invocation, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    diag_add(&invocation->diag, SEVERITY_ERROR, NOWHERE, format, arguments);
    va_end(arguments);

    invocation->status = EXIT_USAGE;
    return false;
}

bool invocation_check_options(Invocation *invocation, uint32_t uses, const char *user) {
    if (options_check_facilities(&invocation->options, uses, user, &invocation->diag)) return true;
    invocation->status = EXIT_USAGE;
    return false;
}

FILE *invocation_output(Invocation *invocation, const char *path) {
    return outputs_open(&invocation->outputs, path, &invocation->diag);
}

const char *const *invocation_list(Invocation *invocation, TextList texts) {
    const char **list = ARENA_ARRAY(&invocation->arena, const char *, texts.count + 1);
    for (uint32_t i = 0; i < texts.count; i++) list[i] = texts.items[i];
    return list;
}

StreamcOptimization invocation_optimization(const Invocation *invocation) {
    const CommandLine *options = &invocation->options;
    if (!options->optimize.given && !options->dump_passes) return STREAMC_UNOPTIMIZED;
    return (StreamcOptimization)(STREAMC_FOR_VECTOR + options->optimize.index);
}

StreamcEngine invocation_reported_engine(const Invocation *invocation) {
    const CommandLine *options = &invocation->options;
    return options->engine.given ? (StreamcEngine)options->engine.index : STREAMC_ON_SIM;
}

bool names_machine_file(const char *name) {
    for (size_t i = 0; name && streamc_machine_name(i); i++)
        if (strcmp(name, streamc_machine_name(i)) == 0) return false;
    return name;
}

FILE *progress_stream(void) { return isatty(STDERR_FILENO) ? stderr : NULL; }

bool invocation_start(Invocation *invocation) {
    const CommandLine *options = &invocation->options;
    invocation->compiler = streamc_new(&(StreamcOptions){.defines = invocation_list(invocation, options->defines),
                                                         .includes = invocation_list(invocation, options->includes),
                                                         .machine = options->machine,
                                                         .technology = options->technology,
                                                         .settings = invocation_list(invocation, options->settings),
                                                         .scheduler = (StreamcScheduler)options->sched.index,
                                                         .cpu = options->cpu,
                                                         .fast_math = options->fast_math,
                                                         .flush_subnormals = options->flush_subnormals,
                                                         .threads = (uint32_t)options->threads,
                                                         .dump_passes = options->dump_passes ? stderr : NULL});
    return invocation->compiler || diag_error(&invocation->diag, NOWHERE, "out of memory");
}

bool invocation_has_microcode(const Invocation *invocation) {
    StreamcFileKind kind = streamc_file_kind(invocation->options.file);
    return kind == STREAMC_FILE_MICROCODE || kind == STREAMC_FILE_ASSEMBLY;
}

static bool check_file_usage(Invocation *invocation) {
    const CommandLine *options = &invocation->options;
    if (path_names_machine(options->file))
        return invocation_misuse(
            invocation, "%s is a machine; name it after --machine, or check it with 'streamc machine'", options->file);

    const char *idle = options->sched.given ? "--sched" : options->dump_passes ? "--dump-passes" : NULL;
    if (idle && invocation_has_microcode(invocation))
        return invocation_misuse(invocation, "%s holds its machine and its schedule, so %s does not apply",
                                 options->file, idle);
    return true;
}

static bool choose_entry(Invocation *invocation) {
    const CommandLine *options = &invocation->options;
    if (!options->entry && options->command != COMMAND_RUN && options->command != COMMAND_EXPLORE) return true;

    invocation->entry = streamc_find_entry(invocation->compiler, options->entry);
    return invocation_take(invocation, invocation->entry ? STREAMC_SUCCESS : STREAMC_ERROR_FAULT);
}

bool invocation_load(Invocation *invocation) {
    return check_file_usage(invocation) && invocation_start(invocation) &&
           invocation_take(invocation, streamc_load(invocation->compiler, invocation->options.file)) &&
           choose_entry(invocation) && invocation_check_overwriting(invocation);
}
