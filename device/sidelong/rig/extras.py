"""Vendors' bindings, imported only when a rig needs them."""

from importlib import import_module
from typing import Any

from sidelong.errors import InputError


def binding(module: str, extra: str, also: str = "") -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"The {extra} driver cannot load ({error}). In a checkout, run: pip install '.[{extra}]'. {also}".strip()
        ) from error
