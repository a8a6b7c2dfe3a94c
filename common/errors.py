"""Faults that are shown to the user as one message, and the exit codes that go with them."""

from collections.abc import Iterable

EXIT_OK = 0
EXIT_FAILED = 1
EXIT_NO_MATCH = 2
EXIT_UNREACHABLE = 3
EXIT_DENIED = 77
EXIT_INTERRUPTED = 130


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


def closest(word: str, choices: Iterable[str], cutoff: float = 0.7) -> str | None:
    import difflib  # only a mistake pays for the import

    return next(iter(difflib.get_close_matches(word[:100], list(choices), 1, cutoff)), None)


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error about `word`, or nothing if no choice is close."""
    match = closest(word, choices)
    return f" Did you mean '{match}'?" if match else ""
