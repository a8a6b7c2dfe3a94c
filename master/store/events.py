"""The numbered event log. An event is committed with the change that it reports."""

import fnmatch
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...common.codec import pack
from ...common.database import Connection
from . import counters
from .paging import filling, marks

DROPPED_COUNTER = "last dropped event"
_SCAN_ROWS = 5000


class Filter(NamedTuple):
    only: Sequence[str] = ()  # globs on the tag; none is all
    never: Sequence[str] = ()


class Page(NamedTuple):
    events: list[tuple[int, float, str, int | None, str | None, bytes]]  # number, time, tag, job, minion, data
    jobs: dict[int, bytes]  # those that the events are about
    scanned_to: int
    has_more: bool
    gone_to: int  # the highest number after the page's start that retention has dropped, or 0


def append(db: Connection, tag: str, data: Mapping[str, Any], job: int | None = None) -> None:
    db.execute("INSERT INTO events (time, tag, job, data) VALUES (?, ?, ?, ?)", (time.time(), tag, job, pack(data)))
    db.announce("event", job)


def append_results(db: Connection, job: int, jid: str, results: list[tuple[str, bytes]]) -> None:
    """Each is a minion and its packed result."""
    now = time.time()
    db.executemany(
        "INSERT INTO events (time, tag, job, minion, data) VALUES (?, ?, ?, ?, ?)",
        [(now, f"salt/job/{jid}/ret/{minion}", job, minion, packed) for minion, packed in results],
    )
    db.announce("event", job)


def append_from_minion(db: Connection, minion: str, tag: str, packed_data: bytes, token: str, depth: int = 0) -> None:
    """A second event with the same token is the first one sent again."""
    db.execute(
        "INSERT INTO events (time, tag, minion, token, data, depth) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        (time.time(), tag, minion, f"{minion}/{token}", packed_data, depth or None),
    )
    db.announce("event", None)


def append_once(db: Connection, tag: str, data: Mapping[str, Any], token: str, depth: int | None) -> None:
    """For an event of the master's own, whose caller may repeat it after a restart."""
    if not db.execute("SELECT 1 FROM events WHERE token = ?", (token,)).fetchone():
        append(db, tag, data)
        db.execute("UPDATE events SET token = ?, depth = ? WHERE number = ?", (token, depth, extent(db)[1]))


def extent(db: Connection) -> tuple[int, int]:
    """The highest number that retention has dropped, and the latest."""
    dropped = counters.get(db, DROPPED_COUNTER) or 0
    return dropped, max(dropped, db.execute("SELECT coalesce(max(number), 0) FROM events").fetchone()[0])


def page_after(db: Connection, after: int, wanted: Filter, most: int, most_bytes: int) -> Page:
    only, never = (
        re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)").match
        for globs in (wanted.only or ["*"], wanted.never)
    )
    select = f"SELECT number, tag, job, length(data) FROM events WHERE number > ? ORDER BY number LIMIT {_SCAN_ROWS}"
    dropped = counters.get(db, DROPPED_COUNTER) or 0
    gone_to = dropped if after < dropped else 0
    passing, scanned = [], 0
    rows = db.execute(select, (after,))
    for after, tag, job, size in rows:
        scanned += 1
        if only(tag) and not never(tag):
            passing.append((after, job, size))
            if len(passing) >= most:
                break
    numbers, is_full = filling(_sizes_with_jobs(db, passing), most_bytes)
    events = _rows(db, "SELECT number, time, tag, job, minion, data FROM events WHERE number", numbers)
    jobs = dict(_rows(db, "SELECT id, spec FROM jobs WHERE id", list({event[3] for event in events} - {None})))
    has_more = is_full or len(passing) >= most or scanned == _SCAN_ROWS
    return Page(events, jobs, numbers[-1] if is_full else after if has_more else max(after, dropped), has_more, gone_to)


def _sizes_with_jobs(db: Connection, events: list[tuple[int, int | None, int]]) -> Iterator[tuple[int, int]]:
    """The first job is free, or a large one would go again with each result."""
    jobs = list(dict.fromkeys(job for _, job, _ in events if job is not None))
    uncounted = dict(_rows(db, "SELECT id, length(spec) FROM jobs WHERE id", jobs[1:]))
    return ((number, size + uncounted.pop(job, 0)) for number, job, size in events)


def _rows(db: Connection, select: str, keys: list[int]) -> list[Any]:
    return db.execute(f"{select} IN {marks(keys)} ORDER BY 1", keys).fetchall() if keys else []
