"""This master's place among the others: its heartbeat, and whether it leads."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import Callable, Coroutine
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from ...common.clock import uptime
from ...common.database import Connection, Database, LinkError, StorageError
from ...common.records import encode
from ..config import MasterConfig
from ..jobs.sealing import Sealer
from ..keys.keyring import Keyring
from ..store import claims, masters, portraits, rotation
from ..store.masters import Member
from ..store.opening import open_engine
from .alone import Alone, Duty

if TYPE_CHECKING:
    from ..store.postgres import Postgres

log = logging.getLogger(__name__)

BEAT_SECONDS = 1.0
_CUT_OFF_SECONDS = masters.GONE_SECONDS - masters.LEASE_SECONDS  # its minions move before they count as offline


class Membership(Alone):
    is_shared = True

    def __init__(self, config: MasterConfig, engine: "Postgres", sealer: Sealer) -> None:
        super().__init__(Database(engine))
        self.name = engine.master
        self.engine = engine
        self.sealer = sealer
        self.settled_store = self.store.guarded(masters.check_is_settled)
        self.member = Member(self.name, f"{socket.gethostname()}:{config.ret_port}")
        self.on_beat: Callable[[bool], None] = lambda after_gap: None
        self.on_cut_off: Callable[[], None] = lambda: None
        self._term = 0  # as the leader
        self._term_changed = asyncio.Event()
        self._is_hanging = False

    async def join(self, keyring: Keyring) -> None:
        """Raises ConfigError unless this master has the others' key."""

        def agree_on_key(db: Connection) -> str:
            finger = rotation.shared_finger(db)
            if not finger or not (masters.connected(db) or portraits.everyone(db)):  # nobody relies on that one
                rotation.set_shared_finger(db, finger := keyring.finger)
            return finger

        def first_beat(db: Connection) -> masters.Beat:
            if not masters.connected(db):
                claims.owe_every_start(db)
            return masters.beat(db, self.member)

        keyring.take_up(await self.store.write(agree_on_key))
        self._term, self.absent = await self.store.write(first_beat)

    def services(self) -> list[Coroutine[Any, Any, None]]:
        return [self._beat_regularly()]

    async def lead(self, duty: Duty) -> None:
        """Each of the duty's writes checks the term in its own transaction, so a former leader's all fail."""
        while True:
            term_changed = self._term_changed
            async with asyncio.TaskGroup() as group:
                work = group.create_task(self._perform(duty, self._term))
                await term_changed.wait()
                work.cancel()

    def check_in_touch(self) -> None:
        if self._is_hanging:
            raise LinkError("The master's PostgreSQL store has stopped answering, so nothing was run.")

    def tell(self, kind: str, *values: Any) -> None:
        self.store.write(masters.tell, self.name, self.sealer.close(encode([kind, *values])))

    async def _perform(self, duty: Duty, term: int) -> None:
        while term:
            with contextlib.suppress(StorageError):
                await duty(self.store.guarded(partial(masters.check_leads, name=self.name, term=term)))
            await asyncio.sleep(BEAT_SECONDS)

    async def _beat_regularly(self) -> None:
        last_beat, has_failed, unknown_commits = uptime(), False, 0
        if self._term:
            log.info("This master leads.")
        while True:
            await asyncio.sleep(BEAT_SECONDS)
            beat = self.store.write(masters.beat, self.member)
            while not (await asyncio.wait([beat], timeout=masters.LEASE_SECONDS))[0]:
                self._is_hanging = True
                self._missed_a_beat(last_beat)
            self._is_hanging = False
            try:
                term, self.absent = beat.result()
            except StorageError:
                has_failed = True
                self._missed_a_beat(last_beat)
                continue
            self._set_term(term)
            if has_failed:
                log.info("The store is back.")
            # A master skips its own announcements, so it would never act on a commit that it thinks has failed.
            is_in_doubt = unknown_commits != (unknown_commits := self.engine.unknown_commits)
            self.on_beat(has_failed or is_in_doubt or uptime() - last_beat > masters.LEASE_SECONDS)
            last_beat, has_failed = uptime(), False

    def _missed_a_beat(self, last_beat: float) -> None:
        self._set_term(0)
        if uptime() - last_beat > _CUT_OFF_SECONDS:
            self.on_cut_off()

    def _set_term(self, term: int) -> None:
        if term != self._term:
            log.info("This master leads." if term else "This master no longer leads.")
            self._term = term
            self._term_changed.set()
            self._term_changed = asyncio.Event()


async def joined(config: MasterConfig, keyring: Keyring) -> Membership:
    membership = Membership(config, cast("Postgres", await asyncio.to_thread(open_engine, config)), keyring.sealer)
    try:
        await membership.join(keyring)
    except StorageError:
        await membership.store.close()
        raise
    return membership
