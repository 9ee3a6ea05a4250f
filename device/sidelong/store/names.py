"""People's names, which are free text."""

import unicodedata

from sidelong.errors import InputError

MOST_CHARACTERS = 200


def clean_name(name: str) -> str:
    """One spelling for names that look the same: accents composed, outer spaces dropped."""
    name = unicodedata.normalize("NFC", name).strip()
    if not 0 < len(name) <= MOST_CHARACTERS:
        raise InputError(f"A name must have 1 to {MOST_CHARACTERS} characters, not {len(name)}")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise InputError(f"A name cannot hold line breaks or other control characters: {name!r}")
    return name


def folded(text: str) -> str:
    """For searching: without accents or letter case."""
    if text.isascii():
        return text.lower()
    return "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
