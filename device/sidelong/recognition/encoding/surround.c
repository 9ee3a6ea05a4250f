#include "recognition/kernels.h"

/* As in surround.py. */
enum { UNIT = 4, MOST = 31, MAX_SIDE = 128, CLIPPED = 250, MIN_INSIDE = 8 };
static const float INNER = 1.1f, OUTER = 1.6f, INSIDE = 0.8f; /* in iris radii */

/* The mean of the pixels within `half` of one, from their integral image. `at` points to that pixel's corner. */
INLINE float box(const uint32_t *at, int64_t stride, int64_t half) {
    const uint32_t *above = at - half * stride, *below = at + (half + 1) * stride;
    return (float)(int32_t)(below[half + 1] - below[-half] - above[half + 1] + above[-half]) / squared(2 * half + 1);
}

/* Sample (r, c) lies at pixel (large + r * step, large + c * step) of the patch that `sums` integrates. `eye` holds,
   with the first sample as origin: the iris's x and y, the three terms of its inverse matrix, and the pupil's x, y and
   radius. Returns 0 if too little of the iris is there. */
int64_t sample_surround(const uint32_t *sums, int64_t stride, int64_t rows, int64_t columns, int64_t step,
                        int64_t small, int64_t large, const float *eye, int8_t *levels) {
    if (rows > MAX_SIDE || columns > MAX_SIDE) return 0;
    float detail[MAX_SIDE * MAX_SIDE], inside[MAX_SIDE * MAX_SIDE];
    int count = 0;
    FOR(r, rows)
        FOR(c, columns) {
            float x = c * step, y = r * step, across = x - eye[0], down = y - eye[1], value = 0;
            float level = squared(eye[2] * across + eye[3] * down) + squared(eye[3] * across + eye[4] * down);
            int in_ring = level > squared(INNER) && level < squared(OUTER);
            int in_iris =
                level < squared(INSIDE) && squared(x - eye[5]) + squared(y - eye[6]) > squared(eye[7] + large);
            if (in_ring || in_iris) {
                const uint32_t *at = sums + (large + r * step) * stride + large + c * step;
                float brightness = box(at, stride, large);
                /* Between an added pattern, which is the same at any brightness, and a shadow, which grows with it. */
                value = (box(at, stride, small) - brightness) / powf(brightness + 10, 0.6f);
                if (in_iris) inside[count++] = fabsf(value);
                if (in_iris || brightness >= CLIPPED) value = 0;
            }
            detail[r * columns + c] = value;
        }
    if (count < MIN_INSIDE) return 0;
    float scale = UNIT / (1.48f * quantile(inside, count, 0.5f) + 1e-3f);
    FOR(k, rows * columns) {
        float size = clamped(rintf(fabsf(detail[k]) * scale), 1, MOST);
        levels[k] = (int8_t)(detail[k] > 0 ? size : detail[k] < 0 ? -size : 0);
    }
    return 1;
}
