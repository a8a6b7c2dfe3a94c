"""Copying every table between a PostgreSQL store and a folder that is laid out as a lone master's state folder."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...common.database import Connection, SqliteConnection, connect, transaction
from ...common.errors import TronaError
from ...common.jobs import ledger
from . import schema, tally
from .postgres import Postgres, PostgresConnection

_IN_LEDGER = ("schedule", "schedule_changes")  # where a lone master keeps them
_OF_RUNNING_MASTERS = ("masters", "announcements", "schedule_owed")


class _Table(NamedTuple):
    name: str
    columns: str
    file: SqliteConnection


@contextlib.contextmanager
def taken_over(engine: Postgres) -> Iterator[PostgresConnection]:
    """One transaction on a database that no master is using."""
    with contextlib.closing(engine), engine.writing() as db:
        others = db.execute(
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database()"
            " AND application_name LIKE 'trona-%' AND application_name <> ?",
            (engine.master,),
        )
        if others.fetchone():
            raise TronaError(f"A master is running on the store ({engine.place}). Stop them all. Nothing was changed.")
        yield db


def is_empty(db: Connection) -> bool:
    return not any(db.execute(f'SELECT 1 FROM "{name}" LIMIT 1').fetchone() for name in schema.table_names())


def load(db: PostgresConnection, folder: Path) -> dict[str, int]:
    """Replace all that the database holds. Gives the rows in each table."""
    db.execute(f"TRUNCATE {', '.join(schema.table_names())}")
    with _tables_in(folder) as tables:
        counts = {table.name: _load_table(db, table) for table in tables}
    tally.reset(db)
    db.execute(f"ANALYZE {', '.join(counts)}")
    return counts


def dump(db: PostgresConnection, folder: Path) -> None:
    """Into an empty folder."""
    with _tables_in(folder) as tables:
        for table in tables:
            types = _types(db, table)
            with db.raw.cursor().copy(f"COPY {table.name} ({table.columns}) TO STDOUT BINARY".encode()) as copy:
                copy.set_types(types)
                insert = f"INSERT INTO {table.name} ({table.columns}) VALUES ({', '.join('?' * len(types))})"
                table.file.executemany(insert, copy.rows())
            _verified_count(db, table)
            if table.name == "minions":
                table.file.execute("UPDATE minions SET master = ''")


@contextlib.contextmanager
def _tables_in(folder: Path) -> Iterator[list[_Table]]:
    """Files of an older format are migrated first."""
    with (
        contextlib.closing(connect(folder / schema.FILE_NAME, schema.MIGRATIONS)) as store,
        contextlib.closing(connect(folder / ledger.FILE_NAME, ledger.MIGRATIONS)) as own,
        transaction(store),
        transaction(own),
    ):
        # SQLite holds NUL in text, and PostgreSQL does not.
        store.text_factory = own.text_factory = lambda text: text.replace(b"\0", b"\\x00").decode()
        select = "SELECT group_concat('\"' || name || '\"', ', ') FROM pragma_table_info(?)"
        yield [
            _Table(name, store.execute(select, (name,)).fetchone()[0], own if name in _IN_LEDGER else store)
            for name in schema.table_names()
            if name not in _OF_RUNNING_MASTERS
        ]


def _load_table(db: PostgresConnection, table: _Table) -> int:
    types = _types(db, table)
    with db.raw.cursor().copy(f"COPY {table.name} ({table.columns}) FROM STDIN BINARY".encode()) as copy:
        copy.set_types(types)
        for row in table.file.execute(f"SELECT {table.columns} FROM {table.name}"):
            copy.write_row(row)
    select = "SELECT attname FROM pg_attribute WHERE attrelid = ?::regclass AND attidentity <> ''"
    for (column,) in db.execute(select, (table.name,)).fetchall():
        # The rows with the highest numbers may have been dropped, and those numbers must not come again.
        [last] = table.file.execute(
            f"SELECT max(coalesce((SELECT max({column}) FROM {table.name}), 0),"
            " coalesce((SELECT seq FROM sqlite_sequence WHERE name = ?), 0))",
            (table.name,),
        ).fetchone()
        db.execute(f"ALTER TABLE {table.name} ALTER {column} RESTART WITH {last + 1}")
    return _verified_count(db, table)


def _types(db: PostgresConnection, table: _Table) -> list[int]:
    select = f"SELECT {table.columns} FROM {table.name} LIMIT 0"
    return [column.type_code for column in db.raw.execute(select.encode()).description or ()]


def _verified_count(db: Connection, table: _Table) -> int:
    there, here = (side.execute(f"SELECT count(*) FROM {table.name}").fetchone()[0] for side in (db, table.file))
    if there != here:
        raise TronaError(f"The copy was undone: {table.name} has {here:,} rows in SQLite and {there:,} in PostgreSQL.")
    return int(here)
