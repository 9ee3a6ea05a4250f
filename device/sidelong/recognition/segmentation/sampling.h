#pragma once

#include "recognition/kernels.h"

/* A grid of at least 2 x 2 values that lies over the image: a patch of its pixels, or one of the segmenter's maps. */
typedef struct {
    const float *values;
    int64_t rows, columns;
    double from_image[2][3];
    double image_height, image_width;
} layer_t;

enum { MAX_SAMPLES = 2 * COLUMNS };

/* Bilinear samples at up to MAX_SAMPLES points of the image. Past the grid's edge, the edge is repeated. */
void sample(const layer_t *layer, const float *x, const float *y, int count, float *samples);

/* Likewise, but 0 past the grid's edge. */
void sample_map(const layer_t *layer, const float *x, const float *y, int count, float *samples);

INLINE int is_in_image(const layer_t *layer, float x, float y) {
    return (x >= 0) & (y >= 0) & (x <= (float)layer->image_width - 1) & (y <= (float)layer->image_height - 1);
}
