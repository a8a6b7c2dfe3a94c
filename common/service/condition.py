"""What a daemon knows to be wrong with itself, for `manage.health`."""

import contextlib

from ..disk import is_disk_full
from ..jobs.jid import tick_of
from ..jobs.supervisor import Supervisor
from ..messages import MOST_TROUBLES, Condition, ScheduleTrouble
from ..returners.backlog import Backlog
from ..scheduling.scheduler import Scheduler

_STUCK_SECONDS = 3600
_LONGEST_NAME = 255


def own_condition(supervisor: Supervisor, scheduler: Scheduler) -> Condition:
    """Writes nothing, so it works on a full disk."""
    config, condition = supervisor.config, Condition()
    troubles = sorted(_schedule_troubles(supervisor, scheduler).items())[:MOST_TROUBLES]
    condition.schedules = {name[:_LONGEST_NAME]: trouble for name, trouble in troubles}
    with contextlib.suppress(OSError):
        condition.disk_full = is_disk_full(config.state_path) or is_disk_full(config.proc_path)
        condition.returners = Backlog(config.state_path).failing()[:MOST_TROUBLES]
    return condition


def _schedule_troubles(supervisor: Supervisor, scheduler: Scheduler) -> dict[str, ScheduleTrouble]:
    entries = scheduler.timetable.entries
    troubles: dict[str, ScheduleTrouble] = {
        name: "failed" for name, outcome in scheduler.last_outcomes.items() if outcome == "failed"
    }
    for job in supervisor.running.values():
        skipped = scheduler.last_skips.get(job.schedule or "")
        if job.schedule and skipped and tick_of(skipped) - tick_of(job.jid) > _STUCK_SECONDS * 1e6:
            troubles[job.schedule] = "stuck"
    enabled = {name: trouble for name, trouble in troubles.items() if name in entries and entries[name].spec.enabled}
    return enabled | dict.fromkeys(scheduler.invalid, "invalid")
