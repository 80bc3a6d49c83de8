/* Native code against the interpreter: every operation on every level of CPU, and every shape of loop through the C
 * interface, on buffers that end at a guard page. */
#include <dlfcn.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "backend/llvm/cpu/cpu.h"
#include "backend/llvm/llvm.h"
#include "frontend/frontend.h"
#include "ir/build.h"
#include "runtime/interp/interp.h"
#include "tests/unit/random_kernel.h"

#define SHAPES "tests/native/shapes.kc"

enum { LONGEST_SHORT = 200, MEDIUM = 20011, LONG = 700001, GUARDED_BYTES = 64 << 20 };
enum { RANDOM_SEEDS = 30, RANDOM_TRIALS = 4, RANDOM_WORDS = 700 };

static bool runs_here(const char *name) {
    Arena arena = {0};
    Cpu cpu;
    bool runs = cpu_find(&arena, name, &cpu, NULL) && cpu_runs_here(&cpu);
    arena_free(&arena);
    return runs;
}

static const Word EDGES[] = {0,          1,          2,          7,          31,         33,         0x7f,
                             0x80,       0x8000,     0x7fff7fff, 0x80008000, 0x80ff017f, 0x7fffffff, 0x80000000,
                             0xffffffff, 0xfffffffd, 0x3f000000, 0xbf000000, 0x3fc00000, 0xc0200000, 0x3effffff,
                             0x4b000001, 0xcaffffff, 0x4f000000, 0xcf000000, 0x4f800000, 0x7f800000, 0xff800000,
                             0x7fc00001, 0x12345678, 0x00009a53};

typedef struct {
    Op op;
    WordType type;
} Variant;

typedef LIST(Variant) Variants;

/* Reads one row of three operands, over and over, and writes every variant's row. */
static Function *every_operation(Arena *arena, uint32_t lanes, uint32_t rows, Variants *variants) {
    Signature signature = {.name = "every"};
    signature_add(arena, &signature, "x", PARAM_INPUT, type_array(arena, type_word(WORD_INT), MAX_OPERANDS));
    signature_add(arena, &signature, "y", PARAM_OUTPUT, type_word(WORD_INT));
    Builder b;
    build_start(&b, arena, &signature, false, lanes);
    Value all = build_const(&b, 1);
    build_loop(&b, build_const(&b, rows), ROLE_SETUP, 0);
    Value take = build_instr(&b, (Instr){.kind = INSTR_TAKE, OPERANDS(all)});
    Value x[] = {build_field(&b, take, 0), build_field(&b, take, 1), build_field(&b, take, 2)};
    for (Op op = 0; op < (Op)OP_COUNT; op++) {
        for (WordType type = 0; type < (WordType)WORD_TYPE_COUNT; type++) {
            if (!op_takes(op, type) || op_is_wide(op, type) || type == WORD_FLOAT16 ||
                op_canonical_type(op, type) != type)
                continue;
            uint32_t n = op_operand_count(op);
            Value result = build_arith(&b, op, type, x[0], n > 1 ? x[1] : NO_VALUE, n > 2 ? x[2] : NO_VALUE);
            build_instr(&b, (Instr){.kind = INSTR_PUT, .index = 1, OPERANDS(all, result)});
            LIST_PUSH(arena, *variants, (Variant){op, type});
        }
    }
    build_end(&b);
    return b.function;
}

static void check_operations(const char *cpu, uint32_t lanes) {
    if (!runs_here(cpu)) return;
    Arena arena = {0};
    Diagnostics diag = {0};
    size_t edges = COUNT_OF(EDGES);
    uint32_t rows = (uint32_t)(edges * edges / lanes + 1);
    size_t records = (size_t)rows * lanes;
    Word *x = ARENA_ARRAY(&arena, Word, records * MAX_OPERANDS);
    for (size_t i = 0; i < records; i++) {
        x[3 * i] = EDGES[i % edges];
        x[3 * i + 1] = EDGES[i / edges % edges];
        x[3 * i + 2] = (Word)i * 0x9e3779b1;
    }
    Variants variants = {0};
    Module module = {.lanes = lanes};
    LIST_PUSH(&arena, module.functions, every_operation(&arena, lanes, rows, &variants));
    NativeCode *code = native_compile(&module, module.functions.items[0], (NativeOptions){.cpu = cpu}, &diag);
    Binding bindings[] = {binding_of_words(x, records * MAX_OPERANDS), {0}};
    assert_true(code && native_run(code, bindings, NULL, &diag));
    assert_int_equal(binding_word_count(bindings[1]), records * variants.count);
    for (size_t i = 0; i < binding_word_count(bindings[1]); i++) {
        Variant v = variants.items[i / lanes % variants.count];
        const Word *in = &x[3 * (i / lanes / variants.count * lanes + i % lanes)];
        Word wanted = op_eval(v.op, v.type, in[0], in[1], in[2]);
        Word got = binding_words(bindings[1])[i];
        bool moves = v.op == OP_NEG || v.op == OP_ABS || v.op == OP_MIN || v.op == OP_MAX;
        if (v.type == WORD_FLOAT && !moves && isnan(word_to_float(wanted)) && isnan(word_to_float(got))) continue;
        if (got != wanted)
            fail_msg("%s: %s.%s of %#x, %#x, %#x is %#x, not %#x", cpu, op_name(v.op), word_type_name(v.type), in[0],
                     in[1], in[2], got, wanted);
    }
    free(bindings[1].data);
    native_free(code);
    arena_free(&arena);
}

static void operations_give_the_same_bits(void **state) {
    (void)state;
    check_operations("native", 16);
    check_operations("native", 1);
    check_operations("skylake-avx512", 2);
    check_operations("haswell", 8);
    check_operations("x86-64-v2", 4);
    check_operations("x86-64", 4);
}

static const Module *load_shapes(Arena *arena, uint32_t lanes) {
    Diagnostics diag = {0};
    const Checked *checked = frontend_load(arena, SHAPES, (FrontendOptions){.lanes = lanes}, &diag);
    const Module *module = checked ? frontend_lower(arena, checked, NULL, false, &diag) : NULL;
    diag_print(&diag, stderr);
    diag_free(&diag);
    assert_non_null(module);
    return module;
}

typedef int Shape(const Word *x, size_t x_len, Word *y, size_t y_cap, size_t *y_len, int32_t *total);
typedef int BareShape(const Word *x, size_t x_len, Word *y, size_t y_cap, size_t *y_len);

typedef struct {
    const Module *module;
    const Function *function;
    void (*entry)(void);
    Word *input_end, *output_end; /* of memory before a guard page */
} Trial;

typedef struct {
    Word *words;
    size_t records;
    int32_t total;
} Outcome;

static uint32_t words_of(const Trial *trial, uint32_t stream) { return trial->function->streams.items[stream].words; }

static bool has_result(const Trial *trial) { return trial->function->signature.result_count; }

static int call(const Trial *trial, const Word *x, size_t records, size_t capacity, Outcome *outcome) {
    if (has_result(trial))
        return ((Shape *)trial->entry)(x, records, outcome->words, capacity, &outcome->records, &outcome->total);
    outcome->total = 0;
    return ((BareShape *)trial->entry)(x, records, outcome->words, capacity, &outcome->records);
}

static Word *make_input(const Trial *trial, size_t records) {
    size_t count = records * words_of(trial, 0);
    Word *x = trial->input_end - count;
    for (size_t i = 0; i < count; i++) x[i] = (Word)(i + records) * 0x9e3779b1 >> 24;
    return x;
}

static Outcome interpret(const Trial *trial, Word *x, size_t records) {
    Diagnostics diag = {0};
    Binding bindings[] = {binding_of_words(x, records * words_of(trial, 0)), {0}, {0}};
    assert_true(interp_run(trial->module, trial->function, bindings, NULL, &diag));
    Outcome outcome = {binding_words(bindings[1]), binding_word_count(bindings[1]) / words_of(trial, 1),
                       has_result(trial) ? (int32_t)*binding_words(bindings[2]) : 0};
    free(bindings[2].data);
    return outcome;
}

static void expect(const Trial *trial, const Word *x, size_t records, size_t capacity, Outcome wanted) {
    Word *y = trial->output_end - capacity * words_of(trial, 1);
    size_t bytes = MIN(capacity, wanted.records) * words_of(trial, 1) * sizeof *y;
    memset(y, 0xee, bytes);
    Outcome got = {y, SIZE_MAX, -1};
    int status = call(trial, x, records, capacity, &got);
    bool right = status == (capacity < wanted.records ? RUN_FULL : RUN_OK) && got.records == wanted.records &&
                 got.total == wanted.total && (!bytes || memcmp(y, wanted.words, bytes) == 0);
    if (!right)
        fail_msg("%s on %zu records with room for %zu: status %d, %zu records for %zu, result %d for %d",
                 trial->function->signature.name, records, capacity, status, got.records, wanted.records, got.total,
                 wanted.total);
}

/* The output starts `shift` words after the input, in the same memory. */
static void expect_overlapping(const Trial *trial, const Word *x, size_t records, ptrdiff_t shift, Outcome wanted) {
    size_t input_words = records * words_of(trial, 0);
    size_t output_words = wanted.records * words_of(trial, 1);
    Word *copy = trial->output_end - MAX(input_words, output_words) - MAX(shift, 0);
    memcpy(copy, x, input_words * sizeof *x);

    Outcome got = {copy + shift, SIZE_MAX, -1};
    int status = call(trial, copy, records, wanted.records, &got);
    if (status != RUN_OK || got.records != wanted.records || got.total != wanted.total ||
        (output_words && memcmp(got.words, wanted.words, output_words * sizeof *x) != 0))
        fail_msg("%s on %zu records, writing %td words after its input", trial->function->signature.name, records,
                 shift);
}

static void try_length(const Trial *trial, size_t records) {
    Word *x = make_input(trial, records);
    Outcome wanted = interpret(trial, x, records);
    expect(trial, x, records, wanted.records, wanted);
    expect(trial, x, records, wanted.records + records % 67, wanted);
    expect(trial, x, records, wanted.records / 2, wanted);
    expect_overlapping(trial, x, records, 0, wanted);
    expect_overlapping(trial, x, records, (ptrdiff_t)(records % 41) - 20, wanted);
    free(wanted.words);
}

/* The interpreter would take too long here, so one thread is the reference for three. */
static void try_threads(const Trial *trial) {
    size_t records = LONG / words_of(trial, 0);
    Word *x = make_input(trial, records);
    size_t capacity = 4 * records;
    Outcome wanted = {malloc(capacity * words_of(trial, 1) * sizeof(Word)), 0, 0};
    setenv("STREAMC_THREADS", "1", 1);
    assert_int_equal(call(trial, x, records, capacity, &wanted), RUN_OK);
    setenv("STREAMC_THREADS", "3", 1);
    expect(trial, x, records, capacity, wanted);
    expect(trial, x, records, wanted.records / 2, wanted);
    expect_overlapping(trial, x, records, 0, wanted);
    setenv("STREAMC_THREADS", "1", 1);
    free(wanted.words);
}

static Word *end_before_guard(void) {
    size_t page = (size_t)getpagesize();
    char *memory = mmap(NULL, GUARDED_BYTES + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(memory != MAP_FAILED && mprotect(memory + GUARDED_BYTES, page, PROT_NONE) == 0);
    return (Word *)(memory + GUARDED_BYTES);
}

static void *build_library(const Module *module, const char *cpu) {
    Diagnostics diag = {0};
    char path[] = P_tmpdir "/native-test-XXXXXX";
    FILE *file = fdopen(mkstemp(path), "wb");
    assert_non_null(file);
    bool built = native_emit(module, NULL, NATIVE_SHARED, (NativeOptions){.cpu = cpu}, file, &diag);
    fclose(file);
    void *library = built ? dlopen(path, RTLD_NOW) : NULL;
    unlink(path);
    diag_print(&diag, stderr);
    diag_free(&diag);
    assert_non_null(library);
    return library;
}

static void check_shapes(const char *cpu, uint32_t lanes, bool threads) {
    if (!runs_here(cpu)) skip();
    Arena arena = {0};
    Trial trial = {
        .module = load_shapes(&arena, lanes), .input_end = end_before_guard(), .output_end = end_before_guard()};
    void *library = build_library(trial.module, cpu);
    setenv("STREAMC_THREADS", "1", 1);
    for (uint32_t i = 0; i < trial.module->functions.count; i++) {
        trial.function = trial.module->functions.items[i];
        if (trial.function->signature.params.count != 2U + has_result(&trial)) continue;
        void *symbol = dlsym(library, trial.function->signature.name);
        memcpy((void *)&trial.entry, (const void *)&symbol, sizeof symbol);
        for (size_t records = 0; records <= LONGEST_SHORT; records++) try_length(&trial, records);
        try_length(&trial, MEDIUM);
        if (threads) try_threads(&trial);
    }
    dlclose(library);
    munmap((char *)trial.input_end - GUARDED_BYTES, GUARDED_BYTES);
    munmap((char *)trial.output_end - GUARDED_BYTES, GUARDED_BYTES);
    arena_free(&arena);
}

static void shapes_on_this_cpu(void **state) {
    (void)state;
    check_shapes("native", 8, true);
}

static void shapes_with_rows_longer_than_a_vector(void **state) {
    (void)state;
    check_shapes("native", 32, false);
}

static void shapes_on_avx2(void **state) {
    (void)state;
    check_shapes("haswell", 2, true);
}

static void shapes_on_sse2(void **state) {
    (void)state;
    check_shapes("x86-64", 4, false);
}

static void each_shape_runs_as_its_name_says(void **state) {
    (void)state;
    Arena arena = {0};
    Diagnostics diag = {0};
    NativeReport report;
    assert_true(native_report(&arena, load_shapes(&arena, 8), NULL, (NativeOptions){.cpu = "znver4"}, &report, &diag));
    for (uint32_t i = 0; i < report.entries.count; i++) {
        const NativeEntry *entry = &report.entries.items[i];
        const char *name = entry->function->signature.name;
        bool wide = strncmp(name, "wide_", 5) == 0;
        bool threaded = wide || strncmp(name, "row_", 4) == 0;
        if (!threaded && strncmp(name, "serial_", 7) != 0) continue;
        const NativeLoop *loop = &entry->loops.items[0];
        if ((loop->rows > 1) != wide || !loop->not_threaded.text != threaded)
            fail_msg("%s runs %u rows (%s; %s)", name, loop->rows, loop->not_widened.text, loop->not_threaded.text);
    }
    arena_free(&arena);
}

static void check_random_kernel(uint64_t seed) {
    static const char *const cpus[] = {"native", "haswell", "native", "x86-64"};
    Arena arena = {0};
    Diagnostics diag = {0};
    uint64_t state = seed;
    const char *cpu = cpus[random_kernel_number(&state, COUNT_OF(cpus))];
    FrontendOptions options = {.lanes = 1U << random_kernel_number(&state, 7)};
    const char *text = random_kernel_text(&arena, seed);
    const Checked *checked = frontend_check(&arena, &(Source){"random.kc", text, .size = strlen(text)}, options, &diag);
    assert_non_null(checked);
    const Module *module = frontend_lower(&arena, checked, "k", false, &diag);
    const Function *kernel = module_find(module, "k");
    NativeCode *code = native_compile(module, kernel, (NativeOptions){.cpu = runs_here(cpu) ? cpu : NULL}, &diag);
    for (uint32_t trial = 0; trial < RANDOM_TRIALS; trial++) {
        Word data[RANDOM_WORDS];
        for (size_t i = 0; i < RANDOM_WORDS; i++) data[i] = random_kernel_number(&state, 40) - 8;
        Word scalars[] = {random_kernel_number(&state, 6), random_kernel_number(&state, 20)};
        uint32_t lengths[] = {random_kernel_number(&state, RANDOM_WORDS), random_kernel_number(&state, RANDOM_WORDS)};
        Binding wanted[7] = {binding_of_words(data, lengths[0]), binding_of_words(data + 1, lengths[1]), {0}, {0},
                             binding_of_words(scalars, 1),       binding_of_words(scalars + 1, 1)};
        Binding *got = ARENA_COPY(&arena, Binding, wanted, COUNT_OF(wanted));
        assert_true(interp_run(module, kernel, wanted, NULL, &diag) && native_run(code, got, NULL, &diag));
        for (uint32_t i = 0; i < kernel->signature.params.count; i++) {
            if (binding_words(got[i]) == binding_words(wanted[i])) continue;
            if (binding_word_count(got[i]) != binding_word_count(wanted[i]) ||
                (binding_word_count(got[i]) &&
                 memcmp(binding_words(got[i]), binding_words(wanted[i]), got[i].bytes) != 0))
                fail_msg("seed %llu on %s with %u lanes differs in parameter %u:\n%s", (unsigned long long)seed, cpu,
                         options.lanes, i, text);
            free(got[i].data);
            free(wanted[i].data);
        }
    }
    native_free(code);
    diag_free(&diag);
    arena_free(&arena);
}

/* NATIVE_SEEDS=5000 tries more. */
static void random_kernels_agree(void **state) {
    (void)state;
    const char *asked = getenv("NATIVE_SEEDS");
    uint64_t seeds = asked ? strtoull(asked, NULL, 10) : RANDOM_SEEDS;
    for (uint64_t seed = 1; seed <= seeds; seed++) check_random_kernel(seed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operations_give_the_same_bits),
        cmocka_unit_test(random_kernels_agree),
        cmocka_unit_test(each_shape_runs_as_its_name_says),
        cmocka_unit_test(shapes_on_this_cpu),
        cmocka_unit_test(shapes_with_rows_longer_than_a_vector),
        cmocka_unit_test(shapes_on_avx2),
        cmocka_unit_test(shapes_on_sse2),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
