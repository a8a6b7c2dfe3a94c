"""Hearing the other masters: that there is something to read, and their notes, which never reach a table."""

import asyncio
import base64
import contextlib
import os
from collections.abc import Awaitable, Callable
from typing import Any

from ...common.codec import unpack
from ...common.database import StorageError
from ...common.tasks import Tasks
from ..store import masters
from .membership import Membership

_RETRY_SECONDS = 0.25


class Notes:
    def __init__(self, membership: Membership, on_news: Callable[[], None], on_gap: Callable[[], None]) -> None:
        self.handlers: dict[str, Callable[..., object]] = {"question": self._on_question, "answer": self._on_answer}
        self.answerers: dict[str, Callable[..., Awaitable[Any]]] = {}
        self._membership = membership
        self._on_news = on_news
        self._on_gap = on_gap
        self._asked: dict[bytes, asyncio.Future[Any]] = {}
        self._tasks = Tasks()

    async def ask(self, master: str, kind: str, *values: Any, seconds: float) -> Any:
        """None if that master does not answer in time. One that has missed its heartbeats is not waited for."""
        if not await self._membership.store.read(masters.may_answer, master):
            return None
        number, answer = os.urandom(8), asyncio.get_running_loop().create_future()
        self._asked[number] = answer
        try:
            self._membership.tell("question", master, number, kind, *values)
            await asyncio.wait([answer], timeout=seconds)
            return answer.result() if answer.done() else None
        finally:
            del self._asked[number]

    async def ask_all(self, kind: str, *, seconds: float) -> list[tuple[masters.Member, Any]]:
        """Every connected master, this one too, with its answer or None."""
        members = await self._membership.store.read(masters.connected)
        own = self._membership.name
        asks = [self.answerers[kind]() if name == own else self.ask(name, kind, seconds=seconds) for name, _ in members]
        return list(zip(members, await asyncio.gather(*asks), strict=True))

    async def listen(self) -> None:
        while True:
            with contextlib.suppress(StorageError):
                await self._listen_once()
            await asyncio.sleep(_RETRY_SECONDS)

    async def _listen_once(self) -> None:
        pieces: list[str] = []
        async with contextlib.aclosing(self._membership.engine.notifications()) as payloads:
            async for payload in payloads:
                sender, _, piece = payload.partition(" ")
                if not sender:
                    self._on_gap()
                elif sender == self._membership.name:
                    continue
                elif not piece:
                    self._on_news()
                else:
                    pieces.append(piece)
                    if piece.endswith("."):
                        self._take("".join(pieces))
                        pieces.clear()

    def _take(self, text: str) -> None:
        """Any user of the database can notify, but only a master can seal."""
        with contextlib.suppress(ValueError):
            if note := self._membership.sealer.open(base64.b64decode(text[:-1])):
                kind, *values = unpack(note)
                if handler := self.handlers.get(kind):
                    handler(*values)

    def _on_question(self, master: str, number: bytes, kind: str, *values: Any) -> None:
        async def answer() -> None:
            self._membership.tell("answer", number, await self.answerers[kind](*values))

        if master == self._membership.name and kind in self.answerers:
            self._tasks.start(answer())

    def _on_answer(self, number: bytes, value: Any) -> None:
        if (answer := self._asked.get(number)) and not answer.done():
            answer.set_result(value)
