/* Programs in a `.uc` file: the code that the host runs, and the stream instructions that it sends.
 *
 * Host code is text in a small language of 64-bit integers, which docs/streams.md defines. All programs of a file share
 * one text, in which each is a routine. The text is what the file holds; the tree below is its parse.
 */
#ifndef STREAMC_IR_MICROCODE_PROGRAM_H
#define STREAMC_IR_MICROCODE_PROGRAM_H

#include "ir/microcode/ucode.h"

/* The stream instructions: id, text, and a letter for each operand (see `uc_operand_fault`). The first operand is
 * always the scoreboard's slot. A comment lists the operands that are plain numbers. */
#define STREAM_INSTRUCTIONS(X)                                                                                         \
    X(SET_STREAM, "set_stream", "sdnnnn")   /* address, words of a record, records, records that follow */             \
    X(SET_MEMORY, "set_memory", "smnnnnn")  /* segment, start, stride, run (0: sequential), words to skip */           \
    X(SET_INDEXED, "set_indexed", "smnnn")  /* segment, start, records */                                              \
    X(SET_ARGUMENT, "set_argument", "skn*") /* index, word */                                                          \
    X(LOAD, "load", "sdm")                                                                                             \
    X(STORE, "store", "sdm")                                                                                           \
    X(LOAD_INDEXED, "load_indexed", "sdmd") /* the last describes the indices */                                       \
    X(STORE_INDEXED, "store_indexed", "sdmd")                                                                          \
    X(STORE_ADD, "store_add", "sdmdt")                                                                                 \
    X(STORE_ADD_PART, "store_add_part", "sdmdtnn") /* the first word of each record that is added, and how many */     \
    X(GATHER_SRF, "gather_srf", "sddd")            /* these three stay in the SRF: data, table, indices */             \
    X(SCATTER_SRF, "scatter_srf", "sddd")                                                                              \
    X(ADD_SRF, "add_srf", "sdddtnn")             /* as `store_add_part`; 0 words mean all */                           \
    X(LOAD_MICROCODE, "load_microcode", "sdknn") /* the kernel's address in the store, its words loaded so far */      \
    X(RUN, "run", "skn*")                        /* its address in the store, an array of descriptors */               \
    X(RESUME, "resume", "snd")                   /* the stream that stalled */                                         \
    X(WRITE_WORD, "write_word", "snn*")          /* segment, address, word */                                          \
    X(READ_WORD, "read_word", "snn")             /* the host waits for this one and those below */                     \
    X(READ_STALL, "read_stall", "s")             /* the stream that the last kernel stalled on; -1 if it ended */      \
    X(READ_LENGTH, "read_length", "sn")                                                                                \
    X(READ_RESULT, "read_result", "sn")                                                                                \
    X(BARRIER, "barrier", "s")

/* Services: what the host does by itself, in no simulated time. The columns are as above. */
#define HOST_SERVICES(X)                                                                                               \
    X(AFTER, "after", "s")                  /* the next stream instruction waits for the completion of that slot's */  \
    X(AFTER_START, "after_start", "s")      /* the same for its start */                                               \
    X(AT, "at", "p")                        /* names the site that what follows works for */                           \
    X(EXPECT_LENGTH, "expect_length", "nn") /* stream, records: what the latest run must write */                      \
    X(NEW, "new", "n")                      /* an array of zeros */                                                    \
    X(DELETE, "delete", "*")                                                                                           \
    X(NEW_SEGMENT, "new_segment", "")                                                                                  \
    X(FREE_SEGMENT, "free_segment", "n")                                                                               \
    X(LABEL_SEGMENT, "label_segment", "np") /* the site that names its stream, for the counts */                       \
    X(INSTRUCTION_COUNT, "instruction_count", "k")                                                                     \
    X(MICROCODE_SEGMENT, "microcode_segment", "k")                                                                     \
    X(INPUT_SEGMENT, "input_segment", "n") /* of the entry's stream */                                                 \
    X(INPUT_WORDS, "input_words", "n")                                                                                 \
    X(PARAMETER, "parameter", "n")        /* the entry's argument word */                                              \
    X(GIVE_OUTPUT, "give_output", "nnnn") /* stream, segment, start, words */                                          \
    X(GIVE_RESULT, "give_result", "n*")                                                                                \
    X(FAIL_INDEX, "fail_index", "**") /* these stop the run, once all that was sent has run */                         \
    X(FAIL_SLICE, "fail_slice", "***")                                                                                 \
    X(FAIL_NEGATIVE, "fail_negative", "*")                                                                             \
    X(FAIL_TOO_LONG, "fail_too_long", "*")                                                                             \
    X(FAIL_STRIDE, "fail_stride", "**")                                                                                \
    X(FAIL_UNEVEN, "fail_uneven", "**")                                                                                \
    X(FAIL_UNEVEN_BYTES, "fail_uneven_bytes", "**") /* as `fail_uneven`, which counts words */                         \
    X(FAIL_UNEQUAL, "fail_unequal", "**")                                                                              \
    X(FAIL_ASSERT, "fail_assert", "")

typedef enum {
#define X(id, text, operands) STREAM_##id,
    STREAM_INSTRUCTIONS(X)
#undef X
} StreamOp;

typedef enum {
#define X(id, text, operands) SERVICE_##id,
    HOST_SERVICES(X)
#undef X
} Service;

enum {
    STREAM_OP_COUNT = ROWS_OF(STREAM_INSTRUCTIONS),
    SERVICE_COUNT = ROWS_OF(HOST_SERVICES),
    UC_MAX_OPERANDS = 8, /* of a routine too */
};

/* The binary operators of host code: id, text, precedence, value. Arithmetic wraps, and dividing by zero gives zero. */
#define UC_BINARIES(X)                                                                                                 \
    X(EQUAL, "==", 3, a == b)                                                                                          \
    X(UNEQUAL, "!=", 3, a != b)                                                                                        \
    X(LESS, "<", 4, a < b)                                                                                             \
    X(AT_MOST, "<=", 4, a <= b)                                                                                        \
    X(GREATER, ">", 4, a > b)                                                                                          \
    X(AT_LEAST, ">=", 4, a >= b)                                                                                       \
    X(ADD, "+", 5, (int64_t)((uint64_t)a + (uint64_t)b))                                                               \
    X(SUBTRACT, "-", 5, (int64_t)((uint64_t)a - (uint64_t)b))                                                          \
    X(MULTIPLY, "*", 6, (int64_t)((uint64_t)a * (uint64_t)b))                                                          \
    X(DIVIDE, "/", 6, b == 0 || (b == -1 && a == INT64_MIN) ? 0 : a / b)                                               \
    X(REMAINDER, "%", 6, b == 0 || b == -1 ? 0 : a % b)

typedef enum {
    NODE_NUMBER,
    NODE_VARIABLE, /* `number` */
    NODE_ELEMENT,  /* a[b] */
    NODE_AND,
    NODE_OR,
    NODE_CHOICE, /* a ? b : c */
#define X(id, text, precedence, value) NODE_##id,
    UC_BINARIES(X)
#undef X
    /* These four are calls. Their operands are a list that starts at `a` and goes on through `next`. */
    NODE_ARITHMETIC, /* `op` */
    NODE_CALL,       /* `routine` */
    NODE_SERVICE,    /* `number` */
    NODE_SEND,       /* the stream instruction `number` */
} UcNodeKind;

typedef struct UcRoutine UcRoutine;
typedef struct UcNode UcNode;

/* An expression. */
struct UcNode {
    UcNodeKind kind;
    uint32_t line, height; /* `height` is the depth of the tree under it, through calls too */
    int64_t number;
    const UcNode *a, *b, *c, *next;
    const UcRoutine *routine;
    MicroOp op;
};

typedef enum { DO_EVALUATE, DO_ASSIGN, DO_IF, DO_LOOP, DO_BREAK, DO_RETURN } UcStatementKind;

typedef struct UcStatement UcStatement;

struct UcStatement {
    UcStatementKind kind;
    const UcNode *target, *value;    /* `value` is also the condition of an `if` or a loop */
    const UcStatement *body, *other; /* `other` is an `else`, or the step of a loop */
    const UcStatement *next;
};

/* A routine can call only those before it. So there is no recursion, and every variable has one place for the whole
 * run. */
struct UcRoutine {
    const char *name;
    uint32_t first_variable, parameter_count, height;
    const UcStatement *body;
};

/* A place in the source that host code works for. */
typedef struct {
    Place place;
    const char *text; /* what is done there, or the message of an `assert` */
} UcSite;

typedef struct {
    const char *text;
    Place origin; /* of the text's first line, in the file that it was read from */
    LIST(UcSite) sites;

    /* Set by `uc_host_parse`. */
    const UcStatement *start; /* gives the outermost variables their values */
    LIST(const UcRoutine *) routines;
    LIST(const UcNode *) built_ins; /* every service and stream instruction */
    uint32_t variable_count;
} UcHost;

struct UcProgram {
    Signature signature;
    const UcHost *host;
};

/* The routine that runs an entry has the entry's name, with this before it. */
#define UC_ENTRY_PREFIX "entry_"

bool uc_host_parse(Arena *arena, UcHost *host, Diagnostics *diag);

/* Null if there is none of that name. */
const UcRoutine *uc_host_routine(const UcHost *host, const char *name);

/* The routine that runs the program, or null if the host code lacks it. */
const UcRoutine *uc_program_routine(const UcProgram *program);

/* Whether it is a gather or a scatter within the SRF, which only a machine with `srf.indexed_words` can run. */
static inline bool stream_op_indexes_srf(StreamOp op) {
    return op == STREAM_GATHER_SRF || op == STREAM_SCATTER_SRF || op == STREAM_ADD_SRF;
}

const char *stream_op_name(StreamOp op);
const char *service_name(Service service);

/* The letters of a NODE_SERVICE or NODE_SEND. */
const char *uc_operand_letters(const UcNode *call);

/* Checks an operand of a service or stream instruction against its letter: a slot, a stream descriptor, a memory
 * descriptor, a kernel, a word type, a site (`p`), a natural number, or anything (`*`). Gives null, or what is wrong.
 */
const char *uc_operand_fault(Arena *arena, const UcFile *file, char letter, int64_t value);

#endif
