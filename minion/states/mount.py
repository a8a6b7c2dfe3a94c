"""Keep file systems mounted and swap turned on, now and in fstab."""

import dataclasses
import os
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.functions.function import takes_fields_of
from ...common.states.plan import Done, NotYetError, Plan, combined, state
from ..host import fstab, tools
from ..host.files.permissions import Permissions
from ..host.files.steps import Steps
from ..host.foresight import follow
from ..host.fstab import FSTAB, Entry
from ..host.mount_options import differing
from ..host.mounts import TAGS, Mounted, active_mounts, active_swaps, real_device

_RESTRICTIONS = ("nosuid", "nodev", "noexec")


@dataclasses.dataclass
class _Wanted:
    name: str
    device: str
    fstype: str
    mkmnt: bool = False
    opts: list[str] | None = None
    dump: int = 0
    pass_num: int = 0
    config: str = FSTAB
    persist: bool = True
    mount: bool = True
    match_on: list[str] | None = None
    hidden_opts: list[str] | None = None
    extra_mount_invisible_options: list[str] | None = None
    extra_mount_invisible_keys: list[str] | None = None
    extra_mount_ignore_fs_keys: dict[str, list[str]] | None = None
    extra_mount_translate_options: dict[str, str] | None = None

    @property
    def entry(self) -> Entry:
        return Entry.given(self.device, self.name, self.fstype, self.opts or [], self.dump, self.pass_num)

    @property
    def hidden(self) -> set[str]:
        of_kind = (self.extra_mount_ignore_fs_keys or {}).get(self.fstype)
        lists = (self.hidden_opts, self.extra_mount_invisible_options, self.extra_mount_invisible_keys, of_kind)
        return {option for given in lists for option in ",".join(given or ()).split(",")}


def _check(_: Context, given: dict[str, Any]) -> None:
    entry = (wanted := _Wanted(**given)).entry
    fstab.check_match_on(wanted.match_on or ["auto"])
    if wanted.mount and not entry.name.startswith("/"):
        raise TronaError("a mount point is an absolute path. For swap, use mount.swap.")


@state(lacks="user device_name_regex bind_mount_copy_active_opts", check=_check)
@takes_fields_of(_Wanted)
def mounted(context: Context, wanted: _Wanted) -> Plan:
    """Mount `device` at `name`, and keep its line in fstab. Other options, or a watched change, remount it."""
    entry, steps = wanted.entry, []
    old = fstab.replaced_by(context, wanted.config, entry, wanted.match_on or ["auto"]) if wanted.persist else [entry]
    if not follow(context, entry.name)[1] and entry.name.startswith("/"):
        if wanted.mkmnt:
            (folders := Steps(context)).need_parent(f"{entry.name}/in", True, Permissions())
            steps.append(folders.plan(entry.name, {} if wanted.mount else {"mkmnt": entry.name}))
        elif wanted.mount:
            raise NotYetError(f"The mount point {entry.name} does not exist. Create it first, or set mkmnt: True.")
    mounting = _mounting(context, wanted, old) if wanted.mount else []
    steps += [*mounting, fstab.entry_step(context, wanted.config, entry, old)]
    plan = combined(entry.name, "mounted" if wanted.mount else "configured", *steps)
    if wanted.mount and not mounting and (current := _mount_at(context, entry.name)):
        changes = {"umount": "Forced remount because a watched state changed"}
        plan.on_watch = lambda: combined(entry.name, "remounted", _remount(entry, current, changes))
    return plan


@state(lacks="user")
def unmounted(
    context: Context, name: str, device: str | None = None, config: str = FSTAB, persist: bool = False
) -> Plan:
    """Unmount `name`; with `persist`, take it out of fstab too. With `device`, only if it is that device."""
    current, steps = _mount_at(context, name), []
    if current and (not device or _holds(current, Entry(device, name, current.fstype))):
        steps.append(_unmount(name, True))
    if persist:
        steps.append(fstab.removal_step(context, config, name, device, "purged"))
    return combined(name, "unmounted", *steps)


def swap(context: Context, name: str, persist: bool = True, config: str = FSTAB) -> Plan:
    """Turn on a swap device or file, which mkswap has prepared. A line that fstab has for it stays as it is."""
    entry, steps = Entry.given(name, "none", "swap", []), []
    device = real_device(entry.device)

    def turn_on() -> Done:
        tools.output_of("swapon", entry.device)
        return Done(changes=active_swaps().get(device))

    if device not in active_swaps():
        if not follow(context, device)[1]:
            raise NotYetError(f"There is no swap device or file {name}.")
        steps.append(Plan("", {"swap": name}, turn_on))
    listed = (real_device(other.device) for other in fstab.entries(context, config) if other.fstype == "swap")
    if persist and device not in listed:
        steps.append(fstab.entry_step(context, config, entry, []))
    plan = combined(f"Swap {name}", "active", *steps)
    plan.unknown = "its size and priority." * ("swap" in plan.changes)
    return plan


@state(lacks="mount_by fs_mount")
def fstab_present(
    context: Context,
    name: str,
    fs_file: str,
    fs_vfstype: str,
    fs_mntops: list[str] | None = None,
    fs_freq: int = 0,
    fs_passno: int = 0,
    config: str = FSTAB,
    mount: bool = True,
    match_on: list[str] | None = None,
    not_change: bool = False,
) -> Plan:
    """Keep the line for the device `name`. A new one is also mounted, unless mount=False."""
    entry = Entry.given(name, fs_file, fs_vfstype, fs_mntops or [], fs_freq, fs_passno)
    old = fstab.replaced_by(context, config, entry, match_on or ["auto"])
    steps = [] if old and not_change else [fstab.entry_step(context, config, entry, old, "change")]
    if mount and not old and entry.name.startswith("/") and not _mount_at(context, entry.name):
        steps.insert(0, _mount(entry, {}))
    return combined(f"The entry for {fs_file} in {config}", "written", *steps)


@state(lacks="mount_by")
def fstab_absent(context: Context, name: str, fs_file: str, config: str = FSTAB) -> Plan:
    """Remove the line for the device `name` at `fs_file`. Nothing is unmounted."""
    step = fstab.removal_step(context, config, fs_file, name, "removed")
    return combined(f"The entry for {fs_file} in {config}", "removed", step)


def _mounting(context: Context, wanted: _Wanted, old: list[Entry]) -> list[Plan]:
    entry = wanted.entry
    current = _mount_at(context, entry.name)
    if not current or not _holds(current, entry):
        device = real_device(entry.device)
        is_local = device.startswith(("/", *TAGS)) and not device.startswith("//")
        if is_local and (current or entry.is_bind) and not follow(context, device)[1]:
            raise NotYetError(f"There is no {entry.device} to mount at {entry.name}.")
        if not current:
            return [_mount(entry, {"mount": True})]
        why = f"Forced unmount because devices don't match. Wanted: {entry.device}, current: {current.device}"
        return [_unmount(entry.name, why), _mount(entry, {"mount": True})]
    if not (options := differing(entry, current, old, wanted.hidden, wanted.extra_mount_translate_options or {})):
        return []
    why = f"because options ({','.join(options)}) changed"
    if entry.fstype.startswith(("nfs", "cvfs", "fuse")):  # these cannot change their options while mounted
        return [_unmount(entry.name, f"Forced unmount and mount {why}"), _mount(entry, {})]
    return [_remount(entry, current, {"umount": f"Forced remount {why}"})]


def _mount_at(context: Context, name: str) -> Mounted | None:
    path = os.path.realpath(name)
    found: Mounted | None = context.foreseen.get(("mount", path), active_mounts().get(path))
    return found


def _holds(current: Mounted, entry: Entry) -> bool:
    """The kernel does not name the source of a bind mount, but both paths lead to one file."""
    paths = entry.device, entry.name
    if os.path.isabs(entry.device) and all(map(os.path.exists, paths)) and os.path.samefile(*paths):
        return True
    return current.device == entry.device if entry.is_bind else current.is_of(entry.device, entry.fstype)


def _mount(entry: Entry, changes: dict[str, Any]) -> Plan:
    plan = tools.command_step(changes, "mount", "-t", entry.fstype, "-o", entry.opts, "--", entry.device, entry.name)
    plan.provides = {("mount", os.path.realpath(entry.name)): Mounted(entry.device, entry.fstype, entry.options)}
    return plan


def _remount(entry: Entry, current: Mounted, changes: dict[str, Any]) -> Plan:
    """A bind mount keeps the restrictions that it has from its source, unless its options lift them."""
    kept = [option for option in _RESTRICTIONS if entry.is_bind and option in current.opts]
    options = ["remount", *kept, *("bind" if option == "rbind" else option for option in entry.options)]
    return _mount(entry._replace(opts=",".join(options)), changes)


def _unmount(name: str, report: str | bool) -> Plan:
    plan = tools.command_step({"umount": report}, "umount", path := os.path.realpath(name))
    plan.provides = {("mount", path): None}
    return plan
