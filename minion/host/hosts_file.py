"""The hosts file. An edit touches only the lines of the addresses that it changes."""

import re
from collections.abc import Callable
from typing import Any

from ...common.functions.context import Context
from ...common.states.plan import Plan
from .foresight import content_of
from .writing import reported_edit_plan

_ENTRY = re.compile(r"(?P<lead>[ \t]*(?P<ip>[^\s#]+)[ \t]*)(?P<names>[^#]*?)(?P<tail>\s*(?:#.*)?)", re.DOTALL)


class HostsFile:
    def __init__(self, text: str) -> None:
        self.lines: list[str] = re.findall(r".*\n|.+", text)

    def entries(self) -> dict[str, dict[str, Any]]:
        """By address: its `aliases` from all of its lines, and its `comment` if it has one."""
        entries: dict[str, dict[str, Any]] = {}
        for entry in filter(None, map(_ENTRY.fullmatch, self.lines)):
            entries.setdefault(entry["ip"], {"aliases": []})["aliases"] += entry["names"].split()
            if comment := entry["tail"].strip()[1:].strip():
                entries[entry["ip"]]["comment"] = comment
        return entries

    def names_of(self, ip: str) -> list[str]:
        return [name for entry in self._lines_of(ip).values() for name in entry["names"].split()]

    def addresses_of(self, name: str) -> list[str]:
        return [ip for ip, entry in self.entries().items() if name in entry["aliases"]]

    def add(self, ip: str, name: str) -> None:
        if lines := self._lines_of(ip):
            self._rewrite(at := min(lines), lines[at], [*lines[at]["names"].split(), name])
        else:
            if self.lines and not self.lines[-1].endswith("\n"):
                self.lines[-1] += "\n"
            self.lines.append(f"{ip}\t\t{name}\n")

    def remove(self, ip: str, name: str) -> None:
        for at, entry in reversed(self._lines_of(ip).items()):
            if name in (names := entry["names"].split()):
                self._rewrite(at, entry, [other for other in names if other != name])

    def replace(self, ip: str, names: list[str]) -> None:
        if names and not self._lines_of(ip):
            self.add(ip, names[0])
        lines = self._lines_of(ip)
        for at, entry in reversed(lines.items()):
            self._rewrite(at, entry, names if at == min(lines) else [])

    def _lines_of(self, ip: str) -> dict[int, re.Match[str]]:
        entries = (_ENTRY.fullmatch(line) if ip in line else None for line in self.lines)
        return {at: entry for at, entry in enumerate(entries) if entry and entry["ip"] == ip}

    def _rewrite(self, at: int, entry: re.Match[str], names: list[str]) -> None:
        lead = entry["lead"] if entry["lead"][-1].isspace() else entry["lead"] + "\t\t"
        self.lines[at : at + 1] = [lead + " ".join(names) + entry["tail"]] if names else []


def read_hosts(context: Context) -> HostsFile:
    return HostsFile((content_of(context, _path(context)) or b"").decode(errors="surrogateescape"))


def hosts_plan(context: Context, edit: Callable[[HostsFile], dict[str, Any]]) -> Plan:
    """`edit` gives the changes that it made."""

    def rewrite(text: str) -> tuple[str, dict[str, Any]]:
        changes = edit(hosts := HostsFile(text))
        return "".join(hosts.lines), changes

    return reported_edit_plan(context, _path(context), rewrite)


def _path(context: Context) -> str:
    return str(context.call("config.option", "hosts.file") or "/etc/hosts")
