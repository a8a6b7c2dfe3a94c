"""A line editor for INI files. Whatever an edit does not name stays byte for byte.

The section None is the part above the first header. A repeated section counts as one, and of a repeated key
the last is the one in force. An option without a value, such as MySQL's `skip-networking`, has the value None.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import Plan
from .writing import reported_edit_plan

_HEADER = re.compile(r"\s*\[(.+?)\]\s*(?:\(.*?\)\s*)?(?:(?:[#;]|//).*)?")  # Asterisk names a template in brackets
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)")
_LINE_END = re.compile(r"\r\n?|\n")
_INLINE_COMMENT = re.compile(r"""(?:"[^"]*"|'[^']*'|[^"'\n])*?[ \t]([#;].*)""")
_CONTINUATION_INDENT = "    "


class _Entry(NamedTuple):
    kind: Literal["header", "option", "comment", "blank", "other"]
    section: str | None
    text: str  # with its line end; an option's continuation lines too
    key: str = ""
    lead: str = ""  # an option's text up to its value; empty if it has none

    @property
    def indent(self) -> str:
        return self.text[: len(self.text) - len(self.text.lstrip(" \t"))]

    @property
    def value(self) -> str | None:
        if not self.lead:
            return None
        first, *rest = _LINE_END.split(self.text[len(self.lead) :])
        return _normal("\n".join([first, *(line for line in rest if not line.lstrip().startswith(("#", ";")))]))


class IniFile:
    def __init__(self, text: str, separator: str = "=", *, no_spaces: bool = False, also_read: str = "") -> None:
        """`also_read` is a second separator, which the file may hold and new options do not get."""
        if not separator:
            raise TronaError("separator must not be empty.")
        self._separator, self._no_spaces = separator.strip(), no_spaces
        if self._separator:
            sign = "|".join(map(re.escape, filter(None, (self._separator, also_read))))
            self._option = re.compile(rf"[ \t]*(\S.*?)[ \t]*(?:{sign})[ \t]*")
            self._bare_option = re.compile(rf"(\w(?:(?!{sign})\S)*)(?:[ \t]+[#;].*)?")
        else:
            self._option, self._bare_option = re.compile(r"[ \t]*(\S+)[ \t]+"), re.compile(r"(\w\S*)")
        self._newline = found[0] if (found := _LINE_END.search(text)) else "\n"
        self._lacks_last_newline = bool(text) and not text.endswith(("\r", "\n"))
        self._entries = self._parse(text + self._newline * self._lacks_last_newline, None)

    @property
    def text(self) -> str:
        text = "".join(entry.text for entry in self._entries)
        if re.search(r"[\r\n][ \t]", text) and _meaning(self._parse(text, None)) != _meaning(self._entries):
            raise TronaError("This edit would make an indented line a part of the option above it. Mend the indents.")
        if self._lacks_last_newline and self._entries and self._entries[-1].text.strip("\r\n"):
            return text.removesuffix("\n").removesuffix("\r")
        return text

    @property
    def sections(self) -> list[str]:
        return list(dict.fromkeys(entry.section for entry in self._entries if entry.section is not None))

    def options(self, section: str | None) -> dict[str, str | None]:
        return {self._entries[at].key: self._entries[at].value for at in self._places(section, "option")}

    def set_option(self, section: str | None, key: str, value: str | None) -> dict[str, str | None]:
        """The value `before` and `after`, or nothing if they are the same."""
        value = None if value is None else _normal(value)
        if not (places := [at for at in self._places(section, "option") if self._entries[at].key == key]):
            at = self._place_for_option(section)
            self._entries.insert(at, self._written(section, key, self._new_lead(section, key), value, self._newline))
            return {"before": None, "after": value}
        if (old := self._entries[places[-1]]).value == value:
            return {}
        if self._no_spaces or not old.lead:
            lead = old.indent + self._new_lead(section, key).lstrip()
        else:
            was_empty = old.text[len(old.lead)] in "\r\n"
            lead = old.lead + " " * (was_empty and old.lead.endswith(f" {self._separator}"))
        self._entries[places[-1]] = self._written(section, key, lead, value, old.text[len(old.text.rstrip("\r\n")) :])
        if (comment := _inline_comment(old.value)) and not _inline_comment(value):
            # Left on the line, it would be a part of the value for systemd, Samba and configparser.
            self._entries.insert(places[-1], _Entry("comment", section, old.indent + comment + self._newline))
        return {"before": old.value, "after": value}

    def remove_option(self, section: str | None, key: str) -> str | None:
        before = self.options(section).get(key)
        self._entries = [e for e in self._entries if (e.kind, e.section, e.key) != ("option", section, key)]
        return before

    def add_section(self, section: str) -> None:
        header = _Entry("header", section, f"[{section}]{self._newline}")
        if self._parse(header.text, None) != [header]:
            raise TronaError(f"{section!r} cannot be the name of a section.")
        if self._entries and self._entries[-1].kind != "blank":
            self._entries.append(_Entry("blank", self._entries[-1].section, self._newline))
        self._entries.append(header)

    def remove_section(self, section: str) -> dict[str, str | None]:
        """Comments after its last option stay, since they usually introduce the next section. So does `!include`."""
        before = self.options(section)
        kept: list[_Entry] = []
        trailing: list[_Entry] = []
        for entry in self._entries:
            if entry.section != section:
                kept += [*trailing, entry]
                trailing = []
            elif entry.text.startswith("!include"):
                kept += [*trailing, entry._replace(section=kept[-1].section if kept else None)]
                trailing = []
            elif entry.kind == "comment" or (entry.kind == "blank" and trailing):
                trailing.append(entry._replace(section=kept[-1].section if kept else None))
            else:
                trailing = []
        self._entries = kept + trailing
        return before

    def _parse(self, text: str, section: str | None) -> list[_Entry]:
        entries: list[_Entry] = []
        for line in _LINE.findall(text):
            entry = self._classify(line, section)
            section = entry.section
            if (at := _continued(entries, entry)) is None:
                entries.append(entry)
            else:
                entries[at:] = [entries[at]._replace(text="".join(part.text for part in entries[at:]) + line)]
        return entries

    def _classify(self, line: str, section: str | None) -> _Entry:
        if not (bare := line.strip()):
            return _Entry("blank", section, line)
        if bare.startswith(("#", ";")):
            return _Entry("comment", section, line)
        if header := _HEADER.fullmatch(bare):
            return _Entry("header", header[1], line)
        if option := self._bare_option.fullmatch(bare if self._separator else line.lstrip().rstrip("\r\n")):
            return _Entry("option", section, line, option[1])
        if option := self._option.match(line):
            return _Entry("option", section, line, option[1], option[0])
        return _Entry("other", section, line)

    def _places(self, section: str | None, *kinds: str) -> Iterator[int]:
        return (at for at, entry in enumerate(self._entries) if entry.section == section and entry.kind in kinds)

    def _place_for_option(self, section: str | None) -> int:
        if places := list(self._places(section, "header", "option", "other")):
            return places[-1] + 1
        above = sum(entry.section is None for entry in self._entries)
        return max(self._places(None, "blank"), default=above) if self.sections else above

    def _new_lead(self, section: str | None, key: str) -> str:
        """In the style of the section's last option, or else of the file's."""
        options = [entry for entry in self._entries if entry.kind == "option"]
        own = [entry for entry in options if entry.section == section]
        indent = own[-1].indent if own else ""
        if not self._separator:
            return f"{indent}{key} "
        models = [entry for entry in own if entry.lead] or [entry for entry in options if entry.lead]
        gap = models[-1].lead.lstrip().removeprefix(models[-1].key) if models else " "
        before, after = (" " * (gap[end].isspace() and not self._no_spaces) for end in (0, -1))
        return f"{indent}{key}{before}{self._separator}{before or after}"

    def _written(self, section: str | None, key: str, lead: str, value: str | None, line_end: str) -> _Entry:
        indent = lead[: len(lead) - len(lead.lstrip())]
        next_line = self._newline + indent + _CONTINUATION_INDENT
        text = indent + key if value is None else lead + value.replace("\n", next_line)
        entries = self._parse(text + line_end, section)
        if [(entry.kind, entry.key) for entry in entries] != [("option", key)] or entries[0].value != value:
            raise TronaError(f"The option {key!r} cannot be written so that it reads back the same.")
        return entries[0]


def _continued(entries: list[_Entry], line: _Entry) -> int | None:
    """The place of the option whose value goes on in this line."""
    if not (entries and line.indent and line.kind in ("option", "other")):
        return None
    at = len(entries) - 1
    while at > 0 and (entries[at].kind == "blank" or (entries[at].kind == "comment" and entries[at].indent)):
        at -= 1
    if not (option := entries[at]).lead or len(line.indent) <= len(option.indent):
        return None
    # A blank line ends a value, unless that is of several lines already.
    if any(entry.kind == "blank" for entry in entries[at:]) and len(_LINE.findall(option.text)) == 1:
        return None
    # Files that indent their options, as smb.conf does, often do it unevenly.
    return None if option.indent and line.lead else at


def _meaning(entries: list[_Entry]) -> list[tuple[str | None, str, str]]:
    return [(entry.section, entry.key, entry.text) for entry in entries if entry.kind == "option"]


def _inline_comment(value: str | None) -> str:
    return found[1] if (found := _INLINE_COMMENT.fullmatch(value or "")) else ""


def _normal(value: str) -> str:
    first, *rest = _LINE_END.split(value)
    return "\n".join([first.strip(), *filter(None, map(str.strip, rest))])


def ini_plan(
    context: Context, path: str, edit: Callable[[IniFile], dict[str, Any]], separator: str, *, no_spaces: bool = False
) -> Plan:
    """`edit` gives the changes that it made."""

    def rewrite(text: str) -> tuple[str, dict[str, Any]]:
        changes = edit(ini := IniFile(text, separator, no_spaces=no_spaces))
        return ini.text if changes else text, changes

    return reported_edit_plan(context, path, rewrite)
