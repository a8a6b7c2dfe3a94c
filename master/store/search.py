"""Finding jobs in a long history.

A million jobs are of few kinds. Filters are matched with the kinds, all at once, and an index then gives each
kind's newest jobs. So filters that are common alone and rare together cost no more than others. Only the
minions and outcomes of published jobs are not in their kinds, and are looked for in their targets.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from ...common.codec import unpack
from ...common.database import Connection, SqliteConnection
from ...common.errors import UsageError
from ...common.jobs.jid import tick_of
from ...common.jobs.outcomes import Outcome
from ..requests import ListJobs
from . import history
from .dialect import regex_for
from .jobs import storable
from .paging import marks

_MOST_GLOBS = 100
_RECENT_JOBS = 2000
_FEW_TARGETS = 10_000
_FEW_MINIONS = 100
_FEW_VALUES = 100
# These two must be spelt as in their partial indexes.
_BY_OUTCOME = "targets INDEXED BY targets_by_outcome WHERE outcome IS NOT 'ok'"
_BY_MINION = "targets INDEXED BY targets_by_minion WHERE job % 2 = 0"


class _Statements:
    """Runs the SQL of one search. A user's text enters it only as a parameter."""

    def __init__(self, db: Connection, first: int, last: int, limit: int) -> None:
        self._db = db
        self._parameters: dict[str, Any] = {"first": first, "last": last, "limit": limit}

    def column(self, select: str) -> list[Any]:
        return [row[0] for row in self._db.execute(select, self._parameters)]

    def newest(self, job: str, source: str) -> list[int]:
        return self.column(
            f"SELECT {job} FROM {source} AND {job} BETWEEN :first AND :last ORDER BY 1 DESC LIMIT :limit"
        )

    def parameter(self, value: str) -> str:
        name = f"value{len(self._parameters)}"
        self._parameters[name] = value
        return f":{name}"

    def one_of(self, values: Sequence[str]) -> str:
        if len(values) <= _FEW_VALUES:
            return f"IN ({', '.join(map(self.parameter, values))})"
        return f"IN (SELECT value FROM json_each({self.parameter(json.dumps(values))}))"

    def matching(self, globs_by_column: Mapping[str, Sequence[str]]) -> str:
        return " AND ".join(
            [self._globbed(name, globs) for name, globs in globs_by_column.items() if globs] or ["TRUE"]
        )

    def _globbed(self, column: str, globs: Sequence[str]) -> str:
        """A glob also matches its own text, which finds a job whose target was typed as web[12]."""
        globs = [storable(glob) for glob in globs]
        if len(wild := [glob for glob in globs if re.search(r"[*?[]", glob)]) > _MOST_GLOBS:
            raise UsageError(f"A filter takes at most {_MOST_GLOBS} globs with wildcards.")
        wild = [glob.replace("[!", "[^") for glob in wild]
        if isinstance(self._db, SqliteConnection):
            tests = [f"{column} GLOB {self.parameter(glob)}" for glob in wild]
        else:
            tests = [f"{column} ~ {self.parameter(regex_for(wild))}"] if wild else []
        return f"(({' OR '.join([*tests, f'{column} {self.one_of(globs)}'])}) AND {column} <> '')"


def search(db: Connection, query: ListJobs) -> list[dict[str, Any]]:
    """The newest jobs that pass every filter, each with a count of its outcomes."""
    sql = _Statements(db, *_id_range(db, query), query.limit)
    of_job = sql.matching({"fun": query.function, "tgt": query.target, "user": query.user, "schedule": query.schedule})
    if query.minion or query.outcome:
        of_target = sql.matching({"minion": query.minion, "outcome": query.outcome})
        found = _of_kinds(sql, f"{of_job} AND {of_target}", query.limit) + _published(sql, of_job, query)
    else:
        found = _of_kinds(sql, of_job, query.limit)
    return _summaries(db, sorted(found, reverse=True)[: query.limit])


def _of_kinds(sql: _Statements, test: str, limit: int) -> list[int]:
    """A broad filter matches many kinds, but then the latest jobs fill the page."""
    recent = (
        f"SELECT id, kind FROM jobs WHERE id BETWEEN :first AND :last ORDER BY id DESC LIMIT {_RECENT_JOBS + limit}"
    )
    found = sql.newest(
        "id", f"({recent}) AS recent WHERE EXISTS (SELECT 1 FROM kinds WHERE kinds.id = kind AND {test})"
    )
    if len(found) == limit:
        return found
    return sql.newest("id", f"jobs INDEXED BY jobs_by_kind WHERE kind IN (SELECT id FROM kinds WHERE {test})")


def _published(sql: _Statements, of_job: str, query: ListJobs) -> list[int]:
    """From the targets that pass a filter if those are few, and otherwise job by job."""
    kinds = f"(SELECT id FROM kinds WHERE minion = '' AND {of_job})"
    minions = _minions(sql, query.minion)
    if (query.minion and not minions) or not sql.column(f"SELECT 1 FROM {kinds} AS passing LIMIT 1"):
        return []
    tests, sources = [], []
    if minions:
        tests.append(f"+minion {sql.one_of(minions)}")
        sources.append(f"{_BY_MINION} AND minion {sql.one_of(minions)}")
    if query.outcome:
        tests.append(f"+outcome {sql.one_of(query.outcome)}")
        sources += [] if "ok" in query.outcome else [f"{_BY_OUTCOME} AND outcome {sql.one_of(query.outcome)}"]
    for source in sources:
        if not sql.column(f"SELECT 1 FROM {source} AND job BETWEEN :first AND :last LIMIT 1 OFFSET {_FEW_TARGETS}"):
            jobs = f"SELECT job FROM {source} AND {' AND '.join(tests)} AND job BETWEEN :first AND :last"
            return sql.newest("id", f"jobs NOT INDEXED WHERE id IN ({jobs}) AND origin = '' AND kind IN {kinds}")
    has_target = f"EXISTS (SELECT 1 FROM {_within_job(sql, minions, query)} AND job = id)"
    return sql.newest("id", f"jobs INDEXED BY published_jobs WHERE origin = '' AND +kind IN {kinds} AND {has_target}")


def _within_job(sql: _Statements, minions: list[str], query: ListJobs) -> str:
    """The targets that pass, found without reading all those of a wide job."""
    outcomes = query.outcome
    source = "targets WHERE TRUE" if not outcomes or "ok" in outcomes else _BY_OUTCOME
    if outcomes:
        source += f" AND outcome {sql.one_of(outcomes)}"
    if len(minions) > _FEW_MINIONS:
        span = f"minion BETWEEN {sql.parameter(minions[0])} AND {sql.parameter(minions[-1])}"
        # One glob is tested in a third of the time that a look-up among the names takes.
        test = sql.matching({"+minion": query.minion}) if len(query.minion) == 1 else f"+minion {sql.one_of(minions)}"
        return f"{source} AND {span} AND {test}"
    return f"{source} AND minion {sql.one_of(minions)}" if minions else source


def _minions(sql: _Statements, globs: Sequence[str]) -> list[str]:
    """The targets of published jobs that the globs match, in order, found by hopping from one name to the next."""
    if not globs:
        return []
    return sql.column(
        f"WITH RECURSIVE hops(name) AS (SELECT min(minion) FROM {_BY_MINION} UNION ALL"
        f" SELECT (SELECT min(minion) FROM {_BY_MINION} AND minion > name) FROM hops WHERE name IS NOT NULL)"
        f" SELECT name FROM hops WHERE {sql.matching({'name': globs})}"
    )


def _id_range(db: Connection, query: ListJobs) -> tuple[int, int]:
    first, last = round(query.since * 1e6), round(query.until * 1e6)
    if query.before:
        try:
            tick = tick_of(query.before.partition("@")[0])
        except ValueError:
            raise UsageError(f"'{query.before}' is not a jid.") from None
        last = min(last, min(history.named(db, query.before), default=tick) - 1)
    return first, last


def _summaries(db: Connection, jobs: list[int]) -> list[dict[str, Any]]:
    others = {outcome: f"= '{outcome}'" for outcome in get_args(Outcome) if outcome != "ok"} | {"awaited": "IS NULL"}
    counts = [f"(SELECT count(*) FROM {_BY_OUTCOME} AND outcome {test} AND job = id)" for test in others.values()]
    rows = db.execute(
        "SELECT CASE (SELECT 1 FROM jobs AS twin WHERE twin.jid = jobs.jid AND twin.id <> jobs.id LIMIT 1) WHEN 1"
        f" THEN jid || '@' || origin ELSE jid END, spec, size, {', '.join(counts)}"
        f" FROM jobs WHERE id IN {marks(jobs)} ORDER BY id DESC",
        jobs,
    )
    summaries = []
    for name, spec, size, *numbers in rows:
        outcomes = {"ok": size - sum(numbers)} | dict(zip(others, numbers, strict=True))
        summaries.append({"name": name, "job": unpack(spec), "outcomes": {key: n for key, n in outcomes.items() if n}})
    return summaries
