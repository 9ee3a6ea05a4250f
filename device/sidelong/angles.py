"""Angles as people type them."""

import re

from sidelong.errors import InputError


def parse_angle(text: str) -> float:
    """Degrees, as `-10`, `+10`, `10,5`, `10°`, or `N10` and `P10` for negative and positive."""
    match = re.fullmatch(r"([-+np\N{MINUS SIGN}]?)\s*(\d+(?:[.,]\d*)?(?:e[-+]?\d+)?)\s*°?", text.strip().lower())
    if not match or (size := float(match[2].replace(",", "."))) > 90:
        raise InputError(f"an angle must be degrees from -90 to 90, not {text!r}")
    return size if match[1] in ("", "+", "p") or size == 0 else -size


def parse_angles(text: str) -> list[float]:
    return [parse_angle(part) for part in text.split(",")]
