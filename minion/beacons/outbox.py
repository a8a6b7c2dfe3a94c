"""One beacon's events on their way to the master, in order. A noisy beacon cannot push out another's.

They are sent from memory, so a full disk can be reported. The copy on disk is for a restart.
"""

import asyncio
import logging
from collections import deque

from ...common import limits
from ...common.database import Database
from ...common.errors import TronaError, UnavailableError
from ...common.messages import BeaconEvent
from ...common.tasks import Tasks, wait_for_event
from ..link.link import Link
from ..pillar import LivePillar
from . import stored

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.2


class Outbox:
    def __init__(self, link: Link, pillar: LivePillar, database: Database, tasks: Tasks) -> None:
        self.waiting: deque[BeaconEvent] = deque()
        self.dropped = 0  # since it was last empty
        self._link, self._pillar, self._database, self._tasks = link, pillar, database, tasks
        self._bytes = 0
        self._sending: asyncio.Task[None] | None = None

    def add(self, events: list[BeaconEvent]) -> None:
        """The oldest give way, so that the master ends up knowing how things stand."""
        self.waiting += events
        self._bytes += sum(len(event.data) for event in events)
        dropped = []
        while len(self.waiting) > limits.BEACON_BACKLOG or self._bytes > limits.BEACON_BACKLOG_BYTES:
            dropped.append(self._take_oldest())
        if dropped:
            if not self.dropped:
                log.warning("The beacon '%s' has too many events waiting. Its oldest are dropped.", dropped[0].name)
            self.dropped += len(dropped)
            self._database.write_unhurried(stored.remove, [event.token for event in dropped])
        if self.waiting and not (self._sending and not self._sending.done()):
            self._sending = self._tasks.start(self._send_all())

    def _take_oldest(self) -> BeaconEvent:
        self._bytes -= len(self.waiting[0].data)
        return self.waiting.popleft()

    async def _send_all(self) -> None:
        told = 0
        while self.waiting:
            await self._link.wait_until_ready()
            if self._pillar.packed is None and not await wait_for_event(self._pillar.caught_up, _RETRY_SECONDS):
                continue  # its secrets are yet to be known
            event, dropped = self.waiting[0], self.dropped
            try:
                tag, data = self._pillar.masked_text(event.tag), self._pillar.masked(event.data)
                message = BeaconEvent(name=event.name, tag=tag, data=data, token=event.token, dropped=dropped - told)
                await self._link.call(message)
                told = dropped
            except UnavailableError:
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            except TronaError as fault:
                log.error("The master has refused an event of the beacon '%s': %s", event.name, fault)
            if self.waiting and self.waiting[0] is event:
                self._database.write_unhurried(stored.remove, [self._take_oldest().token])
        self.dropped = 0
