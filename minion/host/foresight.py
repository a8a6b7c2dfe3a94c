"""The host as a state should see it: as it is, and in a dry run as the earlier plans would leave it.

The facts in `context.foreseen`, each None if a plan removes the thing:

    ("path", normalised path)   a PathInfo
    ("removed", real path)      True, even if the path is made again: what the disk holds below it is gone
    ("user", name or id)        a pwd.struct_passwd; an id that is not chosen yet is UNCHOSEN_ID
    ("group", name or id)       a grp.struct_group, likewise
    ("shadow", user's name)     an accounts.passwords.Shadow
    ("crontab", user's name)    its text
    ("package", name)           its version, or "" if that is not known
    ("alternative", name)       an alternatives.LinkGroup
    ("mount", real path)        a mounts.Mounted
    ("swap", real path)         True
    ("locale", name)            True
    ("git", setting and place)  its values
    ("sysctl", path in /proc)   its value
    ("module", name)            whether the kernel has loaded it
"""

import grp
import os
import pwd
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import ANY_FACT, Fact, NotYetError

UNCHOSEN_ID = -2
_MOST_LINKS = 40
_REAL_FOLDERS = ("real folders", "")  # a cache, which is emptied whenever a plan may make or remove a link

Kind = Literal["file", "directory", "link", "other"]
_KINDS: dict[int, Kind] = {stat.S_IFREG: "file", stat.S_IFDIR: "directory", stat.S_IFLNK: "link"}


class PathInfo(NamedTuple):
    kind: Kind
    uid: int
    gid: int
    mode: int  # the permission bits
    target: str = ""  # of a link
    content: bytes | None = None  # of a foreseen file
    stored_at: str = ""  # or else where the disk holds it now, before any move. With neither, it is not known

    def data(self, path: str) -> bytes | Path:
        """The content of the file at `path`, or where to read it."""
        if self.content is None and not self.stored_at:
            raise NotYetError(f"The content of {path} is not known.", ANY_FACT)
        return Path(self.stored_at) if self.content is None else self.content


def add(context: Context, facts: Mapping[Fact, Any]) -> None:
    """Take in what a plan provides. A path is also kept under its real name, since links give it several."""
    for (kind, name), value in facts.items():
        if kind == "path":
            real = _in_real_folder(context, name)
            context.foreseen["path", real] = value
            if value is None or value.kind != "file" or _REAL_FOLDERS not in context.foreseen:
                context.foreseen[_REAL_FOLDERS] = {}
            if value is None:
                context.foreseen["removed", real] = True
        context.foreseen[kind, name] = value


def look(context: Context, path: str) -> PathInfo | None:
    """What is at a path, without following a link at its end."""
    return _look_at_real(context, _in_real_folder(context, path)) if context.foreseen else _on_disk(path)


def _in_real_folder(context: Context, path: str) -> str:
    """The same path, with the links before its last part followed as the earlier plans would leave them."""
    folder, name = os.path.split((path if os.path.isabs(path) else os.path.abspath(path)).rstrip("/"))
    return os.path.normpath(os.path.join(real_folder(context, folder), name))


def real_folder(context: Context, folder: str) -> str:
    """An absolute path with all its links followed, as the earlier plans would leave them."""
    known: dict[str, str] = context.foreseen.get(_REAL_FOLDERS, {})
    if folder not in known:
        known[folder] = _resolved(context, folder)
    return known[folder]


def _resolved(context: Context, folder: str) -> str:
    real, pending, links = "/", folder.split("/")[::-1], 0
    while pending:
        step = os.path.normpath(os.path.join(real, pending.pop()))
        if step != real and (info := _look_at_real(context, step)) and info.kind == "link":
            if (links := links + 1) > _MOST_LINKS:
                raise TronaError(f"{folder} is in a loop of links.")
            step = "/" if info.target.startswith("/") else real
            pending += info.target.split("/")[::-1]
        real = step
    return real


def _look_at_real(context: Context, path: str) -> PathInfo | None:
    if ("path", path) in context.foreseen:
        info: PathInfo | None = context.foreseen["path", path]
        return info
    above = path
    while above := above.rpartition("/")[0]:
        if ("removed", above) in context.foreseen:
            return None
    return _on_disk(path)


def _on_disk(path: str) -> PathInfo | None:
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    kind = _KINDS.get(stat.S_IFMT(status.st_mode), "other")
    target = os.readlink(path) if kind == "link" else ""
    return PathInfo(kind, status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode), target, None, path)


def follow(context: Context, path: str) -> tuple[str, PathInfo | None]:
    """Where a path leads through the links at its end, and what is there."""
    for _ in range(_MOST_LINKS):
        if not (info := look(context, path)) or info.kind != "link":
            return path, info
        path = os.path.normpath(os.path.join(os.path.dirname(_in_real_folder(context, path)), info.target))
    raise TronaError(f"{path} is in a loop of links.")


def content_of(context: Context, path: str) -> bytes | None:
    """None if there is no such file."""
    path, info = follow(context, path)
    if info is None:
        return None
    if info.kind != "file":
        raise TronaError(f"{path} is not a regular file.")
    return data if isinstance(data := info.data(path), bytes) else data.read_bytes()


def find_user(context: Context, name: str | int) -> pwd.struct_passwd | None:
    if ("user", str(name)) in context.foreseen:
        user: pwd.struct_passwd | None = context.foreseen["user", str(name)]
        return user
    try:
        return pwd.getpwuid(int(name)) if str(name).isdecimal() else pwd.getpwnam(str(name))
    except KeyError:
        return None


def find_group(context: Context, name: str | int) -> grp.struct_group | None:
    if ("group", str(name)) in context.foreseen:
        group: grp.struct_group | None = context.foreseen["group", str(name)]
        return group
    try:
        return grp.getgrgid(int(name)) if str(name).isdecimal() else grp.getgrnam(str(name))
    except KeyError:
        return None


def uid_of(context: Context, user: str | int) -> int:
    """A number needs no account."""
    if str(user).isdecimal():
        return int(user)
    if not (found := find_user(context, user)):
        raise NotYetError(f"There is no user '{user}'.")
    return found.pw_uid


def gid_of(context: Context, group: str | int) -> int:
    if str(group).isdecimal():
        return int(group)
    if not (found := find_group(context, group)):
        raise NotYetError(f"There is no group '{group}'.")
    return found.gr_gid
