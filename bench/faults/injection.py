"""The faults. Each daemon and each link has a lane, in which faults follow one another; lanes overlap freely.

The seed fixes each lane's faults and their lengths. What they hit within the daemons is up to the scheduler.
"""

import contextlib
import os
import random
import signal
import subprocess
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
from trona.common.disk import write_whole
from trona.common.jobs.processes import ProcessId

from ..fleets import Fleet
from .marks import Execution, Marks
from .network import Host, Quality
from .store import StoreFaults

MASTER = "master"
SIDES = ("left", "right")  # the values of the grain `side`

# A fault lasts while its context does. One that finds nothing to hit gives False.
Fault = Callable[[random.Random], contextlib.AbstractContextManager[bool | None]]

_BRIEF_SECONDS = (0.1, 3)
_LONG_SECONDS = (27, 40)  # past the time after which either side gives up a silent link
_LONG_SHARE = 0.06
_JOB_LANES = 4
_JOB_PACE = 0.1  # faults of jobs come this much sooner, and are this much shorter
_STOP_SECONDS = 10
_DATABASE_CALM = 2  # times the usual time between faults, since each stops the whole fleet


class Injector:
    def __init__(self, fleet: Fleet, hosts: Mapping[str, Host], marks: Marks, store: StoreFaults | None = None) -> None:
        self.injected: list[str] = []
        self.killed: set[str] = set()  # the processes killed, without the jobs that had their result on disk
        self.crashed: list[str] = []  # the daemons that ended by themselves
        self._daemons = fleet.masters | fleet.minions
        self._store = store
        self._minions = list(fleet.minions)
        self._hosts = hosts
        self._marks = marks
        self._healing = threading.Event()

    def start(self, name: str) -> None:
        with self._hosts[name].entered():
            self._daemons[name].start(wait=False)

    def counts(self) -> Counter[str]:
        return Counter(sorted(self.injected))

    @contextlib.contextmanager
    def injecting(self, seed: int, calm: float) -> Iterator[None]:
        """Everything is healed when this ends. `calm` is the mean time between two faults of a lane."""
        lanes = dict(self._lanes())
        with ThreadPoolExecutor(len(lanes)) as pool:
            running = [
                pool.submit(self._run_lane, random.Random(f"{seed} {name}"), calm, *lanes[name]) for name in lanes
            ]
            try:
                yield
            finally:
                self._healing.set()
        for lane in running:
            lane.result()
        for name in self._daemons:
            self._restart_if_crashed(name)

    def _lanes(self) -> Iterator[tuple[str, tuple[float, dict[str, Fault]]]]:
        for name in self._daemons:
            role = "a minion" if name in self._minions else "a master" if self._store else "the master"
            of_daemon = {f"{role} killed": self._kill, f"{role} stopped": self._stop, f"{role} paused": self._pause}
            if name in self._minions:
                of_daemon["a minion killed with its jobs"] = partial(self._kill, with_jobs=True)
                yield f"link of {name}", (1, _link_faults(self._hosts[name]))
            elif self._store:
                of_daemon["a master paused with the write lock"] = partial(self._pause_while_writing, self._store)
                yield f"link of {name}", (_DATABASE_CALM, _master_link_faults(self._hosts[name], self._store.host))
            yield name, (1, {kind: partial(fault, name) for kind, fault in of_daemon.items()})
        if store := self._store:
            yield (
                "database",
                (_DATABASE_CALM, {"the database restarted": store.restart, "the database crashed": store.crash}),
            )
            yield "connections", (_JOB_PACE, {"a connection to the database ended": store.end_a_connection})
        for number in range(_JOB_LANES):
            yield f"jobs {number}", (_JOB_PACE, {"a job killed": self._kill_job, "a job paused": self._pause_job})
        yield "grains", (_JOB_PACE, {"a targeted grain changed": self._change_grain})

    def _run_lane(self, dice: random.Random, calm: float, pace: float, faults: dict[str, Fault]) -> None:
        kinds: list[str] = []
        while not self._healing.wait(dice.uniform(0, 2 * calm) * pace):
            kinds = kinds or dice.sample(list(faults), len(faults))  # each kind in turn, so a short run has them all
            kind = kinds.pop()
            seconds = dice.uniform(*(_LONG_SECONDS if dice.random() < _LONG_SHARE else _BRIEF_SECONDS)) * min(pace, 1)
            with faults[kind](random.Random(dice.random())) as has_hit:
                if has_hit is not False:
                    self.injected.append(kind)
                self._healing.wait(seconds)

    @contextlib.contextmanager
    def _kill(self, name: str, dice: random.Random, *, with_jobs: bool = False) -> Iterator[None]:
        self._restart_if_crashed(name)
        jobs = [job for job in self._marks.refresh() if with_jobs and job.minion == name]
        self._kill_processes([*self._processes(name, whole_tree=with_jobs), *(job.process_id for job in jobs)])
        self._daemons[name].process.wait()
        yield
        self.start(name)

    @contextlib.contextmanager
    def _stop(self, name: str, dice: random.Random) -> Iterator[None]:
        """As a service manager does it."""
        self._restart_if_crashed(name)
        daemon, processes = self._daemons[name].process, self._processes(name)
        daemon.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            daemon.wait(_STOP_SECONDS)
        self._kill_processes([*processes, *(self._processes(name) if daemon.poll() is None else ())])
        daemon.wait()
        yield
        self.start(name)

    def _pause(self, name: str, dice: random.Random) -> contextlib.AbstractContextManager[bool]:
        self._restart_if_crashed(name)
        return _paused(self._processes(name))

    def _pause_while_writing(
        self, store: StoreFaults, name: str, dice: random.Random
    ) -> contextlib.AbstractContextManager[bool]:
        self._restart_if_crashed(name)
        return store.paused_while_writing(self._daemons[name].process.pid, self._hosts[name])

    def _kill_job(self, dice: random.Random) -> contextlib.AbstractContextManager[bool]:
        self._kill_processes(victims := self._some_job(dice))
        return contextlib.nullcontext(bool(victims))

    def _pause_job(self, dice: random.Random) -> contextlib.AbstractContextManager[bool]:
        return _paused(self._some_job(dice))

    def _change_grain(self, dice: random.Random) -> contextlib.AbstractContextManager[None]:
        grains = self._daemons[dice.choice(self._minions)].folder / "grains"
        before = grains.read_text()
        write_whole(grains, f"side: {SIDES[SIDES[0] in before]}\n".encode(), durable=False)
        return contextlib.nullcontext()

    def _some_job(self, dice: random.Random) -> list[ProcessId]:
        """Often the newest, since most jobs are so short that a choice among the living would miss them."""
        alive = self._marks.refresh()
        return [job.process_id for job in (alive[-1:] if dice.random() < 0.5 else dice.sample(alive, bool(alive)))]

    def _processes(self, name: str, *, whole_tree: bool = False) -> list[ProcessId]:
        """A daemon's own processes: those of its session that are not jobs."""
        first, found = psutil.Process(self._daemons[name].process.pid), []
        jobs = {job.process_id.pid for job in self._marks.refresh()}
        for process in (first, *first.children(recursive=True)):
            with contextlib.suppress(ProcessLookupError):
                if whole_tree or (process.pid not in jobs and os.getsid(process.pid) == os.getsid(first.pid)):
                    found.append(ProcessId.of(process.pid))
        return found

    def _kill_processes(self, processes: list[ProcessId]) -> None:
        safe = {job.process for job in self._marks.refresh() if self._has_spooled(job)}
        self.killed |= {process.mark for process in _signal(processes, signal.SIGKILL)} - safe

    def _has_spooled(self, job: Execution) -> bool:
        return (self._daemons[job.minion].state / "spool" / job.jid).exists()

    def _restart_if_crashed(self, name: str) -> None:
        if self._daemons[name].process.poll() is not None:
            self.crashed.append(name)
            self.start(name)


def _link_faults(host: Host) -> dict[str, Fault]:
    one_way = (Quality(loss_in=1), Quality(loss_out=1))
    return {
        "a link cut": lambda dice: host.degraded(Quality(1, 1)),
        "a link cut one way": lambda dice: host.degraded(dice.choice(one_way)),
        "a link dropping 10 to 50%": lambda dice: host.degraded(Quality(*[dice.uniform(0.1, 0.5)] * 2)),
        "a link delayed by 0.05 to 2 s": lambda dice: host.degraded(Quality(delay=dice.uniform(0.05, 2))),
        "a link's connections reset": lambda dice: host.resetting(),
    }


def _master_link_faults(host: Host, database: Host) -> dict[str, Fault]:
    return {
        "a master cut off from the database": lambda dice: host.degraded(Quality(cut_from=database.address)),
        "a master's link cut": lambda dice: host.degraded(Quality(1, 1)),
        "a master's connections reset": lambda dice: host.resetting(),
    }


@contextlib.contextmanager
def _paused(processes: list[ProcessId]) -> Iterator[bool]:
    try:
        yield bool(_signal(processes, signal.SIGSTOP))
    finally:
        _signal(processes, signal.SIGCONT)


def _signal(processes: Iterable[ProcessId], number: signal.Signals) -> list[ProcessId]:
    """Gives those that were there to get it."""
    hit = []
    for process in processes:
        with contextlib.suppress(ProcessLookupError):
            if process.is_alive():
                os.kill(process.pid, number)
                hit.append(process)
    return hit
