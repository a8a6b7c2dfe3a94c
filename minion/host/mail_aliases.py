"""The file of mail aliases: /etc/aliases, or what the setting `aliases.file` names."""

import re

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import Plan
from . import tools
from .root import HOST
from .setting_files import matching, one_line, read_lines, with_line, write_step

_ENTRY = re.compile(r'([^\s:#]+)\s*:((?:"[^"]*"|[^"])*?)([ \t]+#[^\n]*)?\s*')


def joined(name: str, target: list[str]) -> str:
    matching(r"[^\s:#\0]+", name, "the name of an alias, which is one word without ':' or '#'")
    text = ", ".join(one_line(one, f"The target of {name}") for one in target)
    if not text or not (entry := _ENTRY.fullmatch(f"{name}: {text}")) or entry[3]:
        raise TronaError(f"The alias {name} needs a target, with its quotes in pairs and any '#' inside them.")
    return text


def targets(context: Context) -> dict[str, str]:
    """Of two entries for one name, mail servers take the first."""
    found: dict[str, str] = {}
    for entry in filter(None, map(_ENTRY.fullmatch, _entries(context))):
        found.setdefault(entry[1], re.sub(r"\s*\n\s*", " ", entry[2].strip()))
    return found


def change_steps(context: Context, name: str, target: str | None) -> list[Plan]:
    """None removes the alias. A changed one keeps its place and its comment."""
    entries = _entries(context)
    own = {entry[0]: entry[3] or "" for entry in map(_ENTRY.fullmatch, entries) if entry and entry[1] == name}
    line = target and f"{name}: {target}{next(iter(own.values()), '')}"
    steps = [write_step(context, _path(context), with_line(entries, own.__contains__, line), {"alias": name})]
    return [*steps, tools.command_step({}, "newaliases")] if HOST.which("newaliases") else steps


def _entries(context: Context) -> list[str]:
    """An indented line continues the entry above it."""
    return re.findall(r"(?:.*\n|.+)(?:[ \t]+[^\s#].*\n?)*", "".join(read_lines(context, _path(context))))


def _path(context: Context) -> str:
    return str(context.call("config.option", "aliases.file") or "/etc/aliases")
