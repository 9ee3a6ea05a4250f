"""The triplet paper's figures and conclusions, from a study's results."""

from sidelong.baselines.pipelines import INPUTS, TRIPLETS
from sidelong.evaluation.breakdowns import Curve
from sidelong_training.studies.baselines import DEFAULT, Curves
from sidelong_training.studies.report import NO_VALUE, Claim, StudyTable, mean_at

SEGMENTATION_CNN = {
    "improved-heterogeneous": "Segmentation-CNN",
    "corrected-heterogeneous": "Segmentation-CNN, corrected",
}
ZOOMED, CORRECTED, PARTS = "triplet-zoomed-iris", "triplet-zoomed-corrected", [f"triplet-{part}" for part in INPUTS]
ONE_ANGLE, APART = "same_angle", "up_to_difference"
ABOUT_THE_SAME = 0.02  # of EER: as much again as the paper's own


def tables(curves: dict[str, Curves]) -> list[StudyTable]:
    parts = [*PARTS, DEFAULT]
    systems = [ZOOMED, CORRECTED, *(name for name in curves if name not in TRIPLETS)]

    def table(name: str, title: str, kind: str, names: list[str]) -> StudyTable:
        rows = {SEGMENTATION_CNN.get(system, system): curves[system][kind] for system in names}
        if kind == ONE_ANGLE:
            across, published = "Angle of both images", "about 2% at every angle"
            stated: Curve = dict.fromkeys(curves[ZOOMED][kind], 0.02)
        else:
            across, published = "Greatest difference of angle", "about 2% at 0 degrees and 8% at 40"
            stated = {"0": 0.02, "40": 0.08}
        published += " for the triplet network. The paper draws the other values, and its text states none of them."
        return StudyTable(name, title, "EER", across, rows | {"published, roughly": stated}, published)

    return [
        table("parts-by-angle", "Figure 2 (Q1, Q3): each part of the eye, at each angle", ONE_ANGLE, parts),
        table("parts-by-difference", "Figure 3 (Q2, Q3): each part of the eye, across angles", APART, parts),
        table("correction-by-angle", "Figure 4 (Q1, Q4): correction and other systems", ONE_ANGLE, systems),
        table("correction-by-difference", "Figure 5 (Q2, Q4): the same, across angles", APART, systems),
    ]


def findings(curves: dict[str, Curves]) -> list[Claim]:
    def eer(name: str, kind: str, min_deg: float = 0, max_deg: float = 90) -> tuple[str, float | None]:
        span = f", {min_deg:g} to {max_deg:g} degrees" if min_deg or max_deg < 90 else ""
        return SEGMENTATION_CNN.get(name, name) + span, mean_at(curves[name][kind], min_deg, max_deg)

    def ranked(kind: str, but: str = "") -> list[tuple[str, float | None]]:
        return sorted((eer(name, kind) for name in PARTS if name != but), key=lambda pair: pair[1] or 0)

    plain, frontal = SEGMENTATION_CNN
    return [
        Claim(
            "Q1: steep angles are no harder for the triplet network.",
            "about 2 at each",
            eer(ZOOMED, ONE_ANGLE, 30),
            eer(ZOOMED, ONE_ANGLE, 0, 29),
            ABOUT_THE_SAME,
        ),
        Claim(
            "Q1: from 30 degrees it beats Segmentation-CNN.",
            NO_VALUE,
            eer(ZOOMED, ONE_ANGLE, 30),
            eer(plain, ONE_ANGLE, 30),
        ),
        Claim(
            "Q2: a greater difference of angle is harder.",
            "about 2, to about 8",
            eer(ZOOMED, APART, 0, 0),
            eer(ZOOMED, APART, 40, 40),
        ),
        Claim(
            "Q3: at one angle, every part of the eye does about as well.",
            NO_VALUE,
            ranked(ONE_ANGLE)[-1],
            ranked(ONE_ANGLE)[0],
            ABOUT_THE_SAME,
        ),
        Claim(
            "Q3: at one angle, the eye does as well without its iris.",
            NO_VALUE,
            eer("triplet-no-iris", ONE_ANGLE),
            eer("triplet-full-eye", ONE_ANGLE),
            ABOUT_THE_SAME,
        ),
        Claim(
            "Q3: across angles, the zoomed iris does best.", NO_VALUE, eer(ZOOMED, APART), ranked(APART, but=ZOOMED)[0]
        ),
        Claim(
            "Q3: across angles, the iris alone does worst.",
            NO_VALUE,
            ranked(APART, but="triplet-iris-only")[-1],
            eer("triplet-iris-only", APART),
        ),
        Claim(
            "Q4: across angles, correction hardly helps the triplet network.",
            NO_VALUE,
            eer(ZOOMED, APART),
            eer(CORRECTED, APART),
            ABOUT_THE_SAME,
        ),
        Claim(
            "Q4: across angles, correction helps Segmentation-CNN.", NO_VALUE, eer(frontal, APART), eer(plain, APART)
        ),
    ]
