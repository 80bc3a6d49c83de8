/* A module's kernels and stream operations, as the plain data that a run needs.
 *
 * A library has these as constants. Every member has 64 bits, so that the compiler can write them one after another.
 */
#ifndef STREAMC_RUNTIME_GPU_CODE_H
#define STREAMC_RUNTIME_GPU_CODE_H

#include "ir/analysis/summary.h"
#include "runtime/gpu/frame.h"

/* A module of PTX. Those of one run or library are numbered, and the first is that of the stream operations. */
typedef struct {
    uint64_t number;
    const char *ptx;
    uint64_t entry_count;
    const char *const *entries; /* a kernel's are in the order of their launches */
} GpuCode;

enum { GPU_CODE_OF_MOVES, GPU_FIRST_KERNEL_CODE };

typedef enum { GPU_INPUT, GPU_TABLE, GPU_OUTPUT } GpuStreamRole;

typedef enum {
    GPU_LENGTH_UNBOUNDED,
    GPU_LENGTH_BOUNDED, /* as `LengthBound` says, for rows of `row` records */
    GPU_LENGTH_EXACT,   /* the bound is the length, and `row` is 1 */
} GpuLengthKind;

typedef struct {
    uint64_t input, rows_in, rows_out;
} GpuLengthTerm;

/* A kernel's stream, with what is known of its length if it is an output. */
typedef struct {
    uint64_t role, length_kind, row, extra_rows, term_count;
    const GpuLengthTerm *terms;
} GpuStreamUse;

typedef struct {
    GpuCode code;
    uint64_t form; /* a `GpuForm` */
    GpuShape shape;
    const GpuStreamUse *streams;
} GpuKernel;

/* A host instruction. */
typedef struct {
    uint64_t kind;   /* a `HostOp` */
    uint64_t detail; /* of a projection, its field's first byte; otherwise the instruction's `index` */
    uint64_t slot_count, slots[3];
    uint64_t first_read; /* 1 if the first slot's old value does not matter, and otherwise 0 */
    const char *fields;  /* of that slot's records, for `scatter_add` and `recast`, as runtime/host has them */
} GpuOperation;

/* describe.c */
const GpuStreamUse *gpu_describe_streams(Arena *arena, const KernelSummary *summary);
GpuOperation gpu_describe_operation(Arena *arena, const Function *program, const Instr *instr);
/* The operand at which the words of the instruction's record start, or its number of operands if it takes none. */
uint32_t gpu_record_operand(const Instr *instr);

/* The bytes of each scalar of such records, if they are all integers of 32 bits or all of 64. Otherwise 0, and the
 * device cannot do `scatter_add`: floats must be added in order, and there are no atomic sums of narrow integers. */
uint32_t gpu_addend_bytes(const char *fields);

#endif
