"""A job across two masters against the same job on one, and how long a minion takes to change master."""

import signal
import statistics
import time
from collections.abc import Iterator
from functools import partial

from tests.fleet import Daemon, wait_until

from ..cluster import Database, database, share_store
from ..fleets import Fleet
from ..table import Figure
from ..trial import Trial

PRODUCTS = ["trona"]

_JOBS = ((["test.ping"], True), (["cmd.run", "true;"], ""))
_MOST_TIMES = 2
_FAILOVERS = 3


def measure(trial: Trial) -> Iterator[Figure]:
    with database() as server:
        for size in trial.sizes:
            yield from _compare(trial, server, size)
        yield from _failovers(trial, server)


def _compare(trial: Trial, server: Database, size: int) -> Iterator[Figure]:
    """The client is on the first master. Across two, every minion is on the other."""
    times = {}
    for layout, masters in (("on SQLite", 0), ("one master on PostgreSQL", 1), ("across masters", 2)):
        with trial.fleet(size, start=False) as fleet:
            if masters:
                share_store(fleet, server, masters)
            for minion in fleet.minions.values():
                minion.configure(master=_address([*fleet.masters.values()][-1]))
            fleet.start()
            fleet.settle()
            times[layout] = dict(_time_jobs(trial, fleet))
    for job, across in times["across masters"].items():
        label = f"{job}, {size} minion{'s' * (size > 1)}"
        yield from (Figure(f"{label}: {layout}", took[job], "ms") for layout, took in times.items())
        ratio = across / times["one master on PostgreSQL"][job]
        yield Figure(f"{label}: across, over one on PostgreSQL", ratio, "times", most=_MOST_TIMES)


def _time_jobs(trial: Trial, fleet: Fleet) -> Iterator[tuple[str, float]]:
    for words, value in _JOBS:
        name, expected = f"`{words[0]}`", fleet.each(value)
        yield f"{name} from Python", trial.median_ms(partial(fleet.cmd, "*", words[0], words[1:]), expected)
        yield f"{name} from the command line", trial.median_ms(partial(fleet.job, "*", *words), expected)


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
