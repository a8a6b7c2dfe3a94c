"""What a check finds, and how a person reads it."""

import itertools
from collections.abc import Iterator

from ...common.records import Record

_SHOWN_MINIONS = 5
_SHOWN_PER_CHECK = 3


class Finding(Record, omit_defaults=False):
    problem: str
    next_step: str
    minions: dict[str, str] = {}  # each with a detail, or ''. Empty if the finding is about the master
    check: str = ""


def describe(findings: list[Finding], accepted: int) -> str:
    """Its length does not grow with the fleet."""
    if not findings:
        return f"Nothing needs attention. {counted(accepted, 'minion')} accepted."
    lines = []
    for check, group in itertools.groupby(findings, lambda finding: finding.check):
        lines += [line for finding in itertools.islice(group, _SHOWN_PER_CHECK) for line in _lines(finding)]
        if rest := len(list(group)):
            lines += [f"{check}: and {rest:,} more.", ""]
    lines.append(f"{counted(len(findings), 'finding')}, with {counted(accepted, 'minion')} accepted.")
    lines[-1] += " --out json lists everything."
    return "\n".join(line.replace("\n", "\\n") for line in lines)  # a minion chooses its schedules' names


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _lines(finding: Finding) -> Iterator[str]:
    yield f"{finding.check}: {finding.problem}"
    shown = list(itertools.islice(finding.minions.items(), _SHOWN_MINIONS))
    names = [f"{minion} ({detail})" if detail else minion for minion, detail in shown]
    if rest := len(finding.minions) - len(shown):
        names.append(f"and {rest:,} more")
    if any(detail for _, detail in shown):
        yield from (f"    {name}" for name in names)
    elif names:
        yield f"    {', '.join(names)}"
    yield from (f"    Next: {finding.next_step}", "")
