"""Keep file systems mounted and swap turned on, now and in fstab."""

import contextlib
import dataclasses
import os
from collections.abc import Callable
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.functions.function import takes_fields_of
from ...common.states.plan import Done, NotYetError, Plan, combined, state
from ..host import fstab, tools
from ..host.files.patterns import compiled
from ..host.files.permissions import Permissions
from ..host.files.steps import Steps
from ..host.foresight import follow
from ..host.fstab import FSTAB, Entry, Keeping, given_device, given_place
from ..host.mount_options import differing
from ..host.mounts import TAGS, Mounted, active_mounts, active_swaps, mount_at, real_device
from ..host.setting_files import matching

_RESTRICTIONS = ("nosuid", "nodev", "noexec")
_MOST_STACKED = 100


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
    device_name_regex: list[str] | None = None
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
    fstab.checked_match_on(wanted.match_on)
    for pattern in wanted.device_name_regex or ():
        compiled(matching(".+", pattern, "a pattern for device_name_regex"))
    if wanted.mount and not entry.name.startswith("/"):
        raise TronaError("a mount point is an absolute path. For swap, use mount.swap.")


def _mounted_claims(given: dict[str, Any]) -> dict[str, object]:
    wanted = _Wanted(**given)
    return fstab.claim(wanted.config, wanted.entry, wanted.match_on) if wanted.persist else {}


@state(lacks="user bind_mount_copy_active_opts", check=_check, claims=_mounted_claims)
@takes_fields_of(_Wanted)
def mounted(context: Context, wanted: _Wanted) -> Plan:
    """Mount `device` at `name`, and keep its line in fstab. Other options, or a watched change, remount it."""
    entry, steps = wanted.entry, []
    line = Keeping(context, wanted.config, entry, wanted.match_on) if wanted.persist else None
    if not follow(context, entry.name)[1] and entry.name.startswith("/"):
        if wanted.mkmnt:
            (folders := Steps(context)).need_parent(f"{entry.name}/in", True, Permissions())
            steps.append(folders.plan(entry.name, {} if wanted.mount else {"mkmnt": entry.name}))
        elif wanted.mount:
            raise NotYetError(f"The mount point {entry.name} does not exist. Create it first, or set mkmnt: True.")
    mounting = _mounting(context, wanted, line.old if line else [entry]) if wanted.mount else []
    steps += [*mounting, line.step(update="update")] if line else mounting
    if len(mounting) == 1 and "umount" in mounting[0].changes:
        steps.append(_options_check(wanted))
    plan = combined(entry.name, "mounted" if wanted.mount else "configured", *steps)
    if wanted.mount and not mounting and (current := mount_at(context, entry.name)):
        changes = {"umount": "Forced remount because a watched state changed"}
        plan.on_watch = lambda: combined(entry.name, "remounted", _remount(entry, current, changes))
    return plan


def _named(name: str, device: str | None) -> tuple[str, str | None]:
    """Check the mount point and device of what is to go. Neither may be blank, which would stand for any."""
    if not (place := given_place(name)).startswith("/") and device is None:
        raise TronaError(f"'{name}' stands for every swap, so give the device too.")
    return place, None if device is None else given_device(device)


def _check_unmounted(_: Context, given: dict[str, Any]) -> None:
    _named(given["name"], (given["device"] or "") if "device" in given else None)


def _unmounted_claims(given: dict[str, Any]) -> dict[str, object]:
    return fstab.absence_claim(given["config"], *_named(given["name"], given["device"])) if given["persist"] else {}


@state(lacks="user", check=_check_unmounted, claims=_unmounted_claims)
def unmounted(
    context: Context, name: str, device: str | None = None, config: str = FSTAB, persist: bool = False
) -> Plan:
    """Unmount `name`; with `persist`, take it out of fstab too. With `device`, only if it is that device."""
    (place, device), steps = _named(name, device), []

    def is_unwanted(current: Mounted | None) -> bool:
        return current is not None and (not device or _holds(current, Entry(device, place, current.fstype)))

    if place == "/":
        raise TronaError("The root file system cannot be unmounted.")
    if place.startswith("/") and is_unwanted(mount_at(context, place)):
        steps.append(_unmount(place, True, is_unwanted))
    if persist:
        steps.append(fstab.removal_step(context, config, place, device, "purged"))
    return combined(name, "unmounted", *steps)


def _swap_entry(name: str) -> Entry:
    return Entry.given(name, "none", "swap", [])


def _swap_claims(given: dict[str, Any]) -> dict[str, object]:
    return fstab.claim(given["config"], _swap_entry(given["name"]), has_fields=False) if given["persist"] else {}


@state(claims=_swap_claims)
def swap(context: Context, name: str, persist: bool = True, config: str = FSTAB) -> Plan:
    """Turn on a swap device or file, which mkswap has prepared. A line that fstab has for it stays as it is."""
    entry, steps = _swap_entry(name), []
    device = real_device(entry.device)

    def turn_on() -> Done:
        tools.output_of("swapon", entry.device)
        return Done(changes=active_swaps().get(device))

    if device not in active_swaps() and ("swap", device) not in context.foreseen:
        if not device.startswith("/") or not follow(context, device)[1]:
            raise NotYetError(f"There is no swap device or file {name}.")
        steps.append(Plan("", {"swap": name}, turn_on, provides={("swap", device): True}))
    if persist:
        line = Keeping(context, config, entry)
        steps.append(line.step(update="update" if any(old.has_place for old in line.old) else None))
    plan = combined(f"Swap {name}", "active", *steps)
    plan.unknown = "its size and priority." * ("swap" in plan.changes)
    return plan


def _present_claims(given: dict[str, Any]) -> dict[str, object]:
    fields = (given["fs_file"], given["fs_vfstype"], given["fs_mntops"] or [], given["fs_freq"], given["fs_passno"])
    entry = Entry.given(given["name"], *fields)
    return {} if given["not_change"] else fstab.claim(given["config"], entry, given["match_on"])


@state(lacks="mount_by fs_mount", claims=_present_claims)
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
    line = Keeping(context, config, entry, match_on)
    steps = [line.step(update=None if not_change else "change")]
    if mount and not line.old and entry.has_place and not mount_at(context, entry.name):
        steps.insert(0, _mount(entry, {}, is_optional=True))
    return combined(f"The entry for {fs_file} in {config}", "written", *steps)


@state(
    lacks="mount_by",
    claims=lambda given: fstab.absence_claim(given["config"], *_named(given["fs_file"], given["name"])),
)
def fstab_absent(context: Context, name: str, fs_file: str, config: str = FSTAB) -> Plan:
    """Remove the line for the device `name` at `fs_file`. Nothing is unmounted."""
    step = fstab.removal_step(context, config, *_named(fs_file, name), "removed")
    return combined(f"The entry for {fs_file} in {config}", "removed", step)


def _mounting(context: Context, wanted: _Wanted, old: list[Entry]) -> list[Plan]:
    entry = wanted.entry
    current = mount_at(context, entry.name)
    if not current or not _is_wanted_device(current, wanted, old):
        device = real_device(entry.device)
        is_local = device.startswith(("/", *TAGS)) and not device.startswith("//")
        if is_local and (current or entry.is_bind) and not follow(context, device)[1]:
            raise NotYetError(f"There is no {entry.device} to mount at {entry.name}.")
        if not current:
            return [_mount(entry, {"mount": True})]
        why = f"Forced unmount because devices don't match. Wanted: {entry.device}, current: {current.device}"
        return [_unmount(entry.name, why), _or_back(_mount(entry, {"mount": True}), entry, old)]
    if not (options := differing(entry, current, old, wanted.hidden, wanted.extra_mount_translate_options or {})):
        return []
    why = f"because options ({','.join(options)}) changed"
    if entry.fstype.startswith(("nfs", "cvfs", "fuse", "overlay")):  # these cannot change their options while mounted
        return [_unmount(entry.name, f"Forced unmount and mount {why}"), _or_back(_mount(entry, {}), entry, old)]
    return [_remount(entry, current, {"umount": f"Forced remount {why}"})]


def _is_wanted_device(current: Mounted, wanted: _Wanted, old: list[Entry]) -> bool:
    entry = wanted.entry
    if any(compiled(pattern).match(current.device) for pattern in wanted.device_name_regex or ()):
        return True
    if old and current.hides_source(entry.device):  # only fstab can tell
        return any(one.plain.device == entry.plain.device for one in old)
    return _holds(current, entry)


def _options_check(wanted: _Wanted) -> Plan:
    """A remount succeeds although it ignores an option, as tmpfs does `mode`. This comes after fstab is written."""

    def check() -> None:
        entry, spellings = wanted.entry, wanted.extra_mount_translate_options or {}
        current = active_mounts().get(os.path.realpath(entry.name))
        if current and (left := differing(entry, current, [entry], wanted.hidden, spellings)):
            raise TronaError(f"The remount did not apply {','.join(left)}. Unmount {entry.name}, or reboot.")

    return Plan("", {}, check)


def _holds(current: Mounted, entry: Entry) -> bool:
    """The kernel does not name the source of a bind mount, but both paths lead to one file."""
    paths = entry.device, entry.name
    if os.path.isabs(entry.device) and all(map(os.path.exists, paths)) and os.path.samefile(*paths):
        return True
    return current.device == entry.device if entry.is_bind else current.is_of(entry.device, entry.fstype)


def _mount(entry: Entry, changes: dict[str, Any], *, is_optional: bool = False) -> Plan:
    path = os.path.realpath(entry.name)

    def mount() -> None:
        tools.output_of("mount", "-t", entry.fstype, "-o", entry.opts, "--", entry.device, entry.name)
        # With `nofail` or `bg`, mount succeeds although the device is missing or the server is down.
        if not is_optional and entry.fstype != "autofs" and path not in active_mounts():
            raise TronaError(f"{entry.device} is not available, so nothing is mounted at {entry.name}.")

    return Plan("", changes, mount, provides={("mount", path): Mounted(entry.device, entry.fstype, entry.options)})


def _or_back(mounting: Plan, entry: Entry, old: list[Entry]) -> Plan:
    """If a mount fails after the old one was unmounted, mount what fstab has, so that the place is not left bare."""

    def mount() -> None:
        try:
            mounting.carry_out()
        except TronaError as error:
            if not (before := next((one for one in old if one.name == entry.name and one != entry), None)):
                raise
            with contextlib.suppress(TronaError):
                _mount(before, {}).carry_out()
                error = TronaError(f"{error}\n{before.device} was mounted again, as fstab has it.")
            raise error from None

    return dataclasses.replace(mounting, action=mount)


def _remount(entry: Entry, current: Mounted, changes: dict[str, Any]) -> Plan:
    """A bind mount keeps the restrictions that it has from its source, unless its options lift them."""
    kept = [option for option in _RESTRICTIONS if entry.is_bind and option in current.opts]
    # From util-linux 2.39, `ro` stays unless `rw` is given. A later `ro` among the options wins.
    options = ["remount", "rw", *kept, *("bind" if option == "rbind" else option for option in entry.options)]
    return _mount(entry._replace(opts=",".join(options)), changes)


def _unmount(name: str, report: str | bool, is_unwanted: Callable[[Mounted | None], bool] = lambda _: False) -> Plan:
    """Mounts can lie one on another. Each that comes to light goes too, if it `is_unwanted`."""
    path = os.path.realpath(name)

    def unmount() -> None:
        for _ in range(_MOST_STACKED):
            tools.output_of("umount", path)
            if not is_unwanted(active_mounts().get(path)):
                return
        raise TronaError(f"{name} is still mounted after {_MOST_STACKED} unmounts.")

    return Plan("", {"umount": report}, unmount, provides={("mount", path): None})
