"""A job, from inside its own process."""

import logging
import os
import time
from collections.abc import Iterator

from ..config.model import DaemonConfig
from ..functions.context import Context
from ..functions.execution import execute
from ..records import encode
from .model import Job, Result
from .spool import Spool

log = logging.getLogger(__name__)

_FULL_DISK_RETRY_SECONDS = 1


def run_and_spool(job: Job, context: Context, config: DaemonConfig) -> Iterator[bytes | None]:
    """Yields once, for the supervisor: None if the result is in the spool, else the result itself."""
    pid = os.getpid()
    result = execute(job, context)
    if os.getpid() != pid:  # the function forked, and this copy is not the job
        return
    spool = Spool(config.state_path)
    if _spooled(spool, result):
        yield None
        return
    log.error("The result of job %s does not fit on the disk. It is kept in memory until it does.", job.jid)
    yield encode(result)
    while config.state_path.exists() and not _spooled(spool, result):
        time.sleep(_FULL_DISK_RETRY_SECONDS)


def _spooled(spool: Spool, result: Result) -> bool:
    try:
        spool.put(result)
    except OSError:
        return False
    return True
