"""One product's turn at a benchmark."""

import argparse
import contextlib
import statistics
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import BenchError
from .fleets import FLEETS, Fleet, Settings, Timed

_WARM_UP_ROUNDS = 2
ON_DISK = "/var/tmp"  # /tmp is often in memory, where an fsync costs nothing


@dataclass(frozen=True)
class Trial:
    product: str
    environment: Path
    sizes: list[int]  # of the fleets to try, smallest first
    rounds: int
    options: argparse.Namespace  # holds the benchmark's own COUNTS and PATHS
    answers: dict[str, list[Any]]  # by product, and shared between their trials, for a benchmark that compares them

    @contextlib.contextmanager
    def fleet(
        self, size: int, master: Settings | None = None, minion: Settings | None = None, *, start: bool = True
    ) -> Iterator[Fleet]:
        """A fleet whose minions all answer, with these settings added. Its processes and files go at the end."""
        with (
            tempfile.TemporaryDirectory(prefix="bench-", dir=ON_DISK) as folder,
            contextlib.closing(
                FLEETS[self.product](self.environment, Path(folder), size, master or {}, minion or {})
            ) as fleet,
        ):
            if start:
                fleet.start()
            yield fleet

    def median_ms(self, work: Callable[[], Timed], expected: Any) -> float:
        """The median time of `work`, after warm-up. `expected` is every round's answer, or a test of it."""
        times = []
        for _ in range(_WARM_UP_ROUNDS + self.rounds):
            answer, seconds = work()
            if not (expected(answer) if callable(expected) else answer == expected):
                raise BenchError(f"{self.product} gave a wrong answer: {answer!r:.2000}")
            times.append(seconds)
        return statistics.median(times[_WARM_UP_ROUNDS:]) * 1000
