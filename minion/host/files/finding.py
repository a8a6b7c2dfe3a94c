"""The tests of file.find."""

import fnmatch
import os
import re
import stat
import time
from collections.abc import Callable, Iterator

from ....common.errors import TronaError

Test = Callable[[str, os.stat_result], object]
_AMOUNT = re.compile(r"([+-]?)(\d+)([a-z]?)")
_BYTES = {"": 1, "b": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_SECONDS = {"": 86400, "w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}


def entries(
    path: str, mindepth: int, maxdepth: int | None, report: Callable[[OSError], None]
) -> Iterator[tuple[str, os.stat_result]]:
    """A path and all below it. What cannot be read is reported, and only a link at `path` itself is followed."""
    pending = [(path, 0)]
    while pending:
        path, depth = pending.pop()
        try:
            status = os.stat(path, follow_symlinks=not depth)
            if depth >= mindepth:
                yield path, status
            if stat.S_ISDIR(status.st_mode) and depth != maxdepth:
                pending += [(os.path.join(path, name), depth + 1) for name in os.listdir(path)]
        except (FileNotFoundError, NotADirectoryError, ProcessLookupError):  # it has gone since it was listed
            continue
        except OSError as error:
            report(error)


def named(glob: str, flags: int = 0) -> Test:
    return matching(re.compile(fnmatch.translate(glob), flags))


def matching(pattern: re.Pattern[str]) -> Test:
    return lambda path, status: pattern.match(os.path.basename(path))


def of_type(letters: str) -> Test:
    if not set(letters) <= set("bcdflps, "):
        raise TronaError(f"'{letters}' is not a type. Use letters of bcdflps, as find does.")
    return lambda path, status: stat.filemode(status.st_mode)[0].replace("-", "f") in letters


def of_size(amount: str) -> Test:
    sign, size = _parse(amount, _BYTES)
    least, most = (0 if sign == "-" else size), (float("inf") if sign == "+" else size)
    return lambda path, status: least <= status.st_size <= most


def of_age(amount: str) -> Test:
    """`-1d` is within the last day, and `+1d` or `1d` before that."""
    sign, seconds = _parse(amount, _SECONDS)
    moment = time.time() - seconds
    return lambda path, status: (status.st_mtime >= moment) == (sign == "-")


def _parse(amount: str, units: dict[str, int]) -> tuple[str, int]:
    if not (match := _AMOUNT.fullmatch(amount.lower())) or match[3] not in units:
        raise TronaError(f"'{amount}' must be a number, after + or -, with one of the units {' '.join(units).strip()}.")
    return match[1], int(match[2]) * units[match[3]]
