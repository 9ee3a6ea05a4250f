/* Vectors of pairs of small whole numbers, and their dot products with one pair of factors, in 16 bits. */
#pragma once

#include "native.h"

enum { LANES = VECTOR_BYTES / 2 };
typedef int16_t shorts_t __attribute__((vector_size(VECTOR_BYTES)));

INLINE shorts_t larger(shorts_t a, shorts_t b) { return (a & (a > b)) | (b & (a <= b)); }

#if defined(__AVX2__)
/* One instruction multiplies and adds a pair of bytes, but takes them as unsigned. So each is kept with an offset, and
 * a caller takes off what a pair of zeros gives. */
typedef __m256i pairs_t;
typedef int32_t factors_t; /* the two bytes twice, since 32 bits load faster into every lane */

INLINE factors_t factors(int first, int second) { return ((first & 255) | (second & 255) << 8) * 0x10001u; }
INLINE shorts_t dot(pairs_t pairs, factors_t by) {
    return (shorts_t)_mm256_maddubs_epi16(pairs, _mm256_set1_epi32(by));
}

INLINE pairs_t paired(shorts_t first, shorts_t second) {
    __m256i low = _mm256_unpacklo_epi16((__m256i)first, (__m256i)second),
            high = _mm256_unpackhi_epi16((__m256i)first, (__m256i)second);
    return _mm256_packs_epi16(low, high) ^ _mm256_set1_epi8(-128);
}

INLINE pairs_t from_nibbles(const int8_t *bytes) {
    shorts_t packed = (shorts_t)_mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)bytes));
    return (pairs_t)(((packed << 4 | packed) & 0x0F0F) ^ 0x0808);
}
#else
typedef struct {
    shorts_t first, second;
} pairs_t;
typedef struct {
    int16_t first, second;
} factors_t;

INLINE factors_t factors(int first, int second) { return (factors_t){first, second}; }
INLINE shorts_t dot(pairs_t pairs, factors_t by) { return pairs.first * by.first + pairs.second * by.second; }
INLINE pairs_t paired(shorts_t first, shorts_t second) { return (pairs_t){first, second}; }

/* Each of LANES bytes gives its lower four bits and its upper four, as signed numbers. */
INLINE pairs_t from_nibbles(const int8_t *bytes) {
    typedef int8_t bytes_t __attribute__((vector_size(LANES), aligned(1), may_alias));
    shorts_t packed = __builtin_convertvector(*(const bytes_t *)bytes, shorts_t);
    return paired(packed << 12 >> 12, packed >> 4);
}
#endif
