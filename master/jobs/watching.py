"""Clients that wait for jobs. They read results from the store, and are only woken from here."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import AsyncGenerator, Iterable, Iterator

import msgspec

from ...common.database import Database, LinkError
from ...common.jobs.jid import tick_of
from ...common.jobs.model import Result
from ...common.messages import Progress
from ...common.records import encode
from ...common.tasks import wait_for_event
from ..store import history

_PROGRESS_KEPT = 1000
_RETRY_SECONDS = 0.5


class _Watcher:
    """One client, with what is for its eyes only and is never stored."""

    def __init__(self) -> None:
        self.changed = asyncio.Event()
        self.progress: deque[object] = deque(maxlen=_PROGRESS_KEPT)
        self.revealed: dict[str, bytes] = {}  # by minion


class Watchers:
    def __init__(self, store: Database) -> None:
        self._store = store
        self._by_job: dict[int, set[_Watcher]] = {}

    async def results(
        self, job: int, after: int, *, follow: bool, reveals: bool = True
    ) -> AsyncGenerator[object, None]:
        """Pages of a job's results, and between them maps of progress lines. Results are read as the caller takes
        them, so a slow one holds no memory."""
        with self._watching(job) as watcher:
            while True:
                watcher.changed.clear()
                try:
                    page, has_more = await self._store.read(history.results_after, job, after)
                except LinkError:
                    if not follow:
                        raise
                    await asyncio.sleep(_RETRY_SECONDS)  # the job goes on, and an error would say that it was refused
                    continue
                while watcher.progress:  # after the read, so that no line comes later than its result
                    yield watcher.progress.popleft()
                if page:
                    after = page[-1][0]
                    if not reveals:  # what a job unmasks is not for those who may only read its history
                        watcher.revealed.clear()
                    yield [(n, minion, watcher.revealed.pop(minion, data), errors) for n, minion, data, errors in page]
                if not has_more:
                    if not follow:
                        return
                    await watcher.changed.wait()

    async def final_outcomes(self, job: int, seconds: float) -> dict[str, str | None]:
        """Waits that long for every target to end. One that has not is None."""
        give_up = time.monotonic() + seconds
        with self._watching(job) as watcher:
            while True:
                watcher.changed.clear()
                outcomes = await self._store.read(history.final_outcomes, job)
                if all(outcomes.values()) or time.monotonic() >= give_up:
                    return outcomes
                await wait_for_event(watcher.changed, give_up - time.monotonic())

    @contextlib.contextmanager
    def _watching(self, job: int) -> Iterator[_Watcher]:
        watcher = _Watcher()
        self._by_job.setdefault(job, set()).add(watcher)
        try:
            yield watcher
        finally:
            self._by_job[job].discard(watcher)
            if not self._by_job[job]:
                del self._by_job[job]

    def progress(self, minion: str, message: Progress) -> None:
        with contextlib.suppress(ValueError):
            for watcher in self._by_job.get(tick_of(message.jid), ()):
                watcher.progress.append({"minion": minion, "lines": message.lines, "output": message.output})
                watcher.changed.set()

    def reveal(self, job: int, minion: str, result: Result) -> None:
        for watcher in self._by_job.get(job, ()):
            watcher.revealed[minion] = encode(msgspec.structs.replace(result, value=result.revealed, revealed=b""))

    def wake(self, jobs: Iterable[int] | None = None) -> None:
        """None is all."""
        for job in self._by_job if jobs is None else jobs:
            for watcher in self._by_job.get(job, ()):
                watcher.changed.set()
