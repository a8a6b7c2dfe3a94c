"""Append each result or event to a file, as one line of JSON."""

import contextlib
import fcntl
import os
from typing import Any, NamedTuple

from ...functions.context import Context
from ...output.formats import to_json
from ..drivers import writing_to
from ..settings import file_path, settings_for, stored_fields


class Settings(NamedTuple):
    filename: str = ""


def returner(context: Context, ret: dict[str, Any]) -> None:
    _append(context, settings_for(Settings, "rawfile_json", context, ret), [stored_fields(ret)])


def event_return(context: Context, events: list[dict[str, Any]]) -> None:
    _append(context, settings_for(Settings, "rawfile_json", context), events)


def _append(context: Context, settings: Settings, records: list[dict[str, Any]]) -> None:
    default = context.config.rooted(f"/var/log/trona/{context.config.role}/events")
    path = file_path(context, settings.filename) if settings.filename else default
    with writing_to(f"the file {path}"):
        if path == default:
            path.parent.mkdir(parents=True, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            _write_all_or_nothing(file.fileno(), "".join(f"{to_json(record)}\n" for record in records).encode())


def _write_all_or_nothing(descriptor: int, lines: bytes) -> None:
    """Half a line, left by a full disk, would spoil the next one too."""
    size, unwritten = os.fstat(descriptor).st_size, memoryview(lines)
    try:
        while unwritten:
            unwritten = unwritten[os.write(descriptor, unwritten) :]
    except OSError:
        with contextlib.suppress(OSError):
            os.ftruncate(descriptor, size)
        raise
