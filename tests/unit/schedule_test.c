/* The cluster scheduler: its code runs as the interpreter does on any machine, and takes the cycles that it says.
 *
 * `schedule_test N` tries N random kernels in each random test, in place of the usual few. Run it from the root.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "backend/microcode/microcode.h"
#include "frontend/frontend.h"
#include "sched/list/network.h"
#include "tests/unit/kernel_trial.h"
#include "tests/unit/random_kernel.h"

static const char *const AWKWARD[] = {"tests/machines/bottleneck.yaml", "tests/machines/one_register.yaml",
                                      "tests/machines/ring.yaml", "tests/machines/sluggish.yaml"};

/* `setting` may be null. */
static const Machine *load(Arena *arena, const char *name, const char *setting) {
    Diagnostics diag = {0};
    const Machine *machine = machine_load(arena, name, &setting, setting != NULL, &diag);
    diag_print(&diag, stderr);
    diag_free(&diag);
    assert_non_null(machine);
    return machine;
}

static Function *compile(Arena *arena, const Machine *machine, const char *text) {
    Source source = {"test.kc", text, .size = strlen(text)};
    Diagnostics diag = {0};
    FrontendOptions options = {.lanes = machine->lanes};
    const Checked *checked = frontend_check(arena, ARENA_COPY(arena, Source, &source, 1), options, &diag);
    const Module *module = checked ? frontend_lower(arena, checked, NULL, false, &diag) : NULL;
    diag_print(&diag, stderr);
    diag_free(&diag);
    assert_non_null(module);
    return module->functions.items[0];
}

static KernelTrial run(Arena *arena, const Machine *machine, SchedMethod method, const char *text, uint32_t records) {
    KernelTrial trial;
    assert_true(trial_kernel(arena, compile(arena, machine, text), machine, method, records, &trial));
    return trial;
}

static const LoopSchedule *main_loop(const KernelSchedule *schedule) {
    for (uint32_t i = 0; i < schedule->loops.count; i++)
        if (schedule->loops.items[i].role == ROLE_MAIN) return &schedule->loops.items[i];
    fail_msg("there is no main loop");
    return NULL;
}

static uint32_t count_copies(const UcKernel *code) {
    uint32_t copies = 0;
    for (uint32_t i = 0; i < code->instructions.count; i++)
        for (uint32_t k = 0; k < code->instructions.items[i].count; k++)
            copies += micro_class(code->instructions.items[i].items[k].op) == CLASS_COPY;
    return copies;
}

/* The machine is a random one if `name` is null. Pipelining is slow to try, so it gets few seeds and small kernels. */
static void try_random_kernels(const char *name, uint32_t seeds) {
    for (uint32_t seed = 0; seed < seeds; seed++) {
        Arena arena = {0};
        const Machine *machine =
            name ? load(&arena, name, "microcode.instructions=65536") : trial_random_machine(&arena, seed);
        SchedMethod method = seed % 8 == 3 ? SCHED_MODULO : SCHED_LIST;
        Function *kernel = trial_random_kernel(&arena, seed, machine->lanes, method == SCHED_LIST ? 40 : 15, 3);

        KernelTrial trial;
        if (!trial_kernel(&arena, kernel, machine, method, seed % 5 * 3 * machine->lanes + seed % 3, &trial))
            fail_msg("seed %u on %s", seed, machine->name);
        arena_free(&arena);
    }
}

static void random_kernels_run_on_stock_machines(void **state) {
    for (uint32_t i = 0; machine_stock_name(i); i++) try_random_kernels(machine_stock_name(i), *(uint32_t *)*state);
}

static void random_kernels_run_on_awkward_machines(void **state) {
    for (size_t i = 0; i < COUNT_OF(AWKWARD); i++) try_random_kernels(AWKWARD[i], *(uint32_t *)*state);
}

static void random_kernels_run_on_random_machines(void **state) { try_random_kernels(NULL, 8 * *(uint32_t *)*state); }

/* These have the masks, conditional streams and buffers that the front end and the lowering make. */
static void random_sources_run_on_random_machines(void **state) {
    for (uint32_t seed = 0; seed < *(uint32_t *)*state; seed++) {
        Arena arena = {0};
        const Machine *machine = trial_random_machine(&arena, seed);
        Function *kernel = compile(&arena, machine, random_kernel_text(&arena, seed));
        KernelTrial trial;
        if (!trial_kernel(&arena, kernel, machine, seed % 4 ? SCHED_LIST : SCHED_MODULO, 3 * machine->lanes + 1,
                          &trial))
            fail_msg("seed %u", seed);
        arena_free(&arena);
    }
}

/* Floyd and Warshall's method over the movers, which shares nothing with the topology's search. */
static uint32_t *distances_by_brute_force(Arena *arena, const Network *network) {
    uint32_t count = network->leaves + 1;
    uint32_t *distance = ARENA_ARRAY(arena, uint32_t, (size_t)count *count);
    for (uint32_t i = 0; i < count * count; i++) distance[i] = UNREACHABLE;

    for (uint32_t from = 0; from < count; from++) {
        for (uint32_t i = 0; i < network->sites[from].movers.count; i++) {
            const Mover *mover = &network->sites[from].movers.items[i];
            for (uint32_t k = 0; k < mover->destinations.count; k++)
                distance[from * count + mover->destinations.items[k]] = mover->cost;
        }
    }

    for (uint32_t via = 0; via < count; via++)
        for (uint32_t from = 0; from < count; from++)
            for (uint32_t to = 0; to < count; to++)
                distance[from * count + to] =
                    MIN(distance[from * count + to], distance[from * count + via] + distance[via * count + to]);
    return distance;
}

static void distances_are_those_of_the_shortest_paths(void **state) {
    for (uint32_t seed = 0; seed < 8 * *(uint32_t *)*state; seed++) {
        Arena arena = {0};
        const Network *network = network_of(&arena, trial_random_machine(&arena, seed));
        const uint32_t *expected = distances_by_brute_force(&arena, network);

        for (uint32_t from = 0; from <= network->leaves; from++)
            for (uint32_t to = 0; to <= network->leaves; to++)
                assert_int_equal(network_distance(network, from, to), *expected++);
        arena_free(&arena);
    }
}

static void a_chain_takes_its_latencies_and_no_copy(void **state) {
    (void)state;
    Arena arena = {0};
    const char *text = "kernel k(float a, float& r) { float b = a * a; float c = b - a; r = c * b; }";

    KernelTrial trial = run(&arena, load(&arena, "imagine", NULL), SCHED_LIST, text, 0);
    assert_int_equal(trial.cycles, 1 + 4 + 4 + 4 + 1);
    assert_int_equal(count_copies(&trial.schedule.code), 0);
    arena_free(&arena);
}

static void a_value_crosses_groups_by_copies(void **state) {
    (void)state;
    Arena arena = {0};
    const char *text = "kernel k(int a, int& r) { r = comm(a * cid(), a); }";

    KernelTrial trial = run(&arena, load(&arena, "clustered4", NULL), SCHED_LIST, text, 0);
    assert_in_range(count_copies(&trial.schedule.code), 4, 6);
    assert_int_equal(trial.schedule.spill_words, 0);
    arena_free(&arena);
}

static void what_registers_cannot_hold_is_spilled(void **state) {
    (void)state;
    Arena arena = {0};
    const char *text = "record Row { int at[80]; };"
                       "kernel k(istream<Row> x, ostream<Row> y) { loop (x) { Row a, b; x >> a;"
                       "  for (int i = 0; i < 80; i++) b.at[i] = a.at[79 - i] - a.at[i]; y << b; } }";

    KernelTrial trial = run(&arena, load(&arena, "tiny", NULL), SCHED_LIST, text, 9);
    assert_in_range(trial.schedule.spill_words, 80 - 48, 200);
    assert_int_equal(run(&arena, load(&arena, "central", NULL), SCHED_LIST, text, 9).schedule.spill_words, 0);
    arena_free(&arena);
}

static void arrays_share_words_when_their_lives_allow(void **state) {
    (void)state;
    Arena arena = {0};
    const char *text = "kernel k(int n, int& r) {"
                       "  { int a[256]; a[n] = 5; r = a[n + cid()]; }"
                       "  { int b[256]; b[n + r] = 7; r += b[n + 5 + cid()]; } }";

    KernelTrial trial = run(&arena, load(&arena, "imagine", NULL), SCHED_MODULO, text, 0);
    assert_int_equal(trial.schedule.array_words, 256);
    arena_free(&arena);
}

static void a_full_scratchpad_takes_no_needless_spill(void **state) {
    (void)state;
    Arena arena = {0};
    const char *text = "record Row { int at[45]; };"
                       "kernel k(istream<Row> x, ostream<Row> y, int n, int& r) { Row a; x >> a; int t[512];"
                       "  for (int i = 0; i < n; i++) t[i + cid()] = i;"
                       "  r = t[n - 1]; y << a; }";

    assert_int_equal(run(&arena, load(&arena, "dsp", NULL), SCHED_LIST, text, 8).schedule.spill_words, 0);
    arena_free(&arena);
}

static void unrolled_loops_run_every_count(void **state) {
    (void)state;
    static const uint32_t factors[] = {2, 3, 5, 7, 8};
    for (size_t i = 0; i < COUNT_OF(factors); i++) {
        Arena arena = {0};
        const Machine *machine = load(&arena, "central", "lanes=1");
        const char *text = arena_format(&arena,
                                        "kernel k(istream<int> x, ostream<int> y) { int last;"
                                        "  loop (x) unroll(%u) { int a; x >> a; y << a * 3 + last; last = a; } }",
                                        factors[i]);

        for (uint32_t records = 0; records <= 2 * factors[i]; records++) {
            KernelTrial trial = run(&arena, machine, SCHED_MODULO, text, records);
            assert_int_equal(main_loop(&trial.schedule)->unroll, factors[i]);
        }
        arena_free(&arena);
    }
}

static void each_body_takes_ii_cycles(void **state) {
    (void)state;
    const char *text = "kernel k(istream<float> x, ostream<float> y, float g) {"
                       "  float s; loop (x) { float a; x >> a; s = s * g + a; y << s; } }";
    for (uint32_t i = 0; machine_stock_name(i); i++)
        for (SchedMethod method = SCHED_MODULO; method <= SCHED_LIST; method++) {
            Arena arena = {0};
            const Machine *machine = load(&arena, machine_stock_name(i), NULL);
            KernelTrial few = run(&arena, machine, method, text, 20 * machine->lanes);
            const LoopSchedule *loop = main_loop(&few.schedule);
            KernelTrial more = run(&arena, machine, method, text, (20 + 3 * loop->unroll) * machine->lanes);

            assert_int_equal(more.cycles - few.cycles, 3 * loop->ii);
            assert_true(loop->ii >= loop->res_mii && loop->ii >= loop->rec_mii);
            assert_true(method != SCHED_LIST || !loop->pipelined);
            arena_free(&arena);
        }
}

/* Every round takes the `if`, whose arm is too large to predicate. */
static void a_branching_loop_takes_its_longest_path(void **state) {
    (void)state;
    Arena arena = {0};
    const Machine *machine = load(&arena, "imagine", "microcode.instructions=8192");
    const char *text = "kernel k(istream<int> x, ostream<int> y) { loop (x) { int a; x >> a;"
                       "  if (any(a >= 0)) { int v[4] = {a, 1, 2, 3};"
                       "    for (int i = 0; i < 600; i++) v[i % 4] = v[i % 4] * a ^ v[(i + 1) % 4]; a = v[3]; }"
                       "  y << a; } }";

    KernelTrial few = run(&arena, machine, SCHED_MODULO, text, 16);
    const LoopSchedule *loop = main_loop(&few.schedule);
    uint32_t branches = 0;
    for (uint32_t i = 0; i < loop->ops.count; i++) branches += micro_class(loop->ops.items[i].code.op) == CLASS_BRANCH;
    assert_in_range(branches, 2, 3);
    assert_int_equal(run(&arena, machine, SCHED_MODULO, text, 40).cycles - few.cycles, 3 * loop->ii);
    assert_in_range(loop->res_mii, 200, loop->ii);
    arena_free(&arena);
}

static char *assembly_of(Arena *arena, uint64_t seed) {
    const Machine *machine = load(arena, "tiny", NULL);
    KernelTrial trial;
    assert_true(
        trial_kernel(arena, trial_random_kernel(arena, seed, machine->lanes, 30, 2), machine, SCHED_MODULO, 9, &trial));

    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    microcode_print(&(UcFile){.machine = machine, .kernels = {&trial.schedule.code, 1, 1}}, out);
    fclose(out);
    char *copy = arena_string(arena, text, size);
    free(text);
    return copy;
}

static void the_same_kernel_gives_the_same_code(void **state) {
    (void)state;
    Arena arena = {0};
    const char *first = assembly_of(&arena, 1);
    assert_string_not_equal(first, assembly_of(&arena, 2));
    assert_string_equal(first, assembly_of(&arena, 1));
    arena_free(&arena);
}

static void refusals_name_the_resource_and_both_sizes(void **state) {
    (void)state;
    static const struct {
        const char *setting, *text, *message;
    } cases[] = {
        {"srf.kernel_streams=2", "kernel k(istream<int> a, istream<int> b, ostream<int> c) {}",
         "has 3 streams, but 'imagine' allows 2"},
        {"srf.words=1024", "record R { int at[100]; }; kernel k(istream<R> a, ostream<R> b) {}",
         "needs 1600 words of SRF for one row of each stream, but 'imagine' has 1024"},
        {NULL, "kernel k(int n, int& r) { int a[300]; a[n] = 1; r = a[cid()]; }",
         "needs 300 words of scratchpad, but 'imagine' has 256"},
        {"microcode.instructions=4", "kernel k(float a, float& r) { r = a * a; }",
         "needs 6 instructions, but the microcode store of 'imagine' holds 4"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Arena arena = {0};
        Diagnostics diag = {0};
        const Machine *machine = load(&arena, "imagine", cases[i].setting);
        KernelSchedule schedule;
        assert_false(
            schedule_kernel(&arena, compile(&arena, machine, cases[i].text), machine, SCHED_MODULO, &schedule, &diag));

        assert_int_equal(diag.errors, 1);
        if (!strstr(diag.messages.items[0].text, cases[i].message)) fail_msg("%s", diag.messages.items[0].text);
        diag_free(&diag);
        arena_free(&arena);
    }
}

static void unrolling_is_dropped_where_it_would_not_fit(void **state) {
    (void)state;
    Arena arena = {0};
    const char *text =
        "kernel k(istream<int> x, ostream<int> y) { loop (x) unroll(64) { int a; x >> a; y << a + 1; } }";

    KernelTrial trial = run(&arena, load(&arena, "imagine", "microcode.instructions=66"), SCHED_MODULO, text, 100);
    assert_int_equal(main_loop(&trial.schedule)->unroll, 1);
    assert_true(main_loop(&trial.schedule)->pipelined);
    arena_free(&arena);
}

int main(int argc, char **argv) {
    uint32_t seeds = argc > 1 ? (uint32_t)strtoul(argv[1], NULL, 10) : 16;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(random_kernels_run_on_stock_machines, &seeds),
        cmocka_unit_test_prestate(random_kernels_run_on_awkward_machines, &seeds),
        cmocka_unit_test_prestate(random_kernels_run_on_random_machines, &seeds),
        cmocka_unit_test_prestate(random_sources_run_on_random_machines, &seeds),
        cmocka_unit_test_prestate(distances_are_those_of_the_shortest_paths, &seeds),
        cmocka_unit_test(a_chain_takes_its_latencies_and_no_copy),
        cmocka_unit_test(a_value_crosses_groups_by_copies),
        cmocka_unit_test(what_registers_cannot_hold_is_spilled),
        cmocka_unit_test(arrays_share_words_when_their_lives_allow),
        cmocka_unit_test(a_full_scratchpad_takes_no_needless_spill),
        cmocka_unit_test(unrolled_loops_run_every_count),
        cmocka_unit_test(each_body_takes_ii_cycles),
        cmocka_unit_test(a_branching_loop_takes_its_longest_path),
        cmocka_unit_test(the_same_kernel_gives_the_same_code),
        cmocka_unit_test(refusals_name_the_resource_and_both_sizes),
        cmocka_unit_test(unrolling_is_dropped_where_it_would_not_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
