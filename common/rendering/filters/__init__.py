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

READ_THE_HOST = ("file_hashsum", "get_uid", "is_empty", "list_files", "which")
# These read the clock, the host or chance, so a pillar that uses one is not cached.
UNREPEATABLE = (
    *("date_format", "strftime", *READ_THE_HOST),
    *("gen_mac", "rand_str", "random", "random_hash", "random_sample", "random_shuffle", "random_str"),
)

TESTS: dict[str, Callable[..., Any]] = {
    "list": FILTERS["is_list"],
    "match": lambda *args, **kwargs: text.regex_match(*args, **kwargs) is not None,
}
