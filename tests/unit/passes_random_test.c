/* Random kernels give the same results in the interpreter before and after the passes, and what their summaries say of
 * them is true. `passes_random_test FIRST COUNT` tries other seeds. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "frontend/frontend.h"
#include "ir/analysis/rounds.h"
#include "ir/passes/passes.h"
#include "runtime/interp/interp.h"
#include "tests/unit/random_kernel.h"
#include "tests/unit/verified_form.h"

enum { A, B, Y, Z, N, P, R, PARAMS };
enum { USUAL_SEEDS = 300, DATA_SETS = 4 };

typedef struct {
    uint64_t first, count;
} Seeds;

typedef struct {
    Arena arena;
    uint64_t seed, random;
    const char *text;
    const Module *module;
    const Function *kernel;
} PassesTrial;

typedef struct {
    Binding at[PARAMS];
} TrialData;

static PassesTrial trial_new(uint64_t seed) {
    static const uint32_t lanes[] = {8, 4, 1, 2, 4};
    PassesTrial trial = {.seed = seed, .random = seed};
    trial.text = random_kernel_text(&trial.arena, seed);
    Source source = {"random.kc", trial.text, .size = strlen(trial.text)};
    Diagnostics diag = {0};
    FrontendOptions options = {.lanes = lanes[seed % COUNT_OF(lanes)]};
    const Checked *checked = frontend_check(&trial.arena, ARENA_COPY(&trial.arena, Source, &source, 1), options, &diag);
    trial.module = checked ? frontend_lower(&trial.arena, checked, "k", false, &diag) : NULL;
    if (!trial.module) diag_print(&diag, stderr);
    diag_free(&diag);
    assert_non_null(trial.module);
    trial.kernel = module_find(trial.module, "k");
    return trial;
}

static void require(const PassesTrial *trial, bool holds, const char *what) {
    if (holds) return;
    fputs(trial->text, stderr);
    fail_msg("seed %llu, %u lanes: %s", (unsigned long long)trial->seed, trial->kernel->lanes, what);
}

static Binding random_words(PassesTrial *trial, uint32_t count, uint32_t limit, Word offset) {
    Word *words = ARENA_ARRAY(&trial->arena, Word, count);
    for (uint32_t i = 0; i < count; i++) words[i] = random_kernel_number(&trial->random, limit) + offset;
    return binding_of_words(words, count);
}

static TrialData random_data(PassesTrial *trial) {
    TrialData data = {0};
    uint32_t limit = random_kernel_number(&trial->random, 3) ? 24 : UINT32_MAX;
    for (uint32_t s = A; s <= B; s++)
        data.at[s] = random_words(trial, random_kernel_number(&trial->random, 7 * trial->kernel->lanes), limit, -8U);
    data.at[N] = random_words(trial, 1, 7, -1U);
    data.at[P] = random_words(trial, 1, 6, -2U);
    return data;
}

static TrialData run(PassesTrial *trial, const Function *kernel, TrialData data) {
    Diagnostics diag = {0};
    require(trial, interp_run(trial->module, kernel, data.at, NULL, &diag), "the run failed");
    diag_free(&diag);
    static const uint32_t given[] = {Y, Z, R};
    for (size_t i = 0; i < COUNT_OF(given); i++) {
        Binding *binding = &data.at[given[i]];
        Word *words = binding->data;
        binding->data = ARENA_COPY(&trial->arena, Word, words, binding_word_count(*binding));
        free(words);
    }
    return data;
}

static bool starts_with(Binding whole, size_t offset, Binding part) {
    return offset + binding_word_count(part) <= binding_word_count(whole) &&
           memcmp(binding_words(whole) + offset, binding_words(part), part.bytes) == 0;
}

static bool same_words(Binding a, Binding b) {
    return binding_word_count(a) == binding_word_count(b) && starts_with(a, 0, b);
}

static void passes_keep_results(void **state) {
    static const PassForm ways[] = {FORM_VECTOR, FORM_CLUSTER, FORM_CLUSTER_COMPACT};
    const Seeds *seeds = *state;
    for (uint64_t seed = seeds->first; seed < seeds->first + seeds->count; seed++) {
        PassesTrial trial = trial_new(seed);
        const Function *versions[COUNT_OF(ways) + 2];
        for (size_t i = 0; i < COUNT_OF(ways); i++) versions[i] = verified_form(&trial.arena, trial.kernel, ways[i]);
        versions[COUNT_OF(ways)] = passes_tidy(&trial.arena, versions[1], 0);
        Forwardings forwardings = passes_forwardable(&trial.arena, versions[1]);
        for (uint32_t i = 0; i < forwardings.count; i++) forwardings.items[i].depth = 1 + (uint32_t)(seed % 3);
        versions[COUNT_OF(ways) + 1] = passes_forward(&trial.arena, versions[1], &forwardings);
        for (uint32_t set = 0; set < DATA_SETS; set++) {
            TrialData data = random_data(&trial);
            TrialData expected = run(&trial, trial.kernel, data);
            for (size_t i = 0; i < COUNT_OF(versions); i++) {
                TrialData got = run(&trial, versions[i], data);
                bool same = same_words(got.at[Y], expected.at[Y]) && same_words(got.at[Z], expected.at[Z]) &&
                            same_words(got.at[R], expected.at[R]);
                require(&trial, same, arena_format(&trial.arena, "version %zu gives other results", i));
            }
        }
        arena_free(&trial.arena);
    }
}

static void check_length(const PassesTrial *trial, const LengthBound *length, const TrialData *data, uint32_t output) {
    uint32_t lanes = trial->kernel->lanes;
    uint64_t rows = length->extra_rows;
    for (uint32_t i = 0; i < length->terms.count; i++) {
        LengthTerm term = length->terms.items[i];
        size_t records = binding_word_count(data->at[term.input]);
        rows += term.rows_out * ((records + term.rows_in * lanes - 1) / (term.rows_in * lanes));
        if (length->exact)
            require(trial, binding_word_count(data->at[output]) == term.rows_out * records, "a length is not exact");
    }
    if (length->bounded)
        require(trial, binding_word_count(data->at[output]) <= rows * lanes, "an output is longer than its bound");
}

/* Cuts after `step` records for each row of a round. Returns whether the inputs were long enough. */
static bool check_cut(PassesTrial *trial, const KernelSummary *summary, TrialData data, uint32_t step) {
    TrialData front = data;
    TrialData back = data;
    for (uint32_t s = A; s <= B; s++) {
        size_t cut = summary->streams[s].rate.rows * step;
        if (cut > binding_word_count(data.at[s])) return false;
        front.at[s].bytes = cut * sizeof(Word);
        back.at[s] = binding_of_words(binding_words(data.at[s]) + cut, binding_word_count(data.at[s]) - cut);
    }
    TrialData whole = run(trial, trial->kernel, data);
    front = run(trial, trial->kernel, front);
    back = run(trial, trial->kernel, back);
    for (uint32_t s = Y; s <= Z; s++) {
        bool joins =
            binding_word_count(front.at[s]) + binding_word_count(back.at[s]) == binding_word_count(whole.at[s]) &&
            starts_with(whole.at[s], 0, front.at[s]) &&
            starts_with(whole.at[s], binding_word_count(front.at[s]), back.at[s]);
        require(trial, joins, "the pieces do not give the whole");
    }
    return true;
}

static void summaries_are_as_promised(void **state) {
    const Seeds *seeds = *state;
    uint32_t row_cuts = 0;
    uint32_t record_cuts = 0;
    for (uint64_t seed = seeds->first; seed < seeds->first + seeds->count; seed++) {
        PassesTrial trial = trial_new(seed % 2 ? 4 * seed : seed);
        const KernelSummary *summary = passes_summarize(&trial.arena, trial.kernel);
        for (uint32_t set = 0; set < DATA_SETS; set++) {
            TrialData data = random_data(&trial);
            TrialData done = run(&trial, trial.kernel, data);
            for (uint32_t s = Y; s <= Z; s++) check_length(&trial, &summary->streams[s].length, &done, s);
            if (!summary->not_stateless.reason && window_is_empty(&summary->streams[A].window) &&
                window_is_empty(&summary->streams[B].window))
                row_cuts += check_cut(&trial, summary, data, trial.kernel->lanes * (1 + set % 2));
            if (!summary->not_by_record.reason) record_cuts += check_cut(&trial, summary, data, 1 + 2 * set);
        }
        arena_free(&trial.arena);
    }
    assert_in_range(row_cuts, seeds->count / 2, UINT32_MAX);
    assert_in_range(record_cuts, seeds->count / 8, UINT32_MAX);
}

int main(int argc, char **argv) {
    Seeds seeds =
        argc == 3 ? (Seeds){strtoull(argv[1], NULL, 10), strtoull(argv[2], NULL, 10)} : (Seeds){1, USUAL_SEEDS};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(passes_keep_results, &seeds),
        cmocka_unit_test_prestate(summaries_are_as_promised, &seeds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
