"""trona-cp's files on a shared store, where a minion's own master finds them whichever master took them."""

import time

from ...common.database import Connection


def add(db: Connection, name: str, start: int, data: bytes, kept_seconds: float) -> None:
    db.execute(
        "INSERT INTO uploads VALUES (?, ?, ?, ?) ON CONFLICT (name, start) DO UPDATE SET data = excluded.data",
        (name, start, time.time() + kept_seconds, data),
    )


def read(db: Connection, name: str, offset: int, size: int) -> bytes:
    """Shorter than `size` if any of it has gone."""
    select = "SELECT start, data FROM uploads WHERE name = ? AND start < ? AND start + length(data) > ? ORDER BY start"
    found = bytearray()
    for start, data in db.execute(select, (name, offset + size, offset)):
        if start <= (reached := offset + len(found)):
            found += data[reached - start : offset + size - start]
    return bytes(found)


def drop(db: Connection, names: list[str]) -> None:
    db.executemany("DELETE FROM uploads WHERE name = ?", [(name,) for name in names])


def drop_expired(db: Connection) -> None:
    db.execute("DELETE FROM uploads WHERE expires < ?", (time.time(),))
