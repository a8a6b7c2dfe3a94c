"""What pillar templates are given, and a record of all that they read, which decides caching and pinning."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..config.model import DaemonConfig
from ..functions.context import Context
from ..local.caller import Caller
from ..targeting.population import OneHost
from ..trees.roots import LocalTrees
from ..trees.tree import LocalTree, Trees
from ..trees.walking import Listing

EVERY_GRAIN = "*"
# Their value follows from their arguments, the grains and the config.
_PURE = (
    *("grains.get", "grains.item", "grains.ls", "grains.filter_by", "grains.has_value", "grains.equals", "log."),
    *("pillar.get", "pillar.item", "pillar.keys", "pillar.filter_by", "config.get", "config.option"),
    *("defaults.merge", "defaults.update", "defaults.deepcopy", "slsutil.merge", "slsutil.banner"),
    *("slsutil.boolstr", "slsutil.update", "slsutil.serialize", "slsutil.deserialize"),
)


class WatchedGrains(dict[str, Any]):
    """Notes each name that is read. Whatever looks at them all is noted as EVERY_GRAIN."""

    def __init__(self, grains: dict[str, Any]) -> None:
        super().__init__(grains)
        self.read: set[str] = set()

    def note(self, name: str) -> None:
        self.read.add(name)

    def __getitem__(self, name: str) -> Any:
        self.note(str(name))
        return super().__getitem__(name)

    def __contains__(self, name: object) -> bool:
        self.note(str(name))
        return super().__contains__(name)

    def get(self, name: str, default: Any = None) -> Any:
        self.note(str(name))
        return super().get(name, default)

    def __iter__(self) -> Iterator[str]:
        return iter(self.copy())

    def __repr__(self) -> str:
        return repr(self.copy())

    def copy(self) -> dict[str, Any]:
        self.read.add(EVERY_GRAIN)
        return dict(super().items())

    def keys(self) -> Any:
        return self.copy().keys()

    def values(self) -> Any:
        return self.copy().values()

    def items(self) -> Any:
        return self.copy().items()


class WatchedTree(LocalTree):
    """Notes each file that is looked for, with its stamp, or None if it is not there."""

    holds_secrets = True

    def __init__(self, saltenv: str, listing: Listing) -> None:
        super().__init__(saltenv, listing)
        self.stamps: dict[str, tuple[int, int, int, int] | None] = {}
        self.was_listed = False
        self.is_settled = True

    def has(self, name: str) -> bool:
        found = self.files.get(name)
        self.stamps[name] = found and found.stamp
        self.is_settled &= not found or found.was_settled
        return super().has(name)

    def under(self, folder: str) -> list[str]:
        self.was_listed = True
        return super().under(folder)


class PillarContext(Context):
    # By name only: the functions run where the pillar is compiled, and the master imports none of them itself.
    package = f"{__name__.partition('.')[0]}.minion.modules"

    def __init__(self, config: DaemonConfig, minion: str, grains: dict[str, Any]) -> None:
        super().__init__()
        self.minion = minion
        self.daemon = Caller(config.role, config.config_dir)
        self.watched_grains = WatchedGrains(grains)
        self.compiled: dict[Any, Any] = {}
        self.grains_matched: set[str] = set()  # those that chose which files the minion gets
        self.served: Trees | None = None  # what salt:// is, if that is more than the file roots
        self._config = config
        self.options = config.options() | {"id": minion}

    @contextlib.contextmanager
    def matching(self) -> Iterator[OneHost]:
        """The minion, for targets. Each grain that is read meanwhile counts as matched."""
        grains = self.watched_grains
        before, grains.read = grains.read, set()
        try:
            yield OneHost(self.minion, grains, lambda: self.compiled)
        finally:
            self.grains_matched |= grains.read
            grains.read |= before

    @property
    def config(self) -> DaemonConfig:
        return self._config

    @property
    def module_dirs(self) -> list[Path]:
        return self._config.folders(self._config.module_dirs)

    @property
    def grains(self) -> dict[str, Any]:
        return self.watched_grains

    @property
    def pillar(self) -> dict[Any, Any]:
        """What has been merged so far."""
        return self.compiled

    @property
    def files(self) -> Trees:
        return self.served or LocalTrees(self._config)

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        self.is_repeatable &= name.startswith(_PURE) and name.partition(".")[0] not in self.functions.user_files
        return super().call(name, *args, **kwargs)

    def ask_master(self, name: str, body: dict[str, Any]) -> Any:
        if name != "MineGet" or self._config.role != "master":
            return super().ask_master(name, body)
        return self.daemon.call("mine", body | {"asker": self.minion})
