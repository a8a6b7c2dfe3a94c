"""Giving a rollout's waiting targets their turn. All that it needs is in the rows, so it outlasts any restart."""

import time
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from ...common.database import Connection, SqliteConnection
from ...common.jobs.jid import jid_of
from ...common.records import decode, encode
from ..jobs.batching import Rollout, Standing
from . import events, masters, targets

_PAGE_ROWS = 200
_WAITING = "FROM targets LEFT JOIN minions USING (minion) WHERE job = ? AND state = 'waiting'"


class Turn(NamedTuple):
    started: list[str]  # now queued, and to be sent
    is_over: bool = False  # no target is left waiting
    due: float | None = None  # when time alone makes a difference
    take_by: float | None = None  # the deadline of those started


def add(db: Connection, job: int, rollout: Rollout) -> None:
    db.execute("INSERT INTO rollouts VALUES (?, ?)", (job, encode(rollout)))
    db.announce("rollout", job)


def open_ids(db: Connection) -> list[int]:
    return [job for (job,) in db.execute("SELECT job FROM rollouts")]


def advance(db: Connection, job: int, is_connected: Callable[[str], bool]) -> Turn:
    """Just after the master's start, a minion counts as online before it has connected again. It is waited for."""
    row = db.execute("SELECT spec FROM rollouts WHERE job = ?", (job,)).fetchone()
    if not row or not db.execute(f"SELECT 1 {_WAITING} LIMIT 1", (job,)).fetchone():
        return _end(db, job)
    rollout, now = decode(row[0], Rollout), time.time()
    rested_at = [when + rollout.wait for when in _ended_since(db, job, now - rollout.wait)] if rollout.wait else []
    standing = _standing(db, job, len(rested_at))
    if reason := rollout.reason_to_stop(standing):
        stop(db, job, reason)
        return Turn([], is_over=True)
    room = rollout.room(standing)
    if standing.running or not room or db.execute(f"SELECT 1 {_WAITING} AND online = 1 LIMIT 1", (job,)).fetchone():
        chosen = list(islice(filter(is_connected, _waiting_online(db, job)), room))
        targets.give_turn(db, job, chosen, now + rollout.timeout)
        return Turn(chosen, due=min(rested_at, default=None), take_by=now + rollout.timeout)
    if now < rollout.offline_until:
        return Turn([], due=rollout.offline_until)
    for minion, last_seen in db.execute(f"SELECT minion, last_seen {_WAITING} ORDER BY minion", (job,)).fetchall():
        targets.name_outcome(db, job, minion, "unreachable", targets.offline_reason(last_seen), final=True)
    return _end(db, job)


def stop(db: Connection, job: int, reason: str) -> None:
    """Targets that have begun are left to finish."""
    if waiting := [minion for (minion,) in db.execute(f"SELECT minion {_WAITING} ORDER BY minion", (job,))]:
        events.append(db, f"salt/job/{jid_of(job)}/stopped", {"reason": reason, "skipped": len(waiting)}, job)
    for minion in waiting:
        targets.name_outcome(db, job, minion, "skipped", f"Not started: the rollout stopped, as {reason}.", final=True)
    _end(db, job)


def _waiting_online(db: Connection, job: int) -> Iterator[str]:
    """Without those whose master has died. They are waited for, or they could lose their turn while they move."""
    select = f"SELECT minion, master {_WAITING} AND online = 1 AND minion > ? ORDER BY minion LIMIT {_PAGE_ROWS}"
    is_running, after = cache(lambda master: isinstance(db, SqliteConnection) or masters.is_connected(db, master)), ""
    while page := db.execute(select, (job, after)).fetchall():
        yield from (minion for minion, master in page if is_running(master))
        after = page[-1][0]


def _end(db: Connection, job: int) -> Turn:
    db.execute("DELETE FROM rollouts WHERE job = ?", (job,))
    return Turn([], is_over=True)


def _standing(db: Connection, job: int, resting: int) -> Standing:
    """A target that turned out not to run the job is no evidence about it, and does not count as started."""
    select = "SELECT outcome, count(*) FROM targets WHERE job = ? AND take_by IS NOT NULL GROUP BY outcome"
    counts = dict(db.execute(select, (job,)).fetchall())
    ok, running, silent = (counts.get(outcome, 0) for outcome in ("ok", None, "unknown"))
    failed = sum(counts.get(outcome, 0) for outcome in ("failed", "cancelled", "denied"))
    return Standing(ok + running + silent + failed, running, silent, resting, failed)


def _ended_since(db: Connection, job: int, since: float) -> list[float]:
    select = (
        "SELECT max(time) FROM events JOIN targets USING (job, minion)"
        " WHERE job = ? AND time > ? AND outcome IN ('ok', 'failed', 'cancelled') GROUP BY minion"
    )
    return [when for (when,) in db.execute(select, (job, since))]
