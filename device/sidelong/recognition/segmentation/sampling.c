#include "recognition/segmentation/sampling.h"

/* In three passes, so that only the fetching goes a sample at a time. */
INLINE void interpolate(const layer_t *layer, const float *x, const float *y, int count, int fades, float *samples) {
    int columns = layer->columns, rows = layer->rows, corners[MAX_SAMPLES];
    float map[2][3], across[MAX_SAMPLES], down[MAX_SAMPLES], share[MAX_SAMPLES];
    float upper[MAX_SAMPLES][2], lower[MAX_SAMPLES][2];
    FOR(axis, 2)
        FOR(k, 3) map[axis][k] = layer->from_image[axis][k];
    FOR(i, count) {
        float u = map[0][0] * x[i] + map[0][1] * y[i] + map[0][2], v = map[1][0] * x[i] + map[1][1] * y[i] + map[1][2];
        float near_u = clamped(u, 0, columns - 1), near_v = clamped(v, 0, rows - 1);
        int column = at_most(near_u, columns - 2), row = at_most(near_v, rows - 2);
        corners[i] = row * columns + column, across[i] = near_u - column, down[i] = near_v - row;
        share[i] = fades ? at_least(1 - fabsf(u - near_u), 0) * at_least(1 - fabsf(v - near_v), 0) : 1;
    }
    FOR(i, count) {
        memcpy(upper[i], layer->values + corners[i], sizeof *upper);
        memcpy(lower[i], layer->values + corners[i] + columns, sizeof *lower);
    }
    FOR(i, count) {
        float above = upper[i][0] + across[i] * (upper[i][1] - upper[i][0]);
        float below = lower[i][0] + across[i] * (lower[i][1] - lower[i][0]);
        samples[i] = (above + down[i] * (below - above)) * (fades ? share[i] : 1);
    }
}

void sample(const layer_t *layer, const float *x, const float *y, int count, float *samples) {
    interpolate(layer, x, y, count, 0, samples);
}

void sample_map(const layer_t *layer, const float *x, const float *y, int count, float *samples) {
    interpolate(layer, x, y, count, 1, samples);
}

/* For any number of points, each an x and a y. */
void sample_points(const layer_t *layer, int64_t is_map, const float (*points)[2], int64_t count, float *samples) {
    for (int64_t start = 0; start < count; start += MAX_SAMPLES) {
        float x[MAX_SAMPLES], y[MAX_SAMPLES];
        int here = count - start < MAX_SAMPLES ? count - start : MAX_SAMPLES;
        FOR(i, here) x[i] = points[start + i][0], y[i] = points[start + i][1];
        (is_map ? sample_map : sample)(layer, x, y, here, samples + start);
    }
}
