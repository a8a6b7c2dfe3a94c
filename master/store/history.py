"""Reading jobs and their results."""

import re
from typing import Any

from ...common import limits
from ...common.codec import unpack
from ...common.database import Connection
from ...common.errors import TronaError
from ...common.jobs.model import Result
from ...common.records import decode
from .jobs import storable

_PAGE_ROWS = 2000
_PAGE_BYTES = 4 * limits.MIB

# An event's number, the minion, its packed result, and its packed returner errors.
ResultRow = tuple[int, str, bytes, bytes | None]


def named(db: Connection, name: str) -> list[int]:
    """The ids of the jobs that `JID` or `JID@MINION` names. Minions' own jobs may share a jid."""
    jid, _, origin = storable(name).partition("@")
    return [job for (job,) in db.execute("SELECT id FROM jobs WHERE jid = ? AND ? IN ('', origin)", (jid, origin))]


def headers(db: Connection, jid: str) -> list[tuple[int, dict[str, Any]]]:
    """Each job with this jid, by id, with the state of its targets."""
    rows = [db.execute("SELECT id, spec FROM jobs WHERE id = ?", (job,)).fetchone() for job in named(db, jid)]
    if not rows:
        fault = f"There is no job {jid}. It never existed, or keep_jobs_seconds or keep_jobs_bytes dropped it."
        if re.fullmatch("[0-9]{19}[13579](@.*)?", jid):
            fault += (
                " Or it is still running: an odd jid is of a job that a host started by itself, which the master learns"
                " of when it ends. `trona-run jobs.active` shows those, and saltutil.term_job stops one."
            )
        raise TronaError(fault)
    select = (
        "SELECT minion, CASE state WHEN 'done' THEN state ELSE coalesce(outcome, state) END FROM targets WHERE job = ?"
    )
    return [(job, {"job": unpack(spec), "targets": dict(db.execute(select, (job,)))}) for job, spec in rows]


def final_outcomes(db: Connection, job: int) -> dict[str, str | None]:
    select = "SELECT minion, CASE state WHEN 'done' THEN outcome END FROM targets WHERE job = ? ORDER BY minion"
    return dict(db.execute(select, (job,)))


def results_after(db: Connection, job: int, after: int) -> tuple[list[ResultRow], bool]:
    """A page of results in the order that they came, and whether more are stored. An `unknown` is left out once its
    minion has come back."""
    rows = db.execute(
        "SELECT number, minion, data, returner_errors, outcome FROM events INDEXED BY events_by_job"
        " CROSS JOIN targets USING (job, minion) WHERE job = ? AND number > ? ORDER BY number",
        (job, after),
    )
    page, size = [], 0
    for number, minion, data, returner_errors, outcome_now in rows:
        if outcome_now != "unknown" and b"unknown" in data and decode(data, Result).outcome == "unknown":
            continue
        page.append((number, minion, data, returner_errors))
        if (size := size + len(data)) > _PAGE_BYTES or len(page) == _PAGE_ROWS:
            rows.close()
            return page, True
    return page, False
