"""Data sets on disk: a CSV that lists images and whose eye each shows, or a well-known set's file names."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from sidelong.angles import parse_angle
from sidelong.errors import InputError
from sidelong.store.files import write_private
from sidelong.store.formats.images import is_image
from sidelong.store.formats.tables import as_csv, normalise_spaces, records, unescaped
from sidelong.store.names import clean_name

_SYNONYMS = {
    "path": "file filename filepath image imagepath imagefile imagename img",
    "subject": "subj person participant volunteer identity user name",
    "eye": "eyes side eyeside eyelabel whicheye laterality leftright lr",
    "angle": "angles stageangle viewangle gazeangle offangle offaxisangle yaw deg degrees",
    "mask": "masks maskpath maskfile maskfilename irismask referencemask",
    "presentation": "presentationtype presentationattack attack attacktype pai paispecies spoof spooftype",
    "visit": "visits session sitting",
}
SYNONYMS = {column: {column, *names.split()} for column, names in _SYNONYMS.items()}
SUFFIX = re.compile(r"(id|no|nr|number|name|code|(in)?deg(rees?)?)$")
# Each is matched against the end of a file's path without its suffix, in lower case.
KARAKAYA = r"(?P<subject>s\d+)_(?P<eye>[lr])_[a-z]+_(?P<camera>[a-z]+)_(?P<angle>[np]\d+)_\d+(?:_[^/]*)?"
CASIA = r"(?P<subject>s\d{4})(?P<eye>[lr])\d{2}"  # V3 and V4: the first digit tells the subset
CASIA_V1 = r"(?P<subject>\d{3})_(?P<visit>[12])_\d"  # one eye each
IIT_DELHI = r"(?P<subject>\d{3})/\d{2}(?:_(?P<eye>[lr]))?"
MMU_1 = r"(?P<subject>\d+)/(?P<eye>left|right)/[^/]+"
MMU_2 = r"(?P<subject>\d{1,3})(?P<eye>0[12])0[1-5]"
LAYOUTS = [re.compile(f"/{layout}$") for layout in (KARAKAYA, CASIA, CASIA_V1, IIT_DELHI, MMU_1, MMU_2)]
MMU_2_EYES = {"01": "left", "02": "right"}
STRIPS = re.compile(r"normali[sz]ed[_ ]images", re.IGNORECASE)  # IIT Delhi's folder of irises already unwrapped
NAME = "manifest.csv"
COLUMNS = ("path", "subject", "eye", "angle", "mask")
EYES = {"": "", **dict.fromkeys(("left", "l", "os"), "left"), **dict.fromkeys(("right", "r", "od"), "right")}
PRESENTATIONS = {"": "live", "bona fide": "live"} | {kind: kind for kind in ("live", "print", "lens", "artificial")}
CHOICES = (("eye", EYES, "left, right, L or R"), ("presentation", PRESENTATIONS, "live, print, lens or artificial"))
MAX_ROWS, MAX_BYTES = 100_000, 100_000_000


def _column_for(heading: str) -> str | None:
    word = re.sub(r"[\W_]", "", heading)
    spellings = {word, SUFFIX.sub("", word)}
    return next((column for column, names in SYNONYMS.items() if spellings & names), None)


def known_headings(header: list[str]) -> dict[str, str]:
    """Maps each standard column to the heading, in a lower-case header, that names it or a synonym."""
    found = {}
    for column in SYNONYMS:
        if meant := [column] if column in header else [heading for heading in header if _column_for(heading) == column]:
            found[column] = meant[0]
    return found


def check_headings(header: list[str]) -> None:
    """Refuses two headings for one column, and a misspelt one."""
    for column in (column for column in SYNONYMS if column not in header):
        meant = [heading for heading in header if _column_for(heading) == column]
        if len(meant) > 1:
            raise ValueError(f"both {meant[0]!r} and {meant[1]!r} could be the column {column!r}. Rename the right one")
        unknown = [heading for heading in header if not _column_for(heading)]
        if not meant and (misspelt := get_close_matches(column, unknown, n=1, cutoff=0.8)):
            raise ValueError(rename_advice(misspelt[0], column))


def rename_advice(heading: str, column: str) -> str:
    return f"the column {heading!r} looks meant for {column!r}. Rename it, or add an empty column {column!r}"


def _parse_name(path: Path) -> dict[str, str]:
    for pattern in LAYOUTS:
        if named := pattern.search(path.with_suffix("").as_posix().lower()):
            return named.groupdict("")
    raise InputError(
        f"There is no manifest.csv, and {path} is not named as in Karakaya's set, CASIA's, IIT Delhi's or MMU's. "
        "List the images in a manifest"
    )


def rows_from_names(paths: list[Path]) -> list[dict[str, str]]:
    """Derives manifest rows from the file names of a well-known data set."""
    rows = [_parse_name(path) | {"path": str(path)} for path in paths if not STRIPS.fullmatch(path.parent.name)]
    if len({row["camera"] for row in rows if "camera" in row}) > 1:
        # The name gives the arm's angle. Beside a second camera, Fc is the one that stays in front.
        rows = [row | {"angle": "0"} if row.get("camera") == "fc" else row for row in rows]
    return [row | {"eye": MMU_2_EYES[row["eye"]]} if row.get("eye") in MMU_2_EYES else row for row in rows]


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
    """Yields each row's location for error messages, the folder that its paths are relative to, and its cells."""
    if (file := path / NAME if path.is_dir() else path).exists() or not path.is_dir():
        yield from ((f"line {line}", file.parent, cells) for line, cells in _records(file))
        return
    files = sorted(p for p in path.rglob("*") if not any(part.startswith(".") for part in p.relative_to(path).parts))
    if manifests := [file for file in files if file.name == NAME]:
        for file in manifests:
            yield from ((f"{file.relative_to(path)} line {n}", file.parent, cells) for n, cells in _records(file))
    else:
        images = [file.absolute() for file in files if is_image(file)]
        yield from ((cells["path"], path, cells) for cells in rows_from_names(images))


def _records(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    return records(path, COLUMNS[:2], list(SYNONYMS), MAX_BYTES, known_headings)


def _headings(header: tuple[str, ...], listed: list[tuple[str, Path, dict[str, str]]]) -> dict[str, str]:
    """Checks a header and maps its columns. With no eye column, any other that holds left and right is refused."""
    check_headings(list(header))
    ours = known_headings(list(header))
    for heading in () if "eye" in ours else set(header) - set(ours.values()):
        values = {cells.get(heading, "").lower() for *_, cells in listed}
        if {EYES.get(value) for value in values} - {""} == {"left", "right"}:
            raise ValueError(rename_advice(heading, "eye"))
    return ours


def _row(given: dict[str, str], headings: dict[str, str], folder: Path) -> Row:
    text = {heading: normalise_spaces(unescaped(cell)) for heading, cell in given.items() if heading}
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
