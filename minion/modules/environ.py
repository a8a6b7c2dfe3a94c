"""Read the environment variables of the job's process."""

import os
from typing import Any


def get(key: str, default: Any = "") -> Any:
    """A variable's value, or `default`."""
    return os.environ.get(key, default)


def has_value(key: str, value: str | None = None) -> bool:
    """Whether a variable is set, or with `value`, set to that."""
    return key in os.environ and value in (None, os.environ[key])
