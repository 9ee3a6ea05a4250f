"""The report's figures, as PNG."""

import io
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sidelong.evaluation.metrics import det_curve
from sidelong.evaluation.pairs import REFUSED, Pairs


def _axes(title: str, across: str, up: str) -> Axes:
    return Figure((5.6, 4.4), layout="constrained").add_subplot(title=title, xlabel=across, ylabel=up)


def _png(axes: Axes) -> bytes:
    buffer = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(buffer, format="png", dpi=110)
    return buffer.getvalue()


def det_plot(pairs: Pairs) -> bytes:
    fmr, fnmr = det_curve(pairs)
    least_fmr, least_fnmr = 0.5 / (~pairs.genuine).sum(), 0.5 / pairs.genuine.sum()
    axes = _axes("Detection error trade-off", "False-match rate", "False non-match rate")
    axes.loglog(np.maximum(fmr, least_fmr), np.maximum(fnmr, least_fnmr))
    axes.axhline(least_fnmr, color="grey", linestyle=":", label="no errors")
    axes.set_ylim(least_fnmr / 2, 1)
    axes.grid(alpha=0.3)
    axes.legend()
    return _png(axes)


def histogram(pairs: Pairs, threshold: float) -> bytes:
    axes = _axes("Distances", "Distance", "Pairs")
    for label, chosen, hatch in (("same eye", pairs.genuine, "//"), ("different eyes", ~pairs.genuine, "")):
        counts, edges = np.histogram(pairs.distance[chosen & (pairs.distance < REFUSED)], 130, (0, 0.65))
        axes.stairs(counts, edges, fill=True, alpha=0.6, label=label, hatch=hatch)
    axes.axvline(threshold, color="black", linestyle="--", label="default threshold")
    axes.set_yscale("symlog", linthresh=1)
    axes.legend()
    return _png(axes)


def heat_map(table: list[dict[str, Any]]) -> bytes:
    angles = sorted({cell["enrol"] for cell in table})
    percent = 100 * np.array([cell["eer"] for cell in table], float).reshape(len(angles), -1)
    top = max(np.nan_to_num(percent).max(), 1.0)
    axes = _axes("EER, %", "Probe angle, degrees", "Enrolment angle, degrees")
    axes.imshow(percent, cmap="Blues", vmin=0, vmax=top)
    for set_ticks in (axes.set_xticks, axes.set_yticks):
        set_ticks(range(len(angles)), [f"{angle:g}" for angle in angles], fontsize=8)
    for (row, column), value in np.ndenumerate(percent):
        label, colour = "-" if np.isnan(value) else f"{value:.2f}", "white" if value > top / 2 else "black"
        axes.text(column, row, label, ha="center", va="center", fontsize=min(10, 75 / len(angles)), color=colour)
    return _png(axes)
