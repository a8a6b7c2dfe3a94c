"""One state: its conditions, its plan, and then the plan's action or, in a dry run, its promise."""

import contextlib
import logging
import os
import random
import time
from collections.abc import Iterator

from ..data.nested import MISSING
from ..errors import TronaError
from ..functions.context import Context, describe_fault
from ..functions.registry import Registry
from . import slots
from .binding import Bound, with_slots_filled
from .conditions import Guards
from .controls import Retry
from .plan import ANY_FACT, GRAINS, Done, NotYetError, Plan
from .report import Report


class Enactor:
    def __init__(self, context: Context, functions: Registry, *, is_dry: bool) -> None:
        self.functions = functions
        self.is_dry = is_dry
        self._context = context
        self._unforeseeable = ""  # the first state of a dry run whose action might create anything

    def enact(self, bound: Bound, *, is_triggered: bool, only_reaction: bool = False) -> Report:
        retry = Retry() if bound.controls.retry is True else bound.controls.retry or None
        report, earlier = self._attempt(bound, is_triggered, only_reaction, is_dry=self.is_dry), list[str]()
        while retry and not self.is_dry and report.result != retry.until and len(earlier) + 1 < retry.attempts:
            earlier.append(f'Attempt {len(earlier) + 1}: Returned a result of "{report.result}": {report.comment}')
            time.sleep(max(retry.interval + random.uniform(0, retry.splay), 0))
            changes, report = report.changes, self._attempt(bound, is_triggered, only_reaction, is_dry=False)
            report.changes = changes | report.changes
        report.comment = "\n".join([*earlier, report.comment])
        return report

    def foresee(self, bound: Bound, *, is_triggered: bool) -> Report:
        """What a state would do if it ran now, leaving no trace."""
        kept = self._context.foreseen, self._unforeseeable
        self._context.foreseen = dict(self._context.foreseen)
        self._unforeseeable = "each state before it"  # one of them may yet supply what it lacks
        try:
            return self._attempt(bound, is_triggered, only_reaction=False, is_dry=True)
        finally:
            self._context.foreseen, self._unforeseeable = kept

    def explain(self, fault: Exception, function: str) -> Report:
        if isinstance(fault, NotYetError):
            foreseen = self._context.foreseen
            is_promised = foreseen if fault.fact == ANY_FACT else fault.fact and foreseen.get(fault.fact) is not None
            if cause := "an earlier state" if is_promised else self._unforeseeable:
                return Report(None, f"Cannot be foreseen before {cause} has run. {fault}", is_uncertain=True)
        if isinstance(fault, OSError):
            return Report(False, f"{fault.filename}: {fault.strerror}." if fault.filename else f"{fault}.")
        return Report(False, describe_fault(fault, function))

    def _attempt(self, bound: Bound, is_triggered: bool, only_reaction: bool, *, is_dry: bool) -> Report:
        context, controls = self._context, bound.controls
        outer = context.runas, context.state  # a state may start a run of its own
        context.saltenv, context.runas, context.state = controls.saltenv or bound.state.saltenv, controls.runas, bound
        # A command or a function sees the host as it is, and not as the dry run's earlier states would leave it.
        follows_changes = is_dry and bool(context.foreseen or self._unforeseeable)
        if follows_changes:
            context.forget_what_was_asked()
        assumes = self._unforeseeable if controls.creates or bound.state.module != "test" else ""
        try:
            with (
                _umask(controls.umask),
                _unlogged() if controls.no_log else contextlib.nullcontext(),
                _foreseen_grains(context) if GRAINS in context.foreseen else contextlib.nullcontext(),
            ):
                report = self._carry_out(bound, is_triggered, only_reaction, is_dry)
        except (Exception, SystemExit) as fault:  # noqa: BLE001 - the edge of a state
            report = self.explain(
                fault if isinstance(fault, Exception) else TronaError("It tried to exit."), bound.function.name
            )
        finally:
            context.runas, context.state = outer
        report.assumes = assumes
        is_unknown = report.is_uncertain and not report.changes
        if follows_changes and not is_unknown and (guess := _what_asked_the_host(bound, context)):
            report.comment, report.is_uncertain = f"{report.comment} ({guess} without the changes above.)", True
        return report

    def _carry_out(self, bound: Bound, is_triggered: bool, only_reaction: bool, is_dry: bool) -> Report:
        context, fill = self._context, slots.filler(bound.slots, self._context)
        if "runas" in bound.unfilled:
            context.runas = None  # for the slot that names the user
            context.runas = fill(bound.controls.runas)
        if reason := Guards(bound, context, fill).reason_to_skip():
            return Report(True, reason)
        if bound.slots:
            context.state = bound = with_slots_filled(bound, fill, context, self.functions)
        if not bound.controls.check_cmd:
            return self._act(bound, is_triggered, only_reaction, is_dry)
        try:
            report = self._act(bound, is_triggered, only_reaction, is_dry)
        except (TronaError, OSError) as fault:
            report = self.explain(fault, bound.function.name)
        return _decided_by_check_cmd(report, Guards(bound, context, fill))

    def _act(self, bound: Bound, is_triggered: bool, only_reaction: bool, is_dry: bool) -> Report:
        plan = bound.plan(self._context, self.functions)
        report = Report(True, "") if only_reaction else self._apply(plan, bound, is_dry)
        react = (plan.on_listen if only_reaction else None) or plan.on_watch
        if is_triggered and react and not report.has_failed:
            report = report.then(self._apply(react(), bound, is_dry))
        elif only_reaction and not react:
            report.comment = f"{bound.function.name} has nothing to do when a state that it listens to changes."
        return report

    def _apply(self, plan: Plan, bound: Bound, is_dry: bool) -> Report:
        if not plan.action:
            return Report(True, plan.comment)
        if not is_dry:
            self._context.actions += 1
            return _reported(plan.action() or Done(), plan)
        report = _reported(plan.rehearsal(), plan) if plan.rehearsal else Report(None, plan.comment, plan.changes)
        self._context.foresee(plan.provides)
        if plan.opaque or bound.controls.reload_modules or (plan.rehearsal and report.result is None):
            self._unforeseeable = self._unforeseeable or f"'{bound.state.id}'"
        if plan.unknown:
            report.comment, report.is_uncertain = f"{report.comment} Not known before it runs: {plan.unknown}", True
        return report


def _what_asked_the_host(bound: Bound, context: Context) -> str | None:
    if bound.slots:
        return "Its slots were filled"
    if bound.controls.onlyif or bound.controls.unless or bound.controls.check_cmd:
        return "Its condition was judged"
    if hasattr(bound.function.implementation, "renders") and context.has_asked_the_host:
        return "Its template was rendered"
    return None


def _decided_by_check_cmd(report: Report, guards: Guards) -> Report:
    """check_cmd has the last word either way. A dry run can ask it only of a state that has nothing to do."""
    if report.result is None:
        report.comment, report.is_uncertain = f"{report.comment} check_cmd then decides its result.", True
    elif (passes := guards.passes_check_cmd()) != report.result:
        verdict = f"check_cmd determined the state {'succeeded' if passes else 'failed'}"
        report.result, report.comment = passes, f"{verdict}, after: {report.comment}" if passes else verdict
    return report


def _reported(done: Done, plan: Plan) -> Report:
    changes = done.changes if done.changes is not None else plan.changes if done.succeeded else {}
    return Report(done.succeeded, done.comment if done.comment is not None else plan.done or plan.comment, changes)


@contextlib.contextmanager
def _foreseen_grains(context: Context) -> Iterator[None]:
    """The map is changed in place, since loaded modules and templates hold it."""
    grains, before = context.grains, dict(context.grains)
    grains |= context.foreseen[GRAINS]
    for key in [key for key, value in grains.items() if value is MISSING]:
        del grains[key]
    try:
        yield
    finally:
        grains.clear()
        grains |= before


@contextlib.contextmanager
def _unlogged() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(before)


@contextlib.contextmanager
def _umask(mask: str | int | None) -> Iterator[None]:
    if mask is None:
        yield
        return
    try:
        before = os.umask(int(str(mask), 8))
    except ValueError:
        raise TronaError(f"umask must be octal, such as 022, not '{mask}'.") from None
    try:
        yield
    finally:
        os.umask(before)
