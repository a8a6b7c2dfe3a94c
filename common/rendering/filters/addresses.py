"""Filters for IP and MAC addresses. None of them uses the network."""

import functools
import ipaddress
import os
from collections.abc import Callable, Iterator
from typing import Any

from ...errors import TronaError, suggestion

_SYNONYMS = {"ll": "link_local", "linklocal": "link_local", "lo": "loopback", "sl": "site_local", "global": "public"}
_KINDS = ("link_local", "loopback", "multicast", "private", "reserved", "site_local", "unspecified")


def _address(value: Any, options: str | None, version: int | None) -> str | None:
    """The usual spelling of an address, with or without a prefix, if it is of the version and kinds asked for."""
    try:
        address = ipaddress.ip_interface(value) if "/" in str(value) else ipaddress.ip_address(value)
    except ValueError:
        return None
    words = (word.strip().replace("-", "_") for word in (options or "").split(","))
    kinds = {_SYNONYMS.get(word, word) for word in words}
    for kind in kinds - {*_KINDS, "public"}:
        if hint := suggestion(kind, [*_KINDS, "public"]):  # it would let every address through
            raise TronaError(f"There is no kind of address '{kind}'.{hint}")
    if version not in (None, address.version) or ("public" in kinds and address.is_private):
        return None
    return str(address) if all(getattr(address, f"is_{kind}", False) for kind in kinds & {*_KINDS}) else None


def _each(convert: Callable[[str], Any], value: Any, options: str | None = None, version: int | None = None) -> Any:
    """Convert one address, or each of a list, IPv4 first. What is not such an address is left out."""
    if isinstance(value, list | tuple | Iterator):
        found = filter(None, (_address(member, options, version) for member in value))
        return [convert(address) for address in sorted(found, key=lambda address: ":" in address)]
    address = _address(value, options, version) if isinstance(value, str) else None
    return address and convert(address)


def _is_address(version: int | None, value: Any, options: str | None = None) -> bool:
    return _address(value, options, version) is not None


def _network(address: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
    return ipaddress.ip_network(address, strict=False)


def filter_by_networks(values: Any, networks: list[str] | None) -> Any:
    if networks is None:
        return values
    if isinstance(values, dict):
        return {interface: filter_by_networks(addresses, networks) for interface, addresses in values.items()}
    return [value for value in values for network in networks if ipaddress.ip_address(value) in _network(network)]


def ipwrap(value: Any) -> Any:
    """An IPv6 address in brackets, as a URL needs it."""
    if isinstance(value, list | tuple):
        return [ipwrap(member) for member in value]
    if not isinstance(value, str) or not _is_address(6, value):
        return value
    address, slash, prefix = value.partition("/")
    return f"[{address}]{slash}{prefix}"


FILTERS: dict[str, Callable[..., Any]] = {
    "filter_by_networks": filter_by_networks,
    "gen_mac": lambda prefix="AC:DE:48": f"{prefix}:{os.urandom(3).hex(':').upper()}",
    "ip_host": functools.partial(_each, lambda address: str(ipaddress.ip_interface(address))),
    "ipaddr": functools.partial(_each, str),
    "ipv4": functools.partial(_each, str, version=4),
    "ipv6": functools.partial(_each, str, version=6),
    "ipwrap": ipwrap,
    "is_ip": functools.partial(_is_address, None),
    "is_ipv4": functools.partial(_is_address, 4),
    "is_ipv6": functools.partial(_is_address, 6),
    "mac_str_to_bytes": lambda mac: bytes.fromhex(mac.replace(mac[2], "") if len(mac) == 17 else mac),
    "network_hosts": functools.partial(_each, lambda address: [str(host) for host in _network(address).hosts()]),
    "network_size": functools.partial(_each, lambda address: _network(address).num_addresses),
}
