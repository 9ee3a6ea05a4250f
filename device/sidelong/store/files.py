"""Files that hold biometric data: readable by their owner alone, and never half written."""

import os
import tempfile
from pathlib import Path

from platformdirs import user_data_path


def data_folder(chosen: Path | None) -> Path:
    return chosen or user_data_path("sidelong")


def private_folder(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def write_private(path: Path, content: bytes) -> None:
    descriptor, draft = tempfile.mkstemp(dir=private_folder(path.parent), prefix=".draft-")  # mode 0600
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
