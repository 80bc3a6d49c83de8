/* Links the runtime's bitcode into the module of an object.
 *
 * The runtime is code for any CPU of the architecture, so the code for several CPUs shares one copy. The exception is
 * one loop that gains from wide vectors, which is built for each of them.
 */
#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>
#include <stdlib.h>

#include "backend/llvm/cpu/object.h"

/* It is in runtime/host/records.c, and runs only after the check of the CPU. */
#define VECTOR_ROUTINE "pack_pieces"

/* From glibc 2.38 on, headers send `strtol` and its kin to new symbols that start so, which also read "0b101". */
#define C23_PREFIX "__isoc23_"

/* A function's body is read only if the link takes that function. */
static LLVMModuleRef open_runtime(Emitter *e, const unsigned char *bytes, size_t size) {
    static const char *const keys[] = {"target-cpu", "target-features", "tune-cpu", "min-legal-vector-width"};
    LLVMMemoryBufferRef bitcode = LLVMCreateMemoryBufferWithMemoryRange((const char *)bytes, size, "runtime", false);
    LLVMModuleRef runtime = NULL;
    if (LLVMGetBitcodeModuleInContext2(e->context, bitcode, &runtime)) abort();

    LLVMSetTarget(runtime, LLVMGetTarget(e->module));
    LLVMSetDataLayout(runtime, LLVMGetDataLayoutStr(e->module));

    for (Ref function = LLVMGetFirstFunction(runtime); function; function = LLVMGetNextFunction(function)) {
        for (size_t k = 0; k < COUNT_OF(keys); k++)
            LLVMRemoveStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, keys[k], strlen(keys[k]));

        const char *name = ll_name(e, function);
        size_t prefix = strlen(C23_PREFIX);
        if (strncmp(name, C23_PREFIX, prefix) == 0) LLVMSetValueName2(function, name + prefix, strlen(name) - prefix);
    }
    return runtime;
}

/* LLVM's C interface cannot clone a function, so the runtime is linked again with only this one visible. */
static Ref copy_vector_routine(Emitter *e, const Cpu *cpu) {
    LLVMModuleRef runtime = open_runtime(e, runtime_bitcode, runtime_bitcode_size);
    Ref routine = LLVMGetNamedFunction(runtime, VECTOR_ROUTINE);
    for (Ref function = LLVMGetFirstFunction(runtime); function; function = LLVMGetNextFunction(function))
        if (!LLVMIsDeclaration(function))
            LLVMSetLinkage(function, function == routine ? LLVMExternalLinkage : LLVMInternalLinkage);

    dispatch_name_variant(e, routine, VECTOR_ROUTINE, cpu);
    const char *name = ll_name(e, routine);
    if (LLVMLinkModules2(e->module, runtime)) abort();

    Ref copy = LLVMGetNamedFunction(e->module, name);
    cpu_adopt_function(cpu, e, copy);
    return copy;
}

void runtime_link_more(Emitter *e, const unsigned char *bitcode, size_t size) {
    if (LLVMLinkModules2(e->module, open_runtime(e, bitcode, size))) abort();
}

void runtime_link(Emitter *e, CpuList cpus) {
    runtime_link_more(e, runtime_bitcode, runtime_bitcode_size);
    Ref routine = LLVMGetNamedFunction(e->module, VECTOR_ROUTINE);
    if (cpus.count == 1) {
        cpu_adopt_function(&cpus.items[0], e, routine);
        return;
    }

    Ref *copies = ARENA_ARRAY(&e->arena, Ref, cpus.count);
    for (uint32_t i = 0; i < cpus.count; i++) copies[i] = copy_vector_routine(e, &cpus.items[i]);
    Ref dispatcher = dispatch_emit(e, cpus, copies, VECTOR_ROUTINE);

    LLVMReplaceAllUsesWith(routine, dispatcher);
    LLVMDeleteFunction(routine);
    LLVMSetValueName2(dispatcher, VECTOR_ROUTINE, strlen(VECTOR_ROUTINE));
}
