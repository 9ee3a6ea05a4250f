"""Finds, among very many views, the few that are worth comparing exactly."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from sidelong.arrays import Array
from sidelong.cores import cores
from sidelong.errors import InputError
from sidelong.recognition.attempt import Enrolled
from sidelong.recognition.lanes import LANES
from sidelong.recognition.sketch import SIZE, probe_of, raise_scores
from sidelong.recognition.template import Template
from sidelong.store.gallery import Gallery, views_where

SHELF = 1 << 14  # sketches: one piece of work for a thread
BATCH = 1024  # views loaded at a time
LEAST_SHORTLIST, SHORTLIST_SHARE = 200, 1 / 2500


class _Shelf:
    def __init__(self) -> None:
        self.blocks = np.zeros((SHELF // LANES, SIZE, LANES), np.int8)
        self.views = np.zeros(SHELF, np.int64)  # the view that each sketch is of, rising
        self.encoders = np.zeros(SHELF, np.int16)  # numbered from 1; 0 for a removed view
        self.used = 0

    def add(self, views: Array, encoders: Array, sketches: Array) -> None:
        places = np.arange(self.used, self.used + len(views))
        self.views[places], self.encoders[places], self.blocks[places // LANES, :, places % LANES] = (
            views,
            encoders,
            sketches,
        )
        self.used += len(views)

    def remove(self, views: list[int]) -> None:
        places = np.flatnonzero(np.isin(self.views[: self.used], views))
        self.encoders[places] = self.blocks[places // LANES, :, places % LANES] = 0

    def scores(self, probes: list[Array]) -> Array:
        scores = np.zeros((-(-self.used // LANES), LANES), np.float32)
        for probe in probes:
            raise_scores(self.blocks[: len(scores)], probe, scores)
        return scores.ravel()[: self.used]


class Search:
    """Holds every view's sketch in memory. For one attempt at a time."""

    def __init__(self, gallery: Gallery, jobs: int | None = None) -> None:
        self._database, self._threads = gallery.database, cores(jobs)
        self._shelves: list[_Shelf] = []
        self._numbers: dict[str, int] = {}
        self._last_view = self._last_removal = 0
        self._views = np.zeros(0, np.int64)
        self._everyone: list[Enrolled] | None = None
        self.count = 0  # of views
        self.encoders: set[str] = set()

    def catch_up(self) -> None:
        """Takes in what has been enrolled and removed since the last call, by any process."""
        before = self._last_view, self._last_removal
        with self._database.transaction() as db:
            self._load(db)
            removed = db.execute("SELECT rowid, view FROM removed WHERE rowid > ?", (self._last_removal,)).fetchall()
        if removed:
            for shelf in self._shelves:
                shelf.remove([view for _, view in removed])
            self._last_removal = removed[-1][0]
        if self._shelves and before != (self._last_view, self._last_removal):
            self._views, self._everyone = np.concatenate([s.views[: s.used] for s in self._shelves]), None
            encoders = np.concatenate([s.encoders[: s.used] for s in self._shelves])
            self.count = int(np.count_nonzero(np.diff(self._views[encoders > 0], prepend=0)))
            self.encoders = {name for name, number in self._numbers.items() if number in encoders}

    def _load(self, db: sqlite3.Connection) -> None:
        rows = db.execute(
            "SELECT view, encoder, sketches FROM sketches WHERE view > ? ORDER BY view", (self._last_view,)
        )
        while batch := rows.fetchmany(BATCH):
            ids, names, blobs = zip(*batch, strict=True)
            counts, odd = np.divmod(list(map(len, blobs)), SIZE)
            if odd.any() or not 0 < counts.min() <= counts.max() <= SHELF // BATCH:
                raise InputError(f"The sketches in {self._database.path} are damaged. Export it, and import it afresh")
            if not self._shelves or self._shelves[-1].used + counts.sum() > SHELF:
                self._shelves.append(_Shelf())
            numbers = [self._numbers.setdefault(name, len(self._numbers) + 1) for name in names]
            sketches = np.frombuffer(b"".join(blobs), np.int8).reshape(-1, SIZE)
            self._shelves[-1].add(np.repeat(ids, counts), np.repeat(numbers, counts), sketches)
            self._last_view = ids[-1]

    def likely(self, probe: Template) -> list[Enrolled]:
        """Everyone, if there are few."""
        if self.count > LEAST_SHORTLIST:
            return self._fetch(self._best(probe, max(LEAST_SHORTLIST, round(self.count * SHORTLIST_SHARE))))
        self._everyone = self._everyone or self._fetch(self._views)
        return self._everyone

    def _best(self, probe: Template, count: int) -> Array:
        score = partial(_Shelf.scores, probes=[probe_of(code) for code in probe.codes])
        with ThreadPoolExecutor(self._threads) as pool:
            scores = np.concatenate(list(pool.map(score, self._shelves)))
        return np.asarray(self._views[np.argpartition(scores, -count)[-count:]])

    def _fetch(self, views: Array) -> list[Enrolled]:
        with self._database.transaction() as db:
            return views_where(db, "WHERE id IN (SELECT value FROM json_each(?))", (json.dumps(views.tolist()),))
