/* What the kernels share. Most are plain loops, written so that the compiler vectorises them. */
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

/* As in geometry/unwrap.py and encoding/template.py. */
enum { ROWS = 32, COLUMNS = 256, CODE_ROWS = 16, CELL_BITS = 4, MAX_PLANES = 2 };

#define FOR(index, count) for (int index = 0; index < (count); index++)
#define INLINE static inline __attribute__((always_inline))

#if defined(__AVX2__)
enum { VECTOR_BYTES = 32 };
#else
enum { VECTOR_BYTES = 16 };
#endif

/* Unlike fminf and fmaxf, these vectorise on x86. A NaN in `value` gives the bound. */
INLINE float at_least(float value, float bound) { return value > bound ? value : bound; }
INLINE float at_most(float value, float bound) { return value < bound ? value : bound; }
INLINE float clamped(float value, float low, float high) { return at_most(at_least(value, low), high); }
INLINE float squared(float value) { return value * value; }

/* Of a positive number, to a float's precision. Unlike logf, it vectorises. */
INLINE float logarithm(float value) {
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    int32_t exponent = (bits - 0x3F3504F3) >> 23; /* leaves the rest between the square roots of a half and of two */
    bits -= exponent * (1 << 23);
    memcpy(&value, &bits, sizeof bits);
    float ratio = (value - 1) / (value + 1), square = ratio * ratio;
    return exponent * 0.69314718f + 2 * ratio * (1 + square * (1 / 3.0f + square * (1 / 5.0f + square * (1 / 7.0f))));
}

/* Interpolated as np.quantile does; 0 if there are no values. It overwrites them. */
float quantile(float *values, int count, float share);

/* Linear equations that are symmetric and positive definite: their upper triangle, and then their right side. */
enum { MAX_UNKNOWNS = 17 };
typedef double equations_t[MAX_UNKNOWNS][MAX_UNKNOWNS + 1];

/* By Gaussian elimination, which overwrites the equations. */
void solve(equations_t equations, int count, double *solution);

/* The taps of a Gaussian from its centre out to `radius`. With their mirror image they sum to 1. */
void gaussian_taps(float sigma, int radius, float *taps);

/* An index mirrored into 0 to count - 1, without repeating the edge. */
INLINE int reflected(int index, int count) {
    while (count > 1 && (index < 0 || index >= count)) index = index < 0 ? -index : 2 * (count - 1) - index;
    return count > 1 ? index : 0;
}
