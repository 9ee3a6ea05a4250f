"""Tests each of the segmentation paper's conclusions against a study's results."""

from sidelong.baselines.correction import PRIMARY
from sidelong.baselines.pipelines import TRUE_ANGLE
from sidelong.evaluation.study_models import REFINENET, UNET, refinenet_at
from sidelong_training.studies.baselines import mean
from sidelong_training.studies.report import NO_VALUE, Claim, mean_at
from sidelong_training.studies.segmentation_tables import Results
from sidelong_training.studies.segmentation_trials import FRONTAL, RAW

ABOUT_THE_SAME = 0.005  # of EER
NEARLY_ALL = 0.9  # of images given the right angle


def _on_masks(results: Results) -> list[Claim]:
    def nice1(suffix: str) -> dict[tuple[float, float], float | None]:
        square = results.square(suffix, "nice1")
        return {(float(train), float(test)): value for train, row in square.items() for test, value in row.items()}

    cells = nice1("")
    paired = [test for train, test in cells if train == -test != 0]
    return [
        Claim(
            "Improvement lowers the error of the networks for one angle.",
            "3.0 to 1.3",
            ("nice1 after", mean(cells.values())),
            ("before", mean(nice1(f":{RAW}").values())),
        ),
        Claim(
            "Improvement lowers the error of the network for all angles.",
            "2.3 to 0.8",
            ("nice1 after", mean_at(results.curve(REFINENET, "nice1"))),
            ("before", mean_at(results.curve(f"{REFINENET}:{RAW}", "nice1"))),
        ),
        Claim(
            "A network segments best at the angle that it learnt.",
            NO_VALUE,
            ("nice1 there", mean_at(results.diagonal("", "nice1"))),
            ("elsewhere", mean(value for (train, test), value in cells.items() if train != test)),
        ),
        Claim(
            "Learning the opposite angle is better than learning the front.",
            NO_VALUE,
            ("nice1, opposite", mean(cells[-test, test] for test in paired)),
            ("frontal", mean(cells[0, test] for test in paired)),
        ),
    ]


def _on_gaze(results: Results) -> list[Claim]:
    every = "accuracy over 20 folds", mean(results.gaze_hits_by_image())
    primary = "10 measures", mean(results.gaze_hits_by_image(PRIMARY))
    searched, nearest = (mean(results.gaze_hits(how)) for how in ("integrodifferential", "knn"))
    return [
        Claim("The nearest neighbour finds nearly every angle.", "about 97", ("nearly all", NEARLY_ALL), every),
        Claim("21 measures find the angle more often than 10.", "97 against 80", primary, every),
        Claim(
            "The nearest neighbour finds the angle more often than the search.",
            NO_VALUE,
            ("the search's accuracy", searched),
            ("on other subjects", nearest),
        ),
    ]


def _on_recognition(results: Results) -> list[Claim]:
    def eer(label: str, system: str, min_deg: float = 0, max_deg: float = 90) -> tuple[str, float | None]:
        return label, mean_at(results.curve(system), min_deg, max_deg)

    selected, corrected = eer("EER, improved-heterogeneous", REFINENET), f"{REFINENET}:{TRUE_ANGLE}"
    own_networks = "each angle's own", mean_at(results.diagonal("", "eer"))
    return [
        Claim(
            "One network for all angles does as well as one for each.",
            "1.85 against 1.87",
            selected,
            own_networks,
            ABOUT_THE_SAME,
        ),
        Claim("RefineNet's masks recognise better than U-Net's.", NO_VALUE, selected, eer("U-Net", UNET)),
        Claim(
            "Correction helps past 30 degrees.",
            NO_VALUE,
            eer("EER, corrected by the true angle", corrected, min_deg=31),
            eer("uncorrected", REFINENET, min_deg=31),
        ),
        Claim(
            "Correction does not help up to 30 degrees.",
            NO_VALUE,
            eer("EER, uncorrected", REFINENET, max_deg=30),
            eer("corrected by the true angle", corrected, max_deg=30),
            ABOUT_THE_SAME,
        ),
        Claim(
            "A frontal network gains nothing from corrected images.",
            NO_VALUE,
            eer("EER, uncorrected", refinenet_at(0)),
            eer("corrected by the true angle", f"{FRONTAL}:{TRUE_ANGLE}"),
            ABOUT_THE_SAME,
        ),
        Claim(
            "AlexNet, on eyes that it knows, does better still.",
            NO_VALUE,
            ("its EER", mean_at(results.classifier)),
            selected,
        ),
    ]


def findings(results: Results) -> list[Claim]:
    return [*_on_masks(results), *_on_gaze(results), *_on_recognition(results)]
