"""Which minions answer, what they run, and what needs attention."""

from typing import Any

from ...common import VERSION
from ...common.errors import UsageError
from ..context import RunnerContext


def status(
    context: RunnerContext, tgt: str = "*", tgt_type: str = "glob", timeout: float | None = None
) -> dict[str, list[str]]:
    """Ping the accepted minions, and list them as up or down."""
    groups: dict[str, list[str]] = {"up": [], "down": []}
    for result in context.client.cmd_iter(tgt, "test.ping", tgt_type=tgt_type, timeout=timeout):
        if result["outcome"] != "declined":  # the minion has found that the target does not match it
            is_silent = result["outcome"] in ("unreachable", "unknown", "cancelled")
            groups["down" if is_silent else "up"].append(result["id"])
    return {name: sorted(minions) for name, minions in groups.items()}


def up(context: RunnerContext, tgt: str = "*", tgt_type: str = "glob", timeout: float | None = None) -> list[str]:
    """The minions that answer a ping."""
    return status(context, tgt, tgt_type, timeout)["up"]


def down(context: RunnerContext, tgt: str = "*", tgt_type: str = "glob", timeout: float | None = None) -> list[str]:
    """The accepted minions that do not answer a ping."""
    return status(context, tgt, tgt_type, timeout)["down"]


def present(context: RunnerContext) -> list[str]:
    """The minions that are connected now. Sends them nothing."""
    return [minion for minion, known in context.client.master.call("minions").items() if known["online"]]


def versions(context: RunnerContext) -> dict[str, Any]:
    """Each minion's version, grouped by how it compares with the master's."""
    groups: dict[str, Any] = {"Master": VERSION}
    for minion, known in context.client.master.call("minions").items():
        if not known["online"]:
            group = "Minion offline"
        elif _numbers(known["version"]) == _numbers(VERSION):
            group = "Up to date"
        else:
            is_older = _numbers(known["version"]) < _numbers(VERSION)
            group = "Minion requires update" if is_older else "Minion newer than master"
        groups.setdefault(group, {})[minion] = known["version"] or False
    return groups


def health(context: RunnerContext, skip: list[str] | None = None) -> dict[str, Any] | str:
    """What needs attention, each with its next step. Fails if anything does. Sends the minions nothing.

    skip: checks to leave out, separated by commas.

    trona-run manage.health skip=offline,versions
    """
    from ...common.records import from_plain
    from ..health.findings import Finding, describe

    report = context.daemon.call("health")
    if unknown := set(skip or ()) - set(report["checks"]):
        raise UsageError(f"There is no check '{min(unknown)}'. The checks are {', '.join(report['checks'])}.")
    findings = [finding for finding in report["findings"] if finding["check"] not in (skip or ())]
    if findings:
        context.fail()
    if context.prints_data or context.job or not context.called_directly:
        return {"healthy": not findings, "accepted": report["accepted"], "findings": findings}
    return describe(from_plain(findings, list[Finding]), report["accepted"])


def masters(context: RunnerContext) -> dict[str, dict[str, Any]]:
    """Each master by host and port: whether it is up and leads, its version, and how many minions it has."""
    return dict(context.daemon.call("masters"))


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdecimal()]
