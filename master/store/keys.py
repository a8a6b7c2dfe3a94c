"""Minions' public keys, and what the operator has decided about each."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from ...common.channel.keyfiles import fingerprint
from ...common.database import Connection
from ...common.errors import UsageError
from . import events, minions, targets, tokens

KeyState = Literal["accepted", "pending", "rejected", "denied"]
_ACTS = {"accepted": "accept", "pending": "pend", "rejected": "reject", "denied": "denied"}


class Admission(NamedTuple):
    state: KeyState | None  # None if there is no room for the key
    token_fault: str = ""


def listing(db: Connection) -> list[tuple[str, KeyState, bytes, str]]:
    rows = db.execute("SELECT minion, state, key FROM keys ORDER BY minion")
    return [(minion, state, key, fingerprint(key)) for minion, state, key in rows]


def accepted(db: Connection) -> dict[str, bytes]:
    return dict(db.execute("SELECT minion, key FROM keys WHERE state = 'accepted'"))


def admit(
    db: Connection, minion: str, key: bytes, join_secret: bytes, auto_accept: bool, most_waiting: int
) -> Admission:
    """What becomes of a key that has just connected."""
    known: dict[bytes, KeyState] = dict(db.execute("SELECT key, state FROM keys WHERE minion = ?", (minion,)))
    if known.get(key) in ("accepted", "rejected"):
        return Admission(known[key])
    if not join_secret:
        fault = ""
    elif {"accepted", "rejected"} & set(known.values()):
        fault = "cannot replace the key that the master holds under this id"
    elif not (fault := tokens.spend(db, join_secret, minion, key)):
        preseed(db, [(minion, key)], f"join token {tokens.id_of(join_secret)}")
        note_attempt(db, minion, key, "accept")
        return Admission("accepted")
    return Admission(_admit_unvouched(db, minion, key, known, auto_accept, most_waiting), fault)


def _admit_unvouched(
    db: Connection, minion: str, key: bytes, known: dict[bytes, KeyState], auto_accept: bool, most_waiting: int
) -> KeyState | None:
    state = known.get(key)
    has_rival = any(other != key and known[other] != "denied" for other in known)
    new_state: KeyState = "denied" if has_rival else "accepted" if auto_accept else "pending"
    if state is None and new_state != "accepted":
        [waiting] = db.execute("SELECT count(*) FROM keys WHERE state IN ('pending', 'denied')").fetchone()
        if waiting >= most_waiting:
            return None
    if new_state != state:
        _set(db, minion, key, new_state)
        note_attempt(db, minion, key, _ACTS[new_state])
    return new_state


def note_attempt(db: Connection, minion: str, key: bytes, act: str) -> None:
    events.append(db, "salt/auth", {"id": minion, "act": act, "result": act == "accept", "finger": fingerprint(key)})


def preseed(db: Connection, seeds: Iterable[tuple[str, bytes]], user: str = "pre-seeded") -> list[tuple[str, bytes]]:
    """Accept keys that the operator has vouched for. They replace any other key under the same id."""
    seeds = list(dict(seeds).items())
    db.executemany("INSERT INTO keys VALUES (?, ?, 'denied') ON CONFLICT DO NOTHING", seeds)
    return change(db, "accept", seeds, user)


def change(db: Connection, action: str, keys: list[tuple[str, bytes]], user: str) -> list[tuple[str, bytes]]:
    """The keys that were changed. One that is no longer there is left out."""
    if action == "accept" and len(dict(keys)) < len(keys):
        raise UsageError("Several keys match under one id. Name one by its fingerprint, which -f shows.")
    changed = []
    for minion, key in keys:
        known = dict(db.execute("SELECT key, state FROM keys WHERE minion = ?", (minion,)))
        if key not in known:
            continue
        displaced = [other for other in known if other != key and action == "accept"]
        for old in [*displaced, *([key] if action != "accept" else [])]:
            _remove(db, minion, old, was_accepted=known[old] == "accepted")
        if action != "delete":
            has_rival = action == "reject" and any(known[other] != "denied" for other in known if other != key)
            _set(db, minion, key, "accepted" if action == "accept" else "denied" if has_rival else "rejected")
        events.append(db, "salt/key", {"id": minion, "act": action, "result": True, "user": user})
        changed.append((minion, key))
    return changed


def _set(db: Connection, minion: str, key: bytes, state: KeyState) -> None:
    db.execute(
        "INSERT INTO keys VALUES (?, ?, ?) ON CONFLICT (minion, key) DO UPDATE SET state = excluded.state",
        (minion, key, state),
    )
    db.announce("minion", minion)


def _remove(db: Connection, minion: str, key: bytes, *, was_accepted: bool) -> None:
    for table in ("keys", "master_trust"):
        db.execute(f"DELETE FROM {table} WHERE minion = ? AND key = ?", (minion, key))
    db.announce("minion", minion)
    if was_accepted:
        targets.abandon(db, minion, "the minion's key was removed", keep_queued=False)
        minions.forget(db, minion)
