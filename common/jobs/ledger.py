"""The durable record of every job that this daemon has taken or refused.

A jid enters before its job starts, and enters once: that is what makes a job run at most once. It is open
until the master has stored the result.
"""

import time
from collections.abc import Callable, Collection
from typing import Literal, NamedTuple

from ..clock import uptime
from ..database import Connection
from ..records import decode, encode
from .model import Job, Result
from .processes import ProcessId

FILE_NAME = "ledger.sqlite"
_KEEP_CLOSED_SECONDS = 7 * 86400  # in case the master is restored from a backup, and asks again

MIGRATIONS = [
    """
    CREATE TABLE identity (id TEXT NOT NULL);
    INSERT INTO identity VALUES (lower(hex(randomblob(16))));
    CREATE TABLE jobs (
        jid TEXT PRIMARY KEY,
        job BLOB,
        process BLOB,  -- if it was started
        refusal BLOB,  -- if it was not
        closed REAL
    ) WITHOUT ROWID;
    CREATE INDEX jobs_by_closed ON jobs (closed) WHERE closed IS NOT NULL;
    CREATE TABLE schedule (
        name TEXT PRIMARY KEY,
        timing_hash INTEGER NOT NULL,
        due REAL,
        since REAL NOT NULL,
        paused INTEGER NOT NULL,
        runs INTEGER NOT NULL DEFAULT 0,
        skips INTEGER NOT NULL DEFAULT 0,
        last_jid TEXT,
        last_run REAL,
        last_outcome TEXT,
        last_skip REAL,
        last_skip_reason TEXT
    ) WITHOUT ROWID;
    CREATE TABLE schedule_changes (name TEXT PRIMARY KEY, change BLOB NOT NULL) WITHOUT ROWID
    """,
    """
    CREATE TABLE beacon_changes (name TEXT PRIMARY KEY, change BLOB NOT NULL);
    CREATE TABLE beacon_memory (name TEXT PRIMARY KEY, module TEXT NOT NULL, memory BLOB NOT NULL);
    CREATE TABLE beacon_events (number INTEGER PRIMARY KEY, token TEXT NOT NULL UNIQUE, event BLOB NOT NULL)
    """,
]

Verdict = Literal["new", "open", "closed", "late"]
# Another write that must be committed with the entry, or not at all.
Companion = Callable[[Connection], object]


class Entry(NamedTuple):
    job: Job
    process: ProcessId | None
    refusal: Result | None


def identity(db: Connection) -> str:
    return str(db.execute("SELECT id FROM identity").fetchone()[0])


def look_up(db: Connection, jid: str) -> Verdict:
    known = db.execute("SELECT closed FROM jobs WHERE jid = ?", (jid,)).fetchone()
    return "new" if not known else "open" if known[0] is None else "closed"


def enter(db: Connection, entry: Entry, by: float | None, companion: Companion | None) -> Verdict:
    """Enter a job unless it is known already, or `uptime()` has passed `by`."""
    if (verdict := look_up(db, entry.job.jid)) != "new":
        return verdict
    if by is not None and uptime() >= by:
        return "late"
    entry = entry._replace(job=entry.job.masked())
    db.execute("INSERT INTO jobs VALUES (?, ?, ?, ?, NULL)", (entry.job.jid, *(e and encode(e) for e in entry)))
    if companion:
        companion(db)
    return "new"


def open_entries(db: Connection, except_jids: Collection[str]) -> list[Entry]:
    return [
        Entry(decode(job, Job), process and decode(process, ProcessId), refusal and decode(refusal, Result))
        for jid, job, process, refusal in db.execute("SELECT jid, job, process, refusal FROM jobs WHERE closed IS NULL")
        if jid not in except_jids
    ]


def close(db: Connection, jids: Collection[str]) -> None:
    """Nobody can send a local job again, so only the master's are remembered."""
    now = time.time()
    db.executemany("DELETE FROM jobs WHERE jid = ?", [(jid,) for jid in jids if int(jid) % 2])
    # A job that was refused on a full disk has no entry yet.
    db.executemany("REPLACE INTO jobs (jid, closed) VALUES (?, ?)", [(jid, now) for jid in jids if not int(jid) % 2])
    db.execute("DELETE FROM jobs WHERE closed < ?", (now - _KEEP_CLOSED_SECONDS,))
