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
        for key in ("include_pat", "exclude_pat"):
            if key in given:
                matcher(given[key])
        for other in more:
            other(context, given)

    return check


def is_keep(mode: str | None) -> bool:
    return str(mode).lower() == "keep"


def one_of(*keys: str) -> Check:
    """At most one of these is given."""

    def check(context: Context, given: dict[str, Any]) -> None:
        if len(found := [key for key in keys if given.get(key) is not None and given[key] is not False]) > 1:
            raise TronaError(f"{' and '.join(found)} exclude each other. Give only one.")

    return check
