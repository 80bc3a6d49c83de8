/* The IR of kernels and programs: SSA over words, in a tree of `if`s and loops.
 *
 * A value is one word in each lane, or else it is *wide*, and has 64 bits. Only arithmetic, `comm`, `reduce`, `scan`,
 * `fetch`, `poke`, phis, merges and exits take or give wide values. Whatever is numbered (arguments, results, arrays,
 * the fields of records, constants) comes in words, which `join`, `low` and `high` put together and take apart.
 *
 * Every instruction runs in every lane; what the language does only in active lanes
 * takes a mask, a value that is 0 or 1. Control flow is the same for all lanes, so conditions of `if`s and loops and
 * counts are uniform. A value may be used later in its own block, and in blocks nested there.
 *
 * A program is a function of one lane whose streams are variables, changed by `host` instructions. It has no masks to
 * speak of: a host instruction runs if control reaches it.
 */
#ifndef STREAMC_IR_IR_H
#define STREAMC_IR_IR_H

#include "ir/micro.h"
#include "ir/support/remark.h"

/* An instruction's index in its function. Zero is NO_VALUE, so a side table that is all zeros maps everything to
 * none. */
typedef uint32_t Value;
typedef LIST(Value) Block;

enum { NO_VALUE = 0, VARIADIC = -1, FARTHEST_PEEK = 255 };

typedef enum {
    EFFECT_NONE,   /* may be moved, merged or dropped */
    EFFECT_READS,  /* depends on the state of its array or stream; may be dropped */
    EFFECT_WRITES, /* changes state, or holds instructions that may */
} Effect;

/* id, text, operands, effect */
#define INSTR_KINDS(X)                                                                                                 \
    /* Leaves stand in no block, and may be used anywhere. */                                                          \
    X(CONST, "const", 0, NONE)       /* `word` */                                                                      \
    X(ARGUMENT, "argument", 0, NONE) /* argument word `index` */                                                       \
    X(CID, "cid", 0, NONE)                                                                                             \
    X(ARITH, "arith", VARIADIC, NONE) /* `op` of `type` */                                                             \
    /* Across all lanes: inactive ones have been given an identity already. */                                         \
    X(COMM, "comm", 2, NONE)     /* (x, lane), which is unsigned and taken modulo the lanes */                         \
    X(ANY, "any", 1, NONE)       /* (mask) */                                                                          \
    X(COUNT, "count", 1, NONE)   /* (mask) */                                                                          \
    X(REDUCE, "reduce", 1, NONE) /* by `op` (add, min or max) of `type` */                                             \
    X(SCAN, "scan", 1, NONE)     /* the integer sum over lower lanes */                                                \
    /* Array `index`. Addresses count words, and are in range in every lane. */                                        \
    X(LOAD, "load", 1, READS)    /* (address) */                                                                       \
    X(STORE, "store", 3, WRITES) /* (address, value, mask) */                                                          \
    X(CLEAR, "clear", 0, WRITES) /* zeroes the array in every lane */                                                  \
    /* A kernel's stream `index`. */                                                                                   \
    X(LEFT, "left", 0, READS)           /* records not yet taken, or INT32_MAX if there are more */                    \
    X(READY, "ready", 1, READS)         /* (mask): the lanes of the mask that a `take` would give a record now */      \
    X(TAKE, "take", 1, WRITES)          /* (mask): `field`s give its words, which are arbitrary in other lanes */      \
    X(PEEK, "peek", 0, READS)           /* word `word` of record `distance` + lane of those left; zero past the end */ \
    X(PEEK_AT, "peek_at", 1, READS)     /* (distance): the same for any int; zero before the stream's start too */     \
    X(PUT, "put", VARIADIC, WRITES)     /* (mask, words...) */                                                         \
    X(FIELD, "field", 1, NONE)          /* word `word` of a `take` or `host`, in the same block */                     \
    X(RESULT, "result", 1, WRITES)      /* sets result `index` from lane 0, once, in the outermost block */            \
    X(PRINT, "print", VARIADIC, WRITES) /* (mask, words...), with `text` and `printed` */                              \
    /* A kernel's table, which is its stream `index`. See `lookup_word`. */                                            \
    X(LENGTH, "length", 0, READS) /* its records */                                                                    \
    X(LOOKUP, "lookup", 2, READS) /* (record, offset): word `word` + offset of that record; zero if it is empty */     \
    /* Control. Phis, merges and exits stand in their region's lists, not in a block. */                               \
    X(IF, "if", 1, WRITES)            /* (condition): the body if it is not zero, else `otherwise` */                  \
    X(MERGE, "merge", 2, NONE)        /* (after the body, after `otherwise`) */                                        \
    X(LOOP, "loop", 2, WRITES)        /* (count, again); see `Region` */                                               \
    X(PHI, "phi", 2, NONE)            /* (in the first round, in the next) */                                          \
    X(EXIT, "exit", 1, NONE)          /* (phi): what it would be in the round that did not run */                      \
    X(HOST, "host", VARIADIC, WRITES) /* `host` on `slots`; only in programs */                                        \
    /* A scalar of `type` in a caller's memory; only in a pointer_entry.h's module, and not in the text form. */       \
    X(FETCH, "fetch", 4, READS) /* (mask, array, index, offset): arbitrary in other lanes. See AT_MASK */              \
    X(POKE, "poke", 5, WRITES)  /* (the same, value): stores it, or with the `op` add adds it, lowest lane first */    \
    X(MICRO, "micro", VARIADIC, WRITES) /* `micro` of `op`, `type` and `index`; only in IR for one machine */

typedef enum {
#define X(id, text, operands, effect) INSTR_##id,
    INSTR_KINDS(X)
#undef X
} InstrKind;

/* The operations of a program on its streams: id, text, number of slots, what happens to the first. In the comments,
 * [slots] come before (operands). Slot 0 is the one that changes, and only `copy`, `append`, `slice` and the other pure
 * forms may name it twice. An operation that breaks a rule of the language stops the run, with the instruction's place.
 */
#define HOST_OPS(X)                                                                                                    \
    X(DROP, "drop", 1, REPLACED)                      /* [d]: d is empty; ends the life of a variable */               \
    X(COPY, "copy", 2, REPLACED)                      /* [d, s]: d = s */                                              \
    X(APPEND, "append", 2, CHANGED)                   /* [d, s]: d << s */                                             \
    X(PUSH, "push", 1, CHANGED)                       /* [d] (words...): d << record */                                \
    X(FILL, "fill", 1, REPLACED)                      /* [d] (n, words...): d = n times the record */                  \
    X(RANGE, "range", 1, REPLACED)                    /* [d] (n) */                                                    \
    X(SLICE, "slice", 2, REPLACED)                    /* [d, s] (a, b): d = s[a:b] */                                  \
    X(STRIDED, "strided", 2, REPLACED)                /* [d, s] (stride, run) */                                       \
    X(PROJECT, "project", 2, REPLACED)                /* [d, s]: d = the field of s that starts at word `word` */      \
    X(RECAST, "recast", 2, REPLACED)                  /* [d, s]: d = bitcast(s) */                                     \
    X(GATHER, "gather", 3, REPLACED)                  /* [d, s, indices] */                                            \
    X(SCATTER, "scatter", 3, CHANGED)                 /* [d, indices, e] */                                            \
    X(SCATTER_ADD, "scatter_add", 3, CHANGED)         /* the same, adding each field */                                \
    X(SCATTER_STRIDED, "scatter_strided", 2, CHANGED) /* [d, e] (start, stride, run) */                                \
    X(LENGTH, "length", 1, READ)                      /* [s]: its value is len(s) */                                   \
    X(GET, "get", 1, READ)                            /* [s] (i): `field`s give the words of s[i] */                   \
    X(SET, "set", 1, CHANGED)                         /* [d] (i, words...) */                                          \
    X(CALL, "call", VARIADIC, READ) /* [the streams of kernel `index`] (its arguments); `field`s give results */       \
    X(ASSERT, "assert", 0, READ)    /* (condition), with `text` */

typedef enum {
#define X(id, text, slots, first) HOST_##id,
    HOST_OPS(X)
#undef X
} HostOp;

typedef enum {
    SLOT_READ,     /* it stays as it is */
    SLOT_CHANGED,  /* its new value is made from the old one */
    SLOT_REPLACED, /* its old value does not matter */
} SlotAccess;

typedef enum {
    ROLE_MAIN,  /* a loop of the source, or the copy of it that runs whole rows */
    ROLE_TAIL,  /* a copy that finishes what the main one leaves */
    ROLE_SETUP, /* one that the source does not have */
} LoopRole;

/* What an `if` or a loop holds.
 *
 * A loop runs at most `count` rounds, which is unsigned, computed before it, and may be zero. After each round it stops
 * if `again`, which its body may compute, is zero. Either may be NO_VALUE; with no count the first round always runs.
 */
typedef struct {
    Block phis, body, otherwise;
    Block results; /* merges or exits */
    LoopRole role;
    uint32_t unroll; /* the factor that the source asks for, or 0 */
    uint32_t jammed; /* for reports: the rounds of an outer loop that share each of its own, or 0 */
    /* What the pass that split a loop knows of its main part. A role is only a hint, but engines rely on these. The
     * verifier could not check them, so the text form does not have them. */
    bool whole_rows;    /* a `take` of all lanes that no `ready` guards finds a record for each */
    bool tail_finishes; /* the tail would run any rounds of its count that it left */
} Region;

/* The operands of a `fetch` or a `poke`. The array is a wide address, and has records of `distance` bytes. The scalar
 * lies `offset` bytes into record `index`; both are `int`s. */
enum { AT_MASK, AT_ARRAY, AT_INDEX, AT_OFFSET, AT_VALUE };

/* The `word` of a `poke` that must not overtake the accesses of earlier rounds. With 0, nothing in another round
 * touches its scalars. */
enum { POKE_IN_TURN = 1 };

enum { LOOP_COUNT = 0, LOOP_AGAIN = 1, PHI_FIRST = 0, PHI_NEXT = 1 };

/* What the library knows about one of its operations. A hint changes no result, and may be lost. */
typedef enum {
    HINT_NONE,
    HINT_RARE, /* a `select` that seldom chooses its first arm */
    HINT_UNIT, /* a `copy` of a float that is from -1 to 1, or NaN */
} ArithHint;

/* The comments in INSTR_KINDS say which fields each kind uses. The others are zero. */
typedef struct {
    InstrKind kind;
    Op op;
    WordType type;
    bool is_wide; /* of its value; the builder sets this */
    ArithHint hint;
    HostOp host;
    MicroKind micro;
    uint32_t index, distance;
    Word word;
    uint32_t operand_count, slot_count;
    Value *operands;
    const uint32_t *slots;
    const char *text;
    const WordType *printed; /* one for each word */
    Region *region;
    bool is_likely_uniform; /* a hint on a phi: its lanes agree until a row is short. The text form does not have it */
    const char *name;       /* of the variable that holds the value, for reports; may be null */
    Place place;
} Instr;

typedef enum {
    ARRAY_UNSET,     /* nothing, until it is cleared or stored to */
    ARRAY_CONSTANTS, /* `constants` */
    ARRAY_ARGUMENTS, /* the argument words from `first_argument` on */
} ArrayStart;

/* Words that each lane has to itself, and what they hold when the function starts. */
typedef struct {
    const char *name;
    uint32_t words;
    ArrayStart start;
    const Word *constants;
    uint32_t first_argument;
    bool is_kept; /* where the function is a resumable kernel's step, it holds what the step before left in it */
} Array;

/* A kernel's stream or a program's slot. Those of the signature come first; the others start empty. */
typedef struct {
    const char *name; /* null for a temporary */
    uint32_t words;   /* of a record in registers */
    const Type *type; /* of a record, which gives its bytes */
} Stream;

static inline Stream stream_of_type(const char *name, const Type *type) { return (Stream){name, type->words, type}; }

/* An `if` of the source that has become masks. Reports use it to find the operations of each arm. */
typedef struct {
    Place then_first, then_last, else_last; /* tokens of the arms; `else_last` has no line if there is none */
    Place place;                            /* of the keyword, which its masks have */
} SourceBranch;

/* A function's optimised forms; see ir/passes/passes.h. */
typedef struct PassCache PassCache;

typedef struct {
    Signature signature;
    bool is_program;
    uint32_t lanes;          /* any number up to MAX_LANES */
    uint32_t released_lanes; /* those of its source, if `passes_release_lanes` has replaced them; otherwise 0 */
    LIST(Instr *) instrs;    /* by value; may hold instructions that are no longer in the tree */
    Block body;
    LIST(Array) arrays;
    LIST(Stream) streams;
    LIST(SourceBranch) branches;
    Remarks remarks;  /* of all the passes that it has been through */
    PassCache *cache; /* its own, or that of the function that it was made from, or null */
} Function;

/* Kernels come before the programs that call them. Calls of programs and functions have been inlined. */
typedef struct {
    uint32_t lanes; /* of the machine, and of each kernel that does not name its own: a power of two */
    LIST(Function *) functions;
} Module;

static inline const Instr *ir_at(const Function *function, Value value) { return function->instrs.items[value]; }

static inline bool instr_peeks(const Instr *instr) { return instr->kind == INSTR_PEEK || instr->kind == INSTR_PEEK_AT; }

/* Whether its value in each lane follows from its operands in that lane, and from nothing else. */
static inline bool instr_computes(const Instr *instr) {
    return instr->kind == INSTR_ARITH || (instr->kind == INSTR_MICRO && instr->micro == MICRO_CUSTOM);
}

static inline bool instr_reads_table(const Instr *instr) {
    return instr->kind == INSTR_LENGTH || instr->kind == INSTR_LOOKUP;
}

static inline bool instr_has_address(const Instr *instr) {
    return instr->kind == INSTR_FETCH || instr->kind == INSTR_POKE;
}

/* Whether it takes from an input, or looks at it. A table is not an input in this sense. */
static inline bool instr_uses_input(const Instr *instr) {
    return instr->kind == INSTR_TAKE || instr->kind == INSTR_READY || instr->kind == INSTR_LEFT || instr_peeks(instr);
}

/* The word of a record that a `lookup` gives. Like the record's number, the offset is a uint that is clamped, so a
 * `lookup` is safe for any operands. It must be the constant 0 unless the record has a `type_word_stride`. */
static inline uint32_t lookup_word(const Instr *lookup, uint32_t record_words, Word offset) {
    return lookup->word + MIN(offset, record_words - 1 - lookup->word);
}

const char *instr_kind_name(InstrKind kind);
const char *host_op_name(HostOp op);
const char *loop_role_name(LoopRole role);
bool instr_is_leaf(const Instr *instr);

/* A `micro` has the effect of its own kind, and `host.length` only reads. */
Effect instr_effect(const Instr *instr);

/* The cluster operation of a leaf, an `arith`, a `comm` or a `micro`. */
MicroOp instr_micro_op(const Instr *instr);

/* Whether other instructions may have it as an operand. A `take`, a `get` or a `call` has no value, and only
 * `field`s use it. */
bool instr_has_value(const Instr *instr);

/* What `is_wide` must be, given the instruction's operands. */
bool ir_gives_wide(const Function *function, const Instr *instr);

/* The number of words that `field`s can take from it. */
uint32_t ir_field_count(const Module *module, const Function *function, const Instr *instr);

/* What a host instruction does to its slot `k`. `module` may be null for any but a call. */
SlotAccess ir_slot_access(const Module *module, const Instr *instr, uint32_t k);

/* Whether a program must zero the padding of a slot when it starts: the slot is an input, and an operation moves its
 * records as bytes. Kernels and `get` look only at the fields. */
bool ir_moves_padding(const Function *program, uint32_t slot);

/* Whether the value is a constant: any, which `word` receives, or the given one. */
bool ir_constant(const Function *function, Value value, Word *word);
bool ir_is_constant(const Function *function, Value value, Word word);

/* The same for a value of any width. A wide constant is the `join` of two words. */
bool ir_constant_bits(const Function *function, Value value, Bits *bits);

/* Whether arithmetic has only constants for operands; if so, gives its result. */
bool ir_evaluate(const Function *function, const Instr *arith, Bits *bits);

/* A word or a wide value that this arithmetic only gives back, as `low(join(a, b))` does `a`; or NO_VALUE. */
Value ir_rejoined(const Function *function, const Instr *arith);

/* Whether it holds operations of a cluster, as on its way into the scheduler. Gives the first, or null. */
const Instr *ir_find_lowered(const Function *function);
const Function *module_find(const Module *module, const char *name);

/* Calls `visit` for everything in the block, in order: a region's instruction, its phis, its blocks, its results. */
void ir_walk(const Function *function, const Block *block, void (*visit)(void *context, Value value), void *context);

/* Checks the rules of this file, and reports the first that is broken. `module` may be null for a kernel. */
bool ir_verify(const Module *module, const Function *function, Diagnostics *diag);

/* The text form. Reading verifies, and gives null after an error. */
void ir_print(const Module *module, FILE *out);
void ir_print_function(const Function *function, FILE *out);
Module *ir_parse(Arena *arena, const Source *source, Diagnostics *diag);

#endif
