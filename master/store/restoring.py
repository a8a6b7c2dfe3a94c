"""Making an older copy of the store safe to run on. It knows nothing of what happened after it was taken."""

import time

from ...common.clock import format_time
from ...common.codec import pack
from ...common.database import Connection
from ...common.jobs.jid import jid_of, next_tick
from . import counters, reactions, targets

RESTORE_TAG = "salt/event/restore"


def resume_from_backup(db: Connection, taken: float, last_tick: int) -> list[str]:
    """`last_tick` is the latest jid that is known to have been given out. Gives the jobs that had not ended."""
    tick = next_tick(max(counters.get(db, "jid") or 0, last_tick), local=False)
    counters.raise_to(db, "jid", tick)
    # Numbers that were given out since the backup must not come again, or a follower would skip events.
    # No log gains an event each microsecond, so the time is past them all.
    db.execute(
        "INSERT INTO events (number, time, tag, data) VALUES (?, ?, ?, ?)",
        (tick, time.time(), RESTORE_TAG, pack({"taken": format_time(taken)})),
    )
    db.announce("event", None)
    reactions.skip_to(db, tick - 1)
    for table in ("join_tokens", "join_token_uses"):  # they may have been used up, or revoked
        db.execute(f"DELETE FROM {table}")
    return _close_open_jobs(db, taken)


def _close_open_jobs(db: Connection, taken: float) -> list[str]:
    """None is sent again: it may have run, or been cancelled. A result that is still to come corrects the outcome."""
    reason = f"Outcome unknown: the master was restored from a backup of {format_time(taken)}, before this job ended."
    rows = db.execute("SELECT job, minion FROM targets WHERE state <> 'done'").fetchall()
    for job, minion in rows:
        targets.name_outcome(db, job, minion, "unknown", reason, final=True)
    for table in ("sealed_jobs", "rollouts", "schedule_claims"):
        db.execute(f"DELETE FROM {table}")
    return sorted({jid_of(job) for job, _ in rows})
