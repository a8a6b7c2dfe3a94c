"""The masters that share a PostgreSQL store: which are alive, which one leads, and what they tell each other.

Times here are the database's, so the masters' own clocks decide nothing.
"""

import base64
import time
from typing import Any, NamedTuple

from ...common import VERSION
from ...common.clock import uptime
from ...common.codec import unpack
from ...common.database import Connection, StorageError
from . import counters, minions, targets

CHANNEL = "trona"  # for LISTEN and NOTIFY
LEASE_SECONDS = 5.0
GONE_SECONDS = targets.CONTACT_GRACE_SECONDS
_OUTAGE_SECONDS = 3.0
_ANNOUNCEMENTS_KEPT_SECONDS = 60
_DEPARTED_KEPT_SECONDS = 86400
_NOTE_PIECE = 7000  # a notification's payload is under 8,000 bytes
_NOW = "SELECT extract(epoch FROM clock_timestamp())::float8"
_CONNECTED = "SELECT application_name FROM pg_stat_activity WHERE datname = current_database()"

Subjects = dict[str, list[Any]]  # by kind


class Member(NamedTuple):
    name: str  # new at each start
    label: str  # its host and port


class Listed(NamedTuple):
    name: str  # '' once it has gone
    label: str
    version: str
    silent_seconds: float
    clock_lead: float
    leads: bool
    is_up: bool
    minions: int


class News(NamedTuple):
    place: int
    subjects: Subjects | None  # None if some were missed


class Beat(NamedTuple):
    term: int  # as the leader, or 0
    absent: set[str]  # the masters that have stopped or were killed, and the nameless one of a moved store


def beat(db: Connection, member: Member) -> Beat:
    """Say that this master lives, and lead if no other does."""
    [now] = db.execute(_NOW).fetchone()
    if _was_out(db):  # nobody could write, so silence since then says nothing of any master or minion
        db.execute("UPDATE masters SET seen = ?", (now,))
        targets.put_off_outcomes(db)
    db.execute(
        "INSERT INTO masters VALUES (?, ?, ?, ?, ?, 0) ON CONFLICT (name) DO UPDATE"
        " SET seen = excluded.seen, clock_lead = excluded.clock_lead",
        (*member, VERSION, now, time.time() - now),
    )
    absent = {"", *(name for (name,) in db.execute(f"SELECT name FROM masters WHERE name NOT IN ({_CONNECTED})"))}
    leader = db.execute("SELECT name, term FROM masters WHERE term > 0 AND seen > ?", (now - LEASE_SECONDS,)).fetchone()
    if not leader or leader[0] in absent:
        leader = member.name, (counters.get(db, "term") or 0) + 1
        counters.raise_to(db, "term", leader[1])
        db.execute("UPDATE masters SET term = CASE name WHEN ? THEN ? ELSE 0 END", leader)
    return Beat(int(leader[1]) if leader[0] == member.name else 0, absent)


def listing(db: Connection) -> list[Listed]:
    """One for each host and port, those that have gone in the last day too."""
    [now] = db.execute(_NOW).fetchone()
    held = dict(db.execute("SELECT master, count(*) FROM minions WHERE online = 1 GROUP BY master"))
    found = {
        label: Listed("", label, "", now - seen, 0, leads=False, is_up=False, minions=0)
        for label, seen in db.execute("SELECT label, seen FROM departed_masters")
    }
    rows = db.execute("SELECT name, label, version, seen, clock_lead, term FROM masters ORDER BY seen").fetchall()
    for name, label, version, seen, clock_lead, term in rows:
        is_up = now - seen < LEASE_SECONDS and is_connected(db, name)
        if is_up or label not in found or not found[label].is_up:  # a restart leaves its old row for a while
            found[label] = Listed(
                name, label, version, now - seen, clock_lead, is_up and term > 0, is_up, held.get(name, 0)
            )
    return sorted(found.values(), key=lambda master: master.label)


def connected(db: Connection) -> list[Member]:
    """The paused ones too."""
    rows = db.execute(f"SELECT name, label FROM masters WHERE name IN ({_CONNECTED}) ORDER BY label")
    return list(map(Member._make, rows))


def _was_out(db: Connection) -> bool:
    """A store that was just moved or restored has no masters, and has been out too."""
    select = f"SELECT coalesce(max(seen), 0) < ({_NOW}) - ? FROM masters"
    return bool(db.execute(select, (_OUTAGE_SECONDS,)).fetchone()[0])


def check_is_settled(db: Connection) -> None:
    if _was_out(db):
        raise StorageError("The store has just come back, and no master has reported in yet.")


def is_connected(db: Connection, name: str) -> bool:
    """A master that was killed or has stopped need not be waited for."""
    return bool(db.execute(f"{_CONNECTED} AND application_name = ?", (name,)).fetchone())


def may_answer(db: Connection, name: str) -> bool:
    select = f"SELECT 1 FROM masters WHERE name = ? AND seen > ({_NOW}) - ?"
    return bool(db.execute(select, (name, LEASE_SECONDS)).fetchone()) and is_connected(db, name)


def start_by() -> float:
    """For a run that is about to be claimed. After a longer pause, the other masters have given it up."""
    return uptime() + GONE_SECONDS


def check_leads(db: Connection, name: str, term: int) -> None:
    if not db.execute("SELECT 1 FROM masters WHERE name = ? AND term = ?", (name, term)).fetchone():
        raise StorageError("This master no longer leads, so another one does this work now.")


def clear_away(db: Connection, seconds_up: float) -> list[str]:
    """Forget the masters that have gone, and old announcements. Gives the minions that are offline with them.

    Those of a moved or restored store name no master, and have as long to come back from this master's start.
    """
    [now] = db.execute(_NOW).fetchone()
    gone = "FROM masters WHERE seen < (SELECT max(seen) FROM masters) - ?"
    db.execute(f"INSERT INTO departed_masters SELECT label, seen {gone} ON CONFLICT DO NOTHING", (GONE_SECONDS,))
    db.execute(f"DELETE {gone}", (GONE_SECONDS,))
    db.execute(
        "DELETE FROM departed_masters WHERE seen < ? OR label IN (SELECT label FROM masters)",
        (now - _DEPARTED_KEPT_SECONDS,),
    )
    db.execute(
        "DELETE FROM announcements WHERE time < ? AND number < (SELECT max(number) FROM announcements)",
        (now - _ANNOUNCEMENTS_KEPT_SECONDS,),
    )
    select = "SELECT minion, master FROM minions WHERE online = 1 AND master NOT IN (SELECT name FROM masters)"
    orphans = [(minion, master) for minion, master in db.execute(select) if master or seconds_up > GONE_SECONDS]
    for minion, master in orphans:
        minions.disconnected(db, minion, time.time() - GONE_SECONDS, master)
        targets.contact_lost(db, minion, master)
    return [minion for minion, _ in orphans]


def news_after(db: Connection, place: int | None, own_name: str) -> News:
    """The row at `place` is read again: if it has gone, later ones may have too."""
    select = "SELECT number, master, subjects FROM announcements WHERE number >= ? ORDER BY number"
    rows = [] if place is None else db.execute(select, (place,)).fetchall()
    if place == 0 and not rows:
        return News(0, {})
    if not rows or rows[0][0] != place:
        return News(db.execute("SELECT coalesce(max(number), 0) FROM announcements").fetchone()[0], None)
    merged: Subjects = {}
    for _, master, packed in rows[1:]:
        for kind, subjects in unpack(packed).items() if master != own_name else ():
            merged.setdefault(kind, []).extend(subjects)
    return News(rows[-1][0], merged)


def tell(db: Connection, own_name: str, note: bytes) -> None:
    """To the masters that are listening now. It is stored nowhere. One transaction's pieces arrive together."""
    text = base64.b64encode(note).decode() + "."
    pieces = [(f"{own_name} {text[start : start + _NOTE_PIECE]}",) for start in range(0, len(text), _NOTE_PIECE)]
    db.executemany(f"SELECT pg_notify('{CHANNEL}', ?)", pieces)
