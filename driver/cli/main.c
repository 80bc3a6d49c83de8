/* The streamc command: parses its arguments, runs one command, and commits the outputs if that succeeds. */
#include <stdlib.h>

#include "driver/cli/invocation.h"
#include "driver/cli/option_table.h"
#include "driver/cli/signals.h"

static bool print_about(Invocation *invocation) {
    FILE *out = invocation_output(invocation, NULL);
    if (!out) return false;

    if (invocation->options.help) {
        options_print_help(invocation->options.command, out);
    } else {
        fprintf(out, "streamc %s\n", streamc_version());
    }
    return true;
}

/* Loading checks the source of every entry. One that is named is not held up by a C file's refused functions. */
static bool command_check(Invocation *invocation) {
    if (!invocation_load(invocation)) return false;
    bool is_one_of_c = invocation->entry && streamc_c_function(invocation->compiler, 0);
    return is_one_of_c || invocation_take(invocation, streamc_check(invocation->compiler));
}

static bool perform(Invocation *invocation) {
    if (invocation->options.help || invocation->options.version) return print_about(invocation);

    switch (invocation->options.command) {
    case COMMAND_CHECK: return command_check(invocation);
    case COMMAND_RUN: return command_run(invocation);
    case COMMAND_BUILD: return command_build(invocation);
    case COMMAND_REPORT: return command_report(invocation);
    case COMMAND_EXPLORE: return command_explore(invocation);
    case COMMAND_MACHINE: return command_machine(invocation);
    case COMMAND_NONE: break;
    }
    abort();
}

static void point_to_help(Command command) {
    if (command == COMMAND_NONE) {
        fputs("Try 'streamc --help'.\n", stderr);
    } else {
        fprintf(stderr, "Try 'streamc %s --help'.\n", command_table[command].name);
    }
}

typedef struct {
    int argc;
    char **argv;
    ExitStatus status;
} ProcessCall;

static void invoke(void *context) {
    ProcessCall *call = context;
    Invocation invocation = {.status = EXIT_USAGE};
    if (options_parse(&invocation.arena, call->argc, call->argv, &invocation.options, &invocation.diag)) {
        invocation.status = EXIT_FAULT;
        if (perform(&invocation) && outputs_commit(&invocation.outputs, &invocation.diag)) invocation.status = EXIT_OK;
    }

    outputs_free(&invocation.outputs);
    diag_print(&invocation.diag, stderr);
    if (invocation.status == EXIT_USAGE) point_to_help(invocation.options.command);

    streamc_free(invocation.compiler);
    diag_free(&invocation.diag);
    arena_free(&invocation.arena);
    call->status = invocation.status;
}

int main(int argc, char **argv) {
    outputs_hold_standard_streams();
    signals_install();

    ProcessCall call = {argc, argv, EXIT_FAULT};
    if (memory_attempt(invoke, &call)) return (int)call.status;

    /* The open outputs have lost their buffers, so they must not be flushed. */
    fputs("streamc: error: out of memory\n", stderr);
    _Exit(EXIT_FAULT);
}
