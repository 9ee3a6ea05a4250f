"""Data sets on disk: a CSV that lists images, and whose eye each one shows."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from sidelong.errors import InputError
from sidelong.store.files import write_private

NAME = "manifest.csv"
COLUMNS = ("path", "subject", "eye", "angle", "mask")
EYES = {"": "", "l": "left", "left": "left", "r": "right", "right": "right"}
MOST_ROWS = 20_000  # every pair is compared, and held in memory


@dataclass(frozen=True)
class Row:
    path: Path
    subject: str
    eye: str = ""
    angle: float | None = None
    mask: Path | None = None


def read_manifest(path: Path) -> list[Row]:
    """`path` is the CSV, or a folder that holds `manifest.csv`. Every row is checked before any image is read."""
    if path.is_dir():
        path = path / NAME
    rows: list[Row] = []
    lines: dict[Path, int] = {}
    faults: list[str] = []
    for line, cells in _records(path):
        if len(rows) + len(faults) == MOST_ROWS:
            raise InputError(f"{path} is past the limit of {MOST_ROWS:,} rows")
        try:
            row = _row(cells, path.parent)
            if (first := lines.setdefault(row.path.resolve(), line)) != line:
                raise ValueError(f"{row.path} is already listed on line {first}")
            rows.append(row)
        except ValueError as error:
            faults.append(f"line {line}: {error}")
    if faults:
        more = f"; and {len(faults) - 5} more" if len(faults) > 5 else ""
        raise InputError(f"{path}, {'; '.join(faults[:5])}{more}")
    if not rows:
        raise InputError(f"{path} lists no images")
    sided = {row.subject for row in rows if row.eye}
    if unclear := next((row for row in rows if not row.eye and row.subject in sided), None):
        line = lines[unclear.path.resolve()]
        raise InputError(
            f"{path}, line {line}: the eye is blank, but other rows of subject {unclear.subject!r} give it"
        )
    return rows


def _records(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows under the header, which is the first line to name `path` and `subject` between any usual separator."""
    try:
        lines = io.StringIO(path.read_text(encoding="utf-8-sig")).readlines()
        for start, line in enumerate(lines):
            for separator in ",;\t|":
                header = [
                    cell.strip().lower()
                    for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                ]
                if {"path", "subject"} <= set(header):
                    yield from _under(header, lines, start, separator)
                    return
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}") from error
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
            yield line, dict.fromkeys(COLUMNS, "") | dict(zip(header, cells, strict=False))


def _row(cells: dict[str, str], folder: Path) -> Row:
    for column in ("path", "subject"):
        if not cells[column]:
            raise ValueError(f"the {column} is blank")
    if cells["eye"].lower() not in EYES:
        raise ValueError(f"the eye must be left, right, L or R, not {cells['eye']!r}")
    return Row(
        _file(folder, cells["path"]),
        cells["subject"],
        EYES[cells["eye"].lower()],
        parse_angle(cells["angle"]) if cells["angle"] else None,
        _file(folder, cells["mask"]) if cells["mask"] else None,
    )


def _file(folder: Path, text: str) -> Path:
    path = folder / text.replace("\\", "/")
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


def parse_angle(text: str) -> float:
    """Degrees, as `-10`, `+10`, `10,5`, `10°`, or `N10` and `P10` for negative and positive."""
    match = re.fullmatch(r"([-+np\N{MINUS SIGN}]?)\s*(\d+(?:[.,]\d*)?(?:e[-+]?\d+)?)\s*°?", text.strip().lower())
    if not match or (size := float(match[2].replace(",", "."))) > 90:
        raise InputError(f"an angle must be degrees from -90 to 90, not {text!r}")
    return size if match[1] in ("", "+", "p") or size == 0 else -size


def write_manifest(folder: Path, rows: Iterable[Row]) -> None:
    """Rows name their files relative to `folder`."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    writer.writerows((r.path, r.subject, r.eye, "" if r.angle is None else f"{r.angle:g}", r.mask) for r in rows)
    write_private(folder / NAME, text.getvalue().encode())
