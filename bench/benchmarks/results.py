"""Large results: the time that they take, and each daemon's peak memory."""

from collections.abc import Iterator
from pathlib import Path

from tests.fleet import Daemon

from .. import BenchError
from ..table import Figure
from ..trial import Trial

PRODUCTS = ["trona"]


def measure(trial: Trial) -> Iterator[Figure]:
    for size, megabytes in ((1, 50), (trial.sizes[-1], 10)):
        label, length = f"{megabytes} MB from {size} minion{'s' * (size > 1)}", megabytes * 10**6
        with trial.fleet(size) as fleet:
            answer, seconds = fleet.cmd("*", "cmd.run", [f"head -c {length} /dev/zero | tr '\\0' x"])
            if answer != fleet.each("x" * length):
                raise BenchError(f"{trial.product} gave a wrong answer: {answer!r:.2000}")
            yield Figure(f"{label}: time", seconds, "s")
            yield Figure(f"{label}: master's peak RSS", _peak_mb(fleet.master), "MB")
            yield Figure(f"{label}: minion's peak RSS", max(map(_peak_mb, fleet.minions.values())), "MB")


def _peak_mb(daemon: Daemon) -> float:
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
