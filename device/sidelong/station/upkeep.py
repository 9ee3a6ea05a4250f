"""Keeps a running station level with its gallery, and knows when it cannot."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from sidelong.errors import InputError, Unavailable
from sidelong.store.gallery.gallery import Gallery
from sidelong.store.gallery.health import report_station
from sidelong.store.gallery.storage import ANSWER_S

log = logging.getLogger(__name__)
POLL_S = 0.5  # for a local file; for a server twice that, in case a notification was missed
REPORT_S, LABEL_S, RETENTION_S = 3.0, 10.0, 3600.0


class Upkeep:
    def __init__(
        self, gallery: Gallery, finish_erasures: Callable[[], None], label_sessions: Callable[[], None]
    ) -> None:
        self._gallery, self._storage = gallery, gallery.storage
        self._finish_erasures, self._label_sessions = finish_erasures, label_sessions
        self._erased_at = self._labelled_at = self._reported_at = (-1, "")  # the change that each last dealt with
        self._due: dict[float, float] = {}

    def run(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            self.step()
            if self._storage.server:
                self._storage.server.wait_for_change(2 * POLL_S, stopping)
            else:
                stopping.wait(POLL_S)
        if self._storage.server:
            self._storage.server.close()

    def step(self) -> None:
        try:
            self._storage.catch_up()
            with self._storage.copy(timeout_s=ANSWER_S) as records:
                change = records.db.last_change()
            self._gallery.search.refresh()  # which also takes erased sketches out of memory
        except (InputError, Unavailable, OSError) as error:
            if not self._gallery.trouble:
                log.error("%s", error)
            self._gallery.trouble = str(error)
            return
        self._gallery.trouble = None
        for chore in (self._erase, self._report, self._label, self._audit):
            with suppress(InputError, Unavailable, OSError):  # it is tried again, and `health` counts what is owed
                chore(change)

    def _is_due(self, period_s: float) -> bool:
        if due := time.monotonic() >= self._due.get(period_s, 0.0):
            self._due[period_s] = time.monotonic() + period_s
        return due

    def _erase(self, change: tuple[int, str]) -> None:
        if change != self._erased_at or self._storage.ledger.unfinished():
            self._finish_erasures()
            self._erased_at = change

    def _report(self, change: tuple[int, str]) -> None:
        if self._is_due(REPORT_S) or change != self._reported_at:
            report_station(self._storage, change[0])
            self._reported_at = change

    def _label(self, change: tuple[int, str]) -> None:
        if change != self._labelled_at and self._is_due(LABEL_S):
            self._label_sessions()
            self._labelled_at = change

    def _audit(self, _: tuple[int, str]) -> None:
        self._gallery.deliver_waiting()
        if self._is_due(RETENTION_S):
            self._gallery.drop_expired()
