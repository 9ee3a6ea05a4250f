#include "recognition/matching/alignment.h"

static const float ROW = 0.045f; /* a code's row, in radii of its place */

static const float CLIP = 1.5f; /* in the iris's spreads. A bit is a sign, so a lash counts for no more than a crypt */
static const float FINE_GAIN = 1.5f; /* taking off the neighbours' mean leaves about two thirds of that spread */
enum { MAX_SAMPLES = 128 * 128 };   /* MAX_SIDE in encoding/surround.py, squared */

typedef struct {
    double covariance, correlation;
} moments_t;

typedef struct {
    moments_t whole, fine; /* of the clipped samples, and of their finest detail */
    double busy;           /* their correlation, unclipped, in the quarter that has the most detail round it */
} agreement_t;

/* Sums over squares that reach this far from each sample. Past the edge lie zeros. */
static void box_sums(int rows, int columns, const float *values, int reach, float *sums) {
    float down[MAX_SAMPLES];
    int count = rows * columns;
    memset(down, 0, count * sizeof *down);
    for (int k = -reach * columns; k <= reach * columns; k += columns)
        for (int i = k < 0 ? -k : 0; i < (k < 0 ? count : count - k); i++) down[i] += values[i + k];
    memset(sums, 0, count * sizeof *sums);
    for (int k = -reach; k <= reach; k++)
        for (int start = 0; start < count; start += columns)
            for (int c = k < 0 ? -k : 0; c < (k < 0 ? columns : columns - k); c++)
                (sums + start)[c] += (down + start + k)[c];
}

static moments_t moments_of(const float *a, const float *b, int size, int shared) {
    float products = 0, a_squares = 0, b_squares = 0;
    FOR(i, size) {
        float x = clamped(a[i], -CLIP, CLIP), y = clamped(b[i], -CLIP, CLIP);
        products += x * y, a_squares += x * x, b_squares += y * y;
    }
    return (moments_t){products / shared, products / (sqrt((double)a_squares * b_squares) + 1e-9)};
}

/* Of two surrounds on the same pixels, where 0 is no sample. It overwrites them. Returns how many samples both have. */
int64_t surround_agreement(int64_t rows, int64_t columns, float *grids, agreement_t *found) {
    float both[MAX_SAMPLES], counts[MAX_SAMPLES], sums[2][MAX_SAMPLES];
    int size = rows * columns, shared = 0;
    float *a = grids, *b = grids + size;
    FOR(i, size) shared += a[i] * b[i] != 0, both[i] = a[i] * b[i] != 0;
    FOR(i, size) a[i] *= both[i], b[i] *= both[i];
    if (!shared) return 0;
    found->whole = moments_of(a, b, size, shared);

    box_sums(rows, columns, both, 1, counts);
    FOR(k, 2) {
        const float *samples = k ? b : a;
        box_sums(rows, columns, samples, 1, sums[k]);
        FOR(i, size) sums[k][i] = FINE_GAIN * both[i] * (samples[i] - sums[k][i] / at_least(counts[i], 1));
    }
    found->fine = moments_of(sums[0], sums[1], size, shared);

    float *energy = sums[0], *chosen = sums[1], products = 0, squares = 0;
    FOR(i, size) energy[i] = a[i] * a[i] + b[i] * b[i];
    box_sums(rows, columns, energy, 2, energy), box_sums(rows, columns, both, 2, counts);
    FOR(i, size) energy[i] /= at_least(counts[i], 1);
    for (int i = 0, count = 0; i < size; i++) chosen[count] = energy[i], count += both[i] > 0;
    float least = quantile(chosen, shared, 0.75f);
    FOR(i, size)
        products += (energy[i] >= least) * a[i] * b[i], squares += (energy[i] >= least) * (a[i] * a[i] + b[i] * b[i]);
    found->busy = 2 * products / squares;
    return shared;
}

/* Aligns two codes' words. For each sector: how far apart in pixels the cells that it paired lie, and its bits.
   A place is a circle's x, y and radius. */
void paired_pixels(const uint64_t (*first)[COLUMNS], const uint64_t (*second)[COLUMNS], int64_t planes,
                   const double (*places)[3], double (*sectors)[SECTORS]) {
    laid_out_t codes[2];
    lay_out(first, first + planes, planes, codes), lay_out(second, second + planes, planes, codes + 1);
    alignment_t found = align(codes, codes + 1, 1);
    FOR(sector, SECTORS) {
        double from = 2 * M_PI * (sector + 0.5) / SECTORS, to = from + 2 * M_PI * found.columns[sector] / COLUMNS;
        double radius = places[1][2] * (1 + ROW * found.rows[sector]);
        sectors[0][sector] = hypot(places[0][0] + places[0][2] * sin(from) - places[1][0] - radius * sin(to),
                                   places[0][1] - places[0][2] * cos(from) - places[1][1] + radius * cos(to));
        sectors[1][sector] = 0;
        FOR(plane, planes)
            FOR(k, COLUMNS / SECTORS) {
                int column = sector * (COLUMNS / SECTORS) + k,
                    other = (column + found.columns[sector] + COLUMNS) % COLUMNS;
                sectors[1][sector] +=
                    __builtin_popcountll(first[planes + plane][column] & second[planes + plane][other]);
            }
    }
}
