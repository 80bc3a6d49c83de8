/* What the C that `streamc build --emit svm` writes needs beside the SVM: a kernel's call, and arithmetic on words.
 *
 * A program's streams are those of host.h, as in native code. For a call, each input becomes a stream in RAM that
 * already holds its data, and each output a FIFO with a kernel that collects from it. An end of stream is a tag on an
 * element and an output may be empty, so an output ends with one element that is not a record.
 */
#ifndef STREAMC_SVM_CALL_H
#define STREAMC_SVM_CALL_H

#include "runtime/blocks/blocks.h"
#include "runtime/host/host.h"
#include "runtime/svm/svm.h"
#include "runtime/svm/svm_ops.h"

/* Code computes on a value's words, and memory has its bytes. A scalar of 8 bytes is two words, the low one first, and
 * any other is one. A span is a run of like scalars with no padding between them, and ends where the next begins. */
typedef struct {
    uint32_t word, offset; /* of its first scalar */
    uint32_t size;         /* of each, in bytes */
    bool is_signed;        /* of fewer than 4 bytes: its sign fills the rest of its word */
} svm_Span;

typedef struct {
    size_t bytes, words, span_count;
    const svm_Span *spans;
} svm_Layout;

/* Each scalar keeps its low bits, and padding is written as zeros. The bytes need no alignment. */
void svm_pack(const svm_Layout *layout, const uint32_t *words, void *bytes);
void svm_unpack(const svm_Layout *layout, const void *bytes, uint32_t *words);
uint32_t svm_unpackWord(const svm_Layout *layout, const void *bytes, size_t word);

typedef struct {
    svm_Stream stream;
    svm_Block block;      /* of an input or a table: all its records, for random access */
    svm_Kernel collector; /* of an output */
    HostStream *host;
    size_t left; /* of an input's records */
    const svm_Layout *layout;
    void *record; /* room for the bytes of one */
    void *queue;  /* in a step, the records are here, and only `left` and `layout` are set besides */
} svm_Port;

/* A work function's data. The caller fills in the first five and zeroes the rest. */
typedef struct {
    const uint32_t *arguments;
    uint32_t *results;
    svm_Port *ports;
    size_t port_count;
    const svm_Layout *layouts; /* by port */
    uint32_t *arrays;          /* of all lanes */
    svm_Machine *machine;
    svm_Processor *clusters, *collectors;
} svm_Call;

svm_Error svm_callOpen(svm_Call *call, size_t array_words);
svm_Error svm_callInput(svm_Call *call, size_t port, HostStream *input);
svm_Error svm_callTable(svm_Call *call, size_t port, HostStream *table);
svm_Error svm_callOutput(svm_Call *call, size_t port, HostStream *output);
/* Ends the outputs unless there has been an `error`, destroys the machine, and gives the first error. */
svm_Error svm_callClose(svm_Call *call, svm_Error error);

svm_Error svm_portPut(svm_Port *port, const uint32_t *words);
/* Past the input's end, a take leaves `words` alone and a peek gives zero. */
void svm_portTake(svm_Port *port, uint32_t *words);
uint32_t svm_portPeek(svm_Port *port, size_t distance, size_t word);
/* The distance may be negative. Before the input's start, this gives zero too. */
uint32_t svm_portPeekAt(svm_Port *port, int64_t distance, size_t word);
/* The index is clamped to the last record. An empty table gives zero. */
uint32_t svm_portLookUp(svm_Port *port, uint32_t index, size_t word);

static inline uint32_t svm_clamp(uint32_t index, uint32_t last) { return index < last ? index : last; }

static inline uint32_t svm_portLeft(const svm_Port *port) {
    return port->left < INT32_MAX ? (uint32_t)port->left : INT32_MAX;
}

typedef RunStatus svm_Program(const uint32_t *arguments, HostStream *streams, uint32_t *results, uint32_t *arrays,
                              HostFault *fault);

typedef svm_Error svm_KernelCall(const uint32_t *arguments, HostStream *const *streams, uint32_t *results);

typedef enum { SVM_VALUE, SVM_INPUT, SVM_OUTPUT, SVM_RESULT } svm_ParameterKind;

typedef struct {
    svm_ParameterKind kind;
    uint32_t index;  /* of its first argument word, its stream or its first result word */
    uint32_t layout; /* its place among the entry's */
    bool is_bool;    /* the caller has a `bool` for it, and not a word */
    bool is_table;
} svm_Parameter;

/* A kernel or a program, as an entry point. */
typedef struct {
    svm_KernelCall *kernel; /* one of these two is null */
    svm_Program *program;
    const svm_Parameter *parameters;
    const svm_Layout *layouts; /* first those of the streams' records, a program's variables included */
    const uint32_t *truths;    /* the argument words that are `bool`s in arrays or records: any but zero is true */
    size_t parameter_count, stream_count, truth_count;
    size_t argument_words, result_count, array_words;
} svm_Entry;

/* What the caller gave for a parameter: a pointer, and a stream's length or capacity, and an output's length. */
typedef struct {
    const void *data;
    size_t records;
    size_t *length;
} svm_Given;

/* Keeps the promises of the C interface about overlapping buffers, the stack and the floating-point mode. */
RunStatus svm_enter(const svm_Entry *entry, const svm_Given *given);

/* The whole of a compiled kernel's work function, as `SVM_WORK` describes it. */
svm_Error svm_work(const svm_Entry *entry, svm_Kernel *self, void *data);

/* For an entry that runs in blocks. These use no machine, and run on the caller's thread. The first calls a step's work
 * function on runtime/blocks's `queues`, with a call that has all but its machine. */
void svm_step(svm_Call *call, void *queues, svm_Error (*work)(svm_Kernel *self, svm_Block *scratch, void *data));
RunStatus svm_push(const svm_Entry *entry, HostBlocks *blocks, const svm_Given *given, bool is_last);

void svm_copyWords(void *to, const void *from, size_t words);
void svm_zeroWords(void *to, size_t words);

/* Any of the language's operations, by the same code as the interpreter's. A word has zeros above it. */
uint64_t svm_apply(svm_Op op, svm_Type type, uint64_t a, uint64_t b, uint64_t c);
uint64_t svm_reduce(svm_Op op, svm_Type type, uint32_t lanes, const uint64_t *row);

typedef union {
    uint32_t word;
    int32_t integer;
    float real;
} svm_Bits;

static inline int32_t svm_int(uint32_t word) { return (svm_Bits){.word = word}.integer; }

static inline float svm_float(uint32_t word) { return (svm_Bits){.word = word}.real; }

/* Every result passes through memory here, so that no option of a compiler can fuse or reorder two operations. */
static inline uint32_t svm_bits(float real) {
    volatile svm_Bits bits = {.real = real};
    return bits.word;
}

typedef union {
    uint64_t wide;
    int64_t integer;
    double real;
} svm_WideBits;

static inline int64_t svm_int64(uint64_t wide) { return (svm_WideBits){.wide = wide}.integer; }

static inline double svm_double(uint64_t wide) { return (svm_WideBits){.wide = wide}.real; }

static inline uint64_t svm_doubleBits(double real) {
    volatile svm_WideBits bits = {.real = real};
    return bits.wide;
}

#endif
