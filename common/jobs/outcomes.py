"""How a job can end on one target, and the one shape in which users see that."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from ..codec import check_nesting, unpack_complete
from ..errors import EXIT_DENIED, EXIT_FAILED, EXIT_NO_MATCH, EXIT_OK, EXIT_UNREACHABLE, TronaError

Outcome = Literal["ok", "failed", "declined", "skipped", "cancelled", "denied", "unreachable", "unknown"]

WholeResult = dict[str, Any]


def whole_result(job: Mapping[str, Any], minion: str, result: Mapping[str, Any]) -> WholeResult:
    """Join a job and a result, each in its plain form. The field names are Salt's where Salt has one."""
    outcome = result["outcome"]
    try:
        value = unpack_complete(result["value"])
        check_nesting(value, "it")
    except TronaError as error:
        outcome, value = "failed", f"The return value cannot be read: {error}"
    return {
        "id": minion,
        "jid": job["jid"],
        "fun": job["fun"],
        "fun_args": fun_args(job),
        "outcome": outcome,
        "success": outcome == "ok",
        "retcode": result.get("retcode"),
        "return": value,
        "started": result.get("started"),
        "duration": result.get("duration"),
        "user": job.get("user", ""),
        "sudo_user": job.get("sudo_user"),
        "metadata": job.get("metadata"),
        "schedule": job.get("schedule"),
        "code_id": result.get("code_id"),
        "profile": result.get("profile"),
        "returner_errors": result.get("returner_errors", {}),
    }


def fun_args(job: Mapping[str, Any]) -> list[Any]:
    return [*job.get("arg", ()), *([job["kwarg"]] if job.get("kwarg") else ())]


def exit_code(outcomes: Iterable[str]) -> int:
    """A minion that declines was not a target after all. One that skips did not do what was asked."""
    seen = set(outcomes) - {"declined"}
    if seen & {"failed", "cancelled", "skipped"}:
        return EXIT_FAILED
    if "denied" in seen:
        return EXIT_DENIED
    if seen - {"ok"}:
        return EXIT_UNREACHABLE
    return EXIT_OK if seen else EXIT_NO_MATCH
