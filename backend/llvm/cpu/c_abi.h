/* How C passes and returns a value of one of our types: the System V ABI on x86-64, and AAPCS64. LLVM leaves structs
 * to its frontends. */
#ifndef STREAMC_BACKEND_LLVM_CPU_C_ABI_H
#define STREAMC_BACKEND_LLVM_CPU_C_ABI_H

#include "backend/llvm/cpu/cpu.h"

/* The registers that earlier parameters have taken. */
typedef struct {
    bool is_aarch64;
    uint32_t integers, floats;
} AbiRegisters;

typedef struct {
    LLVMTypeRef direct;    /* has the value's bytes at its start; null if the value is behind a pointer */
    const char *attribute; /* of the parameter or the result; or null */
} AbiPassing;

/* A null type is a pointer. */
AbiPassing abi_parameter(Emitter *e, AbiRegisters *used, const Type *type);
AbiPassing abi_result(Emitter *e, AbiRegisters *used, const Type *type);

/* `index` is LLVM's: 0 for the result, and then the parameters. */
void abi_mark(Emitter *e, Ref function, uint32_t index, AbiPassing passing, const Type *type);

#endif
