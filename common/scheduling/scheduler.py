"""The scheduler of either daemon: it sleeps until the timetable has something, and hands that to the supervisor."""

import asyncio
import logging
import os
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from ..clock import uptime
from ..database import StorageError
from ..errors import UsageError
from ..jobs import ledger
from ..jobs.jid import jid_of, next_tick
from ..jobs.model import Job
from ..jobs.outcomes import Outcome
from ..jobs.processes import user_name
from ..jobs.supervisor import Supervisor
from ..tasks import wait_for_event
from . import state
from .definitions import Definitions
from .entry import Entry, parse_entry
from .timetable import Action, Timetable

log = logging.getLogger(__name__)

_STEP_SECONDS = 0.5


class Scheduler:
    longest_sleep = 5.0  # a sleep notices neither a clock step nor a suspend
    idle_sleep: float | None = None  # with no entry

    def __init__(self, supervisor: Supervisor) -> None:
        self.definitions = Definitions({}, {})
        self.timetable = Timetable({}, "", 0)
        self.turn = asyncio.Lock()  # changes and runs take turns, so that cursors are stored in order
        self.database = supervisor.database
        self.invalid: set[str] = set()
        self.last_outcomes: dict[str, str | None] = {}  # by entry, of the last run that ended
        self.last_skips: dict[str, str] = {}  # by entry, a jid
        self._supervisor = supervisor
        self._changed = asyncio.Event()
        self._last_tick = 0
        self._clock_offset = time.time() - uptime()
        supervisor.on_outcome = self._note_outcome

    async def open(self, configured: Mapping[str, Any]) -> None:
        cursors, seed = await self.database.write(state.cursors), await self.database.write(ledger.identity)
        self.timetable = Timetable(cursors, seed, time.time())
        await self.load(Definitions(configured, await self.database.write(state.changes)))
        for name, tally in (await self.database.write(state.tallies)).items():
            self.last_outcomes[name] = tally.last_outcome
            if tally.last_outcome == "running" and tally.last_jid and tally.last_jid not in self._supervisor.running:
                outcome = self._supervisor.spooled_outcome(tally.last_jid) or "unknown"
                self.last_outcomes[name] = outcome
                self.database.write_unhurried(state.note_outcome, name, tally.last_jid, outcome)

    async def reconfigure(self, configured: Mapping[str, Any]) -> None:
        async with self.turn:
            await self.load(Definitions(configured, self.definitions.changes))

    async def refresh(self) -> None:
        """Take up what other daemons have changed, where they share the schedule. Call with `turn` held."""

    async def load(self, definitions: Definitions) -> None:
        """Call with `turn` held."""
        entries = {}
        for name, definition in definitions.all().items():
            try:
                switch = {} if definitions.is_enabled else {"enabled": False}
                entries[name] = parse_entry(name, definition | switch, definitions.configured)
            except UsageError as fault:
                log.error("The schedule entry '%s' does not run: %s", name, fault)
        self.definitions = definitions
        self.invalid = definitions.all().keys() - entries.keys()
        self.last_outcomes = {name: outcome for name, outcome in self.last_outcomes.items() if name in entries}
        self.timetable.load(entries, self._now())
        self._changed.set()
        await self._save_all()

    async def run(self) -> None:
        while True:
            self._changed.clear()
            next_time = self._next_time()
            wait = self.longest_sleep if self.timetable.entries else self.idle_sleep
            await wait_for_event(
                self._changed, wait if next_time is None else min(next_time - time.time(), self.longest_sleep)
            )
            await asyncio.shield(self._take_turn())

    async def stop(self) -> None:
        """Let the runs that are entering the ledger begin."""
        await self.turn.acquire()

    async def run_now(self, entry: Entry) -> tuple[str, str | None]:
        """The jid, and why it was skipped if it was. Call with `turn` held."""
        return await self._perform(Action(entry, time.time(), self.timetable.cursors[entry.name]))

    def _next_time(self) -> float | None:
        return self.timetable.next_time()

    async def _take_turn(self) -> None:
        async with self.turn:
            await self._perform_due()

    async def _perform_due(self) -> None:
        offset, now = self._clock_offset, self._now()
        due = self.timetable.take_due(now)
        await asyncio.gather(*map(self._perform_in_order, due))
        if abs(self._clock_offset - offset) > _STEP_SECONDS:
            await self._save_cursors()

    async def _perform_in_order(self, actions: list[Action]) -> None:
        for action in actions:
            await self._perform(action)

    async def _perform(self, action: Action) -> tuple[str, str | None]:
        name, now = action.entry.name, time.time()
        job, supervisor = self._job_for(action), self._supervisor
        if reason := self._reason_to_skip(action, job):
            note = partial(state.note_skips, name=name, cursor=action.cursor, count=action.runs, reason=reason, now=now)
            self.last_skips[name] = job.jid
            await supervisor.refuse(job, "skipped", reason, note)
        else:
            note = partial(state.note_run, name=name, cursor=action.cursor, jid=job.jid, now=now)
            await supervisor.start(job, companion=note)
        return job.jid, reason

    def _job_for(self, action: Action) -> Job:
        self._last_tick = next_tick(self._last_tick, local=True)
        return action.entry.job(jid_of(self._last_tick), user_name(os.geteuid()))

    def _reason_to_skip(self, action: Action, job: Job) -> str | None:
        reason = action.skip_reason and f"Not started: {action.skip_reason}."
        return reason or self._supervisor.over_maxrunning(job) or self._supervisor.over_capacity(job)

    def _now(self) -> float:
        """The time, after telling the timetable if the clock has been set."""
        before, now, after = uptime(), time.time(), uptime()
        if after - before < _STEP_SECONDS / 2:  # or this process was paused between the readings
            step, self._clock_offset = now - after - self._clock_offset, now - after
            if abs(step) > _STEP_SECONDS and self.timetable.entries:
                log.warning("The clock has moved by %+.1f seconds.", step)
                self.timetable.clock_stepped(step, now)
        return now

    async def _save_all(self) -> None:
        self.database.write_unhurried(state.save_changes, self.definitions.changes)
        await self._save_cursors()

    async def _save_cursors(self) -> None:
        try:
            await self.database.write(state.save_cursors, dict(self.timetable.cursors))
        except StorageError as fault:
            log.error("The schedule's due times are not saved: %s", fault)

    def _note_outcome(self, job: Job, outcome: Outcome) -> None:
        if job.schedule:
            if outcome != "skipped":
                self.last_outcomes[job.schedule] = outcome
            self.database.write_unhurried(state.note_outcome, job.schedule, job.jid, outcome)
