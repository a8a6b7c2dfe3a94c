"""Read and edit users' crontabs."""

from typing import Any

from ...common.functions.context import Context
from ..host.accounts.cron_syntax import FIELDS
from ..host.accounts.crontab import Crontab, Job, read_crontab
from ..states import cron as states


def raw_cron(context: Context, user: str) -> str:
    """The text of a user's crontab."""
    return read_crontab(context, user)


def list_tab(context: Context, user: str) -> dict[str, list[Any]]:
    """A crontab's managed jobs (`crons` and `special`) and variables (`env`), and the lines above them (`pre`)."""
    crontab = Crontab(read_crontab(context, user))
    jobs = [_described(job) for job in crontab.jobs.values()]
    return {
        "pre": crontab.unmanaged,
        "crons": [job for job in jobs if "spec" not in job],
        "special": [job for job in jobs if "spec" in job],
        "env": [variable._asdict() for variable in crontab.variables.values()],
    }


def set_job(
    context: Context,
    user: str,
    minute: str,
    hour: str,
    daymonth: str,
    month: str,
    dayweek: str,
    cmd: str,
    commented: bool = False,
    comment: str | None = None,
    identifier: str | None = None,
) -> str:
    """Add or change a job, and say which: new, updated or present.

    trona '*' cron.set_job root 0 3 '*' '*' '*' /usr/local/bin/backup identifier=backup
    """
    plan = states.present(context, cmd, user, minute, hour, daymonth, month, dayweek, comment, commented, identifier)
    had = len(Crontab(read_crontab(context, user)).jobs)
    if not plan.carry_out():
        return "present"
    return "new" if len(Crontab(read_crontab(context, user)).jobs) > had else "updated"


def rm_job(context: Context, user: str, cmd: str, *, identifier: str | None = None) -> str:
    """Remove a job, and say `removed` or `absent`. One that has an identifier is found only by it."""
    return "removed" if states.absent(context, cmd, user, identifier).carry_out() else "absent"


def _described(job: Job) -> dict[str, Any]:
    times = dict(zip(FIELDS if len(job.times) > 1 else ["spec"], job.times, strict=True))
    comment = job.comment or ("" if job.identifier else None)
    return times | {"cmd": job.cmd, "identifier": job.identifier, "comment": comment, "commented": job.commented}
