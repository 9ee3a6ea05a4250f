"""Images as other files name them: in a list, a table of scores or a folder of masks."""

from collections import defaultdict
from pathlib import Path

from sidelong.errors import InputError
from sidelong.store.datasets.manifest import Row
from sidelong.store.formats.images import SUFFIXES


class ImageLookup:
    """Finds a manifest's image by any unambiguous ending of its path, whatever the suffix."""

    def __init__(self, rows: list[Row]) -> None:
        self._by_ending: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        for row in rows:
            parts = row.path.resolve().with_name(row.path.stem).parts
            for start in range(len(parts)):
                self._by_ending[parts[start:]].append(row.path)

    def named(self, name: str) -> Path | None:
        path = Path(name.strip().replace("\\", "/"))
        parts = (path.with_suffix("") if path.suffix.lower() in SUFFIXES else path).parts
        for start in range(len(parts)):
            if found := self._by_ending.get(parts[start:]):
                if len(found) > 1:
                    raise InputError(f"{name} could be {found[0]} or {found[1]}: give its folder too")
                return found[0]
        return None
