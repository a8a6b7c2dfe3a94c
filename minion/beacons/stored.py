"""What beacons keep in the ledger's database. An event and the memory of having sent it are one commit."""

from collections.abc import Collection
from typing import NamedTuple

from ...common.codec import pack, unpack
from ...common.database import Connection
from ...common.messages import BeaconEvent
from ...common.records import decode, encode
from .report import Memory

CHANGES_TABLE = "beacon_changes"


class Remembered(NamedTuple):
    module: str
    memory: Memory


def memories(db: Connection) -> dict[str, Remembered]:
    rows = db.execute("SELECT name, module, memory FROM beacon_memory")
    return {name: Remembered(module, unpack(memory)) for name, module, memory in rows}


def forget(db: Connection, names: Collection[str]) -> None:
    db.executemany("DELETE FROM beacon_memory WHERE name = ?", [(name,) for name in names])


def waiting(db: Connection) -> list[BeaconEvent]:
    return [decode(event, BeaconEvent) for (event,) in db.execute("SELECT event FROM beacon_events ORDER BY number")]


def note(db: Connection, name: str, remembered: Remembered, events: list[BeaconEvent]) -> None:
    db.execute(
        "INSERT INTO beacon_memory VALUES (?, ?, ?)"
        " ON CONFLICT (name) DO UPDATE SET module = excluded.module, memory = excluded.memory",
        (name, remembered.module, pack(remembered.memory)),
    )
    db.executemany("INSERT INTO beacon_events (token, event) VALUES (?, ?)", [(e.token, encode(e)) for e in events])


def remove(db: Connection, tokens: Collection[str]) -> None:
    db.executemany("DELETE FROM beacon_events WHERE token = ?", [(token,) for token in tokens])
