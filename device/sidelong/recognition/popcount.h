#pragma once

#include "recognition/kernels.h"

enum { RUN = 32, MAX_RUNS = 65 }; /* a run is the words that are counted together */

/* Adds agreeing minus disagreeing bits to each of `count` sums: of one run of `a` against runs of `b`, `stride` words
 * apart. A bit counts unless either code hides it. */
void add_agreements(const uint64_t *a, const uint64_t *a_hidden, const uint64_t *b, const uint64_t *b_hidden,
                    int stride, int count, float *sums);

/* How many bits of a run neither code hides. */
int compared(const uint64_t *a_hidden, const uint64_t *b_hidden);
