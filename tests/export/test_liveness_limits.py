from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from eyes import picture
from sidelong.errors import InputError
from sidelong.inference.bundle import load_bundle
from sidelong.recognition.liveness.gates import AppearanceGates
from sidelong.store.formats.images import write_png
from sidelong_export.calibrate_cli import main as calibrate
from sidelong_export.liveness import fit_limits


@pytest.fixture
def bare(pipeline):
    """Draws the measures of bare eyes, with a pattern and a pupil that vary from one to the next."""
    typical = pipeline.read(picture(2).image).liveness

    def draw(count, seed, pattern=0.004):
        spread = np.random.default_rng(seed).lognormal(0, 0.4, (count, 2))
        return [replace(typical, outer_pattern=pattern * a, pupil_contrast=40 * b) for a, b in spread]

    return draw


def test_the_limits_doubt_few_unseen_bare_eyes_and_refuse_almost_none(bare):
    limits = fit_limits({"one": (bare(2000, 0), bare(2000, 1))})
    (held_out,) = limits.held_out
    assert 0 < held_out.doubtful < 30 and held_out.refused < 6
    gates, (eye,) = AppearanceGates(limits), bare(1, 2)
    assert gates.refusal(replace(eye, outer_pattern=0.05)).reason == "patterned_lens"
    assert gates.refusal(replace(eye, pupil_contrast=4)).reason == "artificial"


def test_the_people_held_out_move_no_limit(bare):
    usual, rich = (fit_limits({"one": (bare(200, 0), bare(200, 1, pattern))}) for pattern in (0.004, 0.1))
    assert usual.outer_pattern == rich.outer_pattern and rich.held_out[0].refused > 190


def test_a_small_set_of_rich_irises_moves_only_the_limit_of_refusal(bare):
    large = {"large": (bare(200, 0), [])}
    alone, both = fit_limits(large), fit_limits(large | {"rich": (bare(20, 1, 0.03), [])})
    assert both.outer_pattern.doubt == alone.outer_pattern.doubt
    assert both.outer_pattern.refusal > 3 * alone.outer_pattern.refusal
    with pytest.raises(InputError, match="100 usable images"):
        fit_limits({"rich": (bare(20, 1), [])})


def test_the_command_stores_the_limits_and_leaves_the_thresholds(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("sidelong_export.liveness.MIN_IMAGES", 2)
    for person in range(2, 8):
        write_png(tmp_path / f"{person}.png", picture(person).image)
    (tmp_path / "bare.csv").write_text("\n".join(["path,subject", *(f"{k}.png,{k}" for k in range(2, 8))]))
    assert cli("--out", tmp_path / "new", program=calibrate).status == 2
    result = cli("--bare", tmp_path / "bare.csv", "--out", tmp_path / "new", "--jobs", 1, program=calibrate)
    assert result.status == 0 and result.out in (tmp_path / "new/MODEL_CARD.md").read_text()
    old, new = load_bundle(), load_bundle(tmp_path / "new")
    assert new.calibration == old.calibration and new.liveness.grain != old.liveness.grain
    assert [(each.set, each.images) for each in new.liveness.held_out] == [("bare.csv", 3)]


def test_a_bundle_with_no_limits_takes_the_shipped_ones():
    assert load_bundle(Path(__file__).parents[1] / "stored/bundle-2").liveness == load_bundle().liveness
