"""Giving a result to its returners, at once and then again for those that failed."""

import contextlib
import logging
import time

from ..codec import pack, unpack
from ..errors import ProtocolError, TronaError
from ..functions.context import Context
from ..jobs.model import Job, Result
from ..jobs.outcomes import WholeResult, whole_result
from ..records import to_plain
from .backlog import Backlog
from .calling import Returners

log = logging.getLogger(__name__)

_FAILURES_PER_PASS = 3  # more than one, so that a result which a returner cannot take holds up no other
_PASS_SECONDS = 30


def return_result(job: Job, result: Result, context: Context) -> dict[str, str]:
    """Call each of the job's returners once, in order. Gives what went wrong, by returner."""
    config = context.config
    returners, backlog = Returners(context), Backlog(config.state_path)
    names = config.returners_for(job)
    ret = whole_result(to_plain(job.masked()), config.own_id, to_plain(result))
    ret |= {"ret_config": job.ret_config, "ret_kwargs": job.ret_kwargs}
    faults = {name: fault for name in names if (fault := returners.unknown(name))}
    known = [name for name in names if name not in faults]
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(backlog.holding(job.jid, pack(ret), known))
        except (OSError, TronaError) as fault:
            log.debug("Job %s: its returners get one attempt only: %s", job.jid, fault)
        for name in known:
            if backlog.hung_lately(name):
                faults[name] = "It hung a moment ago, so this result waits in its backlog."
            elif fault_text := _attempt(returners, backlog, name, ret):
                faults[name] = fault_text
    for name, text in faults.items():
        log.error("Job %s: the returner %s failed: %s", job.jid, name, text)
    return faults


def retry_backlog(context: Context) -> bool:
    """One pass over every returner's backlog. Whether any result was taken."""
    returners, backlog = Returners(context), Backlog(context.config.state_path)
    return any([_retry(returners, backlog, name) for name in backlog.names()])  # noqa: C419 - each must run


def _retry(returners: Returners, backlog: Backlog, name: str) -> bool:
    taken, failures, give_way = 0, 0, time.monotonic() + _PASS_SECONDS
    for jid, file in backlog.waiting(name):
        try:
            fault = _attempt(returners, backlog, name, unpack(file.read()))
        except ProtocolError:
            log.error("The result of job %s in the backlog of %s is damaged, and is dropped.", jid, name)
            backlog.remove(name, jid)
            continue
        taken, failures = taken + (not fault), failures + bool(fault)
        if failures >= _FAILURES_PER_PASS or fault == returners.hang_fault or time.monotonic() > give_way:
            break
    if taken:
        backlog.note_recovery(name)
        log.info("The returner %s has taken %d results from its backlog.", name, taken)
    return bool(taken)


def _attempt(returners: Returners, backlog: Backlog, name: str, ret: WholeResult) -> str | None:
    fault = returners.call(name, "returner", ret)
    with contextlib.suppress(OSError):
        if fault:
            backlog.note_failure(name, ret["jid"], hung=fault == returners.hang_fault)
        else:
            backlog.remove(name, ret["jid"])
    return fault
