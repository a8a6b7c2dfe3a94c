"""Gathers the facts that the checks judge and the metrics show. It asks no minion."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ...common.database import Connection, Database
from ...common.local.server import Calls
from ...common.messages import Condition
from ...common.records import Record, to_plain
from ..config import MasterConfig
from ..event_shipping import EventShipping
from ..pillar.pinning import Pinning
from ..store import health, reactions
from .checks import CHECKS, findings
from .facts import Disk, Facts, Shipping


class Survey(NamedTuple):
    store: Database
    pinning: Pinning
    shipping: EventShipping
    config: Callable[[], MasterConfig]
    own_condition: Callable[[], Condition]

    @property
    def table(self) -> Calls:
        return {"health": (Record, self._report)}

    async def facts(self) -> Facts:
        in_memory = self.config(), self.own_condition(), self.pinning.waiting(), self.shipping.progress()
        return await self.store.read(_gather, *in_memory)

    async def _report(self, request: Record, uid: int) -> dict[str, Any]:
        facts = await self.facts()
        found = await asyncio.to_thread(lambda: to_plain(findings(facts)))
        return {"accepted": len(facts.members), "checks": [check.__name__ for check in CHECKS], "findings": found}


def _gather(
    db: Connection,
    config: MasterConfig,
    own: Condition,
    grains: dict[str, list[str]],
    shipped: dict[str, tuple[int, bool]],
) -> Facts:
    return Facts(
        config=config,
        members=health.members(db),
        unaccepted_keys=health.unaccepted_keys(db),
        clones=health.clones(db),
        waiting_grains=grains,
        own=own,
        conditions=health.conditions(db),
        shipping=[Shipping(name, failing, health.lag_after(db, place)) for name, (place, failing) in shipped.items()],
        store_bytes=db.bytes_in_use(),
        disks=[_disk("state", config.state_path), _disk("cache", config.cache_path)],
        reactor_lag=reactions.lag(db),
        reactor_troubles=reactions.troubles(db),
    )


def _disk(use: str, path: Path) -> Disk:
    present = next(folder for folder in (path, *path.parents) if folder.exists())  # cachedir may be removed at any time
    disk = os.statvfs(present)
    return Disk(
        use=use,
        path=path,
        device=present.stat().st_dev,
        size=disk.f_blocks * disk.f_frsize,
        free=disk.f_bavail * disk.f_frsize,
        free_inodes=disk.f_favail if disk.f_files else None,
    )
