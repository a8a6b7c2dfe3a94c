"""Public formulas: whether both products make the same host of a systemd container. Needs root."""

import collections
import sys
from collections.abc import Iterator

import pytest

from .. import BenchError
from ..formulas.rows import Row, read_rows, require_checkouts
from ..hosts.applying import History, apply_row
from ..hosts.comparing import differences, outcomes
from ..hosts.needs import LEFT_OUT
from ..table import Figure
from ..trial import Trial

PRODUCTS = ["salt", "trona"]  # Salt's hosts come first, to compare Trona's with


def measure(trial: Trial) -> Iterator[Figure]:
    rows = _chosen_rows(trial)
    histories = trial.answers[trial.product] = [_apply(trial, row) for row in rows]
    first = collections.Counter(outcome for history in histories for outcome in outcomes(history.first).values())
    second = collections.Counter(outcome for history in histories for outcome in outcomes(history.second).values())
    yield Figure("Formulas", len(rows), "")
    yield Figure("States", first.total(), "")
    yield Figure("States that failed", first["failed"], "")
    yield Figure("States that changed in the first run", first["changed"], "")
    yield Figure("States that changed in the second run", second["changed"], "")
    if trial.product == "trona" and "salt" in trial.answers:
        compared = zip(rows, histories, trial.answers["salt"], strict=True)
        yield Figure("Formulas whose host differs from Salt's", sum(_differs(*sides) for sides in compared), "", most=0)


def _chosen_rows(trial: Trial) -> list[Row]:
    """The last row of each formula, which has the pillar of its own tests if there is one."""
    by_name = {row.name: row for row in read_rows(trial.options.rows)}
    for name in sorted(by_name.keys() & LEFT_OUT):
        print(f"{name} is left out: {LEFT_OUT[name]}.", file=sys.stderr)
    if not (rows := [row for name, row in by_name.items() if name not in LEFT_OUT]):
        raise BenchError(f"{trial.options.rows} lists no formula that can be applied.")
    require_checkouts(rows, trial.options.checkouts)
    return rows


def _apply(trial: Trial, row: Row) -> History:
    print(f"{trial.product}: applying {row.name}", file=sys.stderr)
    try:
        return apply_row(row, trial.options.checkouts, trial.environment / f"bin/{trial.product}-call")
    except (AssertionError, pytest.skip.Exception) as fault:  # how the tests' containers give up
        raise BenchError(f"{row.name} could not be applied: {fault}") from None


def _differs(row: Row, ours: History, theirs: History) -> bool:
    found = list(differences(ours, theirs))
    verdict = "differs:" if found else "agrees"
    print(f"{row.name}, {len(outcomes(theirs.first))} states: {verdict}", *found, sep="\n  ", file=sys.stderr)
    return bool(found)
