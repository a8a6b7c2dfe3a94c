"""Moving a SQLite store to the PostgreSQL database that the config names."""

import time
from typing import NamedTuple

from ...common.database import CommitUnknownError
from ...common.disk import FolderBusyError, locked_folder, write_whole
from ...common.errors import TronaError, UsageError
from ..config import MasterConfig
from ..keys.offline import as_owner
from ..store import counters, opening, schema


class Moved(NamedTuple):
    place: str
    rows: dict[str, int]  # by table


def move(config: MasterConfig) -> Moved:
    if not config.store:
        raise UsageError("First set `store` in the master's config to the URL of an empty PostgreSQL database.")
    state = config.state_path
    try:
        with as_owner(config):
            if not (state / schema.FILE_NAME).exists():
                raise TronaError(f"There is no {state / schema.FILE_NAME} to move.")
            with locked_folder(state, patience=1):
                opening.check_not_moved(config)
                return _move(config)
    except FolderBusyError:
        raise TronaError(f"A master is running on {state}. Stop it first. Nothing was changed.") from None
    except OSError as fault:
        raise TronaError(f"Cannot move the store in {state}: {fault}. Mend that, and move it again.") from None


def _move(config: MasterConfig) -> Moved:
    """The file is marked before the commit, so that no crash leaves both stores in use."""
    engine, mark = opening.open_postgres(config), config.state_path / opening.MOVED_MARK
    from ..store import copying

    try:
        with copying.taken_over(engine) as db:
            if not copying.is_empty(db):
                raise TronaError(f"The store ({engine.place}) is not empty. Name a new database. Nothing was changed.")
            rows = copying.load(db, config.state_path)
            counters.raise_to(db, opening.MOVED_COUNTER, int(time.time()))
            db.execute("DELETE FROM master_key")  # a lone master does not keep it up to date
            write_whole(mark, f"{engine.place}\n".encode())
    except CommitUnknownError as fault:
        raise TronaError(
            f"{fault}. The move may have been committed. Start the master, which refuses an empty database."
        ) from None
    except TronaError:
        mark.unlink(missing_ok=True)
        raise
    return Moved(engine.place, rows)
