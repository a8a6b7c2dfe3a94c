"""The record of what was denied. Any local user can cause an entry, so their rate is bounded."""

import collections
import logging

from ...common.database import Database
from ...common.errors import DeniedError
from ..network.quota import RateLimit
from ..store import events

log = logging.getLogger(__name__)

TAG = "salt/auth/denied"
_LONGEST_REASON = 1000
_MOST_USERS = 1000  # one person may have many uids, through user namespaces


class Denials:
    def __init__(self, store: Database) -> None:
        self._store = store
        self._of_all = RateLimit(per_second=5, burst=200)
        self._by_user: dict[str, RateLimit] = {}
        self._left_out: collections.Counter[str] = collections.Counter()

    def record(self, user: str, call: str, reason: str) -> DeniedError:
        """Gives the error for the caller."""
        if user not in self._by_user:
            if len(self._by_user) >= _MOST_USERS:
                self._by_user.clear()
                self._left_out.clear()
            self._by_user[user] = RateLimit(per_second=0.2, burst=50)
        if self._by_user[user].allows() and self._of_all.allows():
            kept, left_out = reason[:_LONGEST_REASON], self._left_out.pop(user, 0)
            earlier = f" ({left_out} earlier denials were not recorded.)" if left_out else ""
            log.warning("Denied to %s: %s%s", user, kept, earlier)
            data = {"user": user, "call": call, "reason": kept, "not_recorded": left_out}
            self._store.write_unhurried(events.append, TAG, data)
        else:
            self._left_out[user] += 1
        return DeniedError(f"Denied to {user}: {reason}")
