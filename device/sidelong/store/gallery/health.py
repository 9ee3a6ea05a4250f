"""Whether the gallery can accept anyone, and how far behind each station is."""

from dataclasses import dataclass

from sidelong.errors import InputError
from sidelong.store.gallery.databases.database import Access
from sidelong.store.gallery.identity import read_identity
from sidelong.store.gallery.sealing import read_keys
from sidelong.store.gallery.storage import ANSWER_S, Storage

SILENT_S = 30.0  # a station that has not reported for this long is taken to be off


@dataclass(frozen=True)
class Health:
    ok: bool  # whether anyone can be accepted
    detail: str | None  # what is wrong
    shared: bool
    reachable: bool
    behind: int  # changes that the copy lacked when the server was last heard
    waiting: int  # audit entries on disk
    unfinished_erasures: int
    set_aside: int  # damaged views that searches have met
    offline_left_s: float | None  # None while the server answers


@dataclass(frozen=True)
class StationState:
    id: str
    name: str
    silent_s: float  # since it last reported
    running: bool
    behind: int  # changes
    unfinished_erasures: int
    keys: tuple[str, ...]  # the ids of those that it holds


def health_of(storage: Storage, trouble: str | None, waiting: int, set_aside: int) -> Health:
    """Asks no database."""
    away = storage.server.failure if storage.server else None
    left_s = storage.offline_left_s if away else None
    detail = f"{away}. Deciding from the copy for {left_s:.0f} s more" if left_s else away or trouble
    ok, unfinished = bool(left_s) or not detail, len(storage.ledger.unfinished())
    return Health(ok, detail, bool(storage.server), not away, storage.behind, waiting, unfinished, set_aside, left_s)


def report_station(storage: Storage, change: int) -> None:
    """Tells the server that this station has dealt with every change up to that one."""
    if not (storage.server and storage.settings.key and (identity := read_identity(storage.data))):
        return
    row = identity.station, storage.settings.station, change, len(storage.ledger.unfinished())
    with storage.source(Access.AUDIT, timeout_s=ANSWER_S) as records:
        records.db.execute("SET LOCAL synchronous_commit = off")  # it is sent again within seconds
        records.db.execute(
            "INSERT INTO stations VALUES (?, ?, now(), ?, ?, ?) ON CONFLICT (id) DO UPDATE SET "
            "(name, seen, change, unfinished_erasures, keys) = "
            "(excluded.name, excluded.seen, excluded.change, excluded.unfinished_erasures, excluded.keys)",
            *row,
            " ".join(read_keys(storage.settings.key)),
        )


def stations(storage: Storage) -> list[StationState]:
    """Those that have ever run on a shared gallery."""
    if not storage.server:
        return []
    query = "SELECT id, name, extract(epoch FROM now() - seen)::float, change, unfinished_erasures, keys FROM stations"
    with storage.source(Access.READ) as records:
        latest, rows = records.db.last_change()[0], records.db.execute(f"{query} ORDER BY name, id")
    return [
        StationState(station, name, silent_s, silent_s < SILENT_S, abs(latest - change), unfinished, (*keys.split(),))
        for station, name, silent_s, change, unfinished, keys in rows
    ]


def forget_station(storage: Storage, station_id: str) -> None:
    with storage.source(Access.CHANGE) as records:
        if not (storage.server and records.db.execute("DELETE FROM stations WHERE id = ? RETURNING id", station_id)):
            raise InputError(f"No station has the id {station_id!r}")
