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
from .paging import filling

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
    source = "events INDEXED BY events_by_job"
    results = "job = ? AND number > ? AND minion IS NOT NULL"
    sizes = f"SELECT number, length(data) FROM {source} WHERE {results} ORDER BY number LIMIT {_PAGE_ROWS}"
    while True:
        numbers, is_full = filling(db.execute(sizes, (job, after)), _PAGE_BYTES)
        if not numbers:
            return [], False
        rows = db.execute(
            f"SELECT number, minion, data, returner_errors, outcome FROM {source}"
            f" CROSS JOIN targets USING (job, minion) WHERE {results} AND number <= ? ORDER BY number",
            (job, after, numbers[-1]),
        )
        page = [row[:4] for row in rows if row[4] == "unknown" or not _is_unknown(row[2])]
        has_more = is_full or len(numbers) == _PAGE_ROWS
        if page or not has_more:
            return page, has_more
        after = numbers[-1]


def _is_unknown(result: bytes) -> bool:
    return b"unknown" in result and decode(result, Result).outcome == "unknown"
