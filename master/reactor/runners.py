"""Starts the runners that reactions have noted in the store, a few at a time, and each at most once."""

import asyncio
import logging
from collections.abc import Iterable

from ...common.database import STORE_RETRY_SECONDS, Connection, Database, StorageError
from ...common.jobs.supervisor import Supervisor
from ...common.tasks import Tasks, wait_for_event
from ..jobs.dispatch import Dispatcher
from ..store import masters, reactions
from ..store.reactions import Fault, Noted

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.05


def log_faults(faults: Iterable[Fault]) -> None:
    for fault in faults:
        log.error("Reactor: %s", fault.message)


class Runners:
    def __init__(self, dispatcher: Dispatcher, supervisor: Supervisor) -> None:
        self.noted = asyncio.Event()
        self._dispatcher = dispatcher
        self._supervisor = supervisor
        self._starting: set[str] = set()
        self._tasks = Tasks()  # a start that has begun is finished, even if `run` is cancelled

    async def run(self, store: Database) -> None:
        while True:
            self.noted.clear()
            try:
                wait = await self._turn_over(store)
            except StorageError:
                wait = STORE_RETRY_SECONDS
            await wait_for_event(self.noted, wait)

    async def _turn_over(self, store: Database) -> float | None:
        """How long to wait before the next look."""
        begun, are_waiting = await store.read(reactions.runners)
        held = {jid for jid in begun if jid in self._starting or self._supervisor.holds(jid)}
        room = max(self._dispatcher.config.reactor_worker_threads - len(held), 0)
        if len(held) == len(begun) and not (are_waiting and room):
            return _POLL_SECONDS if are_waiting else STORE_RETRY_SECONDS if begun else None

        def turn_over(db: Connection) -> tuple[list[Fault], list[Noted]]:
            faults = reactions.close_runners(db, set(begun) - held)
            return reactions.report(db, faults), reactions.give_turns(db, room)

        by = masters.start_by() if self._dispatcher.config.store else None
        faults, given = await store.write(turn_over)
        log_faults(faults)
        for noted in given:
            self._starting.add(noted.job.jid)
            self._tasks.start(self._start(noted, by))
        return 0

    async def _start(self, noted: Noted, by: float | None) -> None:
        try:
            if job := self._dispatcher.sender.unseal(*noted):
                await self._supervisor.start(job, by=by)
            else:
                reason = "Not started: its pillar was sealed with a master key that is gone."
                await self._supervisor.refuse(noted.job, "failed", reason)
        finally:
            self._starting.discard(noted.job.jid)
