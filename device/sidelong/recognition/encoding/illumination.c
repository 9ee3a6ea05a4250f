#include "recognition/encoding/illumination.h"

static const float LIGHTING_COLUMNS = 7.0f, LIGHTING_ROWS = 2.5f;  /* the blur that gives the illumination */
static const float MIN_GRAIN = 0.25f, MIN_GRAIN_SHARE = 0.08f; /* in grey levels, and of this iris's own */
static const float BURNT_OUT = 254.5f;
/* In robust standard deviations. Where shadows are left in, the outliers must take their darkest part. */
static const float OUTLIER = 5.0f, OUTLIER_IN_SHADOW = 3.5f, CLIP = 2.0f;

/* A shadow's shape is the occlusions' own, blurred over these columns and rows: a lid's wide one, and a narrow rim. */
enum { WIDE, NARROW, SHADOWS };
static const float SHADOW_BLURS[SHADOWS][2] = {{6.0f, 3.0f}, {2.5f, 1.1f}};
static const float SHADOW_COLUMNS = 10.0f; /* over which a shadow's depth is fitted */
static const float SHADOW_RIDGE = 0.003f;  /* holds that depth at 0 far from any occlusion */
static const float DEEPEST_RIM = 0.22f;    /* a cell further into the narrow shadow is masked */

enum { MAX_RADIUS = COLUMNS / 2, TILE = 2 * VECTOR_BYTES }; /* a tile's sums stay in registers */

#define FOR_CELLS(row, column) \
    FOR(row, ROWS)             \
        FOR(column, COLUMNS)

static int taps_of(double sigma, int max_radius, float *taps) {
    int radius = clamped(lrint(8 * sigma + 1) / 2, 0, max_radius);
    gaussian_taps(sigma, radius, taps);
    return radius;
}

/* A tile of a symmetric filter's output, from inputs that lie `stride` apart. */
INLINE void filter_tile(const float *centre, int64_t stride, const float *taps, int radius, float *filtered) {
    float sums[TILE];
    FOR(i, TILE) sums[i] = taps[0] * centre[i];
    for (int64_t k = 1; k <= radius; k++)
        FOR(i, TILE) sums[i] += taps[k] * ((centre - k * stride)[i] + (centre + k * stride)[i]);
    memcpy(filtered, sums, sizeof sums);
}

void blur_around(const float (*values)[COLUMNS], int64_t rows, double across, double down, float (*blurred)[COLUMNS]) {
    float taps[MAX_RADIUS + 1], wrapped[3 * COLUMNS];
    _Alignas(VECTOR_BYTES) float padded[3 * ROWS][COLUMNS], (*along)[COLUMNS] = padded + ROWS;
    int radius = taps_of(across, MAX_RADIUS, taps);
    FOR(row, rows) {
        FOR(copy, 3) memcpy(wrapped + copy * COLUMNS, values[row], sizeof *values);
        for (int start = 0; start < COLUMNS; start += TILE)
            filter_tile(wrapped + COLUMNS + start, 1, taps, radius, along[row] + start);
    }
    radius = taps_of(down, ROWS, taps);
    for (int k = 1; k <= radius; k++) {
        memcpy(along[-k], along[reflected(-k, rows)], sizeof *along);
        memcpy(along[rows - 1 + k], along[reflected(rows - 1 + k, rows)], sizeof *along);
    }
    FOR(row, rows)
        for (int start = 0; start < COLUMNS; start += TILE)
            filter_tile(along[row] + start, COLUMNS, taps, radius, blurred[row] + start);
}

static float quantile_of_usable(strip_t values, strip_t usable, float share) {
    float chosen[ROWS * COLUMNS];
    int count = 0;
    FOR_CELLS(r, c) chosen[count] = fabsf(values[r][c]), count += usable[r][c] > 0;
    return quantile(chosen, count, share);
}

/* Masks a burnt-out, smeared or painted patch and its surroundings, whose shading would give every iris the same bits.
 */
static void mask_patternless(strip_t pixels, strip_t usable) {
    strip_t grain;
    FOR_CELLS(r, c)
        grain[r][c] = fabsf(2 * pixels[r][c] - pixels[r][(c + 2) % COLUMNS] - pixels[r][(c + COLUMNS - 2) % COLUMNS]);
    blur_around(grain, ROWS, 3.0, 1.0, grain);
    float least = at_least(MIN_GRAIN_SHARE * quantile_of_usable(grain, usable, 0.8f), MIN_GRAIN);
    FOR_CELLS(r, c) grain[r][c] = usable[r][c] * ((grain[r][c] < least) | (pixels[r][c] > BURNT_OUT));
    blur_around(grain, ROWS, 4.0, 1.5, grain);
    FOR_CELLS(r, c) usable[r][c] = grain[r][c] < 0.1f ? usable[r][c] : 0;
}

/* Each cell's value less the mean of the usable cells round it. `weight` is `usable` under the same blur. */
static void take_out_mean(strip_t values, strip_t usable, strip_t weight, strip_t detail) {
    strip_t sums;
    FOR_CELLS(r, c) sums[r][c] = values[r][c] * usable[r][c];
    blur_around(sums, ROWS, LIGHTING_COLUMNS, LIGHTING_ROWS, sums);
    FOR_CELLS(r, c) detail[r][c] = values[r][c] - sums[r][c] / (weight[r][c] + 1e-4f);
}

/* By least squares, with a depth that changes slowly round the iris. */
static void take_out_shadow(strip_t shadow, strip_t usable, strip_t detail) {
    float products[1][COLUMNS] = {0}, squares[1][COLUMNS] = {0};
    FOR_CELLS(r, c) {
        products[0][c] += usable[r][c] * shadow[r][c] * detail[r][c];
        squares[0][c] += usable[r][c] * squared(shadow[r][c]);
    }
    blur_around(products, 1, SHADOW_COLUMNS, 1, products), blur_around(squares, 1, SHADOW_COLUMNS, 1, squares);
    FOR(c, COLUMNS) products[0][c] /= squares[0][c] + SHADOW_RIDGE;
    FOR_CELLS(r, c) detail[r][c] -= products[0][c] * shadow[r][c];
}

static void take_out_illumination(strip_t brightness, strip_t usable, strip_t weight, strip_t *shadows, int count,
                                  strip_t detail) {
    take_out_mean(brightness, usable, weight, detail);
    FOR(k, count) take_out_shadow(shadows[k], usable, detail);
}

/* Writes `values` and narrows `usable`, as `NormalisedContrast` holds them. Returns its `contrast`. */
double normalise_contrast(strip_t pixels, int64_t without_shadows, strip_t usable, strip_t values) {
    strip_t log_brightness, weight, shadows[SHADOWS];
    int count = without_shadows ? SHADOWS : 0;
    FOR(k, count) {
        FOR_CELLS(r, c) shadows[k][r][c] = 1 - usable[r][c];
        blur_around(shadows[k], ROWS, SHADOW_BLURS[k][0], SHADOW_BLURS[k][1], shadows[k]);
    }
    FOR_CELLS(r, c) log_brightness[r][c] = logarithm(pixels[r][c] + 10);
    mask_patternless(pixels, usable);
    if (without_shadows)
        FOR_CELLS(r, c) usable[r][c] = shadows[NARROW][r][c] < DEEPEST_RIM ? usable[r][c] : 0;
    blur_around(usable, ROWS, LIGHTING_COLUMNS, LIGHTING_ROWS, weight);
    FOR(k, count) take_out_mean(shadows[k], usable, weight, shadows[k]);
    take_out_illumination(log_brightness, usable, weight, shadows, count, values);
    float median = quantile_of_usable(values, usable, 0.5f), contrast = 1.48f * median + 1e-6f;
    float outlier = (without_shadows ? OUTLIER : OUTLIER_IN_SHADOW) * contrast;
    FOR_CELLS(r, c) usable[r][c] = fabsf(values[r][c]) < outlier ? usable[r][c] : 0; /* fine lashes and glints */
    blur_around(usable, ROWS, LIGHTING_COLUMNS, LIGHTING_ROWS, weight);
    take_out_illumination(log_brightness, usable, weight, shadows, count, values);
    FOR_CELLS(r, c) values[r][c] = clamped(values[r][c] / contrast, -CLIP, CLIP) * usable[r][c];
    return median > 0 ? contrast : 0;
}
