"""List, mount and unmount file systems, and edit fstab."""

import os
from typing import Any

from ...common.functions.context import Context
from ..host import fstab as table
from ..host import tools
from ..host.fstab import FSTAB
from ..host.mounts import active_mounts, active_swaps
from ..states import mount as states


def active() -> dict[str, dict[str, Any]]:
    """The device, fstype and opts at each mount point."""
    return {
        name: {"device": one.device, "fstype": one.fstype, "opts": one.opts} for name, one in active_mounts().items()
    }


def is_mounted(name: str) -> bool:
    """Whether something is mounted at this path."""
    return bool(name) and os.path.realpath(name) in active_mounts()


def swaps() -> dict[str, dict[str, str]]:
    """The type, size, use and priority of each active swap."""
    return active_swaps()


def fstab(context: Context, config: str = FSTAB) -> dict[str, dict[str, Any]]:
    """The entries by mount point. A repeated one, such as `none`, gets a further `_` each time."""
    found: dict[str, dict[str, Any]] = {}
    for entry in table.entries(context, config):
        name = entry.name
        while name in found:
            name += "_"
        described = {"device": entry.device, "fstype": entry.fstype, "opts": entry.options}
        found[name] = described | {"dump": entry.dump, "pass": entry.pass_num}
    return found


def set_fstab(
    context: Context,
    name: str,
    device: str,
    fstype: str,
    opts: list[str] | None = None,
    dump: int = 0,
    pass_num: int = 0,
    config: str = FSTAB,
    match_on: list[str] | None = None,
    not_change: bool = False,
) -> str:
    """Add or update an entry, and say `new`, `change` or `present`."""
    plan = states.fstab_present(
        context, device, name, fstype, opts, dump, pass_num, config, False, match_on, not_change
    )
    return str(plan.carry_out().get("persist", "present"))


def rm_fstab(context: Context, name: str, device: str, config: str = FSTAB) -> bool:
    """Remove an entry."""
    states.fstab_absent(context, device, name, config).carry_out()
    return True


def mount(name: str, device: str = "", mkmnt: bool = False, fstype: str = "", opts: list[str] | None = None) -> bool:
    """Mount a device at `name`, or without one what fstab has for it."""
    if mkmnt:
        os.makedirs(name, exist_ok=True)
    flags = tools.flags({"--types": fstype or None, "--options": ",".join(opts or ()) or None})
    tools.output_of("mount", *flags, "--", *filter(None, [device]), name)
    return True


def remount(name: str, device: str = "", mkmnt: bool = False, fstype: str = "", opts: list[str] | None = None) -> bool:
    """Give a mount other options, or mount it if it is not mounted."""
    return mount(name, device, mkmnt, fstype, ["remount", *(opts or ())] if is_mounted(name) else opts)


def umount(name: str, lazy: bool = False) -> bool:
    """Unmount what is at `name`. With `lazy`, even while it is in use."""
    tools.output_of("umount", *tools.flags({"--lazy": lazy}), "--", name)
    return True
