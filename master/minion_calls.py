"""All that an accepted minion can ask of the master. Each handler acts for the session's minion alone."""

import asyncio
import logging

from ..common.channel.endpoint import handler_table
from ..common.clock import uptime
from ..common.database import Database, StorageError
from ..common.errors import ProtocolError
from ..common.messages import Answer, Deliver, Grains, Hello, Ping, Taken
from .dispatch import RETRY_SECONDS, Dispatcher
from .fleet import Fleet
from .network.peer import Peer
from .store import minions

log = logging.getLogger(__name__)


class MinionCalls:
    def __init__(self, store: Database, fleet: Fleet, dispatcher: Dispatcher) -> None:
        self._store = store
        self._fleet = fleet
        self._dispatcher = dispatcher
        self.before_hello = handler_table({Ping: self._ping, Hello: self._hello})
        self._after_hello = handler_table(
            {
                Ping: self._ping,
                Grains: self._grains,
                Taken: lambda peer, message: dispatcher.taken(peer, message.jid),
                Answer: lambda peer, message: dispatcher.answered(peer, message.result),
                Deliver: self._deliver,
            }
        )

    def on_leave(self, peer: Peer) -> None:
        if self._fleet.online.get(peer.minion) is peer:
            self._fleet.left(peer)
            self._dispatcher.contact_lost(peer.minion)

    def _ping(self, peer: Peer, message: Ping) -> float:
        return uptime()

    def _hello(self, peer: Peer, hello: Hello) -> float:
        if not (hello.version + hello.ledger).isprintable():
            raise ProtocolError("a version or ledger id is not text")
        self._fleet.arrived(peer, hello)
        # Queued now, so that it is in the store before any job that is published for this session.
        recorded = self._store.write(minions.connected, peer.minion, self._fleet.contacts[peer.minion])
        self._store.write_unhurried(minions.set_grains, peer.minion, hello.grains)
        peer.allowed = self._after_hello
        peer.tasks.start(self._resume(peer, recorded))
        peer.settled.set()
        log.info("%s has connected from %s.", peer.minion, peer.connection.address)
        return uptime()

    async def _resume(self, peer: Peer, recorded: asyncio.Future[bool]) -> None:
        while True:
            try:
                has_new_ledger = await recorded
                break
            except StorageError:
                await asyncio.sleep(RETRY_SECONDS)
                recorded = self._store.write(minions.connected, peer.minion, self._fleet.contacts[peer.minion])
        if has_new_ledger:
            self._dispatcher.wake_all_watchers()
        await self._dispatcher.send_open_jobs(peer)

    def _grains(self, peer: Peer, message: Grains) -> asyncio.Future[None]:
        self._fleet.grains.set(peer.minion, message.grains)
        return self._store.write(minions.set_grains, peer.minion, message.grains)

    def _deliver(self, peer: Peer, message: Deliver) -> asyncio.Future[None]:
        return self._dispatcher.store_result(peer.minion, message.result)
