"""Reports a run's progress: a line on standard error, and its loss curves as a table and a plot."""

import csv
import time
from dataclasses import astuple, fields
from pathlib import Path

from matplotlib.figure import Figure

from sidelong.cli.common import warn
from sidelong_training.checkpoint import CurvePoint


class Reporter:
    def __init__(self, folder: Path, network: str, steps: int) -> None:
        self._stem, self._network, self._steps = folder / f"{network}-curves", network, steps
        self._start: tuple[int, float] | None = None

    def __call__(self, curve: list[CurvePoint]) -> None:
        warn(self._line(curve[-1]))
        if len(curve) > 1:
            self._write_table(curve)
            self._draw(curve)

    def _line(self, point: CurvePoint) -> str:
        named = {"loss": point.loss, "held out": point.held_out_loss}
        parts = [f"{name} {value:.4f}" for name, value in named.items() if value is not None]
        first, began = self._start = self._start or (point.step, time.monotonic())
        if first < point.step < self._steps:
            seconds = (time.monotonic() - began) * (self._steps - point.step) / (point.step - first)
            parts.append(f"{seconds / 60:.1f} min left")
        return f"step {point.step} of {self._steps}: {', '.join(parts) or 'starting'}"

    def _write_table(self, curve: list[CurvePoint]) -> None:
        with self._stem.with_suffix(".csv").open("w", newline="") as file:
            csv.writer(file).writerows([[column.name for column in fields(CurvePoint)], *map(astuple, curve)])

    def _draw(self, curve: list[CurvePoint]) -> None:
        figure = Figure((6.4, 4.2), layout="constrained")
        axes = figure.add_subplot(title=self._network, xlabel="Step", ylabel="Loss", xlim=(0, self._steps))
        for column, label, style in (("loss", "training", ".-"), ("held_out_loss", "held out", ".--")):
            if known := [(p.step, value) for p in curve if (value := getattr(p, column)) is not None]:
                axes.plot(*zip(*known, strict=True), style, label=label)
        axes.grid(alpha=0.3)
        axes.legend()
        figure.savefig(self._stem.with_suffix(".png"))
