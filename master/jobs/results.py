"""Storing published jobs' results. Those that arrive in one turn of the loop share a write, as a whole fleet's do."""

import asyncio
from collections.abc import Callable
from functools import partial

from ...common import limits
from ...common.database import Database
from ...common.jobs.model import Result
from ..store import targets
from ..store.targets import Finished

_LARGE_BYTES = 64 * limits.KIB  # one that may not fit on the disk fails by itself


class Results:
    def __init__(
        self, store: Database, on_stored: Callable[[set[int]], None], on_lost: Callable[[list[str]], None]
    ) -> None:
        """`on_stored` is given the jobs, and `on_lost` the minions of a write that has failed."""
        self._store = store
        self._on_stored = on_stored
        self._on_lost = on_lost
        self._loop = asyncio.get_running_loop()
        self._batch: list[Finished] = []
        self._done = self._loop.create_future()

    def add(self, job: int, minion: str, result: Result) -> asyncio.Future[None]:
        """Others wait for the same future, so do not cancel it."""
        if is_large := len(result.value) > _LARGE_BYTES:
            self._write()
        done = self._done
        self._batch.append(Finished(job, minion, result))
        if is_large:
            self._write()
        elif len(self._batch) == 1:
            self._loop.call_soon(self._write)
        return done

    def _write(self) -> None:
        if batch := self._batch:
            self._store.write(targets.all_finished, batch).add_done_callback(partial(self._settle, batch, self._done))
            self._batch, self._done = [], self._loop.create_future()

    def _settle(self, batch: list[Finished], done: asyncio.Future[None], stored: asyncio.Future[None]) -> None:
        if fault := stored.exception():
            self._on_lost([each.minion for each in batch])
            done.set_exception(fault)
            done.exception()  # nobody waits for a result that its minion does not keep
        else:
            self._on_stored({each.job for each in batch})
            done.set_result(None)
