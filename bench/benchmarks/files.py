"""A large file, many small ones, and pings during a transfer."""

import contextlib
import hashlib
import os
import statistics
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from .. import BenchError
from ..fleets import Fleet
from ..table import Figure
from ..trial import Trial

COUNTS = {"--megabytes": (100, "the size of the large file"), "--small-files": (1000, "how many small files")}

_MOST_ROUNDS = 3
_SAMPLE_SECONDS = 0.05
_PATIENCE_SECONDS = 600


def measure(trial: Trial) -> Iterator[Figure]:
    """Every round has new content, so no cache helps either product."""
    megabytes, count, rounds = trial.options.megabytes, trial.options.small_files, min(trial.rounds, _MOST_ROUNDS)
    with trial.fleet(1) as fleet:
        _small_files(fleet, 2)  # loads the code
        yield from _memory(fleet, megabytes)  # first, while no earlier transfer has grown the daemons
        seconds = statistics.median(_large_file(fleet, megabytes)() for _ in range(rounds))
        yield Figure(f"`cp.get_file` of {megabytes} MB", seconds, "s", 5)
        seconds = statistics.median(_small_files(fleet, count) for _ in range(rounds))
        yield Figure(f"`cp.get_dir` of {count:,} files of 1 kB", seconds, "s", 10)
        yield Figure("The slowest ping during a transfer", _slowest_ping(fleet, megabytes) * 1000, "ms", most=50)


def _large_file(fleet: Fleet, megabytes: int) -> Callable[[], float]:
    """Writes the file, and gives the function that times its transfer."""
    source, dest = fleet.file_root / "large", fleet.folder / "large"
    with source.open("wb") as file:
        file.writelines(os.urandom(10**6) for _ in range(megabytes))
        os.fsync(file.fileno())
    dest.unlink(missing_ok=True)

    def transfer() -> float:
        answer, seconds = fleet.cmd("m1", "cp.get_file", ["salt://large", str(dest)], timeout=_PATIENCE_SECONDS)
        _check(fleet, answer, [(source, dest)])
        return seconds

    return transfer


def _small_files(fleet: Fleet, count: int) -> float:
    folder, dest = fleet.file_root / os.urandom(4).hex(), fleet.folder / "copies"
    folder.mkdir()
    for number in range(count):
        (folder / str(number)).write_text(os.urandom(500).hex())
    if fleet.product == "salt":  # it would go on using its old list of files for 20 s
        fleet.runner("fileserver.clear_file_list_cache")
    answer, seconds = fleet.cmd("m1", "cp.get_dir", [f"salt://{folder.name}", str(dest)], timeout=_PATIENCE_SECONDS)
    _check(fleet, answer, [(path, dest / folder.name / path.name) for path in folder.iterdir()])
    for path in folder.iterdir():
        path.unlink()
    return seconds


def _memory(fleet: Fleet, megabytes: int) -> Iterator[Figure]:
    transfer, done = _large_file(fleet, megabytes), threading.Event()
    sides = {"master": fleet.master, "minion": fleet.minions["m1"]}
    idle = {name: fleet.pss(daemon) for name, daemon in sides.items()}
    peaks = dict(idle)

    def sample() -> None:
        while not done.wait(_SAMPLE_SECONDS):
            for name, daemon in sides.items():
                with contextlib.suppress(psutil.Error):
                    peaks[name] = max(peaks[name], fleet.pss(daemon))

    with ThreadPoolExecutor() as threads, contextlib.ExitStack() as stack:
        stack.callback(done.set)
        threads.submit(sample)
        transfer()
    for name in sides:
        yield Figure(f"Extra PSS of the {name} for {megabytes} MB", (peaks[name] - idle[name]) / 1e6, "MB", most=30)


def _slowest_ping(fleet: Fleet, megabytes: int) -> float:
    """The transfer is started from the command line, which leaves the Python client free to ping."""
    _large_file(fleet, megabytes)
    words = (f"--timeout={_PATIENCE_SECONDS}", "m1", "cp.get_file", "salt://large", str(fleet.folder / "large"))
    with ThreadPoolExecutor() as threads:
        transfer, pings = threads.submit(fleet.job, *words), []
        while not (pings and transfer.done()):
            pings.append(fleet.cmd("m1", "test.ping"))
    _check(fleet, transfer.result().answer, [(fleet.file_root / "large", fleet.folder / "large")])
    if any(ping.answer != fleet.each(True) for ping in pings):
        raise BenchError(f"{fleet.product} missed a ping during a transfer.")
    return max(ping.seconds for ping in pings)


def _check(fleet: Fleet, answer: object, copies: list[tuple[Path, Path]]) -> None:
    for source, copy in copies:
        if not copy.exists() or _digest(source) != _digest(copy):
            raise BenchError(f"{fleet.product} did not copy {source}: {answer!r:.2000}")


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
