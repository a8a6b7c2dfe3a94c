"""Keep names in the hosts file: /etc/hosts, or what the setting `hosts.file` names."""

import ipaddress
import re
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import Plan, state
from ..host.hosts_file import HostsFile, canonical, hosts_plan


def _check(addresses: list[str], names: list[str]) -> None:
    for address in addresses:
        try:
            ipaddress.ip_address(address)
        except ValueError:
            raise TronaError(f"{address!r} is not an IP address.") from None
    for word in (*addresses, *names):
        if not re.fullmatch(r"[^\s#\0]+", word):
            raise TronaError(f"{word!r} cannot stand in the hosts file. Give one word, without '#'.")


def _claims(addresses: list[str], names: list[str], *, is_present: bool) -> dict[str, object]:
    return {f"the host name {name.lower()} of {canonical(ip)}": is_present for ip in addresses for name in names}


def _present_claims(given: dict[str, Any]) -> dict[str, object]:
    claims = _claims(given["ip"], [given["name"]], is_present=True)
    if given["clean"]:
        claims[f"the list of addresses of {given['name'].lower()}"] = set(map(canonical, given["ip"]))
    return claims


def _only_claims(given: dict[str, Any]) -> dict[str, object]:
    ip, names = given["name"], _words(given["hostnames"])
    return _claims([ip], names, is_present=True) | {f"the list of host names of {canonical(ip)}": names}


def _check_only(context: Context, given: dict[str, Any]) -> None:
    _check([given["name"]], names := _words(given["hostnames"]))
    if given["hostnames"] and not names:
        raise TronaError("hostnames is blank. To remove the address, write `hostnames: []`.")


def _words(names: list[str]) -> list[str]:
    return " ".join(names).split()


@state(lacks="comment", check=lambda _, given: _check(given["ip"], [given["name"]]), claims=_present_claims)
def present(context: Context, name: str, ip: list[str], clean: bool = False) -> Plan:
    """Give a name one address or several. With clean=True, it loses any others."""
    _check(ip, [name])
    if clean and not ip:
        raise TronaError(f"ip is empty, so clean would take every address from {name}. For that, use host.absent.")
    others: list[str] = []

    def edit(hosts: HostsFile) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        others[:] = [address for address in hosts.addresses_of(name) if canonical(address) not in map(canonical, ip)]
        for address in ip:
            if not hosts.has(address, name):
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


@state(claims=lambda given: _claims(given["ip"], [given["name"]], is_present=False))
def absent(context: Context, name: str, ip: list[str]) -> Plan:
    """Take a name from one address or several."""

    def edit(hosts: HostsFile) -> dict[str, Any]:
        held = [address for address in ip if hosts.has(address, name)]
        for address in held:
            hosts.remove(address, name)
        return {"host": name} if held else {}

    return hosts_plan(context, edit)


@state(check=_check_only, claims=_only_claims)
def only(context: Context, name: str, hostnames: list[str]) -> Plan:
    """Give the address `name` these names and no others. An empty list removes it."""
    _check([name], names := _words(hostnames))

    def edit(hosts: HostsFile) -> dict[str, Any]:
        if (old := hosts.names_of(name)) == names:
            return {}
        hosts.replace(name, names)
        return {name: {"old": " ".join(old), "new": " ".join(names)}}

    return hosts_plan(context, edit)
