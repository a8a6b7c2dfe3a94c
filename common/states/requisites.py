"""Whether a state runs, given what became of those that it names."""

from collections.abc import Mapping

from .model import State
from .report import Report

_ANY_SUCCESS = ("require_any", "watch_any")
_FAILURES = {"onfail": any, "onfail_any": any, "onfail_all": all}
_CHANGES = ("onchanges", "onchanges_any")


def verdict(state: State, reports: Mapping[State, Report], prereqs_of: Mapping[State, list[State]]) -> Report | None:
    """The report of a state that is not to run, or None. A state that has no report yet counts for nothing."""
    if not state.links and state not in prereqs_of:
        return None

    def known(*kinds: str) -> list[State]:
        return [other for kind in kinds for other in state.links.get(kind, ()) if other in reports]

    needed = known("require", "watch") + prereqs_of.get(state, [])
    blockers = [other for other in needed if other in reports and reports[other].has_failed]
    for kind in _ANY_SUCCESS:
        choices = known(*(other for other in _ANY_SUCCESS if state.in_effect(other) == kind))
        # As in Salt, a choice that was skipped does not make up for one that failed.
        if not any(reports[other].has_run and not reports[other].has_failed for other in choices):
            blockers += [other for other in choices if reports[other].has_failed]
    report = _blocked_by(blockers) if blockers else _without_failure(state, reports) or _without_change(state, reports)
    if report:
        report.is_uncertain |= bool(blockers) and all(reports[other].is_uncertain for other in blockers)
        report.assumes = assumption(state, reports)
    return report


def _without_failure(state: State, reports: Mapping[State, Report]) -> Report | None:
    for kind, enough in _FAILURES.items():
        failures = [report.has_failed for report in reports_of(state, reports, kind)]
        if kind in state.links and not (failures and enough(failures)):
            is_uncertain = any(report.is_uncertain for report in reports_of(state, reports, *_FAILURES))
            return Report(True, "State was not run because onfail req did not change", {}, False, is_uncertain)
    return None


def _without_change(state: State, reports: Mapping[State, Report]) -> Report | None:
    if state.links.keys().isdisjoint(_CHANGES) or has_changed(state, reports, *_CHANGES):
        return None
    if any(report.is_uncertain for report in reports_of(state, reports, *_CHANGES)):
        return Report(None, "It runs if a state that cannot be foreseen has changes.", is_uncertain=True)
    return Report(True, "State was not run because none of the onchanges reqs changed", has_run=False)


def assumption(state: State, reports: Mapping[State, Report]) -> str:
    """What a dry run has assumed of the states that this one names."""
    return next((report.assumes for report in reports_of(state, reports, *state.links) if report.assumes), "")


def inherit_uncertainty(state: State, report: Report, reports: Mapping[State, Report], *, is_triggered: bool) -> None:
    """Mark the report of a state that a dry run has let run on the word of an uncertain one."""
    if not is_triggered and any(other.is_uncertain for other in reports_of(state, reports, "watch", "watch_any")):
        reason = "A state that it watches cannot be foreseen."
    elif report.is_uncertain or report.assumes or state.module == "test":  # a test state does nothing to the host
        return
    elif any(other.is_uncertain for other in reports_of(state, reports, *state.links)):
        reason = "One of its requisites cannot be foreseen."
    else:
        return
    report.comment, report.is_uncertain = f"{report.comment} {reason}".lstrip(), True


def prereq_verdict(state: State, foreseen: Mapping[State, Report]) -> Report | None:
    """A state with `prereq` runs only if one of those that it names is about to change something."""
    if (targets := state.links.get("prereq")) is None:
        return None
    if failing := [target for target in targets if foreseen[target].has_failed]:
        return _blocked_by(failing)
    if any(foreseen[target].result is None or foreseen[target].changes for target in targets):
        return None
    return Report(True, "No changes detected", has_run=False)


def has_changed(state: State, reports: Mapping[State, Report], *kinds: str) -> bool:
    return any(report.changes and not report.has_failed for report in reports_of(state, reports, *kinds))


def reports_of(state: State, reports: Mapping[State, Report], *kinds: str) -> list[Report]:
    return [reports[other] for kind in kinds for other in state.links.get(kind, ()) if other in reports]


def _blocked_by(failed: list[State]) -> Report:
    names = ", ".join(dict.fromkeys(f"{other.sls}.{other.id}" for other in failed))
    return Report(False, f"One or more requisite failed: {names}", has_run=False)
