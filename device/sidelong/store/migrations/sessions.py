"""Upgrades capture sessions, and the reports made from them, as they are read."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel

Document = dict[str, Any]


class _StopFormat1(BaseModel, extra="allow"):
    owed: int
    takes: list[Any] = []
    retake: list[Any] | None = None


class _SessionFormat1(BaseModel, extra="allow"):
    frames: int
    stops: list[_StopFormat1]


class _SessionListFormat1(BaseModel):
    sessions: list[str]


def upgrade_session(record: Document) -> Document:
    """Formats 2 and 3 only added optional keys, and keep an unfinished retake apart from the takes that it replaces.

    In format 1 each new take pushed out the oldest. 0.3.0 saved such a stop unchanged, so it occurs in format 2 too.
    """
    if record.get("format") not in (1, 2):
        return record
    session = _SessionFormat1.model_validate(record)
    for stop in session.stops:
        if stop.retake is None and stop.owed and (not_yet_replaced := len(stop.takes) + stop.owed - session.frames) > 0:
            stop.retake = stop.takes[not_yet_replaced:]
    return session.model_dump() | {"format": 3}


def upgrade_session_list(listed: Document, current_labels: Callable[[list[str]], list[Any]]) -> Document:
    """Format 1 of a report's session list did not record the sessions' labels, so their current ones stand in."""
    if listed.get("format") != 1:
        return listed
    return listed | {"format": 2, "labels": current_labels(_SessionListFormat1.model_validate(listed).sessions)}


def upgrade_report(report: Document) -> Document:
    """A report of 0.2.0 has only the figures of single comparisons."""
    added: Document = {"notes": [], "settings": {}, "by": {}, "files": []}
    return added | {"impostor_pairs_compared": report.get("impostor_pairs")} | report


def report_frame(kept: Path, captures: Path) -> Path:
    """A report of 0.2.0 kept no copies of its frames, so they are found in their sessions."""
    return kept if kept.is_file() else captures / kept.parent.name / kept.name
