#include "recognition/kernels.h"

/* For each pair, the least share of differing bits at any shift; 1 if no shift has `min_bits` in common.
 *
 * A code is a row of bits and a row of masks, each wrapped round by `max_shift` columns at both ends.
 */
void hamming_distances(int64_t width, const uint32_t (*codes)[2][width], int64_t max_shift, int64_t min_bits,
                       const int64_t *first, const int64_t *second, int64_t count, double *distances) {
    FOR(pair, count) {
        const uint32_t (*a)[width] = codes[first[pair]], (*b)[width] = codes[second[pair]];
        distances[pair] = 1;
        FOR(start, 2 * max_shift + 1) {
            int differing = 0, compared = 0;
            FOR(column, width - 2 * max_shift) {
                uint32_t both = a[1][max_shift + column] & b[1][start + column];
                differing += __builtin_popcount(both & (a[0][max_shift + column] ^ b[0][start + column]));
                compared += __builtin_popcount(both);
            }
            if (compared >= min_bits) distances[pair] = fmin(distances[pair], (double)differing / compared);
        }
    }
}
