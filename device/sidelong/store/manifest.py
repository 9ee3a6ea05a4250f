"""Data sets on disk: a CSV that lists images, and whose eye each one shows."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from sidelong.angles import parse_angle
from sidelong.errors import InputError
from sidelong.store.files import read_at_most, write_private
from sidelong.store.images import is_image
from sidelong.store.layouts import labelled
from sidelong.store.names import clean_name

NAME = "manifest.csv"
COLUMNS = ("path", "subject", "eye", "angle", "mask")
EYES = {"": "", "l": "left", "left": "left", "r": "right", "right": "right"}
FORMULA = re.compile(r"'*[-+=@]")
MOST_ROWS, MOST_BYTES = 100_000, 100_000_000
MOST_TITLE_LINES = 1000


@dataclass(frozen=True)
class Row:
    path: Path
    subject: str
    eye: str = ""
    angle: float | None = None
    mask: Path | None = None


def read_manifest(path: Path) -> list[Row]:
    """`path` is a CSV, or a folder: one with `manifest.csv`, with folders that have one, or of a well-known set.

    Every row is checked before any image is read.
    """
    rows: list[Row] = []
    places: dict[Path, str] = {}
    faults: list[str] = []
    # Counted first, so that a file past the limit is refused without looking for its images.
    if len(listed := list(islice(_listed(path), MOST_ROWS + 1))) > MOST_ROWS:
        raise InputError(f"{path} is past the limit of {MOST_ROWS:,} rows")
    for place, folder, cells in listed:
        try:
            row = _row(dict.fromkeys(COLUMNS, "") | cells, folder)
            if (first := places.setdefault(row.path.resolve(), place)) != place:
                raise ValueError(f"{row.path} is already listed on {first}")
            rows.append(row)
        except (ValueError, OSError) as error:
            faults.append(f"{place}: {error}")
    if faults:
        more = f"; and {len(faults) - 5} more" if len(faults) > 5 else ""
        raise InputError(f"{path}, {'; '.join(faults[:5])}{more}")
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
    """The rows under the header, which is the first line to name `path` and `subject` between any usual separator."""
    try:
        lines = io.StringIO(read_at_most(path, MOST_BYTES).decode("utf-8-sig"), newline=None).readlines()
        for start, line in enumerate(lines[:MOST_TITLE_LINES]):
            for separator in ",;\t|":
                header = [
                    cell.strip().lower()
                    for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                ]
                if {"path", "subject"} <= set(header):
                    yield from _under(header, lines, start, separator)
                    return
    except UnicodeDecodeError as error:
        raise InputError(f"Cannot read {path}: it is not UTF-8 text. Save it as 'CSV UTF-8'") from error
    except csv.Error as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    raise InputError(f"{path} has no header line with the columns 'path' and 'subject'")


def _under(header: list[str], lines: list[str], start: int, separator: str) -> Iterator[tuple[int, dict[str, str]]]:
    if twice := [column for column in COLUMNS if header.count(column) > 1]:
        raise csv.Error(f"the column {twice[0]!r} stands twice")
    reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True)
    for record in reader:
        cells, line = [cell.strip() for cell in record], start + 1 + reader.line_num
        if any(cells[len(header) :]):
            raise csv.Error(f"line {line} has more cells than the header")
        if any(cells):
            yield line, dict(zip(header, cells, strict=False))


def _row(cells: dict[str, str], folder: Path) -> Row:
    for column in ("path", "subject"):
        if not cells[column]:
            raise ValueError(f"the {column} is blank")
    if cells["eye"].lower() not in EYES:
        raise ValueError(f"the eye must be left, right, L or R, not {cells['eye']!r}")
    return Row(
        _file(folder, cells["path"]),
        clean_name(subject.removeprefix("'") if FORMULA.match(subject := cells["subject"]) else subject),
        EYES[cells["eye"].lower()],
        parse_angle(cells["angle"]) if cells["angle"] else None,
        _file(folder, cells["mask"]) if cells["mask"] else None,
    )


def _file(folder: Path, text: str) -> Path:
    path = folder / text.replace("\\", "/")
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


def as_csv(rows: Sequence[Mapping[str, object]], first_columns: Sequence[str]) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which reading takes off again."""

    def cell(value: object) -> object:
        if isinstance(value, float):
            return f"{value:g}"
        return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value

    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys([*first_columns, *(key for row in rows for key in row)])))
    writer.writeheader()
    writer.writerows({key: cell(value) for key, value in row.items()} for row in rows)
    return text.getvalue().encode()


def write_manifest(folder: Path, rows: Iterable[Row]) -> None:
    """Rows name their files absolutely, or relative to `folder`."""
    write_private(folder / NAME, as_csv([vars(row) for row in rows], COLUMNS))
