/* Lowering: from the checked tree to IR, with functions inlined and control flow turned into masks.
 *
 * Variables are taken apart into *cells*, each of which holds the current value of one word. The mask is a cell too.
 * A 64-bit scalar has two words, and so two cells: the first holds its wide value, and the second NO_VALUE. The arrays
 * of values that expressions give are laid out in the same way.
 *
 * An entry is lowered speculatively, with every array in registers and every loop with a constant condition unrolled.
 * A guess can prove wrong: an index is not constant, or a loop grows too large for what it gains. That is recorded at
 * the array's or loop's *site*, and the entry is lowered again. Guesses are only ever withdrawn, so the attempts end.
 */
#ifndef STREAMC_FRONTEND_LOWER_LOWER_H
#define STREAMC_FRONTEND_LOWER_LOWER_H

#include <setjmp.h>

#include "frontend/checked.h"
#include "frontend/limits.h"
#include "ir/build.h"

/* An array within a variable that is in no other array, or the whole variable. */
typedef struct {
    uint32_t offset, words;
} WordSpan;

/* A call, variable or loop in one inlined copy of its routine. The rounds of an unrolled loop share their sites. */
typedef struct SpeculationSite {
    const struct SpeculationSite *parent;
    const void *node;
    bool stays_rolled;
    LIST(WordSpan) in_memory;
    uint32_t recorded_in; /* the attempt that last listed this `if` among the function's branches */
} SpeculationSite;

/* All the sites of one entry, which last from attempt to attempt. A zeroed table is empty. */
typedef struct {
    Arena arena;
    LIST(SpeculationSite *) all;
    HashTable table; /* holds indices into `all`, plus 1 */
} SpeculationSites;

SpeculationSite *site_of(SpeculationSites *sites, const SpeculationSite *parent, const void *node);

/* A span of a variable that lives in memory, and the array of the IR that holds it. */
typedef struct {
    WordSpan span;
    uint32_t array;
} MemoryPart;

typedef LIST(MemoryPart) MemoryParts;

/* Where the words of one run of a declaration are. */
typedef struct {
    const Variable *variable;
    SpeculationSite *site;
    Value declared_under;  /* the mask at the declaration */
    const Word *constants; /* what it starts with, if that is known before the entry runs... */
    bool is_argument;      /* ...or else perhaps the argument words from `first_argument` on */
    uint32_t first_argument;
    bool keeps_first_values; /* nothing assigns it, so only an index that varies needs memory */
    uint32_t first_cell;     /* zero if it has no cells */
    MemoryParts parts;       /* the parts that are in memory */
} Storage;

/* A variable or a part of one, with its indices evaluated. */
typedef struct {
    Storage *storage;
    const Type *type;
    uint32_t offset;
    Value varying;  /* added to the offset, or NO_VALUE */
    WordSpan array; /* the outermost one that it is an element of; no words if none */
} Lvalue;

/* What a variable stands for at this point. Nothing recurses, so a variable has only one binding at a time. */
typedef struct {
    uint32_t attempt; /* the rest is stale unless this is the current one */
    Lvalue ref;       /* a table has one if it was given an array */
    uint32_t stream;
    MemoryParts arrays; /* those made for it so far; every run of its declaration uses the same ones */
    Value carried_in;   /* the last loop that gave it phis */
} VariableBinding;

typedef struct {
    Value value;
    Value other; /* zero, except while the arms of an `if` are merged */
} Cell;

/* A cell and a value for it: an entry of the undo log, or what an arm of an `if` left in the cell. */
typedef struct {
    uint32_t cell;
    Value value;
} CellChange;

typedef LIST(CellChange) CellChanges;

enum { MASK_CELL = 0 };

/* The routine being inlined. */
typedef struct {
    const Routine *routine;
    SpeculationSite *site; /* null for the entry */
    Value entry_mask;
    uint32_t loop_depth; /* at its call */
    uint32_t result;     /* its first cell */
    uint32_t returned;   /* a cell: the lanes that have left it from inside a loop */
    uint32_t continued;  /* a cell, or zero: the lanes that wait for the innermost loop's next round */
} InlineFrame;

/* What an assignment changes, for EXPR_OLD: a place, or else a record of a program's stream. */
typedef struct {
    const Lvalue *ref;
    const Expr *record;
    Value index;
} AssignmentTarget;

/* A program's stream, and whether it is to be dropped after its use. */
typedef struct {
    uint32_t index;
    bool is_temporary;
} StreamOperand;

/* How much an attempt guesses. */
typedef enum {
    SPECULATE_ALL,       /* keeps arrays in registers, and unrolls loops where that may pay */
    SPECULATE_REGISTERS, /* unrolls only the loops that must be */
    SPECULATE_NOTHING,   /* also puts every array and record in memory */
} Speculation;

/* What lasts for a whole module. */
typedef struct {
    const Checked *checked;
    VariableBinding *bindings; /* by variable */
    uint32_t *function_index;  /* by entry */
    TextList customs;          /* see `frontend_lower_with_customs` */
    uint32_t attempts;
    uint64_t steps, operations;
} ModuleLowering;

/* One attempt at one entry. */
typedef struct {
    ModuleLowering *lowering;
    SpeculationSites *sites;
    Speculation speculation;
    Builder builder;
    Arena scratch;
    bool is_program;
    bool must_retry; /* a guess has proved wrong, so the rest of this attempt only looks for more such guesses */
    bool is_final;   /* it repeats an attempt whose guesses all held, and its function is kept */
    bool has_comm;   /* the entry uses `comm`, which can see what an inactive lane holds */

    LIST(Cell) cells;
    CellChanges undo_log; /* each change of a cell, with the value before it */
    IndexList streams;    /* a program's variables that are in scope */
    InlineFrame frame;
    AssignmentTarget target;
    uint32_t loop_depth, library_depth;
    Block looped_takes; /* each `take` that stands in a loop of the source; only the final attempt lists them */

    uint32_t loops;     /* how many have been made */
    uint32_t uncounted; /* operations in rounds that were given up, and in the rare arms of the library */
    uint64_t indices;   /* a hash of the computed indices of arrays in registers, or zero if there were none */

    uint32_t steps, depth;
    jmp_buf refusal;
    const char *refused_for;
    uint32_t refused_limit;
} Lowerer;

/* budget.c. Past a limit, these jump to `refusal` and do not return. */
uint32_t operation_count(const Lowerer *lowerer);
void check_budget(Lowerer *lowerer);
void spend(Lowerer *lowerer, uint32_t steps);
void descend(Lowerer *lowerer);
void ascend(Lowerer *lowerer);

/* cells.c */
static inline Value cell_value(const Lowerer *lowerer, uint32_t cell) { return lowerer->cells.items[cell].value; }
static inline Value mask_of(const Lowerer *lowerer) { return cell_value(lowerer, MASK_CELL); }
static inline bool is_constant(const Lowerer *lowerer, Value value, Word word) {
    return ir_is_constant(lowerer->builder.function, value, word);
}

Value constant(Lowerer *lowerer, Word word);
Value *new_words(Lowerer *lowerer, uint32_t count, Value each);
Value mask_without(Lowerer *lowerer, Value mask, Value lanes);
void set_place(Lowerer *lowerer, Place place);
uint32_t cells_add(Lowerer *lowerer, uint32_t count, Value each);
void cell_set(Lowerer *lowerer, uint32_t cell, Value value);
/* Assigns in the lanes of `mask` to a cell that was declared under `declared_under`. */
Value cell_assign(Lowerer *lowerer, uint32_t cell, Value value, Value mask, Value declared_under);

/* A point in the lowering, to which the cells can be rolled back. */
typedef struct {
    uint32_t undo_log, cells, instrs, operations, loops;
} Checkpoint;

Checkpoint checkpoint_here(const Lowerer *lowerer);

/* A real `if`. Closing it merges the cells that its arms have changed. */
typedef struct {
    Value instr;
    Checkpoint start;
    bool has_else;
    CellChanges then;
} OpenBranch;

OpenBranch branch_open(Lowerer *lowerer, Value condition);
void branch_else(Lowerer *lowerer, OpenBranch *branch);
void branch_close(Lowerer *lowerer, OpenBranch *branch);
/* If what was lowered since `start` is large or loops, moves it under `if any(lanes)`. The `words` that it computed
 * are zero when it is skipped. */
void skip_when_idle(Lowerer *lowerer, Checkpoint start, Value lanes, Value *words, uint32_t count);

/* wide.c. These change an array of words in place. The first gives each 64-bit scalar of the type its wide value, if it
 * is still two words, and the second does the reverse. */
Value *join_wide(Lowerer *lowerer, const Type *type, Value *words);
Value *split_wide(Lowerer *lowerer, const Type *type, Value *words);
/* The same on a copy, if there is anything to change. */
const Value *joined_copy(Lowerer *lowerer, const Type *type, const Value *words);
const Value *split_copy(Lowerer *lowerer, const Type *type, const Value *words);

/* storage.c */
static inline uint64_t mix_index(uint64_t hash, uint64_t index) { return index ? hash_mix(hash, index) : hash; }

VariableBinding *binding_of(Lowerer *lowerer, const Variable *variable);
bool is_too_large_for_cells(const Variable *variable);
/* With null `words`, it starts at zero. */
void declare_words(Lowerer *lowerer, const Variable *variable, const Value *words);
void declare_copy(Lowerer *lowerer, const Variable *variable, Lvalue source);
void declare_constants(Lowerer *lowerer, const Variable *variable, const Word *constants);
void declare_argument(Lowerer *lowerer, const Variable *variable, uint32_t first_argument);
/* Adds a constant index of an array in registers to `indices`. */
void note_index(Lowerer *lowerer, const Expr *index, Word value);
void name_value(Lowerer *lowerer, Value value, const Variable *variable, uint32_t offset);
/* Declares a constant of file level the first time that it is needed. */
Lvalue variable_ref(Lowerer *lowerer, const Variable *variable);
/* It also takes a record of a table that was given an array. */
Lvalue lower_place(Lowerer *lowerer, const Expr *expr);
/* The element at an index that is not constant, and is in range. */
Lvalue varying_element(Lowerer *lowerer, Lvalue array, Value index);
Value *ref_read(Lowerer *lowerer, Lvalue ref);
void ref_write(Lowerer *lowerer, Lvalue ref, const Value *words, Value mask);
void ref_copy(Lowerer *lowerer, Lvalue to, Lvalue from, Value mask);

/* expr.c. These give a new array of words, which the caller may change. */
Value *lower_expr(Lowerer *lowerer, const Expr *expr);
Value lower_word(Lowerer *lowerer, const Expr *expr);
#define OPERAND_LIST(list) .operands = (list).items, .operand_count = (list).count
/* Appends words, with no wide value among them. */
void append_words(Lowerer *lowerer, Block *operands, const Expr *expr);
void lower_for_effect(Lowerer *lowerer, const Expr *expr);

/* lanes.c: what only kernels have, and `print`, `fetch` and `poke`. */
Value *lower_read(Lowerer *lowerer, const Expr *expr);
void lower_write(Lowerer *lowerer, const Expr *expr);
Value *lower_peek(Lowerer *lowerer, const Expr *expr);
Value lower_empty(Lowerer *lowerer, const Expr *expr);
Value *lower_comm(Lowerer *lowerer, const Expr *expr);
Value lower_vote(Lowerer *lowerer, const Expr *expr);
Value lower_reduction(Lowerer *lowerer, const Expr *expr);
void lower_print(Lowerer *lowerer, const Expr *expr);
Value lower_at_address(Lowerer *lowerer, const Expr *expr);

/* tables.c */
/* Whether it is a table that was given an array, or a record of one, or a field or element of that. */
bool is_in_array_table(Lowerer *lowerer, const Expr *expr);
/* Whether it is a table's record, or a field or element of one. */
bool is_part_of_lookup(const Expr *expr);
/* Takes any such part, in a kernel. */
Value *lower_lookup(Lowerer *lowerer, const Expr *expr);
/* Takes a whole record, in a program. */
Value *lower_host_lookup(Lowerer *lowerer, const Expr *expr);
Value lower_table_length(Lowerer *lowerer, const Expr *expr);

/* stmt.c */
typedef struct {
    uint32_t cells, streams;
} ScopeStart;

ScopeStart scope_enter(const Lowerer *lowerer);
void scope_leave(Lowerer *lowerer, ScopeStart scope);
void lower_stmt(Lowerer *lowerer, const Stmt *stmt);
/* Leaves out the statements that no lane can reach. */
void lower_stmts(Lowerer *lowerer, Stmt *const *stmts, uint32_t count);

/* loop.c */
void lower_loop(Lowerer *lowerer, const Stmt *stmt);

/* call.c */
/* Runs the body with its parameters bound, and gives its result. */
Value *lower_body(Lowerer *lowerer, const Routine *routine, SpeculationSite *site);
Value *lower_call(Lowerer *lowerer, const Expr *call);
void lower_launch(Lowerer *lowerer, const Expr *launch);

/* host.c: a program's streams. */
Value emit_host(Lowerer *lowerer, HostOp host, Instr instr);
#define SLOTS(...) .slots = (uint32_t[]){__VA_ARGS__}, .slot_count = COUNT_OF(((uint32_t[]){__VA_ARGS__}))
StreamOperand new_temporary(Lowerer *lowerer, const Type *element);
void release(Lowerer *lowerer, StreamOperand slot);
StreamOperand lower_stream(Lowerer *lowerer, const Expr *expr);
/* Always a temporary, which later changes to a variable leave alone. */
StreamOperand lower_stream_copy(Lowerer *lowerer, const Expr *expr);
/* Argument `i` of `user`, as it is before the later ones are evaluated. */
StreamOperand lower_stream_argument(Lowerer *lowerer, const Expr *user, uint32_t i);
void lower_stream_into(Lowerer *lowerer, uint32_t slot, const Expr *expr);
Value *lower_host(Lowerer *lowerer, const Expr *expr);
Value *read_target_record(Lowerer *lowerer);
void lower_append(Lowerer *lowerer, const Expr *write);
void lower_record_assignment(Lowerer *lowerer, const Stmt *stmt);

#endif
