"""Adding results and events to SQL tables, so that a retry adds nothing."""

import socket
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ..output.formats import to_json
from ..output.text import printable

Row = Mapping[str, Any]


class Table(NamedTuple):
    name: str
    key: tuple[str, ...]
    columns: str
    indexed: tuple[str, ...] = ()

    def creation(self) -> list[str]:
        return [
            f"CREATE TABLE IF NOT EXISTS {self.name} ({self.columns}, UNIQUE ({', '.join(self.key)}))",
            *(f"CREATE INDEX IF NOT EXISTS idx_{self.name}_{name} ON {self.name} ({name})" for name in self.indexed),
        ]

    def add(self, execute_many: Callable[[str, list[Any]], object], placeholder: str, rows: Sequence[Row]) -> None:
        """`placeholder` is the driver's form of a named parameter, with {} for the name."""
        values = ", ".join(map(placeholder.format, rows[0]))
        # Parameters of their own, or PostgreSQL would find two types for one.
        same_key = " AND ".join(f"{name} = {placeholder.format('key_' + name)}" for name in self.key)
        # A table that was made for Salt has no unique key, so ON CONFLICT alone would not do.
        execute_many(
            f"INSERT INTO {self.name} ({', '.join(rows[0])}) SELECT {values}"
            f" WHERE NOT EXISTS (SELECT 1 FROM {self.name} WHERE {same_key}) ON CONFLICT DO NOTHING",
            [{**row, **{f"key_{name}": row[name] for name in self.key}} for row in rows],
        )


def returns_table(more_columns: str, *indexed: str) -> Table:
    columns = f"fun text NOT NULL, jid text NOT NULL, id text NOT NULL, success text NOT NULL, {more_columns}"
    return Table("salt_returns", ("jid", "id"), columns, ("id", "fun", *indexed))


def return_row(ret: Mapping[str, Any], **more: Any) -> Row:
    """`fun` is whatever the operator typed, and a text column takes neither NUL nor bytes that are not UTF-8."""
    return {"fun": printable(ret["fun"]), "jid": ret["jid"], "id": ret["id"], **more}


def events_table(id_type: str, time_type: str) -> Table:
    """The time is in the key because another master, or a new store, uses the same numbers."""
    columns = (
        f"id {id_type} PRIMARY KEY, tag text NOT NULL, data text NOT NULL, alter_time {time_type} NOT NULL,"
        " master_id text NOT NULL, number bigint"
    )
    return Table("salt_events", ("number", "alter_time"), columns)


def event_rows(events: Sequence[Mapping[str, Any]], as_time: Callable[[datetime], object]) -> list[Row]:
    master_id = f"{socket.gethostname()}_master"
    return [
        {
            "tag": event["tag"],
            "data": to_json(event["data"]),
            "alter_time": as_time(datetime.fromtimestamp(event["time"], UTC)),
            "master_id": master_id,
            "number": event["number"],
        }
        for event in events
    ]
