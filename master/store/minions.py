"""What the master remembers of each accepted minion."""

import time
from collections.abc import Collection
from typing import NamedTuple

from ...common.database import Connection
from . import events, targets


class Contact(NamedTuple):
    online: bool
    last_seen: float
    address: str
    version: str
    ledger: str
    master: str = ""  # its name, if there are several


CONTACT_COLUMNS = ", ".join(Contact._fields)


def contacts(db: Connection) -> dict[str, Contact]:
    rows = db.execute(f"SELECT minion, {CONTACT_COLUMNS} FROM minions")
    return {minion: Contact(bool(online), *rest) for minion, online, *rest in rows}


def all_grains(db: Connection) -> dict[str, bytes]:
    return dict(db.execute("SELECT minion, grains FROM grains"))


def connected(db: Connection, minion: str, contact: Contact) -> bool:
    """Whether the minion has lost its ledger since it was last here."""
    before = db.execute("SELECT online, ledger FROM minions WHERE minion = ?", (minion,)).fetchone()
    if has_new_ledger := bool(before and before[1] != contact.ledger):
        targets.abandon(db, minion, "the minion has lost its state folder", keep_queued=True)
    db.execute("DELETE FROM minions WHERE minion = ?", (minion,))
    db.execute("DELETE FROM conditions WHERE minion = ?", (minion,))
    db.execute("INSERT INTO minions VALUES (?, ?, ?, ?, ?, ?, ?)", (minion, *contact))
    db.announce("minion", minion)
    events.append(db, f"salt/minion/{minion}/start", {"id": minion, "version": contact.version})
    if not (before and before[0]):
        events.append(db, "salt/presence/change", {"new": [minion], "lost": []})
    return has_new_ledger


def disconnected(db: Connection, minion: str, last_seen: float, master: str | None = None) -> None:
    """From this master, or from any. It may have connected to another since."""
    update = (
        "UPDATE minions SET online = 0, last_seen = ? WHERE minion = ? AND online = 1 AND master = coalesce(?, master)"
    )
    if db.execute(update, (last_seen, minion, master)).rowcount:
        db.announce("minion", minion)
        events.append(db, "salt/presence/change", {"new": [], "lost": [minion]})


def seen_now(db: Connection, minions: Collection[str]) -> None:
    now = time.time()
    db.executemany("UPDATE minions SET last_seen = ? WHERE minion = ?", [(now, minion) for minion in minions])


def set_grains(db: Connection, minion: str, grains: bytes) -> None:
    changed = db.execute(
        "INSERT INTO grains VALUES (?, ?) ON CONFLICT (minion) DO UPDATE SET grains = excluded.grains"
        " WHERE grains.grains <> excluded.grains",
        (minion, grains),
    )
    if changed.rowcount:
        db.announce("minion", minion)


def forget(db: Connection, minion: str) -> None:
    disconnected(db, minion, time.time())
    for table in ("minions", "grains", "pins", "mine", "conditions", "clones"):
        db.execute(f"DELETE FROM {table} WHERE minion = ?", (minion,))
