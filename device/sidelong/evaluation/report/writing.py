"""Writes a report: its page, JSON, tables and figures, and score files for PyEER and bob.measure."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from matplotlib.figure import Figure
from pydantic import BaseModel

from sidelong.arrays import Array
from sidelong.errors import InputError
from sidelong.evaluation.accuracy import Searches
from sidelong.evaluation.pairs import REFUSED, Pairs
from sidelong.evaluation.rates import det_points
from sidelong.evaluation.report.tables import tables_of
from sidelong.store.files import write_private
from sidelong.validation import read_json
from sidelong.visualisation import plots
from sidelong.visualisation.html import render
from sidelong.visualisation.plots import saved

ANGLE_CURVES = {"same_angle": "Both images at this angle", "up_to_difference": "Greatest difference of angle"}
SIMILARITY = "%.12f"  # enough digits that a threshold can still separate nearby distances
FOLDERS = ("figures", "tables", "scores")
MAX_PICTURED = 60  # suspect labels


def figures_of(report: Mapping[str, Any], others: Mapping[str, Pairs]) -> Iterator[tuple[str, Figure]]:
    """Yields the figures by file name. `others` are the pairs of the systems compared with the first."""
    if report["det"]:
        systems = {report["pipeline"]: report["det"]} | {name: det_points(pairs) for name, pairs in others.items()}
        curves = {name: (det["fmr"], det["fnmr"]) for name, det in systems.items() if det}
        counts = report["impostor_pairs_compared"], report["genuine_pairs"]
        yield "det", plots.trade_off("Detection error trade-off", "FMR", "FNMR", curves, counts)
    yield "distances", plots.histogram(report["histogram"], report["threshold"])
    if found := report["identification"]:
        yield "cmc", plots.cmc(found["cmc"])
        if det := found["det"]:
            curves = {report["pipeline"]: (det["fpir"], det["fnir"])}
            counts = found["non_mated_searches"], found["mated_searches"]
            title = f"Identification among {found['gallery_eyes']:,} eyes"
            yield "identification", plots.trade_off(title, "FPIR", "FNIR", curves, counts)
    if report["angles"]:
        yield "eer-by-angles", plots.heat_map(report["angles"]["table"])
    for key, across in ANGLE_CURVES.items():
        if any((by_angle := {name: its[key] for name, its in report["compared"].items()}).values()):
            yield f"compared-{key.replace('_', '-')}", plots.lines("EER, %", across, by_angle)


def _lines(pattern: str, *columns: Array) -> bytes:
    text = io.BytesIO()
    np.savetxt(text, np.column_stack(columns), pattern)
    return text.getvalue()


def pair_files(pairs: Pairs) -> Iterator[tuple[str, bytes]]:
    """Yields the score files. PyEER and bob.measure take similarities, and have no notion of a refused image."""
    pairs = pairs.where(pairs.compared)
    similarity = 1 - pairs.distance.astype(float)
    yield "genuine.txt", _lines(SIMILARITY, similarity[pairs.genuine])
    yield "impostor.txt", _lines(SIMILARITY, similarity[~pairs.genuine])
    yield "bob.txt", _lines(f"%d {SIMILARITY}", np.where(pairs.genuine, 1, -1), similarity)


def search_files(searches: Searches) -> Iterator[tuple[str, bytes]]:
    """For PyEER's CMC. Probes and eyes are numbered, since its format cannot hold a name with a space."""
    compared = searches.distances < REFUSED
    is_mate = (searches.own[:, None] == searches.gallery) & compared
    probe, eye = np.nonzero(compared & is_mate.any(1, keepdims=True))
    similarity = 1 - searches.distances[probe, eye].astype(float)
    yield "searches.txt", _lines(f"probe%d eye%d {SIMILARITY}", probe, eye, similarity)
    yield "mates.txt", _lines("probe%d eye%d", *np.nonzero(is_mate))


class _FileList(BaseModel):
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


def _previous_files(out: Path) -> list[Path]:
    """Lists the files of the previous report in this folder, but not the user's own."""
    with suppress(InputError, FileNotFoundError):
        listed = set(read_json(out / "report.json", _FileList).files)
        return [path for name in FOLDERS for path in (out / name).rglob("*") if str(path.relative_to(out)) in listed]
    return []


def score_files(systems: Mapping[str, Pairs], searches: Searches) -> dict[str, bytes]:
    """Returns all score files by name. `searches` are the first system's."""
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
    for path in _previous_files(out):
        path.unlink()
    report = report | {"files": sorted(files)}
    write_private(out / "report.json", json.dumps(report, indent=1, allow_nan=False).encode())
    for name, content in files.items():
        write_private(out / name, content)
    write_private(out / "report.html", page)  # last: the station takes it as the sign of a finished report
    return report
