"""Jobs under kills, pauses and broken links, and whether any is lost or runs twice. Needs root."""

import contextlib
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .. import BenchError
from ..faults import load
from ..faults.history import READERS
from ..faults.injection import MASTER, SIDES, Injector
from ..faults.marks import Marks
from ..faults.network import network
from ..faults.verdict import Evidence, tallies, violations
from ..fleets import Fleet
from ..table import Figure
from ..trial import Trial

COUNTS = {
    "--seed": (1, "chooses the jobs and the faults"),
    "--executions": (10_000, "go on until this many jobs have started on minions"),
    "--rate": (20, "jobs published a second, each to several minions"),
    "--hosts": (5, "minions, each in a network namespace"),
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
    with contextlib.ExitStack() as stack:
        hosts = stack.enter_context(network([MASTER, *(f"m{n + 1}" for n in range(options.hosts))], options.seed))
        stack.enter_context(hosts[MASTER].entered())  # where the client must be
        fleet = stack.enter_context(trial.fleet(options.hosts, {"interface": "0.0.0.0"}, start=False))
        marks = Marks(fleet.folder / "marks")
        for number, minion in enumerate(fleet.minions.values()):
            minion.configure(master=hosts[MASTER].address, **load.minion_settings(marks, expected_seconds, slowdown))
            (minion.folder / "grains").write_text(f"side: {SIDES[number % 2]}\n")
        injector = Injector(fleet, hosts, marks)
        for name in hosts:
            injector.start(name)
        fleet.wait_until_answering()
        yield from _run(trial, fleet, injector, marks, slowdown, expected_seconds * _OVERTIME)


def _run(trial: Trial, fleet: Fleet, injector: Injector, marks: Marks, slowdown: int, limit: float) -> Iterator[Figure]:
    options, began, jids = trial.options, time.monotonic(), []
    wanted = options.executions // slowdown
    with injector.injecting(options.seed, options.calm):
        for jid in load.publish_steadily(fleet, marks, options.seed, options.rate / slowdown):
            jids.append(jid)
            marks.refresh()
            if len(marks.started) >= wanted or time.monotonic() - began > limit:
                break
    yield Figure("Time under faults", round(time.monotonic() - began), "s")
    yield from (Figure(f"Fault: {kind}", count, "") for kind, count in injector.counts().items())
    accepted = list(filter(None, jids))

    def gather() -> Evidence:
        history = READERS[fleet.product](fleet.master.folder)  # first, so that no result is newer than the marks
        marks.refresh()
        return Evidence(list(marks.started), list(marks.ended), history, accepted, injector.killed)

    healed = time.monotonic()
    silent = _stop_schedules(fleet, healed + options.settle)
    evidence = _settled(gather, healed + options.settle)
    yield Figure("Time settling", round(time.monotonic() - healed), "s")
    counts = {"Jobs accepted": len(accepted), "Jobs that the client could not publish": jids.count(None)}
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
        daemons = (fleet.master, *fleet.minions.values())
        cases["Daemons that logged a traceback"] = [each.folder.name for each in daemons if "Traceback" in each.log]
        if any(cases.values()):
            kept = shutil.copytree(fleet.folder, Path(tempfile.mkdtemp(prefix="faults-"), "fleet"))
            print(f"The marks, logs and stores are kept in {kept}", file=sys.stderr)
    for label, found in cases.items():
        if found:
            print(f"{label}, such as: {found[:_CASES_SHOWN]}", file=sys.stderr)
        yield Figure(label, len(found), "", most=0)
