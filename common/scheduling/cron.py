"""Cron lines, through summer time.

cronsim walks the wall clock and never sees the zone: given one, it repeats or loses runs in a line with
seconds, and where the clocks change at midnight or by half an hour.
"""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

from ..errors import UsageError

_MACROS = {"hourly": "0 * * * *", "daily": "0 0 * * *", "midnight": "0 0 * * *", "weekly": "0 0 * * 0"}
_MACROS |= {"monthly": "0 0 1 * *", "yearly": "0 0 1 1 *", "annually": "0 0 1 1 *"}
_LONGEST_CHANGE_SECONDS = 3 * 3600
_EPOCH = datetime.fromisoformat("1970-01-01")


class Cron(NamedTuple):
    line: str  # five fields
    seconds: Sequence[int] = (0,)

    def next_after(self, after: float, zone: tzinfo) -> float:
        """Infinity if it never comes."""
        from cronsim import CronSim

        # Near a change of the clocks, a wall time earlier than the present one can still be ahead.
        this_minute = after - 60
        offset = min(_offset(this_minute, zone), _offset(after + _LONGEST_CHANGE_SECONDS, zone))
        due = math.inf
        for wall in CronSim(self.line, _EPOCH + timedelta(seconds=this_minute) + offset):
            passes = self._passes(wall, zone)
            due = min([due, *(at + second for at in passes for second in self.seconds if at + second > after)])
            if passes and passes[0] + self.seconds[-1] > after:
                break
        return due

    def _passes(self, wall: datetime, zone: tzinfo) -> list[float]:
        """When a wall time counts. As in Debian's cron, a set time counts once even if it is repeated or left out."""
        first, second = _readings(wall, zone)
        if any(field.startswith("*") for field in self.line.split()[:2]):
            return [] if first > second else [first, second]
        while first > second:
            first, second = _readings(wall := wall + timedelta(minutes=1), zone)
        return [first]


def parse_cron(text: str) -> Cron:
    from cronsim import CronSim, CronSimError  # a daemon with no cron line is spared its memory

    fields = _MACROS.get(text.strip().lower().removeprefix("@"), text).split()
    if len(fields) not in (5, 6):
        raise UsageError(f"'{text}' is not a cron line of five fields: minute, hour, day, month and weekday.")
    line, seconds = " ".join(fields[:5]), fields[5] if len(fields) == 6 else "0"  # Salt puts seconds last
    try:
        return Cron(line, sorted(CronSim(f"{seconds} {line}", _EPOCH).seconds))
    except CronSimError as error:
        raise UsageError(f"'{text}' is not a cron line: {str(error).lower()}.") from None


def _readings(wall: datetime, zone: tzinfo) -> tuple[float, float]:
    """The time by the zone's offsets before and after a change. They are in reverse order if it is left out."""
    return wall.replace(tzinfo=zone).timestamp(), wall.replace(tzinfo=zone, fold=1).timestamp()


def _offset(timestamp: float, zone: tzinfo) -> timedelta:
    return datetime.fromtimestamp(timestamp, zone).utcoffset() or timedelta()
