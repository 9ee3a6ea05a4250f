"""A folder of images as a camera."""

from itertools import cycle
from pathlib import Path

from sidelong.arrays import Array
from sidelong.errors import InputError
from sidelong.store.images import SUFFIXES, read_image


class ReplayCamera:
    """Shows the images in the order of their names, again and again."""

    def __init__(self, folder: Path) -> None:
        paths = sorted(p for p in folder.iterdir() if p.suffix.lower() in SUFFIXES and not p.name.startswith("."))
        if not paths:
            raise InputError(f"There is no image to replay in {folder}")
        self._paths = cycle(paths)

    def read(self) -> Array:
        return read_image(next(self._paths))
