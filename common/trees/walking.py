"""Listing the files under some roots.

A link may lead anywhere inside the roots. Outside them it is followed only to what every local user could
read anyway, and never into a forbidden folder.
"""

import contextlib
import functools
import logging
import os
import stat
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..errors import TronaError

log = logging.getLogger(__name__)

MOST_FILES = 500_000
_CLOCK_TICK_NS = 20_000_000


class Found(NamedTuple):
    path: str  # with no link in it
    status: os.stat_result
    was_settled: bool  # any later edit will change the stamp; file times come from a coarse clock

    @property
    def stamp(self) -> tuple[int, int, int, int]:
        return stamp_of(self.status)


def stamp_of(status: os.stat_result) -> tuple[int, int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Listing(NamedTuple):
    files: dict[str, Found]  # by name, which is the path below the root
    folders: set[str]
    links: dict[str, str]  # the target of each name that is a link, as it is written


def walk(
    roots: Sequence[str],
    *,
    forbidden: Sequence[str] = (),
    follow_any_link: bool = False,
    ignored: Callable[[str], object] = lambda name: False,
) -> Listing:
    """Where several roots have the same name, the first wins."""
    walker = _Walker([os.path.realpath(root) for root in roots], forbidden, follow_any_link, ignored)
    for root in walker.roots:
        walker.enter(root, "", (root,), is_public_only=False)
    return walker.listing


class _Walker:
    def __init__(
        self, roots: list[str], forbidden: Sequence[str], follow_any_link: bool, ignored: Callable[[str], object]
    ) -> None:
        self.roots = roots
        self.listing = Listing({}, set(), {})
        # A root that the operator has put inside a forbidden folder is meant to be served.
        self._forbidden = {os.path.realpath(path) for path in forbidden} - set(roots)
        self._follow_any_link = follow_any_link
        self._ignored = ignored
        self._started = time.time_ns()

    def enter(self, folder: str, prefix: str, ancestors: tuple[str, ...], *, is_public_only: bool) -> None:
        try:
            entries = list(os.scandir(folder))
        except (FileNotFoundError, NotADirectoryError):
            return
        except OSError as error:
            # Such as lost+found. Pillar, whose walk follows any link, must never be silently short.
            if isinstance(error, PermissionError) and prefix and not self._follow_any_link:
                warn_unreadable(folder)
                return
            raise TronaError(f"Cannot list {folder}: {error.strerror}.") from None
        for entry in entries:
            if entry.name != ".git" and not self._ignored(prefix + entry.name):
                with contextlib.suppress(OSError):  # it has just gone, or is a link to nothing
                    self._visit(entry, prefix + entry.name, ancestors, is_public_only)
        if len(self.listing.files) + len(self.listing.folders) > MOST_FILES:
            raise TronaError(f"{self.roots[0]} holds over {MOST_FILES:,} files. See file_ignore_glob.")

    def _visit(self, entry: os.DirEntry[str], name: str, ancestors: tuple[str, ...], is_public_only: bool) -> None:
        path = entry.path
        if entry.is_symlink():
            if name not in self.listing.files and name not in self.listing.folders:
                self.listing.links.setdefault(name, os.readlink(path))
            path = os.path.realpath(path, strict=True)
            inside = _deepest_holder(path, [*self.roots, *self._forbidden])
            is_public_only = not (inside or self._follow_any_link)
            if inside in self._forbidden or (is_public_only and not _is_reachable_by_all(path)):
                return
        status = os.lstat(path)
        needed = stat.S_IROTH | (stat.S_IXOTH if stat.S_ISDIR(status.st_mode) else 0)
        if path in self._forbidden or (is_public_only and status.st_mode & needed != needed):
            return
        if stat.S_ISREG(status.st_mode):
            self.listing.files.setdefault(name, Found(path, status, self._is_settled(status.st_ctime_ns)))
        elif stat.S_ISDIR(status.st_mode) and path not in ancestors:
            self.listing.folders.add(name)
            self.enter(path, f"{name}/", (*ancestors, path), is_public_only=is_public_only)

    def _is_settled(self, changed: int) -> bool:
        return abs(self._started - changed) > (_CLOCK_TICK_NS if changed % 10**9 else 2 * 10**9)


@functools.lru_cache(1000)
def warn_unreadable(path: str) -> None:
    """Once, and not at every scan."""
    log.warning("%s is not served, since this user may not read it.", path)


def _deepest_holder(path: str, folders: list[str]) -> str | None:
    return max((folder for folder in folders if f"{path}/".startswith(f"{folder.rstrip('/')}/")), key=len, default=None)


def _is_reachable_by_all(path: str) -> bool:
    while (path := os.path.dirname(path)) != "/":
        if not os.stat(path).st_mode & stat.S_IXOTH:
            return False
    return True
