"""When an entry is due. Every answer is a pure function of the entry and the time."""

import functools
import math
import os
from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

from ..errors import UsageError, suggestion
from .cron import Cron
from .moments import Moment


class Window(NamedTuple):
    """From `start` to `end`, which is left out. A daily or weekly one may wrap, as 22:00 to 06:00 does."""

    start: Moment | None
    end: Moment | None
    run_inside: bool
    reason: str  # for a run that it keeps out

    def allows(self, timestamp: float, zone: tzinfo) -> bool:
        dial = self.start or self.end
        assert dial
        at = dial.position_of(timestamp, zone)
        start, end = self.start.position if self.start else -math.inf, self.end.position if self.end else math.inf
        return (start <= at < end if start <= end else not end <= at < start) == self.run_inside


class Timing(NamedTuple):
    zone: tzinfo
    period: float | None = None
    crons: Sequence[Cron] = ()
    instants: Sequence[float] = ()
    not_before: float = -math.inf
    ends: float = math.inf

    def first_due(self, now: float) -> float | None:
        return self.next_due(now, now)

    def next_due(self, after: float, previous: float) -> float | None:
        """The first due time later than `after`. An interval counts from `previous`, so it does not drift."""
        if self.period:
            periods = max(math.floor((after - previous + 1e-5) / self.period) + 1, 1)
            return self.within_dates(round(previous + periods * self.period, 6))
        after = max(after, self.not_before - 1e-3)
        dues = [
            *(at for at in self.instants if at > after),
            *(cron.next_after(after, self.zone) for cron in self.crons),
        ]
        return self.within_dates(min(dues, default=math.inf))

    def within_dates(self, due: float) -> float | None:
        """`due`, put off until the entry begins. None once the entry has ended."""
        return max(due, self.not_before) if due < self.ends else None


def zone_named(name: str | None) -> tzinfo:
    """A zone of the tz database, or else the host's."""
    import zoneinfo  # a daemon with no schedule is spared its memory

    if name is None:
        return _host_zone()
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        hint = suggestion(name, zoneinfo.available_timezones())
        raise UsageError(f"'{name}' is not a time zone such as Europe/Paris.{hint}") from None


@functools.cache
def _host_zone() -> tzinfo:
    import zoneinfo

    name = os.environ.get("TZ", "").removeprefix(":") or "/etc/localtime"
    try:
        if not name.startswith("/"):
            return zoneinfo.ZoneInfo(name)
        with open(name, "rb") as file:
            return zoneinfo.ZoneInfo.from_file(file)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        return datetime.now().astimezone().tzinfo or UTC
