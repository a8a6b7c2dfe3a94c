"""Mounted file systems."""

from typing import NamedTuple

import psutil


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
