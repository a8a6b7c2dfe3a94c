"""The hosts file. An edit touches only the lines of the addresses that it changes."""

import ipaddress
import re
from collections.abc import Callable
from typing import Any

from ...common.functions.context import Context
from ...common.states.plan import Plan
from .files.edits import add, lines_of
from .writing import read_text, reported_edit_plan

_ENTRY = re.compile(r"(?P<lead>[ \t]*(?P<ip>[^\s#]+)[ \t]*)(?P<names>[^#]*?)(?P<tail>\s*(?:#.*)?)", re.DOTALL)


class HostsFile:
    """As for the resolver, a name is the same in any case, and an address in any spelling."""

    def __init__(self, text: str) -> None:
        self.lines = lines_of(text)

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
        entries = (_ENTRY.fullmatch(line) for line in self.lines if name.lower() in line.lower())
        return list(dict.fromkeys(entry["ip"] for entry in entries if entry and _has_name(entry, name)))

    def has(self, ip: str, name: str) -> bool:
        return any(_has_name(entry, name) for entry in self._lines_of(ip).values())

    def add(self, ip: str, name: str) -> None:
        if lines := self._lines_of(ip):
            self._rewrite(at := min(lines), lines[at], f"{lines[at]['names']} {name}")
        else:
            self.lines = lines_of(add("".join(self.lines), f"{ip}\t\t{name}", "end"))

    def remove(self, ip: str, name: str) -> None:
        for at, entry in reversed(self._lines_of(ip).items()):
            if _has_name(entry, name):
                words = re.findall(r"\s*\S+", entry["names"])
                self._rewrite(at, entry, "".join(word for word in words if word.strip().lower() != name.lower()))

    def replace(self, ip: str, names: list[str]) -> None:
        if names and not self._lines_of(ip):
            self.add(ip, names[0])
        lines = self._lines_of(ip)
        for at, entry in reversed(lines.items()):
            self._rewrite(at, entry, " ".join(names) if at == min(lines) else "")

    def _lines_of(self, ip: str) -> dict[int, re.Match[str]]:
        ip = canonical(ip)
        sign = ":" if ":" in ip else ip  # a block list has 100,000 lines, and few need parsing
        entries = (_ENTRY.fullmatch(line) if sign in line else None for line in self.lines)
        return {at: entry for at, entry in enumerate(entries) if entry and canonical(entry["ip"]) == ip}

    def _rewrite(self, at: int, entry: re.Match[str], names: str) -> None:
        lead = entry["lead"] if entry["lead"][-1].isspace() else entry["lead"] + "\t\t"
        self.lines[at : at + 1] = [lead + names.strip() + entry["tail"]] if names else []


def canonical(ip: str) -> str:
    """An IPv6 address has many spellings. Any other text is given back."""
    try:
        return str(ipaddress.IPv6Address(ip)) if ":" in ip else ip
    except ValueError:
        return ip


def _has_name(entry: re.Match[str], name: str) -> bool:
    return name.lower() in entry["names"].lower().split()


def read_hosts(context: Context) -> HostsFile:
    return HostsFile(read_text(context, _path(context)))


def hosts_plan(context: Context, edit: Callable[[HostsFile], dict[str, Any]]) -> Plan:
    """`edit` gives the changes that it made."""

    def rewrite(text: str) -> tuple[str, dict[str, Any]]:
        changes = edit(hosts := HostsFile(text))
        return "".join(hosts.lines), changes

    return reported_edit_plan(context, _path(context), rewrite)


def _path(context: Context) -> str:
    return str(context.call("config.option", "hosts.file") or "/etc/hosts")
