"""From a proved key to a session that may take jobs, and back when the operator says so."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import msgspec

from ...common.channel.endpoint import Handlers
from ...common.channel.session import Session
from ...common.channel.wire import Connection
from ...common.database import Database, StorageError
from ...common.errors import TronaError
from ...common.messages import Ping, Standing
from ..config import MasterConfig
from ..fleet import Fleet
from ..network.gateway import Gateway
from ..network.peer import Identity, Peer
from ..network.quota import Budgets, RateLimit
from ..store import health, keys
from . import inquiries
from .handover import Handover
from .keyring import Keyring
from .preseeding import Seeds

log = logging.getLogger(__name__)

MOST_PENDING_SESSIONS = 1000
CLONE_CHECK_SECONDS = 2.0
_HELLO_SECONDS = 3.0
_REFUSALS = {
    "rejected": "the master has rejected this minion's key",
    "denied": "the master holds another key under this id. If this host replaces it, use trona-key --replace there",
    "cloned": "another host is connected with this id and key. Give a cloned host its own id, and delete its key files",
    None: "the master holds too many unaccepted keys (max_pending_keys)",
}


class Enrolment:
    def __init__(
        self,
        config: MasterConfig,
        store: Database,
        fleet: Fleet,
        keyring: Keyring,
        handlers: Handlers,
        on_leave: Callable[[Peer], None],
    ) -> None:
        self.config = config
        self.keyring = keyring
        self.gateway = Gateway(keyring, self._on_session)
        self._handover = Handover(store, keyring)
        self.is_connected_elsewhere: Callable[[str], Awaitable[bool]] | None = None  # at another master
        self._store = store
        self._fleet = fleet
        self._handlers = handlers
        self._on_leave = on_leave
        self._seeds = Seeds(config.pki_path)
        self._seeding = asyncio.Lock()
        self._accepted: dict[str, Peer] = {}
        self._pending: dict[str, Peer] = {}
        self._budgets = Budgets()
        self._complaints = RateLimit(per_second=1, burst=100)

    async def change_keys(self, action: str, chosen: list[tuple[str, bytes]], user: str) -> list[str]:
        """Returns once the change is in force: a minion that was waiting is ready for jobs."""
        changed = await self._store.write(keys.change, action, chosen, user)
        welcomed = [peer for minion, key in changed if (peer := self._apply(action, minion, key))]
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_HELLO_SECONDS):
                for peer in welcomed:
                    await peer.settled.wait()
        return [minion for minion, _ in changed]

    def follow_keys(self, minion: str, states: Mapping[bytes, str]) -> None:
        """What the store holds under this id, which another master may have changed."""
        held, waiting = self._fleet.keys.get(minion), self._pending.get(minion)
        accepted = next((key for key, state in states.items() if state == "accepted"), None)
        if accepted and accepted != held:
            self._apply("accept", minion, accepted)
        elif held and not accepted:
            self._apply("delete", minion, held)
        elif waiting and states.get(waiting.key) != "pending":
            self._apply("delete", minion, waiting.key)

    async def has_live_session(self, minion: str) -> bool:
        """At this master. One that fails a ping is closed."""
        while rival := self._accepted.get(minion):
            if await _answers_ping(rival):
                return True
            rival.close("a newer connection has replaced it")
        return False

    def close_sessions(self, reason: str) -> None:
        for peer in [*self._accepted.values(), *self._pending.values()]:
            peer.close(reason)

    async def accept_waiting(self) -> None:
        await self.change_keys("accept", [(peer.minion, peer.key) for peer in self._pending.values()], "auto_accept")

    async def take_seeds(self) -> None:
        async with self._seeding:
            if seeds := await asyncio.to_thread(self._seeds.read):
                for minion, key in await self._store.write(keys.preseed, seeds.values()):
                    self._apply("accept", minion, key)
                for path in seeds:
                    path.unlink(missing_ok=True)

    async def announce_key(self) -> None:
        await self._handover.move_all([*self._accepted.values(), *self._pending.values()])

    async def reload_keys(self) -> None:
        before = self.keyring.finger
        self.keyring.load()
        if self.keyring.finger != before:
            await self.announce_key()

    def _on_session(self, connection: Connection, session: Session, identity: Identity, join_secret: bytes) -> None:
        peer = Peer(connection, session, identity, self._budgets, self._on_close)
        peer.tasks.start((self._answer_inquiry if peer.only_asks else self._admit)(peer, join_secret))

    async def _answer_inquiry(self, peer: Peer, join_secret: bytes) -> None:
        if self._complaints.allows():
            log.info("A host at %s asks about its key for %s.", peer.connection.address, peer.minion)
        try:
            await self.take_seeds()
            standing = await self._store.write(inquiries.rehearse, peer.minion, peer.key, join_secret, self.config)
        except (StorageError, OSError):
            peer.close("the master cannot use its store now")
            return
        rival = self._accepted.get(peer.minion) if standing.prospect == "accepted" else None
        standing = inquiries.answer("cloned") if rival and await _answers_ping(rival) else standing
        peer.dismiss(msgspec.structs.replace(standing, store=self._fleet.store_id))

    async def _admit(self, peer: Peer, join_secret: bytes) -> None:
        if self._fleet.keys.get(peer.minion) != peer.key:
            try:
                await self.take_seeds()
                state, token_fault = await asyncio.shield(self._record_key(peer, join_secret))
            except (StorageError, OSError) as fault:
                log.error("The key of %s was not stored: %s", peer.minion, fault)
                peer.dismiss(Standing(state="refused", reason="the master cannot store keys now"))
                return
            if token_fault and self._complaints.allows():
                log.warning("The join token of %s (%s) %s.", peer.minion, peer.connection.address, token_fault)
            if state == "pending":
                self._hold(peer, token_fault)
                return
            if state != "accepted":
                self._refuse(peer, state, token_fault)
                return
        try:
            is_clone = self.is_connected_elsewhere and await self.is_connected_elsewhere(peer.minion)
        except StorageError:
            peer.close("the master cannot use its store now")
            return
        if is_clone or await self.has_live_session(peer.minion):
            self._store.write_unhurried(health.note_clone, peer.minion, peer.connection.address)
            self._refuse(peer, "cloned")
        elif self._fleet.keys.get(peer.minion) == peer.key:
            self._welcome(peer)
        else:
            peer.close("its key was removed")

    def _record_key(self, peer: Peer, join_secret: bytes) -> asyncio.Future[keys.Admission]:
        def remember(stored: asyncio.Future[Any]) -> None:
            if not stored.exception() and stored.result().state == "accepted":
                self._apply("accept", peer.minion, peer.key)

        config = self.config
        stored = self._store.write(
            keys.admit, peer.minion, peer.key, join_secret, config.auto_accept, config.max_pending_keys
        )
        stored.add_done_callback(remember)
        return stored

    def _hold(self, peer: Peer, token_fault: str) -> None:
        standing = Standing(
            state="pending", reason="its key is pending", token_fault=token_fault, store=self._fleet.store_id
        )
        if self._fleet.keys.get(peer.minion) == peer.key:  # accepted in the same commit
            peer.close("its key has just been accepted")
        elif peer.minion in self._pending or len(self._pending) >= MOST_PENDING_SESSIONS:
            peer.dismiss(standing)
        else:
            if self._complaints.allows():
                log.info("The key of %s (%s) is pending.", peer.minion, peer.connection.address)
            self._pending[peer.minion] = peer
            self.gateway.welcome(peer.connection)
            peer.notify(standing)
            self._handover.begin(peer)

    def _welcome(self, peer: Peer) -> None:
        self._accepted[peer.minion] = peer
        self.gateway.welcome(peer.connection)
        peer.welcome(self._handlers, self._fleet.store_id)
        self._handover.begin(peer)

    def _refuse(self, peer: Peer, why: str | None, token_fault: str = "") -> None:
        if self._complaints.allows():
            log.warning("Refused %s from %s: %s.", peer.minion, peer.connection.address, _REFUSALS[why])
            if why == "cloned":
                self._store.write_unhurried(keys.note_attempt, peer.minion, peer.key, why)
        peer.dismiss(Standing(state="refused", reason=_REFUSALS[why], token_fault=token_fault))

    def _apply(self, action: str, minion: str, key: bytes) -> Peer | None:
        """Bring memory and sessions in line with the store. Gives the session that this welcomed."""
        accepting, held = action == "accept", self._fleet.keys.get(minion)
        removed = Standing(state="refused", reason="the master has removed or rejected this minion's key")
        if held and (held != key if accepting else held == key):
            self._fleet.forget(minion)
            if peer := self._accepted.pop(minion, None):
                self._on_leave(peer)
                peer.dismiss(removed)
        if accepting:
            self._fleet.keys[minion] = key
        waiting = self._pending.get(minion)
        if waiting and (accepting or waiting.key == key):
            del self._pending[minion]
            if accepting and waiting.key == key:
                self._welcome(waiting)
                return waiting
            waiting.dismiss(removed)
        return None

    def _on_close(self, peer: Peer, reason: str) -> None:
        self.gateway.forget(peer.connection)
        if self._pending.get(peer.minion) is peer:
            del self._pending[peer.minion]
        elif self._accepted.get(peer.minion) is peer:
            del self._accepted[peer.minion]
            log.info("%s has disconnected: %s.", peer.minion, reason)
            self._on_leave(peer)


async def _answers_ping(peer: Peer) -> bool:
    try:
        await asyncio.wait_for(peer.call(Ping()), CLONE_CHECK_SECONDS)
    except (TronaError, TimeoutError):
        return False
    return True
