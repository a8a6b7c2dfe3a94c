"""Opening the store that the config names."""

import os

from ...common.database import Engine, Sqlite
from ..config import MasterConfig
from . import schema


def open_engine(config: MasterConfig) -> Engine:
    """Migrates it, if it is older than this release."""
    if not config.store:
        return Sqlite(config.state_path / schema.FILE_NAME, schema.MIGRATIONS)
    from .postgres import Postgres

    return Postgres(config.store, f"trona-{os.urandom(8).hex()}", schema.MIGRATIONS)
