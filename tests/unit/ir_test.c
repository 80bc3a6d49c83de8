/* The IR's text form and verifier, and the interpreter on IR written by hand. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "runtime/interp/interp.h"

static const char SAMPLE[] = "lanes 4\n"
                             "\n"
                             "file \"a \\22b\\22.kc\"\n"
                             "kernel sums(value gain: [2]int, input x: Pair{a: int, b: [1]uint}, output y: int, "
                             "result total: int) @1:1 {\n"
                             "  array[0] \"table\" 2 = 7, 0x12345678\n"
                             "  array[1] \"gain\" 2 = $0\n"
                             "  branch @2:1 @3:1 @0:0 @1:9\n"
                             "  loop _, %3 role=main unroll=2 @2:1 {\n"
                             "    %1 = phi 0, %10 name=\"sum\" @2:1\n"
                             "    %2 = ready[0] 1 @2:1\n"
                             "    %3 = any %2 @2:1\n"
                             "    if %3 @2:1 {\n"
                             "      %4 = take[0] %2 @3:1\n"
                             "      %5 = field %4 word=1 @3:1\n"
                             "      %6 = load[1] 1 @3:1\n"
                             "      %7 = mul.int %5, %6 @3:1\n"
                             "      put[1] %2, %7 @4:1\n"
                             "      %8 = add.int %1, %7 @4:1\n"
                             "      %9 = select %2, %8, %1 @4:1\n"
                             "    }\n"
                             "    %10 = merge %9, %1 @2:1\n"
                             "  }\n"
                             "  %11 = exit %1 @2:1\n"
                             "  %12 = reduce.add.int %11 @5:1\n"
                             "  print 1, cid type=int text=\"lane\" @5:1\n"
                             "  result[0] %12 @5:1\n"
                             "}\n";

static Module *parse(Arena *arena, const char *text, Diagnostics *diag) {
    Source source = {"test.ir", text, .size = strlen(text)};
    return ir_parse(arena, ARENA_COPY(arena, Source, &source, 1), diag);
}

static void text_reads_back(void **state) {
    (void)state;
    Arena arena = {0};
    Diagnostics diag = {0};
    const Module *module = parse(&arena, SAMPLE, &diag);
    diag_print(&diag, stderr);
    assert_non_null(module);
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    ir_print(module, out);
    fclose(out);
    assert_string_equal(text, SAMPLE);
    free(text);
    arena_free(&arena);
}

static void interpreter_runs_a_partial_row(void **state) {
    (void)state;
    Arena arena = {0};
    Diagnostics diag = {0};
    const Module *module = parse(&arena, SAMPLE, &diag);
    Word gain[] = {5, 3};
    Word x[] = {0, 1, 0, 2, 0, 3, 0, 4, 0, 5};
    const Word y[] = {3, 6, 9, 12, 15};
    Binding bindings[] = {binding_of_words(gain, COUNT_OF(gain)), binding_of_words(x, COUNT_OF(x)), {0}, {0}};
    assert_true(interp_run(module, module->functions.items[0], bindings, NULL, &diag));
    assert_int_equal(binding_word_count(bindings[2]), COUNT_OF(y));
    assert_memory_equal(binding_words(bindings[2]), y, sizeof y);
    assert_int_equal(binding_words(bindings[3])[0], 45);
    free(bindings[2].data);
    free(bindings[3].data);
    arena_free(&arena);
}

static void broken_ir_is_refused(void **state) {
    (void)state;
    static const struct {
        const char *good, *bad, *message;
    } cases[] = {
        {"lanes 4", "lanes 3", "power of two"},
        {"mul.int %5", "mul.bool %5", "no instruction"},
        {"mul.int %5, %6", "mul.int %5", "ill-formed"},
        {"any %2", "any %2, %2", "number of operands"},
        {"any %2", "any %77", "not defined"},
        {"any %2", "any %9", "not in scope"},
        {"add.int %1, %7", "add.int %1, %4", "no value"},
        {"merge %9, %1", "merge %9, %9", "not in scope"},
        {"reduce.add.int %11", "reduce.add.int %1", "not in scope"},
        {"exit %1", "exit %2", "no phi"},
        {"kernel ", "kernel a.", "expected a name"},
        {"loop _, %3", "loop _, _", "neither"},
        {"take[0]", "take[1]", "ill-formed"},
        {"put[1] %2, %7", "put[1] %2", "ill-formed"},
        {"%4 word=1", "%4 word=2", "ill-formed"},
        {"load[1]", "load[2]", "ill-formed"},
        {"2 = $0", "2 = $1", "passes the last argument"},
        {"result[0] %12", "host.drop slot=0", "ill-formed"},
        {"%6 = load", "%5 = load", "defined twice"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Arena arena = {0};
        Diagnostics diag = {0};
        const char *at = strstr(SAMPLE, cases[i].good);
        assert_non_null(at);
        const char *text =
            arena_format(&arena, "%.*s%s%s", (int)(at - SAMPLE), SAMPLE, cases[i].bad, at + strlen(cases[i].good));
        assert_null(parse(&arena, text, &diag));
        assert_int_equal(diag.errors, 1);
        if (!strstr(diag.messages.items[0].text, cases[i].message)) fail_msg("%s", diag.messages.items[0].full);
        diag_free(&diag);
        arena_free(&arena);
    }
}

static void text_cut_anywhere_is_refused_or_whole(void **state) {
    (void)state;
    for (size_t length = 0; length + 1 < strlen(SAMPLE); length++) {
        Arena arena = {0};
        Diagnostics diag = {0};
        const Module *module = parse(&arena, arena_string(&arena, SAMPLE, length), &diag);
        assert_true(module ? module->functions.count == 0 : diag.errors == 1);
        diag_free(&diag);
        arena_free(&arena);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_reads_back),
        cmocka_unit_test(interpreter_runs_a_partial_row),
        cmocka_unit_test(broken_ir_is_refused),
        cmocka_unit_test(text_cut_anywhere_is_refused_or_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
