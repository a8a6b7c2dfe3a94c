"""The daemon's door to its beacons. Their code is imported only once there is a beacon."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING, Any

from ..common.database import Connection
from ..common.jobs.supervisor import Supervisor
from ..common.jobs.workers import Workers
from ..common.local.server import Calls
from ..common.messages import BeaconTrouble
from ..common.records import Record
from ..common.scheduling.calls import Edit
from .link.link import Link
from .pillar import LivePillar

if TYPE_CHECKING:
    from .beacons.running import Beacons


def _is_any_stored(db: Connection) -> bool:
    tables = ("beacon_changes", "beacon_memory", "beacon_events")
    return any(db.execute(f"SELECT 1 FROM {table} LIMIT 1").fetchone() for table in tables)


class LazyBeacons:
    def __init__(
        self, link: Link, pillar: LivePillar, supervisor: Supervisor, workers: Workers, setup: Callable[[], list[bytes]]
    ) -> None:
        self._pillar, self._database = pillar, supervisor.database
        self._parts = link, pillar, supervisor.database, workers, setup
        self._beacons: Beacons | None = None
        self._turn = asyncio.Lock()
        self.calls: Calls = {
            "beacons": (Record, self._list),
            "edit_beacons": (Edit, self._edit),
            "beacons_synced": (Record, lambda request, uid: self.reconfigure(is_code_new=True)),
        }

    @contextlib.asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        is_any_stored = await self._database.write(_is_any_stored)
        if is_any_stored or self._pillar.whole_beacons():
            await self._loaded()
        try:
            yield
        finally:
            if self._beacons:
                await self._beacons.close()

    async def reconfigure(self, *, is_code_new: bool = False) -> None:
        if self._beacons or self._pillar.whole_beacons():
            async with self._turn:
                (await self._loaded()).reconfigure(is_code_new=is_code_new)

    def troubles(self) -> dict[str, BeaconTrouble]:
        return self._beacons.troubles() if self._beacons else {}

    async def _list(self, request: Record, uid: int) -> dict[str, Any]:
        if not self._beacons:
            return {"enabled": True, "entries": {}}
        return self._beacons.listing()

    async def _edit(self, request: Edit, uid: int) -> None:
        async with self._turn:
            await (await self._loaded()).edit(request)

    async def _loaded(self) -> "Beacons":
        if not self._beacons:
            from .beacons.running import Beacons

            beacons = Beacons(*self._parts)
            await beacons.open()
            self._beacons = beacons
        return self._beacons
