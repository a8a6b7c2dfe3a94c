"""Grains of the host's names, addresses, gateways and resolver."""

import contextlib
import re
import socket
from ipaddress import ip_address, ip_network
from typing import Any

from ..host.interfaces import Interface, cidrs, read_interfaces, sorted_ips
from ..host.netstat import read_routes
from ..host.root import Root


def network_grains(root: Root) -> dict[str, Any]:
    """Needs no DNS. The grains that do are filled from the kernel's host name, or left empty."""
    hostname = socket.gethostname()
    return {
        "localhost": hostname,
        **name_parts(hostname),
        "fqdn_ip4": [],
        "fqdn_ip6": [],
        "fqdns": [],
        **address_grains(read_interfaces()),
        **routing_grains(root),
    }


def routing_grains(root: Root) -> dict[str, Any]:
    return _gateways(root) | _resolver(root)


def resolve_names(*, fqdns: bool = False) -> dict[str, Any]:
    """The grains that need DNS. Blocks for as long as the resolver does.

    `fqdns` adds the grain of that name, at a reverse look-up for each address. Salt leaves it off too.
    """
    interfaces = read_interfaces()
    fqdn = _canonical_name(socket.gethostname())
    grains: dict[str, Any] = name_parts(fqdn)
    for version, family in ((4, socket.AF_INET), (6, socket.AF_INET6)):
        grains[f"fqdn_ip{version}"] = _forward(fqdn, family) if cidrs(interfaces, version) else []
    if fqdns:
        own = (ip for version in (4, 6) for ip in sorted_ips(interfaces, version, loopback=False))
        grains["fqdns"] = sorted(set(filter(None, map(_reverse, own))))
    return grains


def name_parts(fqdn: str) -> dict[str, str]:
    host, _, domain = fqdn.partition(".")
    return {"fqdn": fqdn, "host": host, "domain": domain}


def _canonical_name(hostname: str) -> str:
    try:
        return socket.getaddrinfo(hostname, None, flags=socket.AI_CANONNAME)[0][3] or hostname
    except (OSError, UnicodeError):
        return hostname


def _forward(name: str, family: socket.AddressFamily) -> list[str]:
    try:
        return sorted({str(address[0]) for *_, address in socket.getaddrinfo(name, None, family)})
    except (OSError, UnicodeError):
        return []


def _reverse(ip: str) -> str | None:
    try:
        return socket.getfqdn(socket.gethostbyaddr(ip)[0])
    except (OSError, UnicodeError):
        return None


def address_grains(interfaces: list[Interface]) -> dict[str, Any]:
    grains: dict[str, Any] = {
        "ip_interfaces": {each.name: [str(address.cidr.ip) for address in each.addresses] for each in interfaces},
        "hwaddr_interfaces": {each.name: each.hwaddr for each in interfaces if each.hwaddr},
    }
    for version in (4, 6):
        grains[f"ipv{version}"] = sorted_ips(interfaces, version, loopback=True)
        grains[f"ip{version}_interfaces"] = {
            each.name: [str(cidr.ip) for cidr in cidrs([each], version)] for each in interfaces
        }
    return grains


def _gateways(root: Root) -> dict[str, str | bool]:
    """Each is the gateway's address, True for a default route without one, or False for no default route."""
    gateways: dict[str, str | bool] = {}
    for route in read_routes(root):
        if route.is_default:
            gateways.setdefault(route.addr_family, route.gateway if "G" in route.flags else True)
    return {"ip_gw": bool(gateways), "ip4_gw": gateways.get("inet", False), "ip6_gw": gateways.get("inet6", False)}


def _resolver(root: Root) -> dict[str, Any]:
    # Under systemd-resolved, /etc/resolv.conf names only the local stub.
    path = next(filter(root.exists, ("/run/systemd/resolve/resolv.conf", "/etc/resolv.conf")), None)
    if path is None:
        return {}
    lines: dict[str, list[list[str]]] = {}
    for keyword, rest in re.findall(r"^[ \t]*(\w+)[ \t]+([^#;\s][^#;\n]*)", root.read(path), re.MULTILINE):
        lines.setdefault(keyword.lower(), []).append(rest.split())
    servers, networks = [], []
    for address, *_ in lines.get("nameserver", []):
        with contextlib.suppress(ValueError):  # the resolver skips what it cannot read, too
            servers.append(str(ip_address(address)))
    for word in (word for line in lines.get("sortlist", []) for word in line):
        with contextlib.suppress(ValueError):
            networks.append(_sortlist_network(word))
    servers = list(dict.fromkeys(servers))
    dns = {
        "nameservers": servers,
        "ip4_nameservers": [server for server in servers if ":" not in server],
        "ip6_nameservers": [server for server in servers if ":" in server],
        "sortlist": list(dict.fromkeys(networks)),
        "domain": lines.get("domain", [[""]])[-1][0],
        "search": lines.get("search", [[]])[-1],
        "options": list(dict.fromkeys(line[0] for line in lines.get("options", []))),  # Salt's: one a line
    }
    return {"dns": dns}


def _sortlist_network(word: str) -> str:
    if "/" not in word and ":" not in word:  # the mask defaults to that of the address's class
        first = int(word.partition(".")[0])
        word += "/8" if first < 128 else "/16" if first < 192 else "/24"
    return ip_network(word, strict=False).with_netmask
