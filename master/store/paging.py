"""Reading and writing many rows at once.

PostgreSQL's client takes in a whole result, and each statement is a round trip. So a page is chosen from its rows'
sizes, and only then fetched, in one statement.
"""

from collections.abc import Iterable, Sized


def marks(values: Sized) -> str:
    """For `IN`. With no values it matches nothing."""
    return f"({', '.join('?' * len(values)) or 'NULL'})"


def filling(sizes: Iterable[tuple[int, int]], most_bytes: int) -> tuple[list[int], bool]:
    """The first keys, up to the one whose size passes the bound, and whether one did."""
    keys = []
    for key, size in sizes:
        keys.append(key)
        if (most_bytes := most_bytes - size) < 0:
            return keys, True
    return keys, False
