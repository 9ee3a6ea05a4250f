"""The recorded sessions of one data folder, and all that can be done with them away from the rig."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import Field

from sidelong.errors import InputError
from sidelong.station.capture.config import CaptureConfig
from sidelong.station.capture.data_sheet import failure_table, failures_by_angle
from sidelong.station.capture.export import Files, content_of, exported_files
from sidelong.station.capture.roster import RosterEntry, roster
from sidelong.station.capture.sessions import overview
from sidelong.station.people import People
from sidelong.store.datasets.session import CapturePlan, Label, Session, Side
from sidelong.store.files import DRAFT, private_folder, put_in_place, write_private
from sidelong.validation import Strict


class Occasion(Strict):
    visit: int | None = Field(None, ge=1, le=1000)
    fields: dict[str, str] = Field(default_factory=dict, description="The study's own")


class Relabelling(Occasion):
    """What is left out stays as it is."""

    subject: str | None = None
    eye: Side | None = None


class Study:
    def __init__(self, config: CaptureConfig, people: People) -> None:
        self.config, self.captures, self._people = config, people.captures, people

    def sessions(self, skip: int = 0, limit: int | None = None) -> list[dict[str, Any]]:
        """The newest first."""
        return [overview(self.captures.look(session_id)) for session_id in self.captures.ids()[skip:][:limit]]

    def sessions_of(self, name: str) -> list[Session]:
        person = self._people.find(name)
        ids = self.captures.ids_of(person.id, person.name) if person else self.captures.ids_of(None, name)
        return [session for session in map(self.captures.look, ids) if isinstance(session, Session)]

    def check_fields(self, subject: str, fields: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
        """Those of the subject and those of a new session. The subject's need be given only once."""
        of_subject, of_session = self.config.sorted_fields(fields)
        of_subject = _subject_fields(self.sessions_of(subject)) | of_subject
        self.config.require_choices(of_subject | of_session)
        return of_subject, of_session

    def begin(self, subject: str, eye: Side, plan: CapturePlan, visit: int | None, fields: Mapping[str, str]) -> str:
        (of_subject, of_session), earlier = self.check_fields(subject, fields), self.sessions_of(subject)
        person = self._people.subject_named(subject)
        self._set_subject_fields(earlier, of_subject)
        label = Label(
            person=person.id,
            subject=person.name,
            eye=eye,
            visit=visit or _visit_on(datetime.now().astimezone(), earlier),
            subject_fields=of_subject,
            session_fields=of_session,
        )
        return self.captures.create(label, plan, self.config.consent)

    def relabel(self, session_id: str, change: Relabelling, actor: str = "") -> Session:
        """A subject's field changes in all of their sessions."""
        of_subject, of_session = self.config.sorted_fields(change.fields)
        self._people.label_sessions()
        with self.captures.open(session_id) as opened:
            before = opened.session
            person = self._people.subject_named(before.subject if change.subject is None else change.subject, actor)
            theirs = [session for session in self.sessions_of(person.name) if session.id != session_id]
            stays = before.person == person.id
            of_subject = (before.subject_fields if stays or not theirs else _subject_fields(theirs)) | of_subject
            usual_visit = before.visit if stays else _visit_on(datetime.fromisoformat(before.consent.time), theirs)
            self._set_subject_fields(theirs, of_subject)
            opened.save(
                before.changed(
                    person=person.id,
                    subject=person.name,
                    eye=change.eye or before.eye,
                    visit=change.visit or usual_visit,
                    subject_fields=of_subject,
                    session_fields=before.session_fields | of_session,
                )
            )
        self._people.gallery.audit("relabel session", "done", actor, person.id, session_id)
        self._forget_if_empty(before.person, actor)
        return opened.session

    def _set_subject_fields(self, sessions: Sequence[Session], values: dict[str, str]) -> None:
        for session in sessions:
            if session.subject_fields != values:
                with self.captures.open(session.id) as opened:
                    opened.save(opened.session.changed(subject_fields=values))

    def cancel_retakes(self, session_id: str) -> Session:
        with self.captures.open(session_id) as opened:
            opened.save(opened.session.without_retakes())
            return opened.session

    def delete(self, session_id: str, actor: str = "") -> None:
        """With the reports that were made from it, as they show its frames."""
        with self.captures.held([session_id]):
            person = self.captures.look(session_id).person
            self._people.reports.erase_those_of([session_id])
            self.captures.erase([session_id])
        self._people.gallery.audit("delete session", "done", actor, person, session_id)
        self._forget_if_empty(person, actor)

    def _forget_if_empty(self, person: str | None, actor: str) -> None:
        if person:
            self._people.forget_if_empty(person, actor)

    def roster(self) -> list[RosterEntry]:
        return roster(self.config, self.captures.readable())

    def failures(self) -> dict[str, Any]:
        header, rows = failure_table(counts := failures_by_angle(self.captures.readable()))
        by_angle = [{"angle_deg": angle_deg, "frames": dict(seen)} for angle_deg, seen in counts.items()]
        return {"angles": by_angle, "table": [header, *rows]}

    def with_frames(self, session_ids: Sequence[str] | None = None) -> list[Session]:
        """Returns those of these sessions, or of all undamaged ones, that have frames. Each is linked to a person."""
        self._people.label_sessions()
        chosen = (
            self.captures.readable() if session_ids is None else map(self.captures.read, dict.fromkeys(session_ids))
        )
        if not (sessions := [session for session in chosen if session.listed and session.person]):
            raise InputError("There is no session that has frames")
        return sessions

    def exported_files(self, actor: str = "") -> Files:
        files = exported_files(self.captures, sessions := self.with_frames())
        self._people.gallery.audit("export study", "done", actor, detail=f"sessions: {len(sessions)}")
        return files

    def export(self, folder: Path, actor: str = "") -> None:
        """The folder appears whole, or not at all."""
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise InputError(f"{folder} already exists; choose another name")
        if self.captures.root.parent.resolve() in folder.resolve().parents:
            raise InputError(f"{folder} is inside the data folder, where no erasure would reach it; choose another")
        files, folder = self.exported_files(actor), folder.resolve()
        draft = Path(tempfile.mkdtemp(dir=private_folder(folder.parent), prefix=DRAFT))
        try:
            for name, content in files.items():
                write_private(draft / name, content_of(content))
            put_in_place(draft, folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _subject_fields(sessions: Sequence[Session]) -> dict[str, str]:
    return sessions[0].subject_fields if sessions else {}


def _visit_on(time: datetime, sessions: Sequence[Session]) -> int:
    """That of the subject's latest session of the same day; otherwise their next."""
    for session in sessions:
        if datetime.fromisoformat(session.consent.time).astimezone().date() == time.astimezone().date():
            return session.visit or 1
    return max((session.visit or 1 for session in sessions), default=0) + 1
