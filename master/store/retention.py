"""Dropping old history, a little at a time, so that no commit is long."""

import heapq
import time
from collections.abc import Iterator
from typing import NamedTuple

from ...common import limits
from ...common.database import Connection
from . import counters, events, reactions

_STEP_ROWS = 500
_STEP_BYTES = 16 * limits.MIB
_FRESH_SECONDS = 5  # a client may still be reading


class _Old(NamedTuple):
    """A job, or else an event that belongs to none."""

    time: float
    rows: int
    job: int | None
    event: int | None


def drop_some(db: Connection, keep_seconds: float, keep_bytes: int) -> bool:
    """One step. Whether there is more to do."""
    now = time.time()
    expired = min(now - keep_seconds, reactions.unread_since(db) or now) if keep_seconds else 0
    size = db.bytes_in_use()
    excess = size - keep_bytes if keep_bytes else 0
    dropped = 0
    for old in _oldest(db, min(now - _FRESH_SECONDS, now if excess > 0 else expired), expired):
        freed = size - db.bytes_in_use()
        if freed > _STEP_BYTES or (old.time >= expired and freed >= excess):
            break
        _drop(db, old)
        dropped += 1
    return db.shrink() or dropped > 0


def _oldest(db: Connection, before: float, expired: float) -> list[_Old]:
    """One step's worth, oldest first."""
    step, rows = [], 0
    for old in heapq.merge(_ended_jobs(db, before, expired), _lone_events(db, before), key=lambda old: old.time):
        step.append(old)
        if (rows := rows + old.rows) >= _STEP_ROWS:
            break
    return step


def _ended_jobs(db: Connection, before: float, expired: float) -> Iterator[_Old]:
    """A job stays while it is queued or running. A minion's silence holds it only until it is past its age."""
    waits = "SELECT 1 FROM targets INDEXED BY targets_by_outcome WHERE job = id AND outcome IS NOT 'ok' AND outcome"
    select = (
        f"SELECT id / 1e6, size, id, NULL FROM jobs WHERE id < :before * 1e6 AND NOT EXISTS ({waits} IS NULL)"
        f" AND (id < :expired * 1e6 OR NOT EXISTS ({waits} = 'unknown' AND state <> 'done'))"
        " AND (SELECT time FROM events WHERE job = id ORDER BY number DESC LIMIT 1) < :before ORDER BY id"
    )
    return map(_Old._make, db.execute(select, {"before": before, "expired": expired}))


def _lone_events(db: Connection, before: float) -> Iterator[_Old]:
    select = "SELECT time, 1, NULL, number FROM events WHERE job IS NULL ORDER BY number LIMIT ?"
    return (old for old in map(_Old._make, db.execute(select, (_STEP_ROWS,))) if old.time < before)


def _drop(db: Connection, old: _Old) -> None:
    number = old.event
    if old.job is None:
        db.execute("DELETE FROM events WHERE number = ?", (number,))
    else:
        [number] = db.execute("SELECT max(number) FROM events WHERE job = ?", (old.job,)).fetchone()
        db.execute("DELETE FROM events WHERE job = ?", (old.job,))
        db.execute("DELETE FROM targets WHERE job = ?", (old.job,))
        [kind] = db.execute("DELETE FROM jobs WHERE id = ? RETURNING kind", (old.job,)).fetchall()
        db.execute("DELETE FROM kinds WHERE id = ? AND NOT EXISTS (SELECT 1 FROM jobs WHERE kind = kinds.id)", kind)
    counters.raise_to(db, events.DROPPED_COUNTER, number or 0)
