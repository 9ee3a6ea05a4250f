"""The parts that the studies train with."""

from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from sidelong.baselines.models import patch
from sidelong.inference.onnx_runtime import OnnxNetwork
from sidelong.store.datasets.manifest import Row
from sidelong_training.studies import fitting
from sidelong_training.studies.alexnet import alexnet, claims_by_angle, halves
from sidelong_training.studies.budgets import BUDGETS, Schedule
from sidelong_training.studies.patches import random_patches
from sidelong_training.studies.refinenet import RefineNet
from sidelong_training.studies.report import Claim
from sidelong_training.studies.squeezenet import squeezenet
from sidelong_training.studies.triplet_loss import allowed_triplets, draw_batch, misordered, triplet_loss, windows
from sidelong_training.studies.unet import UNet
from sidelong_training.studies.workspace import folds_of


def weights_in(*networks):
    return sum(weights.numel() for network in networks for weights in network.parameters())


def test_at_the_papers_budget_the_networks_have_their_well_known_sizes():
    paper = BUDGETS["paper"]
    with torch.device("meta"):
        refinenet = RefineNet(paper.all_angles.width, paper.residual_blocks)
        classifier, embedder = alexnet(224, paper.alexnet.width, 1000), squeezenet(paper.squeezenet.width)
        assert embedder(torch.zeros(1, 1, 224, 224)).shape == (1, 256)
        assert refinenet(torch.zeros(2, 1, 480, 640)).shape == (2, 1, 480, 640)
    # The ImageNet networks, less two of three colour channels, and with the last layer as the papers have it.
    assert weights_in(refinenet.stem, refinenet.stages) == 25_557_032 - 2 * 64 * 49 - 2049 * 1000
    assert weights_in(embedder) == 1_235_496 - 2 * 64 * 9 - 513 * (1000 - 256)
    assert weights_in(classifier) == 61_100_840 - 2 * 64 * 121


@pytest.mark.parametrize(
    "build", [lambda: RefineNet(4, (2, 1, 1, 1)), lambda: UNet(4), lambda: squeezenet(8), lambda: alexnet(96, 4, 5)]
)
def test_a_network_gives_the_same_on_the_device_as_in_training(build):
    network, image = build().eval(), np.random.default_rng(0).standard_normal((1, 96, 96), np.float32)
    expected = network(torch.from_numpy(image[None]))[0].detach().numpy()
    assert OnnxNetwork(fitting.as_onnx(network, (96, 96)))(image) == pytest.approx(expected, abs=1e-4)


def test_the_loss_is_the_mean_over_hard_triplets_worked_by_hand():
    # Eye 0 at 0 and 1; strangers at 1.25 and 5. Only the first is hard: 1 - 1.5625 + 1, and 1 - 0.0625 + 1.
    batch = torch.tensor([[0], [1], [1.25], [5]]), torch.tensor([0, 0, 1, 2]), torch.zeros(4)
    assert triplet_loss(*batch) == (0.4375 + 1.9375) / 2 and misordered(*batch) == 1 / 4


def test_no_two_images_of_a_triplet_are_more_than_ten_degrees_apart():
    allowed = allowed_triplets(torch.tensor([0, 0, 0, 1, 1]), torch.tensor([0, 10, 30, -10, 10]))
    assert allowed.nonzero().tolist() == [[0, 1, 4], [1, 0, 4]]
    eyes, angles = np.repeat(np.arange(6), 11), np.tile(np.arange(-50, 51, 10), 6)
    batches = [draw_batch(windows(eyes, angles), eyes, 8, np.random.default_rng(seed)) for seed in range(60)]
    assert {np.ptp(angles[batch]) for batch in batches} == {10} and len(set(np.concatenate(batches))) == 66


def test_training_patches_lie_up_to_five_pixels_from_the_middle_one():
    square = np.zeros((234, 234), np.uint8)
    square[117, 117] = 255
    patches = random_patches(np.stack(100 * [square]), 224, np.random.default_rng(0))
    assert patch(square, 224)[0, 112, 112] > 0
    assert [set(side - 112) for side in np.nonzero(patches > 0)[2:]] == 2 * [set(range(-5, 6))]


def test_no_subject_is_in_both_folds_and_each_image_is_tested_once():
    rows = [Row(Path(f"{n}"), f"s{n % 7}", ("left", "right")[n % 2], n % 3) for n in range(84)]
    first, second = folds_of(rows)
    assert not {row.subject for row in first.train} & {row.subject for row in first.test}
    assert (first.train, first.test) == (second.test, second.train)
    assert (len(first.test), len({*first.test, *second.test})) == (36, 84)


def test_the_classifier_is_tested_on_other_images_of_the_eyes_that_it_learnt():
    rows = [Row(Path(), f"s{n // 4}", angle=10 * (n % 4)) for n in range(8)]
    assert halves(rows) == ([0, 2, 5, 7], [1, 3, 4, 6])
    logits = np.array([[2.0, 0], [0, 2], [0, 2], [2, 0]])
    assert claims_by_angle(logits, np.array([0, 1, 0, 1]), np.array([0, 0, 10, 10])) == {"0": 0, "10": 1}


def test_training_stopped_halfway_carries_on_to_the_same_network(tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "SAVE_EVERY", 5)
    drawn = []

    def fit(name, stop_after=None):
        def batch(rng):
            if len(drawn) == stop_after:
                raise KeyboardInterrupt
            drawn.append(images := rng.standard_normal((4, 1, 2, 2), np.float32))
            return images, images.sum((2, 3))

        def build():
            return nn.Sequential(nn.Flatten(), nn.Dropout(), nn.Linear(4, 1))

        drawn.clear()
        fitting.fit(
            fitting.StudyTask(build, batch, nn.MSELoss(), Schedule(2, 1, 20, 4, 0.1), 20, (2, 2)), tmp_path / name, 0
        )
        return (tmp_path / name).read_bytes(), len(drawn)

    whole, batches = fit("whole.onnx")
    with pytest.raises(KeyboardInterrupt):
        fit("stopped.onnx", stop_after=fitting.EVALUATION_BATCHES + 12)
    assert fit("stopped.onnx") == (whole, batches - 10)


def test_a_conclusion_holds_only_by_its_rule():
    def held(lesser, greater, slack=0.0):
        return Claim("", "", ("", lesser), ("", greater), slack).held

    assert [held(1, 2), held(2, 2), held(2.5, 2, slack=1), held(None, 2)] == [True, False, True, None]
