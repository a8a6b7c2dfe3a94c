"""The kinds of target, each a function from a population to the ids that match."""

import contextlib
import fnmatch
import ipaddress
import re
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from typing import Any

from .. import limits
from ..errors import UsageError
from ..nested import MISSING, child
from .population import Population

Matcher = Callable[[Population], Set[str]]
_TextTest = Callable[[str], object]


def glob(pattern: str) -> Matcher:
    if pattern == "*":
        return lambda population: population.ids
    if not set(pattern) & set("*?["):
        return id_list([pattern])
    test = re.compile(fnmatch.translate(pattern)).match
    return lambda population: set(filter(test, population.ids))


def split_ids(text: str) -> list[str]:
    return text.replace(",", " ").split()


def id_list(ids: Iterable[str]) -> Matcher:
    wanted = set(ids)
    return lambda population: {minion for minion in wanted if minion in population.ids}


def pcre(pattern: str) -> Matcher:
    test = _regex(pattern)
    return _time_limited(pattern, lambda population: set(filter(test, population.ids)))


def grain(expression: str, delimiter: str) -> Matcher:
    return _grain(expression, delimiter, lambda text: re.compile(fnmatch.translate(text), re.IGNORECASE).match)


def grain_pcre(expression: str, delimiter: str) -> Matcher:
    return _time_limited(expression, _grain(expression, delimiter, lambda text: _regex(text, re.IGNORECASE)))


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
        return re.compile(pattern, flags).match
    except (re.error, RecursionError, OverflowError) as error:
        raise UsageError(f"'{pattern}' is not a regular expression: {error}.") from None


def _grain(expression: str, delimiter: str, compile_test: Callable[[str], _TextTest]) -> Matcher:
    """The delimiter may also stand in the value, so the path can end at any one of them."""
    steps = expression.split(delimiter) if delimiter else []
    if len(steps) < 2 or not steps[0] or len(steps) > limits.NESTING:
        raise UsageError(f"'{expression}' is not a grain target. Write it as name{delimiter}value.")
    tests: dict[int, _TextTest] = {}
    faults = []
    for start in range(1, len(steps)):
        try:
            tests[start] = compile_test(delimiter.join(steps[start:]))
        except UsageError as fault:
            faults.append(fault)
    if not tests:
        raise faults[0]
    return lambda population: {
        minion
        for name in _keys_for(steps[0], population.grain_names())
        for value, ids in population.by_grain(name)
        if _matches(value, steps, 1, tests)
        for minion in ids
    }


def _keys_for(step: str, keys: Iterable[Any]) -> list[Any]:
    folded = step.lower()
    return [key for key in keys if step == "*" or str(key).lower() == folded]


def _matches(value: Any, steps: list[str], at: int, tests: Mapping[int, _TextTest]) -> bool:
    """Whether `steps[at:]` leads further into `value`, or is a pattern that it matches."""
    test, has_path = tests.get(at), at + 1 < len(steps)
    if isinstance(value, list):
        if has_path and steps[at].isdecimal():
            indexed = child(value, steps[at])
            if indexed is not MISSING and _matches(indexed, steps, at + 1, tests):
                return True
        if has_path and steps[at] == "*":
            plain = (member for member in value if not isinstance(member, dict))
            if any(_matches(member, steps, at + 1, tests) for member in plain):
                return True
        return any(_matches(member, steps, at, tests) for member in value)
    if isinstance(value, dict):
        if has_path and any(_matches(value[key], steps, at + 1, tests) for key in _keys_for(steps[at], value)):
            return True
        return test is not None and any(test(str(key)) for key in value)
    return test is not None and bool(test(str(value)))


def _time_limited(pattern: str, matcher: Matcher) -> Matcher:
    def limited(population: Population) -> Set[str]:
        with _cpu_limit(pattern):
            return matcher(population)

    return limited


@contextlib.contextmanager
def _cpu_limit(pattern: str) -> Iterator[None]:
    """A regular expression can backtrack for ever. Only a signal stops it, and only on the main thread."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def give_up(*_: object) -> None:
        raise UsageError(f"The pattern '{pattern}' took over {limits.MATCH_SECONDS} s to match. Simplify it.")

    signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, limits.MATCH_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
