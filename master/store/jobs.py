"""Jobs entering the store: those that an operator publishes, and those that a minion reports."""

import random
import time
from typing import NamedTuple

import msgspec

from ...common.database import Connection
from ...common.jobs.jid import jid_of, next_tick, tick_of
from ...common.jobs.model import Job, Result
from ...common.records import decode, encode
from ..jobs.batching import Rollout
from . import counters, events, rollouts, targets

_LONGEST_SEARCHABLE = 500


class Plan(NamedTuple):
    """What to do with each target of a new job."""

    send: list[str]
    hold: list[str]
    unreachable: dict[str, str]  # with the reason
    deadline: float
    followed: bool = False
    rollout: Rollout | None = None  # then nothing is sent yet, and those in `hold` wait for their turn


class Published(NamedTuple):
    id: int
    job: Job
    targets: list[str]
    is_new: bool


def publish(db: Connection, draft: Job, token: str, plan: Plan, sealed: bytes | None) -> Published | None:
    """Give the job its jid and its rows. None if it has no target."""
    if known := db.execute("SELECT id, spec FROM jobs WHERE token = ?", (token,)).fetchone():
        return Published(known[0], decode(known[1], Job), minions_of(db, known[0]), is_new=False)
    minions = sorted([*plan.send, *plan.hold, *plan.unreachable])
    if not minions:
        return None
    tick = next_tick(counters.get(db, "jid") or 0, local=False)
    counters.raise_to(db, "jid", tick)
    job = msgspec.structs.replace(draft, jid=jid_of(tick))
    _insert(db, tick, job, len(minions), token=token, deadline=plan.deadline)
    if plan.followed:
        follow(db, tick)
    if sealed:
        db.execute("INSERT INTO sealed_jobs VALUES (?, ?)", (tick, sealed))
    events.append(db, f"salt/job/{job.jid}/new", {"minions": minions}, tick)
    sending, due = set(plan.send), plan.deadline + targets.ACKNOWLEDGEMENT_SECONDS
    held = ("waiting", None) if plan.rollout else ("queued", due)
    db.executemany(
        "INSERT INTO targets (job, minion, state, due) VALUES (?, ?, ?, ?)",
        [(tick, minion, *(("sent", due) if minion in sending else held)) for minion in minions],
    )
    if plan.rollout:
        rollouts.add(db, tick, plan.rollout)
    else:
        targets.announce_sending(db, tick, plan.send)
        targets.announce_sending(db, tick, plan.hold, are_queued=True)
    for minion, reason in plan.unreachable.items():
        targets.name_outcome(db, tick, minion, "unreachable", reason, final=True)
    return Published(tick, job, minions, is_new=True)


def cancel(db: Connection, job: int, user: str) -> list[str]:
    """End what has not been sent. Gives the minions that have yet to be told."""
    update = "UPDATE jobs SET cancelled = ? WHERE id = ? AND cancelled IS NULL"
    is_open = targets.in_states(db, job, "waiting", "queued", "sent", "running")
    if is_open and db.execute(update, (f"Cancelled by {user}.", job)).rowcount:
        events.append(db, f"salt/job/{jid_of(job)}/cancel", {"by": user}, job)
        rollouts.stop(db, job, f"{user} cancelled it")
        for minion in targets.in_states(db, job, "queued"):
            targets.name_outcome(db, job, minion, "cancelled", f"Not sent: {user} cancelled the job.", final=True)
    return targets.announce_sending(db, job, targets.in_states(db, job, "sent", "running"))


def follow(db: Connection, job: int) -> list[str]:
    """Ask for the output of the job's commands as it comes. Gives the minions that have yet to be told."""
    is_news = db.execute("UPDATE jobs SET followed = 1 WHERE id = ? AND followed = 0", (job,)).rowcount
    return targets.announce_sending(db, job, targets.in_states(db, job, "sent", "running") if is_news else [])


def record_local(db: Connection, minion: str, job: Job, result: Result, oldest: float) -> None:
    """Store a job that ran without being published, with its result."""
    known = db.execute("SELECT id FROM jobs WHERE jid = ? AND origin = ?", (job.jid, minion)).fetchone()
    job_id = known[0] if known else _free_id(db, tick_of(job.jid), oldest)
    if not known:
        _insert(db, job_id, job, 1, origin=minion, outcome=result.outcome)
        db.execute("INSERT INTO targets (job, minion, state) VALUES (?, ?, 'sent')", (job_id, minion))
    targets.finished(db, job_id, minion, result)


def minions_of(db: Connection, job: int) -> list[str]:
    return [minion for (minion,) in db.execute("SELECT minion FROM targets WHERE job = ? ORDER BY minion", (job,))]


def _free_id(db: Connection, claimed_tick: int, oldest: float) -> int:
    """A minion's wrong clock must not put its job in the future, or so far back that it expires at once."""
    tick = claimed_tick if oldest < claimed_tick / 1e6 < time.time() else next_tick(0, local=True)
    reach = 1
    while db.execute("SELECT 1 FROM jobs WHERE id = ?", (tick,)).fetchone():
        # One cron line on a large fleet fills every tick of some milliseconds, so the steps must grow.
        tick, reach = tick + 2 * random.randint(1, reach), 2 * reach
    return tick


def _insert(
    db: Connection,
    job_id: int,
    job: Job,
    size: int,
    *,
    origin: str = "",
    outcome: str = "",
    token: str | None = None,
    deadline: float = 0,
) -> None:
    tgt = job.tgt if isinstance(job.tgt, str) else ",".join(job.tgt)
    kind = _kind(db, [origin, *map(storable, (job.fun, tgt, job.user, job.schedule or "")), outcome])
    db.execute(
        "INSERT INTO jobs (id, jid, origin, token, kind, deadline, size, spec) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (job_id, job.jid, origin, token, kind, deadline, size, encode(job)),
    )


def _kind(db: Connection, values: list[str]) -> int:
    columns, row = "(minion, fun, tgt, user, schedule, outcome)", "(?, ?, ?, ?, ?, ?)"
    select = f"SELECT id FROM kinds WHERE {columns} = {row}"
    if not (known := db.execute(select, values).fetchall()):
        db.execute(f"INSERT INTO kinds {columns} VALUES {row}", values)
        known = db.execute(select, values).fetchall()
    return int(known[0][0])


def storable(text: str) -> str:
    """Text for a column that is searched: short, and valid UTF-8 without NUL."""
    return text[:_LONGEST_SEARCHABLE].replace("\0", "\\x00").encode(errors="backslashreplace").decode()
