"""The plan of any change to packages.

Planning may not refresh the package lists. So a plan predicts from the lists as they are, says so if they are
due for a refresh, and its action works out the transaction again from the new ones.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.states.plan import Done, Fact, NotYetError, Plan
from . import backend_of
from .backend import Changes, Options, Transaction, Verb, changes_between
from .requests import carry_out, incomplete_lists

NEW_LISTS: Fact = ("package lists", "")  # the lists, or the repositories behind them, are not the ones on the disk


def foreseen_packages(context: Context) -> dict[str, str | None]:
    return {name: version for (kind, name), version in context.foreseen.items() if kind == "package"}


def present(context: Context, verb: Verb = "install") -> dict[str, str]:
    """The packages, as a dry run's earlier plans would leave them."""
    versions = backend_of(context).database.present(verb) | foreseen_packages(context)
    return {name: version for name, version in versions.items() if version is not None}


@dataclasses.dataclass
class Work:
    context: Context
    find: Callable[[dict[str, str]], Transaction | None]  # what is left to do, given the packages that are present
    settled: str  # the comment if that is nothing
    options: Options = dataclasses.field(default_factory=Options)
    refresh: bool = False
    valid_seconds: float = 0
    follows_lists: bool = False  # new lists may bring work where there was none
    verb: Verb = "install"
    shape: Callable[[Changes], dict[str, Any]] = dict

    def plan(self) -> Plan:
        backend = backend_of(self.context)
        is_due = backend.needs_refresh(self.options, self.valid_seconds, of_all=self.follows_lists)
        refreshes = is_due and self.refresh
        may_refresh = is_due and self.follows_lists and backend.fetches_missing_lists
        is_unsure = refreshes or may_refresh or NEW_LISTS in self.context.foreseen
        doubt = "what the refreshed package lists hold." if is_unsure else ""
        provides: dict[Fact, Any] = {NEW_LISTS: True} if refreshes else {}
        acting = functools.partial(Plan, action=self._act, provides=provides)
        try:
            with backend.offline():
                transaction = self.find(present(self.context, self.verb))
                changes = self._predict(transaction) if transaction else {}
        except TronaError as fault:
            if not (doubt or backend.fetches_missing_lists or self._changed_above() or backend.is_busy()):
                raise NotYetError(str(fault)) from None
            return acting("Packages would be changed.", opaque=True, unknown=f"whether this fault remains. {fault}")
        doubt = doubt or (self._interplay(transaction) if transaction else "")
        if transaction and (changes or transaction.verb != "upgrade"):
            provides |= {("package", name): pair["new"] or None for name, pair in changes.items()}
            comment = f"The following packages would be changed: {', '.join(changes)}."
            return acting(comment, self.shape(changes), opaque=True, unknown=doubt)
        if doubt and self.follows_lists:  # the rehearsal keeps a dry run from counting a refresh as a change
            return acting(self.settled, unknown=doubt, rehearsal=Done)
        return Plan(self.settled)

    def _predict(self, transaction: Transaction) -> Changes:
        backend, before = backend_of(self.context), present(self.context, self.verb)
        after = before | backend.simulate(transaction)
        if transaction.verb in ("remove", "purge"):  # the simulation knows nothing of a package that is only foreseen
            after |= {backend.normalize(target.name): "" for target in transaction.targets if not target.version}
        return changes_between(before, after)

    def _changed_above(self) -> bool:
        return any(kind in ("package", "hold") for kind, _ in self.context.foreseen)

    def _interplay(self, transaction: Transaction) -> str:
        """A simulation starts from the real host. Installs add up, and so do removals, but other mixtures may not."""
        is_removal = transaction.verb in ("remove", "purge")
        is_unclear = (
            any((version is None) != is_removal for version in foreseen_packages(self.context).values())
            or any(("hold", target.name) in self.context.foreseen for target in transaction.targets)
            or (transaction.verb == "upgrade" and self._changed_above())
        )
        return "what follows from the changes to packages above." if is_unclear else ""

    def _act(self) -> Done:
        """A repository that is down does not hold back what the others offer, such as security updates."""
        backend, failure = backend_of(self.context), ""
        backend.wait()
        if self.refresh:
            failure = backend.refresh(self.options, self.valid_seconds, of_all=self.follows_lists).failure
        try:
            done = self._change()
        except TronaError as fault:
            done = Done(str(fault), {}, succeeded=False)
        if not failure:
            return done
        if self.follows_lists and done.succeeded and not done.changes:
            return Done(incomplete_lists(failure), {}, succeeded=False)
        comment = f"{done.comment}\n{incomplete_lists(failure)}"
        return Done(comment, done.changes, done.succeeded and not self.follows_lists)

    def _change(self) -> Done:
        backend = backend_of(self.context)
        if not (transaction := self.find(backend.database.present(self.verb))):
            return Done(self.settled, {})
        changes, fault = carry_out(backend, transaction)
        if not fault and transaction.verb != "upgrade" and (left := self.find(backend.database.present(self.verb))):
            names = ", ".join(target.name for target in left.targets)
            fault = TronaError(f"The package manager reported no fault, but these are not as wanted: {names}.")
        comment = f"The following packages were changed: {', '.join(changes)}." if changes else self.settled
        return Done(str(fault or comment), self.shape(changes), succeeded=not fault)
