"""The recorded frames that a new one is held against. Their templates are worked out again, and never stored."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from statistics import median

from sidelong.arrays import Array
from sidelong.errors import InputError
from sidelong.recognition.encoding.template import Template
from sidelong.recognition.pipeline import Pipeline, Reading
from sidelong.station.capture.label_check import MIN_STEP_DEG, EarlierView, OtherEye
from sidelong.station.capture.surroundings import surroundings
from sidelong.store.datasets.captures import Captures
from sidelong.store.datasets.session import Session, Shot
from sidelong.store.formats.images import read_image

MAX_OWN_SESSIONS = 3
VIEW_FRAMES = 4


def _richest(shots: Iterable[Shot]) -> Shot:
    return max(shots, key=lambda shot: shot.quality.get("information_bits", 0))


class References:
    def __init__(self, captures: Captures, pipeline: Pipeline) -> None:
        self._captures, self._pipeline = captures, pipeline
        self._templates: dict[tuple[str, str], Template | None] = {}

    def forget(self) -> None:
        self._templates = {}

    def _read(self, session: Session, shot: Shot) -> tuple[Array, Reading] | None:
        with suppress(InputError):  # it may have been erased meanwhile, or be damaged
            image = read_image(self._captures.folder(session.id) / shot.file)
            return image, self._pipeline.read(image)
        return None

    def _template(self, session: Session, shot: Shot) -> Template | None:
        templates = self._templates
        if (key := (session.id, shot.file)) not in templates:
            read = self._read(session, shot)
            templates[key] = read[1].template if read else None
        return templates[key]

    def own(self, session: Session, recorded: Sequence[Session]) -> list[Template]:
        """Of this session and the eye's latest others: a frame of the moving camera from each stop, and the best."""
        earlier = [other for other in recorded if other.same_eye(session) and other.id != session.id and other.shots]
        templates = []
        for each in [session, *earlier[:MAX_OWN_SESSIONS]]:
            shots = [_richest(take[0] for take in stop.takes) for stop in each.stops if stop.takes]
            shots += [_richest(shot for _, shot in each.shots)] if shots else []
            templates += [self._template(each, shot) for shot in shots]
        return [template for template in dict.fromkeys(templates) if template]

    def others(self, session: Session, recorded: Sequence[Session]) -> Iterator[OtherEye]:
        """The best frame of every other eye's latest session."""
        seen = set()
        for other in recorded:
            if other.shots and not other.same_eye(session) and (other.subject, other.eye) not in seen:
                seen.add((other.subject, other.eye))
                if template := self._template(other, _richest(shot for _, shot in other.shots)):
                    yield OtherEye(f"the {other.eye} eye of {other.subject} (session {other.id})", template)

    def last_view(self, session: Session, angle_deg: float) -> EarlierView | None:
        """From the stop that was recorded last, of those far enough from this angle to look different."""
        stops = [stop for stop in session.stops if stop.takes and abs(stop.angle_deg - angle_deg) >= MIN_STEP_DEG]
        if not stops:
            return None
        stop = max(stops, key=lambda stop: stop.takes[-1][0].time)
        shots = [take[0] for take in stop.takes[-VIEW_FRAMES:]]
        read = filter(None, (self._read(session, shot) for shot in shots))
        crops = [surroundings(image, reading.geometry.iris) for image, reading in read if reading.geometry]
        return EarlierView(stop.angle_deg, median(shot.yaw_deg or 0.0 for shot in shots), crops)
