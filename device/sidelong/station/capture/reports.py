"""Evaluations of recorded sessions, a folder each under `reports`."""

import os
import re
from collections.abc import Sequence, Set
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from sidelong.errors import InputError
from sidelong.store.datasets.captures import ID, SHOT_FILE, Captures
from sidelong.store.datasets.session import Session, pseudonym
from sidelong.store.files import erase_folder, private_folder, sweep_drafts, write_private
from sidelong.store.migrations.sessions import report_frame, upgrade_report, upgrade_session_list
from sidelong.validation import JsonObject, Strict, read_json

SESSIONS, FRAMES = "sessions.json", "frames"
FRAME = re.compile(f"{ID.pattern}/{SHOT_FILE.pattern}")


class _SessionLabel(Strict):
    """A session's label when the report was made. It holds no name, which renaming would leave out of date."""

    id: str
    person: str | None
    eye: str
    visit: int | None
    time: str

    @classmethod
    def of(cls, session: Session) -> "_SessionLabel":
        return cls(time=session.consent.time, **session.model_dump(include={"id", "person", "eye", "visit"}))


class _SessionList(Strict):
    format: Literal[2] = 2
    sessions: Sequence[str]
    labels: Sequence[_SessionLabel]


class Reports:
    def __init__(self, data: Path) -> None:
        self.root, self._captures = data / "reports", Captures(data)

    def begin(self, report_id: str, sessions: Sequence[Session]) -> Path:
        """Creates the report's folder and links the sessions' frames into it, so that a retake cannot remove them."""
        sources = _SessionList(sessions=[session.id for session in sessions], labels=[*map(_SessionLabel.of, sessions)])
        folder = self.root / report_id
        write_private(folder / SESSIONS, sources.model_dump_json().encode())
        for session in sessions:
            recorded, kept = self._captures.folder(session.id), private_folder(folder / FRAMES / session.id)
            for _, shot in session.listed:
                try:
                    os.link(recorded / shot.file, kept / shot.file)
                except OSError:  # FAT, or another disk
                    write_private(kept / shot.file, (recorded / shot.file).read_bytes())
        return folder

    def finish(self, report_id: str) -> None:
        """Keeps only the frames that the report names."""
        frames = self.root / report_id / FRAMES
        named = {found[0] for found in FRAME.finditer((frames.parent / "report.json").read_text("utf-8"))}
        for path in list(frames.glob("*/*")):
            if path.relative_to(frames).as_posix() not in named:
                path.unlink()

    def finished(self) -> list[str]:
        """Lists the finished reports, newest first. An evaluation writes its page last."""
        return sorted(
            (p.parent.name for p in self.root.glob("*/report.html") if ID.fullmatch(p.parent.name)), reverse=True
        )

    def folder(self, report_id: str) -> Path:
        if report_id not in self.finished():
            raise InputError(f"There is no report {report_id!r}")
        return self.root / report_id

    def read(self, report_id: str) -> dict[str, Any]:
        folder = self.folder(report_id)
        report = read_json(folder / "report.json", JsonObject, upgrade_report).root
        return report | {"sessions": self._named_sessions(folder)}

    def _named_sessions(self, folder: Path) -> list[dict[str, Any]]:
        if not (sources := self._sources(folder)):
            return []
        found = [self._captures.look(session_id) for session_id in sources.sessions]
        names = {key: session.subject for session in found for key in (session.id, session.person)}
        return [
            label.model_dump()
            | {"subject": names.get(label.person or label.id, "(since relabelled)")}
            | {"pseudonym": label.person and pseudonym(label.person)}
            for label in sources.labels
        ]

    def files(self, report_id: str) -> dict[str, Path]:
        """Returns the files that the evaluation wrote, by their names in an archive."""
        folder = self.folder(report_id)
        names = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file()]
        written = [name for name in names if name.parts[0] not in (FRAMES, SESSIONS)]
        return {f"report-{report_id}/{name}": folder / name for name in written}

    def frame(self, report_id: str, session_id: str, file: str) -> Path:
        folder, name = self.folder(report_id), f"{session_id}/{file}"
        if FRAME.fullmatch(name) and (path := report_frame(folder / FRAMES / name, self._captures.root)).is_file():
            return path
        raise InputError(f"Report {report_id} has no frame {name!r}")

    def erase_those_of(self, ids: Set[str]) -> None:
        """Deletes every report that was, or may have been, made from one of these sessions or people."""
        sweep_drafts(self.root)
        for folder in [path for path in self.root.glob("*") if ID.fullmatch(path.name) and path.is_dir()]:
            sources = self._sources(folder)
            if not sources or ids & {*sources.sessions, *(source.person for source in sources.labels)}:
                erase_folder(folder)

    def _sources(self, folder: Path) -> _SessionList | None:
        def current_labels(ids: list[str]) -> list[_SessionLabel]:
            return [_SessionLabel.of(found) for found in map(self._captures.look, ids) if isinstance(found, Session)]

        with suppress(InputError, OSError):
            return read_json(
                folder / SESSIONS, _SessionList, lambda listed: upgrade_session_list(listed, current_labels)
            )
        return None
