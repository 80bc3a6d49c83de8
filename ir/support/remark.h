/* Remarks: how the passes and the targets say what they did, or did not do, and why.
 *
 * A remark is data: a kind, a place, named figures and perhaps a reason. Reports show it as a sentence, as JSON and
 * beside its source line, and the library hands it to its caller, with no code for any one kind. To add one, give it a
 * row in REMARK_KINDS and in docs/reports.md, and make it where the decision is taken:
 *
 *     remark_add(arena, &schedule->remarks, (Remark){REMARK_LOOP_UNROLLED, place, .figures = {FIGURE("rounds", 4)}});
 *
 * The lists that reports read are the `remarks` of a `Function` (a pass adds to it with `rewrite_remark`), a
 * `KernelSchedule`, a `ProgramPlan`, a `NativeEntry` and a `GpuPlan`.
 */
#ifndef STREAMC_IR_SUPPORT_REMARK_H
#define STREAMC_IR_SUPPORT_REMARK_H

#include "ir/support/diag.h"

/* Why something cannot be done. With a null reason, nothing stands in the way. */
typedef struct {
    const char *reason; /* a clause, such as "`sum` is carried from one round to the next" */
    Place place;
} Obstacle;

typedef enum {
    REMARKED_DONE,   /* the code was improved */
    REMARKED_MISSED, /* it might have been, and the reason says why it was not */
    REMARKED_NOTED,  /* a cost or a measure */
} RemarkOutcome;

/* id, key in JSON, outcome, sentence. In the sentence, `{rounds}` stands for the figure of that name, `{rounds|round}`
 * for "1 round" or "4 rounds", and `{entry}` for the name of the kernel or program. The reason follows a colon. */
#define REMARK_KINDS(X)                                                                                                \
    /* Loops of C. */                                                                                                  \
    X(C_LOOP_PARALLEL, "c_loop_parallel", DONE, "loop becomes a kernel, with its rounds spread over the lanes")        \
    X(C_LOOP_SEQUENTIAL, "c_loop_sequential", MISSED, "loop becomes a kernel with `lanes(1)`")                         \
    X(C_LOOP_ON_HOST, "c_loop_on_host", MISSED, "loop stays on the host")                                              \
    /* The passes. */                                                                                                  \
    X(LOOP_SPLIT, "loop_split", DONE, "loop is split into a main loop of whole rows and a tail")                       \
    X(LOOP_NOT_SPLIT, "loop_not_split", MISSED, "loop keeps its masks, with no main loop of whole rows")               \
    X(LOOP_UNROLLED, "loop_unrolled", DONE, "loop of {rounds|round} is unrolled completely")                           \
    X(LOOP_UNSWITCHED, "loop_unswitched", DONE,                                                                        \
      "loop has a copy for each outcome of a condition that does not change in it, which decides "                     \
      "{saved} of its {operations|operation}")                                                                         \
    X(LANES_SIDE_BY_SIDE, "lanes_side_by_side", DONE,                                                                  \
      "loop runs {rounds} rounds of {lanes|lane} side by side, on rows of {onto}")                                     \
    X(LANES_IN_TURN, "lanes_in_turn", MISSED,                                                                          \
      "loop keeps its streams in whole rows of {onto}, but runs its rounds of {lanes|lane} in turn")                   \
    X(LANES_SWITCHED, "lanes_switched", MISSED,                                                                        \
      "loop of {lanes|lane} does not keep its streams in whole rows of {onto}")                                        \
    X(RESUMABLE, "resumable", DONE, "{kernel} is made resumable, with {state_words|word} of state in each lane")       \
    /* The partitioner. */                                                                                             \
    X(STREAM_FUSED, "stream_fused", DONE, "{reader} is fused with {writer}, which writes `{stream}`")                  \
    X(STREAM_IN_STRIPS, "stream_in_strips", DONE, "{reader} is fed `{stream}` in strips by {writer}")                  \
    X(STREAM_NOT_FUSED, "stream_not_fused", MISSED, "{reader} is not fused with {writer}")                             \
    X(STREAM_WHOLE, "stream_whole", MISSED, "{reader} gets `{stream}` whole")                                          \
    /* The model. */                                                                                                   \
    X(LOOP_SCHEDULED, "loop_scheduled", NOTED, "loop starts {unroll|round} every {ii|cycle}, limited by {bound_by}")   \
    X(LOOP_JAMMED, "loop_jammed", DONE, "loop runs {rounds} rounds at once through the loops inside it")               \
    X(LOOP_COALESCED, "loop_coalesced", DONE,                                                                          \
      "loop becomes one with the loop inside it, if that has up to {rounds|round}")                                    \
    X(LOOP_NOT_JAMMED, "loop_not_jammed", MISSED, "loop runs one round at a time through the loops inside it")         \
    X(KERNEL_COMPACT, "kernel_compact", MISSED, "{entry} has no separate main loops, and is not unrolled")             \
    X(KERNEL_SPILLS, "kernel_spills", NOTED, "{entry} spills registers to {words|word} of the scratchpad")             \
    X(MOVER_ADDED, "mover_added", DONE, "{kernel}, of {instructions|instruction}, is added to {job}")                  \
    X(CHAIN_PLANNED, "chain_planned", DONE, "a chain of {calls|call} runs in strips of up to {strip_records|record}")  \
    X(STREAM_IN_MEMORY, "stream_in_memory", MISSED, "`{stream}` goes through memory")                                  \
    X(PEEK_SHIFTED, "peek_shifted", NOTED,                                                                             \
      "`peek` reads a shifted copy of `{stream}`, which costs one more input stream")                                  \
    X(PEEK_AS_TABLE, "peek_as_table", MISSED, "`peek` reads `{stream}` as a table")                                    \
    X(ARRAY_SPREAD, "array_spread", MISSED,                                                                            \
      "`{array}` is spread over {lanes|lane}, so a load takes a `comm` too, and is done for each of those if their "   \
      "indices may differ")                                                                                            \
    X(LANES_MAPPED, "lanes_mapped", NOTED,                                                                             \
      "a round of {lanes|lane} takes {cycles|cycle} on {onto}; {busy_percent}% of the lanes work, and "                \
      "moving words between them takes {moves|operation} in {rounds|round}")                                           \
    X(TABLES_IN_SCRATCHPAD, "tables_in_scratchpad", NOTED,                                                             \
      "tables of up to {words|word} in all are copied to the scratchpad by {kernel}, at about a cycle a word; a "      \
      "lookup is then a load")                                                                                         \
    X(TABLES_IN_SRF, "tables_in_srf", NOTED,                                                                           \
      "tables of up to {words|word} in all are read in the SRF by {kernel}; a lookup holds the clusters for "          \
      "{cycles|cycle}")                                                                                                \
    X(TABLES_GATHERED, "tables_gathered", NOTED,                                                                       \
      "tables that do not fit the chip are gathered in strips, at indices that {kernel} makes first; a lookup moves "  \
      "three words of DRAM in each lane")                                                                              \
    X(TABLES_FROM_HOST, "tables_from_host", MISSED,                                                                    \
      "for tables that do not fit the chip, {kernel} stalls for the host at each lookup, for at least {cycles|cycle}") \
    X(EMULATED, "emulated", NOTED, "each `{operation}` takes up to {operations|operation} on a 32-bit cluster")        \
    X(SUBSTITUTED, "substituted", NOTED, "no unit has `{operation}`, so each takes up to {operations|operation}")      \
    /* Native code. */                                                                                                 \
    X(NO_LOOP, "no_loop", NOTED, "{entry} has no loop")                                                                \
    X(LOOP_THREADED, "loop_threaded", DONE, "loop runs {rows|row} at once ({lanes|lane}), threaded")                   \
    X(LOOP_ON_ONE_THREAD, "loop_on_one_thread", NOTED, "loop runs {rows|row} at once ({lanes|lane}), on one thread")   \
    X(LOOP_NESTED, "loop_nested", NOTED,                                                                               \
      "loop runs {rows|row} at once ({lanes|lane}), inside the loop at line {outer_line}")                             \
    X(LOOP_NOT_WIDENED, "loop_not_widened", MISSED, "loop is held to one row")                                         \
    X(LOOP_NOT_THREADED, "loop_not_threaded", MISSED, "loop is held to one thread")                                    \
    X(LOOP_SERIAL, "loop_serial", MISSED, "loop is held to one row and one thread")                                    \
    X(LOOP_NARROW, "loop_narrow", DONE, "loop computes in lanes of {bits} bits")                                       \
    X(LOOP_COST, "loop_cost", NOTED, "an estimated {percent}% of the loop's work is {work}")                           \
    X(LOOP_WANTS_LANES, "loop_wants_lanes", MISSED,                                                                    \
      "loop would be faster with `lanes({lanes})`, if the results may change with LANES")                              \
    X(CALL_COPIES, "call_copies", MISSED, "each call copies the {bytes|byte} of `{parameter}`")                        \
    X(CALL_CLEARS, "call_clears", NOTED, "each call clears `{array}`, which has {bytes|byte} in all lanes")            \
    X(INPUT_HELD_WHOLE, "input_held_whole", MISSED, "all of `{stream}` is kept, even from a pipe")                     \
    /* The GPU. */                                                                                                     \
    X(ON_GPU, "on_gpu", DONE, "{entry} runs on the GPU")                                                               \
    X(ON_CPU, "on_cpu", MISSED, "{entry} runs on the CPU")                                                             \
    X(IN_PARTS, "in_parts", MISSED, "{entry} takes {launches} launches in place of one")                               \
    X(GRID, "grid", DONE,                                                                                              \
      "loop is a grid of tiles of {rounds_per_tile|round}, with {items_per_thread} for each thread")                   \
    X(GRID_READS, "grid_reads", NOTED, "the grid reads `{stream}`")                                                    \
    X(GRID_SCANS, "grid_scans", NOTED, "`{stream}` is put in order by a scan")                                         \
    X(GRID_COUNTS_AND_SCANS, "grid_counts_and_scans", NOTED,                                                           \
      "`{stream}` is put in order by a scan; each round runs twice, to count and to write")                            \
    X(GRID_RECOMPUTES, "grid_recomputes", NOTED,                                                                       \
      "what the loop carries is computed again from earlier rounds, up to {rounds} back")                              \
    X(GRID_IN_STEP, "grid_in_step", NOTED, "the lanes of a row keep in step, by shuffles and votes")                   \
    X(GRID_REDUCES, "grid_reduces", NOTED, "integer reductions are combined by atomic operations")

typedef enum {
#define X(id, key, outcome, sentence) REMARK_##id,
    REMARK_KINDS(X)
#undef X
} RemarkKind;

/* A number, or if it has a text, that. */
typedef struct {
    const char *name; /* a literal; null past a remark's last figure */
    double number;
    const char *text;
} RemarkFigure;

#define FIGURE(key, value) {.name = (key), .number = (double)(value)}
#define FIGURE_TEXT(key, value) {.name = (key), .text = (value)}

enum { MOST_FIGURES = 8 };

typedef struct {
    RemarkKind kind;
    Place place;
    RemarkFigure figures[MOST_FIGURES];
    Obstacle why;
    const char *entry; /* the kernel or program that it is about; a report fills this in */
} Remark;

typedef LIST(Remark) Remarks;

/* These copy the texts into the arena. */
void remark_add(Arena *arena, Remarks *remarks, Remark remark);
void remarks_add_all(Arena *arena, Remarks *remarks, Remarks more);

const char *remark_key(RemarkKind kind);
RemarkOutcome remark_outcome(RemarkKind kind);

/* "done", "missed" or "noted". */
const char *remark_outcome_name(RemarkOutcome outcome);

uint32_t remark_figure_count(const Remark *remark);

/* It must have one of that name. */
RemarkFigure remark_figure(const Remark *remark, const char *name);

/* Its kind's sentence with the figures put in, and without the place and the reason. */
const char *remark_sentence(Arena *arena, const Remark *remark);

#endif
