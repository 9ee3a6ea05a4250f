"""Puts the parts of capturing together."""

import platform
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from typing import Any

from sidelong.inference.bundle import Bundle
from sidelong.recognition.pipeline import Pipeline
from sidelong.rig.cameras.settings import VirtualConfig
from sidelong.rig.seat import MAX_SUBJECTS, Seat
from sidelong.rig.stages.arm import Arm
from sidelong.station.capture.evaluator import Evaluator
from sidelong.station.capture.label_check import ReferenceFrames
from sidelong.station.capture.recorder import Recorder
from sidelong.station.capture.service import Capturing
from sidelong.station.capture.study import Study
from sidelong.station.config import RigConfig
from sidelong.station.events import Events
from sidelong.station.live.frame_loop import FrameLoop
from sidelong.station.people import People
from sidelong.station.rig_lock import RigLock
from sidelong.store.datasets.captures import Captures
from sidelong.store.datasets.session import Equipment, Session


def assemble_capturing(
    rig: RigConfig,
    people: People,
    bundle: Bundle,
    pipeline: Pipeline,
    frame_loops: Sequence[FrameLoop],
    arm: Arm,
    seat: Seat,
    rig_lock: RigLock,
    events: Events,
) -> Capturing:
    study, virtual = Study(rig.capture, people), isinstance(rig.camera, VirtualConfig)
    versions = {
        "sidelong": version("sidelong"),
        "python": platform.python_version(),
        "backend": bundle.backend,
        "encoder": pipeline.matcher.encoder,
        "pipeline": rig.pipeline,
    }

    def equipment() -> Equipment:
        cameras = {
            each.name: _camera_record(each) | ({"subject": seat.subject} if virtual else {}) for each in frame_loops
        }
        return Equipment(
            host=platform.node(), cameras=cameras, stage=rig.arm.model_dump(mode="json"), versions=versions
        )

    on_subject = partial(_seat_simulated_subject, seat, people.captures) if virtual else lambda _: None
    references = ReferenceFrames(people.captures, pipeline)
    recorder = Recorder(study, references, pipeline.matcher, frame_loops, arm, rig_lock, events, equipment, on_subject)
    options = ["--models", str(bundle.folder), "--pipeline", rig.pipeline]
    evaluator = Evaluator(study, people.reports, pipeline, options, events)
    return Capturing(study, recorder, evaluator, arm, rig.arm, rig_lock, pipeline)


def _camera_record(frame_loop: FrameLoop) -> dict[str, Any]:
    """Returns the camera's table from the rig file, with its actual frame rate and size."""
    recent = frame_loop.recent
    size = "{1} x {0}".format(*recent[-1].frame.image.shape) if recent else None
    return frame_loop.config.model_dump(mode="json") | {"fps": round(frame_loop.feed.fps, 2), "size": size}


def _seat_simulated_subject(seat: Seat, captures: Captures, session: Session) -> None:
    """Seats the simulated eye for this session. It survives renaming, and no two subjects share one."""
    seat.seat_by_name(session.subject, session.eye)
    recorded = [each for each in (session, *captures.readable()) if each.equipment]
    numbers = [(each.equipment[0].cameras["moving"].get("subject"), each.same_eye(session)) for each in recorded]
    if own := next((number for number, same in numbers if number and same), None):
        seat.subject = own
    else:
        while (seat.subject, False) in numbers:
            seat.subject = seat.subject % MAX_SUBJECTS + 1
