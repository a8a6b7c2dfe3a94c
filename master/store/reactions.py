"""The reactor's place in the event log, the runners that it owes, and what has gone wrong."""

import time
from collections.abc import Iterable
from typing import Literal, NamedTuple

import msgspec

from ...common.database import Connection, StorageError
from ...common.jobs.jid import jid_of, next_tick
from ...common.jobs.model import Job, for_history, without_return
from ...common.records import decode, encode
from ..config import MASTER_ID
from . import counters, events, health, jobs

FAULT_TAG = "salt/event/reactor/"
_PLACE, _LAST_JID = "reactor place", "reactor jid"
_ANNOUNCE_SECONDS = 10  # this also keeps a reaction to a fault's event from feeding on itself
_SHOWN_SECONDS = 900
_LONGEST_MESSAGE = 2000

Kind = Literal["render", "hang", "action", "loop", "storm", "runner", "gap"]


class PlaceMovedError(StorageError):
    """Another master has read these events."""


class Fault(NamedTuple):
    """Why a reaction did not happen."""

    kind: Kind
    file: str
    event: int
    tag: str
    problem: str

    @property
    def message(self) -> str:
        text = f"{self.file}, on event {self.event} ({self.tag}): {self.problem}" if self.file else self.problem
        line = " ".join(text[:_LONGEST_MESSAGE].split())  # it may quote an event, and goes to logs and terminals
        return "".join(character if character.isprintable() else "?" for character in line)


class Trouble(NamedTuple):
    kind: Kind
    message: str
    seen: float
    times: int


class Noted(NamedTuple):
    """A runner, without its secret arguments."""

    job: Job
    sealed: bytes | None


def take_place(db: Connection) -> int:
    """The last event that is dealt with. The first time, that is the latest."""
    if (place := counters.get(db, _PLACE)) is None:
        counters.raise_to(db, _PLACE, place := events.extent(db)[1])
    return place


def give_up_place(db: Connection) -> None:
    db.execute("DELETE FROM counters WHERE name = ?", (_PLACE,))


def move_place(db: Connection, old: int, new: int) -> None:
    if not db.execute("UPDATE counters SET value = ? WHERE name = ? AND value = ?", (new, _PLACE, old)).rowcount:
        raise PlaceMovedError(f"The reactor's place is no longer event {old}.")


def skip_to(db: Connection, number: int) -> None:
    """For a restored store: what was owed when the backup was taken may have been done since."""
    db.execute("UPDATE counters SET value = ? WHERE name = ?", (number, _PLACE))
    db.execute("DELETE FROM reactor_runners")


def unread_since(db: Connection) -> float | None:
    row = db.execute(
        "SELECT time FROM events WHERE number > (SELECT value FROM counters WHERE name = ?) ORDER BY number LIMIT 1",
        (_PLACE,),
    ).fetchone()
    return row[0] if row else None


def lag(db: Connection) -> health.Lag:
    place = counters.get(db, _PLACE)
    return health.Lag(0, 0) if place is None else health.lag_after(db, place)


def page_after(
    db: Connection, after: int, wanted: events.Filter, most: int, most_bytes: int
) -> tuple[events.Page, dict[int, int]]:
    """With the depth of each event that a reaction's job has sent."""
    page = events.page_after(db, after, wanted, most, most_bytes)
    select = "SELECT number, depth FROM events WHERE number BETWEEN ? AND ? AND depth IS NOT NULL"
    return page, dict(db.execute(select, (page.events[0][0], page.events[-1][0])).fetchall()) if page.events else {}


def note_runners(db: Connection, runners: list[Noted], most_waiting: int) -> list[Fault]:
    if not runners:
        return []
    [waiting] = db.execute("SELECT count(*) FROM reactor_runners WHERE jid IS NULL").fetchone()
    room = max(most_waiting - waiting, 0)
    for position, (job, sealed) in enumerate(runners[:room]):
        db.execute(
            "INSERT INTO reactor_runners (event, position, spec, sealed) VALUES (?, ?, ?, ?)",
            (job.cause and job.cause.event, position, encode(job), sealed),
        )
    problem = f"{most_waiting:,} runners are waiting already, which is reactor_worker_hwm."
    return [fault_of(job, "storm", problem) for job, _ in runners[room:]]


def runners(db: Connection) -> tuple[list[str], bool]:
    """The jids of those that have had their turn, and whether others wait for it."""
    begun = [jid for (jid,) in db.execute("SELECT jid FROM reactor_runners WHERE jid IS NOT NULL")]
    return begun, bool(db.execute("SELECT 1 FROM reactor_runners WHERE jid IS NULL LIMIT 1").fetchone())


def give_turns(db: Connection, most: int) -> list[Noted]:
    """The oldest waiting runners, with their jids. Each is given once, whatever becomes of it."""
    select = "SELECT event, position, spec, sealed FROM reactor_runners WHERE jid IS NULL ORDER BY event, position"
    given = []
    for event, position, spec, sealed in db.execute(f"{select} LIMIT ?", (most,)).fetchall():
        counters.raise_to(db, _LAST_JID, tick := next_tick(counters.get(db, _LAST_JID) or 0, local=True))
        db.execute(
            "UPDATE reactor_runners SET jid = ?, sealed = NULL WHERE event = ? AND position = ?",
            (jid_of(tick), event, position),
        )
        given.append(Noted(msgspec.structs.replace(decode(spec, Job), jid=jid_of(tick)), sealed))
    return given


def close_runners(db: Connection, jids: Iterable[str]) -> list[Fault]:
    """For those that this master does not hold. A result that still comes, from another, corrects `unknown`."""
    reason = "Outcome unknown: its master stopped, or lost its store, while starting it. It is not run again."
    faults = []
    for jid in jids:
        for (spec,) in db.execute("SELECT spec FROM reactor_runners WHERE jid = ?", (jid,)).fetchall():
            job = for_history(msgspec.structs.replace(decode(spec, Job), jid=jid))
            select = "SELECT outcome FROM jobs JOIN targets ON job = id WHERE jid = ? AND origin = ?"
            if not (ended := db.execute(select, (jid, MASTER_ID)).fetchone()):
                jobs.record_local(db, MASTER_ID, job, without_return(job, "unknown", reason), 0)
                faults.append(fault_of(job, "runner", f"{job.fun}, job {jid}. {reason}"))
            elif ended[0] == "failed":
                faults.append(fault_of(job, "runner", f"{job.fun} failed or was cut short. See job {jid}."))
        db.execute("DELETE FROM reactor_runners WHERE jid = ?", (jid,))
    return faults


def fault_of(job: Job, kind: Kind, problem: str) -> Fault:
    assert job.cause
    return Fault(kind, job.cause.file, job.cause.event, job.cause.tag, problem)


def report(db: Connection, faults: Iterable[Fault]) -> list[Fault]:
    """Count the faults. Gives those that got an event, which are for the log too."""
    groups: dict[tuple[str, Kind], list[Fault]] = {}
    for fault in faults:
        groups.setdefault((jobs.storable(fault.file), fault.kind), []).append(fault)
    now, announced = time.time(), []
    if groups:
        db.execute("DELETE FROM reactor_faults WHERE seen < ?", (now - _SHOWN_SECONDS,))
    for key, group in groups.items():
        fault = group[0]
        db.execute(
            "INSERT INTO reactor_faults VALUES (?, ?, ?, ?, 0, ?) ON CONFLICT (file, kind) DO UPDATE SET"
            " message = excluded.message, seen = excluded.seen, times = reactor_faults.times + excluded.times",
            (*key, fault.message, now, len(group)),
        )
        [(times, last)] = db.execute("SELECT times, announced FROM reactor_faults WHERE file = ? AND kind = ?", key)
        if abs(now - last) >= _ANNOUNCE_SECONDS:
            db.execute("UPDATE reactor_faults SET announced = ? WHERE file = ? AND kind = ?", (now, *key))
            data = {"file": fault.file, "event": fault.event, "message": fault.message, "times": times}
            events.append(db, FAULT_TAG + fault.kind, data)
            announced.append(fault)
    return announced


def troubles(db: Connection) -> list[Trouble]:
    select = "SELECT kind, message, seen, times FROM reactor_faults WHERE seen >= ? ORDER BY seen DESC"
    return [Trouble(*row) for row in db.execute(select, (time.time() - _SHOWN_SECONDS,))]
