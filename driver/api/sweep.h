/* What a sweep shares between its setting up (sweep.c), the sources and data that it runs (sweep_workloads.c), and the
 * measuring of its points (sweep_points.c). */
#ifndef STREAMC_DRIVER_API_SWEEP_H
#define STREAMC_DRIVER_API_SWEEP_H

#include "backend/explore/explore.h"
#include "driver/api/bindings.h"
#include "driver/api/compiler.h"

/* What is measured at each point: the caller's entry, or one application of a suite. */
typedef struct {
    Application application;       /* its defines include the compiler's, and its entry is named */
    const Checked *checked;        /* with those defines; null if the file is IR */
    const Signature *signature;    /* likewise */
    const CompiledEntry *compiled; /* null in a suite */
    Sweep *sweep;                  /* gets its points */

    /* For each combination of the axes that bind parameters or replace constants. One is null if the source has an
     * error with those constants. */
    LIST(BoundArguments *) data;
} Workload;

typedef struct {
    StreamcCompiler *compiler;
    Arena *arena; /* the call's */
    const StreamcSweepOptions *options;

    Sweep sweep;
    LIST(Workload) workloads;

    /* The compiler's, which costs are relative to. */
    const Machine *base;
    const Technology *base_technology;

    /* For each value of the `machine` or `technology` axis, or the base alone. */
    const Machine **machines;
    const Technology **technologies;
} Exploration;

/* ---- sweep_workloads.c ---- */

/* Add the caller's entry, or each application of the compiler's suite. */
void workloads_add_entry(Exploration *exploration, const CompiledEntry *entry);
bool workloads_add_suite(Exploration *exploration);

/* The constants at file level of all the workloads. */
TextList workloads_constants(const Exploration *exploration);

/* Reads the data for every point. Free it after a failure too. */
bool workloads_read_data(Exploration *exploration);
void workloads_free_data(Exploration *exploration);

/* The workload's source, checked with the constants of a point. Safe on many threads. Null after an error. */
const Checked *workload_check(const StreamcCompiler *compiler, const Workload *workload, Arena *arena, uint32_t point,
                              uint32_t lanes, Diagnostics *diag);

const BoundArguments *workload_data(const Workload *workload, uint32_t point);

/* Whether a length axis applies to the parameter. */
bool axis_sizes(const Axis *axis, const Param *param);

/* ---- sweep_points.c ---- */

/* Measures the points of the shard. It fails only for a bug in streamc. */
bool explore_points(Exploration *exploration);

#endif
