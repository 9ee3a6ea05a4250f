"""Parses angles as people type them."""

import re

from sidelong.errors import InputError


def parse_angle(text: str) -> float:
    """Degrees, as `-10`, `+10`, `10,5`, `10°`, or `N10` and `P10` for negative and positive."""
    match = re.fullmatch(r"([-+np\N{MINUS SIGN}]?)\s*(\d+(?:[.,]\d*)?(?:e[-+]?\d+)?)\s*°?", text.strip().lower())
    if not match or (size := float(match[2].replace(",", "."))) > 90:
        raise InputError(f"an angle must be degrees from -90 to 90, not {text!r}")
    return size if match[1] in ("", "+", "p") or size == 0 else -size


def parse_angles(text: str) -> list[float]:
    """A list, as `-30,0,30`, `-7.5, 15`, `-7,5 15` or `-7,25; 15`. What could be read two ways is refused."""
    groups = re.findall(r"[^\s;]+", re.sub(r"(?i)(?<=[-+np\N{MINUS SIGN}])\s+|\s+(?=°)", "", text))
    angles = []
    for group in (group.strip(",") for group in groups):
        if pair := re.fullmatch(r"([^,.°]+),(\d+)°?", group):
            tenths, apart = re.fullmatch("[1-9]", pair[2]), len(groups) > 1
            if ";" in text or (tenths and apart):
                angles.append(parse_angle(group))
                continue
            if tenths or apart:
                raise InputError(
                    f"{group!r} could be one angle or two: write {pair[1]}.{pair[2]}, or {pair[1]} {pair[2]}"
                )
        angles += [parse_angle(part) for part in group.split(",") if part]
    if not angles:
        raise InputError("Give at least one angle")
    return angles
