"""Giving a result to its returners, at once and then again for those that failed."""

import contextlib
import logging
import time
from collections.abc import Iterable

from ..codec import pack, unpack
from ..errors import ProtocolError, TronaError
from ..functions.context import Context
from ..jobs.model import Job, Result
from ..jobs.outcomes import WholeResult, whole_result
from ..records import to_plain
from .backlog import Backlog
from .calling import Failure, Returners

log = logging.getLogger(__name__)

_FAILURES_PER_PASS = 3  # more than one, so that a result which a returner cannot take holds up no other
_PASS_SECONDS = 30


def return_result(job: Job, result: Result, context: Context) -> dict[str, str]:
    """Call each of the job's returners once, in order. Gives what went wrong, by returner."""
    config = context.config
    returners, backlog = Returners(context), Backlog(config.state_path)
    names = config.returners_for(job)
    ret = whole_result(to_plain(job.without(context.secrets)), config.own_id, to_plain(result))
    ret |= {"ret_config": job.ret_config, "ret_kwargs": job.ret_kwargs}
    faults = {name: fault for name in names if (fault := returners.unknown(name))}
    known = [name for name in names if name not in faults]
    with contextlib.ExitStack() as stack:
        is_kept = False
        try:
            stack.enter_context(backlog.holding(job.jid, pack(ret), known))
            is_kept = True
        except (OSError, TronaError) as fault:
            log.debug("Job %s: its returners get one attempt only: %s", job.jid, fault)
        for name in known:
            if is_kept and backlog.hung_lately(name):
                faults[name] = "It hung a moment ago, so this result waits in its backlog."
            elif failure := _attempt(returners, backlog, name, ret):
                faults[name] = failure.text
    for name, text in faults.items():
        log.error("Job %s: the returner %s failed: %s", job.jid, name, text)
        if is_kept and name in known:
            backlog.trim(name)  # there may be no daemon to do it
    return faults


def retry_backlog(context: Context, names: Iterable[str] | None = None) -> bool:
    """One pass over the backlog of these returners, or of all. Whether any result was taken."""
    returners, backlog = Returners(context), Backlog(context.config.state_path)
    names = backlog.names() if names is None else names
    return any([_retry(returners, backlog, name) for name in names])  # noqa: C419 - each must run


def _retry(returners: Returners, backlog: Backlog, name: str) -> bool:
    taken, failures, give_way = 0, 0, time.monotonic() + _PASS_SECONDS
    for jid, file in backlog.waiting(name):
        try:
            fault = _attempt(returners, backlog, name, unpack(file.read()))
        except ProtocolError:
            log.error("The result of job %s in the backlog of %s is damaged, and is dropped.", jid, name)
            backlog.remove(name, jid)
            continue
        if fault and fault.is_final:
            log.error("Job %s: the returner %s failed, and is not tried again: %s", jid, name, fault.text)
        taken, failures = taken + (not fault), failures + bool(fault)
        if failures >= _FAILURES_PER_PASS or (fault and fault.hung) or time.monotonic() > give_way:
            break
    if taken:
        backlog.note_recovery(name)
        log.info("The returner %s has taken %d results from its backlog.", name, taken)
    return bool(taken)


def _attempt(returners: Returners, backlog: Backlog, name: str, ret: WholeResult) -> Failure | None:
    fault = returners.call(name, "returner", ret)
    backlog.note_attempt(name, failed=bool(fault))
    with contextlib.suppress(OSError):
        if fault and not fault.is_final:
            backlog.note_failure(name, ret["jid"], hung=fault.hung)
        else:
            backlog.remove(name, ret["jid"])
    return fault
