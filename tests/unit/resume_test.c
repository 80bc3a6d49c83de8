/* Random kernels give the interpreter's results when they run natively in the middle of a chain, where they are
 * suspended and resumed several times. `resume_test FIRST COUNT` tries other seeds. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "backend/llvm/llvm.h"
#include "frontend/frontend.h"
#include "runtime/interp/interp.h"
#include "tests/unit/random_kernel.h"

enum { A, B, Y, Z, N, P, R, PARAMS };
enum { USUAL_SEEDS = 16, LONGEST = 50000 };

/* `relay` looks ahead, so that it is not fused. */
static const char CHAIN[] =
    "kernel relay(istream<int> x, ostream<int> y) { loop (x) { int v = peek(x, 1), u; x >> u; y << u + v %% 2; } }\n"
    "program chain(istream<int> a, istream<int> b, ostream<int> y, ostream<int> z, int n, int p, int& r) {\n"
    "    stream<int> a1, b1, y1;\n"
    "    relay(a, a1); relay(b, b1); k(a1, b1, y1, z, n, p%s); relay(y1, y);\n"
    "}\n";

static Binding random_words(Arena *arena, uint64_t *random, uint32_t count, uint32_t limit, Word offset) {
    Word *words = ARENA_ARRAY(arena, Word, count);
    for (uint32_t i = 0; i < count; i++) words[i] = random_kernel_number(random, limit) + offset;
    return binding_of_words(words, count);
}

static const Module *chain_around(Arena *arena, const char *kernel, uint32_t lanes, Diagnostics *diag) {
    const char *chain = arena_format(arena, CHAIN, strstr(kernel, "int& r") ? ", r" : "");
    const char *text = arena_format(arena, "%s%s", kernel, chain);
    Source source = {"random.kc", text, .size = strlen(text)};

    const Checked *checked =
        frontend_check(arena, ARENA_COPY(arena, Source, &source, 1), (FrontendOptions){.lanes = lanes}, diag);
    return checked ? frontend_lower(arena, checked, "chain", false, diag) : NULL;
}

static bool agrees(uint64_t seed) {
    static const uint32_t lanes[] = {8, 4, 1, 2, 16};
    Arena arena = {0};
    Diagnostics diag = {0};
    const Module *module = chain_around(&arena, random_kernel_text(&arena, seed), lanes[seed % COUNT_OF(lanes)], &diag);
    assert_non_null(module);
    const Function *chain = module_find(module, "chain");

    uint64_t random = seed;
    Binding wanted[PARAMS] = {0};
    for (uint32_t s = A; s <= B; s++)
        wanted[s] =
            random_words(&arena, &random, random_kernel_number(&random, LONGEST), seed % 3 ? 24 : UINT32_MAX, -8U);
    wanted[N] = random_words(&arena, &random, 1, 7, -1U);
    wanted[P] = random_words(&arena, &random, 1, 6, -2U);
    Binding *got = ARENA_COPY(&arena, Binding, wanted, PARAMS);

    NativeCode *code = native_compile(module, chain, (NativeOptions){0}, &diag);
    assert_true(code && interp_run(module, chain, wanted, NULL, &diag) && native_run(code, got, NULL, &diag));

    bool same = true;
    for (uint32_t i = 0; i < PARAMS; i++) {
        if (i != Y && i != Z && i != R) continue;
        same =
            same && binding_word_count(got[i]) == binding_word_count(wanted[i]) &&
            (!binding_word_count(got[i]) || memcmp(binding_words(got[i]), binding_words(wanted[i]), got[i].bytes) == 0);
        free(got[i].data);
        free(wanted[i].data);
    }

    native_free(code);
    diag_free(&diag);
    arena_free(&arena);
    return same;
}

static void steps_do_what_one_call_does(void **state) {
    const uint64_t *seeds = *state;
    for (uint64_t seed = seeds[0]; seed < seeds[0] + seeds[1]; seed++)
        if (!agrees(seed)) fail_msg("seed %llu gives other results", (unsigned long long)seed);
}

int main(int argc, char **argv) {
    uint64_t seeds[] = {1, USUAL_SEEDS};
    for (int i = 0; argc == 3 && i < 2; i++) seeds[i] = strtoull(argv[1 + i], NULL, 10);

    const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(steps_do_what_one_call_does, seeds)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
