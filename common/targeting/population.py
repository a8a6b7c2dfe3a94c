"""The minions that a target chooses among: the fleet on the master, and one host on a minion."""

from collections.abc import Callable, Iterable, Set
from typing import Any, Protocol


class Population(Protocol):
    @property
    def ids(self) -> Set[str]: ...

    def by_grain(self, name: str) -> Iterable[tuple[Any, Set[str]]]:
        """Each distinct value of a top-level grain, with the minions that have it."""

    def grain_names(self, like: str) -> Iterable[str]:
        """The top-level grains with this name, in any case."""

    @property
    def pillars(self) -> "Population":
        """The same minions, with their pillar in place of their grains."""


class OneHost:
    def __init__(
        self, minion_id: str, grains: dict[Any, Any], read_pillar: Callable[[], dict[Any, Any]] = dict
    ) -> None:
        self.ids = frozenset([minion_id])
        self._id = minion_id
        self._grains = grains
        self._read_pillar = read_pillar

    def by_grain(self, name: str) -> Iterable[tuple[Any, Set[str]]]:
        return [(self._grains[name], self.ids)] if name in self._grains else []

    def grain_names(self, like: str) -> Iterable[str]:
        # Through dict itself: grains that note what is read would take a plain loop for a reading of all.
        folded = like.lower()
        return {folded, *(name for name in dict.keys(self._grains) if str(name).lower() == folded)}

    @property
    def pillars(self) -> "OneHost":
        return OneHost(self._id, self._read_pillar())
