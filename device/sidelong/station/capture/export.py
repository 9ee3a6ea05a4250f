"""Exports a study for sharing: without names, ids or dates, and with checksums and a data sheet."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path

from sidelong.store.datasets import manifest
from sidelong.store.datasets.captures import FIRST_COLUMNS, Captures, Cells, manifest_rows
from sidelong.store.datasets.session import ACQUIRED, Equipment, Session, pseudonym
from sidelong.store.formats.tables import as_csv

INTRODUCTION = """# Data sheet

Near-infrared pictures of eyes, recorded with Sidelong. Subjects appear under pseudonyms, but an iris identifies its
owner: this is still personal data.

`manifest.csv` lists the images. Its `angle` is the stage's in degrees, positive when the eye points to the picture's
right, and 0 for the frontal camera. `day` counts from a subject's first session, and `seconds` from a session's start.
`acquisition.csv` counts the frames seen, by why they failed. To check the files: `sha256sum -c SHA256SUMS`.

A frame that Sidelong refused, or that was a half blink, unsteady or looking away, is left out unless the manifest
gives it a reason under `refused`. No frame was left out for being hard to match. Frames of one session are nearly
alike, so compare across visits."""
ACQUISITION, DATA_SHEET, CHECKSUMS = "acquisition.csv", "DATASHEET.md", "SHA256SUMS"
ACQUISITION_COLUMNS = ("subject", "eye", "visit", "session", "angle", "camera", "reason", "frames")
Files = dict[str, bytes | Path]


def failures_by_angle(sessions: Iterable[Session]) -> dict[float, Counter[str]]:
    """The moving camera's frames, by why they failed, or as `acquired`."""
    counts: dict[float, Counter[str]] = defaultdict(Counter)
    for session in sessions:
        for stop in session.stops:
            counts[stop.angle_deg].update(stop.tally.get("moving", {}))
    return dict(sorted(counts.items()))


def failure_table(counts: dict[float, Counter[str]]) -> tuple[list[str], list[list[str]]]:
    """A header, and a row for each angle."""
    reasons = sorted({reason for seen in counts.values() for reason in seen} - {ACQUIRED})
    rows = [
        [f"{angle:g}", f"{seen.total()}", f"{1 - seen[ACQUIRED] / seen.total():.1%}", *(f"{seen[r]}" for r in reasons)]
        for angle, seen in counts.items()
        if seen.total()
    ]
    return ["angle", "frames seen", "failed", *reasons], rows


def data_sheet(sessions: Sequence[Session]) -> str:
    images = Counter(0.0 if shot.camera == "frontal" else stop.angle_deg for s in sessions for stop, shot in s.listed)
    size = {
        "subjects": len({session.person for session in sessions}),
        "eyes": len({(session.person, session.eye) for session in sessions}),
        "visits": len({(session.person, session.visit or 1) for session in sessions}),
        "sessions": len(sessions),
        "unfinished sessions": sum(session.owed > 0 for session in sessions),
        "images": images.total(),
    }
    fields = (item for session in sessions for item in (session.subject_fields | session.session_fields).items())
    equipment = (item for session in sessions for item in {i for each in session.equipment for i in _parts(each)})
    sections = {
        "Size": _table(size, [size.values()]),
        "Images": _table(["angle", "images"], [(f"{angle:g}", count) for angle, count in sorted(images.items())]),
        "Failures to acquire, of the moving camera": _table(*failure_table(failures_by_angle(sessions))),
        "The study's fields": _counted(["field", "value", "sessions"], fields),
        "Equipment": _counted(["part", "as recorded", "sessions"], equipment),
        "Consent": _counted(["statement", "sessions"], ((session.consent.statement,) for session in sessions)),
        "Label alarms that the operator overrode": _counted(
            ["alarm", "times"], ((override.kind,) for session in sessions for override in session.overrides)
        ),
    }
    return "\n\n".join([INTRODUCTION, *(f"## {title}\n\n{text}" for title, text in sections.items())]) + "\n"


def _parts(equipment: Equipment) -> Iterable[tuple[str, str]]:
    for name, camera in equipment.cameras.items():
        shown = ("driver", "serial", "size", "fps", "rotate", "flip")
        yield f"{name} camera", ", ".join(f"{key} {camera[key]}" for key in shown if camera.get(key))
    yield "stage", equipment.stage["driver"]
    yield from equipment.versions.items()


def _counted(header: Sequence[str], items: Iterable[tuple[str, ...]]) -> str:
    return _table(header, [(*item, count) for item, count in sorted(Counter(items).items())])


def _table(header: Iterable[str], rows: Sequence[Iterable[object]]) -> str:
    def line(cells: Iterable[object]) -> str:
        return "| " + " | ".join(re.sub(r"[\\|<*`\[]", r"\\\g<0>", " ".join(str(c).split())) for c in cells) + " |"

    return "\n".join([line(header), line("---" for _ in header), *map(line, rows)]) if rows else "None recorded."


def pseudonymous_rows(captures: Captures, session: Session) -> list[Cells]:
    """Returns the session's manifest rows under its pseudonym. The session must be linked to a person."""
    assert session.person
    folder, rows = captures.folder(session.id).absolute(), []
    for listed in manifest_rows(session, folder / manifest.NAME):
        # In lower case, as sessions may spell a column of the user's differently.
        row: Cells = {"visit": 1} | {column.lower(): cell for column, cell in listed.items() if column != "person"}
        if row.get("mask"):
            row["mask"] = folder / str(row["mask"])
        rows.append(row | {"subject": pseudonym(session.person), "session": session.id})
    return rows


def content_of(file: bytes | Path) -> bytes:
    return file.read_bytes() if isinstance(file, Path) else file


def exported_files(captures: Captures, sessions: Sequence[Session]) -> Files:
    files: Files = {}
    rows: list[Cells] = []
    tallies: list[Cells] = []
    begun: dict[str, datetime] = {}
    count: Counter[str] = Counter()
    # By pseudonym, so that the order does not tell who came first.
    for session in sorted(sessions, key=lambda session: (pseudonym(session.person or ""), session.consent.time)):
        subject, start = pseudonym(session.person or ""), datetime.fromisoformat(session.consent.time)
        count[subject] += 1
        label: Cells = {"subject": subject, "session": (name := f"{subject}-{count[subject]}")}
        day = round((start - begun.setdefault(subject, start)).total_seconds() / 86_400)
        for row in pseudonymous_rows(captures, session):
            file, seconds = row["path"], (datetime.fromisoformat(str(row.pop("time"))) - start).total_seconds()
            if isinstance(mask := row.get("mask"), Path):
                row["mask"] = f"{subject}/{name}/masks/{Path(str(file)).stem}{mask.suffix}"
                files[str(row["mask"])] = mask
            rows.append(row | label | {"path": (path := f"{subject}/{name}/{file}"), "day": day, "seconds": seconds})
            files[path] = captures.folder(session.id) / str(file)
        tallies += [label | counted for counted in _tallies(session)]
    files[manifest.NAME] = as_csv(rows, (*FIRST_COLUMNS, "visit", "session"))
    files[ACQUISITION] = as_csv(tallies, ACQUISITION_COLUMNS)
    files[DATA_SHEET] = data_sheet(sessions).encode()
    sums = (f"{hashlib.sha256(content_of(file)).hexdigest()}  {name}\n" for name, file in files.items())
    return files | {CHECKSUMS: "".join(sums).encode()}


def _tallies(session: Session) -> Iterator[Cells]:
    for stop in session.stops:
        for camera, counts in stop.tally.items():
            at: Cells = {"angle": stop.angle_deg if camera == "moving" else 0.0, "camera": camera}
            for reason, frames in counts.items():
                yield at | {"eye": session.eye, "visit": session.visit or 1, "reason": reason, "frames": frames}
