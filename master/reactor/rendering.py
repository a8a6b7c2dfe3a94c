"""Rendering reactor files, in a worker or in `trona-run reactor.test`."""

import functools
import glob
import hashlib
import os
import signal
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...common.errors import TronaError
from ...common.local.caller import Caller
from ...common.pillar.context import PillarContext
from ...common.records import decode, to_plain
from ...common.rendering.placeholders import Placeholders
from ...common.rendering.renderer import Renderer
from ...common.trees.tree import SCHEME, Tree, Trees
from ..config import MASTER_ID, MasterConfig
from ..events.shapes import Event, events_in
from ..files.cached import CachedTrees
from .actions import Action, actions_in

_PAGE_SECONDS = 0.25  # then what is rendered is committed, and the rest waits for the next page
_ORPHAN_SECONDS = 5


class _Context(PillarContext):
    """Templates call execution functions on the master, as those of pillar do."""

    def __init__(self, config: MasterConfig, trees: Trees) -> None:
        super().__init__(config, MASTER_ID, {})
        self._trees = trees

    @property
    def files(self) -> Trees:
        return self._trees


class _Files(Tree):
    """An absolute name is a file of this host, and any other is served. The master is asked only for those."""

    holds_secrets = True

    def __init__(self, trees: Trees, saltenv: str) -> None:
        super().__init__(saltenv, (), ())
        self._trees = trees

    def has(self, name: str) -> bool:
        return os.path.isfile(name) if name.startswith("/") else self._trees.get(self.saltenv).has(name)

    def local_path(self, name: str) -> Path:
        return Path(name) if name.startswith("/") else self._trees.get(self.saltenv).local_path(name)


class ReactorFiles:
    """The files as they are when each is first used. `file` is an entry of the `reactor` setting."""

    def __init__(self, config: MasterConfig, trees: Trees) -> None:
        self._context = _Context(config, trees)
        self._printed = Placeholders()
        self._renderer = functools.cache(lambda saltenv: Renderer(self._context, _Files(trees, saltenv), self._printed))
        self._sources = functools.cache(self._read)

    def actions(self, file: str, event: Event) -> list[Action]:
        actions = []
        for saltenv, name, source in self._sources(file):
            self._printed.clear()
            document = self._renderer(saltenv).data(name, source, {"tag": event["tag"], "data": event["data"]})
            actions += actions_in(document, self._printed, event)
        return actions

    def version(self, file: str) -> str:
        try:
            return hashlib.sha256(b"".join(source for *_, source in self._sources(file))).hexdigest()
        except TronaError:
            return ""

    def _read(self, file: str) -> list[tuple[str, str, bytes]]:
        if file.startswith(SCHEME):
            tree, name = self._context.files.locate(file, "base")
            names = [name] if tree.has(name) else tree.glob(name) or [tree.require(name)]
        else:
            tree, names = (
                _Files(self._context.files, "base"),
                sorted(filter(os.path.isfile, glob.glob(os.path.abspath(file)))),
            )
        if not names:
            raise TronaError("there is no such file, or the master's user cannot reach it.")
        return [(tree.saltenv, name, tree.read(name) or b"") for name in names]


@functools.lru_cache(1)
def _setting(packed_config: bytes) -> tuple[MasterConfig, CachedTrees]:
    config = decode(packed_config, MasterConfig)
    return config, CachedTrees(Caller(config.role, config.config_dir), config.cache_path)


def render_page(packed_config: bytes, jobs: dict[int, bytes], asks: list[Any]) -> Iterator[Any]:
    """Each ask is an event's row, a file, and the version of that file which is not to be rendered.

    Yields the files' versions. Then, for each ask, its actions, or a fault as text, or False if it was not rendered.
    Yields None if it stops early, which it does only between events.
    """
    config, trees = _setting(packed_config)
    trees.refresh()
    files = ReactorFiles(config, trees)
    versions = {file: files.version(file) for file in {file for _, file, _ in asks}}
    yield versions
    stop_at, last = time.monotonic() + _PAGE_SECONDS, asks[0][0]
    for row, file, hung_version in asks:
        if row[0] != last[0] and time.monotonic() > stop_at:
            yield None
            break
        last = row
        signal.alarm(int(config.reactor_render_timeout) + _ORPHAN_SECONDS)  # in case the master has gone by then
        yield hung_version != versions[file] and _render(files, file, row, jobs)
    signal.alarm(0)


def _render(files: ReactorFiles, file: str, row: list[Any], jobs: dict[int, bytes]) -> Any:
    try:
        [event] = events_in(([row], {row[3]: jobs[row[3]]} if row[3] else {}))  # anew, since a template may change it
        return to_plain(files.actions(file, event))
    except TronaError as fault:
        return str(fault)
    except Exception as error:  # noqa: BLE001 - the edge of a render, whose data may be anything
        return f"{type(error).__name__}: {error}"
