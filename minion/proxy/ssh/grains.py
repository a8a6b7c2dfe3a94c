"""The remote host's grains. One round trip fetches the files that a minion would read, and its parsers do the rest."""

from ipaddress import ip_interface
from typing import Any

from ...grains.distribution import distribution_grains
from ...grains.hardware import DMI_FILES, DMI_FOLDER, hardware_grains
from ...grains.network import address_grains, name_parts, routing_grains
from ...host.interfaces import Address, Interface
from ...host.root import Root
from .host import SshHost

_SECONDS = 60
_FILES = (
    *("/etc/os-release", "/usr/lib/os-release", "/etc/lsb-release", "/etc/debian_version", "/etc/centos-release"),
    *("/etc/gentoo-release", "/etc/machine-id", "/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"),
    *("/proc/cpuinfo", "/proc/meminfo", "/proc/net/route", "/proc/net/ipv6_route"),
    *(f"{DMI_FOLDER}/{name}" for name in DMI_FILES.values()),
)
_GRAIN_COMMANDS = {
    "kernel": "uname -s",
    "kernelrelease": "uname -r",
    "kernelversion": "uname -v",
    "nodename": "uname -n",
    "localhost": "uname -n",
    "cpuarch": "uname -m",
    "osarch": "dpkg --print-architecture || uname -m",
    "username": "id -un",
    "groupname": "id -gn",
    "shell": 'echo "$SHELL"',
    "machine_id": "cat /etc/machine-id",
    "init": "[ -d /run/systemd/system ] && echo systemd || echo unknown",
}
_FQDN, _LINKS, _ADDRESSES = "hostname -f || uname -n", "ip -o link", "ip -o addr"
_HARDWARE = ("num_cpus", "cpu_model", "cpu_flags", "mem_total", "swap_total", *DMI_FILES)


class _Fetched(Root):
    """Has the fetched files and nothing else: no path leads to the proxy's host."""

    def __init__(self, answers: dict[str, str]) -> None:
        super().__init__("/dev/null")
        self._answers = answers

    def exists(self, path: str) -> bool:
        return bool(self.read_bytes(path))

    def read_bytes(self, path: str) -> bytes:
        return self._answers.get(f"cat {path}", "").encode(errors="surrogateescape")


def read_grains(host: SshHost) -> dict[str, Any]:
    answers = _ask(host, [*(f"cat {path}" for path in _FILES), *_GRAIN_COMMANDS.values(), _FQDN, _LINKS, _ADDRESSES])
    root = _Fetched(answers)
    grains: dict[str, Any] = {name: answers[command].strip() for name, command in _GRAIN_COMMANDS.items()}
    if grains["kernel"] == "Linux":
        hardware = {name: value for name, value in hardware_grains(root).items() if name in _HARDWARE}
        grains = distribution_grains(root) | hardware | routing_grains(root) | grains
    else:
        grains |= {"os": grains["kernel"], "os_family": grains["kernel"], "osrelease": grains["kernelrelease"]}
    if answers[_ADDRESSES]:
        grains |= address_grains(_interfaces(answers[_LINKS], answers[_ADDRESSES]))
    return grains | name_parts(answers[_FQDN].strip())


def _ask(host: SshHost, commands: list[str]) -> dict[str, str]:
    """What each command prints. What a login script prints comes before the first NUL."""
    lines = [f"printf '\\0'; {{ {command}; }} 2>/dev/null" for command in commands]
    printed = host.output("\n".join(["export LC_ALL=C PATH=$PATH:/usr/sbin:/sbin", *lines, "true"]), _SECONDS)
    return dict(zip(commands, printed.split("\0")[-len(commands) :], strict=True))


def _interfaces(links: str, addresses: str) -> list[Interface]:
    """From `ip -o`, whose lines start with an interface's number and name."""
    found: dict[str, Interface] = {}
    for number, name, *words in map(str.split, links.splitlines()):
        hwaddr = next((words[at + 1] for at, word in enumerate(words[:-1]) if word.startswith("link/")), "")
        found[number] = Interface(name.removesuffix(":").partition("@")[0], hwaddr if ":" in hwaddr else "", [])
    for number, name, family, cidr, *words in map(str.split, addresses.splitlines()):
        if number in found and family in ("inet", "inet6"):
            found[number].addresses.append(Address(ip_interface(cidr), name, None, "secondary" in words))
    return list(found.values())
