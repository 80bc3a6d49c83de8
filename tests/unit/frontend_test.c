/* What lowering decides: which loops are unrolled, which arrays are in memory, and where branches go. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "frontend/frontend.h"
#include "runtime/interp/interp.h"

typedef struct {
    Arena arena;
    Diagnostics diag;
    const Module *module;
    const Function *function; /* the last one */
} Fixture;

static int set_up(void **state) {
    *state = calloc(1, sizeof(Fixture));
    return *state == NULL;
}

static int tear_down(void **state) {
    Fixture *fixture = *state;
    diag_print(&fixture->diag, stderr);
    diag_free(&fixture->diag);
    arena_free(&fixture->arena);
    free(fixture);
    return 0;
}

static void lower_text(Fixture *fixture, const char *text, const char *entry, bool compact) {
    Source *source = ARENA_NEW(&fixture->arena, Source);
    *source = (Source){"test.kc", text, .size = strlen(text)};
    const Checked *checked = frontend_check(&fixture->arena, source, (FrontendOptions){.lanes = 8}, &fixture->diag);
    assert_non_null(checked);
    const Module *module = fixture->module = frontend_lower(&fixture->arena, checked, entry, compact, &fixture->diag);
    assert_non_null(module);
    for (uint32_t i = 0; i < module->functions.count; i++)
        assert_true(ir_verify(module, module->functions.items[i], &fixture->diag));
    fixture->function = module->functions.items[module->functions.count - 1];
}

/* `body` runs for each record `a` of a stream, and leaves its answer in `a`. */
static const char *kernel_text(Fixture *fixture, const char *before, const char *body) {
    return arena_format(&fixture->arena,
                        "%s\nkernel k(istream<int> x, ostream<int> y) { loop (x) { int a; x >> a;\n%s\ny << a; } }",
                        before, body);
}

static void lower_kernel(Fixture *fixture, const char *before, const char *body) {
    lower_text(fixture, kernel_text(fixture, before, body), NULL, false);
}

typedef struct {
    const Function *function;
    InstrKind kind;
    HostOp host;
    uint32_t count;
} Census;

static void count_one(void *context, Value value) {
    Census *census = context;
    const Instr *instr = ir_at(census->function, value);
    if (instr->kind != census->kind || (instr->kind == INSTR_HOST && instr->host != census->host)) return;
    census->count++;
}

static Census census_of(const Fixture *fixture, Census census) {
    census.function = fixture->function;
    ir_walk(census.function, &census.function->body, count_one, &census);
    return census;
}

static uint32_t count(const Fixture *fixture, InstrKind kind) {
    return census_of(fixture, (Census){.kind = kind}).count;
}

static uint32_t count_host(const Fixture *fixture, HostOp host) {
    return census_of(fixture, (Census){.kind = INSTR_HOST, .host = host}).count;
}

static const struct {
    const char *before, *body;
    uint32_t inner_loops, arrays;
} cases[] = {
    /* Small loops are unrolled, whatever their form; long ones and those that hold a loop are not. */
    {"", "for (int k = 0; k < 8; k++) a = a * a + k;", 0, 0},
    {"", "int k; while (k < 8) { a *= a; k++; }", 0, 0},
    {"", "for (int span = LANES / 2; span > 0; span /= 2) a += comm(a, cid() ^ span);", 0, 0},
    {"", "for (int k = 0; k < 100; k++) a = a * a + k;", 1, 0},
    {"", "for (int k = 0; k < 4; k++) unroll(1) a *= a;", 1, 0},
    {"", "for (int k = 0; k < 3; k++) while (a > k) a /= 2;", 2, 0},
    /* A counter that decides an index keeps the array in registers, however it gets there. */
    {"", "int t[200]; for (int k = 1; k < 200; k++) t[k] = t[k - 1] * 3 + a; a = t[199];", 0, 0},
    {"", "int t[2]; for (int k = 0; k < 100; k++) t[k / 50] += a * k; a = t[0] - t[1];", 0, 0},
    {"", "int t[50], n; for (int k = 0; k < 50; k++) { t[n] = a + k; n++; } a = t[49];", 0, 0},
    {"int at(int v[50], int i) { return v[i]; } int odd(int i) { return 2 * i + 1; }",
     "int t[50] = {a, 5}; for (int k = 0; k < 25; k++) a += at(t, odd(k));", 0, 0},
    {"", "int t[2]; for (int r = 0; r < 100; r++) for (int k = 0; k < 2; k++) t[k] += a; a = t[1];", 1, 0},
    /* ...unless the array is in memory anyway, or the code would be too large. */
    {"", "int t[200]; for (int k = 0; k < 200; k++) t[k] = k; a = t[a];", 1, 1},
    {"", "int t[4]; for (int k = 0; k < 2000; k++) t[k & 3] += a; a = t[1];", 1, 1},
    {"", "int t[2000]; t[0] = a; a = t[0] + t[1];", 0, 1},
    /* Inlined copies share an array, and a parameter that is only read is not copied. */
    {"int f(int i) { int t[8]; t[i] = 1; return t[2]; }", "a = f(a) + f(a + 1);", 0, 1},
    {"const int T[3] = {4, 5, 6}; int at(int v[3], int i) { return v[i]; }", "a = at(T, a) + T[a + 1];", 0, 1},
};

static void decides_loops_and_arrays(void **state) {
    Fixture *fixture = *state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        lower_kernel(fixture, cases[i].before, cases[i].body);
        uint32_t loops = count(fixture, INSTR_LOOP) - 1;
        if (loops != cases[i].inner_loops || fixture->function->arrays.count != cases[i].arrays)
            fail_msg("%s: %u inner loops, %u arrays", cases[i].body, loops, fixture->function->arrays.count);
    }
}

static Binding run_on_sample(Fixture *fixture) {
    Word sample[] = {0, 1, 2, 3, 7, 50, 199, 200, (Word)-1, 12345, 5};
    Binding bindings[2] = {binding_of_words(sample, COUNT_OF(sample))};
    assert_true(interp_run(fixture->module, fixture->function, bindings, NULL, &fixture->diag));
    assert_int_equal(binding_word_count(bindings[1]), COUNT_OF(sample));
    Binding output =
        binding_of_words(ARENA_COPY(&fixture->arena, Word, binding_words(bindings[1]), binding_word_count(bindings[1])),
                         binding_word_count(bindings[1]));
    free(bindings[1].data);
    return output;
}

static void compact_code_gives_the_same_results(void **state) {
    Fixture *fixture = *state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *text = kernel_text(fixture, cases[i].before, cases[i].body);
        lower_text(fixture, text, NULL, false);
        Binding unrolled = run_on_sample(fixture);
        lower_text(fixture, text, NULL, true);
        assert_memory_equal(binding_words(run_on_sample(fixture)), binding_words(unrolled), unrolled.bytes);
    }
}

static void compact_code_unrolls_only_for_parts_and_peeks(void **state) {
    Fixture *fixture = *state;
    const char *body = "for (int r = 0; r < 2; r++) for (int k = 0; k < 4; k++) a += byte4(a)[k] * peek(x, k);";
    lower_text(fixture, kernel_text(fixture, "", body), NULL, true);
    assert_int_equal(count(fixture, INSTR_LOOP), 2);
    assert_int_equal(count(fixture, INSTR_PEEK), 4);
}

static void unroll_1_holds_unless_a_part_needs_the_counter(void **state) {
    Fixture *fixture = *state;
    lower_kernel(fixture, "",
                 "int s[4]; for (int r = 0; r < 9; r++) unroll(1) if (r % 2) for (int c = 0; c < 4; c++) s[c] += a;");
    assert_int_equal(count(fixture, INSTR_LOOP), 2);
    assert_int_equal(fixture->function->arrays.count, 0);

    lower_kernel(fixture, "", "int s[4]; for (int c = 0; c < 4; c++) unroll(1) s[c] += a;");
    assert_int_equal(count(fixture, INSTR_LOOP), 2);
    assert_int_equal(fixture->function->arrays.count, 1);

    lower_kernel(fixture, "", "for (int k = 0; k < 4; k++) unroll(1) a += byte4(a)[k];");
    assert_int_equal(count(fixture, INSTR_LOOP), 1);
}

static void a_long_chain_of_indices_still_ends(void **state) {
    Fixture *fixture = *state;
    const char *body = "int t0[2]; t0[a] = 1;";
    for (int i = 1; i <= 30; i++) body = arena_format(&fixture->arena, "int t%d[2]; %s", i, body);
    for (int i = 1; i <= 30; i++) body = arena_format(&fixture->arena, "%s t%d[t%d[1]] = 1;", body, i, i - 1);
    lower_kernel(fixture, "", arena_format(&fixture->arena, "%s a = t30[1];", body));
    assert_int_equal(fixture->function->arrays.count, 31);
    Binding output = run_on_sample(fixture);
    assert_int_equal(binding_words(output)[0], 0);
    assert_int_equal(binding_words(output)[1], 1);
}

static void only_the_indexed_array_of_a_record_is_in_memory(void **state) {
    Fixture *fixture = *state;
    lower_kernel(fixture, "record R { int n, u[3], v[5]; };",
                 "R r; r.v[a] = 1; r.u[1] = a; a = r.v[2] + r.u[1] + r.n;");
    assert_int_equal(fixture->function->arrays.count, 1);
    assert_string_equal(fixture->function->arrays.items[0].name, "r.v");
    assert_int_equal(fixture->function->arrays.items[0].words, 5);
    assert_int_equal(count(fixture, INSTR_CLEAR), 1);
}

static void tables_and_parameters_start_filled(void **state) {
    Fixture *fixture = *state;
    lower_text(fixture, "kernel k(int i, int w[4], int& r) { int t[3] = {4, 5, 6}; r = w[i] + t[i] + t[1] + w[0]; }",
               NULL, false);
    assert_int_equal(fixture->function->arrays.items[0].start, ARRAY_ARGUMENTS);
    assert_int_equal(fixture->function->arrays.items[0].first_argument, 1);
    assert_int_equal(fixture->function->arrays.items[1].start, ARRAY_CONSTANTS);
    assert_int_equal(count(fixture, INSTR_STORE), 0);
    assert_int_equal(count(fixture, INSTR_LOAD), 2);
}

static void an_arm_gets_a_branch_only_if_it_loops_or_is_large(void **state) {
    Fixture *fixture = *state;
    lower_kernel(fixture, "", "if (a > 0) a = int(exp(a)); else a--;");
    assert_int_equal(count(fixture, INSTR_IF), 1); /* the stream loop's own */
    lower_kernel(fixture, "", "if (a > 0) while (a > 9) a /= 2;");
    assert_int_equal(count(fixture, INSTR_IF), 3);
    lower_kernel(fixture, "", "if (a > 0) for (int k = 0; k < 8; k++) a = int(sin(a) * exp(a));");
    assert_int_equal(count(fixture, INSTR_IF), 2);
}

static void a_masked_if_is_recorded_once(void **state) {
    Fixture *fixture = *state;
    lower_kernel(fixture, "", "for (int k = 0; k < 3; k++)\nif (a > k) a += 2;\nelse a--;");
    assert_int_equal(fixture->function->branches.count, 1);
    SourceBranch branch = fixture->function->branches.items[0];
    assert_int_equal(branch.then_first.column, 12);
    assert_int_equal(branch.then_last.column, 18);
    assert_int_equal(branch.else_last.line, 5);
}

static void values_have_names_and_the_library_has_its_callers_place(void **state) {
    Fixture *fixture = *state;
    lower_text(fixture, "record P { float x, y; };\nkernel k(int n) { P p; while (n > 0)\np.y = exp(p.y); }", NULL,
               false);
    bool has_named_phi = false;
    for (Value value = 1; value < fixture->function->instrs.count; value++) {
        const Instr *instr = ir_at(fixture->function, value);
        assert_string_equal(instr->place.source->path, "test.kc");
        if (instr->kind == INSTR_ARITH && instr->type == WORD_FLOAT) assert_int_equal(instr->place.line, 3);
        has_named_phi |= instr->kind == INSTR_PHI && instr->name && strcmp(instr->name, "p.y") == 0;
    }
    assert_true(has_named_phi);
}

static void a_program_brings_its_kernels_and_copies_no_stream(void **state) {
    Fixture *fixture = *state;
    lower_text(fixture,
               "kernel unused() { }"
               "kernel k(istream<int> x, ostream<int> y) { }"
               "program inner(istream<int> x, ostream<int> y) { k(x, y); k(x[1:], y); }"
               "program outer(istream<int> x, ostream<int> y) { y << 1; inner(x, y); }",
               "outer", false);
    assert_int_equal(fixture->module->functions.count, 2);
    assert_int_equal(count_host(fixture, HOST_CALL), 2);
    assert_int_equal(count_host(fixture, HOST_COPY) + count_host(fixture, HOST_APPEND), 0);
    assert_int_equal(count_host(fixture, HOST_DROP), 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(decides_loops_and_arrays),
        TEST(compact_code_gives_the_same_results),
        TEST(compact_code_unrolls_only_for_parts_and_peeks),
        TEST(unroll_1_holds_unless_a_part_needs_the_counter),
        TEST(a_long_chain_of_indices_still_ends),
        TEST(only_the_indexed_array_of_a_record_is_in_memory),
        TEST(tables_and_parameters_start_filled),
        TEST(an_arm_gets_a_branch_only_if_it_loops_or_is_large),
        TEST(a_masked_if_is_recorded_once),
        TEST(values_have_names_and_the_library_has_its_callers_place),
        TEST(a_program_brings_its_kernels_and_copies_no_stream),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
