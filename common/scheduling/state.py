"""A schedule's lasting state. It shares the ledger's database, so a run and its cursor are one commit."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..database import Connection
from ..records import Record, decode, encode
from .timetable import Cursor

EVERY_ENTRY = ""  # the name under which a change to the whole schedule is kept


class Change(Record):
    """What was done to an entry at run time."""

    enabled: bool | None = None
    definition: dict[str, Any] | None = None
    deleted: bool = False
    replaces: bytes | None = None  # the configured definition then; once that is edited, the config wins again


class Tally(NamedTuple):
    runs: int = 0
    skips: int = 0
    last_jid: str | None = None
    last_run: float | None = None
    last_outcome: str | None = None
    last_skip: float | None = None
    last_skip_reason: str | None = None


def cursors(db: Connection) -> dict[str, Cursor]:
    rows = db.execute("SELECT name, timing_hash, due, since, paused FROM schedule")
    return {name: Cursor(timing_hash, due, since, bool(paused)) for name, timing_hash, due, since, paused in rows}


def tallies(db: Connection) -> dict[str, Tally]:
    return {name: Tally(*rest) for name, *rest in db.execute(f"SELECT name, {', '.join(Tally._fields)} FROM schedule")}


def changes(db: Connection, table: str = "schedule_changes") -> dict[str, Change]:
    return {name: decode(change, Change) for name, change in db.execute(f"SELECT name, change FROM {table}")}


def save_changes(db: Connection, all_changes: Mapping[str, Change], table: str = "schedule_changes") -> None:
    db.execute(f"DELETE FROM {table}")
    db.executemany(f"INSERT INTO {table} VALUES (?, ?)", [(n, encode(c)) for n, c in all_changes.items()])


def save_change(db: Connection, name: str, change: Change | None) -> None:
    db.execute("DELETE FROM schedule_changes WHERE name = ?", (name,))
    if change is not None:
        db.execute("INSERT INTO schedule_changes VALUES (?, ?)", (name, encode(change)))


def save_cursors(db: Connection, all_cursors: Mapping[str, Cursor]) -> None:
    stored = cursors(db)
    db.executemany("DELETE FROM schedule WHERE name = ?", [(name,) for name in stored.keys() - all_cursors.keys()])
    for name, cursor in all_cursors.items():
        if stored.get(name) != cursor:
            _save_cursor(db, name, cursor)


def note_run(db: Connection, name: str, cursor: Cursor, jid: str, now: float) -> None:
    _save_cursor(db, name, cursor)
    db.execute(
        "UPDATE schedule SET runs = runs + 1, last_jid = ?, last_run = ?, last_outcome = 'running' WHERE name = ?",
        (jid, now, name),
    )


def note_skips(db: Connection, name: str, cursor: Cursor, count: int, reason: str, now: float) -> None:
    _save_cursor(db, name, cursor)
    db.execute(
        "UPDATE schedule SET skips = skips + ?, last_skip = ?, last_skip_reason = ? WHERE name = ?",
        (count, now, reason, name),
    )


def note_outcome(db: Connection, name: str, jid: str, outcome: str) -> None:
    """A skip counts only for a run that had begun, as one that meets a hold has. `note_skips` has the others."""
    match = "=" if outcome == "skipped" else "<="
    db.execute(f"UPDATE schedule SET last_outcome = ? WHERE name = ? AND last_jid {match} ?", (outcome, name, jid))


def _save_cursor(db: Connection, name: str, cursor: Cursor) -> None:
    db.execute(
        "INSERT INTO schedule (name, timing_hash, due, since, paused) VALUES (?, ?, ?, ?, ?)"
        " ON CONFLICT (name) DO UPDATE"
        " SET timing_hash = excluded.timing_hash, due = excluded.due, since = excluded.since, paused = excluded.paused",
        (name, *cursor),
    )
