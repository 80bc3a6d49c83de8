/* Calls the entries of shipped.kc from several threads that start together, and prints each call's status and a hash
 * of its output. It fails if the threads disagree. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shipped.h"

enum { CALLERS = 3, SHORT = 100, LONG = 1 << 20, SIFTED = 20000, BLOCK = 1000, TEXT_BYTES = 256 };

static float input[LONG + 1];
static pthread_barrier_t start;

static void note(char *text, const char *name, int status, const float *output, size_t count) {
    uint32_t hash = 0;
    for (size_t i = 0; i < count && status == STREAMC_OK; i++) {
        uint32_t bits = 0;
        memcpy(&bits, &output[i], sizeof bits);
        hash = hash * 31 + bits;
    }
    snprintf(text + strlen(text), TEXT_BYTES - strlen(text), "%s %d %08x\n", name, status, hash);
}

static int thin_in_blocks(float *output, size_t *count) {
    thinned_state *state = thinned_open();
    int status = state ? STREAMC_OK : STREAMC_MEMORY;
    *count = 0;

    for (size_t at = 0, given = 0; at <= SIFTED && status == STREAMC_OK; at += BLOCK, *count += given)
        status = at < SIFTED ? thinned_push(state, input + at, BLOCK, output + *count, SIFTED, &given)
                             : thinned_finish(state, NULL, 0, output + *count, SIFTED, &given);
    thinned_close(state);
    return status;
}

static void *call_all(void *text) {
    float *output = malloc(LONG * sizeof *output);
    size_t count = 0;
    pthread_barrier_wait(&start);

    int status = thin_in_blocks(output, &count);
    note(text, "blocks", status, output, count);
    status = thinned(input, SIFTED, output, SIFTED, &count);
    note(text, "whole", status, output, count);
    status = blend(1.5F, input, SHORT, input + 1, SHORT, output, SHORT, &count);
    note(text, "short", status, output, count);
    status = blend(1.5F, input, LONG, input + 1, LONG, output, LONG, &count);
    note(text, "long", status, output, count);

    free(output);
    return NULL;
}

int main(void) {
    for (uint32_t i = 0; i <= LONG; i++) input[i] = (float)(i * 2654435761U >> 16) / 64 - 512;

    static char texts[CALLERS][TEXT_BYTES];
    pthread_t threads[CALLERS];
    pthread_barrier_init(&start, NULL, CALLERS);
    for (int t = 0; t < CALLERS; t++) pthread_create(&threads[t], NULL, call_all, texts[t]);
    for (int t = 0; t < CALLERS; t++) pthread_join(threads[t], NULL);

    for (int t = 1; t < CALLERS; t++)
        if (strcmp(texts[t], texts[0]) != 0) return 1;
    fputs(texts[0], stdout);
    return 0;
}
