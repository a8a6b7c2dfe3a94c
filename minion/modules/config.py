"""Read settings."""

from typing import Any

from ...common.nested import MISSING, lookup
from ..context import MinionContext


def get(context: MinionContext, key: str, default: Any = "", delimiter: str = ":") -> Any:
    """A value from the minion's config or, failing that, from its grains.

    trona '*' config.get myapp:port default=8080
    """
    value = lookup(context.options, key, delimiter=delimiter)
    return lookup(context.grains, key, default, delimiter) if value is MISSING or value is None else value
