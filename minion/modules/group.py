"""Read, add and delete groups."""

from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ..host.accounts import database
from ..host.foresight import find_group
from ..states import group as states


def info(context: Context, name: str) -> dict[str, Any]:
    """A group's gid and members. Empty if there is no such group."""
    group = find_group(context, name)
    return database.describe_group(group) if group else {}


def getent(context: Context) -> list[dict[str, Any]]:
    """group.info of every group."""
    return [database.describe_group(group) for group in database.all_groups(context)]


def add(context: Context, name: str, gid: int | None = None, system: bool = False) -> bool:
    """Add a group."""
    if find_group(context, name):
        raise TronaError(f"The group '{name}' exists already. The state group.present can change it.")
    return bool(states.present(context, name, gid, system).carry_out())


def delete(context: Context, name: str) -> bool:
    """Delete a group."""
    database.require_group(context, name)
    return bool(states.absent(context, name).carry_out())
