"""Jobs past and present."""

from datetime import datetime
from typing import Any

from ...common.jobs.outcomes import fun_args
from ..context import RunnerContext

_WITHOUT_RESULT = {
    "queued": "No result yet: the job is held until the minion connects.",
    "sent": "No result yet: the job is sent, and not yet acknowledged.",
    "running": "No result yet: the job is running.",
}


def list_jobs(context: RunnerContext, *, before: str | None = None, limit: int = 100) -> dict[str, Any]:
    """The newest jobs, by jid, with a count of their targets' outcomes."""
    found = context.client.master.call("jobs", {"before": before, "limit": limit})
    return {entry["job"]["jid"]: _describe(entry["job"]) | {"Outcomes": entry["outcomes"]} for entry in found}


def lookup_jid(context: RunnerContext, jid: str) -> dict[str, Any]:
    """What each target of a job returned. One without a return has a string that says why."""
    stored = context.client.lookup(jid)
    return {
        minion: stored.results[minion]["return"] if minion in stored.results else _WITHOUT_RESULT[state]
        for minion, state in stored.states.items()
    }


def print_job(context: RunnerContext, jid: str) -> dict[str, Any]:
    """A job, with its targets' whole results."""
    stored = context.client.lookup(jid)
    return {jid: _describe(stored.job) | {"Minions": list(stored.states), "Result": stored.results}}


def exit_success(context: RunnerContext, jid: str) -> dict[str, bool]:
    """Whether each target of a job has finished and succeeded."""
    stored = context.client.lookup(jid)
    return {minion: minion in stored.results and stored.results[minion]["success"] for minion in stored.states}


def active(context: RunnerContext) -> dict[str, Any]:
    """The jobs that minions are running now, their own included."""
    jobs: dict[str, Any] = {}
    for result in context.client.cmd_iter("*", "saltutil.running"):
        for job in result["return"] if result["success"] else ():
            entry = jobs.setdefault(job["jid"], _describe(job) | {"Running": [], "Returned": []})
            entry["Running"].append({result["id"]: job["pid"]})
    for jid in jobs:
        if not int(jid) % 2:
            states = context.client.lookup(jid).states
            jobs[jid]["Returned"] = [minion for minion, state in states.items() if state == "done"]
    return jobs


def _describe(job: dict[str, Any]) -> dict[str, Any]:
    described = {
        "Function": job["fun"],
        "Arguments": fun_args(job),
        "Target": job.get("tgt", ""),
        "Target-type": job.get("tgt_type", "glob"),
        "User": job.get("user", ""),
        "StartTime": datetime.strptime(job["jid"], "%Y%m%d%H%M%S%f").strftime("%Y, %b %d %H:%M:%S.%f"),
    }
    optional = {
        "Sudo-user": job.get("sudo_user"),
        "Metadata": job.get("metadata"),
        "Schedule": job.get("schedule"),
    }
    return described | {name: value for name, value in optional.items() if value is not None}
