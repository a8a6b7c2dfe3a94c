"""What minions have published for each other."""

import time
from collections.abc import Mapping

from ...common import limits
from ...common.database import Connection
from ...common.errors import TronaError
from ...common.messages import MineEntry
from .paging import marks

MOST_ENTRIES = 1000
_MINIONS_AT_ONCE = 500
_BYTES = "coalesce(sum(length(value)), 0)"


def put(db: Connection, minion: str, entries: Mapping[str, MineEntry], *, replace_all: bool) -> None:
    delete(db, minion, None if replace_all else list(entries))
    db.executemany(
        "INSERT INTO mine VALUES (?, ?, ?, ?, ?, ?)",
        [(name, minion, time.time(), e.allow_tgt, e.allow_tgt_type, e.value) for name, e in entries.items()],
    )
    count, size = db.execute(f"SELECT count(*), {_BYTES} FROM mine WHERE minion = ?", (minion,)).fetchone()
    if count > MOST_ENTRIES or size > limits.MINE_BYTES:
        raise TronaError(
            f"A minion's mine holds at most {MOST_ENTRIES:,} entries and {limits.in_mib(limits.MINE_BYTES)}."
        )


def delete(db: Connection, minion: str, names: list[str] | None) -> None:
    if names is None:
        db.execute("DELETE FROM mine WHERE minion = ?", (minion,))
    db.executemany("DELETE FROM mine WHERE name = ? AND minion = ?", [(name, minion) for name in names or ()])


def get(db: Connection, names: list[str] | None, minions: set[str]) -> list[tuple[str, str, float, str, str, bytes]]:
    """Name, minion, when it was written, who may read it, how that is matched, and the packed value."""
    chosen = f" AND name IN {marks(names)}" if names is not None else ""
    owners, rows, size = sorted(minions), [], 0
    for start in range(0, len(owners), _MINIONS_AT_ONCE):
        some = owners[start : start + _MINIONS_AT_ONCE]
        source, values = f"mine WHERE minion IN {marks(some)}{chosen}", [*some, *(names or ())]
        if (size := size + db.execute(f"SELECT {_BYTES} FROM {source}", values).fetchone()[0]) > limits.RESULT_BYTES:
            raise TronaError(f"The mine data is over {limits.in_mib(limits.RESULT_BYTES)}. Narrow the target.")
        rows += db.execute(f"SELECT * FROM {source} ORDER BY minion, name", values).fetchall()
    return rows
