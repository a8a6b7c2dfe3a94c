"""The process that renders for the reactor. It is kept between pages, and replaced when a template hangs."""

import asyncio
import signal
import time
from typing import Any, NamedTuple

from ...common.errors import ProtocolError
from ...common.jobs.workers import Worker, Workers
from ...common.records import from_plain
from ..config import MasterConfig
from ..store.reactions import Fault, Kind
from .actions import Action

_SUSPENDED_SECONDS = 60
_LISTING_SECONDS = 120  # for the file server, whose first scan may be long
_EVERYONE = "*"  # no minion can have this id


class Trigger(NamedTuple):
    """An event, and one of the files that its tag maps to."""

    row: tuple[int, float, str, int | None, str | None, bytes]  # as in a page of the log
    file: str
    sender: str  # the minion that it is from or about
    depth: int  # of the reaction that led to it, or 0

    @property
    def number(self) -> int:
        return self.row[0]

    @property
    def tag(self) -> str:
        return self.row[2]

    def fault(self, kind: Kind, problem: str) -> Fault:
        return Fault(kind, self.file, self.number, self.tag, problem)


Rendered = list[Action] | Fault


class _Suspension(NamedTuple):
    version: str
    sender: str
    until: float


class RenderWorker:
    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._worker: Worker | None = None
        self._suspended: dict[str, _Suspension] = {}  # by file

    async def start(self) -> Worker:
        if self._worker and not self._worker.process.is_alive():
            self.close()
        self._worker = self._worker or await self._workers.take()
        return self._worker

    def close(self) -> None:
        if worker := self._worker:
            self._worker = None
            worker.process.tree().send(signal.SIGKILL)
            worker.close()

    async def render(self, config: MasterConfig, triggers: list[Trigger], jobs: dict[int, bytes]) -> list[Rendered]:
        """For the first of the triggers: all those of one event at least. Raises OSError or WorkerError."""
        done: list[Rendered] = []
        while not done or (len(done) < len(triggers) and triggers[len(done)].number == triggers[len(done) - 1].number):
            done += await self._until_a_hang(config, triggers[len(done) :], jobs)
        return done

    async def _until_a_hang(self, config: MasterConfig, todo: list[Trigger], jobs: dict[int, bytes]) -> list[Rendered]:
        worker, asks = await self.start(), [(each.row, each.file, self._hung_version(each)) for each in todo]
        await worker.begin("render_reactions", config.for_workers(), jobs, asks)
        versions, done = await _next(worker, _LISTING_SECONDS), []
        for trigger in todo:
            try:
                if (answer := await _next(worker, config.reactor_render_timeout)) is None:
                    break
                done.append(_read(trigger, answer))
                continue
            except TimeoutError:
                problem = f"the render was ended after {config.reactor_render_timeout:g} s (reactor_render_timeout)."
            except (ConnectionError, ProtocolError):
                problem = f"the render's process {await worker.how_it_ended()}."
            self.close()
            self._suspend(trigger, versions[trigger.file])
            return [*done, trigger.fault("hang", problem)]
        return done

    def _suspend(self, trigger: Trigger, version: str) -> None:
        """At first only for this sender, whose data may be the cause. A second one shows that the file is."""
        before, now = self._suspended.get(trigger.file), time.monotonic()
        is_second = before and before.version == version and now < before.until
        sender = _EVERYONE if is_second else trigger.sender
        self._suspended[trigger.file] = _Suspension(version, sender, now + _SUSPENDED_SECONDS)

    def _hung_version(self, trigger: Trigger) -> str | None:
        found = self._suspended.get(trigger.file)
        holds = found and found.sender in (trigger.sender, _EVERYONE) and time.monotonic() < found.until
        return found.version if found and holds else None


async def _next(worker: Worker, seconds: float) -> Any:
    async with asyncio.timeout(seconds):
        return await worker.receive()


def _read(trigger: Trigger, answer: Any) -> Rendered:
    if answer is False:
        return trigger.fault(
            "hang", f"not rendered, since it hung. That lasts {_SUSPENDED_SECONDS} s, or until an edit."
        )
    if isinstance(answer, str):
        return trigger.fault("render", answer)
    return [from_plain(action, Action) for action in answer]
