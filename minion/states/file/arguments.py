"""Checks that the file states share. They need no look at the host."""

from collections.abc import Callable
from typing import Any, Literal

from ....common.errors import TronaError
from ....common.functions.context import Context
from ...host.files.paths import absolute, matcher
from ...host.files.permissions import parse_mode

Engine = Literal["jinja", "py"] | None
Check = Callable[[Context, dict[str, Any]], None]
WINDOWS = "win_owner win_perms win_deny_perms win_inheritance win_perms_reset"


def checks(*more: Check, modes: str = "", may_keep: str = "") -> Check:
    """The name is an absolute path, and the arguments in `modes` are modes. The one in `may_keep` may be `keep`."""
    mode_keys = modes.split()

    def check(context: Context, given: dict[str, Any]) -> None:
        absolute(given["name"])
        for key in mode_keys:
            if not (key == may_keep and is_keep(given.get(key))):
                parse_mode(given.get(key))
        _check_patterns(given)
        if given.get("force") and "backupname" in given and not given["backupname"]:
            raise TronaError(
                "backupname is blank, so force would remove what is in the way. Give one, or leave it out."
            )
        for other in more:
            other(context, given)

    return check


def _check_patterns(given: dict[str, Any]) -> None:
    included, excluded = given.get("include_pat", ["*"]), given.get("exclude_pat", [])
    if not included or any(map(_is_blank, included)):
        raise TronaError("include_pat is blank. Give a pattern, or leave it out to copy everything.")
    if given.get("clean") and (excluded is None or any(map(_is_blank, excluded))):
        raise TronaError("exclude_pat is blank, so clean would spare nothing. Give a pattern, or leave it out.")
    matcher([*included, *(excluded or ())])


def _is_blank(pattern: str) -> bool:
    return not pattern.removeprefix("E@").strip()


def claim(entry: str, name: str, **values: object) -> dict[str, object]:
    """What a state keeps at a path. A value that is None is left open, and so is an owner given by number."""
    for key in ("user", "group"):
        if not values.get(key) or str(values[key]).isdecimal():
            values[key] = None
    return {f"the {entry} {absolute(name)}": {key: value for key, value in values.items() if value is not None}}


def is_keep(mode: str | None) -> bool:
    return str(mode).lower() == "keep"


def one_of(*keys: str) -> Check:
    """At most one of these is given."""

    def check(context: Context, given: dict[str, Any]) -> None:
        if len(found := [key for key in keys if given.get(key) is not None and given[key] is not False]) > 1:
            raise TronaError(f"{' and '.join(found)} exclude each other. Give only one.")

    return check
