/* Native code as a program holds it through streamc.h: calls, blocks, and saving it for another compiler. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "driver/api/streamc.h"

#include <cmocka.h>

static const char SOURCE[] = "const int STEP = 1;\n"
                             "kernel twice(istream<int> x, ostream<int> y, int& n) lanes(1) {\n"
                             "    loop (x) { int v; x >> v; y << v << v + STEP; n++; }\n"
                             "}\n"
                             "program pick(int at, istream<int> x, int& r) {\n"
                             "    assert(at != 7, \"not seven\");\n"
                             "    r = x[at];\n"
                             "}\n";

enum { TWICE, PICK };

static StreamcCompiler *load(StreamcOptions options) {
    StreamcCompiler *compiler = streamc_new(&options);
    assert_int_equal(streamc_load_text(compiler, "k.kc", SOURCE, strlen(SOURCE)), STREAMC_SUCCESS);
    return compiler;
}

static const StreamcCode *code_of(StreamcCompiler *compiler, size_t entry, StreamcCodeOptions options) {
    const StreamcCode *code = NULL;
    assert_int_equal(streamc_code(compiler, streamc_entry(compiler, entry), &options, &code), STREAMC_SUCCESS);
    return code;
}

static void a_call_sizes_its_outputs_or_says_what_they_need(void **state) {
    (void)state;
    StreamcCompiler *compiler = load((StreamcOptions){0});
    const StreamcCode *code = code_of(compiler, TWICE, (StreamcCodeOptions){0});
    StreamcFailure failure;
    int32_t x[4] = {10, 20}, n = 0;

    StreamcBuffer buffers[] = {{x, .length = 2}, {0}, {.data = &n}};
    assert_int_equal(streamc_call(code, buffers, &failure), STREAMC_SUCCESS);
    assert_memory_equal(buffers[1].data, ((int32_t[]){10, 11, 20, 21}), sizeof x);
    assert_int_equal(n, 2);
    free(buffers[1].data);

    buffers[1] = (StreamcBuffer){x, .capacity = 3};
    assert_int_equal(streamc_call(code, buffers, &failure), STREAMC_ERROR_SPACE);
    assert_string_equal(failure.text, "'y' needs room for 4 records, and has room for 3");
    buffers[1].capacity = buffers[1].length;
    assert_int_equal(streamc_call(code, buffers, &failure), STREAMC_SUCCESS);
    assert_memory_equal(x, ((int32_t[]){10, 11, 20, 21}), sizeof x);

    buffers[2].data = x;
    assert_int_equal(streamc_call(code, buffers, &failure), STREAMC_ERROR_USAGE);
    assert_string_equal(failure.text, "'y' and 'n' are both written, and overlap");
    assert_null(streamc_blocks_open(code));
    streamc_free(compiler);
}

static void blocks_keep_what_does_not_fit(void **state) {
    (void)state;
    StreamcCompiler *compiler = load((StreamcOptions){0});
    const StreamcCode *code = code_of(compiler, TWICE, (StreamcCodeOptions){.blocks = true});
    StreamcBlocks *blocks = streamc_blocks_open(code);
    StreamcFailure failure;
    int32_t x[] = {10, 20}, y[3], n = -1;

    StreamcBuffer buffers[] = {{x, .length = 2}, {y, .capacity = 3}, {.data = &n}};
    assert_int_equal(streamc_call(code, buffers, &failure), STREAMC_ERROR_USAGE);
    assert_int_equal(streamc_blocks_push(blocks, buffers, &failure), STREAMC_ERROR_SPACE);
    assert_int_equal(buffers[1].length, 4);
    assert_memory_equal(y, ((int32_t[]){10, 11, 20}), sizeof y);
    assert_int_equal(n, -1);

    buffers[0].length = 1;
    buffers[1] = (StreamcBuffer){0};
    assert_int_equal(streamc_blocks_finish(blocks, buffers, &failure), STREAMC_SUCCESS);
    assert_int_equal(buffers[1].length, 3);
    assert_memory_equal(buffers[1].data, ((int32_t[]){21, 10, 11}), sizeof y);
    assert_int_equal(n, 3);

    free(buffers[1].data);
    streamc_blocks_close(blocks);
    streamc_free(compiler);
}

static void saved_code_runs_and_explains_its_failures(void **state) {
    (void)state;
    char *saved = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&saved, &size);
    StreamcCompiler *compiler = load((StreamcOptions){0});
    streamc_code_save(code_of(compiler, PICK, (StreamcCodeOptions){0}), out);
    fclose(out);
    streamc_free(compiler);

    compiler = load((StreamcOptions){0});
    const StreamcCode *code = NULL;
    StreamcCodeOptions cut_short = {.saved = saved, .saved_size = size - 1};
    assert_int_equal(streamc_code(compiler, streamc_entry(compiler, PICK), &cut_short, &code), STREAMC_ERROR_FAULT);
    code = code_of(compiler, PICK, (StreamcCodeOptions){.saved = saved, .saved_size = size});
    free(saved);

    StreamcFailure failure;
    int32_t at = 1, x[] = {10, 20}, r = 0;
    StreamcBuffer buffers[] = {{.data = &at}, {x, .length = 2}, {.data = &r}};
    assert_int_equal(streamc_call(code, buffers, &failure), STREAMC_SUCCESS);
    assert_int_equal(r, 20);

    at = 2;
    assert_int_equal(streamc_call(code, buffers, &failure), STREAMC_ERROR_FAULT);
    assert_string_equal(failure.text, "index 2 is out of range for a stream of 2 records");
    assert_int_equal(streamc_explain(compiler, code, &failure), STREAMC_ERROR_FAULT);
    assert_int_equal(streamc_message(compiler, 0)->start.line, 7);

    at = 7;
    assert_int_equal(streamc_call(code, buffers, &failure), STREAMC_ERROR_FAULT);
    streamc_explain(compiler, code, &failure);
    assert_string_equal(streamc_message(compiler, 0)->text, "assertion failed: not seven");
    streamc_free(compiler);
}

typedef struct {
    char *bytes;
    size_t size;
} CodeKey;

static CodeKey key_of(StreamcOptions options, size_t entry, bool blocks) {
    CodeKey key = {0};
    FILE *out = open_memstream(&key.bytes, &key.size);
    StreamcCompiler *compiler = load(options);
    assert_int_equal(streamc_code_key(compiler, streamc_entry(compiler, entry), blocks, out), STREAMC_SUCCESS);
    fclose(out);
    streamc_free(compiler);
    return key;
}

/* Frees the second. */
static bool keys_match(CodeKey a, CodeKey b) {
    bool match = a.size == b.size && memcmp(a.bytes, b.bytes, a.size) == 0;
    free(b.bytes);
    return match;
}

static void a_key_follows_what_changes_the_code(void **state) {
    (void)state;
    CodeKey usual = key_of((StreamcOptions){0}, TWICE, false);
    assert_true(keys_match(usual, key_of((StreamcOptions){.threads = 3}, TWICE, false)));
    assert_false(keys_match(usual, key_of((StreamcOptions){0}, PICK, false)));
    assert_false(keys_match(usual, key_of((StreamcOptions){0}, TWICE, true)));

    StreamcOptions others[] = {{.defines = (const char *[]){"STEP=2", NULL}},
                               {.lanes = 4},
                               {.cpu = "core2"},
                               {.fast_math = true},
                               {.flush_subnormals = true}};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        assert_false(keys_match(usual, key_of(others[i], TWICE, false)));
    free(usual.bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_sizes_its_outputs_or_says_what_they_need),
        cmocka_unit_test(blocks_keep_what_does_not_fit),
        cmocka_unit_test(saved_code_runs_and_explains_its_failures),
        cmocka_unit_test(a_key_follows_what_changes_the_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
