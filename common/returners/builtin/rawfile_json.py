"""Append each result or event to a file, as one line of JSON."""

import fcntl
import os
from typing import Any, NamedTuple

from ...functions.context import Context
from ...output.formats import to_json
from ..settings import settings_for, stored_fields


class Settings(NamedTuple):
    filename: str = ""


def returner(context: Context, ret: dict[str, Any]) -> None:
    _append(context, settings_for(Settings, "rawfile_json", context, ret), [stored_fields(ret)])


def event_return(context: Context, events: list[dict[str, Any]]) -> None:
    _append(context, settings_for(Settings, "rawfile_json", context), events)


def _append(context: Context, settings: Settings, records: list[dict[str, Any]]) -> None:
    path = settings.filename or context.config.rooted("/var/log/trona/events")
    if not settings.filename:
        os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write("".join(f"{to_json(record)}\n" for record in records).encode())
