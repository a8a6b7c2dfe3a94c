"""What `manage.health` and the metrics read. No query here grows with the history."""

import time
from typing import NamedTuple

from ...common.database import Connection
from ...common.messages import Condition
from ...common.records import decode, encode
from . import events

_CLONE_SECONDS = 60  # a refused clone tries again every few seconds
MOST_COUNTED = 100_000


class Member(NamedTuple):
    minion: str
    online: bool
    last_seen: float | None
    version: str | None


class Lag(NamedTuple):
    events: int  # counted up to MOST_COUNTED
    seconds: float


class Activity(NamedTuple):
    up_to: int  # an event's number
    published: int
    outcomes: dict[str, int]


def set_condition(db: Connection, minion: str, condition: Condition) -> None:
    db.execute("DELETE FROM conditions WHERE minion = ?", (minion,))
    if condition != Condition():
        db.execute("INSERT INTO conditions SELECT minion, ? FROM minions WHERE minion = ?", (encode(condition), minion))


def note_clone(db: Connection, minion: str, address: str) -> None:
    db.execute(
        "INSERT INTO clones VALUES (?, ?, ?)"
        " ON CONFLICT (minion) DO UPDATE SET address = excluded.address, seen = excluded.seen",
        (minion, address, time.time()),
    )


def members(db: Connection) -> list[Member]:
    rows = db.execute(
        "SELECT minion, online, last_seen, version FROM keys LEFT JOIN minions USING (minion)"
        " WHERE state = 'accepted' ORDER BY minion"
    )
    return [Member(minion, bool(online), *rest) for minion, online, *rest in rows]


def unaccepted_keys(db: Connection) -> list[tuple[str, str]]:
    return list(db.execute("SELECT minion, state FROM keys WHERE state <> 'accepted' ORDER BY minion"))


def conditions(db: Connection) -> dict[str, Condition]:
    """Those of online minions. What an offline one last said may no longer hold."""
    rows = db.execute("SELECT minion, report FROM conditions JOIN minions USING (minion) WHERE online = 1")
    return {minion: decode(report, Condition) for minion, report in rows}


def clones(db: Connection) -> list[tuple[str, str, str]]:
    """Each id, the address of the host that holds its session, and that of the one refused."""
    select = "SELECT minion, minions.address, clones.address FROM clones JOIN minions USING (minion) WHERE seen > ?"
    return list(db.execute(select, (time.time() - _CLONE_SECONDS,)))


def lag_after(db: Connection, place: int) -> Lag:
    count, oldest = db.execute(
        "SELECT count(*), min(time) FROM (SELECT time FROM events WHERE number > ? ORDER BY number LIMIT ?) AS waiting",
        (place, MOST_COUNTED),
    ).fetchone()
    return Lag(count, max(time.time() - oldest, 0) if count else 0)


def open_targets(db: Connection) -> dict[str, int]:
    return dict(db.execute("SELECT state, count(*) FROM targets WHERE state <> 'done' GROUP BY state"))


def activity_after(db: Connection, number: int) -> Activity:
    """What the events after this one report."""
    [published] = db.execute(
        "SELECT count(*) FROM events WHERE number > ? AND minion IS NULL AND tag LIKE ?", (number, "salt/job/%/new")
    ).fetchone()
    outcomes = db.execute(
        "SELECT coalesce(outcome, 'unknown'), count(*) FROM events CROSS JOIN targets USING (job, minion)"
        " WHERE number > ? GROUP BY 1",
        (number,),
    )
    return Activity(outcomes=dict(outcomes), published=published, up_to=events.extent(db)[1])
