"""Publishes events to the present listeners. Nothing is replayed to one who connects later."""

import threading
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from typing import Any

BACKLOG = 100  # for each listener; past it the oldest are lost, which shows as a gap in the numbers
Event = dict[str, Any]


class Events:
    def __init__(self) -> None:
        self.counts: Counter[tuple[str, str]] = Counter()  # by type and outcome
        self.refusals: Counter[str] = Counter()  # by reason, of attempts
        self._inboxes: dict[int, deque[Event]] = {}
        self._lock = threading.Lock()

    def publish(self, kind: str, outcome: str, **details: Any) -> Event:
        with self._lock:
            self.counts[kind, outcome] += 1
            if refusal := details.get("refusal"):
                self.refusals[refusal["reason"]] += 1
            now = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
            event = {"id": self.counts.total(), "time": now, "type": kind, "outcome": outcome, **details}
            for inbox in self._inboxes.values():
                inbox.append(event)
        return event

    @contextmanager
    def listen(self) -> Iterator[deque[Event]]:
        inbox: deque[Event] = deque(maxlen=BACKLOG)
        with self._lock:
            self._inboxes[id(inbox)] = inbox
        try:
            yield inbox
        finally:
            with self._lock:
                del self._inboxes[id(inbox)]
