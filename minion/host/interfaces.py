"""Network interfaces and their addresses."""

import socket
from collections.abc import Iterable
from ipaddress import IPv4Interface, IPv6Address, IPv6Interface, ip_interface
from typing import NamedTuple

import psutil


class Address(NamedTuple):
    cidr: IPv4Interface | IPv6Interface
    label: str
    broadcast: str | None
    secondary: bool


class Interface(NamedTuple):
    name: str
    hwaddr: str
    addresses: list[Address]  # IPv4, then IPv6, then the secondary ones


def read_interfaces() -> list[Interface]:
    """Every interface, in the kernel's order."""
    try:
        names = [name for _, name in socket.if_nameindex()]
        labelled = psutil.net_if_addrs()
    except OSError:  # a sandbox can forbid netlink sockets
        return []
    hwaddrs: dict[str, str] = {}
    addresses: dict[str, list[Address]] = {}
    for label, entries in labelled.items():
        known = addresses.setdefault(label.partition(":")[0], [])  # eth0:1 is a label on eth0
        for entry in entries:
            if entry.family == psutil.AF_LINK:
                hwaddrs[label] = entry.address
            elif entry.netmask:
                known.append(_address(label, entry.address, entry.netmask, entry.broadcast, known))
    return [
        Interface(
            name,
            hwaddrs.get(name, ""),
            sorted(addresses.get(name, []), key=lambda address: (address.secondary, address.cidr.version)),
        )
        for name in names
    ]


def _address(label: str, ip: str, netmask: str, broadcast: str | None, earlier: list[Address]) -> Address:
    if ":" in ip:
        prefix = int(IPv6Address(netmask)).bit_count()
        return Address(ip_interface(f"{ip.partition('%')[0]}/{prefix}"), label, None, secondary=False)
    cidr = ip_interface(f"{ip}/{netmask}")
    # The kernel's rule: the first IPv4 address in a subnet is primary, and the rest are secondary.
    secondary = any(other.cidr.network == cidr.network for other in earlier)
    # Where no broadcast address is set, the C library fills in the address itself or zeros.
    return Address(cidr, label, None if broadcast in (ip, "0.0.0.0") else broadcast, secondary)


def cidrs(interfaces: Iterable[Interface], version: int) -> list[IPv4Interface | IPv6Interface]:
    return [
        address.cidr for interface in interfaces for address in interface.addresses if address.cidr.version == version
    ]


def sorted_ips(interfaces: Iterable[Interface], version: int, *, loopback: bool) -> list[str]:
    """The distinct addresses of one IP version, in numeric order."""
    ips = {cidr.ip for cidr in cidrs(interfaces, version)}
    return [str(ip) for ip in sorted(ips, key=int) if loopback or not ip.is_loopback]
