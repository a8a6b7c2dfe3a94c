"""From an event to its reaction, the repair of an edited file, and a stream of 2,000 events a second."""

import contextlib
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trona.master.client import Client

from tests.fleet import wait_until, write_tree

from .. import BenchError
from ..fleets import Fleet, Settings
from ..table import Figure
from ..trial import Trial

COUNTS = {
    "--reactions": (200, "reactions to time"),
    "--stream-seconds": (10, "how long to send 2,000 events a second"),
    "--stream-minions": (4, "how many minions share the sending"),
}

_RATE = 2000
_WARM_UP = 3
_PATIENCE_SECONDS = 300
_MANAGED = "managed\n"
_TIMER = """
    import os, time

    def there_and_back(path):
        send = __salt__["event.send"]  # loads the module
        if "tronaversion" not in __grains__:  # it would have Trona fork the reaction's worker ahead of the clock
            send("bench/unheard")
        began = time.time()
        send("bench/one", {"path": path})
        while not (os.path.exists(path) and os.path.getsize(path)) and time.time() < began + 60:
            time.sleep(0.02)
        with open(path) as file:
            return float(file.read()) - began
"""
# Each event is a message of its own. They go to the daemon 20 to a call, so the sender takes less from the cores.
_SENDER = """
    import concurrent.futures, time
    from trona.common.codec import pack
    from trona.minion.context import MinionContext

    def stream(context: MinionContext, rate: int, seconds: int):
        def send(first):
            time.sleep(max(0, began + first / rate - time.monotonic()))
            numbers = range(first, min(first + 20, rate * seconds))
            events = [{"tag": "bench/stream", "data": pack({"n": n}), "token": str(n)} for n in numbers]
            list(context.ask_master_many("SendEvent", events))

        began = time.monotonic()
        with concurrent.futures.ThreadPoolExecutor(32) as threads:
            list(threads.map(send, range(0, rate * seconds, 20)))
        return time.monotonic() - began
"""
_REACTION = "reaction:\n  local.{fun}:\n    - tgt: {{{{ data['id'] }}}}\n    - arg: [{arg}]\n"


def measure(trial: Trial) -> Iterator[Figure]:
    with _reacting(trial, 1, {"reactor_max_rate": 0} if trial.product == "trona" else {}) as fleet:
        yield from _percentiles("Event to reaction", _round_trips(fleet, trial.options.reactions), target=10)
        if trial.product == "trona":  # Salt's inotify beacon needs a package that Salt does not come with
            yield from _percentiles("Repair of an edited file", _repairs(fleet, trial.rounds), most=1000)
    if trial.product == "trona":
        with _reacting(
            trial, trial.options.stream_minions, {"reactor_max_rate": 0, "max_event_rate": 2 * _RATE}
        ) as fleet:
            yield from _stream(fleet, trial.options.stream_seconds)


@contextlib.contextmanager
def _reacting(trial: Trial, minions: int, master: Settings) -> Iterator[Fleet]:
    with trial.fleet(minions, master, start=False) as fleet:
        folder, managed = fleet.folder / "reactor", _managed(fleet)
        files = {
            "bench/one": _REACTION.format(fun="cmd.run", arg='"date +%s.%N > {{ data.data.path | quote }}"'),
            "bench/stream": _REACTION.format(fun="test.ping", arg=""),
            "salt/beacon/*": _REACTION.format(fun="state.apply", arg="managed, queue=True"),
        }
        write_tree(folder, {f"{number}.sls": text for number, text in enumerate(files.values())})
        write_tree(fleet.file_root, {"managed.sls": f"{managed}:\n  file.managed:\n    - contents: {_MANAGED}"})
        write_tree(fleet.file_root, {"_modules/bench.py": _TIMER})
        fleet.master.configure(reactor=[{tag: [f"{folder}/{number}.sls"]} for number, tag in enumerate(files)])
        managed.write_text(_MANAGED)
        if trial.product == "trona":
            write_tree(fleet.file_root, {"_modules/sender.py": _SENDER})
            watch = [{"files": {str(managed): {"mask": ["close_write"]}}}, {"disable_during_state_run": True}]
            fleet.minions["m1"].configure(beacons={"inotify": watch})
        fleet.start()
        fleet.cmd("*", "saltutil.sync_modules", timeout=_PATIENCE_SECONDS)
        yield fleet


def _managed(fleet: Fleet) -> Path:
    return fleet.folder / "managed"


def _round_trips(fleet: Fleet, count: int) -> Iterator[float]:
    """From the call of event.send in a job, until the reaction's command has run on the same minion."""
    for number in range(_WARM_UP + count):
        answer = fleet.cmd("m1", "bench.there_and_back", [f"{fleet.folder}/arrived{number}"], timeout=90).answer
        if not (isinstance(answer, dict) and isinstance(answer.get("m1"), float)):
            raise BenchError(f"{fleet.product} did not react: {answer!r:.2000}")
        yield answer["m1"]


def _repairs(fleet: Fleet, count: int) -> Iterator[float]:
    managed = _managed(fleet)
    with contextlib.closing(Client(fleet.master.folder).events("salt/job/*/ret/m1")) as results:
        for _ in range(_WARM_UP + max(count, 2)):
            began = time.perf_counter()
            managed.write_text("edited")
            while managed.read_text() != _MANAGED:
                if time.perf_counter() > began + 60:
                    raise BenchError("The file was not put back.")
                time.sleep(0.001)
            yield time.perf_counter() - began
            next(results)  # until the run has ended, the beacon drops edits


def _percentiles(label: str, seconds: Iterator[float], **goal: float) -> Iterator[Figure]:
    cuts = statistics.quantiles(list(seconds)[_WARM_UP:], n=100, method="inclusive")
    for percent in (50, 99):
        yield Figure(f"{label}, p{percent}", cuts[percent - 1] * 1000, "ms", **goal)


def _stream(fleet: Fleet, seconds: int) -> Iterator[Figure]:
    """Each event has a job of its own, which must succeed on the minion, once."""
    client, rate = Client(fleet.master.folder), _RATE // len(fleet.minions)
    count = rate * seconds * len(fleet.minions)
    took = list(fleet.cmd("*", "sender.stream", [rate, seconds]).answer.values())
    if not all(isinstance(each, float) for each in took):
        raise BenchError(f"The events were not sent: {took!r:.2000}")
    fleet.cmd("m1", "event.send", ["bench/one", {"path": str(last := fleet.folder / "last")}])
    wait_until(last.exists, _PATIENCE_SECONDS, "the reactor to catch up")
    fleet.settle()
    sent = {event["number"]: event["time"] for event in client.events("bench/stream", after=0, follow=False)}
    ended = {event["data"]["jid"]: event["time"] for event in client.events("salt/job/*/ret/*", after=0, follow=False)}
    causes, lags = Counter[int](), [0.0]
    for job in _succeeded(client):
        causes[number := job["cause"]["event"]] += 1
        lags.append(ended[job["jid"]] - sent[number])
    label = f"{count:,} events at {_RATE:,} a second"
    yield Figure(f"{label}: time to send", max(took), "s", most=seconds * 1.05)
    yield Figure(f"{label}: lost", count - len(causes), "", most=0)
    yield Figure(f"{label}: repeated", causes.total() - len(causes), "", most=0)
    yield Figure(f"{label}: longest wait for a result", max(lags), "s")


def _succeeded(client: Client) -> Iterator[dict[str, Any]]:
    query = {"user": ["Reactor"], "function": ["test.ping"], "outcome": ["ok"], "limit": 10_000}
    while page := client.master.call("jobs", query):
        yield from (entry["job"] for entry in page)
        query["before"] = page[-1]["name"]
