"""One eye under two people."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from sidelong.recognition.decision.attempt import Reference
from sidelong.recognition.decision.enrolment import best_views
from sidelong.recognition.decision.threshold import DEFAULT_FMR, DUPLICATE_FMR, same_eye
from sidelong.recognition.encoding.template import Template
from sidelong.recognition.matching.match import Matcher
from sidelong.store.gallery.gallery import Gallery
from sidelong.store.gallery.person import Person
from sidelong.store.gallery.search import Search, comparable


def matching(
    matcher: Matcher, views: Sequence[Reference], probes: Sequence[Template], fmr: float = DEFAULT_FMR, among: int = 0
) -> list[Reference]:
    """Returns the views that any probe matches. `among` counts the views of a larger search that these came from."""
    comparisons, found = (among or len(views)) * len(probes), []
    for probe in probes:
        alike = comparable(list(views), probe)
        found += [alike[k] for k in same_eye(matcher, [view.template for view in alike], [probe], fmr, comparisons)]
    return found


def owners_of(search: Search, matcher: Matcher, views: Sequence[Template]) -> set[str]:
    """Who has this eye. The first view draws up the shortlist, and all are compared with it."""
    return {view.person for view in matching(matcher, search.likely(views[0]), views, DUPLICATE_FMR, search.count)}


def doubles_among(
    gallery: Gallery, matcher: Matcher, people: Iterable[str], eye: str | None = None
) -> list[tuple[Person, Person]]:
    """Each pair once: one of these people, and anyone else who has an eye of theirs."""
    gallery.search.refresh()
    pairs: dict[frozenset[str], tuple[Person, Person]] = {}
    for person_id in people:
        with gallery.storage.copy() as records:
            person, views = records.person(person_id, erased_too=True), records.views(person_id, recompute=False)
        kinds = [((v.eye, v.template.encoder), v.template) for v in views if v.template and eye in (None, v.eye)]
        owners = set[str]()
        for (_, encoder), of_eye in groupby(sorted(kinds, key=lambda kind: kind[0]), key=lambda kind: kind[0]):
            if encoder in matcher.encoders:
                owners |= owners_of(gallery.search, matcher, best_views([template for _, template in of_eye]))
        if person and (others := sorted(owners - {person_id})):
            with gallery.storage.copy() as records:
                for other in filter(None, map(records.person, others)):
                    pairs.setdefault(frozenset((person_id, other.id)), (person, other))
    return list(pairs.values())
