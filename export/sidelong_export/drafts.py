"""The temporary folder in which a bundle is assembled."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sidelong.errors import InputError
from sidelong.inference.graphs import INDEX, BundleIndex, read_index
from sidelong_export.card import model_card


@contextmanager
def drafting(out: Path) -> Iterator[Path]:
    """Yields an empty folder. If the block succeeds, it gets a model card and is renamed to `out`."""
    if out.exists():
        raise InputError(f"{out} already exists; choose a new folder")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        (draft := Path(scratch) / "bundle").mkdir()
        yield draft
        (draft / "MODEL_CARD.md").write_text(model_card(read_index(draft)), encoding="utf-8")
        draft.rename(out)


def write_index(draft: Path, index: BundleIndex) -> None:
    (draft / INDEX).write_text(index.model_dump_json(indent=2) + "\n", encoding="utf-8")
