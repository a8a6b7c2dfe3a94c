"""The reactor: it reads the event log a page at a time, and commits each page's jobs together with its place.

Only that commit has any effect. After any failure it starts again from the stored place, which has moved if and only if
the jobs are there.
"""

import asyncio
import contextlib
import fnmatch
import logging
import time
from collections.abc import Iterator

from ...common.codec import unpack
from ...common.database import STORE_RETRY_SECONDS, Connection, Database, StorageError
from ...common.errors import DeniedError, TronaError
from ...common.jobs.model import REACTOR_USER, Cause, Job
from ...common.jobs.supervisor import Supervisor
from ...common.jobs.workers import WorkerError, Workers
from ...common.limits import MIB
from ...common.tasks import first_of
from ..access.policy import Account, Policy
from ..config import MASTER_ID, MasterConfig
from ..jobs.choosing import no_match
from ..jobs.dispatch import UNSET_JID, Dispatcher, Draft, Prepared
from ..store import events, reactions
from ..store.jobs import Published
from ..store.reactions import Fault, Noted
from .actions import Action
from .bounds import Bounds
from .runners import Runners, log_faults
from .worker import RenderWorker, Trigger

log = logging.getLogger(__name__)

_PAGE_EVENTS = 200
_PAGE_BYTES = MIB
_IDLE_COMMIT_SECONDS = 1  # events that match nothing move the place too, but are not worth a commit each


def files_for(config: MasterConfig, tag: str) -> list[str]:
    matching = (files for pattern, files in config.reactions if fnmatch.fnmatchcase(tag, pattern))
    return list(dict.fromkeys(file for files in matching for file in files))


class Reactor:
    def __init__(self, config: MasterConfig, dispatcher: Dispatcher, supervisor: Supervisor, workers: Workers) -> None:
        self._config = config
        self._dispatcher = dispatcher
        self._workers = workers
        self._runners = Runners(dispatcher, supervisor)
        self._reconfigured = asyncio.Event()

    def configure(self, config: MasterConfig) -> None:
        self._config = config
        self._reconfigured.set()

    async def run(self, store: Database) -> None:
        """May be cancelled, and run again."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._runners.run(store))
            while True:
                self._reconfigured.clear()
                try:
                    await self._until_reconfigured(store)
                except (StorageError, WorkerError, OSError) as fault:
                    if not isinstance(fault, StorageError):  # the store reports its own
                        log.error("The reactor cannot render, and will try again: %r", fault)
                    await asyncio.sleep(STORE_RETRY_SECONDS)

    async def _until_reconfigured(self, store: Database) -> None:
        config = self._config
        if not config.reactions:
            await store.write(reactions.give_up_place)  # so that enabling it again replays nothing
            await self._reconfigured.wait()
            return
        place = await store.write(reactions.take_place)
        await self._dispatcher.rollouts.load(store)  # a commit that seemed to fail may have made some
        self._runners.noted.set()
        with contextlib.closing(RenderWorker(self._workers)) as worker:
            await worker.start()
            reader = _Reader(config, store, place, self._dispatcher, worker, self._runners)
            while not self._reconfigured.is_set():
                committed = store.next_commit()
                if not await reader.read_a_page():
                    await first_of([committed, self._reconfigured], reader.longest_wait)


class _Batch:
    """What one commit will hold."""

    def __init__(self) -> None:
        self.drafts: list[Draft] = []
        self.runners: list[Noted] = []
        self.faults: list[Fault] = []


class _Reader:
    """Lasts until a reload or a failure, so nothing that it remembers is ahead of the store for long."""

    def __init__(
        self,
        config: MasterConfig,
        store: Database,
        place: int,
        dispatcher: Dispatcher,
        worker: RenderWorker,
        runners: Runners,
    ) -> None:
        self._config = config
        self._store = store
        self._dispatcher = dispatcher
        self._worker = worker
        self._runners = runners
        self._stored_place = self._place = place
        self._committed_at = time.monotonic()
        self._bounds = Bounds(config)
        self._wanted = events.Filter([pattern for pattern, _ in config.reactions])
        self._rights = Policy(config.publisher_acl, config.publisher_acl_blacklist).rights_of(Account(REACTOR_USER))

    @property
    def longest_wait(self) -> float | None:
        return None if self._place == self._stored_place else _IDLE_COMMIT_SECONDS

    async def read_a_page(self) -> bool:
        """Whether there is more to read."""
        page, depths = await self._store.read(
            reactions.page_after, self._place, self._wanted, _PAGE_EVENTS, _PAGE_BYTES
        )
        batch, triggers = _Batch(), list(self._triggers(page, depths))
        if page.gone_to:
            problem = f"Retention dropped events between {self._place} and {page.gone_to} before the reactor read them."
            batch.faults.append(Fault("gap", "", page.gone_to, "", problem))
        rendered = await self._worker.render(self._config, triggers, page.jobs) if triggers else []
        for trigger, outcome in zip(triggers, rendered, strict=False):
            if isinstance(outcome, Fault):
                batch.faults.append(outcome)
            elif outcome and (refusal := self._bounds.refusal(trigger, len(outcome))):
                batch.faults.append(refusal)
            else:
                await self._add(batch, trigger, outcome)
        is_cut = len(rendered) < len(triggers)
        self._place = triggers[len(rendered)].number - 1 if is_cut else page.scanned_to
        is_due = self._place != self._stored_place and time.monotonic() >= self._committed_at + _IDLE_COMMIT_SECONDS
        if batch.drafts or batch.runners or batch.faults or is_due:
            await self._commit(batch)
        return is_cut or page.has_more

    def _triggers(self, page: events.Page, depths: dict[int, int]) -> Iterator[Trigger]:
        job_depths = {job: unpack(spec).get("cause", {}).get("depth", 0) for job, spec in page.jobs.items()}
        for row in page.events:
            number, _, tag, job, minion, data = row
            sender = minion or ("" if job else str(unpack(data).get("id", "")))
            for file in files_for(self._config, tag):
                yield Trigger(row, file, sender, job_depths[job] if job else depths.get(number, 0))

    async def _add(self, batch: _Batch, trigger: Trigger, actions: list[Action]) -> None:
        for action in actions:
            request = action.request
            request.token = f"reactor/{trigger.number}/{len(batch.drafts)}"
            request.cause = Cause(
                event=trigger.number, tag=trigger.tag, file=trigger.file, action=action.id, depth=trigger.depth + 1
            )
            try:
                if action.on_master:
                    batch.runners.append(self._noted(action))
                elif self._rights.is_barred(request.fun):
                    raise DeniedError(f"publisher_acl_blacklist names {request.fun}.")
                else:
                    batch.drafts.append(await self._dispatcher.draft(request, REACTOR_USER))
            except TronaError as fault:
                batch.faults.append(trigger.fault("action", str(fault)))

    def _noted(self, action: Action) -> Noted:
        work = {name: getattr(action.request, name) for name in ("fun", "arg", "kwarg", "spellings", "cause")}
        job = Job(**work, jid=UNSET_JID, tgt=MASTER_ID, user=REACTOR_USER, local=True)
        return Noted(job.masked(), self._dispatcher.sender.seal(job))

    def _prepared(self, batch: _Batch) -> Iterator[Prepared]:
        for draft in batch.drafts:
            try:
                prepared = self._dispatcher.prepare(draft)
                if not (prepared.plan.send or prepared.plan.hold or prepared.plan.unreachable):
                    raise no_match(draft.request)
                yield prepared
            except TronaError as fault:
                batch.faults.append(reactions.fault_of(draft.job, "action", str(fault)))

    async def _commit(self, batch: _Batch) -> None:
        prepared, old, new = list(self._prepared(batch)), self._stored_place, self._place
        announced: list[Fault] = []

        def commit(db: Connection) -> list[Published | None]:
            reactions.move_place(db, old, new)
            overflow = reactions.note_runners(db, batch.runners, self._config.reactor_worker_hwm)
            announced[:] = reactions.report(db, batch.faults + overflow)
            return [each.store(db) for each in prepared]

        stored = self._store.write(commit)
        self._dispatcher.send_once_stored(prepared, stored)
        await asyncio.shield(stored)
        self._stored_place, self._committed_at = new, time.monotonic()
        log_faults(announced)
        if batch.runners:
            self._runners.noted.set()
