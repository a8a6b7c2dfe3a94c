"""What the built-in returners share in dealing with a destination."""

import contextlib
from collections.abc import Iterator

from ..errors import TronaError


@contextlib.contextmanager
def importing_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise TronaError(
            f"The {extra} returner has no driver ({error}). "
            f"Install Trona on this host with the extra '{extra}': pip install '.[{extra}]'"
        ) from None


@contextlib.contextmanager
def writing_to(place: str, *expected: type[Exception]) -> Iterator[None]:
    """A destination's own faults are one line that names it."""
    kinds: tuple[type[Exception], ...] = (OSError, *expected)
    try:
        yield
    except kinds as error:
        reason = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise TronaError(f"Cannot write to {place}: {reason.rstrip('.')}.") from None
