"""file.recurse: a folder of the file roots, copied to the host."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from ....common.errors import TronaError, suggestion
from ....common.functions.context import Context
from ....common.functions.function import takes_fields_of
from ....common.rendering.blanks import refuse_short_path
from ....common.states.plan import Plan, renders, state
from ....common.trees.tree import SCHEME, Tree
from ...host.files.content import Content
from ...host.files.paths import absolute, matcher, removable
from ...host.files.permissions import Permissions, parse_mode
from ...host.files.sources import Source, template_variables
from ...host.files.steps import Steps
from ...host.foresight import PathInfo, follow
from ...host.writing import LARGEST_DIFF_BYTES
from .arguments import WINDOWS, Engine, checks, is_keep
from .cleaning import clean, note_recursed
from .placing import Backup, Placement, instead_of_diff


class Recurse(NamedTuple):
    name: str
    source: list[str]
    clean: bool = False
    user: str | None = None
    group: str | None = None
    dir_mode: str | None = None
    file_mode: str | None = None
    template: Engine = None
    context_: dict[Any, Any] | None = None
    defaults: dict[Any, Any] | None = None
    replace: bool = True
    include_empty: bool = False
    include_pat: list[str] | None = None
    exclude_pat: list[str] | None = None
    maxdepth: int | None = None
    backup: Backup = None
    show_changes: bool = True
    keep_symlinks: bool = False
    force_symlinks: bool = False
    sym_mode: str | None = None  # Linux gives a link no mode


def _check(context: Context, given: dict[str, Any]) -> None:
    _locate(context, given["source"])
    if given.get("clean"):
        removable(given["name"])


def _templates(context: Context, given: dict[str, Any]) -> Iterator[Callable[[], object]]:
    if (wanted := Recurse(**given)).template:
        yield from _Copy(context, wanted).templates()


@state(
    lacks=f"keep_source merge {WINDOWS}",
    check=checks(_check, modes="dir_mode file_mode sym_mode", may_keep="file_mode"),
)
@renders(_templates)
@takes_fields_of(Recurse)
def recurse(context: Context, wanted: Recurse) -> Plan:
    """Keep a copy of a salt:// folder. Only files that differ are fetched."""
    for path in [*wanted.source, wanted.name] if wanted.clean else wanted.source:
        refuse_short_path(context, path)
    return _Copy(context, wanted).plan()


def _locate(context: Context, sources: list[str]) -> tuple[Tree, str]:
    hint = ""
    for source in sources:
        if not source.startswith(SCHEME):
            raise TronaError(f"The source '{source}' must begin with {SCHEME}. For a local folder, see file.copy.")
        tree, folder = context.files.locate_folder(source, context.saltenv)
        if tree.has_folder(folder):
            return tree, folder
        hint = hint or (
            " For a single file, see file.managed." if tree.has(folder) else suggestion(folder, tree.folders)
        )
    raise TronaError(f"There is no folder {' or '.join(sources)}.{hint}")


class _Copy:
    """Members go by their paths below the source folder, which are also their paths below the root."""

    def __init__(self, context: Context, wanted: Recurse) -> None:
        self._context, self._wanted, self._steps = context, wanted, Steps(context)
        self._tree, folder = _locate(context, wanted.source)
        self._prefix = f"{folder}/" if folder else ""
        self._root = follow(context, absolute(wanted.name))[0]
        self._changes: dict[str, Any] = {}
        links = (self._tree.links or {}) if wanted.keep_symlinks else {}
        self._links = {name: target for name, target in links.items() if name.startswith(self._prefix)}

    def plan(self) -> Plan:
        wanted, steps, root = self._wanted, self._steps, self._root
        if wanted.keep_symlinks and self._tree.links is None:
            raise TronaError("keep_symlinks needs a master of version 0.2.0 or later. Upgrade the master.")
        self._require_served()
        files, links = self._chosen(self._tree.names), self._chosen(self._links, are_links=True)
        folders = {"", *(self._chosen(self._tree.folders) if wanted.include_empty else ())}
        for member in [*files, *links, *folders]:
            while (member := os.path.dirname(member)) not in folders:
                folders.add(member)
        steps.confine_to(root)
        for member in sorted(folders):
            self._keep_folder(self._path(member))
        self._keep_files(files)
        for member in links:
            self._keep_link(self._path(member), self._links[self._prefix + member])
        note_recursed(self._context, own := [self._path(member) for member in (*folders, *files, *links)])
        if wanted.clean and (removed := clean(steps, root, own, wanted.exclude_pat)):
            self._changes["removed"] = removed
        return steps.plan(f"Directory {wanted.name}", self._changes)

    def templates(self) -> Iterator[Callable[[], Content]]:
        members = self._chosen(self._tree.names)
        self._tree.prefetch(self._prefix + member for member in members)
        return (functools.partial(self._rendered, member) for member in members)

    @functools.cached_property
    def _owners(self) -> Permissions:
        return Permissions.of(self._context, self._wanted.user, self._wanted.group)

    def _path(self, member: str) -> str:
        return f"{self._root.rstrip('/')}/{member}" if member else self._root

    def _require_served(self) -> None:
        """Without this the copy would be short, and `clean` would remove what the master could not serve."""
        unserved, prefix, is_excluded = self._tree.unserved, self._prefix, matcher(self._wanted.exclude_pat)
        self._tree.require_served(prefix)
        for member in self._chosen(name for name in unserved if not name.endswith("/")):
            self._tree.require_served(prefix + member)
        for member in (name[len(prefix) : -1] for name in unserved if name.startswith(prefix) and name.endswith("/")):
            is_too_deep = self._wanted.maxdepth is not None and member.count("/") >= self._wanted.maxdepth
            # No name holds a NUL, so only a pattern for everything in the folder fits this one.
            if not (is_too_deep or is_excluded(member) or is_excluded(f"{member}/\0") or self._is_linked(member)):
                self._tree.require_served(f"{prefix}{member}/")

    def _chosen(self, names: Iterable[str], *, are_links: bool = False) -> list[str]:
        wanted, prefix = self._wanted, self._prefix
        is_included, is_excluded = matcher(wanted.include_pat), matcher(wanted.exclude_pat)
        members = sorted(name[len(prefix) :] for name in names if name.startswith(prefix))
        return [
            member
            for member in members
            if (wanted.maxdepth is None or member.count("/") <= wanted.maxdepth)
            and (not wanted.include_pat or is_included(member))
            and not is_excluded(member)
            and not self._is_linked(os.path.dirname(member) if are_links else member)
        ]

    def _is_linked(self, member: str) -> bool:
        """The tree also lists what its links lead to, under their names."""
        while self._links and member and self._prefix + member not in self._links:
            member = os.path.dirname(member)
        return bool(self._links and member)

    def _keep_link(self, path: str, target: str) -> None:
        if (found := self._steps.look(path)) and found.target == target:
            changes = self._steps.adjust(path, found, self._owners)
        else:
            if found and found.kind != "link":
                if not self._wanted.force_symlinks:
                    raise TronaError(f"{path} is a {found.kind}, where the source has a link. Set force_symlinks.")
                self._steps.remove(path)
            self._steps.make_link(path, target, self._owners)
            changes = {"new": path}
        if changes:
            self._changes[path] = changes

    def _cleared(self, path: str, *kinds: str) -> PathInfo | None:
        """What is at a path, after anything of another kind has been removed."""
        if not (found := self._steps.look(path)) or found.kind in kinds:
            return found
        if not self._wanted.clean:
            raise TronaError(f"{path} is a {found.kind}, where the source has a {kinds[0]}. Remove it, or set clean.")
        if matcher(self._wanted.exclude_pat)(os.path.relpath(path, self._root)):
            raise TronaError(f"{path} is a {found.kind} that exclude_pat spares, where the source has a {kinds[0]}.")
        self._steps.remove(path)
        return None

    def _keep_folder(self, path: str) -> None:
        permissions = self._owners.with_mode(parse_mode(self._wanted.dir_mode))
        if not (found := self._cleared(path, "directory")):
            self._steps.need_parent(path, True, permissions)
            self._steps.make_folder(path, permissions)
            self._changes[path] = {path: {"directory": "new"}}
        elif changes := self._steps.adjust(path, found, permissions):
            self._changes[path] = changes

    def _keep_files(self, members: list[str]) -> None:
        wanted, tree = self._wanted, self._tree
        if wanted.template:
            tree.prefetch(self._prefix + member for member in members)
        mode, keeps_mode = None, is_keep(wanted.file_mode)
        if not keeps_mode:
            mode = parse_mode(wanted.file_mode)
        files = [self._compared(member) for member in members]
        tree.prefetch((name for name, _, _, content in files if content), largest=LARGEST_DIFF_BYTES)
        hidden = instead_of_diff(self._context, wanted.show_changes, None, None)
        for name, path, found, content in files:
            permissions = self._owners.with_mode(tree.entry(name).mode if keeps_mode else mode)
            if changes := Placement(permissions, wanted.backup, None, hidden).place(self._steps, path, found, content):
                self._changes[path] = changes

    def _compared(self, member: str) -> tuple[str, str, PathInfo | None, Content | None]:
        """A file's name in the tree, its path, what is there, and its content if that must be written."""
        wanted, name, path = self._wanted, self._prefix + member, self._path(member)
        if (found := self._cleared(path, "file", "link")) and not wanted.replace:
            return name, path, found, None
        content = self._rendered(member) if wanted.template else Content.in_tree(self._tree, name)
        return name, path, found, None if Placement.is_current(path, found, content) else content

    def _rendered(self, member: str) -> Content:
        wanted, url = self._wanted, SCHEME + self._prefix + member
        own = {"name": self._path(member), "source": url, "user": wanted.user, "group": wanted.group}
        variables = template_variables(
            self._context, own | {"mode": wanted.file_mode}, wanted.defaults, wanted.context_
        )
        return Source(f"{url}?saltenv={self._tree.saltenv}").rendered(self._context, wanted.template, variables)
