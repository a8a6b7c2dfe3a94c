"""Logging to standard error, and to a file if one is set."""

import logging
import os
from pathlib import Path

from .errors import ConfigError
from .output.text import printable

_LEVELS = {
    "info": logging.INFO,
    "warning": logging.WARNING,
    "error": logging.ERROR,
    "critical": logging.CRITICAL,
}
_LEVELS |= {"quiet": logging.CRITICAL + 1}
_PLAIN = "[%(levelname)s] %(message)s"


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # Indenting keeps a peer's text from passing for a line of our own.
        return printable(super().format(record)).replace("\n", "\n    ")


def start_logging(level: str, file: Path | None = None) -> None:
    console = logging.StreamHandler()
    console.setFormatter(_Formatter(_PLAIN if "JOURNAL_STREAM" in os.environ else f"%(asctime)s {_PLAIN}"))
    logging.basicConfig(handlers=[console, *([_file_handler(file)] if file else [])], force=True)
    logging.raiseExceptions = False  # a full disk must not turn each message into a traceback
    set_level(level)


def set_level(level: str) -> None:
    logging.getLogger().setLevel(_LEVELS.get(level, logging.DEBUG))


def _file_handler(file: Path) -> logging.Handler:
    from logging.handlers import WatchedFileHandler

    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(0o600)
        handler = WatchedFileHandler(file, encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"Cannot write the log_file {file}: {error.strerror}.") from None
    handler.setFormatter(_Formatter(f"%(asctime)s {_PLAIN}"))
    return handler
