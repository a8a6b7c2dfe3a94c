"""The file server. Each request for a manifest is answered by a scan that began after it arrived."""

import asyncio
import contextlib
from collections import deque
from functools import partial

from ...common import limits
from ...common.errors import TronaError, UsageError
from ...common.messages import READ_BYTES
from ...common.tasks import Fresh
from ...common.trees.manifest import EMPTY, Manifest
from ...common.trees.roots import list_files
from ...common.trees.tree import unknown_environment
from ..config import MasterConfig
from .scanning import Blobs, ContentGoneError, Scanner

_VERSIONS_KEPT = 4


class _Environment:
    def __init__(self, blobs: Blobs) -> None:
        self.scanner = Scanner(blobs)
        self.versions: deque[Manifest] = deque([EMPTY], maxlen=_VERSIONS_KEPT)
        self.changes: dict[tuple[str, str], bytes] = {}  # most of a fleet asks for the same ones


class FileServer:
    def __init__(self, config: MasterConfig) -> None:
        self.config = config
        self.blobs = Blobs(config.cache_path)
        self._environments: dict[str, _Environment] = {}
        self._scans: dict[str, Fresh[Manifest]] = {}

    async def environments(self) -> list[str]:
        return list(self.config.file_roots)

    async def manifest(self, saltenv: str) -> Manifest:
        if saltenv not in self.config.file_roots and saltenv not in (known := await self.environments()):
            raise unknown_environment(saltenv, known)
        if saltenv not in self._scans:
            self._environments[saltenv] = _Environment(self.blobs)
            self._scans[saltenv] = Fresh(partial(asyncio.to_thread, self._scan, saltenv))
        return await self._scans[saltenv].get()

    async def changes(self, saltenv: str, known_id: str) -> bytes:
        latest, environment = await self.manifest(saltenv), self._environments[saltenv]
        base = next((version for version in list(environment.versions) if version.id == known_id), EMPTY)
        if not (changes := environment.changes.get((base.id, latest.id))):
            changes = environment.changes[base.id, latest.id] = latest.changes_since(base)
        if len(changes) > limits.RESULT_BYTES:
            raise TronaError(f"The list of files in '{saltenv}' is over {limits.in_mib(limits.RESULT_BYTES)}.")
        return changes

    async def read(self, parts: list[tuple[str, int, int]]) -> list[bytes]:
        if sum(size for _, _, size in parts) > READ_BYTES:
            raise UsageError(f"One read is at most {limits.in_mib(READ_BYTES)}.")
        with contextlib.suppress(ContentGoneError):
            return await asyncio.to_thread(self.blobs.read, parts)
        # The master has restarted, or its cache was cleared: the roots may still have the content.
        wanted = {name for name, _, _ in parts}
        for saltenv in self.config.file_roots:
            if environment := self._environments.get(saltenv):
                environment.scanner.forget(wanted)
            await self.manifest(saltenv)
        return await asyncio.to_thread(self.blobs.read, parts)

    def _scan(self, saltenv: str) -> Manifest:
        environment, listing = self._environments[saltenv], list_files(self.config, saltenv)
        try:
            files = environment.scanner.entries(listing)
        except OSError as error:
            raise TronaError(f"The master cannot read or cache its files: {error}.") from None
        previous = environment.versions[-1]
        if previous.id and files == previous.files and listing.folders == set(previous.folders):
            return previous
        environment.versions.append(latest := Manifest.of(files, listing.folders))
        environment.changes = {}
        in_use = {e[0] for each in list(self._environments.values()) for e in each.versions[-1].files.values()}
        self.blobs.retire({entry[0] for entry in previous.files.values()} - in_use, in_use)
        return latest
