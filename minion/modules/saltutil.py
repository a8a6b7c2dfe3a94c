"""The minion's own jobs and data."""

import fnmatch
import signal
from typing import Any

from ...common.jobs.procfiles import ProcFolder, Running
from ..context import MinionContext
from ..transfers import extensions

_Saltenv = str | list[str] | None
_TERM_GRACE_SECONDS = 10
_SHOWN_FIELDS = ("jid", "fun", "arg", "kwarg", "tgt", "tgt_type", "user", "metadata", "schedule")


def running(context: MinionContext) -> list[dict[str, Any]]:
    """The other jobs that are running on this minion."""
    jobs = ProcFolder(context.config.proc_path).running()
    return [_describe(entry) for entry in jobs if not context.job or entry.job.jid != context.job.jid]


def is_running(context: MinionContext, fun: str) -> list[dict[str, Any]]:
    """The running jobs whose function matches a glob."""
    return [job for job in running(context) if fnmatch.fnmatchcase(job["fun"], fun)]


def find_job(context: MinionContext, jid: str) -> dict[str, Any]:
    """A job if it is running here, and otherwise an empty map."""
    entry = ProcFolder(context.config.proc_path).find(jid)
    return _describe(entry) if entry else {}


def term_job(context: MinionContext, jid: str) -> str:
    """Send SIGTERM to a job and all that it started, and wait. What is left after 10 seconds is killed."""
    return _stop(context, jid, signal.SIGTERM)


def kill_job(context: MinionContext, jid: str) -> str:
    """Kill a job and all that it started."""
    return _stop(context, jid, signal.SIGKILL)


def refresh_grains(context: MinionContext) -> bool:
    """Read every grain again, and tell the master."""
    context.announce_grains(core=True)
    return True


def refresh_pillar(context: MinionContext, wait: bool = True, timeout: float | None = None) -> bool:
    """Render the pillar now. Jobs always get a fresh one; this is for -I targets, the schedule and the mine."""
    _ = context.pillar
    return True


def sync_all(context: MinionContext, saltenv: _Saltenv = None, refresh: bool = True) -> dict[str, list[str]]:
    """Bring _modules, _beacons, _grains, _returners, _states and _utils from the roots. Gives what is new or changed.

    trona '*' saltutil.sync_all saltenv=base,dev
    """
    return extensions.sync(context, extensions.KINDS, saltenv, refresh=refresh)


def sync_modules(context: MinionContext, saltenv: _Saltenv = None, refresh: bool = True) -> list[str]:
    """Bring salt://_modules. Gives what is new or changed."""
    return extensions.sync(context, ["modules"], saltenv, refresh=refresh)["modules"]


def sync_beacons(context: MinionContext, saltenv: _Saltenv = None, refresh: bool = True) -> list[str]:
    """Bring salt://_beacons, and restart the beacons that are yours. Gives what is new or changed."""
    return extensions.sync(context, ["beacons"], saltenv, refresh=refresh)["beacons"]


def sync_grains(context: MinionContext, saltenv: _Saltenv = None, refresh: bool = True) -> list[str]:
    """Bring salt://_grains. Gives what is new or changed."""
    return extensions.sync(context, ["grains"], saltenv, refresh=refresh)["grains"]


def sync_proxymodules(context: MinionContext, saltenv: _Saltenv = None, refresh: bool = True) -> list[str]:
    """Bring salt://_proxy, whose modules drive proxies' devices. Gives what is new or changed."""
    return extensions.sync(context, ["proxy"], saltenv, refresh=refresh)["proxy"]


def sync_returners(context: MinionContext, saltenv: _Saltenv = None, refresh: bool = True) -> list[str]:
    """Bring salt://_returners. Gives what is new or changed."""
    return extensions.sync(context, ["returners"], saltenv, refresh=refresh)["returners"]


def sync_states(context: MinionContext, saltenv: _Saltenv = None, refresh: bool = True) -> list[str]:
    """Bring salt://_states. Gives what is new or changed."""
    return extensions.sync(context, ["states"], saltenv, refresh=refresh)["states"]


def sync_utils(context: MinionContext, saltenv: _Saltenv = None, refresh: bool = True) -> list[str]:
    """Bring salt://_utils, which the other kinds may import from."""
    return extensions.sync(context, ["utils"], saltenv, refresh=refresh)["utils"]


def _describe(entry: Running) -> dict[str, Any]:
    return {name: getattr(entry.job, name) for name in _SHOWN_FIELDS} | {"pid": entry.process.pid}


def _stop(context: MinionContext, jid: str, how: signal.Signals) -> str:
    proc = ProcFolder(context.config.proc_path)
    if not (entry := proc.find(jid)):
        return ""
    by = f" by {context.job.sudo_user or context.job.user} (job {context.job.jid})" if context.job else ""
    proc.note_cancellation(jid, f"Cancelled with {how.name}{by}.")
    tree = entry.process.tree()
    tree.send(how)
    # Only this process saw the whole tree: once the job's own has died, some members cannot be traced to it.
    tree.end(_TERM_GRACE_SECONDS if how == signal.SIGTERM else 0)
    return f"Signal {how.value} sent to job {jid} at pid {entry.process.pid}"
