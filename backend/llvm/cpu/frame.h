/* One function of CPU code while it is being built: a kernel, a kernel's main loop, or a program.
 *
 * Each starts with the parameters of runtime/native's `NativeEntryCode`: the run, the argument words and the ports. In
 * a main loop the lowering's width may be several rows of the function's `lanes`, side by side.
 */
#ifndef STREAMC_BACKEND_LLVM_CPU_FRAME_H
#define STREAMC_BACKEND_LLVM_CPU_FRAME_H

#include "backend/llvm/common/lower.h"
#include "backend/llvm/cpu/parallelism.h"
#include "backend/llvm/cpu/vector.h"
#include "runtime/native/native.h"

/* In a main loop, a `peek` may load this many records more than it needs. */
enum { PEEK_GROUP = 4 };

/* A port may not know how much is to come. `left` is exact up to this, and the passes ask for no more. */
enum { EXACT_LEFT = 4096 };

/* A `put` that is delayed until the end of its round, because several rounds run side by side. */
typedef struct {
    Row mask;
    Row *words;
} HeldPut;

/* The records that some peeks look at, from those of a row to `reach` further on. */
typedef struct {
    uint32_t reach, peeks;
    /* A copy in which they are taken apart, and the `block_epoch` and the cursor's moves and takes when it was made. */
    Ref planes;
    uint32_t block_epoch, moves;
} PeekSpan;

/* Far peeks whose distances differ only in their offsets, from `least` to `most`. Their records are located together.
 */
typedef struct {
    const Instr *sample; /* one of them */
    SplitDistance split; /* of the sample */
    int32_t least, most;
    PeekSpan span;
    Ref spare; /* stands in for the records where they pass an end of the stream */
    /* Where the records were found, and at which `block_epoch` and `moves`; or else once for a whole step. */
    Ref records;
    uint32_t block_epoch, moves;
    bool lasts_for_step;
} PeekCluster;

/* A position in a stream: its port, with the port's span copied into registers. */
typedef struct {
    Ref port;
    Ref at, end; /* stack slots; null if the code does not use the stream */
    RecordForm form;
    bool *wants; /* by word: it is in the form's list */
    PeekSpan near;
    Ref spare; /* a row that stands in for the port's memory near its end */
    /* Cached by `load_window`: the input's next records, and how many of a row of them exist. */
    Ref window, have;
    uint32_t window_epoch;
    /* In a main loop the runtime has already made sure that the span is long enough. */
    bool unchecked;
    uint32_t rows, taken; /* the rows that a round moves, and those taken so far in this one */
    bool holds_puts;
    LIST(HeldPut) held;
    /* Only for far peeks. */
    Ref oldest; /* a stack slot, like `at` */
    LIST(PeekCluster) clusters;
    uint32_t moves; /* counts the places in the code that change the position or the port's memory */
} StreamCursor;

/* An array: a row of `stride` lanes for each word. With 0 there is one word, which all lanes share. */
typedef struct {
    Ref base;
    uint32_t stride;
    /* The latest load at an address for each lane, if nothing has changed the array since, and its `block_epoch`. */
    const Instr *last_load;
    uint32_t load_epoch;
} ArrayStorage;

/* A table, in its owner's memory. An empty one is shown as a record of zeros. */
typedef struct {
    Ref records;
    Ref length, last; /* words; `last` is the greatest index that may be used */
} TableView;

typedef struct GatherRun GatherRun;
typedef struct PieceArith PieceArith;

typedef struct {
    Lowering lowering; /* first, so that a hook can find its frame */
    Emitter *e;
    uint32_t lanes;
    bool any_spans_rows; /* an `any` is over all the rows that run at once */
    bool is_bare;        /* see bare.c */
    Ref code, run, arguments, ports, results;
    StreamCursor *cursors; /* by stream */
    TableView *tables;     /* by stream */
    ArrayStorage *arrays;
    /* By value. */
    Row **fields;
    GatherRun **runs;
    PieceArith **piece_ariths;
    const SlpTree *trees;    /* null outside a main loop */
    const Region *main_loop; /* likewise */
    Ref lanes_aside;         /* see addresses.c */
    Ref scratch;
    uint64_t scratch_words;
    uint64_t state_words; /* so far, in the memory for the results; 0 unless this is a resumable kernel's step */
    LLVMBasicBlockRef start, abandon; /* the second returns, after a failure */
} Frame;

/* frame.c. The builder must be in the function's empty first block. */
void frame_start(Frame *frame, Emitter *e, const Function *function, const Fact *facts, uint32_t width,
                 LoweringHook *hook);
/* Makes it the frame of a main loop's body, and starts its cursors. */
void frame_follow(Frame *frame, const LoopPlan *plan);
/* Returns from the current block. The code gives `going`, or false after a failure; with null it gives nothing. */
void frame_finish(Frame *frame, Ref going);
/* Memory that lasts until the function returns: on the stack, unless there is a great deal. */
Ref frame_scratch(Frame *frame, uint64_t words);
/* Memory that lasts from one call of a step to the next. */
Ref frame_state(Frame *frame, uint64_t words);
void frame_abandon_unless(Frame *frame, Ref ok);
Ref frame_run_is_ok(Frame *frame);
Ref frame_port(Frame *frame, uint32_t stream);
/* The `LoweringHook` of what kernels and programs have in common. */
bool frame_lower(Lowering *l, Value value);

/* arguments.c. A `borrower` is the signature of code that borrows, or null for code that does not. */
/* Null if the function has nothing to borrow. */
const Signature *arguments_borrower(const Function *function);
bool argument_is_lent(const Signature *borrower, const Param *param);
/* The size of the block, and where it has a parameter or the pointer to that. */
uint32_t arguments_words(const Signature *borrower, const Signature *signature);
Ref argument_place(Emitter *e, const Signature *borrower, Ref arguments, const Param *param);
/* The address of an argument word. The rest of its parameter follows it. */
Ref frame_argument(Frame *frame, uint32_t word);

typedef enum { KERNEL_WHOLE, KERNEL_STEP, KERNEL_BARE } KernelForm;

typedef struct {
    Ref code;             /* a `NativeEntryCode` */
    uint64_t state_words; /* of a step: its results, and then its kept arrays */
    bool has_threads;
} KernelCode;

/* kernel.c: `function` is `original` after the passes. */
KernelCode kernel_emit(Emitter *e, const Function *function, const Function *original, KernelForm form);

/* lanes.c. A row in memory is `lanes` words or wide values, which are repeated to fill the width. */
Row lanes_load(Frame *frame, Ref pointer, uint32_t lanes);
Row lanes_load_wide(Frame *frame, Ref pointer, uint32_t lanes);
/* Stores the first `lanes` lanes. */
void lanes_store(Frame *frame, Row row, Ref pointer, uint32_t lanes);
/* A row of any width, as wide as the frame's. */
Row lanes_repeat(Frame *frame, Row row);
/* Lane i of the result is lane `from[i]` of the vectors, which may be those of several rows. */
Row lanes_pick(Frame *frame, const Ref *vectors, const uint32_t *from);
/* The constant `lane / divisor % modulus`. */
Row lanes_numbers(Frame *frame, uint32_t divisor, uint32_t modulus);
/* Combines, as a balanced tree, lanes whose numbers differ in the bits from `low` up to `high`. All get the result. */
Row lanes_fold(Frame *frame, Op op, WordType type, Row row, uint32_t low, uint32_t high);
Row lanes_scan(Frame *frame, Row row);
/* Over the whole width, as a size. */
Ref lanes_count(Frame *frame, Row mask);
/* Of a `comm`, `any`, `count`, `reduce` or `scan`. */
Row lanes_lower(Frame *frame, const Instr *instr);

/* arrays.c */
void arrays_start(Frame *frame);
ArrayStorage array_new(Frame *frame, uint32_t array, uint32_t stride);
void array_clear(Frame *frame, uint32_t array);
Row array_load(Frame *frame, const Instr *load);
void array_store(Frame *frame, const Instr *store);
/* Whether all lanes share the array, and it is too large for registers. */
bool array_is_gathered(const Frame *frame, uint32_t array);

/* runs.c. The arrays and tables have been started. */
void runs_start(Frame *frame, const Block *block);
/* Whether it has more than one word. It may be null. */
bool run_is_shared(const GatherRun *run);
Row run_load(Frame *frame, Value load);
/* Of the arithmetic that it has hooked. */
Row run_arith(Frame *frame, Value value);

/* streams.c */
void cursors_start(Frame *frame, const Block *block);
/* Between the registers and the ports, around code that uses the ports themselves. */
void cursors_save(Frame *frame);
void cursors_reload(Frame *frame);
void cursors_end_round(Frame *frame);
Row cursor_left(Frame *frame, const Instr *left);
Row cursor_ready(Frame *frame, const Instr *ready);
Row cursor_peek(Frame *frame, const Instr *peek);
Row *cursor_take(Frame *frame, const Instr *take);
void cursor_put(Frame *frame, const Instr *put);

void cursor_save(Emitter *e, const StreamCursor *cursor);
void cursor_reload(Emitter *e, StreamCursor *cursor);
/* The wanted words of the records `distance` after those at `first`. */
Row *cursor_load_ahead(Frame *frame, const StreamCursor *cursor, Ref first, uint32_t distance);

/* spans.c: one of those words. The span starts at `first`, and PEEK_GROUP records after it may be read too. */
Row span_load(Frame *frame, const StreamCursor *cursor, PeekSpan *span, Ref first, uint32_t distance, uint32_t word);

/* windows.c */
/* The `NativeEntryCode` that opens a kernel's tables and far windows, or null if it has none. */
Ref windows_emit_opening(Emitter *e, const Function *kernel, const Function *optimized);
void windows_note_peek(Frame *frame, const Instr *peek_at);
/* At the top of each step of a main loop. */
void windows_start_step(Frame *frame, const LoopPlan *plan);
Row windows_peek(Frame *frame, const Instr *peek_at);

/* tables.c. The tables have been opened. */
void tables_start(Frame *frame);
Row table_length(Frame *frame, const Instr *length);
/* A guess that the index counts up by one from lane to lane, as `first + cid()` does. */
bool index_follows_lanes(const Function *kernel, const Fact *facts, Value index);
Row table_look_up(Frame *frame, const Instr *lookup);

/* addresses.c */
Row address_fetch(Frame *frame, const Instr *fetch);
void address_poke(Frame *frame, const Instr *poke);

/* slp_put.c */
void slp_put(Frame *frame, const Instr *put, const SlpTree *tree);

/* batches.c: a main loop becomes a function of its own, which the runtime may share among threads. */
void batches_lower(Frame *frame, const LoopPlan *plan);

/* batch_call.c: calls such a function for at most `most` steps, and gives the number begun. */
Ref batches_call(Frame *frame, const LoopPlan *plan, Ref code, Ref shared, Ref most);
/* Whether the number of steps follows from the inputs' lengths, so that one batch can run them all. */
bool batches_are_foreseen(const Function *kernel, const LoopPlan *plan);

#endif
