"""Moves each open rollout on, whenever something has happened that may make room in it."""

import asyncio
import time
from collections.abc import Callable, Iterable

from ..common.database import Database, StorageError
from ..common.tasks import wait_for_event
from .store import rollouts
from .store.rollouts import Turn

_RETRY_SECONDS = 1.0
_LONGEST_SLEEP_SECONDS = 10.0  # due times are on the wall clock, which may step


class Rollouts:
    def __init__(
        self, store: Database, is_connected: Callable[[str], bool], on_turn: Callable[[int, Turn], None]
    ) -> None:
        self._store = store
        self._is_connected = is_connected
        self._on_turn = on_turn
        self._due: dict[int, float] = {}  # when to look at each open one again
        self._changed = asyncio.Event()

    def add(self, job: int) -> None:
        self._due[job] = 0
        self._changed.set()

    def look_at(self, jobs: Iterable[int] | None = None) -> None:
        """None is all."""
        for job in self._due.keys() & (self._due if jobs is None else jobs):
            self.add(job)

    async def load(self) -> None:
        """Take up every open one in the store."""
        for job in await self._store.read(rollouts.open_ids):
            self.add(job)

    async def run(self) -> None:
        await self.load()
        while True:
            self._changed.clear()
            await asyncio.gather(*(self._advance(job) for job, due in self._due.items() if due <= time.time()))
            await wait_for_event(self._changed, min(self._due.values()) - time.time() if self._due else None)

    async def _advance(self, job: int) -> None:
        self._due[job] = time.time() + _LONGEST_SLEEP_SECONDS
        try:
            turn = await self._store.write(rollouts.advance, job, self._is_connected)
        except StorageError:
            turn = Turn([], due=time.time() + _RETRY_SECONDS)
        if turn.is_over:
            del self._due[job]
        elif turn.due:
            self._due[job] = min(self._due[job], turn.due)
        self._on_turn(job, turn)
