"""One eye under two people."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from sidelong.recognition.decision.attempt import Reference
from sidelong.recognition.decision.enrolment import best_views
from sidelong.recognition.decision.threshold import threshold_for
from sidelong.recognition.encoding.template import Template
from sidelong.recognition.matching.match import Matcher
from sidelong.store.gallery.gallery import Gallery
from sidelong.store.gallery.person import Person
from sidelong.store.gallery.search import Search, comparable

# For the whole search. Looser than an attempt's, so that what an attempt would take for someone is found here first.
DOUBLE_FMR = 1e-5


def matching(
    matcher: Matcher, views: Sequence[Reference], probes: Sequence[Template], threshold: float
) -> list[Reference]:
    """Those of the views that any probe matches."""
    found = []
    for probe in probes:
        alike = comparable(list(views), probe)
        comparisons = matcher.against([view.template for view in alike], probe)
        found += [view for view, each in zip(alike, comparisons, strict=True) if each.distance <= threshold]
    return found


def owners_of(search: Search, matcher: Matcher, views: Sequence[Template]) -> set[str]:
    """Who has this eye. The first view draws up the shortlist, and all are compared with it."""
    threshold = threshold_for(DOUBLE_FMR, max(search.count, 1) * len(views))
    return {view.person for view in matching(matcher, search.likely(views[0]), views, threshold)}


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
