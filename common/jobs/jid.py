"""Job ids: the UTC time as 20 digits.

The master's are even and a minion's own are odd, so the two never collide in a ledger or a proc folder.
"""

import time
from datetime import UTC, datetime, timedelta

JID_PATTERN = r"^[0-9]{20}\Z"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FORMAT = "%Y%m%d%H%M%S%f"


def next_tick(after: int, *, local: bool) -> int:
    """The time in microseconds, but always later than `after`."""
    tick = max(time.time_ns() // 1000, after + 1)
    return tick + (tick % 2 != local)


def jid_of(tick: int) -> str:
    return (_EPOCH + timedelta(microseconds=tick)).strftime(_FORMAT)


def tick_of(jid: str) -> int:
    """Raises ValueError if the digits are not a time."""
    moment = datetime.fromisoformat(f"{jid[:8]}T{jid[8:14]}.{jid[14:]}+00:00")
    return (moment - _EPOCH) // timedelta(microseconds=1)
