"""Opening the store that the config names, unless the fleet is in the other one."""

import contextlib
import os
from typing import TYPE_CHECKING

from ...common.database import Connection, Engine, Sqlite, connect, require_sqlite
from ...common.errors import ConfigError
from ..config import MasterConfig
from . import counters, schema

if TYPE_CHECKING:
    from .postgres import Postgres

MOVED_MARK = f"{schema.FILE_NAME}.moved"  # beside a file that has been moved; it names the database
MOVED_COUNTER = "moved in"
_OLDEST_SQLITE = (3, 34)  # RHEL 9's, on which CI runs the store's tests


def open_engine(config: MasterConfig) -> Engine:
    """Migrates it, if it is older than this release."""
    if not config.store:
        require_sqlite(_OLDEST_SQLITE, "The master's store")
        check_not_moved(config)
        return Sqlite(config.state_path / schema.FILE_NAME, schema.MIGRATIONS)
    engine = open_postgres(config)
    with contextlib.closing(engine), engine.reading() as db:
        check_not_left_behind(config, db, engine.place)
    return engine


def open_postgres(config: MasterConfig) -> "Postgres":
    try:
        from .postgres import Postgres
    except ImportError:
        raise ConfigError("`store` needs the package psycopg. Install Trona with its `postgres` extra.") from None
    return Postgres(config.store, f"trona-{os.urandom(8).hex()}", schema.MIGRATIONS)


def check_not_moved(config: MasterConfig) -> None:
    if (mark := config.state_path / MOVED_MARK).exists():
        raise ConfigError(
            f"{config.state_path / schema.FILE_NAME} was moved to PostgreSQL ({mark.read_text().strip()}), which "
            f"`store` must name. The file lacks every change since, revoked keys too. To use it anyway, delete {mark}."
        )


def check_not_left_behind(config: MasterConfig, db: Connection, place: str) -> None:
    path = config.state_path / schema.FILE_NAME
    if not path.exists() or _has_keys(db) or counters.get(db, MOVED_COUNTER):
        return
    with contextlib.closing(connect(path, read_only=True)) as file:
        if _has_keys(file):
            raise ConfigError(
                f"The store ({place}) has no keys, and {path} has. Bring them over with `trona-run store.move`, "
                "or rename that file to start without them."
            )


def _has_keys(db: Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM keys LIMIT 1").fetchone())
