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

    blockers = failed(known("require", "watch", "onchanges") + prereqs_of.get(state, []))
    for kind in ("require_any", "watch_any", "onchanges_any"):
        if failed(known(kind)) == known(kind):
            blockers += known(kind)
    if blockers:
        names = ", ".join(dict.fromkeys(f"{other.sls}.{other.id}" for other in blockers))
        return Report(False, f"One or more requisite failed: {names}", has_run=False)
    is_any_unmet = any(kind in state.links and not failed(known(kind)) for kind in ("onfail", "onfail_any"))
    if is_any_unmet or failed(known("onfail_all")) != known("onfail_all"):
        return Report(True, "State was not run because onfail req did not change", has_run=False)
    for kind in ("onchanges", "onchanges_any"):
        if kind in state.links and not has_changed(state, reports, kind):
            comment = "State was not run because none of the onchanges reqs changed"
            if any(reports[other].is_uncertain for other in known(kind)):
                return Report(None, "It runs if a state that cannot be foreseen has changes.", is_uncertain=True)
            return Report(True, comment, has_run=False)
    return None


def has_changed(state: State, reports: Mapping[State, Report], *kinds: str) -> bool:
    others = (reports.get(other) for kind in kinds for other in state.links.get(kind, ()))
    return any(report and report.changes and not report.has_failed for report in others)
