"""The daemon's beacons: which are to run, what becomes of their events, and what `beacons.*` asks."""

import asyncio
import contextlib
import logging
import os
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from ...common import limits
from ...common.database import Database, StorageError
from ...common.errors import UsageError
from ...common.jobs.workers import Workers
from ...common.messages import MOST_TROUBLES, BeaconEvent, BeaconTrouble
from ...common.scheduling import state
from ...common.scheduling.calls import Edit
from ...common.scheduling.definitions import Definitions
from ...common.tasks import Tasks, wait_for_event
from ..link.link import Link
from ..pillar import LivePillar
from . import stored
from .definitions import BeaconDefinitions
from .keeper import Keeper
from .outbox import Outbox
from .report import Report
from .settings import Beacon, parse

log = logging.getLogger(__name__)

_START_SECONDS = 5
_STOP_SECONDS = 2


class Beacons:
    """Its caller makes one change at a time."""

    def __init__(
        self, link: Link, pillar: LivePillar, database: Database, workers: Workers, setup: Callable[[], list[bytes]]
    ) -> None:
        self._pillar, self._database, self._workers, self._setup = pillar, database, workers, setup
        self._definitions: Definitions = BeaconDefinitions({}, {})
        self._tasks = Tasks()
        self._keepers: dict[str, tuple[Keeper, asyncio.Task[None]]] = {}
        self._outboxes: dict[str, Outbox] = defaultdict(lambda: Outbox(link, pillar, database, self._tasks))
        self._memories: dict[str, stored.Remembered] = {}
        self._invalid: dict[str, str] = {}

    async def open(self) -> None:
        self._memories = await self._database.read(stored.memories)
        for event in await self._database.read(stored.waiting):
            self._outboxes[event.name].add([event])
        changes = await self._database.read(state.changes, stored.CHANGES_TABLE)
        self._load(BeaconDefinitions(self._pillar.whole_beacons(), changes))

    async def close(self) -> None:
        self._tasks.cancel()
        await self._tasks.finish(_STOP_SECONDS)

    def reconfigure(self, *, is_code_new: bool) -> None:
        self._load(BeaconDefinitions(self._pillar.whole_beacons(), self._definitions.changes), is_code_new=is_code_new)

    def troubles(self) -> dict[str, BeaconTrouble]:
        troubles: dict[str, BeaconTrouble] = {name: "flooded" for name, box in self._outboxes.items() if box.dropped}
        troubles |= {name: keeper.trouble for name, (keeper, _) in self._keepers.items() if keeper.trouble}
        troubles |= dict.fromkeys(self._invalid, "invalid")
        return {name[:100]: trouble for name, trouble in sorted(troubles.items())[:MOST_TROUBLES]}

    def listing(self) -> dict[str, Any]:
        entries = {
            name: {"definition": definition, "status": self._status(name)}
            for name, definition in self._definitions.all().items()
        }
        return {"enabled": self._definitions.is_enabled, "entries": entries}

    async def edit(self, edit: Edit) -> None:
        """Returns once the beacons have begun to watch, so that what the operator does next is seen."""
        edited = self._definitions.edited(edit.action, edit.name, edit.settings)
        if not edit.test:
            await self._database.write(state.save_changes, edited.changes, stored.CHANGES_TABLE)
            before = set(self._keepers.values())
            self._load(edited)
            started = set(self._keepers.values()) - before
            await asyncio.gather(*(wait_for_event(keeper.has_tried, _START_SECONDS) for keeper, _ in started))

    def _status(self, name: str) -> dict[str, Any]:
        status: dict[str, Any] = {"state": "disabled"}
        if name in self._invalid:
            status = {"state": "invalid", "fault": self._invalid[name]}
        elif name in self._keepers:
            keeper, task = self._keepers[name]
            sound = "done" if task.done() else "running" if keeper.has_tried.is_set() else "starting"
            status = {"state": keeper.trouble or sound} | ({"fault": keeper.fault} if keeper.fault else {})
            if keeper.process and keeper.process.is_alive():
                status["pid"] = keeper.process.pid
        return status | {"waiting": len(self._outboxes[name].waiting) if name in self._outboxes else 0}

    def _load(self, definitions: Definitions, *, is_code_new: bool = False) -> None:
        """A beacon whose config is the same carries on, and so misses nothing."""
        self._definitions, entries = definitions, definitions.all()
        self._database.write_unhurried(state.save_changes, definitions.changes, stored.CHANGES_TABLE)
        if gone := self._memories.keys() - entries.keys():
            self._memories = {name: kept for name, kept in self._memories.items() if name in entries}
            self._database.write_unhurried(stored.forget, gone)
        enabled = {name: entry["config"] for name, entry in entries.items() if entry.get("enabled", True)}
        wanted = self._valid(enabled if definitions.is_enabled else {})
        for name, (keeper, task) in list(self._keepers.items()):
            is_same = keeper.beacon == wanted.get(name) and keeper.config == enabled[name]
            if not is_same or (is_code_new and keeper.beacon.options is None):
                task.cancel()
                del self._keepers[name]
        for name, beacon in wanted.items():
            if name not in self._keepers:
                module, memory = self._memories.get(name, ("", {}))
                memory = memory if module == beacon.module else {}
                keeper = Keeper(beacon, enabled[name], memory, self._workers, self._setup, self._take)
                self._keepers[name] = keeper, self._tasks.start(keeper.run())

    def _valid(self, configs: dict[str, Any]) -> dict[str, Beacon]:
        beacons, logged, self._invalid = {}, self._invalid, {}
        for name, config in configs.items():
            try:
                beacons[name] = parse(name, config, self._pillar.config)
            except UsageError as fault:
                self._invalid[name] = self._pillar.masked_text(str(fault))
                if logged.get(name) != self._invalid[name]:
                    log.error("The beacon %r does not run: %s", name, self._invalid[name])
        return beacons

    async def _take(self, beacon: Beacon, report: Report) -> None:
        name, remembered = beacon.name, stored.Remembered(beacon.module, report.memory)
        if not report.events and self._memories.get(name) == remembered:
            return
        self._memories[name] = remembered
        events = [BeaconEvent(name=name, tag=tag, data=data, token=os.urandom(12).hex()) for tag, data in report.events]
        written = self._database.write(stored.note, name, remembered, events[-limits.BEACON_BACKLOG :])
        self._outboxes[name].add(events)
        with contextlib.suppress(StorageError):  # a full disk may be the very news
            await written
