"""Dropping old history, a little at a time, so that no commit is long."""

import time

from ...common import limits
from ...common.database import Connection
from . import counters, events

_STEP_ROWS = 500
_STEP_BYTES = 16 * limits.MIB
_FRESH_SECONDS = 5  # a client may still be reading
_SPARE_PAGES = 256
_VACUUM_PAGES = 1000


def drop_some(db: Connection, keep_seconds: float, keep_bytes: int) -> bool:
    """One step. Whether there is more to do."""
    now = time.time()
    expired = now - keep_seconds if keep_seconds else 0
    size = _bytes_in_use(db)
    excess = size - keep_bytes if keep_bytes else 0
    rows = 0
    for when, job, number, weight in _oldest(db, now - _FRESH_SECONDS if excess > 0 else expired, expired):
        freed = size - _bytes_in_use(db) if rows else 0
        if rows >= _STEP_ROWS or freed > _STEP_BYTES or (when >= expired and freed >= excess):
            break
        _drop(db, job, number)
        rows += weight
    if (spare := _pragma(db, "freelist_count")) > _SPARE_PAGES:
        for _ in range(min(spare, _VACUUM_PAGES)):
            db.execute("PRAGMA incremental_vacuum(1)")
    return rows > 0 or spare > _SPARE_PAGES + _VACUUM_PAGES


def _oldest(db: Connection, before: float, expired: float) -> list[tuple[float, int | None, int | None, int]]:
    """Jobs and lone events, oldest first. A job stays while a result may yet come, unless it is past its age."""
    jobs = db.execute(
        "SELECT id / 1e6, id, NULL, size FROM jobs WHERE id < :before * 1e6"
        " AND (SELECT time FROM events WHERE job = id ORDER BY number DESC LIMIT 1) < :before"
        " AND NOT EXISTS (SELECT 1 FROM targets WHERE job = id AND state <> 'done'"
        "  AND (outcome IS NULL OR id >= :expired * 1e6)) ORDER BY id LIMIT :rows",
        {"before": before, "expired": expired, "rows": _STEP_ROWS},
    ).fetchall()
    lone = db.execute(
        "SELECT time, NULL, number, 1 FROM events WHERE job IS NULL ORDER BY number LIMIT ?", (_STEP_ROWS,)
    )
    return sorted([*jobs, *(event for event in lone if event[0] < before)], key=lambda entry: entry[0])


def _drop(db: Connection, job: int | None, number: int | None) -> None:
    if job is None:
        db.execute("DELETE FROM events WHERE number = ?", (number,))
    else:
        [number] = db.execute("SELECT max(number) FROM events WHERE job = ?", (job,)).fetchone()
        for table, column in (("events", "job"), ("targets", "job"), ("jobs", "id")):
            db.execute(f"DELETE FROM {table} WHERE {column} = ?", (job,))
    counters.raise_to(db, events.DROPPED_COUNTER, number or 0)


def _bytes_in_use(db: Connection) -> int:
    return (_pragma(db, "page_count") - _pragma(db, "freelist_count")) * _pragma(db, "page_size")


def _pragma(db: Connection, name: str) -> int:
    return int(db.execute(f"PRAGMA {name}").fetchone()[0])
