"""The filters and tests that Salt adds to Jinja's, by name."""

from collections.abc import Callable
from typing import Any

from . import addresses, hashes, serializing, structures, text

FILTERS: dict[str, Callable[..., Any]] = {
    **addresses.FILTERS,
    **hashes.FILTERS,
    **serializing.FILTERS,
    **structures.FILTERS,
    **text.FILTERS,
}

TESTS: dict[str, Callable[..., Any]] = {
    "list": FILTERS["is_list"],
    "match": lambda *args, **kwargs: text.regex_match(*args, **kwargs) is not None,
}
