"""Delivery of results to the master's store, for as long as it takes."""

import asyncio
import logging
from typing import Protocol

import msgspec

from .. import limits
from ..database import Database, StorageError
from ..errors import TronaError
from . import ledger
from .model import Result, for_history, forgotten_result
from .spool import Spool

log = logging.getLogger(__name__)

_COURIERS = 16
_LARGE_BYTES = limits.MIB
_RETRY_SECONDS = 1.0
_CLOSE_SECONDS = 0.25


class Destination(Protocol):
    async def wait_until_ready(self) -> None: ...

    async def deliver(self, result: Result) -> None:
        """Return once the result is stored. Delivering one twice is harmless."""


class Outbox:
    def __init__(self, spool: Spool, database: Database, destination: Destination) -> None:
        self._spool = spool
        self._database = database
        self._destination = destination
        self._small: asyncio.Queue[str] = asyncio.Queue()
        self._large: asyncio.Queue[str] = asyncio.Queue()  # these go one at a time, since each is read whole
        self._held: dict[str, Result | None] = {}  # a result stays in memory only if the spool could not take it
        self._confirmed: list[str] = []
        self._any_confirmed = asyncio.Event()
        self._last_fault = ""

    def __contains__(self, name: str) -> bool:
        return name in self._held

    def add_spooled(self, name: str) -> None:
        self._add(name, None)

    def add_unspooled(self, result: Result) -> None:
        self._add(result.jid, result)

    def discard(self, name: str) -> None:
        """Close a job whose result the master is not to have."""
        self._held.setdefault(name, None)
        self._confirm(name)

    async def add(self, result: Result) -> None:
        try:
            await asyncio.to_thread(self._spool.put, result)
            self.add_spooled(result.jid)
        except OSError:
            self.add_unspooled(result)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for queue in [self._large] + [self._small] * _COURIERS:
                group.create_task(self._courier(queue))
            while await self._any_confirmed.wait():
                await asyncio.sleep(_CLOSE_SECONDS)
                await self.drop_confirmed()

    async def drop_confirmed(self) -> None:
        """Close the ledger's entries first: an open one without a result would be reported as cut short."""
        names = list(self._confirmed)
        try:
            await self._database.write(ledger.close, [name for name in names if name.isdecimal()])
        except StorageError:
            for name in names:  # they may be what fills the disk
                self._spool.empty(name)
        else:
            del self._confirmed[: len(names)]
            for name in names:
                self._spool.remove(name)
                self._held.pop(name, None)
        if not self._confirmed:
            self._any_confirmed.clear()

    def _add(self, name: str, result: Result | None) -> None:
        if name not in self._held:
            self._held[name] = result
            size = len(result.value) if result else self._spool.size(name)
            (self._large if size > _LARGE_BYTES else self._small).put_nowait(name)

    async def _courier(self, queue: asyncio.Queue[str]) -> None:
        while name := await queue.get():
            await self._destination.wait_until_ready()
            try:
                await self._deliver(name)
            except (TronaError, OSError) as fault:
                if str(fault) != self._last_fault:
                    log.warning("A result is not delivered yet, and is kept: %s", fault)
                self._last_fault = str(fault)
                await asyncio.sleep(_RETRY_SECONDS)
                queue.put_nowait(name)
            else:
                self._confirm(name)

    def _confirm(self, name: str) -> None:
        self._confirmed.append(name)
        self._any_confirmed.set()

    async def _deliver(self, name: str) -> None:
        result = self._held[name] or self._spool.read(name)
        if result is None and name.isdecimal():
            result = self._held[name] = forgotten_result(name)
        if result and result.job:
            result = msgspec.structs.replace(result, job=for_history(result.job))
        if result and (not result.job or result.job.return_job):
            await self._destination.deliver(result)
