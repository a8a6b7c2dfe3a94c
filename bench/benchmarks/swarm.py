"""One master with 1,000 and 10,000 simulated minions. bench/swarm/member.py says what they leave out."""

import contextlib
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import psutil
from trona.common.errors import UnavailableError
from trona.master.client import Client

from tests.fleet import wait_until, write_tree

from .. import BenchError
from ..fleets import Fleet, Timed
from ..installations import CHECKOUT
from ..swarm.member import ROLES, STATES
from ..table import Figure
from ..trial import Trial

PRODUCTS = ["trona"]
COUNTS = {"--swarm": (10_000, "minions in the larger swarm; the smaller has a tenth")}

_MEMBERS_A_PROCESS = 2500  # each takes four descriptors
_PATIENCE_SECONDS = 900
_IDLE_SECONDS = 20
_MOST_MB = 600
_REAL_MINION = "m1"  # in processes of its own, so that it does not wait for the swarm's turn
_MESSAGES_TO_AGE = 520
_PILLAR = {
    "top.sls": "base:\n  '*': [common]\n" + "".join(f"  'G@role:{role}': [{role}]\n" for role in ROLES),
    "common.sls": "name: {{ grains.id }}\nusers:\n{% for n in range(20) %}  user{{ n }}: {{ n }}\n{% endfor %}",
    **{f"{role}.sls": f"tier: {role}\n" for role in ROLES},
}


def measure(trial: Trial) -> Iterator[Figure]:
    costs = []
    for size in (max(1, trial.options.swarm // 10), trial.options.swarm):
        with trial.fleet(1, {"log_level": "warning"}, start=False) as fleet:
            swarm = _Swarm(trial, fleet, size)
            swarm.start()
            if not costs:
                yield swarm.growth()
            for figure in swarm.figures():
                yield figure._replace(label=f"{figure.label}, {size:,} minions")
            costs.append(swarm.ping_cpu_seconds / size)
    yield Figure(
        "The master's CPU for each minion of a ping, larger swarm over smaller", costs[1] / costs[0], "", most=1.5
    )


class _Swarm:
    def __init__(self, trial: Trial, fleet: Fleet, size: int) -> None:
        self._trial = trial
        self._fleet = fleet
        self._size = size
        self._client = Client(fleet.master.folder)
        self.ping_cpu_seconds = 0.0

    def figures(self) -> Iterator[Figure]:
        yield from self._idle()
        yield from self._jobs()
        yield from self._restart()
        write_tree(self._fleet.pillar_root, {"common.sls": _PILLAR["common.sls"] + "edited: true\n"})
        yield from self._heavy("Pillar refresh of all, after an edit", "saltutil.refresh_pillar")
        yield from self._heavy(f"{STATES}-state results from all", "state.apply")

    def growth(self) -> Figure:
        """libzmq gives each connection four blocks of 256 messages, whose pages become resident as they are used."""
        before = self._fleet.pss(self._fleet.master)
        for _ in range(_MESSAGES_TO_AGE):
            self._ask_all("test.ping")
        grown = self._fleet.pss(self._fleet.master) - before
        return Figure(
            f"The master's growth for each minion, over {_MESSAGES_TO_AGE} messages", grown / self._size / 1e3, "kB"
        )

    def start(self) -> None:
        fleet = self._fleet
        write_tree(fleet.pillar_root, _PILLAR)
        fleet.start()
        for first in range(0, self._size, _MEMBERS_A_PROCESS):
            share = (
                fleet.folder / "swarm",
                fleet.master.settings["ret_port"],
                first,
                min(_MEMBERS_A_PROCESS, self._size - first),
            )
            subprocess.Popen(
                [sys.executable, "-m", "bench.swarm", *map(str, share)], cwd=CHECKOUT, env=fleet.master.env
            )
        self._wait_until_all_online()
        self._ask_all("saltutil.refresh_pillar")
        self._fleet.master.configure(auto_accept=False)  # from its restart on

    def _idle(self) -> Iterator[Figure]:
        self._fleet.settle()
        before = self._cpu_seconds()
        time.sleep(_IDLE_SECONDS)
        share = (self._cpu_seconds() - before) / _IDLE_SECONDS
        yield Figure("The idle master's share of a core", 100 * share, "%", most=5)
        yield Figure("PSS of the idle master", self._fleet.pss(self._fleet.master) / 1e6, "MB", most=_MOST_MB)

    def _jobs(self) -> Iterator[Figure]:
        median, client, one = self._trial.median_ms, self._client, _REAL_MINION
        took = median(partial(_timed, self._ask_all, "test.ping"), None)
        yield Figure("Ping of all, from Python", took / 1000, "s", most=1.5)
        before = self._cpu_seconds()
        for _ in range(rounds := min(50, 50_000 // self._size or 1)):
            self._ask_all("test.ping")
        self.ping_cpu_seconds = (self._cpu_seconds() - before) / rounds
        yield Figure("The master's CPU for each minion of a ping", self.ping_cpu_seconds / self._size * 1e6, "µs")
        # Each is the first target to name its grain, so nothing is ready for it.
        for tgt, tgt_type in (("role:db", "grain"), ("web* and G@rack:1* and not P@host:.*7", "compound")):
            first = _timed(client.preview, tgt, tgt_type)
            yield Figure(f"A {tgt_type} target, the first time", first.seconds * 1000, "ms", most=50)
            again = median(partial(_timed, client.preview, tgt, tgt_type), first.answer)
            yield Figure(f"A {tgt_type} target, again", again, "ms", most=50)
        yield Figure("Ping of one", median(partial(_timed, client.cmd, one, "test.ping"), {one: True}), "ms", most=10)

    def _restart(self) -> Iterator[Figure]:
        master, pings = self._fleet.master, list[float]()
        master.stop()
        began = time.perf_counter()
        master.start()
        one = _REAL_MINION
        wait_until(lambda: self._client.cmd(one, "test.ping", timeout=30) == {one: True}, _PATIENCE_SECONDS)
        with _meanwhile(lambda: pings.append(_timed(self._client.cmd, one, "test.ping").seconds)):
            self._wait_until_all_online()
        yield Figure("All connected after a master restart", time.perf_counter() - began, "s", most=30)
        yield Figure("Ping of one meanwhile", statistics.median(pings) * 1000, "ms", most=10)
        self._ask_all("saltutil.refresh_pillar")
        yield Figure("All have their pillar after a master restart", time.perf_counter() - began, "s")

    def _heavy(self, label: str, fun: str) -> Iterator[Figure]:
        sizes: list[int] = []
        with _meanwhile(lambda: sizes.append(self._fleet.pss(self._fleet.master)), pause=0.25):
            took = _timed(self._ask_all, fun).seconds
        yield Figure(label, took, "s")
        yield Figure(f"{label}: the master's peak PSS", max(sizes) / 1e6, "MB", most=_MOST_MB)

    def _ask_all(self, fun: str) -> None:
        """A client gets only results that are stored."""
        succeeded = sum(
            result["success"] for result in self._client.cmd_iter("*.example.test", fun, timeout=_PATIENCE_SECONDS)
        )
        if succeeded != self._size:
            raise BenchError(f"{fun} succeeded on {succeeded:,} of {self._size:,}:\n{self._fleet.master.log[-2000:]}")

    def _online(self) -> list[str]:
        with contextlib.suppress(UnavailableError):
            return [name for name, known in self._client.master.call("minions").items() if known["online"]]
        return []

    def _wait_until_all_online(self) -> None:
        give_up = time.monotonic() + _PATIENCE_SECONDS
        while len(self._online()) <= self._size:
            if time.monotonic() > give_up:
                raise BenchError(f"The swarm did not connect:\n{self._fleet.master.log[-2000:]}")
            time.sleep(1)  # the list is work for the master too

    def _cpu_seconds(self) -> float:
        return float(sum(psutil.Process(self._fleet.master.process.pid).cpu_times()[:2]))


def _timed(work: Callable[..., Any], *arguments: Any) -> Timed:
    began = time.perf_counter()
    return Timed(work(*arguments), time.perf_counter() - began)


@contextlib.contextmanager
def _meanwhile(work: Callable[[], None], pause: float = 0.05) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        work()
        while not done.wait(pause):
            work()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
