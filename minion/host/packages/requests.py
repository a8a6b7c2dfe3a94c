"""From what is asked for to the transaction that would bring it about, given the packages as they stand."""

import dataclasses
from collections.abc import Sequence

from ....common.errors import TronaError
from .backend import Backend, Changes, Options, Target, Transaction, Verb, changes_between
from .versions import exact_version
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

    def packages(self, installed: dict[str, str]) -> dict[str, str]:
        """The conditions, with a virtual or former name replaced by the installed packages that stand in for it."""
        stand_ins = {
            name: self._stand_ins(name)
            for name, condition in self.wanted.items()
            if name not in installed and condition in ("", LATEST)
        }
        for_others = {package: self.wanted[name] for name, packages in stand_ins.items() for package in packages}
        return for_others | {name: condition for name, condition in self.wanted.items() if not stand_ins.get(name)}

    def unmet(self, installed: dict[str, str]) -> dict[str, str]:
        wanted = self.packages(installed)
        following = [name for name, condition in wanted.items() if condition == LATEST and name in installed]
        candidates = self.backend.candidates(following, self.options)
        return {
            name: condition
            for name, condition in wanted.items()
            if not self._is_met(condition, installed.get(name), candidates.get(name))
        }

    def transaction(self, installed: dict[str, str]) -> Transaction | None:
        if not (unmet := self.unmet(installed)):
            return None
        held = [name for name in unmet if self.backend.is_held(name)]
        if held and not self.update_holds:
            raise TronaError(f"These packages are held: {', '.join(held)}. Give `update_holds: True` to change them.")
        targets = [self._target(name, condition, installed) for name, condition in unmet.items()]
        return Transaction("install", targets, self.options, released=held)

    def _is_met(self, condition: str, installed: str | None, candidate: str | None) -> bool:
        ordering = self.backend.ordering
        if not installed:
            return self.only_upgrade
        if condition == LATEST:  # the epoch always counts here, or an older candidate could pass for a newer one
            return not candidate or any(ordering.compare(one, candidate) >= 0 for one in installed.split(","))
        if self.allow_updates and condition[:1].isalnum():
            condition = f">={condition.rstrip('.*')}"
        return not condition or any(ordering.meets(one, condition, self.ignore_epoch) for one in installed.split(","))

    def _stand_ins(self, name: str) -> list[str]:
        """A package that really has the name goes before one that only provides it, unless that has replaced it."""
        backend = self.backend
        providers = backend.providers(name)
        if (providers and self.resolve_capabilities) or not (providers or backend.successors(name)):
            return providers
        candidate = backend.candidates([name], self.options).get(name)
        return backend.successors(name, candidate) if candidate else providers

    def _target(self, name: str, condition: str, installed: dict[str, str]) -> Target:
        if file := next((file for file in self.files if file.name == name), None):
            return file
        if condition == LATEST and name in installed:  # dnf leaves an installed package alone unless given a version
            return Target(name, self.backend.candidates([name], self.options)[name])
        return Target(name) if condition in ("", LATEST) else Target(name, self._version_for(name, condition))

    def _version_for(self, name: str, condition: str) -> str:
        backend = self.backend
        offered = backend.available(name, self.options)
        meeting = {v: rank for v, rank in offered.items() if backend.ordering.meets(v, condition, self.ignore_epoch)}
        if not (version := backend.preferred(meeting)):
            raise TronaError(
                f"No version of {name} meets '{condition}'. The lists have: {', '.join(offered) or 'none'}."
            )
        if meeting[version] < backend.lowest_priority and not exact_version(condition):
            raise TronaError(
                f"Each version of {name} that meets '{condition}' is ruled out by its priority: {', '.join(meeting)}."
            )
        return version


def removal(
    backend: Backend, wanted: dict[str, str], present: dict[str, str], verb: Verb, ignore_epoch: bool | None = None
) -> Transaction | None:
    """A package with a condition on its version goes only if it meets that."""
    targets = []
    conditions = {package: wanted[name] for name in wanted for package in backend.meant_by(name, present)}
    for name, condition in conditions.items():
        versions = present[backend.normalize(name)].split(",")
        targets += [
            Target(name, version if len(versions) > 1 else "")
            for version in versions
            if not condition or backend.ordering.meets(version, condition, ignore_epoch)
        ]
    return Transaction(verb, targets) if targets else None


def carry_out(backend: Backend, transaction: Transaction) -> tuple[Changes, TronaError | None]:
    """A transaction that fails may have changed some packages all the same."""
    before, fault = backend.database.present(transaction.verb), None
    try:
        if transaction.released:
            backend.set_hold(transaction.released, False)
        backend.commit(transaction)
    except TronaError as error:
        fault = error
    finally:
        if transaction.released:
            backend.set_hold(transaction.released, True)
    return changes_between(before, backend.database.present(transaction.verb)), fault


def incomplete_lists(failure: str) -> str:
    return f"Some package lists could not be refreshed, so there may be newer versions.\n{failure}"


def hold_changes(backend: Backend, names: Sequence[str], hold: bool) -> Changes:
    old, new = (backend.not_held, "hold") if hold else ("hold", backend.not_held)
    return {name: {"old": old, "new": new} for name in names}
