"""Clocks, and times as people write them."""

import re
import time

from .errors import UsageError

_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_LONGEST_SECONDS = 3650 * 86400


def uptime() -> float:
    """Seconds on a clock that nobody can set, and that keeps counting while the host is suspended."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def parse_duration(text: str) -> float:
    """Seconds from `90`, `1.5h` or `1h30m`."""
    if re.fullmatch(r"\d*\.?\d+|(\d*\.?\d+[smhdw])+", text):
        seconds = sum(float(n) * _UNIT_SECONDS[unit] for n, unit in re.findall(r"([\d.]+)([smhdw]?)", text))
        if 0 < seconds <= _LONGEST_SECONDS:
            return seconds
    raise UsageError(f"'{text}' is not a length of time. Write seconds above zero, or a form like 90s, 15m, 2h or 1d.")


def format_time(timestamp: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(timestamp))
