"""All that an accepted minion can ask of the master. Each handler acts for the session's minion alone."""

import asyncio
import logging

from ..common.channel.endpoint import handler_table
from ..common.clock import uptime
from ..common.codec import check_nesting, pack, unpack_bounded
from ..common.database import STORE_RETRY_SECONDS, Database, StorageError
from ..common.errors import ProtocolError, UnavailableError, UsageError
from ..common.messages import Answer, BeaconEvent, Condition, Deliver, Grains, Hello, Ping, Progress, SendEvent, Taken
from .content import Content
from .events.rules import LONGEST_TAG, check_form, check_is_free
from .fleet import Fleet
from .jobs.dispatch import Dispatcher
from .network.peer import Peer
from .network.quota import RateLimit
from .store import events, health, minions

log = logging.getLogger(__name__)

_BURST_SECONDS = 10


class MinionCalls:
    def __init__(self, store: Database, fleet: Fleet, dispatcher: Dispatcher, content: Content) -> None:
        self._pinning = content.pinning
        self._store = store
        self._fleet = fleet
        self._dispatcher = dispatcher
        self._rates: dict[str, RateLimit] = {}
        self.before_hello = handler_table({Ping: self._ping, Hello: self._hello})
        self._after_hello = handler_table(
            {
                Ping: self._ping,
                Grains: self._grains,
                Taken: lambda peer, message: dispatcher.taken(peer, message.jid),
                Answer: lambda peer, message: dispatcher.answered(peer, message.result),
                Deliver: self._deliver,
                Progress: lambda peer, message: dispatcher.progress(peer.minion, message),
                SendEvent: self._send_event,
                BeaconEvent: self._beacon_event,
                Condition: self._condition,
                **content.for_minions,
            }
        )

    def on_leave(self, peer: Peer) -> None:
        if self._fleet.online.get(peer.minion) is peer:
            self._fleet.left(peer)
            self._dispatcher.overdue.contact_lost(peer.minion)

    def _ping(self, peer: Peer, message: Ping) -> float:
        return uptime()

    def _hello(self, peer: Peer, hello: Hello) -> float:
        if not (hello.version + hello.ledger).isprintable():
            raise ProtocolError("a version or ledger id is not text")
        self._fleet.arrived(peer, hello)
        self._pinning.grains_arrived(peer.minion, names_resolved=hello.names_resolved)
        # Queued now, so that it is in the store before any job that is published for this session.
        recorded = self._store.write(minions.connected, peer.minion, self._fleet.contacts[peer.minion])
        self._store.write_unhurried(minions.set_grains, peer.minion, hello.spelled_grains or hello.grains)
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
                await asyncio.sleep(STORE_RETRY_SECONDS)
                recorded = self._store.write(minions.connected, peer.minion, self._fleet.contacts[peer.minion])
        if has_new_ledger:
            self._dispatcher.changed()
        self._dispatcher.rollouts.look_at()
        await self._dispatcher.sender.send_open_jobs(peer)

    def _grains(self, peer: Peer, message: Grains) -> asyncio.Future[None]:
        self._fleet.grains.set(peer.minion, grains := message.spelled_grains or message.grains)
        self._pinning.grains_arrived(peer.minion, names_resolved=message.names_resolved)
        return self._store.write(minions.set_grains, peer.minion, grains)

    def _deliver(self, peer: Peer, message: Deliver) -> asyncio.Future[None]:
        if message.result.job:
            self._count_event(peer.minion)
        return asyncio.shield(self._dispatcher.store_result(peer.minion, message.result))

    def _send_event(self, peer: Peer, event: SendEvent) -> asyncio.Future[None]:
        check_is_free(event.tag)
        self._checked_data(event.tag, event, peer.minion)
        return self._store.write(
            events.append_from_minion, peer.minion, event.tag, event.data, event.token, event.depth
        )

    def _beacon_event(self, peer: Peer, event: BeaconEvent) -> asyncio.Future[None]:
        """Beacons have a rate of their own, so a busy one cannot hold up the minion's results."""
        tag = f"salt/beacon/{peer.minion}/{event.name}/{event.tag}"[:LONGEST_TAG]
        if not isinstance(data := self._checked_data(tag, event, f"{peer.minion}/beacons"), dict):
            raise UsageError("A beacon's event must be a map.")
        packed = pack(data | {"dropped": event.dropped}) if event.dropped else event.data
        return self._store.write(events.append_from_minion, peer.minion, tag, packed, event.token)

    def _checked_data(self, tag: str, event: SendEvent | BeaconEvent, counted_as: str) -> object:
        check_form(tag, event.token, event.data)
        self._count_event(counted_as)
        check_nesting(data := unpack_bounded(event.data), "The event's data")
        return data

    def _condition(self, peer: Peer, condition: Condition) -> asyncio.Future[None]:
        self._count_event(peer.minion)
        return self._store.write(health.set_condition, peer.minion, condition)

    def _count_event(self, minion: str) -> None:
        """Counted by id and not by session, so that reconnecting gains nothing."""
        rate = self._dispatcher.config.max_event_rate
        if minion not in self._rates or self._rates[minion].per_second != rate:
            self._rates[minion] = RateLimit(rate, burst=max(rate * _BURST_SECONDS, 1))
        if not self._rates[minion].allows():
            raise UnavailableError(f"This minion is past max_event_rate: {rate:g} events and own jobs a second.")
