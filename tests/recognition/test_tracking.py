import cv2
import numpy as np
import pytest

from eyes import picture
from sidelong.recognition.decision.threshold import threshold_for
from sidelong.recognition.geometry.tracking import followed


def video(pipeline, images):
    readings = [None]
    for number, image in enumerate(images):
        noisy = np.random.default_rng(number).normal(image, 1).clip(0, 255).astype(np.uint8)
        readings.append(pipeline.read_next(noisy, readings[-1]))
    return readings[1:]


def test_a_still_eye_keeps_its_gaze_and_every_frame_matches(pipeline, template):
    readings = video(pipeline, [picture(1, 1, 50).image] * 6)
    assert [len(reading.template.codes) for reading in readings] == [2, 1, 1, 1, 2, 1]
    assert readings[5].gaze == readings[0].gaze
    assert all(pipeline.matcher.compare(template(1), r.template).distance < threshold_for() for r in readings)


def test_a_still_eye_under_changing_light_has_its_gaze_read_at_each_key_frame(pipeline):
    readings = video(pipeline, [picture(1, 1, 50).image * gain for gain in (1, 0.9) * 3])
    assert readings[3].gaze == readings[0].gaze != readings[4].gaze


def test_the_gaze_is_read_afresh_when_an_eye_can_no_longer_be_followed(pipeline):
    readings = video(pipeline, [picture(1, 1, 50).image * gain for gain in (1, 1, 0.9)])
    assert readings[0].gaze == readings[1].gaze != readings[2].gaze


def test_an_eye_that_only_shifts_is_followed_to_where_the_segmenter_would_find_it(pipeline):
    images = [np.roll(picture(1).image, shift, (0, 1)) for shift in ((0, 0), (2, -3), (-1, 4), (9, 14))]
    readings = video(pipeline, images)
    assert [each.segmentation.followed for each in readings] == [False, True, True, False]
    for image, reading in zip(images, readings, strict=True):
        afresh = pipeline.read(image)
        assert np.allclose(reading.segmentation.pupil.centre, afresh.segmentation.pupil.centre, atol=0.5)
        assert np.mean((reading.strip.clear > 0.5) != (afresh.strip.clear > 0.5)) < 0.02


@pytest.mark.parametrize("change", ["lid", "pupil", "glint", "light"])
def test_any_other_change_is_segmented_afresh(pipeline, change):
    image = picture(1).image.copy()
    first = pipeline.read(image)
    pupil, radius = first.geometry.pupil, first.geometry.iris.major
    x, y = round(pupil.x), round(pupil.y)
    if change == "lid":
        image[:y] = np.roll(image[:y], round(0.04 * radius), 0)
    elif change == "pupil":
        cv2.polylines(image, [pupil.points(64).round().astype(np.int32)], True, int(image.min()), round(0.06 * radius))
    elif change == "glint":
        cv2.circle(image, (x + round(0.7 * radius), y), round(0.08 * radius), 255, -1)
    else:
        image = (image * 0.9).astype(np.uint8)
    assert followed(first.segmentation, picture(1).image) and not followed(first.segmentation, image)


def test_an_eye_that_turns_is_read_afresh(pipeline):
    _, turned = video(pipeline, [picture(1, 1, 50).image, picture(1, 1, -40).image])
    assert turned.since_key_frame == 0 and turned.gaze.yaw_deg < -30


def test_another_eye_in_the_same_place_inherits_nothing_of_the_iris(pipeline, template):
    *_, other = video(pipeline, [picture(1).image, picture(1).image, picture(2).image])
    first, second = pipeline.matcher.against([template(1), template(2, 1)], other.template)
    assert first.distance > threshold_for() > second.distance
