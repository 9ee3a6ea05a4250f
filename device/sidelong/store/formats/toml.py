"""Settings files."""

import sys
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sidelong.errors import InputError
from sidelong.store.files import read_text
from sidelong.validation import Model, first_fault

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_TOML_BYTES = 1_000_000


def _in_lower_case(table: dict[str, Any]) -> dict[str, Any]:
    """Lower-cases every key, and each driver's name."""
    lowered: dict[str, Any] = {}
    for key, value in table.items():
        if (key := key.lower()) in lowered:
            raise ValueError(f"the key {key!r} stands twice")
        if isinstance(value, dict):
            value = _in_lower_case(value)
        elif isinstance(value, list):
            value = [_in_lower_case(item) if isinstance(item, dict) else item for item in value]
        lowered[key] = value.strip().lower() if key == "driver" and isinstance(value, str) else value
    return lowered


def read_toml(path: Path, model: type[Model]) -> Model:
    """Reads and validates a TOML file. Paths in it are relative to the file."""
    try:
        table = _in_lower_case(tomllib.loads(read_text(path, MAX_TOML_BYTES)))
        return model.model_validate(table, context=path.parent)
    except ValidationError as error:
        raise InputError(f"{path}: {first_fault(error)}") from error
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from error
