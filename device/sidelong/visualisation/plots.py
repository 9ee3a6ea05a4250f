"""The reports' figures."""

import io
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from sidelong.arrays import Array

_styled = rc_context(
    {
        "text.parse_math": False,  # a user's name for a system may hold dollar signs
        "pdf.fonttype": 42,  # TrueType: publishers refuse Type 3 fonts
        "svg.hashsalt": "sidelong",  # the same figure gives the same file
    }
)
WITHOUT_DATE: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


def _axes(title: str, across: str, up: str) -> tuple[Figure, Axes]:
    figure = Figure((5.6, 4.4), layout="constrained")
    return figure, figure.add_subplot(title=title, xlabel=across, ylabel=up)


@_styled
def saved(figure: Figure, kind: str) -> bytes:
    """Returns the figure as "png", "svg" or "pdf"."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=110, metadata=WITHOUT_DATE[kind])
    figure.set_layout_engine(None)  # laying out costs as much as drawing, and once serves every kind
    return buffer.getvalue()


@_styled
def trade_off(title: str, across: str, up: str, curves: Mapping[str, Any], trials: tuple[int, int]) -> Figure:
    """Plots pairs of error rates on logarithmic axes. A rate of zero is drawn as half an error in that many trials."""
    figure, axes = _axes(title, f"{across}, %", f"{up}, %")
    min_across, min_up = (50 / count for count in trials)
    drawn = [
        axes.loglog(np.maximum(100 * np.array(x), min_across), np.maximum(100 * np.array(y), min_up), style)[0]
        for (x, y), style in zip(curves.values(), cycle(("-", "--", "-.")))
    ]
    drawn.append(axes.axhline(min_up, color="grey", linestyle=":"))
    axes.set(xlim=(min_across / 2, 100), ylim=(min_up / 2, 100))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
        axis.set_minor_locator(NullLocator())
    axes.grid(alpha=0.3)
    axes.legend(drawn, [*curves, "no errors"], loc="upper right")
    return figure


@_styled
def cmc(found: Sequence[float]) -> Figure:
    figure, axes = _axes("Cumulative match characteristic", "Rank", "Found at that rank or better, %")
    axes.plot(range(1, len(found) + 1), 100 * np.array(found), marker=".", clip_on=False)
    axes.set_ylim(max(min(100 * found[0] - 1, 95), 0), 100)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(alpha=0.3)
    return figure


@_styled
def histogram(counts: dict[str, list[float]], threshold: float) -> Figure:
    figure, axes = _axes("Distances", "Distance", "Pairs")
    for label, kind, hatch in (("same eye", "genuine", "//"), ("different eyes", "impostor", "")):
        axes.stairs(counts[kind], counts["edges"], fill=True, alpha=0.6, label=label, hatch=hatch)
    axes.axvline(threshold, color="black", linestyle="--", label="threshold")
    axes.set_yscale("symlog", linthresh=1)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.legend(loc="upper left")
    return figure


def heat_map(table: list[dict[str, Any]]) -> Figure:
    angles = sorted({cell["enrol"] for cell in table})
    percent = 100 * np.array([cell["eer"] for cell in table], float).reshape(len(angles), -1)
    return grid("EER, %", "Probe angle, degrees", "Enrolment angle, degrees", angles, percent)


@_styled
def grid(title: str, across: str, up: str, angles: Sequence[float], percent: Array) -> Figure:
    top = max(np.nan_to_num(percent).max(), 1.0)
    digits = 2 if top < 10 else 1
    figure, axes = _axes(title, across, up)
    axes.imshow(percent, cmap="Blues", vmin=0, vmax=top, interpolation="none")
    for set_ticks in (axes.set_xticks, axes.set_yticks):
        set_ticks(range(len(angles)), [f"{angle:g}" for angle in angles], fontsize=8)
    for (row, column), value in np.ndenumerate(percent):
        label = "-" if np.isnan(value) else f"{value:.{digits}f}"
        colour = "white" if value > top / 2 else "black"
        axes.text(column, row, label, ha="center", va="center", fontsize=min(10, 75 / len(angles)), color=colour)
    return figure


@_styled
def lines(title: str, across: str, curves: Mapping[str, Mapping[str, float | None]]) -> Figure:
    """Each curve maps degrees, as text, to a fraction, which is drawn in per cent."""
    figure, axes = _axes(title, f"{across}, degrees", "%")
    for curve, marker in zip(curves.values(), cycle("os^vDPX*")):
        percent = 100 * np.array(list(curve.values()), float)
        axes.plot([float(angle) for angle in curve], percent, marker=marker, markersize=4, clip_on=False)
    axes.set_ylim(bottom=0)
    axes.grid(alpha=0.3)
    figure.legend(axes.lines, curves, loc="outside lower center", ncols=2, fontsize=8)
    return figure


@_styled
def boxes(title: str, across: str, groups: Mapping[str, Sequence[float]]) -> Figure:
    figure, axes = _axes(title, f"{across}, degrees", "%")
    axes.boxplot([100 * np.array(values) for values in groups.values()])
    axes.set_xticks(range(1, len(groups) + 1), list(groups))
    return figure
