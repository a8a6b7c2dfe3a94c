"""Keeping one beacon running: its worker is replaced, less and less often, when it fails or hangs."""

import asyncio
import contextlib
import logging
import os
import signal
from collections.abc import Awaitable, Callable
from typing import Any

from ...common.clock import uptime
from ...common.errors import TronaError
from ...common.jobs.processes import ProcessId
from ...common.jobs.workers import Worker, Workers
from ...common.messages import BeaconTrouble
from ...common.records import encode, from_plain
from ...common.tasks import in_background_thread
from .report import Assignment, Memory, Report
from .settings import Beacon

log = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS = 1.0
_LAST_RETRY_SECONDS = 300.0
_SOUND_SECONDS = 60  # after this long without a fault, the next is retried soon again
_CLOSE_SECONDS = 1


class Keeper:
    def __init__(
        self,
        beacon: Beacon,
        config: list[dict[Any, Any]],
        memory: Memory,
        workers: Workers,
        setup: Callable[[], list[bytes]],
        on_report: Callable[[Beacon, Report], Awaitable[None]],
    ) -> None:
        self.beacon, self.config = beacon, config
        self.trouble: BeaconTrouble | None = None
        self.fault = ""
        self.process: ProcessId | None = None
        self.has_tried = asyncio.Event()  # the first reading has ended, one way or the other
        self._memory, self._workers, self._setup, self._on_report = memory, workers, setup, on_report

    async def run(self) -> None:
        retry, failed_at = _FIRST_RETRY_SECONDS, uptime()
        while True:
            try:
                pause = await self._follow_worker()
            except (TronaError, OSError) as error:
                is_sound = not self.trouble and uptime() - failed_at > _SOUND_SECONDS + retry
                pause = _FIRST_RETRY_SECONDS if is_sound else retry
                retry, failed_at = min(pause * 2, _LAST_RETRY_SECONDS), uptime()
                self._note_fault(error, pause)
            else:
                if self.beacon.shared.run_once:
                    return
            await asyncio.sleep(pause)
            while self.process and self.process.is_alive():  # stuck in the kernel, where another would only join it
                await asyncio.sleep(_FIRST_RETRY_SECONDS)

    def _note_fault(self, error: Exception, pause: float) -> None:
        self.trouble, self.fault = "failed", str(error)
        if isinstance(error, TimeoutError):
            self.trouble, self.fault = "stuck", f"It gave no answer in {self.beacon.shared.beacon_timeout:g} s."
        log.error("The beacon '%s' has failed, and is tried again in %g s: %s", self.beacon.name, pause, self.fault)
        self.has_tried.set()

    async def _follow_worker(self) -> float:
        """Gives the time to the next reading, once the worker has made its last."""
        worker = await self._workers.take()
        self.process, report = worker.process, Report()
        try:
            daemon = ProcessId.of(os.getpid())
            assignment = Assignment(name=self.beacon.name, config=self.config, memory=self._memory, daemon=daemon)
            await worker.begin("run_beacon", encode(assignment), self._setup())
            while not report.is_last:
                async with asyncio.timeout(report.pause + self.beacon.shared.beacon_timeout):
                    report = from_plain(await worker.receive(), Report)
                await self._take(report)
        except ConnectionError:
            raise TronaError(f"Its process {await worker.how_it_ended()}.") from None
        finally:
            with contextlib.closing(worker):
                if not report.is_last or self.beacon.options is None:  # a built-in leaves nothing behind
                    await in_background_thread(lambda: _end(worker))
        return report.pause

    async def _take(self, report: Report) -> None:
        self._memory = report.memory
        if report.events:
            self._workers.prepare_spare()  # for a reaction, while the master works it out
        await self._on_report(self.beacon, report)
        if report.fault:
            raise TronaError(report.fault)
        if not report.is_partial:
            if self.trouble:
                log.info("The beacon '%s' works again.", self.beacon.name)
            self.trouble, self.fault = None, ""
            self.has_tried.set()


def _end(worker: Worker) -> None:
    tree = worker.process.tree()
    tree.send(signal.SIGTERM)
    tree.end(_CLOSE_SECONDS)
