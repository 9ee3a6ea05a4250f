"""Fits the limits on the signs of a false eye to half of the people with bare eyes, and tests them on the rest.

No attack takes part: real ones are too few and too alike to say what the next will look like.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from sidelong.errors import InputError
from sidelong.evaluation.workers import map_with
from sidelong.inference.graphs import digest, read_index
from sidelong.inference.liveness_limits import HeldOutSet, Limit, LivenessLimits
from sidelong.recognition.liveness.appearance import Appearance
from sidelong.recognition.liveness.gates import ATTACKS, SIGNS, AppearanceGates, Sign
from sidelong.recognition.pipeline import Pipeline
from sidelong.store.datasets.manifest import Row, read_manifest
from sidelong.store.formats.images import read_image
from sidelong_export.drafts import write_index
from sidelong_export.impostors import exact_bundle, set_name

DOUBTFUL_SHARE = 0.005  # of the bare eyes of the set that shows a sign most
MIN_IMAGES = 100  # in a half, for its quantile to count. A smaller set only moves the limits of refusal
# Factors by which the limits of doubt and of refusal lie beyond the bare eyes, to allow for other cameras and people.
# Fine contrast depends on a camera's sharpness, and the surround on how wide an eye is held, far more than tones do.
MARGINS = {
    "pupil_contrast": (1.0, 1.2),
    "range_for_pupil": (1.08, 1.2),
    "lid_share": (1.5, 2.0),
    "surround_contrast": (2.0, 3.0),
    "grain": (1.5, 2.5),
    "outer_pattern": (1.15, 1.2),
}

Halves = tuple[Sequence[Appearance], Sequence[Appearance]]  # to fit on, and to test on


def fit_limits(sets: Mapping[str, Halves]) -> LivenessLimits:
    fitting = [half for half, _ in sets.values()]
    limits = LivenessLimits(**{sign.measure: _fit(sign, fitting) for sign in SIGNS}, held_out=[])
    gates = AppearanceGates(limits)
    for name, (_, held_out) in sets.items():
        accepted = [seen for seen in held_out if not gates.refusal(seen)]
        doubtful, refused = sum(gates.doubt(seen) is not None for seen in accepted), len(held_out) - len(accepted)
        limits.held_out.append(HeldOutSet(set=name, images=len(held_out), doubtful=doubtful, refused=refused))
    return limits


def _fit(sign: Sign, sets: Sequence[Sequence[Appearance]]) -> Limit:
    outwards = -1 if sign.is_floor else 1
    values = [[outwards * value for seen in each if (value := sign.value(seen)) is not None] for each in sets]
    if not (large := [each for each in values if len(each) >= MIN_IMAGES]):
        raise InputError(f"The limits need a set with {MIN_IMAGES} usable images of bare eyes in half of its people")
    rare = max(float(np.quantile(each, 1 - DOUBTFUL_SHARE)) for each in large)
    extreme = max(max(each) for each in values if each)
    doubt, refusal = (
        float(f"{abs(value) * margin**outwards:.3g}")
        for value, margin in zip((rare, extreme), MARGINS[sign.measure], strict=True)
    )
    return Limit(doubt=doubt, refusal=refusal)


def _pipeline(folder: Path) -> Pipeline:
    return Pipeline(exact_bundle(folder))


def _read(pipeline: Pipeline, row: Row) -> Appearance | None:
    """None for an image that is refused for its quality, which the limits never judge."""
    reading = pipeline.read(read_image(row.path))
    return reading.liveness if not reading.refusal or reading.refusal.reason in ATTACKS else None


def _halves(folder: Path, manifest: Path, images: int, jobs: int | None) -> Halves:
    rows = [row for row in read_manifest(manifest) if row.presentation == "live"]
    rows = [rows[i] for i in np.random.default_rng(0).permutation(len(rows))[:images]]
    fitting = set(sorted({row.subject for row in rows}, key=lambda subject: digest(subject.encode()))[::2])
    read = map_with(_read, rows, _pipeline, (folder,), jobs, f"Reading {set_name(manifest)}")
    usable = [(row.subject in fitting, seen) for row, seen in zip(rows, read, strict=True) if seen]
    return [seen for fits, seen in usable if fits], [seen for fits, seen in usable if not fits]


def calibrate_liveness(draft: Path, manifests: Sequence[Path], images: int, jobs: int | None) -> None:
    """Rewrites the index in `draft` with limits fitted on these sets of bare eyes."""
    index = read_index(draft)
    index.liveness = fit_limits({set_name(each): _halves(draft, each, images, jobs) for each in manifests})
    write_index(draft, index)
