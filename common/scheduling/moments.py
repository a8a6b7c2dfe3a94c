"""Times as a schedule writes them: `5:00pm`, `Monday 17:00` or `2027-01-02 17:00`."""

import contextlib
import re
from datetime import date, datetime, time, tzinfo
from typing import NamedTuple

from ..errors import UsageError
from .cron import Cron

_DAY_SECONDS = 86400
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_TIME = re.compile(r"(?:^|[ ,]+(?:at +)?)(\d{1,2})(?:(?::(\d\d)(?::(\d\d))?) *([ap]m)?| *([ap]m))$")
_DATE_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%m/%d/%Y", "%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y")


class Moment(NamedTuple):
    """One instant, or a time that comes back every day or every week."""

    text: str
    instant: float | None = None
    time_of_day: time = time()
    weekday: int | None = None

    @property
    def kind(self) -> str:
        return "date" if self.instant is not None else "time of day" if self.weekday is None else "weekday"

    @property
    def position(self) -> float:
        """Its place on its own dial: the calendar, the week or the day."""
        return self.instant if self.instant is not None else _seconds(self.weekday or 0, self.time_of_day)

    def position_of(self, timestamp: float, zone: tzinfo) -> float:
        """Where another time falls on this moment's dial."""
        if self.instant is not None:
            return timestamp
        local = datetime.fromtimestamp(timestamp, zone)
        return _seconds(0 if self.weekday is None else local.weekday(), local.time())

    def as_cron(self) -> Cron:
        at = self.time_of_day
        return Cron(f"{at.minute} {at.hour} * * {'*' if self.weekday is None else self.weekday + 1}", [at.second])


def parse_moment(text: str, zone: tzinfo, time_format: str | None = None) -> Moment:
    try:
        return _parse(text, zone, time_format)
    except (ValueError, OverflowError):
        forms = f"the once_fmt {time_format}" if time_format else "17:00, 5:00pm, Monday 17:00 or 2027-01-31 17:00"
        raise UsageError(f"'{text}' is not a time like {forms}.") from None


def _parse(text: str, zone: tzinfo, time_format: str | None) -> Moment:
    def dated(moment: datetime) -> Moment:
        return Moment(text, instant=moment.replace(tzinfo=moment.tzinfo or zone).timestamp())

    if time_format:
        return dated(datetime.strptime(text, time_format))
    with contextlib.suppress(ValueError):
        return dated(datetime.fromisoformat(text.strip()))
    day, time_of_day = _split_time(text.strip().lower())
    if not day and time_of_day is not None:
        return Moment(text, time_of_day=time_of_day)
    weekdays = [number for number, name in enumerate(_WEEKDAYS) if len(day) >= 3 and name.startswith(day)]
    if weekdays:
        return Moment(text, time_of_day=time_of_day or time(), weekday=weekdays[0])
    return dated(datetime.combine(_date(day), time_of_day or time()))


def _split_time(text: str) -> tuple[str, time | None]:
    if not (match := _TIME.search(text)):
        return text, None
    hour, half = int(match[1]), match[4] or match[5]
    if half and not 1 <= hour <= 12:
        raise ValueError
    hour = hour % 12 + 12 * (half == "pm") if half else hour
    return text[: match.start()], time(hour, int(match[2] or 0), int(match[3] or 0))


def _date(text: str) -> date:
    for date_format in _DATE_FORMATS:
        with contextlib.suppress(ValueError):
            return datetime.strptime(text.replace(",", ""), date_format).date()
    raise ValueError


def _seconds(days: int, at: time) -> int:
    return days * _DAY_SECONDS + at.hour * 3600 + at.minute * 60 + at.second
