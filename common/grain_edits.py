"""Changes to grains. The minion makes them, and the master repeats them to see what an operator has asked for."""

from collections.abc import Callable
from typing import Any

from .errors import TronaError
from .nested import MISSING


def appended(key: str, members: Any, added: Any, convert: bool) -> list[Any]:
    if members not in (MISSING, None) and not isinstance(members, list):
        if not convert:
            raise TronaError(f"The grain '{key}' is not a list. Pass convert=True to make it one.")
        members = [members]
    members = members if isinstance(members, list) else []
    return [*members, *(new for new in (added if isinstance(added, list) else [added]) if new not in members)]


def removed(key: str, members: Any, unwanted: Any) -> list[Any]:
    if not isinstance(members, list):
        raise TronaError(f"The grain '{key}' is not a list.")
    return [member for member in members if member != unwanted]


def replaced(parent: Any, steps: list[str], change: Callable[[Any], Any]) -> Any:
    """A copy with the value at a path changed. MISSING stands for no value, before and after."""
    if not steps:
        return change(parent)
    if parent is not MISSING and not isinstance(parent, dict):
        raise TronaError(f"The grain above '{steps[0]}' is not a map.")
    parent = {} if parent is MISSING else parent
    updated = parent | {steps[0]: replaced(parent.get(steps[0], MISSING), steps[1:], change)}
    return {key: value for key, value in updated.items() if value is not MISSING}
