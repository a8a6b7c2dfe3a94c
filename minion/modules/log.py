"""Write to the daemon's log, mostly from templates. Secrets that the job has met are masked."""

import logging
from typing import Any

from ...common.functions.context import Context

_log = logging.getLogger(__name__)


def debug(context: Context, message: Any) -> bool:
    """Log a message at the level `debug`."""
    return _write(context, logging.DEBUG, message)


def info(context: Context, message: Any) -> bool:
    """Log a message at the level `info`."""
    return _write(context, logging.INFO, message)


def warning(context: Context, message: Any) -> bool:
    """Log a message at the level `warning`."""
    return _write(context, logging.WARNING, message)


def error(context: Context, message: Any) -> bool:
    """Log a message at the level `error`."""
    return _write(context, logging.ERROR, message)


def critical(context: Context, message: Any) -> bool:
    """Log a message at the level `critical`."""
    return _write(context, logging.CRITICAL, message)


def exception(context: Context, message: Any) -> bool:
    """The same as log.error."""
    return error(context, message)


def _write(context: Context, level: int, message: Any) -> bool:
    if _log.isEnabledFor(level):
        _log.log(level, "%s", context.secrets.mask(str(message)))
    return True
