"""Puts a rig's parts together, and runs their threads."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from typing import Any

from sidelong.cores import keep_to_one_core
from sidelong.errors import InputError, Unavailable
from sidelong.inference.bundle import load_bundle
from sidelong.recognition.fusion import fuse
from sidelong.recognition.gates import GATES
from sidelong.recognition.pipeline import Pipeline
from sidelong.recognition.summary import summary
from sidelong.rig.arm import Arm
from sidelong.rig.settings import VirtualConfig
from sidelong.rig.virtual import Seat, Sitting, VirtualCamera
from sidelong.station.attempts import Attempts
from sidelong.station.config import RigConfig
from sidelong.station.evaluator import Evaluator
from sidelong.station.events import Events
from sidelong.station.lookout import Lookout
from sidelong.station.people import People
from sidelong.station.recorder import Recorder
from sidelong.station.service import feed_watchdog
from sidelong.station.sessions import overview
from sidelong.station.turn import Turn
from sidelong.store.files import data_folder

__all__ = ["Sitting", "Station"]
LONGEST_READ_S = 20.0  # a driver that has not come back by then has hung


class Station:
    """Use as a context manager: the cameras run until the block ends."""

    def __init__(self, config: RigConfig) -> None:
        self.config, self.data = config, data_folder(config.data)
        self.bundle = load_bundle(config.models, config.backend)
        self.pipeline, self.people = Pipeline(self.bundle, config.pipeline), People(self.data)
        self.events, self.turn = Events(), Turn()
        self.stopping = threading.Event()
        camera = config.camera
        self._seat = seat = Seat(camera.subject, camera.angle_deg) if isinstance(camera, VirtualConfig) else Seat()
        self.lookouts = {name: Lookout(name, c, seat, self.pipeline, self.events) for name, c in config.cameras.items()}
        self.arm = Arm(config.arm, seat)
        self._deciding = self.lookouts[config.attempt.camera]
        gallery, captures = self.people.gallery, self.people.captures
        self.attempts = Attempts(config.attempt, gallery, self.pipeline.matcher, self._deciding, self.turn, self.events)
        lookouts = list(self.lookouts.values())
        self.recorder = Recorder(config.capture, captures, lookouts, self.arm, seat, self.turn, self.events)
        options = ["--models", str(self.bundle.folder), "--pipeline", config.pipeline]
        self.evaluator = Evaluator(captures, self.people.reports, options, self.events)

    def __enter__(self) -> "Station":
        keep_to_one_core()
        self._warm_up()
        self.people.captures.recover()
        with ExitStack() as undo:
            undo.callback(self.arm.close)
            with suppress(Unavailable):  # it shows in the arm's state, and the stage is opened again when needed
                self.arm.look()
            for lookout in self.lookouts.values():
                self._spawn(undo, partial(lookout.feed.run, lookout.feed.open()))
                self._spawn(undo, lookout.run)
            self._spawn(undo, partial(feed_watchdog, self._turning))
            undo.callback(self.evaluator.stop)
            undo.callback(self.recorder.pause)
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.interrupt()
        self._undo.close()

    def _spawn(self, undo: ExitStack, loop: Callable[[threading.Event], None]) -> None:
        thread = threading.Thread(target=loop, args=(self.stopping,), daemon=True)
        thread.start()
        undo.callback(thread.join, LONGEST_READ_S)
        undo.callback(self.stopping.set)

    def _warm_up(self) -> None:
        """Kernels are compiled and engines built on first use, which must not happen on an attempt's time."""
        if template := self.pipeline.read(VirtualCamera(Seat(), frontal=True).read()).template:
            self.pipeline.matcher.compare(template, fuse([template, template]))
            self.attempts.search.catch_up()
            self.attempts.search.likely(template)

    def _turning(self, within_s: float) -> bool:
        now = time.monotonic()
        return all(
            now - each.ticked < within_s and now - each.feed.ticked < LONGEST_READ_S + each.config.timeout_s
            for each in self.lookouts.values()
        )

    def interrupt(self) -> None:
        """Ends whatever is under way, for good."""
        self.stopping.set()
        self.turn.halt.set()

    def home(self) -> None:
        with self.turn.take("homing") as halt:
            self.arm.home(halt)

    def erase(self, name: str) -> None:
        sessions = self.people.sessions_of(name)
        if (progress := self.recorder.progress) and progress.session.id in sessions:
            self.recorder.dismiss()
        if (job := self.evaluator.current) and set(job.sessions) & set(sessions):
            self.evaluator.stop()
            self.evaluator.current = None
        self.people.erase(name)
        self.attempts.forget()

    def seat(self, sitting: Sitting) -> None:
        if not isinstance(self.config.camera, VirtualConfig):
            raise InputError("This station's camera is not the virtual one")
        if self.turn.doing == "capture session":
            raise Unavailable("A capture session is under way")
        self._seat.subject, self._seat.angle_deg, self._seat.blinks = sitting.subject, sitting.angle_deg, False
        self.attempts.forget()

    def lookout(self, camera: str | None) -> Lookout:
        """The named camera's, or that of the one that attempts use."""
        for name, lookout in self.lookouts.items():
            if name == (camera or self._deciding.name):
                return lookout
        raise InputError(f"This rig has no {camera} camera")

    def about(self) -> dict[str, Any]:
        """What stays the same while the station runs."""
        return {
            "version": version("sidelong"),
            "backend": self.bundle.backend,
            "fallback": self.bundle.fallback,
            "bundle": str(self.bundle.folder),
            "encoder": self.pipeline.matcher.encoder,
            "data": str(self.data),
            "gates": [gate._asdict() for gate in GATES],
            "rig": self.config.model_copy(update={"stage": self.config.arm}).model_dump(mode="json", exclude_none=True),
        }

    def state(self) -> dict[str, Any]:
        sight, progress, job = self._deciding.sight, self.recorder.progress, self.evaluator.current
        sitting = {"subject": self._seat.subject, "angle_deg": self._seat.angle_deg}
        return {
            "frame": sight and sight.frame.number,
            "reading": sight and summary(sight.reading),
            "fault": self._deciding.fault,
            "busy": self.turn.doing is not None,
            "virtual": sitting if isinstance(self.config.camera, VirtualConfig) else None,
            "cameras": {name: lookout.figures() for name, lookout in self.lookouts.items()},
            "stage": asdict(self.arm.state()),
            "attempt": self.attempts.progress,
            "verdict": self.attempts.verdict,
            "capture": progress and vars(progress) | {"session": overview(progress.session)},
            "evaluation": job and asdict(job),
        }
