"""Dropping old history, a little at a time, so that no commit is long."""

import heapq
import time
from collections.abc import Iterator
from typing import NamedTuple

from ...common import limits
from ...common.database import Connection, SqliteConnection
from . import counters, events, reactions, tally
from .paging import marks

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
    is_file = isinstance(db, SqliteConnection)
    if keep_bytes and not is_file and tally.count_some(db):
        return True
    excess = (db.bytes_in_use() if is_file else tally.total(db)) - keep_bytes if keep_bytes else 0
    oldest = _oldest(db, min(now - _FRESH_SECONDS, now if excess > 0 else expired), expired)
    step, freed = [], 0
    for old, weight in zip(oldest, _weights(db, oldest), strict=True):
        if freed > _STEP_BYTES or (old.time >= expired and freed >= excess):
            break
        step.append(old)
        freed += weight
    _drop(db, step)
    return db.shrink() or bool(step)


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
        f"SELECT id / 1e6, size, id, NULL FROM jobs WHERE id < :last AND ({waits} IS NULL LIMIT 1) IS NULL"
        f" AND (id < :expired OR ({waits} = 'unknown' AND state <> 'done' LIMIT 1) IS NULL)"
        " AND (SELECT time FROM events WHERE job = id ORDER BY number DESC LIMIT 1) < :before"
        f" ORDER BY id LIMIT {_STEP_ROWS}"
    )
    bounds = {"before": before, "last": int(before * 1e6), "expired": int(expired * 1e6)}
    return map(_Old._make, db.execute(select, bounds))


def _lone_events(db: Connection, before: float) -> Iterator[_Old]:
    select = "SELECT time, 1, NULL, number FROM events WHERE job IS NULL ORDER BY job, number LIMIT ?"
    return (old for old in map(_Old._make, db.execute(select, (_STEP_ROWS,))) if old.time < before)


def _events_of(step: list[_Old]) -> Iterator[tuple[str, list[int]]]:
    """Tests that find them, each with its parameters."""
    jobs, lone = [old.job for old in step if old.job is not None], [old.event for old in step if old.event is not None]
    return ((f"{column} IN {marks(keys)}", keys) for column, keys in (("job", jobs), ("number", lone)) if keys)


def _weights(db: Connection, step: list[_Old]) -> list[int]:
    select = f"SELECT job, CASE WHEN job IS NULL THEN number END, sum({tally.WEIGHT}) FROM events"
    weights = {
        (job, event): weight
        for test, keys in _events_of(step)
        for job, event, weight in db.execute(f"{select} WHERE {test} GROUP BY 1, 2", keys)
    }
    return [weights[old.job, old.event] for old in step]


def _drop(db: Connection, step: list[_Old]) -> None:
    for test, keys in _events_of(step):
        tally.subtract(db, test, keys)
        dropped = db.execute(f"SELECT number FROM events WHERE {test}", keys).fetchall()
        db.execute(f"DELETE FROM events WHERE {test}", keys)
        counters.raise_to(db, events.DROPPED_COUNTER, max(dropped)[0])
    if jobs := [old.job for old in step if old.job is not None]:
        db.execute(f"DELETE FROM targets WHERE job IN {marks(jobs)}", jobs)
        kinds = list({kind for (kind,) in db.execute(f"SELECT kind FROM jobs WHERE id IN {marks(jobs)}", jobs)})
        db.execute(f"DELETE FROM jobs WHERE id IN {marks(jobs)}", jobs)
        unused = "(SELECT 1 FROM jobs WHERE kind = kinds.id LIMIT 1) IS NULL"
        db.execute(f"DELETE FROM kinds WHERE id IN {marks(kinds)} AND {unused}", kinds)
