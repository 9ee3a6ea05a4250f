"""Data sets on disk: a CSV that lists images, and whose eye each one shows."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from sidelong.angles import parse_angle
from sidelong.errors import InputError
from sidelong.store.datasets.headings import SYNONYMS, check_headings, our_headings, rename_advice
from sidelong.store.datasets.layouts import labelled
from sidelong.store.files import write_private
from sidelong.store.formats.images import is_image
from sidelong.store.formats.tables import as_csv, plain_spaces, records, unescaped
from sidelong.store.names import clean_name

NAME = "manifest.csv"
COLUMNS = ("path", "subject", "eye", "angle", "mask")
EYES = {"": "", **dict.fromkeys(("left", "l", "os"), "left"), **dict.fromkeys(("right", "r", "od"), "right")}
PRESENTATIONS = {"": "live", "bona fide": "live"} | {kind: kind for kind in ("live", "print", "lens", "artificial")}
CHOICES = (("eye", EYES, "left, right, L or R"), ("presentation", PRESENTATIONS, "live, print, lens or artificial"))
MAX_ROWS, MAX_BYTES = 100_000, 100_000_000


@dataclass(frozen=True)
class Row:
    path: Path
    subject: str
    eye: str = ""
    angle: float | None = None
    mask: Path | None = None
    presentation: str = "live"  # or "print", "lens" or "artificial"
    visit: str = ""
    # Every column as text, by its heading in lower case. Ours also stand under their own names, in one spelling.
    columns: Mapping[str, str] = field(default_factory=dict, compare=False)


def read_manifest(path: Path, rejected: list[tuple[str, str]] | None = None) -> list[Row]:
    """`path` is a CSV, or a folder: one with `manifest.csv`, with folders that have one, or of a well-known set.

    Every row is checked before any image is read. With `rejected`, each faulty row's subject and fault go there
    and the sound rows are returned, if there are any.
    """
    rows: list[Row] = []
    places: dict[Path, str] = {}
    faults: list[tuple[str, str]] = []
    # Counted first, so that a file past the limit is refused without looking for its images.
    if len(listed := list(islice(_listed(path), MAX_ROWS + 1))) > MAX_ROWS:
        raise InputError(f"{path} is past the limit of {MAX_ROWS:,} rows")
    try:
        headings = {header: _headings(header, listed) for header in {tuple(cells) for *_, cells in listed}}
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    for place, folder, cells in listed:
        try:
            row = _row(cells, headings[tuple(cells)], folder)
            if (first := places.setdefault(row.path.resolve(), place)) != place:
                raise ValueError(f"{row.path} is already listed on {first}")
            rows.append(row)
        except (ValueError, OSError) as error:
            faults.append((cells[headings[tuple(cells)]["subject"]], f"{place}: {error}"))
    if rejected is not None and rows:
        rejected += faults
    elif faults:
        more = f"; and {len(faults) - 5} more" if len(faults) > 5 else ""
        raise InputError(f"{path}, {'; '.join(fault for _, fault in faults[:5])}{more}")
    if not rows:
        raise InputError(f"{path} lists no images")
    sided = {row.subject for row in rows if row.eye}
    if unclear := next((row for row in rows if not row.eye and row.subject in sided), None):
        place = places[unclear.path.resolve()]
        raise InputError(f"{path}, {place}: the eye is blank, but other rows of subject {unclear.subject!r} give it")
    return rows


def _listed(path: Path) -> Iterator[tuple[str, Path, dict[str, str]]]:
    """Each row's place in words, the folder that its paths start from, and its cells."""
    if (file := path / NAME if path.is_dir() else path).exists() or not path.is_dir():
        yield from ((f"line {line}", file.parent, cells) for line, cells in _records(file))
        return
    files = sorted(p for p in path.rglob("*") if not any(part.startswith(".") for part in p.relative_to(path).parts))
    if manifests := [file for file in files if file.name == NAME]:
        for file in manifests:
            yield from ((f"{file.relative_to(path)} line {n}", file.parent, cells) for n, cells in _records(file))
    else:
        images = [file.absolute() for file in files if is_image(file)]
        yield from ((cells["path"], path, cells) for cells in labelled(images))


def _records(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    return records(path, COLUMNS[:2], list(SYNONYMS), MAX_BYTES, our_headings)


def _headings(header: tuple[str, ...], listed: list[tuple[str, Path, dict[str, str]]]) -> dict[str, str]:
    """Without a column for the eye, one that holds both left and right is refused under any name."""
    check_headings(list(header))
    ours = our_headings(list(header))
    for heading in () if "eye" in ours else set(header) - set(ours.values()):
        values = {cells.get(heading, "").lower() for *_, cells in listed}
        if {EYES.get(value) for value in values} - {""} == {"left", "right"}:
            raise ValueError(rename_advice(heading, "eye"))
    return ours


def _row(given: dict[str, str], headings: dict[str, str], folder: Path) -> Row:
    text = {heading: plain_spaces(unescaped(cell)) for heading, cell in given.items() if heading}
    cells = dict.fromkeys(SYNONYMS, "") | {column: text[heading] for column, heading in headings.items()}
    for column in ("path", "subject"):
        if not cells[column]:
            raise ValueError(f"the {headings[column]} is blank")
    for column, spellings, choices in CHOICES:
        if cells[column].lower() not in spellings:
            raise ValueError(f"the {headings[column]} must be {choices}, not {cells[column]!r}")
        cells[column] = spellings[cells[column].lower()]
    angle = parse_angle(cells["angle"]) if cells["angle"] else None
    cells["angle"] = "" if angle is None else f"{angle:g}"
    cells["subject"] = clean_name(cells["subject"])
    cells["visit"] = re.sub(r"^(\d+)\.0$", r"\1", cells["visit"])  # as pandas writes a column with gaps
    path = _file(folder, given[headings["path"]])
    mask = _file(folder, given[headings["mask"]]) if cells["mask"] else None
    columns = text | {column: cells[column] for column in headings}
    return Row(path, cells["subject"], cells["eye"], angle, mask, cells["presentation"], cells["visit"], columns)


def _file(folder: Path, text: str) -> Path:
    path = folder / text.replace("\\", "/")
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


def write_manifest(folder: Path, rows: Iterable[Row], name: str = NAME) -> None:
    """Rows name their files absolutely, or relative to `folder`."""
    write_private(folder / name, as_csv([_cells(row) for row in rows], COLUMNS))


def _cells(row: Row) -> dict[str, object]:
    stated = {"presentation": row.presentation} if row.presentation != "live" else {}
    stated |= {"visit": row.visit} if row.visit else {}
    return {**row.columns, **{column: getattr(row, column) for column in COLUMNS}, **stated}
