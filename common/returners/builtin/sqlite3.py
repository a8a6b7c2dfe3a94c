"""Insert results and events into an SQLite file."""

import contextlib
import os
import sqlite3
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from ...functions.context import Context
from ...output.formats import to_json
from ..drivers import writing_to
from ..settings import file_path, settings_for
from ..tables import Row, Table, event_rows, events_table, return_row, returns_table

_RETURNS = returns_table("fun_args text, date text NOT NULL, full_ret text NOT NULL")
_EVENTS = events_table("integer", "text")


class Settings(NamedTuple):
    database: str
    timeout: float = 5


def returner(context: Context, ret: dict[str, Any]) -> None:
    row = return_row(
        ret,
        success=ret["success"],
        fun_args=repr(ret["fun_args"]) if ret["fun_args"] else None,
        date=str(datetime.now()),
        full_ret=to_json(ret["return"]),  # in spite of its name, as in Salt
    )
    _insert(context, settings_for(Settings, "sqlite3", context, ret), _RETURNS, [row])


def event_return(context: Context, events: list[dict[str, Any]]) -> None:
    _insert(context, settings_for(Settings, "sqlite3", context), _EVENTS, event_rows(events, str))


def _insert(context: Context, settings: Settings, table: Table, rows: Sequence[Row]) -> None:
    path = file_path(context, settings.database)
    with writing_to(f"the SQLite file {path}", sqlite3.Error):
        os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
        with contextlib.closing(sqlite3.connect(path, timeout=settings.timeout)) as db, db:
            db.execute("BEGIN IMMEDIATE")
            if not db.execute("SELECT 1 FROM pragma_table_info(?)", (table.name,)).fetchall():
                for statement in table.creation():
                    db.execute(statement)
            table.add(db.executemany, ":{}", rows)
