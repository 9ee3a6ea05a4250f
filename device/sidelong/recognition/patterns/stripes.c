/* The measures of stripes.py. They follow spectrum.py, which does the same at any size, when there are stripes. */
#include "recognition/kernels.h"

enum {
    SIDE = 128,
    TILE = 32,
    TILES = SIDE / TILE,
    BINS = TILE * TILE,
    RINGS = TILE / 2 + 1,
    RAYS = 256,
    RAY_BINS = 48
};
enum { DETAIL_REACH = 3, BACKGROUND_REACH = 5 };
static const float EULER = 0.5772157f;
typedef float square_t[SIDE][SIDE];

/* What spectrum.py works out once. */
typedef struct {
    square_t taper, tile_taper, fast;
    float cosines[SIDE / 2], sines[SIDE / 2];
    float peak, ridge_clip, tile_peak, min_detail, min_detail_share;
    int32_t rays[RAYS][RAY_BINS], ring[BINS], nearer[BINS], further[BINS];
} tables_t;

INLINE void box_blur(square_t values, int reach, square_t blurred) {
    FOR(r, SIDE) {
        float down[SIDE + 2 * BACKGROUND_REACH] = {0};
        FOR(k, 2 * reach + 1) {
            const float *row = values[reflected(r + k - reach, SIDE)];
            FOR(c, SIDE) down[reach + c] += row[c];
        }
        FOR(k, reach) down[k] = down[2 * reach - k], down[SIDE + reach + k] = down[SIDE + reach - 2 - k];
        FOR(c, SIDE) {
            float sum = 0;
            FOR(k, 2 * reach + 1) sum += down[c + k];
            blurred[r][c] = sum / squared(2 * reach + 1);
        }
    }
}

/* Fourier transforms down every column, of each band of `length` rows. The results are in bit-reversed order. */
static void transform_columns(const tables_t *tables, square_t real, square_t imaginary, int length) {
    for (int half = length / 2; half; half /= 2)
        for (int start = 0; start < SIDE; start += 2 * half)
            FOR(k, half) {
                float cosine = tables->cosines[k * (SIDE / 2 / half)], sine = tables->sines[k * (SIDE / 2 / half)];
                float *restrict a = real[start + k], *restrict b = real[start + k + half];
                float *restrict ai = imaginary[start + k], *restrict bi = imaginary[start + k + half];
#pragma GCC ivdep
                FOR(c, SIDE) {
                    float x = a[c] - b[c], y = ai[c] - bi[c];
                    a[c] += b[c], ai[c] += bi[c], b[c] = x * cosine + y * sine, bi[c] = y * cosine - x * sine;
                }
            }
}

/* The power spectrum of each tile of that side, in the tile's place, with its origin at the centre. */
static void power_spectra(const tables_t *tables, square_t detail, const square_t taper, int side, square_t power) {
    square_t real, imaginary = {{0}}, turned, turned_imaginary;
    int from[SIDE];
    FOR(k, SIDE) {
        int bin = (k + side / 2) % side, reversed = 0;
        for (int bit = 1; bit < side; bit *= 2) reversed = 2 * reversed + ((bin & bit) != 0);
        from[k] = k / side * side + reversed;
    }
    FOR(r, SIDE)
        FOR(c, SIDE) real[r][c] = detail[r][c] * taper[r][c];
    transform_columns(tables, real, imaginary, side);
    FOR(block, SIDE / 8)
        FOR(c, SIDE)
            FOR(k, 8) {
                int r = 8 * block + k;
                turned[c][r] = real[from[r]][c], turned_imaginary[c][r] = imaginary[from[r]][c];
            }
    transform_columns(tables, turned, turned_imaginary, side);
    /* It stays transposed, which changes none of the measures. */
    FOR(r, SIDE)
        FOR(c, SIDE) power[r][c] = squared(turned[from[r]][c]) + squared(turned_imaginary[from[r]][c]) + 1e-12f;
}

static void measure_straight(const tables_t *tables, square_t power, float *peak_share, float *ridge) {
    square_t prominent, blurred;
    FOR(r, SIDE)
        FOR(c, SIDE) prominent[r][c] = logarithm(power[r][c]);
    box_blur(prominent, BACKGROUND_REACH, blurred);
    FOR(r, SIDE)
        FOR(c, SIDE) {
            /* exp(x) is nearly (1 + x / 1024) ^ 1024, which vectorises. */
            float ratio = 1 + (prominent[r][c] - blurred[r][c] - EULER) / 1024;
            FOR(k, 10) ratio *= ratio;
            prominent[r][c] = ratio * tables->fast[r][c];
        }
    box_blur(prominent, 1, blurred);
    float all = 1e-6f, in_peaks = 0;
    FOR(r, SIDE)
        FOR(c, SIDE) all += power[r][c], in_peaks += blurred[r][c] > tables->peak ? power[r][c] : 0;
    *peak_share = in_peaks / all, *ridge = 0;
    FOR(ray, RAYS) {
        float sum = 0;
        FOR(k, RAY_BINS) sum += at_most(((float *)prominent)[tables->rays[ray][k]], tables->ridge_clip);
        *ridge = at_least(sum / RAY_BINS, *ridge);
    }
}

static float tile_share(const tables_t *tables, square_t spectra, int top, int left) {
    float power[BINS], logarithms[BINS], background[RINGS] = {0}, counts[RINGS] = {0}, all = 1e-6f, in_peaks = 0;
    FOR(r, TILE) memcpy(power + r * TILE, &spectra[top + r][left], sizeof(float[TILE]));
    FOR(bin, BINS) logarithms[bin] = logarithm(power[bin]), all += power[bin];
    /* The other half of the spectrum is this one's mirror image. */
    FOR(bin, BINS / 2 + TILE / 2 + 1) background[tables->ring[bin]] += logarithms[bin], counts[tables->ring[bin]]++;
    FOR(ring, RINGS)
        background[ring] = ring > 1 ? tables->tile_peak * expf(background[ring] / counts[ring] + EULER) : INFINITY;
    FOR(bin, BINS)
        if (power[bin] > background[tables->ring[bin]] &&
            squared(power[bin] / tables->tile_peak) > power[tables->nearer[bin]] * power[tables->further[bin]])
            in_peaks += power[bin];
    return in_peaks / all;
}

/* `found` gets the peaks' share, the highest ridge and the median tile's share. */
void measure_stripes(const float (*pixels)[SIDE], const tables_t *tables, float *found) {
    square_t detail, size, work;
    box_blur((float (*)[SIDE])pixels, DETAIL_REACH, work);
    float total = 0, shares[TILES * TILES];
    FOR(r, SIDE)
        FOR(c, SIDE) detail[r][c] = pixels[r][c] - work[r][c], total += work[r][c] = fabsf(detail[r][c]);
    box_blur(work, DETAIL_REACH, size);
    /* Smooth skin gets as much say as lashes; but not a ripple on a blank area, too faint to matter in the iris. */
    float least = tables->min_detail + tables->min_detail_share * total / squared(SIDE);
    FOR(r, SIDE)
        FOR(c, SIDE) detail[r][c] /= size[r][c] + least;
    power_spectra(tables, detail, tables->taper, SIDE, work);
    measure_straight(tables, work, found, found + 1);
    power_spectra(tables, detail, tables->tile_taper, TILE, work);
    FOR(tile, TILES * TILES) shares[tile] = tile_share(tables, work, tile / TILES * TILE, tile % TILES * TILE);
    found[2] = quantile(shares, TILES * TILES, 0.5f);
}
