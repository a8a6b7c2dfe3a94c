"""What is due, without I/O: the time goes in, and runs and skips come out.

Every due time of an enabled entry comes out exactly once, as a run or as part of a skip.
"""

import heapq
import math
from collections.abc import Container, Iterator, Mapping
from typing import NamedTuple

from ..clock import format_time
from .entry import Entry
from .timing import Timing

# A clock that goes back further was wrong, and is believed now. After a smaller step nothing runs twice.
CORRECTION_SECONDS = 3 * 3600
_LONGEST_GRACE_SECONDS = 600
_MOST_COUNTED = 1000
_ROUNDING_SECONDS = 1e-6  # taking a splay off the time need not undo adding it to a due time
_GOLDEN = (5**0.5 - 1) / 2


class Cursor(NamedTuple):
    """The part of an entry's state that must survive a restart."""

    timing_hash: int
    due: float | None
    since: float  # when `due` was worked out
    paused: bool = False


class Action(NamedTuple):
    entry: Entry
    due: float
    cursor: Cursor  # as it stands once this is done
    skip_reason: str | None = None
    runs: int = 1  # how many due times a skip stands for


class Timetable:
    def __init__(self, cursors: Mapping[str, Cursor], seed: str, started: float) -> None:
        self.cursors = dict(cursors)
        self.entries: dict[str, Entry] = {}
        self._seed = seed
        self._started = started
        self._queue: list[tuple[float, str]] = []
        self._to_run_now: list[str] = []
        self._delays: dict[str, float] = {}
        self._set_aside: dict[str, Cursor] = {}  # from before the clock went back, in case that was the mistake

    def load(self, entries: Mapping[str, Entry], now: float, begun: Container[str] = ()) -> None:
        """Take the whole schedule. An entry whose timing has not changed keeps its due time.

        Those in `begun` have had their `run_on_start` from another master.
        """
        fresh = [name for name in entries if name not in self.entries and name not in begun]
        self.cursors = {
            name: self._resumed(entry, now, stagger=number * _GOLDEN % 1)
            for number, (name, entry) in enumerate(entries.items())
        }
        self.entries = dict(entries)
        self._delays = {name: entry.delay(self._seed) for name, entry in entries.items()}
        self._set_aside = {name: cursor for name, cursor in self._set_aside.items() if name in entries}
        waiting = [*self._to_run_now, *(name for name in fresh if entries[name].spec.run_on_start)]
        self._to_run_now = [name for name in waiting if name in entries and entries[name].spec.enabled]
        self._requeue()

    def clock_stepped(self, seconds: float, now: float) -> None:
        """An interval is time that passes, whatever the clock says. Other entries follow the clock."""
        for name, entry in self.entries.items():
            cursor, timing = self.cursors[name], entry.timing
            if timing.period and cursor.due is not None:
                due = cursor.due if cursor.due == timing.not_before else timing.within_dates(cursor.due + seconds)
                cursor = cursor._replace(due=due, since=cursor.since + seconds)
            self.cursors[name] = self._corrected(entry, self._restored(entry, cursor, now), now)
        self._started += seconds
        self._requeue()

    @property
    def owed_starts(self) -> set[str]:
        """The entries whose `run_on_start` has yet to come out."""
        return set(self._to_run_now)

    def next_time(self) -> float | None:
        return -math.inf if self._to_run_now else self._queue[0][0] if self._queue else None

    def fire_time(self, name: str) -> float | None:
        cursor = self.cursors[name]
        return None if cursor.paused or cursor.due is None else cursor.due + self._delays[name]

    def take_due(self, now: float) -> list[list[Action]]:
        """For each entry that is due, what to do, in order."""
        due: dict[str, list[Action]] = {}
        while self._queue and self._queue[0][0] <= now:
            name = heapq.heappop(self._queue)[1]
            due[name] = list(self._settle(self.entries[name], now))
            self.cursors[name] = due[name][-1].cursor
            if self.entries[name].timing.period:
                self._set_aside.pop(name, None)
            if (fire_time := self.fire_time(name)) is not None:
                heapq.heappush(self._queue, (fire_time, name))
        for name in self._to_run_now:
            if all(action.skip_reason for action in due.setdefault(name, [])):
                due[name].append(Action(self.entries[name], now, self.cursors[name], self.entries[name].kept_out(now)))
        self._to_run_now = []
        return list(due.values())

    def _settle(self, entry: Entry, now: float) -> Iterator[Action]:
        """Of the due times that have passed, at most the last one runs."""
        cursor, delay = self.cursors[entry.name], self._delays[entry.name]
        first = cursor.due
        assert first is not None
        last, count = _last_passed(entry.timing, first, now - delay)
        following = entry.timing.next_due(last, last)
        # A restart that happens to cover the due time does not cost a whole period.
        grace = min(max(((following or last) - last) / 10, 1), _LONGEST_GRACE_SECONDS)
        is_missed = last + delay < self._started - grace and not entry.spec.catch_up
        done = cursor._replace(due=following, since=now)
        if skipped := count - (not is_missed):
            was_down = first + delay < self._started
            cause = "the daemon was not running" if was_down else "the daemon woke late, or the clock moved forward"
            is_exact = entry.timing.period or count <= _MOST_COUNTED
            runs = "the run" if skipped == 1 else f"{'' if is_exact else 'at least '}{skipped:,} runs, the first"
            reason = f"it missed {runs} due at {format_time(first)}: {cause}"
            yield Action(entry, first, done if is_missed else cursor._replace(due=last), reason, skipped)
        if not is_missed:
            yield Action(entry, last, done, entry.kept_out(max(last + delay, now - 1)))

    def _resumed(self, entry: Entry, now: float, stagger: float) -> Cursor:
        timing, cursor, paused = entry.timing, self.cursors.get(entry.name), not entry.spec.enabled
        if cursor is None or cursor.timing_hash != entry.timing_hash:
            self._set_aside.pop(entry.name, None)
            # Intervals that are loaded together start at different parts of a second, and not in one burst.
            start = now + stagger * min(timing.period or 0, 1)
            at_once = cursor is None and timing.period and entry.spec.run_on_start is None
            due = timing.within_dates(start) if at_once else timing.first_due(start)
            return Cursor(entry.timing_hash, due, now, paused)
        if cursor.paused and not paused and cursor.due is not None:
            passed = now - entry.delay(self._seed)
            if cursor.due <= passed:
                cursor = cursor._replace(due=timing.next_due(passed, cursor.due), since=now)
        return self._corrected(entry, cursor._replace(paused=paused), now)

    def _corrected(self, entry: Entry, cursor: Cursor, now: float) -> Cursor:
        """A cursor that was worked out on a clock that has since been put back."""
        timing, ahead = entry.timing, cursor.since - now
        if timing.period and cursor.due is not None and ahead > 1:
            due = timing.within_dates(cursor.due - ahead)
        elif (timing.period or timing.crons) and ahead > CORRECTION_SECONDS:
            due = timing.first_due(now)
        else:
            return cursor
        self._set_aside[entry.name] = cursor
        return cursor._replace(due=due, since=now)

    def _restored(self, entry: Entry, cursor: Cursor, now: float) -> Cursor:
        """A host that boots in 1970 and then learns the time must neither repeat its last run nor put off its next."""
        earlier = self._set_aside.get(entry.name)
        if earlier is None or earlier.since > now + CORRECTION_SECONDS:
            return cursor
        del self._set_aside[entry.name]
        is_behind = cursor.due is not None and (earlier.due is None or cursor.due < earlier.due)
        return earlier._replace(paused=cursor.paused) if entry.timing.period or is_behind else cursor

    def _requeue(self) -> None:
        self._queue = sorted((at, name) for name in self.entries if (at := self.fire_time(name)) is not None)


def _last_passed(timing: Timing, due: float, limit: float) -> tuple[float, int]:
    """The last due time up to `limit`, and how many there are from `due` to it."""
    count = 1
    if timing.period and (whole := int((min(limit, timing.ends) - due) // timing.period) - 1) > 0:
        due, count = due + whole * timing.period, count + whole
    while (following := timing.next_due(due, due)) is not None and following <= limit + _ROUNDING_SECONDS:
        due, count = following, count + 1
        if count == _MOST_COUNTED + 1 and not timing.period:
            due = _leap(timing, due, limit)
    return due, count


def _leap(timing: Timing, due: float, limit: float) -> float:
    """A due time shortly before `limit`, found without visiting all those since `due`."""
    reach = 1.0
    while limit - reach > due:
        if (found := timing.next_due(limit - reach, due)) is not None and found <= limit:
            return found
        reach *= 2
    return due
