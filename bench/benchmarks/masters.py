"""A job across two masters against the same job on one, and how long a minion takes to change master."""

import contextlib
import itertools
import signal
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial

from tests.fleet import Daemon, wait_until

from ..cluster import Database, database, share_store
from ..fleets import Fleet, Timed
from ..table import Figure
from ..trial import Trial

PRODUCTS = ["trona"]

_JOBS = ((["test.ping"], True), (["cmd.run", "true;"], ""))
_CALLERS: dict[str, Callable[[list[str], Fleet], Timed]] = {
    "Python": lambda words, fleet: fleet.cmd("*", words[0], words[1:]),
    "the command line": lambda words, fleet: fleet.job("*", *words),
}
_LAYOUTS = ("on SQLite", "one master on PostgreSQL", "across masters")  # by the number of masters that share a store
_TURNS = 3
_MOST_TIMES = 2
_FAILOVERS = 3


def measure(trial: Trial) -> Iterator[Figure]:
    with database() as server:
        for size in trial.sizes:
            yield from _compare(trial, server, size)
        yield from _failovers(trial, server)


def _compare(trial: Trial, server: Database, size: int) -> Iterator[Figure]:
    """The client is on the first master. Across two, every minion is on the other."""
    with contextlib.ExitStack() as stack:
        fleets = [stack.enter_context(trial.fleet(size, start=False)) for _ in _LAYOUTS]
        for masters, fleet in enumerate(fleets):
            if masters:
                share_store(fleet, server, masters)
            for minion in fleet.minions.values():
                minion.configure(master=_address([*fleet.masters.values()][-1]))
            fleet.start()
        fleets[-1].settle()
        for (words, value), caller in itertools.product(_JOBS, _CALLERS):
            label = f"`{words[0]}` from {caller}, {size} minion{'s' * (size > 1)}"
            *_, on_one, across = times = _medians_ms(trial, fleets, partial(_CALLERS[caller], words), value)
            yield from (Figure(f"{label}: {layout}", ms, "ms") for layout, ms in zip(_LAYOUTS, times, strict=True))
            yield Figure(f"{label}: across, over one on PostgreSQL", across / on_one, "times", most=_MOST_TIMES)


def _medians_ms(trial: Trial, fleets: list[Fleet], work: Callable[[Fleet], Timed], value: object) -> list[float]:
    """The fleets take turns, so that a change in the host's load does not pass for a difference between them."""
    turns = [[trial.median_ms(partial(work, fleet), fleet.each(value)) for fleet in fleets] for _ in range(_TURNS)]
    return [statistics.median(times) for times in zip(*turns, strict=True)]


def _failovers(trial: Trial, server: Database) -> Iterator[Figure]:
    for label, ending, is_next_paused, rounds, most in (
        ("its master is stopped", signal.SIGTERM, False, _FAILOVERS, 5),
        ("its master is killed", signal.SIGKILL, False, _FAILOVERS, 5),
        ("its master is killed and the next is paused", signal.SIGKILL, True, _FAILOVERS, 5),
        ("its master goes silent and the next is paused", signal.SIGSTOP, True, 1, 30),
    ):
        seconds = [_failover(trial, server, ending, is_next_paused) for _ in range(rounds)]
        yield Figure(f"A minion answers again after {label}", statistics.median(seconds), "s", most=most)


def _failover(trial: Trial, server: Database, ending: signal.Signals, is_next_paused: bool) -> float:
    with trial.fleet(1, start=False) as fleet:
        share_store(fleet, server, 3)
        clients, next_one, first = fleet.masters.values()
        minion = fleet.minions["m1"]
        minion.configure(master=[_address(each) for each in (first, next_one, clients)], random_master=False)
        fleet.start()
        if is_next_paused:
            next_one.process.send_signal(signal.SIGSTOP)
        began = time.perf_counter()
        first.process.send_signal(ending)
        wait_until(lambda: minion.log.count("Connected to the master") > 1, 60, "the minion to move")
        fleet.wait_until_answering()
        return time.perf_counter() - began


def _address(master: Daemon) -> str:
    return f"127.0.0.1:{master.settings['ret_port']}"
