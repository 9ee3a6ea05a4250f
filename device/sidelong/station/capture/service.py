"""The operations on capture sessions and the stage that a running station offers."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from sidelong.errors import InputError, Unavailable
from sidelong.recognition.pipeline import Pipeline
from sidelong.rig.stages.arm import Arm
from sidelong.rig.stages.stage import StageSettings
from sidelong.station.capture.calibration import StageCalibration, calibrate, recorded_yaws, sweep
from sidelong.station.capture.evaluator import Evaluator
from sidelong.station.capture.recorder import Recorder
from sidelong.station.capture.study import Relabelling, Study, frame_jpeg, overview, session_files
from sidelong.station.rig_lock import RigLock
from sidelong.store.datasets.session import Session, Side
from sidelong.store.formats.archives import zipped

__all__ = ["Capturing", "Session", "Side", "StageCalibration"]


@dataclass(frozen=True)
class Capturing:
    study: Study
    recorder: Recorder
    evaluator: Evaluator
    arm: Arm
    stage: StageSettings
    rig_lock: RigLock
    pipeline: Pipeline

    def relabel(self, session_id: str, change: Relabelling, actor: str) -> Session:
        session = self.study.relabel(session_id, change, actor)
        if (progress := self.recorder.progress) and progress.session.id == session_id:
            self.recorder.progress = replace(progress, session=session, note=None, alarm=None)
        return session

    def delete(self, session_id: str, actor: str) -> None:
        self.release([session_id])
        self.study.delete(session_id, actor)

    def frame(self, session_id: str, file: str, side: int, outlined: bool) -> bytes:
        if file not in self.study.captures.read(session_id).files:
            raise InputError(f"Session {session_id} has no frame {file!r}")
        return frame_jpeg(self.study.captures.folder(session_id) / file, side, self.pipeline if outlined else None)

    def archive(self, session_id: str) -> Iterator[bytes]:
        return zipped(session_files(self.study.captures, self.study.captures.read(session_id)))

    def export(self, actor: str) -> Iterator[bytes]:
        return zipped(self.study.exported_files(actor))

    def home(self) -> None:
        with self.rig_lock.take("homing") as halt:
            self.arm.home(halt)

    def calibrate(self, angles: Sequence[float] | str | None = None) -> StageCalibration:
        """Sweeps the arm past whoever is seated, and keeps no frame."""
        config = self.study.config
        with self.rig_lock.take("calibration") as halt:
            yaws = sweep(self.arm, self.recorder.frame_loops[0], config.plan(angles, None).angles, config.seconds, halt)
            if halt.is_set():
                raise Unavailable("The calibration was stopped")
        return calibrate(yaws, self.stage)

    def calibration_of(self, session_id: str) -> StageCalibration:
        return calibrate(recorded_yaws(self.study.captures.read(session_id)))

    def release(self, sessions: Sequence[str]) -> None:
        """Stops any recording or evaluation that uses these sessions, so that they can be erased."""
        if (progress := self.recorder.progress) and progress.session.id in sessions:
            self.recorder.dismiss()
        if (job := self.evaluator.current) and set(job.sessions) & set(sessions):
            self.evaluator.stop()
            self.evaluator.current = None
        self.recorder.references.forget()

    def state(self) -> dict[str, Any]:
        progress, job = self.recorder.progress, self.evaluator.current
        shown = progress and {"session": overview(progress.session), "alarm": progress.alarm and progress.alarm.kind}
        return {
            "stage": asdict(self.arm.state()),
            "capture": vars(progress) | shown if shown else None,
            "evaluation": job and asdict(job),
        }
