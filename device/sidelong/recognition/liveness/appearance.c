#include "recognition/segmentation/sampling.h"

/* One ring lies in the pupil, four in the inner iris, and the rest run from the outer iris onto the sclera. */
enum { SPOKES = 384, RINGS = 23, FIRST_OF_PROFILE = 5 };
enum { PUPIL, INNER, OUTER, SCLERA, ZONES };
static const int ZONE_RINGS[ZONES][2] = {{0, 1}, {1, 5}, {7, 12}, {18, RINGS}};
static const float PUPIL_RING = 0.7f, PROFILE_START = 0.8f, RING_STEP = 0.025f,
                   OUTER_RING = 0.9f; /* in radii of each */
static const float CLEAR_PROBABILITY = 0.65f;
enum { MIN_SAMPLES = 60, MAX_RADIUS = 8, SPOKES_OF_A_PATCH = 8 };

typedef float rings_t[RINGS][SPOKES];

/* What appearance.py makes its measures of. NaN where too little is in view. */
typedef struct {
    double grey[ZONES], finest[ZONES], fine[ZONES];
    double limbus_width; /* the iris radii that the limbus would take to rise at its steepest slope */
    double sclera_range; /* between the brightest and the darkest patch round the iris */
} readings_t;

/* Grey levels from 1 up, and whether each is in clear view. An ellipse is a map of the unit circle. */
static void sample_rings(const layer_t *image, const layer_t *clear_map, const double (*circle)[2],
                         const double pupil[2][3], const double iris[2][3], double pupil_minor, double iris_major,
                         rings_t greys, rings_t clear) {
    float edge[2][SPOKES], limbus[2][SPOKES], points[2][SPOKES];
    FOR(k, 2)
        FOR(s, SPOKES) {
            edge[k][s] = pupil[k][0] * circle[s][0] + pupil[k][1] * circle[s][1] + pupil[k][2];
            limbus[k][s] = iris[k][0] * circle[s][0] + iris[k][1] * circle[s][1] + iris[k][2];
        }
    FOR(ring, RINGS) {
        if (ring == 0) { /* It goes round several times, so that its samples lie as far apart as the outer iris's. */
            double x = PUPIL_RING * pupil_minor, y = 0, step = 2 * M_PI / SPOKES * OUTER_RING * iris_major / x;
            FOR(s, SPOKES) {
                points[0][s] = pupil[0][2] + x, points[1][s] = pupil[1][2] + y;
                double next_x = x * cos(step) - y * sin(step);
                y = x * sin(step) + y * cos(step), x = next_x;
            }
        } else if (ring < FIRST_OF_PROFILE) {
            float share = 0.125f + (0.33f - 0.125f) * (ring - 1) / 3;
            FOR(k, 2)
                FOR(s, SPOKES) points[k][s] = edge[k][s] + share * (limbus[k][s] - edge[k][s]);
        } else {
            float radius = PROFILE_START + RING_STEP * (ring - FIRST_OF_PROFILE);
            FOR(k, 2)
                FOR(s, SPOKES) points[k][s] = (1 - radius) * (float)iris[k][2] + radius * limbus[k][s];
        }
        sample(image, points[0], points[1], SPOKES, greys[ring]);
        sample_map(clear_map, points[0], points[1], SPOKES, clear[ring]);
        FOR(s, SPOKES) {
            greys[ring][s] += 1;
            clear[ring][s] =
                (ring == 0) | ((clear[ring][s] > CLEAR_PROBABILITY) & is_in_image(image, points[0][s], points[1][s]));
        }
    }
}

static float in_zone(rings_t values, rings_t clear, int zone, float share) {
    float chosen[RINGS * SPOKES];
    int count = 0;
    for (int ring = ZONE_RINGS[zone][0]; ring < ZONE_RINGS[zone][1]; ring++)
        FOR(s, SPOKES) chosen[count] = values[ring][s], count += clear[ring][s] > 0;
    return count < MIN_SAMPLES ? NAN : quantile(chosen, count, share);
}

static void blur_along(rings_t values, float sigma, rings_t blurred) {
    float taps[MAX_RADIUS + 1], padded[SPOKES + 2 * MAX_RADIUS], *middle = padded + MAX_RADIUS;
    int radius = lrintf(2.5f * sigma);
    gaussian_taps(sigma, radius, taps);
    FOR(ring, RINGS) {
        memcpy(middle, values[ring], sizeof values[ring]);
        for (int k = 1; k <= radius; k++) middle[-k] = middle[k], middle[SPOKES - 1 + k] = middle[SPOKES - 1 - k];
        FOR(s, SPOKES) blurred[ring][s] = taps[0] * middle[s];
        for (int64_t k = 1; k <= radius; k++)
            FOR(s, SPOKES) blurred[ring][s] += taps[k] * ((middle - k)[s] + (middle + k)[s]);
    }
}

static float limbus_width(rings_t greys, rings_t clear) {
    rings_t smooth;
    float widths[SPOKES];
    int count = 0;
    blur_along(greys, 3, smooth);
    for (int s = 0; s < SPOKES; s += 4) {
        float seen = 1, darkest = INFINITY, steepest = 1e-3f;
        for (int ring = FIRST_OF_PROFILE; ring < RINGS; ring++) darkest = at_most(smooth[ring][s], darkest);
        for (int ring = FIRST_OF_PROFILE + 2; ring < RINGS; ring++)
            steepest = at_least((smooth[ring][s] - smooth[ring - 2][s]) / (2 * RING_STEP), steepest);
        for (int ring = FIRST_OF_PROFILE + 2; ring < RINGS - 2; ring++) seen *= clear[ring][s];
        widths[count] = (smooth[RINGS - 1][s] - darkest) / steepest, count += seen > 0;
    }
    return count < 4 ? NAN : quantile(widths, count, 0.5f);
}

static float sclera_range(rings_t greys) {
    float darkest = INFINITY, brightest = 0;
    for (int start = 0; start < SPOKES; start += SPOKES_OF_A_PATCH) {
        float sum = 0;
        for (int ring = ZONE_RINGS[SCLERA][0]; ring < RINGS; ring++)
            FOR(s, SPOKES_OF_A_PATCH) sum += greys[ring][start + s];
        darkest = at_most(sum, darkest), brightest = at_least(sum, brightest);
    }
    return (brightest - darkest) / (SPOKES_OF_A_PATCH * (RINGS - ZONE_RINGS[SCLERA][0]));
}

void read_rings(const layer_t *image, const layer_t *clear_map, const double (*circle)[2], const double pupil[2][3],
                const double iris[2][3], double pupil_minor, double iris_major, readings_t *read) {
    rings_t greys, clear, logs, smooth, coarse;
    sample_rings(image, clear_map, circle, pupil, iris, pupil_minor, iris_major, greys, clear);
    FOR(zone, ZONES) read->grey[zone] = in_zone(greys, clear, zone, zone == PUPIL ? 0.25f : 0.5f);
    if (isnan(read->grey[INNER])) read->grey[INNER] = in_zone(greys, greys, INNER, 0.5f); /* clear or not */
    if (isnan(read->grey[OUTER])) read->grey[OUTER] = read->grey[INNER];
    read->limbus_width = limbus_width(greys, clear), read->sclera_range = sclera_range(greys);

    /* Contrast is taken along the rings, which leaves out the limbus and the furrows. The pupil has no pattern, so it
     * shows the noise that the camera adds, here as if it lay on the outer iris. */
    float black = 0.1f * read->grey[INNER], outer = 1.1f * read->grey[OUTER];
    FOR(ring, RINGS)
        FOR(s, SPOKES) logs[ring][s] = ring == 0 ? greys[ring][s] / outer : logarithm(greys[ring][s] + black);
    blur_along(logs, 0.8f, smooth), blur_along(logs, 3, coarse);
    FOR(ring, RINGS)
        FOR(s, SPOKES) {
            logs[ring][s] = fabsf(logs[ring][s] - smooth[ring][s]);
            coarse[ring][s] = fabsf(smooth[ring][s] - coarse[ring][s]);
        }
    FOR(zone, ZONES)
        read->finest[zone] = in_zone(logs, clear, zone, 0.5f), read->fine[zone] = in_zone(coarse, clear, zone, 0.5f);
}
