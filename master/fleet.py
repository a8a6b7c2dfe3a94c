"""The accepted minions, as the master knows them now: who is online, and with what grains."""

import asyncio
import contextlib
import socket
import time
from collections.abc import Callable, Iterable, Set
from typing import Any

from ..common.database import StorageError
from ..common.messages import Hello
from ..common.targeting.target import Target
from .cluster.alone import Alone
from .grain_index import GrainIndex
from .network.peer import Peer
from .store import counters, keys, minions
from .store.minions import Contact
from .store.targets import CONTACT_GRACE_SECONDS

_LAST_SEEN_SECONDS = 300


class _Indexed:
    """The accepted minions as a population for targets, with one index in the place of grains."""

    def __init__(self, accepted: dict[str, bytes], grains: GrainIndex) -> None:
        self.keys = accepted
        self.grains = grains
        self.pillars = self

    @property
    def ids(self) -> Set[str]:
        return self.keys.keys()

    def by_grain(self, name: str) -> Iterable[tuple[Any, Set[str]]]:
        return self.grains.by_grain(name)

    def grain_names(self, like: str) -> Iterable[str]:
        return self.grains.names(like)


class Fleet(_Indexed):
    def __init__(self, cluster: Alone) -> None:
        super().__init__({}, GrainIndex())
        self.pillars = _Indexed(self.keys, GrainIndex(trusted=True))  # each minion's last render
        self.on_forget: list[Callable[[str], None]] = []
        self.on_offline: Callable[[str], None] = lambda minion: None
        self.contacts: dict[str, Contact] = {}
        self.online: dict[str, Peer] = {}  # at this master
        self.cluster = cluster
        self.store_id = ""  # as minions are told it
        self._store = cluster.store

    async def load(self, port: int) -> None:
        with contextlib.suppress(*() if self.cluster.is_shared else [StorageError]):  # it starts on a full disk too
            number = await self._store.read(counters.get, "store") or await self._store.write(counters.name_store)
            # A copy of a file, as from a backup, has the same number and is another store.
            self.store_id = str(number) if self.cluster.is_shared else f"{number} {socket.gethostname()}:{port}"
        self.keys |= await self._store.read(keys.accepted)
        self.contacts = await self._store.read(minions.contacts)
        for minion, packed in (await self._store.read(minions.all_grains)).items():
            self.grains.set(minion, packed, is_checked=True)

    def undecided_by(self, target: Target) -> Set[str]:
        """The minions that may match, but whose pillar has not rendered since the master's start."""
        if not target.reads_pillar:
            return frozenset()
        return target.undecided(
            self, {each for each in self.ids if each in self.grains and each not in self.pillars.grains}
        )

    def is_online(self, minion: str) -> bool:
        """At any master."""
        if minion in self.online:
            return True
        master = self.contacts[minion].master if self.is_expected(minion) else self.cluster.name
        return master != self.cluster.name and master not in self.cluster.absent

    def adopt(self, minion: str, contact: Contact | None, grains: bytes | None) -> None:
        """What the store holds. Of a minion that is here, or was last, this master knows better."""
        if minion in self.online:
            return
        if contact and contact.master == self.cluster.name:
            if contact.online:  # the write that said otherwise has failed, or is yet to come
                self._set_offline(minion, time.time())
        elif contact:
            self.contacts[minion] = contact
            if grains:
                self.grains.set(minion, grains, is_checked=True)

    def is_expected(self, minion: str) -> bool:
        """Whether the minion was online when its master stopped, and has time left to come back."""
        return minion in self.contacts and self.contacts[minion].online

    def arrived(self, peer: Peer, hello: Hello) -> None:
        self.grains.set(peer.minion, hello.spelled_grains or hello.grains)
        self.online[peer.minion] = peer
        self.contacts[peer.minion] = Contact(
            True, time.time(), peer.connection.address, hello.version, hello.ledger, self.cluster.name
        )

    def left(self, peer: Peer) -> None:
        del self.online[peer.minion]
        self._set_offline(peer.minion, time.time() - (time.monotonic() - peer.connection.last_heard))

    def forget(self, minion: str) -> None:
        self.keys.pop(minion, None)
        self.contacts.pop(minion, None)
        self.grains.remove(minion)
        self.pillars.grains.remove(minion)
        for forget in self.on_forget:
            forget(minion)

    async def keep_presence(self) -> None:
        try:
            await asyncio.sleep(CONTACT_GRACE_SECONDS)
            for minion, contact in self.contacts.items():
                if contact.online and contact.master == self.cluster.name and minion not in self.online:
                    self._set_offline(minion, contact.last_seen)
            while True:
                await asyncio.sleep(_LAST_SEEN_SECONDS)
                self._store.write_unhurried(minions.seen_now, list(self.online))
        finally:
            self._store.write_unhurried(minions.seen_now, list(self.online))

    def _set_offline(self, minion: str, last_seen: float) -> None:
        if contact := self.contacts.get(minion):
            self.contacts[minion] = contact._replace(online=False, last_seen=last_seen)
            self._store.write_unhurried(minions.disconnected, minion, last_seen, self.cluster.name)
            self.on_offline(minion)
