"""Hosts in network namespaces, joined by a switch that can delay and drop their packets.

Each host has a tun device, and a thread carries IP packets between those, so TCP meets the faults as on a real
link and the kernel needs no netem. The namespaces have no name and no way out, and end with this process.
"""

import contextlib
import ctypes
import fcntl
import heapq
import os
import random
import select
import socket
import struct
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .. import BenchError

_CLONE_NEWNET = 0x40000000
_TUNSETIFF, _IFF_TUN, _IFF_NO_PI = 0x400454CA, 0x1, 0x1000
_OWN_NAMESPACE = "/proc/thread-self/ns/net"
_SUBNET = "192.0.2"  # reserved for documentation
_PACKET_BYTES = 9000
_DESTINATION = slice(16, 20)
_IDLE_SECONDS = 0.1
_RESET_RULES = "table ip cut { chain in { type filter hook input priority 0; iif link0 reject with tcp reset; }; }"

_libc = ctypes.CDLL(None, use_errno=True)


class Quality(NamedTuple):
    """Of a host's link. Losses are shares of the packets. Each packet's delay varies by a tenth."""

    loss_in: float = 0
    loss_out: float = 0
    delay: float = 0
    cut_from: str = ""  # the address of one host that it cannot reach


@dataclass
class Host:
    address: str
    namespace: int
    device: int
    quality: Quality

    def entered(self) -> contextlib.AbstractContextManager[None]:
        """This thread, and the threads and processes that it starts meanwhile, are on this host."""
        return _switched_by(_libc.setns, self.namespace, _CLONE_NEWNET)

    @contextlib.contextmanager
    def degraded(self, quality: Quality) -> Iterator[None]:
        self.quality = quality
        try:
            yield
        finally:
            self.quality = Quality()

    @contextlib.contextmanager
    def resetting(self) -> Iterator[None]:
        """Answer every packet with a TCP reset, as a firewall that has lost its state does."""
        with self.entered():
            subprocess.run(["nft", _RESET_RULES], check=True)
            try:
                yield
            finally:
                subprocess.run(["nft", "delete table ip cut"], check=True)


@contextlib.contextmanager
def network(names: Sequence[str], seed: int) -> Iterator[dict[str, Host]]:
    with contextlib.ExitStack() as stack:
        hosts = {name: _make_host(f"{_SUBNET}.{number}", stack) for number, name in enumerate(names, 1)}
        closing = threading.Event()
        switch = threading.Thread(target=_switch, args=(list(hosts.values()), random.Random(seed), closing))
        switch.start()
        stack.callback(switch.join)
        stack.callback(closing.set)
        yield hosts


def _make_host(address: str, stack: contextlib.ExitStack) -> Host:
    with _switched_by(_libc.unshare, _CLONE_NEWNET):
        namespace, device = os.open(_OWN_NAMESPACE, os.O_RDONLY), os.open("/dev/net/tun", os.O_RDWR)
        stack.callback(os.close, namespace)
        stack.callback(os.close, device)
        fcntl.ioctl(device, _TUNSETIFF, struct.pack("16sH22x", b"link0", _IFF_TUN | _IFF_NO_PI))
        steps = f"link set lo up\naddress add {address}/24 dev link0\nlink set link0 up mtu {_PACKET_BYTES}\n"
        subprocess.run(["ip", "-batch", "-"], input=steps, text=True, check=True)
    return Host(address, namespace, device, Quality())


@contextlib.contextmanager
def _switched_by(call: ctypes._CFuncPtr, *arguments: int) -> Iterator[None]:
    """os.setns and os.unshare need Python 3.12."""
    with open(_OWN_NAMESPACE) as before:
        if call(*arguments):
            raise BenchError(f"Cannot use a network namespace: {os.strerror(ctypes.get_errno())}. Run as root.")
        try:
            yield
        finally:
            _libc.setns(before.fileno(), _CLONE_NEWNET)


def _switch(hosts: list[Host], dice: random.Random, closing: threading.Event) -> None:
    by_device = {host.device: host for host in hosts}
    by_address = {socket.inet_aton(host.address): host for host in hosts}
    in_flight: list[tuple[float, int, bytes]] = []
    while not closing.is_set():
        wait = min(max(in_flight[0][0] - time.monotonic(), 0), _IDLE_SECONDS) if in_flight else _IDLE_SECONDS
        for device in select.select(list(by_device), [], [], wait)[0]:
            packet, sender = os.read(device, _PACKET_BYTES), by_device[device].quality
            receiver = by_address.get(packet[_DESTINATION])
            if (
                not receiver
                or sender.cut_from == receiver.address
                or receiver.quality.cut_from == by_device[device].address
            ):
                continue
            if dice.random() >= max(sender.loss_out, receiver.quality.loss_in):
                delay = (sender.delay + receiver.quality.delay) * dice.uniform(0.9, 1.1)
                heapq.heappush(in_flight, (time.monotonic() + delay, receiver.device, packet))
        while in_flight and in_flight[0][0] <= time.monotonic():
            os.write(*heapq.heappop(in_flight)[1:])
