"""Shares of the master's time and memory."""

import time
from collections import deque
from collections.abc import Callable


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
        self._waiting: deque[Reservation] = deque()

    @property
    def is_contended(self) -> bool:
        return bool(self._waiting)

    def reserve(self, reservation: Reservation) -> None:
        self._waiting.append(reservation)
        self._grant()

    def release(self, reservation: Reservation) -> None:
        if reservation in self._waiting:
            self._waiting.remove(reservation)
        else:
            self._free += reservation.size
        self._grant()

    def _grant(self) -> None:
        while self._waiting and self._waiting[0].size <= self._free:
            reservation = self._waiting.popleft()
            self._free -= reservation.size
            reservation.on_granted()
