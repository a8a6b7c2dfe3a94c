"""The master's parts, joined."""

import asyncio
import contextlib
import gc
import logging
import sys
from collections.abc import AsyncIterator, Coroutine
from functools import partial
from typing import Any

from ..common.database import STORE_RETRY_SECONDS, Database, LinkError, StorageError
from ..common.disk import make_private_folder
from ..common.errors import ConfigError
from ..common.jobs.model import Result
from ..common.jobs.supervisor import Supervisor
from ..common.jobs.workers import Workers
from ..common.local.server import LocalServer
from ..common.scheduling.calls import ScheduleCalls
from ..common.scheduling.scheduler import Scheduler
from ..common.service.condition import own_condition
from ..common.tasks import wait_for_event
from .access.gate import Access
from .cluster.alone import Alone
from .cluster.following import Follower
from .cluster.membership import Membership, joined
from .cluster.sharing import Sharing
from .config import MASTER_ID, MasterConfig
from .content import Content
from .events.shipping import EventShipping
from .fleet import Fleet
from .health.survey import Survey
from .jobs.dispatch import Dispatcher
from .keys.enrolment import Enrolment
from .keys.keyring import Keyring
from .minion_calls import MinionCalls
from .operator_calls import OperatorCalls
from .reactor.service import Reactor
from .store import retention, uploads
from .store.opening import open_engine

log = logging.getLogger(__name__)

# A large fleet's sessions are a million objects that never become garbage, and each full collection reads them all.
_OBJECTS_BETWEEN_COLLECTIONS = (20_000, 10, 100)
_RETENTION_SECONDS = 5
_RETENTION_PAUSE_SECONDS = 0.005


class _OwnHistory:
    """Where the results of the master's scheduled runners go."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher

    async def wait_until_ready(self) -> None:
        return

    async def deliver(self, result: Result) -> None:
        await asyncio.shield(self._dispatcher.store_result(MASTER_ID, result))


class Master:
    def __init__(self, config: MasterConfig, cluster: Alone, keyring: Keyring, workers: Workers) -> None:
        self._config = config
        self._reloaded = asyncio.Event()
        self._cluster = cluster
        store = cluster.store
        self._fleet = fleet = Fleet(cluster)
        self._content = content = Content(config, store, fleet, workers)
        self._dispatcher = Dispatcher(config, store, fleet, content, keyring.sealer)
        self._access = access = Access(config, store, fleet, content)
        self._dispatcher.on_denied = access.arguments_denied
        minion_calls = MinionCalls(store, fleet, self._dispatcher, content)
        self._enrolment = Enrolment(config, store, fleet, keyring, minion_calls.before_hello, minion_calls.on_leave)
        self._supervisor = Supervisor(
            config, workers, _OwnHistory(self._dispatcher), lambda: self._config.for_workers()
        )
        self._reactor = Reactor(config, self._dispatcher, self._supervisor, workers)
        self._shipping = EventShipping(config, cluster, workers)
        calls = OperatorCalls(store, fleet, self._dispatcher, self._enrolment, content, access).table
        self._sharing = None
        if isinstance(cluster, Membership):
            follower = Follower(cluster, fleet, self._enrolment, self._dispatcher, content)
            self._sharing = Sharing(cluster, follower, self._enrolment, self._supervisor, self._shipping, content.files)
            calls = {**calls, **self._sharing.key.table}
        self._scheduler = self._sharing.scheduler if self._sharing else Scheduler(self._supervisor)
        comparer = self._sharing.comparer if self._sharing else None
        condition = partial(own_condition, self._supervisor, self._scheduler)
        self._survey = Survey(store, content.pinning, self._shipping, lambda: self._config, condition, fleet, comparer)
        calls = {**calls, **ScheduleCalls(self._scheduler).table, **self._survey.table}
        self._operators = LocalServer(config.role, config.config_dir, calls, access)

    @contextlib.asynccontextmanager
    async def opened(self) -> AsyncIterator["Master"]:
        config, gateway = self._config, self._enrolment.gateway
        async with contextlib.AsyncExitStack() as stack:
            stack.callback(self._operators.close)  # a start that fails may be tried again
            await self._fleet.load(config.ret_port)
            self._dispatcher.overdue.master_started()
            await self._content.pinning.load()
            make_private_folder(config.pki_path / "minions")
            stack.push_async_callback(self._shipping.drain)
            await self._shipping.configure(config)
            await self._enrolment.take_seeds()
            await stack.enter_async_context(self._supervisor.opened())
            stack.callback(gateway.close)
            gateway.listen(config.interface, config.ret_port)
            await self._scheduler.open(config.schedule)
            stack.push_async_callback(self._scheduler.stop)
            if config.metrics_port:
                from .health.metrics import serving_metrics

                await stack.enter_async_context(serving_metrics(config, self._survey))
            yield self

    def services(self) -> list[Coroutine[Any, Any, None]]:
        return [
            *self._cluster.services(),
            *(self._sharing.services() if self._sharing else ()),
            self._operators.serve(),
            self._enrolment.gateway.shake_hands(),
            self._enrolment.gateway.close_the_silent(),
            self._dispatcher.overdue.run(),
            self._cluster.lead(self._dispatcher.rollouts.run),
            self._fleet.keep_presence(),
            self._supervisor.outbox.run(),
            self._supervisor.tend_spools(),
            self._scheduler.run(),
            self._cluster.lead(self._reactor.run),
            self._cluster.lead(self._drop_old_history),
            self._content.files.git.fetch_regularly(),
            self._content.files.sweep_regularly(),
        ]

    async def reload(self, config: MasterConfig) -> None:
        self._config = self._dispatcher.config = self._enrolment.config = self._supervisor.config = config
        self._reloaded.set()
        self._content.configure(config)
        self._reactor.configure(config)
        await self._access.configure(config)
        await self._scheduler.reconfigure(config.schedule)
        await self._shipping.configure(config)
        await self._enrolment.take_seeds()
        await self._enrolment.reload_keys()
        if config.auto_accept:
            await self._enrolment.accept_waiting()

    async def _drop_old_history(self, store: Database) -> None:
        while True:
            await wait_for_event(self._reloaded, _RETENTION_SECONDS)
            self._reloaded.clear()
            config = self._config
            with contextlib.suppress(StorageError):
                if config.store:
                    await store.write(uploads.drop_expired)
                while await store.write(retention.drop_some, config.keep_jobs_seconds, config.keep_jobs_bytes):
                    await asyncio.sleep(_RETENTION_PAUSE_SECONDS)


@contextlib.asynccontextmanager
async def open_master(config: MasterConfig) -> AsyncIterator[Master]:
    """Waits for a database that is down, or that goes down at any step of the start."""
    gc.set_threshold(*_OBJECTS_BETWEEN_COLLECTIONS)
    sys.setswitchinterval(0.001)  # SQLite gives up the GIL at each statement, and must get it back quickly
    said = ""
    async with contextlib.AsyncExitStack() as stack:
        while True:
            try:
                master = await stack.enter_async_context(_open_once(config))
                break
            except LinkError as fault:
                if said != (said := str(fault)):
                    log.error("%s. Still trying.", said.rstrip("."))
            await asyncio.sleep(STORE_RETRY_SECONDS)
        yield master


@contextlib.asynccontextmanager
async def _open_once(config: MasterConfig) -> AsyncIterator[Master]:
    keyring = Keyring(config.pki_path)
    cluster = await joined(config, keyring) if config.store else Alone(Database(open_engine(config)))
    try:
        with contextlib.closing(Workers(f"{__package__}.worker_tasks")) as workers:
            async with Master(config, cluster, keyring, workers).opened() as master:
                yield master
    except* ConfigError as faults:  # a service has found that the others use another key
        raise faults.exceptions[0] from None
    finally:
        await cluster.store.close()
