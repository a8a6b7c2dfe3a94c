"""The minion daemon, with grains that come from a device."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Coroutine
from typing import Any

from ...common.codec import pack, unpack
from ...common.data.grain_names import PROXY_TYPE
from ...common.disk import write_whole
from ...common.errors import TronaError
from ...common.jobs.workers import Workers
from ...common.local.server import Calls
from ...common.messages import GetPillar
from ...common.records import Record
from ...common.tasks import Fresh, wait_for_event
from ..config import MinionConfig
from ..daemon import Minion
from ..grains.live import LiveGrains

log = logging.getLogger(__name__)

_READING_SECONDS = 120
_FIRST_RETRY_SECONDS = 1
_LONGEST_RETRY_SECONDS = 60


class DeviceGrains(LiveGrains):
    """They are kept on disk. After a restart the master expects the pinned ones before it gives out the pillar."""

    def __init__(self, config: MinionConfig, workers: Workers) -> None:
        super().__init__(config, workers)
        self.can_read = False  # not before the pillar can be asked for
        self.fault = ""
        self._path = config.state_path / "device_grains"
        self._readings = Fresh(self._read)
        self._core, self._names = {PROXY_TYPE: None}, {}
        with contextlib.suppress(OSError, TronaError):
            self._core = unpack(self._path.read_bytes())
        self.names_resolved.set()

    async def refresh(self) -> None:
        if self.can_read:
            await self._readings.get()
        self.reread_files()

    async def _read(self) -> None:
        request = self.config.for_workers(), self._core[PROXY_TYPE] is None
        try:
            outcome = await self._workers.call("read_device_grains", *request, seconds=_READING_SECONDS)
            if isinstance(outcome, str):
                raise TronaError(outcome)
            if outcome != pack(self._core):
                write_whole(self._path, outcome)
        except (TronaError, OSError) as fault:
            if str(fault) != self.fault:
                log.error("The device's grains were not read: %s", fault)
            self.fault = str(fault)
            return
        if self.fault or self._core[PROXY_TYPE] is None:
            log.info("The device answers.")
        self._core, self.fault = unpack(outcome), ""


class Proxy(Minion):
    _grains: DeviceGrains

    def __init__(self, config: MinionConfig, workers: Workers) -> None:
        super().__init__(config, workers, DeviceGrains(config, workers))
        self._settings_changed = asyncio.Event()
        self._settings: Any = None

    def services(self) -> list[Coroutine[Any, Any, None]]:
        return [*super().services(), self._follow_device()]

    def _more_calls(self) -> Calls:
        return {"device_settings": (Record, self._device_settings)}

    async def _device_settings(self, request: Record, uid: int) -> dict[str, Any]:
        """From a fresh pillar. While the master is away the last one serves, so that schedules go on."""
        if self._link.is_ready or self._pillar.packed is None:
            await self._pillar.fetch()
        return {"settings": self._settings, "secrets": self._pillar.packed_secrets}

    async def _ask_for_pillar(self, request: GetPillar) -> Any:
        answer = await super()._ask_for_pillar(request)
        if pack(settings := unpack(answer["data"]).get("proxy")) != pack(self._settings):
            self._settings = settings
            self._settings_changed.set()
        return answer

    async def _follow_device(self) -> None:
        """Each try fetches the pillar, so a fault in either mends with no job or restart."""
        await self._link.wait_until_ready()
        self._grains.can_read = True
        with contextlib.suppress(TronaError):  # the reading reports it
            await self._pillar.fetch()
        pause = _FIRST_RETRY_SECONDS
        while True:
            self._settings_changed.clear()
            await self._grains.refresh()
            if self._grains.fault:
                await wait_for_event(self._settings_changed, pause)
                pause = min(2 * pause, _LONGEST_RETRY_SECONDS)
            else:
                await self._settings_changed.wait()
                pause = _FIRST_RETRY_SECONDS


@contextlib.asynccontextmanager
async def open_proxy(config: MinionConfig) -> AsyncIterator[Minion]:
    with contextlib.closing(Workers(f"{__package__}.worker_tasks")) as workers:
        async with Proxy(config, workers).opened() as proxy:
            yield proxy
