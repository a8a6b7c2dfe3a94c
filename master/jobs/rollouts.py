"""Moves each open rollout on, whenever something has happened that may make room in it."""

import asyncio
import time
from collections.abc import Callable, Iterable

from ...common.database import STORE_RETRY_SECONDS, Database, StorageError
from ...common.tasks import wait_for_event
from ..store import rollouts
from ..store.rollouts import Turn
from .overdue import LONGEST_SLEEP_SECONDS


class Rollouts:
    def __init__(self, is_connected: Callable[[str], bool], on_turn: Callable[[int, Turn], None]) -> None:
        self._is_connected = is_connected
        self._on_turn = on_turn
        self._due: dict[int, float] = {}  # when to look at each open one again
        self._changed = asyncio.Event()
        self._is_running = False  # only on the master that leads

    def add(self, job: int) -> None:
        if self._is_running:
            self._due[job] = 0
            self._changed.set()

    def look_at(self, jobs: Iterable[int] | None = None) -> None:
        """None is all."""
        for job in self._due.keys() & (self._due if jobs is None else jobs):
            self.add(job)

    async def load(self, store: Database) -> None:
        for job in await store.read(rollouts.open_ids):
            self.add(job)

    async def run(self, store: Database) -> None:
        self._is_running = True
        try:
            await self.load(store)
            while True:
                self._changed.clear()
                await asyncio.gather(
                    *(self._advance(store, job) for job, due in self._due.items() if due <= time.time())
                )
                await wait_for_event(self._changed, min(self._due.values()) - time.time() if self._due else None)
        finally:
            self._is_running, self._due = False, {}

    async def _advance(self, store: Database, job: int) -> None:
        self._due[job] = time.time() + LONGEST_SLEEP_SECONDS
        try:
            turn = await store.write(rollouts.advance, job, self._is_connected)
        except StorageError:
            turn = Turn([], due=time.time() + STORE_RETRY_SECONDS)
        if turn.is_over:
            del self._due[job]
        elif turn.due:
            self._due[job] = min(self._due[job], turn.due)
        self._on_turn(job, turn)
