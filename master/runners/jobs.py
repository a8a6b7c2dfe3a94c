"""Jobs past and present."""

import contextlib
import re
import sys
import time
from datetime import UTC, datetime
from typing import Any

from ...common.clock import parse_duration
from ...common.errors import UsageError
from ...common.jobs.outcomes import Outcome, fun_args
from ...common.limits import MOST_LISTED
from ...common.scheduling.moments import parse_moment
from ..client import PublishedJob
from ..context import RunnerContext

_START_TIME = "%Y, %b %d %H:%M:%S.%f"
_WITHOUT_RESULT = {
    "waiting": "No result yet: the rollout has not reached this minion.",
    "queued": "No result yet: the job is held until the minion connects.",
    "sent": "No result yet: the job is sent, and not yet acknowledged.",
    "running": "No result yet: the job is running.",
    "unknown": "No result yet: the minion has just come back.",
}


def list_jobs(
    context: RunnerContext,
    *,
    search_function: list[str] | None = None,
    search_target: list[str] | None = None,
    minion: list[str] | None = None,
    user: list[str] | None = None,
    schedule: list[str] | None = None,
    outcome: list[Outcome] | None = None,
    start_time: str | None = None,
    end_time: str | None = None,
    before: str | None = None,
    limit: int = 100,
) -> dict[str, Any]:
    """The newest jobs that pass every filter, by jid, with a count of their targets' outcomes.

    search_function, search_target, minion, user, schedule: globs, separated by commas. search_target is
    matched with the target as it was typed, and minion with the minions that it chose.
    outcome: some target ended so. With `minion`, that one did.
    start_time, end_time: such as '2027-01-31 17:00' (UTC), or 2h for two hours ago.
    before: the last jid of the page before, to get the next `limit` jobs.
    Jobs that minions started in the same microsecond share a jid, and are listed as JID@MINION.

    trona-run jobs.list_jobs search_function='cmd.*' outcome=failed start_time=1d
    """
    if not 1 <= limit <= MOST_LISTED:
        raise UsageError(f"limit is from 1 to {MOST_LISTED:,}. For more, ask again with before=JID.")
    query = {
        "function": search_function,
        "target": search_target,
        "minion": minion,
        "user": user,
        "schedule": schedule,
        "outcome": outcome,
        "since": start_time and _timestamp(start_time),
        "until": end_time and _timestamp(end_time),
        "before": before,
    }
    if any(value in ("", []) for name, value in query.items() if name != "before"):
        raise UsageError("A filter is blank, and would pass every job. Give it a value, or leave it out.")
    found = context.daemon.call("jobs", {name: value for name, value in query.items() if value} | {"limit": limit})
    return {entry["name"]: _describe(entry["job"]) | {"Outcomes": entry["outcomes"]} for entry in found}


def lookup_jid(context: RunnerContext, jid: str) -> dict[str, Any]:
    """What each target of a job returned. One without a return has a string that says why."""
    stored = context.client.lookup(jid)
    return {
        minion: stored.results[minion]["return"] if minion in stored.results else _WITHOUT_RESULT[state]
        for minion, state in stored.states.items()
    }


def attach(context: RunnerContext, jid: str) -> PublishedJob:
    """Watch a job as `trona --follow` does: its results so far, and its output and results from now on."""
    return context.client.attach(jid)


def cancel(context: RunnerContext, jid: str, timeout: float = 15) -> dict[str, str]:
    """Stop a job, and give each target's outcome. It fails if a target has not confirmed within `timeout` seconds.

    A running job gets SIGTERM, with all that it started, and SIGKILL 10 seconds later. A target that is offline is
    told when it comes back.
    """
    outcomes = context.client.cancel(jid, timeout)
    if {None, "unknown"} & set(outcomes.values()):
        context.fail()
    return {minion: outcome or "not confirmed yet" for minion, outcome in outcomes.items()}


def print_job(context: RunnerContext, jid: str) -> dict[str, Any]:
    """A job, with its targets' whole results."""
    stored = context.client.lookup(jid)
    return {jid: _describe(stored.job) | {"Minions": list(stored.states), "Result": stored.results}}


def exit_success(context: RunnerContext, jid: str) -> dict[str, bool]:
    """Whether each target of a job has finished and succeeded."""
    stored = context.client.lookup(jid)
    return {minion: minion in stored.results and stored.results[minion]["success"] for minion in stored.states}


def active(context: RunnerContext) -> dict[str, Any]:
    """The jobs that minions are running now, their own included. A warning names the minions that could not say.

    `Returned` lists the targets on which the job has run to its end.
    """
    jobs: dict[str, Any] = {}
    silent = []
    for result in context.client.cmd_iter("*", "saltutil.running"):
        if not result["success"]:
            silent.append(result["id"])
            continue
        for job in result["return"]:
            entry = jobs.setdefault(job["jid"], _describe(job) | {"Running": [], "Returned": []})
            entry["Running"].append({result["id"]: job["pid"]})
    for jid in jobs:
        if not int(jid) % 2:
            results = context.client.lookup(jid).results
            jobs[jid]["Returned"] = sorted(name for name in results if results[name]["outcome"] in ("ok", "failed"))
    if silent:
        from ..orchestration.jobs import some_of

        print(f"These minions could not say what they are running: {some_of(silent)}.", file=sys.stderr)
    return jobs


def _timestamp(text: str) -> float:
    with contextlib.suppress(UsageError):
        if text[-1].isalpha():
            return time.time() - parse_duration(text)
    with contextlib.suppress(ValueError):
        return datetime.strptime(text, _START_TIME).replace(tzinfo=UTC).timestamp()
    with contextlib.suppress(UsageError):
        if (instant := parse_moment(re.sub(r"^(\d{4}), (\w+ \d+)", r"\2 \1", text), UTC).instant) is not None:
            return instant or 1
    raise UsageError(f"'{text}' is not a time like '2027-01-31 17:00', or 2h for two hours ago.")


def _describe(job: dict[str, Any]) -> dict[str, Any]:
    described = {
        "Function": job["fun"],
        "Arguments": fun_args(job),
        "Target": job.get("tgt", ""),
        "Target-type": job.get("tgt_type", "glob"),
        "User": job.get("user", ""),
        "StartTime": datetime.strptime(job["jid"], "%Y%m%d%H%M%S%f").strftime(_START_TIME),
    }
    optional = {"Sudo-user": job.get("sudo_user"), "Metadata": job.get("metadata"), "Schedule": job.get("schedule")}
    optional["Cause"] = job.get("cause")
    return described | {name: value for name, value in optional.items() if value is not None}
