"""Several Trona masters on a PostgreSQL server of the benchmark's own."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from trona.common.channel import keyfiles

from . import BenchError
from .fleets import Fleet
from .installations import CHECKOUT
from .trial import ON_DISK

Database = Any  # tests/servers.py's Postgres


@contextlib.contextmanager
def database(address: str = "127.0.0.1") -> Iterator[Database]:
    """Running, on a disk and with fsync, which the tests' own server goes without."""
    import pytest

    sys.path.append(str(CHECKOUT / "tests"))  # its modules import each other by their bare names
    from tests.servers import Postgres

    try:
        server = Postgres(address, ON_DISK)
    except pytest.skip.Exception as lack:
        raise BenchError(f"Several masters cannot be measured: {lack}.") from None
    server.argv.remove("-F")
    with contextlib.closing(server):
        yield server.start()


def share_store(fleet: Fleet, server: Database, count: int) -> None:
    """Give a fleet that has not started `count` masters in all."""
    fleet.master.configure(store=server.url(server.new_database()))
    keyfiles.own_key(fleet.master.pki, "master")
    for number in range(2, count + 1):
        fleet.add_master(f"master{number}")
