"""A reading as plain data, for JSON."""

from dataclasses import asdict
from typing import Any

from sidelong.recognition.pipeline import Reading


def summary(reading: Reading) -> dict[str, Any]:
    eye = reading.geometry
    parts = {
        "refusal": reading.refusal,
        "gaze": reading.gaze,
        "pupil": eye.pupil if eye else None,
        "iris": eye.iris if eye else None,
        "quality": reading.quality,
    }
    return {"usable": reading.template is not None} | {key: part and asdict(part) for key, part in parts.items()}
