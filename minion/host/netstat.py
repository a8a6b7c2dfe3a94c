"""The kernel's tables of routes and sockets, from /proc/net."""

import socket
import struct
from typing import NamedTuple

from .root import Root

# RTF_* in linux/route.h and linux/ipv6_route.h, with the letters that route(8) prints.
ROUTE_FLAGS = {0x1: "U", 0x200: "!", 0x2: "G", 0x4: "H", 0x10: "D", 0x20: "M", 0x10000: "d"}
ROUTE_FLAGS |= {0x40000: "A", 0x200000: "n", 0x400000: "e", 0x1000000: "c"}

# Numbered from 1 in net/tcp_states.h.
TCP_STATES = ("ESTABLISHED", "SYN_SENT", "SYN_RECV", "FIN_WAIT1", "FIN_WAIT2", "TIME_WAIT", "CLOSE")
TCP_STATE_NAMES = dict(enumerate((*TCP_STATES, "CLOSE_WAIT", "LAST_ACK", "LISTEN", "CLOSING"), start=1))


class Route(NamedTuple):
    addr_family: str
    destination: str
    gateway: str
    netmask: str
    flags: str
    interface: str

    @property
    def is_default(self) -> bool:
        everywhere = self.destination == "::/0" or self.netmask == "0.0.0.0"
        return everywhere and "!" not in self.flags and self.interface != "*"  # * is a black hole


class Socket(NamedTuple):
    protocol: str
    local: str
    remote: str
    state: str
    receive_queue: int
    send_queue: int
    uid: str
    inode: str


def read_routes(root: Root) -> list[Route]:
    """IPv4 routes, then IPv6. Among routes to one destination, the kernel lists the preferred one first."""
    ipv4 = [
        Route("inet", _ip(destination), _ip(gateway), _ip(netmask), _flags(flags), interface)
        for interface, destination, gateway, flags, _, _, _, netmask, *_ in root.rows("/proc/net/route")[1:]
    ]
    ipv6 = [
        Route("inet6", f"{_ip6(row[0])}/{int(row[1], 16)}", _ip6(row[4]), "", _flags(row[8]), "".join(row[9:]))
        for row in root.rows("/proc/net/ipv6_route")
    ]
    return ipv4 + ipv6


def read_sockets(root: Root) -> list[Socket]:
    sockets = []
    for protocol in ("tcp", "tcp6", "udp", "udp6"):
        for _, local, remote, state, queues, _, _, uid, _, inode, *_ in root.rows(f"/proc/net/{protocol}")[1:]:
            send, receive = (int(size, 16) for size in queues.split(":"))
            name = TCP_STATE_NAMES.get(int(state, 16), "UNKNOWN")
            sockets.append(Socket(protocol, _end(local), _end(remote), name, receive, send, uid, inode))
    return sockets


def socket_owners(root: Root) -> dict[str, str]:
    """`pid/name` by socket inode, for the processes that this user may inspect."""
    owners: dict[str, str] = {}
    for pid in filter(str.isdigit, root.names("/proc")):
        owner = f"{pid}/{root.read(f'/proc/{pid}/comm')}"
        for descriptor in root.names(f"/proc/{pid}/fd"):
            kind, _, inode = root.link(f"/proc/{pid}/fd/{descriptor}").partition(":")
            if kind == "socket":
                owners.setdefault(inode.strip("[]"), owner)
    return owners


def _ip(digits: str) -> str:
    """An address printed as 32-bit words in the processor's byte order."""
    packed = b"".join(struct.pack("=I", int(digits[at : at + 8], 16)) for at in range(0, len(digits), 8))
    return socket.inet_ntop(socket.AF_INET if len(packed) == 4 else socket.AF_INET6, packed)


def _ip6(digits: str) -> str:
    """An address printed in network byte order."""
    return socket.inet_ntop(socket.AF_INET6, bytes.fromhex(digits))


def _end(text: str) -> str:
    address, port = text.split(":")
    return f"{_ip(address)}:{int(port, 16) or '*'}"


def _flags(digits: str) -> str:
    letters = "".join(letter for bit, letter in ROUTE_FLAGS.items() if int(digits, 16) & bit)
    return letters.replace("U!", "!")
