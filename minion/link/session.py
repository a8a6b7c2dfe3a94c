"""The minion's end of one session."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable

from ...common.channel.endpoint import Endpoint, Handlers, handler_table
from ...common.channel.session import Session
from ...common.channel.wire import Connection
from ...common.clock import uptime
from ...common.errors import ProtocolError, TronaError
from ...common.messages import PING_SECONDS, SILENCE_SECONDS, Message, NextKey, Ping, Run, Standing
from .trust import Trust

_TICK_SECONDS = 0.1


class MasterSession(Endpoint):
    def __init__(
        self, connection: Connection, session: Session, trust: Trust, on_run: Callable[["MasterSession", Run], None]
    ) -> None:
        super().__init__(connection, session)
        self.news: asyncio.Queue[Standing | str] = asyncio.Queue()  # a string is why the session has closed
        self._master_lead = float("inf")
        self._handlers = handler_table(
            {
                Ping: lambda session, message: uptime(),
                Standing: MasterSession._on_standing,
                NextKey: lambda session, message: trust.follow(message.key),
                Run: on_run,
            }
        )
        self.tasks.start(self._ping_regularly())
        self.tasks.start(self._close_if_silent())

    def handlers(self) -> Handlers:
        return self._handlers

    def on_close(self, reason: str) -> None:
        self.news.put_nowait(reason)

    def own_time(self, master_time: float) -> float:
        """The earliest that `uptime()` here can be when the master's reads `master_time`."""
        return master_time - self._master_lead

    async def read_clock(self, message: Message) -> None:
        """Send a message whose answer is the master's time. It read its clock no sooner than we asked."""
        asked = uptime()
        answer = await self.call(message)
        if not isinstance(answer, float):
            raise ProtocolError("the master's time is not a number")
        self._master_lead = answer - asked

    def _on_standing(self, standing: Standing) -> None:
        if standing.offer_over:
            self._session.largest_whole = min(standing.offer_over, self._session.largest_whole)
        self.news.put_nowait(standing)

    async def _ping_regularly(self) -> None:
        while True:
            # On a tick of the master's clock, so that it wakes once for many minions.
            past_tick = (uptime() + self._master_lead) % _TICK_SECONDS if math.isfinite(self._master_lead) else 0
            await asyncio.sleep(PING_SECONDS - past_tick)
            with contextlib.suppress(TronaError):
                await self.read_clock(Ping())

    async def _close_if_silent(self) -> None:
        while (left := self.connection.last_heard + SILENCE_SECONDS - time.monotonic()) > 0:
            await asyncio.sleep(left)
        self.close("it has gone silent")
