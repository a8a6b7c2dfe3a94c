"""A plan that takes several changes to files, and what it foresees of them."""

import functools
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.states.plan import Done, Fact, NotYetError, Plan
from ..foresight import Kind, PathInfo, follow, look, real_folder
from ..writing import replace_file
from . import operations
from .content import Content
from .paths import ancestors, is_within, names_on_disk, removable, walk
from .permissions import Permissions, inherited


class _Provided(Mapping[Fact, PathInfo | None]):
    """Content is read only when it is asked for, which a real run never does."""

    def __init__(self, infos: dict[Fact, PathInfo | None], contents: dict[str, Content]) -> None:
        self._infos, self._contents = infos, contents

    def __getitem__(self, fact: Fact) -> PathInfo | None:
        info, content = self._infos[fact], self._contents.get(fact[1])
        return info._replace(content=content.preview()) if info and content else info

    def __iter__(self) -> Iterator[Fact]:
        return iter(self._infos)

    def __len__(self) -> int:
        return len(self._infos)


class _Step(NamedTuple):
    verb: str
    path: str
    act: Callable[[str], object]
    is_change: bool = True


class Steps:
    """Each method only notes a step. `look` sees the host as the steps so far would leave it."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self._steps: list[_Step] = []
        self._taken = 0
        self._provides: dict[Fact, PathInfo | None] = {}
        self._contents: dict[str, Content] = {}
        self._new_folders: set[str] = set()
        self._root: str | None = None

    def plan(self, name: str, changes: dict[str, Any], verb: str = "updated") -> Plan:
        if not self._steps:
            return Plan(f"{name} is in the correct state")
        provides = _Provided(self._provides, self._contents)
        action = functools.partial(self._run_reporting, changes)
        return Plan(f"{name} would be {verb}", changes, action, done=f"{name} {verb}", provides=provides)

    def _run_reporting(self, planned: dict[str, Any]) -> Done | None:
        """After a failure, the changes are the steps that were taken, and what was planned for the finished paths."""
        try:
            self.run()
        except TronaError as error:
            if not (taken := [step for step in self._steps[: self._taken] if step.is_change]):
                raise
            finished = {step.path for step in taken} - {step.path for step in self._steps[self._taken :]}
            changes = {path: change for path, change in planned.items() if path in finished}
            return Done(str(error), changes | {"completed": [f"{step.verb} {step.path}" for step in taken]}, False)
        return None

    def run(self) -> None:
        root, real_root = self._root, None
        for verb, path, act, _ in self._steps:
            try:
                if root and path != root and is_within(path, root):
                    real_root = real_root or os.path.realpath(root)
                    with operations.confined(path, real_root) as safe_path:
                        act(safe_path)
                else:
                    act(path)
            except OSError as error:
                raise TronaError(f"Cannot {verb} {path}: {error.strerror or error}.") from None
            self._taken += 1

    def confine_to(self, root: str) -> None:
        """For a tree that others may write in: no step below it can be led out of it."""
        self._root = root

    def add(self, verb: str, path: str, act: Callable[[str], object], leaves: PathInfo | None) -> None:
        self._steps.append(_Step(verb, path, act))
        self._provides["path", path] = leaves

    def prepare(self, verb: str, path: str, act: Callable[[str], object]) -> None:
        """A step that leaves the path as it is."""
        self._steps.append(_Step(verb, path, act, is_change=False))

    def look(self, path: str) -> PathInfo | None:
        if ("path", path) in self._provides:
            return self._provides["path", path]
        return None if os.path.dirname(path) in self._new_folders else look(self.context, path)

    def need_parent(self, path: str, makedirs: bool, permissions: Permissions) -> None:
        missing = []
        for folder in ancestors(path):
            if self._folder(folder):
                break
            missing.append(folder)
        if missing and not makedirs:
            raise NotYetError(f"The folder {missing[0]} does not exist. Create it first, or set makedirs: True.")
        for folder in reversed(missing):
            self.make_folder(folder, permissions)

    def default(self, kind: Kind, path: str) -> PathInfo:
        """The owner and mode that something new gets if nothing is asked for."""
        if not (parent := self._folder(os.path.dirname(path))):
            raise NotYetError(f"The folder of {path} does not exist.")
        return inherited(kind, parent)

    def make_folder(self, path: str, permissions: Permissions) -> None:
        info = permissions.applied_to(self.default("directory", path))
        self.add("create", path, lambda path: operations.make_folder(path, info), info)
        self._new_folders.add(path)
        # Whatever the disk has there belongs to something that is removed first.
        self._provides |= {("path", f"{path}/{name}"): None for name in names_on_disk(path)}

    def make_link(self, path: str, target: str, permissions: Permissions) -> None:
        info = permissions.applied_to(self.default("link", path))._replace(target=target)
        self.add("link", path, lambda path: operations.make_link(path, info), info)

    def write(self, path: str, content: Content, info: PathInfo, check: Callable[[str], None] | None = None) -> None:
        self._contents[path] = content

        def write(path: str) -> None:
            replace_file(path, content.get(), info, check, is_edit=content.is_edit)

        self.add("write", path, write, info._replace(content=None, stored_at=""))

    def adjust(self, path: str, info: PathInfo, permissions: Permissions) -> dict[str, str]:
        if changes := permissions.changes(info):
            wanted = permissions.applied_to(info)
            self.add("set the owner and mode of", path, lambda path: operations.set_permissions(path, wanted), wanted)
        return changes

    def remove(self, path: str) -> None:
        self._forget_below(removable(path))
        self.add("remove", path, operations.remove, None)

    def move(self, source: str, path: str, info: PathInfo) -> None:
        """A file at `path` is replaced in one step. A folder must be removed first."""
        below = walk(self.context, source) if info.kind == "directory" else ()
        self._provides |= {("path", path + member[len(source) :]): found for member, found in below}
        self.add(f"move {source} to", path, lambda path: operations.move(source, path), info)
        self._forget_below(source)
        self._provides["path", source] = None

    def _forget_below(self, path: str) -> None:
        if (info := self.look(path)) and info.kind == "directory":
            real = real_folder(self.context, path)
            below = (fact for fact in self.context.foreseen if fact[0] == "path" and is_within(fact[1], real))
            self._provides |= dict.fromkeys(below)

    def _folder(self, path: str) -> PathInfo | None:
        if not (info := self.look(path)):
            return None
        if info.kind == "link":
            info = follow(self.context, path)[1]
        if not info or info.kind != "directory":
            raise NotYetError(f"{path} is not a folder.")
        return info
