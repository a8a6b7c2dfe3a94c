"""The grains that each minion is held to."""

from typing import Any

from ...common.codec import unpack
from ...common.database import Connection
from ...common.records import Record, decode, encode
from .paging import marks


class Pins(Record):
    values: dict[str, bytes] = {}  # packed, and empty for a grain that was not there
    since: float = 0  # operators' jobs from then on may approve a change
    approved_by: dict[str, int] = {}  # by grain, the last job that did
    refused: list[str] = []  # changed grains that the pillar has read


def all_pins(db: Connection) -> dict[str, Pins]:
    return {minion: decode(pins, Pins) for minion, pins in db.execute("SELECT minion, pins FROM pins")}


def save(db: Connection, minion: str, pins: Pins) -> None:
    db.execute(
        "INSERT INTO pins SELECT minion, ? FROM keys WHERE minion = ? AND state = 'accepted'"
        " ON CONFLICT (minion) DO UPDATE SET pins = excluded.pins",
        (encode(pins), minion),
    )
    db.announce("minion", minion)


def operators_jobs(db: Connection, minion: str, functions: tuple[str, ...], since: float) -> list[tuple[int, Any]]:
    """The published jobs of these functions that were sent to the minion, oldest first."""
    rows = db.execute(
        "SELECT jobs.id, spec FROM kinds CROSS JOIN jobs INDEXED BY jobs_by_kind ON kind = kinds.id"
        " CROSS JOIN targets ON job = jobs.id AND targets.minion = ?"
        f" WHERE fun IN {marks(functions)} AND jobs.id > ? AND jobs.origin = ''"
        " AND state NOT IN ('waiting', 'queued')"
        " AND coalesce(targets.outcome, 'ok') IN ('ok', 'unknown', 'failed') ORDER BY jobs.id",
        (minion, *functions, int(since * 1e6)),
    )
    return [(job, unpack(spec)) for job, spec in rows]
