"""A study's tables, figures and findings, as one page, as JSON, and as a CSV and a plot each."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from typing import Any

import cv2
import numpy as np
from matplotlib.figure import Figure

from sidelong.arrays import Array
from sidelong.baselines.models import resized
from sidelong.evaluation.breakdowns import Curve
from sidelong.evaluation.report.provenance import bundle_record, manifest_record, sha256_of
from sidelong.inference.bundle import load_bundle
from sidelong.store.files import write_private
from sidelong.visualisation import plots
from sidelong.visualisation.html import render
from sidelong_training.studies.baselines import mean
from sidelong_training.studies.workspace import FORMAT, Workspace

ONLY_DRAWN = "The paper draws these values, and its text states none of them."
NO_VALUE = "no value stated"
PLOT_KINDS = ("png", "svg", "pdf")
TILE = 200  # pixels across each sample


@dataclass(frozen=True)
class StudyTable:
    name: str  # of its files
    title: str
    measure: str
    across: str  # what the columns are, in degrees
    rows: Mapping[str, Curve]  # fractions
    published: str = ONLY_DRAWN
    down: str | None = None  # what the rows are, if they are angles too
    beside: Mapping[str, Curve] = field(default_factory=dict)  # other systems, under a table of angle by angle

    def cells(self) -> tuple[list[str], list[tuple[str, list[float | None]]]]:
        """The header, and each row's label and values. Values stated for only some columns have no mean."""
        columns = sorted({column for curve in self.rows.values() for column in curve}, key=float)
        rows = [
            (label, [*map(curve.get, columns), mean(curve.values()) if len(curve) == len(columns) else None])
            for label, curve in {**self.rows, **self.beside}.items()
        ]
        return [self.down or "System", *columns, "mean"], rows

    def figure(self) -> Figure:
        header, rows = self.cells()
        columns, title = header[1:-1], f"{self.measure}, %"
        if self.down is None:
            curves = {label: dict(zip(columns, values, strict=False)) for label, values in rows}
            return plots.lines(title, self.across, curves)
        percent = 100 * np.array([values[:-1] for _, values in rows[: len(self.rows)]], float)
        return plots.grid(title, f"{self.across}, degrees", f"{self.down}, degrees", list(map(float, columns)), percent)


@dataclass(frozen=True)
class Claim:
    """One of a paper's conclusions, as a claim that one figure is less than another plus some slack."""

    claim: str
    published: str
    lesser: tuple[str, float | None]
    greater: tuple[str, float | None]
    slack: float = 0.0

    @property
    def held(self) -> bool | None:
        lesser, greater = self.lesser[1], self.greater[1]
        return None if lesser is None or greater is None else lesser < greater + self.slack

    def cells(self) -> tuple[str, ...]:
        lesser, greater = (f"{label}: {_percent(value)}" for label, value in (self.lesser, self.greater))
        rule = f"less than the next plus {100 * self.slack:g}" if self.slack else "less than the next"
        verdict = {True: "held", False: "did not hold", None: "not measurable"}[self.held]
        return self.claim, self.published, lesser, rule, greater, verdict


def mean_at(curve: Curve, min_deg: float = 0, max_deg: float = 90) -> float | None:
    """Averages a curve over the angles whose size is in this range."""
    return mean(value for angle, value in curve.items() if min_deg <= abs(float(angle)) <= max_deg)


def contact_sheet(rows: Iterable[Sequence[Array]]) -> bytes:
    """Grey or BGR pictures, each squeezed into one tile."""

    def tile(picture: Array) -> Array:
        small = resized(picture, (3 * TILE // 4, TILE))
        return np.pad(small if small.ndim == 3 else np.dstack(3 * [small]), [(2,), (2,), (0,)], constant_values=255)

    return cv2.imencode(".png", np.vstack([np.hstack([tile(p) for p in row]) for row in rows]))[1].tobytes()


def _percent(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.2f}"


def _write_figure(work: Workspace, name: str, figure: Figure | bytes) -> bytes:
    """Takes a plot, or a PNG of samples. Returns the PNG."""
    files = {"png": figure} if isinstance(figure, bytes) else {kind: plots.saved(figure, kind) for kind in PLOT_KINDS}
    for kind, content in files.items():
        write_private(work.out / "figures" / f"{name}.{kind}", content)
    return files["png"]


def _write_table(work: Workspace, table: StudyTable) -> bytes:
    """Returns its figure."""
    (header, rows), text = table.cells(), io.StringIO()
    csv.writer(text).writerows([header, *([label, *values] for label, values in rows)])
    write_private(work.out / "tables" / f"{table.name}.csv", text.getvalue().encode())
    return _write_figure(work, table.name, table.figure())


def write_report(
    work: Workspace,
    findings: Sequence[Claim],
    tables: Sequence[StudyTable],
    pictures: Mapping[str, tuple[str, Figure | bytes]],
    losses: Mapping[str, Any],
    notes: Sequence[str],
) -> None:
    """`pictures` holds a caption and a figure by each file's name."""
    eyes, subjects = {(row.subject, row.eye) for row in work.rows}, {row.subject for row in work.rows}
    notes = [
        f"{len(work.rows):,} images of {len(eyes)} eyes of {len(subjects)} subjects, at the {work.budget_name} budget. "
        "Figures are in per cent, and are the mean of two folds that share no subject. A refused image counts as a "
        "rejection. A dash marks a figure that the set has no pair for, or that is not published.",
        "Published values are from Karakaya's images, and are given where the paper's text states them. They are "
        "there to compare trends with. This page shows eyes: keep it as private as the images.",
        *notes,
    ]
    figures = [(table, _write_table(work, table)) for table in tables]
    shown = [(caption, _write_figure(work, name, figure)) for name, (caption, figure) in pictures.items()]
    digests = (sha256_of(row.path) for row in work.rows)
    sources = {
        "version": version("sidelong"),
        "bundle": bundle_record(load_bundle()),
        "manifest": manifest_record(work.manifest, work.rows, digests),
    }
    report = {
        "format": FORMAT,
        **sources,
        "study": work.study,
        "budget": {"name": work.budget_name, **asdict(work.budget)},
        "notes": notes,
        "folds": [{"train": fold.subjects, "test": sorted({row.subject for row in fold.test})} for fold in work.folds],
        "training": losses,
        "findings": [asdict(finding) | {"held": finding.held} for finding in findings],
        "tables": {table.name: asdict(table) for table in tables},
    }
    write_private(work.out / "report.json", json.dumps(report, indent=1, allow_nan=False).encode())
    parts = {"notes": notes, "findings": findings, "tables": figures, "pictures": shown, **sources}
    write_private(
        work.out / "report.html", render("study.html", title=f"The {work.study} study", percent=_percent, **parts)
    )
