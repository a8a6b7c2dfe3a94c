"""Listing the files under some roots.

A link may lead anywhere inside the roots. Outside them it is followed only to what every local user could
read anyway, and never into a forbidden folder. What is there and cannot be served is listed as such, so that nothing
takes it for absent.
"""

import os
import stat
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..disk import is_absent
from ..errors import TronaError

MOST_FILES = 500_000
_CLOCK_TICK_NS = 20_000_000
_FORBIDDEN = "it is, or leads into, a folder that is never served, such as the pillar's"
_PRIVATE = "a link leads to it from the file roots, and not every local user may read it"

# The reason for each name that is not served. A key that ends in a slash stands for all that is below that folder.
Unserved = Mapping[str, str]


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
    unserved: Unserved = {}


def folders_above(name: str) -> Iterator[str]:
    while name := name.rpartition("/")[0]:
        yield name


def hidden_by(unserved: Unserved, name: str) -> str | None:
    """The key of `unserved` that covers this name, if there is one."""
    if not unserved:
        return None
    return next((key for key in (name, *(f"{above}/" for above in folders_above(name))) if key in unserved), None)


def why_unreadable(error: OSError) -> str:
    return f"it cannot be read ({error.strerror})"


def walk(
    roots: Sequence[str],
    *,
    forbidden: Sequence[str] = (),
    follow_any_link: bool = False,
    ignored: Callable[[str], object] = lambda name: False,
) -> Listing:
    """Where several roots have the same name, the first wins."""
    walker = _Walker([os.path.realpath(root) for root in roots], forbidden, follow_any_link, ignored)
    for written, root in zip(roots, walker.roots, strict=True):
        try:
            if not is_absent(written) and os.path.isdir(root):
                walker.enter(root, "", (root,), is_public_only=False)
        except OSError as error:
            raise TronaError(f"Cannot list {written}: {error.strerror}.") from None
    return walker.listing


class _Walker:
    def __init__(
        self, roots: list[str], forbidden: Sequence[str], follow_any_link: bool, ignored: Callable[[str], object]
    ) -> None:
        self.roots = roots
        self._unserved: dict[str, str] = {}
        self.listing = Listing({}, set(), {}, self._unserved)
        # A root that the operator has put inside a forbidden folder is meant to be served.
        self._forbidden = {os.path.realpath(path) for path in forbidden} - set(roots)
        self._follow_any_link = follow_any_link
        self._ignored = ignored
        self._started = time.time_ns()

    def enter(self, folder: str, prefix: str, ancestors: tuple[str, ...], *, is_public_only: bool) -> None:
        for entry in list(os.scandir(folder)):
            name = prefix + entry.name
            if entry.name == ".git" or self._ignored(name) or hidden_by(self._unserved, name):
                continue
            try:
                self._visit(entry, name, ancestors, is_public_only)
            except OSError as error:
                self._note_failure(entry, name, error)
        if len(self.listing.files) + len(self.listing.folders) > MOST_FILES:
            raise TronaError(f"{self.roots[0]} holds over {MOST_FILES:,} files. See file_ignore_glob.")

    def _visit(self, entry: os.DirEntry[str], name: str, ancestors: tuple[str, ...], is_public_only: bool) -> None:
        path, inside = entry.path, None
        if entry.is_symlink():
            if name not in self.listing.files and name not in self.listing.folders:
                self.listing.links.setdefault(name, os.readlink(path))
            path = os.path.realpath(path, strict=True)
            inside = _deepest_holder(path, [*self.roots, *self._forbidden])
            is_public_only = not (inside or self._follow_any_link)
        status = os.lstat(path)
        is_folder = stat.S_ISDIR(status.st_mode)
        key = f"{name}/" if is_folder else name
        if inside in self._forbidden or path in self._forbidden:
            self._withhold(key, _FORBIDDEN)
        elif is_public_only and not (_is_public(status) and (path == entry.path or _is_reachable_by_all(path))):
            self._withhold(key, _PRIVATE)
        elif stat.S_ISREG(status.st_mode):
            self.listing.files.setdefault(name, Found(path, status, self._is_settled(status.st_ctime_ns)))
        elif not is_folder:
            self._withhold(key, "it is neither a file nor a folder")
        elif path in ancestors:
            self._withhold(key, "it is a link to a folder that holds it")
        else:
            self.listing.folders.add(name)
            self.enter(path, key, (*ancestors, path), is_public_only=is_public_only)

    def _note_failure(self, entry: os.DirEntry[str], name: str, error: OSError) -> None:
        if entry.name == "lost+found" or entry.name.startswith(".#"):  # the file system's, and Emacs's lock on a file
            return
        is_missing = isinstance(error, FileNotFoundError | NotADirectoryError)
        if is_missing and not os.path.islink(entry.path):  # it has just been removed
            return
        reason = "it is a link to nothing" if is_missing else why_unreadable(error)
        if not entry.is_dir(follow_symlinks=False):
            self._withhold(name, reason)
        if not entry.is_file(follow_symlinks=False):  # a broken link may stand for either
            self._withhold(f"{name}/", reason)

    def _withhold(self, key: str, reason: str) -> None:
        if key not in self.listing.files:  # an earlier root's file wins anyway
            self._unserved.setdefault(key, reason)

    def _is_settled(self, changed: int) -> bool:
        return abs(self._started - changed) > (_CLOCK_TICK_NS if changed % 10**9 else 2 * 10**9)


def _is_public(status: os.stat_result) -> bool:
    needed = stat.S_IROTH | (stat.S_IXOTH if stat.S_ISDIR(status.st_mode) else 0)
    return status.st_mode & needed == needed


def _deepest_holder(path: str, folders: list[str]) -> str | None:
    return max((folder for folder in folders if f"{path}/".startswith(f"{folder.rstrip('/')}/")), key=len, default=None)


def _is_reachable_by_all(path: str) -> bool:
    while (path := os.path.dirname(path)) != "/":
        if not os.stat(path).st_mode & stat.S_IXOTH:
            return False
    return True
