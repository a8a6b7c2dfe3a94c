"""The alternatives system. Debian's and Red Hat's take the same commands, and keep their records alike."""

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import Plan, combined
from . import tools
from .foresight import content_of, follow
from .root import HOST

PROGRAM = "update-alternatives"
_RECORD_FOLDERS = ("/var/lib/dpkg/alternatives", "/var/lib/alternatives")


class Choice(NamedTuple):
    priority: int
    options: tuple[str, ...] = ()  # registering it again without these would drop its slave links


class LinkGroup(NamedTuple):
    link: str
    choices: dict[str, Choice]  # by path, with those whose file is gone
    chosen: str | None  # None in automatic mode, and empty if the link is missing

    def current(self, context: Context) -> str | None:
        usable = (path for path in self.choices if follow(context, path)[1])
        return self.chosen or max(usable, key=lambda path: self.choices[path].priority, default=None)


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
    if not (record := b"".join(content_of(context, f"{folder}/{name}") or b"" for folder in _RECORD_FOLDERS)):
        return LinkGroup("", {}, None)
    lines = iter(os.fsdecode(record).split("\n"))
    try:
        mode, link = next(lines), next(lines)
        slaves = [(slave, next(lines)) for slave in iter(lines.__next__, "")]
        choices = {path: _choice(lines, slaves) for path in iter(lines.__next__, "")}
    except (StopIteration, ValueError):
        raise TronaError(f"The system's record of the alternative '{name}' is damaged.") from None
    group, target = LinkGroup(link, choices, None), target_of(name)
    # A link that was changed by hand is manual, although the record says so only after the tool's next run.
    best = choices.get(group.current(context) or "")
    is_best = best and target in choices and choices[target].priority == best.priority
    return group if mode == "auto" and is_best else group._replace(chosen=target)


def _choice(lines: Iterator[str], slaves: list[tuple[str, str]]) -> Choice:
    """Read a priority, which Red Hat writes as `@FAMILY@PRIORITY SERVICE`, and then a path for each slave link."""
    family, _, rest = next(lines).removeprefix("@").rpartition("@")
    priority, _, service = rest.partition(" ")
    options = [*(["--family", family] if family else []), *(["--initscript", service] if service else [])]
    for name, link in slaves:
        if path := next(lines):
            options += ["--slave", link, name, path]
    return Choice(int(priority), tuple(options))


def change_plan(name: str, what: str, changes: dict[str, Any], new: LinkGroup, *arguments: str) -> Plan:
    plan = combined(f"Alternative {name}", what, tools.command_step(changes, PROGRAM, *arguments))
    plan.provides = {("alternative", name): new}
    return plan
