"""Evaluations of recorded sessions, a folder each under `reports`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sidelong.errors import InputError
from sidelong.store.captures import ID
from sidelong.store.files import erase_folder, sweep_drafts, write_private

SESSIONS = "sessions.json"


class Reports:
    def __init__(self, data: Path) -> None:
        self.root = data / "reports"

    def begin(self, report_id: str, sessions: Sequence[str]) -> Path:
        write_private(self.root / report_id / SESSIONS, json.dumps({"format": 1, "sessions": list(sessions)}).encode())
        return self.root / report_id

    def finished(self) -> list[str]:
        """The newest first. The page is the last file that an evaluation writes."""
        return sorted(
            (p.parent.name for p in self.root.glob("*/report.html") if ID.fullmatch(p.parent.name)), reverse=True
        )

    def folder(self, report_id: str) -> Path:
        if report_id not in self.finished():
            raise InputError(f"There is no report {report_id!r}")
        return self.root / report_id

    def read(self, report_id: str) -> dict[str, Any]:
        return dict(json.loads((self.folder(report_id) / "report.json").read_bytes()))

    def erase_those_of(self, sessions: Sequence[str]) -> None:
        """A report shows pictures of eyes, so it goes with any session that it was made from."""
        sweep_drafts(self.root)
        for listing in list(self.root.glob(f"*/{SESSIONS}")):
            if set(sessions) & set(json.loads(listing.read_bytes())["sessions"]):
                erase_folder(listing.parent)
