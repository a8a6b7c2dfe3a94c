"""Logging to standard error, and to a file if one is set."""

import contextlib
import logging
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from ..errors import ConfigError, TronaError
from ..output.text import printable

_LEVELS = {
    "info": logging.INFO,
    "warning": logging.WARNING,
    "error": logging.ERROR,
    "critical": logging.CRITICAL,
    "quiet": logging.CRITICAL + 1,
}
_PRIORITIES = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4, logging.INFO: 6}  # syslog's
_PLAIN = "[%(levelname)s] %(message)s"
_TIMED = f"%(asctime)s {_PLAIN}"
_LONGEST_ENTRY = 12_000  # characters of up to 4 bytes: the journal splits a line at 48 KiB


class _Formatter(logging.Formatter):
    mask: Callable[[str], str] = str

    def format(self, record: logging.LogRecord) -> str:
        # Indenting keeps a peer's text from passing for a line of our own.
        return printable(_Formatter.mask(super().format(record))).replace("\n", "\n    ")


class _JournalFormatter(_Formatter):
    """The journal adds the time, and makes an entry of each line, with the priority in its prefix."""

    def format(self, record: logging.LogRecord) -> str:
        line = super().format(record).replace("\n    ", "\\n")
        if len(line) > _LONGEST_ENTRY:  # a traceback's end matters most
            line = f"{line[: _LONGEST_ENTRY // 2]} [...] {line[-_LONGEST_ENTRY // 2 :]}"
        return f"<{_PRIORITIES.get(record.levelno, 7)}>{line}"


class _FileHandler(logging.Handler):
    """Opens the file for each record, so neither a daemon nor a long job writes to one that was rotated away."""

    def __init__(self, file: Path) -> None:
        super().__init__()
        self.setFormatter(_Formatter(_TIMED))
        self._file = file
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            self._append("")
        except OSError as error:
            raise ConfigError(f"Cannot write the log_file {file}: {error.strerror}.") from None

    def emit(self, record: logging.LogRecord) -> None:
        # The last two are a message that does not fit its arguments. Standard error remains.
        with contextlib.suppress(OSError, TypeError, ValueError):
            self._append(self.format(record) + "\n")

    def _append(self, text: str) -> None:
        with open(self._file, "ab", buffering=0, opener=partial(os.open, mode=0o600)) as file:
            file.write(text.encode())


def start_logging(level: str, file: Path | None = None) -> None:
    console = logging.StreamHandler()
    console.setFormatter(_JournalFormatter(_PLAIN) if _stderr_is_journal() else _Formatter(_TIMED))
    logging.basicConfig(handlers=[console, *([_FileHandler(file)] if file else [])], force=True)
    logging.raiseExceptions = False  # a full disk must not turn each message into a traceback
    set_level(level)


@contextlib.contextmanager
def logging_the_fatal() -> Iterator[None]:
    """What stops a daemon is an error in its log. Printed, it would miss the file, and be `info` in the journal."""
    try:
        yield
    except Exception as fault:
        if not logging.root.handlers and not _stderr_is_journal():
            raise
        if not logging.root.handlers:
            start_logging("error")
        set_level("error")
        is_expected = isinstance(fault, TronaError | OSError)
        logging.root.error("%s", fault if is_expected else "Stopped by an unexpected fault", exc_info=not is_expected)
        sys.exit(fault.exit_code if isinstance(fault, TronaError) else TronaError.exit_code)


def mask_with(mask: Callable[[str], str]) -> None:
    """For a process that serves one job: every line that it logs from now on passes through `mask`."""
    _Formatter.mask = mask


def set_level(level: str) -> None:
    logging.getLogger().setLevel(_LEVELS.get(level, logging.DEBUG))


def _stderr_is_journal() -> bool:
    """The variable alone does not tell, since a job's commands inherit it."""
    stream = os.environ.get("JOURNAL_STREAM")
    return bool(stream) and stream == f"{os.fstat(2).st_dev}:{os.fstat(2).st_ino}"
