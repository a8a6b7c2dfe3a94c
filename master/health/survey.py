"""Gathers the facts that the checks judge and the metrics show. It asks no minion."""

import asyncio
import os
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ...common import VERSION
from ...common.database import Connection, Database, StorageError
from ...common.local.server import Calls
from ...common.messages import Condition
from ...common.records import Record, to_plain
from ...common.returners.names import in_order
from ..cluster.comparing import Answers, Comparer
from ..config import MasterConfig
from ..events.shipping import EventShipping, stored_place
from ..fleet import Fleet
from ..pillar.pinning import Pinning
from ..store import health, masters, reactions
from .checks import CHECKS, findings
from .facts import Disk, Facts, Shipping
from .findings import Finding, counted


class Survey(NamedTuple):
    store: Database
    pinning: Pinning
    shipping: EventShipping
    config: Callable[[], MasterConfig]
    own_condition: Callable[[], Condition]
    fleet: Fleet
    comparer: Comparer | None  # where there are other masters

    @property
    def table(self) -> Calls:
        return {"health": (Record, self._report), "masters": (Record, self._list_masters)}

    async def facts(self) -> Facts:
        self.fleet.cluster.check_in_touch()
        digests = self.comparer.recent() if self.comparer else {}
        in_memory = self.config(), self.own_condition(), self.pinning.waiting(), self.shipping.progress()
        return await self.store.read(_gather, *in_memory, digests)

    async def _report(self, request: Record, uid: int) -> dict[str, Any]:
        checks = ["store", *(check.__name__ for check in CHECKS)]
        try:
            self.fleet.cluster.check_in_touch()
            if self.comparer:
                await self.comparer.ask()
            facts = await self.facts()
        except StorageError as fault:
            return {"accepted": len(self.fleet.ids), "checks": checks, "findings": [to_plain(self._outage(fault))]}
        found = await asyncio.to_thread(lambda: to_plain(findings(facts)))
        return {"accepted": len(facts.members), "checks": checks, "findings": found}

    def _outage(self, fault: StorageError) -> Finding:
        held = counted(len(self.fleet.online), "minion")
        return Finding(
            check="store",
            problem=f"{str(fault).rstrip('.')}. Nothing else was checked. This master has {held} connected.",
            next_step="Bring the store back. Until then jobs are refused, and minions keep their results.",
        )

    async def _list_masters(self, request: Record, uid: int) -> dict[str, dict[str, Any]]:
        if not self.comparer:
            label = f"{socket.gethostname()}:{self.config().ret_port}"
            return {label: {"up": True, "leader": True, "minions": len(self.fleet.online), "version": VERSION}}
        self.fleet.cluster.check_in_touch()
        return {
            one.label: {"up": one.is_up, "leader": one.leads, "minions": one.minions, "version": one.version or None}
            for one in await self.store.read(masters.listing)
        }


def _gather(
    db: Connection,
    config: MasterConfig,
    own: Condition,
    grains: dict[str, list[str]],
    shipped: dict[str, tuple[int, bool]],
    digests: Answers,
) -> Facts:
    failing = {name for answer in digests.values() if answer for name in answer.failing_returners}
    elsewhere = [name for name in in_order(config.event_return) if name not in shipped]
    shipped = shipped | {name: (stored_place(db, name) or 0, name in failing) for name in elsewhere}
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
        masters=masters.listing(db) if config.store else [],
        digests=digests,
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
