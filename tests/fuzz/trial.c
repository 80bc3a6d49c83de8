/* Hands one input to the target, in memory of its own. */
#include <stdlib.h>

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) { /* NOLINT(readability-identifier-naming) */
    /* The path lets the examples find what they import. */
    Trial trial = {.input = {.path = "examples/input", .size = size}};
    trial.input.text = arena_string(&trial.arena, (const char *)bytes, size);
    bool accepted = fuzz_target(&trial);
    require(&trial, accepted || trial.diag.errors, "a refusal has a message");
    diag_free(&trial.diag);
    arena_free(&trial.arena);
    return 0;
}

void require(const Trial *trial, bool holds, const char *promise) {
    if (holds) return;
    diag_print(&trial->diag, stderr);
    fprintf(stderr, "broken promise: %s\n", promise);
    abort();
}

FILE *capture_begin(Capture *capture) {
    capture->file = open_memstream(&capture->bytes, &capture->size);
    if (!capture->file) memory_exhausted();
    return capture->file;
}

const Source *capture_end(Trial *trial, Capture *capture) {
    fclose(capture->file);
    Source source = {"copy", arena_string(&trial->arena, capture->bytes, capture->size), .size = capture->size};
    free(capture->bytes);
    return ARENA_COPY(&trial->arena, Source, &source, 1);
}

bool same_bytes(const Source *a, const Source *b) {
    return a->size == b->size && memcmp(a->text, b->text, a->size) == 0;
}
