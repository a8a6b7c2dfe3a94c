"""A line editor for INI files. Whatever an edit does not name stays byte for byte.

The section None is the part above the first header. A repeated section counts as one, and of a repeated key
the last is the one in force.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import Plan
from .writing import reported_edit_plan

_BOM = "\ufeff"
_HEADER = re.compile(r"\s*\[(.+?)\]\s*(?:[#;].*)?")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)")
_CONTINUATION_INDENT = "    "


class _Entry(NamedTuple):
    kind: Literal["header", "option", "comment", "blank", "other"]
    section: str | None
    text: str  # with its line end; an option's continuation lines too
    key: str = ""
    lead: str = ""  # an option's text up to its value

    @property
    def indent(self) -> str:
        return self.text[: len(self.text) - len(self.text.lstrip(" \t"))]

    @property
    def value(self) -> str:
        first, *rest = self.text[len(self.lead) :].splitlines()
        return _normal("\n".join([first, *(line for line in rest if not line.lstrip().startswith(("#", ";")))]))


class IniFile:
    def __init__(self, text: str, separator: str = "=", *, no_spaces: bool = False) -> None:
        self._separator, self._no_spaces = separator.strip(), no_spaces
        between = rf"[ \t]*{re.escape(self._separator)}[ \t]*" if self._separator else r"[ \t]+"
        self._option = re.compile(rf"[ \t]*(\S.*?){between}")
        self._bom, text = _BOM * text.startswith(_BOM), text.removeprefix(_BOM)
        self._newline = found[0] if (found := re.search(r"\r\n?|\n", text)) else "\n"
        self._lacks_last_newline = bool(text) and not text.endswith(("\r", "\n"))
        self._entries = self._parse(text + self._newline * self._lacks_last_newline, None)

    @property
    def text(self) -> str:
        text = "".join(entry.text for entry in self._entries)
        return self._bom + (text.removesuffix("\n").removesuffix("\r") if self._lacks_last_newline else text)

    @property
    def sections(self) -> list[str]:
        return list(dict.fromkeys(entry.section for entry in self._entries if entry.section is not None))

    def options(self, section: str | None) -> dict[str, str]:
        return {self._entries[at].key: self._entries[at].value for at in self._places(section, "option")}

    def set_option(self, section: str | None, key: str, value: str) -> dict[str, str | None]:
        """The value `before` and `after`, or nothing if they are the same."""
        before, value = self.options(section).get(key), _normal(value)
        if before == value:
            return {}
        if before is None:
            at = self._place_for_option(section)
            self._entries.insert(at, self._written(section, key, self._new_lead(section, key), value, self._newline))
        else:
            at = max(at for at in self._places(section, "option") if self._entries[at].key == key)
            old = self._entries[at]
            was_empty = old.text[len(old.lead)] in "\r\n"
            lead = old.lead + " " * (was_empty and old.lead.endswith(f" {self._separator}"))
            lead = self._new_lead(section, key) if self._no_spaces else lead
            self._entries[at] = self._written(section, key, lead, value, old.text[len(old.text.rstrip("\r\n")) :])
        return {"before": before, "after": value}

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

    def remove_section(self, section: str) -> dict[str, str]:
        """Comments after its last option stay, since they usually introduce the next section."""
        before = self.options(section)
        kept: list[_Entry] = []
        trailing: list[_Entry] = []
        for entry in self._entries:
            if entry.section != section:
                kept += [*trailing, entry]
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
        models = [entry for entry in options if entry.section == section] or options
        indent = models[-1].indent if models and models[-1].section == section else ""
        if not self._separator:
            return f"{indent}{key} "
        gap = models[-1].lead.lstrip().removeprefix(models[-1].key) if models else " "
        before, after = (" " * (gap[end].isspace() and not self._no_spaces) for end in (0, -1))
        return f"{indent}{key}{before}{self._separator}{before or after}"

    def _written(self, section: str | None, key: str, lead: str, value: str, line_end: str) -> _Entry:
        indent = lead[: len(lead) - len(lead.lstrip())] + _CONTINUATION_INDENT
        text = lead + value.replace("\n", self._newline + indent) + line_end
        entries = self._parse(text, section)
        if [(entry.kind, entry.key) for entry in entries] != [("option", key)] or entries[0].value != value:
            raise TronaError(f"The option {key!r} cannot be written so that it reads back the same.")
        return entries[0]


def _continued(entries: list[_Entry], line: _Entry) -> int | None:
    """The place of the option whose value goes on in this line."""
    if line.kind not in ("option", "other"):
        return None
    at = len(entries) - 1
    while at > 0 and entries[at].kind == "comment" and entries[at].indent:
        at -= 1
    if at < 0 or entries[at].kind != "option" or len(line.indent) <= len(entries[at].indent):
        return None
    # Files that indent their options, as smb.conf does, often do it unevenly.
    return None if entries[at].indent and line.kind == "option" else at


def _normal(value: str) -> str:
    first, *rest = value.splitlines() or [""]
    return "\n".join([first.strip(), *filter(None, map(str.strip, rest))])


def ini_plan(
    context: Context, path: str, edit: Callable[[IniFile], dict[str, Any]], separator: str, *, no_spaces: bool = False
) -> Plan:
    """`edit` gives the changes that it made."""

    def rewrite(text: str) -> tuple[str, dict[str, Any]]:
        changes = edit(ini := IniFile(text, separator, no_spaces=no_spaces))
        return ini.text, changes

    return reported_edit_plan(context, path, rewrite)
