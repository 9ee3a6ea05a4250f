import json
from functools import partial

import numpy as np
import pytest
import torch

from eyes import picture
from sidelong.errors import InputError
from sidelong.inference.bundle import SHIPPED, load_bundle
from sidelong.recognition.pipeline import Pipeline
from sidelong.recognition.threshold import threshold_for
from sidelong.store.images import write_png
from sidelong_export.cli import main as export
from sidelong_training import gaze
from sidelong_training.cli import main as training
from sidelong_training.loop import SAVE_EVERY, Run, train
from sidelong_training.pictures import load_pictures


def losses(result):
    return [float(line.split()[-1]) for line in result.err.splitlines() if line.startswith("step")]


@pytest.mark.parametrize("name", ["locator", "segmenter", "gaze", "encoder"])
def test_each_network_learns(cli, tmp_path, name, monkeypatch):
    monkeypatch.setattr("sidelong_training.cli.REPORT_EVERY", 10)
    result = cli(name, "--out", tmp_path, "--pictures", 24, "--steps", 60, "--jobs", 1, program=training)
    assert result.status == 0
    assert losses(result)[-1] < 0.8 * losses(result)[0]


def test_new_checkpoints_export_into_a_bundle_beside_the_old_networks(cli, tmp_path):
    for name in ("locator", "segmenter", "gaze"):
        cli(name, "--out", tmp_path, "--pictures", 8, "--steps", 2, program=training)
    assert cli(tmp_path, "--out", tmp_path / "bundle", program=export).status == 0
    bundle, shipped = load_bundle(tmp_path / "bundle"), load_bundle()
    assert bundle.encoder_hash == shipped.encoder_hash
    assert bundle.locator(np.zeros((1, 16, 48), np.float32)).shape == (4, 2, 6)
    assert "8 simulated pictures | 2 x 16" in (tmp_path / "bundle/MODEL_CARD.md").read_text()
    for folder in (tmp_path / "bundle", SHIPPED):
        assert not any(b".py" in path.read_bytes()[:20_000] for path in folder.glob("*.onnx"))
    assert "already exists" in cli(tmp_path, "--out", tmp_path / "bundle", program=export).err


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path):
    example = partial(gaze.example, data=load_pictures(tmp_path, "slanted", 8, 0, 1))
    settings = Run("test", SAVE_EVERY + 5, batch=2, rate=0.01, seed=0)

    def run(name, stop_at=None, settings=settings):
        steps = []

        def report(step, _):
            steps.append(step)
            if step == stop_at:
                raise KeyboardInterrupt

        torch.manual_seed(0)
        train(gaze.GazeNetwork(), example, gaze.loss, settings, tmp_path / name, report)
        return len(steps), torch.load(tmp_path / name, map_location="cpu")["network"]

    with pytest.raises(KeyboardInterrupt):
        run("cut.pt", stop_at=SAVE_EVERY + 2)
    (steps, resumed), (_, whole) = run("cut.pt"), run("whole.pt")
    assert steps == 5
    torch.testing.assert_close(resumed, whole)
    with pytest.raises(InputError, match="other settings"):
        run("whole.pt", settings=Run("other", 10, 2, 0.01, 0))


def test_a_fine_tuned_encoder_is_calibrated_and_never_meets_the_old_ones_templates(cli, tmp_path, template):
    for name, people, takes in (("own", range(30, 34), 2), ("others", range(40, 64), 2)):
        lines = ["path,subject"]
        for person in people:
            for take in range(takes):
                write_png(tmp_path / f"{person}_{take}.png", picture(person, take).image)
                lines.append(f"{person}_{take}.png,{person}")
        (tmp_path / f"{name}.csv").write_text("\n".join(lines))
    assert (
        cli("encoder", "--data", tmp_path / "own.csv", "--out", tmp_path, "--steps", 10, program=training).status == 0
    )
    exporting = partial(cli, tmp_path, "--out", tmp_path / "bundle", "--jobs", 1, program=export)
    assert "--strangers" in exporting().err
    assert "10 or more people" in exporting("--strangers", tmp_path / "own.csv").err
    assert exporting("--strangers", tmp_path / "others.csv").status == 0

    new, old = (json.loads((folder / "bundle.json").read_text())["chance"] for folder in (tmp_path / "bundle", SHIPPED))
    assert new != old and new["learnt"] == pytest.approx(old["learnt"], rel=0.3)
    tuned = Pipeline(load_bundle(tmp_path / "bundle"))
    owner, again, stranger = (tuned.read(picture(*which).image).template for which in ((1, 0), (1, 1), (2, 0)))
    assert (
        tuned.matcher.compare(owner, again).distance < threshold_for() < tuned.matcher.compare(owner, stranger).distance
    )
    with pytest.raises(InputError, match="enrol again"):
        tuned.matcher.compare(owner, template(1))
