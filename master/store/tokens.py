"""Join tokens. A row holds only the hash of its secret, so a copy of the store enrols nobody."""

import fnmatch
import time
from typing import NamedTuple

from ...common.channel.noise import sha256
from ...common.clock import format_time
from ...common.database import Connection
from . import events

_ID_DIGITS = 12
_REMEMBERED_SECONDS = 30 * 86400  # after its expiry, so that a late host is told why


class Token(NamedTuple):
    id: str
    ids: str  # a glob
    expires: float
    uses: int
    used: int
    master_finger: str
    made_by: str

    @property
    def state(self) -> str:
        return "used up" if self.used >= self.uses else "expired" if self.expires <= time.time() else "valid"


_COLUMNS = ", ".join(Token._fields)


def id_of(secret: bytes) -> str:
    return sha256(secret).hex()[:_ID_DIGITS]


def add(db: Connection, secret: bytes, token: Token) -> None:
    long_expired = db.execute("SELECT id FROM join_tokens WHERE expires < ?", (time.time() - _REMEMBERED_SECONDS,))
    for (old,) in long_expired.fetchall():
        _delete(db, old)
    db.execute(f"INSERT INTO join_tokens (hash, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (sha256(secret), *token))
    terms = {"ids": token.ids, "expires": token.expires, "uses": token.uses}
    events.append(db, "salt/key/token", {"token_id": token.id, "act": "make", "user": token.made_by, **terms})


def listing(db: Connection) -> list[Token]:
    return [Token(*row) for row in db.execute(f"SELECT {_COLUMNS} FROM join_tokens ORDER BY expires")]


def revoke(db: Connection, token_id: str, user: str) -> bool:
    if was_there := _delete(db, token_id):
        events.append(db, "salt/key/token", {"token_id": token_id, "act": "revoke", "user": user})
    return was_there


def spend(db: Connection, secret: bytes, minion: str, key: bytes) -> str:
    """Count one use. Otherwise say what is wrong with the token."""
    row = db.execute(f"SELECT {_COLUMNS} FROM join_tokens WHERE hash = ?", (sha256(secret),)).fetchone()
    if not row:
        return "is unknown to the master, or was revoked"
    token = Token(*row)
    if token.expires <= time.time():
        return f"expired at {format_time(token.expires)}"
    if not fnmatch.fnmatchcase(minion, token.ids):
        return f"is for ids that match '{token.ids}', and not for {minion}"
    # Or a host whose key is deleted would let itself back in, with the token that is still in its config.
    if db.execute("SELECT 1 FROM join_token_uses WHERE token = ? AND key = ?", (token.id, key)).fetchone():
        return "is used up for this key, which it has enrolled before"
    if not db.execute("UPDATE join_tokens SET used = used + 1 WHERE id = ? AND used < uses", (token.id,)).rowcount:
        return "is used up"
    db.execute("INSERT INTO join_token_uses VALUES (?, ?)", (token.id, key))
    return ""


def _delete(db: Connection, token_id: str) -> bool:
    db.execute("DELETE FROM join_token_uses WHERE token = ?", (token_id,))
    return bool(db.execute("DELETE FROM join_tokens WHERE id = ?", (token_id,)).rowcount)
