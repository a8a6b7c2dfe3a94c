"""The file server. Each request for a manifest is answered by a scan that began after it arrived."""

import asyncio
import contextlib
import logging
from collections import deque
from functools import partial

from ...common import limits
from ...common.errors import TronaError, UsageError
from ...common.messages import READ_BYTES
from ...common.tasks import Fresh
from ...common.trees.manifest import EMPTY, Manifest
from ...common.trees.roots import ignoring, list_files
from ...common.trees.tree import Entry, unknown_environment
from ...common.trees.walking import folders_above, hidden_by
from ..config import MasterConfig
from .blobs import Blobs, ContentGoneError
from .commits import IS_SUBMODULE, Commit, CommitReader
from .gitfs import GitFs
from .scanning import Layer, Scanner

log = logging.getLogger(__name__)

_VERSIONS_KEPT = 4
_SWEEP_SECONDS = 3600


def check_read_size(parts: list[tuple[str, int, int]]) -> None:
    if sum(size for _, _, size in parts) > READ_BYTES:
        raise UsageError(f"One read is at most {limits.in_mib(READ_BYTES)}.")


def _stacked(layers: list[Layer], folders: set[str]) -> tuple[dict[str, Entry], dict[str, str], dict[str, str]]:
    """The files, links and unserved names. Each layer covers those before it, even with what it cannot serve."""
    files: dict[str, Entry] = {}
    links: dict[str, str] = {}
    unserved: dict[str, str] = {}
    for layer in layers:
        # A submodule stands for nothing of its own if another layer supplies its folder.
        own = {key: why for key, why in layer.unserved.items() if why != IS_SUBMODULE or key[:-1] not in folders}
        files = {name: entry for name, entry in files.items() if not hidden_by(own, name)} | layer.files
        links = {name: to for name, to in links.items() if name not in layer.files and not hidden_by(own, name)}
        links |= layer.links
        unserved = {key: why for key, why in unserved.items() if key not in layer.files} | own
    return files, links, unserved


class _Environment:
    def __init__(self, blobs: Blobs, scan: Fresh[Manifest]) -> None:
        self.scan = scan
        self.scanner = Scanner(blobs)
        self.commits: dict[Commit, Layer] = {}
        self.is_in_doubt = False  # the blobs may have lost some of its content
        self.versions: deque[Manifest] = deque([EMPTY], maxlen=_VERSIONS_KEPT)
        self.changes: dict[tuple[str, str, bool], bytes] = {}  # most of a fleet asks for the same ones


class FileServer:
    def __init__(self, config: MasterConfig) -> None:
        self.blobs = Blobs(config.cache_path)
        self.git = GitFs(config.cache_path)
        self._reader = CommitReader(self.blobs)
        self._environments: dict[str, _Environment] = {}
        self.configure(config)

    def configure(self, config: MasterConfig) -> None:
        self.config = config
        self.git.configure(config.git_remotes if "gitfs" in config.file_backends else [])
        self._doubt_all()

    async def environments(self) -> list[str]:
        await self.git.catch_up()
        return self._names()

    async def changes(self, saltenv: str, known_id: str, with_links: bool) -> bytes:
        known = await self.environments()
        self.git.require_copies()
        if saltenv not in known:
            raise unknown_environment(saltenv, known)
        environment = self._environment(saltenv)
        latest = await environment.scan.get()
        base = next((version for version in list(environment.versions) if version.id == known_id), EMPTY)
        if not (changes := environment.changes.get(key := (base.id, latest.id, with_links))):
            changes = environment.changes[key] = latest.changes_since(base, with_links)
        if len(changes) > limits.RESULT_BYTES:
            raise TronaError(f"The list of files in '{saltenv}' is over {limits.in_mib(limits.RESULT_BYTES)}.")
        return changes

    async def read(self, parts: list[tuple[str, int, int]]) -> list[bytes]:
        check_read_size(parts)
        with contextlib.suppress(ContentGoneError):
            return await asyncio.to_thread(self.blobs.read, parts)
        # The master has restarted, or its cache was cleared: an environment may still have the content.
        self._doubt_all()
        for saltenv in await self.environments():
            with contextlib.suppress(TronaError):
                await self._environment(saltenv).scan.get()
                return await asyncio.to_thread(self.blobs.read, parts)
        raise ContentGoneError

    async def sweep_regularly(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            for gone in self._environments.keys() - self._names():
                del self._environments[gone]
            await asyncio.to_thread(lambda: self.blobs.drop_expired(self._in_use()))

    def _names(self) -> list[str]:
        roots = self.config.file_roots if "roots" in self.config.file_backends else {}
        return list(dict.fromkeys([*roots, *self.git.environments()]))

    def _environment(self, saltenv: str) -> _Environment:
        if saltenv not in self._environments:
            self._environments[saltenv] = _Environment(self.blobs, Fresh(partial(self._start_scan, saltenv)))
        return self._environments[saltenv]

    def _doubt_all(self) -> None:
        for environment in self._environments.values():
            environment.is_in_doubt = True

    def _in_use(self) -> set[str]:
        return {entry[0] for each in list(self._environments.values()) for entry in each.versions[-1].files.values()}

    async def _start_scan(self, saltenv: str) -> Manifest:
        environment = self._environment(saltenv)
        is_in_doubt, environment.is_in_doubt = environment.is_in_doubt, False
        try:
            return await asyncio.to_thread(self._scan, saltenv, environment, self.git.commits(saltenv), is_in_doubt)
        except OSError as error:
            raise TronaError(f"The master cannot read or cache its files: {error}.") from None

    def _scan(self, saltenv: str, environment: _Environment, commits: list[Commit], is_in_doubt: bool) -> Manifest:
        if is_in_doubt:
            environment.scanner.forget_lost()
            environment.commits = {}
        layers: list[Layer] = []
        folders: set[str] = set()
        for backend in reversed(self.config.file_backends):
            if backend == "roots":
                listing = list_files(self.config, saltenv)
                layers.append(environment.scanner.layer(listing))
                folders |= listing.folders
            else:
                layers += (committed := self._committed(environment, commits))
                folders.update(folder for layer in committed for name in layer.files for folder in folders_above(name))
        files, links, unserved = _stacked(layers, folders)
        previous = environment.versions[-1]
        if previous.id and (files, sorted(folders), links, unserved) == previous[1:]:
            return previous
        for name, reason in sorted(unserved.items() - previous.unserved.items()):
            if not (name.endswith("/") and name[:-1] in unserved):
                log.warning("salt://%s in the environment '%s' is not served, since %s.", name, saltenv, reason)
        environment.versions.append(latest := Manifest.of(files, folders, links, unserved))
        environment.changes = {}
        self.blobs.retire({entry[0] for entry in previous.files.values()} - self._in_use())
        return latest

    def _committed(self, environment: _Environment, commits: list[Commit]) -> list[Layer]:
        known, ignored = environment.commits, ignoring(self.config)
        environment.commits = {each: known.get(each) or self._reader.layer(each, ignored) for each in commits}
        return [environment.commits[each] for each in reversed(commits)]
