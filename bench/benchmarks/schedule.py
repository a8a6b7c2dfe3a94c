"""How late 100 one-second entries start, and what 1,000 hourly ones cost while they wait."""

import bisect
import contextlib
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator

import psutil
from trona.common import database
from trona.common.jobs import ledger
from trona.common.scheduling import state
from trona.master.client import Client

from .. import BenchError
from ..fleets import Fleet
from ..table import Figure
from ..trial import Trial

_BUSY_SECONDS = 30
_IDLE_SECONDS = 60
_SETTLE_SECONDS = 5


def measure(trial: Trial) -> Iterator[Figure]:
    if trial.product == "trona":  # Salt counts an interval from each start, so it has no due time to be late for
        with trial.fleet(1, minion=_entries(100, seconds=1)) as fleet:
            yield from _lateness(fleet)
    with trial.fleet(1, minion=_entries(1000, hours=1, run_on_start=False)) as fleet:
        fleet.settle()
        yield Figure("CPU of a minion with 1,000 hourly entries", _cpu_percent(fleet, _IDLE_SECONDS), "%", most=0.1)


def _entries(count: int, **keys: object) -> dict[str, object]:
    return {"schedule": {f"entry{number}": {"function": "test.ping", **keys} for number in range(count)}}


def _lateness(fleet: Fleet) -> Iterator[Figure]:
    """From each due time until the function is called. A run that is skipped is late until the next one starts."""
    time.sleep(_SETTLE_SECONDS)
    with contextlib.closing(database.connect(fleet.minions["m1"].state / ledger.FILE_NAME)) as db:
        cursors = state.cursors(db)
    cpu = _cpu_percent(fleet, _BUSY_SECONDS + _SETTLE_SECONDS)
    starts, lateness = _starts(fleet), []
    for name, cursor in cursors.items():
        for due in (cursor.due + second for second in range(_BUSY_SECONDS)):
            if (index := bisect.bisect_left(starts[name], due)) == len(starts[name]):
                raise BenchError(f"{name} fell over {_SETTLE_SECONDS} seconds behind. The host is too busy.")
            lateness.append((starts[name][index] - due) * 1000)
    percentiles = statistics.quantiles(lateness, n=100)
    yield Figure("Lateness of 100 one-second entries, p50", percentiles[49], "ms")
    yield Figure("Lateness of 100 one-second entries, p99", percentiles[98], "ms", most=50)
    yield Figure("CPU of that minion and its jobs", cpu, "%")


def _starts(fleet: Fleet) -> dict[str, list[float]]:
    starts = defaultdict(list)
    for event in Client(fleet.master.folder).events("salt/job/*/ret/*", after=0, follow=False):
        if event["data"]["success"]:
            bisect.insort(starts[event["data"]["schedule"]], event["data"]["started"])
    return starts


def _cpu_percent(fleet: Fleet, seconds: float) -> float:
    """Of one core, for the minion and all its descendants, those that have ended included."""
    minion = psutil.Process(fleet.minions["m1"].process.pid)

    def used() -> float:
        total = 0.0
        for process in (minion, *minion.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

    before = used()
    time.sleep(seconds)
    return (used() - before) / seconds * 100
