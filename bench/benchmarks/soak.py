"""Steady mixed load on Trona, and whether memory, descriptors and processes stay flat."""

import contextlib
import itertools
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import psutil
from trona.master.client import Client

from tests.fleet import Daemon

from .. import BenchError
from ..fleets import Fleet
from ..table import Figure
from ..trial import Trial

PRODUCTS = ["trona"]
COUNTS = {"--minutes": (20, "how long the load lasts")}

_STEADY, _RESTARTED = ["m1", "m2"], "m3"  # a restart would hide a leak, so m3 is only load on the master
_STEP_SECONDS = 0.1
_STEPS_PER_SAMPLE, _STEPS_PER_RECONNECTION, _STEPS_PER_RESTART = 7, 30, 300
_WINDOWS = 4  # the first is warm-up
_MEMORY_SLACK_MB = 1.0

_RETURNER = {"returner": "rawfile_json"}
_MASTER = {
    "keep_jobs_seconds": 60,  # so that retention is part of the load
    "event_return": "rawfile_json",
    "schedule": {"presence": {"function": "manage.up", "seconds": 5, **_RETURNER}},
}
_MINION = {"schedule": {"tick": {"function": "cmd.run", "args": ["date"], "seconds": 2, **_RETURNER}}}
# The function, its arguments, the options, and the outcome on every target.
_JOBS = (
    ("test.ping", [], {}, "ok"),
    ("cmd.run", ["echo soak"], {}, "ok"),
    ("grains.items", [], {}, "ok"),
    ("cmd.run", ["exit 1"], {"ret": "rawfile_json"}, "failed"),
    ("test.echo", ["x" * 100_000], {}, "ok"),
    ("event.send", ["soak/step", {"load": "steady"}], {}, "ok"),
    ("test.ping", [], {"ret": "rawfile_json"}, "ok"),
    ("cmd.run", ["kill -9 ${TRONA_JOB%.*}"], {}, "failed"),
    ("no.such_function", [], {}, "failed"),
    ("saltutil.running", [], {}, "ok"),
)


class Usage(NamedTuple):
    """Of a daemon and all its descendants."""

    megabytes: float
    descriptors: int
    processes: int


def measure(trial: Trial) -> Iterator[Figure]:
    with trial.fleet(len(_STEADY) + 1, _MASTER, _MINION) as fleet:
        done, samples = _soak(fleet, trial.options.minutes * 60)
        logs = "".join(daemon.log for daemon in (fleet.master, *fleet.minions.values()))
    yield from (Figure(label, count, "") for label, count in done.items())
    yield Figure("Tracebacks in the daemons' logs", logs.count("Traceback"), "", most=0)
    for name, series in samples.items():
        yield from flatness(name, series)


def flatness(name: str, series: Sequence[Usage]) -> Iterator[Figure]:
    """Each window's level, and the growth from the first window after warm-up to the last."""
    size = len(series) // _WINDOWS
    levels = [_level(series[size * window : size * (window + 1)]) for window in range(_WINDOWS)]
    kinds = (("memory", "MB", _MEMORY_SLACK_MB), ("descriptors", "", 0), ("processes", "", 0))
    for (kind, unit, slack), values in zip(kinds, zip(*levels, strict=True), strict=True):
        course = ", ".join(f"{value:.3g}" for value in values)
        yield Figure(f"Growth of {name}'s {kind} (by quarter: {course})", values[-1] - values[1], unit, most=slack)


def _level(samples: Sequence[Usage]) -> Usage:
    """The lower quartile: running jobs add to some samples, and a leak to all."""
    return Usage(*(sorted(values)[len(values) // 4] for values in zip(*samples, strict=True)))


def _soak(fleet: Fleet, seconds: float) -> tuple[Counter[str], dict[str, list[Usage]]]:
    client, done, samples = Client(fleet.master.folder), Counter(), defaultdict(list)
    watched = {"the master": fleet.master} | {name: fleet.minions[name] for name in _STEADY}
    began, reported = time.monotonic(), 0
    for step in itertools.count(1):
        done["Results of published jobs"] += _run_job(client, step)
        time.sleep(_STEP_SECONDS)
        if step % _STEPS_PER_SAMPLE == 0:
            for name, daemon in watched.items():
                samples[name].append(_usage(daemon))
        if step % _STEPS_PER_RECONNECTION == 0:
            _reconnect(fleet, _STEADY[done["Reconnections"] % len(_STEADY)])
            _look_around(client)
            done["Reconnections"] += 1
        if step % _STEPS_PER_RESTART == 0:
            fleet.minions[_RESTARTED].kill()
            client.cmd_async(_RESTARTED, "cmd.run", ["date"], queue=60)
            fleet.minions[_RESTARTED].start(wait=False)
            done["Restarts of a third minion"] += 1
        if (elapsed := time.monotonic() - began) // 60 > reported:
            reported += 1
            _report(reported, samples)
        if elapsed >= seconds:
            break
    return done, samples


def _run_job(client: Client, step: int) -> int:
    fun, arg, options, expected = _JOBS[step % len(_JOBS)]
    results = list(client.cmd_iter(_STEADY, fun, arg, tgt_type="list", queue=60, **options))
    if [result["outcome"] for result in results] != [expected] * len(_STEADY):
        raise BenchError(f"{fun} should be {expected} on every minion: {results!r:.2000}")
    return len(results)


def _reconnect(fleet: Fleet, name: str) -> None:
    """Another name for the master makes a minion open a new session, in the same process."""
    minion = fleet.minions[name]
    minion.reload(master="localhost" if minion.settings["master"] == "127.0.0.1" else "127.0.0.1")


def _look_around(client: Client) -> None:
    """An operator who searches the history, then walks away from a job and from the event stream."""
    client.master.call("jobs", {"outcome": ["failed"]})
    events = client.events("salt/job/*")
    client.publish(_STEADY, "test.sleep", [0.05], tgt_type="list", queue=60)
    next(events)


def _usage(daemon: Daemon) -> Usage:
    """Memory is the anonymous part of RSS. PSS would move with the other programs that share Python's files."""
    first, anonymous, descriptors = psutil.Process(daemon.process.pid), 0, 0
    processes = [first, *first.children(recursive=True)]
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            memory = process.memory_info()
            anonymous += memory.rss - memory.shared
            descriptors += process.num_fds()
    return Usage(anonymous / 1e6, descriptors, len(processes))


def _report(minute: int, samples: dict[str, list[Usage]]) -> None:
    levels = {name: _level(series[-(len(series) // minute) :]) for name, series in samples.items()}
    parts = [f"{name} {mb:.2f} MB, {fds} descriptors, {count} processes" for name, (mb, fds, count) in levels.items()]
    print(f"Minute {minute}: {'; '.join(parts)}", file=sys.stderr)
