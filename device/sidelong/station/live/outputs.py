"""Keeps one output open and hands it fresh matches, on a thread of its own, so that it can stall nothing else."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from queue import Empty, SimpleQueue

from sidelong.errors import InputError, Unavailable
from sidelong.rig.outputs.output import Grant, Output
from sidelong.rig.outputs.settings import OutputConfig
from sidelong.station.events import Event, Events

log = logging.getLogger(__name__)
POLL_S, RETRY_S = 0.02, 0.5
TOO_LATE = "The match was too old to be sent"


def named(configs: Sequence[OutputConfig]) -> dict[str, OutputConfig]:
    """By driver, and numbered from the second of a kind on."""
    drivers = [config.driver for config in configs]
    numbers = [drivers[: index + 1].count(driver) for index, driver in enumerate(drivers)]
    return {c.driver if n == 1 else f"{c.driver} {n}": c for c, n in zip(configs, numbers, strict=True)}


class OutputLoop:
    def __init__(
        self,
        name: str,
        config: OutputConfig,
        events: Events,
        station_ok: Callable[[], bool],
        audit_failure: Callable[[Grant, str], None] = lambda *_: None,
    ) -> None:
        self.name, self.config, self._events, self._station_ok = name, config, events, station_ok
        self.fault: str | None = None
        self.last_failure: str | None = None  # why the latest match was not sent, if it was not
        self.last_grant: int | None = None  # that match's event
        self._audit_failure = audit_failure
        self._grants: SimpleQueue[Grant] = SimpleQueue()

    def offer(self, grant: Grant) -> None:
        self._grants.put(grant)

    def open(self) -> Output | None:
        """Raises for a wrong setting. A device that is only absent is noted, as `run` will keep trying."""
        try:
            return self.config.open()
        except Unavailable as error:
            self._note(str(error))
            return None

    def run(self, output: Output | None, stop: threading.Event) -> None:
        while True:
            try:
                with closing(output or self.config.open()) as opened:
                    self._serve(opened, stop)
            except Exception as error:  # whatever a vendor's library raises, the output is opened again
                self._note(str(error))
            output = None
            if stop.wait(RETRY_S):
                return
            self._drop_stale()

    def _serve(self, output: Output, stop: threading.Event) -> None:
        while not stop.is_set():
            self._note(output.poll(self._station_ok()))
            with suppress(Empty):
                grant = self._grants.get(timeout=POLL_S)
                if not stop.is_set():
                    self._send(output, grant)

    def _send(self, output: Output, grant: Grant) -> None:
        try:
            if time.monotonic() >= grant.deadline:
                raise InputError(TOO_LATE)
            output.send(grant)
        except Exception as error:
            self._report(grant, str(error))
            if not isinstance(error, InputError):
                raise
        else:
            self._report(grant, None)

    def _drop_stale(self) -> None:
        for grant in [self._grants.get() for _ in range(self._grants.qsize())]:
            if time.monotonic() < grant.deadline:
                self._grants.put(grant)
            else:
                self._report(grant, self.fault or TOO_LATE)

    def _report(self, grant: Grant, failure: str | None) -> None:
        self.last_failure, self.last_grant = failure, grant.event["id"]
        if failure:
            log.error("The %s output did not act on a match: %s", self.name, failure)
            self._audit_failure(grant, self.name)
        outcome = "failed" if failure else "sent"
        self._events.publish("output", outcome, output=self.name, event=grant.event["id"], detail=failure)

    def _note(self, fault: str | None) -> None:
        if fault != self.fault:
            log.warning("The %s output: %s", self.name, fault or "ready")
            self._events.publish("output", "fault" if fault else "back", output=self.name, detail=fault)
        self.fault = fault


def delivered(outputs: Sequence[OutputLoop], match: Event) -> bool | None:
    """Whether a match has reached an output; None while one is still trying. With no outputs, none can fail."""
    failures = [output.last_failure for output in outputs if output.last_grant == match["id"]]
    return True if not outputs or not all(failures) else False if len(failures) == len(outputs) else None
