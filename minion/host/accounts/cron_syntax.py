"""What cron makes of a job's times and its command. It takes much that it then never runs, or runs in part."""

import random
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ....common.errors import TronaError


class _Field(NamedTuple):
    allowed: range
    drawn: range  # what `random` picks from: each weekday once, and days that every month has
    names: str = ""


_MONTHS = "january february march april may june july august september october november december"
FIELDS = {
    "minute": _Field(range(60), range(60)),
    "hour": _Field(range(24), range(24)),
    "daymonth": _Field(range(1, 32), range(1, 29)),
    "month": _Field(range(1, 13), range(1, 13), _MONTHS),
    "dayweek": _Field(range(8), range(7), "sunday monday tuesday wednesday thursday friday saturday"),
}
_MONTH_DAYS = dict(enumerate((31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31), 1))
_SPECIALS = ("@reboot", "@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly")
_PART = re.compile(r"(\w+)|(?:\*|~|(\w+)[-~](\w+))(?:/(0*[1-9]\d*))?", re.ASCII)  # only a range can have a step
_SPAN = re.compile(r"(\d+):(\d+)", re.ASCII)
_BEFORE_PERCENT = re.compile(r"((?:\\.|[^\\%])*)%")


def check_special(special: str) -> None:
    if special not in _SPECIALS:
        raise TronaError(f"'special' must be one of {', '.join(_SPECIALS)}.")


def check_times(times: Mapping[str, str]) -> Iterator[str]:
    """Raise for a time that cron refuses or never reaches, and give a warning for one that may surprise."""
    ranges = {field: _ranges(field, value) for field, value in times.items()}
    for field, parts in ranges.items():
        if any(part.step > len(FIELDS[field].allowed) for part in parts):
            yield f"The step in `{field}: {times[field]}` is longer than the field, so only the first {field} counts."
    first_day = min(part.start for part in ranges["daymonth"])
    # No fault, since February 30 is a well-known way to say never.
    if times["dayweek"][0] == "*" and all(first_day > _MONTH_DAYS[at] for part in ranges["month"] for at in part):
        yield f"The job never runs, since the month {times['month']} has no day {first_day}."


def _ranges(field: str, value: str) -> list[range]:
    allowed = FIELDS[field].allowed
    if value.lower() == "random":
        return [allowed]
    if span := _SPAN.fullmatch(value):
        low, high = sorted(_number(field, word, value) for word in span.groups())
        return [range(low, high + 1)]
    ranges = []
    for part in value.split(","):
        if not (match := _PART.fullmatch(part)):
            raise _bad_time(field, value)
        low = _number(field, match[1] or match[2] or str(allowed[0]), value)
        high = _number(field, match[1] or match[3] or str(allowed[-1]), value)
        if low > high:
            wrapped = "" if field == "dayweek" and high == 0 else f",{allowed[0]}-{high}"
            raise TronaError(
                f"'{field}' cannot hold {part}: cron never runs a range that goes backwards. "
                f"Write {low}-{allowed[-1]}{wrapped}."
            )
        ranges.append(range(low, high + 1, int(match[4] or 1)))
    return ranges


def _number(field: str, word: str, value: str) -> int:
    allowed, _, names = FIELDS[field]
    if word.isdecimal() and int(word) in allowed:
        return int(word)
    for number, name in enumerate(names.split(), allowed[0]):
        if len(word) >= 3 and name.startswith(word.lower()):
            return number
    raise _bad_time(field, value)


def _bad_time(field: str, value: str) -> TronaError:
    allowed = FIELDS[field].allowed
    return TronaError(
        f"'{field}' cannot be {value!r}. Give *, random, or numbers from {allowed[0]} to {allowed[-1]} "
        "in a form such as 5, 1-5, 1,5, */5 or 1-5/2."
    )


def is_drawn(value: str) -> bool:
    return value.lower() == "random" or bool(_SPAN.fullmatch(value))


def plain_time(value: str) -> str:
    """Give the one spelling of times that mean the same, such as `05` and `5`, or `Monday` and `mon`."""
    return re.sub(r"\b0+(?=\d)|(?<=[a-z]{3})[a-z]+", "", value.lower())


def chosen_time(field: str, value: str, current: str) -> str:
    """Give the field as it is written. What was drawn before is kept, and so is another spelling of the same time."""
    if span := _SPAN.fullmatch(value):
        low, high = sorted(map(int, span.groups()))
        return current if current.isdecimal() and low <= int(current) <= high else str(random.randint(low, high))
    if value.lower() == "random":
        return current if current[:1].isdecimal() else str(random.choice(FIELDS[field].drawn))
    if plain_time(current) == plain_time(value):
        return current
    return re.sub("(?<=[a-z]{3})[a-z]+", "", value.lower())  # cron knows only the first three letters of a name


def check_command(command: str) -> Iterator[str]:
    """cron ends a command at its first bare `%`, and gives it the rest as input. Raise if that cannot be meant."""
    if not (match := _BEFORE_PERCENT.match(command)):
        return
    head = match[1]
    try:
        words = shlex.split(f"{head}%", comments=True)
    except ValueError:  # the % is inside quotes
        words = []
    else:
        if not words or not words[-1].endswith("%"):  # it is inside a comment
            return
    is_open = head.count("`") % 2 or head.count("$(") > head.count(")") or head.count("${") > head.count("}")
    if not words or is_open or words[-1].startswith("+"):  # as in `date +%F`
        raise TronaError(f"cron would cut the command at its first %, after `{head[-20:]}`. Write each % as \\%.")
    yield "cron ends the command at its first %, and gives it the rest as input. For a percent sign, write \\%."
