"""What the papers' pipelines are called, and what each name asks for."""

from dataclasses import dataclass

TRUE_ANGLE = "true-angle"
CORRECTIONS = ("knn", "integrodifferential", "ellipse")
INPUTS = ("full-eye", "zoomed-iris", "iris-only", "no-iris", "normalised")
WHOLE_EYE = ("full-eye", "zoomed-iris", "no-iris")  # these show skin, lids or lashes


@dataclass(frozen=True)
class Recipe:
    training: str = "heterogeneous"  # the angles that its segmenter learnt from; or "homogeneous" or "frontal"
    corrected: bool = False
    gaze: str = "knn"  # one of CORRECTIONS, or TRUE_ANGLE
    part: str | None = None  # one of INPUTS, for the triplet network; None for the Gabor code
    unet: bool = False  # in place of RefineNet


_CORRECTED = {f"corrected-{training}": training for training in ("homogeneous", "heterogeneous", "frontal")}
TRIPLETS = {f"triplet-{part}": Recipe(part=part) for part in INPUTS} | {
    "triplet-zoomed-corrected": Recipe(corrected=True, part="zoomed-iris")
}
RECIPES = {
    "improved-homogeneous": Recipe("homogeneous"),
    f"improved-homogeneous:{TRUE_ANGLE}": Recipe("homogeneous", gaze=TRUE_ANGLE),
    "improved-heterogeneous": Recipe(),
    "improved-heterogeneous:unet": Recipe(unet=True),
    **{name: Recipe(training, corrected=True) for name, training in _CORRECTED.items()},
    **{
        f"{name}:{gaze}": Recipe(training, corrected=True, gaze=gaze)
        for name, training in _CORRECTED.items()
        for gaze in (*CORRECTIONS, TRUE_ANGLE)
    },
    **TRIPLETS,
}
