#include "recognition/geometry/cornea.h"
#include "recognition/segmentation/sampling.h"

/* The optics are smooth, so the cells between these are interpolated. */
enum { TRACED_ROWS = 12, TRACED_COLUMNS = 128 };
enum { RAYS = 128 }; /* of the pupil's outline */

static const double ROOT_RADIUS = 5.68;   /* mm: the furthest out that the iris can be seen, from the front */
static const float LIMBUS_MARGIN = 0.3f;  /* mm: cells fade out as their light leaves the eye this near the limbus */
static const float MIN_SQUEEZE = 0.35f; /* and as the slant leaves them less than this share of their depth */

/* Each node's place in the image, and how well it is shown: 0 where the limbus hides it or the slant squeezes it flat.
 */
enum { X, Y, SHOWN };
typedef float grid_t[3][TRACED_ROWS][TRACED_COLUMNS];

/* A row's share of the way from pupil to root. Rows are densest inwards, where the pattern is richest, and stop short
 * of the limbus's haze. */
static double depth_of(int row) {
    double along = (double)row / (TRACED_ROWS - 1);
    return 0.015 + along * (0.5 + along * 0.335);
}

/* The outline's distance from its middle at each heading, interpolated between its points in the order of angle. */
static void radii_of(const double (*outline)[2], const double middle[2], double *radii) {
    double angles[RAYS + 2], lengths[RAYS + 2];
    FOR(i, RAYS) {
        double x = outline[i][0] - middle[0], y = outline[i][1] - middle[1], angle = atan2f(x, -y);
        angle += angle < 0 ? 2 * M_PI : 0;
        int at = i + 1;
        for (; at > 1 && angles[at - 1] > angle; at--) angles[at] = angles[at - 1], lengths[at] = lengths[at - 1];
        angles[at] = angle, lengths[at] = sqrt(x * x + y * y);
    }
    angles[0] = angles[RAYS] - 2 * M_PI, lengths[0] = lengths[RAYS];
    angles[RAYS + 1] = angles[1] + 2 * M_PI, lengths[RAYS + 1] = lengths[1];
    int at = 0;
    FOR(column, TRACED_COLUMNS) {
        double angle = column * (2 * M_PI / TRACED_COLUMNS);
        while (at < RAYS && angles[at + 1] <= angle) at++;
        radii[column] =
            lengths[at] + (angle - angles[at]) / (angles[at + 1] - angles[at]) * (lengths[at + 1] - lengths[at]);
    }
}

/* Lays a grid on the iris itself, clockwise from the top, and looks at it through the cornea.
 *
 * `pupil` is the pupil's outline as it appears, in millimetres from the limbus's middle; `to_pixels` takes such points
 * into the image.
 */
void trace(const double (*pupil)[2], const double to_image[3][3], const double to_pixels[2][3], grid_t grid) {
    double outline[RAYS][2], hub[2] = {0, 0}, inner[TRACED_COLUMNS], widths[TRACED_COLUMNS];
    double nodes[TRACED_ROWS][TRACED_COLUMNS][2], apparent[TRACED_ROWS][TRACED_COLUMNS][2],
        margin[TRACED_ROWS][TRACED_COLUMNS];
    on_iris(pupil, RAYS, to_image, outline);
    /* Spokes start from the pupil's middle. The limbus is less sure, and this way it cannot skew their angles. */
    FOR(i, RAYS)
        FOR(k, 2) hub[k] += outline[i][k] / RAYS;
    radii_of(outline, hub, inner);
    FOR(column, TRACED_COLUMNS) {
        float angle = column * (2 * M_PI / TRACED_COLUMNS);
        double heading[2] = {sinf(angle), -cosf(angle)}, along = heading[0] * hub[0] + heading[1] * hub[1];
        double outer =
            sqrt(fmax(along * along + ROOT_RADIUS * ROOT_RADIUS - hub[0] * hub[0] - hub[1] * hub[1], 0)) - along;
        widths[column] = fmax(outer - inner[column], 0.1);
        FOR(row, TRACED_ROWS)
            FOR(k, 2) nodes[row][column][k] = hub[k] + (inner[column] + depth_of(row) * widths[column]) * heading[k];
    }
    appearance(nodes[0], TRACED_ROWS * TRACED_COLUMNS, to_image, apparent[0], margin[0]);
    FOR(row, TRACED_ROWS) {
        int inward = row > 0 ? row - 1 : row, outward = row + 1 < TRACED_ROWS ? row + 1 : row;
        FOR(c, TRACED_COLUMNS) {
            float step = sqrtf(squared(apparent[outward][c][0] - apparent[inward][c][0]) +
                               squared(apparent[outward][c][1] - apparent[inward][c][1]));
            float squeeze = step / (float)((depth_of(outward) - depth_of(inward)) * widths[c]);
            grid[SHOWN][row][c] =
                clamped(margin[row][c] / LIMBUS_MARGIN, 0, 1) * clamped(squeeze / MIN_SQUEEZE, 0, 1);
            FOR(k, 2)
                grid[k][row][c] =
                    to_pixels[k][0] * apparent[row][c][0] + to_pixels[k][1] * apparent[row][c][1] + to_pixels[k][2];
        }
    }
}

/* Each of the strip's cells averages 2 x 2 samples. */
void sample_strip(const grid_t grid, const layer_t *image, const layer_t *clear_map, float (*pixels)[COLUMNS],
                  float (*clear)[COLUMNS]) {
    enum { SAMPLES = 2 * COLUMNS, BETWEEN = SAMPLES / TRACED_COLUMNS };
    memset(pixels, 0, ROWS * sizeof *pixels), memset(clear, 0, ROWS * sizeof *clear);
    FOR(row, 2 * ROWS) {
        float fine[3][SAMPLES], ring[TRACED_COLUMNS + 1], greys[SAMPLES], clears[SAMPLES];
        float depth = row * (TRACED_ROWS - 1.0f) / (2 * ROWS - 1);
        int above = at_most(depth, TRACED_ROWS - 2);
        FOR(k, 3) {
            FOR(c, TRACED_COLUMNS)
                ring[c] = grid[k][above][c] + (depth - above) * (grid[k][above + 1][c] - grid[k][above][c]);
            ring[TRACED_COLUMNS] = ring[0];
            FOR(c, TRACED_COLUMNS)
                FOR(step, BETWEEN)
                    fine[k][BETWEEN * c + step] = ring[c] + (float)step / BETWEEN * (ring[c + 1] - ring[c]);
        }
        sample(image, fine[X], fine[Y], SAMPLES, greys), sample_map(clear_map, fine[X], fine[Y], SAMPLES, clears);
        FOR(i, SAMPLES) clears[i] *= is_in_image(image, fine[X][i], fine[Y][i]) ? fine[SHOWN][i] : 0;
        FOR(c, COLUMNS) pixels[row / 2][c] += (greys[2 * c] + greys[2 * c + 1]) / 4;
        FOR(c, COLUMNS) clear[row / 2][c] += (clears[2 * c] + clears[2 * c + 1]) / 4;
    }
}
