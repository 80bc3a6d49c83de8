/* The `.uc` file and its text form: round trips, and input that is damaged or wrong. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>
#include <zlib.h>

#include "tests/unit/microcode_bench.h"

static Source *saved(Arena *arena, const UcFile *file, void (*save)(const UcFile *, FILE *)) {
    char *bytes = NULL;
    Source *source = ARENA_NEW(arena, Source);
    FILE *out = open_memstream(&bytes, &source->size);
    save(file, out);
    fclose(out);
    source->path = "saved";
    source->text = arena_string(arena, bytes, source->size);
    free(bytes);
    return source;
}

static Source *sample(Arena *arena, void (*save)(const UcFile *, FILE *)) {
    Diagnostics diag = {0};
    return saved(arena, microcode_assemble(arena, bench_text(arena, BENCH_SAMPLE), &diag), save);
}

static void expect_round_trip(Arena *arena, const UcFile *file) {
    Diagnostics diag = {0};
    const Source *bytes = saved(arena, file, microcode_write);
    const UcFile *read = microcode_read(arena, bytes, &diag);
    const UcFile *assembled = read ? microcode_assemble(arena, saved(arena, read, microcode_print), &diag) : NULL;
    diag_print(&diag, stderr);
    assert_non_null(assembled);
    const Source *again = saved(arena, assembled, microcode_write);
    assert_int_equal(again->size, bytes->size);
    assert_memory_equal(again->text, bytes->text, bytes->size);
}

static void text_assembles_to_the_same_bytes(void **state) {
    (void)state;
    Arena arena = {0};
    Diagnostics diag = {0};
    const UcFile *file = microcode_read(&arena, sample(&arena, microcode_write), &diag);
    expect_round_trip(&arena, file);
    const UcKernel *kernel = file->kernels.items;
    assert_string_equal(kernel->signature.place.source->path, "a \"b\".kc");
    assert_string_equal(type_name(&arena, kernel->signature.params.items[3].type->fields[1].type), "half2[2][3]");
    assert_int_equal(kernel->instructions.items[4].items[1].place.line, 4);
    assert_int_equal(bench_run(&arena, file, 5, NULL, &diag).y.items[4], 110);
    arena_free(&arena);
}

static void expect_refusal(const UcFile *file, Diagnostics *diag, const char *expected) {
    assert_null(file);
    if (!strstr(diag->messages.items[0].full, expected))
        fail_msg("%s lacks %s", diag->messages.items[0].full, expected);
    diag_free(diag);
}

static void damaged_files_are_refused(void **state) {
    (void)state;
    Arena arena = {0};
    Diagnostics diag = {0};
    Source *bytes = sample(&arena, microcode_write);
    char *text = (char *)bytes->text;
    for (size_t at = 0; at < bytes->size; at++) {
        text[at] ^= 2;
        expect_refusal(microcode_read(&arena, bytes, &diag), &diag,
                       at < 8    ? "not a streamc microcode file"
                       : at == 8 ? "format version 3"
                       : at < 12 ? "newer"
                                 : "checksum");
        text[at] ^= 2;
        expect_refusal(microcode_read(&arena, &(Source){"cut", text, .size = at}, &diag), &diag, "microcode");
    }
    arena_free(&arena);
}

/* Each byte changed in turn, with the checksum made right: refused with a message, or else good in every way. */
static void change_each_byte(Source *source, size_t first, const char *changes, bool is_text) {
    char *text = (char *)source->text;
    size_t end = source->size - (is_text ? 0 : 4);
    for (size_t at = first; at < end; at++) {
        char original = text[at];
        for (const char *change = changes; *change; change++) {
            Arena arena = {0};
            Diagnostics diag = {0};
            text[at] = (char)(is_text ? *change : original + *change);
            uint32_t checksum = (uint32_t)crc32_z(0, (const Bytef *)text, end);
            for (size_t k = 0; !is_text && k < 4; k++) text[end + k] = (char)(checksum >> (8 * k));
            const UcFile *file = (is_text ? microcode_assemble : microcode_read)(&arena, source, &diag);
            assert_true(!file == (diag.errors > 0));
            if (file) expect_round_trip(&arena, file);
            diag_free(&diag);
            arena_free(&arena);
        }
        text[at] = original;
    }
}

static void changed_files_never_crash(void **state) {
    (void)state;
    Arena arena = {0};
    Source *bytes = sample(&arena, microcode_write);
    change_each_byte(bytes, 12 + 2 + strlen(bytes->text + 14) - 20, "\x01\xff\x80\x70", false);
    Source *text = sample(&arena, microcode_print);
    change_each_byte(text, (size_t)(strstr(text->text, "\nend") - text->text), "9\n", true);
    arena_free(&arena);
}

static void errors_in_text_have_places(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"0: aul0 copy m[0]", "k.asm:23:4: error: there is no unit 'aul0'; did you mean 'alu0'?"},
        {"0: alu0 add m[0]", "k.asm:23:9: error: there is no operation 'add'"},
        {"0: alu0 copy m[0", "k.asm:23:17: error: expected ']', saw the line's end"},
        {"0: alu0 copy slow0.0[0]", "unit alu0 has no such input"},
        {"0: c0 immediate 4294967296", "does not fit 32 bits"},
        {"0: c0 jump there", "k.asm:23:12: error: there is no label 'there'"},
        {"0:;0:", "k.asm:24:1: error: the label '0' is used twice"},
        {"c0 cid", "expected a label"},
        {"0: io0 read a", "'a' is not a stream"},
        {"pipeline 1;0: c0 loop 0", "expected 'pipeline'"},
        {"0: c0 cid @ 7:7;c0 cid @ 8:8", "k.asm:24:1: error: bad microcode in kernel k, instruction 0 (cid)"},
        {"end;kernel big(int[65536][65536] t)", "too large"},
    };
    Arena arena = {0};
    Diagnostics diag = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refusal(microcode_assemble(&arena, bench_text(&arena, cases[i][0]), &diag), &diag, cases[i][1]);
    Source newer = {"newer.asm", "# a comment\r\nmicrocode 2\r\n", .size = 26};
    expect_refusal(microcode_assemble(&arena, &newer, &diag), &diag,
                   "newer.asm:2:11: error: this is microcode of format version 2");
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_assembles_to_the_same_bytes), cmocka_unit_test(damaged_files_are_refused),
        cmocka_unit_test(changed_files_never_crash), cmocka_unit_test(errors_in_text_have_places)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
