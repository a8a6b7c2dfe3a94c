"""Moving minions to the master's current key. Each is told inside a session that a key which it trusts has opened."""

import asyncio
import contextlib
import logging
from collections.abc import Iterable

from ...common.database import Database
from ...common.errors import TronaError, UnavailableError
from ...common.messages import NextKey
from ..network.peer import Peer
from ..store import rotation
from .keyring import Keyring

log = logging.getLogger(__name__)

_ANSWER_SECONDS = 5.0


class Handover:
    def __init__(self, store: Database, keyring: Keyring) -> None:
        self._store = store
        self._keyring = keyring

    def begin(self, peer: Peer) -> asyncio.Task[None] | None:
        return peer.tasks.start(self._move(peer)) if self._keyring.former else None

    async def move_all(self, peers: Iterable[Peer]) -> None:
        """Returns when they have answered, or soon. A slow one still moves."""
        if moving := [task for peer in peers if (task := self.begin(peer))]:
            await asyncio.wait(moving, timeout=_ANSWER_SECONDS)

    async def _move(self, peer: Peer) -> None:
        with contextlib.suppress(UnavailableError):  # it stays listed as behind, and is told on its next session
            can_follow = await self._tell(peer)
            await self._store.write(rotation.note_trust, peer.minion, peer.key, peer.master_finger, can_follow)

    async def _tell(self, peer: Peer) -> bool:
        if peer.master_finger not in (finger := self._keyring.finger, self._keyring.staged):
            try:
                await peer.call(NextKey(key=self._keyring.public))
            except UnavailableError:
                raise
            except TronaError:
                log.warning("%s needs a former key of the master's until it is upgraded.", peer.minion)
                return False
            peer.master_finger = finger
        return True
