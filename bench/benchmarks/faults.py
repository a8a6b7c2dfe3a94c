"""Jobs under kills, pauses and broken links, and whether any is lost or runs twice. Needs root."""

import contextlib
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .. import BenchError
from ..cluster import database, share_store
from ..faults import load
from ..faults.history import READERS
from ..faults.injection import MASTER, SIDES, Injector
from ..faults.marks import Marks
from ..faults.network import Host, network
from ..faults.store import DATABASE, StoreFaults
from ..faults.verdict import Evidence, tallies, violations
from ..fleets import Fleet, Settings
from ..table import Figure
from ..trial import Trial

COUNTS = {
    "--seed": (1, "chooses the jobs and the faults"),
    "--executions": (10_000, "go on until this many jobs have started on minions"),
    "--rate": (20, "jobs published a second, each to several minions"),
    "--hosts": (5, "minions, each in a network namespace"),
    "--masters": (1, "more than one share a PostgreSQL server, which has faults too (Trona only)"),
    "--calm": (10, "mean seconds between two faults of one daemon or link"),
    "--settle": (180, "the most seconds to wait for results after the healing"),
    "--salt-slowdown": (10, "divides --executions and --rate for Salt; the faults stay the same"),
}

_RUNS_PER_TARGET = 0.5  # roughly, of a whole fleet: some jobs aim at part of it, and some minions are down
_OVERTIME = 6  # times the expected length, after which the load stops short
_QUIET_SECONDS = 2
_CASES_SHOWN = 5


def measure(trial: Trial) -> Iterator[Figure]:
    if missing := [tool for tool in ("ip", "nft") if not shutil.which(tool)]:
        raise BenchError(f"The fault run needs {' and '.join(missing)}. Install iproute2 and nftables.")
    options = trial.options
    slowdown = options.salt_slowdown if trial.product == "salt" else 1
    expected_seconds = options.executions / (options.rate * options.hosts * _RUNS_PER_TARGET)
    if options.masters > 1 and trial.product == "salt":
        return
    with contextlib.ExitStack() as stack:
        others = [*(f"master{n + 1}" for n in range(1, options.masters)), DATABASE]
        names = [MASTER, *(f"m{n + 1}" for n in range(options.hosts)), *others]
        hosts, store = stack.enter_context(network(names, options.seed)), None
        if options.masters > 1:
            with hosts[DATABASE].entered():
                server = stack.enter_context(database(hosts[DATABASE].address))
            store = StoreFaults(server, hosts[DATABASE])
        stack.enter_context(hosts[MASTER].entered())  # where the client must be
        fleet = stack.enter_context(trial.fleet(options.hosts, {"interface": "0.0.0.0"}, start=False))
        if store:
            share_store(fleet, server, options.masters)
        marks = Marks(fleet.folder / "marks")
        _configure_minions(fleet, hosts, load.minion_settings(marks, expected_seconds, slowdown))
        injector = Injector(fleet, hosts, marks, store)
        for name in fleet.masters | fleet.minions:
            injector.start(name)
        fleet.wait_until_answering()
        yield from _run(trial, fleet, hosts, injector, marks, slowdown, expected_seconds * _OVERTIME)


def _configure_minions(fleet: Fleet, hosts: dict[str, Host], settings: Settings) -> None:
    listed = [f"{hosts[name].address}:{master.settings['ret_port']}" for name, master in fleet.masters.items()]
    for number, minion in enumerate(fleet.minions.values()):
        minion.configure(master=listed if len(listed) > 1 else hosts[MASTER].address, **settings)
        (minion.folder / "grains").write_text(f"side: {SIDES[number % 2]}\n")


def _run(
    trial: Trial, fleet: Fleet, hosts: dict[str, Host], injector: Injector, marks: Marks, slowdown: int, limit: float
) -> Iterator[Figure]:
    options, began, attempts = trial.options, time.monotonic(), list[load.Attempt]()
    wanted, rate = options.executions // slowdown, options.rate / slowdown / len(fleet.masters)
    enough = threading.Event()

    def publish_through(master: str) -> None:
        try:
            with hosts[master].entered():
                for attempt in load.publish_steadily(fleet, master, marks, options.seed, rate):
                    attempts.append(attempt)
                    marks.refresh()
                    if enough.is_set() or len(marks.started) >= wanted or time.monotonic() - began > limit:
                        break
        finally:
            enough.set()

    # The healing comes first, since a client may be waiting for its master.
    with ThreadPoolExecutor(len(fleet.masters)) as pool, injector.injecting(options.seed, options.calm):
        clients = [pool.submit(publish_through, master) for master in fleet.masters]
        try:
            enough.wait()
        finally:
            enough.set()
    for client in clients:
        client.result()
    yield Figure("Time under faults", round(time.monotonic() - began), "s")
    yield from (Figure(f"Fault: {kind}", count, "") for kind, count in injector.counts().items())
    accepted = [attempt.answer for attempt in attempts if attempt.is_accepted]
    refused = {attempt.label for attempt in attempts if attempt.is_refused}

    def gather() -> Evidence:
        history = READERS[fleet.product](fleet.master.folder)  # first, so that no result is newer than the marks
        marks.refresh()
        return Evidence(list(marks.started), list(marks.ended), history, accepted, injector.killed, refused)

    healed = time.monotonic()
    silent = _stop_schedules(fleet, healed + options.settle)
    evidence = _settled(gather, healed + options.settle)
    yield Figure("Time settling", round(time.monotonic() - healed), "s")
    counts = {"Jobs accepted": len(accepted), "Jobs that the client could not publish": len(attempts) - len(accepted)}
    yield from (Figure(label, count, "") for label, count in (counts | tallies(evidence)).items())
    yield Figure("Executions short of the number asked for", max(wanted - len(evidence.started), 0), "", most=0)
    of_daemons = {"Daemons that ended by themselves": injector.crashed, "Minions silent after the healing": silent}
    yield from _judge(fleet, violations(evidence) | of_daemons)


def _stop_schedules(fleet: Fleet, give_up: float) -> list[str]:
    """Gives the minions that never answered."""
    silent = list(fleet.minions)
    while silent and time.monotonic() < give_up:
        answer = fleet.cmd(silent, "schedule.disable", tgt_type="list", timeout=5).answer
        if isinstance(answer, dict):
            silent = [name for name in silent if not isinstance(answer.get(name), dict)]
        time.sleep(0.2)
    return silent


def _settled(gather: Callable[[], Evidence], give_up: float) -> Evidence:
    """Wait until every promise holds and nothing more happens, or else for as long as is allowed."""
    before, evidence = None, gather()
    while time.monotonic() < give_up and (evidence != before or any(violations(evidence).values())):
        time.sleep(_QUIET_SECONDS)
        before, evidence = evidence, gather()
    return evidence


def _judge(fleet: Fleet, cases: dict[str, list[Any]]) -> Iterator[Figure]:
    if fleet.product == "trona":
        daemons = (*fleet.masters.values(), *fleet.minions.values())
        cases["Daemons that logged a traceback"] = [each.folder.name for each in daemons if "Traceback" in each.log]
        if any(cases.values()):
            kept = shutil.copytree(fleet.folder, Path(tempfile.mkdtemp(prefix="faults-"), "fleet"))
            print(f"The marks, logs and stores are kept in {kept}", file=sys.stderr)
    for label, found in cases.items():
        if found:
            print(f"{label}, such as: {found[:_CASES_SHOWN]}", file=sys.stderr)
        yield Figure(label, len(found), "", most=0)
