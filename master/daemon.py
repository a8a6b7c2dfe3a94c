"""The master's parts, joined."""

import contextlib
import sys
from collections.abc import AsyncIterator, Coroutine
from typing import Any

from ..common.database import Database
from ..common.disk import make_private_folder
from ..common.local.server import LocalServer
from .config import MasterConfig
from .dispatch import Dispatcher
from .enrolment import Enrolment
from .fleet import Fleet
from .minion_calls import MinionCalls
from .operator_calls import OperatorCalls
from .store import schema, targets


class Master:
    def __init__(self, config: MasterConfig, store: Database, fleet: Fleet) -> None:
        self._fleet = fleet
        self._dispatcher = Dispatcher(config, store, fleet)
        minion_calls = MinionCalls(store, fleet, self._dispatcher)
        self.enrolment = Enrolment(config, store, fleet, minion_calls.before_hello, minion_calls.on_leave)
        operator_calls = OperatorCalls(store, fleet, self._dispatcher, self.enrolment)
        self._operators = LocalServer(config.role, config.config_dir, operator_calls.table)

    def services(self) -> list[Coroutine[Any, Any, None]]:
        return [
            self._operators.serve(),
            self.enrolment.gateway.shake_hands(),
            self.enrolment.gateway.close_the_silent(),
            self._dispatcher.name_overdue_outcomes(),
            self._fleet.keep_presence(),
        ]

    async def reload(self, config: MasterConfig) -> None:
        self._dispatcher.config = self.enrolment.config = config
        await self.enrolment.take_seeds()
        if config.auto_accept:
            await self.enrolment.accept_waiting()


@contextlib.asynccontextmanager
async def open_master(config: MasterConfig) -> AsyncIterator[Master]:
    sys.setswitchinterval(0.001)  # SQLite gives up the GIL at each statement, and must get it back quickly
    store = Database(config.state_path / schema.FILE_NAME, schema.MIGRATIONS)
    try:
        store.write_unhurried(targets.master_started)
        fleet = Fleet(store)
        await fleet.load()
        master = Master(config, store, fleet)
        make_private_folder(config.pki_path / "minions")
        await master.enrolment.take_seeds()
        with contextlib.closing(master.enrolment.gateway) as gateway:
            gateway.listen(config.interface, config.ret_port)
            yield master
    finally:
        await store.close()
