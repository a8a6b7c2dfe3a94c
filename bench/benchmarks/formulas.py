"""Public formulas: whether both products compile the same catalog, and how fast."""

import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .. import BenchError
from ..formulas.comparing import differences, is_catalog
from ..formulas.rows import LISTED, Row, lay_out, read_rows, require_checkouts, show_lowstate
from ..table import Figure
from ..trial import ON_DISK, Trial

PRODUCTS = ["salt", "trona"]  # Salt's answers come first, to compare Trona's with
PATHS = {
    "--checkouts": (Path("../formulas"), "a folder with a checkout of each formula"),
    "--rows": (LISTED, "the list of formulas"),
}

_TARGET = 5
_MOST_ROUNDS = 3  # the figure is a median over all the rows as well


def measure(trial: Trial) -> Iterator[Figure]:
    if not (rows := read_rows(trial.options.rows)):
        raise BenchError(f"{trial.options.rows} lists no formula.")
    require_checkouts(rows, trial.options.checkouts)
    first, again = zip(*(_seconds(trial, row) for row in rows), strict=True)
    label = f"`state.show_lowstate`, median of {len(rows)} formula rows"
    yield Figure(label, statistics.median(again) * 1000, "ms", _TARGET)
    yield Figure(f"{label}, empty cache", statistics.median(first) * 1000, "ms")
    if trial.product == "trona" and "salt" in trial.answers:
        yield Figure("Rows whose catalog differs from Salt's", _count_differing(trial, rows), "", most=0)


def _seconds(trial: Trial, row: Row) -> tuple[float, float]:
    """Of the first run, and of those that find its cache."""
    program = trial.environment / f"bin/{trial.product}-call"
    with tempfile.TemporaryDirectory(prefix="bench-", dir=ON_DISK) as folder:
        lay_out(row, trial.options.checkouts, Path(folder))
        first, *others = (show_lowstate(program, Path(folder)) for _ in range(1 + min(trial.rounds, _MOST_ROUNDS)))
    if trial.options.only and not is_catalog(first.answer):
        raise BenchError(f"{trial.product} does not compile {row}: {first.answer!r:.2000}")
    trial.answers.setdefault(trial.product, []).append(others[-1].answer)
    return first.seconds, statistics.median(run.seconds for run in others)


def _count_differing(trial: Trial, rows: list[Row]) -> int:
    count = 0
    for row, ours, theirs in zip(rows, trial.answers["trona"], trial.answers["salt"], strict=True):
        if found := list(differences(ours, theirs, row.varying_arguments)):
            print(f"{row}:", *found, sep="\n  ", file=sys.stderr)
            count += 1
    return count
