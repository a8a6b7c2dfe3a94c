"""The time fields of a crontab's job."""

import random
import re
from typing import NamedTuple

from ....common.errors import TronaError


class _Field(NamedTuple):
    allowed: range
    drawn: range  # what `random` picks from: each weekday once, and days that every month has
    names: str = ""


FIELDS = {
    "minute": _Field(range(60), range(60)),
    "hour": _Field(range(24), range(24)),
    "daymonth": _Field(range(1, 32), range(1, 29)),
    "month": _Field(range(1, 13), range(1, 13), "jan feb mar apr may jun jul aug sep oct nov dec"),
    "dayweek": _Field(range(8), range(7), "sun mon tue wed thu fri sat"),
}
_SPECIALS = ("@reboot", "@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly")
_PART = re.compile(r"(?:\*|(\w+)(?:[-~](\w+))?|~)(?:/0*[1-9]\d*)?", re.ASCII)
_SPAN = re.compile(r"(\d+):(\d+)", re.ASCII)


def check_special(special: str) -> None:
    if special not in _SPECIALS:
        raise TronaError(f"'special' must be one of {', '.join(_SPECIALS)}.")


def check_time(field: str, value: str) -> None:
    allowed, _, names = FIELDS[field]
    parts = [span] if (span := _SPAN.fullmatch(value)) else [_PART.fullmatch(part) for part in value.split(",")]
    words = [word.lower() for part in parts if part for word in part.groups() if word]
    fit = (int(word) in allowed if word.isdecimal() else word[:3] in names.split() for word in words)
    if value.lower() != "random" and not (all(parts) and all(fit)):
        raise TronaError(
            f"'{field}' cannot be {value!r}. Give *, random, or numbers from {allowed[0]} to {allowed[-1]} "
            "in a form such as 5, 1-5, 1,5 or */5."
        )


def chosen_time(field: str, value: str, current: str) -> str:
    """The field as it is written. What was drawn before is kept."""
    if span := _SPAN.fullmatch(value):
        low, high = sorted(map(int, span.groups()))
        return current if current.isdecimal() and low <= int(current) <= high else str(random.randint(low, high))
    if value.lower() == "random":
        return current if current[:1].isdecimal() else str(random.choice(FIELDS[field].drawn))
    return value.lower()
