"""Read this minion's pillar, as the tree stands now.

As a job's own function, each masks the values unless unmask=True. Templates and modules get them plain.
"""

import copy
from contextlib import nullcontext
from typing import Any

from ...common.data.lookup_tables import entry_for
from ...common.data.nested import MISSING, lookup
from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.secrets import mask_all
from ..context import MinionContext


def get(
    context: Context,
    key: str,
    default: Any = MISSING,
    merge: bool = False,
    merge_nested_lists: bool | None = None,
    delimiter: str = ":",
    pillarenv: str | None = None,
    saltenv: str | None = None,
    unmask: bool = False,
) -> Any:
    """The value at a path such as `a:b`, or `default`. With merge=True, the value is merged over the default.

    trona web1 pillar.get db:port unmask=True
    """
    value = lookup(_pillar(context, pillarenv, saltenv), key, delimiter=delimiter)
    if value is MISSING:
        if default is MISSING and context.options.get("pillar_raise_on_missing"):
            raise TronaError(f"The pillar has no '{key}'.")
        return "" if default is MISSING else default
    if merge and isinstance(default, dict) and isinstance(value, dict):
        from ...common.data.merging import merge_with

        lists = context.options.get("pillar_merge_lists") if merge_nested_lists is None else merge_nested_lists
        value = merge_with(copy.deepcopy(default), value, "recurse", bool(lists))
    elif merge and isinstance(default, list) and isinstance(value, list):
        value = [*default, *(member for member in value if member not in default)]
    return _shown(context, value, unmask)


fetch = get


def item(
    context: Context,
    *keys: str,
    default: Any = "",
    delimiter: str = ":",
    pillarenv: str | None = None,
    saltenv: str | None = None,
    unmask: bool = False,
) -> Any:
    """The named values, as a map."""
    pillar = _pillar(context, pillarenv, saltenv)
    return _shown(context, {key: lookup(pillar, key, default, delimiter) for key in keys}, unmask)


def items(
    context: Context,
    *keys: str,
    pillar: dict[str, Any] | None = None,
    pillarenv: str | None = None,
    saltenv: str | None = None,
    unmask: bool = False,
) -> Any:
    """The whole pillar, with `pillar` merged over it."""
    with context.using_pillar(pillarenv, saltenv, pillar) if isinstance(context, MinionContext) else nullcontext():
        return item(context, *keys, unmask=unmask) if keys else _shown(context, context.pillar, unmask)


def raw(context: Context, key: str | None = None, unmask: bool = False) -> Any:
    """The whole pillar, or one top-level key."""
    return _shown(context, context.pillar.get(key, {}) if key else context.pillar, unmask)


def ls(context: Context) -> list[Any]:
    """The top-level keys."""
    return list(context.pillar)


def keys(context: Context, key: str, delimiter: str = ":") -> list[Any]:
    """The keys of the map at a path."""
    if not isinstance(value := lookup(context.pillar, key, delimiter=delimiter), dict):
        raise TronaError(f"The pillar has no map at '{key}'.")
    return list(value)


def filter_by(
    context: Context, lookup_dict: Any, pillar: str, merge: Any = None, default: Any = "default", base: Any = None
) -> Any:
    """Like grains.filter_by, with the value at a path of the pillar."""
    return entry_for(lookup(context.pillar, pillar, []), lookup_dict, merge, default, base)


def _pillar(context: Context, pillarenv: str | None, saltenv: str | None) -> dict[Any, Any]:
    if isinstance(context, MinionContext) and (chosen := context.pillarenv_for(pillarenv, saltenv)):
        return context.pillar_in(chosen)
    return context.pillar


def _shown(context: Context, value: Any, unmask: bool) -> Any:
    if not context.called_directly:
        return value
    if unmask:
        context.reveal(context.as_result(value))
    return mask_all(value)
