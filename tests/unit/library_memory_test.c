/* Makes the allocations of each kind of call fail, and checks that the call says so, leaks nothing, and works when it
 * is tried again with the same compiler.
 *
 * This program replaces `malloc` for the whole process. `library_memory_test N [TEST]` tries N places in each call.
 */
#include <errno.h>
#include <malloc.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "driver/api/streamc.h"

#include <cmocka.h>

static long most_places = 40;
static atomic_long allocations, live_blocks, live_bytes;

/* The allocations with these numbers fail. */
static atomic_long first_failing, last_failing;

/* So does any that would take `live_bytes` past this, unless it is zero. */
static atomic_long byte_limit;

/* A sanitizer has its own `malloc`. */
#ifndef __SANITIZE_ADDRESS__
void *system_malloc(size_t size) __asm__("__libc_malloc");
void *system_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *system_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");
void system_free(void *block) __asm__("__libc_free");

static bool may_allocate(size_t size) {
    long number = ++allocations;
    bool fits = !byte_limit || live_bytes + (long)size <= byte_limit;
    if (fits && (number < first_failing || number > last_failing)) return true;
    errno = ENOMEM;
    return false;
}

static void *counted(void *block) {
    live_blocks += block != NULL;
    live_bytes += (long)malloc_usable_size(block);
    return block;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
void *malloc(size_t size) { return may_allocate(size) ? counted(system_malloc(size)) : NULL; }

void *calloc(size_t count, size_t size) {
    return may_allocate(count * size) ? counted(system_calloc(count, size)) : NULL;
}

void *aligned_alloc(size_t alignment, size_t size) {
    return may_allocate(size) ? counted(system_memalign(alignment, size)) : NULL;
}

int posix_memalign(void **block, size_t alignment, size_t size) {
    *block = aligned_alloc(alignment, size);
    return *block ? 0 : ENOMEM;
}

void free(void *block) {
    live_blocks -= block != NULL;
    live_bytes -= (long)malloc_usable_size(block);
    system_free(block);
}

void *realloc(void *block, size_t size) {
    void *moved = malloc(size);
    if (!moved || !block) return moved;

    size_t held = malloc_usable_size(block);
    memcpy(moved, block, held < size ? held : size);
    free(block);
    return moved;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
#endif

static const char SOURCE[] = "kernel scale(int width, int height, istream<int> x, ostream<int> y) {\n"
                             "    loop (x) { int v; x >> v; y << width * v; }\n"
                             "}\n"
                             "program both(istream<int> x, ostream<int> y, int& n) {\n"
                             "    stream<int> t; scale(2, 0, x, t); scale(3, 0, t, y); y << t[0:1]; n = len(y);\n"
                             "}\n";

/* What a trial writes. It is unbuffered and needs no memory. */
static char written[1 << 18];
static FILE *out;

typedef StreamcStatus LibraryTrial(StreamcCompiler *compiler, int variant);

static StreamcStatus run(StreamcCompiler *compiler, int engine) {
    StreamcBuffer buffers[] = {{(int32_t[]){1, 2, 3}, .length = 3}, {0}, {0}};
    StreamcStatus status =
        streamc_run(compiler, streamc_entry(compiler, 1), buffers, 3, &(StreamcRunOptions){.engine = engine});

    for (int i = 1; i < 3; i++) {
        if (buffers[i].data) fwrite(buffers[i].data, sizeof(int32_t), buffers[i].length, out);
        free(buffers[i].data);
    }
    return status;
}

static StreamcStatus emit(StreamcCompiler *compiler, int kind) {
    return streamc_emit(compiler, NULL, &(StreamcEmitOptions){.kind = kind}, out);
}

static StreamcStatus report(StreamcCompiler *compiler, int format) {
    return streamc_report(
        compiler, NULL,
        &(StreamcReportOptions){.engine = STREAMC_ON_SIM,
                                .format = format,
                                .bindings = format == STREAMC_FORMAT_HTML ? (const char *[]){"x=1,2", NULL} : NULL},
        out);
}

static StreamcStatus sweep(StreamcCompiler *compiler, int format) {
    StreamcSweepOptions options = {(const char *[]){"lanes=2,4", "length=4,8", NULL}, .format = format};
    return streamc_sweep(compiler, streamc_entry(compiler, 1), &options, out);
}

/* Writes a file in one format, and reads it back. */
static StreamcStatus convert(StreamcCompiler *compiler, int variant) {
    static const char *const formats[] = {"bin", "csv", "npy", "png", "wav"};
    const StreamcEntry *entry = streamc_entry(compiler, 0);
    FILE *file = tmpfile();
    if (!file) return STREAMC_ERROR_MEMORY;
    setvbuf(file, NULL, _IONBF, 0);
    char output[64];
    snprintf(output, sizeof output, "y=%s:/dev/fd/%d", formats[variant], fileno(file));
    char input[64];
    snprintf(input, sizeof input, "x=%s", output + 2);

    StreamcStatus status = STREAMC_SUCCESS;
    for (int back = 0; back < 2 && status == STREAMC_SUCCESS; back++) {
        StreamcData *data = NULL;
        const char *bindings[] = {"width=3", "height=1", back ? input : "x=1,2,3", back ? NULL : output, NULL};
        status = streamc_data_read(compiler, entry, &(StreamcDataOptions){.bindings = bindings}, &data);
        if (status == STREAMC_SUCCESS)
            status = streamc_run(compiler, entry, streamc_data_buffers(data), 4,
                                 &(StreamcRunOptions){.engine = STREAMC_ON_INTERP});
        if (status == STREAMC_SUCCESS) status = streamc_data_write(compiler, data, 3, back ? out : file);
        streamc_data_free(data);
    }
    fclose(file);
    return status;
}

/* Takes up from wherever an earlier try has left the compiler. */
static StreamcStatus load_and_try(StreamcCompiler **compiler, LibraryTrial *trial, int variant) {
    rewind(out);
    memset(written, 0, sizeof written);
    if (!*compiler) *compiler = streamc_new(&(StreamcOptions){.machine = "tiny", .threads = 2});

    StreamcStatus status = STREAMC_SUCCESS;
    if (!streamc_entry(*compiler, 0)) status = streamc_load_text(*compiler, "k.kc", SOURCE, strlen(SOURCE));
    return status == STREAMC_SUCCESS ? trial(*compiler, variant) : status;
}

/* What the trial writes when nothing fails. */
static char wanted[sizeof written];

/* Gives the allocations that it takes, once the libraries below have made their lasting tables. */
static long try_unhindered(LibraryTrial *trial, int variant) {
    long count = 0;
    for (int round = 0; round < 2; round++) {
        StreamcCompiler *compiler = NULL;
        long before = allocations;
        assert_int_equal(load_and_try(&compiler, trial, variant), STREAMC_SUCCESS);
        count = allocations - before;
        streamc_free(compiler);
    }

    memcpy(wanted, written, sizeof written);
    if (count == 0) skip();
    return count;
}

/* The allocator has been set to fail at `place`. Gives the blocks that were leaked. */
static long try_hindered(LibraryTrial *trial, int variant, long place) {
    long blocks_before = live_blocks;
    StreamcCompiler *compiler = NULL;
    StreamcStatus status = load_and_try(&compiler, trial, variant);
    last_failing = byte_limit = 0;

    const StreamcMessage *message = streamc_message(compiler, 0);
    if (status != STREAMC_SUCCESS && status != STREAMC_ERROR_MEMORY)
        fail_msg("allocation %ld: status %d: %s", place, status, message ? message->text : "");
    if (status != STREAMC_SUCCESS) assert_int_equal(load_and_try(&compiler, trial, variant), STREAMC_SUCCESS);
    if (memcmp(written, wanted, sizeof written) != 0) fail_msg("allocation %ld: the output differs", place);

    streamc_free(compiler);
    return live_blocks - blocks_before;
}

/* Half of the tries lose one allocation, and the others all from there on. What LLVM holds is abandoned if it is the
 * one that runs out, so calls that reach it `may_leak`. */
static void fail_everywhere(LibraryTrial *trial, int variant, bool may_leak) {
    long count = try_unhindered(trial, variant);
    long places = may_leak ? most_places / 4 : most_places;

    for (long i = 0; i < places && i < count; i++) {
        long place = count <= places ? i + 1 : count - i * count / places;
        first_failing = allocations + place;
        last_failing = i % 2 ? first_failing : INT64_MAX;
        long leaked = try_hindered(trial, variant, place);
        if (leaked > 0 && !may_leak)
            fail_msg("allocation %ld of %ld, variant %d: %ld blocks leaked", place, count, variant, leaked);
    }
}

/* Memory runs out as it really does, at a total. streamc finds that out before it calls a library that could not. */
static void limit_bytes(LibraryTrial *trial, int variant, long most) {
    try_unhindered(trial, variant);

    for (long i = 1; i <= most_places / 4; i++) {
        long allowed = i * most / (most_places / 4);
        byte_limit = live_bytes + allowed;
        if (try_hindered(trial, variant, allowed) > 0) fail_msg("blocks leaked under a limit of %ld bytes", allowed);
    }
}

static void in_runs(void **state) {
    (void)state;
    fail_everywhere(run, STREAMC_ON_INTERP, false);
    fail_everywhere(run, STREAMC_ON_SIM, false);
}

static void in_outputs(void **state) {
    (void)state;
    fail_everywhere(emit, STREAMC_EMIT_ASSEMBLY, false);
    fail_everywhere(emit, STREAMC_EMIT_SVM, false);
    fail_everywhere(report, STREAMC_FORMAT_JSON, false);
}

static void in_data_files(void **state) {
    (void)state;
    for (int format = 0; format < 4; format++) fail_everywhere(convert, format, false);
    limit_bytes(convert, 4, 5 << 20);
}

static void on_worker_threads(void **state) {
    (void)state;
    fail_everywhere(sweep, STREAMC_FORMAT_JSON, false);
    fail_everywhere(report, STREAMC_FORMAT_HTML, false);
}

static void in_llvm(void **state) {
    (void)state;
    limit_bytes(run, STREAMC_ON_NATIVE, 40 << 20);
    fail_everywhere(run, STREAMC_ON_NATIVE, true);
    fail_everywhere(emit, STREAMC_EMIT_PTX, true);
}

/* With the code compiled beforehand, LLVM has no part in these. */
static StreamcCompiler *prepared;

static StreamcStatus run_prepared(StreamcCompiler *unused, int engine) {
    (void)unused;
    StreamcStatus status = run(prepared, engine);

    /* A note that the GPU gave up would count as a leak. Any other call clears it. */
    streamc_find_entry(prepared, NULL);
    return status;
}

/* The output of a call, or of a finish that gets all the input, is in new memory. */
static StreamcStatus call_prepared(StreamcCompiler *unused, int in_blocks) {
    (void)unused;
    const StreamcCode *code = NULL;
    StreamcStatus status =
        streamc_code(prepared, streamc_entry(prepared, 0), &(StreamcCodeOptions){.blocks = in_blocks}, &code);
    if (status != STREAMC_SUCCESS) return status;
    StreamcBlocks *blocks = streamc_blocks_open(code);
    if (in_blocks && !blocks) return STREAMC_ERROR_MEMORY;

    int32_t x[1001] = {2, 3, 4};
    StreamcBuffer buffers[] = {{.data = x}, {.data = x}, {x, .length = 1001}, {0}};
    StreamcFailure failure;
    status = in_blocks ? streamc_blocks_finish(blocks, buffers, &failure) : streamc_call(code, buffers, &failure);
    streamc_blocks_close(blocks);

    if (buffers[3].data) fwrite(buffers[3].data, sizeof(int32_t), buffers[3].length, out);
    free(buffers[3].data);
    return status;
}

static void in_compiled_code(void **state) {
    (void)state;
    assert_int_equal(load_and_try(&prepared, run, STREAMC_ON_NATIVE), STREAMC_SUCCESS);
    fail_everywhere(run_prepared, STREAMC_ON_NATIVE, false);
    fail_everywhere(run_prepared, STREAMC_ON_GPU_EMULATED, false);
    fail_everywhere(call_prepared, false, false);
    fail_everywhere(call_prepared, true, false);
    streamc_free(prepared);
}

int main(int argc, char **argv) {
    if (argc > 1) most_places = strtol(argv[1], NULL, 10);
    out = fmemopen(written, sizeof written, "w");
    setvbuf(out, NULL, _IONBF, 0);

    const struct CMUnitTest tests[] = {cmocka_unit_test(in_runs),          cmocka_unit_test(in_outputs),
                                       cmocka_unit_test(in_data_files),    cmocka_unit_test(on_worker_threads),
                                       cmocka_unit_test(in_compiled_code), cmocka_unit_test(in_llvm)};
    if (argc > 2) cmocka_set_test_filter(argv[2]);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    fclose(out);
    return failures;
}
