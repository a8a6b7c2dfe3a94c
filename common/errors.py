"""Faults that are shown to the user as one message, and the exit codes that go with them."""

import re
from collections.abc import Iterable

EXIT_OK = 0
EXIT_FAILED = 1
EXIT_NO_MATCH = 2
EXIT_UNREACHABLE = 3
EXIT_DENIED = 77
EXIT_INTERRUPTED = 130
_LONG_WORD = 8


class TronaError(Exception):
    """An expected fault. Its message names the object, the place and the next step; no traceback is shown."""

    exit_code = EXIT_FAILED


class NoMatchError(TronaError):
    exit_code = EXIT_NO_MATCH


class OutcomeUnknownError(TronaError):
    exit_code = EXIT_UNREACHABLE


class NotStartedError(TronaError):
    """The job was turned away before it did anything, so its outcome is `skipped`."""


class UsageError(TronaError):
    exit_code = 64


class UnavailableError(TronaError):
    """A daemon cannot be reached, or cannot do the work now. Trying again later may succeed."""

    exit_code = 69


class DeniedError(TronaError):
    exit_code = EXIT_DENIED


class ArgumentsDeniedError(DeniedError):
    """A job's arguments break the rules that it carries, so its function was not called."""


class ConfigError(TronaError):
    exit_code = 78


class ProtocolError(TronaError):
    """The peer broke the protocol, so its connection must end."""


def error_for(exit_code: int, message: str) -> TronaError:
    """Rebuild an error that crossed a socket."""
    kinds = (NoMatchError, OutcomeUnknownError, UsageError, UnavailableError, DeniedError, ConfigError)
    return next((kind for kind in kinds if kind.exit_code == exit_code), TronaError)(message)


def closest(word: str, choices: Iterable[str]) -> str | None:
    """The choice of which `word` is a misspelling, if there is one. A name that is only alike is another name.

    A slip is a letter that is added, left out, wrong, or swapped with the next. Case and underscores cost nothing.
    One slip is allowed, or two in a long word, but none that gives a short word another start.
    """
    typed, spellings = _letters(word), [(_letters(choice), choice) for choice in sorted(choices)]
    for slips in range(3 if len(typed) > 2 else 1):
        alike = [choice for letters, choice in spellings if _is_within(slips, typed, letters)]
        if found := [choice for choice in alike if not _is_another_word(word, choice, slips)]:
            return max(found, key=lambda choice: _same_at_start(word, choice))
    return None


def _letters(name: str) -> str:
    return name.lower().replace("_", "")


def _same_at_start(one: str, other: str) -> int:
    length = min(len(one), len(other))
    return next((index for index in range(length) if one[index] != other[index]), length)


def _is_within(slips: int, one: str, other: str) -> bool:
    if not slips or abs(len(one) - len(other)) > slips:
        return one == other
    same = _same_at_start(one, other)
    one, other = one[same:], other[same:]
    steps = [(1, 1), (1, 0), (0, 1), *([(2, 2)] if one[:2] == other[1::-1] else [])]
    return any(_is_within(slips - 1, one[left:], other[right:]) for left, right in steps)


def _is_another_word(one: str, other: str, slips: int) -> bool:
    """Whether two names that are so many slips apart differ as `get` and `set` do, or `show` and `stop`.

    The words that they share do not count, so `service.show` is as far from `service.stop` as those two are.
    """
    words, others = (re.findall(r"[^\W_]+", name.lower()) for name in (one, other))
    own, theirs = "".join(w for w in words if w not in others), "".join(w for w in others if w not in words)
    is_short, starts_alike = max(len(own), len(theirs)) < _LONG_WORD, own[:1] == theirs[:1]
    if slips == 1:
        return is_short and not starts_alike and own[1:] in (theirs, theirs[1:])
    return slips == 2 and (is_short or not starts_alike)


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error about `word`, or nothing if no choice is close."""
    match = closest(word, choices)
    return f" Did you mean '{match}'?" if match else ""
