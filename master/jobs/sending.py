"""Sending jobs to the minions that are connected here. A job that is not new is sent as its rows stand."""

import asyncio
import time
from collections.abc import Callable, Iterable

import msgspec

from ...common.channel.endpoint import pack_notice
from ...common.clock import uptime
from ...common.database import STORE_RETRY_SECONDS, Database, StorageError
from ...common.jobs.model import Job
from ...common.messages import Run
from ...common.records import decode, encode
from ...common.tasks import Tasks
from ..fleet import Fleet
from ..network.peer import Peer
from ..store import targets
from ..store.jobs import Plan
from .sealing import Sealer


class Sender:
    def __init__(self, store: Database, fleet: Fleet, sealer: Sealer, on_lost: Callable[[Iterable[str]], None]) -> None:
        """`on_lost` is given the minions that were not sent a job, since the store failed."""
        self._store = store
        self._fleet = fleet
        self._sealer = sealer
        self._on_lost = on_lost
        self._tasks = Tasks()

    def send_new(self, job: Job, plan: Plan) -> None:
        online = self._fleet.online
        _send(job, plan.deadline, [online[minion] for minion in plan.send if minion in online], plan.followed)

    def seal(self, job: Job) -> bytes | None:
        """The whole job, encrypted, if it has secret arguments."""
        return None if job.masked() is job else self._sealer.close(encode(job))

    def unseal(self, stored: Job, sealed: bytes | None) -> Job | None:
        """None if the job's secret arguments are lost."""
        if unsealed := sealed and self._sealer.open(sealed):
            return msgspec.structs.replace(decode(unsealed, Job), jid=stored.jid)
        return stored if stored.masked() is stored else None

    async def send_open_jobs(self, peer: Peer) -> None:
        """Send a minion every job for which it still owes a result."""
        peer.is_resumed, after = True, 0
        while True:
            try:
                page = await self._store.write(targets.open_jobs, peer.minion, after)
            except StorageError:
                await asyncio.sleep(STORE_RETRY_SECONDS)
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

    async def _send_stored(self, job: int, peers: dict[str, Peer], are_queued: bool) -> None:
        try:
            if are_queued:
                await self._store.write(targets.mark_sent, job, list(peers))
            for entry, minions in (await self._store.glance(targets.sent_to, job, list(peers))).items():
                self._send_open(entry, [peers[minion] for minion in minions])
        except StorageError:
            self._on_lost(peers)

    def _send_open(self, entry: targets.OpenJob, peers: list[Peer]) -> None:
        job = self.unseal(stored := decode(entry.spec, Job), entry.sealed)
        # Without its secret arguments a job must not start, but the minion may still owe its result.
        deadline = entry.deadline if job and not entry.cancelled else 0
        _send(job or stored, deadline, peers, bool(entry.followed), entry.cancelled or "")


def _send(job: Job, deadline: float, peers: list[Peer], followed: bool, cancelled: str = "") -> None:
    if job.tgt_type == "list":  # each minion puts its own id back, or the traffic would grow with the list's square
        job = msgspec.structs.replace(job, tgt=[])
    packed = pack_notice(
        Run(job=job.for_sending(), expires=uptime() + deadline - time.time(), followed=followed, cancelled=cancelled)
    )
    for peer in peers:
        peer.unacknowledged.add(job.jid)
        peer.send_packed(packed)


def claim_acknowledgement(peer: Peer, jid: str) -> bool:
    """Each job sent buys one notice, so a minion cannot flood the store with them."""
    is_owed = jid in peer.unacknowledged
    peer.unacknowledged.discard(jid)
    return is_owed
