"""The master's schedule on a shared store. Every master shows and edits it, and the leader starts what is due."""

import asyncio
import contextlib
import time
from collections.abc import Mapping
from typing import Any

from ...common.database import Connection, Database, StorageError
from ...common.jobs.model import Job
from ...common.jobs.outcomes import Outcome
from ...common.jobs.supervisor import Supervisor, over_maxrunning
from ...common.scheduling import state
from ...common.scheduling.definitions import Definitions
from ...common.scheduling.entry import Entry
from ...common.scheduling.scheduler import Scheduler
from ...common.scheduling.timetable import Action, Cursor, Timetable
from ..config import MASTER_ID
from ..store import claims, masters
from .membership import BEAT_SECONDS, Membership

_NEVER_STARTED = "Not started: the master lost its store while it claimed this run."


class SharedScheduler(Scheduler):
    longest_sleep = idle_sleep = BEAT_SECONDS  # to see the others' edits

    def __init__(self, supervisor: Supervisor, membership: Membership) -> None:
        super().__init__(supervisor)
        self.database = membership.store
        self._membership = membership
        self._fenced: Database | None = None  # while this master leads
        self._is_in_step = False  # with the stored due times; only a leader is
        self._opened = time.time()
        self._ended: dict[str, tuple[str, str]] = {}  # by jid, an entry and outcome that the store has yet to take

    async def open(self, configured: Mapping[str, Any]) -> None:
        await self.load(Definitions(configured, {}))

    async def lead(self, store: Database) -> None:
        self._fenced, self._is_in_step = store, False
        self._changed.set()
        try:
            await asyncio.Future()
        finally:
            self._fenced, self._is_in_step = None, False

    async def refresh(self) -> None:
        fenced = self._fenced  # only what is read in the present term may be acted on
        changes, cursors, tallies, owed = await self.database.read(_snapshot)
        definitions = Definitions(self.definitions.configured, changes)
        if fenced and definitions.changes != changes:
            await fenced.write(_drop_outdated_changes, definitions.configured)
        if definitions.changes != self.definitions.changes:
            await self.load(definitions)
        if not self._is_in_step:
            self._adopt(cursors, owed, leads=fenced is not None and fenced is self._fenced)
        if self._is_in_step and (self.timetable.cursors, self.timetable.owed_starts) != (cursors, owed):
            await self._save_cursors()
        self.last_outcomes |= {name: it.last_outcome for name, it in tallies.items() if it.last_outcome != "running"}

    async def run_now(self, entry: Entry) -> tuple[str, str | None]:
        return await self._claim_and_start(Action(entry, time.time(), self.timetable.cursors[entry.name]), None)

    def _adopt(self, cursors: Mapping[str, Cursor], owed: set[str], *, leads: bool) -> None:
        """This master has been up since `_opened`, so what fell due while nobody led is late, and not missed."""
        entries = self.timetable.entries
        self.timetable = Timetable(cursors, MASTER_ID, self._opened)
        self.timetable.load(entries, self._now(), begun=cursors.keys() - owed)
        self._is_in_step = leads

    def _next_time(self) -> float | None:
        return super()._next_time() if self._is_in_step else None

    async def _take_turn(self) -> None:
        async with self.turn:
            try:
                await self._settle_claims()
                await self.refresh()
            except StorageError:
                self._is_in_step = False
            if self._is_in_step:
                await self._perform_due()

    async def _perform(self, action: Action) -> tuple[str, str | None]:
        try:
            if self._fenced and self._is_in_step:
                return await self._claim_and_start(action, self._fenced)
        except StorageError:
            self._is_in_step = False  # the stored due time says whether this run is still owed
        return "", None

    async def _claim_and_start(self, action: Action, fenced: Database | None) -> tuple[str, str | None]:
        """A run that an operator asks for is not fenced, and moves no due time."""
        job, name, changes = self._job_for(action), action.entry.name, self.definitions.changes
        master, configured, ended = self._membership.name, self.definitions.configured, set(self._ended)
        known_reason = self._reason_to_skip(action, job)

        def claim(db: Connection) -> str | None:
            if fenced and Definitions(configured, state.changes(db)).changes != changes:
                raise _EditedError
            cursor = action.cursor if fenced else state.cursors(db).get(name, action.cursor)
            if fenced and not action.skip_reason:
                claims.drop_owed_start(db, name)
            running = [each.job for each in claims.listing(db) if not each.outcome and each.job.jid not in ended]
            if reason := known_reason or over_maxrunning(job, running):
                state.note_skips(db, name, cursor, action.runs, reason, time.time())
            else:
                state.note_run(db, name, cursor, job.jid, time.time())
                claims.add(db, job, master)
            return reason

        by = masters.start_by()
        try:
            reason = await (fenced or self.database).write(claim)
        except _EditedError:
            self._is_in_step = False
            return "", None
        if reason:
            self.last_skips[name] = job.jid
            await self._supervisor.refuse(job, "skipped", reason)
        else:
            await self._supervisor.start(job, by=by)
        return job.jid, reason

    async def _settle_claims(self) -> None:
        """Call with `turn` held, so that no run is between its claim and its start."""
        master, supervisor = self._membership.name, self._supervisor
        listed = {claim.job.jid: claim for claim in await self.database.read(claims.listing)}
        own = {jid for jid, claim in listed.items() if claim.master == master}
        for jid in own:
            if jid not in self._ended and jid not in supervisor.running:
                await supervisor.refuse(listed[jid].job, "failed", _NEVER_STARTED)
        ended = dict(self._ended)
        unclaimed = [job for jid, job in supervisor.running.items() if job.schedule and jid not in {*own, *ended}]
        if unclaimed or ended or any(claim.outcome or claim.is_master_gone for claim in listed.values()):
            await self.database.write(claims.settle, master, unclaimed, ended)
        for jid in ended:
            del self._ended[jid]

    async def _save_all(self) -> None:
        await self._save_cursors()

    async def _save_cursors(self) -> None:
        if self._fenced and self._is_in_step:
            with contextlib.suppress(StorageError):  # `refresh` tries again
                await self._fenced.write(_save_timetable, dict(self.timetable.cursors), self.timetable.owed_starts)

    def _note_outcome(self, job: Job, outcome: Outcome) -> None:
        if job.schedule:
            self._ended[job.jid] = job.schedule, outcome
            self._changed.set()


class _EditedError(Exception):
    """Another master has changed the schedule since this one read it."""


def _snapshot(db: Connection) -> tuple[dict[str, state.Change], dict[str, Cursor], dict[str, state.Tally], set[str]]:
    return state.changes(db), state.cursors(db), state.tallies(db), claims.owed_starts(db)


def _save_timetable(db: Connection, cursors: Mapping[str, Cursor], owed: set[str]) -> None:
    state.save_cursors(db, cursors)
    claims.set_owed_starts(db, owed)


def _drop_outdated_changes(db: Connection, configured: Mapping[str, Any]) -> None:
    state.save_changes(db, Definitions(configured, state.changes(db)).changes)
