"""Scheduled runs on a shared store. A run is claimed before it starts, and the claim lasts until it has ended."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from ...common.database import Connection
from ...common.jobs.model import Job, for_history, without_return
from ...common.records import decode, encode
from ...common.scheduling import state
from ..config import MASTER_ID
from . import jobs

_MASTER_GONE = "Outcome unknown: its master went away, before or after starting it. It is not run again."


class Claim(NamedTuple):
    job: Job
    master: str
    is_master_gone: bool
    outcome: str | None  # of its real result, once that is stored


def add(db: Connection, job: Job, master: str) -> None:
    db.execute("INSERT INTO schedule_claims VALUES (?, ?, ?)", (job.jid, master, encode(job.masked())))


def owed_starts(db: Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM schedule_owed")}


def set_owed_starts(db: Connection, names: Iterable[str]) -> None:
    db.execute("DELETE FROM schedule_owed")
    db.executemany("INSERT INTO schedule_owed VALUES (?)", [(name,) for name in names])


def owe_every_start(db: Connection) -> None:
    """The leader then drops the entries that have no `run_on_start`."""
    set_owed_starts(db, state.cursors(db))


def drop_owed_start(db: Connection, name: str) -> None:
    db.execute("DELETE FROM schedule_owed WHERE name = ?", (name,))


def listing(db: Connection) -> list[Claim]:
    rows = db.execute(
        "SELECT job, master, master NOT IN (SELECT name FROM masters),"
        " (SELECT outcome FROM jobs JOIN targets ON targets.job = id WHERE jobs.jid = claim.jid AND origin = ?"
        " AND outcome <> 'unknown')"
        " FROM schedule_claims AS claim ORDER BY jid",
        (MASTER_ID,),
    )
    return [Claim(decode(job, Job), *rest) for job, *rest in rows]


def settle(db: Connection, master: str, running: list[Job], ended: Mapping[str, tuple[str, str]]) -> None:
    """Take what `master` knows of its own runs, and close the claims of others that are known to be over or lost."""
    for job in running:  # it has restarted under a new name, or was taken for gone
        db.execute("DELETE FROM schedule_claims WHERE jid = ?", (job.jid,))
        add(db, job, master)
    for jid, (name, outcome) in ended.items():
        _close(db, name, jid, outcome)
    for job, holder, is_master_gone, stored in listing(db):
        if stored and holder != master:
            _close(db, job.schedule or "", job.jid, stored)
        elif is_master_gone and holder != master:
            own_job = for_history(msgspec.structs.replace(job, tgt=MASTER_ID))
            jobs.record_local(db, MASTER_ID, own_job, without_return(job, "unknown", _MASTER_GONE), 0)
            _close(db, job.schedule or "", job.jid, "unknown")


def _close(db: Connection, name: str, jid: str, outcome: str) -> None:
    state.note_outcome(db, name, jid, outcome)
    db.execute("DELETE FROM schedule_claims WHERE jid = ?", (jid,))
