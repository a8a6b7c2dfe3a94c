"""Running a checked catalog. A dry run takes the same path, and only leaves out each plan's action."""

import contextlib
import dataclasses
import logging
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from ..errors import TronaError
from ..functions.context import Context
from ..functions.registry import Registry
from ..trees.tree import SCHEME
from . import requisites
from .background import Background
from .binding import Bound, bind
from .catalog import Catalog
from .controls import listed
from .enacting import Enactor
from .model import CatalogError, State
from .report import Report

log = logging.getLogger(__name__)

_MOST_IN_BACKGROUND = 64
_LARGEST_PREFETCHED = 256 * 1024


class Run:
    def __init__(
        self,
        context: Context,
        catalog: Catalog,
        open_functions: Callable[[], Registry],
        on_report: Callable[[str, dict[str, Any]], None],
        *,
        is_dry: bool,
        failhard: bool,
        refusal: Callable[[str], str | None] = lambda function: None,
    ) -> None:
        """`refusal` says why the states of a function may not run. They fail, and the run goes on."""
        self._refusal = refusal
        self._context = context
        self._catalog = catalog
        self._open_functions = open_functions
        self._on_report = on_report
        self._enactor = Enactor(context, open_functions(), is_dry=is_dry)
        self._failhard = failhard
        self._reports: dict[State, Report] = {}
        self._returned: dict[str, Any] = {}
        self._background: dict[State, Background] = {}
        self._prereqs_of: dict[State, list[State]] = {}
        self._foreseen: dict[State, Report] = {}  # the dry run of each prereq's target
        self._places = {state: place for place, state in enumerate(catalog.steps)}
        self._is_stopped = False

    def run(self) -> dict[str, Any]:
        """Salt's return: each state's report, by its tag. Raises CatalogError before it has changed anything."""
        catalog = self._catalog
        catalog.validate(self._enactor.functions)
        for state in catalog.states:
            for target in state.links.get("prereq", ()):
                self._prereqs_of.setdefault(target, []).append(state)
        with catalog.stage("fetch"):
            self._prefetch_sources()
        with catalog.stage("run"):
            for state in catalog.states:
                self._collect(lambda other: other in catalog.before[state])  # noqa: B023 - called at once
                if self._is_stopped:
                    break
                self._start(state)
            self._collect(lambda other: True)
            self._notify_listeners()
        return self._returned

    def interrupt(self) -> None:
        """Pass Ctrl-C on to the parallel states."""
        for background in self._background.values():
            background.interrupt()

    def _start(self, state: State) -> None:
        skipped = requisites.verdict(state, self._reports, self._prereqs_of) or self._prereq_verdict(state)
        if skipped and skipped.has_failed and (preview := self._foreseen.get(state)) and preview.has_failed:
            skipped.comment = preview.comment  # its asker blames it, so it must not blame only the asker
        if skipped := skipped or self._refused(state):
            self._finish(state, skipped)
        elif self._is_parallel(state) and not self._enactor.is_dry:
            if len(self._background) >= _MOST_IN_BACKGROUND:
                oldest = next(iter(self._background))
                self._collect(lambda other: other is oldest)
            self._background[state] = Background(partial(self._enact_apart, state))
        else:
            self._finish(state, self._enact(state))

    def _refused(self, state: State) -> Report | None:
        functions, names = self._enactor.functions, [state.function]
        if functions.is_users(state.module) and functions.has(state.function):
            names.append(functions.get(state.function).name)  # the SLS may call a virtual module by its file's name
        reason = next(filter(None, map(self._refusal, names)), None)
        return Report(False, reason) if reason else None

    def _is_parallel(self, state: State) -> bool:
        try:
            return self._bound(state).controls.parallel
        except TronaError:
            return False  # `_enact` reports it

    def _enact(self, state: State, *, only_reaction: bool = False) -> Report:
        started, start = time.time(), time.perf_counter()
        try:
            bound = self._bound(state)
        except TronaError as fault:
            report = self._enactor.explain(fault, state.function)
        else:
            is_triggered = only_reaction or requisites.has_changed(state, self._reports, "watch", "watch_any")
            report = self._enactor.enact(bound, is_triggered=is_triggered, only_reaction=only_reaction)
            if self._enactor.is_dry:
                requisites.inherit_uncertainty(state, report, self._reports, is_triggered=is_triggered)
        report.started, report.seconds = started, time.perf_counter() - start
        return report

    def _enact_apart(self, state: State) -> Report:
        """The secrets that this process meets end with it."""
        report, mask = self._enact(state), self._context.secrets.mask
        return dataclasses.replace(report, comment=mask(report.comment), changes=mask(report.changes))

    def _bound(self, state: State) -> Bound:
        if state not in self._catalog.bound:
            bound = bind(state, self._context, self._enactor.functions)
            if bound.faults:
                raise CatalogError(bound.faults)
            self._catalog.bound[state] = bound
        return self._catalog.bound[state]

    def _prereq_verdict(self, state: State) -> Report | None:
        """A target has one dry run for all its askers, so what the first of them does cannot hide it from the next."""
        if "prereq" not in state.links:
            return None
        foreseen, askers, targets = self._foreseen, [state], set[State]()
        for asker in askers:
            askers += (new := {target for target in asker.links.get("prereq", ()) if target not in foreseen} - targets)
            targets |= new
        self._collect(lambda other: any(other in self._catalog.before[target] for target in targets))
        for target in sorted(targets, key=self._places.__getitem__, reverse=True):
            skipped = requisites.verdict(target, self._reports, {}) or requisites.prereq_verdict(target, foreseen)
            foreseen[target] = skipped or self._refused(target) or self._foresee(target)
        return requisites.prereq_verdict(state, foreseen)

    def _foresee(self, state: State) -> Report:
        try:
            is_triggered = requisites.has_changed(state, self._reports, "watch", "watch_any")
            return self._enactor.foresee(self._bound(state), is_triggered=is_triggered)
        except TronaError as fault:
            return self._enactor.explain(fault, state.function)

    def _collect(self, is_needed: Callable[[State], bool]) -> None:
        for state, background in list(self._background.items()):
            if is_needed(state) or background.has_ended():
                report = background.wait()
                del self._background[state]
                self._finish(state, report)

    def _finish(self, state: State, report: Report, shown_as: State | None = None) -> None:
        bound = self._catalog.bound.get(state)
        self._reports[shown_as or state] = report
        of_the_run = () if self._returned else self._catalog.loaded.warnings
        warnings = [*of_the_run, *state.warnings, *(bound.warnings if bound else ())]
        tag, shape = report.shaped(shown_as or state, len(self._returned), warnings)
        # Two names that differ only in a secret must not become one key when the result is masked.
        if (masked := self._context.secrets.mask(tag)) != tag:
            head, mark, fun = masked.rpartition("_|-")
            tag = f"{head}{len(self._returned)}{mark}{fun}"
        self._returned[tag] = shape
        self._on_report(tag, shape)
        failhard = bound.controls.failhard if bound else state.args.get("failhard")
        if report.has_failed and (self._failhard if failhard is None else failhard):
            self._is_stopped = True
        if bound and not self._enactor.is_dry:
            self._follow_up(bound, report, shape)

    def _follow_up(self, bound: Bound, report: Report, shape: dict[str, Any]) -> None:
        context, controls = self._context, bound.controls
        if report.changes and (controls.reload_modules or controls.reload_grains or controls.reload_pillar):
            context.reload(grains=controls.reload_grains, pillar=controls.reload_pillar)
            self._enactor.functions = functions = self._open_functions()
            for state in [state for state in self._catalog.bound if state.module in functions.user_files]:
                del self._catalog.bound[state]  # its code may have changed
        if controls.fire_event:
            name = bound.state.id if controls.fire_event is True else controls.fire_event
            try:
                context.call(
                    "event.send",
                    f"salt/state_result/{context.options['id']}/{name}",
                    {"ret": context.secrets.mask(shape)},
                )
            except TronaError as fault:
                log.warning("The event of '%s' was not sent: %s", bound.state.id, fault)

    def _notify_listeners(self) -> None:
        """A state whose requisite failed does not react: that may be the check of the config that it would load."""
        reports = self._reports
        due = [
            state
            for state, heard in self._catalog.listeners
            if state in reports and any(other in reports and reports[other].changes for other in heard)
        ]
        for state in dict.fromkeys(due):
            if not self._is_stopped and (reports[state].has_run or not reports[state].has_failed):
                listener = dataclasses.replace(state, id=f"listener_{state.id}", fun="mod_watch")
                listener.args = state.args | {"name": state.name}
                self._finish(state, self._enact(state, only_reaction=True), shown_as=listener)

    def _prefetch_sources(self) -> None:
        """One exchange for the small files that states name. A large one may be in place already."""
        wanted: dict[Any, list[str]] = {}
        for state, bound in self._catalog.bound.items():
            for source in listed(state.args.get("source")):
                if isinstance(source, str) and source.startswith(SCHEME):
                    with contextlib.suppress(TronaError):
                        tree, name = self._context.files.locate(source, bound.controls.saltenv or state.saltenv)
                        wanted.setdefault(tree, []).append(name)
        for tree, names in wanted.items():
            tree.prefetch(names, largest=_LARGEST_PREFETCHED)
