"""The minion's link to its master: one session after another, for ever."""

import asyncio
import contextlib
import logging
import random
import time
from collections.abc import Callable
from typing import Any

from ...common.channel import keyfiles
from ...common.channel.endpoint import ConnectionLostError
from ...common.errors import DeniedError, TronaError, UnavailableError
from ...common.jobs.model import Result
from ...common.messages import Deliver, Hello, Message, Ping, Run, Standing
from ...common.records import Record
from ...common.tasks import wait_for_event
from ..config import MinionConfig
from .dialling import Dial, addresses_of
from .session import MasterSession
from .trust import Trust

log = logging.getLogger(__name__)

_SHORTEST_WAIT_SECONDS = 0.05
_LONGEST_WAIT_SECONDS = 3.0
_REFUSED_WAIT_SECONDS = 5.0
_PATIENCE_SECONDS = 15.0
_STATUS_PING_SECONDS = 5.0
_REPEAT_LOG_SECONDS = 600
_LINK_SETTINGS = ("master_address", "master_finger", "join_token")


class LinkStatus(Record):
    master: tuple[str, int]
    is_connected: bool
    trouble: str = ""


class Link:
    def __init__(
        self, config: MinionConfig, hello: Callable[[], Hello], on_run: Callable[[MasterSession, Run], None]
    ) -> None:
        self._config = config
        self._key = keyfiles.own_key(config.pki_path, "minion")
        self._hello = hello
        self._on_run = on_run
        self._session: MasterSession | None = None
        self._ready = asyncio.Event()
        self._settings_changed = asyncio.Event()
        self._down_since = time.monotonic()
        self._last_logged = ("", 0.0)

    @property
    def is_ready(self) -> bool:
        return self._ready.is_set() and self._session is not None and not self._session.closed

    async def status(self) -> LinkStatus:
        """Connected means that the master has answered just now."""
        trouble = self._last_logged[0]
        if self.is_ready:
            with contextlib.suppress(TronaError, TimeoutError):
                await asyncio.wait_for(self.call(Ping()), _STATUS_PING_SECONDS)
                return LinkStatus(self._config.master_address, is_connected=True)
            trouble = "The master has stopped answering."
        return LinkStatus(self._config.master_address, is_connected=False, trouble=trouble)

    async def wait_until_ready(self) -> None:
        await self._ready.wait()

    async def call(self, message: Message) -> Any:
        if not (self.is_ready and self._session):
            raise UnavailableError(f"The minion is not connected to its master, {self._config.master}.")
        return await self._session.call(message)

    async def call_patiently(self, message: Message) -> Any:
        """For a message that is safe to repeat: outlast a restart of the master."""
        give_up = time.monotonic() + _PATIENCE_SECONDS
        while await wait_for_event(self._ready, give_up - time.monotonic()) and time.monotonic() < give_up:
            with contextlib.suppress(ConnectionLostError):
                if self._session:
                    return await self._session.call(message)
            await asyncio.sleep(_SHORTEST_WAIT_SECONDS)
        return await self.call(message)

    async def deliver(self, result: Result) -> None:
        await self.call(Deliver(result=result))

    def reconfigure(self, config: MinionConfig) -> None:
        before, self._config = self._config, config
        if any(getattr(before, name) != getattr(config, name) for name in _LINK_SETTINGS):
            self._settings_changed.set()
            if self._session:
                self._session.close("the config names another master")

    async def run(self) -> None:
        while True:
            self._settings_changed.clear()
            try:
                await self._try_each_address()
            except (TronaError, OSError) as fault:
                host, port = self._config.master_address
                self._log_once(f"No link to the master at {host} port {port}: {str(fault).rstrip('.')}. Still trying.")
                # A tenth of the time down so far: quick after a restart, and gentle in a long outage.
                wait = (time.monotonic() - self._down_since) / 10 + _SHORTEST_WAIT_SECONDS
                wait = (
                    min(wait, _LONGEST_WAIT_SECONDS) if isinstance(fault, UnavailableError) else _REFUSED_WAIT_SECONDS
                )
                await wait_for_event(self._settings_changed, wait * random.uniform(0.5, 1))

    async def _try_each_address(self) -> None:
        """Always ends in an error: why the session ended, or why there was none."""
        config = self._config
        host, port = config.master_address
        faults: list[TronaError] = []
        for address in await addresses_of(host):
            trust = Trust(config)
            with contextlib.closing(Dial()) as dial:
                try:
                    opened = await dial.open((address, port), self._key, config.id or "", trust)
                except TronaError as fault:
                    faults.append(fault)
                    continue
                await self._hold(MasterSession(*opened, trust, self._on_run), trust.token_fault)
        raise min(faults, key=lambda fault: isinstance(fault, UnavailableError))

    async def _hold(self, session: MasterSession, own_token_fault: str) -> None:
        self._session = session
        if self._settings_changed.is_set():
            session.close("the config names another master")
        try:
            while isinstance(news := await session.news.get(), Standing):
                token_fault = news.token_fault or own_token_fault
                about_token = f"The join token {token_fault}. " if token_fault else ""
                if news.state == "refused":
                    raise DeniedError(f"{news.reason}. {about_token}".strip())
                if news.state == "pending":
                    self._log_once(about_token + self._how_to_accept())
                else:
                    await session.read_clock(self._hello())
                    self._ready.set()
                    self._log_once(f"Connected to the master at {session.connection.address}.", logging.INFO)
            raise UnavailableError(news)
        finally:
            if self._ready.is_set():
                self._down_since = time.monotonic()
            self._ready.clear()
            session.close("the minion is stopping")

    def _how_to_accept(self) -> str:
        finger = keyfiles.fingerprint(self._key.public_key().public_bytes_raw())
        return f"This minion's key, {finger}, is pending. Accept it on the master: trona-key -a {self._config.id}"

    def _log_once(self, message: str, level: int = logging.WARNING) -> None:
        last_message, when = self._last_logged
        if message != last_message or time.monotonic() - when > _REPEAT_LOG_SECONDS:
            log.log(level, "%s", message)
            self._last_logged = (message, time.monotonic())
