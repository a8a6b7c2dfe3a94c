"""The daemon's grains, kept current. Workers read the host, so a slow source never holds up the daemon."""

import asyncio
import logging
import os
from collections.abc import Callable
from typing import Any

from ...common.codec import pack_spelled
from ...common.errors import TronaError
from ...common.jobs.workers import Workers
from ...common.records import encode
from ...common.tasks import Tasks, wait_for_event
from ..config import MinionConfig
from . import custom
from .assembly import DNS_PATIENCE_SECONDS, assemble, remembered_names

log = logging.getLogger(__name__)

_FILE_CHECK_SECONDS = 1.0


class LiveGrains:
    def __init__(self, config: MinionConfig, workers: Workers) -> None:
        self.config = config
        self.values: dict[str, Any] = {}
        self.packed = b""
        self.names_resolved = asyncio.Event()
        self.on_change: Callable[[], None] = lambda: None
        self._workers = workers
        self._core: dict[str, Any] = {}
        self._synced: dict[str, Any] = {}
        self._names = remembered_names(config)
        self._custom: dict[str, Any] = {}
        self._files_seen: object = None
        self._tasks = Tasks()

    async def refresh(self) -> None:
        """Read every source again. DNS may finish later."""
        self._core, self._synced = await self._workers.call("read_core_grains", self.config.for_workers())
        resolved = asyncio.Event()
        if not self._tasks:
            self._tasks.start(self._resolve_names(resolved))
        self.reread_files()
        await wait_for_event(resolved, DNS_PATIENCE_SECONDS)

    def reread_files(self) -> None:
        try:
            self._files_seen = self._files_now()
            self._custom = custom.read_custom(self.config)
        except (TronaError, OSError) as fault:
            log.error("The custom grains stay as they were: %s", fault)
        self._assemble()

    def reread_files_if_changed(self) -> None:
        if self._files_now() != self._files_seen:
            self.reread_files()

    async def follow_files(self) -> None:
        while True:
            await asyncio.sleep(_FILE_CHECK_SECONDS)
            self.reread_files_if_changed()

    async def refresh_regularly(self) -> None:
        while True:
            await asyncio.sleep(60 * (self.config.grains_refresh_every or 1))
            if self.config.grains_refresh_every:
                try:
                    await self.refresh()
                except (TronaError, OSError) as fault:
                    log.error("The core grains stay as they were: %s", fault)

    async def _resolve_names(self, resolved: asyncio.Event) -> None:
        self._names = await self._workers.call("resolve_names", encode(self.config))
        self._assemble()
        if not self.names_resolved.is_set():
            self.names_resolved.set()
            self.on_change()
        resolved.set()

    def _files_now(self) -> object:
        """Their stamps, or why they cannot be listed, so that a fault is logged once."""
        try:
            stats = {path: os.stat(path) for path in custom.grain_files(self.config)}
        except (TronaError, OSError) as fault:
            return str(fault)
        return {path: (stat.st_ino, stat.st_size, stat.st_ctime_ns) for path, stat in stats.items()}

    def _assemble(self) -> None:
        values = assemble(self.config, self._core | self._names | self._synced, self._custom)
        if (packed := pack_spelled(values)) != self.packed:
            self.values, self.packed = values, packed
            self.on_change()
