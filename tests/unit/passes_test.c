/* What the passes leave in main loops, what the analyses say of kernels, and the corners of their arithmetic. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "frontend/frontend.h"
#include "ir/analysis/rounds.h"
#include "ir/analysis/usage.h"
#include "ir/passes/passes.h"
#include "runtime/interp/interp.h"
#include "tests/unit/verified_form.h"

static const Source *source_of(Arena *arena, const char *text) {
    Source source = {"test", text, .size = strlen(text)};
    return ARENA_COPY(arena, Source, &source, 1);
}

static const Module *compile(Arena *arena, const Source *source, uint32_t lanes) {
    Diagnostics diag = {0};
    const Checked *checked = frontend_check(arena, source, (FrontendOptions){.lanes = lanes}, &diag);
    const Module *module = checked ? frontend_lower(arena, checked, NULL, false, &diag) : NULL;
    diag_print(&diag, stderr);
    diag_free(&diag);
    assert_non_null(module);
    return module;
}

static const Function *parse(Arena *arena, const char *text) {
    Diagnostics diag = {0};
    const Module *module = ir_parse(arena, source_of(arena, text), &diag);
    diag_print(&diag, stderr);
    diag_free(&diag);
    assert_non_null(module);
    return module->functions.items[0];
}

typedef void (*Describe)(Arena *arena, const Function *kernel, FILE *out);

/* Compares a description of each kernel in a file with the comment on the line before it. */
static void check_expectations(const char *path, Describe describe) {
    Arena arena = {0};
    Diagnostics diag = {0};
    const Source *source = source_read(&arena, path, SIZE_MAX / 2, NOWHERE, &diag);
    assert_non_null(source);
    const Module *module = compile(&arena, source, 8);
    uint32_t wrong = 0;
    for (uint32_t i = 0; i < module->functions.count; i++) {
        const Function *kernel = module->functions.items[i];
        char *text = NULL;
        size_t length = 0;
        FILE *out = open_memstream(&text, &length);
        fputs("// expect:", out);
        describe(&arena, kernel, out);
        fclose(out);
        if (text[length - 1] == ';') text[length - 1] = '\0';
        const char *line = source_line(source, kernel->signature.place.line - 1, &length);
        if (strcmp(text, arena_string(&arena, line, length)) != 0) {
            fprintf(stderr, "%s: `%s` gives\n%s\n", path, kernel->signature.name, text);
            wrong++;
        }
        free(text);
    }
    arena_free(&arena);
    assert_int_equal(wrong, 0);
}

static void list_instrs(Arena *arena, const Function *function, const Block *block, FILE *out) {
    FOR_EACH(value, *block) {
        const Instr *instr = ir_at(function, value);
        bool computes = instr->kind == INSTR_ARITH || instr->kind == INSTR_MICRO;
        bool is_access = instr->kind == INSTR_TAKE || instr->kind == INSTR_PUT || instr->kind == INSTR_STORE;
        bool is_masked = is_access && !ir_is_constant(function, instr->operands[instr->kind == INSTR_STORE ? 2 : 0], 1);
        if (instr->kind == INSTR_FIELD) continue;
        fprintf(out, " %s%s", computes ? micro_name(arena, instr_micro_op(instr)) : instr_kind_name(instr->kind),
                is_masked ? "?" : "");
    }
}

static void list_first_inner_loop(Arena *arena, const Function *function, FILE *out) {
    Usage usage = usage_of(arena, function);
    assert_int_equal(usage.live_count, usage.order.count);
    FOR_EACH(value, usage.order) {
        const Instr *loop = ir_at(function, value);
        if (loop->kind != INSTR_LOOP || loop->region->role != ROLE_MAIN || usage_holds(&usage, value, INSTR_LOOP))
            continue;
        fprintf(out, "%s%s", loop->operands[LOOP_COUNT] ? " count" : "", loop->operands[LOOP_AGAIN] ? " again" : "");
        list_instrs(arena, function, &loop->region->phis, out);
        list_instrs(arena, function, &loop->region->body, out);
        return;
    }
}

static void describe_main_loop(Arena *arena, const Function *kernel, FILE *out) {
    list_first_inner_loop(arena, verified_form(arena, kernel, FORM_CLUSTER), out);
}

static void main_loops_hold_only_their_work(void **state) {
    (void)state;
    check_expectations("tests/passes/main_loops.kc", describe_main_loop);
}

static void describe_obstacle(const Function *kernel, const char *question, Obstacle obstacle, FILE *out) {
    if (obstacle.reason)
        fprintf(out, " %s +%u: %s;", question, obstacle.place.line - kernel->signature.place.line, obstacle.reason);
}

static void describe_rounds(Arena *arena, const Function *kernel, FILE *out) {
    static const char *const carries[] = {
        [CARRY_INDUCTION] = "induction", [CARRY_LAST] = "last", [CARRY_STATE] = "state"};
    static const char *const sharings[] = {"unused", "read-only", "private", "summed", "carried"};
    const Function *optimized = verified_form(arena, kernel, FORM_VECTOR);
    const Rounds *rounds = rounds_of(arena, optimized, rounds_main_loop(optimized));
    const KernelSummary *summary = passes_summarize(arena, kernel);
    for (uint32_t i = 0; i < ir_at(optimized, rounds->loop)->region->phis.count; i++) {
        Carry carry = rounds->carries[i];
        if (carry.kind == CARRY_REDUCTION)
            fprintf(out, " reduction %s;", op_name(carry.op));
        else
            fprintf(out, " %s;", carries[carry.kind]);
    }
    for (uint32_t a = 0; a < optimized->arrays.count; a++) fprintf(out, " %s;", sharings[rounds->arrays[a]]);
    fputs(" needs", out);
    for (uint32_t s = 0; s < kernel->streams.count; s++)
        if (signature_stream(&kernel->signature, s)->kind == PARAM_INPUT) fprintf(out, " %u", rounds->needs[s]);
    fputs(summary->streams[kernel->streams.count - 1].length.exact ? "; exact;" : ";", out);
    describe_obstacle(kernel, "lanes", rounds->lanes_interact, out);
    describe_obstacle(kernel, "rounds", rounds->dependence, out);
    if (!rounds->dependence.reason) describe_obstacle(kernel, "rows", summary->not_stateless, out);
    if (!summary->not_stateless.reason) describe_obstacle(kernel, "anywhere", summary->not_by_record, out);
}

static void analyses_name_the_obstacle(void **state) {
    (void)state;
    check_expectations("tests/passes/rounds.kc", describe_rounds);
}

/* For a call in which each argument is 100, and each table has 7 records. */
static Word evaluate(const Function *formula, Value value) {
    const Instr *instr = ir_at(formula, value);
    if (instr->kind == INSTR_CONST) return instr->word;
    if (instr->kind != INSTR_ARITH) return instr->kind == INSTR_ARGUMENT ? 100 : 7;

    Word words[MAX_OPERANDS] = {0};
    for (uint32_t k = 0; k < instr->operand_count; k++) words[k] = evaluate(formula, instr->operands[k]);
    return op_eval(instr->op, instr->type, words[0], words[1], words[2]);
}

static void describe_reach(WindowReach reach, FILE *out) {
    Word records = reach.kind == REACH_COMPUTED ? evaluate(reach.formula, reach.value) : reach.records;
    if (reach.kind == REACH_COMPUTED) fputs(" computed", out);
    if (records == UNBOUNDED_REACH)
        fputs(" unbounded;", out);
    else
        fprintf(out, " %u;", records);
}

static void describe_window(Arena *arena, const Function *kernel, FILE *out) {
    StreamWindow window = passes_summarize(arena, kernel)->streams[0].window;
    fputs(window.is_far ? " far;" : " near;", out);
    describe_reach(window.behind, out);
    describe_reach(window.ahead, out);
}

static void windows_are_bounded_where_they_can_be(void **state) {
    (void)state;
    check_expectations("tests/passes/windows.kc", describe_window);
}

/* Runs a kernel `(int a, int b, istream<int> x, ostream<int> y)` as it is and optimised. */
static void check_same_output(const Module *module, const Function *optimized, Word a, Word b, Binding x) {
    Binding expected[] = {binding_of_words(&a, 1), binding_of_words(&b, 1), x, {0}};
    Binding got[] = {binding_of_words(&a, 1), binding_of_words(&b, 1), x, {0}};
    Diagnostics diag = {0};
    assert_true(interp_run(module, module->functions.items[0], expected, NULL, &diag));
    assert_true(interp_run(module, optimized, got, NULL, &diag));
    assert_int_equal(binding_word_count(got[3]), binding_word_count(expected[3]));
    assert_memory_equal(binding_words(got[3]), binding_words(expected[3]), got[3].bytes);
    free(expected[3].data);
    free(got[3].data);
}

static void check_division_by(Word divisor) {
    static const Word bases[] = {0, 0x7fffffff, 0x80000000, 0xffffffff, 0x3fffffff, 0xc0000000, 65535};
    Arena arena = {0};
    const char *text =
        arena_format(&arena,
                     "const uint U = %uu; const int S = int(U);\n"
                     "kernel k(int a, int b, istream<int> x, ostream<int> y) {\n"
                     "    loop (x) { int v; x >> v; y << v / S << v %% S << uint(v) / U << uint(v) %% U;\n"
                     "               y << (v & 0x7fffffff) / S << (v & 65535) %% S; }\n}\n",
                     divisor);
    const Module *module = compile(&arena, source_of(&arena, text), 4);
    const Function *optimized = verified_form(&arena, module->functions.items[0], FORM_CLUSTER);
    for (Value value = 1; value < optimized->instrs.count; value++)
        assert_false(match_op(optimized, value, OP_DIV) || match_op(optimized, value, OP_REM));
    /* A reciprocal is first wrong next to a multiple at an end of the range. */
    IndexList words = {0};
    for (size_t i = 0; i < COUNT_OF(bases); i++) {
        Word near[] = {bases[i], bases[i] - op_eval(OP_REM, WORD_UINT, bases[i], divisor, 0),
                       bases[i] - op_eval(OP_REM, WORD_INT, bases[i], divisor, 0)};
        for (uint32_t k = 0; k < 3 * COUNT_OF(near); k++) LIST_PUSH(&arena, words, near[k / 3] + k % 3 - 1);
    }
    check_same_output(module, optimized, 0, 0, binding_of_words(words.items, words.count));
    arena_free(&arena);
}

static void division_by_constants_is_exact(void **state) {
    (void)state;
    for (Word divisor = -30U; divisor != 130; divisor++) check_division_by(divisor);
    for (uint32_t power = 8; power < 32; power++)
        for (Word step = 0; step < 3; step++) check_division_by((1U << power) + step - 1);
    for (Word divisor = 641; divisor > 100; divisor = divisor > INT32_MAX ? 0 : divisor * 2 + 3)
        check_division_by(divisor);
}

static void counts_hold_where_counters_wrap(void **state) {
    (void)state;
    static const char *const types[] = {"int", "uint"};
    static const char *const tests[] = {"<", "<=", ">", ">=", "!="};
    static const char *const steps[] = {"1", "-1", "4", "-4", "3", "-3", "0x40000000", "0x50000001", "-0x50000001"};
    static const Word ends[] = {0, 1, 6, -1U, -6U, 0x7fffffff, 0x7ffffffa, 0x80000000, 0x80000005};
    for (size_t i = 0; i < COUNT_OF(types) * COUNT_OF(tests) * COUNT_OF(steps); i++) {
        Arena arena = {0};
        const char *type = types[i % COUNT_OF(types)];
        const char *text = arena_format(
            &arena,
            "kernel k(int a, int b, istream<int> x, ostream<int> y) {\n"
            "    int rounds = cid();\n"
            "    for (%s i = a; i %s %s(b); i += %s) { y << i; rounds += 2; if (all(rounds > 24)) break; }\n}\n",
            type, tests[i / COUNT_OF(types) % COUNT_OF(tests)], type, steps[i / COUNT_OF(types) / COUNT_OF(tests)]);
        const Module *module = compile(&arena, source_of(&arena, text), 2);
        const Function *optimized = verified_form(&arena, module->functions.items[0], FORM_CLUSTER);
        for (size_t k = 0; k < COUNT_OF(ends) * COUNT_OF(ends); k++)
            check_same_output(module, optimized, ends[k / COUNT_OF(ends)], ends[k % COUNT_OF(ends)], (Binding){0});
        arena_free(&arena);
    }
}

/* While `first` is taken to be 0, `second` seems to stay 0 too. */
static void hopeful_ranges_are_withdrawn(void **state) {
    (void)state;
    static const char text[] =
        "kernel k(int a, int b, istream<int> x, ostream<int> y) {\n"
        "    int first, second;\n"
        "    loop (x) { int v; x >> v; second = max(min(v, first), second); first = max(first, v); }\n"
        "    y << second;\n"
        "}\n";
    Arena arena = {0};
    Word words[] = {5, 3, 9, 7, 1, 8};
    const Module *module = compile(&arena, source_of(&arena, text), 2);
    const Function *optimized = verified_form(&arena, module->functions.items[0], FORM_VECTOR);
    check_same_output(module, optimized, 0, 0, binding_of_words(words, COUNT_OF(words)));
    arena_free(&arena);
}

static const char LOWERED[] = "lanes 4\n"
                              "kernel k(value n: int, input x: int, output y: int) {\n"
                              "  loop 10, _ role=main {\n"
                              "    %1 = phi 3, %9 name=\"i\"\n"
                              "    %2 = phi 0, %10 name=\"sum\"\n"
                              "    %3 = micro.read[0]\n"
                              "    %4 = micro.read[0]\n"
                              "    %5 = micro.length[0]\n"
                              "    %6 = lt.int %3, %5\n"
                              "    %7 = lt.int %3, %5\n"
                              "    if %6 {\n"
                              "      %8 = select %7, %1, %2\n"
                              "      micro.write[1] %8\n"
                              "    }\n"
                              "    %9 = add.int %1, 2\n"
                              "    %10 = add.int %2, %3\n"
                              "  }\n"
                              "}\n";

static void facts_follow_counters_through_loops(void **state) {
    (void)state;
    Arena arena = {0};
    const Function *function = parse(&arena, LOWERED);
    const Fact *facts = facts_of(&arena, function);
    const Block *phis = &ir_at(function, function->body.items[0])->region->phis;
    assert_true(facts[phis->items[0]].uniform);
    assert_int_equal(facts[phis->items[0]].low, 3);
    assert_int_equal(facts[phis->items[0]].high, 21);
    assert_false(facts[phis->items[1]].uniform);
    arena_free(&arena);
}

/* Both reads stay, and so does the select: the `if` runs when any lane holds, not every one. */
static void tidying_respects_micro_operations(void **state) {
    (void)state;
    Arena arena = {0};
    const Function *tidy = passes_tidy(&arena, parse(&arena, LOWERED), 0);
    const Block *body = &ir_at(tidy, tidy->body.items[1])->region->body;
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    list_instrs(&arena, tidy, &tidy->body, out);
    list_instrs(&arena, tidy, body, out);
    list_instrs(&arena, tidy, &ir_at(tidy, body->items[3])->region->body, out);
    fclose(out);
    assert_string_equal(text, " length loop read read lt.int if add.int add.int select write");
    assert_string_equal(ir_at(tidy, ir_at(tidy, tidy->body.items[1])->region->phis.items[1])->name, "sum");
    free(text);
    arena_free(&arena);
}

static void small_ifs_are_flattened_only_for_a_cluster(void **state) {
    (void)state;
    static const char text[] = "lanes 4\n"
                               "kernel k(value n: int, output y: int) {\n"
                               "  loop $0, _ role=main {\n"
                               "    %1 = phi 0, %3\n"
                               "    %2 = and %1, 1\n"
                               "    if %2 {\n"
                               "      print 1, %1 type=int text=\"odd\"\n"
                               "      put[0] 1, %1\n"
                               "    }\n"
                               "    %3 = add.int %1, 1\n"
                               "  }\n"
                               "}\n";
    Arena arena = {0};
    char *listed = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&listed, &length);
    list_first_inner_loop(&arena, verified_form(&arena, parse(&arena, text), FORM_CLUSTER), out);
    list_first_inner_loop(&arena, verified_form(&arena, parse(&arena, text), FORM_VECTOR), out);
    fclose(out);
    assert_string_equal(listed, " count phi and put? add.int count phi and if add.int");
    free(listed);
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(main_loops_hold_only_their_work),
        cmocka_unit_test(analyses_name_the_obstacle),
        cmocka_unit_test(windows_are_bounded_where_they_can_be),
        cmocka_unit_test(division_by_constants_is_exact),
        cmocka_unit_test(counts_hold_where_counters_wrap),
        cmocka_unit_test(hopeful_ranges_are_withdrawn),
        cmocka_unit_test(facts_follow_counters_through_loops),
        cmocka_unit_test(tidying_respects_micro_operations),
        cmocka_unit_test(small_ifs_are_flattened_only_for_a_cluster),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
