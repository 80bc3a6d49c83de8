#ifndef DSP_H
#define DSP_H

#include <stddef.h>

size_t keep_above(size_t n, const float *x, float least, float *y);
void fir(int n, int taps, const float *x, const float *h, float *y);
void smooth(int n, float *y);

#endif
