/* Binds `NAME=VALUE` arguments to an entry's parameters, and holds what a run gives. */
#ifndef STREAMC_DRIVER_API_BINDINGS_H
#define STREAMC_DRIVER_API_BINDINGS_H

#include "ir/ir.h"
#include "runtime/data/data.h"
#include "runtime/run.h"

/* Each array has an element for each parameter. It must stay where it is until it is kept or freed. */
typedef struct {
    const Signature *signature;
    const char **values;  /* what followed `NAME=`, or null */
    DataFile *named;      /* the file that the value names; its path is null if there is none */
    DataFile *afterwards; /* likewise for `NAME.out`, where that is an input itself */
    Data *data;           /* of values and inputs */
    bool *streamed;       /* see `arguments_plan_streaming`; null if nothing is */
    IndexList order;      /* the parameters that are bound, in the order of their bindings */
    Media media;
    Cleanup freeing;
} BoundArguments;

static inline bool param_is_written(const Param *param) {
    return param->kind == PARAM_OUTPUT || param->kind == PARAM_RESULT;
}

/* Matches names to parameters and reads every value and input. Free it after a failure too. */
bool arguments_read(Arena *arena, const Signature *signature, TextList bindings, BoundArguments *arguments,
                    Diagnostics *diag);
void arguments_free(BoundArguments *arguments);

/* Lets the data outlast the current call. Until then it is freed if memory runs out. */
void arguments_keep(BoundArguments *arguments);

/* The two halves of `arguments_read`. */
bool arguments_match(Arena *arena, const Signature *signature, TextList bindings, BoundArguments *arguments,
                     Diagnostics *diag);
bool arguments_read_inputs(BoundArguments *arguments, Diagnostics *diag);

/* Between those halves: leaves to the engine an input stream that is `-` and, if there is one or a huge `.bin` input,
 * every `.bin` output stream. */
void arguments_plan_streaming(Arena *arena, BoundArguments *arguments);

/* Finds, before a run, an output that could not be written whatever the run gave. */
bool arguments_check_outputs(const BoundArguments *arguments, Diagnostics *diag);

/* Warns of inputs that differ in length, although a kernel takes a record of each in every round. */
void arguments_check_lengths(Arena *arena, const BoundArguments *arguments, const Module *module, Diagnostics *diag);

/* What an engine takes for one run. Many runs, on any threads, may share the arguments. */
Binding *bindings_new(Arena *arena, const BoundArguments *arguments);

/* The outputs and results that an engine leaves in bindings. They are freed on release, or if memory runs out before.
 */
typedef struct {
    const Signature *signature;
    Binding *bindings;
    Cleanup freeing;
} HeldOutputs;

void outputs_hold(HeldOutputs *held, const Signature *signature, Binding *bindings);
void outputs_release(HeldOutputs *held);

#endif
