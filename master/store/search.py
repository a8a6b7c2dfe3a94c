"""Finding jobs in a long history.

Each filter has an index that ends in the job's id. The most selective one is walked from the newest job
down, and the others are checked on the way, so the time follows the page and not the history.
"""

import fnmatch
import re
from typing import Any, NamedTuple, get_args

from ...common.codec import unpack
from ...common.database import Connection
from ...common.errors import UsageError
from ...common.jobs.jid import tick_of
from ...common.jobs.outcomes import Outcome
from ..requests import ListJobs
from .jobs import storable

_ENOUGH_TO_COUNT = 30_000
_NOT_OK = "outcome IS NOT 'ok'"  # must be spelt as in the partial index


class _Filter(NamedTuple):
    table: str
    column: str
    values: list[str]

    @property
    def source(self) -> str:
        return f"{self.table} INDEXED BY {self.table}_by_{self.column}"

    @property
    def id_column(self) -> str:
        return "id" if self.table == "jobs" else "job"

    def seek(self) -> str:
        """The rows for one value, within a range of ids."""
        partial = f" AND {_NOT_OK}" if self.column == "outcome" else ""
        return f"{self.source} WHERE {self.column} = :value{partial} AND {self.id_column} BETWEEN :first AND :last"


def search(db: Connection, query: ListJobs) -> list[dict[str, Any]]:
    """The newest jobs that pass every filter, each with a count of its outcomes."""
    first, last = _id_range(db, query)
    filters = _filters(db, query)
    indexed = [each for each in filters if "ok" not in each.values or each.column != "outcome"]
    lead = min(indexed, key=lambda each: _count(db, each, first, last) if len(indexed) > 1 else 0, default=None)
    return [_summary(db, job) for job in _walk(db, lead, filters, first, last, query.limit)]


def _walk(db: Connection, lead: _Filter | None, filters: list[_Filter], first: int, last: int, limit: int) -> list[int]:
    if not all(each.values for each in filters):
        return []
    table, job = (lead.table, f"{lead.table}.{lead.id_column}") if lead else ("jobs", "jobs.id")
    source = lead.seek() if lead else "jobs WHERE id BETWEEN :first AND :last"
    parameters: dict[str, Any] = {"last": last, "limit": limit}
    checks = {"jobs": "", "targets": ""}
    for each in filters:
        if each is not lead:
            names = [f"{each.column}{number}" for number in range(len(each.values))]
            parameters |= zip(names, each.values, strict=True)
            checks[each.table] += f" AND +{each.column} IN ({', '.join(f':{name}' for name in names)})"
    other, key = ("targets", "job") if table == "jobs" else ("jobs", "id")
    joined = checks[other] and f" AND EXISTS (SELECT 1 FROM {other} WHERE {other}.{key} = {job}{checks[other]})"
    select = f"SELECT DISTINCT {job} FROM {source}{checks[table]}{joined} ORDER BY 1 DESC LIMIT :limit"
    found: list[int] = []
    for value in lead.values if lead else [""]:
        parameters |= {"value": value, "first": found[-1] + 1 if len(found) == limit else first}
        if rows := db.execute(select, parameters).fetchall():
            found = sorted({*found, *(row[0] for row in rows)}, reverse=True)[:limit]
    return found


def _filters(db: Connection, query: ListJobs) -> list[_Filter]:
    globs = [
        _Filter("jobs", "fun", query.function),
        _Filter("jobs", "tgt", query.target),
        _Filter("jobs", "user", query.user),
        _Filter("jobs", "schedule", query.schedule),
        _Filter("targets", "minion", query.minion),
    ]
    filters = [each._replace(values=_matching_values(db, each)) for each in globs if each.values]
    return filters + ([_Filter("targets", "outcome", list(query.outcome))] if query.outcome else [])


def _matching_values(db: Connection, globs: _Filter) -> list[str]:
    """The stored values that the globs match, found by hopping from one distinct value to the next."""
    column, values = globs.column, dict[str, None]()
    hop = (
        f"WITH RECURSIVE hops(value) AS (SELECT min({column}) FROM {globs.source} WHERE {column} >= :prefix UNION ALL"
        f" SELECT (SELECT min({column}) FROM {globs.source} WHERE {column} > value) FROM hops"
        " WHERE substr(value, 1, length(:prefix)) = :prefix) SELECT value FROM hops WHERE value IS NOT NULL"
    )
    for glob in map(storable, globs.values):
        prefix = re.split(r"[*?[]", glob)[0]
        stored = [] if prefix == glob else [value for (value,) in db.execute(hop, {"prefix": prefix})]
        values |= dict.fromkeys([glob, *fnmatch.filter(stored, glob)])
    return list(values)


def _count(db: Connection, candidate: _Filter, first: int, last: int) -> int:
    total, count = 0, f"SELECT count(*) FROM (SELECT 1 FROM {candidate.seek()} LIMIT :limit)"
    for value in candidate.values:
        parameters = {"value": value, "first": first, "last": last, "limit": _ENOUGH_TO_COUNT - total}
        if (total := total + db.execute(count, parameters).fetchone()[0]) >= _ENOUGH_TO_COUNT:
            break
    return total


def _id_range(db: Connection, query: ListJobs) -> tuple[int, int]:
    first, last = int(query.since * 1e6), int(query.until * 1e6)
    if query.before:
        try:
            tick = tick_of(query.before)
        except ValueError:
            raise UsageError(f"'{query.before}' is not a jid.") from None
        [stored] = db.execute("SELECT min(id) FROM jobs WHERE jid = ?", (query.before,)).fetchone()
        last = min(last, (stored or tick) - 1)
    return first, last


def _summary(db: Connection, job: int) -> dict[str, Any]:
    spec, size = db.execute("SELECT spec, size FROM jobs WHERE id = ?", (job,)).fetchone()
    count = f"SELECT count(*) FROM targets INDEXED BY targets_by_outcome WHERE outcome IS ? AND job = ? AND {_NOT_OK}"
    others = [outcome for outcome in (*get_args(Outcome), None) if outcome != "ok"]
    counts = {outcome or "awaited": db.execute(count, (outcome, job)).fetchone()[0] for outcome in others}
    counts = {"ok": size - sum(counts.values())} | counts
    return {"job": unpack(spec), "outcomes": {outcome: number for outcome, number in counts.items() if number}}
