"""The lines of fstab. An entry is known by its mount point, and a swap by its device."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import Plan
from .files.edits import body_of
from .files.paths import absolute
from .mounts import TAGS, is_same_device, mount_at, plain_device, unescaped
from .setting_files import edit_step, matching, read_lines, with_line

FSTAB = "/etc/fstab"
AUTO = ["auto"]


class Entry(NamedTuple):
    """The fields have the names that `match_on` takes."""

    device: str
    name: str
    fstype: str
    opts: str = "defaults"
    dump: str = "0"
    pass_num: str = "0"

    @classmethod
    def given(cls, device: str, name: str, fstype: str, opts: list[str], dump: int = 0, pass_num: int = 0) -> "Entry":
        options = re.sub(r" *,[ ,]*", ",", _as_typed(",".join(opts))).strip(" ,")
        return cls(
            given_device(device),
            given_place(name),
            matching(r"\w[\w.,+-]*", fstype, "a type of file system"),
            matching(r"[^\0\n\r]+", options or "defaults", "a line of mount options"),
            str(dump),
            str(pass_num),
        )

    @classmethod
    def on(cls, line: str) -> "Entry | None":
        fields = [unescaped(field) for field in re.findall(r"[^ \t\r\n]+", line.removesuffix(_comment_on(line)))]
        return cls(fields[0], _normal(fields[1]), *fields[2:6]) if len(fields) >= 3 else None

    @property
    def line(self) -> str:
        fields = (re.sub(r"[ \t\v\f\\]|^#", lambda mark: f"\\{ord(mark[0]):03o}", field) for field in self)
        return "{}\t\t{}\t{}\t{}\t{} {}".format(*fields)

    @property
    def plain(self) -> "Entry":
        """The entry in one spelling, for comparisons."""
        return self._replace(device=plain_device(self.device))

    @property
    def options(self) -> list[str]:
        return self.opts.split(",")

    @property
    def is_bind(self) -> bool:
        return not {"bind", "rbind"}.isdisjoint(self.options)

    @property
    def has_place(self) -> bool:
        return self.fstype != "swap" and self.name.startswith("/")

    @property
    def is_whole_disk(self) -> bool:
        """Whether it is of the kind that is usually mounted in one place, unlike a share or a subvolume."""
        return self.device.startswith(("/dev/", *TAGS)) and self.fstype != "btrfs" and not self.is_bind

    def is_among(self, others: Iterable["Entry"]) -> bool:
        return self.plain in (other.plain for other in others)

    def has_identity_of(self, other: "Entry") -> bool:
        if not self.has_place:
            return not other.has_place and is_same_device(self.device, other.device)
        # A line with `remount` amends the one above it, as to make a bind mount read-only.
        return (
            other.has_place and self.name == other.name and ("remount" in self.options) == ("remount" in other.options)
        )


def given_device(device: str) -> str:
    pattern = r"(?![\s#-]|[A-Z]+=[\"']*$)[^\0\n\r]+"
    return matching(pattern, _as_typed(device), "a device")


def given_place(name: str) -> str:
    what = "a mount point, which is an absolute path on one line"
    return _normal(matching(r"/[^\0\n\r]*|none|swap", _as_typed(name), what))


def entries(context: Context, config: str) -> list[Entry]:
    return _entries_on(read_lines(context, config))


class Keeping:
    """The line that one state keeps. `old` is what it replaces in fstab as the file is now."""

    def __init__(self, context: Context, config: str, wanted: Entry, match_on: list[str] | None = None) -> None:
        self._context, self._config, self._wanted, self._match_on = context, config, wanted, checked_match_on(match_on)
        self._kept_places: set[str] = context.cache.setdefault(f"fstab {absolute(config)}", {"/"})
        self.old = self._replaced(entries(context, config))
        self._kept_places.add(wanted.name)

    def step(self, *, update: str | None) -> Plan:
        """`update` is the word that reports a changed line. With None, a line that is there stays as it is."""
        wanted = self._wanted

        def edit(lines: list[str]) -> tuple[list[str], dict[str, str | None]]:
            old = self._replaced(_entries_on(lines))
            own = [line for line in lines if Entry.on(line) in old]
            if old and (not update or (len(old) == 1 and wanted.is_among(old))):
                return lines, {}
            right = (body_of(line) for line in own if wanted.is_among(_entries_on([line])))
            new = next(right, None) or wanted.line + "".join(body_of(_comment_on(line)) for line in own[:1])
            return with_line(lines, own.__contains__, new), {"persist": update if old else "new"}

        return edit_step(self._context, self._config, edit)

    def _replaced(self, found: list[Entry]) -> list[Entry]:
        wanted = self._wanted
        if self._match_on != AUTO:
            found = [entry for entry in found if _key(entry, self._match_on) == _key(wanted, self._match_on)]
            if not wanted.is_among(found):
                return found
        return list(filter(wanted.has_identity_of, found)) or list(filter(self._has_moved_from, found))[:1]

    def _has_moved_from(self, other: Entry) -> bool:
        """A disk's line follows it to a new mount point, unless the old one is in use or another state keeps it."""
        wanted = self._wanted
        return (
            wanted.is_whole_disk
            and other.is_whole_disk
            and wanted.plain.device == other.plain.device
            and not (other.has_place and (other.name in self._kept_places or mount_at(self._context, other.name)))
        )


def removal_step(context: Context, config: str, name: str, device: str | None, word: str) -> Plan:
    def is_old(line: str) -> bool:
        if not (entry := Entry.on(line)) or (entry.name != name if name.startswith("/") else entry.has_place):
            return False
        return device is None or is_same_device(device, entry.device)

    return edit_step(context, config, lambda lines: (with_line(lines, is_old, None), {"persist": word}))


def checked_match_on(match_on: list[str] | None) -> list[str]:
    if match_on and match_on != AUTO and not set(match_on) <= set(Entry._fields):
        raise TronaError(f"match_on is auto, or some of {', '.join(Entry._fields)}.")
    return match_on or AUTO


def claim(
    config: str, wanted: Entry, match_on: list[str] | None = None, *, has_fields: bool = True
) -> dict[str, object]:
    """What a state that keeps this line claims: the line, and that its device is listed there."""
    wanted, fields = wanted.plain, checked_match_on(match_on)
    if fields in (AUTO, ["name"]):
        subject = (wanted.name if wanted.has_place else wanted.device) + " (remount)" * ("remount" in wanted.options)
    else:
        subject = " ".join(_key(wanted, sorted(fields)))
    line = {"line": wanted if wanted.has_place else wanted._replace(name="none")} if has_fields else {}
    return {f"the line for {subject} in {absolute(config)}": {"is listed": True, (wanted.device,): True} | line}


def absence_claim(config: str, name: str, device: str | None) -> dict[str, object]:
    device = device and plain_device(device)
    subject = name if name.startswith("/") else device
    return {f"the line for {subject} in {absolute(config)}": {(device,) if device else "is listed": False}}


def _key(entry: Entry, fields: list[str]) -> list[str]:
    return [getattr(entry.plain, field) for field in fields]


def _entries_on(lines: list[str]) -> list[Entry]:
    return list(filter(None, map(Entry.on, lines)))


def _comment_on(line: str) -> str:
    """The end of a line from the first field that begins with '#', with the space before it."""
    return match[0] if (match := re.search(r"(?s)(^[ \t]*|[ \t]+)#.*", line)) else ""


def _as_typed(field: str) -> str:
    """A space may come as it is, or escaped."""
    return unescaped(field.replace("\\ ", " "))


def _normal(place: str) -> str:
    return os.path.normpath("/" + place.lstrip("/")) if place.startswith("/") else place
