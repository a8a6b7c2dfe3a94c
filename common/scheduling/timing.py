"""When an entry is due. Every answer is a pure function of the entry and the time."""

import functools
import math
import os
import zoneinfo
from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

from cronsim import CronSim, CronSimError

from ..errors import UsageError, suggestion
from .moments import Moment

_MACROS = {"hourly": "0 * * * *", "daily": "0 0 * * *", "midnight": "0 0 * * *", "weekly": "0 0 * * 0"}
_MACROS |= {"monthly": "0 0 1 * *", "yearly": "0 0 1 1 *", "annually": "0 0 1 1 *"}


class Window(NamedTuple):
    """From `start` to `end`, both included. A daily or weekly one may wrap, as 22:00 to 06:00 does."""

    start: Moment | None
    end: Moment | None
    run_inside: bool
    reason: str  # for a run that it keeps out

    def allows(self, timestamp: float, zone: tzinfo) -> bool:
        dial = self.start or self.end
        assert dial
        at = dial.position_of(timestamp, zone)
        start, end = self.start.position if self.start else -math.inf, self.end.position if self.end else math.inf
        return (start <= at <= end if start <= end else not end < at < start) == self.run_inside


class Timing(NamedTuple):
    zone: tzinfo
    period: float | None = None
    crons: Sequence[str] = ()  # six fields, seconds first
    instants: Sequence[float] = ()
    not_before: float = -math.inf
    not_after: float = math.inf

    def first_due(self, now: float) -> float | None:
        return self.next_due(now, now)

    def next_due(self, after: float, previous: float) -> float | None:
        """The first due time later than `after`. An interval counts from `previous`, so it does not drift."""
        if self.period:
            periods = max(math.floor((after - previous) / self.period + 1e-6) + 1, 1)
            due = max(previous + periods * self.period, self.not_before)
        else:
            after = max(after, self.not_before - 1e-3)
            dues = [*(instant for instant in self.instants if instant > after), *self._next_crons(after)]
            due = min(dues, default=math.inf)
        return due if due <= self.not_after and due != math.inf else None

    def _next_crons(self, after: float) -> list[float]:
        start = datetime.fromtimestamp(math.floor(after), self.zone)
        # In the hour that summer time repeats, cronsim can answer with its first pass, which is over.
        passes = ((moment.timestamp() for moment in CronSim(cron, start)) for cron in self.crons)
        return [next((due for due in dues if due > after), math.inf) for dues in passes]


def parse_cron(text: str) -> str:
    fields = _MACROS.get(text.strip().lower().removeprefix("@"), text).split()
    if len(fields) not in (5, 6):
        raise UsageError(f"'{text}' is not a cron line of five fields: minute, hour, day, month and weekday.")
    expression = " ".join([fields[5] if len(fields) == 6 else "0", *fields[:5]])  # Salt puts seconds last
    try:
        CronSim(expression, datetime.now(UTC))
    except CronSimError as error:
        raise UsageError(f"'{text}' is not a cron line: {str(error).lower()}.") from None
    return expression


def zone_named(name: str | None) -> tzinfo:
    """A zone of the tz database, or else the host's."""
    if name is None:
        return _host_zone()
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        hint = suggestion(name, zoneinfo.available_timezones())
        raise UsageError(f"'{name}' is not a time zone such as Europe/Paris.{hint}") from None


@functools.cache
def _host_zone() -> tzinfo:
    name = os.environ.get("TZ", "").removeprefix(":") or "/etc/localtime"
    try:
        if not name.startswith("/"):
            return zoneinfo.ZoneInfo(name)
        with open(name, "rb") as file:
            return zoneinfo.ZoneInfo.from_file(file)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        return datetime.now().astimezone().tzinfo or UTC
