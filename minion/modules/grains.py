"""Read and set grains. A path such as `a:b` reaches into nested maps and lists."""

from collections.abc import Callable
from typing import Any

from ...common.data.grain_edits import appended, removed, replaced
from ...common.data.lookup_tables import entry_for
from ...common.data.nested import MISSING, lookup, steps_of
from ...common.errors import TronaError
from ...common.functions.context import Context
from ..context import MinionContext
from ..grains import custom


def get(context: Context, key: str, default: Any = "", delimiter: str = ":") -> Any:
    """One grain, or `default`.

    trona '*' grains.get ip4_interfaces:eth0
    """
    return context.as_result(lookup(context.grains, key, default, delimiter))


def item(context: Context, *keys: str, default: Any = "", delimiter: str = ":") -> dict[str, Any]:
    """The named grains, as a map."""
    return {key: get(context, key, default, delimiter) for key in keys}


def items(context: Context) -> dict[str, Any]:
    """Every grain."""
    grains: dict[str, Any] = context.as_result(context.grains)
    return grains


def ls(context: Context) -> list[str]:
    """The names of the grains."""
    return sorted(context.grains)


def has_value(context: Context, key: str) -> bool:
    """Whether a grain is set."""
    return lookup(context.grains, key) is not MISSING


def equals(context: Context, key: str, value: Any) -> bool:
    """Whether a grain has this value, compared as text."""
    return str(lookup(context.grains, key, "")) == str(value)


def filter_by(
    context: Context,
    lookup_dict: Any,
    grain: str = "os_family",
    merge: Any = None,
    default: Any = "default",
    base: Any = None,
) -> Any:
    """The entry of a table whose key, which may be a glob, matches a grain; or else the entry named by `default`.

    The entry is merged over the one named by `base`, and the map `merge` is merged over that.

    trona '*' grains.filter_by '{Debian: apache2, RedHat: httpd}'
    """
    return entry_for(lookup(context.grains, grain, []), lookup_dict, merge, default, base)


def setval(context: MinionContext, key: str, val: Any) -> dict[str, Any]:
    """Set a top-level grain in the `grains` file, and tell the master.

    trona web1 grains.setval roles '[web, cache]'
    """
    return setvals(context, {key: val})


def setvals(context: MinionContext, grains: dict[str, Any]) -> dict[str, Any]:
    """Set several top-level grains at once."""
    with custom.editing(context.config) as stored:
        stored.update(grains)
    _changed(context, grains)
    return grains


def append(context: MinionContext, key: str, val: Any, convert: bool = False, delimiter: str = ":") -> dict[str, Any]:
    """Add a value, or each of a list, to a grain that is a list. One that is there already is not added again.

    With convert=True, a grain that is a single value becomes a list.
    """
    return _update(context, steps_of(key, delimiter), lambda old: appended(key, old, val, convert))


def remove(context: MinionContext, key: str, val: Any, delimiter: str = ":") -> dict[str, Any]:
    """Take a value out of a grain that is a list."""
    return _update(context, steps_of(key, delimiter), lambda old: removed(key, old, val))


def delkey(context: MinionContext, key: str, force: bool = False, delimiter: str = ":") -> dict[str, Any]:
    """Remove a grain from the `grains` file. One that holds a list or a map needs force=True."""
    name, *path = steps = steps_of(key, delimiter)
    with custom.editing(context.config) as stored:
        value = lookup(stored, key, delimiter=delimiter)
        source = custom.source_elsewhere(context.config, name)
        if source and lookup({name: source[1]}, key, delimiter=delimiter) is not MISSING:
            raise TronaError(f"The grain '{key}' is set in {source[0]}. Remove it there.")
        if value is MISSING and lookup(context.grains, key, delimiter=delimiter) is not MISSING:
            raise TronaError(f"The grain '{key}' is read from the host, and cannot be removed.")
        if isinstance(value, dict | list) and not force:
            raise TronaError(f"The grain '{key}' holds a list or a map. Pass force=True to remove it.")
        if value is not MISSING:
            changed = replaced(stored, steps, lambda _: MISSING)
            stored.clear()
            stored.update(changed)
    if not path:
        context.grains.pop(name, None)
    _changed(context, {name: stored[name]} if name in stored else {})
    return {"result": True, "comment": "", "changes": {} if value is MISSING else {key: None}}


def _update(context: MinionContext, steps: list[str], change: Callable[[Any], Any]) -> dict[str, Any]:
    """Change the value at a path, starting from the file as it is now: another job may have just edited it."""
    name = steps[0]
    with custom.editing(context.config) as stored:
        stored[name] = replaced(context.grains | stored, steps, change)[name]
    _changed(context, {name: stored[name]})
    return {name: context.as_result(stored[name])}


def _changed(context: MinionContext, grains: dict[str, Any]) -> None:
    context.grains.update(grains)
    context.announce_grains(core=False)
