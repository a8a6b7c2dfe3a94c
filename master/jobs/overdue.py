"""No target is left without an outcome: overdue ones are named, and what a failed write has lost is done again."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterable
from typing import Any

from ...common.database import STORE_RETRY_SECONDS, Database, StorageError
from ...common.tasks import wait_for_event
from ..fleet import Fleet
from ..network.peer import Peer
from ..store import targets

LONGEST_SLEEP_SECONDS = 10.0  # due times are on the wall clock, which may step


class Overdue:
    def __init__(
        self,
        store: Database,
        fleet: Fleet,
        on_named: Callable[[set[int]], None],
        send_again: Callable[[Peer], Coroutine[Any, Any, None]],
    ) -> None:
        """`on_named` is given the jobs that have new outcomes."""
        self._store = store
        self._fleet = fleet
        self._cluster = fleet.cluster
        self._on_named = on_named
        self._send_again = send_again
        self._out_of_step: set[str] = set()  # minions about whose jobs a write has failed
        self._next_due = 0.0
        self._due_sooner = asyncio.Event()

    async def run(self) -> None:
        while True:
            self._next_due = float("inf")
            self._repair()
            try:
                changed, due = await self._cluster.settled_store.write(targets.expire)
            except StorageError:
                changed, due = set(), time.time() + STORE_RETRY_SECONDS
            self._on_named(changed)
            self.expect(min(due or float("inf"), time.time() + LONGEST_SLEEP_SECONDS))
            self._due_sooner.clear()
            while await wait_for_event(self._due_sooner, self._next_due - time.time()):
                self._due_sooner.clear()

    def expect(self, due: float) -> None:
        if due < self._next_due:
            self._next_due = due
            self._due_sooner.set()

    def master_started(self) -> None:
        if not self._cluster.is_shared:
            self.repair_if_lost(self._store.write_unhurried(targets.master_started), self._fleet.ids)

    def contact_lost(self, minion: str) -> None:
        self.repair_if_lost(self._store.write_unhurried(targets.contact_lost, minion, self._cluster.name), [minion])
        self.expect(time.time() + targets.CONTACT_GRACE_SECONDS)

    def repair_if_lost(self, stored: asyncio.Future[Any], minions: Iterable[str]) -> None:
        """For a write that nobody would repeat. Its loss would leave a target without its outcome."""

        def check(_: object) -> None:
            if isinstance(stored.exception(), StorageError):
                self.repair_soon(minions)

        stored.add_done_callback(check)

    def repair_soon(self, minions: Iterable[str]) -> None:
        self._out_of_step.update(minions)
        self.expect(time.time() + STORE_RETRY_SECONDS)

    def repair_all_now(self) -> None:
        self._out_of_step.update(self._fleet.online)
        self.expect(0)

    def _repair(self) -> None:
        minions, self._out_of_step = self._out_of_step, set()
        for minion in minions:
            if not (peer := self._fleet.online.get(minion)):
                self.contact_lost(minion)
            elif peer.is_resumed:
                peer.tasks.start(self._send_again(peer))
