"""Jobs going out and results coming in. The stored rows say what to send; clients only watch."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec

from ...common import limits
from ...common.codec import pack_for_daemon
from ...common.database import CommitUnknownError, Connection, Database, StorageError
from ...common.errors import OutcomeUnknownError, ProtocolError, TronaError, UsageError
from ...common.jobs.jid import tick_of
from ...common.jobs.model import ArgumentRule, Job, Result, Work, for_history
from ...common.messages import Progress
from ...common.records import to_plain
from ...common.targeting.target import Target
from ..config import MASTER_ID, MasterConfig
from ..content import Content
from ..fleet import Fleet
from ..network.peer import Peer
from ..requests import Publish
from ..store import jobs, targets
from ..store.jobs import Plan, Published
from ..store.rollouts import Turn
from .choosing import check_is_confirmed, no_match, plan_for
from .overdue import Overdue
from .results import Results
from .rollouts import Rollouts
from .sealing import Sealer
from .sending import Sender, claim_acknowledgement
from .watching import Watchers

UNSET_JID = "0" * 20

Permit = Callable[[Target], list[list[ArgumentRule]]]  # raises DeniedError


class Draft(NamedTuple):
    request: Publish
    target: Target
    job: Job


class Prepared(NamedTuple):
    """A job with its targets chosen. Its write must be queued before the next `await`, or a minion that connects
    meanwhile would not be sent it."""

    job: Job
    token: str
    plan: Plan
    sealed: bytes | None

    def store(self, db: Connection) -> Published | None:
        return jobs.publish(db, self.job.masked(), self.token, self.plan, self.sealed)


class Dispatcher:
    def __init__(self, config: MasterConfig, store: Database, fleet: Fleet, content: Content, sealer: Sealer) -> None:
        self.config = config
        self._content = content
        self._store = store
        self._cluster = fleet.cluster
        self._fleet = fleet
        self.overdue = Overdue(store, fleet, self.changed, lambda peer: self.sender.send_open_jobs(peer))
        self.sender: Sender = Sender(store, fleet, sealer, self.overdue.repair_soon)
        self._results = Results(store, self.changed, self.overdue.repair_soon)
        self.watchers = Watchers(store)
        self.rollouts = Rollouts(fleet.is_online, self._on_turn)
        fleet.on_forget.append(lambda minion: self.changed())  # its rows were closed with its key
        self.on_denied: Callable[[str, Result], None] = lambda minion, result: None

    async def publish(self, request: Publish, user: str, permit: Permit | None = None) -> Published:
        self._cluster.check_in_touch()
        prepared = self.prepare(await self.draft(request, user), permit)
        stored = self._store.write(lambda db: [prepared.store(db)])
        self.send_once_stored([prepared], stored)  # even if the client has left by then
        try:
            [published] = await asyncio.shield(stored)
        except CommitUnknownError as fault:  # the client asks again, with the same token
            raise OutcomeUnknownError(str(fault)) from None
        if not published:
            raise no_match(request)
        return published

    async def draft(self, request: Publish, user: str) -> Draft:
        target = Target(request.tgt, request.tgt_type, self.config.nodegroup_expressions, request.delimiter)
        work = {name: getattr(request, name) for name in Work.__struct_fields__}
        draft = Job(**work, jid=UNSET_JID, user=user, nodegroups=target.used_nodegroups)
        draft.needs_listed_name = bool(self.config.publisher_acl_blacklist.get("modules"))
        try:
            pack_for_daemon(to_plain(draft), limits.JOB_BYTES, "The job")
        except TronaError as fault:
            raise UsageError(str(fault)) from None
        await self._content.prepare_for(target)
        return Draft(request, target, draft)

    def prepare(self, draft: Draft, permit: Permit | None = None) -> Prepared:
        request, target, job = draft
        if permit:  # no wait may come between this and the plan, or they could see different minions
            job.argument_rules = permit(target)
        plan = plan_for(request, target, self._fleet, self.config.timeout)
        check_is_confirmed(request, plan, self.config.confirm_over)
        return Prepared(job, request.token, plan, self.sender.seal(job))

    def send_once_stored(self, prepared: list[Prepared], stored: asyncio.Future[list[Published | None]]) -> None:
        """`stored` gives what each job's `store` gave. If it fails, the rows say whether there is anything to send."""

        def send(_: object) -> None:
            if not stored.exception():
                for each, published in zip(prepared, stored.result(), strict=False):
                    self._send_published(each.job, each.plan, published)

        stored.add_done_callback(send)
        self.overdue.repair_if_lost(stored, (minion for each in prepared for minion in each.plan.send))

    async def cancel(self, job: int, user: str) -> None:
        self.sender.send_stored(job, await self._store.write(jobs.cancel, job, user))
        self.changed([job])

    async def follow(self, job: int) -> None:
        with contextlib.suppress(StorageError):  # the results can still be watched
            self.sender.send_stored(job, await self._store.write(jobs.follow, job))

    def progress(self, minion: str, message: Progress) -> asyncio.Future[None] | None:
        self.watchers.progress(minion, message)
        self._cluster.tell("progress", minion, message)
        if message.away:
            return self._store.write(targets.going_away, _tick(message.jid), minion, message.away)
        return None

    async def catch_up(self) -> None:
        """After a time in which anything may have been committed unseen."""
        self.overdue.repair_all_now()
        self.changed()
        await self.rollouts.load(self._store)

    def taken(self, peer: Peer, jid: str) -> None:
        if claim_acknowledgement(peer, jid):
            self.overdue.repair_if_lost(
                self._store.write_unhurried(targets.taken, tick_of(jid), peer.minion), [peer.minion]
            )

    def answered(self, peer: Peer, result: Result) -> None:
        if claim_acknowledgement(peer, result.jid):
            self.store_result(peer.minion, msgspec.structs.replace(result, job=None))

    def store_result(self, minion: str, result: Result) -> asyncio.Future[None]:
        """Wait for it through `asyncio.shield`."""
        tick = _tick(result.jid)
        if result.outcome == "denied":
            self.on_denied(minion, result)
        if result.revealed:
            self.watchers.reveal(tick, minion, result)
            self._cluster.tell("revealed", tick, minion, result)
            result = msgspec.structs.replace(result, revealed=b"")
        if job := result.job:
            if job.jid != result.jid or not tick % 2:
                raise ProtocolError("a minion's own job has a jid of the master's")
            job = for_history(msgspec.structs.replace(job, tgt=minion, tgt_type="glob", nodegroups={}, local=True))
            if minion != MASTER_ID:
                job.cause = None  # only the master reacts
            oldest = time.time() - (self.config.keep_jobs_seconds or time.time())
            return self._store.write(jobs.record_local, minion, job, result, oldest)
        return self._results.add(tick, minion, result)

    def changed(self, changed_jobs: Iterable[int] | None = None) -> None:
        """Targets of these jobs have ended. None is any job."""
        self.watchers.wake(changed_jobs)
        self.rollouts.look_at(changed_jobs)

    def _send_published(self, draft: Job, plan: Plan, published: Published | None) -> None:
        if published and published.is_new:
            self.sender.send_new(msgspec.structs.replace(draft, jid=published.job.jid), plan)
            self.overdue.expect(plan.deadline + targets.ACKNOWLEDGEMENT_SECONDS)
            if plan.rollout:
                self.rollouts.add(published.id)

    def _on_turn(self, job: int, turn: Turn) -> None:
        self.sender.send_stored(job, turn.started, are_queued=True)
        if turn.take_by:
            self.overdue.expect(turn.take_by + targets.ACKNOWLEDGEMENT_SECONDS)
        if turn.is_over:
            self.watchers.wake([job])


def _tick(jid: str) -> int:
    try:
        return tick_of(jid)
    except ValueError:
        raise ProtocolError("a jid is not a time") from None
