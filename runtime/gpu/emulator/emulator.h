/* A GPU in software. It reads PTX text and runs it thread by thread, with warps, barriers and blocks that overlap.
 *
 * It knows the instructions that streamc's kernels need and refuses all others, among them any float operation that a
 * GPU may fuse, approximate or flush. It stops at an access that is misaligned or outside its memory, at one whose
 * outcome would depend on a GPU's caches, and at a deadlock.
 */
#ifndef STREAMC_RUNTIME_GPU_EMULATOR_EMULATOR_H
#define STREAMC_RUNTIME_GPU_EMULATOR_EMULATOR_H

#include "runtime/gpu/device.h"
#include "runtime/gpu/frame.h"

/* id, text, operands. Those up to PACK only compute their first operand from the others. `addc`, `subc` and `madc` are
 * forms of ADD, SUB and MAD. */
#define PTX_OPS(X)                                                                                                     \
    X(MOV, "mov", 2)                                                                                                   \
    X(CVTA, "cvta", 2)                                                                                                 \
    X(CVT, "cvt", 2)                                                                                                   \
    X(ADD, "add", 3)                                                                                                   \
    X(SUB, "sub", 3)                                                                                                   \
    X(MUL, "mul", 3)                                                                                                   \
    X(MAD, "mad", 4)                                                                                                   \
    X(FMA, "fma", 4)                                                                                                   \
    X(DIV, "div", 3)                                                                                                   \
    X(REM, "rem", 3)                                                                                                   \
    X(NEG, "neg", 2)                                                                                                   \
    X(ABS, "abs", 2)                                                                                                   \
    X(MIN, "min", 3)                                                                                                   \
    X(MAX, "max", 3)                                                                                                   \
    X(SQRT, "sqrt", 2)                                                                                                 \
    X(RCP, "rcp", 2)                                                                                                   \
    X(AND, "and", 3)                                                                                                   \
    X(OR, "or", 3)                                                                                                     \
    X(XOR, "xor", 3)                                                                                                   \
    X(NOT, "not", 2)                                                                                                   \
    X(LOP3, "lop3", 5)                                                                                                 \
    X(SHL, "shl", 3)                                                                                                   \
    X(SHR, "shr", 3)                                                                                                   \
    X(SHF, "shf", 4)                                                                                                   \
    X(BFE, "bfe", 4)                                                                                                   \
    X(BFI, "bfi", 5)                                                                                                   \
    X(PRMT, "prmt", 4)                                                                                                 \
    X(POPC, "popc", 2)                                                                                                 \
    X(CLZ, "clz", 2)                                                                                                   \
    X(BREV, "brev", 2)                                                                                                 \
    X(SELP, "selp", 4)                                                                                                 \
    X(SETP, "setp", 3)                                                                                                 \
    X(PACK, "", 3)                                                                                                     \
    X(UNPACK, "", 3)                                                                                                   \
    X(LD, "ld", 2)                                                                                                     \
    X(ST, "st", 2)                                                                                                     \
    X(ATOM, "atom", 3)                                                                                                 \
    X(BRA, "bra", 1)                                                                                                   \
    X(NANOSLEEP, "nanosleep", 1)                                                                                       \
    X(MEMBAR, "membar", 0)                                                                                             \
    X(RET, "ret", 0)                                                                                                   \
    X(SHFL, "shfl", 5)                                                                                                 \
    X(VOTE, "vote", 3)                                                                                                 \
    X(BAR, "bar", 1)                                                                                                   \
    X(BARRIER, "barrier", 2)

typedef enum {
#define X(id, text, operands) PTX_##id,
    PTX_OPS(X)
#undef X
} PtxOp;

typedef enum { KIND_UNSIGNED, KIND_SIGNED, KIND_FLOAT } PtxKind;

typedef struct {
    uint8_t kind, bits; /* a predicate has one bit */
} PtxType;

/* The outcomes of a comparison, as bits. */
enum { IS_LESS = 1, IS_EQUAL = 2, IS_GREATER = 4, IS_UNORDERED = 8 };

typedef enum {
    FORM_HIGH = 1 << 0,
    FORM_WIDE = 1 << 1,
    FORM_NEAREST = 1 << 2, /* `.rn` */
    FORM_WHOLE = 1 << 3,   /* rounds to an integer: to the nearest, but for the next three */
    FORM_TOWARD_ZERO = 1 << 4,
    FORM_DOWN = 1 << 5,
    FORM_UP = 1 << 6,
    FORM_LEFT = 1 << 7,
    FORM_CLAMP = 1 << 8,
    FORM_RELAXED = 1 << 9,
    FORM_SWAP = 1 << 10, /* `.cas` */
    FORM_TWO = 1 << 11,
    FORM_FOUR = 1 << 12,
    FORM_NONCOHERENT = 1 << 13, /* `.nc` */
    FORM_TAKES_CARRY = 1 << 14, /* `addc`, `subc` and `madc` */
    FORM_GIVES_CARRY = 1 << 15, /* `.cc` */
} PtxForm;

/* An address is a window's number above an offset. Each allocation has a window of its own, from WINDOW_GLOBAL on. */
typedef enum { WINDOW_ANY, WINDOW_PARAMETERS, WINDOW_LOCAL, WINDOW_SHARED, WINDOW_GLOBAL } PtxWindow;

enum { WINDOW_SHIFT = 40 };

enum { REGISTER_ZERO, REGISTER_TID, REGISTER_NTID, REGISTER_CTAID, REGISTER_NCTAID, FIRST_REGISTER };

/* Its value is the register's plus the number. */
typedef struct {
    uint32_t reg;
    uint64_t number;
} PtxOperand;

enum { MOST_PTX_OPERANDS = 5 };

typedef struct {
    PtxOp op, atomic;
    PtxType type, source; /* the second is a conversion's */
    uint8_t window, relations;
    bool runs_if; /* what the guard must be */
    uint16_t form;
    uint32_t guard, line;
    PtxOperand operands[MOST_PTX_OPERANDS];
} PtxInstr;

static inline uint32_t ptx_vector_size(const PtxInstr *instr) {
    return instr->form & FORM_FOUR ? 4 : instr->form & FORM_TWO ? 2 : 1;
}

struct GpuEntry {
    const char *name;
    LIST(PtxInstr) instrs;
    uint32_t registers, parameters, most_threads;
    size_t local_size, shared_size;
};

struct GpuModule {
    Arena arena;
    LIST(GpuEntry *) entries;
    LIST(GpuAddress) variables;
};

typedef struct {
    unsigned char *bytes; /* null once it is released */
    size_t size;
    uint32_t *uses; /* by cell, while a launch that has touched it runs: see races.c */
    size_t cell;    /* the bytes of one: a word's, or those of the narrowest access so far */
} EmulatedAllocation;

typedef struct {
    GpuDevice device;
    Arena arena;
    LIST(EmulatedAllocation) allocations;
    IndexList released;
    uint32_t random;
} Emulator;

/* Sets the device's error, and returns false. */
bool emulator_fail(Emulator *emulator, const char *format, ...) PRINTF_LIKE(2, 3);
/* Null unless all of it is in one allocation. */
unsigned char *emulator_memory(const Emulator *emulator, GpuAddress address, size_t size);

/* parse.c. After a failure the module must still be unloaded. */
bool ptx_parse(Emulator *emulator, const char *text, GpuModule *module);
/* opcodes.c: sets all but the operands and the guard from a word such as "ld.global.v4.u32". */
bool ptx_read_opcode(const char *word, PtxInstr *instr);
uint32_t ptx_operand_count(const PtxInstr *instr);

/* evaluate.c: the value of an operation up to PTX_PACK, given its instruction's operands after the first. */
uint64_t ptx_evaluate(PtxOp op, const PtxInstr *instr, uint64_t a, uint64_t b, uint64_t c, uint64_t d);
/* The same for one that takes or gives the thread's carry flag, which after a subtraction is the borrow. */
uint64_t ptx_evaluate_with_carry(const PtxInstr *instr, uint64_t a, uint64_t b, uint64_t c, bool *carry);

/* A register may hold anything above the bits that were written. This gives those, extended by the type's sign. */
static inline uint64_t ptx_extend(PtxType type, uint64_t value) {
    uint32_t spare = 64U - type.bits;
    return type.kind == KIND_SIGNED ? (uint64_t)((int64_t)(value << spare) >> spare) : value << spare >> spare;
}

/* races.c. Notes a block's access to global memory, and gives what is wrong with it or null. */
const char *race_check(Emulator *emulator, const PtxInstr *instr, uint32_t block, GpuAddress address, size_t size);
/* All that one launch wrote is seen by the next. */
void race_forget(Emulator *emulator);

/* execute.c */
bool emulator_launch(GpuDevice *device, GpuLaunch launch);

#endif
