"""Changes to grains. The minion makes them, and the master repeats them to see what an operator has asked for."""

from collections.abc import Callable
from typing import Any

from ..errors import TronaError
from .nested import MISSING
from .spelling import as_arguments

Change = Callable[[Any], Any]


def _among(value: Any, others: list[Any]) -> bool:
    """A file's `3.10` is the text that a job gives for it, and not 3.1."""
    return as_arguments(value) in as_arguments(others)


def appended(key: str, members: Any, added: Any, convert: bool) -> list[Any]:
    if members not in (MISSING, None) and not isinstance(members, list):
        if not convert:
            raise TronaError(f"The grain '{key}' is not a list. Pass convert=True to make it one.")
        members = [members]
    members = members if isinstance(members, list) else []
    return [*members, *(new for new in (added if isinstance(added, list) else [added]) if not _among(new, members))]


def removed(key: str, members: Any, unwanted: Any) -> list[Any]:
    if not isinstance(members, list):
        raise TronaError(f"The grain '{key}' is not a list.")
    return [member for member in members if not _among(member, [unwanted])]


def present(name: str, value: Any, force: bool = False) -> Change:
    def change(old: Any) -> Any:
        if repr(as_arguments(old)) == repr(value):
            return old
        is_complex = isinstance(old, dict | list) or isinstance(value, dict | list)
        if old not in (MISSING, None, value) and is_complex and not force:
            raise TronaError(f"The grain '{name}' or its new value is a list or a map. Pass force=True to replace it.")
        return value

    return change


def absent(name: str, destructive: bool = False, force: bool = False) -> Change:
    def change(old: Any) -> Any:
        if isinstance(old, dict | list) and not force:
            raise TronaError(f"The grain '{name}' holds a list or a map. Pass force=True to remove it.")
        return MISSING if destructive or old is MISSING else None

    return change


def list_present(name: str, value: Any, convert: bool = False) -> Change:
    return lambda old: appended(name, old, value, convert)


def list_absent(name: str, value: Any) -> Change:
    def change(old: Any) -> Any:
        if old not in (MISSING, None) and not isinstance(old, list):
            raise TronaError(f"The grain '{name}' is not a list.")
        unwanted = value if isinstance(value, list) else [value]
        return [member for member in old if not _among(member, unwanted)] if isinstance(old, list) else old

    return change


# What each of the grains states does to a value.
STATE_EDITS: dict[str, Callable[..., Change]] = {
    "present": present,
    "absent": absent,
    "append": list_present,
    "list_present": list_present,
    "list_absent": list_absent,
}


def replaced(parent: Any, steps: list[str], change: Change) -> Any:
    """A copy with the value at a path changed. MISSING stands for no value, before and after."""
    if not steps:
        return change(parent)
    if parent is not MISSING and not isinstance(parent, dict):
        raise TronaError(f"The grain above '{steps[0]}' is not a map.")
    parent = {} if parent is MISSING else parent
    updated = parent | {steps[0]: replaced(parent.get(steps[0], MISSING), steps[1:], change)}
    return {key: value for key, value in updated.items() if value is not MISSING}
