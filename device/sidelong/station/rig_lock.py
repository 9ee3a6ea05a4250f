"""The lock that gives the rig to one thing at a time: an attempt, a capture session or homing."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from sidelong.errors import Unavailable


class RigLock:
    def __init__(self) -> None:
        self.doing: str | None = None
        self.halt = threading.Event()  # ends whatever holds the lock
        self._lock = threading.Lock()

    @contextmanager
    def take(self, doing: str) -> Iterator[threading.Event]:
        with self._lock:
            if self.doing:
                raise Unavailable(f"{'Another' if doing == self.doing else 'The'} {self.doing} is under way")
            self.doing, self.halt = doing, threading.Event()
        try:
            yield self.halt
        finally:
            self.doing = None
