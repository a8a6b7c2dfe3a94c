"""All that a master keeps in memory about a minion, as the store has it."""

from dataclasses import dataclass, field

from ...common.database import Connection
from ...common.records import decode
from .minions import CONTACT_COLUMNS, Contact
from .pins import Pins


@dataclass
class Portrait:
    keys: dict[bytes, str] = field(default_factory=dict)  # with the state of each
    contact: Contact | None = None
    grains: bytes | None = None
    pins: Pins | None = None

    def is_online_at(self, master: str) -> bool:
        return bool(self.contact and self.contact.online and self.contact.master == master)


def everyone(db: Connection) -> list[str]:
    return [minion for (minion,) in db.execute("SELECT DISTINCT minion FROM keys")]


def of(db: Connection, minions: list[str]) -> dict[str, Portrait]:
    found = {minion: Portrait() for minion in minions}
    rows = db.execute(
        f"SELECT minion, key, state, grains, pins, {CONTACT_COLUMNS} FROM keys LEFT JOIN minions USING (minion)"
        " LEFT JOIN grains USING (minion) LEFT JOIN pins USING (minion) WHERE minion = ANY(?)",
        (minions,),
    )
    for minion, key, state, grains, pins, online, *rest in rows:
        portrait = found[minion]
        portrait.keys[key], portrait.grains, portrait.pins = state, grains, pins and decode(pins, Pins)
        portrait.contact = None if online is None else Contact(bool(online), *rest)
    return found
