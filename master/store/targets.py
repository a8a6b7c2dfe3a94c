"""A row for each target of a job, and every change of its state.

    (waiting ->) queued -> sent -> running -> done

A row is `waiting` until its turn in a rollout. It is `sent` on disk before the job leaves, so `queued` proves that the
minion never had it. Only the minion, or the loss of its key or ledger, closes a row that was sent. Until then
silence is `unknown`.
"""

import itertools
import json
import time
from typing import NamedTuple

import msgspec

from ...common import limits
from ...common.clock import format_time
from ...common.codec import pack
from ...common.database import Connection
from ...common.jobs.jid import jid_of
from ...common.jobs.model import Result
from ...common.jobs.outcomes import Outcome
from ...common.records import encode
from . import events
from .paging import filling, marks

CONTACT_GRACE_SECONDS = 15.0  # long enough for either daemon to restart
ACKNOWLEDGEMENT_SECONDS = 0.25  # a job taken just before its deadline still has to say so
_DEADLINE = "coalesce(take_by, deadline)"
_PAGE_ROWS = 200
_PAGE_BYTES = 4 * limits.MIB
_EXPIRY_ROWS = 2000


class Finished(NamedTuple):
    job: int
    minion: str
    result: Result


class OpenJob(NamedTuple):
    id: int
    spec: bytes
    deadline: float
    sealed: bytes | None
    cancelled: str | None
    followed: int


def open_jobs(db: Connection, minion: str, after: int) -> list[OpenJob]:
    """The next page of jobs to send to a minion that has connected. They count as sent from now."""
    source = "targets INDEXED BY open_targets JOIN jobs ON jobs.id = job LEFT JOIN sealed_jobs USING (job)"
    sizes = db.execute(
        f"SELECT job, length(spec) + coalesce(length(sealed), 0) FROM {source} WHERE minion = ? AND job > ?"
        f" AND state <> 'done' AND state <> 'waiting' AND (state <> 'queued' OR {_DEADLINE} > ?)"
        " ORDER BY job LIMIT ?",
        (minion, after, time.time(), _PAGE_ROWS),
    )
    if not (ids := filling(sizes.fetchall(), _PAGE_BYTES)[0]):
        return []
    rows = db.execute(
        f"SELECT job, spec, {_DEADLINE}, sealed, cancelled, followed FROM {source}"
        f" WHERE minion = ? AND state <> 'done' AND job IN {marks(ids)} ORDER BY job",
        (minion, *ids),
    )
    page = list(map(OpenJob._make, rows))
    db.executemany(
        "UPDATE targets SET state = 'sent' WHERE job = ? AND minion = ? AND state = 'queued'",
        [(entry.id, minion) for entry in page],
    )
    return page


def give_turn(db: Connection, job: int, minions: list[str], take_by: float) -> None:
    db.executemany(
        "UPDATE targets SET state = 'queued', take_by = ?, due = ? WHERE job = ? AND minion = ?",
        [(take_by, take_by + ACKNOWLEDGEMENT_SECONDS, job, minion) for minion in minions],
    )
    announce_sending(db, job, minions, are_queued=True)


def announce_sending(db: Connection, job: int, minions: list[str], *, are_queued: bool = False) -> list[str]:
    """Whichever master holds a minion's session is to send it the job."""
    if minions:
        db.announce("send", (job, tuple(minions), are_queued))
    return minions


def mark_sent(db: Connection, job: int, minions: list[str]) -> None:
    db.executemany(
        "UPDATE targets SET state = 'sent' WHERE job = ? AND minion = ? AND state = 'queued'"
        " AND coalesce(take_by, (SELECT deadline FROM jobs WHERE id = job)) > ?",
        [(job, minion, time.time()) for minion in minions],
    )


def sent_to(db: Connection, job: int, minions: list[str]) -> dict[OpenJob, list[str]]:
    """Those of the minions that have been sent the job and owe its result, grouped by their deadline."""
    one = " AND minion = ?" if len(minions) == 1 else ""
    select = f"SELECT minion, take_by FROM targets WHERE job = ? AND state IN ('sent', 'running'){one}"
    wanted, by_deadline = set(minions), dict[float | None, list[str]]()
    for minion, take_by in db.execute(select, (job, *(minions if one else ()))).fetchall():
        if minion in wanted:
            by_deadline.setdefault(take_by, []).append(minion)
    select = (
        "SELECT spec, deadline, sealed, cancelled, followed FROM jobs LEFT JOIN sealed_jobs ON job = id WHERE id = ?"
    )
    if not (row := by_deadline and db.execute(select, (job,)).fetchone()):
        return {}
    spec, deadline, *rest = row
    return {OpenJob(job, spec, take_by or deadline, *rest): names for take_by, names in by_deadline.items()}


def in_states(db: Connection, job: int, *states: str) -> list[str]:
    select = f"SELECT minion FROM targets WHERE job = ? AND state IN {marks(states)} ORDER BY minion"
    return [minion for (minion,) in db.execute(select, (job, *states))]


def going_away(db: Connection, job: int, minion: str, seconds: float) -> None:
    db.execute("UPDATE targets SET away_until = ? WHERE job = ? AND minion = ?", (time.time() + seconds, job, minion))


def taken(db: Connection, job: int, minion: str) -> None:
    db.execute(
        "UPDATE targets SET state = 'running', outcome = NULL, due = NULL"
        " WHERE job = ? AND minion = ? AND state IN ('sent', 'running')",
        (job, minion),
    )


def finished(db: Connection, job: int, minion: str, result: Result) -> None:
    all_finished(db, [Finished(job, minion, result)])


def all_finished(db: Connection, arrived: list[Finished]) -> None:
    """Store minions' results. One for a job that its minion was not sent changes nothing, and a second copy
    can only add the returners' faults. A real result corrects `unknown`, even where the row was closed."""
    for (job, outcome), run in itertools.groupby(arrived, lambda each: (each.job, each.result.outcome)):
        alike = list(run)
        closed, fresh = _close(db, job, outcome, [each.minion for each in alike]), []
        for _, minion, result in alike:
            if minion in closed:
                closed.remove(minion)
                fresh.append((minion, encode(msgspec.structs.replace(result, job=None))))
            elif result.returner_errors:
                update = "UPDATE targets SET returner_errors = ? WHERE job = ? AND minion = ?"
                db.execute(update, (pack(result.returner_errors), job, minion))
        if fresh:
            events.append_results(db, job, alike[0].result.jid, fresh)


def _close(db: Connection, job: int, outcome: Outcome, minions: list[str]) -> set[str]:
    """Gives the minions whose rows were still open."""
    is_one = len(minions) == 1
    still_open = (
        f"WHERE job = :job AND minion {'= :minions' if is_one else 'IN (SELECT value FROM json_each(:minions))'}"
        " AND (state IN ('sent', 'running') OR (outcome = 'unknown' AND :outcome <> 'unknown'))"
    )
    update = f"UPDATE targets SET state = 'done', outcome = :outcome, due = NULL {still_open}"
    values = {"outcome": outcome, "job": job, "minions": minions[0] if is_one else json.dumps(minions)}
    if is_one:
        return set(minions) if db.execute(update, values).rowcount else set()
    closed = {minion for (minion,) in db.execute(f"SELECT minion FROM targets {still_open}", values)}
    db.execute(update, values)
    return closed


def name_outcome(db: Connection, job: int, minion: str, outcome: Outcome, reason: str, *, final: bool) -> None:
    """An outcome that the master names by itself."""
    db.execute(
        "UPDATE targets SET state = CASE WHEN ? = 1 THEN 'done' ELSE state END, outcome = ?, due = NULL"
        " WHERE job = ? AND minion = ?",
        (final, outcome, job, minion),
    )
    jid = jid_of(job)
    events.append_results(db, job, jid, [(minion, encode(Result(jid=jid, outcome=outcome, value=pack(reason))))])


def contact_lost(db: Connection, minion: str, master: str) -> None:
    """Unless it has come to another master since."""
    db.execute(
        "UPDATE targets INDEXED BY open_targets SET due = :due"
        " WHERE minion = :minion AND state <> 'done' AND state = 'running' AND outcome IS NULL AND due IS NULL"
        " AND NOT EXISTS (SELECT 1 FROM minions WHERE minion = :minion AND online = 1 AND master <> :master)",
        {"due": time.time() + CONTACT_GRACE_SECONDS, "minion": minion, "master": master},
    )


def master_started(db: Connection) -> None:
    """The only master has, so contact with every minion is lost."""
    db.execute(
        "UPDATE targets INDEXED BY open_targets SET due = 0"
        " WHERE state <> 'done' AND state = 'running' AND outcome IS NULL"
    )
    put_off_outcomes(db)


def put_off_outcomes(db: Connection) -> None:
    """Give every minion time to come back and say what became of its jobs."""
    due = time.time() + CONTACT_GRACE_SECONDS
    unnamed = "WHERE state <> 'done' AND outcome IS NULL"
    # A rollout's target must not lose its turn to the restart.
    db.execute(f"UPDATE targets INDEXED BY open_targets SET take_by = ? {unnamed} AND take_by < ?", (due, due))
    db.execute(
        f"UPDATE targets INDEXED BY open_targets SET due = ? {unnamed} AND due < ?"
        " AND (state IN ('sent', 'running') OR take_by IS NOT NULL)",
        (due, due),
    )


def abandon(db: Connection, minion: str, why: str, *, keep_queued: bool) -> None:
    """Close the rows of a minion that will never answer for them."""
    select = "SELECT job, state FROM targets INDEXED BY open_targets WHERE minion = ? AND state <> 'done'"
    for job, state in db.execute(select, (minion,)).fetchall():
        if state not in ("waiting", "queued"):
            name_outcome(db, job, minion, "unknown", f"Outcome unknown: the job was sent, and then {why}.", final=True)
        elif not keep_queued:
            name_outcome(db, job, minion, "cancelled", f"Not sent: {why}.", final=True)


def expire(db: Connection) -> tuple[set[int], float | None]:
    """Name the outcomes that are due. Gives the jobs that changed, and the next time to call this."""
    drop_delivered_secrets(db)
    now = time.time()
    db.execute("UPDATE targets SET due = away_until WHERE due <= ? AND away_until > ?", (now, now))
    rows = db.execute(
        "SELECT job, minion, state, last_seen FROM targets LEFT JOIN minions USING (minion) WHERE due <= ? LIMIT ?",
        (now, _EXPIRY_ROWS),
    ).fetchall()
    for job, minion, state, last_seen in rows:
        if state == "queued":
            name_outcome(db, job, minion, "unreachable", offline_reason(last_seen), final=True)
        else:
            what = "contact was lost while it ran" if state == "running" else "it was sent but not acknowledged"
            reason = f"Outcome unknown: {what}. Ask again later with: trona-run jobs.lookup_jid {jid_of(job)}"
            name_outcome(db, job, minion, "unknown", reason, final=False)
    return {row[0] for row in rows}, db.execute("SELECT min(due) FROM targets WHERE due IS NOT NULL").fetchone()[0]


def drop_delivered_secrets(db: Connection) -> None:
    """A target that has not taken a job by its deadline never will."""
    db.execute(
        "DELETE FROM sealed_jobs WHERE NOT EXISTS (SELECT 1 FROM targets JOIN jobs ON id = job"
        f" WHERE job = sealed_jobs.job AND (state = 'waiting' OR (state IN ('queued', 'sent') AND {_DEADLINE} > ?)))",
        (time.time() - CONTACT_GRACE_SECONDS,),
    )


def offline_reason(last_seen: float | None) -> str:
    seen = f"last seen {format_time(last_seen)}" if last_seen else "never seen since its key was accepted"
    return f"Not sent: the minion is offline ({seen})."
