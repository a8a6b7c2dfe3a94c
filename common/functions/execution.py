"""Calling a job's function, and turning whatever happens into a result."""

import time

from .. import limits
from ..codec import pack, pack_within
from ..jobs.model import Job, Result
from .context import Context, describe_fault

_LONGEST_ERROR = 100_000


def execute(job: Job, context: Context) -> Result:
    started, start = time.time(), time.monotonic()
    try:
        value = context.run(job.fun, job.arg, job.kwarg, words=job.words)
        retcode = context.retcode
        packed = pack_within(value, limits.RESULT_BYTES, "The return value")
    except (Exception, SystemExit) as error:  # noqa: BLE001 - the edge of a job
        text = describe_fault(error, job.fun)[-_LONGEST_ERROR:]
        retcode, packed = 1, pack(text.encode(errors="backslashreplace").decode())
    return Result(
        jid=job.jid,
        outcome="failed" if retcode else "ok",
        value=packed,
        retcode=retcode,
        started=started,
        duration=time.monotonic() - start,
        job=job if job.local else None,
    )
