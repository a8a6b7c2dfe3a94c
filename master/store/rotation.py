"""Who and what still depends on a former key of the master's. Only fingerprints are stored."""

from ...common.database import Connection
from ..jobs.sealing import Sealer
from . import events, tokens


def note_trust(db: Connection, minion: str, key: bytes, master_finger: str, can_follow: bool) -> None:
    db.execute(
        "INSERT INTO master_trust SELECT minion, key, ?, ? FROM keys WHERE minion = ? AND key = ?"
        " ON CONFLICT (minion, key) DO UPDATE"
        " SET master_finger = excluded.master_finger, can_follow = excluded.can_follow",
        (master_finger, int(can_follow), minion, key),
    )


def minions_behind(db: Connection, current: str) -> dict[str, bool]:
    """Those not known to trust the current key, each with whether its release may be able to follow."""
    rows = db.execute(
        "SELECT minion, coalesce(can_follow, 1) FROM keys LEFT JOIN master_trust USING (minion, key)"
        " WHERE state IN ('accepted', 'pending') AND coalesce(master_finger, '') <> ? ORDER BY minion",
        (current,),
    )
    return {minion: bool(can_follow) for minion, can_follow in rows}


def tokens_behind(db: Connection, current: str) -> list[str]:
    return [token.id for token in tokens.listing(db) if token.master_finger != current and token.state == "valid"]


def shared_finger(db: Connection) -> str | None:
    """None unless masters share this store."""
    row = db.execute("SELECT finger FROM master_key").fetchone()
    return str(row[0]) if row else None


def set_shared_finger(db: Connection, finger: str) -> None:
    db.execute("DELETE FROM master_key")
    db.execute("INSERT INTO master_key VALUES (?)", (finger,))


def rotated(db: Connection, sealer: Sealer, current: str, user: str) -> None:
    _seal_again(db, sealer)
    events.append(db, "salt/key/master", {"act": "rotate", "finger": current, "user": user})


def retiring(db: Connection, sealer: Sealer, current: str, user: str) -> None:
    """Must be committed before the former keys are deleted."""
    _seal_again(db, sealer)
    for token_id in tokens_behind(db, current):
        tokens.revoke(db, token_id, user)
    events.append(db, "salt/key/master", {"act": "retire", "finger": current, "user": user})


def _seal_again(db: Connection, sealer: Sealer) -> None:
    for job, sealed in db.execute("SELECT job, sealed FROM sealed_jobs").fetchall():
        if clear := sealer.open(sealed):
            db.execute("UPDATE sealed_jobs SET sealed = ? WHERE job = ?", (sealer.close(clear), job))
