"""What is recorded is what the label says."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from daemon import QUICK_RIG, ended, rig_file
from eyes import flipped, picture
from sidelong.recognition.encoding.template import Code
from sidelong.rig.stages.virtual import VirtualStage
from sidelong.station.capture.label_check import EyeView, LabelCheck, OtherEye
from sidelong.station.config import read_config
from sidelong.station.station import Station
from sidelong.store.datasets.session import CapturePlan


@pytest.fixture(scope="module")
def view(pipeline):
    def of(*arguments, **options):
        reading = pipeline.read(image := picture(*arguments, **options).image)
        return EyeView(image, reading.geometry.iris, reading.gaze, reading.template)

    return of


def verdicts(check, *takes):
    """A quarter of a second apart."""
    judged = [check.judge(take, number / 4) for number, take in enumerate(takes)]
    return [getattr(verdict, "kind", verdict) for verdict in judged]


def test_a_stranger_is_held_back_and_then_raises_an_alarm_and_a_recorded_one_is_named_at_once(pipeline, view):
    ann, bob = view(1).template, view(2).template
    check = LabelCheck(pipeline.matcher, 0, [ann], [], None)
    assert verdicts(check, [view(1, 1)], *[[view(2, 1)]] * 5) == ["keep", *["hold"] * 4, "other_iris"]
    check = LabelCheck(pipeline.matcher, 0, [ann], [], None)
    assert [(check.judge([view(person, 1)], 0), bool(check.pending_alarm)) for person in (2, 1)] == [
        ("hold", True),
        ("keep", False),
    ]
    for own in ([ann], []):
        alarm = LabelCheck(pipeline.matcher, 0, own, [OtherEye("Bob's", bob)], None).judge([view(2, 1)], 0)
        assert (alarm.kind, alarm.reason) == ("other_label", "This is Bob's.")


def test_a_frame_that_is_merely_hard_to_match_is_kept(pipeline, view):
    def spoilt(signs):
        return good._replace(template=replace(good.template, codes=(Code.from_signs(signs),)))

    def check():
        return LabelCheck(pipeline.matcher, 0, [view(1).template], [], None)

    good = view(1, 1)
    signs = good.template.codes[0].signs
    garbled, sliver = spoilt(flipped(signs, 0.5, 0)), signs.copy()
    sliver[:, 4:] = 0
    assert verdicts(check(), [garbled], [good]) == ["hold", "keep"]
    assert verdicts(check(), *[[spoilt(sliver)]] * 5)[-1] == "keep"
    assert verdicts(check(), [garbled, good]) == ["keep"]


def test_a_glance_is_passed_over_and_a_lasting_wrong_angle_raises_an_alarm(pipeline, view):
    def check():
        return LabelCheck(pipeline.matcher, 50, [], [], None)

    ahead, turned = view(1), view(1, 2, yaw=50)
    assert verdicts(check(), [ahead], [turned]) == ["looked_away", "keep"]
    assert verdicts(check(), *[[ahead]] * 5)[-1] == "wrong_angle"
    assert verdicts(check(), *[[turned, turned]] * 5)[-1] == "not_ahead"


@pytest.fixture
def station(tmp_path):
    with Station(read_config(rig_file(tmp_path, QUICK_RIG.replace("fps = 30", "fps = 15")))) as made:
        yield made


def test_a_swapped_person_or_eye_overwrites_nothing_and_the_session_goes_on_once_it_is_put_right(station):
    recorder, seat = station.recorder, station.live.seat
    session_id = recorder.start("Ann", "left", CapturePlan(angles=(0,), frames=1), consent=True)
    before, ann = ended(station).session, seat.subject
    for seat.subject, seat.eye in ((ann + 1, "left"), (ann, "right")):
        recorder.resume(session_id, 0)
        progress = ended(station)
        assert (progress.state, progress.alarm.kind, progress.session.files) == ("paused", "other_iris", before.files)
    seat.eye = "left"
    recorder.resume(session_id)
    assert ended(station).state == "done" and not ended(station).session.overrides


def test_a_new_subject_who_is_already_recorded_is_named_and_the_operator_has_the_last_word(station, monkeypatch):
    recorder, plan = station.recorder, CapturePlan(angles=(0, 10), frames=1)
    recorder.start("Ann", "left", plan, consent=True)
    assert ended(station).state == "done"
    monkeypatch.setattr(recorder, "on_subject", lambda _: None)  # Ann stays seated
    session_id = recorder.start("Anne", "left", plan, consent=True)
    assert "left eye of Ann " in ended(station).note and not ended(station).session.files
    recorder.override(session_id)
    assert ended(station).state == "done"
    assert [override.kind for override in ended(station).session.overrides] == ["other_label"]


def test_a_stage_that_reports_a_step_but_did_not_move_is_caught_at_that_stop(station, monkeypatch):
    start = VirtualStage.start

    def slipping(stage, angle_deg):
        stage._seat = replace(stage._seat)
        start(stage, angle_deg)

    monkeypatch.setattr(VirtualStage, "start", slipping)
    station.recorder.start("Ann", "left", CapturePlan(angles=(0, 10), frames=3), consent=True)
    progress = ended(station)
    assert (progress.alarm.kind, progress.alarm.angle_deg, progress.session.owed) == ("stage_still", 10, 3)


def test_two_names_never_share_a_simulated_eye(station, monkeypatch):
    monkeypatch.setattr("sidelong.rig.seat.zlib", SimpleNamespace(crc32=lambda _: 0))
    seated = []
    for name in ("Ann", "Bob", "Ann"):
        station.recorder.start(name, "left", CapturePlan(angles=(0,), frames=1), consent=True)
        assert ended(station).state == "done"
        seated.append(station.live.seat.subject)
    assert seated == [1, 2, 1]
