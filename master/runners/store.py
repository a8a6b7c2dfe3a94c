"""The master's store."""

from typing import Any

from ..backup import moving
from ..context import RunnerContext
from ..keys.offline import configured


def move(context: RunnerContext) -> dict[str, Any]:
    """Move the SQLite store to the empty PostgreSQL database that `store` names. The master must be stopped.

    trona-run store.move
    """
    moved = moving.move(configured(context.daemon.config_dir))
    rows = {table: count for table, count in moved.rows.items() if count}
    return {"moved_to": moved.place, "rows": rows, "next_steps": ["Start the master."]}
