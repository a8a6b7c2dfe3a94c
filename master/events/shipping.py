"""`event_return`: events go to each returner in order and in batches, from a place in the log that is stored."""

import asyncio
import contextlib
import logging
import time

from ...common import limits
from ...common.database import Connection, Database, StorageError
from ...common.errors import TronaError
from ...common.jobs.workers import Workers
from ...common.returners.names import in_order
from ...common.tasks import Tasks, first_of, wait_for_event
from ..cluster.alone import Alone
from ..config import MasterConfig
from ..store import counters, events

log = logging.getLogger(__name__)

_LARGEST_BATCH = 1000
_BATCH_BYTES = 4 * limits.MIB
_PAUSE_SECONDS = 0.05
_RETRY_SECONDS = (1, 2, 4, 8, 15)
_DRAIN_SECONDS = 10


class EventShipping:
    def __init__(self, config: MasterConfig, cluster: Alone, workers: Workers) -> None:
        self._config = config
        self._store = cluster.store
        self._shipping_store = None if cluster.is_shared else cluster.store  # None while another master ships
        self._workers = workers
        self._shippers: dict[str, _Shipper] = {}
        self._placed: list[str] = []  # the returners that have a place in the store
        self._tasks = Tasks()

    async def configure(self, config: MasterConfig) -> None:
        self._config, names = config, in_order(config.event_return)
        placed, self._placed = self._placed, names
        for name in self._shippers.keys() - names:
            self._shippers.pop(name).stop()
        for name in names:
            if name in self._shippers:
                self._shippers[name].config = config
                continue
            if name in placed and not self._shipping_store:  # so a reload works while the database is down
                continue
            place = await self._store.read(stored_place, name)
            if place is None:
                _, place = await self._store.read(events.extent)
                self._store.write_unhurried(_begin_at, name, place)
            if (store := self._shipping_store) and name not in self._shippers:
                self._shippers[name] = _Shipper(name, place, self._config, store, self._workers)
                self._tasks.start(self._shippers[name].run())

    async def lead(self, store: Database) -> None:
        """On a shared store. A leader that is stopping ships what is left, and one that was deposed cannot."""
        # It may lead again in the same term, where no check would stop its former shippers from repeating the new.
        await self._tasks.finish(_DRAIN_SECONDS)
        await store.write(events.extent)  # behind the writes of their places
        self._shipping_store = store
        try:
            await self.configure(self._config)
            await asyncio.Future()
        finally:
            self._shipping_store = None
            while self._shippers:
                self._shippers.popitem()[1].stop()

    def failing(self) -> list[str]:
        return [name for name, (_, is_failing) in self.progress().items() if is_failing]

    def progress(self) -> dict[str, tuple[int, bool]]:
        """By returner: the last event that it is past, and whether it is failing."""
        return {name: shipper.progress for name, shipper in self._shippers.items()}

    async def drain(self) -> None:
        """Ship what is left. What a returner does not take in time goes at the next start."""
        if self._shippers:
            with contextlib.suppress(StorageError):
                await self._store.write(events.extent)  # behind the writes that are waiting
        for shipper in self._shippers.values():
            shipper.stop()
        await self._tasks.finish(_DRAIN_SECONDS)


class _Shipper:
    def __init__(self, name: str, place: int, config: MasterConfig, store: Database, workers: Workers) -> None:
        self.config = config
        self._name = name
        self._place = place
        self._is_in_gap = self._is_failing = False
        self._store = store
        self._workers = workers
        self._stopping = asyncio.Event()

    @property
    def progress(self) -> tuple[int, bool]:
        return self._place, self._is_failing

    def stop(self) -> None:
        self._stopping.set()

    async def run(self) -> None:
        failures = 0
        while True:
            is_last = self._stopping.is_set()
            try:
                wait = await self._ship_a_batch(at_once=is_last)
                if failures:
                    log.info("The returner %s is taking events again.", self._name)
                failures = 0
            except (TronaError, OSError) as fault:
                if not failures and not (self.config.store and isinstance(fault, StorageError)):  # not its fault
                    log.error("The returner %s has not taken its events, which are kept: %s", self._name, fault)
                wait, failures = _RETRY_SECONDS[min(failures, len(_RETRY_SECONDS) - 1)], failures + 1
            self._is_failing = failures > 0
            if is_last and wait:
                self._store_place()  # it may have moved past events that the filter left out
                return
            await wait_for_event(self._stopping, wait)

    async def _ship_a_batch(self, *, at_once: bool) -> float:
        """How long to wait before the next."""
        config, committed = self.config, self._store.next_commit()
        wanted = events.Filter(config.event_return_whitelist, config.event_return_blacklist)
        batch = await self._store.read(
            events.page_after, self._place, wanted, config.event_return_queue or _LARGEST_BATCH, _BATCH_BYTES
        )
        patience = config.event_return_queue_max_seconds or float("inf")
        left = batch.events[0][1] + patience - time.time() if batch.events else float("inf")
        if batch.events and (at_once or batch.has_more or not config.event_return_queue or left <= 0):
            if config.store:  # fails unless this master still leads
                await self._store.write(counters.raise_to, _counter(self._name), self._place)
            if fault := await self._workers.call("ship_events", config.for_workers(), self._name, batch):
                raise TronaError(fault)
            self._move_past(batch)
            self._store_place()
            return 0
        if not batch.events:
            if config.store and batch.scanned_to > self._place:  # the other masters judge the lag by the stored place
                self._store.write_unhurried(counters.raise_to, _counter(self._name), batch.scanned_to)
            self._move_past(batch)
            if batch.has_more:
                return 0
        if not at_once:
            await first_of([committed, self._stopping], min(left, 3600))
        return _PAUSE_SECONDS

    def _move_past(self, batch: events.Page) -> None:
        if batch.gone_to and not self._is_in_gap:
            log.error(
                "Events after number %d left the history before the returner %s took them.", self._place, self._name
            )
        self._place, self._is_in_gap = batch.scanned_to, bool(batch.gone_to)

    def _store_place(self) -> None:
        self._store.write_unhurried(counters.raise_to, _counter(self._name), self._place)


def stored_place(db: Connection, name: str) -> int | None:
    return counters.get(db, _counter(name))


def _begin_at(db: Connection, name: str, place: int) -> None:
    if stored_place(db, name) is None:  # another master may have been first
        counters.raise_to(db, _counter(name), place)


def _counter(name: str) -> str:
    return f"shipped to {name}"
