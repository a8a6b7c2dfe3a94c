"""Merging maps by Salt's strategies, for pillar and for templates."""

from collections.abc import Mapping, MutableMapping
from typing import Any

from ..errors import TronaError, suggestion
from .nested import merge

STRATEGIES = ("smart", "recurse", "overwrite", "aggregate", "list", "none")


class AggregateMap(dict[Any, Any]):
    """A map tagged `!aggregate`: it joins another such map instead of replacing it."""


class AggregateList(list[Any]):
    """A list or single value tagged `!aggregate`."""


def merge_with(
    base: Mapping[Any, Any],
    update: Mapping[Any, Any],
    strategy: str = "smart",
    merge_lists: bool = False,
    *,
    renderer: str = "yaml",
) -> dict[Any, Any]:
    """A new map. Neither input changes, but the result shares with them the values that needed no merging.

    `smart` is `aggregate` if `renderer`, the default pipeline, ends in yamlex, and otherwise `recurse`.
    """
    _require_maps(base, update)
    if strategy == "smart":
        strategy = "aggregate" if renderer.endswith("yamlex") else "recurse"
    match strategy:
        case "recurse":
            return merge(base, update, lambda old, new: _leaf(old, new, merge_lists))
        case "none":  # it keeps pillar environments apart; files of one environment still merge
            return merge(base, update)
        case "overwrite":
            return {**base, **update}
        case "aggregate":
            return dict(aggregate(AggregateMap(base), AggregateMap(update)))
        case "list":
            return {key: [value, update[key]] if key in update else value for key, value in base.items()}
    raise TronaError(f"There is no merging strategy '{strategy}'.{suggestion(str(strategy), STRATEGIES)}")


def merge_into(target: Any, update: Any, merge_lists: bool = False) -> Any:
    """As `recurse`, but `target` and the maps inside it are changed, which templates rely on. Returns `target`."""
    _require_maps(target, update)
    for key, value in list(update.items()):
        old = target.get(key)
        if isinstance(old, MutableMapping) and isinstance(value, Mapping):
            merge_into(old, value, merge_lists)
        else:
            target[key] = _leaf(old, value, merge_lists)
    return target


def aggregate(old: Any, new: Any) -> Any:
    """Join two values if both are tagged `!aggregate`. Otherwise `new` wins, though tags inside it still count."""
    if isinstance(old, AggregateList) and isinstance(new, AggregateList):
        return AggregateList(_joined(old, new))
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    members = {key: aggregate(old[key], value) if key in old else value for key, value in new.items()}
    if not isinstance(new, AggregateMap):
        return members
    return AggregateMap(old | members if isinstance(old, AggregateMap) else members)


def _leaf(old: Any, new: Any, merge_lists: bool) -> Any:
    return _joined(old, new) if merge_lists and isinstance(old, list) and isinstance(new, list) else new


def _joined(old: list[Any], new: list[Any]) -> list[Any]:
    return [*old, *(member for member in new if member not in old)]


def _require_maps(*values: object) -> None:
    for value in values:
        if not isinstance(value, Mapping):
            raise TronaError(f"Only maps can be merged, not {'None' if value is None else type(value).__name__}.")
