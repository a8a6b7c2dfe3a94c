"""Requests that jobs send to the master through the daemon, which alone holds the key."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from typing import Any

from ...common import messages
from ...common.errors import UsageError
from ...common.jobs.workers import Workers
from ...common.messages import GetPillar, Message, message_name
from ...common.records import Record, from_plain
from ..link.link import Link
from ..pillar import LivePillar

_IN_FLIGHT = 4
_OPEN_TO_JOBS: dict[str, type[Message]] = {
    message_name(kind): kind
    for kind in (
        *(messages.SendEvent, messages.ListEnvironments, messages.GetManifest, messages.ReadBlobs, messages.PushFile),
        *(messages.GetPillar, messages.MineGet, messages.MineSend, messages.MineDelete, messages.Progress),
    )
}


class Ask(Record):
    """Each of these is safe to send twice."""

    name: str
    bodies: list[Any]


class Relay:
    def __init__(self, link: Link, pillar: LivePillar, workers: Workers) -> None:
        self._workers = workers
        self._link = link
        self._pillar = pillar

    async def ask(self, request: Ask, uid: int) -> AsyncIterator[Any]:
        if request.name not in _OPEN_TO_JOBS:
            raise UsageError(f"The minion cannot ask its master '{request.name}'. Restart it if Trona was upgraded.")
        asked: deque[asyncio.Task[Any]] = deque()
        try:
            for body in request.bodies:
                asked.append(asyncio.create_task(self._ask(from_plain(body, _OPEN_TO_JOBS[request.name]))))
                if len(asked) == _IN_FLIGHT:
                    yield await asked.popleft()
            while asked:
                yield await asked.popleft()
        finally:
            for task in asked:
                if not task.cancel():
                    task.exception()  # seen, so that asyncio does not report it

    async def _ask(self, message: Message) -> Any:
        if isinstance(message, GetPillar) and message.is_default:
            return await self._pillar.fetch()
        if isinstance(message, messages.Progress) and not message.away:
            return await self._link.call(message)  # no job waits for an absent master just to show its lines
        if isinstance(message, messages.SendEvent):
            self._workers.prepare_spare()  # for a reaction, while the master works it out
        return await self._link.call_patiently(message)
