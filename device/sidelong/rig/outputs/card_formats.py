"""A badge number as the bits that a card of some format would give."""

from typing import Literal, NamedTuple

from sidelong.errors import InputError

FormatName = Literal["raw32", "raw64", "h10301", "h10302", "h10304"]


class CardFormat(NamedTuple):
    facility_bits: int
    number_bits: int
    parity: bool  # Wiegand's: even over the first half, in front, and odd over the second, behind


CARD_FORMATS: dict[FormatName, CardFormat] = {
    "raw32": CardFormat(0, 32, False),
    "raw64": CardFormat(0, 64, False),
    "h10301": CardFormat(8, 16, True),
    "h10302": CardFormat(0, 35, True),
    "h10304": CardFormat(16, 19, True),
}


def card_bits(name: FormatName, facility: int, badge: int | None) -> str:
    """Encodes a badge number as the bits of a card in this format."""
    facility_bits, number_bits, parity = CARD_FORMATS[name]
    if badge is None:
        raise InputError("This person has no badge number")
    if badge >> number_bits:  # truncated, it would be someone else's number
        raise InputError(f"This person's badge number is past {2**number_bits - 1}, the most that {name} holds")
    bits = f"{facility << number_bits | badge:0{facility_bits + number_bits}b}"
    half = (len(bits) + 1) // 2  # of an odd number, the middle bit counts in both
    return f"{bits[:half].count('1') % 2}{bits}{1 - bits[-half:].count('1') % 2}" if parity else bits
