"""Read settings."""

from collections.abc import Iterator
from typing import Any, Literal

from ...common.data.nested import MISSING, lookup
from ...common.functions.context import Context


def get(
    context: Context,
    key: str,
    default: Any = "",
    delimiter: str = ":",
    merge: Literal["recurse", "overwrite"] | None = None,
    omit_opts: bool = False,
    omit_pillar: bool = False,
    omit_master: bool = False,
    omit_grains: bool = False,
) -> Any:
    """A value from the first of the config, the grains and the pillar that has it.

    With `merge`, maps from all three are merged, the earlier winning.

    trona '*' config.get myapp:port default=8080
    """
    found = _found(context, key, delimiter, omit_opts, omit_grains, omit_pillar)
    value = next(found, default)
    if merge:
        from ...common.data.merging import merge_with

        for other in found:
            if isinstance(value, dict) and isinstance(other, dict):
                value = merge_with(other, value, merge, context.config.pillar_merge_lists)
    return context.as_result(value)


def option(context: Context, value: str, default: Any = "") -> Any:
    """Like config.get, for a top-level key that may hold a colon."""
    return get(context, value, default, delimiter="\0")


def _found(context: Context, key: str, delimiter: str, *omitted: bool) -> Iterator[Any]:
    """Lazily, since the pillar has to be fetched."""
    for source, omit in zip(("options", "grains", "pillar"), omitted, strict=True):
        value = MISSING if omit else lookup(getattr(context, source), key, delimiter=delimiter)
        if value is not MISSING and (value is not None or source != "options"):
            yield value
