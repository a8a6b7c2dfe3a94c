"""Scheduled runs on a shared store. A run is claimed before it starts, and the claim lasts until it has ended."""

from collections.abc import Mapping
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
    outcome: str | None  # of its result, once that is stored


def add(db: Connection, job: Job, master: str) -> None:
    db.execute("INSERT INTO schedule_claims VALUES (?, ?, ?)", (job.jid, master, encode(job.masked())))


def listing(db: Connection) -> list[Claim]:
    rows = db.execute(
        "SELECT job, master, master NOT IN (SELECT name FROM masters),"
        " (SELECT outcome FROM jobs JOIN targets ON targets.job = id WHERE jobs.jid = claim.jid AND origin = ?)"
        " FROM schedule_claims AS claim ORDER BY jid",
        (MASTER_ID,),
    )
    return [Claim(decode(job, Job), *rest) for job, *rest in rows]


def settle(db: Connection, master: str, running: list[Job], ended: Mapping[str, str]) -> None:
    """Take what `master` knows of its own runs, and close the claims of others that are known to be over or lost."""
    for job in running:  # it has restarted under a new name, or was taken for gone
        db.execute("DELETE FROM schedule_claims WHERE jid = ?", (job.jid,))
        add(db, job, master)
    own = {job.jid for job in running}
    for job, _, is_master_gone, stored in listing(db):
        outcome = ended.get(job.jid) or stored
        if job.jid in own or not (outcome or is_master_gone):
            continue
        if not outcome:
            own_job = for_history(msgspec.structs.replace(job, tgt=MASTER_ID))
            jobs.record_local(db, MASTER_ID, own_job, without_return(job, "unknown", _MASTER_GONE), 0)
        state.note_outcome(db, job.schedule or "", job.jid, outcome or "unknown")
        db.execute("DELETE FROM schedule_claims WHERE jid = ?", (job.jid,))
