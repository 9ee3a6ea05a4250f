"""Renders self-contained pages from the Jinja templates in `templates`."""

import base64
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def percent(rate: float | None) -> str:
    return "not measurable" if rate is None else f"{100 * rate:.3g}%"


_pages = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True)
_pages.filters.update(
    percent=percent, thousands="{:,}".format, base64=lambda content: base64.b64encode(content).decode()
)


def render(template: str, **values: Any) -> bytes:
    return _pages.get_template(template).render(values).encode()
