"""Jobs going out and results coming in. The stored rows say what to send; clients only watch."""

import asyncio
import contextlib
import logging
import random
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import msgspec

from ...common import limits
from ...common.channel.endpoint import pack_notice
from ...common.clock import uptime
from ...common.codec import pack_for_daemon
from ...common.database import CommitUnknownError, Connection, Database, StorageError
from ...common.errors import NoMatchError, OutcomeUnknownError, ProtocolError, TronaError, UsageError
from ...common.jobs.jid import tick_of
from ...common.jobs.model import ArgumentRule, Job, Result, Work, for_history
from ...common.messages import MINION_ID_RULE, Progress, Run, is_minion_id
from ...common.records import decode, encode, to_plain
from ...common.targeting.target import Target
from ...common.tasks import Tasks, wait_for_event
from ..config import MASTER_ID, MasterConfig
from ..content import Content
from ..fleet import Fleet
from ..network.peer import Peer
from ..requests import Publish
from ..store import jobs, targets
from ..store.jobs import Plan, Published
from ..store.rollouts import Turn
from .batching import Rollout
from .harmless import is_harmless
from .results import Results
from .rollouts import Rollouts
from .sealing import Sealer
from .watching import Watchers

log = logging.getLogger(__name__)

RETRY_SECONDS = 1.0
_LONGEST_SLEEP_SECONDS = 10.0  # due times are on the wall clock, which may step
UNSET_JID = "0" * 20

Permit = Callable[[Target], list[list[ArgumentRule]]]  # raises DeniedError


class UnconfirmedError(Exception):
    """The operator must be asked first."""

    def __init__(self, hosts: int) -> None:
        self.hosts = hosts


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
        self._sealer = sealer
        self._store = store
        self._cluster = fleet.cluster
        self._tasks = Tasks()
        self._fleet = fleet
        self._results = Results(store, self.changed, self._repair_soon)
        self.watchers = Watchers(store)
        self.rollouts = Rollouts(fleet.is_online, self._on_turn)
        fleet.on_forget.append(lambda minion: self.changed())  # its rows were closed with its key
        self._out_of_step: set[str] = set()  # minions about whose jobs a write has failed
        self.on_denied: Callable[[str, Result], None] = lambda minion, result: None
        self._next_due = 0.0
        self._due_sooner = asyncio.Event()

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
        plan = self._plan(target, request)
        self._check_is_confirmed(request, plan)
        return Prepared(job, request.token, plan, self.seal(job))

    def send_once_stored(self, prepared: list[Prepared], stored: asyncio.Future[list[Published | None]]) -> None:
        """`stored` gives what each job's `store` gave. If it fails, the rows say whether there is anything to send."""

        def send(_: object) -> None:
            if not stored.exception():
                for each, published in zip(prepared, stored.result(), strict=False):
                    self._send_published(each.job, each.plan, published)

        stored.add_done_callback(send)
        self._repair_if_lost(stored, (minion for each in prepared for minion in each.plan.send))

    def seal(self, job: Job) -> bytes | None:
        """The whole job, encrypted, if it has secret arguments."""
        return None if job.masked() is job else self._sealer.close(encode(job))

    def unseal(self, stored: Job, sealed: bytes | None) -> Job | None:
        """None if the job's secret arguments are lost."""
        if unsealed := sealed and self._sealer.open(sealed):
            return msgspec.structs.replace(decode(unsealed, Job), jid=stored.jid)
        return stored if stored.masked() is stored else None

    async def cancel(self, job: int, user: str) -> None:
        self.send_stored(job, await self._store.write(jobs.cancel, job, user))
        self.changed([job])

    async def follow(self, job: int) -> None:
        with contextlib.suppress(StorageError):  # the results can still be watched
            self.send_stored(job, await self._store.write(jobs.follow, job))

    def progress(self, minion: str, message: Progress) -> asyncio.Future[None] | None:
        self.watchers.progress(minion, message)
        self._cluster.tell("progress", minion, encode(message))
        if message.away:
            return self._store.write(targets.going_away, _tick(message.jid), minion, message.away)
        return None

    async def send_open_jobs(self, peer: Peer) -> None:
        """Send a minion every job for which it still owes a result."""
        peer.is_resumed, after = True, 0
        while True:
            try:
                page = await self._store.write(targets.open_jobs, peer.minion, after)
            except StorageError:
                await asyncio.sleep(RETRY_SECONDS)
                continue
            if not page:
                return
            for entry in page:
                self._send_open(entry, [peer])
            after = page[-1].id
            await peer.drained()

    def send_stored(self, job: int, minions: list[str], *, are_queued: bool = False) -> None:
        """Their rows have changed. One that is not connected here learns of it when it is, or from another master."""
        online = self._fleet.online
        if peers := {minion: online[minion] for minion in minions if minion in online and online[minion].is_resumed}:
            self._tasks.start(self._send_stored(job, peers, are_queued))

    async def catch_up(self) -> None:
        """After a time in which anything may have been committed unseen."""
        self._out_of_step.update(self._fleet.online)
        self._expect(0)
        self.changed()
        await self.rollouts.load(self._store)

    def taken(self, peer: Peer, jid: str) -> None:
        if _claim_acknowledgement(peer, jid):
            self._repair_if_lost(self._store.write_unhurried(targets.taken, tick_of(jid), peer.minion), [peer.minion])

    def answered(self, peer: Peer, result: Result) -> None:
        if _claim_acknowledgement(peer, result.jid):
            self.store_result(peer.minion, msgspec.structs.replace(result, job=None))

    def store_result(self, minion: str, result: Result) -> asyncio.Future[None]:
        """Wait for it through `asyncio.shield`."""
        tick = _tick(result.jid)
        if result.outcome == "denied":
            self.on_denied(minion, result)
        if result.revealed:
            self.watchers.reveal(tick, minion, result)
            self._cluster.tell("revealed", tick, minion, encode(result))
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

    def started(self) -> None:
        if not self._cluster.is_shared:
            self._repair_if_lost(self._store.write_unhurried(targets.master_started), self._fleet.ids)

    def contact_lost(self, minion: str) -> None:
        self._repair_if_lost(self._store.write_unhurried(targets.contact_lost, minion, self._cluster.name), [minion])
        self._expect(time.time() + targets.CONTACT_GRACE_SECONDS)

    def changed(self, changed_jobs: Iterable[int] | None = None) -> None:
        """Targets of these jobs have ended. None is any job."""
        self.watchers.wake(changed_jobs)
        self.rollouts.look_at(changed_jobs)

    async def name_overdue_outcomes(self) -> None:
        while True:
            self._next_due = float("inf")
            self._repair()
            try:
                changed, due = await self._cluster.settled_store.write(targets.expire)
            except StorageError:
                changed, due = set(), time.time() + RETRY_SECONDS
            self.changed(changed)
            self._expect(min(due or float("inf"), time.time() + _LONGEST_SLEEP_SECONDS))
            self._due_sooner.clear()
            while await wait_for_event(self._due_sooner, self._next_due - time.time()):
                self._due_sooner.clear()

    def _repair_if_lost(self, stored: asyncio.Future[Any], minions: Iterable[str]) -> None:
        """For a write that nobody would repeat. Its loss would leave a target without its outcome."""

        def check(_: object) -> None:
            if isinstance(stored.exception(), StorageError):
                self._repair_soon(minions)

        stored.add_done_callback(check)

    def _repair_soon(self, minions: Iterable[str]) -> None:
        self._out_of_step.update(minions)
        self._expect(time.time() + RETRY_SECONDS)

    def _repair(self) -> None:
        minions, self._out_of_step = self._out_of_step, set()
        for minion in minions:
            if not (peer := self._fleet.online.get(minion)):
                self.contact_lost(minion)
            elif peer.is_resumed:
                peer.tasks.start(self.send_open_jobs(peer))

    def _plan(self, target: Target, request: Publish) -> Plan:
        fleet, timeout, now = self._fleet, request.timeout or self.config.timeout, time.time()
        plan = Plan([], [], {}, now + (request.queue or timeout), request.output)
        selected = list(target.select(fleet))
        if request.subset:
            random.shuffle(selected)
            selected = sorted(selected, key=lambda minion: not fleet.is_online(minion))[: request.subset]
        for minion in selected:
            if fleet.is_online(minion):
                plan.send.append(minion)
            elif request.queue or request.batches or fleet.is_expected(minion):
                plan.hold.append(minion)
            else:
                contact = fleet.contacts.get(minion)
                plan.unreachable[minion] = targets.offline_reason(contact.last_seen if contact else None)
        for minion in target.named_ids:
            if not is_minion_id(minion):
                raise UsageError(f"'{minion}' is not a minion id, which has {MINION_ID_RULE}.")
            if minion not in fleet.ids:
                plan.unreachable[minion] = "Not sent: the minion is not enrolled (no accepted key has this id)."
        if not request.batches:
            return plan
        rollout = Rollout.of(request.batches, len(selected), timeout, now + (request.queue or 0))
        return plan._replace(send=[], hold=selected, rollout=rollout)

    def _check_is_confirmed(self, request: Publish, plan: Plan) -> None:
        if request.confirmed is not None:
            hosts = len(plan.send) + len(plan.hold)
            at_once = min(hosts, max(plan.rollout.sizes)) if plan.rollout else hosts
            if at_once > max(request.confirmed, self.config.confirm_over) and not is_harmless(request):
                raise UnconfirmedError(at_once)

    def _send_published(self, draft: Job, plan: Plan, published: Published | None) -> None:
        if published and published.is_new:
            job, online = msgspec.structs.replace(draft, jid=published.job.jid), self._fleet.online
            _send(job, plan.deadline, [online[minion] for minion in plan.send if minion in online], plan.followed)
            self._expect(plan.deadline + targets.ACKNOWLEDGEMENT_SECONDS)
            if plan.rollout:
                self.rollouts.add(published.id)

    def _on_turn(self, job: int, turn: Turn) -> None:
        self.send_stored(job, turn.started, are_queued=True)
        if turn.take_by:
            self._expect(turn.take_by + targets.ACKNOWLEDGEMENT_SECONDS)
        if turn.is_over:
            self.watchers.wake([job])

    async def _send_stored(self, job: int, peers: dict[str, Peer], are_queued: bool) -> None:
        try:
            if are_queued:
                await self._store.write(targets.mark_sent, job, list(peers))
            for entry, minions in (await self._store.glance(targets.sent_to, job, list(peers))).items():
                self._send_open(entry, [peers[minion] for minion in minions])
        except StorageError:
            self._repair_soon(peers)

    def _send_open(self, entry: targets.OpenJob, peers: list[Peer]) -> None:
        job = self.unseal(stored := decode(entry.spec, Job), entry.sealed)
        # Without its secret arguments a job must not start, but the minion may still owe its result.
        deadline = entry.deadline if job and not entry.cancelled else 0
        _send(job or stored, deadline, peers, bool(entry.followed), entry.cancelled or "")

    def _expect(self, due: float) -> None:
        if due < self._next_due:
            self._next_due = due
            self._due_sooner.set()


def no_match(request: Publish) -> NoMatchError:
    return NoMatchError(f"No accepted minion matches the {request.tgt_type} target '{request.tgt}'.")


def _send(job: Job, deadline: float, peers: list[Peer], followed: bool, cancelled: str = "") -> None:
    if job.tgt_type == "list":  # each minion puts its own id back, or the traffic would grow with the list's square
        job = msgspec.structs.replace(job, tgt=[])
    packed = pack_notice(
        Run(job=job.for_sending(), expires=uptime() + deadline - time.time(), followed=followed, cancelled=cancelled)
    )
    for peer in peers:
        peer.unacknowledged.add(job.jid)
        peer.send_packed(packed)


def _tick(jid: str) -> int:
    try:
        return tick_of(jid)
    except ValueError:
        raise ProtocolError("a jid is not a time") from None


def _claim_acknowledgement(peer: Peer, jid: str) -> bool:
    """Each job sent buys one notice, so a minion cannot flood the store with them."""
    is_owed = jid in peer.unacknowledged
    peer.unacknowledged.discard(jid)
    return is_owed
