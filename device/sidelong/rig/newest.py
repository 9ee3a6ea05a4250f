"""Passes the latest value from one thread to others. A slow reader skips values and never blocks the writer."""

import threading
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Newest(Generic[Value]):
    def __init__(self) -> None:
        self.value: Value | None = None
        self._changed = threading.Condition()

    def put(self, value: Value | None) -> None:
        with self._changed:
            self.value = value
            self._changed.notify_all()

    def after(self, seen: Value | None, timeout_s: float) -> Value | None:
        """The newest value once it is not `seen`, or None if none comes in time."""
        with self._changed:
            fresh = self._changed.wait_for(lambda: self.value is not None and self.value is not seen, timeout_s)
            return self.value if fresh else None
