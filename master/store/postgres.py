"""The store on PostgreSQL, shared by several masters.

Every writing transaction, on any master, first takes one lock. So an operation sees what it would on SQLite, and
sequence numbers commit in their order: a follower that has read number N has missed none below it.
"""

import contextlib
import threading
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.numeric import Int8Dumper

from ...common.codec import pack
from ...common.database import CommitUnknownError, LinkError, StorageError
from ...common.errors import ConfigError, TronaError
from .dialect import for_postgres
from .masters import CHANNEL

_WRITE_LOCK = 0x74726F6E
_LOCK_ATTEMPTS = 30
_RIGHTS = "Make the role in `store` the owner of the database and of its tables."
_FOREIGN = "The database holds another program's tables. Give Trona an empty one of its own."
_CONNECTION_DEFAULTS = {
    "connect_timeout": 3,
    "tcp_user_timeout": 5000,
    "keepalives_idle": 5,
    "keepalives_interval": 1,
}
# Every query is written for an index, and a plan that was made while a table was small is kept as it grows.
_SESSION = """
    SET lock_timeout = '1s'; SET idle_in_transaction_session_timeout = '10min'; SET jit = off;
    SET enable_seqscan = off;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
# A master that is paused or cut off in the middle of a write would hold up all the others.
_EVICT_SILENT_HOLDER = f"""
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND objid = {_WRITE_LOCK} AND datname = current_database()
    AND wait_event_type = 'Client' AND state_change < clock_timestamp() - interval '2 s'
"""
_ANNOUNCE = f"""
    WITH added AS (INSERT INTO announcements (master, time, subjects) VALUES ($1, extract(epoch FROM now()), $2))
    SELECT pg_notify('{CHANNEL}', $1)
"""


class _FlagDumper(Int8Dumper):
    """SQLite has no booleans."""

    def dump(self, flag: Any) -> bytes:
        return b"1" if flag else b"0"


class PostgresConnection:
    def __init__(self, raw: psycopg.Connection[Any]) -> None:
        self.raw = raw
        self.announced: dict[str, dict[Any, None]] = defaultdict(dict)

    def execute(self, sql: str, parameters: Any = (), /) -> Any:
        statement, names = for_postgres(sql)
        values = [parameters[name] for name in names] if isinstance(parameters, Mapping) else parameters
        return self.raw.execute(statement.encode(), values or None, binary=bool(values))

    def executemany(self, sql: str, rows: Any, /) -> Any:
        if len(rows := list(rows)) == 1:  # a pipeline costs more than it would save
            self.execute(sql, rows[0])
        elif rows:
            self.raw.cursor().executemany(for_postgres(sql)[0].encode(), rows)

    def announce(self, kind: str, subject: Any) -> None:
        self.announced[kind][subject] = None

    def bytes_in_use(self) -> int:
        return int(self.execute("SELECT pg_database_size(current_database())").fetchone()[0])

    def shrink(self) -> bool:
        return False  # autovacuum makes the room ready for new rows


class Postgres:
    def __init__(self, url: str, master: str, migrations: Sequence[str]) -> None:
        """`master` is this process's name among those that share the database."""
        given = parse_url(url)
        self._settings: dict[str, Any] = _CONNECTION_DEFAULTS | given | {"application_name": master}
        self._settings["client_encoding"] = "UTF8"
        self.place = f"{given.get('dbname', '')} at {given.get('host', 'the local socket')}".strip()
        self.master = master
        self._connections: dict[int, PostgresConnection] = {}  # by thread
        self.unknown_commits = 0
        try:
            self._migrate(migrations)
        except errors.InvalidSchemaName as error:
            raise ConfigError(f"{self._describe(error)}. {_RIGHTS}") from None
        except psycopg.ProgrammingError as error:
            raise ConfigError(f"{self._describe(error)}. {_FOREIGN}") from None
        finally:
            self.close()

    @contextlib.contextmanager
    def writing(self) -> Iterator[PostgresConnection]:
        with self._storage_errors():
            db = self._begin_writing()
            with _rolled_back_on_error(db):
                yield db
                if db.announced:
                    subjects = pack({kind: list(subjects) for kind, subjects in db.announced.items()})
                    db.raw.execute(_ANNOUNCE, (self.master, subjects))
            try:
                db.raw.execute("COMMIT")
            except psycopg.OperationalError as error:
                self.unknown_commits += 1
                raise CommitUnknownError(self._describe(error)) from None

    @contextlib.contextmanager
    def reading(self) -> Iterator[PostgresConnection]:
        with self._storage_errors():
            db = self._begin("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            with _rolled_back_on_error(db):
                yield db
            db.raw.execute("COMMIT")

    @contextlib.contextmanager
    def glancing(self) -> Iterator[PostgresConnection]:
        if not (db := self._connections.get(threading.get_ident())):
            raise LinkError("This thread has no connection yet.")
        with self._storage_errors():
            yield db

    def close(self) -> None:
        while self._connections:
            self._connections.popitem()[1].raw.close()

    async def notifications(self) -> AsyncGenerator[str, None]:
        """An empty one once it is listening, and then each payload. Those sent at other times are lost."""
        with self._storage_errors():
            async with await psycopg.AsyncConnection.connect(**self._settings, autocommit=True) as listener:
                await listener.execute(f"LISTEN {CHANNEL}")
                yield ""
                async for notification in listener.notifies():
                    yield notification.payload

    def _migrate(self, migrations: Sequence[str]) -> None:
        with self.writing() as db:
            if not db.execute("SELECT to_regclass('format')").fetchone()[0]:
                db.execute("CREATE TABLE format AS SELECT 0 AS version")
            [version] = db.execute("SELECT max(version) FROM format").fetchone()
            if not isinstance(version, int):
                raise ConfigError(f"The table `format` in the store ({self.place}) is not Trona's. {_FOREIGN}")
            if version > len(migrations):
                raise TronaError(f"The store was written by a newer Trona (format {version}). Upgrade this host.")
            for script in migrations[version:]:
                db.execute(f"{script};\nUPDATE format SET version = version + 1")

    def _begin_writing(self) -> PostgresConnection:
        for _ in range(_LOCK_ATTEMPTS):
            try:
                return self._begin(f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({_WRITE_LOCK})")
            except errors.LockNotAvailable:
                self._begin(_EVICT_SILENT_HOLDER)
        raise LinkError(f"The store ({self.place}) is busy: another master has been writing for {_LOCK_ATTEMPTS} s.")

    def _begin(self, statement: str) -> PostgresConnection:
        """On this thread's connection, or on a new one if the server has closed that since it was last used."""
        thread = threading.get_ident()
        while True:
            is_new = thread not in self._connections or self._connections[thread].raw.closed
            if is_new:
                self._connections[thread] = self._connect()
            db = self._connections[thread]
            db.announced.clear()
            try:
                with _rolled_back_on_error(db):
                    db.raw.execute(statement.encode(), prepare=False)
                return db
            except psycopg.OperationalError:
                if is_new or not db.raw.closed:
                    raise

    def _connect(self) -> PostgresConnection:
        raw = psycopg.connect(**self._settings, autocommit=True, cursor_factory=psycopg.RawCursor)
        if (encoding := raw.info.parameter_status("server_encoding")) != "UTF8":
            raw.close()
            raise ConfigError(
                f"The store ({self.place}) has the encoding {encoding}, and Trona needs UTF8. "
                "Make the database with: createdb --encoding=UTF8 --template=template0"
            )
        raw.adapters.register_dumper(bool, _FlagDumper)
        raw.execute(_SESSION)
        return PostgresConnection(raw)

    @contextlib.contextmanager
    def _storage_errors(self) -> Iterator[None]:
        try:
            yield
        except (errors.ProgramLimitExceeded, psycopg.DataError) as error:  # the value's fault, and no retry would help
            raise TronaError(f"The store cannot hold that: {error.diag.message_primary or error}.") from None
        except UnicodeEncodeError as error:
            raise TronaError(f"The store cannot hold text that is not UTF-8, such as {error.object[:100]!r}.") from None
        except errors.InsufficientPrivilege as error:
            raise StorageError(f"{self._describe(error)}. {_RIGHTS}") from None
        except errors.DiskFull as error:
            raise StorageError(self._describe(error)) from None
        except (psycopg.OperationalError, psycopg.InternalError) as error:
            raise LinkError(self._describe(error)) from None

    def _describe(self, error: psycopg.Error) -> str:
        return f"The master cannot use its PostgreSQL store ({self.place}): {str(error).splitlines()[0]}"


def parse_url(url: str) -> dict[str, Any]:
    """A stray @ or / puts part of the password into the host, port or database, which messages name."""
    with contextlib.suppress(psycopg.ProgrammingError, UnicodeError):  # its message would quote the password
        given = conninfo_to_dict(url)
        if not any("@" in str(given.get(part, "")) for part in ("host", "port", "dbname")):
            return given
    raise ConfigError(
        "`store` is not a URL like postgresql://USER:PASSWORD@HOST/DATABASE. "
        "In the password, write @ as %40, / as %2F and % as %25."
    )


@contextlib.contextmanager
def _rolled_back_on_error(db: PostgresConnection) -> Iterator[None]:
    try:
        yield
    except BaseException:
        with contextlib.suppress(psycopg.Error):
            db.raw.execute("ROLLBACK")
        raise
