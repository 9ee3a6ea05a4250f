"""Imports optional vendor libraries on demand, and translates their errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from sidelong.errors import InputError, Unavailable


def import_extra(module: str, extra: str, also: str = "") -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"The {extra} driver cannot load ({error}). In a checkout, run: pip install '.[{extra}]'. {also}".strip()
        ) from error


@contextmanager
def unavailable_on(errors: Any, what: str) -> Iterator[None]:
    try:
        yield
    except errors as error:
        raise Unavailable(f"{what}: {error}") from error
