/* The emulator on PTX that is wrong on purpose, and the host's side while each call of the driver fails in turn. */
#include <dlfcn.h>
#include <libgen.h>
#include <setjmp.h>
#include <stdlib.h>

#include "backend/llvm/gpu/ptx.h"
#include "frontend/frontend.h"
#include "runtime/gpu/cuda_device.h"
#include "runtime/gpu/gpu.h"
#include "runtime/interp/interp.h"

/* It needs the standard headers first. */
#include <cmocka.h>

enum { WORDS = 64 };

/* Runs `body` in two blocks of WORDS threads. %a is the address of the thread's own word. Gives the error, or "". */
static const char *emulate(Arena *arena, const char *body, Word words[WORDS]) {
    const char *ptx = arena_format(arena,
                                   ".version 6.3 .target sm_70 .address_size 64 .visible .entry k(.param .u64 p) {\n"
                                   "ld.param.u64 %%a, [p]; mov.u32 %%t, %%tid.x; mad.wide.u32 %%a, %%t, 4, %%a;\n"
                                   "mov.u32 %%b, %%ctaid.x; mad.wide.u32 %%a, %%b, %zu, %%a; %s }",
                                   WORDS * sizeof(Word), body);
    GpuDevice *device = gpu_open_emulator();
    GpuModule *module = NULL;
    const GpuEntry *entry = NULL;
    GpuAddress address = 0;
    assert_true(device->allocate(device, 2 * WORDS * sizeof(Word), &address));
    bool ok = device->load(device, ptx, &module) && device->find(device, module, "k", &entry) &&
              device->launch(device, (GpuLaunch){entry, 2, WORDS, &address, 1}) &&
              device->download(device, words, address, WORDS * sizeof(Word));
    const char *error = arena_format(arena, "%s", ok ? "" : device->error);
    if (module) device->unload(device, module);
    device->release(device, address);
    device->close(device);
    return error;
}

static void shuffles_and_votes_keep_to_their_masks(void **state) {
    (void)state;
    Arena arena = {0};
    Word words[WORDS];
    const char *body = "and.b32 %s, %t, 24; shl.b32 %m, 255, %s; shfl.sync.idx.b32 %r, %t, 11, 6175, %m;"
                       "setp.eq.u32 %p, %r, %t; vote.sync.ballot.b32 %v, %p, %m; add.u32 %r, %r, %v;"
                       "st.global.u32 [%a], %r;";
    assert_string_equal(emulate(&arena, body, words), "");
    for (Word t = 0; t < WORDS; t++) assert_int_equal(words[t], t / 8 * 8 + 3 + (1U << (t % 32 / 8 * 8 + 3)));
    arena_free(&arena);
}

static void carries_and_borrows_pass_from_one_instruction_to_the_next(void **state) {
    (void)state;
    static const struct {
        const char *code;
        Word result;
    } cases[] = {
        {"add.cc.u32 %x, -1, 1; addc.u32 %r, 5, 0;", 6},
        {"add.cc.s32 %x, 0x7fffffff, 1; addc.s32 %r, 5, 0;", 5},
        {"add.cc.u64 %x, 0xffffffff, 1; addc.u32 %r, 5, 0;", 5},
        {"add.cc.s64 %x, -1, 1; addc.cc.s64 %x, 0, -1; addc.u32 %r, 5, 0;", 6},
        {"add.cc.u32 %x, -1, 1; addc.u32 %x, 0, 0; add.u32 %x, 0, 0; addc.u32 %r, %x, 5;", 6},
        {"add.cc.u32 %x, -1, 1; add.cc.u32 %r, 2, 3;", 5},
        {"sub.cc.s32 %x, 1, -1; subc.s32 %r, 5, 0;", 4},
        {"sub.cc.s64 %x, -1, 1; subc.s32 %r, 5, 0;", 5},
        {"sub.cc.u64 %x, 0, 1; subc.cc.u64 %x, -1, -1; subc.u32 %r, 5, 0;", 4},
        {"mad.lo.cc.u32 %x, 0x10000, 0x10000, 1; addc.u32 %r, %x, 5;", 6},
        {"mad.lo.cc.u32 %x, -1, -1, -1; madc.hi.u32 %r, -1, -1, 0;", 0xffffffff},
        {"mad.hi.cc.s64 %x, -1, 1, 1; madc.lo.cc.s64 %x, 2, 3, -7; madc.lo.u32 %r, 2, 3, 0;", 7},
    };

    Arena arena = {0};
    Word words[WORDS];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *body = arena_format(&arena, "%s st.global.u32 [%%a], %%r;", cases[i].code);
        assert_string_equal(emulate(&arena, body, words), "");
        if (words[0] != cases[i].result) fail_msg("`%s` gave %u", cases[i].code, words[0]);
    }

    /* Each thread has a flag of its own, which outlasts the turns of the others. */
    const char *body = "sub.cc.u32 %x, %t, 9; bar.sync 0; subc.u32 %r, 1, 0; st.global.u32 [%a], %r;";
    assert_string_equal(emulate(&arena, body, words), "");
    for (Word t = 0; t < WORDS; t++) assert_int_equal(words[t], t >= 9);
    arena_free(&arena);
}

static void the_emulator_stops_at_what_a_gpu_leaves_undefined(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"st.global.u32 [%a+512], 0;", "outside its memory"},
        {"ld.global.nc.u32 %x, [%a]; st.global.u32 [%a], 0;", "`ld.nc` reads changes"},
        {"ld.param.u64 %a, [p]; atom.global.add.u32 %x, [%a], 1; ld.global.u32 %x, [%a];", "race between blocks"},
        {"st.shared.u32 [%a], 0;", "outside its memory"},
        {"ld.global.v2.u32 {%x, %y}, [%a];", "misaligned"},
        {"vote.sync.ballot.b32 %v, 1, 1;", "not in its own mask"},
        {"and.b32 %s, %t, 31; shl.b32 %m, 1, %s; shfl.sync.idx.b32 %r, %t, 0, 31, %m;", "outside its mask"},
        {"setp.eq.u32 %p, %t, 5; @%p ret; vote.sync.ballot.b32 %v, %p, -1;", "deadlock"},
        {"setp.eq.u32 %p, %t, 5; @%p bar.sync 0; @!%p bar.sync 0;", "different barriers"},
        {"barrier.sync 1, 48;", "no such barrier"},
        {"add.f32 %x, %t, %t;", "does not know 'add.f32'"},
        {"mul.rn.ftz.f32 %x, %t, %t;", "does not know 'mul.rn.ftz.f32'"},
        {"div.approx.f32 %x, %t, %t;", "does not know 'div.approx.f32'"},
        {"addc.u16 %x, %t, %t;", "does not know 'addc.u16'"},
        {"mul.lo.cc.u32 %x, %t, %t;", "does not know 'mul.lo.cc.u32'"},
        {"bra NOWHERE;", "does not know 'NOWHERE'"},
        {"add.u32 %x, %t;", "operands"},
    };
    Arena arena = {0};
    Word words[WORDS];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *error = emulate(&arena, cases[i][0], words);
        if (!strstr(error, cases[i][1])) fail_msg("`%s` gave \"%s\"", cases[i][0], error);
    }
    arena_free(&arena);
}

static const char PROGRAM[] =
    "kernel odd(istream<int> x, ostream<int> y) { loop (x) { int v; x >> v; y(v & 1) << v; } }\n"
    "program all(istream<int> x, ostream<int> z) {\n"
    "    stream<int> a;\n"
    "    odd(x, a);\n"
    "    z = gather(x, a);\n"
    "    z << a;\n"
    "    scatter(z, a, a);\n"
    "    z[0] = a[1];\n"
    "}\n";

static const Word INPUT[] = {1, 3, 2, 5, 5, 7, 0, 9, 1, 4, 3};

typedef struct {
    Arena arena;
    const Module *module;
    const GpuKernel *kernels[2];
    Binding wanted[2];
} Trial;

/* Either the bits are right, or there is a reason and no output. The stand-in ends the process if anything is left. */
static bool try_on_driver(Trial *trial) {
    char reason[GPU_TEXT_SIZE];
    GpuDevice *device = gpu_open_cuda(reason);
    if (!device) {
        assert_non_null(strstr(reason, "CUDA error"));
        return false;
    }
    GpuLoadedPlace loaded[2] = {0};
    Binding bindings[2] = {trial->wanted[0]};
    Diagnostics diag = {0};
    GpuOutcome outcome =
        gpu_run(&(GpuRun){device, trial->module, trial->kernels, .loaded = loaded}, 1, bindings, &diag);
    assert_int_equal(diag.messages.count, 0);
    if (outcome == GPU_DONE) {
        assert_int_equal(binding_word_count(bindings[1]), binding_word_count(trial->wanted[1]));
        assert_memory_equal(binding_words(bindings[1]), binding_words(trial->wanted[1]), bindings[1].bytes);
    } else {
        assert_int_equal(outcome, GPU_GAVE_UP);
        assert_non_null(strstr(device->error, "CUDA error"));
        assert_null(binding_words(bindings[1]));
    }
    free(bindings[1].data);
    for (size_t i = 0; i < COUNT_OF(loaded); i++) gpu_unload(device, loaded[i]);
    device->close(device);
    return outcome == GPU_DONE;
}

/* Once it is loaded, it is what its name means. */
static void *load_stand_in(const char *folder) {
    Arena arena = {0};
    void *stand_in = dlopen(arena_format(&arena, "%s/../gpu/libcuda.so.1", folder), RTLD_NOW);
    arena_free(&arena);
    assert_non_null(stand_in);
    return stand_in;
}

static void a_device_is_that_of_the_threads_context_which_stays_current(void **state) {
    load_stand_in(*state);
    CudaDevice caller;
    CudaDriver driver;
    CUdevice second = 0;
    CUcontext own = NULL, current = NULL;
    cuda_start(&caller, NULL);
    assert_true(cuda_load_driver(&caller, &driver));
    assert_false(driver.get_device(&second, 1) || driver.retain_context(&own, second));

    for (int has_context = 0; has_context < 2; has_context++) {
        if (has_context) assert_false(driver.push_context(own));
        char reason[GPU_TEXT_SIZE];
        GpuDevice *device = gpu_open_cuda(reason);
        assert_string_equal(device->name, has_context ? "Stand-in 1" : "Stand-in 0");

        device->close(device);
        assert_false(driver.current_context(&current));
        assert_ptr_equal(current, has_context ? own : NULL);
    }
    assert_false(driver.pop_context(&current) || driver.release_context(second));
}

static void any_call_of_the_driver_may_fail(void **state) {
    Trial trial = {.wanted = {binding_of_words((Word *)INPUT, COUNT_OF(INPUT))}};
    Arena *arena = &trial.arena;
    Diagnostics diag = {0};
    void *stand_in = load_stand_in(*state);
    long (*calls_made)(void) = (long (*)(void))dlsym(stand_in, "stand_in_calls");
    const Source source = {"all.kc", PROGRAM, .size = sizeof PROGRAM - 1};
    trial.module = frontend_lower(arena, frontend_check(arena, &source, (FrontendOptions){.lanes = 8}, &diag), "all",
                                  false, &diag);
    const KernelSummary *summary = passes_summarize(arena, trial.module->functions.items[0]);
    trial.kernels[0] = ptx_compile(arena, gpu_plan(arena, summary), summary, GPU_FIRST_KERNEL_CODE, (PtxOptions){0});
    assert_true(interp_run(trial.module, trial.module->functions.items[1], trial.wanted, NULL, &diag));

    setenv("STAND_IN_TIDY", "1", true);
    assert_true(try_on_driver(&trial));
    long calls = calls_made();
    long failures = 0;
    for (long call = 1; call <= calls; call++) {
        setenv("STAND_IN_FAIL", arena_format(arena, "%ld", call), true);
        for (int sticky = 0; sticky < 2; sticky++) {
            setenv("STAND_IN_STICKY", sticky ? "1" : "0", true);
            failures += !try_on_driver(&trial);
        }
    }
    assert_in_range(failures, calls, 2 * calls - 1); /* a failure while tidying up spoils no result */
    free(trial.wanted[1].data);
    diag_free(&diag);
    arena_free(arena);
}

int main(int argc, char **argv) {
    (void)argc;
    char *folder = dirname(argv[0]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shuffles_and_votes_keep_to_their_masks),
        cmocka_unit_test(carries_and_borrows_pass_from_one_instruction_to_the_next),
        cmocka_unit_test(the_emulator_stops_at_what_a_gpu_leaves_undefined),
        cmocka_unit_test_prestate(a_device_is_that_of_the_threads_context_which_stays_current, folder),
        cmocka_unit_test_prestate(any_call_of_the_driver_may_fail, folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
