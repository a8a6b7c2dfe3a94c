"""Logging to standard error, and to a file if one is set."""

import io
import logging
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .errors import ConfigError
from .output.text import printable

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


class _Formatter(logging.Formatter):
    mask: Callable[[str], str] = str

    def format(self, record: logging.LogRecord) -> str:
        # Indenting keeps a peer's text from passing for a line of our own.
        return printable(_Formatter.mask(super().format(record))).replace("\n", "\n    ")


class _JournalFormatter(_Formatter):
    """The journal adds the time, and takes each line's priority from its prefix."""

    def format(self, record: logging.LogRecord) -> str:
        prefix = f"<{_PRIORITIES.get(record.levelno, 7)}>"
        return prefix + super().format(record).replace("\n", f"\n{prefix}")


def start_logging(level: str, file: Path | None = None) -> None:
    console = logging.StreamHandler()
    console.setFormatter(_JournalFormatter(_PLAIN) if _stderr_is_journal() else _Formatter(_TIMED))
    logging.basicConfig(handlers=[console, *([_file_handler(file)] if file else [])], force=True)
    logging.raiseExceptions = False  # a full disk must not turn each message into a traceback
    set_level(level)


def mask_with(mask: Callable[[str], str]) -> None:
    """For a process that serves one job: every line that it logs from now on passes through `mask`."""
    _Formatter.mask = mask


def set_level(level: str) -> None:
    logging.getLogger().setLevel(_LEVELS.get(level, logging.DEBUG))


def _stderr_is_journal() -> bool:
    """The variable alone does not tell, since a job's commands inherit it."""
    stream = os.environ.get("JOURNAL_STREAM")
    return bool(stream) and stream == f"{os.fstat(2).st_dev}:{os.fstat(2).st_ino}"


def _file_handler(file: Path) -> logging.Handler:
    from logging.handlers import WatchedFileHandler

    class PrivateFileHandler(WatchedFileHandler):
        def _open(self) -> io.TextIOWrapper:  # called again after each rotation
            return open(file, "a", encoding="utf-8", opener=partial(os.open, mode=0o600))

    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        handler = PrivateFileHandler(file)
    except OSError as error:
        raise ConfigError(f"Cannot write the log_file {file}: {error.strerror}.") from None
    handler.setFormatter(_Formatter(_TIMED))
    return handler
