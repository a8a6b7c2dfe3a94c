"""The bounds on loops and storms. They go by the events' own times, so catching up after a pause is no storm."""

from collections.abc import Hashable
from typing import NamedTuple

from ..config import MasterConfig
from ..store.reactions import Fault
from .worker import Trigger

_BURST_SECONDS = 100
_QUIET_SECONDS = 3  # an event that stays away for this long is not in a loop
_SWEEP_SECONDS = 10


class _Streak(NamedTuple):
    began: float
    last: float  # the last time that it was reacted to


class Bounds:
    def __init__(self, config: MasterConfig) -> None:
        self._config = config
        self._paid_until: dict[Hashable, float] = {}  # when the reactions so far would have ended, at the rate
        self._streaks: dict[Hashable, _Streak] = {}
        self._swept = 0.0

    def refusal(self, trigger: Trigger, actions: int) -> Fault | None:
        """Counts a reaction, unless it is one too many."""
        when = trigger.row[1]
        self._sweep(when)
        if trigger.depth >= self._config.reactor_max_depth:
            return trigger.fault("loop", f"it ends a chain of {trigger.depth} reactions, which is reactor_max_depth.")
        return self._in_a_loop(trigger, when) or self._in_a_storm(trigger, when, actions)

    def _in_a_loop(self, trigger: Trigger, when: float) -> Fault | None:
        """For a loop that leaves no trail, as through a beacon. A pause ends a loop, and a steady sender goes on."""
        if not (longest := self._config.reactor_loop_seconds):
            return None
        key = hash((trigger.file, trigger.sender, trigger.tag, trigger.row[5]))
        streak = self._streaks.get(key)
        if not streak or abs(when - streak.last) > _QUIET_SECONDS:
            streak = _Streak(when, when)
        if streak.last - streak.began >= longest:
            return trigger.fault("loop", f"the same event has kept coming for {longest:g} s (reactor_loop_seconds).")
        self._streaks[key] = _Streak(streak.began, when)
        return None

    def _in_a_storm(self, trigger: Trigger, when: float, actions: int) -> Fault | None:
        if not (rate := self._config.reactor_max_rate):
            return None
        # A loop that fans out comes from every minion, so far down a chain they all share one allowance.
        sender = trigger.sender if trigger.depth < 2 else None
        paid_until = max(self._paid_until.get((trigger.file, sender), when), when)
        if paid_until >= when + _BURST_SECONDS:
            source = "chains of reactions" if sender is None else sender or "the master"
            return trigger.fault("storm", f"events from {source} are past reactor_max_rate: {rate:g} actions a second.")
        self._paid_until[trigger.file, sender] = paid_until + actions / rate
        return None

    def _sweep(self, when: float) -> None:
        if when < self._swept - _SWEEP_SECONDS:  # the clock was set back, which must not look like a debt
            self._paid_until.clear()
        if abs(when - self._swept) > _SWEEP_SECONDS:
            self._swept = when
            self._paid_until = {key: until for key, until in self._paid_until.items() if until > when}
            self._streaks = {
                key: each for key, each in self._streaks.items() if abs(when - each.last) <= _QUIET_SECONDS
            }
