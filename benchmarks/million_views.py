"""Enrolling and identifying among a million views, in a local gallery and in a shared one.

    python benchmarks/million_views.py REAL_SET OUT [VIEWS]

It needs 35 GB, and keeps the local gallery in OUT for the next run. To be quick to build, the bystanders of
`large_gallery.py` repeat after 5,000, which changes no time. Times are of the CPU, on one core, the server's included.
"""

import shutil
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

import psycopg
from large_gallery import eyes_of, identified, large_gallery
from measures import row

from sidelong.cores import keep_to_one_core
from sidelong.inference.bundle import load_bundle
from sidelong.recognition.decision.attempt import Reference
from sidelong.recognition.pipeline import Pipeline, Reading
from sidelong.recognition.sample import Sample
from sidelong.station.attempts import AttemptService
from sidelong.station.people import People
from sidelong.store.gallery.database import Access
from sidelong.store.gallery.encryption import make_key
from sidelong.store.gallery.gallery import Gallery
from sidelong.store.gallery.records import Person
from sidelong.store.gallery.repository import COLUMNS, Repository, signed_fields
from sidelong.store.gallery.storage import GallerySettings

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from postgres_server import Link, Server

DISTINCT, REAL, TRIALS, CHANGED = 5000, 20, 15, 100
FETCHED = 2000  # people whom the copy gets from the server, to time that; the rest are written straight into it
ID, VIEW = "printf('00000000-0000-0000-0000-%012x', place - 1 + :by)", "printf('%024x', place - 1 + :by)"
REPEATS = {
    "views": f"SELECT {VIEW}, {ID}, eye, encoder, digest, template FROM views",
    "sketches": f"SELECT {VIEW}, {ID}, eye, encoder, sketches FROM sketches",
    "people": f"SELECT {ID}, 'Bystander ' || (place + :by), NULL, 0, NULL, NULL, NULL, x'', "
    "'bystander ' || (place + :by), place + :by FROM sketches",
    "changes": f"SELECT place + :by, {VIEW}, {ID} FROM sketches",
}


def local_gallery(folder, size, real, donors):
    gallery = large_gallery(folder, min(DISTINCT, size), real, donors)
    while True:
        with gallery.transaction(Access.CHANGE) as repo:
            if (present := repo.last_change()[0]) >= size:
                return Gallery(folder, jobs=1)
            for table, query in REPEATS.items():
                statement = f"INSERT INTO {table} ({COLUMNS[table]}) {query} WHERE place > {REAL} AND place <= :end"
                end = min(DISTINCT, REAL + size - present)
                repo._db.connection.execute(statement, {"by": present - REAL, "end": end})


def encrypted_rows(table, rows, cipher):
    if table == "people":
        return [(*each[:7], cipher.sign(*signed_fields(Person(*each[:2]))), *each[8:]) for each in rows]
    if kind := {"views": "template", "sketches": "sketches"}.get(table):
        return [(*head, cipher.encrypt(content, kind, head[1], head[2], head[0])) for *head, content in rows]
    return rows


def fill(server, schema, shared, local, size):
    """The local gallery's first `size` people, encrypted, into the server and into the copy."""
    with shared.transaction(Access.READ) as repo:
        cipher = repo.cipher
    for table in REPEATS:
        with ExitStack() as stack:
            cursor = stack.enter_context(psycopg.connect(server.url(schema))).cursor()
            cursor.execute(f"TRUNCATE {table}")  # which spares the write-ahead log
            loading = stack.enter_context(cursor.copy(f"COPY {table} ({COLUMNS[table]}) FROM STDIN (FORMAT binary)"))
            types = {"people": "text text int8 int4 text text text bytea text int8", "changes": "int8 text text"}
            loading.set_types(types.get(table, "text " * 4 + "bytea " * (1 + (table == "views"))).split())
            for start in range(0, size, FETCHED):
                with local.snapshot() as repo:
                    rows = repo._select(table, "rowid > ? AND rowid <= ?", start, start + FETCHED)
                for each in (rows := encrypted_rows(table, rows, cipher)):
                    loading.write_row(each)
                with shared._local.transaction(Access.CHANGE) as copy:
                    Repository(copy).insert(table, rows if start + FETCHED < size else [])
    server.sql("ANALYZE")


def cpu_clock(server):
    return lambda: time.process_time() + server.cpu_s()


def enrolled(pipeline, people, views, clock):
    start = clock()
    service, samples = (
        AttemptService(people.gallery, pipeline.matcher, people.data),
        [Sample(Reading(None, v)) for v in views],
    )
    assert service.enrol("Newcomer", samples, "left", "").views == len(views)
    middle = clock()
    people.erase("Newcomer")
    return middle - start, clock() - middle


def compare(pipeline, stations, eyes, clock):
    """In turns, so that both meet the same load."""
    times = {kind: [] for kind in stations}
    for number in range(TRIALS + 1):
        for kind, people in stations.items():
            people.gallery.search.refresh()
            name, identify_s = identified(pipeline, people.gallery, eyes[number][1], clock)
            assert name == f"Real {number}"
            newcomer = eyes[REAL + number]
            stranger_s = identified(pipeline, people.gallery, newcomer[0], clock)[1]
            one_s, four_s = (enrolled(pipeline, people, newcomer[:count], clock) for count in (1, 4))
            times[kind].append((identify_s, stranger_s, one_s[0], *four_s))
    (local, shared) = ([median(column) for column in zip(*each[1:], strict=True)] for each in times.values())
    labels = ("identify", "identify a stranger", "enrol one view", "enrol four views", "erase")
    row("", "local, ms", "in identifications", "shared, ms", "shared / local")
    for label, ours, theirs in zip(labels, local, shared, strict=True):
        row(label, f"{1000 * ours:.0f}", f"{ours / local[0]:.2f}", f"{1000 * theirs:.0f}", f"{theirs / ours:.2f}")


def restart(server, schema, out, key, clock):
    """Others change people while the station is off."""
    other = Gallery(out / "other", GallerySettings(server.url(schema), key))
    for number in range(CHANGED):
        with other.transaction(Access.CHANGE) as repo:  # `change` would also fetch a whole copy
            repo.put(repo.person(f"00000000-0000-0000-0000-{REAL + number:012x}").changed(suspended=True))
    with closing(Link(server)) as link:
        start = clock()
        Gallery(out / "shared", GallerySettings(server.url(schema, port=link.port), key)).search.refresh()
        row(f"restart after {CHANGED} changes", f"{link.fetched / 1e6:.2f} MB fetched", f"{clock() - start:.1f} s")


def main(real_set, out, size=1_000_000):
    keep_to_one_core()
    pipeline, out, size = Pipeline(load_bundle()), Path(out), int(size)
    eyes = [views for views in eyes_of(Path(real_set), pipeline) if len(views) >= 4]
    real = [Reference(f"Real {number}", "left", views[0]) for number, views in enumerate(eyes[:REAL])]
    local = local_gallery(out / f"local-{size}", size, real, [view for views in eyes for view in views])
    (key := out / "key").unlink(missing_ok=True), make_key(key)
    with ExitStack() as stack:
        server = stack.enter_context(closing(Server("wal_level=minimal", "max_wal_senders=0", "autovacuum=off")))
        for folder in ("shared", "other"):
            stack.callback(shutil.rmtree, out / folder, ignore_errors=True)
        settings, clock = GallerySettings(server.url(schema := server.new_schema()), key), cpu_clock(server)
        stations = {
            "local": People(local.path.parent, jobs=1),
            "shared": People(out / "shared", settings=settings, jobs=1),
        }
        fill(server, schema, shared := stations["shared"].gallery, local, size)
        start = clock()
        shared.catch_up()
        row("a first fetch", f"{FETCHED / (clock() - start):,.0f} views a second")
        for kind, people in stations.items():
            start = clock()
            people.gallery.search.refresh()
            row(f"{kind}: loading {people.gallery.search.count:,} sketches", f"{clock() - start:.1f} s")
        compare(pipeline, stations, eyes, clock)
        restart(server, schema, out, key, clock)


if __name__ == "__main__":
    main(*sys.argv[1:])
