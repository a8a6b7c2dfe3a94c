"""Combine a formula's default settings with those of a site."""

import copy
from typing import Any

from ...common.data.merging import merge_into
from ...common.data.nested import lookup
from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.rendering.renderer import Renderer


def get(context: Context, key: str, default: Any = "") -> Any:
    """A value from a formula's defaults.yaml or defaults.json, which is read without Jinja.

    trona web1 defaults.get nginx:server:port
    """
    formula, _, path = key.partition(":")
    tree = context.files.get(context.saltenv)
    settings = None
    for form in ("yaml", "json"):
        name = f"{formula}/defaults.{form}"
        if settings is None and (source := tree.read(name)) is not None:
            settings = Renderer(context, tree).data(name, source, default=form)
    return lookup(settings, path, default) if path else settings


def merge(dest: Any, src: Any, merge_lists: bool = False, in_place: bool = True, convert_none: bool = True) -> Any:
    """Merge `src` into `dest` at every depth, and return it. With in_place=False, into a copy."""
    target = _target(dest, in_place, convert_none)
    return merge_into(target, {} if src is None and convert_none else src, merge_lists)


def update(dest: Any, defaults: Any, merge_lists: bool = True, in_place: bool = True, convert_none: bool = True) -> Any:
    """Put `defaults` under each value of the map `dest`, and return it. With in_place=False, change a copy."""
    target = _target(dest, in_place, convert_none)
    for name, own in target.items():
        target[name] = merge(defaults, own, merge_lists, in_place=False, convert_none=convert_none)
    return target


def deepcopy(source: Any) -> Any:
    """A copy that shares nothing with the original."""
    return copy.deepcopy(source)


def _target(dest: Any, in_place: bool, convert_none: bool) -> dict[Any, Any]:
    if dest is None and convert_none and not in_place:
        return {}
    if not isinstance(dest, dict):
        hint = " Pass in_place=False to start from nothing." if dest is None and convert_none else ""
        raise TronaError(f"Cannot merge into {dest!r:.40}, which is not a map.{hint}")
    return dest if in_place else copy.deepcopy(dest)
