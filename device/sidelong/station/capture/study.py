"""The recorded sessions of one data folder: their list, roster, labels and export. Nothing here needs the rig."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from pydantic import Field

from sidelong.errors import InputError
from sidelong.recognition.pipeline import Pipeline
from sidelong.station.capture.config import CaptureConfig
from sidelong.station.capture.export import Files, content_of, exported_files, failure_table, failures_by_angle
from sidelong.station.live.pictures import jpeg
from sidelong.station.people import People
from sidelong.store.datasets.captures import RECORD, Captures, DamagedSession, manifest_of
from sidelong.store.datasets.manifest import NAME
from sidelong.store.datasets.session import CapturePlan, Label, Session, Side, Stop, pseudonym
from sidelong.store.files import draft_folder, put_in_place, write_private
from sidelong.store.formats.images import read_image
from sidelong.validation import Strict
from sidelong.visualisation.overlay import overlay


def overview(session: Session | DamagedSession) -> dict[str, Any]:
    head = {"id": session.id, "person": session.person, "subject": session.subject}
    if isinstance(session, DamagedSession):
        time = datetime.strptime(session.id[:15], "%Y%m%d-%H%M%S").replace(tzinfo=timezone.utc).isoformat()
        nothing: dict = {"eye": "", "visit": None, "fields": {}, "frames": 0, "owed": 0, "images": 0, "stops": []}
        return {**head, **nothing, "time": time, "damaged": session.why}
    return head | {
        "eye": session.eye,
        "visit": session.visit,
        "fields": session.subject_fields | session.session_fields,
        "time": session.consent.time,
        "frames": session.frames,
        "owed": session.owed,
        "images": len(session.shots),
        "stops": [_stop_overview(stop) for stop in session.stops],
        "damaged": None,
    }


def _stop_overview(stop: Stop) -> dict[str, Any]:
    return {
        "angle_deg": stop.angle_deg,
        "owed": stop.owed,
        "takes": len(stop.takes),
        "retaking": stop.retake is not None,
        "file": stop.takes[-1][0].file if stop.takes else None,
    }


def frame_jpeg(path: Path, side: int, outlining: Pipeline | None) -> bytes:
    image = read_image(path)
    return jpeg(overlay(image, outlining.read(image) if outlining else None, side))


def session_files(captures: Captures, session: Session) -> dict[str, bytes | Path]:
    folder, session = captures.folder(session.id), session.without_retakes()
    files: dict[str, bytes | Path] = {shot.file: folder / shot.file for _, shot in session.listed}
    files |= {RECORD: session.model_dump_json(indent=1).encode(), NAME: manifest_of(session, folder / NAME)}
    return {f"{session.id}/{name}": content for name, content in files.items()}


@dataclass(frozen=True)
class Gap:
    visit: int
    eye: Side
    angles: list[float]
    begun: bool  # some of this eye's angles are there for this visit


@dataclass(frozen=True)
class RosterEntry:
    subject: str
    pseudonym: str | None
    fields: dict[str, str]
    sessions: int
    lacks: list[Gap]


def roster(config: CaptureConfig, sessions: Sequence[Session]) -> list[RosterEntry]:
    """Lists what each subject still lacks. The angles are the rig file's, or else all that any session has planned."""
    planned = sorted({stop.angle_deg for session in sessions for stop in session.stops})
    angles = config.angles if "angles" in config.model_fields_set else planned
    by_subject = defaultdict(list)
    for session in sessions:
        by_subject[session.subject].append(session)
    return [_entry(config, angles, by_subject[name]) for name in sorted(by_subject, key=str.casefold)]


def _entry(config: CaptureConfig, angles: Sequence[float], sessions: Sequence[Session]) -> RosterEntry:
    whole = {
        (session.visit or 1, session.eye, stop.angle_deg)
        for session in sessions
        for stop in session.stops
        if len(stop.takes) >= session.frames
    }
    lacks = [
        Gap(visit, eye, missing, begun=len(missing) < len(angles))
        for visit in sorted({*range(1, config.visits + 1), *(session.visit or 1 for session in sessions)})
        for eye in config.eyes
        if (missing := [angle for angle in angles if (visit, eye, angle) not in whole])
    ]
    latest = sessions[0]
    code = pseudonym(latest.person) if latest.person else None
    return RosterEntry(latest.subject, code, latest.subject_fields, len(sessions), lacks)


class Occasion(Strict):
    visit: int | None = Field(None, ge=1, le=1000)
    fields: dict[str, str] = Field(default_factory=dict, description="The study's own")


class Relabelling(Occasion):
    """A change of label. Keys that are left out stay unchanged."""

    subject: str | None = None
    eye: Side | None = None


class Study:
    def __init__(self, config: CaptureConfig, people: People) -> None:
        self.config, self.captures, self._people = config, people.captures, people

    def sessions(self, skip: int = 0, limit: int | None = None) -> list[dict[str, Any]]:
        """Lists the sessions, newest first."""
        return [overview(self.captures.look(session_id)) for session_id in self.captures.ids()[skip:][:limit]]

    def sessions_of(self, name: str) -> list[Session]:
        person = self._people.find(name)
        ids = self.captures.ids_of(person.id, person.name) if person else self.captures.ids_of(None, name)
        return [session for session in map(self.captures.look, ids) if isinstance(session, Session)]

    def check_fields(self, subject: str, fields: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
        """Validates a new session's fields, and splits them into the subject's and the session's."""
        of_subject, of_session = self.config.split_fields(fields)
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
        """Changes a session's label. A subject's field changes in all of their sessions."""
        of_subject, of_session = self.config.split_fields(change.fields)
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
        """Deletes a session, and the reports made from it, as they show its frames."""
        with self.captures.held([session_id]):
            person = self.captures.look(session_id).person
            self._people.gallery.tombstones.add([session_id])  # or a restore would bring it back
            self._people.reports.erase_those_of({session_id})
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
        """Writes the study to a new folder, atomically."""
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise InputError(f"{folder} already exists; choose another name")
        if self.captures.root.parent.resolve() in folder.resolve().parents:
            raise InputError(f"{folder} is inside the data folder, where no erasure would reach it; choose another")
        files, folder = self.exported_files(actor), folder.resolve()
        with draft_folder(folder.parent) as draft:
            for name, content in files.items():
                write_private(draft / name, content_of(content))
            put_in_place(draft, folder)


def _subject_fields(sessions: Sequence[Session]) -> dict[str, str]:
    return sessions[0].subject_fields if sessions else {}


def _visit_on(time: datetime, sessions: Sequence[Session]) -> int:
    """Returns the visit number of the subject's latest session on the same day, or else their next number."""
    for session in sessions:
        if datetime.fromisoformat(session.consent.time).astimezone().date() == time.astimezone().date():
            return session.visit or 1
    return max((session.visit or 1 for session in sessions), default=0) + 1
