/* The table of CPUs, and the calls into LLVM's optimiser and code generator. */
#include "backend/llvm/cpu/cpu.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <pthread.h>
#include <stdlib.h>

#define X86 "x86_64-pc-linux-gnu"

/* The IR has been optimised already, and each row shaped for the CPU. `instcombine` would undo the form of masks, and
 * like the rest of LLVM's pipeline it would cost more time than a small run takes. */
#define FIRST_PASSES "function(mem2reg,early-cse)"
#define LAST_PASSES "function(simplifycfg,loop-mssa(licm),adce)"

enum { ACCESSES_BETWEEN_FENCES = 128 };

static const struct {
    Cpu cpu;
    const char *names;
} levels[] = {
    {{NULL, CPU_AARCH64, "aarch64-unknown-linux-gnu", "generic", "+neon", "NEON", ISA_PORTABLE, 4},
     "aarch64 cortex-a53 cortex-a55 cortex-a57 cortex-a72 cortex-a73 cortex-a75 cortex-a76 cortex-a77 cortex-a78 "
     "cortex-a510 cortex-a520 cortex-a710 cortex-a720 cortex-x1 cortex-x2 cortex-x3 cortex-x4 neoverse-n1 neoverse-n2 "
     "neoverse-n3 neoverse-v1 neoverse-v2 neoverse-v3 apple-m1 apple-m2 apple-m3 apple-m4 ampere1 a64fx grace"},
    {{NULL, CPU_X86_64, X86, "x86-64", "", "SSE2", ISA_SSE2, 4},
     "x86-64 nocona core2 penryn bonnell atom k8 opteron athlon64 amdfam10 barcelona btver1"},
    {{NULL, CPU_X86_64_V2, X86, "x86-64-v2", "", "SSE4.2", ISA_SSE4, 4},
     "x86-64-v2 nehalem corei7 westmere sandybridge corei7-avx ivybridge core-avx-i silvermont slm goldmont "
     "goldmont-plus tremont btver2 bdver1 bdver2 bdver3"},
    {{NULL, CPU_X86_64_V3, X86, "x86-64-v3", "", "AVX2", ISA_AVX2, 8},
     "x86-64-v3 haswell core-avx2 broadwell skylake alderlake raptorlake meteorlake arrowlake arrowlake-s lunarlake "
     "pantherlake gracemont sierraforest grandridge clearwaterforest knl knm bdver4 znver1 znver2 znver3"},
    {{NULL, CPU_X86_64_V4, X86, "x86-64-v4", "", "AVX-512", ISA_AVX512, 16},
     "x86-64-v4 skylake-avx512 skx cascadelake cooperlake cannonlake"},
    {{NULL, CPU_X86_64_ICE_LAKE, X86, "x86-64-v4",
      "+avx512vbmi,+avx512vbmi2,+avx512vnni,+avx512bitalg,+avx512vpopcntdq", "AVX-512", ISA_AVX512, 16},
     "icelake-client icelake-server tigerlake rocketlake sapphirerapids emeraldrapids graniterapids graniterapids-d "
     "znver4 znver5"},
};

static bool find_host(Arena *arena, Cpu *cpu) {
    CpuLevel level = cpu_level();
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        if (levels[i].cpu.level == level) *cpu = levels[i].cpu;

    char *name = LLVMGetHostCPUName();
    cpu->name = arena_format(arena, "%s", name);
    LLVMDisposeMessage(name);
    return true;
}

bool cpu_named(Arena *arena, const char *name, Cpu *cpu, Diagnostics *diag) {
    if (strcmp(name, "native") == 0) return find_host(arena, cpu);

    NearName near = {.wanted = name};
    near_name_offer(&near, "native");
    near_name_offer(&near, "portable");
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        char *rest = arena_format(arena, "%s", levels[i].names);
        for (const char *known = strsep(&rest, " "); known; known = strsep(&rest, " ")) {
            near_name_offer(&near, known);
            if (strcmp(known, name) != 0) continue;
            *cpu = levels[i].cpu;
            cpu->name = known;
            return true;
        }
    }

    if (near.best) return diag_error(diag, NOWHERE, "there is no CPU named '%s'; did you mean '%s'?", name, near.best);
    return diag_error(diag, NOWHERE,
                      "there is no CPU named '%s'; try portable, x86-64, haswell, skylake-avx512, znver4 or aarch64",
                      name);
}

bool cpu_gathers_fast(const Cpu *cpu) {
    static const char *const with_avx2[] = {"skylake",   "alderlake",   "raptorlake", "meteorlake",
                                            "arrowlake", "arrowlake-s", "lunarlake",  "pantherlake"};
    for (size_t i = 0; i < COUNT_OF(with_avx2); i++)
        if (strcmp(cpu->name, with_avx2[i]) == 0) return cpu->isa >= ISA_AVX2;
    return cpu->isa == ISA_AVX512 && strncmp(cpu->name, "znver", strlen("znver")) != 0;
}

bool cpu_runs_here(const Cpu *cpu) { return cpu_level_includes(cpu_level(), cpu->level); }

static void register_targets(void) {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
}

void cpu_register_targets(void) {
    static pthread_once_t registered = PTHREAD_ONCE_INIT;
    pthread_once(&registered, register_targets);
}

static _Noreturn void llvm_failed(const char *message) {
    fprintf(stderr, "LLVM: %s\n", message);
    abort();
}

/* The machine is for the architecture's first level. Each function says for itself what more it may use. */
static LLVMTargetMachineRef new_machine(const Cpu *cpu, bool hurried) {
    cpu_register_targets();

    LLVMTargetRef target = NULL;
    char *message = NULL;
    if (LLVMGetTargetFromTriple(cpu->triple, &target, &message)) llvm_failed(message);
    return LLVMCreateTargetMachine(target, cpu->triple, cpu->level == CPU_AARCH64 ? "generic" : "x86-64", "",
                                   hurried ? LLVMCodeGenLevelNone : LLVMCodeGenLevelDefault, LLVMRelocPIC,
                                   LLVMCodeModelSmall);
}

void cpu_adopt_function(const Cpu *cpu, Emitter *e, Ref function) {
    ll_text_attribute(e, function, "target-cpu", cpu->model);
    ll_text_attribute(e, function, "target-features", cpu->features);
    ll_text_attribute(e, function, "tune-cpu", strcmp(cpu->name, "aarch64") == 0 ? "generic" : cpu->name);
    ll_text_attribute(e, function, "prefer-vector-width", "512");
    ll_text_attribute(e, function, "min-legal-vector-width", "512");
    /* Spilled vectors would otherwise cross cache lines, or not, as the stack happens to lie. */
    ll_text_attribute(e, function, "stackrealign", "");
    /* A large frame must not step over the guard page of a thread's stack. */
    ll_text_attribute(e, function, "probe-stack", "inline-asm");
}

void cpu_adopt(const Cpu *cpu, Emitter *e, Ref after) {
    LLVMTargetMachineRef machine = new_machine(cpu, false);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
    LLVMSetTarget(e->module, cpu->triple);
    LLVMSetModuleDataLayout(e->module, layout);
    LLVMDisposeTargetData(layout);
    LLVMDisposeTargetMachine(machine);

    Ref first = after ? LLVMGetNextFunction(after) : LLVMGetFirstFunction(e->module);
    for (Ref function = first; function; function = LLVMGetNextFunction(function))
        if (!LLVMIsDeclaration(function)) cpu_adopt_function(cpu, e, function);
}

bool cpu_has_adopted(Ref function) {
    return LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, "target-cpu", strlen("target-cpu"));
}

/* LLVM's scheduler compares each store with every access since the last fence, which is quadratic in a long block. A
 * single-thread fence bounds that, and takes no instruction. */
static void fence_long_block(Emitter *e, LLVMBasicBlockRef block) {
    uint32_t accesses = 0;
    for (Ref instr = LLVMGetFirstInstruction(block); instr; instr = LLVMGetNextInstruction(instr)) {
        if (!(LLVMIsALoadInst(instr) || LLVMIsAStoreInst(instr)) || ++accesses % ACCESSES_BETWEEN_FENCES) continue;
        LLVMPositionBuilderBefore(e->builder, instr);
        LLVMBuildFence(e->builder, LLVMAtomicOrderingSequentiallyConsistent, true, "");
    }
}

static void run_passes(Emitter *e, LLVMTargetMachineRef machine, const char *passes) {
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(e->module, passes, machine, options);
    if (error) llvm_failed(LLVMGetErrorMessage(error));
    LLVMDisposePassBuilderOptions(options);
}

static void set_module_flag(Emitter *e, const char *key) {
    if (!LLVMGetModuleFlag(e->module, key, strlen(key)))
        LLVMAddModuleFlag(e->module, LLVMModuleFlagBehaviorOverride, key, strlen(key),
                          LLVMValueAsMetadata(ll_word(e, 1)));
}

/* The flags give an object its note. On x86-64 they also put `endbr64` wherever an indirect branch may land, which on
 * AArch64 each function must ask for. Older CPUs take all these instructions for no-ops. A shadow stack asks only that
 * every return match a call, which holds even where enclose.c changes stacks. */
void cpu_protect_branches(const Cpu *cpu, Emitter *e) {
    if (cpu->level != CPU_AARCH64) {
        set_module_flag(e, "cf-protection-branch");
        set_module_flag(e, "cf-protection-return");
        return;
    }

    set_module_flag(e, "branch-target-enforcement");
    set_module_flag(e, "sign-return-address");
    set_module_flag(e, "guarded-control-stack");
    for (Ref function = LLVMGetFirstFunction(e->module); function; function = LLVMGetNextFunction(function)) {
        if (LLVMIsDeclaration(function)) continue;
        ll_text_attribute(e, function, "branch-target-enforcement", "");
        ll_text_attribute(e, function, "sign-return-address", "non-leaf");
    }
}

void cpu_optimize(const Cpu *cpu, Emitter *e, const char *passes) {
    char *message = NULL;
    if (LLVMVerifyModule(e->module, LLVMReturnStatusAction, &message)) llvm_failed(message);
    LLVMDisposeMessage(message);

    LLVMTargetMachineRef machine = new_machine(cpu, false);
    run_passes(e, machine, arena_format(&e->arena, "%s," FIRST_PASSES, passes));
    ll_rewrite_all(e, conversion_rejoin);
    run_passes(e, machine, LAST_PASSES);

    if (e->isa == ISA_PORTABLE) ll_rewrite_all(e, ll_choose_bits);
    for (Ref function = LLVMGetFirstFunction(e->module); function; function = LLVMGetNextFunction(function))
        for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block; block = LLVMGetNextBasicBlock(block))
            fence_long_block(e, block);

    LLVMDisposeTargetMachine(machine);
}

LLVMMemoryBufferRef cpu_object(const Cpu *cpu, Emitter *e, bool hurried) {
    LLVMTargetMachineRef machine = new_machine(cpu, hurried);
    cpu_protect_branches(cpu, e);

    LLVMMemoryBufferRef object = NULL;
    char *message = NULL;
    if (LLVMTargetMachineEmitToMemoryBuffer(machine, e->module, LLVMObjectFile, &message, &object))
        llvm_failed(message);

    LLVMDisposeTargetMachine(machine);
    return object;
}
