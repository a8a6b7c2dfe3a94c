"""A running count of the history's bytes, for PostgreSQL, whose files do not shrink when rows go.

Clean-up counts the events that have come since it last looked, so storing a result costs nothing more.
"""

from ...common.database import Connection
from . import counters

_COUNTED_TO, _ADDED, _REMOVED = _COUNTERS = "tally place", "tally added", "tally removed"
_STEP_ROWS = 5000
_ROW_BYTES = 400  # what goes with an event: row headers, its target and index entries
# Of an event. A job's own bytes go with its announcement, or with its result if it was never published.
WEIGHT = (
    f"length(data) + length(tag) + {_ROW_BYTES} + coalesce((SELECT length(spec) + {_ROW_BYTES} FROM jobs"
    " WHERE id = job AND (events.minion IS NULL OR origin <> '')), 0)"
)


def count_some(db: Connection) -> bool:
    """Whether there is more to count. Until then the total is too low, which drops nothing."""
    rows, last, size = db.execute(
        f"SELECT count(*), max(number), sum(weight) FROM (SELECT number, {WEIGHT} AS weight FROM events"
        f" WHERE number > ? ORDER BY number LIMIT {_STEP_ROWS}) AS uncounted",
        (counters.get(db, _COUNTED_TO) or 0,),
    ).fetchone()
    if rows:
        counters.raise_to(db, _COUNTED_TO, last)
        _add(db, _ADDED, size)
    return bool(rows == _STEP_ROWS)


def total(db: Connection) -> int:
    return (counters.get(db, _ADDED) or 0) - (counters.get(db, _REMOVED) or 0)


def subtract(db: Connection, doomed: str, values: list[int]) -> None:
    """Call it before deleting the events that pass the test `doomed`."""
    if place := counters.get(db, _COUNTED_TO):
        select = f"SELECT coalesce(sum({WEIGHT}), 0) FROM events WHERE {doomed} AND number + 0 <= ?"
        _add(db, _REMOVED, db.execute(select, [*values, place]).fetchone()[0])


def reset(db: Connection) -> None:
    db.execute("DELETE FROM counters WHERE name IN (?, ?, ?)", _COUNTERS)


def _add(db: Connection, counter: str, size: int) -> None:
    counters.raise_to(db, counter, (counters.get(db, counter) or 0) + size)
