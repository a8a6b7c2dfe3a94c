"""An orchestration runs in its caller's process. This is what the history keeps of it."""

import time

from ...common.database import Connection
from ...common.errors import UsageError
from ...common.jobs.jid import tick_of
from ...common.jobs.model import Job, for_history
from ..config import MASTER_ID
from ..requests import NoteOrchestration
from . import events, jobs

_CLOCK_SLACK_SECONDS = 60


def note(db: Connection, request: NoteOrchestration, user: str) -> int:
    """Safe to repeat. Gives the number of the latest event."""
    jid, result = request.jid, request.result
    _check_jid(jid)
    job = Job(
        jid=jid, fun="state.orchestrate", arg=request.arg, kwarg=request.kwarg, tgt=MASTER_ID, user=user, local=True
    )
    job.cause = request.cause
    job = for_history(job.masked())
    tag = f"salt/run/{jid}/{'ret' if result else 'new'}"
    data: dict[str, object] = {"jid": jid, "fun": f"runner.{job.fun}", "fun_args": [*job.arg, job.kwarg], "user": user}
    if result:
        data |= {"success": result.outcome == "ok", "outcome": result.outcome, "jobs": request.jobs}
    events.append_once(db, tag, data, f"{MASTER_ID}/{user}/{tag}", request.cause.depth if request.cause else None)
    is_known = db.execute("SELECT 1 FROM jobs WHERE jid = ? AND origin = ?", (jid, MASTER_ID)).fetchone()
    if result and request.is_own_job and not is_known:
        jobs.record_local(db, MASTER_ID, job, result, oldest=0)
    return events.extent(db)[1]


def _check_jid(jid: str) -> None:
    try:
        tick = tick_of(jid)
    except ValueError:
        tick = 0
    if not tick % 2 or tick / 1e6 > time.time() + _CLOCK_SLACK_SECONDS:
        raise UsageError(f"{jid} is not the jid of an orchestration, which is odd, and is the time when it began.")
