"""Reading and merging nested maps, such as config and grains."""

from collections.abc import Callable, Mapping
from typing import Any

from ..errors import UsageError
from .spelling import texts_of

MISSING: Any = object()


def child(parent: object, key: str) -> Any:
    """One step down: a map's key, a list's index, or the key of a map inside a list."""
    if isinstance(parent, Mapping):
        if key in parent:
            return parent[key]
        # YAML turns a key such as `80` or `true` into a number or a boolean.
        # Through dict itself, since grains that note what is read would take the loop for a reading of all.
        spelt, items = key.lower(), dict.items(parent) if isinstance(parent, dict) else parent.items()
        return next((v for k, v in items if not isinstance(k, str) and spelt in map(str.lower, texts_of(k))), MISSING)
    if isinstance(parent, list | tuple):
        for member in parent:
            if isinstance(member, Mapping) and (found := child(member, key)) is not MISSING:
                return found
        try:
            return parent[int(key)]
        except (ValueError, IndexError):
            pass
    return MISSING


def steps_of(path: str, delimiter: str) -> list[str]:
    if not delimiter:
        raise UsageError(f"The delimiter for '{path}' is empty. Leave it out to use ':'.")
    return path.split(delimiter)


def lookup(data: object, path: str, default: Any = MISSING, delimiter: str = ":") -> Any:
    """The value at a path such as `a:b:0`."""
    for key in steps_of(path, delimiter):
        data = child(data, key)
        if data is MISSING:
            return default
    return data


def merge(
    base: Mapping[Any, Any], update: Mapping[Any, Any], choose: Callable[[Any, Any], Any] = lambda old, new: new
) -> dict[Any, Any]:
    """A new map in which maps are merged at every depth, and `choose` settles any other pair of values."""
    merged = dict(base)
    for key, value in update.items():
        old = merged.get(key)
        merged[key] = (
            merge(old, value, choose) if isinstance(old, Mapping) and isinstance(value, Mapping) else choose(old, value)
        )
    return merged


def listed_arguments(declared: Any) -> tuple[list[Any], dict[str, Any]]:
    """A call's arguments as YAML gives them: a map of named ones, or a list in which each map holds named ones."""
    members = declared if isinstance(declared, list) else [] if declared is None else [declared]
    named = {key: value for member in members if isinstance(member, dict) for key, value in member.items()}
    return [member for member in members if not isinstance(member, dict)], named
