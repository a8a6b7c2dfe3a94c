"""`file_roots` and `pillar_roots`, as folders on this host."""

import fnmatch
import functools
import os
import re
from collections.abc import Callable
from glob import has_magic
from pathlib import Path

from ..config.model import DaemonConfig
from ..disk import is_absent
from ..errors import TronaError
from .top import TOP_FILE
from .tree import LocalTree, TopRules, Tree, Trees, unknown_environment
from .walking import Listing, walk


def list_files(config: DaemonConfig, saltenv: str) -> Listing:
    forbidden = _never_served(config)
    roots = [root for written in config.file_roots.get(saltenv, []) for root in _expanded(config, written, forbidden)]
    return walk(roots, forbidden=forbidden, ignored=ignoring(config))


def _never_served(config: DaemonConfig) -> list[str]:
    pillar = [folder for roots in config.pillar_roots.values() for folder in config.folders(roots)]
    file_trees = [source["file_tree"] for source in config.ext_pillar if isinstance(source.get("file_tree"), dict)]
    pillar += [Path(root) for each in file_trees if (root := str(each.get("root_dir"))).startswith("/")]
    # In /proc, a file's mode does not say who can read it.
    own = [config.pki_path, config.state_path, config.cache_path, Path("/proc")]
    return [os.path.realpath(path) for path in pillar + own]


def _expanded(config: DaemonConfig, written: str, forbidden: list[str]) -> list[str]:
    """A root may be a glob. Unlike a root that is spelled out, it never opens a forbidden folder."""
    if not has_magic(written):
        return [os.path.join(config.config_dir, written)]
    matches = ["/" if written.startswith("/") else config.config_dir]
    try:
        for step in filter(None, written.split("/")):
            matches = [os.path.join(folder, name) for folder in matches for name in _names_matching(folder, step)]
    except OSError as error:
        raise TronaError(f"Cannot list {error.filename}, for the root {written}: {error.strerror}.") from None
    return [root for root in sorted(matches) if not any(map(Path(os.path.realpath(root)).is_relative_to, forbidden))]


def _names_matching(folder: str, pattern: str) -> list[str]:
    """One step of a glob. The glob module would take a folder that it cannot read for an empty one."""
    if not has_magic(pattern):
        return [pattern]
    if is_absent(folder) or not os.path.isdir(folder):
        return []
    names = fnmatch.filter(os.listdir(folder), pattern)
    return [name for name in names if name != "lost+found" and (pattern.startswith(".") or not name.startswith("."))]


def ignoring(config: DaemonConfig) -> Callable[[str], bool]:
    globs = [f"(^|/){fnmatch.translate(pattern)}" for pattern in config.file_ignore_glob]
    patterns = [re.compile(pattern).search for pattern in (*config.file_ignore_regex, *globs)]
    return lambda name: any(search(name) or search(f"/{name}") for search in patterns)


def list_pillar(config: DaemonConfig, saltenv: str) -> Listing:
    listing = walk([str(folder) for folder in config.folders(config.pillar_roots[saltenv])], follow_any_link=True)
    if reason := listing.unserved.get(TOP_FILE):  # a pillar without a top file is empty
        raise TronaError(f"The pillar's {TOP_FILE} in '{saltenv}' cannot be used, since {reason}.")
    return listing


class LocalTrees(Trees):
    """The file roots of a minion without a master."""

    def __init__(self, config: DaemonConfig) -> None:
        self._config = config
        self._tree = functools.cache(self._list)

    def environments(self) -> list[str]:
        return list(self._config.file_roots)

    def nodegroups(self) -> dict[str, str]:
        return self._config.nodegroup_expressions

    def top_rules(self) -> TopRules:
        return TopRules.of(self._config)

    def get(self, saltenv: str) -> Tree:
        return self._tree(saltenv)

    def _list(self, saltenv: str) -> Tree:
        if saltenv not in self._config.file_roots:
            raise unknown_environment(saltenv, self._config.file_roots)
        return LocalTree(saltenv, list_files(self._config, saltenv))
