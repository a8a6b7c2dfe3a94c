"""SQLite behind an event loop: writes are committed in groups on one thread, and reads run on others.

An operation is a function of a connection. It must have no other effect, because it runs again when
another operation of its group fails.
"""

import asyncio
import contextlib
import logging
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from .errors import TronaError, UnavailableError
from .limits import MIB

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")
Connection = sqlite3.Connection
_Operation = Callable[[Connection], Any]

_UNHURRIED_SECONDS = 0.05
_COMPLAINT_SECONDS = 60
_READERS = 3


class StorageError(UnavailableError):
    """Nothing was stored, most often because the disk is full."""


def connect(path: Path, migrations: Sequence[str] = (), *, read_only: bool = False) -> Connection:
    """Open a database, and run the `migrations` that it has not had. Each is one script and one version."""
    with _storage_errors(path):
        if not path.exists():
            os.close(os.open(path, os.O_CREAT, 0o600))
        uri = f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rw'}"
        db = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version == 0 and not read_only:
            db.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
        db.executescript(f"PRAGMA synchronous = FULL; PRAGMA journal_size_limit = {8 * MIB}")
        if migrations and version > len(migrations):
            raise TronaError(f"{path} was written by a newer Trona (format {version}). Upgrade this host.")
        for number, script in enumerate(migrations[version:], version + 1):
            db.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {number}; COMMIT")
    return db


@contextlib.contextmanager
def transaction(db: Connection, kind: str = "IMMEDIATE") -> Iterator[None]:
    db.execute(f"BEGIN {kind}")
    with db:
        yield


@contextlib.contextmanager
def _storage_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.DatabaseError, OSError) as error:
        if isinstance(error, sqlite3.IntegrityError | sqlite3.ProgrammingError):
            raise
        raise StorageError(f"Cannot use {path}: {error}. Check the disk that holds it.") from None


class Database:
    def __init__(self, path: Path, migrations: Sequence[str]) -> None:
        self.path = path
        self._writer = connect(path, migrations)
        self._write_thread = ThreadPoolExecutor(1, "store-write")
        self._read_threads = ThreadPoolExecutor(_READERS, "store-read")
        self._readers: dict[int, Connection] = {}
        self._loop = asyncio.get_running_loop()
        self._waiting: list[tuple[_Operation, asyncio.Future[Any]]] = []
        self._busy = False
        self._next_complaint = 0.0
        self._committed = asyncio.Event()

    def write(
        self, operation: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """The operation's value, once it is on disk. Writes take effect in the order of these calls."""
        future = self._enqueue(lambda db: operation(db, *args, **kwargs))
        if not self._busy:
            self._busy = True
            self._loop.call_soon(self._commit_waiting)
        return future

    def write_unhurried(
        self, operation: Callable[Concatenate[Connection, P], object], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[object]:
        """For a write that nobody has to wait for. It shares the next commit rather than delay that one."""
        if not self._waiting:
            self._loop.call_later(_UNHURRIED_SECONDS, self._commit_if_idle)
        return self._enqueue(lambda db: operation(db, *args, **kwargs))

    def read(
        self, operation: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """The operation's value, from one snapshot that holds every finished write."""
        return self._loop.run_in_executor(self._read_threads, self._read, lambda db: operation(db, *args, **kwargs))

    def next_commit(self) -> asyncio.Event:
        """An event that the next commit sets. Take it before a read, to miss nothing after that read."""
        return self._committed

    async def close(self) -> None:
        with contextlib.suppress(StorageError):
            await self.write(lambda db: None)
        self._read_threads.shutdown(cancel_futures=True)
        self._write_thread.shutdown()
        # A reader closes last, since it cannot delete SQLite's side files. The next start then needs no new room.
        with contextlib.suppress(StorageError), _storage_errors(self.path):
            self._read(lambda db: None)
            self._writer.execute("PRAGMA wal_checkpoint")
        for db in (self._writer, *self._readers.values()):
            db.close()

    def _enqueue(self, operation: _Operation) -> asyncio.Future[Any]:
        future = self._loop.create_future()
        self._waiting.append((operation, future))
        return future

    def _commit_if_idle(self) -> None:
        if not self._busy:
            self._commit_waiting()

    def _commit_waiting(self) -> None:
        group, self._waiting = self._waiting, []
        self._busy = bool(group)
        if group:
            self._write_thread.submit(self._commit_and_report, *zip(*group, strict=True))

    def _commit_and_report(self, operations: Sequence[_Operation], futures: Sequence[asyncio.Future[Any]]) -> None:
        self._loop.call_soon_threadsafe(partial(self._settle, futures, self._commit(operations)))

    def _commit(self, operations: Sequence[_Operation]) -> list[Any]:
        try:
            with _storage_errors(self.path), transaction(self._writer):
                return [operation(self._writer) for operation in operations]
        except Exception as error:  # noqa: BLE001 - handed to the operation's owner
            if len(operations) == 1:
                return [error]
        half = len(operations) // 2
        return self._commit(operations[:half]) + self._commit(operations[half:])

    def _settle(self, futures: Sequence[asyncio.Future[Any]], outcomes: list[Any]) -> None:
        for future, outcome in zip(futures, outcomes, strict=True):
            if future.cancelled():
                continue
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
                if isinstance(outcome, StorageError):
                    future.exception()  # a full disk is no surprise, so asyncio need not log one that nobody awaits
            else:
                future.set_result(outcome)
        if fault := next((outcome for outcome in outcomes if isinstance(outcome, StorageError)), None):
            self._complain(fault)
        self._committed.set()
        self._committed = asyncio.Event()
        self._commit_waiting()

    def _complain(self, fault: StorageError) -> None:
        if self._loop.time() >= self._next_complaint:
            self._next_complaint = self._loop.time() + _COMPLAINT_SECONDS
            log.error("%s", fault)

    def _read(self, operation: Callable[[Connection], T]) -> T:
        thread = threading.get_ident()
        if thread not in self._readers:
            self._readers[thread] = connect(self.path, read_only=True)
        with _storage_errors(self.path), transaction(self._readers[thread], "DEFERRED"):
            return operation(self._readers[thread])
