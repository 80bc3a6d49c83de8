/* What every part of the LLVM backend builds with: a module under construction, and short forms of LLVM's calls.
 *
 * A word is an `i32` or a `float`, and a wide value an `i64` or a `double`, or a vector of any of those. Helpers take
 * whichever they are given. A *truth* is an `i1`, or a vector of them. `lanes` is the length of a vector, or 0 for a
 * scalar. Memory is addressed in words and needs only their alignment.
 */
#ifndef STREAMC_BACKEND_LLVM_COMMON_EMIT_H
#define STREAMC_BACKEND_LLVM_COMMON_EMIT_H

#include <llvm-c/Core.h>

#include "ir/op.h"

typedef LLVMValueRef Ref;

/* Which instructions the code may ask for by name. Each x86 set includes those before it. */
typedef enum { ISA_PORTABLE, ISA_SSE2, ISA_SSE4, ISA_AVX2, ISA_AVX512 } Isa;

typedef struct {
    Arena arena;
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    Isa isa;
    uint32_t vector_lanes; /* the words in a register; 0 where each lane is a thread of its own */
    bool gathers_fast;     /* the CPU's gather instruction beats a load for each lane */
    bool fast_math;
    bool never_allocates;      /* CPU code keeps all its scratch memory on the stack */
    const Signature *borrower; /* of the CPU code being built, if it reads large arguments in place */
    Cleanup disposing;
} Emitter;

void emitter_start(Emitter *e, const char *name, Isa isa, uint32_t vector_lanes, bool fast_math);
void emitter_free(Emitter *e);

/* An array and its length, as two arguments. */
#define REFS(...) (Ref[]){__VA_ARGS__}, sizeof((Ref[]){__VA_ARGS__}) / sizeof(Ref)

LLVMTypeRef ll_int(const Emitter *e, uint32_t bits);
LLVMTypeRef ll_float(const Emitter *e);
LLVMTypeRef ll_double(const Emitter *e);
LLVMTypeRef ll_pointer(const Emitter *e);
LLVMTypeRef ll_void(const Emitter *e);
LLVMTypeRef ll_shaped(LLVMTypeRef element, uint32_t lanes);
LLVMTypeRef ll_element(Ref value);
uint32_t ll_lanes(Ref value);
/* Of one lane. */
uint32_t ll_bits(Ref value);
/* A float or a double. */
bool ll_is_float(Ref value);
bool ll_is_truth(Ref value);

Ref ll_word(const Emitter *e, Word word);
Ref ll_size(const Emitter *e, uint64_t size);
Ref ll_words(Emitter *e, const Word *words, uint32_t count);
/* A constant of the model's type. */
Ref ll_like(Emitter *e, Ref model, int64_t number);
/* Whether the value is one integer constant in every lane, which fits a word. */
bool ll_constant(Ref value, Word *word);
/* A private constant of the module, or the one that has this name already if `name` is not empty. */
Ref ll_global(Emitter *e, const char *name, Ref contents);
/* Constant memory that holds zeros. */
Ref ll_zeros(Emitter *e, uint64_t bytes);
Ref ll_table(Emitter *e, const Word *words, uint32_t count);

Ref ll_as_int(Emitter *e, Ref word);
Ref ll_as_float(Emitter *e, Ref word);
/* Extends with zeros, or cuts. */
Ref ll_resize(Emitter *e, Ref integer, uint32_t bits);
Ref ll_splat(Emitter *e, Ref scalar, uint32_t lanes);
Ref ll_lane(Emitter *e, Ref vector, uint32_t lane);
/* Lane i is lane `from[i]` of `a` followed by `b`, which may be null. */
#define ANY_LANE UINT32_MAX
Ref ll_shuffle(Emitter *e, Ref a, Ref b, const uint32_t *from, uint32_t count);
/* Joins equal vectors, whose number is a power of two. */
Ref ll_concat(Emitter *e, const Ref *vectors, uint32_t count);

Ref ll_binary(Emitter *e, LLVMOpcode opcode, Ref a, Ref b);
/* With a constant on the right. */
Ref ll_by(Emitter *e, LLVMOpcode opcode, Ref a, int64_t b);
Ref ll_compare(Emitter *e, LLVMIntPredicate predicate, Ref a, Ref b);
Ref ll_compare_floats(Emitter *e, LLVMRealPredicate predicate, Ref a, Ref b);
Ref ll_select(Emitter *e, Ref truth, Ref then, Ref otherwise);
/* One that is overloaded on the type of its first operand, and gives that type. */
Ref ll_intrinsic(Emitter *e, const char *name, Ref *operands, uint32_t count);
/* Declares the function, if need be, with the types of these operands. */
Ref ll_call(Emitter *e, const char *name, LLVMTypeRef result, Ref *operands, uint32_t count);

Ref ll_offset(Emitter *e, Ref pointer, Ref words);
Ref ll_at(Emitter *e, Ref pointer, uint64_t words);
/* The same for a number of bytes. */
Ref ll_past(Emitter *e, Ref pointer, Ref bytes);
/* The member of a C structure at `offsetof`. */
Ref ll_member(Emitter *e, Ref pointer, size_t bytes);
/* So many times `bytes` further on, where the count is signed. The result may lie outside any object. */
Ref ll_member_at(Emitter *e, Ref pointer, Ref count, uint32_t bytes);
Ref ll_load(Emitter *e, LLVMTypeRef type, Ref pointer);
void ll_store(Emitter *e, Ref value, Ref pointer);
/* The same at any byte. */
Ref ll_load_unaligned(Emitter *e, LLVMTypeRef type, Ref pointer);
void ll_store_unaligned(Emitter *e, Ref value, Ref pointer);
void ll_zero(Emitter *e, Ref pointer, uint64_t words);
/* Stack memory of the function being built. */
Ref ll_local(Emitter *e, LLVMTypeRef type);
Ref ll_local_bytes(Emitter *e, size_t bytes);

/* Adds an internal function, and moves to its first block. `parameters` has a letter for each: `p` for a pointer,
 * `s` for a size and `w` for a word. */
Ref ll_function(Emitter *e, const char *name, LLVMTypeRef result, const char *parameters);
void ll_attribute(Emitter *e, Ref function, const char *name);
void ll_text_attribute(Emitter *e, Ref function, const char *key, const char *value);
/* A copy, which outlasts the value. */
const char *ll_name(Emitter *e, Ref value);
LLVMBasicBlockRef ll_block(Emitter *e, const char *name);
LLVMBasicBlockRef ll_here(const Emitter *e);
void ll_move_to(Emitter *e, LLVMBasicBlockRef block);
/* Moves to the front of the function's first block. `ll_move_to` comes back. */
void ll_move_to_entry(Emitter *e);
void ll_branch_rarely(Emitter *e, Ref truth, LLVMBasicBlockRef rare, LLVMBasicBlockRef usual);
/* A select of scalars that had better be a branch. */
Ref ll_select_rarely(Emitter *e, Ref truth, Ref rare, Ref usual);
Ref ll_phi(Emitter *e, Ref a, LLVMBasicBlockRef from_a, Ref b, LLVMBasicBlockRef from_b);

/* Code between these two runs if the truth holds, which it rarely does. */
typedef struct {
    LLVMBasicBlockRef before, last, after;
} Detour;

Detour ll_detour(Emitter *e, Ref truth);
void ll_rejoin(Emitter *e, Detour *detour);

/* A loop over a 64-bit index from 0 to `count` - 1, where `count` is at least 1. */
Ref ll_repeat(Emitter *e);
void ll_until(Emitter *e, Ref index, Ref count);

/* arith.c: `op_eval`, on operands that have the same number of lanes. A comparison of whole words gives a truth
 * (`i1`), and `select` may take one. */
Ref arith_emit(Emitter *e, Op op, WordType type, Ref a, Ref b, Ref c);

/* convert.c: the operations that change a value's type or width. Null for any other. */
Ref conversion_emit(Emitter *e, Op op, WordType type, Ref a, Ref b);
/* A rewrite for after common subexpressions are gone: a vector that is joined from the two halves of another is that
 * one. Streams hold words, so this is what lets wide values go to and from memory whole. */
void conversion_rejoin(Emitter *e, Ref instr);

/* fma.c */
Ref fma_emit(Emitter *e, WordType type, Ref a, Ref b, Ref c);

/* Calls `rewrite` on each instruction of the module, with the builder before it. It may `ll_replace` that one. */
void ll_rewrite_all(Emitter *e, void (*rewrite)(Emitter *e, Ref instr));
void ll_replace(Ref instr, Ref with);
/* A rewrite for after LLVM's passes, which makes each select between floats one between integers. On a target with
 * IEEE's minNum and maxNum, LLVM 19 would turn the former into those, though they treat -0 and signalling NaNs
 * differently. */
void ll_choose_bits(Emitter *e, Ref instr);

#endif
