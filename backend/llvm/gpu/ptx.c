/* Runs LLVM's optimiser and NVPTX code generator, and puts the kernels' shapes in front.
 *
 * By default that target rounds each float operation by itself (`.rn`, which also keeps ptxas from fusing them),
 * divides and takes roots exactly, and keeps subnormals.
 */
#include "backend/llvm/gpu/ptx.h"

#include <inttypes.h>
#include <llvm-c/Analysis.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <pthread.h>
#include <stdlib.h>

#include "backend/llvm/gpu/thread.h"

#define TRIPLE "nvptx64-nvidia-cuda"
/* The first GPUs whose threads may wait for each other inside a branch. The driver compiles this for any later one. */
#define OLDEST_GPU "sm_70"
#define PTX_VERSION "+ptx63"
#define PASSES                                                                                                         \
    "function(sroa,scalarizer,early-cse,adce,simplifycfg,instcombine<no-verify-fixpoint>,gvn,loop-mssa(licm),adce,"    \
    "simplifycfg,"                                                                                                     \
    "instcombine<no-verify-fixpoint>),globaldce"

static void register_target(void) {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
}

static void check(bool failed, char *const *message) {
    if (failed) {
        fprintf(stderr, "LLVM: %s\n", *message);
        abort();
    }
}

static LLVMTargetMachineRef adopt_module(Emitter *e) {
    static pthread_once_t registered = PTHREAD_ONCE_INIT;
    pthread_once(&registered, register_target);

    LLVMTargetRef target = NULL;
    char *message = NULL;
    check(LLVMGetTargetFromTriple(TRIPLE, &target, &message), &message);
    LLVMTargetMachineRef machine = LLVMCreateTargetMachine(
        target, TRIPLE, OLDEST_GPU, PTX_VERSION, LLVMCodeGenLevelDefault, LLVMRelocDefault, LLVMCodeModelDefault);

    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
    LLVMSetTarget(e->module, TRIPLE);
    LLVMSetModuleDataLayout(e->module, layout);
    LLVMDisposeTargetData(layout);
    return machine;
}

/* NVPTX cannot select every operation on a vector of 8 or 16 bits. With shifts in place of the casts between words and
 * such vectors, LLVM's scalariser leaves none of them. */
static void spell_out_cast(Emitter *e, Ref instr) {
    Ref from = LLVMIsABitCastInst(instr) ? LLVMGetOperand(instr, 0) : NULL;
    if (!from || !ll_lanes(from) == !ll_lanes(instr)) return;

    uint32_t parts = ll_lanes(from) + ll_lanes(instr);
    int64_t bits = 32 / parts;
    Ref result = LLVMConstNull(ll_lanes(from) ? ll_int(e, 32) : LLVMTypeOf(instr));
    for (uint32_t k = 0; k < parts; k++) {
        if (ll_lanes(from)) {
            result = ll_binary(e, LLVMOr, result, ll_by(e, LLVMShl, ll_resize(e, ll_lane(e, from, k), 32), k * bits));
        } else {
            Ref part = ll_resize(e, ll_by(e, LLVMLShr, ll_as_int(e, from), k * bits), (uint32_t)bits);
            result = LLVMBuildInsertElement(e->builder, result, part, ll_word(e, k), "");
        }
    }

    ll_replace(instr, LLVMBuildBitCast(e->builder, result, LLVMTypeOf(instr), ""));
}

/* An instruction that LLVM does not look into. Its result depends on its operands alone. */
static Ref opaque(Emitter *e, const char *text, const char *constraints, LLVMTypeRef result, Ref *operands,
                  uint32_t count) {
    LLVMTypeRef types[MAX_OPERANDS];
    for (uint32_t i = 0; i < count; i++) types[i] = LLVMTypeOf(operands[i]);

    LLVMTypeRef type = LLVMFunctionType(result, types, count, false);
    Ref code = LLVMGetInlineAsm(type, text, strlen(text), constraints, strlen(constraints), false, false,
                                LLVMInlineAsmDialectATT, false);
    return LLVMBuildCall2(e->builder, type, code, operands, count, "");
}

static bool is_float16(Ref value) { return LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMHalfTypeKind; }

/* LLVM would do the arithmetic and the choices between two conversions in 16 bits, where nothing keeps ptxas from
 * making a minimum of a choice. */
static void hide_float16(Emitter *e, Ref instr) {
    if (LLVMIsAFPExtInst(instr) && is_float16(LLVMGetOperand(instr, 0))) {
        Ref bits = LLVMBuildBitCast(e->builder, LLVMGetOperand(instr, 0), ll_int(e, 16), "");
        ll_replace(instr, opaque(e, "cvt.f32.f16 $0, $1;", "=f,h", ll_float(e), REFS(bits)));
    } else if (LLVMIsAFPTruncInst(instr) && is_float16(instr)) {
        Ref bits = opaque(e, "cvt.rn.f16.f32 $0, $1;", "=h,f", ll_int(e, 16), REFS(LLVMGetOperand(instr, 0)));
        ll_replace(instr, LLVMBuildBitCast(e->builder, bits, LLVMTypeOf(instr), ""));
    }
}

static bool is_cast_to_float(Ref value) { return LLVMIsABitCastInst(value) && ll_is_float(value); }

/* A register has no type to ptxas, so an integer counts as a float if anything treats its bits as one. */
static bool may_hold_float(Ref value) {
    if (LLVMIsConstant(value)) return false;
    if (ll_is_float(value) || (LLVMIsABitCastInst(value) && ll_is_float(LLVMGetOperand(value, 0)))) return true;

    for (LLVMUseRef use = LLVMGetFirstUse(value); use; use = LLVMGetNextUse(use))
        if (is_cast_to_float(LLVMGetUser(use))) return true;
    return false;
}

static Ref choose_bits(Emitter *e, Ref mask, Ref then, Ref otherwise) {
    if (ll_bits(then) == 32)
        return opaque(e, "lop3.b32 $0, $1, $2, $3, 0xCA;", "=r,r,r,r", ll_int(e, 32), REFS(mask, then, otherwise));

    Ref halves[2];
    for (uint32_t k = 0; k < 2; k++) {
        Op half = k ? OP_HIGH : OP_LOW;
        halves[k] = choose_bits(e, mask, conversion_emit(e, half, WORD_INT, then, NULL),
                                conversion_emit(e, half, WORD_INT, otherwise, NULL));
    }
    return opaque(e, "mov.b64 $0, {$1, $2};", "=l,r,r", ll_int(e, 64), halves, 2);
}

/* ptxas turns a comparison and a choice of floats into a minimum, a maximum or a saturating addition, which treat NaN
 * and -0 in their own ways. It leaves alone a choice that is made bit by bit under a mask. The instruction is given as
 * assembly text, since LLVM would fold plain logic back into a `selp`. */
static void choose_under_mask(Emitter *e, Ref instr) {
    if (!LLVMIsASelectInst(instr)) return;
    if (!ll_is_float(instr) && LLVMTypeOf(instr) != ll_int(e, 32) && LLVMTypeOf(instr) != ll_int(e, 64)) return;

    Ref then = LLVMGetOperand(instr, 1);
    Ref otherwise = LLVMGetOperand(instr, 2);
    if (!may_hold_float(then) && !may_hold_float(otherwise)) return;

    Ref mask = LLVMBuildSExt(e->builder, LLVMGetOperand(instr, 0), ll_int(e, 32), "");
    Ref chosen = choose_bits(e, mask, ll_as_int(e, then), ll_as_int(e, otherwise));
    ll_replace(instr, LLVMBuildBitCast(e->builder, chosen, LLVMTypeOf(instr), ""));
}

static void optimize(Emitter *e, LLVMTargetMachineRef machine) {
    char *message = NULL;
    check(LLVMVerifyModule(e->module, LLVMReturnStatusAction, &message), &message);
    LLVMDisposeMessage(message);

    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(e->module, PASSES, machine, options);
    message = error ? LLVMGetErrorMessage(error) : NULL;
    check(error, &message);
    LLVMDisposePassBuilderOptions(options);
}

static void print_shape(const GpuPlan *plan, FILE *out) {
    fprintf(out, "// shape of %s:", plan->symbol);
#define X(field) fprintf(out, " " #field " %" PRIu64, plan->shape.field);
    GPU_SHAPE_FIELDS(X)
#undef X
    fputc('\n', out);
}

/* Gives the arithmetic on floats the modifier `.ftz`. PTX has none for doubles, whose subnormals cost it nothing. */
static void flush_subnormals(Emitter *e) {
    for (Ref function = LLVMGetFirstFunction(e->module); function; function = LLVMGetNextFunction(function))
        if (!LLVMIsDeclaration(function))
            ll_text_attribute(e, function, "denormal-fp-math-f32", "preserve-sign,preserve-sign");
}

static const char *emit(Arena *arena, const GpuPlan *const *plans, uint32_t count, bool joins, PtxOptions options) {
    Emitter e;
    emitter_start(&e, "streamc", ISA_PORTABLE, 0, options.fast_math);
    LLVMTargetMachineRef machine = adopt_module(&e);
    for (uint32_t i = 0; i < count; i++) {
        if (joins)
            joined_emit(&e, plans[i]);
        else
            steps_emit(&e, plans[i], NULL);
    }

    ll_rewrite_all(&e, spell_out_cast);
    ll_rewrite_all(&e, hide_float16);
    optimize(&e, machine);
    ll_rewrite_all(&e, choose_under_mask);
    if (options.flush_subnormals) flush_subnormals(&e);

    LLVMMemoryBufferRef code = NULL;
    char *message = NULL;
    check(LLVMTargetMachineEmitToMemoryBuffer(machine, e.module, LLVMAssemblyFile, &message, &code), &message);

    TextWriter writer;
    FILE *out = text_writer_open(&writer);
    for (uint32_t i = 0; i < count && !joins; i++) print_shape(plans[i], out);
    fwrite(LLVMGetBufferStart(code), 1, LLVMGetBufferSize(code), out);
    const char *ptx = text_writer_close(&writer, arena);

    LLVMDisposeMemoryBuffer(code);
    LLVMDisposeTargetMachine(machine);
    emitter_free(&e);
    return ptx;
}

const char *ptx_emit(Arena *arena, const GpuPlan *const *plans, uint32_t count, PtxOptions options) {
    return emit(arena, plans, count, false, options);
}

const GpuKernel *ptx_compile(Arena *arena, const GpuPlan *plan, const KernelSummary *summary, uint32_t number,
                             PtxOptions options) {
    bool joins = plan->form != GPU_IN_PARTS;
    TextList entries = {0};
    if (joins) LIST_PUSH(arena, entries, arena_format(arena, "%s_joined", plan->symbol));
    for (uint32_t i = 0; i < plan_launches(plan) && !joins; i++)
        LIST_PUSH(arena, entries, arena_format(arena, "%s_%s%u", plan->symbol, i % 2 ? "grid" : "step", i / 2));

    GpuKernel kernel = {.code = {number, emit(arena, &plan, 1, joins, options), entries.count, entries.items},
                        .form = plan->form,
                        .shape = joins ? plan->joined_shape : plan->shape,
                        .streams = gpu_describe_streams(arena, summary)};
    return ARENA_COPY(arena, GpuKernel, &kernel, 1);
}
