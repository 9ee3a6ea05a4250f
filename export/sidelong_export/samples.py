"""The images that export calibrates and checks on, and what each network is given when they are read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from sidelong.arrays import Array
from sidelong.baselines.ablations import AblatedPipeline
from sidelong.errors import InputError
from sidelong.evaluation.workers import map_on_cores
from sidelong.inference.bundle import Bundle
from sidelong.inference.graphs import NETWORKS
from sidelong.inference.network import Network
from sidelong.store.datasets.manifest import Row, read_manifest
from sidelong.store.formats.images import read_image
from sidelong_training.strips import VIEWS, simulated_views

# No training run can have these seeds, so no network has seen these eyes.
CALIBRATION_SEED, CHECK_SEED = 2**32 + 1, 2**32 + 2


@dataclass(frozen=True)
class ImageSet:
    words: str  # for the model card
    rows: list[Row]
    images: list[Array]


def simulated_sample(seed: int, count: int, jobs: int | None) -> ImageSet:
    eyes = list(map_on_cores(partial(simulated_views, seed), range(count // VIEWS), jobs, "Rendering"))
    rows = [Row(Path(), str(number)) for number, views in enumerate(eyes) for _ in views]
    return ImageSet(f"{len(rows)} simulated images of {len(eyes)} eyes", rows, [view for eye in eyes for view in eye])


def captured_sample(manifest: Path, count: int) -> ImageSet:
    """The first eyes of the manifest, each with all its images."""
    rows = sorted(read_manifest(manifest), key=lambda row: (row.subject, row.eye))[:count]
    eyes = len({(row.subject, row.eye) for row in rows})
    if not 1 < eyes < len(rows):
        raise InputError(f"The first {len(rows)} images of {manifest} must show two eyes, and one of them twice")
    return ImageSet(f"{len(rows)} given images of {eyes} eyes", rows, [read_image(row.path) for row in rows])


def inputs_seen(bundle: Bundle, sample: ImageSet) -> dict[str, list[Array]]:
    """Records the inputs that the pipeline gives each network."""
    seen: dict[str, list[Array]] = {name: [] for name in NETWORKS}

    def recording(name: str, network: Network, image: Array) -> Array:
        seen[name].append(image.copy())
        return network(image)

    pipeline = AblatedPipeline(
        with_networks(bundle, {n: partial(recording, n, getattr(bundle, n)) for n in NETWORKS}),
        "learnt",
        liveness=False,
    )
    for image in sample.images:
        pipeline.read(image)
    if not all(seen.values()):
        raise InputError(f"{bundle.folder} finds no eye in {sample.words}")
    return seen


def with_networks(bundle: Bundle, networks: Mapping[str, Network]) -> Bundle:
    return replace(bundle, **networks)  # type: ignore[arg-type]
