"""What every parsed file and request has in common."""

import re
import sys
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator

from sidelong.errors import InputError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


class Strict(BaseModel):
    """An unknown key is an error, and the error names the nearest known one."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, given: Any) -> Any:
        if isinstance(given, dict) and (unknown := [key for key in given if key not in cls.model_fields]):
            raise ValueError(
                f"unknown key {unknown[0]!r}; the nearest known one is {nearest(unknown[0], cls.model_fields)!r}"
            )
        return given


Model = TypeVar("Model", bound=Strict)


def nearest(word: str, known: Any) -> str:
    return get_close_matches(word.lower(), list(known), n=1, cutoff=0)[0]


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return (info.context or Path()) / path.expanduser()


Place = Annotated[Path, AfterValidator(_beside_the_file)]


def first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    place, message = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
    context = fault.get("ctx", {})
    if choices := re.findall("'(.+?)'", context.get("expected") or context.get("expected_tags") or ""):
        given = str(context.get("tag", fault["input"]))
        message = f"{given!r} is not one of {', '.join(choices)}; the nearest is {nearest(given, choices)!r}"
    return f"{place}: {message}" if place else message


def read_toml(path: Path, model: type[Model]) -> Model:
    """Each `Place` in the file is taken as relative to it."""
    try:
        return model.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")), context=path.parent)
    except ValidationError as error:
        raise InputError(f"{path}: {first_fault(error)}") from error
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from error
