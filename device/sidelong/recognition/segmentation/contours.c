#include "recognition/segmentation/sampling.h"

enum { RAYS = 128, STEPS = 41 };          /* a band holds STEPS samples across the outline, on each ray */
enum { FIRST_NEAR = 12, LAST_NEAR = 28 }; /* the steps that must be in view */
enum { PUPIL_HARMONICS = 17, LIMBUS_HARMONICS = 5, END_STEPS = 10, MAX_RADIUS = 12 };

typedef float band_t[STEPS][RAYS];
/* On each ray: 1, then the cosine and the sine of each number of lobes. */
typedef double harmonics_t[PUPIL_HARMONICS][RAYS];
/* Takes the unit circle to an ellipse in the image. */
typedef double ellipse_t[2][3];

/* A step's place, from -1 to 1. */
INLINE float across(float step) { return step * (2.0f / (STEPS - 1)) - 1; }

/* The point on each ray at `offsets` plus `more` from the ellipse, both in shares of its radius there. */
static void ring(const harmonics_t harmonics, const ellipse_t ellipse, const float *offsets, float more,
                 float points[2][RAYS]) {
    FOR(axis, 2)
        FOR(ray, RAYS) {
            double radius = ellipse[axis][0] * harmonics[1][ray] + ellipse[axis][1] * harmonics[2][ray];
            points[axis][ray] = ellipse[axis][2] + (1 + offsets[ray] + more) * radius;
        }
}

static void sample_band(const harmonics_t harmonics, const layer_t *image, const ellipse_t ellipse,
                        const float *offsets, float reach, band_t band) {
    float points[2][RAYS];
    FOR(step, STEPS) {
        ring(harmonics, ellipse, offsets, reach * across(step), points);
        sample(image, points[0], points[1], RAYS, band[step]);
    }
}

/* How clear each ray is where it crosses the outline. With `image`, what lies outside that is not clear. */
static void clear_rays(const harmonics_t harmonics, const layer_t *clear_map, const layer_t *image,
                       const ellipse_t ellipse, float reach, float *clear) {
    float points[2][RAYS], here[RAYS], on_outline[RAYS] = {0};
    FOR(ray, RAYS) clear[ray] = INFINITY;
    for (int step = FIRST_NEAR; step <= LAST_NEAR; step++) {
        ring(harmonics, ellipse, on_outline, reach * across(step), points);
        sample_map(clear_map, points[0], points[1], RAYS, here);
        if (image)
            FOR(ray, RAYS) here[ray] *= is_in_image(image, points[0][ray], points[1][ray]);
        FOR(ray, RAYS) clear[ray] = at_most(here[ray], clear[ray]);
    }
}

/* Over these rows, on the rays that are in view; or if none is, on the clearest. */
static float median_in_view(const float (*rows)[RAYS], int row_count, const float *clear) {
    float clearest = 0, chosen[END_STEPS * RAYS];
    int count = 0;
    FOR(ray, RAYS) clearest = at_least(clear[ray], clearest);
    FOR(row, row_count)
        FOR(ray, RAYS) chosen[count] = rows[row][ray], count += clear[ray] >= at_most(clearest, 0.5f);
    return quantile(chosen, count, 0.5f);
}

static void smooth(band_t band, float sigma_steps) {
    float taps[MAX_RADIUS + 1], along[STEPS][RAYS], padded[RAYS + 4];
    gaussian_taps(1, 2, taps);
    FOR(step, STEPS) {
        memcpy(padded + 2, band[step], sizeof band[step]);
        FOR(k, 2) padded[k] = band[step][2 - k], padded[RAYS + 2 + k] = band[step][RAYS - 2 - k];
        FOR(ray, RAYS)
            along[step][ray] = taps[0] * padded[ray + 2] + taps[1] * (padded[ray + 1] + padded[ray + 3]) +
                               taps[2] * (padded[ray] + padded[ray + 4]);
    }
    int radius = 4 * sigma_steps;
    gaussian_taps(sigma_steps, radius, taps);
    FOR(step, STEPS) {
        FOR(ray, RAYS) band[step][ray] = taps[0] * along[step][ray];
        for (int k = 1; k <= radius; k++) {
            const float *inner = along[reflected(step - k, STEPS)], *outer = along[reflected(step + k, STEPS)];
            FOR(ray, RAYS) band[step][ray] += taps[k] * (inner[ray] + outer[ray]);
        }
    }
}

/* Each ray's steepest rise, favouring those within `favoured` of the segmenter's outline; and its steepness, against
 * the typical one and at most 1. */
static void rising_edges(band_t band, const float *clear, float reach, float favoured, float *edges, float *steepness) {
    band_t slope;
    FOR(step, STEPS) {
        int inner = step > 0 ? step - 1 : step, outer = step + 1 < STEPS ? step + 1 : step;
        float weight = expf(-squared(reach * across(step) / favoured)) / (outer - inner);
        FOR(ray, RAYS) slope[step][ray] = weight * (band[outer][ray] - band[inner][ray]);
    }
    int steepest[RAYS];
    FOR(ray, RAYS) steepness[ray] = slope[1][ray], steepest[ray] = 1;
    for (int step = 2; step < STEPS - 1; step++)
        FOR(ray, RAYS) {
            steepest[ray] = slope[step][ray] > steepness[ray] ? step : steepest[ray];
            steepness[ray] = at_least(slope[step][ray], steepness[ray]);
        }
    FOR(ray, RAYS) {
        float before = slope[steepest[ray] - 1][ray], after = slope[steepest[ray] + 1][ray];
        float between = 0.5f * (after - before) / at_least(2 * steepness[ray] - before - after, 1e-6f);
        edges[ray] = reach * across(steepest[ray] + clamped(between, -0.5f, 0.5f));
        steepness[ray] = at_least(steepness[ray], 0);
    }
    float typical = median_in_view((const float (*)[RAYS])steepness, 1, clear) + 1e-6f;
    FOR(ray, RAYS) steepness[ray] = at_most(steepness[ray] / typical, 1);
}

/* Harmonics through the edges, ignoring outliers. `stiffness` holds each to `expected`, and is worth that many rays. */
static void robust_fit(const harmonics_t harmonics, int count, const double *stiffness, const double *expected,
                       const float *edges, const float *weights, float tolerance, float *fitted) {
    const float slacks[] = {4, 2, 1, 1};
    double trust[RAYS];
    FOR(ray, RAYS) trust[ray] = weights[ray];
    FOR(round, 4) {
        equations_t equations = {0};
        double solution[PUPIL_HARMONICS];
        FOR(i, count) {
            equations[i][i] = stiffness[i], equations[i][count] = stiffness[i] * expected[i];
            FOR(ray, RAYS) equations[i][count] += trust[ray] * harmonics[i][ray] * edges[ray];
            for (int j = i; j < count; j++)
                FOR(ray, RAYS) equations[i][j] += trust[ray] * harmonics[i][ray] * harmonics[j][ray];
        }
        solve(equations, count, solution);
        memset(fitted, 0, RAYS * sizeof *fitted);
        FOR(i, count)
            FOR(ray, RAYS) fitted[ray] += solution[i] * harmonics[i][ray];
        FOR(ray, RAYS)
            trust[ray] = weights[ray] / squared(1 + squared((edges[ray] - fitted[ray]) / (slacks[round] * tolerance)));
    }
}

/* Writes the outline's points, and returns the share of it in view. */
static double finish(const harmonics_t harmonics, const ellipse_t ellipse, const float *fitted, const float *clear,
                     double (*outline)[2]) {
    float points[2][RAYS], seen = 0;
    ring(harmonics, ellipse, fitted, 0, points);
    FOR(ray, RAYS) outline[ray][0] = points[0][ray], outline[ray][1] = points[1][ray], seen += clear[ray];
    return seen / RAYS;
}

/* `iris_radius` is in the pupil's radii. `profile` gets the median grey at each step across the fitted edge, over half
 * as far again as the search, and turned over if the pupil is bright. */
double refine_pupil(const harmonics_t harmonics, const layer_t *image, const layer_t *clear_map, const ellipse_t pupil,
                    double iris_radius, double reach, double (*outline)[2], double *profile) {
    band_t band;
    float clear[RAYS], edges[RAYS], weights[RAYS], fitted[RAYS] = {0}, inside[END_STEPS * RAYS];
    sample_band(harmonics, image, pupil, fitted, reach, band);
    clear_rays(harmonics, clear_map, NULL, pupil, reach, clear);
    float light = median_in_view(band + STEPS - END_STEPS, END_STEPS, clear);
    /* A lamp beside the lens makes the pupil glow. Mirrored about the iris's brightness, its edge rises as any other.
     */
    float sense = quantile(memcpy(inside, band, sizeof inside), END_STEPS * RAYS, 0.3f) > light ? -1 : 1;
    /* Capped at the iris's brightness, a glint's edge is no stronger than the pupil's. */
    FOR(step, STEPS)
        FOR(ray, RAYS) band[step][ray] = at_most(sense * (band[step][ray] - light), 0);
    smooth(band, 1.5f);
    rising_edges(band, clear, reach, 0.07 * iris_radius, edges, weights);
    FOR(ray, RAYS) weights[ray] = clear[ray] * squared(weights[ray]);

    double stiffness[PUPIL_HARMONICS], expected[PUPIL_HARMONICS] = {0};
    FOR(i, PUPIL_HARMONICS) stiffness[i] = 0.3 + 0.05 * pow((i + 1) / 2, 3);
    robust_fit(harmonics, PUPIL_HARMONICS, stiffness, expected, edges, weights, 0.008 * iris_radius, fitted);
    sample_band(harmonics, image, pupil, fitted, 1.5 * reach, band);
    FOR(step, STEPS) profile[step] = sense * median_in_view(band + step, 1, clear);
    return finish(harmonics, pupil, fitted, clear, outline);
}

/* `two_lobes` is the change of shape that is expected. */
double refine_limbus(const harmonics_t harmonics, const layer_t *image, const layer_t *clear_map, const ellipse_t iris,
                     const double *two_lobes, double (*outline)[2]) {
    const float reach = 0.2f;
    band_t band;
    float clear[RAYS], edges[RAYS], weights[RAYS], fitted[RAYS] = {0};
    sample_band(harmonics, image, iris, fitted, reach, band);
    clear_rays(harmonics, clear_map, image, iris, reach, clear);
    FOR(step, STEPS)
        FOR(ray, RAYS) band[step][ray] = logarithm(band[step][ray] + 8);
    smooth(band, 3);
    rising_edges(band, clear, reach, 0.1f, edges, weights);
    FOR(ray, RAYS) weights[ray] *= clear[ray];

    const double stiffness[] = {1, 1, 3, 20, 20}, expected[] = {0, 0, 0, two_lobes[0], two_lobes[1]};
    robust_fit(harmonics, LIMBUS_HARMONICS, stiffness, expected, edges, weights, 0.02f, fitted);
    return finish(harmonics, iris, fitted, clear, outline);
}
