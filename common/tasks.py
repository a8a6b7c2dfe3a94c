"""Ownership of background work in a daemon."""

import asyncio
import concurrent.futures
import contextlib
import logging
import threading
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Generic, TypeVar

log = logging.getLogger(__name__)
T = TypeVar("T")


class Tasks:
    """Tasks that fail one by one: a fault is logged and leaves the others running."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def __len__(self) -> int:
        return len(self._running)

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    def cancel(self) -> None:
        for task in self._running:
            task.cancel()

    async def finish(self, seconds: float) -> None:
        """Wait for the tasks to end, and cancel those that take longer."""
        if self._running:
            await asyncio.wait(self._running, timeout=seconds)
        self.cancel()

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("Unexpected fault in %s", task.get_coro(), exc_info=error)


async def wait_for_event(event: asyncio.Event, seconds: float | None) -> bool:
    """Whether the event was set in time."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


async def first_of(signals: list[asyncio.Event], seconds: float | None) -> bool:
    """Whether any was set in time."""
    waits = [asyncio.create_task(signal.wait()) for signal in signals]
    try:
        done, _ = await asyncio.wait(waits, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        return bool(done)
    finally:
        for wait in waits:
            wait.cancel()


async def in_background_thread(blocking: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, for a call that may hang, such as a DNS look-up: it never delays exit."""
    outcome: concurrent.futures.Future[T] = concurrent.futures.Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(blocking())
        except Exception as error:  # noqa: BLE001 - handed to the awaiting task
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


class Fresh(Generic[T]):
    """Shares work among callers, each of whom gets the value of a run that began after it asked."""

    def __init__(self, work: Callable[[], Awaitable[T]]) -> None:
        self._work = work
        self._turn = asyncio.Lock()
        self._next: asyncio.Task[T] | None = None

    async def get(self) -> T:
        if not self._next:
            self._next = asyncio.create_task(self._run())
            self._next.add_done_callback(lambda task: task.cancelled() or task.exception())  # its callers may have left
        return await asyncio.shield(self._next)

    async def _run(self) -> T:
        async with self._turn:
            self._next = None
            return await self._work()
