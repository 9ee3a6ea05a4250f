"""Progress bars, on standard error so that results can be piped."""

import os
import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")
AS_LINES = "SIDELONG_PROGRESS_LINES"  # set by a program that wants to read the progress


def _as_lines(items: Iterable[Item], doing: str, total: int) -> Iterator[Item]:
    for done, item in enumerate(items, 1):
        if 100 * done // total > 100 * (done - 1) // total:
            print(f"{doing} {done}/{total}", file=sys.stderr, flush=True)
        yield item


def tracked(items: Iterable[Item], doing: str, total: int) -> Iterable[Item]:
    if os.environ.get(AS_LINES):
        return _as_lines(items, doing, total)
    return track(items, doing, total, console=Console(stderr=True))
