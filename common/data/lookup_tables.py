"""Choosing from a table by a grain or a pillar value, for both `filter_by` functions."""

import copy
import fnmatch
from glob import has_magic
from typing import Any

from ..errors import TronaError
from .merging import merge_into
from .spelling import texts_of


def entry_for(value: Any, lookup_dict: Any, merge: Any, default: Any, base: Any) -> Any:
    if not isinstance(lookup_dict, dict):
        raise TronaError(f"filter_by takes a map to look in, not {type(lookup_dict).__name__}.")
    chosen = _matching_entry(lookup_dict, value)
    if chosen is None:
        chosen = lookup_dict.get(default)
    common = lookup_dict.get(base) if base else None
    if chosen is None:
        chosen = common
    elif isinstance(common, dict):
        chosen = merge_into(copy.deepcopy(common), chosen)
    if merge:
        chosen = merge_into({} if chosen is None else chosen, copy.deepcopy(merge))
    return chosen


def _matching_entry(table: dict[Any, Any], values: Any) -> Any:
    """For a list, the earliest member with an entry decides."""
    for value in values if isinstance(values, list) else [values]:
        entries = (entry for key, entry in table.items() if _matches(value, key))
        if (entry := next(entries, None)) is not None:
            return entry
    return None


def _matches(value: Any, key: Any) -> bool:
    return any(_fits(text, pattern) for text in texts_of(value) for pattern in texts_of(key))


def _fits(value: str, key: str) -> bool:
    """Tables have many keys and few globs, and compiling a glob is slow."""
    return fnmatch.fnmatchcase(value, key) if has_magic(key) else value == key
