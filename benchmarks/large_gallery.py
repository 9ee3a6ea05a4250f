"""Identification among a million, for `speed.py`. The gallery takes 10 GB in OUT, and is kept for the next run.

Nobody has a million real irises. Each bystander is pieced together from quarters of four real ones, mirrored and
turned, which keeps real masks and real texture but is nobody's eye. Real views are enrolled among them.
"""

import os
import time
import tracemalloc
from collections import defaultdict
from pathlib import Path
from statistics import median
from uuid import UUID

import numpy as np
from measures import row
from off_angle import turned

from sidelong.recognition.decision.attempt import Reference
from sidelong.recognition.decision.threshold import threshold_for
from sidelong.recognition.encoding.template import CODE_COLUMNS, Code, Template
from sidelong.recognition.pipeline import Pipeline, Reading
from sidelong.recognition.sample import Sample
from sidelong.station.attempts import AttemptService
from sidelong.store.datasets.manifest import read_manifest
from sidelong.store.formats.images import read_image
from sidelong.store.formats.templates import template_to_bytes
from sidelong.store.gallery.database import Access
from sidelong.store.gallery.gallery import Gallery
from sidelong.store.gallery.records import Person
from sidelong.store.gallery.repository import Repository

SIZES = (100_000, 300_000, 1_000_000)
PROBES = 400  # of each set
QUARTER = np.arange(CODE_COLUMNS) * 4 // CODE_COLUMNS


def eyes_of(folder: Path, pipeline: Pipeline) -> list[list[Template]]:
    eyes = defaultdict(list)
    for listed in read_manifest(folder):
        if template := pipeline.read(read_image(listed.path)).template:
            eyes[listed.subject, listed.eye].append(template)
    return list(eyes.values())


def bystanders(donors: list[Template], first: int, count: int):
    mirrored = np.stack([Code.from_signs(t.codes[0].signs[:, ::-1]).words for t in donors])
    for number in range(first, first + count):
        rng = np.random.default_rng(number)
        chosen, shifts = rng.integers(len(donors), size=4), rng.integers(-16, 17, 4)
        words = mirrored[chosen[QUARTER], :, :, (np.arange(CODE_COLUMNS) + shifts[QUARTER]) % CODE_COLUMNS]
        code = Code.from_words(*np.ascontiguousarray(words.transpose(1, 2, 0)))
        yield Reference(f"Bystander {number:07}", "left", Template(donors[0].encoder, (code,), 0.0, 0.0))


class Buffered(Repository):
    """Collects the rows of new people, to be written a table at a time."""

    def __init__(self, real: Repository) -> None:
        super().__init__(None, real.cipher)
        self.tables, self._before = defaultdict(list), real.last_change()[0]

    def insert(self, table, rows):
        self.tables[table] += rows

    def _delete(self, *_):
        pass

    def last_change(self):
        return self._before + len(self.tables["changes"]), ""


def large_gallery(folder: Path, size: int, real: list[Reference], donors: list[Template]) -> Gallery:
    """A person for each view. Their ids rise, which makes the indexes cheap to build."""
    gallery = Gallery(folder)
    while (present := gallery.head_count()) < size:
        with gallery.transaction(Access.CHANGE) as stored:
            new, first = Buffered(stored), stored.last_change()[0]
            views = bystanders(donors, present, min(size - present, 20_000)) if present else real
            for number, view in enumerate(views, first):
                person = Person(str(UUID(int=number)), view.name)
                new.add_view(person.id, view.eye, template_to_bytes(view.template), view.template, f"{number:024x}")
                new.put(person)
            stored._db.execute("PRAGMA cache_size = -300000")
            for table, rows in new.tables.items():
                stored.insert(table, rows)
    return gallery


def identified(
    pipeline: Pipeline, gallery: Gallery, probe: Template, clock=time.perf_counter
) -> tuple[str | None, float]:
    """With the confirmation and its audit entry."""
    start = clock()
    service = AttemptService(gallery, pipeline.matcher, gallery.path.parent)
    return service.recognise(None, [Sample(Reading(None, probe))], 1e-6, "").name, clock() - start


def search_figures(data: Path, out: Path, pipeline: Pipeline, match_s: float, cores: list[int]) -> None:
    """One view of each real eye is enrolled, which is the hardest case; of `openeds`, every fifth, as two eyes mix."""
    turned(data / "interval", out / "eleven-angles")
    folders = [out / "eleven-angles", data / "lamp", data / "mmu1", data / "openeds"]
    real, probes, donors = [], {}, []
    for folder in folders:
        eyes, step = eyes_of(folder, pipeline), 5 if folder.name == "openeds" else 1000
        real += [
            Reference(f"{folder.name} {n}/{k}", "", t)
            for n, views in enumerate(eyes)
            for k, t in enumerate(views[::step])
        ]
        others = [t for views in eyes for k, t in enumerate(views) if k % step]
        probes[folder.name] = [others[i] for i in np.random.default_rng(0).permutation(len(others))[:PROBES]]
        donors += others

    for size in SIZES:
        gallery = large_gallery(out / f"large_gallery-{size}", size, real, donors)
        tracemalloc.start()
        Gallery(gallery.path.parent).search.refresh()
        memory = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        for threads in (1, 2):
            os.sched_setaffinity(0, cores[:threads])
            gallery = Gallery(gallery.path.parent, jobs=threads)
            loading_s = identified(pipeline, gallery, donors[0])[1]
            for codes, words in ((1, "near the front"), (2, "off-angle")):
                chosen = [probe for probe in probes["eleven-angles"] if len(probe.codes) == codes][:15]
                each_s = median(identified(pipeline, gallery, probe)[1] for probe in chosen)
                ours = f"{1000 * each_s:.0f} ms" + (
                    f", {memory:.0f} MB, loaded in {loading_s:.1f} s" if threads == codes == 1 else ""
                )
                row(
                    f"identify among {size:,}, {words}, cores: {threads}",
                    ours,
                    f"{size * match_s:.0f} s",
                    f"{size * match_s / each_s:,.0f}",
                )

    # The exhaustive search is run over the real views. A bystander that beat them would be a false match.
    for name, chosen in probes.items():
        found = matched = false = 0
        for probe in chosen:
            distances = [c.distance for c in pipeline.matcher.against([view.template for view in real], probe)]
            answer = identified(pipeline, gallery, probe)[0]
            false += bool(answer and answer.startswith("Bystander"))
            if min(distances) <= threshold_for(1e-6, gallery.search.count):
                matched, found = matched + 1, found + (answer == real[np.argmin(distances)].name)
        row(f"{name}: the exhaustive search's match found", f"{found} of {matched}", f"bystanders matched: {false}", "")
    os.sched_setaffinity(0, cores[:1])
