"""The order of versions, as dpkg and rpm have it, and conditions on them."""

import fnmatch
import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from ....common.errors import TronaError

_CONDITION = re.compile(r"\s*(<=|>=|==|!=|<|>|=|)\s*([\w*][\w.+~^:*-]*)\s*", re.ASCII)
_VERSION = re.compile(r"(?:(\d+):)?(.*?)(?:-([^-]*))?", re.DOTALL)
_TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "!=": operator.ne}
_RPM_END = (1, 0)
_RPM_MARKS = {"~": (0, 0), "^": (2, 0)}


def conditions_in(text: str) -> list[tuple[str, str]]:
    """The signs and versions of `1.2*` or `>=1.0, <2`."""
    matches = [_CONDITION.fullmatch(part) for part in text.split(",")]
    if not all(matches):
        raise TronaError(f"'{text}' is not a version, such as 1.2-1, '1.2*' or '>=1.2, <2'.")
    return [(match[1], match[2]) for match in matches if match]


def exact_version(text: str) -> str | None:
    """The one version that a condition names, unless it is a range or a pattern."""
    (sign, version), *others = conditions_in(text)
    return None if others or sign not in ("", "=", "==") or "*" in version else version


def parts_of(version: str) -> tuple[str, ...]:
    """The epoch, the upstream version and the release. Each is "" if it is left out."""
    return match.groups("") if (match := _VERSION.fullmatch(version)) else ()


class Ordering(NamedTuple):
    key: Callable[[str], list[Any]]  # of the part before the last hyphen, or of the release after it
    is_release_optional: bool  # a version that names no release equals each of its releases

    def compare(self, left: str, right: str, ignore_epoch: bool = False) -> int:
        parts = [parts_of(left), parts_of(right)]
        has_release = not self.is_release_optional or all(release for _, _, release in parts)
        first, second = (
            (0 if ignore_epoch else int(epoch or 0), self.key(main), self.key(release if has_release else ""))
            for epoch, main, release in parts
        )
        return (first > second) - (first < second)

    def meets(self, version: str, conditions: str, ignore_epoch: bool | None) -> bool:
        """Unless `ignore_epoch` is given, the epoch counts only in a condition that names one."""
        for sign, wanted in conditions_in(conditions):
            ignores = ":" not in wanted if ignore_epoch is None else ignore_epoch
            if "*" in wanted and sign not in ("<", "<=", ">", ">="):
                have, pattern = (text.split(":", 1)[-1] if ignores else text for text in (version, wanted))
                order = 0 if fnmatch.fnmatchcase(have, pattern) else 1
            else:
                order = self.compare(version, wanted, ignores)
            if not _TESTS.get(sign, operator.eq)(order, 0):
                return False
        return True


def _dpkg_key(part: str) -> list[Any]:
    """Runs of text and of digits by turns. In text, ~ comes before the end, and letters before other marks."""
    return [
        ([-1 if mark == "~" else ord(mark) + 256 * (not mark.isalpha()) for mark in text] + [0], int(digits or 0))
        for text, digits in re.findall(r"(\D*)(\d*)", part or "0")
    ]


def _rpm_key(part: str) -> list[Any]:
    """From low to high: ~, the end, ^, letters, a number. Other marks only separate."""
    tokens = re.findall(r"[~^]|\d+|[a-zA-Z]+", part)
    return [_RPM_MARKS.get(token) or ((4, int(token)) if token.isdecimal() else (3, token)) for token in tokens] + [
        _RPM_END
    ]


DPKG = Ordering(_dpkg_key, is_release_optional=False)
RPM = Ordering(_rpm_key, is_release_optional=True)
