"""The interface of output drivers."""

from dataclasses import dataclass
from typing import Any, Protocol

MAX_MATCH_AGE_S = 2.0  # from the frame that matched; an older match opens nothing


@dataclass(frozen=True)
class Grant:
    """A match that is in the audit trail."""

    event: dict[str, Any]
    badge: int | None
    deadline: float  # by time.monotonic()


class Output(Protocol):
    """Used by one thread. After `Unavailable` it is closed and opened again; an `InputError` concerns one grant."""

    def send(self, grant: Grant) -> None:
        """Sends the grant at most once, and never after its deadline."""

    def poll(self, station_ok: bool) -> str | None:
        """Called many times a second. Returns the reason if the output knows that it could not send now."""

    def close(self) -> None: ...
