"""Finds, among very many views, the few that are worth comparing exactly. It only proposes, and gives no names."""

import json
import logging
import threading
from collections import defaultdict
from contextlib import suppress

import numpy as np

from sidelong.cores import cores
from sidelong.errors import InputError
from sidelong.recognition.decision.attempt import Reference
from sidelong.recognition.encoding.template import Template
from sidelong.recognition.matching.sketch import SIZE
from sidelong.store.formats.templates import MAX_CODES
from sidelong.store.gallery.databases.database import Row
from sidelong.store.gallery.records import Records, references, view_of
from sidelong.store.gallery.sealing import Sealer
from sidelong.store.gallery.sketch_index import SketchIndex
from sidelong.store.gallery.storage import Storage

log = logging.getLogger(__name__)
BATCH = 4096  # views loaded in one transaction, so that no writer waits long
MIN_SHORTLIST, SHORTLIST_SHARE = 200, 1 / 2500
MIN_WASTE = 1 << 14  # removed sketches that are worth loading the rest again for


def _sketches(row: Row, sealer: Sealer) -> bytes:
    """A blank if they are damaged. The view is then still found in a small gallery, and `gallery check` mends it."""
    _, view, person, eye, _, stored = row
    with suppress(InputError):
        sketches = sealer.open(stored, "sketches", person, eye, view)
        if len(sketches) in range(SIZE, SIZE * MAX_CODES + 1, SIZE):
            return sketches
    return bytes(SIZE)


class Search:
    """Holds every view's sketch in memory."""

    def __init__(self, storage: Storage, jobs: int | None = None) -> None:
        self._storage, self._threads, self._lock = storage, cores(jobs), threading.Lock()
        self._start_again()

    def _start_again(self) -> None:
        self._index = SketchIndex(self._threads)
        self._change, self._keys, self._last_sketch = (0, ""), set[str](), 0
        self._last_discard: int | None = None
        self._few: dict[str, list[Reference]] = {}  # all the views of each encoder that has few
        self.set_aside: set[str] = set()  # the damaged views met so far

    @property
    def count(self) -> int:
        """Of views."""
        return self._index.counts.total()

    @property
    def encoders(self) -> set[str]:
        return set(self._index.counts)

    def refresh(self) -> None:
        """Takes in what has been enrolled and removed since the last call, by any process or station."""
        self._storage.catch_up_if_able()
        with self._lock:
            while True:
                with self._storage.copy() as records:
                    if not self._load(records):
                        return

    def _load(self, records: Records) -> bool:
        """Whether there is more."""
        db, keys = records.db, set(records.sealer.keys)
        put_back, wasteful = not db.has_change(*self._change), self._index.removed > max(self.count, MIN_WASTE)
        if put_back or wasteful:
            self._start_again()
        if (db.last_change(), keys) != (self._change, self._keys):
            self._change, self._keys, self._few, self.set_aside = db.last_change(), keys, {}, set()
        if self._last_discard is None:
            self._last_discard = db.execute("SELECT coalesce(max(rowid), 0) FROM discarded")[0][0]
        if discarded := db.execute("SELECT sketch, rowid FROM discarded WHERE rowid > ?", self._last_discard):
            self._index.remove(np.array(discarded)[:, 0])
            self._last_discard = discarded[-1][1]
        query = "SELECT place, view, person, eye, encoder, sketches FROM sketches WHERE place > ? AND view IS NOT NULL"
        rows, by_encoder = db.execute(f"{query} ORDER BY place LIMIT ?", self._last_sketch, BATCH), defaultdict(list)
        for row in rows:
            by_encoder[row[4]].append((row[0], _sketches(row, records.sealer)))
            self._last_sketch = row[0]
        for encoder, views in by_encoder.items():
            self._index.add(encoder, views)
        return len(rows) == BATCH

    def likely(self, probe: Template) -> list[Reference]:
        """Of each encoder that the probe has codes of: everyone, if there are few."""
        with self._lock:
            kinds = _kinds(probe, self.encoders)
            return [view for kind in kinds for view in comparable(self._likely(kind), kind)]

    def sample(self, probe: Template, count: int) -> list[Reference]:
        """Up to `count` views drawn at random, of those that the probe can be compared with."""
        self.refresh()
        with self._lock:
            places = self._index.sample([kind.encoder for kind in _kinds(probe, self.encoders)], count)
            return comparable(self._fetch(places), probe)

    def _likely(self, probe: Template) -> list[Reference]:
        if (count := self._index.counts[probe.encoder]) > MIN_SHORTLIST:
            return self._fetch(self._index.best(probe, max(MIN_SHORTLIST, round(count * SHORTLIST_SHARE))))
        if probe.encoder not in self._few:
            self._few[probe.encoder] = self._fetch(self._index.places(probe.encoder))
        return self._few[probe.encoder]

    def _fetch(self, places: list[int]) -> list[Reference]:
        chosen = "id IN (SELECT view FROM sketches WHERE place IN (SELECT value FROM json_each(?)))"
        with self._storage.copy() as records:
            rows = records.db.select("views", chosen, json.dumps(places))
        views = [view_of(row, records.sealer, recompute=False) for row in rows]
        for view in views:
            if view.fault and view.id not in self.set_aside:
                self.set_aside.add(view.id)
                log.warning("A template is set aside: %s. `sidelong gallery check` says whose", view.fault)
        return references(views)


def _kinds(probe: Template, encoders: set[str]) -> list[Template]:
    """Its codes under an earlier encoder are made only when asked for."""
    return [kind for encoder in sorted(encoders) if (kind := probe.encoded_by(encoder))]


def comparable(views: list[Reference], probe: Template) -> list[Reference]:
    """A view that bears an encoder's name but not its size would stop the comparison of all the others."""
    sizes = {kind.encoder: kind.codes[0].bits.shape for kind in _kinds(probe, {v.template.encoder for v in views})}
    return [view for view in views if sizes.get(view.template.encoder) == view.template.codes[0].bits.shape]
