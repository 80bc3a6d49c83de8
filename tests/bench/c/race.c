/* Races each loop as clang compiles it against the same as streamc does, whose names start with `ours_`. They take
 * turns on the same data, and each one's best turn counts. */
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "tests/bench/c/loops.h"

enum { ELEMENTS = 1 << 18, TURNS = 15 };

static const double TURN_SECONDS = 0.002;

static _Alignas(64) float floats[2][ELEMENTS];
static _Alignas(64) uint8_t bytes[2][ELEMENTS];
static _Alignas(64) float output_float[ELEMENTS];
static _Alignas(64) int32_t output_int32_t[ELEMENTS];
static _Alignas(64) uint8_t output_uint8_t[ELEMENTS];

#define INPUT(T, k) _Generic((T)0, float: floats[k], uint8_t: bytes[k])

#define X(name, title, A, B, Y, size)                                                                                  \
    __typeof__(name) ours_##name;                                                                                      \
    static void run_##name(bool is_ours) { (is_ours ? ours_##name : name)(size, INPUT(A, 0), INPUT(B, 1), output_##Y); }
LOOPS(X)
#undef X

static double seconds_of(void (*run)(bool), bool is_ours, long calls) {
    struct timespec start;
    struct timespec end;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (long i = 0; i < calls; i++) run(is_ours);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    return (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) * 1e-9;
}

static double race(const char *title, void (*run)(bool)) {
    long calls = 1;
    while (seconds_of(run, false, calls) < TURN_SECONDS) calls *= 2;

    double best[2] = {INFINITY, INFINITY};
    for (int turn = 0; turn < 2 * TURNS; turn++)
        best[turn % 2] = fmin(best[turn % 2], seconds_of(run, turn % 2, calls));
    printf("| %s | %.2f |\n", title, best[0] / best[1]);
    return best[0] / best[1];
}

int main(void) {
    for (size_t i = 0; i < 2 * (size_t)ELEMENTS; i++) {
        floats[i % 2][i / 2] = (float)drand48();
        bytes[i % 2][i / 2] = (uint8_t)lrand48();
    }

    double logarithms = 0;
    int races = 0;
    puts("| Loop | Times as fast as clang |\n|---|---|");
#define X(name, title, A, B, Y, size)                                                                                  \
    logarithms += log(race(title, run_##name));                                                                        \
    races++;
    LOOPS(X)
#undef X
    printf("| geometric mean | %.2f |\n", exp(logarithms / races));
    return 0;
}
