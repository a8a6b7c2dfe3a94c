"""Keeps this master's memory and sessions in line with what the other masters commit."""

import asyncio
import contextlib
import logging
from collections.abc import Coroutine, Iterable
from typing import Any

from ...common.clock import uptime
from ...common.database import Database, StorageError
from ...common.jobs.model import Result
from ...common.messages import Progress
from ...common.records import from_plain
from ..content import Content
from ..fleet import Fleet
from ..jobs.dispatch import Dispatcher
from ..keys.enrolment import CLONE_CHECK_SECONDS, Enrolment
from ..store import masters, portraits
from .membership import BEAT_SECONDS, Membership
from .notes import Notes

log = logging.getLogger(__name__)

_PORTRAITS_AT_ONCE = 500


class Follower:
    def __init__(
        self, membership: Membership, fleet: Fleet, enrolment: Enrolment, dispatcher: Dispatcher, content: Content
    ) -> None:
        self._name = membership.name
        self._store = membership.store
        self._membership = membership
        self._fleet = fleet
        self._enrolment = enrolment
        self._dispatcher = dispatcher
        self._content = content
        self._place: int | None = None  # the last announcement read; None while all must be read again
        self._started = uptime()
        self._has_gap = False
        self._in_doubt: set[str] = set()  # minions
        self._has_news = asyncio.Event()
        self.notes = notes = Notes(membership, self._has_news.set, self._catch_up_soon)
        watchers = dispatcher.watchers
        notes.handlers |= {
            "progress": lambda minion, message: watchers.progress(minion, from_plain(message, Progress)),
            "revealed": lambda job, minion, result: watchers.reveal(job, minion, from_plain(result, Result)),
            "pillar": content.pillars.rendered_elsewhere,
        }
        notes.answerers["session"] = enrolment.has_live_session
        enrolment.is_connected_elsewhere = self._is_connected_elsewhere
        membership.on_beat = lambda after_gap: self._catch_up_soon() if after_gap else self._has_news.set()
        # Another master may still reach the store, and this one no longer hears of revoked keys.
        membership.on_cut_off = lambda: enrolment.close_sessions("this master has lost its store")
        fleet.on_offline = self._read_again

    def services(self) -> list[Coroutine[Any, Any, None]]:
        return [self.notes.listen(), self._follow(), self._membership.lead(self._clear_away)]

    def _catch_up_soon(self) -> None:
        self._has_gap = True
        self._has_news.set()

    def _read_again(self, minion: str) -> None:
        """It has left, perhaps for a master whose announcement was passed over while it seemed to be here."""
        self._in_doubt.add(minion)
        self._has_news.set()

    async def _follow(self) -> None:
        while await self._has_news.wait():
            self._has_news.clear()
            place, self._has_gap = None if self._has_gap else self._place, False
            try:
                self._place, news = await self._store.glance(masters.news_after, place, self._name)
                await (self._catch_up() if news is None else self._take(news))
            except StorageError:
                self._place = None

    async def _take(self, news: masters.Subjects) -> None:
        dispatcher = self._dispatcher
        if news:
            self._store.committed_elsewhere()
        in_doubt, self._in_doubt = self._in_doubt, set()
        await self._refresh({*in_doubt, *news.get("minion", ())})
        for job in news.get("rollout", ()):
            dispatcher.rollouts.add(job)
        dispatcher.changed(news.get("event", ()))
        for job, minions, are_queued in news.get("send", ()):
            dispatcher.sender.send_stored(job, minions, are_queued=are_queued)

    async def _catch_up(self) -> None:
        await self._refresh({*self._fleet.ids, *await self._store.read(portraits.everyone)})
        self._content.pillars.forget_all_but(self._fleet.online)
        self._store.committed_elsewhere()
        await self._dispatcher.catch_up()

    async def _refresh(self, minions: Iterable[str]) -> None:
        """Read as a write, so that it comes back in order with this master's own changes, and undoes none."""
        fleet, names = self._fleet, list(minions)
        for start in range(0, len(names), _PORTRAITS_AT_ONCE):
            some = names[start : start + _PORTRAITS_AT_ONCE]
            recorded = {peer for minion in some if (peer := fleet.online.get(minion)) and peer.is_resumed}
            for minion, portrait in (await self._store.write(portraits.of, some)).items():
                self._enrolment.follow_keys(minion, portrait.keys)
                peer = fleet.online.get(minion)
                if peer in recorded and peer and not portrait.is_online_at(self._name):
                    peer.close("the store says that it has left this master")
                if minion in fleet.ids:
                    fleet.adopt(minion, portrait.contact, portrait.grains)
                    self._content.pinning.adopt(minion, portrait.pins)
        if names:
            self._dispatcher.rollouts.look_at()

    async def _is_connected_elsewhere(self, minion: str) -> bool:
        """Its key and pins are read afresh too, since another master may have changed them a moment ago."""
        await self._refresh([minion])
        contact = self._fleet.contacts.get(minion)
        if not (contact and contact.online and contact.master != self._name):
            return False
        return bool(await self.notes.ask(contact.master, "session", minion, seconds=CLONE_CHECK_SECONDS + 0.5))

    async def _clear_away(self, store: Database) -> None:
        while True:
            await asyncio.sleep(BEAT_SECONDS)
            with contextlib.suppress(StorageError):
                if orphans := await store.write(masters.clear_away, uptime() - self._started):
                    log.warning("A master has gone, and %d of its minions have not come to another.", len(orphans))
                    await self._refresh(orphans)
