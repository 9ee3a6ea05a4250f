"""The papers' methods, each against a case worked out by hand or known from the simulator."""

import cv2
import numpy as np
import pytest

from eyes import picture
from sidelong.baselines.ablations import ABLATIONS
from sidelong.baselines.correction import (
    NearestGaze,
    by_ellipse,
    by_rotation,
    mask_measures,
    searched_gaze,
    upright_ellipse,
    warped,
)
from sidelong.baselines.features import EuclideanMatcher, Features
from sidelong.baselines.iris_code import WAVELENGTH, HammingMatcher, iris_code
from sidelong.baselines.models import Models, with_margin
from sidelong.baselines.pipelines import RECIPES, corrected, gabor_features, masked, network_input, read
from sidelong.baselines.regions import Regions, improved, regions_of
from sidelong.baselines.rubber_sheet import COLUMNS, ROWS, circles_of, hough_circle, rubber_sheet
from sidelong.evaluation.scoring import mask_errors
from sidelong.recognition.segmentation.ellipse import Ellipse
from sidelong.station.config import RigConfig

Y, X = np.indices((300, 400))


def disc(x, y, across, up=None):
    return np.hypot((X - x) / across, (Y - y) / (up or across)) <= 1


RING = disc(200, 150, 80) & ~disc(200, 150, 30)


def eye(*args, **kwargs):
    shot = picture(*args, **kwargs)
    return masked(shot.image, shot.mask)


def distance(first, second, matcher=None):
    matcher = matcher or HammingMatcher()
    return matcher.measure(matcher.stack([first, second]), np.array([0]), np.array([1]))[0][0]


def test_mask_errors_of_a_case_worked_by_hand():
    # Of ten pixels four are iris. Three are found, one is missed, and two are added.
    errors = mask_errors(np.array([1, 1, 1, 0, 1, 1, 0, 0, 0, 0], bool), np.arange(10) < 4)
    assert (errors.nice1, errors.nice2, errors.f1) == pytest.approx((3 / 10, (2 / 6 + 1 / 4) / 2, 6 / 9))


def test_improvement_clears_blobs_from_the_margin_and_specks_from_anywhere():
    in_margin, as_large_inside, speck = disc(30, 150, 12), disc(300, 90, 12), disc(100, 100, 1)
    result = improved(RING | in_margin | as_large_inside | speck)
    assert not (result & (in_margin | speck)).any()
    assert result[as_large_inside].mean() > 0.97 and result[RING].mean() > 0.99


def test_the_hull_finds_a_pupil_that_a_lid_has_opened():
    regions = regions_of(RING & (Y >= 130) | disc(20, 20, 10))
    assert cv2.boundingRect(regions.iris) == (120, 130, 161, 101)
    assert cv2.boundingRect(regions.pupil) == pytest.approx((170, 130, 61, 51), abs=2)
    assert regions_of(disc(200, 150, 80)) is None and regions_of(X < 0) is None


def test_the_21_measures_of_two_boxes_are_those_worked_by_hand():
    def box(left, top, right, bottom):
        inside = (left <= X) & (right >= X) & (top <= Y) & (bottom >= Y)
        return cv2.findContours(inside.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0][0][:, 0]

    measures = mask_measures(Regions(iris=box(100, 100, 175, 200), pupil=box(110, 130, 140, 170)))
    primary = [10, 25, 40, 75, 15, 30, 65, 15, 50, 35]  # between x = 100, 110, 125, 140 and 175
    assert 100 * measures == pytest.approx([*primary, 40, 50, 50, 125, 75, 75, 75, 75, 125, np.hypot(10, 70), 50])


def test_the_nearest_neighbour_finds_the_angle_of_a_new_picture():
    angles = [-50, 0, 50]
    known = [(mask_measures(eye(1, take, angle).regions), angle) for take in range(3) for angle in angles]
    gaze = NearestGaze(*map(np.array, zip(*known, strict=True)))
    assert [gaze(None, eye(1, 3, angle).regions) for angle in angles] == angles


@pytest.mark.parametrize("angle", [0, 30, 50])
def test_the_search_finds_how_far_a_flat_pupil_is_turned(angle):
    pupil = disc(200, 150, 40 * np.cos(np.radians(angle)), 40)
    image = cv2.GaussianBlur(np.where(pupil, 20, 140).astype(np.uint8), (0, 0), 1)
    assert abs(searched_gaze(image, regions_of(disc(200, 150, 90) & ~pupil))) == angle


def test_an_ellipse_is_fitted_to_its_sides_and_widened_to_a_circle_despite_the_lids():
    centre, axes = upright_ellipse(Ellipse(7, 9, 5, 3, 90).points(12))
    assert [*centre, *axes] == pytest.approx([7, 9, 3, 5])
    lidded = disc(220, 150, 60, 100) & ~disc(220, 150, 20) & (Y > 85) & (Y < 230)
    matrix = by_ellipse(regions_of(lidded))
    assert matrix @ [220, 150, 1] == pytest.approx([220, 150, 1], abs=0.5)
    assert np.diag(matrix) == pytest.approx([100 / 60, 1, 1], abs=0.03)


def test_rotation_undoes_a_pinhole_view_of_a_turned_square():
    square, turn = np.array([[-50, -50], [50, -50], [50, 50], [-50, 50]], float), np.radians(40)
    seen = square * [np.cos(turn), 1] * 1600 / (1600 + square[:, :1] * np.sin(turn)) + [199.5, 149.5]
    back = cv2.perspectiveTransform(seen[None], by_rotation(40, (300, 400)))[0] - [199.5, 149.5]
    assert back == pytest.approx(square * (1 - 200 * np.tan(turn) / 1600))
    assert np.array_equal(warped(RING, by_rotation(0, RING.shape)), RING)


def test_the_hough_circle_ignores_points_that_are_not_on_it():
    circle = hough_circle(np.vstack([Ellipse(200, 150, 80, 80, 0).points(60), np.linspace([180, 140], [220, 160], 25)]))
    assert (circle.x, circle.y, circle.major) == pytest.approx((200, 150, 80))


def test_the_circle_of_an_iris_at_50_degrees_lies_between_its_flanks():
    _, iris = circles_of(regions_of(disc(200, 150, 60, 100) & ~disc(200, 150, 20)))
    assert (iris.x, iris.y) == pytest.approx((200, 150), abs=2)


def test_the_rubber_sheet_runs_from_pupil_to_limbus_and_clockwise_from_the_right():
    radius = np.hypot(X - 200, Y - 150).astype(np.float32)
    sheet, shown = rubber_sheet(radius, Y > 150, Ellipse(200, 150, 30, 30, 0), Ellipse(200, 150, 94, 94, 0))
    assert np.abs(sheet - (30.5 + np.arange(ROWS))[:, None]).max() < 0.05
    assert shown[:, 5 : COLUMNS // 2 - 5].all() and not shown[:, COLUMNS // 2 :].any()


def test_hamming_distance_counts_the_phase_bits_that_differ_where_both_are_shown():
    everywhere, upper = np.ones((ROWS, COLUMNS), bool), np.repeat(np.arange(ROWS)[:, None] < ROWS // 4, COLUMNS, 1)
    sheet = np.random.default_rng(0).normal(size=(ROWS, COLUMNS))

    def between(other, shown=everywhere):
        return distance(Features(iris_code(sheet, everywhere)), Features(iris_code(other, shown)))

    assert between(np.roll(sheet, 16, axis=1)) == between(np.roll(sheet, -16, axis=1)) == 0
    assert between(np.roll(sheet, round(4 * WAVELENGTH), axis=1)) > 0.4
    assert between(np.where(upper, -sheet, sheet)) == 0.25
    assert between(np.where(upper, -sheet, sheet), ~upper) == 0
    assert between(sheet, ~everywhere) == 1


def test_either_correction_brings_a_turned_eye_nearer_its_frontal_view_and_not_a_strangers():
    front, stranger, turned = gabor_features(eye(1)), gabor_features(eye(2)), eye(1, 1, 40)
    for frontal in (gabor_features(corrected(turned, 40)), gabor_features(corrected(turned, None))):
        assert distance(front, frontal) + 0.05 < distance(front, gabor_features(turned))
        assert distance(front, frontal) < 0.35 < 0.4 < distance(stranger, frontal)


@pytest.mark.parametrize(
    ("name", "segmenters", "yaw"),
    [
        ("improved-heterogeneous", ["all"], np.nan),
        ("improved-homogeneous", ["all", 40], np.nan),
        ("improved-homogeneous:true-angle", ["all", -40], np.nan),
        ("corrected-heterogeneous", ["all"], 30),
        ("corrected-homogeneous", ["all", 40], 30),
        ("corrected-frontal", ["all", 0], 30),
        ("corrected-frontal:true-angle", ["all", 0], -50),
    ],
)
def test_each_pipeline_asks_the_networks_and_the_angle_that_its_name_says(name, segmenters, yaw):
    asked = []

    def segmenter(label):
        return lambda image: asked.append(label) or RING

    models = Models(segmenter("all"), lambda *_: 30.0, {angle: segmenter(angle) for angle in (-40, 0, 40)})
    _, features = read(name, models, X.astype(np.uint8), true_deg=-50)
    assert asked == segmenters and features.yaw_deg == pytest.approx(yaw, nan_ok=True)


def test_each_input_shows_the_part_of_the_eye_that_its_name_says():
    drawn = masked(np.select([RING, disc(200, 150, 31)], [100, 20], 200).astype(np.uint8), RING)
    parts = {"full-eye": {20, 100, 200}, "zoomed-iris": {20, 100, 200}, "iris-only": {0, 100}, "no-iris": {0, 200}}
    assert {part: set(np.unique(network_input(drawn, part))) for part in parts} == parts
    turned = masked(drawn.image, disc(200, 150, 50, 80) & RING)
    assert np.array_equal(network_input(turned, "zoomed-iris"), drawn.image[70:231, 120:281])
    assert (network_input(drawn, "normalised")[3:-3] == 100).all()
    assert with_margin(drawn.image, 224).shape == (234, 234)


def test_embeddings_are_compared_by_euclidean_distance():
    assert distance(Features(np.array([1.0, 1])), Features(np.array([4.0, 5])), EuclideanMatcher()) == 5 / 6


def test_only_the_default_pipeline_may_decide():
    def objection(name):
        try:
            RigConfig(camera={"driver": "virtual"}, pipeline=name)
        except ValueError as error:
            return str(error)

    assert objection("default") is None
    assert all("sidelong evaluate" in objection(name) for name in (*ABLATIONS, *RECIPES))
