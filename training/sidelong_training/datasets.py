"""A run's training and held-out data: simulated eyes, or a manifest split by subject."""

from dataclasses import dataclass
from pathlib import Path

from sidelong.arrays import Array
from sidelong.errors import InputError
from sidelong.inference.graphs import digest
from sidelong.store.datasets.manifest import Row, read_manifest
from sidelong_training.captures import angled_pictures, masked_pictures
from sidelong_training.pictures import load_pictures
from sidelong_training.settings import Settings
from sidelong_training.strips import captured_strips, simulated_strips

FRAMINGS = {"locator": "wide", "segmenter": "close", "gaze": "slanted"}
READERS = {"segmenter": masked_pictures, "gaze": angled_pictures, "encoder": captured_strips}
LABELS = {"segmenter": "mask", "gaze": "angle"}  # the manifest's column that labels each
HELD_OUT_SEED = 2**31  # mixed into the run's, for eyes that it never learns from
MIN_SUBJECTS = 2  # on each side of a split: the encoder's loss needs an impostor


@dataclass(frozen=True)
class TrainingData:
    words: str  # for the model card
    training: dict[str, Array]
    held_out: dict[str, Array] | None
    held_out_rows: tuple[Row, ...] = ()
    source: str = ""


def simulated_data(settings: Settings, jobs: int | None) -> TrainingData:
    def load(count: int, seed: int) -> dict[str, Array]:
        if settings.network == "encoder":
            return simulated_strips(settings.out / "pictures", count, seed, settings.models, jobs)
        return load_pictures(settings.out / "pictures", FRAMINGS[settings.network], count, seed, jobs)

    held_out = load(min(max(settings.pictures // 20, 24), 500), settings.seed ^ HELD_OUT_SEED)
    return TrainingData(f"{settings.pictures} simulated pictures", load(settings.pictures, settings.seed), held_out)


def split_by_subject(rows: list[Row], share: float, seed: int) -> tuple[list[Row], list[Row]]:
    """Rows to learn from, and rows to hold out. Both of a person's eyes go the same way, whatever the rows' order."""
    subjects = sorted({row.subject for row in rows}, key=lambda subject: digest(f"{seed}/{subject}".encode()))
    count = min(round(share * len(subjects)), len(subjects) - MIN_SUBJECTS)
    held = set(subjects[:count] if count >= MIN_SUBJECTS else ())
    return [row for row in rows if row.subject not in held], [row for row in rows if row.subject in held]


def captured_data(settings: Settings, manifest: Path, start: bytes, jobs: int | None) -> TrainingData:
    """Prepares a user's captures for fine-tuning the graph `start`."""
    column, read = LABELS.get(settings.network, "path"), READERS[settings.network]
    split = split_by_subject(read_manifest(manifest), settings.held_out, settings.seed)
    training, held = ([row for row in rows if getattr(row, column) is not None] for rows in split)
    if not training:
        raise InputError(f"{manifest} gives no {column} to learn from, which the {settings.network} network needs")
    if column == "angle" and len({row.angle for row in training}) < 2:
        raise InputError(f"{manifest} gives one angle only; the gaze network needs two or more")
    data = read(training, settings.models, jobs)
    people = len({row.subject for row in training})
    listing = repr([(row.path.name, row.subject, row.eye, row.angle) for row in training])
    return TrainingData(
        f"an earlier {settings.network} network, then {len(next(iter(data.values())))} captures of {people} people",
        data,
        read(held, settings.models, jobs) if held else None,
        tuple(split[1]),
        digest(start + listing.encode())[:16],
    )
