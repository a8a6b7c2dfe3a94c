"""The kinds of target, each a function from a population to the ids that match."""

import contextlib
import fnmatch
import ipaddress
import re
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Set
from glob import has_magic
from typing import Any

from .. import limits
from ..data.spelling import texts_of
from ..errors import UsageError
from .population import Population

Matcher = Callable[[Population], Set[str]]
_TextTest = Callable[[str], re.Match[str] | None]
_Candidates = list[tuple[Any, Set[str]]]

_BLANK_CHOICE = re.compile(r"(^|[(|^]|\(\?:)($|[|)])")


def glob(pattern: str) -> Matcher:
    if pattern == "*":
        return lambda population: population.ids
    if not has_magic(pattern):
        return id_list([pattern])
    test = _regex(fnmatch.translate(pattern))
    return lambda population: set(filter(test, population.ids))


def split_ids(text: str) -> list[str]:
    return text.replace(",", " ").split()


def id_list(ids: Iterable[str]) -> Matcher:
    wanted = set(ids)
    return lambda population: {minion for minion in wanted if minion in population.ids}


def pcre(pattern: str, budget: "RegexBudget") -> Matcher:
    test = _regex(pattern)
    _refuse_blank_choice(pattern, test)

    def matcher(population: Population) -> Set[str]:
        with budget.spent_on(pattern):
            return set(filter(test, population.ids))

    return matcher


def _refuse_blank_choice(pattern: str, test: _TextTest) -> None:
    """`web1|` and `^()` match anything, and are what a blank variable or an empty list leaves of a pattern."""
    if _BLANK_CHOICE.search(pattern) and (found := test("\0")) and not found[0]:
        raise UsageError(f"'{pattern}' has a blank choice, and would match anything. If that is meant, write .*")


def grain(expression: str, delimiter: str) -> Matcher:
    pattern = _GrainPattern(expression, delimiter, lambda text: _regex(fnmatch.translate(text), re.IGNORECASE))
    return lambda population: pattern.select(pattern.candidates(population))


def grain_pcre(expression: str, delimiter: str, budget: "RegexBudget") -> Matcher:
    def refuse_blank(value: str) -> None:
        # Only a value that the path leads to tells `role:` from a pattern that ends in a colon, as `ipv6:fe80::` does.
        raise UsageError(f"'{expression}' has no pattern, and would match any value. If that is meant, add .* to it.")

    def compile_test(text: str) -> _TextTest:
        if not text:
            return refuse_blank
        _refuse_blank_choice(text, test := _regex(text, re.IGNORECASE))
        return test

    pattern = _GrainPattern(expression, delimiter, compile_test)

    def matcher(population: Population) -> Set[str]:
        candidates = pattern.candidates(population)  # the first use of a grain indexes it, which takes time
        with budget.spent_on(expression):
            return pattern.select(candidates)

    return matcher


def ipcidr(text: str) -> Matcher:
    try:
        network = ipaddress.ip_network(text, strict=False)
    except ValueError:
        raise UsageError(f"'{text}' is not an IP address or a network such as 10.0.0.0/24.") from None

    def inside(address: object) -> bool:
        try:
            return ipaddress.ip_address(str(address)) in network
        except ValueError:
            return False

    return lambda population: {
        minion
        for addresses, ids in population.by_grain(f"ipv{network.version}")
        if isinstance(addresses, list) and any(map(inside, addresses))
        for minion in ids
    }


def _regex(pattern: str, flags: int = 0) -> _TextTest:
    try:
        with warnings.catch_warnings(action="ignore"):  # about `[[`, which would land in the daemon's log
            return re.compile(pattern, flags).match
    except (re.error, ValueError, RecursionError, OverflowError) as error:
        raise UsageError(f"'{pattern}' is not a regular expression: {error}.") from None


class _GrainPattern:
    """`path:value`. The delimiter may also stand in the value, so the path can end at any one of them."""

    def __init__(self, expression: str, delimiter: str, compile_test: Callable[[str], _TextTest]) -> None:
        self._steps = steps = expression.split(delimiter) if delimiter else []
        if len(steps) < 2 or steps[0] in ("", "*") or len(steps) > limits.NESTING:
            raise UsageError(f"'{expression}' is not a grain or pillar target. Write it as name{delimiter}value.")
        self._tests: dict[int, _TextTest] = {}  # by the step at which the value starts
        faults = []
        for start in range(1, len(steps)):
            try:
                self._tests[start] = compile_test(delimiter.join(steps[start:]))
            except UsageError as fault:
                faults.append(fault)
                if "(" in steps[start]:  # as in `os:(?:a`, a broken pattern and not a longer path
                    break
        if not self._tests:
            raise faults[-1]

    def candidates(self, population: Population) -> _Candidates:
        names = population.grain_names(self._steps[0])
        return [group for name in names for group in population.by_grain(name)]

    def select(self, candidates: _Candidates) -> Set[str]:
        return {minion for value, ids in candidates if self._matches(value, 1) for minion in ids}

    def _matches(self, value: Any, at: int) -> bool:
        """Whether the steps from `at` lead further into `value`, or are a pattern that it matches."""
        if at + 1 < len(self._steps) and any(self._matches(inner, at + 1) for inner in _below(value, self._steps[at])):
            return True
        if isinstance(value, list):
            return any(self._matches(member, at) for member in value)
        test = self._tests.get(at)
        subjects = value if isinstance(value, dict) else [value]
        return test is not None and any(test(text) for subject in subjects for text in texts_of(subject))


def _keys_for(step: str, keys: Iterable[Any]) -> list[Any]:
    folded = step.lower()
    return [key for key in keys if step == "*" or folded in map(str.lower, texts_of(key))]


def _below(value: Any, step: str) -> list[Any]:
    """Where one step of a path leads: a map's key, a list's index, or with `*` any of them."""
    if isinstance(value, dict):
        return [value[key] for key in _keys_for(step, value)]
    if isinstance(value, list):
        return [member for index, member in enumerate(value) if step in ("*", str(index), str(index - len(value)))]
    return []


class RegexBudget:
    """The processor time that all of a target's regular expressions share, since one can backtrack for ever."""

    def __init__(self) -> None:
        self._seconds_left = limits.MATCH_SECONDS

    def refill(self) -> None:
        self._seconds_left = limits.MATCH_SECONDS

    @contextlib.contextmanager
    def spent_on(self, pattern: str) -> Iterator[None]:
        """Only a signal stops a match, and only on the main thread."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return

        def give_up(*_: object) -> None:
            raise UsageError(f"The pattern '{pattern}' took over {limits.MATCH_SECONDS} s to match. Simplify it.")

        if self._seconds_left <= 0:
            give_up()
        signal.signal(signal.SIGVTALRM, give_up)
        signal.setitimer(signal.ITIMER_VIRTUAL, self._seconds_left)
        start = time.thread_time()
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            self._seconds_left -= time.thread_time() - start
