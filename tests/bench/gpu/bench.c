/* Times the library of kernels.kc beside CUDA peers, with the data on the device, and checks that both give the same
 * bits. Both use the CUDA runtime's context, and one stream.
 *
 *   bench [SIDE]     long streams have SIDE * SIDE records, and Mandelbrot's a sixteenth of that
 *
 * A time is the least of several by the host's clock, each of a call and a wait for the stream.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "kernels.h"
#include "tests/bench/gpu/peers.h"

enum { USUAL_SIDE = 16384, LONGEST_SIDE = 32768, SHORT_SIDE = 32, REPEATS = 20 };

typedef struct {
    const char *name;
    int (*ours)(const Problem *problem, size_t *written);
    size_t (*peer)(const Problem *problem);
    float argument;
    uint32_t inputs;
    bool takes_points;
    double target; /* for long streams */
} Case;

static int our_saxpy(const Problem *p, size_t *written) {
    size_t n = (size_t)p->records;
    return saxpy(p->argument, p->inputs[0], n, p->inputs[1], n, p->output, n, written, p->stream);
}

static int our_chain(const Problem *p, size_t *written) {
    size_t n = (size_t)p->records;
    return chain(p->argument, p->inputs[0], n, p->output, n, written, p->stream);
}

static int our_mandelbrot(const Problem *p, size_t *written) {
    size_t n = (size_t)p->records;
    return mandelbrot((int32_t)p->argument, (const Point *)p->inputs[0], n, (int32_t *)p->output, n, written,
                      p->stream);
}

static int our_filter(const Problem *p, size_t *written) {
    size_t n = (size_t)p->records;
    return filter(p->argument, p->inputs[0], n, p->output, n, written, p->stream);
}

static void require(bool ok, const char *what) {
    if (ok) return;
    fprintf(stderr, "bench-gpu: %s\n", what);
    exit(1);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* A picture of the whole set in raster order, or numbers from 0 to 1. */
static float *make_input(bool points, size_t side, unsigned short seed) {
    size_t size = side * side * (points ? 2 : 1) * sizeof(float);
    float *words = malloc(size);
    require(words, "out of memory");

    unsigned short state[3] = {seed, 1, 2};
    for (size_t i = 0; i < side * side; i++) {
        size_t row = i / side;
        if (points) {
            words[2 * i] = 3.0F * (float)(i % side) / (float)side - 2.2F;
            words[2 * i + 1] = 3.0F * (float)row / (float)side - 1.5F;
        } else {
            words[i] = (float)erand48(state);
        }
    }

    float *input = device_allocate(size);
    device_copy(input, words, size);
    free(words);
    return input;
}

static bool same_words(const void *a, const void *b, size_t count) {
    size_t size = count * sizeof(uint32_t);
    char *both = malloc(2 * size + 1);
    require(both, "out of memory");

    device_copy(both, a, size);
    device_copy(both + size, b, size);
    bool same = memcmp(both, both + size, size) == 0;
    free(both);
    return same;
}

/* The first round, in which the driver compiles the PTX, is not counted. */
static void race(const Case *c, const Problem *ours, const Problem *theirs, double least[2]) {
    size_t written[2] = {0};
    for (int repeat = 0; repeat <= REPEATS; repeat++) {
        double start = now();
        require(c->ours(ours, &written[0]) == STREAMC_OK, "an entry failed");
        device_wait(ours->stream);
        double middle = now();
        written[1] = c->peer(theirs);
        device_wait(theirs->stream);

        double times[2] = {middle - start, now() - middle};
        for (int k = 0; k < 2; k++)
            if (repeat <= 1 || times[k] < least[k]) least[k] = times[k];
    }
    require(written[0] == written[1] && same_words(ours->output, theirs->output, written[0]),
            "streamc and the peer differ");
}

static void time_case(const Case *c, size_t side, bool has_target, struct CUstream_st *stream) {
    size_t records = side * side;
    Problem ours = {.argument = c->argument, .records = (int32_t)records, .stream = stream};
    for (uint32_t i = 0; i < c->inputs; i++) ours.inputs[i] = make_input(c->takes_points, side, (unsigned short)i);
    Problem theirs = ours;
    ours.output = device_allocate(records * sizeof(float));
    theirs.output = device_allocate(records * sizeof(float));

    double least[2] = {0};
    race(c, &ours, &theirs, least);
    double speed = least[1] / least[0];
    printf("%-12s %11zu %11.3f %9.3f %7.2f", c->name, records, least[0] * 1e3, least[1] * 1e3, speed);
    if (has_target) printf(" %7.2f%s", c->target, speed < c->target ? "  missed" : "");
    putchar('\n');

    for (uint32_t i = 0; i < c->inputs; i++) device_free((void *)ours.inputs[i]);
    device_free(ours.output);
    device_free(theirs.output);
}

int main(int argc, char **argv) {
    size_t side = argc == 2 ? strtoul(argv[1], NULL, 10) : USUAL_SIDE;
    require(argc <= 2 && side >= SHORT_SIDE && side % 8 == 0 && side <= LONGEST_SIDE,
            "usage: bench [SIDE, a multiple of 8 from 32 to 32768]");
    setenv("STREAMC_GPU_LOG", "1", true);

    const Case cases[] = {
        {"saxpy", our_saxpy, peer_saxpy, 2.5F, 2, false, 0.95},
        {"chain", our_chain, peer_chain, 2.5F, 1, false, 0.95},
        {"mandelbrot", our_mandelbrot, peer_mandelbrot, 1000, 1, true, 0.9},
        {"filter", our_filter, peer_filter, 0.5F, 1, false, 0.8},
    };
    printf("%s\n%-12s %11s %11s %9s %7s %7s\n", device_name(), "entry", "records", "streamc ms", "peer ms", "speed",
           "target");

    struct CUstream_st *stream = device_stream();
    for (const Case *c = cases; c < cases + sizeof cases / sizeof *cases; c++) {
        time_case(c, c->takes_points ? side / 4 : side, true, stream);
        time_case(c, SHORT_SIDE, false, stream);
    }
    return 0;
}
