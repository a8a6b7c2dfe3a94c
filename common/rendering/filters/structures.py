"""Filters for lists and maps."""

import collections
import itertools
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

import jinja2

from ...data.nested import MISSING, child, steps_of


class _OrderedSet(set[Any]):
    """A plain set's order changes with each start of Python, and so would every file that a template made from it."""

    def __init__(self, values: Iterable[Any] = ()) -> None:
        self._order = dict.fromkeys(values)
        super().__init__(self._order)

    def __iter__(self) -> Iterator[Any]:
        added = sorted((value for value in super().__iter__() if value not in self._order), key=repr)
        return iter([value for value in (*self._order, *added) if value in self])

    def __repr__(self) -> str:
        return f"{{{', '.join(map(repr, self))}}}" if self else "set()"


def _as_set(values: list[Any]) -> set[Any]:
    """Numbers have an order that lasts, which stays as it is in Salt."""
    return set(values) if all(isinstance(value, int | float) for value in values) else _OrderedSet(values)


def unique(values: Any) -> Any:
    """A list keeps its order. Anything hashable, such as a tuple or the output of `map`, gives a set, as in Salt."""
    if isinstance(values, Hashable):
        return _as_set(list(values))  # type: ignore[call-overload]
    kept: list[Any] = []
    for value in values:
        if value not in kept:
            kept.append(value)
    return kept


def _set_filter(keeps: Callable[[bool, bool], bool]) -> Callable[[Any, Any], Any]:
    """A set operation, from whether it keeps a value that is in the first, the second or both. Lists stay lists."""

    def combine(first: Any, second: Any) -> Any:
        left, right = list(first), list(second)
        kept = [value for value in left + right if keeps(value in left, value in right)]
        return _as_set(kept) if isinstance(first, Hashable) and isinstance(second, Hashable) else unique(kept)

    return combine


def is_iter(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def flatten(data: Any, levels: int | None = None, preserve_nulls: bool = False) -> list[Any]:
    flat = []
    for member in data:
        if is_iter(member) and (levels is None or levels > 0):
            flat += flatten(member, None if levels is None else levels - 1, preserve_nulls)
        elif preserve_nulls or member not in (None, "None", "null"):
            flat.append(member)
    return flat


def traverse(data: Any, key: Any, default: Any = None, delimiter: str = ":") -> Any:
    steps = steps_of(key, delimiter) if isinstance(key, str) else key if is_iter(key) else [key]
    for step in steps:
        if isinstance(data, jinja2.Undefined):
            return data
        if (data := child(data, str(step))) is MISSING:
            return default
    return data


def compare_lists(old: list[Any], new: list[Any]) -> dict[str, list[Any]]:
    changes = {"new": [value for value in new if value not in old], "old": [value for value in old if value not in new]}
    return {side: values for side, values in changes.items() if values}


def compare_dicts(old: dict[Any, Any], new: dict[Any, Any]) -> dict[Any, Any]:
    changed = (key for key in old | new if old.get(key, MISSING) != new.get(key, MISSING))
    return {key: {"old": old.get(key, ""), "new": new.get(key, "")} for key in changed}


def to_entries(data: dict[Any, Any] | list[Any]) -> list[dict[str, Any]]:
    return [
        {"key": key, "value": value} for key, value in (data.items() if isinstance(data, dict) else enumerate(data))
    ]


def from_entries(entries: Iterable[dict[str, Any]]) -> dict[Any, Any]:
    lowered = ({field.lower(): value for field, value in entry.items()} for entry in entries)
    pairs = ((entry.get("name") if entry.get("key") is None else entry["key"], entry.get("value")) for entry in lowered)
    return {key: value for key, value in pairs if key is not None}


def exactly_n_true(values: Iterable[Any], amount: int = 1) -> bool:
    return sum(map(bool, values)) == amount


def _nested_filter(method: str | None) -> Callable[..., Any]:
    """A filter that sets the value at a path, or calls a method of it, and makes the maps on the way."""

    def change(data: Any, keys: str, value: Any, delimiter: str = ":", ordered_dict: bool = False) -> Any:
        new_map = collections.OrderedDict if ordered_dict else dict
        *path, last = steps_of(keys, delimiter)
        parent = data
        for key in path:
            if not isinstance(parent.get(key), dict):
                parent[key] = new_map()
            parent = parent[key]
        if method is None:
            parent[last] = value
            return data
        if parent.get(last) is None:
            parent[last] = new_map() if method == "update" else []
        getattr(parent[last], method)(value)
        return data

    return change


@jinja2.pass_environment
def method_call(environment: jinja2.Environment, value: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """The method is found through the sandbox, which a plain `getattr` would open."""
    return environment.getattr(value, name)(*args, **kwargs) if hasattr(value, name) else None


_ITERTOOLS = ("combinations", "combinations_with_replacement", "compress", "permutations", "product", "zip_longest")

FILTERS: dict[str, Callable[..., Any]] = {
    **{name: getattr(itertools, name) for name in _ITERTOOLS},
    **{f"{method}_dict_key_value": _nested_filter(method) for method in ("append", "extend", "update")},
    "avg": lambda values: sum(values) / len(values) if is_iter(values) else float(values),
    "compare_dicts": compare_dicts,
    "compare_lists": compare_lists,
    "difference": _set_filter(lambda in_first, in_second: not in_second),
    "exactly_n_true": exactly_n_true,
    "exactly_one_true": exactly_n_true,
    "flatten": flatten,
    "from_entries": from_entries,
    "intersect": _set_filter(operator.and_),
    "is_iter": is_iter,
    "is_list": lambda value: isinstance(value, list),
    "max": max,
    "method_call": method_call,
    "min": min,
    "sequence": lambda value: value if isinstance(value, list | tuple | set | dict) else [value],
    "set_dict_key_value": _nested_filter(None),
    "sorted_ignorecase": lambda texts: sorted(texts, key=str.lower),
    "substring_in_list": lambda part, texts: any(part in text for text in texts),
    "symmetric_difference": _set_filter(operator.xor),
    "to_entries": to_entries,
    "traverse": traverse,
    "union": _set_filter(operator.or_),
    "unique": unique,
    "zip": zip,
}
