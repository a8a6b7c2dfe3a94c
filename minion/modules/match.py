"""Ask whether this minion matches a target. With `minion_id`, that stands in for its id."""

from typing import Any

from ...common.data.merging import merge_with
from ...common.functions.context import Context
from ...common.targeting.population import OneHost
from ...common.targeting.target import Target


def compound(context: Context, tgt: str, minion_id: str | None = None) -> bool:
    """Whether a compound target matches.

    trona '*' match.compound 'web* and G@os:Debian'
    """
    return _matches(context, tgt, "compound", minion_id)


def glob(context: Context, tgt: str, minion_id: str | None = None) -> bool:
    """Whether a glob matches the id."""
    return _matches(context, tgt, "glob", minion_id)


def pcre(context: Context, tgt: str, minion_id: str | None = None) -> bool:
    """Whether a regular expression matches the id."""
    return _matches(context, tgt, "pcre", minion_id)


def list_(context: Context, tgt: list[str], minion_id: str | None = None) -> bool:
    """Whether a list has the id."""
    return _matches(context, ",".join(tgt), "list", minion_id)


def grain(context: Context, tgt: str, delimiter: str = ":") -> bool:
    """Whether `KEY:GLOB` matches a grain."""
    return _matches(context, tgt, "grain", None, delimiter)


def pillar(context: Context, tgt: str, delimiter: str = ":") -> bool:
    """Whether `KEY:GLOB` matches the pillar."""
    return _matches(context, tgt, "pillar", None, delimiter)


def ipcidr(context: Context, tgt: str) -> bool:
    """Whether one of the host's addresses is this one, or in this subnet."""
    return _matches(context, tgt, "ipcidr", None)


def filter_by(
    context: Context,
    lookup: dict[Any, Any],
    tgt_type: str = "compound",
    minion_id: str | None = None,
    merge: dict[Any, Any] | None = None,
    merge_lists: bool = False,
    default: Any = "default",
) -> Any:
    """The first entry of a table whose key is a target that matches, with `merge` over it; or else `default`'s."""
    for tgt, entry in lookup.items():
        if _matches(context, str(tgt), tgt_type, minion_id):
            return merge_with(entry or {}, merge, "recurse", merge_lists) if merge else entry
    return lookup.get(default)


def _matches(context: Context, tgt: str, tgt_type: str, minion_id: str | None, delimiter: str = ":") -> bool:
    host = OneHost(minion_id or context.options["id"], context.grains, lambda: context.pillar)
    return bool(Target(tgt, tgt_type, context.config.nodegroup_expressions, delimiter).select(host))
