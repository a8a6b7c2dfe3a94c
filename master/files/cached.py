"""What the master serves as salt://, read straight from its cache, for processes of its own user."""

from pathlib import Path

from ...common.local.caller import Caller
from ...common.trees.manifest import EMPTY, Manifest
from ...common.trees.tree import Entry, Tree, Trees


class _CachedTree(Tree):
    def __init__(self, saltenv: str, manifest: Manifest, cache_path: Path) -> None:
        super().__init__(saltenv, manifest.files, manifest.folders)
        self._files, self.unserved = manifest.files, manifest.unserved
        self._blobs = cache_path / "blobs"

    def entry(self, name: str) -> Entry:
        return Entry(*self._files[self.require(name)])

    def local_path(self, name: str) -> Path:
        return self._blobs / self.entry(name).digest


class CachedTrees(Trees):
    def __init__(self, master: Caller, cache_path: Path) -> None:
        self._master = master
        self._cache_path = cache_path
        self._manifests: dict[str, Manifest] = {}
        self._trees: dict[str, Tree] = {}

    def environments(self) -> list[str]:
        return list(self._master.call("environments")["environments"])

    def get(self, saltenv: str) -> Tree:
        if saltenv not in self._trees:
            known = self._manifests.get(saltenv, EMPTY)
            changes = self._master.call("manifest", {"saltenv": saltenv, "known": known.id})
            self._manifests[saltenv] = known.updated(changes)
            self._trees[saltenv] = _CachedTree(saltenv, self._manifests[saltenv], self._cache_path)
        return self._trees[saltenv]

    def refresh(self) -> None:
        """See each environment anew, when it is next asked for."""
        self._trees.clear()
