"""Runs work on images in a pool of processes."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

from sidelong.cores import cores, keep_to_one_core
from sidelong.inference.bundle import load_bundle
from sidelong.progress import tracked
from sidelong.recognition.pipeline import Pipeline

Item = TypeVar("Item")
Result = TypeVar("Result")
Tool = TypeVar("Tool")
MIN_ITEMS_PER_PROCESS = 8  # fewer are not worth starting a process


def map_on_cores(
    task: Callable[[Item], Result], items: Sequence[Item], jobs: int | None, doing: str
) -> Iterator[Result]:
    """`task(item)` for each item, in order, showing progress."""
    processes = min(cores(jobs), len(items) // MIN_ITEMS_PER_PROCESS)
    if processes < 2:
        if jobs == 1:
            keep_to_one_core()
        yield from tracked(map(task, items), doing, len(items))
        return
    with ProcessPoolExecutor(processes, get_context("spawn"), keep_to_one_core) as pool:
        yield from tracked(pool.map(task, items, chunksize=4), doing, len(items))


@cache
def _opened(opener: Callable[..., Any], arguments: tuple[Hashable, ...]) -> Any:
    return opener(*arguments)


def _with_tool(task: Callable[..., Result], opener: Callable[..., Any], arguments: tuple, item: Any) -> Result:
    return task(_opened(opener, arguments), item)


def map_with(
    task: Callable[[Tool, Item], Result],
    items: Sequence[Item],
    opener: Callable[..., Tool],
    arguments: tuple[Hashable, ...],
    jobs: int | None,
    doing: str,
) -> Iterator[Result]:
    """`task(opener(*arguments), item)` for each item. Each process calls `opener` once."""
    _opened.cache_clear()  # the models may have been exported anew since the last call
    return map_on_cores(partial(_with_tool, task, opener, arguments), items, jobs, doing)


def _pipeline(models: Path | None) -> Pipeline:
    return Pipeline(load_bundle(models))


def map_with_pipeline(
    task: Callable[[Pipeline, Item], Result],
    items: Sequence[Item],
    models: Path | None,
    jobs: int | None,
    doing: str,
) -> Iterator[Result]:
    """`task(pipeline, item)` for each item. Each process loads the pipeline once."""
    return map_with(task, items, _pipeline, (models,), jobs, doing)
