#include "recognition/matching/alignment.h"

static const double MIN_INFORMATION = 20.0;                 /* independent bits in common; fewer say nothing */
static const double TYPICAL_SHARE = 0.45, MIN_SHARE = 0.15; /* of a code's bits that a pair has in common */
static const double UNLIKE_POWER = 0.2, MAX_UNLIKE = 2.0;    /* of the redundancies' ratio */

/* Impostors' agreement varies by at most the geometric mean of two codes' redundancies, and by that much only if their
 * spectra are alike. A sharp code and a blurred one, such as a small iris gives, have less in common. */
static double joint_redundancy(double one, double other) {
    return sqrt(one * other) / pow(fmin(fmax(one / other, other / one), MAX_UNLIKE), UNLIKE_POWER);
}

/* Score, rotation in columns and bits, for the best pair of codes of each pair of templates.
 *
 * A template's codes begin at its entry in `starts`. `size` counts a code's bits. `gain` is what impostors gain from
 * local alignment for each e-fold of iris in common.
 */
void score_pairs(const laid_out_t *codes, const double *redundancy, const int64_t *starts, int64_t size,
                 const int64_t *first, const int64_t *second, int64_t count, int64_t local, double gain,
                 double (*results)[3]) {
    for (int64_t pair = 0; pair < count; pair++) {
        double *best = results[pair];
        best[0] = -INFINITY, best[1] = best[2] = 0;
        for (int64_t i = starts[first[pair]]; i < starts[first[pair] + 1]; i++)
            for (int64_t j = starts[second[pair]]; j < starts[second[pair] + 1]; j++) {
                /* Sectors are cut on one code. Choosing that one by its content keeps the distance symmetric. */
                int on_first = redundancy[i] <= redundancy[j];
                alignment_t found = align(codes + (on_first ? i : j), codes + (on_first ? j : i), local);
                double information = found.bits / joint_redundancy(redundancy[i], redundancy[j]), score = 0;
                /* Fisher's transform makes a correlation normal; a perfect one becomes infinite, or distance 0. */
                if (information > MIN_INFORMATION)
                    score =
                        atanh(fmax((double)found.agreement / found.bits, 0)) * sqrt(information - MIN_INFORMATION);
                score -= gain * log(fmax((double)found.bits / size, MIN_SHARE) / TYPICAL_SHARE);
                if (score > best[0])
                    best[0] = score, best[1] = on_first ? found.rotation : -found.rotation, best[2] = found.bits;
            }
    }
}
