/* An entry's code, loaded in this process. jit.c makes it; jit_call.c and jit_push.c run it. */
#ifndef STREAMC_BACKEND_LLVM_CPU_JIT_H
#define STREAMC_BACKEND_LLVM_CPU_JIT_H

#include <llvm-c/LLJIT.h>

#include "backend/llvm/cpu/blocks.h"

/* This structure is allocated in the arena that it holds. */
struct NativeCode {
    Arena arena;
    const Module *module;
    const Function *entry;
    NativeOptions options;
    const Function *sites; /* whose values `NativeRun.site` names; null for a kernel's call, and for restored code */

    /* What is saved. */
    const char *object;
    size_t object_bytes;
    const StreamUse *uses; /* by stream */
    size_t stack_bytes;

    /* What loading the object gives. */
    LLVMOrcLLJITRef jit;
    NativeEntryCode *code;
    const HostBlockEntry *blocks; /* null, unless the code is a push */
};

/* Gives false. */
bool jit_describe_failure(const NativeRun *run, RunStatus status, NativeFailure *failure);

#endif
