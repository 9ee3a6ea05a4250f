"""The frame loop, and the one attempt at a time that it serves."""

import logging
import threading
import time
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Any

import cv2

from sidelong.arrays import Array
from sidelong.errors import InputError
from sidelong.recognition.overlay import overlay, strip_picture
from sidelong.recognition.pipeline import Pipeline, Reading
from sidelong.recognition.summary import summary
from sidelong.rig.virtual import Sitting, VirtualCamera
from sidelong.station.config import RigConfig
from sidelong.station.plans import Enrol, Enrolment, Plan, Recognise, Verdict
from sidelong.store.gallery import EnrolledEye, Gallery

log = logging.getLogger(__name__)
__all__ = ["EnrolledEye", "Enrolment", "Sitting", "Station", "Unavailable", "Verdict"]


class Unavailable(RuntimeError):
    """The station cannot take an attempt now: it is busy, or its camera has failed."""


@dataclass(frozen=True)
class _Frame:
    number: int
    image: Array
    reading: Reading


@dataclass(frozen=True)
class _Job:
    plan: Plan
    deadline: float
    done: Future[None] = field(default_factory=Future)


class Station:
    """Use as a context manager: the loop runs in a thread of its own until the block ends."""

    def __init__(self, config: RigConfig, pipeline: Pipeline, gallery: Gallery) -> None:
        self._config, self._pipeline, self._gallery = config, pipeline, gallery
        self._camera = config.camera.open()
        self._frame: _Frame | None = None
        self._fault: str | None = None
        self._job: _Job | None = None
        self._attempting, self._feeding = threading.Lock(), threading.Lock()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._loop, name="frames", daemon=True)

    def __enter__(self) -> "Station":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def _loop(self) -> None:
        number, pause = 0, 0.0
        while not self._stop.wait(pause):
            started, number = time.monotonic(), number + 1
            job = self._job  # taken first, so that an attempt never sees a frame from before it began
            try:
                image = self._camera.read()
                self._frame, self._fault = _Frame(number, image, self._pipeline.read(image)), None
            except Exception as error:  # the loop must outlive a bad frame
                if str(error) != self._fault:
                    log.error("No frame: %s", error, exc_info=not isinstance(error, InputError))
                self._frame, self._fault = None, str(error)
            if job and self._frame:
                self._feed(job, self._frame.reading)
            pause = max(0.0, started + 1 / self._config.camera.fps - time.monotonic())

    def _feed(self, job: _Job, reading: Reading) -> None:
        with self._feeding:
            if job is not self._job or job.done.done() or time.monotonic() > job.deadline:
                return
            try:
                if job.plan.feed(reading):
                    job.done.set_result(None)
            except Exception as error:  # raised again in the caller's thread
                job.done.set_exception(error)

    def _run(self, plan: Plan) -> None:
        """Feeds `plan` until it has seen enough or its time is up."""
        if not self._attempting.acquire(blocking=False):
            raise Unavailable("Another attempt is under way")
        try:
            seconds = self._config.attempt.seconds
            job = self._job = _Job(plan, time.monotonic() + seconds)
            wait([job.done], seconds)
            with self._feeding:
                self._job = None
        finally:
            self._attempting.release()
        if job.done.done():
            job.done.result()
        elif self._fault:
            raise Unavailable(f"The camera gives no frames: {self._fault}")

    def enrol(self, name: str, eye: str) -> Enrolment:
        plan = Enrol(self._gallery, self._pipeline.matcher, name, eye, self._config.attempt.frames)
        self._run(plan)
        return plan.finish()

    def recognise(self, name: str | None) -> Verdict:
        settings = self._config.attempt
        plan = Recognise(self._gallery, self._pipeline.matcher, name, settings.fmr, settings.frames)
        self._run(plan)
        return plan.finish()

    def people(self) -> list[EnrolledEye]:
        return self._gallery.eyes()

    def remove(self, name: str) -> None:
        self._gallery.remove(name)

    def seat(self, sitting: Sitting) -> None:
        if not isinstance(self._camera, VirtualCamera):
            raise InputError("This station's camera is not the virtual one")
        self._camera.sitting = sitting

    def state(self) -> dict[str, Any]:
        frame = self._frame
        return {
            "frame": frame and frame.number,
            "reading": frame and summary(frame.reading),
            "fault": self._fault,
            "busy": self._attempting.locked(),
            "virtual": self._camera.sitting if isinstance(self._camera, VirtualCamera) else None,
        }

    def frame_jpeg(self, drawn_on: bool) -> bytes | None:
        if not (frame := self._frame):
            return None
        return _jpeg(overlay(frame.image, frame.reading) if drawn_on else frame.image)

    def strip_jpeg(self) -> bytes | None:
        frame = self._frame
        return _jpeg(strip_picture(frame.reading.strip)) if frame and frame.reading.strip else None


def _jpeg(picture: Array) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()
