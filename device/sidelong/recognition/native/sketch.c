/* Scores sketches against a probe. A block holds BLOCK of them side by side, so each step works on a vector of them. */
#include "sketch_vectors.h"

enum { DROPPED_BITS = 4 };                           /* from each product, so that it fits a byte */
enum { VECTORS_AT_ONCE = 2, ROTATIONS_AT_ONCE = 3 }; /* this many sums fit in registers */
enum { REAL, IMAGINARY, PARTS };

typedef int8_t block_t[FREQUENCIES][RINGS][BLOCK];

/* The factors of both steps, and what each sum starts from. */
typedef struct {
    factors_t probe[FREQUENCIES][RINGS][PARTS], phasors[PARTS][SKETCH_ROTATIONS][FREQUENCIES / 2];
    shorts_t empty_product[FREQUENCIES][PARTS], empty_sum[PARTS][SKETCH_ROTATIONS];
} plan_t;

static void make_plan(const int16_t (*probe)[RINGS][PARTS], const int16_t (*phasors)[SKETCH_ROTATIONS][FREQUENCIES],
                      plan_t *plan) {
    const int8_t no_bytes[LANES] = {0};
    const shorts_t zero = {0};
    FOR(f, FREQUENCIES)
        FOR(part, PARTS) {
            plan->empty_product[f][part] = zero + (1 << (DROPPED_BITS - 1)); /* for rounding */
            FOR(ring, RINGS) {
                int x = probe[f][ring][REAL], y = probe[f][ring][IMAGINARY]; /* a sketch's imaginary part comes first */
                plan->probe[f][ring][part] = part == REAL ? factors(y, x) : factors(-x, y);
                plan->empty_product[f][part] -= dot(from_nibbles(no_bytes), plan->probe[f][ring][part]);
            }
        }
    FOR(part, PARTS)
        FOR(r, SKETCH_ROTATIONS) {
            plan->empty_sum[part][r] = zero;
            FOR(f, FREQUENCIES / 2) {
                plan->phasors[part][r][f] = factors(phasors[part][r][2 * f], phasors[part][r][2 * f + 1]);
                plan->empty_sum[part][r] -= dot(paired(zero, zero), plan->phasors[part][r][f]);
            }
        }
}

/* For each frequency, the probe times the conjugates of LANES sketches from `first` on, summed over the rings. */
INLINE void multiply(const block_t block, int first, const plan_t *plan, pairs_t products[PARTS][FREQUENCIES / 2]) {
    for (int f = 0; f < FREQUENCIES; f += 2) {
        shorts_t sums[2][PARTS];
        FOR(k, 2)
            FOR(part, PARTS) sums[k][part] = plan->empty_product[f + k][part];
#pragma GCC unroll 2
        FOR(ring, RINGS)
            FOR(k, 2) {
                pairs_t theirs = from_nibbles(block[f + k][ring] + first);
                FOR(part, PARTS) sums[k][part] += dot(theirs, plan->probe[f + k][ring][part]);
            }
        FOR(part, PARTS) products[part][f / 2] = paired(sums[0][part] >> DROPPED_BITS, sums[1][part] >> DROPPED_BITS);
    }
}

/* Each of `scores` is its sketch's correlation with the probe, at the best rotation.
 *
 * A rotation and its opposite share their cosines and sines, and differ only in the sign of the sines' sum.
 */
void score_sketches(const block_t *blocks, int64_t count, const int16_t (*probe)[RINGS][PARTS],
                    const int16_t (*phasors)[SKETCH_ROTATIONS][FREQUENCIES], float *scores) {
    plan_t plan;
    make_plan(probe, phasors, &plan);
    for (int64_t start = 0; start < count * BLOCK; start += VECTORS_AT_ONCE * LANES) {
        pairs_t products[VECTORS_AT_ONCE][PARTS][FREQUENCIES / 2];
        shorts_t sums[VECTORS_AT_ONCE][PARTS][SKETCH_ROTATIONS];
        int64_t firsts[VECTORS_AT_ONCE];
        FOR(k, VECTORS_AT_ONCE) {
            firsts[k] = start + k * LANES < count * BLOCK ? start + k * LANES : start;
            multiply(blocks[firsts[k] / BLOCK], firsts[k] % BLOCK, &plan, products[k]);
        }
        FOR(part, PARTS)
            for (int r = 0; r < SKETCH_ROTATIONS; r += ROTATIONS_AT_ONCE) {
                shorts_t sum[VECTORS_AT_ONCE][ROTATIONS_AT_ONCE];
                FOR(step, ROTATIONS_AT_ONCE)
                    FOR(k, VECTORS_AT_ONCE) sum[k][step] = plan.empty_sum[part][r + step];
#pragma GCC unroll 2
                FOR(f, FREQUENCIES / 2)
                    FOR(step, ROTATIONS_AT_ONCE)
                        FOR(k, VECTORS_AT_ONCE)
                            sum[k][step] += dot(products[k][part][f], plan.phasors[part][r + step][f]);
                FOR(step, ROTATIONS_AT_ONCE)
                    FOR(k, VECTORS_AT_ONCE) sums[k][part][r + step] = sum[k][step];
            }
        FOR(k, VECTORS_AT_ONCE) {
            shorts_t best = {0};
            FOR(r, SKETCH_ROTATIONS)
                best = larger(best, sums[k][REAL][r] + larger(sums[k][IMAGINARY][r], -sums[k][IMAGINARY][r]));
            FOR(lane, LANES) scores[firsts[k] + lane] = best[lane];
        }
    }
}
