from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidelong.recognition.geometry import cornea
from sidelong.recognition.geometry.direction import angle_between_deg, direction, rotation_onto, yaw_and_pitch_deg
from sidelong.recognition.geometry.gaze import fit_gaze, gaze_from_outlines
from sidelong.recognition.segmentation.contours import RAYS, EyeGeometry
from sidelong.recognition.segmentation.ellipse import Ellipse, unit_circle
from sidelong.recognition.segmentation.framing import cut, window
from sidelong.simulator.anatomy import Anatomy
from sidelong.simulator.tracing import Tracer, Viewpoint

yaws, pitches = st.floats(-50, 50), st.floats(-25, 25)
AVERAGE_EYE = Anatomy(7.8, 0.0, 1.336, 5.85, 1.0, 12.0, 3.3, 0.0, (0.0, 0.0), ())


def far_tracer(yaw, pitch, anatomy=AVERAGE_EYE):
    return Tracer(anatomy, Viewpoint(1, 1, 0, 0, 1.0, yaw, pitch, distance_mm=1e6))


@given(st.floats(-500, 500), st.floats(20, 300), st.floats(0.4, 0.95), st.floats(1, 179))
def test_an_ellipse_is_recovered_from_its_points_and_its_matrix(x, major, aspect, angle):
    ellipse = Ellipse(x, -x, major, major * aspect, angle)
    for again in (Ellipse.through(ellipse.points(40)), Ellipse.from_matrix(ellipse.centre, ellipse.matrix)):
        assert vars(again) == pytest.approx(vars(ellipse), abs=0.02)
    assert ellipse.level(ellipse.points(7)) == pytest.approx(1)


@given(yaws, pitches, st.floats(-40, 40))
def test_a_gaze_survives_the_trip_through_a_rotation(yaw, pitch, roll):
    rotation = rotation_onto(direction(yaw, pitch), roll)
    assert rotation @ rotation.T == pytest.approx(np.eye(3))
    assert yaw_and_pitch_deg(rotation[:, 2]) == pytest.approx((yaw, pitch), abs=1e-6)


def test_the_cornea_magnifies_the_pupil_as_paraxial_optics_says():
    magnification = 1 / (1 - 3.3 * (1.336 - 1) / (1.336 * 7.8))
    apparent, _ = cornea.project(np.array([[0.5, 0.0]]), cornea.eye_to_image(direction(0, 0)))
    assert apparent[0] == pytest.approx([0.5 * magnification, 0], abs=2e-3)


@given(yaws, pitches, st.floats(0.5, 4))
def test_the_recognisers_optics_agree_with_the_simulators_and_invert(yaw, pitch, radius):
    points, rotation = radius * unit_circle(12), cornea.eye_to_image(direction(yaw, pitch))
    apparent, margin = cornea.project(points, rotation)
    assert (margin > 0).all()
    assert apparent == pytest.approx(far_tracer(yaw, pitch).project_iris((points * [1, -1]).T), abs=0.01)
    assert cornea.back_project(apparent, rotation) == pytest.approx(points, abs=0.01)


def test_at_a_slant_the_limbus_hides_the_nearer_rim_of_the_iris():
    _, margin = cornea.project(np.array([[-5.4, 0.0], [-4.5, 0.0]]), cornea.eye_to_image(direction(50, 0)))
    assert margin[0] < 0 < margin[1]


def outlines(yaw, pitch):
    tracer = far_tracer(yaw, pitch, replace(AVERAGE_EYE, limbus_aspect=0.975))
    pupil = Ellipse.through(100 * tracer.project_iris((unit_circle(32) * [1.98, 2.02]).T))
    return EyeGeometry(pupil, Ellipse.through(100 * tracer.limbus_contour(np.arange(32) / 5)), pupil.points(RAYS))


@given(st.floats(30, 55), st.sampled_from([-1, 1]), st.floats(-20, 20))
def test_outlines_sharpen_a_rough_guess_at_the_gaze(size, side, pitch):
    truth, rough = direction(side * size, pitch), direction(side * (size - 10), pitch + 5)
    assert angle_between_deg(fit_gaze(outlines(side * size, pitch), rough[:2], 0.15).axis, truth) < 2.5


def test_outlines_alone_give_the_tilt_and_admit_that_the_side_is_unknown():
    gaze = gaze_from_outlines(outlines(45, 0))
    assert gaze.tilt_deg == pytest.approx(45, abs=2)
    assert gaze.wrong_side_odds == pytest.approx(0.5, abs=0.05)


@given(st.floats(0, 700), st.floats(0, 500), st.floats(0.05, 0.6))
def test_a_shrunken_crop_is_what_halving_the_whole_image_gives(x, y, scale):
    image = whole = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (501, 703), np.uint8), (0, 0), 1)
    to_crop = window(np.array([x, y]), scale, 64)
    from_halved = to_crop.copy()
    while from_halved[0, 0] < 0.62:
        whole, from_halved[:, :2] = cv2.pyrDown(whole), 2 * from_halved[:, :2]
    assert np.abs(cut(image, to_crop, 64) - cut(whole, from_halved, 64).astype(int)).max() <= 2
