"""Reading jobs and their results."""

from typing import Any

from ...common import limits
from ...common.codec import unpack
from ...common.database import Connection
from ...common.errors import TronaError

_PAGE_ROWS = 2000
_PAGE_BYTES = 4 * limits.MIB

# An event's number, the minion, its packed result, and its packed returner errors.
ResultRow = tuple[int, str, bytes, bytes | None]


def headers(db: Connection, jid: str) -> list[tuple[int, dict[str, Any]]]:
    """Each job with this jid, by id, with the state of its targets. Minions' own jobs may share a jid."""
    rows = db.execute("SELECT id, spec FROM jobs WHERE jid = ?", (jid,)).fetchall() if jid.isascii() else []
    if not rows:
        raise TronaError(f"There is no job {jid}. It never existed, or is older than keep_jobs_seconds.")
    select = (
        "SELECT minion, CASE state WHEN 'done' THEN state ELSE coalesce(outcome, state) END FROM targets WHERE job = ?"
    )
    return [(job, {"job": unpack(spec), "targets": dict(db.execute(select, (job,)))}) for job, spec in rows]


def results_after(db: Connection, job: int, after: int) -> tuple[list[ResultRow], bool]:
    """A page of results in the order that they came, and whether more are stored."""
    rows = db.execute(
        "SELECT number, minion, data, returner_errors FROM events INDEXED BY events_by_job"
        " CROSS JOIN targets USING (job, minion) WHERE job = ? AND number > ? ORDER BY number",
        (job, after),
    )
    page, size = [], 0
    for row in rows:
        page.append(row)
        if (size := size + len(row[2])) > _PAGE_BYTES or len(page) == _PAGE_ROWS:
            rows.close()
            return page, True
    return page, False
