"""Named numbers that only rise."""

import secrets

from ...common.database import Connection


def get(db: Connection, name: str) -> int | None:
    row = db.execute("SELECT value FROM counters WHERE name = ?", (name,)).fetchone()
    return int(row[0]) if row else None


def raise_to(db: Connection, name: str, value: int) -> None:
    db.execute(
        "INSERT INTO counters VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
        " WHERE counters.value < excluded.value",
        (name, value),
    )


def name_store(db: Connection) -> int:
    """A number that tells this store from any other."""
    number = get(db, "store") or 1 + secrets.randbits(62)
    raise_to(db, "store", number)
    return number
