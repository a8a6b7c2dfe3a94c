"""What the `schedule` functions ask of their daemon."""

from datetime import datetime, tzinfo
from typing import Any, Literal

from ..errors import UsageError
from ..local.server import Calls
from ..records import Record
from . import state
from .entry import for_storage, parse_entry
from .scheduler import Scheduler


class Edit(Record):
    action: Literal["add", "modify", "delete", "enable", "disable"]
    name: str  # for the last two, state.EVERY_ENTRY is the whole schedule
    settings: dict[str, Any] = {}
    test: bool = False


class RunNow(Record):
    name: str
    force: bool = False


class ScheduleCalls:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self.table: Calls = {
            "schedule": (Record, self._list),
            "edit_schedule": (Edit, self._edit),
            "run_scheduled": (RunNow, self._run_now),
        }

    async def _list(self, request: Record, uid: int) -> dict[str, Any]:
        scheduler = self._scheduler
        async with scheduler.turn:
            await scheduler.refresh()
        tallies = await scheduler.database.write(state.tallies)  # behind the writes that are waiting
        entries = {
            name: {
                "definition": for_storage(definition),
                "status": self._status(name, tallies.get(name, state.Tally())),
            }
            for name, definition in scheduler.definitions.all().items()
        }
        return {"enabled": scheduler.definitions.is_enabled, "entries": entries}

    def _status(self, name: str, tally: state.Tally) -> dict[str, Any]:
        timetable = self._scheduler.timetable
        if not (entry := timetable.entries.get(name)):
            return {"enabled": False, "next_run": None}
        zone = entry.timing.zone
        times = {"last_run": _shown(tally.last_run, zone), "last_skip": _shown(tally.last_skip, zone)}
        planned = {"enabled": entry.spec.enabled, "maxrunning": entry.spec.maxrunning}
        return planned | {"next_run": _shown(timetable.fire_time(name), zone)} | tally._asdict() | times

    async def _edit(self, request: Edit, uid: int) -> bool:
        """Whether the entry now has no run left."""
        scheduler = self._scheduler
        async with scheduler.turn:
            await scheduler.refresh()
            edited = scheduler.definitions.edited(request.action, request.name, request.settings)
            if request.action in ("add", "modify"):
                parse_entry(request.name, request.settings, edited.configured)
            if not request.test:
                await scheduler.database.write(state.save_change, request.name, edited.changes.get(request.name))
                await scheduler.load(edited)
            cursor = None if request.test else scheduler.timetable.cursors.get(request.name)
            return cursor is not None and cursor.due is None

    async def _run_now(self, request: RunNow, uid: int) -> tuple[str, str | None]:
        scheduler = self._scheduler
        async with scheduler.turn:
            await scheduler.refresh()
            scheduler.definitions.get(request.name)
            entry = scheduler.timetable.entries.get(request.name)
            if not entry or not (entry.spec.enabled or request.force):
                raise UsageError(f"The schedule entry '{request.name}' is disabled. Pass force=True to run it.")
            return await scheduler.run_now(entry)


def _shown(timestamp: float | None, zone: tzinfo) -> str | None:
    return None if timestamp is None else datetime.fromtimestamp(timestamp, zone).isoformat(timespec="seconds")
