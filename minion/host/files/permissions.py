"""The owner and mode that a state asks for."""

import os
import re
import stat
from typing import NamedTuple

from ....common.errors import TronaError
from ....common.functions.context import Context
from ..foresight import Kind, PathInfo, gid_of, uid_of
from ..writing import new_file_info

_MODE = re.compile(r"(?:0o?)?([0-7]{1,4})")


def parse_mode(mode: str | None) -> int | None:
    if mode is None:
        return None
    if not (match := _MODE.fullmatch(mode.strip("'\""))):
        raise TronaError(f"'{mode}' is not a mode. Write it in octal, such as 644 or 0755.")
    return int(match[1], 8)


def enterable(mode: int | None) -> int | None:
    """A folder's mode to suit a file's: whoever has any right to the file may enter."""
    return mode and mode & 0o777 | sum(bit for bit in (0o100, 0o010, 0o001) if mode & bit * 7)


class Permissions(NamedTuple):
    """None leaves a thing as it is."""

    user: str | None = None
    group: str | None = None
    uid: int | None = None
    gid: int | None = None
    mode: int | None = None

    @classmethod
    def of(cls, context: Context, user: str | None, group: str | None, mode: int | None = None) -> "Permissions":
        uid, gid = uid_of(context, user) if user else None, gid_of(context, group) if group else None
        return cls(user, group, uid, gid, mode)

    def with_mode(self, mode: int | None) -> "Permissions":
        return self._replace(mode=mode)

    def changes(self, info: PathInfo) -> dict[str, str]:
        changes = {}
        if self.uid not in (None, info.uid):
            changes["user"] = self.user or str(self.uid)
        if self.gid not in (None, info.gid):
            changes["group"] = self.group or str(self.gid)
        if self.mode not in (None, info.mode) and info.kind != "link":
            changes["mode"] = f"{self.mode:04o}"
        return changes

    def applied_to(self, info: PathInfo) -> PathInfo:
        uid, gid = info.uid if self.uid is None else self.uid, info.gid if self.gid is None else self.gid
        mode = info.mode
        if info.kind == "file" and (uid, gid) != (info.uid, info.gid):
            mode &= ~(stat.S_ISUID | stat.S_ISGID)  # as chown does: a program must not gain its new owner's rights
        return info._replace(uid=uid, gid=gid, mode=mode if self.mode is None else self.mode)


def inherited(kind: Kind, parent: PathInfo) -> PathInfo:
    """What the kernel gives to something new."""
    info = new_file_info(gid=parent.gid if parent.mode & stat.S_ISGID else None)
    if kind == "directory":
        os.umask(umask := os.umask(0o077))
        info = info._replace(mode=0o777 & ~umask | parent.mode & stat.S_ISGID)
    return info._replace(kind=kind)
