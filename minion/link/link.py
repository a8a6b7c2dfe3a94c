"""The minion's link to its master, or to any one of its masters: one session after another, for ever."""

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
from .dialling import Address, first_to_answer
from .session import MasterSession
from .trust import Trust

log = logging.getLogger(__name__)

_SHORTEST_WAIT_SECONDS = 0.05
_LONGEST_WAIT_SECONDS = 3.0
_REFUSED_WAIT_SECONDS = 5.0
_PATIENCE_SECONDS = 15.0
_ADMISSION_SECONDS = 3.0  # over the time that masters take to rule out a clone
_STATUS_PING_SECONDS = 5.0
_REPEAT_LOG_SECONDS = 600
_LINK_SETTINGS = ("master_addresses", "random_master", "master_finger", "join_token")


class LinkStatus(Record):
    master: Address  # the one in use, or the next to try
    is_connected: bool
    trouble: str = ""
    masters: list[Address] = []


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
        self._masters = _in_order(config)  # the first is in use, or the next to try
        self._trouble = ""
        self._logged: dict[Address, tuple[str, float]] = {}

    @property
    def is_ready(self) -> bool:
        return self._ready.is_set() and self._session is not None and not self._session.closed

    async def status(self) -> LinkStatus:
        """Connected means that the master has answered just now."""
        trouble, masters = self._trouble, self._config.master_addresses
        if self.is_ready:
            with contextlib.suppress(TronaError, TimeoutError):
                await asyncio.wait_for(self.call(Ping()), _STATUS_PING_SECONDS)
                return LinkStatus(self._masters[0], is_connected=True, masters=masters)
            trouble = "The master has stopped answering."
        return LinkStatus(self._masters[0], is_connected=False, trouble=trouble, masters=masters)

    async def wait_until_ready(self) -> None:
        await self._ready.wait()

    async def call(self, message: Message) -> Any:
        if not (self.is_ready and self._session):
            names = " or ".join(self._config.master_names)
            raise UnavailableError(f"The minion is not connected to its master, {names}.")
        return await self._session.call(message)

    async def call_patiently(self, message: Message) -> Any:
        """For a message that is safe to repeat: outlast a restart of the master, or a move to another."""
        if self.is_ready and self._session:
            with contextlib.suppress(ConnectionLostError):  # patience begins after this: silence takes long to notice
                return await self._session.call(message)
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
            self._masters = _in_order(config)
            if self._session:
                self._session.close("the config names another master")

    async def run(self) -> None:
        while True:
            self._settings_changed.clear()
            faults = await self._try_each_master()
            # A tenth of the time down so far: quick after a restart, and gentle in a long outage.
            wait = min(self._seconds_down / 10 + _SHORTEST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS)
            if not any(isinstance(fault, UnavailableError) for fault in faults):
                wait = _REFUSED_WAIT_SECONDS
            await wait_for_event(self._settings_changed, wait * random.uniform(0.5, 1))

    @property
    def _seconds_down(self) -> float:
        return time.monotonic() - self._down_since

    async def _try_each_master(self) -> list[Exception]:
        """Until a session that worked has ended, or no master is left. Gives why each one failed."""
        config, masters, down_since = self._config, self._masters, self._down_since
        faults: dict[Address, Exception] = {}
        while down_since == self._down_since and not self._settings_changed.is_set():
            refusals: dict[Address, Exception] = {}
            found = await first_to_answer([each for each in masters if each not in faults], self._key, config, refusals)
            for master, refusal in refusals.items():
                self._log_fault(master, refusal)
            faults |= refusals
            if not found:
                break
            master, dial = found
            masters.sort(key=lambda each: each != master)
            try:
                with contextlib.closing(dial):
                    session = MasterSession(*dial.claim(config.own_id), dial.trust, self._on_run)
                    await self._hold(master, session, dial.trust)
            except (TronaError, OSError) as fault:
                faults[master] = fault
                self._log_fault(master, fault)
            masters.append(masters.pop(0))
        return list(faults.values())

    async def _hold(self, master: Address, session: MasterSession, trust: Trust) -> None:
        """Always ends in an error, which says why the session has ended."""
        self._session = session
        if self._settings_changed.is_set():
            session.close("the config names another master")
        try:
            news = await self._admission(session)
            while isinstance(news, Standing):
                token_fault = news.token_fault or trust.token_fault
                about_token = f"The join token {token_fault}. " if token_fault else ""
                if news.state == "refused":
                    raise DeniedError(f"{news.reason}. {about_token}".strip())
                trust.check_store(news)
                if news.state == "pending":
                    self._log_once(master, about_token + self._how_to_accept())
                else:
                    await session.read_clock(self._hello())
                    self._ready.set()
                    port = f" port {master[1]}" if len(self._masters) > 1 else ""
                    connected = f"Connected to the master at {session.connection.address}{port}."
                    self._log_once(master, connected, logging.INFO)
                news = await session.news.get()
            raise UnavailableError(news)
        finally:
            if self._ready.is_set():
                self._down_since = time.monotonic()
            self._ready.clear()
            session.close("the minion is stopping")

    async def _admission(self, session: MasterSession) -> Standing | str:
        """A master whose store hangs would keep us from the others. Patience grows, in case they are all just busy."""
        patience = max(_ADMISSION_SECONDS, self._seconds_down / 2) if len(self._masters) > 1 else None
        try:
            return await asyncio.wait_for(session.news.get(), patience)
        except TimeoutError:
            return "it is slow to admit this minion, and may have lost its store"

    def _log_fault(self, master: Address, fault: Exception) -> None:
        host, port = master
        self._log_once(master, f"No link to the master at {host} port {port}: {str(fault).rstrip('.')}. Still trying.")

    def _how_to_accept(self) -> str:
        finger = keyfiles.fingerprint(self._key.public_key().public_bytes_raw())
        return f"This minion's key, {finger}, is pending. Accept it on the master: trona-key -a {self._config.id}"

    def _log_once(self, master: Address, message: str, level: int = logging.WARNING) -> None:
        self._trouble = message
        last_message, when = self._logged.get(master, ("", 0.0))
        if message != last_message or time.monotonic() - when > _REPEAT_LOG_SECONDS:
            log.log(level, "%s", message)
            self._logged[master] = (message, time.monotonic())


def _in_order(config: MinionConfig) -> list[Address]:
    masters = config.master_addresses
    return random.sample(masters, len(masters)) if config.random_master else masters
