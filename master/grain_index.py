"""Every minion's grains, kept packed. Only the grains that targets name are unpacked, once for the fleet."""

from collections.abc import Iterable, Set
from typing import Any

from ..common import limits
from ..common.codec import check_nesting, pack, unpack, unpack_bounded
from ..common.errors import TronaError

_MOST_COLUMNS = 64
_MOST_NAMES = 2000


class _Column:
    """One grain across the fleet, grouped by value, so that a pattern is tried once for each value."""

    def __init__(self) -> None:
        self.groups: dict[bytes, tuple[Any, set[str]]] = {}

    def add(self, minion: str, packed: bytes) -> None:
        if packed not in self.groups:
            self.groups[packed] = (unpack(packed), set())
        self.groups[packed][1].add(minion)

    def remove(self, minion: str, packed: bytes) -> None:
        self.groups[packed][1].discard(minion)
        if not self.groups[packed][1]:
            del self.groups[packed]


class GrainIndex:
    def __init__(self, *, trusted: bool = False) -> None:
        """A `trusted` index holds what the master has made itself, such as pillar."""
        self._trusted = trusted
        self.packed: dict[str, bytes] = {}
        self._names: dict[str, int] = {}  # with how many minions have each
        self._columns: dict[str, _Column] = {}

    def set(self, minion: str, packed: bytes) -> bool:
        """Whether anything changed. Raises TronaError for what are not grains."""
        if self.packed.get(minion) == packed:
            return False
        grains = unpack(packed) if self._trusted else _checked(packed)
        self.remove(minion)
        self.packed[minion] = packed
        for name, value in grains.items():
            self._names[name] = self._names.get(name, 0) + 1
            if name in self._columns:
                self._columns[name].add(minion, pack(value))
        return True

    def remove(self, minion: str) -> None:
        for name, value in unpack(self.packed.pop(minion, pack({}))).items():
            self._names[name] -= 1
            if not self._names[name]:
                del self._names[name]
            if name in self._columns:
                self._columns[name].remove(minion, pack(value))

    def names(self, like: str) -> Iterable[str]:
        folded = like.lower()
        return [name for name in self._names if str(name).lower() == folded]

    def by_grain(self, name: str) -> Iterable[tuple[Any, Set[str]]]:
        column = self._columns[name] = self._columns.pop(name) if name in self._columns else self._build(name)
        if len(self._columns) > _MOST_COLUMNS:
            del self._columns[next(iter(self._columns))]
        return column.groups.values()

    def _build(self, name: str) -> _Column:
        column = _Column()
        for minion, packed in self.packed.items():
            if name in (grains := unpack(packed)):
                column.add(minion, pack(grains[name]))
        return column


def _checked(packed: bytes) -> dict[str, Any]:
    if len(packed) > limits.GRAINS_BYTES:
        raise TronaError(f"The grains are over {limits.in_mib(limits.GRAINS_BYTES)}.")
    grains = unpack_bounded(packed)
    if not isinstance(grains, dict) or len(grains) > _MOST_NAMES or not all(isinstance(name, str) for name in grains):
        raise TronaError(f"The grains must be a map of at most {_MOST_NAMES:,} names.")
    check_nesting(grains, "A grain")
    return grains
