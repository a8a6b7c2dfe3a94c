"""Users' regular expressions."""

import re

from ....common.errors import TronaError, suggestion

Flags = int | list[str]  # a sum of Python's flags, or their names


def compiled(pattern: str, flags: Flags = 0) -> re.Pattern[str]:
    try:
        return re.compile(pattern, flags if isinstance(flags, int) else sum({_flag(name) for name in flags}))
    except (re.error, ValueError, OverflowError) as error:
        raise TronaError(f"'{pattern}' is not a regular expression: {error}.") from None


def refuse_catch_all(pattern: re.Pattern[str]) -> None:
    """Refuse a pattern that needs no text at all, as `a || b` does, and `^{{ key }}` with a blank key.

    One that rules out some lines is meant.
    """
    if (match := pattern.search("\0")) and not match[0] and not re.search(r"\(\?<?!", pattern.pattern):
        raise TronaError(f"'{pattern.pattern}' fits every line. Escape its special characters, or write '.*'.")


def _flag(name: str) -> int:
    known = re.RegexFlag.__members__
    if name.upper() not in known:
        raise TronaError(f"There is no regular expression flag '{name}'.{suggestion(name.upper(), known)}")
    return int(known[name.upper()])
