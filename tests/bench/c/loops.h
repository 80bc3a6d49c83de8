/* Everyday loops, written in the plain way. Each takes `n` and the same buffers, so that one harness can race them. */
#ifndef STREAMC_TESTS_BENCH_C_LOOPS_H
#define STREAMC_TESTS_BENCH_C_LOOPS_H

#include <stdint.h>

enum { SIDE = 250 };

/* name, title, the types of its two inputs and its output, n. */
#define LOOPS(X)                                                                                                       \
    X(keep, "filter, half of 64K kept", float, float, float, 65536)                                                    \
    X(keep_indices, "indices of a filter, 64K", float, float, int32_t, 65536)                                          \
    X(saxpy, "saxpy, 4K", float, float, float, 4096)                                                                   \
    X(short_saxpy, "saxpy, 100", float, float, float, 100)                                                             \
    X(clip, "conditional store, 16K", float, float, float, 16384)                                                      \
    X(masked_copy, "conditional copy, 16K", float, float, float, 16384)                                                \
    X(fir, "32-tap FIR, 16K", float, float, float, 16384)                                                              \
    X(complex_product, "interleaved complex product, 4K", float, float, float, 4096)                                   \
    X(gray, "RGB to gray, 16K", uint8_t, uint8_t, uint8_t, 16384)                                                      \
    X(sum_of_differences, "sum of absolute differences, 64K", uint8_t, uint8_t, int32_t, 65536)                        \
    X(dot, "dot product with a pragma, 16K", float, float, float, 16384)                                               \
    X(one_pole, "one-pole filter, 16K", float, float, float, 16384)                                                    \
    X(histogram, "histogram, 64K", uint8_t, uint8_t, int32_t, 65536)                                                   \
    X(look_up, "look-up, 64K", uint8_t, float, float, 65536)                                                           \
    X(escape, "Mandelbrot, 4K", float, float, int32_t, 4096)                                                           \
    X(stencil, "five-point stencil, 250 x 250", float, float, float, SIDE)                                             \
    X(product, "matrix product, 250 x 250", float, float, float, SIDE)                                                 \
    X(by_transposed, "product with a transposed matrix", float, float, float, SIDE)                                    \
    X(down_columns, "recursive filter down columns", float, float, float, SIDE)

#define X(name, title, A, B, Y, size) void name(int n, const A *a, const B *b, Y *y);
LOOPS(X)
#undef X

#endif
