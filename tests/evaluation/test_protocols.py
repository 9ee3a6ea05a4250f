"""Who is compared with whom: lists, visits, columns, searches and attacks."""

from pathlib import Path

import numpy as np
import pytest
from scored_sets import distances_of, rows_of, run_of

from sidelong.errors import InputError
from sidelong.evaluation.accuracy import failures, identification, presentation_attacks, searches_of
from sidelong.evaluation.breakdowns import by_value, values_to_group_by
from sidelong.evaluation.pairs import Pairs
from sidelong.evaluation.protocol import protocol_of, require_genuine_pair
from sidelong.recognition.quality.gates import Refusal

SUBJECTS = "aaaabbbb"
ROWS = rows_of(SUBJECTS, visit="11221111", glasses=["no", "no", "Yes", "Yes"] * 2)


def counted(enrol=None, probe=None, across_visits=False):
    protocol = protocol_of(ROWS, enrol, probe, across_visits)
    require_genuine_pair(protocol, Path("m.csv"))
    pairs = protocol.counted(Pairs.of(protocol.rows, distances_of(protocol.eyes)))
    names = [int(row.path.stem) for row in protocol.rows]
    return {(names[first], names[second]) for first, second in zip(pairs.first, pairs.second, strict=True)}


def test_across_visits_drops_only_the_genuine_pairs_of_one_visit():
    dropped = counted() - counted(across_visits=True)
    assert dropped == {(0, 1), (2, 3)} | {(a, b) for a in range(4, 8) for b in range(a + 1, 8)}


def test_lists_and_columns_choose_the_two_sides_and_the_enrolled_image_comes_first(tmp_path):
    (enrol := tmp_path / "enrol.txt").write_bytes(b"\xef\xbb\xbf3.png\r\n\r\nC:\\eyes\\7.png \r\n")
    (probe := tmp_path / "probe.csv").write_text("subject;Path\na;0.png\n")
    assert counted(enrol, probe) == {(3, 0), (7, 0)}
    assert counted(enrol) == {(e, p) for e in (3, 7) for p in (0, 1, 2, 4, 5, 6)}
    expected = {(e, p) for e in (0, 1, 4, 5) for p in (2, 3, 6, 7)}
    assert counted("glasses=no") == counted(probe="Glasses = yes") == expected


@pytest.mark.parametrize(
    ("sides", "cause"),
    [
        (("visit=1", "glasses=no"), "0.png is both enrolled and a probe"),
        (("hat=1",), "no column 'hat'; it has visit, glasses"),
        (("visit=1,3",), "No row's visit is '3'; there are '1', '2'"),
        (("visit=1,2",), "no eye has an enrolled image and a probe"),
        (("list.txt",), "line 2: '9.png' is not an image of the manifest"),
        (("lost.txt",), "Cannot read lost.txt"),
    ],
)
def test_sides_that_cannot_be_used_are_refused_with_the_cause(tmp_path, monkeypatch, sides, cause):
    monkeypatch.chdir(tmp_path)
    Path("list.txt").write_text("0.png\n9.png")
    with pytest.raises(InputError, match=cause):
        counted(*sides)


def test_across_visits_needs_visits_and_an_eye_that_came_twice():
    with pytest.raises(InputError, match="needs a column 'visit'"):
        protocol_of(rows_of("aa"), None, None, True)
    with pytest.raises(InputError, match="no eye has images from different visits"):
        require_genuine_pair(protocol_of(ROWS[4:], None, None, True), Path("m.csv"))


def test_rates_by_a_column_show_which_value_makes_the_errors():
    distances = distances_of(SUBJECTS, refused=[7])
    distances[2, 3] = 0.5
    run, protocol = run_of(ROWS, distances), protocol_of(ROWS, None, None, False)
    found = by_value(run, Pairs.of(ROWS, distances), values_to_group_by(protocol, "glasses"), 0.3, False)
    figures = {its["value"]: (its["fnmr_at_threshold"], its["failure_to_acquire"]) for its in found["per_value"]}
    assert figures == {"no": (0, 0), "Yes": (1, 0.25)}
    cells = {(its["enrol"], its["probe"]): its["fnmr_at_threshold"] for its in found["table"]}
    assert cells == {("no", "no"): 0, ("no", "Yes"): 0.25, ("Yes", "no"): 0.25, ("Yes", "Yes"): 1}


def test_identification_of_a_case_worked_by_hand():
    # Of five probes: a and b are found; c is nearer to a; d is refused; e failed to enrol.
    rows = rows_of("aabbccddee")
    distances = distances_of("aabbccddee", refused=[7, 8], spread=0)
    distances[5, 0] = 0.05
    run, protocol = run_of(rows, distances), protocol_of(rows, None, None, False)
    found = identification(run, protocol, searches_of(run, protocol))
    assert (found["gallery_eyes"], found["mated_searches"], found["non_mated_searches"]) == (4, 5, 4)
    assert found["cmc"] == [0.4, 0.6, 0.6, 0.6]
    assert (found["at_default"]["fnir"], found["at_default"]["fpir"]) == (0.4, 0.25)
    lost = failures(run, protocol)
    assert (lost["failure_to_acquire"], lost["failure_to_enrol"]) == (0.2, 0.2)


def test_fnir_is_taken_at_the_threshold_that_gives_each_fpir():
    subjects = np.arange(400) // 2
    rows, distances = rows_of(subjects), distances_of(subjects, genuine=0.38, spread=0.03)
    run, protocol = run_of(rows, distances), protocol_of(rows, None, None, False)
    table = distances[1::2, ::2]
    nearest_other = np.sort(np.where(np.eye(200), 9, table).min(1))
    expected = {f"{k / 200:.0e}": np.mean(table.diagonal() >= nearest_other[k]) for k in (20, 2)}
    assert identification(run, protocol, searches_of(run, protocol))["fnir_at_fpir"] == pytest.approx(expected)


def test_attacks_are_counted_by_kind_and_kept_out_of_recognition():
    kinds = ["live"] * 4 + ["print"] * 4 + ["lens"]
    rows, false = rows_of("aabbaaacb", presentation=kinds), Refusal("artificial", "", 0, 0, "")
    # The prints: accepted as a; called false; blurred; and of someone with no live image. The lens matches nobody.
    distances = distances_of("aabbaaacx", refused=[3, 5, 6])
    found = presentation_attacks(run_of(rows, distances, refusals={3: false, 5: false}), 0.3)
    assert (found["bpcer"], found["bpnrr"], found["apcer"]) == (0.25, 0, 1)
    figures = {kind: (its["apcer"], its["apnrr"], its["iapar"]) for kind, its in found["kinds"].items()}
    assert figures == {"print": (0.5, 0.25, 1 / 3), "lens": (1, 0, 0)}
    assert protocol_of(rows, None, None, False).bona_fide.tolist() == [0, 1, 2, 3]
