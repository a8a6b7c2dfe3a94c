"""`file_roots` and `pillar_roots`, as folders on this host."""

import fnmatch
import functools
import re
from collections.abc import Callable

from ..config.model import DaemonConfig
from .tree import LocalTree, Tree, Trees, unknown_environment
from .walking import Listing, walk


def list_files(config: DaemonConfig, saltenv: str) -> Listing:
    pillar = [str(folder) for roots in config.pillar_roots.values() for folder in config.folders(roots)]
    return walk(
        [str(folder) for folder in config.folders(config.file_roots.get(saltenv, []))],
        # In /proc, a file's mode does not say who can read it.
        forbidden=[*pillar, str(config.pki_path), str(config.state_path), str(config.cache_path), "/proc"],
        ignored=ignoring(config),
    )


def ignoring(config: DaemonConfig) -> Callable[[str], bool]:
    globs = [f"(^|/){fnmatch.translate(glob)}" for glob in config.file_ignore_glob]
    patterns = [re.compile(pattern).search for pattern in (*config.file_ignore_regex, *globs)]
    return lambda name: any(search(name) or search(f"/{name}") for search in patterns)


def list_pillar(config: DaemonConfig, saltenv: str) -> Listing:
    return walk([str(folder) for folder in config.folders(config.pillar_roots[saltenv])], follow_any_link=True)


class LocalTrees(Trees):
    """The file roots of a minion without a master."""

    def __init__(self, config: DaemonConfig) -> None:
        self._config = config
        self._tree = functools.cache(self._list)

    def environments(self) -> list[str]:
        return list(self._config.file_roots)

    def nodegroups(self) -> dict[str, str]:
        return self._config.nodegroup_expressions

    def get(self, saltenv: str) -> Tree:
        return self._tree(saltenv)

    def _list(self, saltenv: str) -> Tree:
        if saltenv not in self._config.file_roots:
            raise unknown_environment(saltenv, self._config.file_roots)
        return LocalTree(saltenv, list_files(self._config, saltenv))
