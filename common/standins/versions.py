"""`salt.utils.versions`."""

import functools
import operator
import re
from typing import Any

_OPERATORS = {"<": "lt", "<=": "le", "==": "eq", "!=": "ne", ">=": "ge", ">": "gt"}


@functools.total_ordering
class LooseVersion:
    """Runs of digits compare as numbers, and come before letters."""

    def __init__(self, vstring: Any) -> None:
        self.vstring = str(vstring)
        parts = re.findall(r"[0-9]+|[a-z]+|[^0-9a-z.]+", self.vstring)
        self.version = [int(part) if part.isdecimal() else part for part in parts]
        self._key = tuple((isinstance(part, str), part) for part in self.version)

    def __eq__(self, other: object) -> bool:
        return self._key == LooseVersion(other)._key

    def __lt__(self, other: object) -> bool:
        return self._key < LooseVersion(other)._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __str__(self) -> str:
        return self.vstring


def version_cmp(pkg1: Any, pkg2: Any, ignore_epoch: bool = False) -> int:
    first, second = (LooseVersion(str(text).split(":", 1)[-1] if ignore_epoch else text) for text in (pkg1, pkg2))
    return (first > second) - (first < second)


def compare(ver1: Any = "", oper: str = "==", ver2: Any = "", cmp_func: Any = None, ignore_epoch: bool = False) -> bool:
    order = (cmp_func or version_cmp)(ver1, ver2, ignore_epoch=ignore_epoch)
    return order is not None and oper in _OPERATORS and bool(getattr(operator, _OPERATORS[oper])(order, 0))


def warn_until(version: Any, message: str, *args: Any, **options: Any) -> None:
    """No release of Salt ever comes, so this always warns and never raises."""
    import logging

    logging.getLogger(__name__).warning("%s", message.replace("{version}", str(version)))
