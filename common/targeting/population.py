"""The minions that a target chooses among: the fleet on the master, and one host on a minion."""

from collections.abc import Iterable, Mapping, Set
from typing import Any, Protocol


class Population(Protocol):
    @property
    def ids(self) -> Set[str]: ...

    def by_grain(self, name: str) -> Iterable[tuple[Any, Set[str]]]:
        """Each distinct value of a top-level grain, with the minions that have it."""

    def grain_names(self) -> Iterable[str]: ...


class OneHost:
    def __init__(self, minion_id: str, grains: Mapping[Any, Any]) -> None:
        self.ids = frozenset([minion_id])
        self._grains = grains

    def by_grain(self, name: str) -> Iterable[tuple[Any, Set[str]]]:
        return [(self._grains[name], self.ids)] if name in self._grains else []

    def grain_names(self) -> Iterable[str]:
        return self._grains
