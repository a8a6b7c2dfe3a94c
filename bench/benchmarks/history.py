"""Look-ups and retention in a store of a million results, in three shapes."""

import contextlib
import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from trona.common import database
from trona.common.codec import pack
from trona.common.jobs.jid import jid_of
from trona.common.jobs.model import Job, Result
from trona.master.client import Client
from trona.master.store import jobs, retention, schema, targets

from ..fleets import Fleet, Timed
from ..table import Figure
from ..trial import Trial

PRODUCTS = ["trona"]

_RESULTS = 1_000_000
# The roles alternate in name order, so no index keeps them apart.
_MINIONS = [f"rack{number}-{role}" for role in ("web", "db") for number in range(10_000)]
_MOST_MS = 100
_RETENTION_STEPS = 20
_VALUE = pack("a line of output " * 4)

# Only `db` minions run `disk.usage` or ever fail, so the last six are common alone and never true together.
_FILTERS: list[dict[str, Any]] = [
    {},
    {"function": ["cmd.*"]},
    {"minion": ["rack8-web"]},
    {"minion": ["*"], "user": ["*"], "target": ["*"]},
    {"minion": ["*8-*"], "outcome": ["ok"]},
    {"outcome": ["failed", "unknown"]},
    {"outcome": ["cancelled"]},
    {"target": ["*nowhere*"]},
    {"function": ["disk.usage"], "user": ["ana"]},
    {"function": ["disk.*"], "minion": ["*-web"]},
    {"function": ["cmd.run"], "minion": ["*d?"], "outcome": ["failed"]},
    {"minion": ["*-web"], "outcome": ["failed"]},
    {"minion": ["*-db"], "user": ["ana"], "outcome": ["ok"]},
    {"minion": ["rack2-db"], "function": ["cmd.run"]},
]


def measure(trial: Trial) -> Iterator[Figure]:
    for shape, fill in (
        ("1,000,000 scheduled jobs", _fill_scheduled),
        ("1,000 jobs of 1,000 targets", partial(_fill_published, width=1000)),
        ("100 jobs of 10,000 targets", partial(_fill_published, width=10_000)),
    ):
        with trial.fleet(0, start=False) as fleet:
            path = fleet.master.state / schema.FILE_NAME
            path.parent.mkdir(mode=0o700, parents=True)
            with contextlib.closing(database.connect(path, schema.MIGRATIONS)) as db, database.transaction(db):
                db.execute("PRAGMA cache_size = -200000")
                jid = fill(db)
            figures = [Figure("Size of the store", path.stat().st_size / 1e6, "MB")]
            figures += [*_look_ups(trial, fleet, jid), _retention(path)]
            yield from (figure._replace(label=f"{figure.label}, {shape}") for figure in figures)


def _look_ups(trial: Trial, fleet: Fleet, middle_jid: str) -> Iterator[Figure]:
    master, client = psutil.Process(fleet.master.start().process.pid), Client(fleet.master.folder)

    def timed(work: Callable[[], Any]) -> Timed:
        began = time.perf_counter()
        return Timed(work(), time.perf_counter() - began)

    def listing(query: dict[str, Any]) -> tuple[float, float]:
        """The median time, and the master's CPU time for one."""
        ask = partial(client.master.call, "jobs", query)
        expected, before = ask(), sum(master.cpu_times()[:2])
        calls = []
        took = trial.median_ms(lambda: calls.append(query) or timed(ask), expected)
        return took, (sum(master.cpu_times()[:2]) - before) / len(calls) * 1000

    times, cpu = zip(*(listing(each | page) for each in _FILTERS for page in ({}, {"before": middle_jid})), strict=True)
    yield Figure("The newest page", times[0], "ms", most=_MOST_MS)
    yield Figure(f"The slowest of {len(times)} searches", max(times), "ms", most=_MOST_MS)
    yield Figure("The most CPU time in a search", max(cpu), "ms")
    lookup = partial(timed, partial(client.lookup, middle_jid))
    took = trial.median_ms(lookup, lambda stored: stored.results.keys() == stored.states.keys())
    yield Figure("One job with all its results", took, "ms", most=_MOST_MS)
    fleet.master.stop()


def _retention(path: Path) -> Figure:
    """Other writes wait for one step, with its commit."""
    longest = 0.0
    with contextlib.closing(database.connect(path)) as db:
        for _ in range(_RETENTION_STEPS):
            began = time.perf_counter()
            with database.transaction(db):
                retention.drop_some(db, 0, 1)
            longest = max(longest, time.perf_counter() - began)
    return Figure("The longest step of retention", longest * 1000, "ms")


def _fill_scheduled(db: database.Connection) -> str:
    """10,000 minions with three entries each, over the last twelve days. Gives a jid from the middle."""
    chance, minions, first = random.Random(1), _MINIONS[::2], int(time.time() - _RESULTS - 60)
    for second in range(first, first + _RESULTS):
        minion, jid = chance.choice(minions), jid_of(second * 10**6 + 1)
        job = _job(minion, jid, tgt=minion, schedule=f"entry{chance.randrange(3)}", local=True)
        jobs.record_local(db, minion, job, _result(chance, minion, jid), oldest=0)
    return jid_of((first + _RESULTS // 2) * 10**6 + 1)


def _fill_published(db: database.Connection, width: int) -> str:
    chance, jids = random.Random(1), []
    for number in range(_RESULTS // width):
        minions = _MINIONS[number % 2 * len(_MINIONS) // 2 :][:width]
        draft = _job(minions[0], jid_of(0), tgt=f"G@batch:{number}")
        published = jobs.publish(db, draft, str(number), jobs.Plan(minions, [], {}, time.time()), sealed=None)
        jids.append(published.job.jid)
        for minion in minions:
            targets.finished(db, published.id, minion, _result(chance, minion, jids[-1]))
    return jids[len(jids) // 2]


def _job(minion: str, jid: str, **fields: Any) -> Job:
    fun, user = ("disk.usage", "ben") if minion.endswith("db") else ("cmd.run", "ana")
    return Job(jid=jid, fun=fun, user=user, **fields)


def _result(chance: random.Random, minion: str, jid: str) -> Result:
    failed = minion.endswith("db") and chance.random() < 0.3
    return Result(jid=jid, outcome="failed" if failed else "ok", value=_VALUE, retcode=int(failed))
