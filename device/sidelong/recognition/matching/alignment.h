#pragma once

#include "recognition/kernels.h"

/* As in alignment.py, which says what they mean. */
enum { SECTORS = 16, MAX_ROTATION = 32, MAX_SHIFT = 6, MAX_STEP = 2, MAX_ROWS = 1 };
enum { PAD = MAX_ROTATION + MAX_SHIFT, LAID_OUT_WORDS = (COLUMNS + 2 * PAD) * MAX_PLANES };

/* Column by column, so that a sector is one run of words, and wrapped round at both ends. */
typedef struct {
    uint64_t bits[LAID_OUT_WORDS], hidden[LAID_OUT_WORDS];
} laid_out_t;

typedef struct {
    float agreement;                     /* agreeing minus disagreeing bits, less the shifts' cost */
    float rotation;                      /* in columns, and fractions of one */
    int bits;                            /* compared */
    int rows[SECTORS], columns[SECTORS]; /* to add to each sector of the first code, to find it in the second */
} alignment_t;

/* With `local`, each sector may shift against its neighbours. Without it the codes are rigid. */
alignment_t align(const laid_out_t *a, const laid_out_t *b, int local);

/* From bits and mask of shape (planes, COLUMNS). A plane that the encoder does not fill is hidden. */
void lay_out(const uint64_t (*bits)[COLUMNS], const uint64_t (*mask)[COLUMNS], int64_t planes, laid_out_t *code);
