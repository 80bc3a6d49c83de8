/* Reports: what the compiler made of a file for one target, and why.
 *
 * Every target's report has the same core: its kernels and programs, each with its remarks, and for a program the
 * diagram of its stream graph. The renderers in text/, json/ and html/ show that core with no code for any one target.
 * Beside it a report keeps the target's own results, for the model's schedules and each target's JSON keys.
 */
#ifndef STREAMC_BACKEND_REPORT_REPORT_H
#define STREAMC_BACKEND_REPORT_REPORT_H

#include "backend/llvm/gpu/placement.h"
#include "backend/llvm/llvm.h"
#include "backend/report/diagram.h"
#include "backend/report/model.h"

/* A kernel or a program. */
typedef struct {
    const Function *function;
    const Diagram *diagram; /* of a program */
    Remarks remarks;        /* the target's verdict comes first, and those of one source line stand together */
} ReportEntry;

typedef struct {
    const Source *source;
    const char *target;   /* in a word, such as a machine's or a CPU's name */
    const char *headline; /* a few facts about it; null for the model */
    uint32_t lanes;
    LIST(ReportEntry) entries;

    /* One of these is set. The model's entries are its kernels and then its programs. */
    ModelReport *model;
    const NativeReport *native;
    const KernelPlacements *gpu;
} Report;

Report *report_of_model(Arena *arena, const Source *source, const ModuleSchedule *schedule);
Report *report_of_native(Arena *arena, const Source *source, const NativeReport *native);
Report *report_of_gpu(Arena *arena, const Source *source, const ModulePlacement *placed);

/* For those three: adds an entry with the target's verdicts, remarks on the graph if it has one, and other remarks. */
void report_add_entry(Arena *arena, Report *report, const Function *function, const StreamGraph *graph,
                      Remarks verdicts, Remarks others);

/* Why a kernel runs where it does, and the place that decided it. */
Obstacle placement_verdict(const KernelPlacement *placement);

static inline const char *entry_noun(const Function *function) { return function->is_program ? "program" : "kernel"; }

#endif
