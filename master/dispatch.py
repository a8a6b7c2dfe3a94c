"""Jobs going out and results coming in. The stored rows say what to send; clients only watch."""

import asyncio
import contextlib
import logging
import time
from collections import deque
from collections.abc import AsyncGenerator, Iterable
from functools import partial
from typing import Any

import msgspec

from ..common import limits
from ..common.channel import keyfiles
from ..common.channel.endpoint import pack_notice
from ..common.clock import uptime
from ..common.codec import pack_for_daemon
from ..common.database import Database, StorageError
from ..common.errors import NoMatchError, ProtocolError, TronaError, UsageError
from ..common.jobs.jid import tick_of
from ..common.jobs.model import Job, Result, Work, for_history
from ..common.messages import MINION_ID_RULE, Progress, Run, is_minion_id
from ..common.records import decode, encode, to_plain
from ..common.targeting.target import Target
from ..common.tasks import wait_for_event
from .config import MasterConfig
from .content import Content
from .fleet import Fleet
from .network.peer import Peer
from .requests import Publish
from .sealing import Sealer
from .store import history, jobs, targets
from .store.jobs import Plan, Published

log = logging.getLogger(__name__)

RETRY_SECONDS = 1.0
_LONGEST_SLEEP_SECONDS = 10.0  # due times are on the wall clock, which may step
_PROGRESS_KEPT = 200
_UNSET_JID = "0" * 20


class _Watcher:
    """A client that waits for a job, with what is for its eyes only and is never stored."""

    def __init__(self) -> None:
        self.changed = asyncio.Event()
        self.progress: deque[object] = deque(maxlen=_PROGRESS_KEPT)
        self.revealed: dict[str, bytes] = {}  # by minion


class Dispatcher:
    def __init__(self, config: MasterConfig, store: Database, fleet: Fleet, content: Content) -> None:
        self.config = config
        self._content = content
        self._sealer = Sealer(keyfiles.own_key(config.pki_path, "master").private_bytes_raw())
        self._store = store
        self._fleet = fleet
        self._watchers: dict[int, set[_Watcher]] = {}
        self._out_of_step: set[str] = set()  # minions about whose jobs a write has failed
        self._next_due = 0.0
        self._due_sooner = asyncio.Event()

    async def publish(self, request: Publish, user: str) -> Published:
        target = Target(request.tgt, request.tgt_type, self.config.nodegroup_expressions, request.delimiter)
        work = {name: getattr(request, name) for name in Work.__struct_fields__}
        draft = Job(**work, jid=_UNSET_JID, user=user, nodegroups=target.used_nodegroups)
        try:
            pack_for_daemon(to_plain(draft), limits.JOB_BYTES, "The job")
        except TronaError as fault:
            raise UsageError(str(fault)) from None
        await self._content.prepare_for(target)
        plan, masked = self._plan(target, request), draft.masked()
        sealed = None if masked is draft else self._sealer.close(encode(draft))
        stored = self._store.write(jobs.publish, masked, request.token, plan, sealed)
        stored.add_done_callback(partial(self._send_published, draft, plan))  # even if the client has left by then
        if not (published := await asyncio.shield(stored)):
            raise NoMatchError(f"No accepted minion matches the {request.tgt_type} target '{request.tgt}'.")
        return published

    async def results(self, job: int, after: int, *, follow: bool) -> AsyncGenerator[object, None]:
        """Pages of a job's results, and between them maps of progress lines. Results are read as the caller takes
        them, so a slow one holds no memory."""
        watcher = _Watcher()
        self._watchers.setdefault(job, set()).add(watcher)
        try:
            while True:
                watcher.changed.clear()
                while watcher.progress:
                    yield watcher.progress.popleft()
                page, has_more = await self._store.read(history.results_after, job, after)
                if page:
                    after = page[-1][0]
                    yield [(n, minion, watcher.revealed.pop(minion, data), errors) for n, minion, data, errors in page]
                if not has_more:
                    if not follow:
                        return
                    await watcher.changed.wait()
        finally:
            self._watchers[job].discard(watcher)
            if not self._watchers[job]:
                del self._watchers[job]

    def progress(self, minion: str, message: Progress) -> None:
        with contextlib.suppress(ValueError):
            for watcher in self._watchers.get(tick_of(message.jid), ()):
                watcher.progress.append({"minion": minion, "lines": message.lines})
                watcher.changed.set()

    async def send_open_jobs(self, peer: Peer) -> None:
        """Send a minion that has connected every job for which it still owes a result."""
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
                unsealed = entry.sealed and self._sealer.open(entry.sealed)
                clear = decode(unsealed, Job) if unsealed else entry.job
                # Without its secret arguments a job must not start, but the minion may still owe its result.
                is_whole = unsealed or clear.masked() is clear
                _send(msgspec.structs.replace(clear, jid=entry.job.jid), entry.deadline if is_whole else 0, [peer])
            after = page[-1].id
            await peer.drained()

    def taken(self, peer: Peer, jid: str) -> None:
        if _claim_acknowledgement(peer, jid):
            self._repair_if_lost(self._store.write_unhurried(targets.taken, tick_of(jid), peer.minion), [peer.minion])

    def answered(self, peer: Peer, result: Result) -> None:
        if _claim_acknowledgement(peer, result.jid):
            self._repair_if_lost(
                self.store_result(peer.minion, msgspec.structs.replace(result, job=None)), [peer.minion]
            )

    def store_result(self, minion: str, result: Result) -> asyncio.Future[None]:
        try:
            tick = tick_of(result.jid)
        except ValueError:
            raise ProtocolError("a jid is not a time") from None
        if result.revealed:
            for watcher in self._watchers.get(tick, ()):
                watcher.revealed[minion] = encode(msgspec.structs.replace(result, value=result.revealed, revealed=b""))
            result = msgspec.structs.replace(result, revealed=b"")
        if job := result.job:
            if job.jid != result.jid or not tick % 2:
                raise ProtocolError("a minion's own job has a jid of the master's")
            job = for_history(msgspec.structs.replace(job, tgt=minion, tgt_type="glob", nodegroups={}, local=True))
            oldest = time.time() - (self.config.keep_jobs_seconds or time.time())
            return self._store.write(jobs.record_local, minion, job, result, oldest)
        stored = self._store.write(targets.finished, tick, minion, result)
        stored.add_done_callback(partial(self._wake_if_stored, tick))
        return asyncio.shield(stored)

    def started(self) -> None:
        self._repair_if_lost(self._store.write_unhurried(targets.master_started), self._fleet.ids)

    def contact_lost(self, minion: str) -> None:
        self._repair_if_lost(self._store.write_unhurried(targets.contact_lost, minion), [minion])
        self._expect(time.time() + targets.CONTACT_GRACE_SECONDS)

    def wake_all_watchers(self) -> None:
        self._wake(self._watchers)

    async def name_overdue_outcomes(self) -> None:
        while True:
            self._next_due = float("inf")
            self._repair()
            try:
                changed, due = await self._store.write(targets.expire)
            except StorageError:
                changed, due = set(), time.time() + RETRY_SECONDS
            self._wake(changed)
            self._expect(min(due or float("inf"), time.time() + _LONGEST_SLEEP_SECONDS))
            self._due_sooner.clear()
            while await wait_for_event(self._due_sooner, self._next_due - time.time()):
                self._due_sooner.clear()

    def _repair_if_lost(self, stored: asyncio.Future[Any], minions: Iterable[str]) -> None:
        """For a write that nobody would repeat. Its loss would leave a target without its outcome."""

        def check(_: object) -> None:
            if isinstance(stored.exception(), StorageError):
                self._out_of_step.update(minions)
                self._expect(time.time() + RETRY_SECONDS)

        stored.add_done_callback(check)

    def _repair(self) -> None:
        minions, self._out_of_step = self._out_of_step, set()
        for minion in minions:
            if not (peer := self._fleet.online.get(minion)):
                self.contact_lost(minion)
            elif peer.is_resumed:
                peer.tasks.start(self.send_open_jobs(peer))

    def _plan(self, target: Target, request: Publish) -> Plan:
        fleet = self._fleet
        plan = Plan([], [], {}, time.time() + (request.queue or request.timeout or self.config.timeout))
        for minion in target.select(fleet):
            if minion in fleet.online:
                plan.send.append(minion)
            elif request.queue or fleet.is_expected(minion):
                plan.hold.append(minion)
            else:
                contact = fleet.contacts.get(minion)
                plan.unreachable[minion] = targets.offline_reason(contact.last_seen if contact else None)
        for minion in target.named_ids:
            if not is_minion_id(minion):
                raise UsageError(f"'{minion}' is not a minion id, which has {MINION_ID_RULE}.")
            if minion not in fleet.ids:
                plan.unreachable[minion] = "Not sent: the minion is not enrolled (no accepted key has this id)."
        return plan

    def _send_published(self, draft: Job, plan: Plan, stored: asyncio.Future[Published | None]) -> None:
        if not stored.exception() and (published := stored.result()) and published.is_new:
            online = self._fleet.online
            _send(
                msgspec.structs.replace(draft, jid=published.job.jid),
                plan.deadline,
                [online[minion] for minion in plan.send if minion in online],
            )
            self._expect(plan.deadline + jobs.ACKNOWLEDGEMENT_SECONDS)

    def _expect(self, due: float) -> None:
        if due < self._next_due:
            self._next_due = due
            self._due_sooner.set()

    def _wake_if_stored(self, job: int, stored: asyncio.Future[None]) -> None:
        if not stored.exception():
            self._wake([job])

    def _wake(self, changed_jobs: Iterable[int]) -> None:
        for job in changed_jobs:
            for watcher in self._watchers.get(job, ()):
                watcher.changed.set()


def _send(job: Job, deadline: float, peers: list[Peer]) -> None:
    if job.tgt_type == "list":  # each minion puts its own id back, or the traffic would grow with the list's square
        job = msgspec.structs.replace(job, tgt=[])
    packed = pack_notice(Run(job=job, expires=uptime() + deadline - time.time()))
    for peer in peers:
        peer.unacknowledged.add(job.jid)
        peer.send_packed(packed)


def _claim_acknowledgement(peer: Peer, jid: str) -> bool:
    """Each job sent buys one notice, so a minion cannot flood the store with them."""
    with contextlib.suppress(KeyError):
        peer.unacknowledged.remove(jid)
        return True
    return False
