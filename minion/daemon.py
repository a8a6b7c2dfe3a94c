"""The minion's parts, joined, and what its own jobs and trona-call can ask of it."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Coroutine
from typing import Any

import msgspec

from ..common import VERSION
from ..common.codec import pack
from ..common.errors import TronaError
from ..common.jobs import ledger
from ..common.jobs.model import Jid, Result
from ..common.jobs.supervisor import Supervisor
from ..common.jobs.workers import Workers
from ..common.local.server import Calls, LocalServer
from ..common.messages import Condition, GetPillar, Grains, Hello
from ..common.records import Record, to_plain
from ..common.scheduling.calls import ScheduleCalls
from ..common.scheduling.scheduler import Scheduler
from ..common.service.condition import own_condition
from ..common.tasks import wait_for_event
from .condition import ConditionReports
from .config import MinionConfig
from .grains.assembly import minion_id
from .grains.live import LiveGrains
from .jobs.intake import Intake
from .jobs.relay import Ask, Relay
from .lazy_beacons import LazyBeacons
from .link.link import Link
from .pillar import MINE_ENTRY, LivePillar

log = logging.getLogger(__name__)

_NAMES_SECONDS = 5.0
_PUSH_SECONDS = 5.0
_PUSH_RETRY_SECONDS = 1.0


class RefreshGrains(Record):
    core: bool = False


class Spooled(Record):
    jid: Jid


class _MastersHistory:
    def __init__(self, link: Link, pillar: LivePillar) -> None:
        self._link = link
        self._pillar = pillar

    async def wait_until_ready(self) -> None:
        await self._link.wait_until_ready()

    async def deliver(self, result: Result) -> None:
        await self._link.deliver(await self._pillar.without_secrets(result))


class Minion:
    def __init__(self, config: MinionConfig, workers: Workers, grains: LiveGrains) -> None:
        self._config = config
        self._packed_config = config.for_workers()
        self._ledger_id = ""
        self._mine_functions: list[Any] = []  # as they were last published
        self._grains = grains
        self._grains_changed = asyncio.Event()
        self._grains.on_change = self._grains_changed.set
        self._link = Link(config, self._hello, lambda session, run: self._intake.on_run(session, run))
        self._pillar = LivePillar(config, self._ask_for_pillar, self._reschedule)
        self._supervisor = Supervisor(config, workers, _MastersHistory(self._link, self._pillar), self._job_setup)
        self._intake = Intake(self._supervisor, self._grains, self._pillar)
        self._scheduler = Scheduler(self._supervisor)
        self._beacons = LazyBeacons(self._link, self._pillar, self._supervisor, workers, self._job_setup)
        self._reports = ConditionReports(self._link, self._condition)
        calls: Calls = {
            "refresh_grains": (RefreshGrains, self._refresh_grains),
            "grains": (Record, self._packed_grains),
            "link": (Record, self._link_status),
            "spooled": (Spooled, self._spooled),
            "ask_master": (Ask, Relay(self._link, self._pillar, workers).ask),
            **ScheduleCalls(self._scheduler).table,
            **self._beacons.calls,
            **self._more_calls(),
        }
        self._local = LocalServer(config.role, config.config_dir, calls, instance=config.instance)

    def _more_calls(self) -> Calls:
        return {}

    @contextlib.asynccontextmanager
    async def opened(self) -> AsyncIterator["Minion"]:
        async with self._supervisor.opened():
            self._ledger_id = await self._supervisor.database.write(ledger.identity)
            await self._grains.refresh()
            await self._scheduler.open(self._pillar.whole_schedule())
            try:
                async with self._beacons.opened():
                    yield self
            finally:
                await self._scheduler.stop()
                await self._intake.stop()

    def services(self) -> list[Coroutine[Any, Any, None]]:
        return [
            self._link.run(),
            self._local.serve(),
            self._supervisor.outbox.run(),
            self._supervisor.tend_spools(),
            self._scheduler.run(),
            self._grains.follow_files(),
            self._grains.refresh_regularly(),
            self._push_grains(),
            self._reports.run(),
            self._pillar.refresh_on_demand(),
            self._run_startup_states(),
        ]

    async def reload(self, config: MinionConfig) -> None:
        config = msgspec.structs.replace(config, id=self._config.id)
        self._config = self._grains.config = self._supervisor.config = self._pillar.config = config
        self._packed_config = config.for_workers()
        self._link.reconfigure(config)
        await self._reschedule()
        await self._grains.refresh()

    async def _run_startup_states(self) -> None:
        if self._config.startup_states:
            from .runs.startup_states import startup_job

            if self._config.file_client != "local":
                await self._link.wait_until_ready()
            if job := startup_job(self._config):
                await self._supervisor.start(job)

    def _condition(self) -> Condition:
        condition = own_condition(self._supervisor, self._scheduler)
        return msgspec.structs.replace(condition, beacons=self._beacons.troubles())

    def _hello(self) -> Hello:
        self._reports.session_opens()
        self._grains_changed.clear()
        self._pillar.session_opens()
        return Hello(**msgspec.structs.asdict(self._grains_message()), version=VERSION, ledger=self._ledger_id)

    async def _push_grains(self) -> None:
        while await self._grains_changed.wait():
            await self._link.wait_until_ready()
            if self._grains_changed.is_set():
                self._grains_changed.clear()
                try:
                    await self._link.call(self._grains_message())
                    self._pillar.refresh_soon()
                except TronaError as fault:
                    log.debug("The master has not taken the new grains: %s", fault)
                    self._grains_changed.set()
                    await asyncio.sleep(_PUSH_RETRY_SECONDS)

    async def _refresh_grains(self, request: RefreshGrains, uid: int) -> None:
        """Returns once the master has them, if it is there, so that the operator's next target sees them."""
        if request.core:
            await self._grains.refresh()
        else:
            self._grains.reread_files()
        with contextlib.suppress(TronaError, TimeoutError):
            await asyncio.wait_for(self._link.call(self._grains_message()), _PUSH_SECONDS)

    async def _link_status(self, request: Record, uid: int) -> Any:
        return to_plain(await self._link.status())

    async def _packed_grains(self, request: Record, uid: int) -> bytes:
        return self._grains.packed

    async def _ask_for_pillar(self, request: GetPillar) -> Any:
        """The master renders from the grains that it holds, so they go first."""
        await wait_for_event(self._grains.names_resolved, _NAMES_SECONDS)
        self._grains.reread_files_if_changed()
        if self._grains_changed.is_set():
            await self._link.call_patiently(self._grains_message())
        return await self._link.call_patiently(request)

    async def _reschedule(self) -> None:
        mine_functions = self._pillar.mine_functions
        had_mine = MINE_ENTRY in self._scheduler.timetable.entries
        await self._scheduler.reconfigure(self._pillar.whole_schedule())
        async with self._scheduler.turn:
            entry = self._scheduler.timetable.entries.get(MINE_ENTRY)
            if entry and had_mine and mine_functions != self._mine_functions:
                await self._scheduler.run_now(entry)
        self._mine_functions = mine_functions
        await self._beacons.reconfigure()

    def _job_setup(self) -> list[bytes]:
        return [self._packed_config, self._grains.packed, self._pillar.packed_secrets]

    def _grains_message(self) -> Grains:
        plain, spelled = pack(self._grains.values), self._grains.packed
        resolved = self._grains.names_resolved.is_set()
        return Grains(grains=plain, names_resolved=resolved, spelled_grains=b"" if spelled == plain else spelled)

    async def _spooled(self, request: Spooled, uid: int) -> None:
        self._supervisor.outbox.add_spooled(request.jid)


@contextlib.asynccontextmanager
async def open_minion(config: MinionConfig) -> AsyncIterator[Minion]:
    config = msgspec.structs.replace(config, id=minion_id(config))
    with contextlib.closing(Workers(f"{__package__}.worker_tasks")) as workers:
        async with Minion(config, workers, LiveGrains(config, workers)).opened() as minion:
            yield minion
