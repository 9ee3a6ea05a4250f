"""Progress bars, on standard error so that results can be piped."""

from collections.abc import Iterable
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")


def tracked(items: Iterable[Item], doing: str, total: int) -> Iterable[Item]:
    return track(items, doing, total, console=Console(stderr=True))
