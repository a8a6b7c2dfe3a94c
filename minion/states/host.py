"""Keep names in the hosts file: /etc/hosts, or what the setting `hosts.file` names."""

import ipaddress
import re
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import Plan, state
from ..host.hosts_file import HostsFile, hosts_plan


def _check(addresses: list[str], names: list[str]) -> None:
    for address in addresses:
        try:
            ipaddress.ip_address(address)
        except ValueError:
            raise TronaError(f"{address!r} is not an IP address.") from None
    for word in (*addresses, *names):
        if not re.fullmatch(r"[^\s#\0]+", word):
            raise TronaError(f"{word!r} cannot stand in the hosts file. Give one word, without '#'.")


@state(lacks="comment", check=lambda _, given: _check(given["ip"], [given["name"]]))
def present(context: Context, name: str, ip: list[str], clean: bool = False) -> Plan:
    """Give a name one address or several. With clean=True, it loses any others."""
    _check(ip, [name])
    others: list[str] = []

    def edit(hosts: HostsFile) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        others[:] = [address for address in hosts.addresses_of(name) if address not in ip]
        for address in ip:
            if name not in hosts.names_of(address):
                hosts.add(address, name)
                changes.setdefault("added", {})[address] = [name]
        for address in others if clean else ():
            hosts.remove(address, name)
            changes.setdefault("removed", {})[address] = [name]
        return changes

    plan = hosts_plan(context, edit)
    if others and not clean:
        note = f". {name} also stands for {', '.join(others)}; clean=True would remove that."
        plan.comment, plan.done = plan.comment + note, plan.done + note
    return plan


def absent(context: Context, name: str, ip: list[str]) -> Plan:
    """Take a name from one address or several."""

    def edit(hosts: HostsFile) -> dict[str, Any]:
        held = [address for address in ip if name in hosts.names_of(address)]
        for address in held:
            hosts.remove(address, name)
        return {"host": name} if held else {}

    return hosts_plan(context, edit)


@state(check=lambda _, given: _check([given["name"]], " ".join(given["hostnames"]).split()))
def only(context: Context, name: str, hostnames: list[str]) -> Plan:
    """Give the address `name` these names and no others. An empty list removes it."""
    _check([name], names := " ".join(hostnames).split())

    def edit(hosts: HostsFile) -> dict[str, Any]:
        if (old := hosts.names_of(name)) == names:
            return {}
        hosts.replace(name, names)
        return {name: {"old": " ".join(old), "new": " ".join(names)}}

    return hosts_plan(context, edit)
