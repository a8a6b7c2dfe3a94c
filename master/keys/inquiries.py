"""Telling a minion what would become of its key, for `trona-minion --diagnose`. Asking changes nothing."""

from ...common.database import Connection
from ...common.messages import Prospect, Standing
from ..config import MasterConfig
from ..store import keys


def rehearse(db: Connection, minion: str, key: bytes, join_secret: bytes, config: MasterConfig) -> Standing:
    """The real admission, undone, so that the answer cannot differ from it."""
    stored = db.execute("SELECT state FROM keys WHERE minion = ? AND key = ?", (minion, key)).fetchone()
    db.execute("SAVEPOINT rehearsal")
    state, token_fault = keys.admit(db, minion, key, join_secret, config.auto_accept, config.max_pending_keys)
    db.execute("ROLLBACK TO SAVEPOINT rehearsal")
    prospect: Prospect = state or "no room"
    if not (stored and stored[0] == state):
        prospect = "welcome" if state == "accepted" else "new" if state == "pending" else prospect
    return answer(prospect, token_fault)


def answer(prospect: Prospect, token_fault: str = "") -> Standing:
    return Standing(state="refused", reason="it only asked about its key", token_fault=token_fault, prospect=prospect)
