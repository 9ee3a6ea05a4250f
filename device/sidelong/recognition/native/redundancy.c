/* Counts how far a code agrees with itself at short lags. `Code` in encoding/template.py says what this is for. */
#include "native.h"

enum { MAX_LAG_DOWN = 3, MAX_LAG_ACROSS = 12 };
enum {
    MAX_FEATURES = MAX_PLANES * CELL_BITS,
    LINE_WORDS = CODE_ROWS * CODE_COLUMNS / 64,
    ROW_WORDS = CODE_COLUMNS / 64
};

/* One feature's rows laid end to end, so that a lag is a shift. The few cells that then straddle two rows hardly
 * matter. Hidden words follow, for the shifts to run into. */
typedef struct {
    _Alignas(VECTOR_BYTES) uint64_t bits[2 * LINE_WORDS], hidden[2 * LINE_WORDS];
} line_t;

/* Transposes 64 x 64 bits, by swapping ever smaller quarters. */
static void transpose(uint64_t *words) {
    uint64_t low = UINT32_MAX;
    for (int side = 32; side; side /= 2, low ^= low << side)
        for (int start = 0; start < 64; start += 2 * side)
            for (int i = start; i < start + side; i++) {
                uint64_t swapped = ((words[i] >> side) ^ words[i + side]) & low;
                words[i] ^= swapped << side, words[i + side] ^= swapped;
            }
}

static void shift(const uint64_t *words, int lag, uint64_t *shifted) {
    words += lag / 64, lag %= 64;
    FOR(i, LINE_WORDS) shifted[i] = words[i] >> lag | words[i + 1] << (63 - lag) << 1;
}

double redundancy(const uint64_t (*bits)[ROW_WORDS][64], const uint64_t (*mask)[ROW_WORDS][64], int64_t planes) {
    int features = planes * CELL_BITS;
    line_t lines[MAX_FEATURES], lagged;
    FOR(feature, features)
        FOR(i, 2 * LINE_WORDS) lines[feature].bits[i] = lines[feature].hidden[i] = UINT64_MAX;
    FOR(plane, planes)
        FOR(word, ROW_WORDS) {
            uint64_t signs[64], shown[64];
            transpose(memcpy(signs, bits[plane][word], sizeof signs));
            transpose(memcpy(shown, mask[plane][word], sizeof shown));
            FOR(row, CODE_ROWS)
                FOR(bit, CELL_BITS) {
                    line_t *line = lines + plane * CELL_BITS + bit;
                    line->bits[row * ROW_WORDS + word] = signs[row * CELL_BITS + bit];
                    line->hidden[row * ROW_WORDS + word] = ~shown[row * CELL_BITS + bit];
                }
        }

    double count = 0, squares = 0;
    FOR(down, MAX_LAG_DOWN + 1)
        for (int lag = down ? down * CODE_COLUMNS - MAX_LAG_ACROSS : 0; lag <= down * CODE_COLUMNS + MAX_LAG_ACROSS;
             lag++)
            FOR(second, features) {
                shift(lines[second].bits, lag, lagged.bits), shift(lines[second].hidden, lag, lagged.hidden);
                float products[MAX_FEATURES] = {0};
                for (int at = 0; at < LINE_WORDS; at += RUN)
                    add_agreements(lagged.bits + at, lagged.hidden + at, lines->bits + at, lines->hidden + at,
                                   sizeof(line_t) / 8, features, products);
                FOR(first, features) {
                    double product = products[first];
                    count += lag == 0 && first == second ? product : 0;
                    squares += (lag ? 2 : 1) * product * product; /* a lag stands for its opposite too */
                }
            }
    return count ? features * squares / (count * count) : 1.0;
}
