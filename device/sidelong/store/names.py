"""People's names, which are free text."""

import re
import unicodedata

from sidelong.errors import InputError

MAX_CHARACTERS = 200
# Letters and signs that Unicode does not take apart, as they are typed on a keyboard that lacks them.
AS_TYPED = str.maketrans({"æ": "ae", "œ": "oe", "ð": "d", "þ": "th", "\u0131": "i", "\u2019": "'", "\u02bc": "'"})
MARKED_LETTER = re.compile(r"LATIN SMALL LETTER ([A-Z]) WITH ")  # such as L WITH STROKE
# Drawn as nothing, though Unicode does not class them as format characters: variation selectors and fillers.
INVISIBLE = re.compile("[\u034f\u115f\u1160\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")


def clean_name(name: str) -> str:
    """Returns the name as it is stored, with accents composed and outer spaces dropped, or refuses it."""
    name = unicodedata.normalize("NFC", name).strip()
    if not 0 < len(name) <= MAX_CHARACTERS:
        raise InputError(f"A name must have 1 to {MAX_CHARACTERS} characters, not {len(name)}")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise InputError(f"A name cannot hold line breaks or other control characters: {name!r}")
    return name


def name_key(name: str) -> str:
    """The same for names that differ only in spacing, letter case, Unicode form or invisible characters."""
    if not name.isascii():
        name = "".join(c for c in INVISIBLE.sub("", name) if unicodedata.category(c) != "Cf")
        name = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
    return " ".join(name.lower().split())


def folded(text: str) -> str:
    """For searching: the key, without accents or strokes."""
    if (key := name_key(text)).isascii():
        return key
    letters = (c for c in unicodedata.normalize("NFKD", key) if not unicodedata.combining(c))
    plain = (marked[1].lower() if (marked := MARKED_LETTER.match(unicodedata.name(c, ""))) else c for c in letters)
    return "".join(plain).translate(AS_TYPED)
