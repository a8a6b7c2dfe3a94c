"""Mounted file systems."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import psutil

from ...common.errors import TronaError
from ...common.functions.context import Context
from . import tools
from .root import HOST

TAGS = ("UUID=", "LABEL=", "PARTUUID=", "PARTLABEL=")
_IN_MEMORY = ("tmpfs", "ramfs", "hugetlbfs")
_NAMED_BY_A_WORD = ("zfs", "9p", "virtiofs", "vboxsf")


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
            return self._is_of_source(path, fstype)
        image = os.fsdecode(HOST.read_bytes(f"/sys/dev/block/{self.number}/loop/backing_file")).removesuffix("\n")
        number = os.stat(path).st_rdev if os.path.exists(path) else 0
        return path in (os.path.realpath(self.device), image) or self.number == f"{os.major(number)}:{os.minor(number)}"

    def _is_of_source(self, source: str, fstype: str) -> bool:
        if fstype in _IN_MEMORY:  # the source is only a label, which is no reason to lose the files
            return fstype == self.fstype
        names = {plain_device(name.rpartition("#")[2]) for name in (source, self.device)}  # FUSE has PROGRAM#SOURCE
        is_label = fstype == self.fstype and fstype not in _NAMED_BY_A_WORD and all(map(_is_word, names))
        return len(names) == 1 or is_label

    def hides_source(self, device: str) -> bool:
        """Many FUSE programs give the kernel their own name for a source, or take the real one as an option."""
        return self.fstype.partition(".")[0] == "fuse" and (_is_word(self.device) or _is_word(device))


def _is_word(source: str) -> bool:
    return not re.search("[/:=]", source)


def unescaped(field: str) -> str:
    """The kernel's tables and fstab may write any byte in octal, such as a space as \\040."""
    data = re.sub(rb"\\([0-3][0-7]{2})", lambda code: bytes([int(code[1], 8)]), field.encode(errors="surrogateescape"))
    return data.decode(errors="surrogateescape")


def active_mounts() -> dict[str, Mounted]:
    """As `read_mounts`, with what it takes to compare a mount with a wanted one."""
    mounts = {}
    for line in _kernel_table("/proc/self/mountinfo"):
        own, shared = ([unescaped(field) for field in half.split(" ")] for half in line.split(" - ", 1))
        # Whether it can be written to is the mount's own affair, unless the file system is read-only.
        options = dict.fromkeys([*own[5].split(","), *(one for one in shared[2].split(",") if one != "rw")])
        if shared[0] != "autofs":
            mounts[own[4]] = Mounted(shared[1], shared[0], list(options), own[2])
    return mounts


def mount_at(context: Context, name: str) -> Mounted | None:
    """What is mounted at a path, or would be after a dry run's earlier states."""
    path = os.path.realpath(name)
    found: Mounted | None = context.foreseen.get(("mount", path), active_mounts().get(path))
    return found


def active_swaps() -> dict[str, dict[str, str]]:
    keys = ("type", "size", "used", "priority")
    rows = (
        [re.split(r"[ \t]+", line) for line in _kernel_table("/proc/swaps")[1:]] if HOST.exists("/proc/swaps") else []
    )
    return {unescaped(row[0]): dict(zip(keys, row[1:], strict=False)) for row in rows}


def plain_device(device: str) -> str:
    """A device without what mount disregards: the quotes of a tag, and a slash at the end of a path or share."""
    if device.startswith(TAGS):
        return re.sub(r"""^(\w+=)(["'])(.*)\2$""", r"\1\3", device)
    if device.startswith("\\\\"):  # a share as Windows writes it
        device = device.replace("\\", "/")
    return re.sub(r"(?<=[^:/])/+$", "", device)


def real_device(device: str) -> str:
    """The path that a tag or a link stands for. Anything else, such as a share, stays as it is."""
    if device.startswith(TAGS):
        device = tools.ask("findfs", plain_device(device)).stdout.removesuffix("\n") or device
    return os.path.realpath(device) if re.match("/(?!/)", device) else device


def is_same_device(one: str, other: str) -> bool:
    """Whether two names are of one device. If the device is gone, only their spelling can tell."""
    return _as_tag(one) == _as_tag(other) or real_device(one) == real_device(other)


def _as_tag(device: str) -> str:
    device = plain_device(device)
    if link := re.fullmatch(r"/dev/disk/by-((?:part)?(?:uuid|label))/(.+)", device):
        device = f"{link[1].upper()}={link[2]}"
    return device.upper() if device.startswith(("UUID=", "PARTUUID=")) else device


def _kernel_table(path: str) -> list[str]:
    try:
        return os.fsdecode(Path(path).read_bytes()).split("\n")[:-1]
    except OSError as error:
        raise TronaError(f"Cannot read {path}: {error.strerror}.") from None
