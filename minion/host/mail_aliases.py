"""The file of mail aliases: /etc/aliases, or what the setting `aliases.file` names."""

import re
from typing import Any, NamedTuple

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import Done, Plan
from . import tools
from .edit_locks import locked_plan
from .files.edits import lines_of
from .files.paths import absolute
from .root import HOST
from .setting_files import matching, one_line, read_lines, unlocked_edit_step, with_line

# An indented line continues the entry above it, even across comments and empty lines.
_LOGICAL_LINE = re.compile(r"(?:[^\s#].*\n?(?:(?:[ \t\r]*(?:#.*)?\n)*[ \t]+[^\s#].*\n?)*)|.*\n|.+", re.ASCII)
_NAME = re.compile(r'(?:"([^"\n]+)"|([^\s:#]+))\s*:', re.ASCII)
_TARGET = re.compile(r'((?:"[^"]*"|[^"])*?)([ \t]+#.*?)?\s*', re.ASCII)


class _Entry(NamedTuple):
    name: str
    target: str
    comment: str  # at the end of its last line
    comment_lines: list[str]  # between its lines

    @classmethod
    def on(cls, text: str) -> "_Entry | None":
        if not (name := _NAME.match(text)):
            return None
        first, *more = lines_of(text[name.end() :]) or [""]
        others = [line for line in more if line.lstrip()[:1] in ("", "#")]
        parts = [_split(line) for line in (first, *more) if line not in others]
        target = " ".join(target for target, _ in parts if target)
        return cls(name[1] or name[2], target, "".join(comment for _, comment in parts), others)


def joined(name: str, target: list[str]) -> str:
    matching(r'[^\s:#"\0]+', name, "the name of an alias, which is one word without ':' or '#'")
    text = ", ".join(filter(None, (one_line(one, f"The target of {name}") for one in target)))
    if not text or text.count('"') % 2 or _split(f" {text}")[1]:
        raise TronaError(f"The alias {name} needs a target, with its quotes in pairs and any '#' inside them.")
    return text


def targets(context: Context) -> dict[str, str]:
    """Of two entries for one name, in capitals or not, mail servers take the first."""
    found: dict[str, _Entry] = {}
    for entry in filter(None, map(_Entry.on, _logical_lines(read_lines(context, _path(context))))):
        found.setdefault(entry.name.lower(), entry)
    return {entry.name: entry.target for entry in found.values()}


def change_step(context: Context, name: str, target: str | None) -> Plan:
    """None removes the alias. A changed one keeps its place and its comments."""
    path = _path(context)

    def edit(lines: list[str]) -> tuple[list[str], dict[str, Any]]:
        texts = _logical_lines(lines)
        own = {text: entry for text in texts if (entry := _Entry.on(text)) and entry.name.lower() == name.lower()}
        first = next(iter(own.values()), None)
        if (first and first.target) == target:
            return lines, {}
        texts = [part for text in texts for part in (text, *(own[text].comment_lines if text in own else ()))]
        line = target and f"{name}: {target}{first.comment if first else ''}"
        return with_line(texts, own.__contains__, line), {"alias": name}

    def make_plan() -> Plan:
        before, plan = read_lines(context, path), unlocked_edit_step(context, path, edit)
        if not (write := plan.action) or not HOST.which("newaliases"):
            return plan

        def write_and_rebuild() -> Done | None:
            done = write()
            try:
                tools.output_of("newaliases")
            except TronaError:  # or the next run would find the file right, and the mail server's database stay old
                unlocked_edit_step(context, path, lambda _: (before, {})).carry_out()
                raise
            return done

        plan.action = write_and_rebuild
        return plan

    return locked_plan(context, path, make_plan)


def _split(line: str) -> tuple[str, str]:
    """A line's targets, and its comment."""
    match = _TARGET.fullmatch(line)
    return (match[1].strip(" \t"), match[2] or "") if match else (line.strip(), "")  # a quote is left open


def _logical_lines(lines: list[str]) -> list[str]:
    return _LOGICAL_LINE.findall("".join(lines))


def _path(context: Context) -> str:
    return absolute(str(context.call("config.option", "aliases.file") or "/etc/aliases"))
