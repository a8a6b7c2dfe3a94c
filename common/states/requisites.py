"""Whether a state runs, given what became of those that it names."""

from collections.abc import Mapping

from .model import State
from .report import Report


def verdict(state: State, reports: Mapping[State, Report], prereqs_of: Mapping[State, list[State]]) -> Report | None:
    """The report of a state that is not to run, or None. A state that has no report yet counts for nothing."""
    if not state.links and state not in prereqs_of:
        return None

    def known(*kinds: str) -> list[State]:
        return [other for kind in kinds for other in state.links.get(kind, ()) if other in reports]

    def failed(others: list[State]) -> list[State]:
        return [other for other in others if other in reports and reports[other].has_failed]

    blockers = failed(known("require", "watch") + prereqs_of.get(state, []))
    for kind in ("require_any", "watch_any"):
        if failed(known(kind)) == known(kind):
            blockers += known(kind)
    if blockers:
        report = _blocked_by(blockers)
        report.is_uncertain = all(reports[other].is_uncertain for other in blockers)
        report.assumes = assumption(state, reports)
        return report
    is_any_unmet = any(kind in state.links and not failed(known(kind)) for kind in ("onfail", "onfail_any"))
    if is_any_unmet or failed(known("onfail_all")) != known("onfail_all"):
        is_uncertain = any(reports[other].is_uncertain for other in known("onfail", "onfail_any", "onfail_all"))
        comment, assumes = "State was not run because onfail req did not change", assumption(state, reports)
        return Report(True, comment, {}, False, is_uncertain, assumes=assumes)
    for kind in ("onchanges", "onchanges_any"):
        if kind in state.links and not has_changed(state, reports, kind):
            comment = "State was not run because none of the onchanges reqs changed"
            if any(reports[other].is_uncertain for other in known(kind)):
                return Report(None, "It runs if a state that cannot be foreseen has changes.", is_uncertain=True)
            return Report(True, comment, has_run=False, assumes=assumption(state, reports))
    return None


def assumption(state: State, reports: Mapping[State, Report]) -> str:
    """What a dry run has assumed of the states that this one names."""
    return next((report.assumes for report in reports_of(state, reports, *state.links) if report.assumes), "")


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
