"""The processes that render pillars. A fork costs more than most renders, so a pure render's process is used again."""

import asyncio
import contextlib
import os
from typing import Any

from ...common.jobs.workers import Worker, WorkerError, Workers
from ...common.records import decode
from .rendering import Render

_CORES = len(os.sched_getaffinity(0))
_MOST_AT_ONCE = max(8, 2 * _CORES)  # more than the cores, since some wait on commands
_SLOW_SECONDS = 0.02  # a render that takes longer may be waiting, and lets another begin
_IDLE_SECONDS = 1.0


class RenderPool:
    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self.turns = asyncio.Semaphore(_MOST_AT_ONCE)  # hold one to render
        self._cores = asyncio.Semaphore(_CORES)
        self._idle: dict[Worker, asyncio.TimerHandle] = {}

    async def render(self, *arguments: Any, seconds: float) -> Render:
        async with self._cores:
            rendering = asyncio.create_task(self._render(arguments, seconds))
            await asyncio.wait([rendering], timeout=_SLOW_SECONDS)
        return await rendering

    async def _render(self, arguments: tuple[Any, ...], seconds: float) -> Render:
        try:
            with contextlib.ExitStack() as unless_pure:
                worker = self._reuse() or await self._workers.take()
                unless_pure.callback(worker.close)
                render = decode(await worker.call("render_pillar", *arguments, seconds=seconds), Render)
                if render.is_pure:
                    unless_pure.pop_all()
                    self._idle[worker] = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._retire, worker)
                else:
                    self._workers.prepare_spare()
                return render
        except (WorkerError, OSError) as fault:
            return Render(fault=f"{fault} Its limit is pillar_timeout.")

    def _reuse(self) -> Worker | None:
        if not self._idle:
            return None
        worker, retirement = self._idle.popitem()
        retirement.cancel()
        return worker

    def _retire(self, worker: Worker) -> None:
        del self._idle[worker]
        worker.close()
