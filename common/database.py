"""A database behind an event loop: writes are committed in groups on one thread, and reads run on others.

An operation is a function of a connection. It must have no other effect, because it runs again when
another operation of its group fails.
"""

import asyncio
import contextlib
import copy
import logging
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from .errors import ConfigError, TronaError, UnavailableError
from .limits import MIB

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")

STORE_RETRY_SECONDS = 1.0  # for callers that try again after a StorageError
_UNHURRIED_SECONDS = 0.05
_COMPLAINT_SECONDS = 60
_READERS = 3
_SPARE_PAGES = 256
_VACUUM_PAGES = 1000
_OLDEST_SQLITE = (3, 24)  # the first with ON CONFLICT ... DO UPDATE


class StorageError(UnavailableError):
    """Nothing was stored, most often because the disk is full."""


class LinkError(StorageError):
    """A database server cannot be reached, or has dropped the connection."""


class CommitUnknownError(LinkError):
    """The exception among storage errors: the connection went during the commit, which may have happened."""


class Connection(Protocol):
    """Takes SQLite's spelling of SQL."""

    def execute(self, sql: str, parameters: Any = ..., /) -> Any: ...

    def executemany(self, sql: str, rows: Any, /) -> Any: ...

    def announce(self, kind: str, subject: Any) -> None:
        """Tell the other processes that share the database what to read again, once this is committed."""

    def bytes_in_use(self) -> int: ...

    def shrink(self) -> bool:
        """Give some free room back to the disk. Whether there is more to give."""


_Operation = Callable[[Connection], Any]


class Engine(Protocol):
    """Each block is one transaction. One thread writes, and several may read."""

    def writing(self) -> contextlib.AbstractContextManager[Connection]: ...

    def reading(self) -> contextlib.AbstractContextManager[Connection]: ...

    def glancing(self) -> contextlib.AbstractContextManager[Connection]:
        """For reading, where each statement may be a transaction of its own."""

    def close(self) -> None: ...


class SqliteConnection(sqlite3.Connection):
    def announce(self, kind: str, subject: Any) -> None:
        """A file has one daemon."""

    def bytes_in_use(self) -> int:
        sizes = "pragma_page_count, pragma_freelist_count, pragma_page_size"
        select = f"SELECT (page_count - freelist_count) * page_size FROM {sizes}"
        return int(self.execute(select).fetchone()[0])

    def shrink(self) -> bool:
        [spare] = self.execute("PRAGMA freelist_count").fetchone()
        for _ in range(min(spare, _VACUUM_PAGES) if spare > _SPARE_PAGES else 0):
            self.execute("PRAGMA incremental_vacuum(1)")
        return bool(spare > _SPARE_PAGES + _VACUUM_PAGES)


def require_sqlite(oldest: tuple[int, int], needed_by: str) -> None:
    """An older library would open the file, and fail at the first statement that it does not know."""
    if sqlite3.sqlite_version_info < oldest:
        raise ConfigError(
            f"{needed_by} needs SQLite {oldest[0]}.{oldest[1]} or newer, and this Python has {sqlite3.sqlite_version}. "
            "Install Trona from its bundle, which brings its own."
        )


def connect(path: Path, migrations: Sequence[str] = (), *, read_only: bool = False) -> SqliteConnection:
    """Open a database, and run the `migrations` that it has not had. Each is one script and one version."""
    require_sqlite(_OLDEST_SQLITE, "Trona")
    with _storage_errors(path):
        if not path.exists():
            os.close(os.open(path, os.O_CREAT, 0o600))
        uri = f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rw'}"
        db = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False, factory=SqliteConnection)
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
def transaction(db: SqliteConnection, kind: str = "IMMEDIATE") -> Iterator[None]:
    db.execute(f"BEGIN {kind}")
    with db:
        yield


@contextlib.contextmanager
def _storage_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeEncodeError as error:
        raise TronaError(f"{path} cannot hold text that is not UTF-8, such as {error.object[:100]!r}.") from None
    except (sqlite3.DatabaseError, OSError) as error:
        if isinstance(error, sqlite3.IntegrityError | sqlite3.ProgrammingError):
            raise
        raise StorageError(f"Cannot use {path}: {error}. Check the disk that holds it.") from None


class Sqlite:
    def __init__(self, path: Path, migrations: Sequence[str]) -> None:
        self._path = path
        self._writer = connect(path, migrations)
        self._readers: dict[int, SqliteConnection] = {}  # by thread

    @contextlib.contextmanager
    def writing(self) -> Iterator[Connection]:
        with _storage_errors(self._path), transaction(self._writer):
            yield self._writer

    @contextlib.contextmanager
    def reading(self) -> Iterator[Connection]:
        if (thread := threading.get_ident()) not in self._readers:
            self._readers[thread] = connect(self._path, read_only=True)
        with _storage_errors(self._path), transaction(self._readers[thread], "DEFERRED"):
            yield self._readers[thread]

    glancing = reading

    def close(self) -> None:
        # A reader closes last, since it cannot delete SQLite's side files. The next start then needs no new room.
        with contextlib.suppress(StorageError), _storage_errors(self._path):
            with self.reading():
                pass
            self._writer.execute("PRAGMA wal_checkpoint")
        for db in (self._writer, *self._readers.values()):
            db.close()


class Database:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._writer = _Writer(engine)
        self._read_threads = ThreadPoolExecutor(_READERS, "store-read")
        self._guard: _Operation = lambda db: None

    def guarded(self, guard: _Operation) -> "Database":
        """The same database, where `guard` runs before each write, in its transaction, and may raise to stop it."""
        view = copy.copy(self)
        view._guard = guard
        return view

    def write(
        self, operation: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """The operation's value, once it is on disk. Writes take effect in the order of these calls."""
        return self._writer.add(partial(self._guarded, lambda db: operation(db, *args, **kwargs)), hurry=True)

    def write_unhurried(
        self, operation: Callable[Concatenate[Connection, P], object], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[object]:
        """For a write that nobody has to wait for. It shares the next commit rather than delay that one."""
        return self._writer.add(partial(self._guarded, lambda db: operation(db, *args, **kwargs)), hurry=False)

    def read(
        self, operation: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """The operation's value, from one snapshot that holds every finished write."""
        loop = asyncio.get_running_loop()
        return loop.run_in_executor(self._read_threads, self._read, lambda db: operation(db, *args, **kwargs))

    def glance(
        self, operation: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """A read whose statements need not see one snapshot, which saves two round trips to a server."""
        loop = asyncio.get_running_loop()
        return loop.run_in_executor(self._read_threads, self._glance, lambda db: operation(db, *args, **kwargs))

    def next_commit(self) -> asyncio.Event:
        """An event that the next commit sets. Take it before a read, to miss nothing after that read."""
        return self._writer.committed

    def committed_elsewhere(self) -> None:
        self._writer.signal_commit()

    async def close(self) -> None:
        await self._writer.close()
        self._read_threads.shutdown(cancel_futures=True)
        self._engine.close()

    def _guarded(self, operation: _Operation, db: Connection) -> Any:
        self._guard(db)
        return operation(db)

    def _glance(self, operation: Callable[[Connection], T]) -> T:
        with contextlib.suppress(LinkError), self._engine.glancing() as db:
            return operation(db)
        return self._read(operation)  # which connects again

    def _read(self, operation: Callable[[Connection], T]) -> T:
        with self._engine.reading() as db:
            return operation(db)


class _Writer:
    def __init__(self, engine: Engine) -> None:
        self._thread = ThreadPoolExecutor(1, "store-write")
        self.committed = asyncio.Event()
        self._engine = engine
        self._loop = asyncio.get_running_loop()
        self._waiting: list[tuple[_Operation, asyncio.Future[Any]]] = []
        self._busy = False
        self._is_closed = False
        self._next_complaint = 0.0

    def add(self, operation: _Operation, *, hurry: bool) -> asyncio.Future[Any]:
        future = self._loop.create_future()
        if self._is_closed:
            future.set_exception(StorageError("The daemon is stopping, and has closed its database."))
            future.exception()  # asyncio need not log it if nobody awaits it
            return future
        if hurry and not self._busy:
            self._busy = True
            self._loop.call_soon(self._commit_waiting)
        elif not hurry and not self._waiting:
            self._loop.call_later(_UNHURRIED_SECONDS, self._commit_if_idle)
        self._waiting.append((operation, future))
        return future

    async def close(self) -> None:
        """Commit the writes that are waiting, and refuse any later one."""
        last, self._is_closed = self.add(lambda db: None, hurry=True), True
        with contextlib.suppress(StorageError):
            await last
        self._thread.shutdown()

    def signal_commit(self) -> None:
        self.committed.set()
        self.committed = asyncio.Event()

    def _commit_if_idle(self) -> None:
        if not self._busy:
            self._commit_waiting()

    def _commit_waiting(self) -> None:
        group, self._waiting = self._waiting, []
        self._busy = bool(group)
        if group:
            self._thread.submit(self._commit_and_report, *zip(*group, strict=True))

    def _commit_and_report(self, operations: Sequence[_Operation], futures: Sequence[asyncio.Future[Any]]) -> None:
        self._loop.call_soon_threadsafe(partial(self._settle, futures, self._commit(operations)))

    def _commit(self, operations: Sequence[_Operation]) -> list[Any]:
        try:
            with self._engine.writing() as db:
                return [operation(db) for operation in operations]
        except Exception as error:  # noqa: BLE001 - handed to the operation's owner
            if len(operations) == 1 or isinstance(error, LinkError):
                return [error] * len(operations)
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
        self.signal_commit()
        self._commit_waiting()

    def _complain(self, fault: StorageError) -> None:
        if self._loop.time() >= self._next_complaint:
            self._next_complaint = self._loop.time() + _COMPLAINT_SECONDS
            log.error("%s", fault)
