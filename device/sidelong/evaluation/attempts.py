"""Error rates of whole attempts: several frames and their fusions, against several views, under one threshold."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from sidelong.arrays import Array
from sidelong.evaluation.pairs import Pairs, grouped, numbered
from sidelong.evaluation.protocol import Protocol
from sidelong.evaluation.rates import share
from sidelong.evaluation.scoring import Run
from sidelong.recognition.decision.attempt import Attempt, Candidates
from sidelong.recognition.decision.enrolment import best_views, unlinked
from sidelong.recognition.encoding.template import Template
from sidelong.recognition.matching.match import Matcher

SETTINGS = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
FRAMES = 8  # a station's default, to enrol from and to try
MAX_COMPARISONS = 5_000_000  # past this, each burst claims only a random share of the other eyes


@dataclass(frozen=True)
class Attempts:
    claims: Pairs  # a burst's first frame, an image of the eye that it claims, and the closest that the attempt came
    thresholds: Array  # for each claim and each of SETTINGS

    def without(self, images: Array) -> "Attempts":
        """Less every attempt by, or on, an eye that has one of these images."""
        eyes = self.claims.eyes
        kept = ~(np.isin(eyes[self.claims.first], eyes[images]) | np.isin(eyes[self.claims.second], eyes[images]))
        return Attempts(self.claims.where(kept), self.thresholds[kept])

    def figures(self) -> dict[str, Any]:
        genuine, impostor = self.claims.genuine, self.claims.impostor
        owners, impostors = self.claims.where(genuine), self.claims.where(impostor)
        return {
            "genuine_attempts": len(owners),
            "impostor_attempts": len(impostors),
            "settings": {
                f"{setting:.0e}": {
                    "false_matches": int(accepted[impostor].sum()),
                    **share("fmr", impostors, accepted[impostor]),
                    "false_rejections": int((~accepted[genuine]).sum()),
                    **share("frr", owners, ~accepted[genuine]),
                }
                for setting, accepted in zip(SETTINGS, self.claims.distance <= self.thresholds.T, strict=True)
            },
        }


def enrolled_views(run: Run, matcher: Matcher, images: Array) -> list[int]:
    """The rows that a station would keep. It names frames that do not match the first: those are dropped."""
    rows = {run.templates[row]: row for row in images[run.usable[images]][:FRAMES].tolist()}
    apart = unlinked(matcher, list(rows)) if rows else []
    return [rows[view] for view in best_views([t for place, t in enumerate(rows) if place not in apart])]


def bursts_of(protocol: Protocol) -> list[Array]:
    """The probes of each eye, visit and session, in the manifest's order, cut into even runs of up to FRAMES."""
    sittings = numbered([(row.subject, row.eye, row.visit, row.columns.get("session")) for row in protocol.rows])
    whole = grouped(protocol.searches, sittings[protocol.searches]).values()
    return [burst for images in whole for burst in np.array_split(images, -(-len(images) // FRAMES))]


def _probes(matcher: Matcher, frames: list[Template]) -> list[Template]:
    """Everything that an attempt on these frames compares. That is the same whoever is claimed, so it runs once."""
    probes: list[Template] = []

    def noted(probe: Template) -> tuple[()]:
        probes.append(probe)
        return ()

    attempt = Attempt(matcher, Candidates(1, noted), SETTINGS[-1], max(len(frames), 1))
    for frame in frames:
        attempt.add(frame)
    return probes


def attempts_of(run: Run, protocol: Protocol, matcher: Matcher) -> Attempts:
    """Every burst claims every enrolled eye. An owner with no usable frame, or no enrolment, is rejected."""

    @cache
    def thresholds(views: int, frames: int) -> list[float]:
        attempts = (Attempt(matcher, Candidates(views, lambda _: ()), fmr, frames) for fmr in SETTINGS)
        return [attempt.decision.threshold for attempt in attempts] if views and frames else [0.0] * len(SETTINGS)

    references = grouped(np.flatnonzero(protocol.enrolled), protocol.eyes[protocol.enrolled])
    views = {eye: enrolled_views(run, matcher, images) for eye, images in references.items()}
    bursts, rng, eyes = bursts_of(protocol), np.random.default_rng(0), np.array(list(views), int)
    tried = MAX_COMPARISONS / max(2 * len(protocol.searches) * sum(map(len, views.values())), 1)
    fused: list[Template] = []
    claims: list[tuple[int, int, int, int]] = []  # the two rows that stand for it, its views and its usable frames
    comparisons = [np.zeros((3, 0), np.int32)]  # the claim's number, the probe's and the view's
    for burst in bursts:
        frames = {run.templates[row]: row for row in burst[run.usable[burst]].tolist()}
        new = [probe for probe in _probes(matcher, list(frames)) if probe not in frames]
        probes = np.array([*frames.values(), *(len(run.rows) + len(fused) + np.arange(len(new)))], np.int32)
        fused += new
        claimed = eyes[(eyes == protocol.eyes[burst[0]]) | (rng.random(len(eyes)) < tried)].tolist()
        held = np.array([(len(claims) + k, row) for k, eye in enumerate(claimed) for row in views[eye]], np.int32)
        number, view = np.repeat(held.reshape(-1, 2), len(probes), axis=0).T
        comparisons.append(np.stack([number, np.tile(probes, len(held)), view]))
        claims += [(burst[0], references[eye][0], len(views[eye]), len(frames)) for eye in claimed]

    number, probe, view = np.concatenate(comparisons, axis=1)
    closest = np.full(len(claims), np.nan, np.float32)
    np.fmin.at(closest, number, run.distances(probe, view, fused))
    first, second = np.array([claim[:2] for claim in claims], np.int32).reshape(-1, 2).T
    limits = np.array([thresholds(*claim[2:]) for claim in claims]).reshape(-1, len(SETTINGS))
    return Attempts(Pairs.between(run.rows, first, second, closest), limits)
