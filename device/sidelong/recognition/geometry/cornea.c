#include "recognition/geometry/cornea.h"

enum { AT_ONCE = 32, MAX_STEPS = 30 };
static const float CLOSE_ENOUGH = 1e-3f, DAMPING = 0.8f;

typedef struct {
    float x, y, z;
} point_t;

INLINE float limbus_z(void) { return sqrtf(squared(RADIUS) - squared(LIMBUS_RADIUS)); }

/* Where the camera's ray through a point of the cornea meets the iris, by Snell's law. */
INLINE point_t refracted(point_t entry, point_t to_camera) {
    float cos_in = at_least((to_camera.x * entry.x + to_camera.y * entry.y + to_camera.z * entry.z) * (1 / RADIUS), 0);
    float bend = (cos_in * (1 / INDEX) - sqrtf(1 - (1 - squared(cos_in)) * (1 / squared(INDEX)))) * (1 / RADIUS);
    float length = (IRIS_Z - entry.z) / (bend * entry.z - to_camera.z / INDEX);
    return (point_t){entry.x + length * (bend * entry.x - to_camera.x / INDEX),
                     entry.y + length * (bend * entry.y - to_camera.y / INDEX), IRIS_Z};
}

/* Finds the point of the cornea through which each point of the iris is seen, by fixed-point iteration. */
void appearance(const double (*points)[2], int64_t count, const double to_image[3][3], double (*apparent)[2],
                double *margin) {
    point_t to_camera = {to_image[2][0], to_image[2][1], to_image[2][2]};
    for (int64_t start = 0; start < count; start += AT_ONCE) {
        int here = count - start < AT_ONCE ? count - start : AT_ONCE;
        float aim_x[AT_ONCE] = {0}, aim_y[AT_ONCE] = {0}, x[AT_ONCE] = {0}, y[AT_ONCE] = {0}, z[AT_ONCE];
        FOR(i, here) x[i] = aim_x[i] = points[start + i][0], y[i] = aim_y[i] = points[start + i][1];
        for (int step = 0, moved = 1; moved; step++) {
            float damping = step < MAX_STEPS ? DAMPING : 0;
            moved = 0;
            FOR(i, AT_ONCE) {
                z[i] = sqrtf(at_least(squared(RADIUS) - squared(x[i]) - squared(y[i]), squared(IRIS_Z)));
                point_t landed = refracted((point_t){x[i], y[i], z[i]}, to_camera);
                float miss_x = aim_x[i] - landed.x, miss_y = aim_y[i] - landed.y;
                float gain = fabsf(miss_x) + fabsf(miss_y) >= CLOSE_ENOUGH ? damping : 0;
                x[i] += gain * miss_x, y[i] += gain * miss_y, moved += gain > 0;
            }
        }
        FOR(i, here) {
            float seen[3];
            FOR(k, 3) seen[k] = to_image[k][0] * x[i] + to_image[k][1] * y[i] + to_image[k][2] * (z[i] - limbus_z());
            apparent[start + i][0] = seen[0], apparent[start + i][1] = seen[1];
            margin[start + i] =
                at_most(LIMBUS_RADIUS - sqrtf(squared(x[i]) + squared(y[i])), seen[2] + limbus_z() * to_camera.z);
        }
    }
}

void on_iris(const double (*apparent)[2], int64_t count, const double to_image[3][3], double (*points)[2]) {
    point_t to_camera = {to_image[2][0], to_image[2][1], to_image[2][2]};
    FOR(i, count) {
        float x = apparent[i][0] + limbus_z() * to_image[0][2], y = apparent[i][1] + limbus_z() * to_image[1][2];
        float z = sqrtf(at_least(squared(RADIUS) - squared(x) - squared(y), 0)), entry[3];
        FOR(k, 3) entry[k] = x * to_image[0][k] + y * to_image[1][k] + z * to_image[2][k];
        point_t landed = refracted((point_t){entry[0], entry[1], entry[2]}, to_camera);
        points[i][0] = landed.x, points[i][1] = landed.y;
    }
}
