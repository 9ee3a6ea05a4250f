"""Reads CSV files saved by spreadsheets, and writes ones that are safe to open in them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from sidelong.errors import InputError
from sidelong.store.files import read_text

MAX_TITLE_LINES = 1000
FORMULA = re.compile(r"'*[-+=@]")
INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")  # but not joiners, which spell words


def records(
    path: Path,
    needed: Sequence[str],
    others: Sequence[str],
    max_bytes: int,
    columns_in: Callable[[list[str]], Iterable[str]] = list,
) -> Iterator[tuple[int, dict[str, str]]]:
    """Yields line numbers and cells. The header is the first line with the `needed` columns, in any usual separator.

    Headings are in lower case. `columns_in` says which columns a header names, if they go by several names.
    """
    try:
        lines = io.StringIO(read_text(path, max_bytes))
        for start, line in enumerate(islice(lines, MAX_TITLE_LINES), 1):
            for separator in ",;\t|":
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                header = [normalise_spaces(cell).lower() for cell in cells]
                if set(needed) <= set(columns_in(header)):
                    if twice := [column for column in (*needed, *others) if header.count(column) > 1]:
                        raise csv.Error(f"the column {twice[0]!r} stands twice")
                    yield from _data_rows(header, lines, start, separator)
                    return
    except UnicodeDecodeError as error:
        raise InputError(f"Cannot read {path}: it is not UTF-8 text. Save it as 'CSV UTF-8'") from error
    except csv.Error as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    raise InputError(f"{path} has no header line with the columns {' and '.join(map(repr, needed))}")


def normalise_spaces(text: str) -> str:
    """Collapses runs of whitespace to one space, and removes invisible characters."""
    return " ".join(INVISIBLE.sub("", text).split())


def _data_rows(
    header: list[str], lines: Iterator[str], start: int, separator: str
) -> Iterator[tuple[int, dict[str, str]]]:
    reader, blank = csv.reader(lines, delimiter=separator, skipinitialspace=True), dict.fromkeys(header, "")
    for record in reader:
        cells, line = [cell.strip() for cell in record], start + reader.line_num
        if any(cells[len(header) :]):
            raise csv.Error(f"line {line} has more cells than the header")
        if any(cells):
            yield line, blank | dict(zip(header, cells, strict=False))


def unescaped(cell: str) -> str:
    """Removes the apostrophe that `as_csv` puts before a formula."""
    return cell.removeprefix("'") if FORMULA.match(cell) else cell


def as_csv(rows: Sequence[Mapping[str, object]], first_columns: Sequence[str]) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def cell(value: object) -> object:
        if isinstance(value, float):
            return f"{value:g}"
        return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value

    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys([*first_columns, *(key for row in rows for key in row)])))
    writer.writeheader()
    writer.writerows({key: cell(value) for key, value in row.items()} for row in rows)
    return text.getvalue().encode()
