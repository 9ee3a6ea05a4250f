"""Error rates by the values of any column."""

from typing import Any

import numpy as np

from sidelong.errors import InputError
from sidelong.evaluation.pairs import Pairs
from sidelong.evaluation.protocol import Protocol, column_values
from sidelong.evaluation.rates import crossed, rates_by, share
from sidelong.evaluation.scoring import Run

MAX_VALUES, MAX_CROSSED = 1000, 12


def values_to_group_by(protocol: Protocol, column: str) -> list[str | None]:
    """Each row's value, or None for an attack."""
    values = column_values(protocol.rows, column)
    if (count := len(set(values))) > MAX_VALUES:
        raise InputError(f"--by takes a column of at most {MAX_VALUES:,} values, and {column!r} has {count:,}")
    return [value if row.presentation == "live" else None for row, value in zip(protocol.rows, values, strict=True)]


def _in_order(values: list[str]) -> list[str]:
    try:
        return sorted(values, key=lambda value: float(value or "inf"))
    except ValueError:
        return sorted(values)


def by_value(run: Run, pairs: Pairs, values: list[str | None], threshold: float, directed: bool) -> dict[str, Any]:
    """Breaks the rates down by a column. A pair has a value if both images do, or if `directed`, if its probe does."""
    present = _in_order([value for value in dict.fromkeys(values) if value is not None])
    places = {value: number for number, value in enumerate(present)}
    numbers = np.array([-1 if value is None else places[value] for value in values])
    first, second, every = numbers[pairs.first], numbers[pairs.second], np.arange(len(values))
    found = rates_by(pairs, second if directed else np.where(first == second, first, -1), [*places.values()], threshold)
    images = Pairs.between(run.rows, every, every)

    def of(number: int) -> dict[str, Any]:
        chosen = numbers == number
        failures = share("failure_to_acquire", images.where(chosen), ~run.usable[chosen])
        return {"images": int(chosen.sum()), **failures, **found[number]}

    cells = crossed(pairs, numbers, threshold, directed) if 1 < len(present) <= MAX_CROSSED else {}
    return {
        "per_value": [{"value": value, **of(number)} for value, number in places.items()],
        "table": [{"enrol": present[a], "probe": present[b], **figures} for (a, b), figures in cells.items()],
    }
