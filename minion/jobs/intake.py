"""What the minion does with a job from the master: is it new, in time, meant for us, and is there room?"""

import asyncio
import contextlib

from ...common.channel.endpoint import ConnectionLostError
from ...common.clock import uptime
from ...common.codec import unpack
from ...common.errors import TronaError, UsageError
from ...common.functions.execution import execute
from ...common.jobs.ledger import Verdict
from ...common.jobs.model import RULED_PREFIX, Job, forgotten_result, without_return
from ...common.jobs.outcomes import Outcome
from ...common.jobs.supervisor import TOO_LATE, Supervisor
from ...common.messages import Answer, Ping, Run, Taken
from ...common.secrets import Secrets
from ...common.targeting.population import OneHost
from ...common.targeting.target import Target
from ...common.tasks import Tasks, first_of
from ..context import MinionContext
from ..grains.live import LiveGrains
from ..link.session import MasterSession
from ..pillar import LivePillar
from .holds import blackout_refusal

# These only read memory, so the daemon answers them itself, with no process, ledger or spool.
_IN_DAEMON = frozenset(
    {"test.ping", "test.true", "test.false", "test.echo", "test.version"}
    | {"grains.get", "grains.item", "grains.items", "grains.ls"}
)
# An operator needs these most when the host is full.
_ALWAYS_ROOM_FOR = frozenset({"saltutil.running", "saltutil.find_job", "saltutil.term_job", "saltutil.kill_job"})
_STOP_SECONDS = 1.0
_PILLAR_SECONDS = 30.0


class _Undecided:
    """A job that is not yet started or refused, with the master's latest word on it."""

    def __init__(self, session: MasterSession, run: Run) -> None:
        self._cancelled = asyncio.Event()
        self.update(session, run)

    def update(self, session: MasterSession, run: Run) -> None:
        self.session, self.run = session, run
        if run.cancelled:
            self._cancelled.set()

    async def wait_for(self, event: asyncio.Event, seconds: float) -> bool:
        """Whether the event, or a cancellation, came in time."""
        return await first_of([event, self._cancelled], seconds)


class Intake:
    def __init__(self, supervisor: Supervisor, grains: LiveGrains, pillar: LivePillar) -> None:
        self._pillar = pillar
        self._supervisor = supervisor
        self._grains = grains
        supervisor.over_capacity = lambda job: self._blackout(job) or self._host_is_full(job)
        self._tasks = Tasks()
        self._deciding: dict[str, _Undecided] = {}  # by jid

    def on_run(self, session: MasterSession, run: Run) -> None:
        job = run.job
        job.fun = job.fun.removeprefix(RULED_PREFIX) if job.is_guarded else job.fun
        if job.tgt_type == "list":
            job.tgt = [self._grains.config.own_id]  # the master leaves the list out
        if job.jid in self._deciding:
            self._deciding[job.jid].update(session, run)
        elif self._supervisor.holds(job.jid):
            self._steer(run)
            session.notify(Taken(jid=job.jid))
        elif uptime() < session.own_time(run.expires) and (context := self._context_if_in_daemon(job)):
            refusal = self._mismatch(job) or self._skipped(job)
            session.notify(Answer(result=without_return(job, *refusal) if refusal else execute(job, context)))
            del context.functions  # it refers back to the context, and that cycle would keep the job's arguments
        else:
            self._deciding[job.jid] = _Undecided(session, run)
            self._tasks.start(self._decide(session, run))

    def _blackout(self, job: Job) -> str | None:
        """The job's own process would refuse too. This spares the process, and holds when the disk is full."""
        refusal = blackout_refusal(job, self._pillar.blackouts, self._grains.values)
        return refusal and str(Secrets(unpack(self._pillar.packed_secrets)).mask(refusal))

    def _host_is_full(self, job: Job) -> str | None:
        most = self._grains.config.process_count_max
        if 0 < most <= len(self._supervisor.running) and job.fun not in _ALWAYS_ROOM_FOR:
            return f"Not started: the minion is running its process_count_max of {most} jobs."
        return None

    async def stop(self) -> None:
        """Let a job that is entering the ledger begin, or the next start would find it cut short."""
        await self._tasks.finish(_STOP_SECONDS)

    async def _decide(self, session: MasterSession, run: Run) -> None:
        jid = run.job.jid
        try:
            verdict = await self._take(run.job, await _own_deadline(session, run))
        except ConnectionLostError:
            return  # nothing is decided, and the next session brings the job again
        finally:
            latest = self._deciding.pop(jid)
        self._steer(latest.run)
        latest.session.notify(Answer(result=forgotten_result(jid)) if verdict == "closed" else Taken(jid=jid))

    def _steer(self, run: Run) -> None:
        if run.cancelled:
            self._supervisor.cancel(run.job.jid, run.cancelled)
        elif run.followed:
            self._supervisor.follow(run.job.jid)

    async def _take(self, job: Job, deadline: float) -> Verdict:
        supervisor, latest = self._supervisor, self._deciding[job.jid]
        refusal = None if latest.run.cancelled else await self._refusal_on_arrival(job, deadline)
        while not latest.run.cancelled:
            if refusal := refusal or self._skipped(job):
                return await supervisor.refuse(job, *refusal)
            if not (reason := self._host_is_full(job)):
                return await supervisor.start(job, by=deadline, followed=latest.run.followed)
            if not await latest.wait_for(supervisor.slot_freed, deadline - uptime()):
                refusal = "skipped", reason
        return await supervisor.refuse(job, "cancelled", f"Not started. {latest.run.cancelled}")

    async def _refusal_on_arrival(self, job: Job, deadline: float) -> tuple[Outcome, str] | None:
        if uptime() >= deadline:
            return "unreachable", TOO_LATE
        # A blackout may have been set while this minion was away.
        if not self._pillar.caught_up.is_set() and job.fun not in _ALWAYS_ROOM_FOR:
            seconds = min((deadline - uptime()) / 2, _PILLAR_SECONDS)
            await self._deciding[job.jid].wait_for(self._pillar.caught_up, seconds)
        if self._lacks_pillar_for(job):
            try:
                await self._pillar.fetch()
            except TronaError as fault:
                return "failed", f"Not started: the target needs the pillar. {fault}"
        return self._mismatch(job)

    def _skipped(self, job: Job) -> tuple[Outcome, str] | None:
        reason = self._blackout(job) or self._supervisor.over_maxrunning(job)
        return ("skipped", reason) if reason else None

    def _mismatch(self, job: Job) -> tuple[Outcome, str] | None:
        """The master matched on the grains that it holds. The live ones have the last word."""
        if job.tgt_type not in ("glob", "list", "pcre") or not (job.fun in _IN_DAEMON and job.fun.startswith("test.")):
            self._grains.reread_files_if_changed()
        host = OneHost(self._grains.config.id or "", self._grains.values, lambda: self._pillar.values)
        try:
            if Target(job.tgt, job.tgt_type, job.nodegroups, job.delimiter).select(host):
                return None
        except UsageError as fault:
            return "failed", f"Not started: {fault}"
        return "declined", "Not started: the target does not match this minion as it is now."

    def _lacks_pillar_for(self, job: Job) -> bool:
        with contextlib.suppress(UsageError):
            return not self._pillar.packed and Target(job.tgt, job.tgt_type, job.nodegroups, job.delimiter).reads_pillar
        return False

    def _context_if_in_daemon(self, job: Job) -> MinionContext | None:
        if (
            job.fun not in _IN_DAEMON
            or (job.fun == "test.ping" and self._grains.config.role == "proxy")  # that asks the device
            or job.maxrunning
            or self._grains.config.returners_for(job)
            or self._lacks_pillar_for(job)
        ):
            return None
        context = MinionContext(self._grains.config, job, lambda: self._grains.values)
        return None if job.fun.partition(".")[0] in context.functions.user_files else context


async def _own_deadline(session: MasterSession, run: Run) -> float:
    """From a new round trip: every clock of a virtual machine may have stood still since the job was sent."""
    await session.read_clock(Ping())
    return session.own_time(run.expires)
