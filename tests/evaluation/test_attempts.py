from dataclasses import replace

import numpy as np
import pytest
from scored_sets import rows_of

from eyes import flipped, random_signs, template_of
from galleries import samples
from sidelong.evaluation import attempts
from sidelong.evaluation.attempts import SETTINGS, attempts_of, bursts_of
from sidelong.evaluation.protocol import protocol_of
from sidelong.evaluation.scoring import ImageResult, SystemResults, all_distances
from sidelong.recognition.decision.attempt import Attempt, Candidates, Reference


def run_of(matcher, templates, subjects):
    outcomes = [ImageResult(template, None, None) for template in templates]
    run = SystemResults(rows_of(subjects), outcomes, matcher, True, 1, all_distances(matcher, outcomes, 1))
    return run, protocol_of(run.rows, None, None, False)


@pytest.fixture(scope="module")
def faint(pipeline):
    """Six images of each eye. Its references are ever noisier copies, so that the settings decide differently."""

    def view(eye, take):
        reference = flipped(random_signs(eye, 8), np.linspace(0.41, 0.49, 8)[eye], eye)
        signs = flipped(reference if take < 3 else random_signs(eye, 8), 0.1, 10 * eye + take + 100)
        return template_of(signs, encoder=pipeline.matcher.encoder)

    return run_of(pipeline.matcher, [view(eye, take) for eye in range(8) for take in range(6)], np.arange(48) // 6)


@pytest.mark.parametrize("whole", [True, False])
def test_every_claim_ends_as_a_stations_own_attempt_would(faint, whole):
    run, protocol = faint
    found = attempts_of(run if whole else replace(run, matrix=None), protocol, run.matcher)
    assert len(found.claims) == 64
    rejected = dict.fromkeys(SETTINGS, 0)
    for k, (frames, views) in enumerate(zip(found.claims.first, found.claims.second, strict=True)):
        candidates = Candidates.of([Reference("", "", template) for template in run.templates[views : views + 3]])
        for setting in SETTINGS if found.claims.genuine[k] else SETTINGS[:1]:
            attempt = Attempt(run.matcher, candidates, setting)
            attempt.add_recording(samples(*run.templates[frames : frames + 3]), try_all=True)
            ours = found.claims.distance[k], found.thresholds[k, SETTINGS.index(setting)]
            assert ours == pytest.approx((attempt.closest.comparison.distance, attempt.threshold))
            rejected[setting] += found.claims.genuine[k] and not attempt.match
    assert [its["false_rejections"] for its in found.figures()["settings"].values()] == list(rejected.values())
    assert 0 < rejected[1e-2] < rejected[1e-6] < 8


def test_refusals_reject_the_owner_and_are_never_an_impostors_attempt(pipeline):
    one, other = (template_of(random_signs(seed, 8), encoder=pipeline.matcher.encoder) for seed in (1, 2))
    # a and b are one eye. c has no usable probe, and d no usable enrolment.
    templates = [one, replace(one), replace(one), replace(one), other, None, None, replace(other)]
    run, protocol = run_of(pipeline.matcher, templates, "aabbccdd")
    found = attempts_of(run, protocol, run.matcher)
    figures = found.figures()
    assert (figures["genuine_attempts"], figures["impostor_attempts"]) == (4, 7)
    assert (figures["settings"]["1e-05"]["frr"], figures["settings"]["1e-05"]["fmr"]) == (0.5, 3 / 7)
    assert found.without(np.array([2, 7])).figures()["settings"]["1e-05"]["fmr"] == 0


def test_a_large_set_samples_the_impostors_attempts_and_keeps_every_owners(faint, monkeypatch):
    monkeypatch.setattr(attempts, "MAX_COMPARISONS", 400)
    run, protocol = faint
    figures = attempts_of(run, protocol, run.matcher).figures()
    assert figures["genuine_attempts"] == 8 and 8 < figures["impostor_attempts"] < 32


def test_a_burst_never_spans_two_visits_or_more_frames_than_a_station_tries():
    rows = rows_of("a" * 15, visit="1" * 3 + "2" * 10 + "3" * 2)
    assert [len(burst) for burst in bursts_of(protocol_of(rows, None, None, False))] == [5, 5, 2]
