/* The loops of `make bench-c`, which clang and streamc both compile. */
#include "tests/bench/c/loops.h"

#include <stdlib.h>

void keep(int n, const float *a, const float *b, float *y) {
    int kept = 0;
    for (int i = 0; i < n; i++)
        if (a[i] > 0.5F) y[kept++] = a[i];
    (void)b;
}

void keep_indices(int n, const float *a, const float *b, int32_t *y) {
    for (int i = 0; i < n; i++)
        if (a[i] > b[i]) *y++ = i;
}

void saxpy(int n, const float *a, const float *b, float *y) {
    for (int i = 0; i < n; i++) y[i] = 2.5F * a[i] + b[i];
}

void short_saxpy(int n, const float *a, const float *b, float *y) { saxpy(n, a, b, y); }

void clip(int n, const float *a, const float *b, float *y) {
    for (int i = 0; i < n; i++)
        if (y[i] < a[i]) y[i] = a[i];
    (void)b;
}

void masked_copy(int n, const float *a, const float *b, float *y) {
    for (int i = 0; i < n; i++)
        if (a[i] > 0.5F) y[i] = b[i];
}

void fir(int n, const float *a, const float *b, float *y) {
    for (int i = 0; i < n; i++) {
        float sum = 0;
        for (int k = 0; k < 32; k++) sum += a[i + k] * b[k];
        y[i] = sum;
    }
}

void complex_product(int n, const float *a, const float *b, float *y) {
    for (int i = 0; i < n; i++) {
        y[2 * i] = a[2 * i] * b[2 * i] - a[2 * i + 1] * b[2 * i + 1];
        y[2 * i + 1] = a[2 * i] * b[2 * i + 1] + a[2 * i + 1] * b[2 * i];
    }
}

void gray(int n, const uint8_t *a, const uint8_t *b, uint8_t *y) {
    for (int i = 0; i < n; i++, a += 3) *y++ = (uint8_t)((77 * a[0] + 150 * a[1] + 29 * a[2]) >> 8);
    (void)b;
}

void sum_of_differences(int n, const uint8_t *a, const uint8_t *b, int32_t *y) {
    int32_t sum = 0;
    for (int i = 0; i < n; i++) sum += abs(a[i] - b[i]);
    *y = sum;
}

void dot(int n, const float *a, const float *b, float *y) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int i = 0; i < n; i++) sum += a[i] * b[i];
    *y = sum;
}

void one_pole(int n, const float *a, const float *b, float *y) {
    y[0] = b[0];
    for (int i = 1; i < n; i++) y[i] = 0.9F * y[i - 1] + a[i];
}

void histogram(int n, const uint8_t *a, const uint8_t *b, int32_t *y) {
    for (int i = 0; i < n; i++) y[a[i]]++;
    (void)b;
}

void look_up(int n, const uint8_t *a, const float *b, float *y) {
    for (int i = 0; i < n; i++) y[i] = b[a[i]];
}

void escape(int n, const float *a, const float *b, int32_t *y) {
    for (int i = 0; i < n; i++) {
        float re = 0;
        float im = 0;
        int rounds = 0;
        for (; rounds < 100 && re * re + im * im < 4; rounds++) {
            float next = re * re - im * im + a[i] - 1;
            im = 2 * re * im + b[i];
            re = next;
        }
        y[i] = rounds;
    }
}

void stencil(int n, const float *a, const float *b, float *y) {
    for (int i = 1; i < n - 1; i++)
        for (int j = 1; j < n - 1; j++)
            y[i * n + j] = b[i * n + j] + a[i * n + j - 1] + a[i * n + j + 1] + a[(i - 1) * n + j] + a[(i + 1) * n + j];
}

void product(int n, const float *a, const float *b, float *y) {
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++) {
            float sum = 0;
            for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
            y[i * n + j] = sum;
        }
    }
}

void by_transposed(int n, const float *a, const float *b, float *y) {
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++) {
            float sum = 0;
            for (int k = 0; k < n; k++) sum += a[i * n + k] * b[j * n + k];
            y[i * n + j] = sum;
        }
    }
}

void down_columns(int n, const float *a, const float *b, float *y) {
    for (int j = 0; j < n; j++) {
        float state = b[j];
        for (int i = 0; i < n; i++) {
            state = 0.5F * state + a[i * n + j];
            y[i * n + j] = state;
        }
    }
}
