"""What one image can tell: a false eye, a doubtful one, an outline that is right, or a refusal that is true."""

import os
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from eyes import picture
from sidelong.inference.bundle import load_bundle
from sidelong.recognition.decision.threshold import threshold_for
from sidelong.recognition.liveness.gates import ATTACKS
from sidelong.recognition.pipeline import Pipeline
from sidelong.recognition.segmentation.ellipse import Ellipse
from sidelong.recognition.summary import summary
from sidelong.simulator.overlays import hanging_lashes
from sidelong.simulator.sensor import downscale, to_uint8
from sidelong.store.datasets.manifest import read_manifest
from sidelong.store.formats.images import read_image

THRESHOLD = threshold_for()
PIXELS = np.indices((280, 320))[::-1].transpose(1, 2, 0)


def level(outline):
    """0 at the middle of an outline and 1 on it, for each pixel."""
    return Ellipse.through(outline).level(PIXELS)


def noisy(image, spread, seed=0):
    return to_uint8(image + np.random.default_rng(seed).normal(0, spread, image.shape))


def on_paper(image, black):
    return 200 * black + (1 - black) * 200 / 255 * image


def reason(reading):
    return reading.refusal and reading.refusal.reason


@pytest.mark.parametrize("fingers", [False, True])
@pytest.mark.parametrize("person", [1, 2])
def test_an_eyeball_with_no_lids_is_refused_and_a_staring_eye_is_not(pipeline, person, fingers):
    staring = picture(person, upper_lid_mm=6.8, lower_lid_mm=6.5, iris_px=120)
    away = level(staring.limbus)
    ball = np.select([away < 1, away < 2.1], [staring.image, 225 - 20 * away**2], 40.0)
    for x in (20, 300) if fingers else ():
        cv2.ellipse(ball, (x, 150), (60, 45), 20, 0, 360, 170, -1)
    refusal = pipeline.read(noisy(cv2.GaussianBlur(ball, (0, 0), 0.8), 1.5)).refusal
    assert (refusal.reason, refusal.measure) == ("artificial", "lid_share")
    assert not pipeline.read(staring.image).template.doubtful


@pytest.mark.parametrize("gain", [0.6, 1.0, 1.2])
@pytest.mark.parametrize("black", [0.35, 0.5])
def test_a_washed_out_print_is_refused_at_any_exposure(pipeline, black, gain):
    assert reason(pipeline.read(to_uint8(gain * on_paper(picture(1).image, black)))) == "artificial"
    assert not pipeline.read(to_uint8(gain * picture(1).image)).template.doubtful


@pytest.mark.parametrize("gain", [0.3, 1.0])
def test_a_print_is_refused_though_a_real_pupil_shows_through_a_hole(pipeline, gain):
    eye = picture(1)
    forged = np.where(level(eye.pupil) < 1, eye.image, gain * on_paper(eye.image, 0.55))
    refusal = pipeline.read(to_uint8(forged)).refusal
    assert (refusal.reason, refusal.measure) == ("artificial", "range_for_pupil")


def test_a_faint_lens_is_doubtful_and_only_a_bold_one_is_refused(pipeline):
    bare, faint, bold = (
        pipeline.read(picture(1, contact_lens="patterned", lens_strength=strength).image) for strength in (0, 0.25, 1)
    )
    assert not bare.template.doubtful and not bare.doubt and not summary(bare)["doubtful"]
    assert faint.template.doubtful and summary(faint)["doubtful"]
    assert summary(faint)["doubt"]["reason"] == "patterned_lens" and faint.doubt.value > faint.doubt.limit
    assert reason(bold) == "patterned_lens" and not bold.doubt


def test_without_liveness_checks_nothing_is_doubtful():
    lens = picture(1, contact_lens="patterned", lens_strength=0.25).image
    assert not Pipeline(load_bundle(), liveness=False).read(lens).template.doubtful


@pytest.mark.parametrize("person", [1, 2, 3])
def test_a_richly_patterned_bare_iris_gets_a_template(pipeline, person):
    eye = picture(person)
    smooth = cv2.GaussianBlur(eye.image.astype(np.float32), (0, 0), 6)
    inner = cv2.erode(eye.mask.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
    rich = pipeline.read(to_uint8(np.where(inner, smooth + 2.5 * (eye.image - smooth), eye.image)))
    assert rich.template and rich.quality.contrast > 1.5 * pipeline.read(eye.image).quality.contrast


def test_the_limits_are_the_bundles_own(pipeline):
    bundle, image = load_bundle(), picture(1).image
    strict = bundle.liveness.lid_share.model_copy(update={"doubt": 0.99})
    tightened = replace(bundle, liveness=bundle.liveness.model_copy(update={"lid_share": strict}))
    assert Pipeline(tightened).read(image).doubt.limit == 0.99 and not pipeline.read(image).doubt


@pytest.mark.parametrize(("gain", "expected"), [(0.04, "too_dark"), (0.2, None)])
def test_a_dark_frame_matches_or_is_called_too_dark(pipeline, template, gain, expected):
    reading = pipeline.read(noisy(gain * picture(1, 1).image, 1))
    assert reason(reading) == expected
    assert expected or pipeline.matcher.compare(template(1), reading.template).distance <= THRESHOLD


def test_an_empty_dark_frame_holds_no_eye(pipeline):
    assert reason(pipeline.read(noisy(np.full((280, 320), 3.0), 1))) == "no_eye"


@pytest.mark.parametrize("person", [1, 2, 3])
def test_glare_over_half_the_iris_is_named_and_a_little_is_read_through(pipeline, template, person):
    eye = picture(person, 1)

    def glared(radius, x):
        patch = cv2.circle(np.zeros(eye.image.shape, np.float32), (x, 150), radius, 255, -1)
        return pipeline.read(to_uint8(eye.image + cv2.GaussianBlur(patch, (0, 0), 6)))

    assert reason(glared(95, 230)) == "glare"
    assert pipeline.matcher.compare(template(person), glared(25, 230).template).distance <= THRESHOLD


@pytest.mark.parametrize("person", [1, 2, 3])
def test_a_lid_that_hides_the_pupil_is_refused_and_one_that_halves_it_is_not(pipeline, template, person):
    assert reason(pipeline.read(picture(person, 1, upper_lid_mm=-2.6).image)) in ("occluded", "no_eye")
    half_shut = pipeline.read(picture(person, 1, upper_lid_mm=0.8).image)
    assert pipeline.matcher.compare(template(person), half_shut.template).distance <= THRESHOLD


def test_an_outline_with_no_edge_under_it_is_refused(pipeline):
    """In mid-blink, the shadow under the lid can pass for a pupil."""
    eye = picture(1, upper_lid_mm=0.0)
    shadow = np.median(eye.image[eye.mask]) * (1 - 0.2 * np.clip(2 - 1.5 * level(eye.pupil), 0, 1))
    blink = noisy(np.where((level(eye.pupil) < 1.3) & eye.opening, shadow, eye.image), 1)
    assert reason(pipeline.read(blink)) in ("occluded", "no_eye")


@pytest.mark.parametrize("person", [2, 4, 5, 6])
def test_the_limbus_is_found_past_a_bold_collarette_round_a_small_pupil(pipeline, person):
    eye = picture(person, pupil_radius_mm=0.95)
    away = level(eye.limbus)
    gain = np.interp(away, [0.55, 0.6, 0.95, 1.05], [0.7, 1, 1, 0.9])
    found = pipeline.read(to_uint8(eye.image * np.where(eye.opening, gain, 1))).geometry.iris
    assert np.abs(found.level(eye.limbus) - 1).mean() < 0.04


@pytest.mark.parametrize("spread", [2, 5])
def test_an_iris_with_no_pattern_but_noise_is_refused(pipeline, spread):
    eye = picture(1)
    blank = np.where(eye.mask, np.median(eye.image[eye.mask]), eye.image)
    assert reason(pipeline.read(noisy(blank, spread))) == "no_texture"
    assert pipeline.read(noisy(eye.image, spread)).template


def test_restoring_what_lashes_took_brings_an_owner_closer(pipeline, template):
    bundle = load_bundle()
    masking_only = Pipeline(replace(bundle, segmenter=lambda crop: bundle.segmenter(crop)[:4]))

    def distance(reader, person):
        eye = picture(person, 1, upper_lid_mm=2.0)
        gain = hanging_lashes(np.random.default_rng(person), eye.opening, 190)
        gain = gain * hanging_lashes(np.random.default_rng([person, 1]), eye.opening, 190)
        return reader.matcher.compare(template(person), reader.read(to_uint8(eye.image * gain)).template).distance

    restored, masked = (np.array([distance(each, k) for k in range(1, 6)]) for each in (pipeline, masking_only))
    assert restored.max() <= THRESHOLD and restored.mean() < 0.9 * masked.mean()


@pytest.mark.parametrize("person", [1, 2, 3])
def test_a_small_soft_eye_is_not_called_false(pipeline, person):
    small = downscale(np.random.default_rng(person), picture(person).image, 56 / 190, blur_px=0.8, noise=3)
    assert reason(pipeline.read(small)) not in ATTACKS


@pytest.mark.skipif("SIDELONG_REAL_DATA" not in os.environ, reason="needs the real sets")
@pytest.mark.parametrize("name", ["prints", "lenses"])
def test_real_prints_and_lenses_are_refused_or_doubtful_and_their_owners_are_neither(pipeline, name):
    for row in read_manifest(Path(os.environ["SIDELONG_REAL_DATA"]) / name):
        found = pipeline.read(read_image(row.path)).template
        assert bool(found and not found.doubtful) == (row.presentation == "live"), row.path
