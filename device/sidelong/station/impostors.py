"""Compares each attempt's probe with a random few of the other people enrolled, and tightens the threshold on a drift.

A search's shortlist would not do: it holds the impostors who are most like the probe.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from sidelong.errors import InputError, Unavailable
from sidelong.recognition.decision.attempt import Reference
from sidelong.recognition.decision.drift import RECENT_ATTEMPTS, ImpostorScores, deviate_at, drift_of
from sidelong.recognition.decision.threshold import threshold_for
from sidelong.recognition.encoding.template import Template
from sidelong.recognition.matching.match import Matcher
from sidelong.store.files import write_private
from sidelong.store.formats.self_checks import read_scores, scores_to_bytes

log = logging.getLogger(__name__)
FILE = "impostor-scores.json"
SAMPLE = 32  # views for each attempt
LIKELY_OWNER = 2.5  # a deviate. The closest view, if past it, may be the probe's own, whose score is no impostor's
UNKNOWN_PROBES = 8  # are told apart, in turn; more would let one stranger's retries fill the sample


class ImpostorMonitor:
    def __init__(self, data: Path, matcher: Matcher, sample: Callable[[Template, int], Sequence[Reference]]) -> None:
        """`sample` draws up to so many enrolled views, at random, that a probe can be compared with."""
        self._path, self._matcher, self._sample = data / FILE, matcher, sample
        # Scores mean nothing under another encoder or calibration.
        self._scale = f"{matcher.encoder} {matcher.calibration.mean:g} {matcher.calibration.spread:g}"
        self._lock, self._unknown = threading.Lock(), cycle(range(UNKNOWN_PROBES))
        try:
            earlier = read_scores(self._path, self._scale) if self._path.exists() else []
        except InputError as error:
            log.warning("Impostor scores are gathered afresh: %s", error)
            earlier = []
        self._scores = ImpostorScores(earlier[-SAMPLE * RECENT_ATTEMPTS :])
        self.drift = drift_of(self._scores.deviates)

    def observe(self, probe: Template, matched: str | None, claimed: str | None = None) -> None:
        """After an attempt's result is out. `matched` and `claimed` are people's ids. It raises nothing."""
        try:
            others = {view.person: view.template for view in self._sample(probe, SAMPLE)}
            others = {person: view for person, view in others.items() if person not in (matched, claimed)}
            found = self._matcher.against(list(others.values()), probe)
            deviates = dict(zip(others, deviate_at(np.array([c.distance for c in found])).tolist(), strict=True))
            # Else owners whom a tightened threshold turns away would tighten it further.
            if not matched and max(deviates.values(), default=0) > LIKELY_OWNER:
                del deviates[matched := max(deviates, key=deviates.__getitem__)]
            with self._lock:
                who = matched or next(self._unknown)
                self._scores.add({(who, person): deviate for person, deviate in deviates.items()})
                self.drift = drift_of(kept := self._scores.deviates)
                if deviates:
                    write_private(self._path, scores_to_bytes(kept, self._scale))
        except (InputError, Unavailable, OSError) as error:
            log.warning("An attempt's impostor scores were not kept: %s", error)

    @property
    def warning(self) -> str | None:
        if not self.drift:
            return None
        plain = threshold_for()
        return (
            "Impostors score higher at this station than in calibration, so the threshold has been tightened to keep "
            f"the false-match rate: a distance of {plain:.3f} has become {self.drift.tightened(plain):.3f}"
        )

    def figures(self) -> dict[str, Any]:
        """In deviates: calibration gives a mean of 0 or a little less, and a spread near 1."""
        deviates, drift = self._scores.deviates, self.drift
        mean, spread = (float(np.mean(deviates)), float(np.std(deviates))) if deviates else (None, None)
        return {"scores": len(deviates), "mean": mean, "spread": spread, "tightened": bool(drift), **vars(drift)}

    def check(self) -> str:
        """For `doctor`."""
        if self.warning:
            raise Unavailable(self.warning)
        return f"{len(self._scores.deviates)} recent scores show no drift from the calibration"
