"""A job, from inside its own process."""

import contextlib
import logging
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from ..errors import ConfigError
from ..functions.context import Context
from ..functions.execution import execute
from ..records import decode, encode, from_plain
from ..service.logs import mask_with, set_level, start_logging
from .model import Job, Result
from .outcomes import Outcome
from .spool import RETURNER_ERRORS_SUFFIX, Spool

log = logging.getLogger(__name__)

S = TypeVar("S")

_FULL_DISK_RETRY_SECONDS = 1


class JobTasks(Generic[S]):
    """The tasks that the supervisor gives to either daemon's workers."""

    def __init__(self, make_context: Callable[[Job | None, S], Context]) -> None:
        self._make_context = make_context

    def run_job(self, plain_job: object, setup: S) -> Iterator[tuple[Outcome, bytes | None] | None]:
        """Yields the outcome, with the result itself if the spool does not hold all of it. Yields again when the
        returners are done."""
        job, pid = from_plain(plain_job, Job), os.getpid()
        context = self._make_context(job, setup)
        if context.config.log_file or not logging.root.handlers:
            _log_like_the_daemon(context)
        else:  # the fork server's handler will do, and a new one costs a short job a twentieth
            set_level(context.config.log_level)
        mask_with(context.secrets.mask)
        result = execute(job, context)
        if os.getpid() != pid:  # the function forked, and this copy is not the job
            return
        state_path = context.config.state_path
        is_spooled = _spooled(Spool(state_path), result)
        if not is_spooled:
            log.error("The result of job %s does not fit on the disk. It is kept in memory until it does.", job.jid)
        yield result.outcome, None if is_spooled and not result.revealed else encode(result)
        if context.config.returners_for(job):
            _run_returners(job, result, context)
            yield None
        while not is_spooled and _is_owed(state_path, job.jid):
            time.sleep(_FULL_DISK_RETRY_SECONDS)
            is_spooled = _spooled(Spool(state_path), result)

    def return_result(self, plain_job: object, packed_result: bytes, setup: S) -> Iterator[None]:
        """For a job whose own process could not."""
        job = from_plain(plain_job, Job)
        _run_returners(job, decode(packed_result, Result), self._make_context(job, setup))
        yield None

    def retry_returners(self, setup: S) -> Iterator[bool]:
        from ..returners.delivery import retry_backlog

        context = self._make_context(None, setup)
        _log_like_the_daemon(context)
        yield retry_backlog(context)


def _run_returners(job: Job, result: Result, context: Context) -> None:
    """Their faults follow the result to the master, as a second copy of it."""
    from ..returners.delivery import return_result

    _log_like_the_daemon(context)
    if faults := return_result(job, result, context):
        amended = msgspec.structs.replace(result, returner_errors=faults)
        with contextlib.suppress(OSError):
            Spool(context.config.state_path).put(amended, RETURNER_ERRORS_SUFFIX)


def _is_owed(state_path: Path, jid: str) -> bool:
    """Whether the master may still lack the result. The daemon delivers its own copy from memory."""
    from ..database import StorageError, connect
    from . import ledger

    if not (path := state_path / ledger.FILE_NAME).exists():
        return False
    with contextlib.suppress(StorageError), contextlib.closing(connect(path, read_only=True)) as db:
        return ledger.look_up(db, jid) == "open"
    return True


def _log_like_the_daemon(context: Context) -> None:
    config = context.config
    with contextlib.suppress(ConfigError):  # standard error remains
        start_logging(config.log_level, config.rooted(config.log_file) if config.log_file else None)


def _spooled(spool: Spool, result: Result) -> bool:
    try:
        spool.put(result)
    except OSError:
        return False
    return True
