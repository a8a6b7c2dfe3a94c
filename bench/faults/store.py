"""The faults that only masters with a shared store can have."""

import contextlib
import random
import signal
import time
from collections.abc import Iterator

import psutil

from ..cluster import Database
from .network import Host

DATABASE = "database"
_AIMING_SECONDS = 2
_LOCK_HOLDER = """
    SELECT host(client_addr) FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory' AND granted
"""


class StoreFaults:
    def __init__(self, server: Database, host: Host) -> None:
        self.host = host
        self._server = server

    @contextlib.contextmanager
    def restart(self, dice: random.Random) -> Iterator[None]:
        with self.host.entered(), self._server.stopped():
            yield

    @contextlib.contextmanager
    def crash(self, dice: random.Random) -> Iterator[None]:
        first = psutil.Process(self._server.process.pid)
        first.suspend()  # so that it starts no more
        for process in (processes := [*first.children(recursive=True), first]):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self._server.process.wait()
        psutil.wait_procs(processes, _AIMING_SECONDS)
        yield
        with self.host.entered():
            self._server.start()

    def end_a_connection(self, dice: random.Random) -> contextlib.AbstractContextManager[bool]:
        """A busy one if there is any, so that a commit's fate may be left unknown."""
        victim = "FROM pg_stat_activity WHERE client_addr IS NOT NULL ORDER BY state = 'idle', random() LIMIT 1"
        return contextlib.nullcontext(
            bool(self._query(f"SELECT pg_terminate_backend(pid) FROM (SELECT pid {victim}) v"))
        )

    @contextlib.contextmanager
    def paused_while_writing(self, pid: int, master: Host) -> Iterator[bool]:
        """Stop the master again and again, until it is caught with the write lock."""
        process, give_up, is_caught = psutil.Process(pid), time.monotonic() + _AIMING_SECONDS, False
        try:
            while not is_caught and time.monotonic() < give_up:
                process.send_signal(signal.SIGCONT)
                time.sleep(random.uniform(0, 0.01))
                process.send_signal(signal.SIGSTOP)
                is_caught = (master.address,) in self._query(_LOCK_HOLDER)
            yield is_caught
        finally:
            process.send_signal(signal.SIGCONT)

    def _query(self, sql: str) -> list[tuple[object, ...]]:
        """No rows while the server is down."""
        with contextlib.suppress(self._server.psycopg.OperationalError):
            return list(self._server.query(sql))
        return []
