"""The inotify beacon. The kernel watches inodes, and users mean paths.

So each folder on the way to a path is watched for the one name that leads on. That keeps the path watched when it, a
folder above it or a link to it is replaced, deleted or made later.
"""

import contextlib
import errno
import fnmatch
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

import inotify_simple
from inotify_simple import INotify, flags

from ...common.errors import TronaError
from .report import Event
from .runs import StateRuns
from .settings import Inotify, WatchedPath

_ARRIVES = flags.CREATE | flags.MOVED_TO
_LEAVES = flags.DELETE | flags.MOVED_FROM
_OF_ITSELF = flags.DELETE_SELF | flags.MOVE_SELF
_OPTIONS = flags.DONT_FOLLOW | flags.EXCL_UNLINK | flags.ONESHOT | flags.ONLYDIR
_MOST_LINKS = 40
# One change under several names. It is reported by the first that the mask has.
_APPEARED = (flags.CREATE, flags.MODIFY, flags.CLOSE_WRITE)
_REPLACED = (flags.MODIFY, flags.CLOSE_WRITE, flags.CREATE)
_VANISHED = (flags.DELETE, flags.DELETE_SELF)


class _Target:
    """One of the config's paths."""

    def __init__(self, path: str, options: WatchedPath) -> None:
        self.path, self.options = path, options
        names = {options.mask} if isinstance(options.mask, str) else set(options.mask)
        self.mask = sum(flags[name.upper()] for name in names)
        self.inode: tuple[int, int] | None = None
        self._excluded = [
            re.compile(text if is_regex else "^" + (fnmatch.translate(text) if "*" in text else re.escape(text)))
            for text, is_regex in options.exclusions()
        ]

    def excludes(self, path: str) -> bool:
        return any(pattern.search(path) for pattern in self._excluded)

    def events(self, tag: str, path: str, *changes: int, is_folder: bool = False) -> Iterator[Event]:
        change = next((change for change in changes if change & self.mask), None)
        if change and not self.excludes(path):
            yield {"tag": tag, "path": path, "change": f"IN_{flags(change).name}{'|IN_ISDIR' * is_folder}"}


class _Step(NamedTuple):
    """A folder on the way to a target."""

    name: str
    is_last: bool


class _Itself(NamedTuple):
    """A target, or a folder in it."""

    path: str


class Watcher:
    def __init__(self, queue: INotify, options: Inotify, runs: StateRuns | None) -> None:
        self._queue, self._runs, self._coalesces = queue, runs, options.coalesce
        self._targets = [_Target(path, watched) for path, watched in options.files.items()]
        self._uses: dict[int, dict[_Target, set[_Step | _Itself]]] = {}  # by watch
        self._watches: dict[_Target, set[int]] = {target: set() for target in self._targets}
        self._told_by_folder: set[tuple[_Target, int]] = set()  # by the previous event
        for target in self._targets:
            self._arm(target)

    def read(self, seconds: float, gather_seconds: float) -> list[Event]:
        """Wait for events, and then a little for those that belong with them."""
        events: list[Event] = []
        for raw in self._queue.read(int(seconds * 1000), int(gather_seconds * 1000)):
            if self._runs:
                self._runs.note(raw)
            for event in list(self._overflow() if raw.mask & flags.Q_OVERFLOW else self._translate(raw)):
                is_dropped = self._runs and self._runs.going and not raw.mask & flags.Q_OVERFLOW
                if not is_dropped and events[-1:] != [event]:
                    events.append(event)
        return list({tuple(event.values()): event for event in events}.values()) if self._coalesces else events

    def _overflow(self) -> Iterator[Event]:
        for target in self._targets:
            self._arm(target)
            yield {"tag": target.path, "path": target.path, "change": "IN_Q_OVERFLOW"}

    def _translate(self, raw: inotify_simple.Event) -> Iterator[Event]:
        """A file's watch repeats what its folder's has just said, unless it was reached by another name."""
        change, is_folder = raw.mask & ~flags.ISDIR, bool(raw.mask & flags.ISDIR)
        told, self._told_by_folder = self._told_by_folder, set()
        for target, uses in list(self._uses.get(raw.wd, {}).items()):
            events: list[Event] = []
            for use in list(uses):
                if change == flags.UNMOUNT:
                    events += self._look_again(target)
                elif isinstance(use, _Step):
                    if use.name == raw.name:
                        events += self._on_the_way(target, use, change, is_folder)
                elif raw.name:
                    events += self._in_folder(target, use.path, raw.name, change, is_folder)
                elif (target, change) not in told and not (use.path == target.path and change & _OF_ITSELF):
                    events += target.events(use.path, use.path, change & ~_OPTIONS, is_folder=is_folder)
            if events and target.mask & flags.ONESHOT:
                self._targets.remove(target)
                self._release(self._forget(target))
            yield from events
        if change == flags.IGNORED:
            for target in self._uses.pop(raw.wd, {}):
                self._watches[target].discard(raw.wd)

    def _on_the_way(self, target: _Target, step: _Step, change: int, is_folder: bool) -> Iterator[Event]:
        changes: tuple[int, ...] = (change,)
        if not change & (_ARRIVES | _LEAVES):
            if not step.is_last:
                return
            self._told_by_folder.add((target, change))
        elif not step.is_last:
            yield from self._look_again(target)
            return
        else:
            existed = target.inode is not None
            self._arm(target)
            if change & _LEAVES:
                changes += (flags.MOVE_SELF, *_VANISHED) if change == flags.MOVED_FROM else _VANISHED
            elif change == flags.MOVED_TO or os.path.islink(target.path):  # no write follows these
                changes += _REPLACED if existed else _APPEARED
        yield from target.events(target.path, target.path, *changes, is_folder=is_folder)

    def _look_again(self, target: _Target) -> Iterator[Event]:
        before = target.inode
        self._arm(target)
        if target.inode != before:
            changes = _VANISHED if not target.inode else _REPLACED if before else _APPEARED
            yield from target.events(target.path, target.path, *changes, is_folder=os.path.isdir(target.path))

    def _in_folder(self, target: _Target, folder: str, name: str, change: int, is_folder: bool) -> Iterator[Event]:
        path = os.path.join(folder, name)
        if change == flags.MOVED_TO:
            others: tuple[int, ...] = (flags.CREATE,) if is_folder else _REPLACED
        else:
            others = (flags.DELETE,) if change == flags.MOVED_FROM else ()
        yield from target.events(folder, path, change, *others, is_folder=is_folder)
        if is_folder and change == flags.MOVED_FROM:
            self._release(self._forget(target, below=path))
        elif is_folder and change & (_ARRIVES if target.options.auto_add else flags.MOVED_TO * target.options.recurse):
            for parent, entry in self._watch_tree(target, path):  # these came before the watch did
                changes = _APPEARED[:1] if (is_inner := entry.is_dir(follow_symlinks=False)) else _APPEARED
                yield from target.events(parent, entry.path, *changes, is_folder=is_inner)

    def _arm(self, target: _Target) -> None:
        """A watch that is still needed keeps its number, so its waiting events are not lost."""
        former = self._forget(target)
        follows = not target.mask & flags.DONT_FOLLOW
        for folder, step in _steps_to(target.path, follows=follows):
            self._watch(target, folder, step, _ARRIVES | _LEAVES | (target.mask & ~_OPTIONS if step.is_last else 0))
        target.inode = None
        with contextlib.suppress(OSError):
            status = os.stat(target.path, follow_symlinks=follows)
            target.inode = status.st_dev, status.st_ino
        if target.options.recurse:
            for _ in self._watch_tree(target, target.path):
                pass
        else:
            self._watch_itself(target, target.path)
        self._release(former)

    def _watch_tree(self, target: _Target, top: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """Watch each folder before it is listed. Gives what they hold."""
        folders = [top]
        while folders:
            if target.excludes(folder := folders.pop()):
                continue
            self._watch_itself(target, folder)
            with contextlib.suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    yield folder, entry
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)

    def _watch_itself(self, target: _Target, path: str) -> None:
        inner = 0 if path == target.path else flags.DONT_FOLLOW | flags.ONLYDIR
        self._watch(target, path, _Itself(path), target.mask & ~flags.ONESHOT | _ARRIVES | _LEAVES | inner)

    def _watch(self, target: _Target, path: str, use: _Step | _Itself, mask: int) -> None:
        try:
            watch = self._queue.add_watch(path, mask | flags.MASK_ADD)
        except OSError as error:
            if error.errno == errno.ENOSPC:
                raise TronaError(f"{path} cannot be watched. Raise the sysctl fs.inotify.max_user_watches.") from None
            is_optional = error.errno == errno.EACCES and use != _Itself(target.path)
            if not (is_optional or error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)):
                raise TronaError(f"{path} cannot be watched: {error.strerror}.") from None
        else:
            self._uses.setdefault(watch, {}).setdefault(target, set()).add(use)
            self._watches[target].add(watch)

    def _forget(self, target: _Target, below: str = "") -> set[int]:
        """Take the target off its watches, or off those of one folder's tree. Gives those watches."""
        watches = {
            watch
            for watch in self._watches[target]
            for use in self._uses[watch][target]
            if not below or (isinstance(use, _Itself) and f"{use.path}/".startswith(f"{below}/"))
        }
        self._watches[target] -= watches
        for watch in watches:
            del self._uses[watch][target]
        return watches

    def _release(self, watches: set[int]) -> None:
        for watch in watches:
            if not self._uses[watch] and not (self._runs and watch == self._runs.watch):
                del self._uses[watch]
                with contextlib.suppress(OSError):  # it went with its file
                    self._queue.rm_watch(watch)


def _steps_to(path: str, *, follows: bool) -> Iterator[tuple[str, _Step]]:
    """Each look-up that the kernel makes for the path. It is given before it is made, so that no change is missed."""
    folder, names, links = "/", _names_in(path), 0
    while names:
        name = names.pop(0)
        yield folder, _Step(name, is_last=not names)
        reached = os.path.normpath(os.path.join(folder, name))
        try:
            link = os.readlink(reached) if (names or follows) and links < _MOST_LINKS else ""
        except OSError:
            link = ""
        if link:
            folder, names, links = "/" if link[0] == "/" else folder, _names_in(link) + names, links + 1
        else:
            folder = reached


def _names_in(path: str) -> list[str]:
    return [name for name in path.split("/") if name not in ("", ".")]
