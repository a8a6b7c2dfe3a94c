"""The alternatives system. Debian's and Red Hat's take the same commands, and print their choices alike."""

import re
from typing import Any, NamedTuple

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import Plan, combined
from . import tools
from .root import HOST

PROGRAM = "update-alternatives"
_RECORD_FOLDERS = ("/var/lib/dpkg/alternatives", "/var/lib/alternatives")


class LinkGroup(NamedTuple):
    link: str
    priorities: dict[str, int]  # by path
    chosen: str | None  # None in automatic mode

    @property
    def current(self) -> str | None:
        return self.chosen or max(self.priorities, key=self.priorities.__getitem__, default=None)


def check_name(name: str) -> str:
    if not re.fullmatch(r"[^\s/\0-][^\s/\0]*", name):
        raise TronaError(f"{name!r} cannot name an alternative. Give one word, such as 'editor'.")
    return name


def target_of(name: str) -> str:
    return HOST.link(f"/etc/alternatives/{check_name(name)}")


def find(context: Context, name: str) -> LinkGroup:
    """One that does not exist has no paths."""
    if foreseen := context.foreseen.get(("alternative", check_name(name))):
        return LinkGroup(*foreseen)
    record = "".join(HOST.read(f"{folder}/{name}") for folder in _RECORD_FOLDERS).splitlines()
    if len(record) < 2:
        return LinkGroup("", {}, None)
    choices = re.findall(
        r"(?m)^(/.*?) - (?:family \S+ )?priority (-?\d+)", tools.ask(PROGRAM, "--display", name).stdout
    )
    chosen = target_of(name) if record[0] == "manual" else None
    return LinkGroup(record[1], {path: int(priority) for path, priority in choices}, chosen)


def change_plan(name: str, what: str, changes: dict[str, Any], new: LinkGroup, *arguments: str) -> Plan:
    plan = combined(f"Alternative {name}", what, tools.command_step(changes, PROGRAM, *arguments))
    plan.provides = {("alternative", name): new}
    return plan
