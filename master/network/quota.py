"""Shares of the master's time and memory."""

import time
from collections import OrderedDict
from collections.abc import Callable

from ...common import limits

_ORDINARY_BYTES = limits.MIB
_ORDINARY_ROOM_BYTES = 16 * limits.MIB


class RateLimit:
    """A token bucket."""

    def __init__(self, per_second: float, burst: float) -> None:
        self.per_second = per_second
        self._burst = self._tokens = burst
        self._checked = time.monotonic()

    def allows(self, cost: float = 1) -> bool:
        now = time.monotonic()
        self._tokens = min(self._burst, self._tokens + (now - self._checked) * self.per_second)
        self._checked = now
        if self._tokens < cost:
            return False
        self._tokens -= cost
        return True

    def charge(self, cost: float) -> None:
        """For a cost that is known only afterwards. It may leave a debt."""
        self._tokens -= cost


class Reservation:
    def __init__(self, size: int, on_granted: Callable[[], None]) -> None:
        self.size = size
        self.on_granted = on_granted


class MemoryBudget:
    """Room for large messages from all minions together. The rest wait their turn, on their own hosts."""

    def __init__(self, size: int) -> None:
        self._free = size
        self._waiting: OrderedDict[Reservation, None] = OrderedDict()

    @property
    def is_contended(self) -> bool:
        return bool(self._waiting)

    def reserve(self, reservation: Reservation) -> None:
        self._waiting[reservation] = None
        self._grant()

    def release(self, reservation: Reservation) -> None:
        if reservation in self._waiting:
            del self._waiting[reservation]
        else:
            self._free += reservation.size
        self._grant()

    def _grant(self) -> None:
        while self._waiting and next(iter(self._waiting)).size <= self._free:
            reservation, _ = self._waiting.popitem(last=False)
            self._free -= reservation.size
            reservation.on_granted()


class Budgets:
    """Two, so that a few huge messages on slow links hold up no ordinary result."""

    def __init__(self) -> None:
        self._ordinary = MemoryBudget(_ORDINARY_ROOM_BYTES)
        self._huge = MemoryBudget(2 * limits.MESSAGE_BYTES)

    def for_size(self, size: int) -> MemoryBudget:
        return self._ordinary if size <= _ORDINARY_BYTES else self._huge
