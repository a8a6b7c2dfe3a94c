"""The mine: who matches, and what the asker may see."""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from typing import Any

from ..common import limits
from ..common.database import Database
from ..common.errors import TronaError, UnavailableError, UsageError
from ..common.messages import MineGet, MineSend
from ..common.pillar.context import WatchedGrains
from ..common.targeting.population import OneHost
from ..common.targeting.target import Target
from .config import MasterConfig
from .fleet import Fleet
from .network.quota import RateLimit
from .pillar.pinning import Pinning
from .pillar.service import Pillars
from .store import mine

_MATCH_SHARE = 0.05  # of the master's time, for any one minion's targets


class Mine:
    def __init__(self, config: MasterConfig, store: Database, fleet: Fleet, pinning: Pinning, pillars: Pillars) -> None:
        self.config = config
        self._store = store
        self._fleet = fleet
        self._pinning = pinning
        self._pillars = pillars
        self._match_time: dict[str, RateLimit] = {}

    async def get(self, request: MineGet, asker: str | None, *, may_render: bool = True) -> list[Any]:
        """Name, minion, age in seconds and packed value of each entry. An operator, with no `asker`, sees all."""
        nodegroups = self.config.nodegroup_expressions
        with self._charged_to(asker):
            target = Target(request.tgt, request.tgt_type, nodegroups, exact_pillar=asker is not None)
        if target.reads_pillar and may_render:
            await self._pillars.render_missing(self._fleet.ids)
        with self._charged_to(asker):
            owners = set(target.select(self._fleet))
            undecided = self._fleet.undecided_by(target) if may_render else frozenset()
        # One that has changed its grains is not trusted, and must not be able to fail the others' jobs.
        if undecided and (
            rows := await self._store.read(mine.get, request.names, {*undecided - self._pinning.waiting().keys()})
        ):
            raise TronaError(f"The pillar of {rows[0][1]} does not render, so the target may or may not match it.")
        rows = await self._store.read(mine.get, request.names, owners)
        if asker and (rules := {(tgt, tgt_type) for _, _, _, tgt, tgt_type, _ in rows if tgt is not None}):
            grains = (await self._pinning.trusted(asker)).grains
            allowed = {rule for rule in rules if self._allows(*rule, asker, grains, rows)}
            rows = [row for row in rows if row[3] is None or row[3:5] in allowed]
        return [(name, minion, time.time() - written, value) for name, minion, written, _, _, value in rows]

    def send(self, minion: str, message: MineSend) -> asyncio.Future[None]:
        for name, entry in message.entries.items():
            if not f"{name}{entry.allow_tgt}{entry.allow_tgt_type}".isprintable():
                raise UsageError("A mine entry's name and allow_tgt are printable text.")
            if entry.allow_tgt is not None:
                self._pin_grains_of(entry.allow_tgt, entry.allow_tgt_type, minion)
        return self._store.write(mine.put, minion, message.entries, replace_all=message.replace_all)

    def _pin_grains_of(self, tgt: str, tgt_type: str, author: str) -> None:
        """Now, and not at a minion's first read, by when it may have changed them to fit."""
        watched = WatchedGrains({})
        with self._charged_to(author):
            Target(tgt, tgt_type, self.config.nodegroup_expressions).select(OneHost(author, watched))
        self._pinning.pin_for_all(watched.read)

    def _allows(self, tgt: str, tgt_type: str, asker: str, grains: dict[str, Any], rows: list[Any]) -> bool:
        """Judged on the asker's pinned grains. The time is the author's to pay, and a bad rule allows nobody."""
        watched, author = WatchedGrains(grains), next(row[1] for row in rows if row[3:5] == (tgt, tgt_type))
        host = OneHost(asker, watched, lambda: self._fleet.pillars.grains.of(asker))
        try:
            with self._charged_to(author):
                return bool(Target(tgt, tgt_type, self.config.nodegroup_expressions).select(host))
        except TronaError:
            return False
        finally:
            self._pinning.pin(asker, watched.read, grains)

    @contextlib.contextmanager
    def _charged_to(self, minion: str | None) -> Iterator[None]:
        if minion is None:
            yield
            return
        allowance = self._match_time.setdefault(minion, RateLimit(_MATCH_SHARE, burst=2 * limits.MATCH_SECONDS))
        if not allowance.allows(0):
            raise UnavailableError(
                "This minion's mine targets have taken too much of the master's time. Simplify them."
            )
        start = time.thread_time()
        try:
            yield
        finally:
            allowance.charge(time.thread_time() - start)
