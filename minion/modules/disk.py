"""Space and inodes on mounted file systems. Figures are text, as df prints them."""

import os
from collections.abc import Iterator

from ...common.errors import TronaError, suggestion
from ..host.mounts import Mount, read_mounts


def usage(args: str | None = None) -> dict[str, dict[str, str]]:
    """Size, used and available space in KiB, by mount point.

    `args` holds df's flags: `a` adds pseudo and repeated file systems, and `l` leaves out remote ones.

    trona '*' disk.usage l
    """
    return {
        path: {
            "filesystem": mount.device,
            "1K-blocks": _kibibytes(size.f_blocks, size),
            "used": _kibibytes(size.f_blocks - size.f_bfree, size),
            "available": _kibibytes(size.f_bavail, size),
            "capacity": _share(size.f_blocks - size.f_bfree, size.f_bavail),
        }
        for path, mount, size in _file_systems(args or "")
    }


def percent(args: str | None = None) -> str | dict[str, str]:
    """The share of space in use on one mount point, or on each.

    trona '*' disk.percent /var
    """
    shares = {path: entry["capacity"] for path, entry in usage("a" if args else None).items()}
    if not args:
        return shares
    if args not in shares:
        raise TronaError(f"'{args}' is not a mount point; disk.usage lists them.{suggestion(args, shares)}")
    return shares[args]


def inodeusage(args: str | None = None) -> dict[str, dict[str, str]]:
    """Total, used and free inodes, by mount point. `args` is as for disk.usage.

    trona '*' disk.inodeusage l
    """
    return {
        path: {
            "filesystem": mount.device,
            "inodes": str(size.f_files),
            "used": str(size.f_files - size.f_ffree),
            "free": str(size.f_ffree),
            "use": _share(size.f_files - size.f_ffree, size.f_ffree),
        }
        for path, mount, size in _file_systems(args or "")
    }


def _file_systems(flags: str) -> Iterator[tuple[str, Mount, os.statvfs_result]]:
    if unknown := "".join(sorted(set(flags) - set("alkPv"))):  # k, P and v change nothing in this output
        raise TronaError(f"The df flags '{unknown}' are not supported. Use 'a' (all) or 'l' (local).")
    seen = set()
    # A file system that is mounted twice is listed under its shortest path.
    for path, mount in sorted(read_mounts().items(), key=lambda item: len(item[0])):
        is_remote = ":" in mount.device or mount.device.startswith("//")
        if is_remote and "l" in flags:
            continue
        try:
            size, device = os.statvfs(path), os.stat(path).st_dev
        except OSError:  # unmounted since, or closed to this user
            continue
        if "a" in flags or (size.f_blocks and device not in seen):
            seen.add(device)
            yield path, mount, size


def _kibibytes(blocks: int, size: os.statvfs_result) -> str:
    return str(-(-blocks * size.f_frsize // 1024))


def _share(used: int, free: int) -> str:
    """Rounded up, and of what ordinary users can have: blocks reserved for root do not count."""
    return f"{-(-100 * used // (used + free))}%" if used + free else "-"
