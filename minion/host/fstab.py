"""The lines of fstab. An edit leaves every other line as it is."""

import re
from typing import NamedTuple

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import Plan
from .mounts import unescaped
from .setting_files import line_step, matching, read_lines

FSTAB = "/etc/fstab"
# The kinds whose one source may be mounted in several places.
_KNOWN_BY_PLACE = "none tmpfs sysfs proc fusectl debugfs securityfs devtmpfs cgroup nfs nfs4 glusterfs btrfs ceph"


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
        """A space may come as it is, or escaped."""
        device, name, options = (unescaped(one.replace("\\ ", " ")) for one in (device, name, ",".join(opts)))
        return cls(
            matching(r"[^#\0\n\r-][^\0\n\r]*", device, "a device"),
            _place(matching(r"/[^\0\n\r]*|none|swap", name, "a mount point, which is an absolute path on one line")),
            matching(r"\w[\w.,+-]*", fstype, "a type of file system"),
            matching(r"[^\0\n\r]+", re.sub(r" *, *", ",", options) or "defaults", "a line of mount options"),
            str(dump),
            str(pass_num),
        )

    @classmethod
    def on(cls, line: str) -> "Entry | None":
        if len(fields := [unescaped(field) for field in re.findall(r"[^ \t\r\n]+", line)]) < 3 or fields[0][0] == "#":
            return None
        return cls(fields[0], _place(fields[1]), *fields[2:6])

    @property
    def line(self) -> str:
        fields = (re.sub(r"[ \t\v\f\\]", lambda mark: f"\\{ord(mark[0]):03o}", field) for field in self)
        return "{}\t\t{}\t{}\t{}\t{} {}".format(*fields)

    @property
    def options(self) -> list[str]:
        return self.opts.split(",")

    @property
    def is_bind(self) -> bool:
        return not {"bind", "rbind"}.isdisjoint(self.options)

    def replaces(self, other: "Entry", match_on: list[str]) -> bool:
        if match_on != ["auto"]:
            return all(getattr(self, field) == getattr(other, field) for field in match_on)
        if self.fstype == "swap":
            return self.device == other.device
        is_by_place = self.is_bind or self.fstype in _KNOWN_BY_PLACE.split() or not re.search("[/=:]", self.device)
        return self.name == other.name or (self.device == other.device and not is_by_place)


def check_match_on(match_on: list[str]) -> None:
    if match_on != ["auto"] and not (match_on and set(match_on) <= set(Entry._fields)):
        raise TronaError(f"match_on is auto, or some of {', '.join(Entry._fields)}.")


def entries(context: Context, config: str) -> list[Entry]:
    return list(filter(None, map(Entry.on, read_lines(context, config))))


def replaced_by(context: Context, config: str, wanted: Entry, match_on: list[str]) -> list[Entry]:
    check_match_on(match_on)
    return [entry for entry in entries(context, config) if wanted.replaces(entry, match_on)]


def entry_step(context: Context, config: str, wanted: Entry, old: list[Entry], update: str = "update") -> Plan:
    """Put `wanted` in the place of `old`. `update` is the word that reports that."""
    if wanted in old:
        return Plan("")
    changes = {"persist": update if old else "new"}
    return line_step(context, config, lambda line: Entry.on(line) in old, wanted.line, changes)


def removal_step(context: Context, config: str, name: str, device: str | None, word: str) -> Plan:
    def is_it(line: str) -> bool:
        entry = Entry.on(line)
        return entry is not None and entry.name == _place(name) and device in (None, entry.device)

    return line_step(context, config, is_it, None, {"persist": word})


def _place(path: str) -> str:
    return path.rstrip("/") or "/"
