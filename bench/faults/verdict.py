"""The marks against the master's history."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from .history import Claim, History
from .marks import Execution

_NEVER_STARTED = {"unreachable", "skipped", "declined"}
_FROM_CLIENTS = ("published", "queued", "rollout")


class Evidence(NamedTuple):
    started: Sequence[Execution]
    ended: Sequence[Execution]
    history: History
    accepted: Collection[str]  # the jids that the client was given
    killed: Collection[str]  # the processes that the run killed before they had a result on disk
    refused: Collection[str] = ()  # the labels of the jobs that the client was told had not been run


def violations(evidence: Evidence) -> dict[str, list[Any]]:
    """The cases of each broken promise."""
    started, ended, history, accepted, killed, refused = evidence
    ran, finished, recorded = {(each.minion, each.jid) for each in started}, set(ended), {jid for _, jid in history}
    claims = [(target, claim) for target, named in history.items() for claim in named]
    return {
        "Marks written twice": sorted({*_doubled(started), *_doubled(ended)}),
        "Finished jobs without their result": [each for each in _unreported(evidence) if each.process not in killed],
        "`unreachable`, `skipped` or `declined`, and ran": [
            target for target, claim in claims if claim.outcome in _NEVER_STARTED and target in ran
        ],
        "Refused, and ran": [each for each in started if each.label in refused],
        "Targets without a final outcome": sorted(
            target for target in ran | history.keys() if not _final(history.get(target, []))
        ),
        "Targets with two final outcomes": [target for target, named in history.items() if len(_final(named)) > 1],
        "`ok` without its own end mark": [
            target
            for target, (outcome, receipt) in claims
            if outcome == "ok" and not (receipt in finished and (receipt.minion, receipt.jid) == target)
        ],
        "Jobs that did not end, though not killed": [
            each for each in started if each not in finished and each.process not in killed
        ],
        "Accepted jobs missing from the history": [jid for jid in accepted if jid not in recorded],
    }


def tallies(evidence: Evidence) -> dict[str, int]:
    """What happened within the promises."""
    started, ended, history, _, killed, _ = evidence
    ran, finished = {(each.minion, each.jid) for each in started}, set(ended)
    kinds = Counter(
        kind if (kind := each.label.partition("-")[0]) in _FROM_CLIENTS else "scheduled" for each in started
    )
    last = {target: named[-1].outcome for target, named in history.items() if named}
    return {
        "Executions": len(started),
        **{f"Executions: {kind}": kinds[kind] for kind in (*_FROM_CLIENTS, "scheduled")},
        **{f"Outcome: `{outcome}`": count for outcome, count in Counter(last.values()).most_common()},
        "`unknown` at first, and corrected": sum(
            named[0].outcome == "unknown" != named[-1].outcome for named in history.values() if named
        ),
        "`failed` before the start mark": sum(last[target] == "failed" for target in last.keys() - ran),
        "Killed between start mark and end mark": sum(each.process in killed for each in set(started) - finished),
        "Killed between end mark and result": sum(each.process in killed for each in _unreported(evidence)),
    }


def _doubled(marks: Sequence[Execution]) -> list[tuple[str, str]]:
    return [asked for asked, count in Counter((each.minion, each.label) for each in marks).items() if count > 1]


def _unreported(evidence: Evidence) -> list[Execution]:
    history = evidence.history
    return [each for each in evidence.ended if Claim("ok", each) not in history.get((each.minion, each.jid), [])]


def _final(claims: list[Claim]) -> list[Claim]:
    return [claim for claim in claims if claim.outcome != "unknown"]
