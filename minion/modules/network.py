"""The host's interfaces, addresses, routes and sockets, and arithmetic on addresses."""

import ipaddress
import socket
from fnmatch import fnmatchcase
from typing import Any

import psutil

from ...common.errors import TronaError, suggestion
from ..host.interfaces import Address, Interface, cidrs, read_interfaces, sorted_ips
from ..host.netstat import Route, read_routes, read_sockets, socket_owners
from ..host.root import HOST

_FAMILIES = {None: socket.AF_UNSPEC, "ipv4": socket.AF_INET, "ipv6": socket.AF_INET6}
_PROTOCOLS = {"tcp": socket.SOCK_STREAM, "udp": socket.SOCK_DGRAM}


def interfaces() -> dict[str, dict[str, Any]]:
    """Each interface's state, hardware address and IP addresses."""
    up = {name for name, stats in psutil.net_if_stats().items() if "up" in stats.flags.split(",")}
    return {each.name: {"up": each.name in up, **_parent(each.name), **_describe(each)} for each in read_interfaces()}


def interface(iface: str) -> list[dict[str, Any]] | str:
    """An interface's primary IPv4 addresses with their netmasks, or empty text if it has none.

    trona '*' network.interface eth0
    """
    addresses: list[dict[str, Any]] = _describe(_named(iface)).get("inet", [])
    return addresses or ""


def interface_ip(iface: str) -> str:
    """An interface's first IPv4 address, or empty text if it has none.

    trona '*' network.interface_ip eth0
    """
    return next((str(cidr.ip) for cidr in cidrs([_named(iface)], 4)), "")


def hw_addr(iface: str) -> str:
    """An interface's hardware (MAC) address.

    trona '*' network.hw_addr eth0
    """
    return _named(iface).hwaddr


def ip_addrs(
    interface: str | list[str] | None = None,
    include_loopback: bool = False,
    cidr: str | None = None,
    type: str | None = None,
) -> list[str]:
    """The host's IPv4 addresses.

    Narrow them by `interface` (names or globs, with commas between), `cidr`, or `type` (public or private).

    trona '*' network.ip_addrs 'eth*' cidr=10.0.0.0/8
    """
    _check_choice("type", type, "public", "private")
    ips = _within(cidr, sorted_ips(_matching(interface), 4, loopback=include_loopback))
    return [ip for ip in ips if type is None or is_private(ip) == (type == "private")]


def ip_addrs6(
    interface: str | list[str] | None = None, include_loopback: bool = False, cidr: str | None = None
) -> list[str]:
    """The host's IPv6 addresses, narrowed as for network.ip_addrs.

    trona '*' network.ip_addrs6 cidr=2000::/3
    """
    return _within(cidr, sorted_ips(_matching(interface), 6, loopback=include_loopback))


def subnets(interfaces: str | list[str] | None = None) -> list[str]:
    """The IPv4 subnets that the host is on, or that the given interfaces are on.

    trona '*' network.subnets eth0
    """
    return _subnets(_matching(interfaces), 4)


def subnets6() -> list[str]:
    """The IPv6 subnets that the host is on."""
    return _subnets(read_interfaces(), 6)


def in_subnet(cidr: str) -> bool:
    """Whether the host has an address, other than loopback, in a subnet.

    trona '*' network.in_subnet 10.0.0.0/16
    """
    return bool(_within(cidr, ip_addrs() + ip_addrs6()))


def ip_in_subnet(ip_addr: str, cidr: str) -> bool:
    """Whether an address is in a subnet.

    trona '*' network.ip_in_subnet 172.17.0.4 172.16.0.0/12
    """
    return _ip(ip_addr) in _network(cidr)


def calc_net(ip_addr: str, netmask: str | int | None = None) -> str:
    """The subnet that holds an address, given its netmask or prefix length.

    trona '*' network.calc_net 172.17.0.5 255.255.255.240
    """
    return str(_network(ip_addr if netmask is None else f"{ip_addr}/{netmask}"))


def convert_cidr(cidr: str) -> dict[str, str]:
    """A subnet's network address, netmask and broadcast address.

    trona '*' network.convert_cidr 172.31.0.0/16
    """
    network = _network(cidr)
    return {
        "network": str(network.network_address),
        "netmask": str(network.netmask),
        "broadcast": str(network.broadcast_address),
    }


def is_private(ip_addr: str) -> bool:
    """Whether an address is reserved for private use.

    trona '*' network.is_private 10.0.0.3
    """
    return _ip(ip_addr).is_private


def is_loopback(ip_addr: str) -> bool:
    """Whether an address is a loopback address.

    trona '*' network.is_loopback 127.0.0.1
    """
    return _ip(ip_addr).is_loopback


def get_hostname() -> str:
    """The kernel's host name."""
    return socket.gethostname()


def get_fqdn() -> str:
    """The host's full name, as the resolver gives it."""
    return socket.getfqdn()


def netstat() -> list[dict[str, str]]:
    """Every TCP and UDP socket. `program` is `-` where the minion's user may not see the owner."""
    owners = socket_owners(HOST)
    return [
        {
            "proto": each.protocol,
            "recv-q": str(each.receive_queue),
            "send-q": str(each.send_queue),
            "local-address": each.local,
            "remote-address": each.remote,
            **({"state": each.state} if each.protocol.startswith("tcp") else {}),
            "user": each.uid,
            "inode": each.inode,
            "program": owners.get(each.inode, "-"),
        }
        for each in read_sockets(HOST)
    ]


def routes(family: str | None = None) -> list[dict[str, str]]:
    """The routing table, or the part for one `family`: inet or inet6.

    trona '*' network.routes inet
    """
    return [route._asdict() for route in _routes(family)]


def default_route(family: str | None = None) -> list[dict[str, str]]:
    """The default routes, or those for one `family`: inet or inet6.

    trona '*' network.default_route inet
    """
    return [route._asdict() for route in _routes(family) if route.is_default]


def connect(host: str, port: int, proto: str = "tcp", timeout: float = 5, family: str | None = None) -> dict[str, Any]:
    """Test whether the minion can reach a port. Over udp, success means that a datagram was answered.

    `family` is ipv4 or ipv6; by default the host's first address is tried.

    trona '*' network.connect db1 5432 timeout=2
    """
    _check_choice("proto", proto, *_PROTOCOLS)
    _check_choice("family", family, "ipv4", "ipv6")
    if not 0 < port < 65536 or not 0 < timeout <= 86400:
        raise TronaError(f"Give a port from 1 to 65535 and a timeout of up to a day, not {port} and {timeout}.")
    service = f"on {proto} port {port}"
    try:
        found, kind, _, _, address = socket.getaddrinfo(host, port, _FAMILIES[family], _PROTOCOLS[proto])[0]
    except (OSError, UnicodeError):
        return {"result": False, "comment": f"Unable to resolve host {host} {service}"}
    place = f"{host} ({address[0]}) {service}"
    try:
        with socket.socket(found, kind) as probe:
            probe.settimeout(timeout)
            probe.connect(address)
            if proto == "udp":
                probe.send(b"\n")
                probe.recv(1)
    except OSError as error:
        return {"result": False, "comment": f"Unable to connect to {place}: {error.strerror or error}"}
    return {"result": True, "comment": f"Successfully connected to {place}"}


def _parent(name: str) -> dict[str, str]:
    """The interface that a VLAN or macvlan rides on. A bridge's ports are `lower_` too, but not its link."""
    folder = f"/sys/class/net/{name}"
    for entry in HOST.names(folder):
        if entry.startswith("lower_") and HOST.read(f"{folder}/{entry}/ifindex") == HOST.read(f"{folder}/iflink"):
            return {"parent": entry.removeprefix("lower_")}
    return {}


def _describe(interface: Interface) -> dict[str, Any]:
    described: dict[str, Any] = {"hwaddr": interface.hwaddr} if interface.hwaddr else {}
    for address in interface.addresses:
        group = "secondary" if address.secondary else "inet" if address.cidr.version == 4 else "inet6"
        described.setdefault(group, []).append(_describe_address(address))
    return described


def _describe_address(address: Address) -> dict[str, Any]:
    ip, network = address.cidr.ip, address.cidr.network
    if ip.version == 6:
        scope = "host" if ip.is_loopback else "link" if ip.is_link_local else "global"
        return {"address": str(ip), "prefixlen": str(network.prefixlen), "scope": scope}
    return {
        **({"type": "inet"} if address.secondary else {}),
        "address": str(ip),
        "netmask": str(network.netmask),
        "broadcast": address.broadcast,
        "label": address.label,
    }


def _named(name: str) -> Interface:
    known = {each.name: each for each in read_interfaces()}
    if name not in known:
        raise TronaError(f"No interface '{name}'; this host has {', '.join(known)}.{suggestion(name, known)}")
    return known[name]


def _matching(names: str | list[str] | None) -> list[Interface]:
    globs = ["*"] if names is None else names.split(",") if isinstance(names, str) else names
    return [each for each in read_interfaces() if any(fnmatchcase(each.name, glob.strip()) for glob in globs)]


def _subnets(interfaces: list[Interface], version: int) -> list[str]:
    networks = {cidr.network for cidr in cidrs(interfaces, version) if not cidr.ip.is_loopback}
    return [str(network) for network in sorted(networks, key=ipaddress.get_mixed_type_key)]


def _within(cidr: str | None, ips: list[str]) -> list[str]:
    if cidr is None:
        return ips
    network = _network(cidr)
    return [ip for ip in ips if _ip(ip) in network]


def _routes(family: str | None) -> list[Route]:
    _check_choice("family", family, "inet", "inet6")
    return [route for route in read_routes(HOST) if family in (None, route.addr_family)]


def _ip(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        raise TronaError(f"'{text}' is not an IP address. Write it like 10.0.0.5 or fd00::5.") from None


def _network(text: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
    try:
        return ipaddress.ip_network(text, strict=False)
    except ValueError:
        raise TronaError(f"'{text}' is not a subnet. Write it like 10.0.0.0/8 or fd00::/64.") from None


def _check_choice(parameter: str, value: str | None, *choices: str) -> None:
    if value is not None and value not in choices:
        raise TronaError(f"'{value}' is not a valid {parameter}. Use {' or '.join(choices)}.")
