"""From what is asked for to the transaction that would bring it about, given the packages as they stand."""

import dataclasses
from collections.abc import Sequence

from ....common.errors import TronaError
from .backend import Backend, Changes, Options, Target, Transaction, changes_between
from .wanted import LATEST


@dataclasses.dataclass
class Installation:
    backend: Backend
    wanted: dict[str, str]  # the condition on each package's version
    options: Options
    files: Sequence[Target] = ()
    ignore_epoch: bool | None = None
    allow_updates: bool = False
    only_upgrade: bool = False
    resolve_capabilities: bool = False
    update_holds: bool = False

    def __post_init__(self) -> None:
        self.wanted = {self.backend.normalize(name): condition for name, condition in self.wanted.items()}
        self.wanted |= {file.name: file.version for file in self.files}

    @property
    def follows_lists(self) -> bool:
        """Whether new lists may call for a change although all is installed."""
        return LATEST in self.wanted.values()

    def unmet(self, installed: dict[str, str]) -> list[str]:
        following = [name for name, condition in self.wanted.items() if condition == LATEST and name in installed]
        candidates = self.backend.candidates(following, self.options)
        return [name for name in self.wanted if not self._is_met(name, installed.get(name), candidates.get(name))]

    def transaction(self, installed: dict[str, str]) -> Transaction | None:
        if not (unmet := self.unmet(installed)):
            return None
        held = [name for name in unmet if name in self.backend.database.held]
        if held and not self.update_holds:
            raise TronaError(f"These packages are held: {', '.join(held)}. Give `update_holds: True` to change them.")
        return Transaction("install", [self._target(name, installed) for name in unmet], self.options, released=held)

    def _is_met(self, name: str, installed: str | None, candidate: str | None) -> bool:
        condition, ordering = self.wanted[name], self.backend.ordering
        if not installed:
            return self.only_upgrade or (condition in ("", LATEST) and self._is_provided(name))
        if condition == LATEST:  # the epoch always counts here, or an older candidate could pass for a newer one
            return not candidate or any(ordering.compare(one, candidate) >= 0 for one in installed.split(","))
        if self.allow_updates and condition[:1].isalnum():
            condition = f">={condition.rstrip('.*')}"
        return not condition or any(ordering.meets(one, condition, self.ignore_epoch) for one in installed.split(","))

    def _is_provided(self, name: str) -> bool:
        """A package that really has the name goes before one that only provides it."""
        if not self.backend.providers(name):
            return False
        return self.resolve_capabilities or not self.backend.candidates([name], self.options)

    def _target(self, name: str, installed: dict[str, str]) -> Target:
        backend, condition = self.backend, self.wanted[name]
        if file := next((file for file in self.files if file.name == name), None):
            return file
        if condition == LATEST and name in installed:  # dnf leaves an installed package alone unless given a version
            return Target(name, backend.candidates([name], self.options)[name])
        if condition in ("", LATEST):
            return Target(name)
        offered = backend.available(name, self.options)
        if version := backend.newest(v for v in offered if backend.ordering.meets(v, condition, self.ignore_epoch)):
            return Target(name, version)
        raise TronaError(f"No version of {name} meets '{condition}'. The lists have: {', '.join(offered) or 'none'}.")


def removal(
    backend: Backend, wanted: dict[str, str], present: dict[str, str], purge: bool, ignore_epoch: bool | None = None
) -> Transaction | None:
    """A package with a condition on its version goes only if it meets that."""
    targets = []
    for name, condition in ((backend.normalize(name), condition) for name, condition in wanted.items()):
        versions = present[name].split(",") if name in present else []
        targets += [
            Target(name, version if len(versions) > 1 else "")
            for version in versions
            if not condition or backend.ordering.meets(version, condition, ignore_epoch)
        ]
    return Transaction("purge" if purge else "remove", targets) if targets else None


def present_for(backend: Backend, purge: bool) -> dict[str, str]:
    database = backend.database
    return database.leftovers | database.versions if purge else database.versions


def carry_out(backend: Backend, transaction: Transaction) -> tuple[Changes, TronaError | None]:
    """A transaction that fails may have changed some packages all the same."""
    before, fault = present_for(backend, transaction.verb == "purge"), None
    try:
        if transaction.released:
            backend.set_hold(transaction.released, False)
        backend.commit(transaction)
    except TronaError as error:
        fault = error
    finally:
        if transaction.released:
            backend.set_hold(transaction.released, True)
    return changes_between(before, present_for(backend, transaction.verb == "purge")), fault


def hold_changes(backend: Backend, names: Sequence[str], hold: bool) -> Changes:
    old, new = (backend.not_held, "hold") if hold else ("hold", backend.not_held)
    return {name: {"old": old, "new": new} for name in names}
