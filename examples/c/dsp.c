/* Three ordinary functions, each of which streamc takes in another way. See docs/c.md. */
#include "dsp.h"

/* A conditional stream. */
size_t keep_above(size_t n, const float *x, float least, float *y) {
    size_t kept = 0;
    for (size_t i = 0; i < n; i++)
        if (x[i] > least) y[kept++] = x[i];
    return kept;
}

/* A window on `x`, with one output in each lane. */
void fir(int n, int taps, const float *x, const float *h, float *y) {
    for (int i = 0; i < n; i++) {
        float sum = 0;
        for (int k = 0; k < taps; k++) sum += x[i + k] * h[k];
        y[i] = sum;
    }
}

/* One lane, since each round needs the one before. */
void smooth(int n, float *y) {
    for (int i = 1; i < n; i++) y[i] += 0.5F * y[i - 1];
}
