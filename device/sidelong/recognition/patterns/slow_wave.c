#include "recognition/kernels.h"

enum { SIDE = 48, CLIPPED = 250 };                           /* as in slow_wave.py; a grey level */
static const float MIN_ROUGHNESS = 0.01f, STEEPEST = 0.2f; /* in the logarithm of brightness, between samples */

typedef float square_t[SIDE][SIDE];

/* The next sample less the one before; 0 at the edges, as if the picture were mirrored there. */
static void differences(const square_t values, float gain, square_t across, square_t down) {
    memset(across, 0, sizeof(square_t)), memset(down, 0, sizeof(square_t));
    FOR(r, SIDE)
        FOR(c, SIDE - 2) across[r][c + 1] = gain * (values[r][c + 2] - values[r][c]);
    FOR(r, SIDE - 2)
        FOR(c, SIDE) down[r + 1][c] = gain * (values[r + 2][c] - values[r][c]);
}

/* The slopes of the logarithm of `greys` plus `dark`, across and down, and how far to trust each place. */
void weighted_slopes(const square_t greys, double dark, square_t slopes[2], square_t weight) {
    square_t logarithms, across, down, both, unused;
    FOR(r, SIDE)
        FOR(c, SIDE) logarithms[r][c] = logarithm(greys[r][c] + (float)dark);
    differences(logarithms, 0.5f, slopes[0], slopes[1]);
    differences(slopes[0], 1, across, both), differences(slopes[1], 1, unused, down);
    /* A straight wave bends one way only, however strong it is. */
    float bends[SIDE][SIDE + 2];
    FOR(r, SIDE) {
        FOR(c, SIDE) bends[r][c + 1] = fabsf(across[r][c] * down[r][c] - squared(both[r][c]));
        bends[r][0] = bends[r][2], bends[r][SIDE + 1] = bends[r][SIDE - 1];
    }
    FOR(r, SIDE) {
        const float *above = bends[reflected(r - 1, SIDE)], *below = bends[reflected(r + 1, SIDE)];
        FOR(c, SIDE) {
            float roughness = 0, steep = (squared(slopes[0][r][c]) + squared(slopes[1][r][c])) / squared(STEEPEST);
            FOR(k, 3) roughness += ((above + k)[c] + (bends[r] + k)[c] + (below + k)[c]) / 9;
            weight[r][c] = (greys[r][c] < CLIPPED) / ((roughness + squared(MIN_ROUGHNESS)) * (1 + squared(steep)));
        }
    }
}
