from dataclasses import replace

import numpy as np

from eyes import picture
from sidelong.inference.bundle import SHIPPED, load_bundle
from sidelong.inference.calibration import Control
from sidelong.inference.graphs import read_index
from sidelong.recognition.matching.controls import NAMES
from sidelong.store.formats.images import write_png
from sidelong_export.calibrate_cli import main as calibrate
from sidelong_export.control_fit import fit_controls, outcomes
from sidelong_export.control_trials import Trial, Who


def trials(seed):
    """A flaw lifts strangers over the threshold, and shows in the pupil at over twice any owner's level."""
    rng, made = np.random.default_rng(seed), []
    for who, flaw, margin, level in (Who.OWNERS, "", 10, (0, 0.1)), (Who.STRANGERS, "blinds", 3, (0.25, 0.4)):
        evidence = np.zeros((1000, 2, len(NAMES)))
        evidence[:, 0, NAMES.index("pupil")], evidence[:, 1] = rng.uniform(*level, 1000), 30
        made.append(Trial(who, flaw, 3, 1000, np.sort(rng.uniform(0, margin, 1000)), evidence))
    return made


def test_the_fit_stops_unseen_strangers_keeps_owners_and_leaves_the_other_controls():
    before = replace(load_bundle().controls, pupil=Control(0.06, 0.2))
    owners, strangers = outcomes("", trials(1), before)
    assert owners["matched"] < 998 and strangers["matched"] > 100
    fitted = fit_controls(trials(0), before)
    owners, strangers = outcomes("", trials(1), fitted)
    assert owners["matched"] >= 998 and (strangers["without"], strangers["matched"]) == (1000, 0)
    assert replace(fitted, pupil=before.pupil) == before


def test_calibration_fits_the_controls_on_some_people_and_reports_on_the_others(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("sidelong_export.calibration.MIN_FLAWED_EYES", 5)
    monkeypatch.setattr("sidelong_export.impostors.MIN_PAIRS", 30)
    monkeypatch.setattr("sidelong_export.control_trials.FLAWS", ("foliage", "dirt"))
    lines = ["path,subject"]
    for person, take in np.ndindex(10, 2):
        write_png(tmp_path / f"{person}_{take}.png", picture(30 + person, take).image)
        lines.append(f"{person}_{take}.png,{person}")
    (manifest := tmp_path / "people.csv").write_text("\n".join(lines))
    result = cli(manifest, "--out", tmp_path / "bundle", "--jobs", 1, program=calibrate)
    assert result.status == 0, result.err
    index = read_index(tmp_path / "bundle")
    report = {(each["who"], each["flaw"]): each for each in index.controls_report if each["template_format"] == 3}
    assert index.controls != read_index(SHIPPED).controls and "strangers, foliage" in result.out
    assert (report["owners", ""]["pairs"], report["owners", ""]["matched"]) == (5, 5)
    assert report["strangers", "dirt"]["pairs"] == 40
    assert report["composites", "left half"]["matched"] < report["composites", "left half"]["without"]
