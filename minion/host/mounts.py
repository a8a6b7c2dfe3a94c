"""Mounted file systems."""

import os
import re
from typing import NamedTuple

import psutil

from . import tools
from .root import HOST

TAGS = ("UUID=", "LABEL=", "PARTUUID=", "PARTLABEL=")


class Mount(NamedTuple):
    device: str
    kind: str


def read_mounts() -> dict[str, Mount]:
    """The visible mount at each mount point. Automount triggers are left out, as measuring one mounts it."""
    return {
        entry.mountpoint: Mount(entry.device or "none", entry.fstype)
        for entry in psutil.disk_partitions(all=True)
        if entry.fstype != "autofs"
    }


class Mounted(NamedTuple):
    device: str
    fstype: str
    opts: list[str]  # the mount's own, then its file system's
    number: str = ""  # the device's, as MAJOR:MINOR

    def is_of(self, device: str, fstype: str) -> bool:
        """Whether it is this device, under any of the device's names."""
        path = real_device(device)
        if not path.startswith("/") or path.startswith("//"):
            names = {path.rpartition("#")[2].rstrip("/"), self.device.rstrip("/")}  # fuse has PROGRAM#SOURCE
            # The source of a tmpfs or its like is only a label, which is no reason to lose its files.
            return len(names) == 1 or (fstype == self.fstype and not re.search("[/:=]", "".join(names)))
        image = HOST.read(f"/sys/dev/block/{self.number}/loop/backing_file")
        number = os.stat(path).st_rdev if os.path.exists(path) else 0
        return path in (os.path.realpath(self.device), image) or self.number == f"{os.major(number)}:{os.minor(number)}"


def unescaped(field: str) -> str:
    """The kernel's tables and fstab write a space as \\040."""
    return re.sub(r"\\([0-3][0-7]{2})", lambda code: chr(int(code[1], 8)), field)


def active_mounts() -> dict[str, Mounted]:
    """As `read_mounts`, with what it takes to compare a mount with a wanted one."""
    mounts = {}
    for line in os.fsdecode(HOST.read_bytes("/proc/self/mountinfo")).split("\n")[:-1]:
        own, shared = ([unescaped(field) for field in half.split(" ")] for half in line.split(" - ", 1))
        # Whether it can be written to is the mount's own affair, unless the file system is read-only.
        options = dict.fromkeys([*own[5].split(","), *(one for one in shared[2].split(",") if one != "rw")])
        if shared[0] != "autofs":
            mounts[own[4]] = Mounted(shared[1], shared[0], list(options), own[2])
    return mounts


def active_swaps() -> dict[str, dict[str, str]]:
    keys = ("type", "size", "used", "priority")
    return {unescaped(row[0]): dict(zip(keys, row[1:], strict=False)) for row in HOST.rows("/proc/swaps")[1:]}


def real_device(device: str) -> str:
    """The path that a tag or a link stands for. Anything else, such as a share, stays as it is."""
    if device.startswith(TAGS):
        device = tools.ask("findfs", device).stdout.strip() or device
    return os.path.realpath(device) if re.match("/(?!/)", device) else device
