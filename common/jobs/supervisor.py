"""Starts each job once, in a process that outlives the daemon, and sees that every one ends in a result.

    take a slot -> get a worker -> write the proc file -> enter the ledger -> begin -> result in the spool

A job that is in the ledger with no live process and no result was cut short. It is reported, never rerun.
The exception is one that asked for a reboot, which succeeds by being cut short.
"""

import asyncio
import contextlib
import logging
import signal
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any

from ..clock import uptime
from ..config.model import DaemonConfig
from ..database import Database, Sqlite, StorageError
from ..records import decode, encode, to_plain
from ..returners.backlog import Backlog
from ..tasks import Tasks, in_background_thread
from . import ledger
from .ledger import Companion, Entry, Verdict
from .model import Job, Result, without_return
from .outbox import Destination, Outbox
from .outcomes import Outcome
from .processes import ProcessId, boot_id
from .procfiles import ProcFolder, Running
from .reboots import RebootNote
from .spool import RETURNER_ERRORS_SUFFIX, Spool
from .workers import Worker, WorkerError, Workers

log = logging.getLogger(__name__)

TOO_LATE = "Not started: the job reached the minion after its deadline."
_ADOPTED_POLL_SECONDS = 0.1
_TERM_GRACE_SECONDS = 10
_RETURNER_WAIT_SECONDS = 1
_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 5, 20


class Supervisor:
    def __init__(
        self, config: DaemonConfig, workers: Workers, destination: Destination, job_setup: Callable[[], Any]
    ) -> None:
        """`job_setup` gives what the workers' `run_job` task needs beside the job."""
        self.config = config
        self.on_outcome: Callable[[Job, Outcome], None] = lambda job, outcome: None
        self.over_capacity: Callable[[Job], str | None] = lambda job: None  # why the host has no room for a job
        self.database = Database(Sqlite(config.state_path / ledger.FILE_NAME, ledger.MIGRATIONS))
        self.running: dict[str, Job] = {}
        self.slot_freed = asyncio.Event()
        self._spool = Spool(config.state_path)
        self.outbox = Outbox(self._spool, self.database, destination)
        self._proc = ProcFolder(config.proc_path)
        self._processes: dict[str, ProcessId] = {}  # of the jobs that have begun
        self._cancellations: dict[str, str] = {}  # kept in memory too, for a full disk
        self._workers = workers
        self._job_setup = job_setup
        self._tasks = Tasks()

    @contextlib.asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        await self._recover()
        try:
            yield
        finally:
            self._tasks.cancel()
            await self.outbox.drop_confirmed()
            await self.database.close()

    def holds(self, jid: str) -> bool:
        return jid in self.running or jid in self.outbox

    def over_maxrunning(self, job: Job) -> str | None:
        """Why the job may not start now. Call `start` before the next `await`, and no other can slip in."""
        return over_maxrunning(job, self.running.values())

    def cancel(self, jid: str, reason: str) -> None:
        """Stop a job that is running, with all that it started."""
        if (process := self._processes.get(jid)) and jid not in self._cancellations and not self._spool.has(jid):
            self._cancellations[jid] = reason
            with contextlib.suppress(OSError):
                self._proc.note_cancellation(jid, reason)
            self._tasks.start(_end_tree(process, already_asked=False))

    def follow(self, jid: str) -> None:
        if jid in self.running:
            self._proc.note_following(jid)

    def spooled_outcome(self, jid: str) -> Outcome | None:
        result = self._spool.read(jid)
        return result.outcome if result else None

    async def tend_spools(self) -> None:
        """Pick up what other processes have left in the spool, and retry the returners that failed."""
        backlog, wait = Backlog(self.config.state_path), _RETRY_SECONDS
        while True:
            await asyncio.sleep(wait)
            with contextlib.suppress(OSError, WorkerError):
                for name in self._spool.names():
                    if name not in self.running:
                        self.outbox.add_spooled(name)
                is_stuck = backlog.names() and not await self._workers.call("retry_returners", self._job_setup())
                wait = min(2 * wait, _LONGEST_RETRY_SECONDS) if is_stuck else _RETRY_SECONDS

    async def start(
        self, job: Job, *, by: float | None = None, companion: Companion | None = None, followed: bool = False
    ) -> Verdict:
        """Start the job if it is new and `uptime()` has not reached `by`. If it cannot start, that is its result."""
        self.running[job.jid] = job
        worker = None
        try:
            worker = await self._workers.take()
            self._proc.add(Running(job=job, process=worker.process))
            verdict = await self.database.write(ledger.enter, Entry(job, worker.process, None), by, companion)
        except (OSError, WorkerError, StorageError) as fault:
            self._release(job, worker)
            reason = f"Not started: {fault.strerror if isinstance(fault, OSError) else fault}"
            if isinstance(fault, OSError) and worker:
                reason += f" for {self.config.proc_path}. Check the disk that holds it."
            return await self.refuse(job, "failed", reason, companion)
        if verdict == "new":
            log.debug("Starting job %s: %s", job.jid, job.fun)
            self._processes[job.jid] = worker.process
            if followed:
                self.follow(job.jid)
            await worker.begin("run_job", to_plain(job), self._job_setup())
            self._tasks.start(self._watch(job, worker))
        else:
            self._release(job, worker)
        return await self.refuse(job, "unreachable", TOO_LATE) if verdict == "late" else verdict

    async def refuse(self, job: Job, outcome: Outcome, reason: str, companion: Companion | None = None) -> Verdict:
        """End the job without starting it, unless it is known already."""
        refusal = without_return(job, outcome, reason)
        try:
            verdict = await self.database.write(ledger.enter, Entry(job, None, refusal), None, companion)
        except StorageError:
            verdict = await self.database.read(ledger.look_up, job.jid)
        if verdict == "new":
            log.log(
                logging.WARNING if outcome in ("failed", "unreachable") else logging.DEBUG,
                "Job %s: %s",
                job.jid,
                reason,
            )
            await self._report(job, refusal)
        return verdict

    async def _recover(self) -> None:
        self._spool.prepare()
        spooled = self._spool.names()
        for job, process, refusal in await self.database.read(ledger.open_entries, set(spooled)):
            if process:
                self.running[job.jid], self._processes[job.jid] = job, process
                self._tasks.start(self._adopt(job, process))
            elif refusal:
                await self.outbox.add(refusal)
        for name in spooled:
            self.outbox.add_spooled(name)
        self._proc.remove_stale(self.running)

    async def _watch(self, job: Job, worker: Worker) -> None:
        with contextlib.closing(worker):
            try:
                outcome, unspooled = await worker.receive()
            except ConnectionError:
                await self._conclude(job, worker.process, f"Its process {await worker.how_it_ended()}")
                return
            if not self.config.returners_for(job):
                self._finish(job, outcome, unspooled and decode(unspooled, Result))
                return
            # Quick returners are done before the operator sees the result. Slow ones do not hold it up.
            returners = asyncio.ensure_future(_next_or_end(worker))
            try:
                await asyncio.wait([returners], timeout=_RETURNER_WAIT_SECONDS)
                self._send_returner_errors(job)
                self._finish(job, outcome, unspooled and decode(unspooled, Result))
                await returners
                self._send_returner_errors(job)
            finally:
                returners.cancel()

    async def _adopt(self, job: Job, process: ProcessId) -> None:
        """Watch a job that an earlier daemon started."""
        if process.is_alive():
            with contextlib.suppress(OSError):
                self._proc.add(Running(job=job, process=process))
        while process.is_alive() and not self._spool.has(job.jid):  # it is not our child
            await asyncio.sleep(_ADOPTED_POLL_SECONDS)
        await self._conclude(job, process, "Its process died" if process.boot == boot_id() else "The host rebooted")

    async def _conclude(self, job: Job, process: ProcessId, cause: str) -> None:
        if outcome := self.spooled_outcome(job.jid):
            self._finish(job, outcome)
            return
        note = RebootNote(self.config.state_path, job.jid)
        await self._report(job, await self._result_of_dead(job, process, cause, note))
        note.remove()
        self._release(job)

    async def _result_of_dead(self, job: Job, process: ProcessId, cause: str, note: RebootNote) -> Result:
        cancellation = self._cancellations.get(job.jid) or self._proc.cancellation(job.jid)
        reason = cancellation or f"{cause} before the function returned. The job was cut short, and is not run again."
        if not cancellation and (reboot := note.read()):
            if process.boot != boot_id():
                return reboot.success(job)
            await asyncio.sleep(reboot.deadline - uptime())  # a host that goes down may end the job before the daemon
            reason = reboot.overdue
        if process.boot == boot_id():
            # The slot is held until the job's commands are gone too, or the next run would overlap them.
            await _end_tree(process, already_asked=cancellation is not None)
        log.warning("Job %s: %s", job.jid, reason)
        return without_return(job, "cancelled" if cancellation else "failed", reason)

    def _finish(self, job: Job, outcome: Outcome, unspooled: Result | None = None) -> None:
        """The job's own process has made its result."""
        self._release(job)
        self.on_outcome(job, outcome)
        if not job.return_job:
            self.outbox.discard(job.jid)
        elif unspooled:
            self.outbox.add_unspooled(unspooled)
        else:
            self.outbox.add_spooled(job.jid)

    async def _report(self, job: Job, result: Result) -> None:
        """The result of a job whose own process made none."""
        self.on_outcome(job, result.outcome)
        if job.return_job:
            await self.outbox.add(result)
        else:
            self.outbox.discard(job.jid)
        if result.retcode is not None and self.config.returners_for(job):
            self._tasks.start(self._call_returners(job, result))

    async def _call_returners(self, job: Job, result: Result) -> None:
        try:
            await self._workers.call("return_result", to_plain(job), encode(result), self._job_setup())
        except (OSError, WorkerError) as fault:
            log.error("Job %s: its returners were not called: %s", job.jid, fault)
        self._send_returner_errors(job)

    def _send_returner_errors(self, job: Job) -> None:
        if self._spool.has(name := job.jid + RETURNER_ERRORS_SUFFIX):
            (self.outbox.add_spooled if job.return_job else self.outbox.discard)(name)

    def _release(self, job: Job, unused_worker: Worker | None = None) -> None:
        if unused_worker:
            unused_worker.close()
        self._proc.remove(job.jid)
        del self.running[job.jid]
        self._processes.pop(job.jid, None)
        self._cancellations.pop(job.jid, None)
        self._workers.prepare_spare()
        self.slot_freed.set()
        self.slot_freed = asyncio.Event()


def over_maxrunning(job: Job, running: Iterable[Job]) -> str | None:
    if job.maxrunning is None:
        return None
    rivals = [
        other.jid for other in running if (other.schedule == job.schedule if job.schedule else other.fun == job.fun)
    ]
    if len(rivals) < job.maxrunning:
        return None
    subject = f"'{job.schedule}'" if job.schedule else job.fun
    return f"Not started: maxrunning is {job.maxrunning}, and {subject} is running as {', '.join(rivals[:5])}."


async def _next_or_end(worker: Worker) -> None:
    with contextlib.suppress(ConnectionError):
        await worker.receive()


async def _end_tree(process: ProcessId, *, already_asked: bool) -> None:
    tree = process.tree()

    def end() -> None:
        if not already_asked:
            tree.send(signal.SIGTERM)
        tree.end(_TERM_GRACE_SECONDS)

    await in_background_thread(end)
