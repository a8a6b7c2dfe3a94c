"""Every minion's grains, each kept packed. Only those that targets name are unpacked, once for the fleet."""

from collections import Counter
from collections.abc import Iterable, Set
from typing import Any

from ..common import limits
from ..common.codec import check_nesting, pack_map, split_map, unpack, unpack_bounded, unpack_each
from ..common.errors import TronaError

_MOST_COLUMNS = 64
_MOST_NAMES = 2000
_MOST_SHARED = 20_000
_MOST_SHARED_BYTES = 8 * limits.MIB
_LARGEST_SHARED_BYTES = 16 * limits.KIB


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
        self._by_minion: dict[str, dict[str, bytes]] = {}
        self._hashes: dict[str, int] = {}
        self._shared: dict[bytes, bytes] = {}  # recent values, so that hosts which are alike hold one copy
        self._shared_bytes = 0
        self._names: Counter[str] = Counter()  # with how many minions have each
        self._columns: dict[str, _Column] = {}

    def __contains__(self, minion: str) -> bool:
        return minion in self._by_minion

    def of(self, minion: str) -> dict[str, Any]:
        grains = self._by_minion.get(minion, {})
        return dict(zip(grains, unpack_each(grains.values()), strict=True))

    def packed(self, minion: str) -> bytes | None:
        return pack_map(self._by_minion[minion]) if minion in self._by_minion else None

    def set(self, minion: str, packed: bytes, *, is_checked: bool = False) -> bool:
        """Whether anything changed. Raises TronaError for what are not grains."""
        if self._hashes.get(minion) == hash(packed):
            return False
        if not (self._trusted or is_checked):
            _check(packed)
        self.remove(minion)
        grains = self._by_minion[minion] = {name: self._one_copy(value) for name, value in split_map(packed)}
        self._hashes[minion] = hash(packed)
        self._names.update(grains.keys())
        for name in self._columns.keys() & grains.keys():
            self._columns[name].add(minion, grains[name])
        return True

    def remove(self, minion: str) -> None:
        self._hashes.pop(minion, None)
        for name, value in self._by_minion.pop(minion, {}).items():
            self._names[name] -= 1
            if not self._names[name]:
                del self._names[name]
            if name in self._columns:
                self._columns[name].remove(minion, value)

    def names(self, like: str) -> Iterable[str]:
        folded = like.lower()
        return [name for name in self._names if str(name).lower() == folded]

    def by_grain(self, name: str) -> Iterable[tuple[Any, Set[str]]]:
        column = self._columns[name] = self._columns.pop(name) if name in self._columns else self._build(name)
        if len(self._columns) > _MOST_COLUMNS:
            del self._columns[next(iter(self._columns))]
        return column.groups.values()

    def _one_copy(self, value: bytes) -> bytes:
        if len(value) > _LARGEST_SHARED_BYTES:
            return value
        if value not in self._shared:
            if len(self._shared) > _MOST_SHARED or self._shared_bytes > _MOST_SHARED_BYTES:
                self._shared, self._shared_bytes = {}, 0  # it holds values that no minion has any more
            self._shared[value] = value
            self._shared_bytes += len(value)
        return self._shared[value]

    def _build(self, name: str) -> _Column:
        column = _Column()
        for minion, grains in self._by_minion.items():
            if name in grains:
                column.add(minion, grains[name])
        return column


def _check(packed: bytes) -> None:
    if len(packed) > limits.GRAINS_BYTES:
        raise TronaError(f"The grains are over {limits.in_mib(limits.GRAINS_BYTES)}.")
    grains = unpack_bounded(packed)
    if not isinstance(grains, dict) or len(grains) > _MOST_NAMES or not all(isinstance(name, str) for name in grains):
        raise TronaError(f"The grains must be a map of at most {_MOST_NAMES:,} names.")
    check_nesting(grains, "A grain")
