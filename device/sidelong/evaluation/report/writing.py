"""Puts a report's files in its folder."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import cv2
from pydantic import BaseModel

from sidelong.arrays import Array
from sidelong.errors import InputError
from sidelong.evaluation.identification import Searches
from sidelong.evaluation.pairs import Pairs
from sidelong.evaluation.report.figures import figures_of
from sidelong.evaluation.report.score_files import pair_files, search_files
from sidelong.evaluation.report.tables import tables_of
from sidelong.store.files import write_private
from sidelong.validation import read_json
from sidelong.visualisation.html import render
from sidelong.visualisation.plots import saved

FOLDERS = ("figures", "tables", "scores")
MAX_PICTURED = 60  # suspect labels


class _Written(BaseModel):
    files: list[str] = []


def stems_of(names: Iterable[str]) -> dict[str, str]:
    """A distinct file name for each of these texts."""
    stems: dict[str, str] = {}
    for name in names:
        stem = re.sub(r"\W+", "-", name.lower())[:50].strip("-") or "unnamed"
        while stem in stems.values():
            stem += "-again"
        stems[name] = stem
    return stems


def _earlier_files(out: Path) -> list[Path]:
    """Those of the last report in this folder. The user's own may lie among them."""
    with suppress(InputError, FileNotFoundError):
        listed = set(read_json(out / "report.json", _Written).files)
        return [path for name in FOLDERS for path in (out / name).rglob("*") if str(path.relative_to(out)) in listed]
    return []


def score_files(systems: Mapping[str, Pairs], searches: Searches) -> dict[str, bytes]:
    """`searches` are the first system's."""
    stems = stems_of(systems)
    files = {f"{stems[name]}/{file}": text for name, pairs in systems.items() for file, text in pair_files(pairs)}
    files |= {f"{next(iter(stems.values()))}/{file}": text for file, text in search_files(searches)}
    return {f"scores/{name}": text for name, text in files.items()}


def write_report(
    out: Path,
    report: dict[str, Any],
    others: Mapping[str, Pairs],
    thumbnail: Callable[[str], Array],
    more: Mapping[str, bytes],
) -> dict[str, Any]:
    """Returns the report with its list of files. `thumbnail` shows the image at a path as the pipeline saw it."""
    stems, figures = stems_of(report["by"]), dict(figures_of(report, others))
    tables = tables_of(report, stems)
    files = {f"tables/{name}.csv": table.csv() for name, table in tables.items()} | dict(more)
    files |= {f"figures/{name}.{kind}": saved(its, kind) for name, its in figures.items() for kind in ("svg", "pdf")}
    page = render(
        "evaluation.html",
        **report,
        title="Sidelong evaluation",
        tables=tables,
        stems=stems,
        figures={name: files[f"figures/{name}.svg"] for name in figures},
        max_pictured=MAX_PICTURED,
        Path=Path,
        jpeg=cache(lambda path: cv2.imencode(".jpg", thumbnail(path))[1].tobytes()),
    )
    for path in _earlier_files(out):
        path.unlink()
    report = report | {"files": sorted(files)}
    write_private(out / "report.json", json.dumps(report, indent=1, allow_nan=False).encode())
    for name, content in files.items():
        write_private(out / name, content)
    write_private(out / "report.html", page)  # last: the station takes it as the sign of a finished report
    return report
