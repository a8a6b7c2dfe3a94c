"""Paths as users give them, and what lies below one."""

import fnmatch
import os
import re
from collections.abc import Callable, Iterator

from ....common.errors import TronaError
from ....common.functions.context import Context
from ..foresight import PathInfo, look, real_folder
from .patterns import compiled

# No host outlives the loss of one of these, and a blank variable in `/etc/{{ app }}` is all it takes to name one.
_SYSTEM_FOLDERS = frozenset(
    {"/bin", "/boot", "/dev", "/etc", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys", "/usr", "/var", "/var/lib"}
    | {"/usr/bin", "/usr/lib", "/usr/lib64", "/usr/sbin", "/usr/share"}
)


def absolute(name: str) -> str:
    """The path in its one spelling. A link at its end stays a link, even with a slash after it."""
    path = os.path.expanduser(name)
    if not path.startswith("/") or "\0" in path:
        raise TronaError(f"{name!r} is not an absolute path.")
    above, step_up, below = f"{path}/".rpartition("/../")
    if step_up:  # after a link, `..` is not the folder that the spelling suggests
        path = f"{os.path.realpath(above + step_up)}/{below}"
    return os.path.normpath("/" + path.lstrip("/"))


def is_vital(path: str) -> bool:
    return path == "/" or path in _SYSTEM_FOLDERS


def removable(name: str) -> str:
    if (path := absolute(name)) == "/":
        raise TronaError(f"'{name}' is the root folder, which is never removed or emptied.")
    if path in _SYSTEM_FOLDERS:
        raise TronaError(f"'{name}' is a folder of the system, which is never removed or emptied.")
    return path


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def ancestors(path: str) -> Iterator[str]:
    """The nearest first."""
    while path != (path := os.path.dirname(path)):
        yield path


def names_on_disk(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


def walk(
    context: Context, root: str, enters: Callable[[str], bool] = lambda path: True
) -> Iterator[tuple[str, PathInfo]]:
    """All below a folder, sorted, with each folder before its members. No link is followed."""
    foreseen: dict[str, list[str]] = {}
    for kind, path in context.foreseen:
        if kind == "path":
            foreseen.setdefault(os.path.dirname(path), []).append(os.path.basename(path))

    def members(folder: str) -> list[str]:
        real = real_folder(context, folder) if foreseen else folder
        names = {*names_on_disk(real), *foreseen.get(real, ())}
        return [os.path.join(folder, name) for name in sorted(names, reverse=True)]

    pending = members(root)
    while pending:
        if info := look(context, path := pending.pop()):
            yield path, info
            if info.kind == "directory" and enters(path):
                pending += members(path)


def matcher(patterns: list[str] | None) -> Callable[[str], bool]:
    """Whether a relative path fits any of some globs, or regular expressions that begin with `E@`."""
    regexes = [
        compiled(pattern[2:]) if pattern.startswith("E@") else re.compile(rf"\A{fnmatch.translate(pattern)}")
        for pattern in patterns or ()
    ]
    return lambda name: any(regex.search(name) for regex in regexes)
