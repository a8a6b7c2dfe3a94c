"""Telling the master what is wrong on this minion. A healthy one sends nothing."""

import asyncio
import logging
from collections.abc import Callable

from ..common.errors import TronaError, UnavailableError
from ..common.messages import Condition
from ..common.tasks import wait_for_event
from .link.link import Link

log = logging.getLogger(__name__)

_CHECK_SECONDS = 5


class ConditionReports:
    def __init__(self, link: Link, read: Callable[[], Condition]) -> None:
        self._link = link
        self._read = read
        self._reported = Condition()
        self._new_session = asyncio.Event()

    def session_opens(self) -> None:
        """The master takes a minion that has just connected to be healthy."""
        self._reported = Condition()
        self._new_session.set()

    async def run(self) -> None:
        while True:
            await wait_for_event(self._new_session, _CHECK_SECONDS)
            await self._link.wait_until_ready()
            self._new_session.clear()
            if (condition := self._read()) == self._reported:
                continue
            try:
                await self._link.call(condition)
            except UnavailableError:
                continue
            except TronaError as fault:  # an older master, which would refuse it again
                log.debug("The master has not taken this minion's condition: %s", fault)
            self._reported = condition
